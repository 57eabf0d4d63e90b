//! Closing a month, and marking its statements as paid.

use std::collections::BTreeSet;

use clawfleet_language::message;
use clawfleet_protocol::money::Currency;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::basis::{Parties, PartyKind};
use super::list::ListStatements;
use super::statement::{Paid, Statement};
use super::{open, unreported};
use crate::accounting::closed_months;
use crate::accounting::reports::figures::Filter;
use crate::registry::calendar::{Day, Zones};
use crate::store::db::{Json, Tx, Word};
use crate::{Actor, Done, Error, Hub, Operation, Result, Role, Route, params, text};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Month {
    /// As `2027-01`.
    pub month: String,
    /// It has ended at every site, so it can be closed.
    pub has_ended: bool,
    pub closed_ms: Option<i64>,
    pub closed_by: Option<String>,
    /// The cabinets that may hold takings of this month which have not reached the hub.
    pub incomplete: Vec<String>,
}

impl Month {
    fn load(tx: &mut Tx, zones: &Zones, month: Day) -> Result<Self> {
        let closed = tx.optional::<(i64, String)>(
            "SELECT closed_ms, author FROM closed_months WHERE month = $1",
            params![month],
        )?;
        let incomplete = BTreeSet::from_iter(unreported::by_site(tx, zones, month)?.into_values().flatten());
        let ((closed_ms, closed_by), has_ended) = (closed.unzip(), zones.earliest_day(tx.now) >= month.next_month());
        Ok(Self { month: month.month(), has_ended, closed_ms, closed_by, incomplete: incomplete.into_iter().collect() })
    }
}

/// Whether a month is closed or can be, and which cabinets' entries are incomplete.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetMonth {
    /// As `2027-01`.
    pub month: String,
}

impl Operation for GetMonth {
    type Output = Month;
    const ROUTE: Route = Route::get("/months/{month}", Role::Viewer);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Month> {
        by.require_whole_fleet("the closing of a month")?;
        let zones = Zones::load(tx)?;
        Month::load(tx, &zones, Day::parse_month("month", &self.month)?)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ClosedMonth {
    #[serde(flatten)]
    pub month: Month,
    /// How many were frozen.
    pub statements: u64,
    /// It had been closed before, so nothing was changed.
    pub was_closed: bool,
}

/// Freezes the statements of a month that has ended at every site. It cannot be opened again. What reaches the hub later,
/// and any correction, becomes an adjustment line in the next open month.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CloseMonth {
    /// As `2027-01`.
    pub month: String,
}

impl Operation for CloseMonth {
    type Output = ClosedMonth;
    const ROUTE: Route = Route::post("/months/{month}/close", Role::Manager);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<ClosedMonth> {
        by.require_whole_fleet("closing a month")?;
        let (first, zones) = (Day::parse_month("month", &self.month)?, Zones::load(tx)?);
        let mut month = Month::load(tx, &zones, first)?;
        let was_closed = month.closed_ms.is_some();
        if !was_closed {
            if !month.has_ended {
                return Err(
                    Error::conflict(message!("statements-month-not-ended-everywhere", month = month.month)).at("month")
                );
            }
            for kind in [PartyKind::Site, PartyKind::Owner] {
                freeze(tx, &zones, kind, first)?;
            }
            for settled in closed_months::changed_before(tx, first)?.into_iter().chain([first]) {
                closed_months::note_settled(tx, settled)?;
            }
            tx.insert("closed_months (month, closed_ms, author)", vec![params![first, tx.now, by.name]], "")?;
            (month.closed_ms, month.closed_by) = (Some(tx.now), Some(by.name.clone()));
        }
        let statements = tx.one("SELECT COUNT(*) FROM statements WHERE month = $1", params![first])?;
        Ok(ClosedMonth { month, statements, was_closed })
    }
}

fn freeze(tx: &mut Tx, zones: &Zones, kind: PartyKind, month: Day) -> Result<()> {
    let open = open::work_out(tx, zones, &Parties { kind, numbers: None }, month)?;
    let rows = open.statements.into_iter().map(|((party, currency), statement)| {
        params![month, Word(kind), party, currency, Json(Statement { closed_ms: Some(tx.now), ..statement })]
    });
    tx.insert("statements (month, kind, party, currency, statement)", rows.collect(), "")?;
    for (month, bases) in open.bases {
        let rows =
            bases.iter().map(|((party, currency), basis)| params![month, Word(kind), party, currency, Json(basis)]);
        let replace = "ON CONFLICT (month, kind, party, currency) DO UPDATE SET basis = excluded.basis";
        tx.insert("statement_bases (month, kind, party, currency, basis)", rows.collect(), replace)?;
    }
    Ok(())
}

/// Marks a site's or an owner's statement of a closed month as paid, or takes that mark off. The hub moves no money.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MarkPaid {
    /// As `2027-01`.
    pub month: String,
    pub site: Option<String>,
    pub owner: Option<String>,
    /// Only the statement in this currency.
    #[schemars(with = "Option<String>")]
    pub currency: Option<Currency>,
    /// Such as the number of the transfer.
    #[serde(default)]
    pub note: String,
    /// Take the mark off.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unpaid: bool,
}

impl Operation for MarkPaid {
    type Output = Done;
    const ROUTE: Route = Route::post("/months/{month}/paid", Role::Manager);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Done> {
        if self.site.is_none() && self.owner.is_none() {
            return Err(Error::invalid("site", message!("statements-site-or-owner")));
        }
        let month = Day::parse_month("month", &self.month)?;
        let parties =
            ListStatements { site: self.site, owner: self.owner, ..ListStatements::default() }.parties(tx, by)?;
        if !closed_months::all(tx)?.contains(&month) {
            return Err(Error::conflict(message!("statements-close-first", month = month.month())));
        }
        let Filter { sql, mut params } = parties.stored(month).and_any("currency = ?", self.currency);
        if !tx.one::<bool>(&format!("SELECT COUNT(*) FROM statements WHERE {sql}"), params.clone())? {
            return Err(Error::not_found(message!("statements-there-is-none")));
        }
        let paid = Paid { time_ms: tx.now, author: by.name.clone(), note: text::line("note", &self.note)? };
        params.extend(params![Json((!self.unpaid).then_some(paid))]);
        // A mark that is sent twice keeps its first time and author.
        let unmarked = if self.unpaid { "" } else { "AND paid = 'null'" };
        tx.queue(&format!("UPDATE statements SET paid = ${} WHERE {sql} {unmarked}", params.len()), params)
            .map(|()| Done {})
    }
}
