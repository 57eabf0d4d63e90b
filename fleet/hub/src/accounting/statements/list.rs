//! Choosing the statements that somebody asks for.

use clawfleet_language::message;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::basis::{Parties, PartyKind};
use super::open;
use super::statement::Statement;
use crate::accounting::closed_months;
use crate::accounting::reports::figures::Filter;
use crate::auth::{owner_access, site_access};
use crate::registry::calendar::{Day, Zones};
use crate::store::db::{Json, Tx};
use crate::{Actor, Error, Hub, Operation, Result, Role, Route};

/// Statements for a month, by name and currency. They are those of the sites, unless owners are asked for. An owner gets
/// their own.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListStatements {
    /// As `2027-01`. This month unless given.
    pub month: Option<String>,
    pub site: Option<String>,
    pub owner: Option<String>,
    /// Those of every owner.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub owners: bool,
}

impl ListStatements {
    pub(super) fn parties(&self, tx: &mut Tx, by: &Actor) -> Result<Parties> {
        let (kind, numbers) = match (&self.site, &self.owner) {
            (Some(_), owner) if owner.is_some() || self.owners => {
                return Err(Error::invalid("owner", message!("statements-site-or-owner")));
            }
            (Some(site), _) => (PartyKind::Site, Some(vec![site_access::find_any(tx, by, site)?])),
            (None, Some(owner)) => (PartyKind::Owner, Some(vec![owner_access::find(tx, by, owner)?])),
            (None, None) if by.owner.is_some() => (PartyKind::Owner, Some(Vec::from_iter(by.owner))),
            (None, None) if self.owners => {
                by.require_whole_fleet("the owners' statements").map(|()| (PartyKind::Owner, None))?
            }
            (None, None) => (PartyKind::Site, by.sites.clone()),
        };
        Ok(Parties { kind, numbers })
    }
}

impl Operation for ListStatements {
    type Output = Vec<Statement>;
    const ROUTE: Route = Route::get("/statements", Role::Viewer).and_for(&[Role::Owner]);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Self::Output> {
        let (parties, zones) = (self.parties(tx, by)?, Zones::load(tx)?);
        let site = self.site.as_ref().and(parties.numbers.as_ref()).and_then(|numbers| numbers.first().copied());
        let this_month = zones.day(site.unwrap_or(0), tx.now).first_of_month();
        let month = self.month.as_deref().map_or(Ok(this_month), |month| Day::parse_month("month", month))?;
        if month > site.map_or(zones.latest_day(tx.now), |site| zones.day(site, tx.now)) {
            return Err(Error::invalid("month", message!("hub-month-has-not-begun", month = month.month())));
        }
        let mut statements: Vec<Statement> = if closed_months::all(tx)?.contains(&month) {
            let Filter { sql, params } = parties.stored(month);
            let stored = tx.all(&format!("SELECT statement, paid FROM statements WHERE {sql}"), params)?;
            stored.into_iter().map(|(Json(statement), Json(paid))| Statement { paid, ..statement }).collect()
        } else {
            open::work_out(tx, &zones, &parties, month)?.statements.into_iter().map(|(_, it)| it).collect()
        };
        statements
            .sort_by(|one, other| (one.party(), one.currency.code()).cmp(&(other.party(), other.currency.code())));
        Ok(statements)
    }
}
