//! One purchase, as it is stored. Each step is one transaction, so a hub can be killed between any two.

use clawfleet_protocol::entry::Epoch;
use clawfleet_protocol::money::{Amount, Currency};
use serde::{Deserialize, Serialize};

use super::offers::Offer;
use crate::store::db::{Tx, Value, Word, from_row};
use crate::time::{HOUR_MS, MINUTE_MS};
use crate::{Result, params};

const SELECT: &str = "SELECT k.*, c.id AS cabinet_id FROM checkouts k JOIN cabinets c ON c.number = k.cabinet";
/// If the provider has made no page by then, the hub that asked for it has died. No player has that page's address.
const OPENS_WITHIN_MS: i64 = MINUTE_MS;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum State {
    Opening,
    Open,
    Confirming,
    /// It has a row in `payments`, which says whether it has been credited.
    Paid,
    Settled,
    Closed,
}

#[derive(Clone, Debug)]
pub(super) struct Checkout {
    pub number: i64,
    pub cabinet: i64,
    pub cabinet_id: String,
    /// The cabinet's, when the purchase began.
    pub epoch: Epoch,
    pub games: u64,
    pub amount: u64,
    pub currency: Currency,
    pub created_ms: i64,
    pub state: State,
    pub session: String,
    pub url: String,
    pub seen_open_ms: i64,
    pub payment: Option<String>,
    pub refund_asked_by: Option<String>,
    pub failures: u32,
}

from_row!(Checkout {
    number,
    cabinet,
    cabinet_id,
    epoch,
    games,
    amount,
    currency,
    created_ms,
    state: word,
    session,
    url,
    seen_open_ms,
    payment,
    refund_asked_by,
    failures
});

impl Checkout {
    /// Those that `clauses` pick. It follows `WHERE`, over `checkouts k`.
    pub fn select(tx: &mut Tx, clauses: &str, values: Vec<Value>) -> Result<Vec<Self>> {
        let sql = format!("{SELECT} WHERE {clauses}");
        tx.all(&sql, values)
    }

    pub fn find(tx: &mut Tx, reference: &str) -> Result<Option<Self>> {
        Ok(Self::select(tx, "k.reference = $1", params![reference])?.pop())
    }

    pub fn add(tx: &mut Tx, reference: &str, cabinet: i64, epoch: Epoch, offer: Offer) -> Result<Self> {
        let number: i64 = tx.one(
            "INSERT INTO checkouts (reference, cabinet, epoch, games, amount, currency, created_ms, seen_open_ms, state, due_ms)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $7, 'opening', $8) RETURNING number",
            params![reference, cabinet, epoch, offer.games, offer.amount, offer.currency, tx.now, tx.now + OPENS_WITHIN_MS],
        )?;
        tx.one(&format!("{SELECT} WHERE k.number = $1"), params![number])
    }

    pub const fn offer(&self) -> Offer {
        Offer { games: self.games, amount: Amount(self.amount), currency: self.currency }
    }

    /// Moves it to a state, unless another thread has moved it since it was read. The longer a purchase has lasted, the
    /// less often the hub looks at it again.
    pub fn set_state(&self, tx: &mut Tx, state: State) -> Result<()> {
        let pause_ms =
            ((tx.now - self.created_ms) / 20).clamp(2000, if state == State::Paid { MINUTE_MS } else { HOUR_MS });
        let due_ms = (!matches!(state, State::Settled | State::Closed)).then_some(tx.now + pause_ms);
        let sql = "UPDATE checkouts SET state = $3, due_ms = $4 WHERE number = $1 AND state = $2";
        tx.queue(sql, params![self.number, Word(self.state), Word(state), due_ms])
    }
}
