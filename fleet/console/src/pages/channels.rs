//! The services that the hub may send notifications through, and who is reached by each.

use axum::response::Response;
use clawfleet_hub::Result;
use clawfleet_hub::notifications::{ListChannels, ListSubscriptions, RemoveChannel, Service, SetChannel};
use clawfleet_language::{message, t};
use maud::html;

use super::alerts::{delivery_state, frame};
use crate::fields::Field;
use crate::form;
use crate::outcome::Outcome;
use crate::parts::{self, Column, Tone, badge, card_with, cell, choices, confirm, hidden, post};
use crate::request::UserRequest;

const PATH: &str = "/alerts/channels";

fn service(v: &UserRequest) -> Service {
    v.form.word("service").unwrap_or_default()
}

fn page_of(service: Service) -> String {
    form::url(PATH, &[("service", service.name())])
}

pub fn page(v: &UserRequest) -> Result<Response> {
    let (service, asked) = (service(v), v.form.text("service"));
    let found = v.run(ListChannels {})?.into_iter().find(|channel| channel.service == service);
    let (is_set_up, channel) = (found.is_some(), found.unwrap_or_default());
    let state = if is_set_up {
        badge(Tone::Good, t!(v, "alerts-set-up"))
    } else {
        badge(Tone::Plain, t!(v, "alerts-not-set-up"))
    };
    let server = Field::new(v, "server", t!(v, "field-server")).value(&channel.server);
    let secret = Field::new(v, "secret", t!(v, "field-secret"));
    let secret = if is_set_up { secret.hint(t!(v, "alerts-keep-if-empty")) } else { secret };
    let form = post(
        v,
        PATH,
        html! {
            (hidden("service", service.name()))
            div.fields {
                @if service == Service::Email {
                    (server.hint(message!("hub-write-smtp-server").sentence(v.language)).required().text())
                    (Field::new(v, "sender", t!(v, "field-sender")).value(&channel.sender).required().text())
                    (Field::new(v, "login", t!(v, "field-login")).value(&channel.login).text())
                } @else {
                    (server.hint(t!(v, "alerts-relay-hint")).text())
                }
                @if service != Service::Wecom { (secret.typed("password")) }
            }
            div.actions { button.primary { (t!(v, "common-save")) } }
        },
    );
    let mut users = v.run(ListSubscriptions::default())?;
    users.retain(|it| it.service == service);
    let columns =
        [Column::text(t!(v, "field-user")), Column::text(t!(v, "field-address")), Column::wide(t!(v, "common-state"))];
    let rows =
        users.iter().map(|it| [cell(&it.user), cell(&it.address), delivery_state(v, &it.problem, it.delivered_ms)]);
    frame(v, PATH).show(html! {
        (choices(v, "service", Service::ALL.map(|it| (if it == service { asked.as_str() } else { it.name() }, it.label().text(v.language)))))
        (card_with(service.label().text(v.language), state, html! {
            (form)
            @if is_set_up {
                (confirm(v, "/alerts/channels/remove", &[("service", service.name())], t!(v, "common-remove"), t!(v, "alerts-channel-remove-about")))
            }
        }))
        (parts::list(columns, rows, html! {}))
    })
}

pub fn save(v: &UserRequest) -> Result<Response> {
    let ([server, sender, login], service) =
        (["server", "sender", "login"].map(|name| Some(v.form.text(name))), service(v));
    v.submit(SetChannel { service, server, sender, login, secret: v.form.given("secret") }, |_| {
        Outcome::saved(page_of(service))
    })
}

pub fn remove(v: &UserRequest) -> Result<Response> {
    v.submit(RemoveChannel { service: service(v) }, |_| Outcome::removed(page_of(service(v))))
}
