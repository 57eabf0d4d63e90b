//! One row of a result, and decoding it.
//!
//! A struct reads its columns by name, so the order in a statement cannot mix them up. A single value, or a tuple of up
//! to four, takes the next unread columns in order. The two combine: `(i64, Alert)` is a key and then an alert.

use serde::de::DeserializeOwned;

use super::value::{FromValue, Json, Value, Word};
use crate::{Error, Result};

/// The columns of one row. Each can be read once.
#[derive(Debug)]
pub struct Row<'a> {
    names: &'a [String],
    unread: Vec<Option<Value>>,
}

impl<'a> Row<'a> {
    pub(super) fn new(names: &'a [String], values: impl Iterator<Item = Result<Value>>) -> Result<Self> {
        Ok(Self { names, unread: values.map(|value| value.map(Some)).collect::<Result<_>>()? })
    }

    /// Reads the column called `name`. It is an error if no unread column has that name, or if two have it.
    pub fn get<T: FromValue>(&mut self, name: &str) -> Result<T> {
        let columns = self.names.iter().zip(&mut self.unread);
        let mut found = columns.filter(|(it, value)| value.is_some() && *it == name).map(|(_, value)| value);
        match (found.next().and_then(Option::take), found.next()) {
            (Some(value), None) => {
                T::from_value(value).map_err(|error| Error::unavailable(format!("{error}, in the column {name}")))
            }
            _ => Err(Error::unavailable(format!("a statement must select exactly one column called {name}"))),
        }
    }

    /// Reads a column that holds JSON.
    pub fn json<T: DeserializeOwned>(&mut self, name: &str) -> Result<T> {
        self.get(name).map(|Json(value)| value)
    }

    /// Reads a column that holds the name of an enum's variant.
    pub fn word<T: DeserializeOwned>(&mut self, name: &str) -> Result<T> {
        self.get(name).map(|Word(value)| value)
    }

    pub fn into_values(self) -> Vec<Value> {
        self.unread.into_iter().flatten().collect()
    }
}

/// One column, a struct, or a short tuple of those.
pub trait FromRow: Sized {
    fn from_row(row: &mut Row) -> Result<Self>;
}

impl<T: FromValue> FromRow for T {
    fn from_row(row: &mut Row) -> Result<Self> {
        let next = row.unread.iter_mut().find_map(Option::take);
        T::from_value(next.ok_or_else(|| Error::unavailable("a statement selects too few columns"))?)
    }
}

macro_rules! tuples {
    ($(($($column:ident)*))*) => {$(
        impl<$($column: FromRow),*> FromRow for ($($column,)*) {
            fn from_row(row: &mut Row) -> Result<Self> {
                Ok(($($column::from_row(row)?,)*))
            }
        }
    )*};
}

tuples!((A B) (A B C) (A B C D));

/// Implements [`FromRow`] for a struct whose fields have the names of their columns.
///
/// `field: json` and `field: word` read a column with [`Row::json`] and [`Row::word`]. Fields after a semicolon have no
/// column, and get their default.
macro_rules! from_row {
    ($type:ident { $($field:ident $(: $read:ident)?),+ $(; $($default:ident),+)? $(,)? }) => {
        impl $crate::store::db::FromRow for $type {
            fn from_row(row: &mut $crate::store::db::Row) -> $crate::Result<Self> {
                Ok(Self {
                    $($field: $crate::store::db::from_row!(@read row, $field $(, $read)?),)+
                    $($($default: Default::default(),)+)?
                })
            }
        }
    };
    (@read $row:ident, $field:ident) => { $row.get(stringify!($field))? };
    (@read $row:ident, $field:ident, $read:ident) => { $row.$read(stringify!($field))? };
}
pub(crate) use from_row;

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, PartialEq)]
    struct Count {
        counted: i64,
        expected: i64,
    }
    from_row!(Count { counted, expected });

    fn decode<T: FromRow>(columns: &[(&str, i64)]) -> Result<T> {
        let names: Vec<_> = columns.iter().map(|(name, _)| (*name).to_owned()).collect();
        T::from_row(&mut Row::new(&names, columns.iter().map(|(_, value)| Ok(Value::Int(Some(*value)))))?)
    }

    #[test]
    fn a_struct_reads_its_columns_in_any_order_after_a_key_of_the_same_name() {
        let row = decode::<(i64, Count)>(&[("counted", 7), ("expected", 2), ("counted", 1)]);
        assert_eq!(row.unwrap(), (7, Count { counted: 1, expected: 2 }));
    }

    #[test]
    fn a_missing_or_repeated_column_is_an_error_that_names_it() {
        for columns in [&[("counted", 1)][..], &[("counted", 1), ("expected", 2), ("expected", 3)]] {
            let error = decode::<Count>(columns).unwrap_err().to_string();
            assert_eq!(error, "a statement must select exactly one column called expected");
        }
    }
}
