//! Reading the figures of a month, as the hub has them now.

use std::collections::{HashMap, HashSet};

use clawfleet_protocol::money::Currency;

use super::basis::{Basis, Key, Parties, PartyKind, Rates, portion};
use super::periods::{self, Period};
use super::statement::{Deduction, StatementLine};
use super::terms::{COLUMNS, Commission};
use crate::accounting::reports::figures::{self, Filter};
use crate::auth::scope;
use crate::registry::calendar::{Day, Zones};
use crate::store::db::{Tx, from_row};
use crate::time::DAY_MS;
use crate::{Result, params};

from_row!(Deduction { number, cabinet, kind: word, amount, cashless, reason });

/// A basis for each party and currency that has takings, rent or deductions in the month, and for each of `also`.
pub(super) fn bases(
    tx: &mut Tx,
    zones: &Zones,
    parties: &Parties,
    month: Day,
    also: impl IntoIterator<Item = Key>,
) -> Result<HashMap<Key, Basis>> {
    let mut bases = HashMap::from_iter(also.into_iter().map(|key| (key, Basis::default())));
    let periods = periods::of(tx, parties)?;
    add_takings(tx, &mut bases, parties, month, &periods)?;
    add_deductions(tx, &mut bases, zones, parties, month)?;
    if parties.kind == PartyKind::Site {
        add_terms(tx, &mut bases, zones, parties, month, &periods)?;
    }
    for period in &periods {
        let days = period.days(zones, month).count() as u32;
        let rent_currency =
            period.currency.filter(|currency| period.rent > 0 && Some(*currency) != period.cabinet_currency);
        for currency in period.cabinet_currency.into_iter().chain(rent_currency).filter(|_| days > 0) {
            // An owner has a statement whenever they have a cabinet.
            if parties.kind == PartyKind::Owner || bases.contains_key(&(period.party, currency)) {
                let line = line(&mut bases, (period.party, currency), period.cabinet, &period.id);
                line.days += days;
                line.rent +=
                    if period.currency == Some(currency) { portion(period.rent, days, length(month)) } else { 0 };
            }
        }
    }
    Ok(bases)
}

fn length(month: Day) -> u32 {
    (month.next_month().0 - month.0) as u32
}

fn line<'a>(bases: &'a mut HashMap<Key, Basis>, key: Key, cabinet: i64, id: &str) -> &'a mut StatementLine {
    let new = || StatementLine { cabinet: id.to_owned(), ..StatementLine::default() };
    bases.entry(key).or_default().lines.entry(cabinet).or_insert_with(new)
}

fn add_takings(
    tx: &mut Tx,
    bases: &mut HashMap<Key, Basis>,
    parties: &Parties,
    month: Day,
    periods: &[Period],
) -> Result<()> {
    let source @ (_, party) = match parties.kind {
        PartyKind::Site => ("cabinet_days", "site"),
        PartyKind::Owner => ("owner_days", "owner"),
    };
    let ids: HashMap<i64, &str> = periods.iter().map(|period| (period.cabinet, period.id.as_str())).collect();
    let filter = Filter::new().and("day >= ?", month).and("day < ?", month.next_month());
    let filter = filter.and_any(&format!("{party} IN LIST(?)"), parties.numbers.clone());
    let columns = ["takings", "cash", "unsure_takings", "hand_takings"];
    for (cabinet, party, currency, sums) in
        figures::by_cabinet(tx, source, &columns, &filter, ids.keys().copied().collect())?
    {
        if let Some(id) = ids.get(&cabinet).filter(|_| party != 0) {
            let line = line(bases, (party, currency), cabinet, id);
            (line.takings, line.cash, line.unsure_takings, line.hand_takings) = sums;
        }
    }
    Ok(())
}

fn add_deductions(
    tx: &mut Tx,
    bases: &mut HashMap<Key, Basis>,
    zones: &Zones,
    parties: &Parties,
    month: Day,
) -> Result<()> {
    let sql = format!(
        "SELECT {}, {}, a.time_ms, a.currency, a.number, c.id AS cabinet, a.kind, a.amount, a.cashless, a.reason
         FROM adjustments a JOIN cabinets c ON c.number = a.cabinet
         WHERE a.withdrawn_by IS NULL AND a.time_ms BETWEEN $1 AND $2",
        scope::site_at("a.cabinet", "a.time_ms"),
        scope::owner_at("a.cabinet", "a.time_ms"),
    );
    // The span has room for every time zone, and for a day that ends late.
    let span = params![month.plus(-1).0 * DAY_MS, month.next_month().plus(2).0 * DAY_MS];
    for ((site, owner, time_ms, currency), deduction) in tx.all::<((i64, i64, i64, Currency), Deduction)>(&sql, span)? {
        let party = if parties.kind == PartyKind::Site { site } else { owner };
        let is_asked = party != 0 && parties.numbers.as_ref().is_none_or(|numbers| numbers.contains(&party));
        if is_asked && zones.day(site, time_ms).first_of_month() == month {
            bases.entry((party, currency)).or_default().deductions.insert(deduction.number, deduction);
        }
    }
    Ok(())
}

/// The terms that hold in a month, by site.
pub(super) fn terms(tx: &mut Tx, sites: &Parties, month: Day) -> Result<HashMap<i64, Commission>> {
    let Filter { sql, params } =
        Filter::new().and_any("site IN LIST(?)", sites.numbers.clone()).and("from_day <= ?", month);
    let sql = format!("SELECT site, from_day, {COLUMNS} FROM commissions WHERE {sql} ORDER BY from_day");
    let mut terms: HashMap<i64, Commission> = tx.all(&sql, params)?.into_iter().collect();
    for site in tx.all::<i64>("SELECT number FROM sites WHERE archived <> 0 AND archived <= $1", params![month])? {
        terms.entry(site).and_modify(|terms| terms.currency = None);
    }
    Ok(terms)
}

fn add_terms(
    tx: &mut Tx,
    bases: &mut HashMap<Key, Basis>,
    zones: &Zones,
    sites: &Parties,
    month: Day,
    periods: &[Period],
) -> Result<()> {
    let terms = terms(tx, sites, month)?;
    // No rent is due where the month has yet to begin.
    for (site, terms) in terms.iter().filter(|(site, _)| month <= zones.day(**site, tx.now)) {
        terms.currency.into_iter().for_each(|currency| _ = bases.entry((*site, currency)).or_default());
    }
    let mut days = HashMap::<i64, HashSet<i64>>::new();
    for period in periods.iter().filter(|period| terms.get(&period.party).is_some_and(|terms| terms.part_month)) {
        days.entry(period.party).or_default().extend(period.days(zones, month));
    }
    for ((site, currency), basis) in bases {
        let Some(terms) = terms.get(site) else { continue };
        let days = terms.part_month.then(|| days.get(site).map_or(0, HashSet::len) as u32);
        let for_days = |amount| match terms.currency == Some(*currency) {
            true => portion(amount, days.unwrap_or(length(month)), length(month)),
            false => 0,
        };
        basis.rates = Rates {
            basis_points: Some(terms.basis_points),
            tax_basis_points: terms.tax_basis_points,
            card_fee_basis_points: terms.card_fee_basis_points,
            rent: for_days(terms.rent),
            minimum: for_days(terms.minimum),
            days,
        };
    }
    Ok(())
}
