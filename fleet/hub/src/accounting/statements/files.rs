//! Statements as files: CSV with a row for each, and an `.xlsx` workbook with all their lines.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use clawfleet_language::{Language, Message, message};
use clawfleet_protocol::money::{Amount, Currency};
use clawfleet_protocol::sheet::cell;
use rust_xlsxwriter::{Format, Worksheet, XlsxError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::list::ListStatements;
use super::statement::{Statement, signed};
use crate::accounting::reports::{Download, Sheet, only_if, percent};
use crate::store::db::Tx;
use crate::{Actor, Error, Hub, Operation, Result, Role, Route, text};

/// A file's name ends in `-not-final` while its month is open and a cabinet has yet to report.
fn file_name(statements: &[Statement]) -> String {
    let is_final = statements.iter().all(|it| it.closed_ms.is_some() || it.unreported.is_empty());
    statements.first().map_or("commission".to_owned(), |it| {
        let kind = if it.owner.is_some() { "owners" } else { "commission" };
        format!("{kind}-{}{}", it.month, if is_final { "" } else { "-not-final" })
    })
}

/// In major units.
fn major(currency: Currency, amount: i64) -> String {
    format!("{}{}", if amount < 0 { "-" } else { "" }, currency.major(Amount(amount.unsigned_abs())))
}

/// A month's statements as CSV, with money in major units. The file's name ends in `-not-final` while the month is open
/// and a cabinet has yet to report.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExportStatements {
    /// As `2027-01`. This month unless given.
    pub month: Option<String>,
    pub site: Option<String>,
    pub owner: Option<String>,
    /// Those of every owner.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub owners: bool,
}

impl Operation for ExportStatements {
    type Output = Download;
    const ROUTE: Route = Route::get("/statements/csv", Role::Viewer).and_for(&[Role::Owner]);

    fn run(self, tx: &mut Tx, by: &Actor, hub: &Hub) -> Result<Download> {
        let Self { month, site, owner, owners } = self;
        let is_for_owners = owners || owner.is_some() || by.owner.is_some();
        let statements = ListStatements { month, site, owner, owners }.run(tx, by, hub)?;
        if is_for_owners { owners_sheet(&statements) } else { sites_sheet(&statements) }?
            .finish(&file_name(&statements))
    }
}

/// Extra columns appear only if a statement uses them. Otherwise the file has the columns of release 0.1.0.
fn sites_sheet(statements: &[Statement]) -> Result<Sheet> {
    let further = |it: &Statement| {
        [
            signed(it.false_takings),
            signed(it.refunds),
            signed(it.tax),
            signed(it.card_fees),
            signed(it.top_up),
            it.adjusted,
            signed(it.receivable),
        ]
    };
    let has_readings = statements.iter().any(|it| it.hand_takings > 0);
    let has_further = statements.iter().flat_map(further).any(|amount| amount != 0);
    let headings = "site month currency share_percent takings share rent due".split(' ');
    let further_headings = "false_takings refunds tax card_fees top_up adjusted receivable".split(' ');
    let mut sheet = Sheet::new(
        headings.chain(only_if(has_readings, ["hand_takings"])).chain(only_if(has_further, further_headings)),
    )?;
    for it in statements {
        let share = percent(it.basis_points.map(|points| u64::from(points) * 100));
        let words = [cell(&it.site), it.month.clone(), it.currency.to_string(), share];
        let amounts =
            [it.takings, it.share, it.rent, it.due].into_iter().chain(only_if(has_readings, [it.hand_takings]));
        let amounts = amounts.map(signed).chain(only_if(has_further, further(it)));
        sheet.row(words.into_iter().chain(amounts.map(|amount| major(it.currency, amount))))?;
    }
    Ok(sheet)
}

fn owners_sheet(statements: &[Statement]) -> Result<Sheet> {
    let mut sheet = Sheet::new(
        "owner month currency takings cash false_takings held refunds rent adjusted due receivable".split(' '),
    )?;
    for it in statements {
        let words = [cell(it.party()), it.month.clone(), it.currency.to_string()];
        let amounts = [it.takings, it.cash, it.false_takings, it.held, it.refunds, it.rent].map(signed);
        let amounts = amounts.into_iter().chain([it.adjusted, signed(it.due), signed(it.receivable)]);
        sheet.row(words.into_iter().chain(amounts.map(|amount| major(it.currency, amount))))?;
    }
    Ok(sheet)
}

/// An `.xlsx` file to save.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Workbook {
    /// Only ASCII letters, digits, `-` and `.`.
    pub name: String,
    pub base64: String,
}

impl Workbook {
    pub const MEDIA_TYPE: &str = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet";

    pub fn bytes(&self) -> Result<Vec<u8>> {
        BASE64_STANDARD.decode(&self.base64).map_err(|error| Error::caused("the file is damaged", &error))
    }
}

/// A month's statements as an `.xlsx` workbook. Its three sheets have the sums, the cabinets and the adjustments.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExportStatementsXlsx {
    /// As `2027-01`. This month unless given.
    pub month: Option<String>,
    pub site: Option<String>,
    pub owner: Option<String>,
    /// Those of every owner.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub owners: bool,
    /// Of the headings, such as `zh-Hant`. English unless given.
    pub language: Option<String>,
}

impl Operation for ExportStatementsXlsx {
    type Output = Workbook;
    const ROUTE: Route = Route::get("/statements/xlsx", Role::Viewer).and_for(&[Role::Owner]);

    fn run(self, tx: &mut Tx, by: &Actor, hub: &Hub) -> Result<Workbook> {
        let Self { month, site, owner, owners, language } = self;
        let language = language.as_deref().map_or(Ok(Language::default()), text::language)?;
        let statements = ListStatements { month, site, owner, owners }.run(tx, by, hub)?;
        let bytes =
            workbook(&statements, language).map_err(|error| Error::caused("cannot write the workbook", &error))?;
        Ok(Workbook { name: format!("{}.xlsx", file_name(&statements)), base64: BASE64_STANDARD.encode(bytes) })
    }
}

enum Cell<'a> {
    Text(&'a str),
    Label(Message),
    Count(u32),
    Money(i64),
}

/// One sheet. Each row begins with the name, the month and the currency of its statement.
struct Table {
    sheet: Worksheet,
    rows: u32,
    language: Language,
}

impl Table {
    fn new(language: Language, name: &Message, headings: impl IntoIterator<Item = Message>) -> Result<Self, XlsxError> {
        let mut sheet = Worksheet::new();
        let headings =
            [message!("common-name"), message!("common-month"), message!("field-currency")].into_iter().chain(headings);
        sheet
            .set_name(name.text(language))?
            .set_freeze_panes(1, 0)?
            .set_print_fit_to_pages(1, 0)
            .set_repeat_rows(0, 0)?;
        sheet.write_row_with_format(0, 0, headings.map(|heading| heading.text(language)), &Format::new().set_bold())?;
        Ok(Self { sheet, rows: 1, language })
    }

    fn row<'a>(
        &mut self,
        of: &'a Statement,
        is_bold: bool,
        cells: impl IntoIterator<Item = Cell<'a>>,
    ) -> Result<(), XlsxError> {
        let (row, format) = (self.rows, if is_bold { Format::new().set_bold() } else { Format::new() });
        let decimals = "0".repeat(of.currency.decimals() as usize);
        let money = format.clone().set_num_format(format!("#,##0.{decimals}").trim_end_matches('.'));
        let start = [of.party(), &of.month, of.currency.code()].map(Cell::Text);
        for (column, cell) in (0..).zip(start.into_iter().chain(cells)) {
            match cell {
                Cell::Text(text) => self.sheet.write_string_with_format(row, column, text, &format),
                Cell::Label(label) => {
                    self.sheet.write_string_with_format(row, column, label.text(self.language), &format)
                }
                Cell::Count(count) => self.sheet.write_number_with_format(row, column, count, &format),
                // A spreadsheet has only floats. Nothing is computed with this one.
                Cell::Money(amount) => {
                    let number = major(of.currency, amount).parse::<f64>().unwrap_or(f64::NAN);
                    self.sheet.write_number_with_format(row, column, number, &money)
                }
            }?;
        }
        self.rows += 1;
        Ok(())
    }
}

fn workbook(statements: &[Statement], language: Language) -> Result<Vec<u8>, XlsxError> {
    let (cabinet, takings, amount) =
        (|| message!("common-cabinet"), || message!("common-takings"), || message!("field-amount"));
    let mut sums = Table::new(
        language,
        &message!("statements-statements"),
        [message!("common-detail"), amount(), message!("common-state")],
    )?;
    let mut cabinets = Table::new(
        language,
        &message!("statements-by-cabinet"),
        [
            cabinet(),
            message!("page-days"),
            message!("common-cash"),
            message!("common-cashless"),
            takings(),
            message!("statements-owners-rent"),
        ],
    )?;
    let mut adjustments = Table::new(
        language,
        &message!("adjustments-adjustments"),
        [
            message!("statements-for-month"),
            cabinet(),
            message!("common-detail"),
            message!("field-reason"),
            takings(),
            message!("statements-effect"),
        ],
    )?;
    for it in statements {
        let steps = it.steps();
        for (place, step) in steps.iter().enumerate() {
            let state = (place + 1 == steps.len()).then(|| Cell::Label(it.state()));
            sums.row(
                it,
                step.is_total,
                [Cell::Label(step.label.clone()), Cell::Money(step.amount)].into_iter().chain(state),
            )?;
        }
        for line in &it.lines {
            let amounts =
                [line.cash, line.cashless(), line.takings].into_iter().chain(it.owner.as_ref().map(|_| line.rent));
            let amounts = amounts.map(|amount| Cell::Money(signed(amount)));
            cabinets.row(it, false, [Cell::Text(&line.cabinet), Cell::Count(line.days)].into_iter().chain(amounts))?;
        }
        for line in &it.deductions {
            let words = [
                Cell::Text(&it.month),
                Cell::Text(&line.cabinet),
                Cell::Label(line.kind.label()),
                Cell::Text(&line.reason),
            ];
            adjustments.row(it, false, words.into_iter().chain([Cell::Money(-signed(line.amount))]))?;
        }
        for line in &it.adjustments {
            let words = [
                Cell::Text(&line.month),
                Cell::Text(&line.cabinet),
                Cell::Label(line.cause.label()),
                Cell::Text(&line.reason),
            ];
            adjustments.row(it, false, words.into_iter().chain([line.takings, line.amount].map(Cell::Money)))?;
        }
    }
    let mut workbook = rust_xlsxwriter::Workbook::new();
    for Table { mut sheet, .. } in [sums, cabinets, adjustments] {
        sheet.autofit();
        workbook.push_worksheet(sheet);
    }
    workbook.save_to_buffer()
}
