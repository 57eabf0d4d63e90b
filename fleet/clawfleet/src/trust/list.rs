//! A list of cabinets to enroll: one id a line, or a spreadsheet's CSV with a column of them.

use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use clawfleet_protocol::text::excerpt;
use clawfleet_protocol::topic::Name;

/// Far more than the largest fleet needs.
const MAX_BYTES: u64 = 16 << 20;
const ID_HEADINGS: [&str; 5] = ["id", "cabinetid", "machineid", "cabinet", "machine"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    pub id: Name,
    pub name: Option<String>,
    pub site: Option<String>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct List {
    pub rows: Vec<Row>,
    /// The headings of the columns that mean nothing here.
    pub ignored: Vec<String>,
}

/// Its line's number, and its cells.
type Record = (u64, Vec<String>);

pub fn read(path: &Path) -> Result<List> {
    parse(&cabinetd::text::read(path, MAX_BYTES)?).map_err(|error| anyhow!("{}:{error}", path.display()))
}

/// An error starts with its line.
fn parse(text: &str) -> Result<List> {
    let mut readings = [b',', b';', b'\t', b'|'].map(|delimiter| records(text, delimiter));
    // The delimiter is the one that splits the row of headings the most.
    let with_headings = readings.iter().rev().filter_map(|records| {
        let has_ids = |(_, cells): &Record| column(cells, &ID_HEADINGS).is_some();
        let start = records.iter().position(has_ids).filter(|&start| is_title(&records[..start]))?;
        records[start..].split_first()
    });
    let Some(((line, headings), body)) = with_headings.max_by_key(|((_, headings), _)| headings.len()) else {
        // Spreadsheets end a row with delimiters for its empty cells.
        readings.sort_by_key(|records| records.iter().flat_map(|(_, cells)| cells).map(String::len).sum::<usize>());
        return bare(&readings[0]);
    };
    let columns = [&ID_HEADINGS[..], &["name"], &["site"]].map(|names| column(headings, names));
    for heading in columns.iter().flatten().map(|&index| fold(&headings[index])) {
        let count = headings.iter().filter(|other| fold(other) == heading).count();
        ensure!(count == 1, "{line}: {count} columns are headed {heading:?}");
    }
    let row = |(line, cells): &Record| {
        let is_long = cells.iter().skip(headings.len()).any(|cell| !cell.is_empty());
        ensure!(!is_long, "{line}: this row has more cells than there are headings");
        let [id, name, site] = columns.map(|index| cells.get(index?).filter(|cell| !cell.is_empty()).cloned());
        Ok(Row { id: cabinet(*line, &id.ok_or_else(|| anyhow!("{line}: this row has no id"))?)?, name, site })
    };
    // Two lists that were joined have their headings twice.
    let rows = body.iter().filter(|(_, cells)| cells != headings).map(row).collect::<Result<Vec<_>>>()?;
    ensure!(!rows.is_empty(), "{line}: there is no cabinet under these headings");
    let others = headings.iter().enumerate().filter(|(index, _)| !columns.contains(&Some(*index)));
    Ok(List { rows, ignored: others.map(|(_, heading)| heading.clone()).filter(|name| !name.is_empty()).collect() })
}

/// Whether the rows above the headings can be passed over. Two or more that are all ids are more likely cabinets.
fn is_title(above: &[Record]) -> bool {
    let is_id = |(_, cells): &Record| {
        let mut filled = cells.iter().filter(|cell| !cell.is_empty());
        let id = filled.next().filter(|id| id.parse::<Name>().is_ok() && id.contains(|c: char| c.is_ascii_digit()));
        id.is_some() && filled.next().is_none()
    };
    above.is_empty() || !above.iter().all(is_id)
}

fn bare(records: &[Record]) -> Result<List> {
    ensure!(!records.is_empty(), "1: there is no cabinet in it");
    let row = |(line, cells): &Record| match cells.iter().filter(|cell| !cell.is_empty()).collect::<Vec<_>>()[..] {
        [id] if ID_HEADINGS.contains(&&*fold(id)) => bail!("{line}: {id:?} looks like a heading, but has ids above it"),
        [id] => Ok(Row { id: cabinet(*line, id)?, name: None, site: None }),
        _ => bail!("{line}: write one id on each line, or head the column of ids \"id\""),
    };
    Ok(List { rows: records.iter().map(row).collect::<Result<_>>()?, ignored: Vec::new() })
}

fn cabinet(line: u64, id: &str) -> Result<Name> {
    let is_sum = ["total", "totals", "sum"].contains(&&*fold(id));
    ensure!(!is_sum, "{line}: {:?} looks like a row of totals; remove it", excerpt(id));
    id.parse().map_err(|why| anyhow!("{line}: {why}"))
}

/// Without empty rows and comments.
fn records(text: &str, delimiter: u8) -> Vec<Record> {
    let mut builder = csv::ReaderBuilder::new();
    let reader = builder.has_headers(false).flexible(true).delimiter(delimiter).from_reader(text.as_bytes());
    let record = |record: csv::StringRecord| {
        // A record's position is before the empty lines that precede it.
        let line = record.position().map_or(0, |at| {
            at.line() + text.bytes().skip(at.byte() as usize).take_while(|&byte| byte == b'\n').count() as u64
        });
        (line, record.iter().map(|cell| cell.trim().to_owned()).collect::<Vec<_>>())
    };
    let is_wanted = |(_, cells): &Record| {
        let is_comment = cells.first().is_some_and(|cell| cell.starts_with('#') && cell != "#");
        !is_comment && cells.iter().any(|cell| !cell.is_empty())
    };
    // Text in memory with rows of any length has no way to fail.
    reader.into_records().flatten().map(record).filter(is_wanted).collect()
}

/// The first of `names` that heads a column.
fn column(headings: &[String], names: &[&str]) -> Option<usize> {
    names.iter().find_map(|name| headings.iter().position(|heading| fold(heading) == *name))
}

fn fold(heading: &str) -> String {
    heading.to_lowercase().replace([' ', '_', '-'], "")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ids(text: &str) -> Result<String, String> {
        let list = parse(text).map_err(|error| error.to_string())?;
        Ok(list.rows.iter().map(|row| row.id.as_str()).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn a_list_reads_the_same_however_it_was_saved() {
        for text in [
            "a-1\n007",
            "# new in May\n\n  a-1 \n\"007\"\n\n",
            "a-1;;\n007;;\n;;\n",
            "ID\na-1\n007\n",
            "New cabinets\n\nCabinet ID\na-1\nCabinet ID\n007\n",
            "sep=;\nsite;id\n\"Mall; east\";a-1\nPier, north;007\n",
            "#\tMachine\tNotes\n1\ta-1\tx\n2\t007\n",
        ] {
            assert_eq!(ids(text).as_deref(), Ok("a-1 007"), "{text:?}");
        }
    }

    #[test]
    fn names_and_sites_are_taken_and_other_columns_are_named() {
        let row = Row { id: "a".parse().unwrap(), name: Some("娃娃機".to_owned()), site: None };
        let list = List { rows: vec![row], ignored: vec!["Rules".to_owned()] };
        assert_eq!(parse("Name,id,Site,Rules\n娃娃機,a,,japan\n").unwrap(), list);
    }

    #[test]
    fn what_cannot_be_told_for_sure_is_refused_at_its_line() {
        for (text, error) in [
            ("", "1: there is no cabinet"),
            ("id\n", "1: there is no cabinet"),
            ("a-1,Mall\n", "1: write one id"),
            ("a-1\n\n\n@office\n", "4: \"@office\" cannot be a name"),
            ("a-1\nid\na-2\n", "2: \"id\" looks like a heading"),
            ("id,site\n,Mall\n", "2: this row has no id"),
            ("id,site\na,Mall, east\n", "2: this row has more cells"),
            ("id,ID\na,b\n", "1: 2 columns"),
            ("id,price\na,1\nTotal,1\n", "3: \"Total\" looks like a row of totals"),
        ] {
            assert!(ids(text).is_err_and(|found| found.starts_with(error)), "{text:?}: {:?}", ids(text));
        }
    }
}
