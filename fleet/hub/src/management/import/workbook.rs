//! From an `.xlsx` file to rows of cells, each as the spreadsheet shows it.

use std::collections::BTreeMap;
use std::io::{self, Cursor, Read};

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx, XlsxError};

use super::fault::Cause;
use super::limits::{MAX_COLUMNS, MAX_FILE_BYTES};
use super::row::Row;
use super::unit;
use crate::text;

/// How a zip file begins.
pub const MAGIC: &[u8] = b"PK\x03\x04";
/// Of all its files once they are unpacked. 20,000 rows of 20 columns take about 20 MiB.
const MAX_UNPACKED_BYTES: u64 = 64 << 20;
/// Of the text in its cells, and of the places that they take. One stored text can fill any number of cells.
const MAX_TEXT_BYTES: usize = 16 * MAX_FILE_BYTES;
const MAX_SHEETS: usize = 100;
const MAX_FORMAT_CHARS: usize = 255;

/// The visible sheets, each with its name and its rows that are not blank.
pub fn read(bytes: &[u8]) -> Result<Vec<(String, Vec<Row>)>, Cause> {
    if unpacked_bytes(bytes).map_err(|_| Cause::NotText)? > MAX_UNPACKED_BYTES {
        return Err(Cause::TooLarge);
    }
    let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(|_| Cause::NotText)?;
    let shown = workbook.sheets_metadata().iter();
    let shown = shown.filter(|sheet| sheet.visible == SheetVisible::Visible && sheet.typ == SheetType::WorkSheet);
    let names: Vec<_> = shown.map(|sheet| sheet.name.clone()).take(MAX_SHEETS).collect();
    let mut room = MAX_TEXT_BYTES;
    names.into_iter().map(|name| Ok((text::detail(&name), rows(&mut workbook, &name, &mut room)?))).collect()
}

/// The sizes that a zip file states can be false, so its files are unpacked to count.
fn unpacked_bytes(bytes: &[u8]) -> io::Result<u64> {
    let (mut archive, mut total) = (zip::ZipArchive::new(Cursor::new(bytes))?, 0);
    for index in 0..archive.len() {
        let room = (MAX_UNPACKED_BYTES + 1).saturating_sub(total);
        total += io::copy(&mut archive.by_index(index)?.take(room), &mut io::sink())?;
    }
    Ok(total)
}

fn rows(workbook: &mut Xlsx<Cursor<&[u8]>>, sheet: &str, room: &mut usize) -> Result<Vec<Row>, Cause> {
    let damaged = |_: XlsxError| Cause::NotText;
    let merged = workbook.merge_cells_by_sheet_name(sheet).map_err(damaged)?;
    let (mut cells, mut rows) =
        (workbook.worksheet_cells_reader(sheet).map_err(damaged)?, BTreeMap::<_, Vec<_>>::new());
    while let Some((cell, style)) = cells.next_cell_with_style_id().map_err(damaged)? {
        let format = cells.styles().get(style).and_then(|style| style.number_format.as_ref());
        let text = shown(cell.get_value(), format.map_or("", |format| &format.format_code));
        if text.is_empty() {
            continue;
        }
        let (row, column) = cell.get_position();
        let (row, column) = (rows.entry(row as usize + 1).or_default(), (column as usize).min(MAX_COLUMNS));
        let added = (column + 1).saturating_sub(row.len());
        *room = room.checked_sub(text.len() + added * size_of::<String>()).ok_or(Cause::TooLarge)?;
        row.resize(row.len() + added, String::new());
        row[column] = text;
    }
    // A cell that is merged down a column, such as one site for several cabinets, holds for each of those rows.
    for area in merged.iter().filter(|area| area.start.0 < area.end.0) {
        let (top, column) = (area.start.0 as usize + 1, area.start.1 as usize);
        let Some(text) = rows.get(&top).and_then(|row| row.get(column)).cloned() else { continue };
        for row in rows.range_mut(top + 1..=area.end.0 as usize + 1).map(|(_, row)| row) {
            *room = room.checked_sub(text.len() + (column + 1) * size_of::<String>()).ok_or(Cause::TooLarge)?;
            row.resize(row.len().max(column + 1), String::new());
            row[column].clone_from(&text);
        }
    }
    let rows = rows.into_iter().map(|(number, cells)| Row::new(number, cells.iter().map(String::as_str)));
    Ok(rows.filter(|row| !row.cells.is_empty()).collect())
}

fn shown(value: &DataRef, format: &str) -> String {
    match value {
        DataRef::Empty => String::new(),
        DataRef::Int(number) => number.to_string(),
        DataRef::Float(number) => number_shown(*number, format),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text.clone(),
        DataRef::SharedString(text) => (*text).to_owned(),
        DataRef::Bool(truth) => truth.to_string().to_uppercase(),
        // No column takes a date, so this is text such as `3-7` that the spreadsheet has taken for one.
        DataRef::DateTime(_) => "#DATE!".to_owned(),
        DataRef::Error(error) => error.to_string(),
    }
}

/// A workbook has only floats. The number becomes text here, with the text of its format, such as a currency, around it.
fn number_shown(number: f64, format: &str) -> String {
    let NumberFormat { before, pattern, inside, after } = NumberFormat::read(format);
    let (number, percent) = if pattern.contains('%') { (number * 100.0, "%") } else { (number, "") };
    // A spreadsheet keeps 15 digits.
    let exact = format!("{number:.14e}").parse::<f64>().unwrap_or(number).to_string();
    let places = pattern.split_once('.').map(|(_, fraction)| fraction.matches(['0', '#']).count());
    let digits = match (exact.split_once('.'), places) {
        // The result of a division is taken as it is shown. A typed amount is never rounded.
        (Some((_, fraction)), Some(places)) if fraction.len() > 4 => format!("{number:.places$}"),
        (None, _) if pattern.bytes().all(|byte| byte == b'0') => {
            let mut digits = format!("{exact:0>width$}", width = pattern.len());
            let surplus = digits.len() - pattern.len();
            inside.iter().rev().for_each(|(place, text)| digits.insert_str(surplus + place, text));
            digits
        }
        _ => exact,
    };
    format!("{before}{digits}{percent}{after}")
}

/// The part of a number format that is for positive numbers. For example, `[$USD] #,##0;-0` has `USD` before the
/// pattern `#,##0`.
#[derive(Default)]
struct NumberFormat {
    before: String,
    pattern: String,
    /// Text between digits, such as the dash of `00-00`, each with its place in the pattern.
    inside: Vec<(usize, String)>,
    after: String,
}

impl NumberFormat {
    fn read(format: &str) -> Self {
        let mut parts = Self::default();
        let mut letters = format.chars().take(MAX_FORMAT_CHARS);
        while let Some(letter) = letters.next().filter(|letter| *letter != ';') {
            let text: String = match letter {
                '"' => letters.by_ref().take_while(|letter| *letter != '"').collect(),
                '\\' => letters.next().into_iter().collect(),
                // These two only pad the cell with the next letter.
                '_' | '*' => letters.next().map(|_| String::new()).unwrap_or_default(),
                '[' => {
                    let inside: String = letters.by_ref().take_while(|letter| *letter != ']').collect();
                    inside.strip_prefix('$').and_then(|sign| sign.split('-').next()).unwrap_or_default().to_owned()
                }
                '0' | '#' | '?' | '.' | ',' | '%' => {
                    parts.inside.push((parts.pattern.len(), std::mem::take(&mut parts.after)));
                    parts.pattern.push(letter);
                    continue;
                }
                '-' if !parts.pattern.is_empty() => letter.into(),
                _ if unit::is_sign(letter) => letter.into(),
                _ => continue,
            };
            *(if parts.pattern.is_empty() { &mut parts.before } else { &mut parts.after }) += &text;
        }
        parts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_shown_with_the_text_of_its_format() {
        for (number, format, expected) in [
            (1007.0, r"00\-00", "10-07"),
            (12345.0, "000-000", "012-345"),
            (123_456.0, r#""M"0"."00"#, "M1234.56"),
            (12.5, r##"#\ ##0.00\ "zł""##, "12.5 zł"),
            (12.5, "[$R$-416]#,##0.00", "R$12.5"),
        ] {
            assert_eq!(number_shown(number, format), expected, "{format}");
        }
    }
}
