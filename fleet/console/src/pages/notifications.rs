//! How the user who is signed in hears of alerts.

use axum::response::Response;
use clawfleet_hub::Result;
use clawfleet_hub::alerts::AlertKind;
use clawfleet_hub::notifications::{
    ListChannels, ListSubscriptions, NotificationChoices, RemoveSubscription, Service, SetSubscription, Subscription,
    TestSubscription,
};
use clawfleet_language::{Language, message, t};
use maud::{Markup, html};

use super::alerts::{delivery_state, frame, ticked_kinds};
use super::shared::zone_field;
use crate::fields::{Field, ticks};
use crate::live::live;
use crate::outcome::Outcome;
use crate::parts::{self, button, card, choices, confirm, empty, hidden, post};
use crate::request::UserRequest;
use crate::words::Translated;
use crate::{form, format, pickers};

const PATH: &str = "/alerts/notifications";

fn service(v: &UserRequest) -> Result<Service> {
    v.form.word("service").ok_or_else(parts::not_found)
}

fn page_of(service: Service) -> String {
    form::url(PATH, &[("service", service.name())])
}

pub fn page(v: &UserRequest) -> Result<Response> {
    let subscriptions = v.run(ListSubscriptions { user: Some(v.session.name.clone()) })?;
    let offered: Vec<_> = v.run(ListChannels {})?.into_iter().map(|channel| channel.service).collect();
    let is_used = |service: &Service| subscriptions.iter().any(|it| it.service == *service);
    let services: Vec<_> = Service::ALL.into_iter().filter(|it| offered.contains(it) || is_used(it)).collect();
    let Some(service) = service(v).ok().or(services.first().copied()) else {
        return frame(v, PATH).show(empty(t!(v, "alerts-no-channels"), t!(v, "alerts-admin-adds-channel")));
    };
    let (subscription, asked) = (subscriptions.iter().find(|it| it.service == service), v.form.text("service"));
    frame(v, PATH).refreshed_every(2).show(html! {
        (choices(v, "service", services.iter().map(|it| (if *it == service { asked.as_str() } else { it.name() }, it.label().text(v.language)))))
        (live(v, html! { @if let Some(subscription) = subscription { (state(v, subscription)) } }))
        (card(service.label().text(v.language), edit_form(v, service, subscription)))
    })
}

fn state(v: &UserRequest, subscription: &Subscription) -> Markup {
    let (service, fields) = (subscription.service, [("service", subscription.service.name())]);
    let missing = message!("hub-channel-not-set-up", service = service.label());
    card(
        &subscription.address,
        html! {
            (delivery_state(v, &subscription.problem, subscription.delivered_ms))
            @if let Some(time) = subscription.delivered_ms { p { (t!(v, "alerts-last-delivered")) " " (format::ago(v, time)) } }
            @if !subscription.has_channel { p.error { (missing.sentence(v.language)) } }
            div.actions {
                (button(v, "/alerts/notifications/test", &fields, t!(v, "alerts-send-a-test")))
                (confirm(v, "/alerts/notifications/remove", &fields, t!(v, "alerts-stop"), t!(v, "alerts-stop-about")))
            }
        },
    )
}

fn edit_form(v: &UserRequest, service: Service, subscription: Option<&Subscription>) -> Markup {
    let (language, time_zone) = (v.language.tag().to_owned(), v.fleet.preferences.time_zone.clone());
    let first = NotificationChoices { alerts: true, language, time_zone, ..NotificationChoices::default() };
    let chosen = subscription.map_or(&first, |it| &it.choices);
    let address = Field::new(v, "address", t!(v, "field-address")).hint(service.address_rule().sentence(v.language));
    let time = |name, label, value: &str| Field::new(v, name, label).value(value).typed("time");
    let kinds =
        AlertKind::ALL.map(|kind| (kind.name().to_owned(), kind.word(v.language), chosen.kinds.contains(&kind)));
    post(
        v,
        PATH,
        html! {
            (hidden("service", service.name()))
            div.fields {
                (match subscription { Some(it) => address.placeholder(&it.address), None => address.required() }.text())
                (Field::new(v, "alerts", t!(v, "alerts-send-me")).value(chosen.alerts)
                    .select([("true", t!(v, "alerts-send-alerts")), ("false", t!(v, "alerts-send-summary-only"))]))
                (Field::new(v, "language", t!(v, "alerts-language-notices")).value(&chosen.language)
                    .select(Language::all().map(|language| (language.tag(), t!(language, "language-own-name")))))
                (zone_field(v).value(&chosen.time_zone).select(pickers::zones(v, &chosen.time_zone)))
                (time("quiet_from", t!(v, "field-quiet-from"), &chosen.quiet_from))
                (time("quiet_until", t!(v, "field-quiet-until"), &chosen.quiet_until))
                (time("summary_at", t!(v, "field-summary-at"), &chosen.summary_at))
            }
            (ticks(v, "kinds", t!(v, "alerts-only-kinds-tick-none"), kinds))
            p.hint { (t!(v, "alerts-notifications-about")) }
            div.actions { button.primary { (t!(v, "common-save")) } }
        },
    )
}

pub fn save(v: &UserRequest) -> Result<Response> {
    let service = service(v)?;
    let subscription = SetSubscription {
        service,
        user: None,
        address: v.form.given("address"),
        alerts: Some(v.form.text("alerts") != "false"),
        kinds: Some(ticked_kinds(v)),
        language: v.form.given("language"),
        time_zone: v.form.given("time_zone"),
        quiet_from: Some(v.form.text("quiet_from")),
        quiet_until: Some(v.form.text("quiet_until")),
        summary_at: Some(v.form.text("summary_at")),
    };
    v.submit(subscription, |_| Outcome::saved(page_of(service)))
}

pub fn test(v: &UserRequest) -> Result<Response> {
    let service = service(v)?;
    v.submit(TestSubscription { service, user: None }, |_| {
        Outcome::said(page_of(service), message!("alerts-test-on-way-list"))
    })
}

pub fn remove(v: &UserRequest) -> Result<Response> {
    v.submit(RemoveSubscription { service: service(v)?, user: None }, |_| Outcome::removed(PATH))
}
