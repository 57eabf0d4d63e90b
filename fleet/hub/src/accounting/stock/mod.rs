//! What is inside each cabinet: its prizes, and the cash in its box. It says where to drive.
//!
//! - `refills`: prizes that were put in or counted. `catalogue`: the kinds of prize, with their costs.

mod catalogue;
mod refills;

use std::collections::{HashMap, HashSet};

pub use catalogue::{AssignPrize, ListPrizes, Prize, RemovePrize, Restocked, SetPrize};
use clawfleet_language::{message, terms};
use clawfleet_protocol::money::{Amount, Currency};
pub use refills::{CorrectRefill, GetRefill, ListRefills, RecordRefill, Refill};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::collections;
use super::reports::history;
use crate::auth::{scope, site_access};
use crate::registry::cabinets;
use crate::registry::calendar::{Day, Zones};
use crate::registry::sums::{Cash, Sums};
use crate::request::operation::page;
use crate::store::db::{FromRow, Row, Tx, Value};
use crate::time::DAY_MS;
use crate::{Actor, Error, Hub, Operation, Result, Role, Route, params, text};

const MAX_PRIZES: u32 = 100_000;
/// The days whose prizes say how fast the stock falls.
const RATE_DAYS: i64 = 14;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Stock {
    pub cabinet: String,
    pub name: String,
    pub site: Option<String>,
    /// The cabinet's, once it is known. Money here is in its minor units.
    #[schemars(with = "Option<String>")]
    pub currency: Option<Currency>,
    /// What the prizes are.
    pub prize: String,
    /// Of one prize.
    pub cost: Option<u64>,
    /// The currency of `cost`. An import can give it before the cabinet has connected.
    #[serde(default)]
    #[schemars(with = "Option<String>")]
    pub cost_currency: Option<Currency>,
    /// Absent until the first refill.
    pub left: Option<u64>,
    /// This many left, or fewer, raises an alert.
    pub low_at: u32,
    /// How many prizes it holds when it is full, if that has been set.
    #[serde(default)]
    pub prize_capacity: Option<u32>,
    pub refilled_ms: Option<i64>,
    /// At the rate of the last 14 days, rounded down. Absent if those had no prize.
    pub days_left: Option<u64>,
    /// What has gone into the box since the last collection, at the sites that the actor may see.
    pub in_box: Cash,
    /// What the box holds when full, if that is known.
    pub box_capacity: Option<u64>,
    pub collected_ms: Option<i64>,
    /// The actor is a collector. `in_box` is then 0, and the cost and the box's capacity are absent.
    #[serde(default)]
    pub is_blind: bool,
}

impl Stock {
    pub fn is_low(&self) -> bool {
        self.left.is_some_and(|left| left <= self.low_at.into())
    }

    /// How full the box is. It may be over 100.
    pub fn box_percent(&self) -> Option<u64> {
        self.in_box.cash.saturating_add(self.in_box.test).saturating_mul(100).checked_div(self.box_capacity?)
    }

    /// Those that `clauses` pick, with their numbers, but without `days_left`. It follows `WHERE`, over `cabinets c`
    /// and their `upkeep u`.
    pub(crate) fn select(tx: &mut Tx, by: &Actor, clauses: &str, params: Vec<Value>) -> Result<Vec<(i64, Self)>> {
        let latest_cost =
            "FROM prize_costs p WHERE p.cabinet = c.number AND p.currency = COALESCE(c.currency, p.currency)
            ORDER BY from_ms DESC LIMIT 1";
        let sql = format!(
            "SELECT c.number, c.id AS cabinet, c.name, s.name AS site, c.currency, COALESCE(u.prize, '') AS prize,
                COALESCE(u.low_at, 5) AS low_at, NULLIF(u.refilled_ms, 0) AS refilled_ms,
                NULLIF(u.box_capacity, 0) AS box_capacity, NULLIF(u.prize_capacity, 0) AS prize_capacity,
                u.level, COALESCE(u.prizes_then, 0) AS prizes_then, c.sums,
                (SELECT cost {latest_cost}) AS cost, (SELECT p.currency {latest_cost}) AS cost_currency,
                k.time_ms AS collected_ms, COALESCE(k.cash_by, 0) AS cash_by, COALESCE(k.test_by, 0) AS test_by
             FROM cabinets c LEFT JOIN upkeep u ON u.cabinet = c.number LEFT JOIN sites s ON s.number = c.site
             LEFT JOIN collections k ON k.number = (
                SELECT number FROM collections WHERE cabinet = c.number AND currency = COALESCE(c.currency, currency)
                ORDER BY cash_by DESC, test_by DESC, time_ms DESC LIMIT 1)
             WHERE {clauses}"
        );
        let mut found: Vec<(i64, Self)> = tx.all(&sql, params)?;
        if by.is_money_hidden() {
            for (_, stock) in &mut found {
                (stock.in_box, stock.box_capacity, stock.cost, stock.is_blind) = (Cash::default(), None, None, true);
            }
            return Ok(found);
        }
        let partly_hidden = scope::partly_hidden(tx, by, found.iter().map(|(number, _)| *number).collect())?;
        for (number, stock) in found.iter_mut().filter(|(number, _)| partly_hidden.contains(number)) {
            let Some(currency) = stock.currency else { continue };
            let all = collections::all_cash(tx, *number, currency)?.cash;
            stock.in_box.cash -= scope::hidden_cash(tx, by, *number, currency, all - stock.in_box.cash..all)?;
        }
        Ok(found)
    }
}

impl FromRow for Stock {
    fn from_row(row: &mut Row) -> Result<Self> {
        let sums: Sums = row.json("sums")?;
        let currency = row.get::<Option<Currency>>("currency")?.or_else(|| sums.tally.cash.keys().next()?.parse().ok());
        let taken = currency.and_then(|currency| sums.tally.cash.get(currency.code())).copied().unwrap_or_default();
        let paid_since = sums.totals.prizes.saturating_sub(row.get("prizes_then")?);
        Ok(Self {
            cabinet: row.get("cabinet")?,
            name: row.get("name")?,
            site: row.get("site")?,
            currency,
            prize: row.get("prize")?,
            cost: row.get("cost")?,
            cost_currency: row.get("cost_currency")?,
            left: row.get::<Option<u64>>("level")?.map(|level| level.saturating_sub(paid_since)),
            low_at: row.get("low_at")?,
            refilled_ms: row.get("refilled_ms")?,
            prize_capacity: row.get("prize_capacity")?,
            is_blind: false,
            days_left: None,
            in_box: Cash {
                cash: taken.cash.saturating_sub(row.get("cash_by")?),
                test: taken.test.saturating_sub(row.get("test_by")?),
            },
            box_capacity: row.get("box_capacity")?,
            collected_ms: row.get("collected_ms")?,
        })
    }
}

/// Fills in `days_left`.
fn forecast(tx: &mut Tx, stocks: &mut [(i64, Stock)]) -> Result<()> {
    let stocked: Vec<_> = stocks.iter().filter(|(_, it)| it.left.is_some()).map(|(number, _)| *number).collect();
    // Days are local, and this is not; but an error of hours in 14 days is less than chance makes.
    let first = Day(tx.now.div_euclid(DAY_MS) - RATE_DAYS);
    let sql = "SELECT cabinet, MIN(day), CAST(SUM(prizes - hand_prizes) AS BIGINT) FROM cabinet_days
               WHERE cabinet IN LIST($1) AND day >= $2 GROUP BY cabinet";
    let rates: HashMap<i64, (Day, u64)> = tx.all(sql, params![stocked, first])?.into_iter().collect();
    for (number, stock) in stocks {
        let (since, prizes) = rates.get(number).copied().unwrap_or((first, 0));
        let span_ms = u128::from((tx.now - since.0 * DAY_MS).max(DAY_MS).cast_unsigned());
        let days = |left| (u128::from(left) * span_ms).checked_div(u128::from(prizes) * DAY_MS as u128);
        stock.days_left = stock.left.and_then(|left| if left == 0 { Some(0) } else { days(left)?.try_into().ok() });
    }
    Ok(())
}

fn one(tx: &mut Tx, by: &Actor, cabinet: i64) -> Result<Stock> {
    let mut found = Stock::select(tx, by, "c.number = $1", params![cabinet])?;
    forecast(tx, &mut found)?;
    found.pop().map(|(_, stock)| stock).ok_or_else(|| Error::not_found(message!("hub-cabinet-has-gone")))
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StockSort {
    /// Those that are low, and then the soonest to be empty.
    #[default]
    DaysLeft,
    /// The fullest box first, and then the most cash.
    CashBox,
    Id,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Stocks {
    pub rows: Vec<Stock>,
    /// The rows on all pages.
    pub count: u64,
}

/// The prizes and the cash in each cabinet. A revoked cabinet is listed until its box has been emptied.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListStock {
    pub site: Option<String>,
    #[serde(default)]
    pub sort: StockSort,
    pub offset: Option<u32>,
    pub limit: Option<u32>,
}

impl Operation for ListStock {
    type Output = Stocks;
    const ROUTE: Route = Route::get("/stock", Role::Viewer).and_for(&[Role::Collector, Role::Owner]);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Stocks> {
        let (site, limit) =
            (self.site.map(|site| site_access::find_any(tx, by, &site)).transpose()?, page(self.limit)?);
        let clauses = format!("{} AND ($3 IS NULL OR c.site = $3) ORDER BY c.id", Actor::SEES);
        let mut found = Stock::select(tx, by, &clauses, by.seeing(params![site]))?;
        let revoked: HashSet<i64> =
            HashSet::from_iter(tx.all::<i64>("SELECT number FROM cabinets WHERE revoked = 1", params![])?);
        found.retain(|(number, stock)| !revoked.contains(number) || stock.in_box != Cash::default());
        forecast(tx, &mut found)?;
        let mut rows: Vec<_> = found.into_iter().map(|(_, stock)| stock).collect();
        match self.sort {
            StockSort::DaysLeft => {
                rows.sort_by_key(|it| (!it.is_low(), it.left.is_none(), it.days_left.unwrap_or(u64::MAX)))
            }
            StockSort::CashBox => {
                rows.sort_by_key(|it| {
                    std::cmp::Reverse((it.box_percent(), it.currency.map(Currency::code), it.in_box.cash))
                });
            }
            StockSort::Id => {}
        }
        let (count, offset) = (rows.len() as u64, self.offset.unwrap_or(0) as usize);
        Ok(Stocks { rows: rows.into_iter().skip(offset).take(limit as usize).collect(), count })
    }
}

/// The prizes and the cash in one cabinet.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetStock {
    pub cabinet: String,
}

impl Operation for GetStock {
    type Output = Stock;
    const ROUTE: Route = Route::get("/cabinets/{cabinet}/stock", Role::Viewer).and_for(&[Role::Collector, Role::Owner]);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Stock> {
        let cabinet = cabinets::find(tx, by, &self.cabinet)?.number;
        one(tx, by, cabinet)
    }
}

/// Says what a cabinet's prizes are and cost, when they are low, and what its cash box holds.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EditStock {
    pub cabinet: String,
    /// A prize from the catalogue brings its cost, unless `cost` is given.
    pub prize: Option<String>,
    /// Of one prize, in minor units. It holds from now; but a cabinet's first cost also holds for its past.
    pub cost: Option<u64>,
    /// The day from which `cost` holds instead, as `2027-01-31`.
    pub cost_since: Option<String>,
    /// With `cost_since`, the last day of that cost. The costs after it stay; without it they are replaced.
    pub cost_until: Option<String>,
    /// Of `cost`. The cabinet's, unless given.
    #[schemars(with = "Option<String>")]
    pub currency: Option<Currency>,
    pub low_at: Option<u32>,
    /// In minor units; 0 for unknown.
    pub box_capacity: Option<u64>,
    /// How many prizes it holds when it is full; 0 for unknown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prize_capacity: Option<u32>,
}

impl Operation for EditStock {
    type Output = Stock;
    const ROUTE: Route = Route::post("/cabinets/{cabinet}/stock", Role::Manager).and_for(&[Role::Owner]);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Stock> {
        let known = cabinets::find(tx, by, &self.cabinet)?;
        at_most("cost", self.cost, Amount::MAX_SETTING.0)?;
        at_most("box_capacity", self.box_capacity, 1000 * Amount::MAX_SETTING.0)?;
        at_most("low_at", self.low_at, MAX_PRIZES)?;
        at_most("prize_capacity", self.prize_capacity, MAX_PRIZES)?;
        let prize = self.prize.map(|prize| catalogue::spelled(tx, &text::line("prize", &prize)?)).transpose()?;
        if let Some(prize) = prize.as_ref().filter(|_| self.cost.is_none() && by.owner.is_none()) {
            catalogue::bring_cost(tx, known.number, prize)?;
        }
        tx.queue("INSERT INTO upkeep (cabinet) VALUES ($1) ON CONFLICT DO NOTHING", params![known.number])?;
        tx.queue(
            "UPDATE upkeep SET prize = COALESCE($2, prize), low_at = COALESCE($3, low_at),
                box_capacity = COALESCE($4, box_capacity),
             prize_capacity = COALESCE($5, prize_capacity) WHERE cabinet = $1",
            params![known.number, prize, self.low_at, self.box_capacity, self.prize_capacity],
        )?;
        let (zones, site) = Zones::of_site(tx, known.site)?;
        let day = |field, day: &Option<String>| day.as_deref().map(|day| Day::parse(field, day)).transpose();
        let since_ms = day("cost_since", &self.cost_since)?.map(|day| zones.start_ms(site, day));
        let until_ms = day("cost_until", &self.cost_until)?.map(|day| zones.start_ms(site, day.plus(1)));
        if until_ms.is_some_and(|until_ms| since_ms.is_none_or(|since_ms| since_ms >= until_ms) || until_ms > tx.now) {
            return Err(Error::invalid(
                "cost_until",
                message!("hub-last-day-needs-first")
                    .for_programs("cost_until needs cost_since, and a day from then on that has ended"),
            ));
        }
        if since_ms.is_some() {
            cabinets::require_whole_history(tx, by, &known, "the reports that a past cost changes")?;
        }
        if since_ms.is_some_and(|since_ms| since_ms > tx.now || self.cost.is_none()) {
            return Err(Error::invalid(
                "cost_since",
                message!("hub-first-day-needs-cost").for_programs("cost_since needs a cost, and a day that has begun"),
            ));
        }
        if let Some(cost) = self.cost {
            let currency = self.currency.map_or_else(|| collections::currency_of(tx, &known), Ok)?;
            // An owner's first cost must not reach back into another's period.
            let since_ms = since_ms.or(by.owner.map(|_| tx.now));
            match since_ms.zip(until_ms) {
                Some((from, until)) => history::correct_cost(tx, known.number, cost, currency, from..until)?,
                None => history::set_cost(tx, known.number, cost, currency, since_ms)?,
            }
        }
        one(tx, by, known.number)
    }
}

fn at_most<T: PartialOrd + std::fmt::Display>(field: &str, value: Option<T>, most: T) -> Result<()> {
    let over = value.filter(|value| *value > most);
    over.map_or(Ok(()), |value| {
        Err(Error::invalid(
            field,
            message!("hub-value-for-field-too", field = terms::name("field", field))
                .for_programs(format!("{field} is {value}; use 0 to {most}")),
        ))
    })
}
