//! What can be wrong with a file. The console puts these into its own languages.

use std::fmt;

use clawfleet_language::{Message, message};

use super::column::Column;
use super::limits::{MAX_COLUMNS, MAX_FILE_BYTES, MAX_ROWS};
use crate::{Error, ErrorKind};

/// The most that one refusal lists.
pub(super) const MAX_FAULTS: usize = 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// As a spreadsheet numbers it; absent for the file as a whole.
    pub row: Option<usize>,
    pub cause: Cause,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    #[error("the file has more than {} MiB or {MAX_ROWS} rows; split it", MAX_FILE_BYTES >> 20)]
    TooLarge,
    #[error("it has more than {MAX_COLUMNS} columns; remove those that are not needed")]
    TooWide,
    #[error("its `{0}` is {1:?}, which a spreadsheet put in place of the value; mend that cell, or format it as text")]
    CellError(Column, String),
    #[error("this is neither text nor a whole .xlsx workbook; save it as .xlsx or as CSV")]
    NotText,
    #[error("the file cannot be read as {0:?}; name another encoding, or save it as CSV UTF-8")]
    Encoding(String),
    #[error(
        "no row of headings was found; the file needs a column `id` or a column `site`. If it has one, save it as CSV UTF-8 or name its encoding"
    )]
    NoHeadings,
    #[error("there is no cabinet and no site under the headings")]
    NoRows,
    #[error("two columns mean `{0}`; remove or rename one")]
    ColumnTwice(Column),
    #[error("it has more cells than there are headings; put quotes around a cell that holds the separator")]
    ExtraCells,
    #[error("a quote is opened and never closed")]
    OpenQuote,
    #[error("its `{0}` is blank, so the rest of the row belongs to nothing")]
    Missing(Column),
    #[error("{0:?} cannot be a cabinet's id; use up to 64 ASCII letters, digits, \"-\", \"_\" and \".\"")]
    BadId(String),
    #[error("its `{0}` is too long, or has a character that cannot be shown")]
    BadText(Column),
    #[error("there is no time zone {0:?}; use a name such as Asia/Taipei or Europe/London")]
    BadZone(String),
    #[error("{0:?} is not a currency; use a code such as USD or TWD")]
    BadCurrency(String),
    #[error(
        "its `{0}` is {1:?}; write a cost or a rent as an amount such as 12.5, and a commission as 0 to 100 percent"
    )]
    BadNumber(Column, String),
    #[error("its `{0}` is {1:?}, which could have decimals or thousands; write it with two decimals or with none")]
    UnsureNumber(Column, String),
    #[error("its commission is {0:?}, which could be a fraction or a percentage; write it with a % sign")]
    UnsurePercent(String),
    #[error("it gives {of:?} another `{column}` than row {other} does")]
    Contradicts { of: String, column: Column, other: usize },
}

impl Cause {
    pub(super) fn at(self, row: impl Into<Option<usize>>) -> Fault {
        Fault { row: row.into(), cause: self }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.row.map_or(Ok(()), |row| write!(f, "row {row}: "))?;
        self.cause.fmt(f)
    }
}

pub(super) fn refusal(faults: &[Fault]) -> Error {
    Error::invalid("file", Message::untranslated(faults.iter().map(Fault::to_string).collect::<Vec<_>>().join(". ")))
}

/// Says which row an operation's error is about.
pub(super) fn in_row(row: usize, error: Error) -> Error {
    match error.kind {
        ErrorKind::Unavailable => error,
        _ => Error::invalid("file", message!("hub-row-row-error", row, error = error.to_message())),
    }
}
