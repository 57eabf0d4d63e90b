//! The audit log, with each line's inputs in the words and units that the forms use.

use axum::response::Response;
use clawfleet_hub::Result;
use clawfleet_hub::auth::audit_log::ListAudit;
use clawfleet_hub::auth::users::AUTHOR_PREFIX;
use clawfleet_hub::control::settings::Difference;
use clawfleet_hub::registry::hours::Hours;
use clawfleet_language::{Message, t};
use clawfleet_protocol::commissioning::Movement;
use clawfleet_protocol::money::{Amount, Currency};
use clawfleet_protocol::text::clip;
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::Value;

use super::activity::frame;
use super::settings::values::ValueFormatter;
use crate::fields::Field;
use crate::parts::{self, Column, PAGE, author, cell, empty, last_of, older, target_name};
use crate::request::UserRequest;
use crate::{format, pickers, words};

const MAX_VALUE_CHARS: usize = 300;

pub fn page(v: &UserRequest) -> Result<Response> {
    let by =
        v.form.given("user").map(|user| format!("{AUTHOR_PREFIX}{}", user.to_lowercase())).or(v.form.given("token"));
    let lines = v.run(ListAudit {
        subject: v.form.given("subject"),
        author: by,
        before: v.form.cursor("before"),
        limit: Some(PAGE),
    })?;
    let columns = [
        Column::text(t!(v, "common-when")),
        Column::text(t!(v, "common-by")),
        Column::text(t!(v, "activity-action")),
        Column::text(t!(v, "activity-subject")),
        Column::wide(t!(v, "common-detail")),
    ];
    let mut formatter = ValueFormatter::new(v);
    let rows = lines.iter().map(|line| {
        let target = ["target", "cabinet"].iter().find_map(|field| line.detail[field].as_str());
        let subject = match line.detail["target"].as_str().map(str::parse) {
            Some(Ok(target)) => target_name(v, &target),
            _ => line.subject.clone(),
        };
        let (target, currency) = (target.unwrap_or_default(), Currency::deserialize(&line.detail["currency"]).ok());
        let detail = Inputs { v, formatter: &mut formatter, target, currency }.list(&line.detail, &line.subject);
        [
            format::moment(v, line.time_ms),
            author(v, &line.author),
            cell(words::name(v.language, "operation", &line.action)),
            cell(subject),
            detail,
        ]
    });
    let nothing = empty(t!(v, "activity-nothing-matches"), t!(v, "activity-names-must-exact"));
    frame(v, "/audit").show(html! {
        form.filters {
            (Field::new(v, "user", t!(v, "activity-user")).text())
            (Field::new(v, "token", t!(v, "activity-or-token")).text())
            (Field::new(v, "subject", t!(v, "activity-subject")).text())
            button { (t!(v, "common-filter")) }
        }
        (parts::list(columns, rows, nothing))
        (older(v, last_of(&lines).map(|line| line.number)))
    })
}

/// Puts one line's inputs into words.
struct Inputs<'a, 'b> {
    v: &'a UserRequest,
    formatter: &'b mut ValueFormatter<'a>,
    /// The target or the cabinet whose currency its amounts are in, unless the line names one.
    target: &'b str,
    currency: Option<Currency>,
}

impl Inputs<'_, '_> {
    /// A field that has no label is for programs only, and is left out.
    fn list(&mut self, fields: &Value, subject: &str) -> Markup {
        let is_said = |value: &Value| {
            *value != *subject && !matches!(value.to_string().as_str(), "null" | "false" | "\"\"" | "[]" | "{}")
        };
        html! { @for (field, value) in fields.as_object().into_iter().flatten().filter(|(_, value)| is_said(value)) {
            @if field == "guards" { (self.list(value, subject)) }
            // The hub gives its own reasons with a code too.
            @else if let Some(cause) = Message::deserialize(&fields["cause"]).ok().filter(|_| field == "reason") {
                div.hint { (words::reason(self.v.language, Some(&cause), value.as_str().unwrap_or_default())) }
            }
            @else if let Some(label) = Message::named("field", field) {
                div.hint { (t!(self.v, "common-label", label)) (self.value(field, value)) }
            }
        } }
    }

    fn value(&mut self, field: &str, value: &Value) -> Markup {
        let (v, language) = (self.v, self.v.language);
        match (field, value) {
            ("set", Value::Object(set)) => {
                let difference =
                    |(key, to): (&String, &Value)| Difference { key: key.clone(), from: None, to: Some(to.clone()) };
                self.formatter.differences(self.target, &Vec::from_iter(set.iter().map(difference)))
            }
            (_, Value::Array(items)) => html! { @for (place, item) in items.iter().enumerate() {
                @if place > 0 { (t!(v, "language-list-separator")) } (self.value(field, item))
            } },
            ("hours", _) => Hours::deserialize(value).map_or(html! {}, |hours| pickers::show_hours(v, &hours)),
            ("movement", _) => Movement::deserialize(value).map_or(html! {}, |it| cell(words::movement(language, it))),
            (_, Value::Bool(_)) => cell(t!(v, "activity-yes")),
            (_, Value::Number(number)) => {
                let whole = number.as_u64().unwrap_or(0);
                match field {
                    "amount" | "box_capacity" | "cost" | "counted" | "expected" | "minimum" | "rent" | "test" => {
                        cell(self.formatter.money(self.target, Amount(whole), self.currency))
                    }
                    "basis_points" | "tax_basis_points" | "card_fee_basis_points" => {
                        html! { (format::share(whole.try_into().unwrap_or(0))) "%" }
                    }
                    "min_win_rate" | "max_win_rate" => {
                        cell(format::rate(number.as_f64().map(|rate| (rate * 1e6).round() as u64)))
                    }
                    _ if field.ends_with("_ms") => format::moment(v, number.as_i64().unwrap_or(0)),
                    _ if field.ends_with("_s") || field == "seconds" => cell(format::span(language, whole)),
                    _ => cell(number.to_string()),
                }
            }
            (_, Value::String(text)) => cell(match field {
                "unset" if !text.contains('.') => words::name(language, "group", text),
                "unset" => words::setting(language, text).name,
                "role" => words::name(language, "role", text),
                "kinds" => words::name(language, "alert-kind", text),
                "action" | "kind" | "verdict" | "with" => words::name(language, "choice", text),
                "name" => words::name(language, "trouble", text),
                "time_zone" => format::zone(v, text),
                "target" => text.parse().map_or_else(|_| text.clone(), |target| target_name(v, &target)),
                _ => clip(text, MAX_VALUE_CHARS),
            }),
            _ => html! {},
        }
    }
}
