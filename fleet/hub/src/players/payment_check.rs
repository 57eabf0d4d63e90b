//! The daily comparison of the provider's payments with the ledgers.

use clawfleet_language::{Message, message};
use clawfleet_protocol::money::Amount;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::checkout::{Checkout, State};
use super::secret::Secret;
use super::{intake, provider};
use crate::accounting::payments::{self, PaymentState, ProviderRefund};
use crate::alerts::{self, AlertKind};
use crate::payment_provider::{PaymentProvider, Session, SessionState};
use crate::store::db::Tx;
use crate::time::{DAY_MS, HOUR_MS};
use crate::{Actor, Error, ErrorKind, Hub, Operation, Result, Role, Route, params, text};

const NAME: &str = "payment_check";
/// A check goes back this far from the last one that finished, so each payment is compared several times.
const OVERLAP_MS: i64 = 7 * DAY_MS;
const MAX_LOOK_BACK_MS: i64 = 45 * DAY_MS;
/// A younger payment may still be on its way. This also allows for the provider's clock.
const SETTLES_WITHIN_MS: i64 = HOUR_MS;
const MAX_LISTED: usize = 1000;
/// For Stripe, this is ten million payments.
const MAX_PAGES: usize = 100_000;
/// How long a purchase stays in the table `checkouts`. Its payment stays for good.
const KEEP_MS: i64 = 2 * MAX_LOOK_BACK_MS;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DifferenceKind {
    /// The provider has it, and the hub had not heard of it. The hub now settles it, if it knows the cabinet.
    Missed,
    /// The hub has it, and the provider does not.
    UnknownToProvider,
    /// The provider charged another amount than the ledger holds.
    Amount,
    /// It is charged, but is neither in the ledger nor refunded.
    Unsettled,
    /// It is in the ledger, but some of it has been refunded.
    CreditedAndRefunded,
    /// The provider had reported a refund, but still has some of the money. The refund is due again.
    RefundMissing,
}

impl DifferenceKind {
    pub fn label(self) -> Message {
        match self {
            Self::Missed => message!("players-difference-missed"),
            Self::UnknownToProvider => message!("players-difference-unknown"),
            Self::Amount => message!("players-difference-amount"),
            Self::Unsettled => message!("players-difference-unsettled"),
            Self::CreditedAndRefunded => message!("players-difference-both"),
            Self::RefundMissing => message!("players-difference-refund-missing"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "PaymentDifference")]
pub struct Difference {
    /// The provider's id.
    pub payment: String,
    pub cabinet: String,
    pub kind: DifferenceKind,
    /// In minor units.
    pub amount: u64,
    pub currency: String,
}

/// The last check. It is stored as this type's JSON, so a new field needs a default.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PaymentCheck {
    /// When it began. Absent if none has finished yet.
    pub time_ms: Option<i64>,
    /// It compared the purchases that began since then.
    pub since_ms: i64,
    pub payments: u64,
    pub difference_count: u64,
    /// The first 1,000. Each also opens an alert on its cabinet, if the hub knows that cabinet.
    pub differences: Vec<Difference>,
    /// Why a later check could not be finished.
    pub problem: String,
    /// When the next one begins. It is 0 while one that was asked for is waiting or running.
    pub due_ms: i64,
}

impl PaymentCheck {
    fn load(tx: &mut Tx) -> Result<Self> {
        Ok(tx.meta(NAME)?.unwrap_or_default())
    }

    fn add(&mut self, tx: &mut Tx, cabinet: Option<i64>, difference: Difference, amount: &str) -> Result<()> {
        let Difference { payment: id, kind, .. } = &difference;
        let (subject, cause) =
            (format!("{} {id}", text::word(kind)), message!("players-difference", id, amount, what = kind.label()));
        cabinet
            .map(|cabinet| alerts::open_once(tx, cabinet, AlertKind::PaymentProblem, &subject, &cause))
            .transpose()?;
        self.difference_count += 1;
        self.differences.extend((self.differences.len() < MAX_LISTED).then_some(difference));
        Ok(())
    }

    fn compare(&mut self, tx: &mut Tx, hub: &Hub, session: &Session) -> Result<()> {
        let SessionState::Paid { payment: id, refunded } = &session.state else { return Ok(()) };
        let before = Checkout::find(tx, &session.origin.reference)?;
        // The hub is still asking about a purchase that is open, so it has not missed that one.
        let is_missed = before.is_none_or(|checkout| checkout.state == State::Closed);
        match intake::take(tx, hub, session) {
            Err(error) if error.kind != ErrorKind::Unavailable => {
                tracing::warn!("payment {id} cannot be taken: {error}")
            }
            taken => taken?,
        }
        let checkout = Checkout::select(tx, "k.payment = $1", params![id])?.pop();
        tx.queue("UPDATE checkouts SET checked_ms = $2 WHERE payment = $1", params![id, self.time_ms])?;
        self.payments += 1;
        let kind = if is_missed || checkout.is_none() {
            Some(DifferenceKind::Missed)
        } else {
            difference(tx, session, id, *refunded)?
        };
        let Some(kind) = kind else { return Ok(()) };
        if kind == DifferenceKind::RefundMissing {
            reopen_refund(tx, id)?;
        }
        let Session { amount, currency, .. } = *session;
        let cabinet = checkout.as_ref().map_or(text::detail(&session.origin.cabinet), |it| it.cabinet_id.clone());
        let found =
            Difference { payment: text::detail(id), cabinet, kind, amount: amount.0, currency: currency.to_string() };
        self.add(tx, checkout.map(|checkout| checkout.cabinet), found, &currency.format(amount))
    }
}

/// A bank can turn a refund down days after the provider has reported it as made. The player is then owed again.
fn reopen_refund(tx: &mut Tx, id: &str) -> Result<()> {
    tx.queue("UPDATE payments SET refunded_by = NULL, provider_refund = 'failed' WHERE id = $1", params![id])?;
    tx.queue("UPDATE checkouts SET state = 'paid', due_ms = $2 WHERE payment = $1", params![id, tx.now])
}

fn difference(tx: &mut Tx, session: &Session, id: &str, refunded: Amount) -> Result<Option<DifferenceKind>> {
    let payment = payments::find(tx, &Actor::hub(), id)?;
    let booked: Option<u64> = tx.one("SELECT booked FROM payments WHERE id = $1", params![id])?;
    let is_old = tx.now - payment.received_ms > SETTLES_WITHIN_MS;
    Ok(match booked {
        Some(booked) if (booked, &*payment.currency) != (session.amount.0, session.currency.code()) => {
            Some(DifferenceKind::Amount)
        }
        Some(_) => (!refunded.is_zero()).then_some(DifferenceKind::CreditedAndRefunded),
        None if refunded == session.amount => None,
        None if payment.provider_refund == ProviderRefund::Done => is_old.then_some(DifferenceKind::RefundMissing),
        // Somebody has repaid the player in another way.
        None if payment.state == PaymentState::Refunded => None,
        None => is_old.then_some(DifferenceKind::Unsettled),
    })
}

impl Hub {
    pub(crate) async fn check_payments_forever(&self) {
        let due = |tx: &mut Tx, hub: &Self| {
            let is_due = provider::load(tx, hub)?.is_some() && PaymentCheck::load(tx)?.due_ms <= tx.now;
            Ok(Vec::from_iter(is_due.then_some(())))
        };
        self.work_forever(due, |hub, ()| hub.check_payments()).await;
    }

    /// Compares the provider's payments with the ledgers now, and stores the result. This blocks.
    pub fn check_payments(&self) -> Result<()> {
        let (provider, last) = self.db().read(|tx| Ok((provider::load(tx, self)?, PaymentCheck::load(tx)?)))?;
        let (Some(provider), now) = (provider, self.db().now()) else { return Ok(()) };
        let since_ms = last.time_ms.map_or(0, |time_ms| time_ms - OVERLAP_MS).max(now - MAX_LOOK_BACK_MS);
        let mut check = PaymentCheck { time_ms: Some(now), since_ms, due_ms: now + DAY_MS, ..PaymentCheck::default() };
        if let Err(error) = self.compare_all(&*provider, &mut check) {
            tracing::warn!("the payments could not be compared with the ledgers: {error}");
            check = PaymentCheck { problem: error.message, due_ms: now + HOUR_MS, ..last };
        }
        self.db().write(|tx| {
            tx.queue("DELETE FROM checkouts WHERE created_ms < $1 AND due_ms IS NULL", params![now - KEEP_MS])?;
            // An alert needs a cabinet, so a check that has failed for a whole day names that of the newest purchase.
            let is_overdue =
                !check.problem.is_empty() && check.time_ms.is_none_or(|time_ms| now - time_ms > 2 * DAY_MS);
            if is_overdue
                && let Some(newest) =
                    Checkout::select(tx, "k.number > 0 ORDER BY k.number DESC LIMIT 1", params![])?.pop()
            {
                provider::alert(tx, newest.cabinet, &check.problem)?;
            }
            tx.set_meta(NAME, &check)
        })
    }

    fn compare_all(&self, provider: &dyn PaymentProvider, check: &mut PaymentCheck) -> Result<()> {
        let (fleet, mut after) = (self.db().read(|tx| Ok(Secret::load(tx)?.fleet_tag()))?, None);
        for _ in 0..MAX_PAGES {
            let page =
                provider.list(check.since_ms, after.as_deref()).map_err(|it| Error::unavailable(it.to_string()))?;
            let mut own = page.sessions.iter().filter(|session| session.origin.fleet == fleet);
            self.db().write(|tx| own.try_for_each(|session| check.compare(tx, self, session)))?;
            self.wake();
            after = page.next;
            if after.is_none() {
                return self.db().write(|tx| add_unlisted(tx, check));
            }
        }
        Err(Error::unavailable("the provider's list of payments does not end"))
    }
}

/// Adds the payments that the hub had before the check began, and that the provider has not listed.
fn add_unlisted(tx: &mut Tx, check: &mut PaymentCheck) -> Result<()> {
    let clauses = "k.created_ms >= $1 AND k.checked_ms < $2 AND k.games > 0
        AND EXISTS (SELECT 1 FROM payments p WHERE p.id = k.payment AND p.received_ms < $2)";
    for checkout in Checkout::select(tx, clauses, params![check.since_ms + SETTLES_WITHIN_MS, check.time_ms])? {
        let Checkout { cabinet, cabinet_id, amount, currency, payment, .. } = checkout;
        let (payment, kind) = (payment.unwrap_or_default(), DifferenceKind::UnknownToProvider);
        let found = Difference { payment, cabinet: cabinet_id, kind, amount, currency: currency.to_string() };
        check.add(tx, Some(cabinet), found, &currency.format(Amount(amount)))?;
    }
    Ok(())
}

/// The last comparison of the provider's payments with the ledgers.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetPaymentCheck {}

impl Operation for GetPaymentCheck {
    type Output = PaymentCheck;
    const ROUTE: Route = Route::get("/payment-check", Role::Manager);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<PaymentCheck> {
        by.require_whole_fleet("the check of the payments")?;
        PaymentCheck::load(tx)
    }
}

/// Starts a comparison of the provider's payments with the ledgers. It has ended when `due_ms` is above 0 again.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CheckPayments {}

impl Operation for CheckPayments {
    type Output = PaymentCheck;
    const ROUTE: Route = Route::post("/payment-check", Role::Manager);

    fn run(self, tx: &mut Tx, by: &Actor, hub: &Hub) -> Result<PaymentCheck> {
        by.require_whole_fleet("checking the payments")?;
        provider::load(tx, hub)?.ok_or_else(|| Error::conflict(message!("players-no-provider")))?;
        let check = PaymentCheck { due_ms: 0, ..PaymentCheck::load(tx)? };
        tx.set_meta(NAME, &check).map(|()| check)
    }
}
