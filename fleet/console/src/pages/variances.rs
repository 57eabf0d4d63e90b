//! How each collector's counts have compared with the ledger.

use axum::response::Response;
use clawfleet_hub::Result;
use clawfleet_hub::accounting::collections::ListVariances;
use clawfleet_language::t;
use maud::{Markup, html};

use super::collections::frame;
use super::shared::site_filter;
use crate::fields::Field;
use crate::format::{self, count, money_of, rate};
use crate::parts::{self, Column, Tone, author, cell, empty};
use crate::request::UserRequest;

const PATH: &str = "/collections/variances";

fn filters(v: &UserRequest) -> Result<Markup> {
    let periods = [("", t!(v, "reports-by-month")), ("1", t!(v, "reports-by-week"))];
    Ok(html! { form.filters {
        (Field::new(v, "from", t!(v, "reports-from")).typed("date"))
        (Field::new(v, "to", t!(v, "reports-to")).typed("date"))
        (site_filter(v)?)
        (Field::new(v, "weekly", t!(v, "variances-period")).select(periods))
        button { (t!(v, "reports-show")) }
    } })
}

/// The form alone, when what it asked for was refused.
pub fn again(v: &UserRequest) -> Result<Response> {
    frame(v, PATH).show(filters(v)?)
}

pub fn page(v: &UserRequest) -> Result<Response> {
    let [from, to, site, weekly] = ["from", "to", "site", "weekly"].map(|name| v.form.given(name));
    let found = v.run(ListVariances { from, to, site, weekly: weekly.is_some() })?;
    let columns = [
        Column::text(t!(v, "role-collector")),
        Column::text(t!(v, "variances-period")),
        Column::number(t!(v, "variances-counts-short")),
        Column::number(t!(v, "collections-ledger")).minor(),
        Column::number(t!(v, "collections-counted-name")),
        Column::number(t!(v, "variances-short")),
        Column::number(t!(v, "variances-over")),
    ];
    let rows = found.iter().map(|one| {
        let monday = one.period.parse().map(|date| format::full_day(v.language, date));
        let tone = if one.short > 0 { Tone::Bad } else { Tone::Plain };
        [
            author(v, &one.collector),
            cell(monday.unwrap_or_else(|_| format::month_of(v.language, &one.period))),
            html! { (count(one.short_collections)) " / " (count(one.collections)) },
            money_of(one.expected, one.currency),
            money_of(one.counted, one.currency),
            html! {
                span.toned.(tone.class()) { (money_of(one.short, one.currency)) }
                @if one.short > 0 { small { (rate(one.short.saturating_mul(1_000_000).checked_div(one.expected))) } }
            },
            money_of(one.over, one.currency),
        ]
    });
    let nothing = empty(t!(v, "collections-no-collections-yet"), "");
    frame(v, PATH)
        .show(html! { (filters(v)?) (parts::list(columns, rows, nothing)) p.hint { (t!(v, "variances-about")) } })
}
