//! What each site is owed for a month: a share of the takings, a rent, or both.

use std::collections::{BTreeMap, HashMap, HashSet};

use clawfleet_language::message;
use clawfleet_protocol::money::{Amount, Currency};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::figures::{self, Filter};
use super::unreported;
use crate::auth::site_access;
use crate::registry::calendar::{Day, Zones};
use crate::store::db::{FromRow, Row, Tx};
use crate::{Actor, Done, Error, Hub, Operation, Result, Role, Route, params};

const WHOLE: u32 = 10_000;

/// A site's terms, from one month until the next terms.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Commission {
    /// As `2027-01`.
    pub since: String,
    /// The site's share of the takings, in hundredths of a percent.
    pub basis_points: u32,
    /// For each month, in minor units of `currency`.
    pub rent: u64,
    #[schemars(with = "Option<String>")]
    pub currency: Option<Currency>,
}

impl FromRow for Commission {
    fn from_row(row: &mut Row) -> Result<Self> {
        Ok(Self {
            since: row.get::<Day>("from_day")?.month(),
            basis_points: row.get("basis_points")?,
            rent: row.get("rent")?,
            currency: row.get("currency")?,
        })
    }
}

/// Reads a percentage from 0 to 100 with up to two decimals, as `12.5`.
pub fn basis_points(percent: &str) -> Option<u32> {
    // Hundredths are read just as cents are.
    let hundredths = Currency::USD.parse_major(percent.trim_end_matches('%')).ok()?;
    u32::try_from(hundredths.0).ok().filter(|points| *points <= WHOLE)
}

/// A site's, newest first.
pub fn commissions(tx: &mut Tx, site: i64) -> Result<Vec<Commission>> {
    let sql = "SELECT from_day, basis_points, rent, currency FROM commissions WHERE site = $1 ORDER BY from_day DESC";
    tx.all(sql, params![site])
}

/// Those of a site's terms, newest first, that hold in a month such as `2027-01`.
pub fn terms_in<'a>(all: &'a [Commission], month: &str) -> Option<&'a Commission> {
    all.iter().find(|terms| terms.since.as_str() <= month)
}

/// Sets a site's terms from one month until its next terms. The statements of other months stay as they were.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SetCommission {
    pub site: String,
    /// The site's share of the takings, in hundredths of a percent: 2,500 is 25%.
    #[serde(default)]
    pub basis_points: u32,
    /// For each month, in minor units of `currency`.
    #[serde(default)]
    pub rent: u64,
    /// Needed with a rent.
    #[schemars(with = "Option<String>")]
    pub currency: Option<Currency>,
    /// As `2027-01`. Unless given, this month; or for a site's first terms, the month of its first takings.
    pub since: Option<String>,
}

impl Operation for SetCommission {
    type Output = Done;
    const ROUTE: Route = Route::post("/sites/{site}/commission", Role::Manager);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Done> {
        let site = site_access::find_any(tx, by, &self.site)?;
        by.require_whole_fleet("changing what a site is owed")?;
        if self.basis_points > WHOLE {
            return Err(Error::invalid("basis_points", message!("hub-sites-share-runs-from")));
        }
        if self.rent > Amount::MAX_SETTING.0 {
            return Err(Error::invalid(
                "rent",
                message!("hub-too-large-rent")
                    .for_programs(format!("rent may be {} minor units at most", Amount::MAX_SETTING)),
            ));
        }
        if self.rent > 0 && self.currency.is_none() {
            return Err(Error::invalid("currency", message!("hub-rent-needs-currency")));
        }
        let today = Zones::of_sites(tx, vec![site])?.day(site, tx.now);
        let since = match &self.since {
            Some(month) => Day::parse_month("since", month)?,
            None if !commissions(tx, site)?.is_empty() => today.first_of_month(),
            None => {
                let sql = "SELECT MIN(day) FROM cabinet_days
                           WHERE cabinet IN (SELECT cabinet FROM stays WHERE site = $1) AND site = $1";
                tx.one::<Option<Day>>(sql, params![site])?.map_or(today, |first| first.min(today)).first_of_month()
            }
        };
        tx.queue("DELETE FROM commissions WHERE site = $1 AND from_day = $2", params![site, since])?;
        tx.queue(
            "INSERT INTO commissions (site, from_day, basis_points, rent, currency) VALUES ($1, $2, $3, $4, $5)",
            params![site, since, self.basis_points, self.rent, self.currency.filter(|_| self.rent > 0)],
        )?;
        Ok(Done {})
    }
}

/// An archived site is coming back. Its terms hold again from this month, and the months between stay without rent.
pub(crate) fn waive_rent_while_archived(tx: &mut Tx, site: i64) -> Result<()> {
    let first: Day = tx.one("SELECT archived FROM sites WHERE number = $1", params![site])?;
    let this_month = Zones::of_sites(tx, vec![site])?.day(site, tx.now).first_of_month();
    for month in [this_month, first].into_iter().filter(|_| first < this_month) {
        tx.queue(
            "INSERT INTO commissions (site, from_day, basis_points, rent, currency)
             SELECT site, $2, basis_points, rent, currency FROM commissions WHERE site = $1 AND from_day <= $2
             ORDER BY from_day DESC LIMIT 1 ON CONFLICT DO NOTHING",
            params![site, month],
        )?;
    }
    let sql = "UPDATE commissions SET rent = 0, currency = NULL WHERE site = $1 AND from_day >= $2 AND from_day < $3";
    tx.queue(sql, params![site, first, this_month])
}

/// What one site is owed for one month in one currency, in minor units. A report by cabinet has the lines behind it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Statement {
    pub site: String,
    /// As `2027-01`.
    pub month: String,
    /// The month has not ended at the site.
    pub is_running: bool,
    #[schemars(with = "String")]
    pub currency: Currency,
    /// Cash and cashless by the ledgers and the meter readings, without test money.
    pub takings: u64,
    pub cash: u64,
    /// The part of the takings whose time is a guess.
    pub unsure_takings: u64,
    /// The part of the takings that comes from meters which were read by hand.
    #[serde(default)]
    pub hand_takings: u64,
    /// Absent where the site has no terms for that month.
    pub basis_points: Option<u32>,
    /// Of the month's takings as a whole, to the nearest minor unit. A half goes to the site.
    pub share: u64,
    pub rent: u64,
    /// The share and the rent.
    pub due: u64,
    /// The site's cabinets that may hold takings of this month which have not reached the hub.
    #[serde(default)]
    pub unreported: Vec<String>,
}

/// Commission statements for a month, by site and currency.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListStatements {
    /// As `2027-01`. This month unless given.
    pub month: Option<String>,
    pub site: Option<String>,
}

impl Operation for ListStatements {
    type Output = Vec<Statement>;
    const ROUTE: Route = Route::get("/statements", Role::Viewer);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Self::Output> {
        let (site, zones) =
            (self.site.as_deref().map(|site| site_access::find_any(tx, by, site)).transpose()?, Zones::load(tx)?);
        let this_month = zones.day(site.unwrap_or(0), tx.now).first_of_month();
        let first = self.month.as_deref().map_or(Ok(this_month), |month| Day::parse_month("month", month))?;
        if first > site.map_or(zones.latest_day(tx.now), |site| zones.day(site, tx.now)) {
            return Err(Error::invalid("month", message!("hub-month-has-not-begun", month = first.month())));
        }
        let (last, sites) = (first.last_of_month(), site.map(|site| vec![site]).or_else(|| by.sites.clone()));
        let in_sight = Filter::new().and_any("site IN LIST(?)", sites);

        let Filter { sql, params } = in_sight.clone().and("from_day <= ?", first);
        let sql = format!(
            "SELECT site, from_day, basis_points, rent, currency FROM commissions WHERE {sql} ORDER BY from_day"
        );
        let mut terms: HashMap<i64, Commission> = tx.all(&sql, params)?.into_iter().collect();
        for site in tx.all::<i64>("SELECT number FROM sites WHERE archived <> 0 AND archived <= $1", params![first])? {
            terms.entry(site).and_modify(|terms| (terms.rent, terms.currency) = (0, None));
        }
        let Filter { sql, params } = in_sight.and("day >= ?", first).and("day <= ?", last);
        let sums = figures::sums(&["takings", "cash", "unsure_takings", "hand_takings"]);
        let sql = format!("SELECT site, currency, {sums} FROM site_days WHERE {sql} GROUP BY site, currency");
        let mut earned: HashMap<(i64, Currency), (u64, u64, u64, u64)> = tx.all(&sql, params)?.into_iter().collect();
        for (site, currency) in terms.iter().filter_map(|(site, terms)| Some((*site, terms.currency?))) {
            // No rent is due where the month has yet to begin.
            if first <= zones.day(site, tx.now) {
                earned.entry((site, currency)).or_default();
            }
        }

        let names: HashMap<i64, String> = tx.all("SELECT number, name FROM sites", params![])?.into_iter().collect();
        let unreported = unreported::by_site(tx, &zones, first)?;
        // A site that has earned nothing so far must still show which cabinets are missing.
        let earning: HashSet<i64> = earned.keys().map(|(site, _)| *site).collect();
        for (site, ids) in unreported.iter().filter(|(site, _)| terms.contains_key(site) && !earning.contains(site)) {
            let sql = "SELECT DISTINCT currency FROM cabinets WHERE id IN LIST($1) AND currency IS NOT NULL";
            let currencies: Vec<Currency> = tx.all(sql, params![ids.clone()])?;
            earned.extend(currencies.into_iter().map(|currency| ((*site, currency), Default::default())));
        }
        let mut statements = BTreeMap::new();
        for ((site, currency), (takings, cash, unsure_takings, hand_takings)) in earned {
            let (Some(name), terms) = (names.get(&site), terms.get(&site)) else { continue };
            let basis_points = terms.map(|terms| terms.basis_points);
            let share = share(takings, basis_points.unwrap_or(0));
            let rent = terms.filter(|terms| terms.currency == Some(currency)).map_or(0, |terms| terms.rent);
            let (month, is_running) = (first.month(), zones.day(site, tx.now) <= last);
            let unreported = unreported.get(&site).cloned().unwrap_or_default();
            let (site, due) = (name.clone(), share.saturating_add(rent));
            statements.insert(
                (name, currency.code()),
                Statement {
                    site,
                    month,
                    is_running,
                    currency,
                    takings,
                    cash,
                    unsure_takings,
                    hand_takings,
                    basis_points,
                    share,
                    rent,
                    due,
                    unreported,
                },
            );
        }
        Ok(statements.into_values().collect())
    }
}

fn share(takings: u64, basis_points: u32) -> u64 {
    let share = (u128::from(takings) * u128::from(basis_points) + u128::from(WHOLE / 2)) / u128::from(WHOLE);
    u64::try_from(share).unwrap_or(u64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_half_goes_to_the_site_and_no_amount_overflows() {
        assert_eq!([share(1001, 2500), share(1002, 2500), share(1003, 2500)], [250, 251, 251]);
        assert_eq!([share(u64::MAX, WHOLE), share(u64::MAX, 0)], [u64::MAX, 0]);
    }
}
