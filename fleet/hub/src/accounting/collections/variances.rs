//! How each collector's counts have compared with the ledger, over time.

use std::collections::BTreeMap;

use clawfleet_language::message;
use clawfleet_protocol::money::Currency;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Collection, select};
use crate::auth::site_access;
use crate::registry::calendar::{Day, Zones};
use crate::store::db::Tx;
use crate::{Actor, Error, Hub, Operation, Result, Role, Route, params};

const MAX_COLLECTIONS: u32 = 200_000;
const USUAL_DAYS: i64 = 182;

/// One collector's counts in one period and one currency. Money is in minor units.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Variance {
    /// Who emptied the boxes, or else who entered the counts.
    pub collector: String,
    /// A month as `2027-01`, or a week's Monday as `2027-01-04`.
    pub period: String,
    #[schemars(with = "String")]
    pub currency: Currency,
    pub collections: u64,
    pub expected: u64,
    pub counted: u64,
    /// The sum of the shortages. It is kept apart from `over`, so that a surplus cannot hide a shortage.
    pub short: u64,
    /// The sum of the surpluses that test coins do not explain.
    pub over: u64,
    pub short_collections: u64,
}

/// Variances by collector and by month or week, newest first for each collector. Days go by the fleet's clock. A count
/// is left out while its cabinet has not been heard from since, or if it has cash from a site that the actor may not see.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListVariances {
    /// The first day, as `2027-01-01`. Unless given, it is the start of the month half a year before `to`.
    pub from: Option<String>,
    /// The last day. Today unless given.
    pub to: Option<String>,
    pub site: Option<String>,
    /// By week, and not by month.
    #[serde(default)]
    pub weekly: bool,
}

impl Operation for ListVariances {
    type Output = Vec<Variance>;
    const ROUTE: Route = Route::get("/variances", Role::Manager);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Self::Output> {
        let site = self.site.map(|site| site_access::find_any(tx, by, &site)).transpose()?;
        let zones = Zones::of_sites(tx, Vec::new())?;
        let to = self.to.map_or(Ok(zones.day(0, tx.now)), |to| Day::parse("to", &to))?;
        let from = self.from.map_or(Ok(to.plus(-USUAL_DAYS).first_of_month()), |from| Day::parse("from", &from))?;
        if from > to {
            let (from, to) = (from.to_string(), to.to_string());
            return Err(Error::invalid("from", message!("hub-first-day-from-after", from, to)));
        }
        let clauses =
            "k.time_ms >= $3 AND k.time_ms < $4 AND ($5 IS NULL OR s.number = $5) AND k.counted IS NOT NULL LIMIT $6";
        let values = params![zones.start_ms(0, from), zones.start_ms(0, to.plus(1)), site, MAX_COLLECTIONS + 1];
        let collections = select(tx, by, clauses, values)?;
        if collections.len() > MAX_COLLECTIONS as usize {
            return Err(Error::invalid("from", message!("hub-report-has-over-most", most = MAX_COLLECTIONS)));
        }
        let (staff, mut rows) = (tx.all::<String>("SELECT name FROM staff", params![])?, BTreeMap::new());
        for collection in collections.iter().filter(|it| !it.is_provisional) {
            let Some((counted, variance)) = collection.counted.zip(collection.variance) else { continue };
            let (day, currency, collector) =
                (zones.day(0, collection.time_ms), collection.currency, collector(collection, &staff));
            let period = if self.weekly { day.monday().to_string() } else { day.month() };
            let key = (collector, std::cmp::Reverse(period.clone()), currency.code());
            let new = || Variance { collector: collector.to_owned(), period, currency, ..Variance::default() };
            let row = rows.entry(key).or_insert_with(new);
            row.collections += 1;
            row.expected = row.expected.saturating_add(collection.expected);
            row.counted = row.counted.saturating_add(counted);
            if variance < 0 {
                row.short = row.short.saturating_add(variance.unsigned_abs());
                row.short_collections += 1;
            } else {
                row.over = row.over.saturating_add(variance.unsigned_abs().saturating_sub(collection.test));
            }
        }
        Ok(rows.into_values().collect())
    }
}

/// A mark names a person only if one of `staff` entered their PIN at the cabinet.
fn collector<'a>(collection: &'a Collection, staff: &[String]) -> &'a str {
    let marked_by = collection.marked_by.as_deref().filter(|author| staff.iter().any(|name| name == author));
    collection.collected_by.as_deref().or(marked_by).or(collection.counted_by.as_deref()).unwrap_or_default()
}
