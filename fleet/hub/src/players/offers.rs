//! What a player can buy now. The hub alone works it out, from what the cabinet has confirmed.

use std::collections::BTreeSet;

use clawfleet_protocol::books::Books;
use clawfleet_protocol::message::Action;
use clawfleet_protocol::money::{Amount, Currency};

use crate::control::{commands, payment_intake};
use crate::payment_provider::PaymentProvider;
use crate::registry::cabinets::CabinetRecord;
use crate::store::db::Tx;
use crate::time::DAY_MS;
use crate::{ErrorKind, Hub, Result};

/// The numbers of single games that are offered, beside the bundles.
const USUAL_GAMES: [u64; 4] = [1, 2, 3, 5];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Offer {
    pub games: u64,
    pub amount: Amount,
    pub currency: Currency,
}

impl Offer {
    /// What the player's browser sends back. It only picks one of the hub's offers, so a player is never charged
    /// another price than the one that they saw.
    pub fn name(&self) -> String {
        format!("{}-{}-{}", self.games, self.amount, self.currency)
    }
}

/// The cheapest first. There are none if the cabinet would refuse a payment.
pub(super) fn list(
    tx: &mut Tx,
    hub: &Hub,
    provider: &dyn PaymentProvider,
    cabinet: &CabinetRecord,
    books: &Books,
) -> Result<Vec<Offer>> {
    let pricing = &books.settings().pricing;
    let (currency, room) = (pricing.currency, pricing.max_credits.saturating_sub(books.credit().games()));
    let is_out_of_use = books.door_open || books.troubles.keys().any(|trouble| trouble.is_fault());
    let is_free = pricing.free_play && !books.is_monitor();
    if is_out_of_use || is_free || payment_intake::obstacle(hub, cabinet, currency).is_some() {
        return Ok(Vec::new());
    }
    match commands::address(tx, cabinet, &Action::Pay { amount: pricing.price, currency }) {
        Err(error) if error.kind == ErrorKind::Conflict => return Ok(Vec::new()),
        addressed => addressed?,
    };
    let too_small = too_small(tx, currency)?;
    let can_charge = |amount: &Amount| *amount > too_small && provider.can_charge(*amount, currency);
    let singly = |games: u64| Amount(pricing.price.0.saturating_mul(games));
    let usual = USUAL_GAMES.map(singly).into_iter().chain(pricing.bargains().map(|bundle| bundle.pay));
    let mut amounts = BTreeSet::from_iter(usual.filter(can_charge));
    amounts.extend((1..=room.min(100)).map(singly).find(can_charge));
    let offer = |amount| {
        let (games, spent) = pricing.best_mix(amount);
        (spent == amount && games <= room).then_some(Offer { games, amount, currency })
    };
    Ok(amounts.into_iter().filter_map(offer).collect())
}

fn too_small_name(currency: Currency) -> String {
    format!("too_small_{currency}")
}

/// The largest amount that the provider has refused as too small within a day. Its minimum follows the exchange rate
/// if the account is paid out in another currency, so it cannot be known beforehand.
fn too_small(tx: &mut Tx, currency: Currency) -> Result<Amount> {
    let refused = tx.meta::<(Amount, i64)>(&too_small_name(currency))?;
    Ok(refused.filter(|(_, time_ms)| tx.now - time_ms < DAY_MS).map_or(Amount::ZERO, |(amount, _)| amount))
}

pub(super) fn note_too_small(tx: &mut Tx, Offer { amount, currency, .. }: Offer) -> Result<()> {
    let amount = too_small(tx, currency)?.max(amount);
    tx.set_meta(&too_small_name(currency), &(amount, tx.now))
}
