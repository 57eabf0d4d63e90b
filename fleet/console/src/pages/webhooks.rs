//! Where alerts are sent, and whether they arrive.

use axum::response::Response;
use clawfleet_hub::Result;
use clawfleet_hub::alerts::{AddWebhook, AlertKind, ListWebhooks, RemoveWebhook, TestWebhook, Webhook};
use clawfleet_language::{Language, message, t};
use maud::{Markup, html};

use super::alerts::{delivery_state, frame, ticked_kinds};
use crate::fields::{Field, ticks};
use crate::format;
use crate::live::live;
use crate::outcome::Outcome;
use crate::parts::{self, Column, button, card, cell, confirm, empty, post};
use crate::request::UserRequest;
use crate::words::Translated;

const PATH: &str = "/alerts/webhooks";

fn health(v: &UserRequest, hook: &Webhook) -> Markup {
    html! {
        (delivery_state(v, &hook.problem, hook.delivered_ms))
        @if hook.dropped > 0 { p.error { (t!(v, "alerts-count-notices-were-given", count = hook.dropped)) } }
    }
}

pub fn page(v: &UserRequest) -> Result<Response> {
    let columns = [
        Column::text(t!(v, "common-name")),
        Column::wide(t!(v, "common-state")),
        Column::wide(t!(v, "alerts-kinds")),
        Column::text(t!(v, "alerts-last-delivered")),
        Column::number(t!(v, "alerts-waiting")),
        Column::buttons(),
    ];
    let rows = v.run(ListWebhooks {})?.into_iter().map(|hook| [
        html! { b { (hook.name) } small { (hook.origin) } },
        health(v, &hook),
        html! { span.badges { @for kind in &hook.kinds { (kind.badge(v.language)) } @if hook.kinds.is_empty() { (t!(v, "common-all")) } } },
        hook.delivered_ms.map_or(cell("–"), |time| format::ago(v, time)),
        cell(format::count(hook.waiting)),
        html! {
            (button(v, "/alerts/webhooks/test", &[("name", &hook.name)], t!(v, "alerts-send-a-test")))
            (confirm(v, "/alerts/webhooks/remove", &[("name", &hook.name)], t!(v, "common-remove"),
                t!(v, "alerts-alerts-wait-for-not")))
        },
    ]);
    let nothing = empty(t!(v, "alerts-alerts-not-sent-anywhere"), t!(v, "alerts-add-webhook-to-hear"));
    let title = t!(v, "alerts-add-a-webhook");
    let kinds = AlertKind::ALL.map(|kind| (kind.name().to_owned(), kind.word(v.language), false));
    frame(v, PATH).refreshed_every(2).show(html! {
        (live(v, parts::list(columns, rows, nothing)))
        (card(&title, post(v, PATH, html! {
            div.fields {
                (Field::new(v, "name", t!(v, "common-name")).required().text())
                (Field::new(v, "url", t!(v, "alerts-url")).required().typed("url"))
                (Field::new(v, "language", t!(v, "alerts-language-notices")).value(v.language.tag())
                    .select(Language::all().map(|language| (language.tag(), t!(language, "language-own-name")))))
            }
            (ticks(v, "kinds", t!(v, "alerts-only-kinds-tick-none"), kinds))
            div.actions { button.primary { (title) } }
        })))
    })
}

pub fn add(v: &UserRequest) -> Result<Response> {
    let (name, kinds) = (v.form.text("name"), ticked_kinds(v));
    let said = message!("alerts-webhook-name-added-notices", name);
    let webhook = AddWebhook { name, url: v.form.text("url"), kinds, language: v.form.given("language") };
    v.submit(webhook, |made| Outcome::said(PATH, said).with_secret(made.secret))
}

pub fn test(v: &UserRequest) -> Result<Response> {
    let said = message!("alerts-test-on-way-list");
    v.submit(TestWebhook { name: v.form.text("name") }, |_| Outcome::said(PATH, said))
}

pub fn remove(v: &UserRequest) -> Result<Response> {
    v.submit(RemoveWebhook { name: v.form.text("name") }, |_| Outcome::removed(PATH))
}
