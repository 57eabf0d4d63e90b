//! `report` and `eva-dts`: what the fleet has earned.

use std::collections::HashMap;

use anyhow::{Result, anyhow};
use clawfleet_hub::accounting::reports::figures::Figures;
use clawfleet_hub::accounting::reports::{ExportEvaDts, ExportReport, GetReport, Grouping, ReportSort, Total};
use clawfleet_hub::text::counted;
use clawfleet_protocol::money::{Amount, Currency};

use super::output::{Table, note, verbatim};
use super::{Session, words};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// day, week, month, site or cabinet
    #[arg(long, default_value = "day", value_parser = words::state::<Grouping>)]
    by: Grouping,
    /// The first day, as 2027-01-01 [default: 30 days in all]
    #[arg(long, value_name = "DAY")]
    from: Option<String>,
    /// The last day [default: today]
    #[arg(long, value_name = "DAY")]
    to: Option<String>,
    /// A whole month, as 2027-01
    #[arg(long, conflicts_with_all = ["from", "to"])]
    month: Option<String>,
    /// Only what was earned there
    #[arg(long)]
    site: Option<String>,
    /// Only this cabinet
    #[arg(long, value_name = "ID")]
    cabinet: Option<String>,
    /// Only cabinets with this tag
    #[arg(long)]
    tag: Option<String>,
    /// key, takings, plays or prizes
    #[arg(long, default_value = "key", value_parser = words::state::<ReportSort>)]
    sort: ReportSort,
    /// The most rows, up to 10,000. CSV has them all
    #[arg(long, default_value_t = 1000, value_name = "ROWS")]
    limit: u32,
    /// Print CSV for a spreadsheet
    #[arg(long, conflicts_with = "json")]
    csv: bool,
}

pub fn money(currency: Currency, minor_units: u64) -> String {
    currency.format(Amount(minor_units))
}

pub fn signed_money(currency: Currency, minor_units: i64) -> String {
    format!("{}{}", if minor_units < 0 { "-" } else { "" }, money(currency, minor_units.unsigned_abs()))
}

/// Reads major units, as `12.50`.
pub fn minor_units(currency: Option<Currency>, text: &str) -> Result<u64> {
    let currency = currency.ok_or_else(|| anyhow!("the currency is not known yet; give it with --currency"))?;
    currency.parse_major(text).map(|amount| amount.0).map_err(|why| anyhow!(why))
}

/// Hundredths of a percent.
pub fn percent(basis_points: u64) -> String {
    format!("{}.{:02}%", basis_points / 100, basis_points % 100)
}

pub fn report(args: Args, session: &Session) -> Result<()> {
    let Args { by, from, to, month, site, cabinet, tag, sort, limit, csv } = args;
    let asked = GetReport { by, from, to, month, site, cabinet, tag, sort, limit: Some(limit), ..GetReport::default() };
    if csv {
        return verbatim(&session.get(&ExportReport::from(asked))?.text).map(drop);
    }
    let report = session.get(&asked)?;
    session.show(&report, |report| {
        let key = words::word(by);
        let mut table = Table::new(&[&key, ">takings", ">cash", ">games", ">prizes", ">won", ">target", ">payout"]);
        let mut row = |key: &str, currency, it: &Figures| {
            let [won, target, payout] = [it.win_ppm(), it.target_ppm(), it.payout_ppm()]
                .map(|ppm| ppm.map(|ppm| percent(ppm.saturating_add(50) / 100)).unwrap_or_default());
            let (takings, cash) = (money(currency, it.takings), money(currency, it.cash));
            let key = if key.is_empty() { "(no site)" } else { key };
            let marks = [(it.has_readings(), " (read by hand)"), (it.derived_plays > 0, " (games derived)")];
            let marks = marks.into_iter().filter(|(holds, _)| *holds && by == Grouping::Cabinet && key != "total");
            let key = key.to_owned() + &String::from_iter(marks.map(|(_, mark)| mark));
            table.row(&[&key, &takings, &cash, &it.plays, &it.prizes, &won, &target, &payout]);
        };
        let mut rows_of = HashMap::<_, usize>::new();
        report.rows.iter().for_each(|it| *rows_of.entry((&it.key, it.currency)).or_default() += 1);
        for it in &report.rows {
            // A cabinet that has moved has a row for each site.
            let site = (rows_of[&(&it.key, it.currency)] > 1).then(|| it.site.as_deref().unwrap_or("no site"));
            row(&site.map_or(it.key.clone(), |site| format!("{} at {site}", it.key)), it.currency, &it.figures);
        }
        report.totals.iter().for_each(|it| row("total", it.currency, &it.figures));
        table.print_or(&format!("Nothing was earned from {} to {}.", report.from, report.to))
    })?;
    for total in report.totals.iter().filter(|total| total.figures.unsure_takings > 0) {
        let unsure = money(total.currency, total.figures.unsure_takings);
        note(format!("{unsure} of it was taken under a clock that was never synced, and may belong to other days."));
    }
    for Total { currency, figures } in &report.totals {
        if figures.has_readings() {
            let (takings, prizes) = (money(*currency, figures.hand_takings), counted(figures.hand_prizes, "prize"));
            note(format!("{takings} and {prizes} were read by hand, and count on the day of each reading."));
        }
        if figures.derived_plays > 0 {
            note(format!("Derived from the money and the price: {}.", counted(figures.derived_plays, "game")));
        }
    }
    if report.count > report.rows.len() as u64 {
        note(format!("The totals are of all {} rows: raise --limit, or use --csv.", report.count));
    }
    Ok(())
}

pub fn eva_dts(cabinet: String, session: &Session) -> Result<()> {
    session.show(&session.get(&ExportEvaDts { cabinet })?, |file| verbatim(&file.text).map(drop))
}
