//! Alerts, and when they are raised.

use axum::response::Response;
use clawfleet_hub::alerts::{
    AcknowledgeAlert, AddAlertNote, Alert, AlertKind, EditAlertRules, GetAlertRules, ListAlerts,
};
use clawfleet_hub::management::cabinets::GetCabinet;
use clawfleet_hub::{Result, Role};
use clawfleet_language::{message, t};
use clawfleet_protocol::trouble::Trouble;
use maud::{Markup, html};

use super::shared::site_filter;
use crate::fields::Field;
use crate::format;
use crate::layout::{Frame, Section};
use crate::live::live;
use crate::outcome::Outcome;
use crate::parts::{
    self, Column, PAGE, Tone, author, badge, button, cabinet_cell, cabinet_link, card, choices, empty, hidden, post,
};
use crate::request::UserRequest;
use crate::words::{self, Translated};

pub fn frame<'a>(v: &'a UserRequest, tab: &str) -> Frame<'a> {
    let tabs = [
        ("/alerts", t!(v, "common-alerts")),
        ("/alerts/rules", t!(v, "alerts-rules")),
        ("/alerts/notifications", t!(v, "alerts-notifications")),
    ];
    let admins = [("/alerts/channels", t!(v, "alerts-channels")), ("/alerts/webhooks", t!(v, "alerts-webhooks"))];
    Frame::of(v, Section::Alerts).tabs(
        tabs.into_iter()
            .filter(|(path, _)| *path != "/alerts/rules" || v.is(Role::Viewer))
            .chain(admins.into_iter().filter(|_| v.is(Role::Admin))),
        tab,
    )
}

/// Whether messages reach a webhook or a user.
pub fn delivery_state(v: &UserRequest, problem: &str, delivered_ms: Option<i64>) -> Markup {
    let (tone, state) = match delivered_ms {
        _ if !problem.is_empty() => (Tone::Bad, t!(v, "alerts-alerts-do-not-arrive")),
        Some(_) => (Tone::Good, t!(v, "alerts-working")),
        None => (Tone::Plain, t!(v, "alerts-nothing-delivered-yet")),
    };
    html! { (badge(tone, state)) " " small { (words::quoted(v.language, problem)) } }
}

pub fn ticked_kinds(v: &UserRequest) -> Vec<AlertKind> {
    let ticked = v.form.all("kinds");
    AlertKind::ALL.into_iter().filter(|kind| ticked.iter().any(|name| name == kind.name())).collect()
}

/// What people have written about it.
pub fn notes(v: &UserRequest, alert: &Alert) -> Markup {
    html! { @for note in &alert.notes { p { (note.text) " " small { (author(v, &note.author)) " · " (format::moment(v, note.time_ms)) } } } }
}

/// The newest of a cabinet's alerts that have notes.
pub fn repairs(v: &UserRequest, cabinet: &str) -> Result<Markup> {
    let cabinet = Some(cabinet.to_owned());
    let alerts = v.run(ListAlerts { cabinet, all: true, noted: true, limit: Some(PAGE), ..ListAlerts::default() })?;
    let rows = html! { ul.rows { @for alert in &alerts { li { div { (explain(v, alert)) (notes(v, alert)) } } } } };
    Ok(html! { @if !alerts.is_empty() { (card(t!(v, "alerts-repairs"), rows)) } })
}

/// What it is, and what to do about it.
pub fn explain(v: &UserRequest, alert: &Alert) -> Markup {
    html! {
        @if let Ok(trouble) = alert.subject.parse::<Trouble>() { (trouble.badge(v.language)) small { (words::causes(v.language, trouble)) } }
        @else { (alert.kind.badge(v.language)) small { (words::reason(v.language, alert.cause.as_ref(), &alert.detail)) }
            @if let Some(link) = alert.link.as_ref().filter(|_| v.may_ask::<GetCabinet>()) { a href=(link) { @if alert.kind == AlertKind::ServiceSoon { (t!(v, "wear-see-chart")) } @else { (t!(v, "alerts-see-that-minute")) } } } }
    }
}

/// When it cleared, or who has acknowledged it.
fn progress(v: &UserRequest, alert: &Alert) -> Markup {
    html! {
        @if let Some(time) = alert.cleared_ms { (badge(Tone::Good, t!(v, "alerts-cleared"))) small { (format::moment(v, time)) } }
        @else if let Some(by) = &alert.acknowledged_by { small { (t!(v, "alerts-acknowledged-by")) " " (author(v, by)) } }
    }
}

/// The button, or who has pressed it.
pub fn acknowledgement(v: &UserRequest, alert: &Alert) -> Markup {
    let is_new = alert.is_new();
    html! {
        (progress(v, alert))
        @if is_new && v.is(Role::Technician) { (button(v, &format!("/alerts/{}", alert.number), &[], t!(v, "alerts-acknowledge"))) }
        @if v.is(Role::Technician) { " " a.button.small href={ "/alerts/" (alert.number) } { (t!(v, "alerts-add-note")) } }
    }
}

pub fn page(v: &UserRequest) -> Result<Response> {
    let (site, kind, all) = (v.form.given("site"), v.form.word("kind"), v.form.given("all").is_some());
    let alerts = v.run(ListAlerts {
        cabinet: None,
        site,
        kind,
        all,
        noted: false,
        before: v.form.cursor("before"),
        limit: Some(PAGE),
    })?;
    let columns = [
        Column::text(t!(v, "common-cabinet")),
        Column::wide(t!(v, "alerts-alert")),
        Column::text(t!(v, "alerts-opened")),
        Column::buttons(),
    ];
    let rows = alerts.iter().map(|alert| {
        [
            match v.may_ask::<GetCabinet>() {
                true => cabinet_cell(&alert.cabinet, &alert.name, alert.site.as_deref()),
                false => html! { span.id { (alert.cabinet) } small { (alert.site.as_deref().unwrap_or_default()) } },
            },
            html! { (explain(v, alert)) (notes(v, alert)) },
            format::ago(v, alert.opened_ms),
            acknowledgement(v, alert),
        ]
    });
    let nothing = empty(t!(v, "alerts-no-alerts"), t!(v, "alerts-alert-opens-once-and"));
    let kinds = AlertKind::ALL.map(|kind| (kind.name(), kind.word(v.language)));
    frame(v, "/alerts").show(html! {
        form.filters {
            (Field::new(v, "kind", t!(v, "alerts-kind")).select([("", t!(v, "common-all"))].into_iter().chain(kinds)))
            (site_filter(v)?)
            @if all { (hidden("all", 1)) }
            button { (t!(v, "common-filter")) }
        }
        (choices(v, "all", [("", t!(v, "alerts-open")), ("1", t!(v, "common-all"))]))
        (live(v, html! { (parts::list(columns, rows, nothing)) (parts::older(v, parts::last_of(&alerts).map(|alert| alert.number))) }))
    })
}

/// One alert, with the form for a note. It has a page of its own because the lists renew themselves.
pub fn one(v: &UserRequest) -> Result<Response> {
    let number = v.number()?;
    let newest = ListAlerts { all: true, before: number.checked_add(1), limit: Some(1), ..ListAlerts::default() };
    let alert = v.run(newest)?.pop().filter(|alert| alert.number == number).ok_or_else(parts::not_found)?;
    let is_new = alert.is_new();
    frame(v, "/alerts").show(card(
        cabinet_link(&alert.cabinet),
        html! {
            p { (explain(v, &alert)) }
            p { (t!(v, "alerts-opened")) " " (format::moment(v, alert.opened_ms)) " " (progress(v, &alert)) }
            (notes(v, &alert))
            @if v.is(Role::Technician) {
                (post(v, &format!("/alerts/{number}"), html! {
                    (Field::new(v, "note", t!(v, "alerts-note-label")).required().text())
                    div.actions {
                        button.primary name="only_note" value="1" { (t!(v, "alerts-save-note")) }
                        @if is_new { button { (t!(v, "alerts-save-and-acknowledge")) } }
                    }
                }))
            }
        },
    ))
}

pub fn acknowledge(v: &UserRequest) -> Result<Response> {
    let (number, said) = (v.number()?, |notice| move |_| Outcome::said(v.here(&[]), notice));
    if v.form.given("only_note").is_some() {
        return v.submit(AddAlertNote { number, note: v.form.text("note") }, said(message!("alerts-note-saved")));
    }
    v.submit(AcknowledgeAlert { number, note: v.form.given("note") }, said(message!("alerts-alert-acknowledged")))
}

pub fn rules(v: &UserRequest) -> Result<Response> {
    let rules = v.run(GetAlertRules {})?;
    let field = |name, label, value: u32, unit: String| {
        Field::new(v, name, label).edits(value).unit(unit).disabled(!v.manages_fleet()).number()
    };
    frame(v, "/alerts/rules").show(card(t!(v, "alerts-raise-alert-when"), post(v, "/alerts/rules", html! {
        div.fields {
            (field("offline_minutes", t!(v, "alerts-cabinet-offline-for"), rules.offline_minutes, t!(v, "common-min")))
            (field("no_sales_hours", t!(v, "alerts-has-sold-nothing-for"), rules.no_sales_hours, t!(v, "alerts-h")))
            (field("cash_box_percent", t!(v, "alerts-cash-box-full"), rules.cash_box_percent, "%".to_owned()))
        }
        p.hint { (t!(v, "alerts-only-sites-opening-hours")) }
        @if v.manages_fleet() { div.actions { button.primary { (t!(v, "common-save")) } } }
    })))
}

pub fn edit_rules(v: &UserRequest) -> Result<Response> {
    let rules = v.run(GetAlertRules {})?;
    let edit = EditAlertRules {
        offline_minutes: v.changed_whole("offline_minutes", rules.offline_minutes)?,
        no_sales_hours: v.changed_whole("no_sales_hours", rules.no_sales_hours)?,
        cash_box_percent: v.changed_whole("cash_box_percent", rules.cash_box_percent)?,
    };
    v.submit(edit, |_| Outcome::saved("/alerts/rules"))
}
