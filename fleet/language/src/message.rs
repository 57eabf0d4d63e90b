//! A message before its language has been chosen.

use std::collections::BTreeMap;
use std::fmt;

use clawfleet_protocol::entry::Epoch;
use clawfleet_protocol::money::Currency;
use clawfleet_protocol::release::Label;
use clawfleet_protocol::topic::Name;
use fluent_bundle::{FluentArgs, FluentValue};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Language;

const UNTRANSLATED: &str = "language-untranslated";

/// The code of a message in the catalogues, and the values that it quotes.
///
/// `Display` writes it for the API and the command line: in English, and with the names that programs use.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Message {
    pub code: String,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub values: BTreeMap<String, Value>,
    /// What the API and the command line write instead of the English text, such as a setting's key for its label.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
#[schemars(rename = "MessageValue")]
pub enum Value {
    Number(i64),
    Text(String),
    Message(Message),
}

impl Message {
    pub fn new(code: impl Into<String>) -> Self {
        Self { code: code.into(), values: BTreeMap::new(), name: None }
    }

    /// English text that has no code. Use it only for what the console cannot ask for, or for another program's words.
    pub fn untranslated(text: impl Into<String>) -> Self {
        Self::new(UNTRANSLATED).with("text", &text.into())
    }

    /// The message for a name that is known only at run time, such as `trouble` and `coin1_stuck`, if there is one.
    pub fn named(family: &str, name: &str) -> Option<Self> {
        let message = Self::new(format!("{family}-{}", name.replace(['.', '_', '/'], "-")));
        message.is_known().then_some(message)
    }

    pub fn with(mut self, name: &str, value: &impl ToValue) -> Self {
        self.values.insert(name.to_owned(), value.to_value());
        self
    }

    /// Gives the API and the command line other words than a page has.
    pub fn for_programs(self, text: impl Into<String>) -> Self {
        Self { name: Some(text.into()), ..self }
    }

    /// False for a code that a newer version has stored.
    pub fn is_known(&self) -> bool {
        Language::default().format(&self.code, &FluentArgs::new()).is_some()
    }

    pub fn is_translated(&self) -> bool {
        self.code != UNTRANSLATED && self.is_known()
    }

    pub fn text(&self, language: Language) -> String {
        self.format(language, |inner| inner.text(language))
    }

    /// The text of a clause as a sentence of its own, with a capital letter and a full stop.
    pub fn sentence(&self, language: Language) -> String {
        let mut text = self.text(language);
        if text.ends_with(['.', '。']) {
            return text;
        }
        if language.begins_with_text(&self.code) {
            let first = text.chars().next().map_or(0, char::len_utf8);
            text = text[..first].to_uppercase() + &text[first..];
        }
        Self::new("language-sentence").with("text", &text).text(language)
    }

    fn format(&self, language: Language, write_inner: impl Fn(&Self) -> String) -> String {
        let values = self.values.iter().map(|(name, value)| match value {
            Value::Number(number) => (name, FluentValue::from(*number)),
            Value::Text(text) => (name, text.as_str().into()),
            Value::Message(inner) => (name, write_inner(inner).into()),
        });
        let text = language.format(&self.code, &values.collect());
        text.unwrap_or_else(|| self.name.as_ref().unwrap_or(&self.code).clone())
    }
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => f.write_str(name),
            None => f.write_str(&self.format(Language::default(), Self::to_string)),
        }
    }
}

/// What a message can quote.
pub trait ToValue {
    fn to_value(&self) -> Value;
}

impl<T: ToValue + ?Sized> ToValue for &T {
    fn to_value(&self) -> Value {
        (**self).to_value()
    }
}

impl ToValue for Message {
    fn to_value(&self) -> Value {
        Value::Message(self.clone())
    }
}

macro_rules! texts {
    ($($type:ty),*) => {$(
        impl ToValue for $type {
            fn to_value(&self) -> Value {
                Value::Text(self.to_string())
            }
        }
    )*};
}
texts!(str, String, f64, Currency, Epoch, Label, Name);

macro_rules! numbers {
    ($($type:ty),*) => {$(
        impl ToValue for $type {
            /// Fluent keeps a number as a float, so one that a float would round is quoted as text.
            fn to_value(&self) -> Value {
                let exact = i64::try_from(i128::from(*self)).ok().filter(|number| number.unsigned_abs() < 1 << 53);
                exact.map_or_else(|| Value::Text(self.to_string()), Value::Number)
            }
        }
    )*};
}
numbers!(i8, i16, i32, i64, u32, u64);

impl ToValue for usize {
    fn to_value(&self) -> Value {
        (*self as u64).to_value()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn quoting(value: &impl ToValue) -> Message {
        Message::new("language-sentence").with("text", value)
    }

    #[test]
    fn a_value_is_quoted_exactly() {
        assert_eq!(quoting(&u64::MAX).to_string(), "18446744073709551615.");
        assert_eq!(quoting(&"{ $text } <b>").to_string(), "{ $text } <b>.");
    }

    #[test]
    fn a_page_gets_the_label_and_a_program_gets_the_key() {
        let message = quoting(&crate::terms::setting("pricing.price"));
        assert_eq!(message.to_string(), "pricing.price.");
        assert_eq!(message.text(Language::default()), "Price.");
        assert_eq!(message.text("zh-CN".parse().unwrap()), "单价。");
    }

    #[test]
    fn a_sentence_does_not_change_the_letter_case_of_an_id() {
        let sentence = |message: Message| message.sentence(Language::default());
        assert_eq!(sentence(Message::untranslated("mall-07 is offline")), "mall-07 is offline.");
        assert_eq!(sentence(Message::new("refusal-door-open")).split(' ').next(), Some("The"));
    }
}
