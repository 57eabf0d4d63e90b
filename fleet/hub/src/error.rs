//! Why the hub did not do something, in words for whoever asked.

use clawfleet_language::{Message, terms};
use clawfleet_protocol::money::Currency;
use clawfleet_protocol::settings::SettingsError;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The body of every HTTP answer that is not a success.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize, JsonSchema)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    /// The field or the setting at fault, where there is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// The same as `message`, as a code and its values, so that it can be shown in another language.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Box<Message>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    Invalid,
    Unauthenticated,
    Forbidden,
    NotFound,
    /// The request is valid, but it conflicts with the current state.
    Conflict,
    /// The database, a file or the network failed. Trying again may work.
    Unavailable,
}

impl ErrorKind {
    pub const fn http_status(self) -> u16 {
        match self {
            Self::Invalid => 400,
            Self::Unauthenticated => 401,
            Self::Forbidden => 403,
            Self::NotFound => 404,
            Self::Conflict => 409,
            Self::Unavailable => 503,
        }
    }
}

impl Error {
    pub fn new(kind: ErrorKind, message: Message) -> Self {
        Self { kind, message: message.to_string(), field: None, cause: message.is_translated().then(|| message.into()) }
    }

    pub fn invalid(field: &str, message: Message) -> Self {
        Self::new(ErrorKind::Invalid, message).at(field)
    }

    pub fn forbidden(message: Message) -> Self {
        Self::new(ErrorKind::Forbidden, message)
    }

    pub fn not_found(message: Message) -> Self {
        Self::new(ErrorKind::NotFound, message)
    }

    pub fn conflict(message: Message) -> Self {
        Self::new(ErrorKind::Conflict, message)
    }

    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unavailable, Message::untranslated(message))
    }

    /// Names the field at fault. An empty name stands for none.
    pub fn at(self, field: &str) -> Self {
        Self { field: (!field.is_empty()).then(|| field.to_owned()), ..self }
    }

    pub fn to_message(&self) -> Message {
        self.cause.as_deref().cloned().unwrap_or_else(|| Message::untranslated(&self.message))
    }

    /// The same error, inside a message that says where it arose.
    pub fn within(self, quote: impl FnOnce(Message) -> Message) -> Self {
        Self { field: self.field.clone(), ..Self::new(self.kind, quote(self.to_message())) }
    }

    /// What failed, and each of its causes.
    pub fn caused(what: impl std::fmt::Display, error: &dyn std::error::Error) -> Self {
        let mut message = what.to_string();
        for cause in std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string) {
            if !message.contains(&cause) {
                message = format!("{message}: {cause}");
            }
        }
        Self::unavailable(message)
    }
}

impl From<SettingsError> for Error {
    fn from(error: SettingsError) -> Self {
        // Only a rule profile limits an amount, and the hub has none.
        Self::invalid(&error.key.clone(), terms::refusal(&error.into(), Currency::default()))
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::caused("the hub cannot read what it stored", &error)
    }
}
