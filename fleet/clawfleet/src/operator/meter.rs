//! `meter`: the readings of a cabinet with no Pi.

use anyhow::{Result, anyhow};
use clawfleet_hub::accounting::corrections::Correction;
use clawfleet_hub::accounting::readings::{
    CorrectReading, GetMeterCurrency, GetReading, ListReadings, Meters, Reading, RecordReading, WithdrawReading,
};
use clawfleet_hub::{Error, ErrorKind};
use clawfleet_protocol::money::Currency;
use jiff::civil::DateTime;

use super::output::{Table, note, plain};
use super::reports::{minor_units, money};
use super::{Page, Session, words};

const OF_A_NEW_READING: [&str; 5] = ["currency", "at", "rolled_over", "rolls_over_at", "replaced"];

#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("values").args(["cash", "prizes"]).multiple(true))]
#[command(group = clap::ArgGroup::new("subject").args(["cash", "correct"]).multiple(true))]
pub struct Args {
    /// The cabinet. With no option, its readings are listed
    #[arg(value_name = "ID")]
    cabinet: String,
    /// What the cash meter shows, as money in major units, such as 12840.50
    #[arg(long, value_name = "AMOUNT")]
    cash: Option<String>,
    /// What the prize meter shows
    #[arg(long, value_name = "N", requires = "subject")]
    prizes: Option<u64>,
    /// [default: that of the reading before, or else that of the site's other cabinets]
    #[arg(long, value_name = "CODE", requires = "cash")]
    currency: Option<Currency>,
    /// When the meters were read, as "2027-01-31 14:30" by this machine's clock [default: now]
    #[arg(long, value_name = "TIME", requires = "cash")]
    at: Option<DateTime>,
    /// A meter that shows less than before has passed its last digit
    #[arg(long, requires = "cash")]
    rolled_over: bool,
    /// The cash meter has returned to zero at this amount, which is no power of ten
    #[arg(long, value_name = "AMOUNT", requires = "cash")]
    rolls_over_at: Option<String>,
    /// The meter is new, so this is its baseline: cash, prizes or both. Enter the old meter's last reading first
    #[arg(long, value_name = "METER", requires = "cash", num_args = 0..=1, default_missing_value = "both", value_parser = words::state::<Meters>)]
    replaced: Option<Meters>,
    /// The reading is right, although its difference is unusually large
    #[arg(long, requires = "values")]
    confirm: bool,
    /// Correct this mistyped reading. The old values are kept
    #[arg(long, value_name = "NUMBER", requires = "values", conflicts_with_all = OF_A_NEW_READING)]
    correct: Option<i64>,
    /// Withdraw this reading, which was for the wrong cabinet, time or currency
    #[arg(long, value_name = "NUMBER", conflicts_with_all = ["values", "correct"])]
    withdraw: Option<i64>,
    /// Kept with it
    #[arg(long, requires = "values")]
    note: Option<String>,
    #[command(flatten)]
    page: Page,
}

pub fn run(args: Args, session: &Session) -> Result<()> {
    let Args { cabinet, prizes, rolled_over, replaced, confirm, page, .. } = args;
    let amount = |currency, text: Option<String>| text.map(|text| minor_units(currency, &text)).transpose();
    let (note, named) = (args.note.unwrap_or_default(), |number| of_cabinet(session, &cabinet, number));
    let made = match (args.withdraw, args.correct, args.cash) {
        (Some(number), ..) => named(number).and_then(|_| session.change(&WithdrawReading { number })),
        (_, Some(number), cash) => {
            let cash = amount(Some(named(number)?.currency), cash)?;
            session.change(&CorrectReading { number, cash, prizes, confirm, note })
        }
        (.., Some(cash)) => {
            let usual = session.get(&GetMeterCurrency { cabinet: cabinet.clone() }).map_err(with_hint)?;
            let currency = args.currency.or(usual.and_then(|code| code.parse().ok()));
            session.change(&RecordReading {
                cash: minor_units(currency, &cash)?,
                rolls_over_at: amount(currency, args.rolls_over_at)?,
                time_ms: words::time_ms(args.at)?,
                cabinet,
                prizes,
                currency,
                replaced,
                rolled_over,
                confirm,
                note,
            })
        }
        (None, None, None) => {
            let readings =
                session.get(&ListReadings { cabinet: Some(cabinet), before: page.before, limit: Some(page.limit) })?;
            session.show(&readings, |readings| print(readings))?;
            page.point_on(readings.iter().map(|reading| reading.number));
            return Ok(());
        }
    };
    session.show(&made.map_err(with_hint)?, |made| print(std::slice::from_ref(made)))
}

fn of_cabinet(session: &Session, cabinet: &str, number: i64) -> Result<Reading> {
    let reading = session.get(&GetReading { number })?;
    anyhow::ensure!(reading.cabinet.eq_ignore_ascii_case(cabinet), "reading {number} is of {}", reading.cabinet);
    Ok(reading)
}

/// Adds the options that answer the hub's objection.
fn with_hint(error: anyhow::Error) -> anyhow::Error {
    let hint = match error.downcast_ref::<Error>().map(|error| (error.kind, error.field.as_deref())) {
        Some((ErrorKind::NotFound, Some("cabinet"))) => "for a cabinet with no Pi, run `clawfleet add ID` first",
        Some((ErrorKind::Conflict, Some("confirm"))) => "if it is right, add --confirm",
        Some((ErrorKind::Conflict, Some("cash" | "prizes"))) => {
            "the options are --correct NUMBER, --rolled-over, --rolls-over-at AMOUNT and --replaced"
        }
        _ => return error,
    };
    anyhow!("{error}\n{hint}")
}

fn print(readings: &[Reading]) -> Result<()> {
    let mut table =
        Table::new(&[">number", "read", ">cash meter", ">prize meter", ">takings", ">prizes", "site", "by", "note"]);
    for it in readings {
        let takings = match it.takings {
            Some(takings) => money(it.currency, takings),
            None if it.withdrawn_by.is_some() => "withdrawn".to_owned(),
            None => if it.is_partial || it.is_blind { "hidden" } else { "baseline" }.to_owned(),
        };
        let [prizes, won] = [it.prizes, it.prizes_won].map(|count| count.map(|it| it.to_string()).unwrap_or_default());
        let (time, cash, site) =
            (words::time(it.time_ms), money(it.currency, it.cash), it.site.as_deref().unwrap_or(""));
        let marks = [it.rolled_over.then_some("(rolled over) "), it.replaced.map(|_| "(new meter) ")];
        let note = String::from_iter(marks.into_iter().flatten()) + &it.note;
        table.row(&[&it.number, &time, &cash, &prizes, &takings, &won, &site, &it.author, &note]);
    }
    table.print_or("There is no reading yet; `clawfleet meter ID --cash AMOUNT` enters the first.")?;
    for it in readings {
        for Correction { time_ms, author, note: why, old } in &it.corrections {
            let (cash, time) = (money(it.currency, old.get("cash").copied().unwrap_or(0)), words::time(*time_ms));
            let prizes = old.get("prizes").map(|prizes| format!(" and {prizes} prizes")).unwrap_or_default();
            note(plain(format!(
                "Reading {} was {cash}{prizes} until {author} corrected it at {time}. {why}",
                it.number
            )));
        }
    }
    Ok(())
}
