//! The daily message: yesterday's figures, and what needs attention now. It is made of the user's own reports.
//! A collector gets the day's round instead.

use clawfleet_language::{Language, message, terms};
use clawfleet_protocol::money::Amount;

use super::digest;
use crate::accounting::reports::{GetReport, Grouping, ReportSort};
use crate::management::overview::{GetOverview, Show};
use crate::management::round::GetRound;
use crate::store::db::Tx;
use crate::{Actor, Hub, Result};

const MAX_SITES: u32 = 10;

pub(super) fn lines(tx: &mut Tx, hub: &Hub, by: &Actor, language: Language) -> Result<Vec<String>> {
    if by.is_money_hidden() {
        return round_lines(tx, hub, by, language);
    }
    let (sort, limit) = (ReportSort::Takings, Some(MAX_SITES));
    let yesterday = GetReport { by: Grouping::Site, days_ago: Some(1), sort, limit, ..GetReport::default() };
    let report = hub.run_in(tx, by, yesterday)?;
    let overview = hub.run_in(tx, by, GetOverview { show: Show::Attention, ..GetOverview::default() })?;
    let mut lines = Vec::new();
    for total in report.totals.iter().filter(|it| it.figures.takings + it.figures.plays + it.figures.prizes > 0) {
        let takings = terms::money(Amount(total.figures.takings), total.currency);
        lines.push(message!(
            "notice-summary-total",
            takings,
            plays = total.figures.plays,
            prizes = total.figures.prizes
        ));
    }
    if lines.is_empty() {
        lines.push(message!("notice-summary-nothing"));
    }
    lines.push(message!(
        "notice-summary-attention",
        attention = overview.counts.attention,
        cabinets = overview.counts.cabinets
    ));
    if !overview.rows.is_empty() {
        let gravest = Vec::from_iter(overview.rows.iter().map(|row| row.cabinet.id.as_str()));
        lines.push(message!("notice-summary-gravest", cabinets = digest::some_of(&gravest, language)));
    }
    if report.count > 1 {
        for row in report.rows.iter().filter(|row| !row.key.is_empty()) {
            let takings = terms::money(Amount(row.figures.takings), row.currency);
            lines.push(message!("notice-summary-site", site = row.key, takings));
        }
    }
    Ok(lines.iter().map(|line| line.text(language)).collect())
}

fn round_lines(tx: &mut Tx, hub: &Hub, by: &Actor, language: Language) -> Result<Vec<String>> {
    let stops = hub.run_in(tx, by, GetRound {})?.stops;
    let mut lines = vec![message!("notice-round", count = stops.len())];
    for stop in stops.iter().take(MAX_SITES as usize) {
        let due = Vec::from_iter(stop.cabinets.iter().filter(|it| it.is_due()).map(|it| &it.cabinet));
        let site = stop.site.clone().unwrap_or_else(|| message!("common-no-site").text(language));
        lines.push(message!("notice-round-site", site, cabinets = digest::some_of(&due, language)));
    }
    Ok(lines.iter().map(|line| line.text(language)).collect())
}
