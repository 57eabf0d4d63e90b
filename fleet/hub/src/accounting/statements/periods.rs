//! The days of a month on which a site or an owner had a cabinet. A day belongs to whoever had the cabinet at its end.

use std::ops::Range;

use clawfleet_protocol::money::Currency;

use super::basis::{Parties, PartyKind};
use crate::Result;
use crate::accounting::reports::figures::Filter;
use crate::auth::scope;
use crate::registry::calendar::{Day, Zones};
use crate::store::db::{Tx, from_row};

/// One stay or one ownership.
#[derive(Debug)]
pub(super) struct Period {
    pub cabinet: i64,
    pub id: String,
    pub cabinet_currency: Option<Currency>,
    pub party: i64,
    /// An owner's, for a whole month.
    pub rent: u64,
    pub currency: Option<Currency>,
    from_ms: i64,
    /// The sites at its two ends, whose clocks say which days those are.
    from_site: i64,
    to_site: i64,
    to_ms: Option<i64>,
    revoked_ms: Option<i64>,
    added_ms: i64,
    first_slot_ms: Option<i64>,
}

from_row!(Period {
    cabinet,
    id,
    cabinet_currency,
    party,
    rent,
    currency,
    from_ms,
    from_site,
    to_site,
    to_ms,
    revoked_ms,
    added_ms,
    first_slot_ms
});

/// All the periods of these parties, in any month.
pub(super) fn of(tx: &mut Tx, parties: &Parties) -> Result<Vec<Period>> {
    let next =
        |table| format!("(SELECT MIN(from_ms) FROM {table} n WHERE n.cabinet = p.cabinet AND n.from_ms > p.from_ms)");
    let (table, party, own) = match parties.kind {
        PartyKind::Site => (
            "stays",
            "p.site",
            "CAST(0 AS BIGINT) AS rent, c.currency, p.site AS from_site, p.site AS to_site".to_owned(),
        ),
        PartyKind::Owner => {
            let end = format!("COALESCE({}, c.since_ms)", next("ownerships"));
            let [from, to] = ["p.from_ms", &end].map(|time_ms| scope::site_at("p.cabinet", time_ms));
            ("ownerships", "p.owner", format!("p.rent, p.currency, {from} AS from_site, {to} AS to_site"))
        }
    };
    let Filter { sql, params } = Filter::new().and_any(&format!("{party} IN LIST(?)"), parties.numbers.clone());
    let sql = format!(
        "SELECT p.cabinet, c.id, c.currency AS cabinet_currency, {party} AS party, {own}, p.from_ms, {} AS to_ms, c.added_ms,
            CASE WHEN c.revoked = 1 THEN c.since_ms END AS revoked_ms,
            (SELECT MIN(start_ms) FROM slots WHERE cabinet = p.cabinet) AS first_slot_ms
         FROM {table} p JOIN cabinets c ON c.number = p.cabinet WHERE {party} <> 0 AND {sql}",
        next(table)
    );
    tx.all(&sql, params)
}

impl Period {
    /// The numbers of its days in a month. If it has not ended, it is taken to last.
    pub fn days(&self, zones: &Zones, month: Day) -> Range<i64> {
        // A cabinet's first stay reaches back without end, so it is counted from when the cabinet began.
        let began_ms = self.first_slot_ms.map_or(self.added_ms, |first_ms| first_ms.min(self.added_ms));
        let from = zones.day(self.from_site, if self.from_ms == 0 { began_ms } else { self.from_ms });
        let until = self.to_ms.into_iter().chain(self.revoked_ms).map(|end_ms| zones.day(self.to_site, end_ms));
        from.max(month).0..until.fold(month.next_month(), Day::min).0
    }
}
