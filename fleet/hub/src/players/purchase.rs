//! A player chooses games, is sent to the provider, and then watches what becomes of the payment.

use clawfleet_language::{Language, message};

use super::checkout::{Checkout, State};
use super::offers::{self, Offer};
use super::secret::Secret;
use super::settlement::ANSWER_WITHIN_MS;
use super::stickers::{self, PAGE_PATH};
use super::{display, intake, provider};
use crate::accounting::payments::{self, PaymentState, ProviderRefund};
use crate::payment_provider::{Order, Origin, ProviderError};
use crate::registry::cabinets::CabinetRecord;
use crate::registry::preferences::Preferences;
use crate::store::db::Tx;
use crate::time::MINUTE_MS;
use crate::{Actor, Error, Hub, Result, params};

/// Stripe keeps a page open for 30 minutes at least. The rest allows for a wrong clock.
const EXPIRES_AFTER_MS: i64 = 35 * MINUTE_MS;
/// One cabinet may have this many unpaid purchases from the last [`UNPAID_WITHIN_MS`].
const MAX_UNPAID: u64 = 20;
const UNPAID_WITHIN_MS: i64 = 10 * MINUTE_MS;
/// A purchase for which the provider made no page counts only this long, so that sales resume soon after its outage.
const FAILED_WITHIN_MS: i64 = MINUTE_MS;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Progress {
    Opening,
    /// The player can pay at this address.
    Open(String),
    Confirming,
    Crediting,
    /// The cabinet has not answered for some minutes.
    Delayed,
    Credited,
    Refunding,
    /// The provider cannot give the money back, so the operator must.
    RefundFailed,
    Refunded,
    /// Nothing can prove whether it was credited, so a manager decides.
    Review,
    /// No money was taken.
    Closed,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Purchase {
    /// Whoever has it may watch this purchase.
    pub reference: String,
    pub cabinet: String,
    pub offer: Offer,
    pub progress: Progress,
    pub age_ms: i64,
    /// The provider's id for the payment, for the player to quote.
    pub payment: Option<String>,
}

fn find(tx: &mut Tx, reference: &str) -> Result<Option<Purchase>> {
    let Some(checkout) = Checkout::find(tx, reference)? else { return Ok(None) };
    let payment = checkout.payment.as_ref().map(|id| payments::find(tx, &Actor::hub(), id)).transpose()?;
    let is_late = payment.as_ref().is_some_and(|payment| tx.now - payment.received_ms > ANSWER_WITHIN_MS);
    let has_refund_failed = payment.as_ref().is_some_and(|payment| payment.provider_refund == ProviderRefund::Failed);
    let progress = match (payment.map(|payment| payment.state), checkout.state) {
        (Some(PaymentState::Pending), _) if is_late => Progress::Delayed,
        (Some(PaymentState::Pending), _) => Progress::Crediting,
        (Some(PaymentState::Credited), _) => Progress::Credited,
        (Some(PaymentState::Refunded), _) => Progress::Refunded,
        (Some(PaymentState::Review), _) if checkout.refund_asked_by.is_none() => Progress::Review,
        (Some(_), _) if has_refund_failed => Progress::RefundFailed,
        (Some(_), _) => Progress::Refunding,
        (None, State::Opening) => Progress::Opening,
        (None, State::Open) => Progress::Open(checkout.url.clone()),
        (None, State::Confirming) => Progress::Confirming,
        (None, _) => Progress::Closed,
    };
    let (reference, offer, age_ms) = (reference.to_owned(), checkout.offer(), tx.now - checkout.created_ms);
    Ok(Some(Purchase { reference, cabinet: checkout.cabinet_id, offer, progress, age_ms, payment: checkout.payment }))
}

/// The hub's offer of this name, if the cabinet can be paid now.
fn admit(tx: &mut Tx, hub: &Hub, cabinet: &CabinetRecord, name: &str) -> Result<Offer> {
    let offers = match display::confirmed(tx, cabinet)?.zip(provider::selling(tx, hub)?) {
        Some(((books, _), provider)) => offers::list(tx, hub, &*provider, cabinet, &books)?,
        None => Vec::new(),
    };
    let sql = "SELECT COUNT(*) FROM checkouts WHERE cabinet = $1 AND created_ms > $2 AND payment IS NULL
               AND (session <> '' OR created_ms > $3)";
    if offers.is_empty()
        || tx.one::<u64>(sql, params![cabinet.number, tx.now - UNPAID_WITHIN_MS, tx.now - FAILED_WITHIN_MS])?
            >= MAX_UNPAID
    {
        return Err(Error::conflict(message!("players-cannot-pay-now")));
    }
    offers
        .into_iter()
        .find(|offer| offer.name() == name)
        .ok_or_else(|| Error::conflict(message!("players-choose-again")))
}

impl Hub {
    /// How a purchase stands. This blocks.
    pub fn purchase(&self, reference: &str) -> Result<Purchase> {
        self.db().read(|tx| find(tx, reference))?.ok_or_else(|| Error::not_found(message!("players-no-such-purchase")))
    }

    /// Begins the purchase of an [`Offer`], by its name. The same offer with the same `once` is one purchase. This
    /// blocks until the provider has answered.
    pub fn begin_purchase(&self, code: &str, offer: &str, once: &str, language: Language) -> Result<Purchase> {
        // What is refused does not get as far as the lock on writing.
        let (reference, is_repeat) = self.db().read(|tx| {
            let cabinet = stickers::find(tx, code)?;
            let reference = Secret::load(tx)?.derive::<16>(&format!("purchase {code} {offer} {once}")).to_string();
            let is_repeat = Checkout::find(tx, &reference)?.is_some();
            (!is_repeat).then(|| admit(tx, self, &cabinet, offer)).transpose()?;
            Ok((reference, is_repeat))
        })?;
        let store = |tx: &mut Tx| self.store_order(tx, code, offer, &reference, language);
        if !is_repeat && let Some((checkout, order)) = self.db().write(store)? {
            let provider = self.db().read(|tx| provider::load(tx, self))?;
            let opened = provider.ok_or_else(|| Error::conflict(message!("players-cannot-pay-now")))?.open(&order);
            self.db().write(|tx| {
                provider::note_outcome(tx, opened.as_ref().err())?;
                match &opened {
                    Ok(session) => return intake::take(tx, self, session),
                    Err(ProviderError::TooSmall) => offers::note_too_small(tx, checkout.offer())?,
                    Err(error @ ProviderError::Refused(_)) => {
                        provider::alert(tx, checkout.cabinet, &error.to_string())?
                    }
                    Err(error) => tracing::warn!("a player at {} cannot pay: {error}", checkout.cabinet_id),
                }
                checkout.set_state(tx, State::Closed)
            })?;
        }
        self.purchase(&reference)
    }

    /// `None` if a second tap has been quicker.
    fn store_order(
        &self,
        tx: &mut Tx,
        code: &str,
        offer: &str,
        reference: &str,
        language: Language,
    ) -> Result<Option<(Checkout, Order)>> {
        if Checkout::find(tx, reference)?.is_some() {
            return Ok(None);
        }
        let cabinet = stickers::find(tx, code)?;
        let offer = admit(tx, self, &cabinet, offer)?;
        let epoch = cabinet.epoch.ok_or_else(|| Error::conflict(message!("players-cannot-pay-now")))?;
        let (page, query) = (
            format!("{}{PAGE_PATH}{code}", Preferences::load(tx)?.public_url),
            format!("?language={}", language.tag()),
        );
        let (fleet, id) = (Secret::load(tx)?.fleet_tag(), cabinet.id.to_string());
        let order = Order {
            description: message!("players-games-at", games = offer.games, id).text(language),
            origin: Origin { fleet, reference: reference.to_owned(), cabinet: id, epoch },
            language,
            amount: offer.amount,
            currency: offer.currency,
            paid_url: format!("{page}/{reference}{query}"),
            back_url: format!("{page}{query}"),
            expires_ms: tx.now + EXPIRES_AFTER_MS,
        };
        Ok(Some((Checkout::add(tx, reference, cabinet.number, epoch, offer)?, order)))
    }
}
