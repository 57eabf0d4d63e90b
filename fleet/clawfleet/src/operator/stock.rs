//! `stock`: the prizes and the cash in each cabinet.

use anyhow::Result;
use clawfleet_hub::accounting::corrections::Correction;
use clawfleet_hub::accounting::stock::{
    CorrectRefill, EditStock, GetStock, ListRefills, ListStock, RecordRefill, Refill, Stock, StockSort,
};
use clawfleet_protocol::money::Currency;

use super::output::{Table, note, plain};
use super::reports::{minor_units, money};
use super::{Listing, Page, Session, words};

#[derive(Debug, clap::Args)]
pub struct Filter {
    /// Only this site's cabinets
    #[arg(long)]
    site: Option<String>,
    /// days-left, cash-box or id
    #[arg(long, default_value = "days-left", value_parser = words::state::<StockSort>)]
    sort: StockSort,
    /// The most rows, up to 10,000
    #[arg(long, default_value_t = 1000, value_name = "ROWS")]
    limit: u32,
}

// The arguments of a refill, and of its correction.
#[derive(Debug, clap::Args)]
pub struct Prizes {
    /// How many were put in
    #[arg(required_unless_present = "inside")]
    added: Option<u32>,
    /// How many were inside afterwards, if they were counted
    #[arg(long, value_name = "PRIZES")]
    inside: Option<u32>,
    /// Kept with the record
    #[arg(long, default_value = "")]
    note: String,
}

#[derive(Debug, clap::Subcommand)]
pub enum Action {
    /// List the cabinets, the soonest to be empty first (the default)
    List(Filter),
    /// Say what a cabinet's prizes are and cost, and what its cash box holds
    Set {
        cabinet: String,
        /// What they are
        #[arg(long, required_unless_present_any = ["cost", "low_at", "holds", "box_holds"])]
        prize: Option<String>,
        /// Of one prize, in major units, as 2.50
        #[arg(long)]
        cost: Option<String>,
        /// The day from which that cost holds [default: now; a first cost also holds for the past]
        #[arg(long, requires = "cost", value_name = "DAY")]
        since: Option<String>,
        /// The last day of that cost, to correct the past and keep the later costs
        #[arg(long, requires = "since", value_name = "DAY")]
        until: Option<String>,
        /// This many left raises an alert
        #[arg(long, value_name = "PRIZES")]
        low_at: Option<u32>,
        /// The prizes in a full cabinet, for the round; 0 for unknown
        #[arg(long, value_name = "PRIZES")]
        holds: Option<u32>,
        /// The cash in a full box, in major units; 0 for unknown
        #[arg(long, value_name = "AMOUNT")]
        box_holds: Option<String>,
        /// [default: the cabinet's]
        #[arg(long, value_name = "CODE")]
        currency: Option<Currency>,
    },
    /// Enter prizes that were just put in, or a count of those inside
    Refill {
        cabinet: String,
        #[command(flatten)]
        prizes: Prizes,
    },
    /// Correct a mistyped refill. The original is kept
    Correct {
        /// As `stock refills` shows it
        number: i64,
        #[command(flatten)]
        prizes: Prizes,
    },
    /// List the refills, newest first
    Refills {
        /// Only this cabinet's
        cabinet: Option<String>,
        #[command(flatten)]
        page: Page,
    },
}

pub fn run(Listing { action, filter }: Listing<Action, Filter>, session: &Session) -> Result<()> {
    let changed = match action.unwrap_or(Action::List(filter)) {
        Action::List(Filter { site, sort, limit }) => {
            let stocks = session.get(&ListStock { site, sort, offset: None, limit: Some(limit) })?;
            session.show(&stocks.rows, |rows| print(rows))?;
            if stocks.count > limit.into() {
                note(format!("There are {} in all: raise --limit.", stocks.count));
            }
            return Ok(());
        }
        Action::Refills { cabinet, page } => return refills(cabinet, page, session),
        Action::Correct { number, prizes: Prizes { added, inside, note } } => {
            let refill = session.change(&CorrectRefill { number, added, level: inside, note })?;
            return session.show(&refill, |refill| print_refills(std::slice::from_ref(refill)));
        }
        Action::Set { cabinet, prize, cost, since, until, low_at, holds, box_holds, currency } => {
            let currency = self::currency(session, &cabinet, currency)?;
            let read = |text: Option<String>| text.map(|text| minor_units(currency, &text)).transpose();
            let (cost, box_capacity) = (read(cost)?, read(box_holds)?);
            session.change(&EditStock {
                cabinet,
                prize,
                cost,
                cost_since: since,
                cost_until: until,
                currency,
                low_at,
                box_capacity,
                prize_capacity: holds,
            })?
        }
        Action::Refill { cabinet, prizes: Prizes { added, inside, note } } => {
            session.change(&RecordRefill { cabinet, added: added.unwrap_or(0), level: inside, note })?
        }
    };
    session.show(&changed, |stock| print(std::slice::from_ref(stock)))
}

/// The currency in which to read a cabinet's amounts: the one that was given, or else its own.
pub fn currency(session: &Session, cabinet: &str, given: Option<Currency>) -> Result<Option<Currency>> {
    given.map_or_else(|| Ok(session.get(&GetStock { cabinet: cabinet.to_owned() })?.currency), |given| Ok(Some(given)))
}

fn shown(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

fn print(stocks: &[Stock]) -> Result<()> {
    let mut table = Table::new(&["cabinet", "site", "prize", ">cost", ">left", ">days", ">in the box", ">full"]);
    for it in stocks {
        let [cost, cash] = [it.cost, Some(it.in_box.cash).filter(|_| !it.is_blind)]
            .map(|sum| shown(it.currency.zip(sum).map(|(of, sum)| money(of, sum))));
        let left = format!("{}{}", if it.is_low() { "low: " } else { "" }, shown(it.left));
        let full = shown(it.box_percent().map(|percent| format!("{percent}%")));
        table.row(&[
            &it.cabinet,
            &shown(it.site.as_ref()),
            &it.prize,
            &cost,
            &left,
            &shown(it.days_left),
            &cash,
            &full,
        ]);
    }
    table.print_or("There are no cabinets.")
}

fn refills(cabinet: Option<String>, page: Page, session: &Session) -> Result<()> {
    let refills = session.get(&ListRefills { cabinet, before: page.before, limit: Some(page.limit) })?;
    session.show(&refills, |refills| print_refills(refills))?;
    page.point_on(refills.iter().map(|refill| refill.number));
    Ok(())
}

fn print_refills(refills: &[Refill]) -> Result<()> {
    let mut table = Table::new(&[">number", "time", "cabinet", ">added", ">expected", ">inside", "by", "note"]);
    for it in refills {
        let (time, expected) = (words::time(it.time_ms), shown(it.expected));
        table.row(&[&it.number, &time, &it.cabinet, &it.added, &expected, &it.level, &it.author, &it.note]);
    }
    table.print_or("There are no refills; `clawfleet stock refill` enters one.")?;
    for it in refills {
        for Correction { time_ms, author, note: why, old } in &it.corrections {
            let ([added, inside], time) =
                (["added", "level"].map(|field| shown(old.get(field))), words::time(*time_ms));
            let number = it.number;
            note(plain(format!(
                "Refill {number} was {added} added and {inside} inside until {author} corrected it at {time}. {why}"
            )));
        }
    }
    Ok(())
}
