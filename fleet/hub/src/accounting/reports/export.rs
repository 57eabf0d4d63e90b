//! Files: CSV for spreadsheets, and EVA-DTS for vending back offices.

use clawfleet_language::{Message, message};
use clawfleet_protocol::entry::Envelope;
use clawfleet_protocol::evadts::{self, Heading, History};
use clawfleet_protocol::money::{Amount, Currency};
use clawfleet_protocol::sheet::cell;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::report::{GetReport, Grouping};
use crate::registry::cabinets;
use crate::registry::calendar::{self, Zones};
use crate::registry::chain::EntryChain;
use crate::store::db::Tx;
use crate::store::entries;
use crate::{Actor, Error, Hub, Operation, Result, Role, Route, params};

/// Twice the largest fleet.
const MAX_ROWS: usize = 200_000;

/// A file to save.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Download {
    /// Only ASCII letters, digits, `-`, `_` and `.`, so it is safe in a header and as a path.
    pub name: String,
    pub media_type: String,
    pub text: String,
}

impl Download {
    fn new(name: &str, media_type: &str, text: String) -> Self {
        let name = name.replace(|letter: char| !letter.is_ascii_alphanumeric() && !"-_.".contains(letter), "_");
        Self { name, media_type: media_type.to_owned(), text }
    }
}

/// A CSV file that a spreadsheet opens as it is meant: UTF-8 with a byte order mark, without which Excel garbles
/// Chinese, and with nothing that it would run as a formula.
#[derive(Debug)]
pub struct Sheet(csv::Writer<Vec<u8>>);

impl Sheet {
    pub fn new<'a>(headings: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let mut writer = csv::WriterBuilder::new();
        let mut sheet = Self(writer.terminator(csv::Terminator::CRLF).from_writer("\u{feff}".into()));
        sheet.row(headings.into_iter().map(str::to_owned)).map(|()| sheet)
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) -> Result<()> {
        self.0.write_record(cells).map_err(|error| Error::caused("cannot write a row", &error))
    }

    pub fn finish(self, name: &str) -> Result<Download> {
        let bytes = self.0.into_inner().map_err(|error| Error::caused("cannot write the file", &error))?;
        let text = String::from_utf8_lossy(&bytes).into_owned();
        Ok(Download::new(&format!("{name}.csv"), "text/csv; charset=utf-8", text))
    }
}

/// Millionths as a percentage with two decimals, or nothing.
pub fn percent(ppm: Option<u64>) -> String {
    let hundredths = ppm.map(|ppm| ppm.saturating_add(50) / 100);
    hundredths.map(|it| format!("{}.{:02}", it / 100, it % 100)).unwrap_or_default()
}

fn major(currency: Currency) -> impl Fn(u64) -> String {
    move |amount| currency.major(Amount(amount))
}

/// It takes the fields of a [`GetReport`], other than those for paging.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ExportReport(GetReport);

impl From<GetReport> for ExportReport {
    fn from(report: GetReport) -> Self {
        Self(GetReport { offset: None, limit: None, ..report })
    }
}

impl JsonSchema for ExportReport {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "ExportReport".into()
    }

    fn json_schema(schemas: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let mut schema = GetReport::json_schema(schemas);
        if let Some(fields) = schema.get_mut("properties").and_then(|fields| fields.as_object_mut()) {
            fields.retain(|name, _| name != "offset" && name != "limit");
        }
        let about = "A whole report as CSV, with money in major units. It has no row of totals, so a column's sum is the total.";
        schema.insert("description".to_owned(), about.into());
        schema
    }
}

impl Operation for ExportReport {
    type Output = Download;
    const ROUTE: Route = Route::get("/reports/csv", Role::Viewer).and_for(&[Role::Owner]);

    fn run(self, tx: &mut Tx, actor: &Actor, _: &Hub) -> Result<Download> {
        let Self(asked) = self;
        if let Some(field) = asked.offset.map(|_| "offset").or(asked.limit.map(|_| "limit")) {
            return Err(Error::invalid(
                field,
                Message::untranslated(format!("{field}: the file always has the whole report")),
            ));
        }
        let report = asked.rows(tx, actor, MAX_ROWS)?;
        if report.count > MAX_ROWS as u64 {
            return Err(Error::invalid("from", message!("hub-report-has-over-most", most = MAX_ROWS)));
        }
        let keys: &[&str] = match asked.by {
            Grouping::Day => &["day"],
            Grouping::Week => &["week"],
            Grouping::Month => &["month"],
            Grouping::Site => &["site"],
            Grouping::Cabinet => &["cabinet", "name", "site"],
        };
        let headings = "currency takings cash cashless test prize_cost unsure_takings plays free_plays strong_plays \
                        voided_plays prizes bonus_credits remote_credits rejected_pulses payout_percent win_percent \
                        target_win_percent";
        let has_marks = report.rows.iter().any(|row| row.figures.derived_plays > 0 || row.figures.has_readings());
        let marks = only_if(has_marks, ["derived_plays", "hand_takings", "hand_prizes"]);
        let mut sheet = Sheet::new(keys.iter().copied().chain(headings.split(' ')).chain(marks))?;
        for row in report.rows {
            let (it, site) = (row.figures, row.site.unwrap_or_default());
            let money = [it.takings, it.cash, it.cashless(), it.test, it.prize_cost, it.unsure_takings];
            let games = [it.plays, it.free_plays, it.strong_plays, it.voided_plays, it.prizes];
            let others = [it.bonus_credits, it.remote_credits, it.rejected_pulses];
            sheet.row(
                ([&row.key, &row.name, &site].into_iter().take(keys.len()).map(|text| cell(text)))
                    .chain([row.currency.to_string()])
                    .chain(money.map(major(row.currency)))
                    .chain(games.into_iter().chain(others).map(|count| count.to_string()))
                    .chain([it.payout_ppm(), it.win_ppm(), it.target_ppm()].map(percent))
                    .chain(only_if(
                        has_marks,
                        [
                            it.derived_plays.to_string(),
                            major(row.currency)(it.hand_takings),
                            it.hand_prizes.to_string(),
                        ],
                    )),
            )?;
        }
        sheet.finish(&format!("takings-by-{}-{}-to-{}", keys[0], report.from, report.to))
    }
}

/// A cabinet's books as an EVA-DTS audit file, as of the newest entry that the hub holds.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExportEvaDts {
    pub cabinet: String,
}

impl Operation for ExportEvaDts {
    type Output = Download;
    const ROUTE: Route = Route::get("/cabinets/{cabinet}/eva-dts", Role::Viewer);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Download> {
        let known = cabinets::find(tx, by, &self.cabinet)?;
        cabinets::require_whole_history(tx, by, &known, "an audit's totals")?;
        let none = || Error::conflict(message!("hub-hub-holds-no-entries", id = known.id));
        let books = EntryChain::present(tx, known.number)?.ok_or_else(none)?.books(tx)?;
        let mut history = History::default();
        for chain in EntryChain::of(tx, vec![known.number])?.remove(&known.number).unwrap_or_default() {
            entries::visit(tx, chain.number, chain.first_seq, chain.last.seq, |line| {
                if entries::kind(line) == "collection" || line.contains(r#""input":"bill""#) {
                    let Envelope { time_ms, .. } = serde_json::from_str(line)?;
                    serde_json::from_str(line).iter().for_each(|event| history.add(event, time_ms));
                }
                Ok(())
            })?;
        }
        let software: String = tx.one("SELECT software FROM cabinets WHERE number = $1", params![known.number])?;
        let zone = Zones::one(tx, known.site)?;
        let local =
            |time_ms| ["%Y%m%d", "%H%M%S"].map(|form| calendar::local(time_ms, &zone).strftime(form).to_string());
        let ([date, time], collected) = (local(tx.now), history.collected_ms.map(local));
        let heading = Heading { cabinet: known.id.as_str(), software: &software, date: &date, time: &time };
        let name = format!("{}-{date}.eva.txt", known.id);
        Ok(Download::new(
            &name,
            "text/plain; charset=utf-8",
            evadts::audit_with(&books, &heading, &history, collected.as_ref()),
        ))
    }
}

/// The columns that mark derived and hand-read figures. A file without such figures keeps the columns of release 0.1.0.
pub fn only_if<T>(has_marks: bool, cells: impl IntoIterator<Item = T>) -> impl Iterator<Item = T> {
    cells.into_iter().filter(move |_| has_marks)
}
