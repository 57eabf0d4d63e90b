//! Follows each purchase until it ends. The hub asks the provider about the open ones, so it needs no webhook, and it refunds
//! the payments that were provably not credited.

use clawfleet_language::{Message, message};
use clawfleet_protocol::money::{Amount, Currency};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::checkout::{Checkout, State};
use super::{intake, provider};
use crate::accounting::payments::{self, Payment, PaymentState, ProviderRefund};
use crate::alerts::{self, AlertKind};
use crate::control::payment_intake::AUTHOR;
use crate::payment_provider::{PaymentProvider, ProviderError, RefundState};
use crate::request::audit;
use crate::store::db::{Tx, Word};
use crate::time::{DAY_MS, HOUR_MS, MINUTE_MS};
use crate::{Actor, Error, Hub, Operation, Result, Role, Route, params};

/// Purchases are shared among this many threads, by their numbers.
const THREADS: i64 = 4;
const MAX_AT_ONCE: u32 = 100;
/// No payment method takes longer than this to confirm.
const GIVE_UP_MS: i64 = 30 * DAY_MS;
/// A refund that the provider has not taken for this long opens an alert.
const REFUND_WITHIN_MS: i64 = HOUR_MS;
/// A payment that its cabinet has not answered for this long opens an alert.
pub(super) const ANSWER_WITHIN_MS: i64 = 5 * MINUTE_MS;
/// After this many failed questions about one purchase, which take about five minutes, an alert opens.
const MAX_QUIET_FAILURES: u32 = 10;

impl Hub {
    pub(crate) async fn settle_checkouts_forever(&self) {
        const DUE: &str = "SELECT DISTINCT number % $2 FROM checkouts WHERE due_ms <= $1";
        self.work_forever(|tx, _| tx.all(DUE, params![tx.now, THREADS]), Self::settle_share).await;
    }

    /// Takes one step with each purchase that is due. This blocks.
    pub fn settle_checkouts(&self) -> Result<()> {
        (0..THREADS).try_for_each(|share| self.settle_share(share))
    }

    fn settle_share(&self, share: i64) -> Result<()> {
        let clauses = "k.due_ms <= $1 AND k.number % $2 = $3 ORDER BY k.due_ms LIMIT $4";
        let (due, provider) = self.db().read(|tx| {
            Ok((
                Checkout::select(tx, clauses, params![tx.now, THREADS, share, MAX_AT_ONCE])?,
                provider::load(tx, self)?,
            ))
        })?;
        let Some(provider) = provider else { return Ok(()) };
        for checkout in due {
            if let Err(error) = self.step(&*provider, &checkout) {
                tracing::warn!("a purchase at {} cannot be settled: {error}", checkout.cabinet_id);
                self.db().write(|tx| try_again_later(tx, &checkout))?;
            }
        }
        Ok(())
    }

    fn step(&self, provider: &dyn PaymentProvider, checkout: &Checkout) -> Result<()> {
        if let Some(id) = &checkout.payment {
            return self.settle_payment(
                provider,
                checkout,
                &self.db().read(|tx| payments::find(tx, &Actor::hub(), id))?,
            );
        }
        if checkout.state == State::Opening || self.db().now() - checkout.created_ms > GIVE_UP_MS {
            return self.db().write(|tx| checkout.set_state(tx, State::Closed));
        }
        match provider.fetch(&checkout.session) {
            Ok(session) => self.db().write(|tx| intake::take(tx, self, &session)).inspect(|()| self.wake()),
            Err(error) => {
                if matches!(error, ProviderError::Refused(_)) || checkout.failures >= MAX_QUIET_FAILURES {
                    self.db().write(|tx| provider::alert(tx, checkout.cabinet, &error.to_string()))?;
                }
                Err(Error::unavailable(error.to_string()))
            }
        }
    }

    fn settle_payment(&self, provider: &dyn PaymentProvider, checkout: &Checkout, payment: &Payment) -> Result<()> {
        let (id, amount) = (&payment.id, checkout.currency.format(checkout.offer().amount));
        let [waiting, review, unrefunded] = ["waiting", "review", "refund"].map(|problem| format!("{problem} {id}"));
        let alert = |tx: &mut Tx, subject, cause| {
            alerts::open_once(tx, checkout.cabinet, AlertKind::PaymentProblem, subject, &cause)
        };
        let note = |tx: &mut Tx, refund: ProviderRefund| {
            tx.queue("UPDATE payments SET provider_refund = $2 WHERE id = $1", params![id, Word(refund)])
        };
        let is_asked = payment.state == PaymentState::Review && checkout.refund_asked_by.is_some();
        let refund =
            (payment.state == PaymentState::RefundDue || is_asked).then(|| provider.refund(id, checkout.failures));
        self.db().write(|tx| {
            if payment.state != PaymentState::Pending {
                alerts::payment_settled(tx, checkout.cabinet, vec![waiting.clone()])?;
            }
            match refund {
                None if payment.state == PaymentState::Pending => {
                    if tx.now - payment.received_ms > ANSWER_WITHIN_MS {
                        alert(tx, &waiting, message!("players-payment-is-waiting", id, amount))?;
                    }
                    return checkout.set_state(tx, State::Paid);
                }
                None if payment.state == PaymentState::Review => {
                    alert(tx, &review, message!("players-payment-needs-review", id, amount))?;
                    return checkout.set_state(tx, State::Paid);
                }
                None => {}
                Some(Ok(RefundState::Done)) => {
                    note(tx, ProviderRefund::Done)?;
                    let author = checkout.refund_asked_by.as_deref().unwrap_or(AUTHOR);
                    tx.queue("UPDATE payments SET refunded_by = $2 WHERE id = $1", params![id, author])?;
                    audit::record(tx, author, "mark_refunded", &json!({"cabinet": payment.cabinet, "id": id}))?;
                }
                Some(Ok(RefundState::Pending)) => {
                    note(tx, ProviderRefund::UnderWay)?;
                    return checkout.set_state(tx, State::Paid);
                }
                Some(Ok(RefundState::Failed)) => {
                    note(tx, ProviderRefund::Failed)?;
                    alert(tx, &unrefunded, message!("players-refund-was-turned-down", id, amount))?;
                    return checkout.set_state(tx, State::Paid);
                }
                Some(Err(error)) => {
                    if matches!(error, ProviderError::Refused(_)) || tx.now - payment.received_ms > REFUND_WITHIN_MS {
                        if matches!(payment.provider_refund, ProviderRefund::NotAsked | ProviderRefund::Asked) {
                            note(tx, ProviderRefund::Refused)?;
                        }
                        let why = Message::untranslated(error.to_string());
                        alert(tx, &unrefunded, message!("players-refund-has-failed", id, amount, why))?;
                    }
                    return try_again_later(tx, checkout);
                }
            }
            alerts::payment_settled(tx, checkout.cabinet, vec![review.clone(), unrefunded.clone()])?;
            checkout.set_state(tx, State::Settled)
        })
    }
}

fn try_again_later(tx: &mut Tx, checkout: &Checkout) -> Result<()> {
    let pause_ms = (2000 << checkout.failures.min(10)).min(if checkout.payment.is_some() { 10 } else { 1 } * MINUTE_MS);
    let sql = "UPDATE checkouts SET failures = failures + 1, due_ms = $2 WHERE number = $1 AND due_ms IS NOT NULL";
    tx.queue(sql, params![checkout.number, tx.now + pause_ms])
}

/// Asks the provider to refund a payment from a sticker's page that is held for review. The answer comes at once, and the
/// payment becomes `refunded` when the provider has done it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RefundPayment {
    pub id: String,
}

impl Operation for RefundPayment {
    type Output = Payment;
    const ROUTE: Route = Route::post("/payments/{id}/refund", Role::Manager);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Payment> {
        let payment = payments::find(tx, by, &self.id)?;
        if !payment.is_from_checkout {
            return Err(Error::conflict(message!("players-not-from-a-sticker", id = self.id)));
        }
        if payment.provider_refund == ProviderRefund::Failed && payment.state != PaymentState::Refunded {
            let (id, amount) = (
                self.id,
                payment.currency.parse::<Currency>().map(|it| it.format(Amount(payment.amount))).unwrap_or_default(),
            );
            return Err(Error::conflict(message!("players-refund-was-turned-down", id, amount)));
        }
        payments::give_up(tx, &payment)?;
        let sql = "UPDATE payments SET provider_refund = 'asked' WHERE id = $1 AND provider_refund = 'not_asked'";
        tx.queue(sql, params![self.id])?;
        let sql =
            "UPDATE checkouts SET refund_asked_by = COALESCE(refund_asked_by, $2), due_ms = $3 WHERE payment = $1";
        tx.queue(sql, params![self.id, by.name, tx.now]).map(|()| payment)
    }
}
