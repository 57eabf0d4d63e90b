//! `adjustment`: refunds to players, and false takings.

use anyhow::Result;
use clawfleet_hub::accounting::adjustments::{
    Adjustment, AdjustmentKind, ListAdjustments, RecordAdjustment, WithdrawAdjustment,
};
use clawfleet_protocol::money::Currency;
use jiff::civil::DateTime;

use super::output::Table;
use super::reports::{minor_units, money};
use super::{Listing, Page, Session, stock, words};

#[derive(Debug, clap::Args)]
pub struct Filter {
    /// Only this cabinet's
    #[arg(long, value_name = "ID")]
    cabinet: Option<String>,
    #[command(flatten)]
    page: Page,
}

// The arguments of a refund, and of false takings.
#[derive(Debug, clap::Args)]
pub struct Details {
    /// The cabinet's id
    cabinet: String,
    /// In major units, as 2.50
    amount: String,
    /// Why. The statement shows it
    #[arg(long)]
    reason: String,
    /// The money was a phone or card payment
    #[arg(long)]
    cashless: bool,
    /// When the money was taken, as "2027-01-31 14:30" by this machine's clock [default: now]
    #[arg(long, value_name = "TIME")]
    at: Option<DateTime>,
    /// [default: the cabinet's]
    #[arg(long, value_name = "CODE")]
    currency: Option<Currency>,
}

#[derive(Debug, clap::Subcommand)]
pub enum Action {
    /// List them, newest first (the default)
    List(Filter),
    /// Record money that was given back to a player. The hub itself moves no money
    Refund(Details),
    /// Record money that the ledger counted but nobody paid, as from a noisy coin line
    FalseTakings(Details),
    /// Withdraw one that was wrong. It stays in the list
    Withdraw { number: i64 },
}

pub fn run(Listing { action, filter }: Listing<Action, Filter>, session: &Session) -> Result<()> {
    let changed = match action.unwrap_or(Action::List(filter)) {
        Action::List(Filter { cabinet, page }) => {
            let found = session.get(&ListAdjustments { cabinet, before: page.before, limit: Some(page.limit) })?;
            session.show(&found, |found| print(found))?;
            page.point_on(found.iter().map(|it| it.number));
            return Ok(());
        }
        Action::Refund(details) => record(AdjustmentKind::Refund, details, session)?,
        Action::FalseTakings(details) => record(AdjustmentKind::FalseTakings, details, session)?,
        Action::Withdraw { number } => session.change(&WithdrawAdjustment { number })?,
    };
    session.show(&changed, |one| print(std::slice::from_ref(one)))
}

fn record(kind: AdjustmentKind, details: Details, session: &Session) -> Result<Adjustment> {
    let Details { cabinet, amount, reason, cashless, at, currency } = details;
    let currency = stock::currency(session, &cabinet, currency)?;
    let (amount, time_ms) = (minor_units(currency, &amount)?, words::time_ms(at)?);
    session.change(&RecordAdjustment { cabinet, kind, amount, currency, cashless, reason, time_ms })
}

fn print(adjustments: &[Adjustment]) -> Result<()> {
    let mut table = Table::new(&[">number", "taken", "cabinet", "kind", ">amount", "paid with", "by", "reason"]);
    for it in adjustments {
        let withdrawn = it.withdrawn_by.as_ref().map(|by| format!("(withdrawn by {by}) ")).unwrap_or_default();
        let (amount, way) = (money(it.currency, it.amount), if it.cashless { "cashless" } else { "cash" });
        let (time, reason) = (words::time(it.time_ms), withdrawn + &it.reason);
        table.row(&[&it.number, &time, &it.cabinet, &words::word(it.kind), &amount, &way, &it.author, &reason]);
    }
    table.print_or("There are no adjustments.")
}
