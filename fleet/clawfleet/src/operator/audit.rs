//! `audit`: who did what.

use anyhow::Result;
use clawfleet_hub::auth::audit_log::ListAudit;

use super::output::Table;
use super::{Page, Session, words};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Only what was done to this cabinet, target or name
    subject: Option<String>,
    /// Only what this token did
    #[arg(long)]
    author: Option<String>,
    #[command(flatten)]
    page: Page,
}

pub fn list(Args { subject, author, page }: Args, session: &Session) -> Result<()> {
    let lines = session.get(&ListAudit { subject, author, before: page.before, limit: Some(page.limit) })?;
    session.show(&lines, |lines| {
        let mut table = Table::new(&[">number", "time", "author", "action", "subject", "detail"]);
        for line in lines {
            let time = words::time(line.time_ms);
            table.row(&[&line.number, &time, &line.author, &line.action, &line.subject, &line.detail]);
        }
        table.print_or("The audit log has no such line.")
    })?;
    page.point_on(lines.iter().map(|line| line.number));
    Ok(())
}
