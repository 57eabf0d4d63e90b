//! Every cabinet's day, to search, sort and filter.

use axum::response::Response;
use clawfleet_hub::Result;
use clawfleet_hub::management::overview::{GetOverview, Overview, OverviewSort};
use clawfleet_protocol::status::State;
use maud::html;

use super::overview::{counted, trend};
use super::shared::site_filter;
use super::shared::{import_button, no_cabinets, state, troubles};
use crate::fields::Field;
use crate::form::word;
use crate::format::{count, money_of, rate};
use crate::layout::{Frame, Section};
use crate::parts::{self, Column, PAGE, Tone, badge, cabinet_cell, cell, choices, empty, hidden};
use crate::request::UserRequest;
use crate::tr;
use crate::words::Translated;

pub fn page(v: &UserRequest) -> Result<Response> {
    let (sort, reverse) = (v.form.word("sort").unwrap_or_default(), v.form.given("reverse").is_some());
    let Overview { counts, rows, count: total, .. } = v.run(GetOverview {
        search: v.form.given("q"),
        site: v.form.given("site"),
        tag: v.form.given("tag"),
        cabinet: None,
        currency: None,
        show: v.form.word("show").unwrap_or_default(),
        sort,
        reverse,
        offset: Some(parts::offset(v)),
        limit: Some(PAGE),
    })?;
    let sorted = |column: Column, by: OverviewSort, is_rising: bool| {
        let href =
            v.here(&[("sort", &word(by)), ("reverse", if by == sort && !reverse { "1" } else { "" }), ("page", "")]);
        column.sorted(href, (by == sort).then_some(if is_rising != reverse { "ascending" } else { "descending" }))
    };
    let columns = [
        sorted(Column::text(tr!(v, "Cabinet", "机台", "機台")), OverviewSort::Id, true),
        sorted(Column::wide(tr!(v, "State", "状态", "狀態")), OverviewSort::Attention, false),
        sorted(Column::number(tr!(v, "Today", "今日营收", "今日營收")), OverviewSort::Takings, false),
        sorted(Column::number(tr!(v, "On last week", "较上周", "較上週")), OverviewSort::Change, true),
        sorted(Column::number(tr!(v, "Games", "局数", "局數")), OverviewSort::Plays, false),
        sorted(Column::number(tr!(v, "Prizes", "出奖数", "出貨數")).minor(), OverviewSort::Prizes, false),
        Column::number(tr!(v, "Payout", "出奖率", "出貨率")).minor(),
        Column::text(tr!(v, "Version", "版本", "版本")).minor(),
    ];
    let rows = rows.iter().map(|row| {
        let (cabinet, today) = (&row.cabinet, counted(row.earnings.iter().map(|one| &one.today)));
        [
            cabinet_cell(cabinet.id.as_str(), &cabinet.name, cabinet.site.as_deref()),
            html! {
                (if row.needs_attention { troubles(v, row) } else { state(v, cabinet) })
                @if cabinet.settings.unwinnable { " " (badge(Tone::Warning, tr!(v, "Cannot be won", "无法中奖", "無法夾中"))) }
            },
            html! { @for one in &row.earnings { (money_of(one.today.takings, one.currency)) } @if row.earnings.is_empty() { "0" } },
            html! { @for one in &row.earnings { (trend(one.today.takings, one.last_week.takings)) } },
            cell(count(today.plays)),
            cell(count(today.prizes)),
            cell(rate(today.win_ppm())),
            cell(&cabinet.software),
        ]
    });
    let nothing = if v.fleet.cabinets == 0 {
        no_cabinets(v)
    } else {
        empty(
            tr!(v, "No cabinet matches", "没有符合条件的机台", "沒有符合條件的機台"),
            tr!(
                v,
                "Try fewer words, or another filter.",
                "请减少关键词，或更换筛选条件。",
                "請減少關鍵字，或更換篩選條件。"
            ),
        )
    };
    let shows = [
        ("", tr!(v, "All", "全部", "全部"), Some(counts.cabinets)),
        ("attention", tr!(v, "Needs attention", "需要处理", "需要處理"), Some(counts.attention)),
        ("faulted", State::Fault.word(v.language), Some(counts.faulted)),
        ("online", tr!(v, "Online", "在线", "上線"), Some(counts.online)),
        ("offline", tr!(v, "Offline", "离线", "離線"), Some(counts.cabinets.saturating_sub(counts.online))),
        ("revoked", tr!(v, "Revoked", "已吊销", "已撤銷"), None),
    ];
    let shows = shows.map(|(value, name, number)| (value, format!("{name} {}", number.map(count).unwrap_or_default())));
    Frame::of(v, Section::Cabinets).actions(import_button(v)).show(html! {
        form.filters role="search" hx-get="/cabinets" hx-trigger="input delay:250ms" hx-target="#found" hx-select="#found"
            hx-swap="outerHTML" hx-replace-url="true" hx-sync="this:replace" {
            (Field::new(v, "q", tr!(v, "Search", "搜索", "搜尋")).placeholder(tr!(v, "Id, name, site or tag", "编号、名称、场地或标签", "編號、名稱、場地或標籤")).typed("search"))
            (site_filter(v)?)
            @for name in ["show", "sort", "reverse", "tag"] { @if let Some(value) = v.form.given(name) { (hidden(name, value)) } }
            noscript { button { (tr!(v, "Search", "搜索", "搜尋")) } }
        }
        div #found .stack {
            (choices(v, "show", shows))
            @if let Some(tag) = v.form.given("tag") { p { (tr!(v, "Tag {tag}", "标签 {tag}", "標籤 {tag}")) " · " a href=(v.here(&[("tag", "")])) { (tr!(v, "Show all", "显示全部", "顯示全部")) } } }
            (parts::list(columns, rows, nothing))
            (parts::pages(v, total))
        }
    })
}
