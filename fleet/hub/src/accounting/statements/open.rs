//! The statements of a month that is not closed: its own figures, and what has changed in the closed months before it.

use std::collections::{HashMap, HashSet};

use clawfleet_protocol::money::Currency;

use super::basis::{Basis, Key, Parties, PartyKind, Rates};
use super::statement::{AdjustmentLine, Statement};
use super::{gather, unreported};
use crate::accounting::closed_months;
use crate::accounting::reports::figures::Filter;
use crate::registry::calendar::{Day, Zones};
use crate::store::db::{Json, Tx, Word};
use crate::{Result, params};

#[derive(Debug)]
pub(super) struct OpenMonth {
    pub statements: Vec<(Key, Statement)>,
    /// The figures that those statements have, for the month itself and for each closed month that has changed.
    pub bases: Vec<(Day, HashMap<Key, Basis>)>,
}

impl Parties {
    /// Picks their rows of one month in `statements` or `statement_bases`.
    pub(super) fn stored(&self, month: Day) -> Filter {
        Filter::new()
            .and("month = ?", month)
            .and("kind = ?", Word(self.kind))
            .and_any("party IN LIST(?)", self.numbers.clone())
    }
}

pub(super) fn work_out(tx: &mut Tx, zones: &Zones, parties: &Parties, month: Day) -> Result<OpenMonth> {
    let (mut bases, mut adjustments) = (Vec::new(), HashMap::<Key, Vec<AdjustmentLine>>::new());
    for closed in closed_months::changed_before(tx, month)? {
        let Filter { sql, params } = parties.stored(closed);
        let stored = tx.all(&format!("SELECT party, currency, basis FROM statement_bases WHERE {sql}"), params)?;
        let mut old: HashMap<Key, Basis> = stored.into_iter().map(|(key, Json(basis))| (key, basis)).collect();
        let new = gather::bases(tx, zones, parties, closed, old.keys().copied())?;
        for (key, basis) in &new {
            let nothing = || Basis { rates: Rates { rent: 0, minimum: 0, ..basis.rates }, ..Basis::default() };
            let lines = old.remove(key).unwrap_or_else(nothing).adjustments(basis, parties.kind, closed);
            if !lines.is_empty() {
                adjustments.entry(*key).or_default().extend(lines);
            }
        }
        bases.push((closed, new));
    }
    let unreported = unreported::by_site(tx, zones, month)?;
    let all_unreported: HashSet<_> = unreported.values().flatten().collect();
    let awaited = if parties.kind == PartyKind::Site { awaited(tx, parties, month, &unreported)? } else { Vec::new() };
    let own = gather::bases(tx, zones, parties, month, adjustments.keys().copied().chain(awaited))?;
    let table = if parties.kind == PartyKind::Site { "sites" } else { "owners" };
    let names: HashMap<i64, String> =
        tx.all(&format!("SELECT number, name FROM {table}"), params![])?.into_iter().collect();
    let is_running_anywhere = zones.earliest_day(tx.now) < month.next_month();
    let mut statements = Vec::new();
    for (key @ (party, currency), basis) in &own {
        // Release 0.1.0 erased the sites that were removed.
        let Some(name) = names.get(party).cloned() else { continue };
        let adjustments = adjustments.remove(key).unwrap_or_default();
        let mut it = Statement {
            month: month.month(),
            currency: *currency,
            lines: basis.lines.values().cloned().collect(),
            deductions: basis.deductions.values().cloned().collect(),
            ..basis.amounts(parties.kind, adjustments.iter().map(|line| line.amount).sum())
        };
        it.lines.sort_by(|one, other| one.cabinet.cmp(&other.cabinet));
        if parties.kind == PartyKind::Site {
            (it.site, it.is_running) = (name, zones.day(*party, tx.now) < month.next_month());
            it.unreported = unreported.get(party).cloned().unwrap_or_default();
        } else {
            (it.owner, it.is_running) = (Some(name), is_running_anywhere);
            it.unreported =
                it.lines.iter().map(|line| line.cabinet.clone()).filter(|id| all_unreported.contains(id)).collect();
        }
        statements.push((*key, Statement { adjustments, ..it }));
    }
    bases.push((month, own));
    Ok(OpenMonth { statements, bases })
}

/// A site with terms that has earned nothing so far must still have a statement, to show which cabinets are missing.
fn awaited(tx: &mut Tx, sites: &Parties, month: Day, unreported: &HashMap<i64, Vec<String>>) -> Result<Vec<Key>> {
    let (terms, mut keys) = (gather::terms(tx, sites, month)?, Vec::new());
    // Terms that name a currency have a statement in it anyway.
    for (site, ids) in unreported.iter().filter(|(site, _)| terms.get(site).is_some_and(|it| it.currency.is_none())) {
        let sql = "SELECT DISTINCT currency FROM cabinets WHERE id IN LIST($1) AND currency IS NOT NULL";
        keys.extend(tx.all::<Currency>(sql, params![ids.clone()])?.into_iter().map(|currency| (*site, currency)));
    }
    Ok(keys)
}
