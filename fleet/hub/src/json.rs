//! Reading JSON from outside, with a bound on its depth and errors that name the field.

use clawfleet_language::Message;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::text::{self, MAX_JSON_DEPTH};
use crate::{Error, Result};

pub(crate) fn deserialize<'de, T: DeserializeOwned>(from: impl serde::Deserializer<'de>) -> Result<T> {
    serde_path_to_error::deserialize(from).map_err(|error| {
        let (field, cause) = (text::detail(&error.path().to_string()), text::detail(&error.inner().to_string()));
        if field == "." {
            Error::invalid("", Message::untranslated(cause))
        } else {
            Error::invalid(&field, Message::untranslated(format!("{field}: {cause}")))
        }
    })
}

pub(crate) fn read_json<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    if text::json_depth(body) > MAX_JSON_DEPTH {
        return Err(Error::invalid(
            "",
            Message::untranslated(format!("the body is nested more than {} deep", MAX_JSON_DEPTH)),
        ));
    }
    let malformed =
        |error| Error::invalid("", Message::untranslated(format!("the body is not a JSON object: {error}")));
    deserialize(Value::Object(serde_json::from_slice(body).map_err(malformed)?))
}
