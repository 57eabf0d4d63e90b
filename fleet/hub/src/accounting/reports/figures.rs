//! What is summed, and the statements that sum it.

use clawfleet_protocol::books::Totals;
use clawfleet_protocol::money::{Amount, Currency};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::accounting::counted::Counted;
use crate::registry::sums::Sums;
use crate::store::db::{FromRow, Row, ToValue, Tx, Value};
use crate::{Actor, Result};

const MILLION: u128 = 1_000_000;

macro_rules! figures {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// Sums of entries in one currency. Money is in minor units.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
        #[serde(default)]
        pub struct Figures {
            $($(#[$doc])* pub $name: u64,)*
        }

        impl Figures {
            pub(super) const COLUMNS: &[&str] = &[$(stringify!($name)),*];

            pub fn add(&mut self, other: &Self) {
                $(self.$name = self.$name.saturating_add(other.$name);)*
            }

            fn values(&self) -> impl Iterator<Item = u64> + use<> {
                [$(self.$name),*].into_iter()
            }
        }

        impl FromRow for Figures {
            fn from_row(row: &mut Row) -> Result<Self> {
                Ok(Self { $($name: row.get(stringify!($name))?,)* })
            }
        }
    };
}

figures! {
    /// Cash and cashless.
    takings,
    cash,
    /// Put in during service mode. It is no part of the takings.
    test,
    /// Finished games, apart from tests.
    plays,
    free_plays,
    strong_plays,
    voided_plays,
    /// Won, stray and booked.
    prizes,
    bonus_credits,
    remote_credits,
    rejected_pulses,
    /// What the prizes cost, where that is known.
    prize_cost,
    /// The takings of cabinets whose prizes' cost is known.
    costed_takings,
    /// Games under a policy that aims at a win rate.
    target_plays,
    /// The prizes that it aimed to pay in them, in millionths.
    target_microprizes,
    /// The part of the takings whose time is a guess, since the cabinet's clock was never synced in that boot.
    unsure_takings,
    unsure_entries,
    /// The part of the games that follows from the money, on monitored cabinets with no game signal.
    derived_plays,
    /// The part of the takings, and of the prizes, that comes from meters which were read by hand.
    hand_takings,
    hand_prizes,
    /// The entries that added to any of these.
    entries,
}

impl Figures {
    /// One entry's, before its time and its prizes' cost are known. `None` if it adds nothing.
    pub(crate) fn of(Counted { added, target_ppm, .. }: &Counted) -> Option<Self> {
        let figures = Self {
            takings: (added.cash + added.cashless).0,
            cash: added.cash.0,
            test: added.test.0,
            plays: added.plays,
            free_plays: added.free_plays,
            strong_plays: added.strong_plays,
            voided_plays: added.voided_plays,
            derived_plays: added.derived_plays,
            prizes: added.prizes,
            bonus_credits: added.bonus_credits,
            remote_credits: added.remote_credits,
            rejected_pulses: added.rejected_pulses,
            target_plays: target_ppm.map_or(0, |_| added.plays),
            target_microprizes: target_ppm.map_or(0, u64::from).saturating_mul(added.plays),
            ..Self::default()
        };
        (figures != Self::default()).then_some(Self { entries: 1, ..figures })
    }

    pub(crate) fn unsure(self) -> Self {
        Self { unsure_takings: self.takings, unsure_entries: self.entries, ..self }
    }

    pub(crate) fn costed(self, cost: Option<u64>) -> Self {
        let prize_cost = cost.unwrap_or(0).saturating_mul(self.prizes);
        Self { prize_cost, costed_takings: cost.map_or(0, |_| self.takings), ..self }
    }

    /// Whether any of it was read by hand.
    pub const fn has_readings(&self) -> bool {
        self.hand_takings > 0 || self.hand_prizes > 0
    }

    pub const fn cashless(&self) -> u64 {
        self.takings.saturating_sub(self.cash)
    }

    /// The prizes' cost over the takings, in millionths, where the cost is known.
    pub fn payout_ppm(&self) -> Option<u64> {
        ppm(self.prize_cost, self.costed_takings)
    }

    /// Prizes in a million games. Meters that are read by hand count no games, so their prizes are left out.
    pub fn win_ppm(&self) -> Option<u64> {
        ppm(self.prizes.saturating_sub(self.hand_prizes), self.plays)
    }

    /// The prizes in a million games that the policy aimed at, if it aimed at any.
    pub fn target_ppm(&self) -> Option<u64> {
        self.target_microprizes.checked_div(self.target_plays)
    }
}

pub(crate) fn ppm(part: u64, whole: u64) -> Option<u64> {
    (u128::from(part) * MILLION).checked_div(whole.into()).map(|ppm| u64::try_from(ppm).unwrap_or(u64::MAX))
}

/// What is to be added to a row, and what is to be taken from it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Change {
    pub more: Figures,
    pub less: Figures,
}

impl Change {
    pub fn add(&mut self, other: &Self) {
        self.more.add(&other.more);
        self.less.add(&other.less);
    }
}

/// Applies changes to the rows of `table` that `keys` name, in the order given, and drops those left with no entries.
pub(crate) fn apply(
    tx: &mut Tx,
    table: &str,
    keys: &[&str],
    changes: impl Iterator<Item = (Vec<Value>, Change)>,
) -> Result<()> {
    let signed = |number: u64| i64::try_from(number).unwrap_or(i64::MAX);
    let (mut rows, mut lessened) = (Vec::new(), Vec::new());
    for (mut row, Change { more, less }) in changes {
        lessened.extend((less.entries > more.entries).then(|| row.clone()));
        if more != less {
            row.extend(more.values().zip(less.values()).map(|(more, less)| (signed(more) - signed(less)).to_value()));
            rows.push(row);
        }
    }
    if rows.is_empty() {
        return Ok(());
    }
    let (key, columns) = (keys.join(", "), Figures::COLUMNS.join(", "));
    let sums = list(Figures::COLUMNS, |column| format!("{column} = {table}.{column} + excluded.{column}"));
    tx.insert(&format!("{table} ({key}, {columns})"), rows, &format!("ON CONFLICT ({key}) DO UPDATE SET {sums}"))?;
    let is_row: String = keys.iter().zip(1..).map(|(key, place)| format!(" AND {key} = ${place}")).collect();
    lessened.into_iter().try_for_each(|key| tx.queue(&format!("DELETE FROM {table} WHERE entries = 0{is_row}"), key))
}

fn list(columns: &[&str], each: impl Fn(&str) -> String) -> String {
    columns.iter().map(|column| each(column)).collect::<Vec<_>>().join(", ")
}

/// A `SELECT` list of the columns' sums.
pub(crate) fn sums(columns: &[&str]) -> String {
    list(columns, |column| format!("CAST(SUM({column}) AS BIGINT) AS {column}"))
}

/// A `WHERE` clause that is built with its values.
#[derive(Clone, Debug)]
pub(crate) struct Filter {
    pub sql: String,
    pub params: Vec<Value>,
}

impl Filter {
    pub fn new() -> Self {
        Self { sql: "1 = 1".to_owned(), params: Vec::new() }
    }

    /// The `?` in `condition` stands for `value`.
    pub fn and(mut self, condition: &str, value: impl ToValue) -> Self {
        self.params.push(value.to_value());
        self.sql = format!("{} AND {}", self.sql, condition.replace('?', &format!("${}", self.params.len())));
        self
    }

    pub fn and_any(self, condition: &str, value: Option<impl ToValue>) -> Self {
        match value {
            Some(value) => self.and(condition, value),
            None => self,
        }
    }
}

/// Sums of `columns` for each of `cabinets`, each site and each currency. `site` is that column, or `0` to add up
/// sites.
///
/// Grouping by all three would make SQLite sort every row. Nearly every cabinet has one site and one currency, so only
/// the rest are asked so.
pub(crate) fn by_cabinet<T: FromRow>(
    tx: &mut Tx,
    (table, site): (&str, &str),
    columns: &[&str],
    filter: &Filter,
    cabinets: Vec<i64>,
) -> Result<Vec<(i64, i64, Currency, T)>> {
    let (sums, mut found, mut mixed) = (sums(columns), Vec::new(), Vec::new());
    let Filter { sql, params } = filter.clone().and("cabinet IN LIST(?)", cabinets);
    let sql = format!(
        "SELECT cabinet, MIN({site}), MIN(currency), MAX({site}), MAX(currency), {sums} FROM {table} WHERE {sql}
         GROUP BY cabinet"
    );
    for (cabinet, first, last, sums) in tx.all::<(i64, (i64, Currency), (i64, Currency), T)>(&sql, params)? {
        if first == last { found.push((cabinet, first.0, first.1, sums)) } else { mixed.push(cabinet) }
    }
    if !mixed.is_empty() {
        let Filter { sql, params } = filter.clone().and("cabinet IN LIST(?)", mixed);
        let sql = format!("SELECT cabinet, {site} + 0, currency, {sums} FROM {table} WHERE {sql} GROUP BY 1, 2, 3");
        found.extend(tx.all(&sql, params)?);
    }
    Ok(found)
}

/// The table that has the cabinets' days for this actor, and the condition that keeps an owner to their own rows.
pub(crate) fn days_for(by: &Actor) -> (&'static str, Filter) {
    (if by.owner.is_some() { "owner_days" } else { "cabinet_days" }, Filter::new().and_any("owner = ?", by.owner))
}

/// A cabinet's sums in the periods that the actor may see.
pub(crate) fn visible_sums(tx: &mut Tx, by: &Actor, cabinet: i64) -> Result<Sums> {
    let ((table, own), sites) = (days_for(by), by.sites.clone().filter(|_| by.owner.is_none()));
    let Filter { sql, params } = own.and("cabinet = ?", cabinet).and_any("site IN LIST(?)", sites);
    let sql = format!("SELECT currency, {} FROM {table} WHERE {sql} GROUP BY currency", sums(Figures::COLUMNS));
    let mut all = Sums::default();
    for (currency, it) in tx.all::<(Currency, Figures)>(&sql, params)? {
        let Figures { plays, free_plays, strong_plays, voided_plays, prizes, .. } = it;
        let Figures { bonus_credits, remote_credits, rejected_pulses, derived_plays, .. } = it;
        let (cash, cashless, test) = (Amount(it.cash), Amount(it.cashless()), Amount(it.test));
        let totals = Totals {
            cash,
            cashless,
            test,
            remote_credits,
            bonus_credits,
            plays,
            free_plays,
            strong_plays,
            derived_plays,
            voided_plays,
            prizes,
            rejected_pulses,
            ..Totals::default()
        };
        all.add(&totals, currency);
        all.entries += it.entries;
    }
    Ok(all)
}
