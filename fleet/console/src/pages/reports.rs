//! Reports, their charts, and their files.

use axum::response::Response;
use clawfleet_hub::Result;
use clawfleet_hub::accounting::reports::figures::Figures;
use clawfleet_hub::accounting::reports::{
    Download, ExportReport, GetReport, Grouping, Report, ReportRow, ReportSort, Total,
};
use clawfleet_hub::registry::calendar::Day;
use clawfleet_language::t;
use clawfleet_protocol::money::{Amount, Currency};
use maud::{Markup, html};

use super::shared::{hand_read, site_filter};
use crate::chart::{self, Point};
use crate::fields::Field;
use crate::form::word;
use crate::format::{self, count, money_of, rate};
use crate::layout::{Frame, Section};
use crate::parts::{
    self, Column, PAGE, Tone, badge, cabinet_cell, card_with, cell, choices, empty, figure, hidden, notice,
};
use crate::pickers;
use crate::request::UserRequest;

/// How many months a list of months has.
pub const MONTHS_OFFERED: usize = 36;

pub fn frame<'a>(v: &'a UserRequest, tab: &str) -> Frame<'a> {
    let tabs = [("/reports", t!(v, "common-takings")), ("/statements", t!(v, "statements-statements"))];
    let owners = [("/statements?owners=1", t!(v, "statements-of-owners")), ("/owners", t!(v, "owners-owners"))];
    Frame::of(v, Section::Reports).tabs(tabs.into_iter().chain(owners.into_iter().filter(|_| v.sees_fleet())), tab)
}

/// The buttons of a form of filters. Both send what is typed in it now.
pub fn show_or_download(v: &UserRequest, path: &str) -> Markup {
    html! {
        button { (t!(v, "reports-show")) }
        button #download formaction={ (path) "/csv" } { (t!(v, "reports-download-csv")) }
    }
}

fn request(v: &UserRequest) -> GetReport {
    let by = v.form.word("by").unwrap_or_default();
    let usual = if is_period(by) { ReportSort::Key } else { ReportSort::Takings };
    let [from, to, site, cabinet, tag] = ["from", "to", "site", "cabinet", "tag"].map(|name| v.form.given(name));
    let ([days_ago, days], sort) =
        (["days_ago", "days"].map(|name| v.form.cursor(name)), v.form.word("sort").unwrap_or(usual));
    GetReport {
        by,
        from,
        to,
        days_ago,
        days,
        site,
        cabinet,
        tag,
        sort,
        month: v.form.given("month"),
        ..GetReport::default()
    }
}

fn is_period(by: Grouping) -> bool {
    !matches!(by, Grouping::Site | Grouping::Cabinet)
}

pub fn save(Download { name, media_type, text }: Download) -> Result<Response> {
    parts::download(&name, &media_type, text)
}

pub fn csv(v: &UserRequest) -> Result<Response> {
    save(v.run(ExportReport::from(request(v)))?)
}

/// The form alone, when what it asked for was refused.
pub fn again(v: &UserRequest) -> Result<Response> {
    frame(v, "/reports").show(filters(v, "", "")?)
}

fn filters(v: &UserRequest, from: &str, to: &str) -> Result<Markup> {
    let groupings = [
        ("", t!(v, "reports-by-day")),
        ("week", t!(v, "reports-by-week")),
        ("month", t!(v, "reports-by-month")),
        ("site", t!(v, "reports-by-site")),
        ("cabinet", t!(v, "reports-by-cabinet")),
    ];
    let kept = |names: &[&str]| html! { @for name in names { @if let Some(value) = v.form.given(name) { (hidden(name, value)) } } };
    let month = Day::parse_month("month", &v.form.text("month")).ok();
    let months = pickers::months(v.language, Day::at(v.now_ms, &v.zone), MONTHS_OFFERED, month);
    Ok(html! {
        form.filters action="/reports" {
            (Field::new(v, "from", t!(v, "reports-from")).value(from).typed("date"))
            (Field::new(v, "to", t!(v, "reports-to")).value(to).typed("date"))
            (site_filter(v)?)
            (Field::new(v, "cabinet", t!(v, "common-cabinet-id")).text())
            (kept(&["by", "tag", "sort"]))
            (show_or_download(v, "/reports"))
        }
        form.filters action="/reports" {
            (Field::new(v, "month", t!(v, "reports-or-whole-month")).value(month.map(Day::month).unwrap_or_default()).select(months))
            (kept(&["by", "tag", "site", "cabinet"]))
            button #month { (t!(v, "reports-show-the-month")) }
        }
        (choices(v, "by", groupings))
    })
}

pub fn page(v: &UserRequest) -> Result<Response> {
    let request = request(v);
    let (sort, reverse) = (request.sort, request.sort == ReportSort::Key && is_period(request.by));
    let report = v.run(GetReport { reverse, offset: Some(parts::offset(v)), limit: Some(PAGE), ..request.clone() })?;
    let series = is_period(report.by)
        .then(|| v.run(GetReport { sort: ReportSort::Key, limit: Some(MAX_POINTS), ..request }))
        .transpose()?;
    let sorted = |column: Column, by: ReportSort| {
        let order = if by == ReportSort::Key && !reverse { "ascending" } else { "descending" };
        column.sorted(v.here(&[("sort", &word(by)), ("page", "")]), (by == sort).then_some(order))
    };
    let first = match report.by {
        Grouping::Day => t!(v, "reports-day"),
        Grouping::Week => t!(v, "reports-week-from"),
        Grouping::Month => t!(v, "common-month"),
        Grouping::Site => t!(v, "common-site"),
        Grouping::Cabinet => t!(v, "common-cabinet"),
    };
    let columns = [
        sorted(Column::text(first), ReportSort::Key),
        sorted(Column::number(t!(v, "common-takings")), ReportSort::Takings),
        Column::number(t!(v, "common-cash")).minor(),
        Column::number(t!(v, "common-cashless")).minor(),
        sorted(Column::number(t!(v, "common-games")), ReportSort::Plays),
        sorted(Column::number(t!(v, "common-prizes")), ReportSort::Prizes),
        Column::number(t!(v, "common-win-rate")).minor(),
        Column::number(t!(v, "reports-prize-cost")).minor(),
        Column::number(t!(v, "reports-payout")).minor(),
    ];
    let rows = report.rows.iter().map(|row @ ReportRow { currency, figures, .. }| {
        [
            html! { (heading(v, report.by, row)) @if figures.unsure_entries > 0 { " " (unsure(v)) } (sources(v, figures)) },
            money_of(figures.takings, *currency),
            money_of(figures.cash, *currency),
            money_of(figures.cashless(), *currency),
            cell(count(figures.plays)),
            cell(count(figures.prizes)),
            cell(rate(figures.win_ppm())),
            if figures.payout_ppm().is_some() { money_of(figures.prize_cost, *currency) } else { cell("–") },
            cell(rate(figures.payout_ppm())),
        ]
    });
    let nothing = empty(t!(v, "reports-nothing-in-days"), t!(v, "reports-try-other-dates-or"));
    frame(v, "/reports").show(html! {
        (filters(v, &report.from, &report.to)?)
        @for total in &report.totals { (totals(v, total)) }
        @if let Some(series) = series.filter(|series| series.count <= u64::from(MAX_POINTS)) { div.columns { (takings_charts(v, &series)) } }
        (parts::list(columns, rows, nothing))
        (parts::pages(v, report.count))
        p.hint { (t!(v, "reports-day-local-one-at")) }
    })
}

pub fn unsure(v: &UserRequest) -> Markup {
    badge(Tone::Warning, t!(v, "reports-clock-not-synced"))
}

/// Marks figures that no daemon has counted itself.
pub fn sources(v: &UserRequest, figures: &Figures) -> Markup {
    html! {
        @if figures.has_readings() { " " (hand_read(v)) }
        @if figures.derived_plays > 0 { " " (badge(Tone::Plain, t!(v, "reports-games-derived"))) }
    }
}

fn heading(v: &UserRequest, by: Grouping, row: &ReportRow) -> Markup {
    match by {
        Grouping::Day | Grouping::Week => {
            cell(row.key.parse().map_or_else(|_| row.key.clone(), |date| format::full_day(v.language, date)))
        }
        Grouping::Month => cell(format::month_of(v.language, &row.key)),
        Grouping::Site if row.key.is_empty() => cell(t!(v, "common-no-site")),
        Grouping::Site if v.is_owner() => cell(&row.key),
        Grouping::Site => {
            html! { a href=(v.here(&[("by", "cabinet"), ("site", &row.key), ("page", "")])) { (row.key) } }
        }
        Grouping::Cabinet => cabinet_cell(&row.key, &row.name, row.site.as_deref()),
    }
}

fn totals(v: &UserRequest, Total { currency, figures }: &Total) -> Markup {
    let [cash, cost, doubt] = [figures.cash, figures.prize_cost, figures.unsure_takings]
        .map(|amount| format::money_text(Amount(amount), *currency));
    let (free, target, share) = (count(figures.free_plays), rate(figures.target_ppm()), rate(figures.payout_ppm()));
    html! {
        div.figures {
            (figure(t!(v, "common-takings"), money_of(figures.takings, *currency), t!(v, "reports-cash-in-cash", cash)))
            (figure(t!(v, "common-games"), count(figures.plays), t!(v, "reports-free-free", free)))
            (figure(t!(v, "common-prizes"), count(figures.prizes), html! { @if figures.payout_ppm().is_some() {
                (t!(v, "reports-cost-cost-payout-share", cost, share))
            } }))
            (figure(t!(v, "common-win-rate"), rate(figures.win_ppm()), html! { @if figures.target_ppm().is_some() {
                (t!(v, "reports-target-target", target))
            } }))
        }
        @if figures.has_readings() {
            @let takings = format::money_text(Amount(figures.hand_takings), *currency);
            p.hint { (t!(v, "reports-read-by-hand", takings, prizes = count(figures.hand_prizes))) }
        }
        @if figures.derived_plays > 0 { p.hint { (t!(v, "reports-games-were-derived", games = count(figures.derived_plays))) } }
        @if figures.unsure_takings > 0 {
            (notice(Tone::Warning, t!(v, "reports-doubt-was-taken-while", doubt)))
        }
    }
}

/// A longer series gets no chart.
pub const MAX_POINTS: u32 = 1200;

fn points(
    v: &UserRequest,
    report: &Report,
    currency: Currency,
    point: impl Fn(&Figures) -> (Option<f64>, Option<f64>, String),
) -> Vec<Point> {
    let each = |row: &ReportRow| {
        let label = row
            .key
            .parse()
            .map_or_else(|_| format::month_of(v.language, &row.key), |date| format::day(v.language, date));
        let (value, target, about) = point(&row.figures);
        Point { about: format!("{label}: {about}"), label, value, target }
    };
    report.rows.iter().filter(|row| row.currency == currency).map(each).collect()
}

fn span(v: &UserRequest, report: &Report) -> String {
    [&report.from, &report.to]
        .map(|date| date.parse().map(|date| format::day(v.language, date)).unwrap_or_default())
        .join(" – ")
}

/// A card for each currency.
pub fn takings_charts(v: &UserRequest, report: &Report) -> Markup {
    let is_open = report.to == Day::at(v.now_ms, &v.zone).to_string();
    html! {
        @for Total { currency, figures } in &report.totals {
            @let unit = 10_f64.powi(currency.decimals().cast_signed());
            @let points = points(v, report, *currency, |day| (Some(day.takings as f64 / unit), None, format::money_text(Amount(day.takings), *currency)));
            @let name = t!(v, "common-takings");
            (card_with(&name, html! { small { (span(v, report)) " · " (money_of(figures.takings, *currency)) } }, chart::bars(&name, &points, is_open)))
        }
    }
}

/// Prizes over games, against the policy's target. A quiet day's few games say nothing, so each day of `report` is
/// shown with the six before it.
pub fn win_rate_charts(v: &UserRequest, report: &Report) -> Markup {
    let mut weekly = report.clone();
    for (place, row) in weekly.rows.iter_mut().enumerate() {
        let before = report.rows[..place].iter().rev().filter(|other| other.currency == row.currency).take(6);
        before.for_each(|other| row.figures.add(&other.figures));
    }
    let percent = |ppm: Option<u64>| ppm.map(|ppm| ppm as f64 / 10_000.0);
    html! {
        @for Total { currency, figures } in &report.totals {
            @let points = points(v, &weekly, *currency, |day| (percent(day.win_ppm()), percent(day.target_ppm()), format!("{} / {}", day.prizes.saturating_sub(day.hand_prizes), day.plays)));
            @let (name, target) = (t!(v, "common-win-rate"), rate(figures.target_ppm()));
            (card_with(html! { (name) " " (rate(figures.win_ppm())) },
                html! {
                    small { (t!(v, "reports-7-day-average")) }
                    @if figures.target_ppm().is_some() { span.key { (t!(v, "reports-target-target", target)) } }
                },
                chart::trace(&name, &points)))
        }
    }
}
