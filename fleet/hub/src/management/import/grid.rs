//! From a file's bytes to rows of cells under headings.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};

use super::fault::{Cause, Fault};
use super::limits::{MAX_COLUMNS, MAX_FILE_BYTES, MAX_ROWS};
use super::row::Row;
use super::workbook::{self, MAGIC};
use crate::text;

/// How far down the headings are looked for.
const MAX_TITLE_ROWS: usize = 50;

#[derive(Debug)]
pub struct Grid {
    pub encoding: &'static str,
    pub is_guessed: bool,
    /// A comma in a number is never a decimal sign.
    pub commas_group: bool,
    /// The rows above the headings.
    pub titles: Vec<Row>,
    pub headings: Row,
    pub rows: Vec<Row>,
    /// A workbook's sheets that were not read.
    pub other_sheets: Vec<String>,
}

pub fn read(bytes: &[u8], label: Option<&str>) -> Result<Grid, Fault> {
    if bytes.len() > MAX_FILE_BYTES {
        return Err(Cause::TooLarge.at(None));
    }
    if bytes.starts_with(MAGIC) {
        let mut sheets = workbook::read(bytes).map_err(|cause| cause.at(None))?;
        let (sheet, headings) =
            best(sheets.iter().map(|(_, rows)| rows.iter().cloned())).ok_or(Cause::NoHeadings.at(None))?;
        let grid = under_headings(sheets.remove(sheet).1.into_iter(), headings)?;
        return Ok(Grid { other_sheets: sheets.into_iter().map(|(name, _)| name).collect(), ..grid });
    }
    let unreadable = |label: &str| Cause::Encoding(text::detail(label)).at(None);
    let named =
        label.map(|label| Encoding::for_label(label.as_bytes()).ok_or_else(|| unreadable(label))).transpose()?;
    let (text, encoding, is_damaged) = named.unwrap_or_else(|| guess(bytes)).decode(bytes);
    if text.contains('\0') {
        return Err(Cause::NotText.at(None));
    } else if is_damaged {
        return Err(unreadable(encoding.name()));
    }
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let separators = separators(&text);
    let (place, headings) = best(separators.iter().map(|it| rows(&text, *it))).ok_or(Cause::NoHeadings.at(None))?;
    let grid = under_headings(rows(&text, separators[place]), headings)?;
    let is_guessed = named.is_none() && encoding.output_encoding() != UTF_8;
    Ok(Grid { encoding: encoding.name(), is_guessed, commas_group: separators[place] == b',', ..grid })
}

fn guess(bytes: &[u8]) -> &'static Encoding {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    detector.guess(None, Utf8Detection::Allow)
}

/// The table that has the best headings, and the place of that row in it. The first of equal ones wins.
fn best(tables: impl Iterator<Item = impl Iterator<Item = Row>>) -> Option<(usize, usize)> {
    let fits = tables.enumerate().flat_map(|(table, rows)| {
        rows.take(MAX_TITLE_ROWS).enumerate().filter_map(move |(place, row)| Some((row.fit()?, table, place)))
    });
    fits.min_by_key(|(fit, ..)| std::cmp::Reverse(*fit)).map(|(_, table, place)| (table, place))
}

/// `place` is the index of the row of headings among `rows`.
fn under_headings(rows: impl Iterator<Item = Row>, place: usize) -> Result<Grid, Fault> {
    let mut titles: Vec<_> = rows.take(MAX_TITLE_ROWS + MAX_ROWS + 1).collect();

    let rows = titles.split_off(place + 1);
    let headings = titles.remove(place);
    if rows.len() > MAX_ROWS {
        return Err(Cause::TooLarge.at(None));
    }
    for row in [&headings].into_iter().chain(&rows) {
        if row.has_open_quote {
            return Err(Cause::OpenQuote.at(row.number));
        } else if row.cells.len() > MAX_COLUMNS {
            return Err(Cause::TooWide.at(row.number));
        }
    }
    let other_sheets = Vec::new();
    Ok(Grid { encoding: UTF_8.name(), is_guessed: false, commas_group: true, titles, headings, rows, other_sheets })
}

/// Excel's first line `sep=;` settles it.
fn separators(text: &str) -> Vec<u8> {
    match text.lines().next().unwrap_or_default().trim_matches('"').as_bytes() {
        [b's', b'e', b'p', b'=', separator] => vec![*separator],
        _ => b",;\t|".to_vec(),
    }
}

/// The rows that are not blank.
fn rows(text: &str, separator: u8) -> impl Iterator<Item = Row> {
    let mut reader =
        csv::ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes());
    let (mut record, mut start, mut number) = (csv::StringRecord::new(), 0, 0);
    let next = move || {
        reader.read_record(&mut record).ok().filter(|is_read| *is_read)?;
        let end = usize::try_from(reader.position().byte()).ok()?;
        let raw = text.get(std::mem::replace(&mut start, end)..end)?;
        // The reader passes over empty lines, which a spreadsheet numbers.
        number += 1 + raw.bytes().take_while(|byte| *byte == b'\n').count();
        let has_open_quote = record.iter().any(|cell| cell.contains('\n')) && raw.matches('"').count() % 2 == 1;
        Some(Row { has_open_quote, ..Row::new(number, record.iter()) })
    };
    std::iter::from_fn(next).filter(|row| !row.cells.is_empty())
}
