//! A collector's round: the sites that are due, and the prizes to load. No amount of money is in it.

use std::collections::{BTreeMap, HashMap};

use clawfleet_protocol::money::Currency;
use clawfleet_protocol::trouble::Trouble;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::accounting::stock::Stock;
use crate::alerts::AlertRules;
use crate::registry::cabinets::is_fault;
use crate::registry::sites;
use crate::store::db::{Tx, from_row};
use crate::{Actor, Hub, Operation, Result, Role, Route, params};

/// Without a capacity, a cabinet is filled to the highest level of this many of its last refills.
const RECENT_REFILLS: u32 = 5;

/// What a collector has to do at one cabinet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CabinetNeeds {
    pub cabinet: String,
    pub name: String,
    #[schemars(with = "Option<String>")]
    pub currency: Option<Currency>,
    /// Its owner empties it and fills it, so only its faults make it due.
    pub is_owned: bool,
    /// It has no Pi, so its meters must be read.
    pub has_meters: bool,
    pub is_box_full: bool,
    pub is_low: bool,
    pub faults: Vec<String>,
    pub prize: String,
    /// How many prizes would fill it.
    pub load: u64,
}

impl CabinetNeeds {
    pub fn is_due(&self) -> bool {
        self.is_box_full || self.is_low || !self.faults.is_empty()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Stop {
    /// Absent for the cabinets that have no site.
    pub site: Option<String>,
    pub address: String,
    pub contact: String,
    /// All of the site's cabinets, by id.
    pub cabinets: Vec<CabinetNeeds>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Load {
    /// Empty for the cabinets whose prize has no name.
    pub prize: String,
    pub count: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Round {
    /// Those with the most faults come first, and then those with the most cabinets that are due.
    pub stops: Vec<Stop>,
    /// What fills every cabinet at those stops.
    pub load: Vec<Load>,
}

struct State {
    is_owned: bool,
    has_meters: bool,
    troubles: Vec<String>,
    recent_level: Option<u64>,
}

from_row!(State { is_owned, has_meters, troubles: json, recent_level });

/// Every site that the actor may see and that has cabinets, or only `site`.
pub(super) fn stops(tx: &mut Tx, by: &Actor, site: Option<i64>) -> Result<Vec<Stop>> {
    let clauses = format!("{} AND c.revoked = 0 AND ($3 IS NULL OR c.site = $3) ORDER BY c.id", Actor::SEES);
    let sql = format!(
        "SELECT c.number, c.owner IS NOT NULL AS is_owned, c.heard_ms IS NULL AS has_meters, c.troubles,
            (SELECT MAX(level) FROM (SELECT level FROM refills WHERE cabinet = c.number
                ORDER BY number DESC LIMIT {RECENT_REFILLS}) r) AS recent_level
         FROM cabinets c WHERE {clauses}"
    );
    let mut states: HashMap<i64, State> = tx.all(&sql, by.seeing(params![site]))?.into_iter().collect();
    let (full_percent, mut stops) = (u64::from(AlertRules::load(tx)?.cash_box_percent), BTreeMap::<_, Stop>::new());
    for (number, stock) in Stock::select(tx, &Actor::hub(), &clauses, by.seeing(params![site]))? {
        let Some(State { is_owned, has_meters, mut troubles, recent_level }) = states.remove(&number) else { continue };
        troubles.retain(|name| is_fault(name) && name != Trouble::OutOfService.name());
        let full_level = stock.prize_capacity.map(u64::from).or(recent_level).filter(|_| !is_owned);
        let needs = CabinetNeeds {
            is_box_full: !is_owned && full_percent > 0 && stock.box_percent().is_some_and(|it| it >= full_percent),
            is_low: !is_owned && stock.is_low(),
            load: full_level.unwrap_or(0).saturating_sub(stock.left.unwrap_or(0)),
            cabinet: stock.cabinet,
            name: stock.name,
            currency: stock.currency,
            prize: stock.prize,
            faults: troubles,
            is_owned,
            has_meters,
        };
        stops.entry(stock.site).or_default().cabinets.push(needs);
    }
    for site in sites::select(tx, site.map(|site| vec![site]).or_else(|| by.sites.clone()))? {
        stops.entry(Some(site.name)).and_modify(|stop| (stop.address, stop.contact) = (site.address, site.contact));
    }
    Ok(stops.into_iter().map(|(site, stop)| Stop { site, ..stop }).collect())
}

/// The sites that are due because of a full cash box, low stock or a fault, and the prizes to take there.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetRound {}

impl Operation for GetRound {
    type Output = Round;
    const ROUTE: Route = Route::get("/round", Role::Viewer).and_for(&[Role::Collector]);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Round> {
        let mut stops = stops(tx, by, None)?;
        stops.retain(|stop| stop.cabinets.iter().any(CabinetNeeds::is_due));
        stops.sort_by_cached_key(|stop| {
            let count = |holds: fn(&CabinetNeeds) -> bool| stop.cabinets.iter().filter(|it| holds(it)).count();
            std::cmp::Reverse((count(|it| !it.faults.is_empty()), count(CabinetNeeds::is_due)))
        });
        let mut load = BTreeMap::<_, u64>::new();
        for cabinet in stops.iter().flat_map(|stop| &stop.cabinets).filter(|it| it.load > 0) {
            *load.entry(cabinet.prize.clone()).or_default() += cabinet.load;
        }
        Ok(Round { stops, load: load.into_iter().map(|(prize, count)| Load { prize, count }).collect() })
    }
}
