//! Finding what should be open, from how things stand. It reads a snapshot, and writes only if something has changed.

use std::collections::{BTreeMap, HashMap, HashSet};

use clawfleet_language::{Message, message, terms};
use clawfleet_protocol::money::Amount;
use clawfleet_protocol::trouble::Trouble;
use serde::Deserialize;

use super::alert::{self, AlertKind};
use super::changes;
use super::notices::{self, NoticeType};
use super::rules::AlertRules;
use super::usual_hours::{self, Place};
use super::wear;
use crate::accounting::stock::Stock;
use crate::registry::cabinets;
use crate::registry::calendar::{self, Zones};
use crate::registry::hours::Hours;
use crate::registry::ledger_state::LedgerState;
use crate::registry::opening::Week;
use crate::store::db::{Db, FromRow, Json, Row, Tx, Word, from_row};
use crate::time::{DAY_MS, HOUR_MS, MINUTE_MS};
use crate::{Actor, Result, params, text};

/// How long a cabinet that has just come online has to send its backlog, before its sales are judged.
const BACKLOG_MS: i64 = 10 * MINUTE_MS;
/// Alerts that have cleared are kept this long. Those with a note are kept for good.
const KEEP_MS: i64 = 400 * DAY_MS;

/// A cabinet, a kind and a subject.
type Key = (i64, AlertKind, String);

#[derive(Debug)]
struct Open {
    number: i64,
    opened_ms: i64,
    is_acknowledged: bool,
    cause: Option<Message>,
}

from_row!(Open { number, opened_ms, is_acknowledged, cause: json });

#[derive(Debug)]
struct Watched {
    number: i64,
    site: i64,
    online: bool,
    since_ms: i64,
    /// Its last sale; or if it has had none, when the hub came to know it.
    sale_ms: i64,
    troubles: Vec<String>,
}

impl Watched {
    const fn place(&self) -> Place {
        if self.site == 0 { -self.number } else { self.site }
    }
}

impl FromRow for Watched {
    fn from_row(row: &mut Row) -> Result<Self> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Sums {
            tally: RollupState,
        }
        #[derive(Default, Deserialize)]
        struct RollupState {
            sale_ms: i64,
        }
        let sale_ms = row.json::<Sums>("sums")?.tally.sale_ms;
        Ok(Self {
            number: row.get("number")?,
            site: row.get("site")?,
            online: row.get("online")?,
            since_ms: row.get("since_ms")?,
            sale_ms: if sale_ms > 0 { sale_ms } else { row.get("added_ms")? },
            troubles: row.json("troubles")?,
        })
    }
}

/// Alerts that are open and have yet to be found a cause, and causes that have no alert.
#[derive(Debug, Default)]
struct AlertChanges {
    open: HashMap<Key, Open>,
    new: BTreeMap<Key, Message>,
    /// Open alerts whose figures have changed, by their numbers.
    updated: Vec<(i64, Message)>,
    kept: Vec<Key>,
}

impl AlertChanges {
    fn is_open(&self, cabinet: i64, kind: AlertKind) -> bool {
        self.open.contains_key(&(cabinet, kind, String::new()))
    }

    fn keep_open(&mut self, cabinet: i64, kind: AlertKind, subject: &str, detail: impl FnOnce() -> Message) {
        let key = (cabinet, kind, subject.to_owned());
        if self.open.contains_key(&key) { self.kept.push(key) } else { _ = self.new.insert(key, detail()) }
    }

    /// As [`Self::keep_open`], for a cause that has a figure which changes.
    fn keep_current(&mut self, cabinet: i64, kind: AlertKind, cause: Message) {
        let outdated =
            self.open.get(&(cabinet, kind, String::new())).filter(|open| open.cause.as_ref() != Some(&cause));
        self.updated.extend(outdated.map(|open| (open.number, cause.clone())));
        self.keep_open(cabinet, kind, "", || cause);
    }
}

/// Opens and clears alerts. The hub has been listening without a break since `listening_ms`, and a cabinet's silence
/// before that says nothing about the cabinet.
pub fn update_alerts(db: &Db, listening_ms: i64) -> Result<()> {
    let AlertChanges { open, new, updated, .. } = db.read(|tx| find_changes(tx, listening_ms))?;
    if open.is_empty() && new.is_empty() && updated.is_empty() {
        return Ok(());
    }
    db.write(|tx| {
        let cleared: Vec<_> = open.values().map(|open| open.number).collect();
        tx.queue("UPDATE alerts SET cleared_ms = $2 WHERE number IN LIST($1)", params![cleared, tx.now])?;
        notices::queue(tx, NoticeType::Cleared, cleared)?;
        for (number, cause) in &updated {
            let sql = "UPDATE alerts SET detail = $2, cause = $3 WHERE number = $1";
            tx.queue(sql, params![number, cause.to_string(), Json(cause)])?;
        }
        let mut opened = Vec::new();
        for ((cabinet, kind, subject), detail) in &new {
            opened.extend(alert::open(tx, *cabinet, *kind, subject, detail)?);
        }
        notices::queue(tx, NoticeType::Opened, opened)
    })
}

pub fn prune(tx: &mut Tx) -> Result<()> {
    changes::prune(tx)?;
    let sql = "DELETE FROM alerts WHERE cleared_ms < $1 AND number NOT IN (SELECT alert FROM alert_notes)";
    tx.queue(sql, params![tx.now - KEEP_MS])
}

fn find_changes(tx: &mut Tx, listening_ms: i64) -> Result<AlertChanges> {
    let (rules, mut changes) = (AlertRules::load(tx)?, AlertChanges::default());
    let sql = "SELECT cabinet, kind, subject, number, opened_ms, cause, acknowledged_by IS NOT NULL AS is_acknowledged
               FROM alerts WHERE cleared_ms IS NULL";
    for (cabinet, Word(kind), subject, open) in tx.all(sql, params![])? {
        changes.open.insert((cabinet, kind, subject), open);
    }
    let sql = "SELECT number, COALESCE(site, 0) AS site, online, since_ms, added_ms, troubles, sums FROM cabinets
               WHERE revoked = 0 AND heard_ms IS NOT NULL";
    let cabinets: Vec<Watched> = tx.all(sql, params![])?;
    silences(tx, &mut changes, &cabinets, rules, listening_ms)?;
    troubles(tx, &mut changes, &cabinets)?;
    doors(tx, &mut changes)?;
    // The alerts about single events stay open until somebody acknowledges them.
    let is_waiting = |(cabinet, kind, _): &Key| match kind {
        AlertKind::CreditInDoubt | AlertKind::UpdateFailed => cabinets.iter().any(|it| it.number == *cabinet),
        kind => matches!(kind, AlertKind::PaymentProblem | AlertKind::PlayerReport),
    };
    let waiting = changes.open.iter().filter(|(key, open)| !open.is_acknowledged && is_waiting(key));
    changes.kept.extend(waiting.map(|(key, _)| key.clone()));
    contents(tx, &mut changes, rules)?;
    health(tx, &mut changes)?;
    for (cabinet, part, cause) in wear::review::worn_parts(tx)? {
        changes.keep_open(cabinet, AlertKind::ServiceSoon, part.name(), || cause);
    }
    let sql = "SELECT f.cabinet, f.kind, f.detail, f.cause FROM findings f JOIN cabinets c ON c.number = f.cabinet
               WHERE f.dismissed_by IS NULL AND f.kind IN ('gap', 'fork', 'clone') AND c.revoked = 0";
    for (cabinet, kind, detail, Json(cause)) in tx.all::<(_, String, String, Json<Option<_>>)>(sql, params![])? {
        changes.keep_open(cabinet, AlertKind::LedgerDamage, &kind, || {
            cause.unwrap_or_else(|| Message::untranslated(detail))
        });
    }
    std::mem::take(&mut changes.kept).iter().for_each(|key| _ = changes.open.remove(key));
    Ok(changes)
}

/// Cabinets that are offline, or sell nothing, while their site is open. Closing time clears neither.
fn silences(
    tx: &mut Tx,
    changes: &mut AlertChanges,
    cabinets: &[Watched],
    rules: AlertRules,
    listening_ms: i64,
) -> Result<()> {
    let (now, zones, always) = (tx.now, Zones::load(tx)?, Week::new(&[])?);
    let mut weeks = HashMap::new();
    for (site, Json(hours)) in
        tx.all::<(i64, Json<Vec<Hours>>)>("SELECT number, hours FROM sites WHERE hours <> '[]'", params![])?
    {
        weeks.insert(site, Week::new(&hours)?);
    }
    let missed_from_ms = now - i64::from(rules.offline_minutes) * MINUTE_MS;
    // A cabinet that has been away for a whole day was not only switched off for the night.
    let may_be_night = |it: &Watched| !it.online && !weeks.contains_key(&it.site) && now - it.since_ms < DAY_MS;
    let selling: HashSet<_> =
        cabinets.iter().filter(|it| it.online && it.sale_ms > missed_from_ms).map(Watched::place).collect();
    let unexplained = cabinets.iter().filter(|it| {
        may_be_night(it) && !selling.contains(&it.place()) && !changes.is_open(it.number, AlertKind::Offline)
    });
    let closed = usual_hours::usually_closed(tx, unexplained.map(Watched::place).collect(), missed_from_ms)?;
    for cabinet @ Watched { number, site, online, since_ms, sale_ms, troubles } in cabinets {
        let (zone, week) = (zones.at(*site), weeks.get(site).unwrap_or(&always));
        // A clock that is put forward opens no alert early.
        let has_lasted = |from_ms: i64, minutes: u32| {
            week.open_minutes(from_ms, now, zone).min((now - from_ms) / MINUTE_MS) >= minutes.into()
        };
        // The minutes are in a row, so that being switched off a little early and on a little late do not add up.
        let is_missed = || {
            listening_ms.max(*since_ms) <= missed_from_ms
                && has_lasted(missed_from_ms, rules.offline_minutes)
                && !(may_be_night(cabinet) && closed.contains(&cabinet.place()))
        };
        if !online && rules.offline_minutes > 0 && (changes.is_open(*number, AlertKind::Offline) || is_missed()) {
            changes.keep_open(*number, AlertKind::Offline, "", || {
                message!("hub-offline-since-time", time = calendar::local_text(*since_ms, zone))
            });
        }
        // A fault or a lost link has its own alert, and explains this one.
        let can_sell = *online
            && now - listening_ms.max(*since_ms) >= BACKLOG_MS
            && !troubles.iter().any(|trouble| cabinets::is_fault(trouble));
        if rules.no_sales_hours > 0
            && (can_sell || changes.is_open(*number, AlertKind::NoSales))
            && has_lasted(*sale_ms, rules.no_sales_hours * 60)
        {
            changes.keep_open(*number, AlertKind::NoSales, "", || {
                message!("hub-no-money-and-no", time = calendar::local_text(*sale_ms, zone))
            });
        }
    }
    Ok(())
}

/// What cabinets say of themselves.
fn troubles(tx: &mut Tx, changes: &mut AlertChanges, cabinets: &[Watched]) -> Result<()> {
    #[derive(Default, Deserialize)]
    struct Telemetry {
        details: BTreeMap<String, String>,
    }
    for (cabinet, name) in cabinets.iter().flat_map(|it| it.troubles.iter().map(|name| (it.number, name))) {
        let Some(kind) = AlertKind::of_trouble(name) else { continue };
        let (subject, mut seen) = (if kind == AlertKind::DoorOpened { "" } else { name }, String::new());
        if !changes.open.contains_key(&(cabinet, kind, subject.to_owned())) {
            let message: Option<String> =
                tx.optional("SELECT message FROM telemetry WHERE cabinet = $1", params![cabinet])?;
            let mut told: Telemetry = serde_json::from_str(&message.unwrap_or_default()).unwrap_or_default();
            let written = LedgerState::load(tx, cabinet)?.and_then(|mut ledger| ledger.details.remove(name));
            seen = text::detail(&told.details.remove(name).or(written).unwrap_or_default());
        }
        changes.keep_open(cabinet, kind, subject, || match name.parse::<Trouble>() {
            Ok(trouble) => message!("hub-trouble", name = terms::trouble(name), causes = terms::causes(trouble))
                .for_programs(trouble.explain(&seen)),
            Err(_) => Message::untranslated(format!("{name}: {seen}")),
        });
    }
    Ok(())
}

/// A door alert stays open for a day after the door is shut, unless a refill or a collection explains it.
fn doors(tx: &mut Tx, changes: &mut AlertChanges) -> Result<()> {
    for (key, open) in changes.open.iter().filter(|((_, kind, _), _)| *kind == AlertKind::DoorOpened) {
        let sql = "SELECT (SELECT COUNT(*) FROM upkeep WHERE cabinet = $1 AND refilled_ms >= $2)
                        + (SELECT COUNT(*) FROM collections WHERE cabinet = $1 AND time_ms >= $2)
                        + (SELECT revoked FROM cabinets WHERE number = $1)";
        let is_recent = !open.is_acknowledged && tx.now - open.opened_ms < DAY_MS;
        if is_recent && !tx.one::<bool>(sql, params![key.0, open.opened_ms - HOUR_MS])? {
            changes.kept.push(key.clone());
        }
    }
    Ok(())
}

/// Prizes and cash.
fn contents(tx: &mut Tx, changes: &mut AlertChanges, rules: AlertRules) -> Result<()> {
    let clauses = "c.revoked = 0 AND (u.level IS NOT NULL OR u.box_capacity > 0)";
    for (cabinet, stock) in Stock::select(tx, &Actor::hub(), clauses, params![])? {
        if stock.is_low() {
            let left = stock.left.unwrap_or(0);
            changes.keep_current(cabinet, AlertKind::LowStock, message!("hub-left-prizes-left", left));
        }
        let is_full = |percent: &u64| rules.cash_box_percent > 0 && *percent >= rules.cash_box_percent.into();
        if let Some(percent) = stock.box_percent().filter(is_full) {
            let held = stock.currency.unwrap_or_default().format(Amount(stock.in_box.cash) + Amount(stock.in_box.test));
            let cause = message!("hub-cash-box-percent-full", percent, held);
            changes.keep_current(cabinet, AlertKind::CashBoxFull, cause);
        }
    }
    Ok(())
}

/// The Pi's own health. An alert opens at one threshold and clears at a milder one, so that it does not come and go.
fn health(tx: &mut Tx, changes: &mut AlertChanges) -> Result<()> {
    type Check = (AlertKind, &'static str, &'static str, &'static str, fn(i64) -> Message);
    let checks: [Check; 4] = [
        (AlertKind::UnderVoltage, "under_voltage", "= 1", "= 1", |_| message!("health-under-voltage")),
        (AlertKind::Overheating, "temperature_c", ">= 80", ">= 75", |degrees| message!("health-overheating", degrees)),
        (AlertKind::LowDisk, "disk_free_mib", "< 200", "< 300", |mib| message!("health-low-disk", mib)),
        (AlertKind::WeakSignal, "signal_percent", "< 15", "< 25", |percent| message!("health-weak-signal", percent)),
    ];
    for (kind, column, opens, stays, cause) in checks {
        let sql =
            format!("SELECT number, {column}, {column} {opens} FROM cabinets WHERE revoked = 0 AND {column} {stays}");
        for (cabinet, value, is_bad) in tx.all::<(i64, i64, bool)>(&sql, params![])? {
            if is_bad || changes.is_open(cabinet, kind) {
                changes.keep_current(cabinet, kind, cause(value));
            }
        }
    }
    Ok(())
}
