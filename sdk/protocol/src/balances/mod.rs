//! The counts and amounts that both the books and events hold. The public paths to them are in `books` and `event`.

pub mod credit;
pub mod guarantee;
pub mod inheritance;
pub mod totals;
