//! The form for the settings that describe one cabinet.

use std::collections::BTreeMap;

use axum::response::Response;
use clawfleet_hub::control::remote::Calibrate;
use clawfleet_hub::{Error, Result, Role};
use clawfleet_language::t;
use clawfleet_protocol::schema::Kind;
use clawfleet_protocol::settings::{Key, Settings, Shape, keys};
use maud::{Markup, html};

use super::{Page, orders};
use crate::fields::Field;
use crate::pages::settings::values;
use crate::parts::{self, card, post};
use crate::request::UserRequest;
use crate::words;

/// Each key, with the text of the value that the cabinet runs.
fn current(settings: &Settings) -> impl Iterator<Item = (&'static Key, String)> {
    let (all, currency) = (serde_json::json!(settings), settings.pricing.currency);
    keys().iter().filter(|key| key.calibration).map(move |key| {
        let value = key.name.split('.').fold(&all, |value, name| &value[name]);
        (key, if value.is_null() { String::new() } else { values::write(&key.shape, value, currency) })
    })
}

pub fn form(v: &UserRequest, page: &Page, settings: &Settings) -> Markup {
    let field = |(key, text): (&Key, String)| {
        let label = words::setting(v.language, &key.name);
        let field = Field::new(v, &key.name, label.name).edits(text).unit(label.unit).hint(label.help);
        let field = field.disabled(key.guarded && !v.is(Role::Manager));
        match key.shape {
            Shape::Simple(Kind::Flag) => {
                field.select(["false", "true"].map(|value| (value, words::name(v.language, "option", value))))
            }
            _ => field.number(),
        }
    };
    card(
        t!(v, "setup-calibration"),
        post(
            v,
            &page.path("/setup/calibration"),
            html! {
                div.fields { @for slot in current(settings) { (field(slot)) } }
                div.actions { button.primary { (t!(v, "settings-send-now")) } }
            },
        ),
    )
}

pub fn send(v: &UserRequest) -> Result<Response> {
    let settings = Page::load(v)?.settings().ok_or_else(parts::not_found)?;
    let (mut set, mut unset, currency) = (BTreeMap::new(), Vec::new(), settings.pricing.currency);
    for (key, text) in current(&settings) {
        match v.changed(&key.name, &text)? {
            None => {}
            Some(typed) if typed.is_empty() => unset.push(key.name.clone()),
            Some(typed) => {
                let value = values::read(&key.shape, &typed, currency).filter(|value| key.check(value).is_ok());
                set.insert(
                    key.name.clone(),
                    value.ok_or_else(|| Error::invalid(&key.name, values::allowed(&key.shape, currency)))?,
                );
            }
        }
    }
    if set.is_empty() && unset.is_empty() {
        return Err(parts::nothing_changed());
    }
    v.submit(Calibrate { cabinet: v.id.clone(), set, unset, reason: String::new() }, |sent| {
        orders::sent_outcome(v, "/setup", &sent)
    })
}
