//! Keeping the reports, the stock and the collections in line with a cabinet's readings.
//!
//! A new, corrected or withdrawn reading also changes the difference of the one after it. So after any change all the
//! differences are worked out again, and those that have changed are taken out of the sums and put in anew.

use std::collections::BTreeMap;

use clawfleet_language::message;
use clawfleet_protocol::money::Amount;

use super::difference::{self, Difference};
use super::reading::{self, Reading};
use crate::accounting::collections;
use crate::accounting::reports::figures::Figures;
use crate::accounting::reports::history::{History, Slots};
use crate::registry::sums::Sums;
use crate::store::db::{Json, Tx};
use crate::{Actor, Error, Result, params};

fn figures(takings: u64, prizes: u64) -> Figures {
    let entries = u64::from(takings > 0 || prizes > 0);
    Figures {
        takings,
        cash: takings,
        hand_takings: takings,
        prizes,
        hand_prizes: prizes,
        entries,
        ..Figures::default()
    }
}

/// `subject` is the reading that `by` has just changed. Its difference is returned.
pub fn update(tx: &mut Tx, by: &Actor, cabinet: i64, subject: i64) -> Result<Difference> {
    let (readings, (mut histories, zones)) = (reading::all_of(tx, cabinet)?, History::of(tx, &[cabinet])?);
    let history = &*histories.entry(cabinet).or_default();
    let Json::<Sums>(mut sums) = tx.one("SELECT sums FROM cabinets WHERE number = $1", params![cabinet])?;
    let (mut slots, mut of_subject) = (Slots::default(), Difference::default());
    for (reading, new) in readings.iter().zip(difference::of_each(&readings)?) {
        let Reading { number, time_ms, currency, slot_ms: old_slot_ms, .. } = *reading;
        let slot_ms = history.slot(history.end_of_longest_stay(new.since_ms.unwrap_or(time_ms), time_ms));
        if number == subject {
            of_subject = new;
        } else if (new.takings, new.prizes) == (reading.takings, reading.prizes_won) {
            continue;
        } else if !by.sees(Some(history.site(slot_ms))) || !by.sees(Some(history.site(old_slot_ms))) {
            by.require_whole_fleet("changing the takings of another site")?;
        }
        let old = figures(reading.takings.unwrap_or(0), reading.prizes_won.unwrap_or(0));
        let now = figures(new.takings.unwrap_or(0), new.prizes.unwrap_or(0));
        slots.at(cabinet, old_slot_ms, currency).less.add(&old.costed(history.cost(old_slot_ms, currency)));
        slots.at(cabinet, slot_ms, currency).more.add(&now.costed(history.cost(slot_ms, currency)));
        replace_in_sums(&mut sums, reading, &old, &now);
        correct_later_visits(tx, cabinet, reading, &old, &now)?;
        let sql = "UPDATE readings SET takings = $2, prizes_won = $3, slot_ms = $4 WHERE number = $1";
        tx.queue(sql, params![number, new.takings, new.prizes, slot_ms])?;
    }
    slots.write(tx, &histories, &zones)?;
    tx.queue("UPDATE cabinets SET sums = $2 WHERE number = $1", params![cabinet, Json(sums)])?;
    let currency = readings.iter().rfind(|reading| reading.withdrawn_by.is_none()).map(|reading| reading.currency);
    let sql = "UPDATE cabinets SET mode = $2, currency = $3 WHERE number = $1 AND heard_ms IS NULL";
    tx.queue(sql, params![cabinet, if currency.is_some() { "hand_read" } else { "controller" }, currency])?;
    // Its settings were not kept up to date while it had no use for them.
    tx.queue("UPDATE desired SET outdated = 1 WHERE cabinet = $1", params![cabinet])?;
    Ok(of_subject)
}

/// Refuses to withdraw a reading without which a later one would run backwards, or would count from another meter.
pub fn require_independent(mut readings: Vec<Reading>, number: i64) -> Result<()> {
    let totals = |readings: &[Reading]| {
        let all = difference::of_each(readings).ok()?;
        let sum = |of: fn(&Difference) -> Option<u64>| all.iter().filter_map(of).sum::<u64>();
        Some([sum(|it| it.takings), sum(|it| it.prizes)])
    };
    let before = totals(&readings);
    readings.retain(|reading| reading.number != number);
    match before.zip(totals(&readings)) {
        Some((before, after)) if after[0] <= before[0] && after[1] <= before[1] => Ok(()),
        _ => Err(Error::conflict(message!("hub-later-readings-depend", number))),
    }
}

/// Refuses a difference that looks like a typing mistake.
pub fn require_usual(reading: &Reading, difference: Difference) -> Result<()> {
    let Some(field) = difference.unusual else { return Ok(()) };
    let why = match field {
        "cash" => {
            let takings = reading.currency.format(Amount(difference.takings.unwrap_or(0)));
            message!("hub-reading-unusual-takings", takings)
        }
        _ => message!("hub-reading-unusual-prizes", prizes = difference.prizes.unwrap_or(0)),
    };
    Err(Error::conflict(why).at("confirm"))
}

fn replace_in_sums(sums: &mut Sums, reading: &Reading, old: &Figures, new: &Figures) {
    let with_cash = |sum: u64| sum.saturating_add(new.cash).saturating_sub(old.cash);
    let code = reading.currency.code();
    sums.totals.cash.0 = with_cash(sums.totals.cash.0);
    sums.totals.prizes = sums.totals.prizes.saturating_add(new.prizes).saturating_sub(old.prizes);
    let takings = sums.takings.entry(code.to_owned()).or_default();
    takings.0 = with_cash(takings.0);
    let in_box = sums.tally.cash.entry(code.to_owned()).or_default();
    in_box.cash = with_cash(in_box.cash);
    sums.takings.retain(|_, takings| !takings.is_zero());
    sums.tally.cash.retain(|_, in_box| in_box.cash + in_box.test > 0);
}

/// A collection or a count of prizes from the time of the reading on has its cash and its prizes behind it.
fn correct_later_visits(tx: &mut Tx, cabinet: i64, reading: &Reading, old: &Figures, new: &Figures) -> Result<()> {
    let more = |of: fn(&Figures) -> u64| of(new).cast_signed() - of(old).cast_signed();
    let cash = BTreeMap::from([((reading.time_ms - 1, reading.currency.code()), (more(|it| it.cash), 0))]);
    collections::take_late(tx, cabinet, &cash)?;
    let sql = "UPDATE upkeep SET prizes_then = prizes_then + $2 WHERE cabinet = $1 AND counted_ms >= $3";
    tx.queue(sql, params![cabinet, more(|it| it.prizes), reading.time_ms])
}
