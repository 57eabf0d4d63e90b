//! Cabinets and sites from a spreadsheet. All of a file is taken or none; a blank cell changes nothing.
//!
//! Before the transaction:
//! - `grid`: from bytes to cells, however they were saved. `workbook`: those of an `.xlsx` file.
//! - `sheet`: from cells to cabinets and sites. `column`: headings. `number` and `unit`: amounts as they are typed.
//! - `skipped`: rows that are left out. `fault`: what can be wrong with a file.
//!
//! In the transaction:
//! - `apply`: making the changes. `mangled`: ids that a spreadsheet has changed. `outcome`: the answer.

mod apply;
mod column;
mod fault;
mod grid;
mod limits;
mod mangled;
mod number;
mod outcome;
mod row;
mod sheet;
mod skipped;
mod unit;
mod workbook;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use clawfleet_language::Message;
pub use column::Column;
pub use fault::{Cause, Fault};
pub use limits::{MAX_COLUMNS, MAX_FILE_BYTES, MAX_ROWS};
pub use outcome::{FieldChange, Imported, ImportedCabinet, ImportedSite, Outcome};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use sheet::{Sheet, read};
pub use skipped::{SkipReason, SkippedRow};

use crate::store::db::Tx;
use crate::{Actor, Error, Hub, Operation, Result, Role, Route};

/// Adds and changes cabinets and sites from a CSV or `.xlsx` file. Its columns are `id`, `name`, `site`, `tags`, `prize`,
/// `prize cost`, `currency`, and for the site `time zone`, `commission` and `rent`. Nothing is ever removed.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Import {
    /// Up to 4 MiB and 20,000 rows, in base64.
    pub file: String,
    /// Such as `gbk`, `big5` or `windows-1252`, for a file that is not Unicode. It is detected unless given.
    pub encoding: Option<String>,
    #[serde(skip)]
    sheet: Option<Box<Sheet>>,
}

impl Import {
    pub fn new(file: &[u8], encoding: Option<String>) -> Self {
        Self::from_base64(BASE64_STANDARD.encode(file), encoding)
    }

    pub fn from_base64(file: String, encoding: Option<String>) -> Self {
        Self { file, encoding, sheet: None }
    }

    pub fn bytes(&self) -> Result<Vec<u8>> {
        BASE64_STANDARD
            .decode(&self.file)
            .map_err(|_| Error::invalid("file", Message::untranslated("the file is not in base64")))
    }

    /// Reads the file now, and keeps the result so that running the import does not read it again. Returns what is
    /// wrong with the file, which is nothing if it can be imported.
    pub fn check_file(&mut self) -> Result<Vec<Fault>> {
        let sheet = read(&self.bytes()?, self.encoding.as_deref());
        Ok(sheet.map(|sheet| self.sheet = Some(sheet.into())).err().unwrap_or_default())
    }

    fn take_sheet(&mut self) -> Result<Box<Sheet>> {
        let faults = if self.sheet.is_none() { self.check_file()? } else { Vec::new() };
        self.sheet.take().ok_or_else(|| fault::refusal(&faults))
    }
}

impl Operation for Import {
    type Output = Imported;
    const ROUTE: Route = Route::post("/import", Role::Manager);
    const UNAUDITED: &[&str] = &["file"];
    const MAX_BYTES: usize = MAX_FILE_BYTES / 3 * 4 + 4096;

    fn prepare(&mut self) -> Result<()> {
        self.take_sheet().map(|sheet| self.sheet = Some(sheet))
    }

    fn run(mut self, tx: &mut Tx, by: &Actor, hub: &Hub) -> Result<Imported> {
        by.require_whole_fleet("importing")?;
        apply::run(tx, by, hub, *self.take_sheet()?)
    }
}
