//! `statements`, `close-month` and `paid`: what sites and owners are owed.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clawfleet_hub::accounting::statements::{
    CloseMonth, ExportStatements, ExportStatementsXlsx, GetMonth, ListStatements, MarkPaid, Statement,
};
use clawfleet_hub::text::counted;
use clawfleet_protocol::money::Currency;

use super::output::{Table, note, say, verbatim};
use super::reports::{money, percent, signed_money};
use super::{Session, words};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// As 2027-01 [default: this month]
    month: Option<String>,
    /// Only this site's, with all its lines
    #[arg(long, conflicts_with_all = ["owner", "owners"])]
    site: Option<String>,
    /// Only this owner's, with all its lines
    #[arg(long, value_name = "NAME")]
    owner: Option<String>,
    /// Those of the owners, and not of the sites
    #[arg(long)]
    owners: bool,
    /// Print CSV for a spreadsheet
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Write a workbook that has all their lines
    #[arg(long, value_name = "FILE", conflicts_with_all = ["json", "csv"])]
    xlsx: Option<PathBuf>,
    /// The language of the workbook's headings, such as zh-Hant [default: en]
    #[arg(long, requires = "xlsx")]
    language: Option<String>,
}

pub fn show(Args { month, site, owner, owners, csv, xlsx, language }: Args, session: &Session) -> Result<()> {
    if csv {
        return verbatim(&session.get(&ExportStatements { month, site, owner, owners })?.text).map(drop);
    }
    if let Some(path) = xlsx {
        let bytes = session.get(&ExportStatementsXlsx { month, site, owner, owners, language })?.bytes()?;
        std::fs::write(&path, bytes).with_context(|| format!("cannot write {}", path.display()))?;
        return say(format!("Wrote {}.", path.display()));
    }
    let is_one_party = site.is_some() || owner.is_some();
    session.show(&session.get(&ListStatements { month, site, owner, owners })?, |statements| {
        let is_for_owners = statements.iter().any(|it| it.owner.is_some());
        if is_for_owners { owners_table(statements) } else { sites_table(statements) }
            .print_or("That month has no statement.")?;
        if is_one_party || (is_for_owners && !owners) {
            statements.iter().try_for_each(print_whole)?;
        }
        statements.iter().for_each(print_notes);
        Ok(())
    })
}

fn month(it: &Statement) -> String {
    let state = match it {
        Statement { paid: Some(_), .. } => " paid",
        Statement { closed_ms: Some(_), .. } => " closed",
        Statement { is_running: true, .. } => " so far",
        _ => "",
    };
    format!("{}{state}", it.month)
}

fn sites_table(statements: &[Statement]) -> Table {
    let mut table = Table::new(&["site", "month", ">takings", ">rate", ">share", ">rent", ">adjusted", ">due"]);
    for it in statements {
        let [takings, share, rent] = [it.takings, it.share + it.top_up, it.rent].map(|sum| money(it.currency, sum));
        let [adjusted, due] = [it.adjusted, it.balance()].map(|sum| signed_money(it.currency, sum));
        let rate = it.basis_points.map_or_else(|| "no terms".to_owned(), |points| percent(points.into()));
        table.row(&[&it.site, &month(it), &takings, &rate, &share, &rent, &adjusted, &due]);
    }
    table
}

fn owners_table(statements: &[Statement]) -> Table {
    let mut table = Table::new(&["owner", "month", ">takings", ">held", ">refunds", ">rent", ">adjusted", ">due"]);
    for it in statements {
        let [takings, held, refunds, rent] =
            [it.takings, it.held, it.refunds, it.rent].map(|sum| money(it.currency, sum));
        let [adjusted, due] = [it.adjusted, it.balance()].map(|sum| signed_money(it.currency, sum));
        table.row(&[&it.party(), &month(it), &takings, &held, &refunds, &rent, &adjusted, &due]);
    }
    table
}

fn print_whole(it: &Statement) -> Result<()> {
    let signed = |amount| signed_money(it.currency, amount);
    let mut cabinets = Table::new(&[
        "cabinet",
        ">days",
        ">cash",
        ">cashless",
        ">takings",
        if it.owner.is_some() { ">rent" } else { "" },
    ]);
    for line in &it.lines {
        let [cash, cashless, takings, rent] =
            [line.cash, line.cashless(), line.takings, line.rent].map(|sum| money(it.currency, sum));
        cabinets.row(&[
            &line.cabinet,
            &line.days,
            &cash,
            &cashless,
            &takings,
            &if it.owner.is_some() { &rent } else { "" },
        ]);
    }
    let mut adjustments = Table::new(&["adjustment", "for", "cabinet", ">takings", ">effect", "reason"]);
    for line in &it.deductions {
        adjustments.row(&[
            &line.kind.label(),
            &it.month,
            &line.cabinet,
            &signed(-line.amount.cast_signed()),
            &"",
            &line.reason,
        ]);
    }
    for line in &it.adjustments {
        adjustments.row(&[
            &line.cause.label(),
            &line.month,
            &line.cabinet,
            &signed(line.takings),
            &signed(line.amount),
            &line.reason,
        ]);
    }
    let mut sum = Table::new(&["sum", ">amount"]);
    it.steps().iter().for_each(|step| sum.row(&[&step.label, &signed(step.amount)]));
    for (table, rows) in
        [(cabinets, it.lines.len()), (adjustments, it.deductions.len() + it.adjustments.len()), (sum, 1)]
    {
        if rows > 0 {
            say("")?;
            table.print()?;
        }
    }
    Ok(())
}

fn print_notes(it: &Statement) {
    let (name, cabinets) = (it.party(), words::some_of(&it.unreported));
    if it.hand_takings > 0 {
        note(format!("{name}: {} of the takings was read by hand.", money(it.currency, it.hand_takings)));
    }
    if it.receivable > 0 {
        note(format!("{name} pays the operator {}.", money(it.currency, it.receivable)));
    }
    if let Some(paid) = &it.paid {
        note(format!("{name}: {} marked it as paid at {}. {}", paid.author, words::time(paid.time_ms), paid.note));
    }
    match it.closed_ms {
        _ if it.unreported.is_empty() => {}
        None => note(format!("{name} is not final: {cabinets} may hold takings that have not reached the hub")),
        Some(_) => note(format!(
            "{name}: the entries of {cabinets} were incomplete at the close. The rest goes on a later statement."
        )),
    }
}

#[derive(Debug, clap::Args)]
pub struct Close {
    /// As 2026-11. It must have ended at every site
    month: String,
}

pub fn close(Close { month }: Close, session: &Session) -> Result<()> {
    let before = session.get(&GetMonth { month: month.clone() })?;
    if !session.is_json && before.has_ended && before.closed_ms.is_none() && !before.incomplete.is_empty() {
        say(format!("The entries of {} may be incomplete:", counted(before.incomplete.len() as u64, "cabinet")))?;
        before.incomplete.iter().try_for_each(|id| say(format!("  {id}")))?;
        say("What they send later becomes adjustment lines in the next open month.")?;
    }
    session.show(&session.change(&CloseMonth { month })?, |closed| {
        let (month, statements) = (&closed.month.month, counted(closed.statements, "statement"));
        if closed.was_closed {
            return say(format!("{month} was closed already, with {statements}. Nothing was changed."));
        }
        session.say_done(format!("closed {month}, with {statements}"))
    })
}

#[derive(Debug, clap::Args)]
#[command(group(clap::ArgGroup::new("party").required(true)))]
pub struct Payment {
    /// As 2026-11
    month: String,
    /// The site whose statement it is
    #[arg(long, group = "party")]
    site: Option<String>,
    /// The owner whose statement it is
    #[arg(long, group = "party", value_name = "NAME")]
    owner: Option<String>,
    /// Only the statement in this currency
    #[arg(long, value_name = "CODE")]
    currency: Option<Currency>,
    /// Such as the number of the transfer
    #[arg(long, default_value = "")]
    note: String,
    /// Take the mark off
    #[arg(long, conflicts_with = "note")]
    undo: bool,
}

pub fn mark_paid(Payment { month, site, owner, currency, note, undo }: Payment, session: &Session) -> Result<()> {
    let name = site.as_deref().or(owner.as_deref()).unwrap_or_default();
    let done = format!("marked the statement of {name} for {month} as {}", if undo { "not paid" } else { "paid" });
    session.act(&MarkPaid { month, site, owner, currency, note, unpaid: undo }, done)
}
