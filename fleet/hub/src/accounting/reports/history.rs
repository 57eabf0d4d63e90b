//! Where a cabinet stood, whose it was and what its prizes cost, at any time.
//!
//! A change holds from when it is made. But a cabinet's first site and first cost also hold for all the time before,
//! since operators connect cabinets first and describe them later.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use clawfleet_language::Message;
use clawfleet_protocol::money::Currency;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::figures::{self, Change, Figures};
use crate::accounting::closed_months;
use crate::registry::cabinets;
use crate::registry::calendar::{Day, Zones};
use crate::store::db::{FromRow, Tx};
use crate::time::MINUTE_MS;
use crate::{Actor, Done, Error, Hub, Operation, Result, Role, Route, params};

pub const SLOT_MS: i64 = 15 * MINUTE_MS;
/// Cabinets whose days are in memory at once while they are summed again.
const CHUNK: usize = 50;

/// One cabinet's history. Each list is sorted by start time.
#[derive(Clone, Debug, Default)]
pub struct History {
    stays: Vec<(i64, i64)>,
    owners: Vec<(i64, i64)>,
    costs: Vec<(i64, (u64, Currency))>,
}

fn at<T: Copy>(list: &[(i64, T)], time_ms: i64) -> Option<(i64, T)> {
    list.iter().rfind(|(from, _)| *from <= time_ms).copied()
}

/// The longest part of `span` in which `list` has no change. Of two that are equally long, it is the later.
fn longest(list: &[(i64, i64)], span: Range<i64>) -> Range<i64> {
    let changes =
        list.iter().map(|(from_ms, _)| *from_ms).filter(|from_ms| (span.start + 1..span.end).contains(from_ms));
    let bounds = Vec::from_iter([span.start].into_iter().chain(changes).chain([span.end]));
    bounds.windows(2).map(|part| part[0]..part[1]).max_by_key(|part| part.end - part.start).unwrap_or(span)
}

impl History {
    pub fn of(tx: &mut Tx, cabinets: &[i64]) -> Result<(HashMap<i64, Self>, Zones)> {
        let (mut all, cabinets) = (HashMap::<_, Self>::new(), cabinets.to_vec());
        let sql = "SELECT cabinet, from_ms, site FROM stays WHERE cabinet IN LIST($1) ORDER BY cabinet, from_ms";
        for (cabinet, stay) in tx.all(sql, params![cabinets])? {
            all.entry(cabinet).or_default().stays.push(stay);
        }
        let sql = "SELECT cabinet, from_ms, cost, currency FROM prize_costs WHERE cabinet IN LIST($1)
                   ORDER BY cabinet, from_ms";
        for (cabinet, cost) in tx.all(sql, params![cabinets])? {
            all.entry(cabinet).or_default().costs.push(cost);
        }
        let sql = "SELECT cabinet, from_ms, owner FROM ownerships WHERE cabinet IN LIST($1) ORDER BY cabinet, from_ms";
        for (cabinet, ownership) in tx.all(sql, params![cabinets])? {
            all.entry(cabinet).or_default().owners.push(ownership);
        }
        let sites = all.values().flat_map(|history| &history.stays).map(|(_, site)| *site).collect();
        Zones::of_sites(tx, sites).map(|zones| (all, zones))
    }

    /// The start of the slot that a time is in. The site, the owner and the cost are the same throughout one.
    pub fn slot(&self, time_ms: i64) -> i64 {
        let changes = [
            at(&self.stays, time_ms).map(|it| it.0),
            at(&self.owners, time_ms).map(|it| it.0),
            at(&self.costs, time_ms).map(|it| it.0),
        ];
        changes.into_iter().flatten().fold(time_ms - time_ms.rem_euclid(SLOT_MS), i64::max)
    }

    pub fn site(&self, time_ms: i64) -> i64 {
        at(&self.stays, time_ms).map_or(0, |(_, site)| site)
    }

    /// The number of its owner, or 0 for none.
    pub fn owner(&self, time_ms: i64) -> i64 {
        at(&self.owners, time_ms).map_or(0, |(_, owner)| owner)
    }

    /// The last moment of the longest stay at one site between two times. If the cabinet changed owners in that stay, it
    /// is the last moment of the longest ownership.
    pub fn end_of_longest_stay(&self, from_ms: i64, to_ms: i64) -> i64 {
        longest(&self.owners, longest(&self.stays, from_ms..to_ms + 1)).end - 1
    }

    pub fn cost(&self, time_ms: i64, currency: Currency) -> Option<u64> {
        at(&self.costs, time_ms).and_then(|(_, (cost, of))| (of == currency).then_some(cost))
    }
}

/// Changes to the tables of days, by cabinet, day, site, currency and owner.
#[derive(Debug, Default)]
struct Days {
    cabinets: BTreeMap<(i64, Day, i64, &'static str), Change>,
    owners: BTreeMap<(i64, Day, i64, &'static str, i64), Change>,
}

impl Days {
    /// Adds the change of the slot that begins at `start_ms`.
    fn add(
        &mut self,
        cabinet: i64,
        history: &History,
        zones: &Zones,
        start_ms: i64,
        currency: Currency,
        change: &Change,
    ) {
        let (site, owner) = (history.site(start_ms), history.owner(start_ms));
        let day = zones.day(site, start_ms);
        self.cabinets.entry((cabinet, day, site, currency.code())).or_default().add(change);
        if owner != 0 {
            self.owners.entry((cabinet, day, site, currency.code(), owner)).or_default().add(change);
        }
    }

    /// Sites' rows are shared between hubs, so they are written last, at once, and in order.
    pub fn write(self, tx: &mut Tx) -> Result<()> {
        let mut sites = BTreeMap::<_, Change>::new();
        for ((_, day, site, currency), change) in &self.cabinets {
            sites.entry((*day, *site, *currency)).or_default().add(change);
        }
        let changed = self.cabinets.iter().filter(|(_, change)| change.more != change.less);
        closed_months::note_days(tx, changed.map(|((cabinet, day, ..), _)| (*cabinet, *day)))?;
        let rows = self.owners.into_iter();
        let rows = rows.map(|((cabinet, day, site, code, owner), it)| (params![cabinet, day, site, code, owner], it));
        figures::apply(tx, "owner_days", &["cabinet", "day", "site", "currency", "owner"], rows)?;
        let rows =
            self.cabinets.into_iter().map(|((cabinet, day, site, code), it)| (params![cabinet, day, site, code], it));
        figures::apply(tx, "cabinet_days", &["cabinet", "day", "site", "currency"], rows)?;
        let rows = sites.into_iter().map(|((day, site, code), change)| (params![day, site, code], change));
        figures::apply(tx, "site_days", &["day", "site", "currency"], rows)
    }
}

/// Changes to cabinets' slots, by the cabinet and the start of the slot.
#[derive(Debug, Default)]
pub(crate) struct Slots(BTreeMap<(i64, i64, &'static str), (Currency, Change)>);

impl Slots {
    pub fn at(&mut self, cabinet: i64, start_ms: i64, currency: Currency) -> &mut Change {
        &mut self.0.entry((cabinet, start_ms, currency.code())).or_insert_with(|| (currency, Change::default())).1
    }

    /// Writes the slots, and the days that they belong to.
    pub fn write(self, tx: &mut Tx, histories: &HashMap<i64, History>, zones: &Zones) -> Result<()> {
        let (mut days, none) = (Days::default(), History::default());
        for ((cabinet, start_ms, _), (currency, change)) in &self.0 {
            days.add(*cabinet, histories.get(cabinet).unwrap_or(&none), zones, *start_ms, *currency, change);
        }
        let rows = self.0.into_iter().map(|((cabinet, start, code), (_, it))| (params![cabinet, start, code], it));
        figures::apply(tx, "slots", &["cabinet", "start_ms", "currency"], rows)?;
        days.write(tx)
    }
}

/// Runs `work`, and only then sums again the days of the cabinets whose history it changed. Days that `work` reads
/// may therefore be out of date.
///
/// Many cabinets share a site's row for a day. PostgreSQL keeps every version of that row until the transaction ends,
/// so each update of the row is slower than the one before it.
pub(crate) fn change_many<T>(tx: &mut Tx, work: impl FnOnce(&mut Tx) -> Result<T>) -> Result<T> {
    let outer = tx.days_due.replace(Vec::new());
    let result = work(tx);
    let mut cabinets = std::mem::replace(&mut tx.days_due, outer).unwrap_or_default();
    cabinets.sort_unstable();
    cabinets.dedup();
    result.and_then(|value| sum_again(tx, &cabinets).map(|()| value))
}

/// Makes these cabinets' days again from their slots.
fn sum_again(tx: &mut Tx, cabinets: &[i64]) -> Result<()> {
    if let Some(due) = &mut tx.days_due {
        due.extend(cabinets);
        return Ok(());
    }
    let (columns, none) = (Figures::COLUMNS.join(", "), History::default());
    for cabinets in cabinets.chunks(CHUNK) {
        let ((histories, zones), mut days) = (History::of(tx, cabinets)?, Days::default());
        let sql = format!("SELECT cabinet, day, site, currency, {columns} FROM cabinet_days WHERE cabinet IN LIST($1)");
        for ((cabinet, day, site, currency), less) in tx.all(&sql, params![cabinets.to_vec()])? {
            days.cabinets.insert((cabinet, day, site, Currency::code(currency)), Change { less, ..Change::default() });
        }
        let sql =
            format!("SELECT cabinet, day, site, currency, owner, {columns} FROM owner_days WHERE cabinet IN LIST($1)");
        for ((cabinet, day, site, currency), owner, less) in tx.all(&sql, params![cabinets.to_vec()])? {
            days.owners
                .insert((cabinet, day, site, Currency::code(currency), owner), Change { less, ..Change::default() });
        }
        let sql = format!("SELECT cabinet, start_ms, currency, {columns} FROM slots WHERE cabinet IN LIST($1)");
        tx.each(&sql, params![cabinets.to_vec()], |mut row| {
            let (cabinet, start_ms, currency, more) = FromRow::from_row(&mut row)?;
            let (history, change) = (histories.get(&cabinet).unwrap_or(&none), Change { more, ..Change::default() });
            days.add(cabinet, history, &zones, start_ms, currency, &change);
            Ok(())
        })?;
        days.write(tx)?;
    }
    Ok(())
}

/// Whether any slot begins at `from_ms` or later, as one from a clock that runs ahead may.
fn has_slots(tx: &mut Tx, cabinet: i64, from_ms: i64) -> Result<bool> {
    let sql = "SELECT 1 FROM slots WHERE cabinet = $1 AND start_ms >= $2 LIMIT 1";
    Ok(tx.optional::<i64>(sql, params![cabinet, from_ms])?.is_some())
}

/// The cabinet has just been given another site, or none.
pub fn moved(tx: &mut Tx, cabinet: i64, site: Option<i64>) -> Result<()> {
    let has_stood: bool = tx.one("SELECT COUNT(*) FROM stays WHERE cabinet = $1", params![cabinet])?;
    stay(tx, cabinet, if has_stood { tx.now } else { 0 }, site.unwrap_or(0))
}

fn stay(tx: &mut Tx, cabinet: i64, from_ms: i64, site: i64) -> Result<()> {
    tx.queue("DELETE FROM stays WHERE cabinet = $1 AND from_ms >= $2", params![cabinet, from_ms])?;
    tx.queue("INSERT INTO stays (cabinet, from_ms, site) VALUES ($1, $2, $3)", params![cabinet, from_ms, site])?;
    reassigned(tx, cabinet, from_ms)
}

/// The cabinet has another site or another owner from this time on.
pub(crate) fn reassigned(tx: &mut Tx, cabinet: i64, from_ms: i64) -> Result<()> {
    closed_months::note_since(tx, Day::earliest_at(from_ms))?;
    if has_slots(tx, cabinet, from_ms)? { sum_again(tx, &[cabinet]) } else { Ok(()) }
}

/// Its prizes cost this from one time until another. The costs that held before and after stay as they were.
pub fn correct_cost(tx: &mut Tx, cabinet: i64, cost: u64, currency: Currency, span: Range<i64>) -> Result<()> {
    let costs = History::of(tx, &[cabinet])?.0.remove(&cabinet).unwrap_or_default().costs;
    let at_end = at(&costs, span.end).map(|(_, cost)| (span.end, cost));
    let later = at_end.into_iter().chain(costs.iter().copied().filter(|(from_ms, _)| *from_ms > span.end));
    for (from_ms, (cost, currency)) in [(span.start, (cost, currency))].into_iter().chain(later) {
        set_cost(tx, cabinet, cost, currency, Some(from_ms))?;
    }
    Ok(())
}

/// Its prizes cost this from `since`, or from now.
pub fn set_cost(tx: &mut Tx, cabinet: i64, cost: u64, currency: Currency, since_ms: Option<i64>) -> Result<()> {
    let sql = "SELECT COUNT(*) FROM prize_costs WHERE cabinet = $1 AND currency = $2";
    let has_cost: bool = tx.one(sql, params![cabinet, currency])?;
    // A first cost in a new currency reaches back only as far as that currency's first sums.
    let sql = "SELECT MIN(start_ms) FROM slots WHERE cabinet = $1 AND currency = $2
               AND EXISTS (SELECT 1 FROM prize_costs WHERE cabinet = $1)";
    let first: Option<i64> = tx.one(sql, params![cabinet, currency])?;
    let has_any: bool = tx.one("SELECT COUNT(*) FROM prize_costs WHERE cabinet = $1", params![cabinet])?;
    let from_ms = since_ms.unwrap_or(match first {
        _ if !has_any => 0,
        Some(first) if !has_cost => first.min(tx.now),
        _ => tx.now,
    });
    tx.queue("DELETE FROM prize_costs WHERE cabinet = $1 AND from_ms >= $2", params![cabinet, from_ms])?;
    let values = params![cabinet, from_ms, cost, currency];
    tx.queue("INSERT INTO prize_costs (cabinet, from_ms, cost, currency) VALUES ($1, $2, $3, $4)", values.clone())?;
    let changed = tx.execute(
        "UPDATE slots SET prize_cost = CASE WHEN currency = $4 THEN prizes * $3 ELSE 0 END,
            costed_takings = CASE WHEN currency = $4 THEN takings ELSE 0 END
         WHERE cabinet = $1 AND start_ms >= $2",
        values,
    )?;
    if changed > 0 { sum_again(tx, &[cabinet]) } else { Ok(()) }
}

/// A site's time zone or the end of its day has changed, or with `None` the fleet's zone. That holds for all time.
pub fn rezoned(tx: &mut Tx, site: Option<i64>) -> Result<()> {
    let cabinets: Vec<i64> = tx.all(
        "SELECT number FROM cabinets WHERE number IN (SELECT cabinet FROM stays WHERE site = $1)
            OR ($1 = 0 AND NOT EXISTS (SELECT 1 FROM stays WHERE cabinet = number)) ORDER BY number",
        params![site.unwrap_or(0)],
    )?;
    closed_months::note_since(tx, Day(0))?;
    sum_again(tx, &cabinets)
}

/// Says that a cabinet has been at its present site since the start of a day, for a move that was entered late or a
/// site that was entered wrongly. Its takings from then on go to that site.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BackdateMove {
    pub cabinet: String,
    /// As `2027-01-31`.
    pub since: String,
}

impl Operation for BackdateMove {
    type Output = Done;
    const ROUTE: Route = Route::post("/cabinets/{cabinet}/backdate-move", Role::Manager);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Done> {
        by.require_whole_fleet("moving takings between sites")?;
        let known = cabinets::find(tx, by, &self.cabinet)?;
        let (zones, site) = Zones::of_site(tx, known.site)?;
        let from_ms = zones.start_ms(site, Day::parse("since", &self.since)?);
        let sql = "SELECT MAX(from_ms) FROM stays WHERE cabinet = $1";
        if tx.one::<Option<i64>>(sql, params![known.number])?.is_none_or(|moved_ms| moved_ms < from_ms) {
            let message = format!("{} is already counted at its present site from before that day", known.id);
            return Err(Error::invalid("since", Message::untranslated(message)));
        }
        stay(tx, known.number, from_ms, known.site.unwrap_or(0)).map(|()| Done {})
    }
}
