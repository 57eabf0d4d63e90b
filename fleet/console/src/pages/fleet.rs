//! Every cabinet's day, to search, sort and filter.

use axum::response::Response;
use clawfleet_hub::Result;
use clawfleet_hub::management::overview::{GetOverview, Overview, OverviewSort};
use clawfleet_language::t;
use clawfleet_protocol::release::Label;
use clawfleet_protocol::status::State;
use maud::html;

use super::overview::{counted, trend};
use super::shared::site_filter;
use super::shared::{import_button, no_cabinets, state, troubles};
use crate::fields::Field;
use crate::form::word;
use crate::format::{count, money_of, rate};
use crate::layout::{Frame, Section};
use crate::live::live;
use crate::parts::{self, Column, PAGE, Tone, badge, cabinet_cell, cell, choices, empty, hidden};
use crate::request::UserRequest;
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
        sorted(Column::text(t!(v, "common-cabinet")), OverviewSort::Id, true),
        sorted(Column::wide(t!(v, "common-state")), OverviewSort::Attention, false),
        sorted(Column::number(t!(v, "fleet-today")), OverviewSort::Takings, false),
        sorted(Column::number(t!(v, "fleet-on-last-week")), OverviewSort::Change, true),
        sorted(Column::number(t!(v, "common-games")), OverviewSort::Plays, false),
        sorted(Column::number(t!(v, "common-prizes")).minor(), OverviewSort::Prizes, false),
        Column::number(t!(v, "common-win-rate")).minor(),
        Column::text(t!(v, "common-version")).minor(),
    ];
    let rows = rows.iter().map(|row| {
        let (cabinet, today) = (&row.cabinet, counted(row.earnings.iter().map(|one| &one.today)));
        [
            cabinet_cell(cabinet.id.as_str(), &cabinet.name, cabinet.site.as_deref()),
            html! {
                (if row.needs_attention { troubles(v, row) } else { state(v, cabinet) })
                (super::shared::monitored(v, cabinet))
                @if cabinet.settings.unwinnable { " " (badge(Tone::Warning, t!(v, "fleet-cannot-be-won"))) }
            },
            html! { @for one in &row.earnings { (money_of(one.today.takings, one.currency)) } @if row.earnings.is_empty() { "0" } },
            html! { @for one in &row.earnings { (trend(one.today.takings, one.last_week.takings)) } },
            cell(count(today.plays)),
            cell(count(today.prizes)),
            cell(rate(today.win_ppm())),
            cell(cabinet.release.as_ref().map_or(cabinet.software.as_str(), Label::as_str)),
        ]
    });
    let nothing = if v.fleet.cabinets == 0 {
        no_cabinets(v)
    } else {
        empty(t!(v, "fleet-no-cabinet-matches"), t!(v, "fleet-try-fewer-words-or"))
    };
    let shows = [
        ("", t!(v, "common-all"), Some(counts.cabinets)),
        ("attention", t!(v, "common-needs-attention"), Some(counts.attention)),
        ("faulted", State::Fault.word(v.language), Some(counts.faulted)),
        ("online", t!(v, "common-online"), Some(counts.online)),
        ("offline", t!(v, "delivery-offline"), Some(counts.cabinets.saturating_sub(counts.online + counts.hand_read))),
        ("revoked", t!(v, "common-revoked"), None),
    ];
    let shows = shows.map(|(value, name, number)| (value, format!("{name} {}", number.map(count).unwrap_or_default())));
    Frame::of(v, Section::Cabinets).actions(html! { (super::claims::link(v)?) (import_button(v)) }).refreshed_every(10).show(html! {
        form.filters role="search" hx-get="/cabinets" hx-trigger="input delay:250ms" hx-target="#found" hx-select="#found"
            hx-swap="outerHTML" hx-replace-url="true" hx-select-oob="#poll" hx-sync="#poll:replace" {
            (Field::new(v, "q", t!(v, "fleet-search")).placeholder(t!(v, "fleet-id-name-site-or")).typed("search"))
            (site_filter(v)?)
            @for name in ["show", "sort", "reverse", "tag"] { @if let Some(value) = v.form.given(name) { (hidden(name, value)) } }
            noscript { button { (t!(v, "fleet-search")) } }
        }
        div #found { (live(v, html! {
            (choices(v, "show", shows))
            @if let Some(tag) = v.form.given("tag") { p { (t!(v, "fleet-tag-tag", tag)) " · " a href=(v.here(&[("tag", "")])) { (t!(v, "fleet-show-all")) } } }
            (parts::list(columns, rows, nothing))
            (parts::pages(v, total))
        })) }
    })
}
