//! Entering, correcting and withdrawing a reading.

use clawfleet_language::message;
use clawfleet_protocol::money::Currency;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::booking;
use super::reading::{self, Meters, Reading};
use crate::accounting::collections::MAX_COUNTED;
use crate::accounting::corrections;
use crate::accounting::reports::EntryTimes;
use crate::auth::scope;
use crate::registry::cabinets::{self, CabinetRecord};
use crate::registry::chain::EntryChain;
use crate::request::audit::AuditScope;
use crate::store::db::{Json, Tx};
use crate::time::{MAX_BACKDATE_MS, MINUTE_MS};
use crate::{Actor, Error, ErrorKind, Hub, Operation, Result, Role, Route, params, text};

/// A reading a day for 27 years.
const MAX_OF_A_CABINET: usize = 10_000;
const MAX_PRIZES: u64 = 1_000_000_000;
/// The same values within this time are the same reading, sent twice.
const SAME_MOMENT_MS: i64 = 5 * MINUTE_MS;

/// Enters a reading of the meters of a cabinet with no Pi. The first is the baseline. Each later one adds its difference
/// to the takings and the prizes, on the day of the reading.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RecordReading {
    pub cabinet: String,
    /// What the cash meter shows, in minor units.
    pub cash: u64,
    /// What the prize meter shows.
    pub prizes: Option<u64>,
    /// Unless given, that of the reading before, or else the one that the cabinets at its site take.
    #[schemars(with = "Option<String>")]
    pub currency: Option<Currency>,
    /// When the meters were read. Now, unless given.
    pub time_ms: Option<i64>,
    /// These meters are new, so their readings are baselines.
    pub replaced: Option<Meters>,
    /// A meter that shows less than before has passed its last digit.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rolled_over: bool,
    /// The cash meter has returned to zero at this amount. It is needed only where that is no power of ten.
    pub rolls_over_at: Option<u64>,
    /// The reading is right, although its difference is unusually large.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub confirm: bool,
    #[serde(default)]
    pub note: String,
}

impl Operation for RecordReading {
    type Output = Reading;
    const ROUTE: Route = Route::post("/cabinets/{cabinet}/readings", Role::Technician).and_for(&[Role::Collector]);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Reading> {
        if self.replaced.is_some() {
            // A new baseline drops whatever the old meter counted since its last reading.
            by.require(Role::Technician, "entering a new meter")?;
        }
        match self.record(tx, by) {
            Ok(reading) if by.is_money_hidden() => {
                Ok(Reading { takings: None, corrections: Vec::new(), is_blind: true, ..reading })
            }
            Err(error) if by.is_money_hidden() => Err(without_amounts(error)),
            result => result,
        }
    }

    fn audit_scope(_: &mut Tx, reading: &Reading) -> Result<AuditScope> {
        Ok(AuditScope::SiteAt(reading.time_ms))
    }
}

/// A refusal for a collector. The usual ones quote the reading before or the difference, which give the expected cash.
fn without_amounts(error: Error) -> Error {
    match (error.kind, error.field.as_deref()) {
        (ErrorKind::Conflict, Some(field @ ("cash" | "prizes"))) => {
            Error::conflict(message!("visit-meter-is-lower")).at(field)
        }
        (ErrorKind::Conflict, Some("confirm")) => Error::conflict(message!("visit-reading-is-unusual")).at("confirm"),
        _ => error,
    }
}

impl RecordReading {
    fn record(self, tx: &mut Tx, by: &Actor) -> Result<Reading> {
        let (known, note) = (cabinets::find(tx, by, &self.cabinet)?.in_fleet()?, text::line("note", &self.note)?);
        check_range(self.cash.max(self.rolls_over_at.unwrap_or(0)), self.prizes)?;
        let time_ms = self.time_ms.unwrap_or(tx.now);
        if !(tx.now - MAX_BACKDATE_MS..=tx.now).contains(&time_ms) {
            return Err(Error::invalid("time_ms", message!("hub-readings-time-must-be")));
        }
        scope::require(tx, by, known.number, time_ms, "entering a reading from another site")?;
        require_no_pi(tx, &known, time_ms)?;
        let unknown = || Error::invalid("currency", message!("hub-reading-needs-currency"));
        let currency = self.currency.map_or_else(|| usual_currency(tx, by, &known)?.ok_or_else(unknown), Ok)?;
        let earlier = reading::all_of(tx, known.number)?;
        let recent =
            |it: &&Reading| it.withdrawn_by.is_none() && (0..=SAME_MOMENT_MS).contains(&(time_ms - it.time_ms));
        let latest = earlier.iter().rfind(recent).map(|it| it.number);
        match earlier.iter().filter(recent).rfind(|it| self.repeats(it, currency)) {
            Some(same) if Some(same.number) == latest || Some(same.time_ms) == self.time_ms => {
                return reading::find(tx, by, same.number);
            }
            Some(Reading { number, .. }) if !self.confirm => {
                return Err(Error::conflict(message!("hub-reading-repeats-earlier", number)).at("confirm"));
            }
            _ => {}
        }
        if earlier.len() >= MAX_OF_A_CABINET {
            return Err(Error::conflict(message!("hub-cabinet-has-most-readings", most = MAX_OF_A_CABINET)));
        }
        let Self { cash, prizes, replaced, rolls_over_at, .. } = self;
        let rolled_over = self.rolled_over || rolls_over_at.is_some();
        let number = tx.one(
            "INSERT INTO readings (cabinet, time_ms, slot_ms, currency, cash, prizes, replaced, rolled_over, rolls_over_at,
                author, entered_ms, note) VALUES ($1, $2, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11) RETURNING number",
            params![known.number, time_ms, currency, cash, prizes, Json(replaced), rolled_over, rolls_over_at, by.name, tx.now, note],
        )?;
        book(tx, by, number, self.confirm)
    }

    fn repeats(&self, other: &Reading, currency: Currency) -> bool {
        (self.cash, self.prizes, self.replaced, currency) == (other.cash, other.prizes, other.replaced, other.currency)
    }
}

fn check_range(cash: u64, prizes: Option<u64>) -> Result<()> {
    let too_large = [("cash", cash > MAX_COUNTED), ("prizes", prizes.is_some_and(|prizes| prizes > MAX_PRIZES))];
    let field = too_large.into_iter().find(|(_, is_over)| *is_over);
    field.map_or(Ok(()), |(field, _)| Err(Error::invalid(field, message!("hub-no-meter-shows-that"))))
}

/// From its first entry on, a cabinet's ledger has its takings, and a reading would count them twice.
fn require_no_pi(tx: &mut Tx, cabinet: &CabinetRecord, time_ms: i64) -> Result<()> {
    let chains = EntryChain::of(tx, vec![cabinet.number])?.remove(&cabinet.number).unwrap_or_default();
    let is_only_connected = chains.is_empty() && cabinet.epoch.is_some();
    if is_only_connected || EntryTimes::default().seek(tx, &chains, time_ms)? != (0, 0) {
        return Err(Error::conflict(message!("hub-id-has-a-pi", id = cabinet.id)));
    }
    Ok(())
}

/// The currency of a reading that names none: the cabinet's own, or else the only one at its site or in the fleet.
pub(crate) fn usual_currency(tx: &mut Tx, by: &Actor, known: &CabinetRecord) -> Result<Option<Currency>> {
    let others = format!("SELECT DISTINCT currency FROM cabinets c WHERE {} AND currency IS NOT NULL", Actor::SEES);
    let sources = [
        Vec::from_iter(known.currency),
        tx.all("SELECT DISTINCT currency FROM prize_costs WHERE cabinet = $1", params![known.number])?,
        tx.all(&format!("{others} AND site = $3"), by.seeing(params![known.site]))?,
        tx.all(&others, by.seeing(params![]))?,
    ];
    Ok(sources.into_iter().find(|found| !found.is_empty()).filter(|found| found.len() == 1).and_then(|mut it| it.pop()))
}

fn book(tx: &mut Tx, by: &Actor, number: i64, is_confirmed: bool) -> Result<Reading> {
    let cabinet = tx.one("SELECT cabinet FROM readings WHERE number = $1", params![number])?;
    let (difference, reading) = (booking::update(tx, by, cabinet, number)?, reading::find(tx, by, number)?);
    if !is_confirmed {
        booking::require_usual(&reading, difference)?;
    }
    Ok(reading)
}

/// A reading that the actor may change.
fn changeable(tx: &mut Tx, by: &Actor, number: i64) -> Result<Reading> {
    let reading = reading::find(tx, by, number)?;
    if reading.is_partial {
        by.require_whole_fleet("changing the takings of another site")?;
    }
    Ok(reading)
}

/// Corrects a mistyped reading. The original is kept, and the reports follow.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CorrectReading {
    pub number: i64,
    /// What the meters really showed. One that is not given stays as it is.
    pub cash: Option<u64>,
    pub prizes: Option<u64>,
    /// The reading is right, although its difference is unusually large.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub confirm: bool,
    #[serde(default)]
    pub note: String,
}

impl Operation for CorrectReading {
    type Output = Reading;
    const ROUTE: Route = Route::post("/readings/{number}", Role::Manager);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Reading> {
        let (old, note) = (changeable(tx, by, self.number)?, text::line("note", &self.note)?);
        let (cash, prizes) = (self.cash.unwrap_or(old.cash), self.prizes.or(old.prizes));
        check_range(cash, prizes)?;
        if old.withdrawn_by.is_some() {
            return Err(Error::conflict(message!("hub-reading-was-withdrawn", number = self.number)));
        }
        if (cash, prizes) == (old.cash, old.prizes) {
            return Ok(old);
        }
        let replaced = Vec::from_iter([("cash", old.cash)].into_iter().chain(old.prizes.map(|it| ("prizes", it))));
        corrections::add(tx, by, "readings", self.number, &note, &replaced)?;
        tx.queue("UPDATE readings SET cash = $2, prizes = $3 WHERE number = $1", params![self.number, cash, prizes])?;
        book(tx, by, self.number, self.confirm)
    }

    fn audit_scope(_: &mut Tx, reading: &Reading) -> Result<AuditScope> {
        Ok(AuditScope::SiteAt(reading.slot_ms))
    }
}

/// Withdraws a reading that was entered for the wrong cabinet or the wrong time. It stays in the list, and its difference
/// goes to the next one.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WithdrawReading {
    pub number: i64,
}

impl Operation for WithdrawReading {
    type Output = Reading;
    const ROUTE: Route = Route::post("/readings/{number}/withdraw", Role::Manager);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Reading> {
        changeable(tx, by, self.number)?;
        let cabinet = tx.one("SELECT cabinet FROM readings WHERE number = $1", params![self.number])?;
        booking::require_independent(reading::all_of(tx, cabinet)?, self.number)?;
        let sql = "UPDATE readings SET withdrawn_by = $2 WHERE number = $1 AND withdrawn_by IS NULL";
        tx.queue(sql, params![self.number, by.name])?;
        book(tx, by, self.number, true)
    }

    fn audit_scope(_: &mut Tx, reading: &Reading) -> Result<AuditScope> {
        Ok(AuditScope::SiteAt(reading.time_ms))
    }
}

/// The currency that a meter reading of this cabinet is taken in if it names none. It is `null` if the hub cannot tell.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetMeterCurrency {
    pub cabinet: String,
}

impl Operation for GetMeterCurrency {
    type Output = Option<String>;
    const ROUTE: Route = Route::get("/cabinets/{cabinet}/readings/currency", Role::Viewer).and_for(&[Role::Collector]);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Self::Output> {
        let known = cabinets::find(tx, by, &self.cabinet)?;
        Ok(usual_currency(tx, by, &known)?.map(|currency| currency.to_string()))
    }
}
