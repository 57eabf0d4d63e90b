//! The labels of settings, and of policies and their parameters.

use clawfleet_language::{Language, Message, message, t, terms};
use clawfleet_protocol::schema::Field;

/// How a field is shown.
#[derive(Clone, Debug)]
pub struct Label {
    pub name: String,
    pub help: String,
    pub unit: String,
}

fn label(language: Language, name: Message, key: &str) -> Label {
    let unit = match key.rsplit(['_', '.']).next() {
        Some("ms") => "ms".to_owned(),
        Some("s" | "seconds") => t!(language, "common-unit-seconds"),
        Some("volts") => "V".to_owned(),
        Some("percent" | "speed") => "%".to_owned(),
        _ => String::new(),
    };
    let help = Message::named("help", key).map(|help| help.text(language)).unwrap_or_default();
    Label { name: name.text(language), help, unit }
}

/// A setting or a lock, by its dotted key. A key that a newer version has is labelled with itself.
pub fn setting(language: Language, key: &str) -> Label {
    // Every money input has the same help.
    let shared =
        key.strip_prefix("money.").and_then(|rest| rest.split_once('.')).map(|(_, field)| format!("money.{field}"));
    label(language, terms::setting(key), shared.as_deref().unwrap_or(key))
}

/// A policy's parameter. A plugin that is not bundled has only its own words.
pub fn parameter(language: Language, policy: &str, field: &Field) -> Label {
    let key = format!("{policy}.{}", field.name);
    match Message::named("parameter", &key) {
        Some(name) => label(language, name, &key),
        None => Label { name: field.name.clone(), help: field.help.clone(), unit: String::new() },
    }
}

/// A policy's name, and what it does.
pub fn policy(language: Language, name: &str) -> (String, String) {
    let about = Message::named("about-policy", name).unwrap_or_else(|| message!("action-plugin-your-own"));
    (terms::name("policy", name).text(language), about.text(language))
}
