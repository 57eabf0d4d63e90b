//! The fields of forms. One that was refused keeps what was typed, and has the reason beside it.

use maud::{Markup, Render, html};

use crate::request::PublicRequest;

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
}

impl<'a> Field<'a> {
    pub fn new(caller: &'a PublicRequest, name: &'a str, label: impl Into<String>) -> Self {
        let (value, hint, unit, placeholder, is_required, is_disabled) = Default::default();
        Self { caller, name, label: label.into(), value, hint, unit, placeholder, is_required, is_disabled }
    }

    /// What it holds until something is typed.
    pub fn value(self, value: impl ToString) -> Self {
        Self { value: value.to_string(), ..self }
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
        self.input("text", None, "off", None)
    }

    /// Text, so that the browser does not round it or read its commas in a way of its own.
    pub fn number(self) -> Markup {
        self.input("text", Some("decimal"), "off", None)
    }

    /// `date`, `time`, `search` or `url`.
    pub fn typed(self, kind: &str) -> Markup {
        self.input(kind, None, "off", None)
    }

    /// `purpose` is `username`, `current-password` or `new-password`.
    pub fn credential(self, purpose: &str) -> Markup {
        self.required().input(if purpose == "username" { "text" } else { "password" }, None, purpose, None)
    }

    /// Text, with suggestions.
    pub fn suggesting(self, options: impl IntoIterator<Item = impl Render>) -> Markup {
        let list = format!("{}-options", self.id());
        html! { (self.input("text", None, "off", Some(&list))) datalist id=(list) { @for option in options { option value=(option) {} } } }
    }

    /// Values and their names.
    pub fn select(self, options: impl IntoIterator<Item = (impl AsRef<str>, String)>) -> Markup {
        let is_refused = self.problem().is_some();
        self.around(html! {
            select id=(self.id()) name=(self.name) disabled[self.is_disabled] autofocus[is_refused]
                aria-invalid=[is_refused.then_some("true")] aria-describedby=[self.described_by()] {
                @for (value, name) in options { option value=(value.as_ref()) selected[value.as_ref() == self.shown()] { (name) } }
            }
        })
    }

    fn id(&self) -> String {
        format!("field-{}", self.name)
    }

    fn shown(&self) -> &str {
        self.caller.form.raw(self.name).unwrap_or(&self.value)
    }

    fn problem(&self) -> Option<&str> {
        let problem = self.caller.problem.as_ref().filter(|problem| problem.field.as_deref() == Some(self.name));
        problem.map(|problem| problem.message.as_str())
    }

    fn described_by(&self) -> Option<String> {
        (self.problem().is_some() || !self.hint.0.is_empty()).then(|| format!("{}-about", self.id()))
    }

    fn input(&self, kind: &str, mode: Option<&str>, autocomplete: &str, list: Option<&str>) -> Markup {
        let is_refused = self.problem().is_some();
        self.around(html! {
            input id=(self.id()) type=(kind) name=(self.name) value=[(kind != "password").then(|| self.shown())]
                inputmode=[mode] autocomplete=(autocomplete) list=[list] placeholder=(self.placeholder)
                required[self.is_required] disabled[self.is_disabled] autofocus[is_refused]
                aria-invalid=[is_refused.then_some("true")] aria-describedby=[self.described_by()];
            @if !self.unit.is_empty() { span.unit { (self.unit) } }
        })
    }

    fn around(&self, control: Markup) -> Markup {
        html! {
            div.field {
                label for=(self.id()) { (self.label) }
                div.control { (control) }
                @if let Some(id) = self.described_by() {
                    div id=(id) {
                        @if let Some(problem) = self.problem() { p.error { (problem) } }
                        @if !self.hint.0.is_empty() { p.hint { (self.hint) } }
                    }
                }
            }
        }
    }
}

/// Boxes to tick, under one name: values, their names, and whether each is ticked to begin with.
pub fn ticks(
    caller: &PublicRequest,
    name: &str,
    label: String,
    options: impl IntoIterator<Item = (String, String, bool)>,
) -> Markup {
    let sent = caller.problem.is_some().then(|| caller.form.all(name));
    let problem = caller.problem.as_ref().filter(|problem| problem.field.as_deref() == Some(name));
    html! {
        fieldset.field.ticks {
            legend { (label) }
            div {
                @for (value, text, is_ticked) in options {
                    label { input type="checkbox" name=(name) value=(value) checked[sent.as_ref().map_or(is_ticked, |sent| sent.contains(&value))]; (text) }
                }
            }
            @if let Some(problem) = problem { p.error { (problem.message) } }
        }
    }
}
