//! The fields of forms. One that was refused keeps what was typed, and has the reason beside it.

use clawfleet_language::t;
use maud::{Markup, Render, html};

use crate::request::{PublicRequest, WAS};
use crate::words;

#[derive(Debug)]
pub struct Field<'a> {
    caller: &'a PublicRequest,
    name: &'a str,
    label: String,
    value: String,
    hint: Markup,
    unit: String,
    placeholder: String,
    is_required: bool,
    is_disabled: bool,
    /// Whether `value` is a stored value that the field edits.
    is_edit: bool,
}

impl<'a> Field<'a> {
    pub fn new(caller: &'a PublicRequest, name: &'a str, label: impl Into<String>) -> Self {
        let (value, hint, unit, placeholder, is_required, is_disabled) = Default::default();
        Self {
            caller,
            name,
            label: label.into(),
            value,
            hint,
            unit,
            placeholder,
            is_required,
            is_disabled,
            is_edit: false,
        }
    }

    /// What it holds until something is typed.
    pub fn value(self, value: impl ToString) -> Self {
        Self { value: value.to_string(), ..self }
    }

    /// The stored value that it edits. Read it with [`PublicRequest::changed`].
    pub fn edits(self, current: impl ToString) -> Self {
        Self { is_edit: true, ..self.value(current) }
    }

    pub fn hint(self, hint: impl Render) -> Self {
        Self { hint: hint.render(), ..self }
    }

    pub fn unit(self, unit: impl ToString) -> Self {
        Self { unit: unit.to_string(), ..self }
    }

    pub fn placeholder(self, placeholder: impl ToString) -> Self {
        Self { placeholder: placeholder.to_string(), ..self }
    }

    pub fn required(self) -> Self {
        Self { is_required: true, ..self }
    }

    pub fn disabled(self, is_disabled: bool) -> Self {
        Self { is_disabled, ..self }
    }

    pub fn text(self) -> Markup {
        self.input("text", None, "off")
    }

    /// Text, so that the browser does not round it or read its commas in a way of its own.
    pub fn number(self) -> Markup {
        self.input("text", Some("decimal"), "off")
    }

    /// `date`, `time`, `search` or `url`.
    pub fn typed(self, kind: &str) -> Markup {
        self.input(kind, None, "off")
    }

    /// `purpose` is `username`, `current-password` or `new-password`.
    pub fn credential(self, purpose: &str) -> Markup {
        self.required().input(if purpose == "username" { "text" } else { "password" }, None, purpose)
    }

    /// Values and their names.
    pub fn select(self, options: impl IntoIterator<Item = (impl AsRef<str>, String)>) -> Markup {
        let (is_refused, options) = (self.problem().is_some(), Vec::from_iter(options));
        let name_of =
            |wanted: &str| options.iter().find(|(value, _)| value.as_ref() == wanted).map(|(_, name)| name.as_str());
        let shown = if name_of(self.shown()).is_some() { self.shown() } else { &self.value };
        self.around(name_of(&self.value).unwrap_or(&self.value), html! {
            select id=(self.id()) name=(self.name) disabled[self.is_disabled] autofocus[is_refused]
                aria-invalid=[is_refused.then_some("true")] aria-describedby=[self.described_by()] {
                @for (value, name) in &options { option value=(value.as_ref()) selected[value.as_ref() == shown] { (name) } }
            }
        })
    }

    fn id(&self) -> String {
        format!("field-{}", self.name)
    }

    /// A form that comes back keeps what was typed, and has the newest value in each field that was left alone.
    fn shown(&self) -> &str {
        let is_left_alone = self.is_edit && !self.caller.is_touched(self.name, &self.value);
        self.caller.form.raw(self.name).filter(|_| !is_left_alone).unwrap_or(&self.value)
    }

    fn problem(&self) -> Option<String> {
        problem(self.caller, self.name)
    }

    fn described_by(&self) -> Option<String> {
        (self.problem().is_some() || !self.hint.0.is_empty()).then(|| format!("{}-about", self.id()))
    }

    fn input(&self, kind: &str, mode: Option<&str>, autocomplete: &str) -> Markup {
        let is_refused = self.problem().is_some();
        self.around(
            &self.value,
            html! {
                input id=(self.id()) type=(kind) name=(self.name) value=[(kind != "password").then(|| self.shown())]
                    inputmode=[mode] autocomplete=(autocomplete)  placeholder=(self.placeholder)
                    required[self.is_required] disabled[self.is_disabled] autofocus[is_refused]
                    aria-invalid=[is_refused.then_some("true")] aria-describedby=[self.described_by()];
                @if !self.unit.is_empty() { span.unit { (self.unit) } }
            },
        )
    }

    /// `current` is the stored value, as the user reads it.
    fn around(&self, current: &str, control: Markup) -> Markup {
        html! {
            div.field {
                label for=(self.id()) { (self.label) }
                div.control { (control) }
                @if self.is_edit { (was(self.caller, self.name, &self.value)) }
                @if let Some(id) = self.described_by() {
                    div id=(id) {
                        @if let Some(problem) = self.problem() { p.error { (problem) } }
                        @if is_conflict(self.caller, self.name) {
                            p.error { (t!(self.caller, "common-now-current", current = if current.is_empty() { "–" } else { current })) }
                        }
                        @if !self.hint.0.is_empty() { p.hint { (self.hint) } }
                    }
                }
            }
        }
    }
}

/// Why the form was refused, if this field is at fault.
pub fn problem(caller: &PublicRequest, name: &str) -> Option<String> {
    let problem = caller.problem.as_ref().filter(|problem| problem.field.as_deref() == Some(name));
    problem.map(|problem| words::problem(caller.language, problem))
}

/// Whether the form was refused because somebody else had changed this field.
pub fn is_conflict(caller: &PublicRequest, name: &str) -> bool {
    let problem = caller.problem.as_ref().filter(|problem| problem.field.as_deref() == Some(name));
    problem.and_then(|problem| problem.cause.as_ref()).is_some_and(|cause| cause.code == "page-conflict")
}

/// The hidden field that says which value an edit replaces. After the user has seen a conflict, it holds the
/// current value.
pub fn was(caller: &PublicRequest, name: &str, current: &str) -> Markup {
    let seen = caller.was(name).filter(|_| caller.is_touched(name, current) && !is_conflict(caller, name));
    html! { input type="hidden" name={ (WAS) (name) } value=(seen.unwrap_or(current)); }
}

/// Boxes to tick, under one name: values, their names, and whether each is ticked to begin with.
pub fn ticks(
    caller: &PublicRequest,
    name: &str,
    label: String,
    options: impl IntoIterator<Item = (String, String, bool)>,
) -> Markup {
    let sent = (caller.is_post() && caller.problem.is_some()).then(|| caller.form.all(name));
    let problem = problem(caller, name);
    html! {
        fieldset.field.ticks {
            legend { (label) }
            div {
                @for (value, text, is_ticked) in options {
                    label { input type="checkbox" name=(name) value=(value) checked[sent.as_ref().map_or(is_ticked, |sent| sent.contains(&value))]; (text) }
                }
            }
            @if let Some(problem) = problem { p.error { (problem) } }
        }
    }
}
