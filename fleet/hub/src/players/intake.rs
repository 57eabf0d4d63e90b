//! Records what the provider says about a purchase, from a webhook or from asking.
//!
//! A purchase only moves forward, and "paid" wins over everything else. So it does not matter how often, how late or in
//! which order the hub hears.

use clawfleet_language::{Message, message};
use clawfleet_protocol::message::Action;
use clawfleet_protocol::money::Amount;
use serde_json::Value;

use super::checkout::{Checkout, State};
use super::offers::Offer;
use super::secret::Secret;
use super::{display, provider};
use crate::control::commands;
use crate::control::payment_intake::PaymentNotice;
use crate::payment_provider::stripe::Stripe;
use crate::payment_provider::{Session, SessionState};
use crate::registry::cabinets::{self, CabinetRecord};
use crate::registry::rename;
use crate::store::backup::RESTORED_MS;
use crate::store::db::{Json, Tx};
use crate::time::MINUTE_MS;
use crate::{Actor, Error, ErrorKind, Hub, Result, json, params};

/// A player who left the provider's page longer ago than this has walked away, so their games would go to a stranger.
const PLAYER_WAITS_MS: i64 = 5 * MINUTE_MS;

impl Hub {
    /// Takes a webhook from Stripe. An event that is not about a purchase of this fleet is ignored. This blocks.
    pub fn take_stripe_event(&self, signature: &str, body: &[u8]) -> Result<()> {
        let stripe = self.db().read(provider::stripe)?.unwrap_or_default();
        let refused = |why| Error::new(ErrorKind::Unauthenticated, Message::untranslated(why));
        stripe.verify(signature, body, self.db().now()).map_err(refused)?;
        let Some(session) = Stripe::session_of_event(&json::read_json::<Value>(body)?) else { return Ok(()) };
        self.db().write(|tx| take(tx, self, &session)).inspect(|()| self.wake())
    }
}

pub(super) fn take(tx: &mut Tx, hub: &Hub, session: &Session) -> Result<()> {
    if session.origin.fleet != Secret::load(tx)?.fleet_tag() {
        return Ok(());
    }
    let known = Checkout::find(tx, &session.origin.reference)?;
    match (&session.state, &known) {
        (_, Some(Checkout { state: State::Paid | State::Settled, .. })) => Ok(()),
        (SessionState::Paid { payment, .. }, _) => {
            let is_forgotten = known.is_none();
            let checkout = known.map_or_else(|| adopt(tx, session), Ok)?;
            take_payment(tx, hub, &checkout, session, payment, is_forgotten)
        }
        (SessionState::Open { url }, Some(checkout @ Checkout { state: State::Opening | State::Open, .. })) => {
            let sql = "UPDATE checkouts SET session = $2, url = $3, seen_open_ms = $4 WHERE number = $1";
            tx.queue(sql, params![checkout.number, session.id, url, tx.now])?;
            checkout.set_state(tx, State::Open)
        }
        (SessionState::Closed, Some(checkout)) => checkout.set_state(tx, State::Closed),
        (_, Some(checkout @ Checkout { state: State::Open | State::Confirming, .. })) => {
            checkout.set_state(tx, State::Confirming)
        }
        _ => Ok(()),
    }
}

/// Stores a purchase that began after the backup which this hub was restored from.
fn adopt(tx: &mut Tx, Session { origin, amount, currency, .. }: &Session) -> Result<Checkout> {
    let id = rename::present_id(tx, &origin.cabinet)?.map_or(origin.cabinet.clone(), |id| id.to_string());
    let cabinet = cabinets::find(tx, &Actor::hub(), &id)?.number;
    Checkout::add(
        tx,
        &origin.reference,
        cabinet,
        origin.epoch,
        Offer { games: 0, amount: *amount, currency: *currency },
    )
}

fn take_payment(
    tx: &mut Tx,
    hub: &Hub,
    checkout: &Checkout,
    session: &Session,
    id: &str,
    is_forgotten: bool,
) -> Result<()> {
    let cabinet = cabinets::find(tx, &Actor::hub(), &checkout.cabinet_id)?;
    let Session { amount, currency, .. } = *session;
    // Before the restore, the hub may have credited this payment or refunded it.
    let restored_ms = tx.meta::<Option<i64>>(RESTORED_MS)?.flatten();
    let is_doubtful = is_forgotten || restored_ms.is_some_and(|restored_ms| checkout.created_ms < restored_ms);
    let can_prove =
        !cabinet.revoked && commands::address(tx, &cabinet, &Action::Pay { amount, currency }) == Ok(checkout.epoch);
    if is_doubtful && !can_prove {
        let cause = message!("players-nothing-can-prove");
        let row = params![id, cabinet.number, amount, currency, tx.now, cause.to_string(), Json(cause), "review"];
        let into = "payments (id, cabinet, amount, currency, received_ms, refusal, cause, unsent_state)";
        tx.insert(into, vec![row], "ON CONFLICT DO NOTHING")?;
    } else {
        let objection = match is_doubtful || tx.now - checkout.seen_open_ms > PLAYER_WAITS_MS {
            true => Some(message!("players-confirmed-too-late")),
            false => has_other_price(tx, &cabinet, checkout, session)?.then(|| message!("players-price-has-changed")),
        };
        let notice = PaymentNotice {
            id: id.to_owned(),
            cabinet: cabinet.id.to_string(),
            amount: amount.0,
            currency: currency.to_string(),
        };
        notice.take(tx, hub, objection, is_doubtful)?;
    }
    tx.queue(
        "UPDATE payments SET unsent_state = 'refund_due' WHERE id = $1 AND unsent_state = 'refused'",
        params![id],
    )?;
    let sql =
        "UPDATE checkouts SET state = 'paid', session = $2, payment = $3, failures = 0, due_ms = $4 WHERE number = $1";
    tx.queue(sql, params![checkout.number, session.id, id, tx.now])
}

/// Whether the player was charged another amount than they chose, or would now get fewer games for it.
fn has_other_price(tx: &mut Tx, cabinet: &CabinetRecord, checkout: &Checkout, session: &Session) -> Result<bool> {
    let games = display::confirmed(tx, cabinet)?.map(|(books, _)| books.settings().pricing.best_mix(session.amount).0);
    Ok((session.amount, session.currency) != (Amount(checkout.amount), checkout.currency)
        || games < Some(checkout.games))
}
