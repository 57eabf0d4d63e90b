//! From cells to cabinets and sites. Nothing here needs the database.

use std::collections::{BTreeMap, HashMap};

use clawfleet_protocol::text::excerpt;
use clawfleet_protocol::topic::Name;

use super::column::Column;
use super::fault::{self, Cause, Fault, MAX_FAULTS};
use super::grid::{self, Grid};
use super::number::{self, Number, NumberError};
use super::row::Row;
use super::skipped::{self, SkipReason, SkippedRow};
use super::unit;
use crate::accounting::statements;
use crate::registry::calendar;
use crate::store::names::{self, Spellings};
use crate::{Result, text};

/// What people put in a cell that they have nothing for.
/// Those with `#` are `#N/A` in the languages of spreadsheets.
const BLANKS: [&str; 12] = ["-", "–", "—", "n/a", "null", "#n/a", "#nv", "#n/d", "#n/b", "#i/t", "#saknas!", "#н/д"];

/// Whether a cell is what a spreadsheet shows for a formula that has failed, such as `#REF!`, in any language.
fn is_formula_error(cell: &str) -> bool {
    let is_named = cell.starts_with('#') && cell.ends_with(['!', '?']) && !cell.contains(char::is_lowercase);
    (is_named || cell.starts_with("###") || cell.starts_with("Err:5")) && !cell.contains(' ')
}

/// A cell that has been checked. Only an amount has more than its text.
type Cell = Number;

/// All that the file says of one cabinet or one site. Values have been checked, and numbers are plain.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Line {
    /// The first that names it.
    pub row: usize,
    /// Each with the row that gave it.
    values: BTreeMap<Column, (Cell, usize)>,
}

impl Line {
    pub fn get(&self, column: Column) -> Option<&str> {
        self.number(column).map(|cell| cell.plain.as_str())
    }

    pub fn number(&self, column: Column) -> Option<&Number> {
        self.values.get(&column).map(|(cell, _)| cell)
    }

    pub fn text(&self, column: Column) -> String {
        self.get(column).unwrap_or_default().to_owned()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sheet {
    pub encoding: &'static str,
    pub is_guessed: bool,
    pub ignored: Vec<String>,
    pub skipped: Vec<SkippedRow>,
    pub other_sheets: Vec<String>,
    pub(super) cabinets: Vec<Line>,
    pub(super) sites: Vec<Line>,
}

/// Lines in the order of the file, each gathered from the rows that have one value in `key`.
#[derive(Default)]
struct Lines {
    all: Vec<Line>,
    places: HashMap<String, usize>,
}

impl Lines {
    fn add(&mut self, row: usize, key: &str, values: impl Iterator<Item = (Column, Cell)>) -> Result<(), Cause> {
        let place = *self.places.entry(key.to_owned()).or_insert(self.all.len());
        if place == self.all.len() {
            self.all.push(Line { row, ..Line::default() });
        }
        for (column, cell) in values {
            let (first, other) = self.all[place].values.entry(column).or_insert((cell.clone(), row));
            let is_respelled =
                matches!(column, Column::Site | Column::Tags) && names::fold(&first.plain) == names::fold(&cell.plain);
            let currencies = [&first.unit, &cell.unit].map(|it| it.as_deref().and_then(unit::only));
            if (first.plain != cell.plain && !is_respelled)
                || matches!(currencies, [Some(one), Some(two)] if one != two)
            {
                return Err(Cause::Contradicts { of: key.to_owned(), column, other: *other });
            }
            first.unit = first.unit.take().or(cell.unit);
        }
        Ok(())
    }
}

/// Gives each line the stored spelling of its `key`, and joins the lines that then have the same one.
pub(super) fn respell(lines: Vec<Line>, key: Column, spellings: &mut Spellings) -> Result<Vec<Line>> {
    let mut joined = Lines::default();
    for Line { row, mut values } in lines {
        let Some((cell, _)) = values.get_mut(&key) else { continue };
        cell.plain = spellings.find_or_add(&cell.plain).map_err(|error| fault::in_row(row, error))?;
        let name = cell.plain.clone();
        let added = joined.add(row, &name, values.into_iter().map(|(column, (cell, _))| (column, cell)));
        added.map_err(|cause| fault::refusal(&[cause.at(row)]))?;
    }
    Ok(joined.all)
}

/// The file's cabinets and sites, or the first 20 things that are wrong with it.
pub fn read(bytes: &[u8], encoding: Option<&str>) -> Result<Sheet, Vec<Fault>> {
    let grid = grid::read(bytes, encoding).map_err(|fault| vec![fault])?;
    let columns: Vec<_> = grid.headings.cells.iter().map(|heading| Column::headed(heading)).collect();
    let mut known: Vec<_> = columns.iter().flatten().copied().collect();
    known.sort();
    if let Some(twice) = known.windows(2).find(|pair| pair[0] == pair[1]) {
        return Err(vec![Cause::ColumnTwice(twice[0]).at(grid.headings.number)]);
    }
    let (mut cabinets, mut sites, mut faults) = (Lines::default(), Lines::default(), Vec::new());
    let mut skipped: Vec<_> = grid.titles.iter().map(|row| SkippedRow::new(row, SkipReason::Title)).collect();
    let (id_place, mut at_last_total) = (columns.iter().position(|column| *column == Some(Column::Id)), 0);
    for row in &grid.rows {
        let id = id_place.map(|place| row.cells.get(place).map_or("", String::as_str));
        let counts = [cabinets.all.len(), cabinets.all.len() - at_last_total];
        if let Some(reason) = skipped::reason(row, &grid.headings, id, counts) {
            at_last_total = if reason == SkipReason::Total { cabinets.all.len() } else { at_last_total };
            skipped.push(SkippedRow::new(row, reason));
            continue;
        }
        let taken = values(&grid, &columns, row).and_then(|values| {
            let is_empty = values.keys().all(|column| *column == Column::Currency);
            skipped.extend(is_empty.then(|| SkippedRow::new(row, SkipReason::Empty)));
            sort_out(row.number, &values, &mut cabinets, &mut sites)
        });
        faults.extend(taken.err().map(|cause| cause.at(row.number)));
        if faults.len() == MAX_FAULTS {
            break;
        }
    }
    if faults.is_empty() && cabinets.all.is_empty() && sites.all.is_empty() {
        faults.push(Cause::NoRows.at(None));
    }
    if !faults.is_empty() {
        return Err(faults);
    }
    let unknown =
        grid.headings.cells.iter().zip(&columns).filter(|(heading, column)| column.is_none() && !heading.is_empty());
    let ignored = unknown.map(|(heading, _)| excerpt(heading)).take(100).collect();
    Ok(Sheet {
        encoding: grid.encoding,
        skipped,
        other_sheets: grid.other_sheets.clone(),
        is_guessed: grid.is_guessed,
        ignored,
        cabinets: cabinets.all,
        sites: sites.all,
    })
}

fn values(grid: &Grid, columns: &[Option<Column>], row: &Row) -> Result<BTreeMap<Column, Cell>, Cause> {
    if row.cells.len() > columns.len() {
        return Err(Cause::ExtraCells);
    }
    let cells = row.cells.iter().zip(&grid.headings.cells).zip(columns);
    let given = cells.filter(|((cell, _), _)| !cell.is_empty() && !BLANKS.contains(&cell.to_lowercase().as_str()));
    let known = given.filter_map(|((cell, heading), column)| Some(((*column)?, cell, heading)));
    known.map(|(column, cell, heading)| Ok((column, value(column, cell, heading, grid.commas_group)?))).collect()
}

fn value(column: Column, cell: &str, heading: &str, commas_group: bool) -> Result<Cell, Cause> {
    if is_formula_error(cell) {
        return Err(Cause::CellError(column, excerpt(cell)));
    }
    let number = || {
        number::read(cell, commas_group).map_err(|error| match error {
            NumberError::Malformed => Cause::BadNumber(column, excerpt(cell)),
            NumberError::Ambiguous => Cause::UnsureNumber(column, excerpt(cell)),
        })
    };
    let is_percent = [cell, heading].iter().any(|text| text.contains(['%', '％']));
    let bad_text = |_| Cause::BadText(column);
    let plain = match column {
        Column::Id => cell.parse::<Name>().map(String::from).map_err(|_| Cause::BadId(excerpt(cell))),
        Column::Name | Column::Prize => text::line("", cell).map_err(bad_text),
        Column::Site => text::label("", cell).map_err(bad_text),
        Column::Tags => text::list(cell)
            .iter()
            .try_for_each(|tag| text::label("", tag).map(drop))
            .map(|()| cell.to_owned())
            .map_err(bad_text),
        Column::TimeZone => calendar::zone_name(&cell.replace(' ', "_")).map_err(|_| Cause::BadZone(excerpt(cell))),
        Column::Currency => unit::code(cell).map(String::from).ok_or_else(|| Cause::BadCurrency(excerpt(cell))),
        Column::PrizeCost | Column::Rent => {
            let number = number()?;
            if is_percent {
                return Err(Cause::BadNumber(column, excerpt(cell)));
            }
            return Ok(Number { unit: unit::of_cell(number.unit.clone(), unit::in_heading(heading)), ..number });
        }
        Column::Commission => {
            let Number { plain: number, unit, .. } = number()?;
            if unit.is_some() || (unit::in_heading(heading).is_some() && !is_percent) {
                return Err(Cause::BadNumber(column, excerpt(cell)));
            }
            // A spreadsheet keeps 25% as 0.25, and may save it so.
            if number.starts_with("0.") && !is_percent {
                return Err(Cause::UnsurePercent(excerpt(cell)));
            }
            statements::basis_points(&number).map(|_| number).ok_or_else(|| Cause::BadNumber(column, excerpt(cell)))
        }
    };
    plain.map(|plain| Cell { plain, ..Cell::default() })
}

/// Gives a row's values to its cabinet and to its site.
fn sort_out(row: usize, values: &BTreeMap<Column, Cell>, cabinets: &mut Lines, sites: &mut Lines) -> Result<(), Cause> {
    let those = |wanted: &dyn Fn(Column) -> bool| {
        values
            .iter()
            .filter(|(column, _)| wanted(**column))
            .map(|(column, value)| (*column, value.clone()))
            .collect::<Vec<_>>()
    };
    match values.get(&Column::Id) {
        Some(id) => cabinets.add(row, &id.plain, those(&|column| !column.is_of_site()).into_iter())?,
        None if those(&|column| !column.is_of_site() && !matches!(column, Column::Site | Column::Currency))
            .is_empty() => {}
        None => return Err(Cause::Missing(Column::Id)),
    }
    let has_rent = values.contains_key(&Column::Rent);
    let of_site =
        those(&|column| column.is_of_site() || column == Column::Site || (column == Column::Currency && has_rent));
    match values.get(&Column::Site) {
        Some(site) => sites.add(row, &site.plain, of_site.into_iter()),
        None if of_site.is_empty() => Ok(()),
        None => Err(Cause::Missing(Column::Site)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each cabinet's id, name, site and cost, and then each site's commission.
    fn told(bytes: &[u8]) -> String {
        let sheet = read(bytes, None).unwrap_or_else(|faults| panic!("{faults:?}"));
        let cabinets = sheet.cabinets.iter().flat_map(|line| {
            [Column::Id, Column::Name, Column::Site, Column::PrizeCost].map(|column| line.text(column))
        });
        cabinets.chain(sheet.sites.iter().map(|line| line.text(Column::Commission))).collect::<Vec<_>>().join("|")
    }

    fn refusal(text: &str) -> String {
        fault::refusal(&read(text.as_bytes(), None).unwrap_err()).message
    }

    #[test]
    fn a_table_reads_the_same_however_a_spreadsheet_saved_it() {
        let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
        for file in [
            "id,name,site,prize cost,commission\n007,小熊,中山店,2.50,12.5\n".into(),
            "\u{feff}sep=;\r\nCabinet ID;Name;Site;Cost (EUR);Commission %\r\n=\"007\";小熊;中山店;2,50 €;12,5\r\n;;;;\r\n".into(),
            "Cabinets,,\rRoute 1; May\r\r,ID , Name,Location,Cost,Share,Notes\r,007,小熊,中山店,\"2,5\",12.50%,\"two\nlines\"\r,Total,,,2.5".into(),
            utf16("\u{feff}id\tname\tsite\tcost\tcommission\r\n007\t小熊\t中山店\t2,5\t12,5\r\n"),
            encoding_rs::GBK.encode("机台编号,名称,场地,礼品成本（元）,分成\n007,小熊,中山店,2.5,12.5%\n").0.into(),
            encoding_rs::BIG5.encode("機台編號,名稱,場地,獎品成本,抽成\n007,小熊,中山店,NT$2.5,12.5%\n").0.into(),
        ] {
            assert_eq!(told(&file), "007|小熊|中山店|2.5|12.5", "{}", String::from_utf8_lossy(&file));
        }
    }

    #[test]
    fn a_short_file_in_an_old_encoding_is_read() {
        use encoding_rs::{BIG5, GBK, SHIFT_JIS, WINDOWS_1252};
        for (encoding, headings, name) in [
            (GBK, "编号,名称", "熊"),
            (GBK, "机台,名称", "一号机"),
            (GBK, "编号,名称", "A"),
            (BIG5, "編號,名稱", "熊"),
            (BIG5, "機台,名稱", "一號機"),
            (BIG5, "編號,名稱", "A"),
            (SHIFT_JIS, "id,name", "くまのぬいぐるみ"),
            (WINDOWS_1252, "id,name", "Café München"),
        ] {
            let file = format!("{headings}\na,{name}\n");
            assert_eq!(told(&encoding.encode(&file).0), format!("a|{name}||"), "{}: {file}", encoding.name());
        }
    }

    #[test]
    fn a_workbook_is_read_as_it_is_shown() {
        use rust_xlsxwriter::{Format, Workbook};
        let mut workbook = Workbook::new();
        workbook.add_worksheet().set_name("Notes").unwrap().write(0, 0, "Call Kim").unwrap();
        let cells = workbook.add_worksheet();
        cells.write(0, 1, "Route 1").unwrap().write_row(2, 1, ["ID", "Name", "Site", "Cost", "Commission"]).unwrap();
        cells.write_with_format(3, 1, 7, &Format::new().set_num_format("000")).unwrap();
        cells.write_row(3, 2, ["小熊", "中山店"]).unwrap().write(3, 4, 0.1 + 0.2).unwrap();
        cells.write_with_format(3, 5, 0.125, &Format::new().set_num_format_index(10)).unwrap();
        cells.merge_range(3, 3, 4, 3, "中山店", &Format::new()).unwrap();
        cells.write_with_format(4, 1, 8, &Format::new().set_num_format("\"C-\"000")).unwrap();
        cells.write_with_format(4, 4, 10.0 / 3.0, &Format::new().set_num_format("[$USD] #,##0.00;-0")).unwrap();
        let mut file = workbook.save_to_buffer().unwrap();
        assert_eq!(told(&file), "007|小熊|中山店|0.3|C-008||中山店|3.33|12.5");
        let sheet = read(&file, None).unwrap();
        assert_eq!(sheet.cabinets[1].number(Column::PrizeCost).unwrap().unit.as_deref(), Some("USD"));
        assert_eq!((sheet.other_sheets, sheet.skipped[0].row, sheet.cabinets[0].row), (vec!["Notes".into()], 1, 4));
        file.truncate(file.len() / 2);
        assert_eq!(read(&file, None).unwrap_err()[0].cause, Cause::NotText);
    }

    #[test]
    fn a_heading_gives_its_column_a_currency() {
        for (heading, cell, expected) in [
            ("rent (NT$)", "5", Some("NT")),
            ("Rent (US$)", "$5", Some("US")),
            ("Rent (EUR/month)", "5", Some("EUR")),
            ("Rent (in eur)", "£5", Some("£")),
            ("rent €", "5", Some("€")),
            ("Rent GBP", "5", Some("GBP")),
            ("租金（元/月）", "5", Some("元")),
            ("租金(美元)", "5", Some("美元")),
            ("Rent (per month, all in)", "5", None),
        ] {
            let sheet = read(format!("site;{heading}\nMall;{cell}\n").as_bytes(), None).unwrap();
            assert_eq!(sheet.sites[0].number(Column::Rent).unwrap().unit.as_deref(), expected, "{heading}");
        }
    }

    #[test]
    fn a_total_is_told_from_a_name_that_looks_like_one() {
        let file = "site,rent\nGolden Dim Sum,1\nTotal Wine,2\nTotal (GBP),3\nTotal rent,3\nGrand_Total,3\nSum,3\n";
        let sites = read(file.as_bytes(), None).unwrap().sites;
        assert_eq!(Vec::from_iter(sites.iter().map(|line| line.text(Column::Site))), ["Golden Dim Sum", "Total Wine"]);
    }

    #[test]
    fn every_row_is_taken_or_listed() {
        let file = "Route 1\nsite,id,notes\nTotal,t-1\nMall,m-1\nMall Total,2\n,Subtotal\n,,call Kim\nsite,id,notes\n# x\nTotal\n";
        let sheet = read(file.as_bytes(), None).unwrap();
        assert_eq!(Vec::from_iter(sheet.cabinets.iter().map(|line| line.text(Column::Id))), ["t-1", "m-1"]);
        use SkipReason::{Comment, Empty, Headings, Title, Total};
        let expected = [(1, Title), (5, Total), (6, Total), (7, Empty), (8, Headings), (9, Comment), (10, Total)];
        assert_eq!(Vec::from_iter(sheet.skipped.iter().map(|it| (it.row, it.reason))), expected);
    }

    #[test]
    fn an_ambiguous_file_is_refused_with_the_row_and_the_cause() {
        for (file, expected) in [
            (
                "Title\n\nid;cost\n\na;1.234\n",
                "row 5: its `prize cost` is \"1.234\", which could have decimals or thousands",
            ),
            ("site,commission\nMall,0.25\n", "row 2: its commission is \"0.25\", which could be a fraction"),
            ("id,name\na,\"x\ny\"\nb,Bears, large\n", "row 3: it has more cells than there are headings"),
            ("id,notes\na,\"open\nb,x\n", "row 2: a quote is opened and never closed"),
            ("id,site,rent\na,Mall,5\nb,Mall,6\n", "row 3: it gives \"Mall\" another `rent` than row 2 does"),
            (
                "id,name\n1.2E+11,x\n,y\n",
                "row 2: \"1.2E+11\" cannot be a cabinet's id; use up to 64 ASCII letters, digits, \"-\", \"_\" and \".\". row 3: its `id` is blank",
            ),
            ("site,commission\nMall,£25\n", "row 2: its `commission` is \"£25\"; write a cost or a rent as an amount"),
            ("site,commission (GBP)\nMall,25\n", "row 2: its `commission` is \"25\"; write"),
            ("site,rent\nMall,10%\n", "row 2: its `rent` is \"10%\"; write"),
            ("site\n#WERT!\n", "row 2: its `site` is \"#WERT!\", which a spreadsheet put"),
            ("id,cabinet\na,b\n", "row 1: two columns mean `id`"),
            ("a,b\n", "no row of headings"),
            ("id,name\n", "there is no cabinet and no site"),
            ("PK\u{3}\u{4}\0\0", "this is neither text nor a whole .xlsx workbook"),
            ("id,name\na,#REF!\n", "row 2: its `name` is \"#REF!\", which a spreadsheet put"),
            (&format!("id{}x\n", ",".repeat(300)), "row 1: it has more than 256 columns"),
        ] {
            assert!(refusal(file).starts_with(expected), "{file:?}: {}", refusal(file));
        }
    }
}
