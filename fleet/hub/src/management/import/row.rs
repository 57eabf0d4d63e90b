//! One row of cells, from a text file or a workbook.

use super::column::Column;
use super::limits::MAX_COLUMNS;

#[derive(Clone, Debug)]
pub struct Row {
    pub number: usize,
    /// With runs of white space as one space, and none at the ends.
    pub cells: Vec<String>,
    pub(super) has_open_quote: bool,
}

impl Row {
    /// Cells beyond the most are dropped, except for one, which is enough to refuse the row.
    pub fn new<'a>(number: usize, cells: impl DoubleEndedIterator<Item = &'a str>) -> Self {
        let filled: Vec<_> = cells.rev().skip_while(|cell| cell.trim().is_empty()).collect();
        let mut cells: Vec<_> = filled.iter().rev().take(MAX_COLUMNS + 1).map(|cell| tidy(cell)).collect();
        if cells.len() <= MAX_COLUMNS {
            cells.truncate(cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1));
        }
        Self { number, cells, has_open_quote: false }
    }

    /// How well it would serve as the headings, if at all.
    pub(super) fn fit(&self) -> Option<(usize, usize)> {
        let columns: Vec<_> = self.cells.iter().filter_map(|cell| Column::headed(cell)).collect();
        (columns.contains(&Column::Id) || columns.contains(&Column::Site)).then_some((columns.len(), self.cells.len()))
    }
}

fn tidy(cell: &str) -> String {
    let cell = cell.replace(['\u{feff}', '\u{200b}', '\u{1a}'], "").split_whitespace().collect::<Vec<_>>().join(" ");
    // `="007"` and `'=x` are how a cell is kept from being taken for a number or a formula.
    let quoted = cell.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"'));
    let escaped = cell.strip_prefix('\'').filter(|rest| rest.starts_with(['=', '+', '-', '@']));
    quoted.or(escaped).unwrap_or(&cell).to_owned()
}
