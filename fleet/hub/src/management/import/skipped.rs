//! Rows that are neither a cabinet nor a site. The answer lists each of them.

use clawfleet_protocol::topic::Name;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::column::Column;
use super::row::Row;
use super::unit;
use crate::text;

#[rustfmt::skip]
const TOTALS: [&str; 15] = [
    "total", "totals", "grandtotal", "subtotal", "subtotals", "sum", "合计", "合計", "总计", "總計", "小计", "小計", "汇总", "匯總", "加總",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SkipReason {
    /// It is above the headings.
    Title,
    /// It repeats the headings.
    Headings,
    Total,
    Comment,
    /// It has nothing in any column that the hub reads.
    Empty,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SkippedRow {
    /// As a spreadsheet numbers it.
    pub row: usize,
    pub reason: SkipReason,
    /// The start of the row.
    pub text: String,
}

impl SkippedRow {
    pub(super) fn new(row: &Row, reason: SkipReason) -> Self {
        let filled: Vec<_> = row.cells.iter().filter(|cell| !cell.is_empty()).take(8).map(String::as_str).collect();
        Self { row: row.number, reason, text: text::lines(&filled.join(", "), 80) }
    }
}

/// Whether a cell says that its row is a total, as `Subtotal:`, `Total (GBP)` and `Total rent` do. A spreadsheet also
/// writes `Harbour Mall Total`.
fn says_total(cell: &str) -> bool {
    let cell = cell.split(['(', '（']).next().unwrap_or_default().trim().to_lowercase();
    let is_total = |text: &str| TOTALS.contains(&text.replace([' ', '-', '_', ':', '：'], "").as_str());
    let names_a_column = |text: &str| {
        Column::headed(text.trim_end_matches([':', 's'])).is_some() || unit::only(&text.to_uppercase()).is_some()
    };
    // `Dim Sum` is a name.
    is_total(&cell)
        || cell.rsplit_once(' ').is_some_and(|(_, last)| last != "sum" && is_total(last))
        || cell.split_once(' ').is_some_and(|(first, rest)| is_total(first) && names_a_column(rest))
}

/// Why a row is to be skipped, if it is. `id` is its cell in that column, if the file has the column. `counts` are the
/// cabinets above it: in all, and since the last total.
pub(super) fn reason(row: &Row, headings: &Row, id: Option<&str>, counts: [usize; 2]) -> Option<SkipReason> {
    let first = row.cells.iter().find(|cell| !cell.is_empty())?;
    let is_total = match id {
        None | Some("") => says_total(first),
        // A row with an id is a cabinet, even at a site named Total; unless the "id" is the number of cabinets above.
        Some(id) => {
            let is_count = counts.iter().any(|count| *count > 0 && count.to_string() == id);
            says_total(id) || (says_total(first) && (is_count || id.parse::<Name>().is_err()))
        }
    };
    if row.cells == headings.cells {
        Some(SkipReason::Headings)
    } else if row.cells.len() == 1 && first.starts_with("# ") {
        Some(SkipReason::Comment)
    } else {
        is_total.then_some(SkipReason::Total)
    }
}
