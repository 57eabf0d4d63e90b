//! The first page of the morning: what earned, what broke, and where to drive.

use std::collections::BTreeMap;

use axum::response::Response;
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
use crate::parts::{self, Tone, cabinet_link, card_with, empty, figure, live, site_link};
use crate::request::UserRequest;
use crate::tr;

/// The most cabinets that the list of where to drive names.
const MAX_IN_NEED: u32 = 12;
/// In each currency.
const MAX_EARNERS: u32 = 5;

pub fn page(v: &UserRequest) -> Result<Response> {
    let overview = v.run(GetOverview { show: Show::Attention, limit: Some(MAX_IN_NEED), ..GetOverview::default() })?;
    if overview.counts.cabinets == 0 {
        return Frame::of(v, Section::Overview).show(html! { div.card { (shared::no_cabinets(v)) } });
    }
    let now = live(
        "/",
        Some(15),
        html! { (today(v, &overview.totals, Some(overview.counts))) (attention(v, &overview.rows, overview.count)) },
    );
    if parts::is_refresh(v) {
        return parts::refresh(v, now);
    }
    let month = v.run(GetReport::default())?;
    let date = format::full_day(v.language, format::local(v.now_ms, &v.zone).date());
    Frame::of(v, Section::Overview)
        .subtitle(tr!(
            v,
            "{date}, against this time last week",
            "{date}，与上周同一时间相比",
            "{date}，與上週同一時間相比"
        ))
        .actions(html! { form action="/cabinets" role="search" {
            @let name = tr!(v, "Find a cabinet", "搜索机台", "搜尋機台");
            div.control { input type="search" name="q" placeholder=(name) aria-label=(name); }
        } })
        .show(html! { (now) div.columns { (reports::takings_charts(v, &month)) (lately(v, &month)?) (best_later(v)) } })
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
        ..sum
    })
}

/// The day's four figures.
pub fn today(v: &UserRequest, totals: &[Comparison], counts: Option<Counts>) -> Markup {
    let (now, before) =
        (counted(totals.iter().map(|one| &one.today)), counted(totals.iter().map(|one| &one.last_week)));
    let against = |now, before, shown: String| html! { (trend(now, before)) " " (tr!(v, "last week {shown}", "上周 {shown}", "上週 {shown}")) };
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
            div.figure { span.name { (tr!(v, "Takings today", "今日营收", "今日營收")) } (takings) }
            (figure(tr!(v, "Games", "局数", "局數"), count(now.plays), against(now.plays, before.plays, count(before.plays))))
            (figure(tr!(v, "Prizes", "出奖数", "出貨數"), count(now.prizes), {
                let before = count(before.prizes);
                tr!(v, "last week {before}", "上周 {before}", "上週 {before}")
            }))
            (figure(tr!(v, "Payout", "出奖率", "出貨率"), rate(now.win_ppm()), html! {
                (tr!(v, "last week {last_rate}", "上周 {last_rate}", "上週 {last_rate}"))
                @if let Some(cost) = cost { br; (tr!(v, "prizes cost {cost} of takings", "礼品成本占营收 {cost}", "獎品成本占營收 {cost}")) }
            }))
        }
        @if let Some(Counts { cabinets, online, faulted, .. }) = counts {
            nav.choices {
                a href="/cabinets?show=online" { (tr!(v, "{online} of {cabinets} online", "在线 {online} / {cabinets}", "上線 {online} / {cabinets}")) }
                @if online < cabinets { @let offline = cabinets - online; a href="/cabinets?show=offline" { (tr!(v, "{offline} offline", "离线 {offline}", "離線 {offline}")) } }
                @if faulted > 0 { a href="/cabinets?show=faulted" { (tr!(v, "{faulted} out of service", "暂停营业 {faulted}", "暫停營業 {faulted}")) } }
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
    let aside = html! { @if total > 0 { a href="/cabinets?show=attention" { (tr!(v, "See {all}", "查看全部 {all}", "查看全部 {all}")) } } };
    card_with(
        tr!(v, "Needs attention", "需要处理", "需要處理"),
        aside,
        html! {
            @if rows.is_empty() {
                (empty(tr!(v, "Nowhere to drive", "一切正常", "一切正常"), tr!(v, "No cabinet has a fault or an open alert.", "没有机台出现故障或告警。", "沒有機台出現故障或警示。")))
            } @else {
                div.stops { @for rows in sites.values() {
                    section {
                        h3 { @match rows.first().and_then(|row| row.cabinet.site.as_ref()) {
                            Some(site) => (site_link(site)),
                            None => (tr!(v, "No site", "未分配场地", "未指定場地")),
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

/// In the morning there is little of today yet.
fn lately(v: &UserRequest, month: &Report) -> Result<Markup> {
    let mut spans = Vec::new();
    for (name, days) in
        [(tr!(v, "Yesterday", "昨日", "昨日"), 1), (tr!(v, "The last 7 days", "最近 7 天", "最近 7 天"), 7)]
    {
        // Each site has its own yesterday.
        let until = |days_ago| GetReport { days_ago: Some(days_ago), days: Some(days), ..GetReport::default() };
        spans.push((name, days.to_string(), v.run(until(1))?.totals, v.run(until(8))?.totals));
    }
    let sum = |totals: &[Total], currency| {
        totals.iter().find(|it| it.currency == currency).map_or(0, |it| it.figures.takings)
    };
    let aside = html! { small { (tr!(v, "against the week before", "与前一周相比", "與前一週相比")) } };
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
    Ok(card_with(tr!(v, "Before today", "近期营收", "近期營收"), aside, list))
}

/// Ranking is a second pass over the whole fleet, so the page does not wait for it.
fn best_later(v: &UserRequest) -> Markup {
    html! {
        section.card hx-get="/best" hx-trigger="load" hx-swap="outerHTML" {
            h2 { a href="/cabinets?sort=takings" { (tr!(v, "Best today", "今日最佳", "今日最佳")) } }
        }
    }
}

pub fn best(v: &UserRequest) -> Result<Response> {
    let mut rows = Vec::new();
    for currency in v.run(ListCurrencies { target: Target::Fleet })? {
        let (sort, limit) = (OverviewSort::Takings, Some(MAX_EARNERS));
        rows.extend(v.run(GetOverview { currency: Some(currency), sort, limit, ..GetOverview::default() })?.rows);
    }
    parts::refresh(v, earners(v, &rows))
}

fn earners(v: &UserRequest, rows: &[CabinetSummary]) -> Markup {
    let earned: Vec<_> = rows
        .iter()
        .filter_map(|row| Some((&row.cabinet, row.earnings.first().filter(|one| one.today.takings > 0)?)))
        .collect();
    let aside = html! { a href="/cabinets?sort=change" { (tr!(v, "Biggest falls", "跌幅最大", "跌幅最大")) } };
    card_with(
        tr!(v, "Best today", "今日最佳", "今日最佳"),
        aside,
        html! {
            @if earned.is_empty() { (empty(tr!(v, "No takings yet today", "今天还没有营收", "今天尚無營收"), "")) }
            @else { ul.rows { @for (cabinet, Comparison { currency, today, last_week }) in earned {
                li {
                    div.inline { (parts::cabinet_cell(cabinet.id.as_str(), "", cabinet.site.as_deref())) }
                    div.amounts { (trend(today.takings, last_week.takings)) " " (money_of(today.takings, *currency)) }
                }
            } } }
        },
    )
}
