//! What each site and each owner is owed for a month.
//!
//! A closed month's statements are stored and never change. The hub also keeps the figures that they were made from.
//! When those figures change, it works the month out again, and the difference is an adjustment line in the next open
//! month.
//!
//! - `terms`: a site's share and rent. `statement`: one statement, and the steps of its sum.
//! - `basis`: the figures of one statement, and the arithmetic. `gather`: reading those figures.
//! - `periods`: the days on which a site or an owner had a cabinet. `unreported`: cabinets whose entries may be incomplete.
//! - `open`: the statements of a month that is not closed. `closing`: freezing them, and the "paid" mark.
//! - `list`: choosing the statements that somebody asks for. `files`: CSV and `.xlsx`.

mod basis;
mod closing;
mod files;
mod gather;
mod list;
mod open;
mod periods;
mod statement;
mod terms;
mod unreported;

pub use closing::{CloseMonth, ClosedMonth, GetMonth, MarkPaid, Month};
pub use files::{ExportStatements, ExportStatementsXlsx, Workbook};
pub use list::ListStatements;
pub use statement::{AdjustmentLine, Cause, Deduction, Paid, Statement, StatementLine, Step};
pub(crate) use terms::waive_rent_while_archived;
pub use terms::{Commission, SetCommission, basis_points, commissions, terms_in};
