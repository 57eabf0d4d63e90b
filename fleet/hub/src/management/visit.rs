//! A collector's visit to a site: the counts, refills and meter readings of its cabinets, saved together or not at all.

use std::collections::{BTreeMap, HashSet};

use clawfleet_language::message;
use clawfleet_protocol::bytes::{Hex, Sha256Sum};
use clawfleet_protocol::money::Currency;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::round::{self, Stop};
use crate::accounting::collections::{self, RecordCollection};
use crate::accounting::readings::{self, RecordReading};
use crate::accounting::stock::RecordRefill;
use crate::auth::site_access;
use crate::registry::cabinets::{self, CabinetRecord};
use crate::registry::sites;
use crate::store::db::{Json, Tx};
use crate::time::MINUTE_MS;
use crate::{Actor, Error, Hub, Operation, Result, Role, Route, params, text};

pub const MAX_CABINETS: usize = 1000;
const SAME_MOMENT_MS: i64 = 5 * MINUTE_MS;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SavedVisit {
    pub id: String,
    /// How many cabinets it has now.
    pub cabinets: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct VisitSheet {
    #[serde(flatten)]
    pub stop: Stop,
    /// When a visit there was last saved.
    pub last_visit_ms: Option<i64>,
}

/// A site's cabinets, with what each needs.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetVisit {
    pub site: String,
}

impl Operation for GetVisit {
    type Output = VisitSheet;
    const ROUTE: Route = Route::get("/sites/{site}/visit", Role::Technician).and_for(&[Role::Collector]);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<VisitSheet> {
        let site = site_access::find(tx, by, &self.site)?;
        let empty = Stop { site: Some(sites::one(tx, site)?.name), ..Stop::default() };
        let mut stop = round::stops(tx, by, Some(site))?.pop().unwrap_or(empty);
        for needs in stop.cabinets.iter_mut().filter(|needs| needs.currency.is_none()) {
            let known = cabinets::find(tx, by, &needs.cabinet)?;
            needs.currency = readings::usual_currency(tx, by, &known)?;
        }
        Ok(VisitSheet {
            stop,
            last_visit_ms: tx.one("SELECT MAX(time_ms) FROM visits WHERE site = $1", params![site])?,
        })
    }
}

/// What was done at one cabinet. Money is in minor units.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct VisitLine {
    pub cabinet: String,
    /// When the box was emptied and the meters were read. Now, unless given.
    pub time_ms: Option<i64>,
    /// The cabinet's, unless given.
    #[schemars(with = "Option<String>")]
    pub currency: Option<Currency>,
    pub counted: Option<u64>,
    /// The number on the bag. With no `counted`, the collection waits for its count.
    pub bag: String,
    /// The prizes that were put in, and those inside afterwards if they were counted.
    pub added: Option<u32>,
    pub level: Option<u32>,
    /// What the meters of a cabinet with no Pi show.
    pub cash: Option<u64>,
    pub prizes: Option<u64>,
    /// A meter that shows less than before has passed its last digit.
    pub rolled_over: bool,
    /// The reading is right, although it is unusual; or the cash of an owner's cabinet was collected on purpose.
    pub confirm: bool,
    pub note: String,
}

impl VisitLine {
    /// The reading comes first, because the count is compared with it.
    fn record(&self, tx: &mut Tx, by: &Actor, hub: &Hub, known: &CabinetRecord) -> Result<()> {
        let Self { time_ms, currency, prizes, rolled_over, confirm, level, .. } = *self;
        let (cabinet, note) = (|| known.id.to_string(), text::line("note", &self.note)?);
        let (bag, is_refilled) = (text::line("bag", &self.bag)?, self.added.unwrap_or(0) > 0 || level.is_some());
        if let Some(cash) = self.cash {
            let reading = RecordReading {
                cabinet: cabinet(),
                cash,
                prizes,
                currency,
                time_ms,
                note: note.clone(),
                ..Default::default()
            };
            hub.run_in(tx, by, RecordReading { rolled_over, confirm, ..reading })?;
        } else if prizes.is_some() {
            return Err(Error::invalid("cash", message!("visit-needs-cash-meter")));
        }
        if self.counted.is_some() || !bag.is_empty() {
            let currency = currency.map_or_else(|| collections::currency_of(tx, known), Ok)?;
            let in_bag =
                collections::waiting_bag(tx, by, known.number, currency, &bag)?.filter(|_| self.counted.is_some());
            if known.owner.is_some() && in_bag.is_none() && !confirm {
                return Err(Error::conflict(message!("visit-cash-is-the-owners")).at("confirm"));
            }
            let number =
                in_bag.map_or_else(|| collections::emptied(tx, by, known.number, currency, time_ms, &bag), Ok)?;
            let sql = "UPDATE collections SET note = COALESCE(NULLIF($2, ''), note) WHERE number = $1";
            tx.queue(sql, params![number, note])?;
            if let Some(counted) = self.counted {
                let count = RecordCollection {
                    cabinet: cabinet(),
                    counted,
                    currency: Some(currency),
                    bag,
                    ..Default::default()
                };
                hub.run_in(tx, by, RecordCollection { collection: Some(number), ..count })?;
            }
        } else if self.cash.is_none() && !is_refilled {
            return Err(Error::invalid("note", message!("visit-line-is-empty")));
        }
        if is_refilled {
            hub.run_in(tx, by, RecordRefill { cabinet: cabinet(), added: self.added.unwrap_or(0), level, note })?;
        }
        Ok(())
    }
}

/// Saves a visit. If one cabinet's line is refused, nothing is saved, and the error's `field` is such as
/// `counted:mall-07`. The answer does not say how the counts compare with the ledger.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RecordVisit {
    pub site: String,
    /// Give one to make the request safe to repeat: a cabinet's line is saved once under one id. A repeat may add
    /// cabinets, but may not change a line that has been saved. Without one, the same lines within
    /// 5 minutes are saved once.
    pub id: Option<String>,
    pub cabinets: Vec<VisitLine>,
}

impl RecordVisit {
    /// The id for a visit that has none. It is that of an equal visit from a moment ago, if there is one.
    fn own_id(&self, tx: &mut Tx, by: &Actor, site: i64) -> Result<String> {
        let digest = Hex::<8>::digest(serde_json::to_vec(&self.cabinets)?);
        let sql = "SELECT id FROM visits WHERE site = $1 AND time_ms >= $2 AND author = $3 AND id LIKE $4";
        let earlier = tx.optional(sql, params![site, tx.now - SAME_MOMENT_MS, by.name, format!("{digest}-%")])?;
        Ok(earlier.unwrap_or_else(|| format!("{digest}-{}", tx.now)))
    }
}

impl Operation for RecordVisit {
    type Output = SavedVisit;
    const ROUTE: Route = Route::post("/sites/{site}/visits", Role::Technician).and_for(&[Role::Collector]);
    /// Each count, refill and reading has its own line in the audit log.
    const UNAUDITED: &[&str] = &["cabinets"];
    const MAX_BYTES: usize = 1 << 20;

    fn run(self, tx: &mut Tx, by: &Actor, hub: &Hub) -> Result<SavedVisit> {
        let site = site_access::find_any(tx, by, &self.site)?;
        if !(1..=MAX_CABINETS).contains(&self.cabinets.len()) {
            return Err(Error::invalid("cabinets", message!("visit-needs-cabinets", most = MAX_CABINETS)));
        }
        let id = self.id.as_ref().map_or_else(|| self.own_id(tx, by, site), |id| text::label("id", id))?;
        let earlier = tx.optional("SELECT digests FROM visits WHERE author = $1 AND id = $2", params![by.name, id])?;
        let mut digests: BTreeMap<i64, Sha256Sum> = earlier.map(|Json(digests)| digests).unwrap_or_default();
        let mut seen = HashSet::new();
        for line in &self.cabinets {
            let known = cabinets::find(tx, by, &line.cabinet)?;
            if !seen.insert(known.number) {
                return Err(Error::invalid("cabinets", message!("visit-cabinet-twice", id = known.id)));
            }
            // A phone works out the times again for each try.
            let digest = Sha256Sum::digest(serde_json::to_vec(&VisitLine { time_ms: None, ..line.clone() })?);
            match digests.insert(known.number, digest) {
                Some(saved) if saved == digest => continue,
                Some(_) => return Err(Error::conflict(message!("visit-was-saved-with-other-values", id = known.id))),
                None => {}
            }
            // A cabinet may be moved away before the visit reaches the hub.
            let sql = "SELECT COUNT(*) FROM stays WHERE cabinet = $1 AND site = $2";
            if !tx.one::<bool>(sql, params![known.number, site])? {
                return Err(Error::invalid("cabinets", message!("visit-cabinet-is-elsewhere", id = known.id)));
            }
            line.record(tx, by, hub, &known).map_err(|error| {
                let field = error.field.as_ref().map(|field| format!("{field}:{}", known.id)).unwrap_or_default();
                error.within(|why| message!("hub-at-cabinet", id = known.id, why)).at(&field)
            })?;
        }
        let row = params![site, by.name, id, Json(&digests), tx.now];
        let again = "ON CONFLICT (author, id) DO UPDATE SET digests = excluded.digests";
        tx.insert("visits (site, author, id, digests, time_ms)", vec![row], again)?;
        Ok(SavedVisit { id, cabinets: digests.len() as u64 })
    }
}
