//! What the fleet has earned. Ingest sums the entries as they arrive, so no report reads them again.
//!
//! - [`figures`] says what is summed. [`history`] keeps where a cabinet stood and what its prizes cost at the time, and
//!   sums again when that is corrected.
//! - `report` sums any days by period, site or cabinet.
//! - `timeline` lists one cabinet's entries, and `dating` gives their times.
//! - `export` writes files for spreadsheets and vending back offices.

mod dating;
mod export;
pub mod figures;
pub mod history;
mod report;
mod timeline;

pub use dating::Timing;
pub(crate) use dating::{EntryFilter, EntryTimes};
pub use export::{Download, ExportEvaDts, ExportReport, Sheet};
pub(super) use export::{only_if, percent};
pub use history::BackdateMove;
pub use report::{GetReport, Grouping, Report, ReportRow, ReportSort, Total};
pub use timeline::{GetTimeline, Moment, Timeline};
