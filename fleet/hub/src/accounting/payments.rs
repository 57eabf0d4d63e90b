//! Phone payments. A provider's webhook becomes one `pay` command, whose id is made from the payment's, so the hub,
//! the cabinet and the ledger all know a repeat when they see one.

use clawfleet_language::{Message, message, terms};
use clawfleet_protocol::money::{Amount, Currency};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::auth::scope;
use crate::registry::cabinets;
use crate::request::operation::page;
use crate::store::db::{Tx, Word, from_row};
use crate::{Actor, Error, Hub, Operation, Result, Role, Route, params, text};

pub(crate) const ID_PREFIX: &str = "pay:";
pub(crate) const MAX_ID_CHARS: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PaymentState {
    /// The hub turned it down at once, and never sent it. Do not charge the player.
    Refused,
    Pending,
    Credited,
    /// The ledger proves that it was not credited.
    RefundDue,
    Refunded,
    /// The cabinet began a new epoch before it answered, so nothing can be proved.
    Review,
}

/// How far the provider is with a refund that the hub makes through it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ProviderRefund {
    #[default]
    NotAsked,
    /// A manager has asked for it, and the hub is about to tell the provider.
    Asked,
    UnderWay,
    /// The provider has not taken it. The hub asks again until the payment is marked as refunded.
    Refused,
    /// The player's bank has turned it down.
    Failed,
    Done,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Payment {
    pub number: i64,
    /// The provider's.
    pub id: String,
    pub cabinet: String,
    /// In minor units.
    pub amount: u64,
    pub currency: String,
    pub received_ms: i64,
    pub state: PaymentState,
    /// Why it was not credited.
    pub reason: String,
    /// `reason` as a code and its values.
    #[serde(default)]
    pub cause: Option<Message>,
    /// The player paid from a sticker's page, so the hub refunds it by itself when a refund is due.
    #[serde(default)]
    pub is_from_checkout: bool,
    #[serde(default)]
    pub provider_refund: ProviderRefund,
}

impl Payment {
    /// Whether the money is going back through the provider, so that nobody may repay it in another way.
    pub fn is_being_refunded(&self) -> bool {
        match self.provider_refund {
            ProviderRefund::NotAsked => self.is_from_checkout && self.state == PaymentState::RefundDue,
            refund => matches!(refund, ProviderRefund::Asked | ProviderRefund::UnderWay),
        }
    }
}

/// The state follows from the command's, so the two cannot disagree.
const SELECT: &str = "SELECT * FROM (
    SELECT p.number, p.id, c.id AS cabinet, p.amount, p.currency, p.received_ms,
        CASE WHEN p.refunded_by IS NOT NULL THEN 'refunded' WHEN m.state IS NULL THEN p.unsent_state
            WHEN m.state = 'done' THEN 'credited' WHEN m.state IN ('refused', 'cancelled') THEN 'refund_due'
            WHEN m.state IN ('held', 'dropped') THEN 'review' ELSE 'pending' END AS state,
        COALESCE(m.refusal, p.refusal) AS reason, COALESCE(m.cause, p.cause) AS cause, p.cabinet AS cabinet_number,
        p.unsent_state <> 'refused' AS is_from_checkout, p.provider_refund
    FROM payments p JOIN cabinets c ON c.number = p.cabinet
    LEFT JOIN commands m ON m.cabinet = p.cabinet AND m.id = 'pay:' || p.id
) c";

from_row!(Payment {
    number,
    id,
    cabinet,
    amount,
    currency,
    received_ms,
    state: word,
    reason,
    cause: json,
    is_from_checkout,
    provider_refund: word
});

fn visibility_condition() -> String {
    scope::sees("c.cabinet_number", "c.received_ms")
}

pub(crate) fn find(tx: &mut Tx, by: &Actor, id: &str) -> Result<Payment> {
    let found =
        tx.optional(&format!("{SELECT} WHERE {} AND c.id = $3", visibility_condition()), by.seeing(params![id]))?;
    found.ok_or_else(|| Error::not_found(message!("hub-there-no-payment-id", id = text::detail(id))))
}

/// Phone payments, newest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListPayments {
    pub cabinet: Option<String>,
    pub state: Option<PaymentState>,
    /// Only those with a lower number.
    pub before: Option<i64>,
    pub limit: Option<u32>,
}

impl Operation for ListPayments {
    type Output = Vec<Payment>;
    const ROUTE: Route = Route::get("/payments", Role::Viewer).and_for(&[Role::Owner]);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Self::Output> {
        let cabinet = cabinets::narrow(tx, by, self.cabinet.as_deref())?;
        let sql = format!(
            "{SELECT} WHERE {} AND ($3 IS NULL OR c.cabinet_number = $3) AND ($4 IS NULL OR c.state = $4) AND c.number < $5
             ORDER BY c.number DESC LIMIT $6",
            visibility_condition()
        );
        let (before, limit) = (self.before.unwrap_or(i64::MAX), page(self.limit)?);
        tx.all(&sql, by.seeing(params![cabinet, self.state.map(Word), before, limit]))
    }
}

/// One payment, by the provider's id.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetPayment {
    pub id: String,
}

impl Operation for GetPayment {
    type Output = Payment;
    const ROUTE: Route = Route::get("/payments/{id}", Role::Viewer).and_for(&[Role::Owner]);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Payment> {
        find(tx, by, &self.id)
    }
}

/// Records that the player is given the money back. This moves no money. It is refused while the provider refunds it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MarkRefunded {
    pub id: String,
}

impl Operation for MarkRefunded {
    type Output = Payment;
    const ROUTE: Route = Route::post("/payments/{id}/refunded", Role::Manager);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Payment> {
        let payment = find(tx, by, &self.id)?;
        if payment.is_being_refunded() {
            return Err(Error::conflict(message!("players-refund-is-under-way", id = self.id)));
        }
        give_up(tx, &payment)?;
        tx.execute("UPDATE payments SET refunded_by = $2 WHERE id = $1", params![self.id, by.name])?;
        find(tx, by, &self.id)
    }
}

/// Makes sure that a payment is not sent to its cabinet again, so that it can be refunded.
pub(crate) fn give_up(tx: &mut Tx, Payment { id, state, .. }: &Payment) -> Result<()> {
    if !matches!(state, PaymentState::RefundDue | PaymentState::Review) {
        let state = terms::name("payment-state", &text::word(state));
        return Err(Error::conflict(message!("hub-payment-id-state-no", id, state)));
    }
    let sql = "UPDATE commands SET state = 'dropped'
               WHERE state = 'held' AND id = $2 AND cabinet = (SELECT cabinet FROM payments WHERE id = $1)";
    tx.queue(sql, params![id, format!("{ID_PREFIX}{id}")])
}

/// Notes a payment's entry in the ledger. It also brings back a payment that a restored hub has forgotten.
pub(crate) fn note_entry(tx: &mut Tx, cabinet: i64, command: &str, amount: Amount, currency: Currency) -> Result<()> {
    let Some(id) = command.strip_prefix(ID_PREFIX).filter(|id| id.chars().count() <= MAX_ID_CHARS) else {
        return Ok(());
    };
    tx.queue(
        "INSERT INTO payments (id, cabinet, amount, currency, received_ms, booked) VALUES ($1, $2, $3, $4, $5, $3) ON CONFLICT (id) DO UPDATE SET booked = $3 WHERE payments.cabinet = $2",
        params![id, cabinet, amount, currency, tx.now],
    )
}
