//! `collection`: counted cash against the ledger.

use anyhow::{Context, Result};
use clawfleet_hub::Role;
use clawfleet_hub::accounting::collections::unobserved::Unobserved;
use clawfleet_hub::accounting::collections::{
    Collection, ListCollections, ListVariances, RecordCollection, RemoveCollection,
};
use clawfleet_hub::accounting::corrections::Correction;
use clawfleet_hub::accounting::stock::GetStock;
use clawfleet_hub::management::fleet::GetFleet;
use clawfleet_hub::request::operation::MAX_PAGE;
use clawfleet_hub::text::counted;
use clawfleet_protocol::money::Currency;
use jiff::civil::DateTime;

use super::output::{Table, note, plain};
use super::reports::{minor_units, money};
use super::{Listing, Page, Session, words};

#[derive(Debug, clap::Args)]
pub struct Filter {
    /// Only this cabinet's
    #[arg(long, value_name = "ID")]
    cabinet: Option<String>,
    /// Only those that were made at this site
    #[arg(long)]
    site: Option<String>,
    /// Only those that were marked at a cabinet, and wait for their count
    #[arg(long)]
    uncounted: bool,
    #[command(flatten)]
    page: Page,
}

#[derive(Debug, clap::Subcommand)]
pub enum Action {
    /// List them, latest first (the default)
    List(Filter),
    /// Enter the cash that was counted from a cabinet's box
    Add {
        cabinet: String,
        /// In major units, as 182.50
        counted: String,
        /// When the box was emptied, as "2027-01-31 14:30" by this machine's clock [default: when the cabinet marked it
        /// in the last hour, or now]
        #[arg(long, value_name = "TIME")]
        at: Option<DateTime>,
        /// The box was emptied just now, although an older collection waits for its count
        #[arg(long, conflicts_with_all = ["at", "number"])]
        now: bool,
        /// The collection that this is the count of. A count that it has is corrected, and kept
        #[arg(long, conflicts_with = "at")]
        number: Option<i64>,
        /// [default: the cabinet's]
        #[arg(long, value_name = "CODE")]
        currency: Option<Currency>,
        /// The number on the bag that the cash went into
        #[arg(long, default_value = "", value_name = "NUMBER")]
        bag: String,
        /// Kept with it
        #[arg(long, default_value = "")]
        note: String,
    },
    /// Show how each collector's counts have compared with the ledger
    Variances {
        /// The first day, as 2027-01-01 [default: half a year ago]
        #[arg(long, value_name = "DAY")]
        from: Option<String>,
        /// The last day [default: today]
        #[arg(long, value_name = "DAY")]
        to: Option<String>,
        /// Only the collections that were made at this site
        #[arg(long)]
        site: Option<String>,
        /// By week, and not by month
        #[arg(long)]
        weekly: bool,
    },
    /// Remove one that never took place. Its cash goes to the next
    Remove { number: i64 },
}

pub fn run(Listing { action, filter }: Listing<Action, Filter>, session: &Session) -> Result<()> {
    match action.unwrap_or(Action::List(filter)) {
        Action::List(Filter { cabinet, site, uncounted, page }) => {
            let asked = ListCollections { cabinet, site, uncounted, before: page.before, limit: Some(page.limit) };
            let collections = session.get(&asked)?;
            session.show(&collections, |collections| print(collections))?;
            page.point_on(collections.iter().map(|collection| collection.number));
            Ok(())
        }
        Action::Add { cabinet, counted, at, now, number, currency, bag, note } => {
            let currency = match (currency, number) {
                (Some(given), _) => Some(given),
                // After the collection, the cabinet may have changed its currency, or moved to a site that this user
                // cannot see.
                (None, Some(number)) if session.get(&GetFleet {})?.role != Role::Collector => {
                    let asked = ListCollections {
                        cabinet: Some(cabinet.clone()),
                        limit: Some(MAX_PAGE),
                        ..ListCollections::default()
                    };
                    let found = session.get(&asked)?.into_iter().find(|collection| collection.number == number);
                    Some(found.with_context(|| format!("{cabinet} has no collection {number}"))?.currency)
                }
                (None, _) => session.get(&GetStock { cabinet: cabinet.clone() })?.currency,
            };
            let (counted, time_ms) = (minor_units(currency, &counted)?, words::time_ms(at)?);
            let made = session.change(&RecordCollection {
                cabinet,
                counted,
                currency,
                collection: number,
                time_ms,
                now,
                note,
                bag,
            })?;
            session.show(&made, |made| {
                if made.is_blind {
                    let counted = money(made.currency, counted);
                    return session
                        .say_done(format!("recorded {counted} from {}, as collection {}", made.cabinet, made.number));
                }
                print(std::slice::from_ref(made))?;
                if made.marked_by.is_some() && number.is_none() {
                    let (number, time) = (made.number, words::time(made.time_ms));
                    self::note(format!(
                        "This count fills collection {number}, which was marked at the cabinet at {time}."
                    ));
                }
                Ok(())
            })
        }
        Action::Variances { from, to, site, weekly } => {
            session.show(&session.get(&ListVariances { from, to, site, weekly })?, |rows| {
                let mut table = Table::new(&[
                    "collector",
                    "period",
                    ">counts",
                    ">short counts",
                    ">ledger",
                    ">counted",
                    ">short",
                    ">over",
                ]);
                for it in rows {
                    let [expected, counted, short, over] =
                        [it.expected, it.counted, it.short, it.over].map(|sum| money(it.currency, sum));
                    table.row(&[
                        &it.collector,
                        &it.period,
                        &it.collections,
                        &it.short_collections,
                        &expected,
                        &counted,
                        &short,
                        &over,
                    ]);
                }
                table.print_or("No cash was counted in those days.")
            })
        }
        Action::Remove { number } => session.act(&RemoveCollection { number }, format!("removed collection {number}")),
    }
}

fn print(collections: &[Collection]) -> Result<()> {
    let mut table = Table::new(&[
        ">number",
        "emptied",
        "cabinet",
        ">ledger",
        ">test coins",
        ">counted",
        ">variance",
        "bag",
        "by",
        "note",
    ]);
    for it in collections {
        let [expected, test] = [it.expected, it.test].map(|sum| money(it.currency, sum));
        let counted = it.counted.map_or_else(
            || if it.counted_by.is_some() { "hidden" } else { "not yet" }.to_owned(),
            |sum| money(it.currency, sum),
        );
        let signed =
            |sum: i64| ["-", "", "+"][(sum.signum() + 1) as usize].to_owned() + &money(it.currency, sum.unsigned_abs());
        let (variance, time) = (it.variance.map(signed).unwrap_or_default(), words::time(it.time_ms));
        let by =
            it.counted_by.as_deref().or(it.collected_by.as_deref()).or(it.marked_by.as_deref()).unwrap_or_default();
        table.row(&[&it.number, &time, &it.cabinet, &expected, &test, &counted, &variance, &it.bag, &by, &it.note]);
    }
    table.print_or("No collection matches; `clawfleet collection add` enters one.")?;
    for it in collections {
        for Correction { time_ms, author, note: why, old } in &it.corrections {
            let (old, time) = (money(it.currency, old.get("counted").copied().unwrap_or(0)), words::time(*time_ms));
            note(plain(format!("Collection {} was {old} until {author} corrected it at {time}. {why}", it.number)));
        }
        if let Some(Unobserved { count, total_ms, open_ms, periods }) = &it.unobserved {
            let length = |millis: i64| format!("{:#}", jiff::SignedDuration::from_secs((millis + 999) / 1000));
            let open =
                open_ms.map(|open_ms| format!(", {} of it in opening hours", length(open_ms))).unwrap_or_default();
            let last =
                periods.last().map(|last| format!("{} to {}", words::time(last.from_ms), words::time(last.to_ms)));
            note(format!(
                "Collection {}: {} was not observed for {}{open}, in {}; the last was {}. Coins from then are not in the ledger.",
                it.number,
                it.cabinet,
                length(*total_ms),
                counted(*count, "period"),
                last.unwrap_or_default()
            ));
        }
        if it.false_takings > 0 {
            note(format!(
                "Collection {}: {} of false takings is left out of the ledger's cash.",
                it.number,
                money(it.currency, it.false_takings)
            ));
        }
        if it.is_partial {
            note(format!("Collection {} also had cash from another site or owner, so its count is hidden.", it.number));
        }
    }
    for it in collections.iter().filter(|it| it.is_provisional) {
        note(format!("{} has not been heard from since collection {}, so its ledger may grow.", it.cabinet, it.number));
    }
    Ok(())
}
