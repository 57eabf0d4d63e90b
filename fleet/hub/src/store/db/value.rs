//! What goes into a statement, and what comes out of a row. Only integers, text and bytes are stored, since those
//! mean the same in both databases.

use std::str::FromStr;

use clawfleet_protocol::bytes::Hex;
use clawfleet_protocol::money::{Amount, Currency};
use clawfleet_protocol::release::Label;
use clawfleet_protocol::topic::Name;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result};

/// A null keeps its type, which PostgreSQL needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    Int(Option<i64>),
    Text(Option<String>),
    Blob(Option<Vec<u8>>),
    /// For `column IN LIST($1)`.
    Ints(Vec<Option<i64>>),
    Texts(Vec<Option<String>>),
}

/// The values of `$1`, `$2` and so on.
#[macro_export]
macro_rules! params {
    ($($value:expr),* $(,)?) => { vec![$($crate::store::db::ToValue::to_value(&$value)),*] };
}

pub trait ToValue {
    const NULL: Value = Value::Text(None);

    fn to_value(&self) -> Value;
}

pub trait FromValue: Sized {
    fn from_value(value: Value) -> Result<Self>;
}

/// A column that holds JSON.
#[derive(Clone, Debug)]
pub struct Json<T>(pub T);

/// A column that holds the name of an enum's variant, as serde writes it.
#[derive(Clone, Copy, Debug)]
pub struct Word<T>(pub T);

fn mismatch(wanted: &str) -> Error {
    Error::unavailable(format!("the database holds something else where the hub expects {wanted}"))
}

macro_rules! integers {
    ($($type:ty: $to:expr, $from:expr;)*) => {$(
        impl ToValue for $type {
            const NULL: Value = Value::Int(None);

            fn to_value(&self) -> Value {
                Value::Int(Some($to(*self)))
            }
        }

        impl FromValue for $type {
            fn from_value(value: Value) -> Result<Self> {
                let Value::Int(Some(number)) = value else { return Err(mismatch("a number")) };
                $from(number).ok_or_else(|| mismatch("a number in range"))
            }
        }
    )*};
}

fn saturated(number: u64) -> i64 {
    i64::try_from(number).unwrap_or(i64::MAX)
}

integers! {
    i64: |number| number, Some;
    u64: saturated, |number| u64::try_from(number).ok();
    u32: i64::from, |number| u32::try_from(number).ok();
    bool: i64::from, |number| Some(number != 0);
    Amount: |amount: Amount| saturated(amount.0), |number| u64::try_from(number).ok().map(Amount);
}

impl ToValue for str {
    /// PostgreSQL refuses a NUL, and one cabinet's text must not fail a transaction that others share.
    fn to_value(&self) -> Value {
        Value::Text(Some(if self.contains('\0') { self.replace('\0', "\u{fffd}") } else { self.to_owned() }))
    }
}

impl ToValue for String {
    fn to_value(&self) -> Value {
        self.as_str().to_value()
    }
}

impl FromValue for String {
    fn from_value(value: Value) -> Result<Self> {
        if let Value::Text(Some(text)) = value { Ok(text) } else { Err(mismatch("text")) }
    }
}

fn parsed<T: FromStr<Err = String>>(value: Value) -> Result<T> {
    String::from_value(value)?.parse().map_err(Error::unavailable)
}

macro_rules! written_as_text {
    ($([$($generics:tt)*] $type:ty),*) => {$(
        impl<$($generics)*> ToValue for $type {
            fn to_value(&self) -> Value {
                Value::Text(Some(self.to_string()))
            }
        }

        impl<$($generics)*> FromValue for $type {
            fn from_value(value: Value) -> Result<Self> {
                parsed(value)
            }
        }
    )*};
}

written_as_text!([] Name, [] Currency, [] Label, [const N: usize] Hex<N>);

impl ToValue for Vec<u8> {
    const NULL: Value = Value::Blob(None);

    fn to_value(&self) -> Value {
        Value::Blob(Some(self.clone()))
    }
}

impl FromValue for Vec<u8> {
    fn from_value(value: Value) -> Result<Self> {
        if let Value::Blob(Some(bytes)) = value { Ok(bytes) } else { Err(mismatch("bytes")) }
    }
}

impl ToValue for Vec<i64> {
    fn to_value(&self) -> Value {
        Value::Ints(self.iter().copied().map(Some).collect())
    }
}

impl ToValue for Vec<String> {
    fn to_value(&self) -> Value {
        Value::Texts(self.iter().map(|text| Some(text.replace('\0', "\u{fffd}"))).collect())
    }
}

impl<T: Serialize> ToValue for Json<T> {
    fn to_value(&self) -> Value {
        Value::Text(serde_json::to_string(&self.0).ok())
    }
}

impl<T: DeserializeOwned> FromValue for Json<T> {
    fn from_value(value: Value) -> Result<Self> {
        Ok(Self(serde_json::from_str(&String::from_value(value)?)?))
    }
}

impl<T: Serialize> ToValue for Word<T> {
    fn to_value(&self) -> Value {
        Value::Text(serde_json::to_value(&self.0).ok().and_then(|word| word.as_str().map(str::to_owned)))
    }
}

impl<T: DeserializeOwned> FromValue for Word<T> {
    fn from_value(value: Value) -> Result<Self> {
        Ok(Self(serde_json::from_value(String::from_value(value)?.into())?))
    }
}

impl<T: ToValue + ?Sized> ToValue for &T {
    const NULL: Value = T::NULL;

    fn to_value(&self) -> Value {
        T::to_value(self)
    }
}

impl<T: ToValue> ToValue for Option<T> {
    const NULL: Value = T::NULL;

    fn to_value(&self) -> Value {
        self.as_ref().map_or(T::NULL, T::to_value)
    }
}

impl<T: FromValue> FromValue for Option<T> {
    fn from_value(value: Value) -> Result<Self> {
        if value.is_null() { Ok(None) } else { T::from_value(value).map(Some) }
    }
}

impl Value {
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Int(None) | Self::Text(None) | Self::Blob(None))
    }
}
