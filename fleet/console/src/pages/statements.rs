//! Commission statements, and their file.

use clawfleet_language::t;
use std::collections::BTreeSet;

use axum::response::Response;
use clawfleet_hub::Result;
use clawfleet_hub::accounting::reports::{ExportStatements, GetReport, Grouping, ListStatements, Report, ReportRow};
use clawfleet_hub::management::sites::GetSite;
use clawfleet_hub::registry::calendar::Day;
use clawfleet_protocol::money::Amount;
use maud::{Markup, html};

use super::reports::{MAX_POINTS, MONTHS_OFFERED, frame, save, show_or_download, unsure};
use super::settings::warnings;
use super::shared::{hand_read, site_filter};
use crate::fields::Field;
use crate::form::url;
use crate::format::{self, money_of, share};
use crate::parts::{self, Column, Tone, badge, cabinet_cell, card, cell, empty, notice, site_link};
use crate::pickers;
use crate::request::UserRequest;

pub fn page(v: &UserRequest) -> Result<Response> {
    let site = v.form.given("site");
    let at_site = site.clone().map(|site| v.run(GetSite { site })).transpose()?.map(|site| site.month);
    let this_month = at_site.map_or(Ok(Day::at(v.now_ms, &v.zone)), |month| Day::parse_month("month", &month))?;
    let month = v.form.given("month").map_or(Ok(this_month), |month| Day::parse_month("month", &month))?;
    let statements = v.run(ListStatements { month: Some(month.month()), site: site.clone() })?;
    let (from, to) = (month.first_of_month().to_string(), month.last_of_month().to_string());
    let columns = [
        Column::text(t!(v, "common-site")),
        Column::number(t!(v, "common-takings")),
        Column::number(t!(v, "statements-rate")),
        Column::number(t!(v, "statements-share")),
        Column::number(t!(v, "common-rent")),
        Column::number(t!(v, "statements-due")),
    ];
    let rows = statements.iter().map(|one| {
        [
            html! {
                a href=(url("/statements", &[("month", &one.month), ("site", &one.site)])) { (one.site) }
                @if one.unsure_takings > 0 { " " (unsure(v)) }
                @if !one.unreported.is_empty() { " " (badge(Tone::Warning, t!(v, "statements-not-final"))) }
            },
            html! {
                (money_of(one.takings, one.currency))
                @if one.hand_takings > 0 {
                    small { (t!(v, "statements-read-by-hand", takings = format::money_text(Amount(one.hand_takings), one.currency))) }
                }
            },
            one.basis_points.map_or_else(
                || badge(Tone::Plain, t!(v, "statements-no-terms")),
                |points| cell(format!("{}%", share(points))),
            ),
            money_of(one.share, one.currency),
            money_of(one.rent, one.currency),
            html! { b { (money_of(one.due, one.currency)) } },
        ]
    });
    let nothing = empty(t!(v, "statements-no-statements-for-month"), t!(v, "statements-sites-share-and-rent"));
    let lines = GetReport {
        by: Grouping::Cabinet,
        from: Some(from),
        to: Some(to),
        site: site.clone(),
        limit: Some(MAX_POINTS),
        ..GetReport::default()
    };
    let lines = site.is_some().then(|| v.run(lines)).transpose()?;
    let months = pickers::months(v.language, this_month, MONTHS_OFFERED, Some(month));
    let unreported = Vec::from_iter(BTreeSet::from_iter(statements.iter().flat_map(|one| one.unreported.clone())));
    let subtitle =
        html! { (format::month(v.language, month.date())) @if let Some(site) = &site { " · " (site_link(site)) } };
    frame(v, "/statements").subtitle(subtitle).show(html! {
        form.filters {
            (Field::new(v, "month", t!(v, "common-month")).value(month.month()).select(months))
            (site_filter(v)?)
            (show_or_download(v, "/statements"))
        }
        @if statements.iter().any(|one| one.is_running) {
            (notice(Tone::Plain, t!(v, "statements-month-has-not-ended")))
        }
        @if !unreported.is_empty() {
            (notice(Tone::Warning, html! {
                b { (t!(v, "statements-figures-not-final")) } " "
                (t!(v, "statements-cabinets-may-hold-takings"))
                " " (warnings::some_cabinets(v, &unreported))
            }))
        }
        (parts::list(columns, rows, nothing))
        @if let Some(lines) = lines.filter(|lines| !lines.rows.is_empty()) { (statement_lines(v, &lines)) }
    })
}

fn statement_lines(v: &UserRequest, lines: &Report) -> Markup {
    let columns = [
        Column::text(t!(v, "common-cabinet")),
        Column::number(t!(v, "common-cash")),
        Column::number(t!(v, "common-cashless")),
        Column::number(t!(v, "common-takings")),
    ];
    let rows = lines.rows.iter().map(|ReportRow { key, name, currency, figures, .. }| {
        let [cash, cashless, takings] =
            [figures.cash, figures.cashless(), figures.takings].map(|amount| money_of(amount, *currency));
        [
            html! { (cabinet_cell(key, name, None)) @if figures.has_readings() { " " (hand_read(v)) } },
            cash,
            cashless,
            takings,
        ]
    });
    card(t!(v, "statements-by-cabinet"), parts::table(columns, rows))
}

pub fn csv(v: &UserRequest) -> Result<Response> {
    save(v.run(ExportStatements { month: v.form.given("month"), site: v.form.given("site") })?)
}
