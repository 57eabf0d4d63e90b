//! Reports, their charts, and their files.

use axum::response::Response;
use clawfleet_hub::Result;
use clawfleet_hub::accounting::reports::figures::Figures;
use clawfleet_hub::accounting::reports::{
    Download, ExportReport, GetReport, Grouping, Report, ReportRow, ReportSort, Total,
};
use clawfleet_hub::registry::calendar::Day;
use clawfleet_protocol::money::{Amount, Currency};
use maud::{Markup, html};

use super::shared::site_filter;
use crate::chart::{self, Point};
use crate::fields::Field;
use crate::form::word;
use crate::format::{self, count, money_of, rate};
use crate::layout::{Frame, Section};
use crate::parts::{
    self, Column, PAGE, Tone, badge, cabinet_cell, card_with, cell, choices, empty, figure, hidden, notice,
};
use crate::request::UserRequest;
use crate::tr;

pub fn frame<'a>(v: &'a UserRequest, tab: &str) -> Frame<'a> {
    let tabs = [
        ("/reports", tr!(v, "Takings", "营收", "營收")),
        ("/statements", tr!(v, "Commission", "场地分成", "場地抽成")),
    ];
    let file = v.here(&[("page", "")]).replacen(tab, &format!("{tab}/csv"), 1);
    Frame::of(v, Section::Reports)
        .tabs(tabs, tab)
        .actions(html! { a.button #download href=(file) { (tr!(v, "Download CSV", "下载 CSV", "下載 CSV")) } })
}

fn request(v: &UserRequest) -> GetReport {
    let by = v.form.word("by").unwrap_or_default();
    let usual = if is_period(by) { ReportSort::Key } else { ReportSort::Takings };
    let [from, to, site, cabinet, tag] = ["from", "to", "site", "cabinet", "tag"].map(|name| v.form.given(name));
    let ([days_ago, days], sort) =
        (["days_ago", "days"].map(|name| v.form.cursor(name)), v.form.word("sort").unwrap_or(usual));
    GetReport { by, from, to, days_ago, days, site, cabinet, tag, sort, ..GetReport::default() }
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
    frame(v, "/reports").actions(html! {}).show(filters(v, "", "")?)
}

fn filters(v: &UserRequest, from: &str, to: &str) -> Result<Markup> {
    let groupings = [
        ("", tr!(v, "By day", "按日", "依日")),
        ("week", tr!(v, "By week", "按周", "依週")),
        ("month", tr!(v, "By month", "按月", "依月")),
        ("site", tr!(v, "By site", "按场地", "依場地")),
        ("cabinet", tr!(v, "By cabinet", "按机台", "依機台")),
    ];
    Ok(html! {
        form.filters {
            (Field::new(v, "from", tr!(v, "From", "开始日期", "開始日期")).value(from).typed("date"))
            (Field::new(v, "to", tr!(v, "To", "结束日期", "結束日期")).value(to).typed("date"))
            (site_filter(v)?)
            (Field::new(v, "cabinet", tr!(v, "Cabinet id", "机台编号", "機台編號")).text())
            @for name in ["by", "tag"] { @if let Some(value) = v.form.given(name) { (hidden(name, value)) } }
            button { (tr!(v, "Show", "查询", "查詢")) }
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
        Grouping::Day => tr!(v, "Day", "日期", "日期"),
        Grouping::Week => tr!(v, "Week from", "周（起始日）", "週（起始日）"),
        Grouping::Month => tr!(v, "Month", "月份", "月份"),
        Grouping::Site => tr!(v, "Site", "场地", "場地"),
        Grouping::Cabinet => tr!(v, "Cabinet", "机台", "機台"),
    };
    let columns = [
        sorted(Column::text(first), ReportSort::Key),
        sorted(Column::number(tr!(v, "Takings", "营收", "營收")), ReportSort::Takings),
        Column::number(tr!(v, "Cash", "现金", "現金")).minor(),
        Column::number(tr!(v, "Cashless", "非现金", "非現金")).minor(),
        sorted(Column::number(tr!(v, "Games", "局数", "局數")), ReportSort::Plays),
        sorted(Column::number(tr!(v, "Prizes", "出奖数", "出貨數")), ReportSort::Prizes),
        Column::number(tr!(v, "Payout", "出奖率", "出貨率")).minor(),
        Column::number(tr!(v, "Prize cost", "礼品成本", "獎品成本")).minor(),
    ];
    let rows = report.rows.iter().map(|row @ ReportRow { currency, figures, .. }| {
        [
            html! { (heading(v, report.by, row)) @if figures.unsure_entries > 0 { " " (unsure(v)) } },
            money_of(figures.takings, *currency),
            money_of(figures.cash, *currency),
            money_of(figures.cashless(), *currency),
            cell(count(figures.plays)),
            cell(count(figures.prizes)),
            cell(rate(figures.win_ppm())),
            if figures.payout_ppm().is_some() { money_of(figures.prize_cost, *currency) } else { cell("–") },
        ]
    });
    let nothing = empty(
        tr!(v, "Nothing in these days", "这段时间没有数据", "這段期間沒有資料"),
        tr!(v, "Try other dates, or another site.", "请更换日期或场地。", "請更換日期或場地。"),
    );
    frame(v, "/reports").show(html! {
        (filters(v, &report.from, &report.to)?)
        @for total in &report.totals { (totals(v, total)) }
        @if let Some(series) = series.filter(|series| series.count <= u64::from(MAX_POINTS)) { div.columns { (takings_charts(v, &series)) } }
        (parts::list(columns, rows, nothing))
        (parts::pages(v, report.count))
        p.hint { (tr!(v, "A day is the local one at each site. Test coins are not takings.", "日期按各场地的当地时间计算。测试投币不计入营收。", "日期依各場地的當地時間計算。測試投幣不計入營收。")) }
    })
}

pub fn unsure(v: &UserRequest) -> Markup {
    badge(Tone::Warning, tr!(v, "Clock not synced", "时钟未同步", "時鐘未同步"))
}

fn heading(v: &UserRequest, by: Grouping, row: &ReportRow) -> Markup {
    match by {
        Grouping::Day | Grouping::Week => {
            cell(row.key.parse().map_or_else(|_| row.key.clone(), |date| format::full_day(v.language, date)))
        }
        Grouping::Month => cell(&row.key),
        Grouping::Site if row.key.is_empty() => cell(tr!(v, "No site", "未分配场地", "未指定場地")),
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
            (figure(tr!(v, "Takings", "营收", "營收"), money_of(figures.takings, *currency), tr!(v, "{cash} in cash", "其中现金 {cash}", "其中現金 {cash}")))
            (figure(tr!(v, "Games", "局数", "局數"), count(figures.plays), tr!(v, "{free} free", "其中免费 {free}", "其中免費 {free}")))
            (figure(tr!(v, "Prizes", "出奖数", "出貨數"), count(figures.prizes), html! { @if figures.payout_ppm().is_some() {
                (tr!(v, "cost {cost}, {share} of takings", "成本 {cost}，占营收 {share}", "成本 {cost}，占營收 {share}"))
            } }))
            (figure(tr!(v, "Payout", "出奖率", "出貨率"), rate(figures.win_ppm()), html! { @if figures.target_ppm().is_some() {
                (tr!(v, "target {target}", "目标 {target}", "目標 {target}"))
            } }))
        }
        @if figures.unsure_takings > 0 {
            (notice(Tone::Warning, tr!(v,
                "{doubt} was taken while a cabinet's clock was not synced, so its day is a guess.",
                "其中 {doubt} 是在机台时钟未同步时收取的，日期为推测值。",
                "其中 {doubt} 是在機台時鐘未同步時收取的，日期為推估值。")))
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
        let label = row.key.parse().map_or_else(|_| row.key.clone(), |date| format::day(v.language, date));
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
            @let name = tr!(v, "Takings", "营收", "營收");
            (card_with(&name, html! { small { (span(v, report)) " · " (money_of(figures.takings, *currency)) } }, chart::bars(&name, &points, is_open)))
        }
    }
}

/// Prizes over games, against the policy's target. A quiet day's few games say nothing, so each day of `report` is
/// shown with the six before it.
pub fn payout_charts(v: &UserRequest, report: &Report) -> Markup {
    let mut weekly = report.clone();
    for (place, row) in weekly.rows.iter_mut().enumerate() {
        let before = report.rows[..place].iter().rev().filter(|other| other.currency == row.currency).take(6);
        before.for_each(|other| row.figures.add(&other.figures));
    }
    let percent = |ppm: Option<u64>| ppm.map(|ppm| ppm as f64 / 10_000.0);
    html! {
        @for Total { currency, figures } in &report.totals {
            @let points = points(v, &weekly, *currency, |day| (percent(day.win_ppm()), percent(day.target_ppm()), format!("{} / {}", day.prizes, day.plays)));
            @let (name, target) = (tr!(v, "Payout", "出奖率", "出貨率"), rate(figures.target_ppm()));
            (card_with(html! { (name) " " (rate(figures.win_ppm())) },
                html! {
                    small { (tr!(v, "7-day average", "7 日平均", "7 日平均")) }
                    @if figures.target_ppm().is_some() { span.key { (tr!(v, "target {target}", "目标 {target}", "目標 {target}")) } }
                },
                chart::trace(&name, &points)))
        }
    }
}
