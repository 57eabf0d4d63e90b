//! `findings`: what the hub has found amiss with ledgers and messages.

use anyhow::Result;
use clawfleet_hub::registry::findings::{DismissFinding, Finding, ListFindings};

use super::output::Table;
use super::{Listing, Page, Session, words};

#[derive(Debug, clap::Args)]
pub struct Filter {
    /// Only those about this cabinet
    #[arg(long, value_name = "ID")]
    cabinet: Option<String>,
    /// Those that have been dismissed too
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    page: Page,
}

#[derive(Debug, clap::Subcommand)]
pub enum Action {
    /// List them, newest first (the default)
    List(Filter),
    /// Dismiss a finding. It comes back if it happens again
    Dismiss { number: i64 },
}

pub fn run(Listing { action, filter }: Listing<Action, Filter>, session: &Session) -> Result<()> {
    let Filter { cabinet, all, page } = match action.unwrap_or(Action::List(filter)) {
        Action::List(filter) => filter,
        Action::Dismiss { number } => {
            return session.act(&DismissFinding { number }, format!("dismissed finding {number}"));
        }
    };
    let findings = session.get(&ListFindings { cabinet, all, before: page.before, limit: Some(page.limit) })?;
    session.show(&findings, |findings| {
        let mut table = Table::new(&[">number", "last seen", "cabinet", "kind", ">times", "detail"]);
        for Finding { number, cabinet, kind, detail, last_ms, times, dismissed_by, .. } in findings {
            let dismissed = dismissed_by.as_ref().map(|by| format!(" (dismissed by {by})")).unwrap_or_default();
            table.row(&[number, &words::time(*last_ms), cabinet, &kind.name(), times, &format!("{detail}{dismissed}")]);
        }
        table.print_or("The hub has found nothing amiss.")
    })?;
    page.point_on(findings.iter().map(|finding| finding.number));
    Ok(())
}
