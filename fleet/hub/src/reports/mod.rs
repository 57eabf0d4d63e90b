//! What the fleet has earned. Entries are summed as they are taken in, so no report reads them again.
//!
//! Keeping the sums:
//! - `figures`: what is summed. `clock`: when an entry happened. `rollup`: ingest's part.
//! - `history`: where a cabinet stood and what its prizes cost at the time, and summing again when that is corrected.
//!
//! Reading them:
//! - `overview`: today. `report`: any days, by period, site or cabinet. `commission`: what sites are owed.
//! - `timeline`: one cabinet's entries, with `dating` for their times. `export`: files for spreadsheets and vending back offices.

mod clock;
mod commission;
mod dating;
mod export;
mod figures;
pub(crate) mod history;
mod overview;
mod report;
mod rollup;
mod timeline;

pub(crate) use commission::waive_rent_while_archived;
pub use commission::{Commission, ListStatements, SetCommission, Statement, basis_points, commissions, terms_in};
pub use dating::Timing;
pub(crate) use dating::{Dater, EntryFilter};
pub use export::{Download, ExportEvaDts, ExportReport, ExportStatements, Sheet};
pub use figures::Figures;
pub(crate) use figures::sums_in_sight;
pub use history::BackdateMove;
pub use overview::{Comparison, Counts, Earnings, GetOverview, Glance, Overview, OverviewSort, Show};
pub use report::{GetReport, Grouping, Report, ReportRow, ReportSort, Total};
pub(crate) use rollup::Rollup;
pub use rollup::Tally;
pub use timeline::{GetTimeline, Moment, Timeline};
