//! One row of a result, and decoding it.

use serde::de::DeserializeOwned;

use super::value::{FromValue, Json, Value, Word, mismatch};
use crate::Result;

/// The columns of one row, to be taken in order.
#[derive(Debug)]
pub struct Row(pub(super) std::vec::IntoIter<Value>);

impl Row {
    pub fn take<T: FromValue>(&mut self) -> Result<T> {
        T::from_value(self.0.next().ok_or_else(|| mismatch("another column"))?)
    }

    pub fn json<T: DeserializeOwned>(&mut self) -> Result<T> {
        self.take().map(|Json(value)| value)
    }

    pub fn word<T: DeserializeOwned>(&mut self) -> Result<T> {
        self.take().map(|Word(value)| value)
    }

    pub fn into_values(self) -> Vec<Value> {
        self.0.collect()
    }
}

/// One column, a tuple of them, or a struct.
pub trait FromRow: Sized {
    fn from_row(row: &mut Row) -> Result<Self>;
}

impl<T: FromValue> FromRow for T {
    fn from_row(row: &mut Row) -> Result<Self> {
        row.take()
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

tuples!((A B) (A B C) (A B C D) (A B C D E) (A B C D E F) (A B C D E F G) (A B C D E F G H));
