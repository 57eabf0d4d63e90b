//! Descriptions of values that people set: a policy's parameters, and the cabinet's own settings.
//!
//! One description serves validation, the service menu and the generated reference.

use serde::{Deserialize, Serialize};
use serde_json::Value;

// Release 0.1.0 offered these two functions here.
#[doc(hidden)]
pub use crate::text::{clip, excerpt};

/// One named value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    /// One sentence for the person who sets it.
    pub help: String,
    #[serde(flatten)]
    pub kind: Kind,
    /// `None` for a value that is simply absent unless it is set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default: Option<Value>,
}

/// What a value may be. Ranges include both ends.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Kind {
    Flag,
    Integer {
        min: u64,
        max: u64,
    },
    /// Money, in minor units.
    Amount {
        min: u64,
        max: u64,
    },
    /// `step` is what one key press in the service menu adds; other values are allowed too.
    Number {
        min: f64,
        max: f64,
        step: f64,
    },
    Choice {
        options: Vec<String>,
    },
}

impl Kind {
    /// Checks the value of the key `name`. The error names the key, the value and what would do.
    pub fn check(&self, name: &str, value: &Value) -> Result<(), String> {
        let fits = match self {
            Self::Flag => value.is_boolean(),
            Self::Integer { min, max } | Self::Amount { min, max } => {
                value.as_u64().is_some_and(|number| (*min..=*max).contains(&number))
            }
            Self::Number { min, max, .. } => value.as_f64().is_some_and(|number| (*min..=*max).contains(&number)),
            Self::Choice { options } => options.iter().any(|option| value.as_str() == Some(option)),
        };
        if fits { Ok(()) } else { Err(format!("{name} is {}; use {}", excerpt(&value.to_string()), self.allowed())) }
    }

    /// The allowed values, in words.
    pub fn allowed(&self) -> String {
        match self {
            Self::Flag => "true or false".to_owned(),
            Self::Integer { min, max } => format!("a whole number from {min} to {max}"),
            Self::Amount { min, max } => format!("a whole number of minor units (such as cents) from {min} to {max}"),
            Self::Number { min, max, .. } => format!("a number from {min} to {max}"),
            Self::Choice { options } => {
                options.iter().map(|option| format!("{option:?}")).collect::<Vec<_>>().join(" or ")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_refusal_names_the_key_the_value_and_the_range() {
        let games = Kind::Integer { min: 1, max: 10 };
        assert_eq!(games.check("games", &json!(10)), Ok(()));
        for (bad, shown) in [(json!(11), "11"), (json!(-1), "-1"), (json!(1.5), "1.5"), (json!("5"), "\"5\"")] {
            assert_eq!(games.check("games", &bad), Err(format!("games is {shown}; use a whole number from 1 to 10")));
        }
    }
}
