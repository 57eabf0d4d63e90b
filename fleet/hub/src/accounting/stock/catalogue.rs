//! The kinds of prize that the operator buys, with their costs.
//!
//! A cabinet has a prize of the catalogue if its stock has that name. An owner buys their own prizes, so nothing here
//! changes a cabinet that has an owner.

use clawfleet_language::message;
use clawfleet_protocol::money::{Amount, Currency};
use clawfleet_protocol::text::excerpt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::at_most;
use crate::accounting::reports::history;
use crate::registry::target::{Scope, Target};
use crate::store::db::{Tx, from_row};
use crate::store::names::Spellings;
use crate::{Actor, Done, Error, Hub, Operation, Result, Role, Route, params, text};

const MAX_CATALOGUE_ROWS: u64 = 10_000;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Prize {
    pub name: String,
    /// Of one prize, in minor units.
    pub cost: u64,
    #[schemars(with = "String")]
    pub currency: Currency,
    /// How many of the cabinets that the actor may see have it.
    pub cabinets: u64,
}

from_row!(Prize { name, cost, currency, cabinets });

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Restocked {
    /// The cabinets that now have this prize at the catalogue's cost.
    pub cabinets: Vec<String>,
    /// The cabinets that were left as they are, because they have an owner.
    pub owned: Vec<String>,
}

/// The catalogue's spelling of a name, or else the name as it is.
pub(super) fn spelled(tx: &mut Tx, name: &str) -> Result<String> {
    Ok(Spellings::load(tx, "SELECT DISTINCT name FROM prizes ORDER BY name")?
        .find(name)?
        .unwrap_or_else(|| name.to_owned()))
}

fn missing(name: &str) -> Error {
    Error::not_found(message!("prizes-there-is-none", name = excerpt(name))).at("name")
}

/// A prize's cost for one cabinet. A cabinet that has yet to say its currency takes the prize's only cost.
fn cost_for(tx: &mut Tx, cabinet: i64, name: &str) -> Result<Option<(u64, Currency)>> {
    let sql = "SELECT p.cost, p.currency FROM prizes p JOIN cabinets c ON p.currency = COALESCE(c.currency, p.currency)
               WHERE p.name = $1 AND c.number = $2";
    let mut costs = tx.all(sql, params![name, cabinet])?;
    Ok(costs.pop().filter(|_| costs.is_empty()))
}

/// Gives a cabinet this cost from now on, unless it has it already.
fn set_cost(tx: &mut Tx, cabinet: i64, (cost, currency): (u64, Currency)) -> Result<()> {
    let sql = "SELECT cost, currency FROM prize_costs WHERE cabinet = $1 ORDER BY from_ms DESC LIMIT 1";
    if tx.optional(sql, params![cabinet])? == Some((cost, currency)) {
        return Ok(());
    }
    history::set_cost(tx, cabinet, cost, currency, None)
}

/// A cabinet is about to get the prize of this name. If that is another prize, and is in the catalogue, its cost follows.
pub(super) fn bring_cost(tx: &mut Tx, cabinet: i64, name: &str) -> Result<()> {
    if tx.one("SELECT COUNT(*) FROM upkeep WHERE cabinet = $1 AND prize = $2", params![cabinet, name])? {
        return Ok(());
    }
    cost_for(tx, cabinet, name)?.map_or(Ok(()), |cost| set_cost(tx, cabinet, cost))
}

/// The catalogue, by name. A prize has a row for each currency in which it is bought.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListPrizes {}

impl Operation for ListPrizes {
    type Output = Vec<Prize>;
    const ROUTE: Route = Route::get("/prizes", Role::Viewer);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Self::Output> {
        let sql = format!(
            "SELECT p.name, p.cost, p.currency, COUNT(c.number) AS cabinets FROM prizes p
             LEFT JOIN upkeep u ON u.prize = p.name
             LEFT JOIN cabinets c ON c.number = u.cabinet AND COALESCE(c.currency, p.currency) = p.currency
                AND c.revoked = 0 AND c.owner IS NULL AND {}
             GROUP BY p.name, p.cost, p.currency ORDER BY p.name, p.currency",
            Actor::SEES
        );
        tx.all(&sql, by.seeing(params![]))
    }
}

/// Adds a prize to the catalogue, or changes its cost. The cabinets that have it get that cost from now on.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SetPrize {
    pub name: String,
    /// Of one prize, in minor units.
    pub cost: u64,
    #[schemars(with = "String")]
    pub currency: Currency,
}

impl Operation for SetPrize {
    type Output = Restocked;
    const ROUTE: Route = Route::post("/prizes", Role::Manager);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Restocked> {
        by.require_whole_fleet("changing the catalogue of prizes")?;
        at_most("cost", Some(self.cost), Amount::MAX_SETTING.0)?;
        let name = spelled(tx, &text::label("name", &self.name)?)?;
        let row = params![name, self.currency, self.cost];
        tx.insert(
            "prizes (name, currency, cost)",
            vec![row],
            "ON CONFLICT (name, currency) DO UPDATE SET cost = excluded.cost",
        )?;
        if tx.one::<u64>("SELECT COUNT(*) FROM prizes", params![])? > MAX_CATALOGUE_ROWS {
            return Err(Error::conflict(message!("prizes-too-many", most = MAX_CATALOGUE_ROWS)));
        }
        let sql = "SELECT c.number, c.id, c.owner IS NOT NULL FROM cabinets c JOIN upkeep u ON u.cabinet = c.number
                   WHERE u.prize = $1 AND c.revoked = 0 ORDER BY c.id";
        let mut restocked = Restocked::default();
        history::change_many(tx, |tx| {
            for (cabinet, id, is_owned) in tx.all::<(i64, String, bool)>(sql, params![name])? {
                if is_owned {
                    restocked.owned.push(id);
                } else if let Some(cost) =
                    cost_for(tx, cabinet, &name)?.filter(|(_, currency)| *currency == self.currency)
                {
                    set_cost(tx, cabinet, cost)?;
                    restocked.cabinets.push(id);
                }
            }
            Ok(restocked)
        })
    }
}

/// Puts a prize of the catalogue into the fleet, a site, the cabinets with a tag, or one cabinet, with its cost.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AssignPrize {
    pub name: String,
    pub target: Target,
}

impl Operation for AssignPrize {
    type Output = Restocked;
    const ROUTE: Route = Route::post("/prizes/{name}/assign", Role::Manager);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Restocked> {
        let (name, scopes) = (spelled(tx, &self.name)?, self.target.scopes(tx, by)?);
        Scope::require(tx, &scopes, by)?;
        if !tx.one::<bool>("SELECT COUNT(*) FROM prizes WHERE name = $1", params![name])? {
            return Err(missing(&name));
        }
        let (sites, cabinets) = Scope::split(&scopes);
        let sql = "SELECT number, id, owner IS NOT NULL FROM cabinets
                   WHERE revoked = 0 AND ($1 = 1 OR site IN LIST($2) OR number IN LIST($3)) ORDER BY id";
        let mut restocked = Restocked::default();
        let cabinets: Vec<(i64, String, bool)> =
            tx.all(sql, params![scopes.contains(&Scope::Fleet), sites, cabinets])?;
        history::change_many(tx, |tx| {
            for (cabinet, id, is_owned) in cabinets {
                if is_owned {
                    restocked.owned.push(id);
                    continue;
                }
                let no_cost = || Error::conflict(message!("prizes-no-cost-for", name, id));
                let cost = cost_for(tx, cabinet, &name)?.ok_or_else(no_cost)?;
                set_cost(tx, cabinet, cost)?;
                let sql = "INSERT INTO upkeep (cabinet, prize) VALUES ($1, $2) ON CONFLICT (cabinet) DO UPDATE SET prize = $2";
                tx.queue(sql, params![cabinet, name])?;
                restocked.cabinets.push(id);
            }
            Ok(restocked)
        })
    }
}

/// Takes a prize out of the catalogue. The cabinets that have it keep its name and its cost.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RemovePrize {
    pub name: String,
    /// Only its cost in this currency.
    #[schemars(with = "Option<String>")]
    pub currency: Option<Currency>,
}

impl Operation for RemovePrize {
    type Output = Done;
    const ROUTE: Route = Route::delete("/prizes/{name}", Role::Manager);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Done> {
        by.require_whole_fleet("changing the catalogue of prizes")?;
        let name = spelled(tx, &self.name)?;
        let sql = "DELETE FROM prizes WHERE name = $1 AND ($2 IS NULL OR currency = $2)";
        if tx.execute(sql, params![name, self.currency])? == 0 { Err(missing(&name)) } else { Ok(Done {}) }
    }
}
