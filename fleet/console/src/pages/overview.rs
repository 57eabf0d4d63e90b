//! The first page of the morning: what earned, what broke, and where to drive.

use clawfleet_language::t;
use std::collections::BTreeMap;

use axum::response::{Html, IntoResponse, Response};
use clawfleet_hub::Result;
use clawfleet_hub::accounting::reports::{GetReport, Report, Total};
use clawfleet_hub::control::settings::ListCurrencies;
use clawfleet_hub::management::overview::{
    CabinetSummary, Comparison, Counts, Earnings, GetOverview, OverviewSort, Show,
};
use clawfleet_hub::registry::target::Target;
use maud::{Markup, html};

use super::reports;
use super::shared::{self, troubles};
use crate::form::url;
use crate::format::{self, count, money_of, rate};
use crate::layout::{Frame, Section};
use crate::live::live;
use crate::parts::{self, Tone, cabinet_link, card_with, empty, figure, site_link};
use crate::request::UserRequest;
use crate::serve::go;

/// The most cabinets that the list of where to drive names.
const MAX_IN_NEED: u32 = 12;
/// In each currency.
const MAX_EARNERS: u32 = 5;

pub fn page(v: &UserRequest) -> Result<Response> {
    if !v.may_ask::<GetOverview>() {
        return go("/round");
    }
    let overview = v.run(GetOverview { show: Show::Attention, limit: Some(MAX_IN_NEED), ..GetOverview::default() })?;
    let frame = Frame::of(v, Section::Overview).refreshed_every(10);
    if overview.counts.cabinets == 0 {
        return frame.show(html! { (live(v, html! { div.card { (shared::no_cabinets(v)) } })) });
    }
    let yesterday = past_totals(v, 1, 1)?;
    let figures = today(v, &overview.totals, Some((overview.counts, &yesterday)));
    let now = live(v, html! { (figures) (attention(v, &overview.rows, overview.count)) });
    if v.is_refresh() {
        return frame.show(now);
    }
    let month = v.run(GetReport::default())?;
    let date = format::full_day(v.language, format::local(v.now_ms, &v.zone).date());
    frame
        .subtitle(t!(v, "overview-date-against-time-last", date))
        .actions(html! { form action="/cabinets" role="search" {
            @let name = t!(v, "overview-find-a-cabinet");
            div.control { input type="search" name="q" placeholder=(name) aria-label=(name); }
        } })
        .show(html! { (now) div.columns { (reports::takings_charts(v, &month)) (lately(v, &month, &yesterday)?) (best_later(v)) } })
}

/// How a figure stands against last week's.
pub fn trend(now: u64, before: u64) -> Markup {
    if before == 0 {
        return html! {};
    }
    let percent = (u128::from(now.abs_diff(before)) * 100 + u128::from(before / 2)) / u128::from(before);
    let (tone, sign) = match now.cmp(&before) {
        _ if percent == 0 => (Tone::Plain, "±"),
        std::cmp::Ordering::Less => (Tone::Bad, "−"),
        _ => (Tone::Good, "+"),
    };
    html! { span.toned.(tone.class()) { (sign) (percent) "%" } }
}

/// Games and prizes can be added across currencies. Money never is.
pub fn counted<'a>(all: impl Iterator<Item = &'a Earnings>) -> Earnings {
    all.fold(Earnings::default(), |sum, one| Earnings {
        plays: sum.plays.saturating_add(one.plays),
        prizes: sum.prizes.saturating_add(one.prizes),
        hand_prizes: sum.hand_prizes.saturating_add(one.hand_prizes),
        ..sum
    })
}

/// The day's figures. The whole fleet's also have its counts of cabinets, and yesterday's takings.
pub fn today(v: &UserRequest, totals: &[Comparison], fleet: Option<(Counts, &[Total])>) -> Markup {
    let (now, before) =
        (counted(totals.iter().map(|one| &one.today)), counted(totals.iter().map(|one| &one.last_week)));
    let against =
        |now, before, shown: String| html! { (trend(now, before)) " " (t!(v, "overview-last-week-shown", shown)) };
    let earning: Vec<_> = totals.iter().filter(|one| one.today.takings > 0 || one.last_week.takings > 0).collect();
    let takings = html! {
        @for total in &earning {
            @let shown = format::major(clawfleet_protocol::money::Amount(total.last_week.takings), total.currency);
            strong { (money_of(total.today.takings, total.currency)) }
            span.note { (against(total.today.takings, total.last_week.takings, shown)) }
        }
        @if earning.is_empty() { strong { "0" } }
    };
    let last_rate = rate(before.win_ppm());
    let cost = match earning[..] {
        [only] => only.today.payout_ppm().map(|ppm| rate(Some(ppm))),
        _ => None,
    };
    html! {
        div.figures {
            div.figure { span.name { (t!(v, "overview-takings-today")) } (takings) }
            @if let Some((_, yesterday)) = fleet {
                div.figure #yesterday {
                    a.name href="/reports?by=cabinet&days_ago=1&days=1" { (t!(v, "overview-takings-yesterday")) }
                    @for total in yesterday { strong { (money_of(total.figures.takings, total.currency)) } }
                    @if yesterday.is_empty() { strong { "0" } }
                }
            }
            (figure(t!(v, "common-games"), count(now.plays), against(now.plays, before.plays, count(before.plays))))
            (figure(t!(v, "common-prizes"), count(now.prizes), {
                let before = count(before.prizes);
                t!(v, "overview-last-week-before", before)
            }))
            (figure(t!(v, "common-win-rate"), rate(now.win_ppm()), html! {
                (t!(v, "overview-last-week-last-rate", last_rate))
                @if let Some(cost) = cost { br; (t!(v, "overview-payout-cost-takings", cost)) }
            }))
        }
        @if let Some((Counts { cabinets, online, faulted, hand_read, .. }, _)) = fleet {
            @let cabinets = cabinets.saturating_sub(hand_read);
            nav.choices {
                a href="/cabinets?show=online" { (t!(v, "overview-online-cabinets-online", online, cabinets)) }
                @if online < cabinets { @let offline = cabinets - online; a href="/cabinets?show=offline" { (t!(v, "overview-offline-offline", offline)) } }
                @if faulted > 0 { a href="/cabinets?show=faulted" { (t!(v, "overview-faulted-out-service", faulted)) } }
            }
        }
    }
}

/// Groups cabinets by site, because staff drive to a site. The site with the most severe problem comes first.
fn attention(v: &UserRequest, rows: &[CabinetSummary], total: u64) -> Markup {
    let mut sites: BTreeMap<usize, Vec<&CabinetSummary>> = BTreeMap::new();
    for row in rows {
        let first = rows.iter().position(|other| other.cabinet.site == row.cabinet.site).unwrap_or_default();
        sites.entry(first).or_default().push(row);
    }
    let all = format::cabinets(v.language, total);
    let aside = html! { @if total > 0 { a href="/cabinets?show=attention" { (t!(v, "overview-see-all", all)) } } };
    card_with(
        t!(v, "common-needs-attention"),
        aside,
        html! {
            @if rows.is_empty() {
                (empty(t!(v, "overview-nowhere-to-drive"), t!(v, "overview-no-cabinet-has-fault")))
            } @else {
                div.stops { @for rows in sites.values() {
                    section {
                        h3 { @match rows.first().and_then(|row| row.cabinet.site.as_ref()) {
                            Some(site) => (site_link(v, site)),
                            None => (t!(v, "common-no-site")),
                        } }
                        ul.rows { @for row in rows {
                            li { div { (cabinet_link(row.cabinet.id.as_str())) small { (row.cabinet.name) } } (troubles(v, row)) }
                        } }
                    }
                } }
            }
        },
    )
}

/// The totals of some days, the last of which was `days_ago`. Each site has its own days.
fn past_totals(v: &UserRequest, days_ago: u32, days: u32) -> Result<Vec<Total>> {
    Ok(v.run(GetReport { days_ago: Some(days_ago), days: Some(days), ..GetReport::default() })?.totals)
}

/// In the morning there is little of today yet.
fn lately(v: &UserRequest, month: &Report, yesterday: &[Total]) -> Result<Markup> {
    let week = past_totals(v, 1, 7)?;
    let spans = [
        (t!(v, "overview-yesterday"), "1", yesterday, past_totals(v, 8, 1)?),
        (t!(v, "overview-last-7-days"), "7", week.as_slice(), past_totals(v, 8, 7)?),
    ];
    let sum = |totals: &[Total], currency| {
        totals.iter().find(|it| it.currency == currency).map_or(0, |it| it.figures.takings)
    };
    let aside = html! { small { (t!(v, "overview-against-week-before")) } };
    let list = html! {
        ul.rows { @for (name, days, now, before) in &spans {
            li {
                a href=(url("/reports", &[("by", "cabinet"), ("days_ago", "1"), ("days", days)])) { (name) }
                div.amounts { @for Total { currency, .. } in &month.totals {
                    div { (trend(sum(now, *currency), sum(before, *currency))) " " (money_of(sum(now, *currency), *currency)) }
                } }
            }
        } }
    };
    Ok(card_with(t!(v, "overview-before-today"), aside, list))
}

/// Ranking is a second pass over the whole fleet, so the page does not wait for it.
fn best_later(v: &UserRequest) -> Markup {
    html! {
        section.card hx-get="/best" hx-trigger="load" hx-swap="outerHTML" {
            h2 { a href="/cabinets?sort=takings" { (t!(v, "overview-best-today")) } }
        }
    }
}

pub fn best(v: &UserRequest) -> Result<Response> {
    let mut rows = Vec::new();
    for currency in v.run(ListCurrencies { target: Target::Fleet })? {
        let (sort, limit) = (OverviewSort::Takings, Some(MAX_EARNERS));
        rows.extend(v.run(GetOverview { currency: Some(currency), sort, limit, ..GetOverview::default() })?.rows);
    }
    Ok(Html(earners(v, &rows).0).into_response())
}

fn earners(v: &UserRequest, rows: &[CabinetSummary]) -> Markup {
    let earned: Vec<_> = rows
        .iter()
        .filter_map(|row| Some((&row.cabinet, row.earnings.first().filter(|one| one.today.takings > 0)?)))
        .collect();
    let aside = html! { a href="/cabinets?sort=change" { (t!(v, "overview-biggest-falls")) } };
    card_with(
        t!(v, "overview-best-today"),
        aside,
        html! {
            @if earned.is_empty() { (empty(t!(v, "overview-no-takings-yet-today"), "")) }
            @else { ul.rows { @for (cabinet, Comparison { currency, today, last_week }) in earned {
                li {
                    div.inline { (parts::cabinet_cell(cabinet.id.as_str(), "", cabinet.site.as_deref())) }
                    div.amounts { (trend(today.takings, last_week.takings)) " " (money_of(today.takings, *currency)) }
                }
            } } }
        },
    )
}
