//! Phone payments. A provider's webhook becomes one `pay` command, whose id is made from the payment's, so the hub,
//! the cabinet and the ledger all know a repeat when they see one.

use clawfleet_protocol::message::Action;
use clawfleet_protocol::money::{Amount, Currency};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::cabinets::{self, Known, Sums};
use crate::commands::{self, Order};
use crate::db::{FromRow, Json, Row, Tx, Word};
use crate::operation::page;
pub use crate::seal::Seal;
use crate::seal::{check_secret, new_secret};
use crate::{Actor, Error, ErrorKind, Hub, Operation, Result, Role, Route, audit, backup, names, params, scope, text};

const AUTHOR: &str = "payments";
const ID_PREFIX: &str = "pay:";
const MAX_ID_CHARS: usize = 100;
/// The player is standing there, and will not be for long.
const LASTS_S: u32 = 60;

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
}

/// The state follows from the command's, so the two cannot disagree.
const SELECT: &str = "SELECT * FROM (
    SELECT p.number, p.id, c.id AS cabinet, p.amount, p.currency, p.received_ms,
        CASE WHEN p.refunded_by IS NOT NULL THEN 'refunded' WHEN m.state IS NULL THEN 'refused'
            WHEN m.state = 'done' THEN 'credited' WHEN m.state IN ('refused', 'cancelled') THEN 'refund_due'
            WHEN m.state IN ('held', 'dropped') THEN 'review' ELSE 'pending' END AS state,
        COALESCE(m.refusal, p.refusal) AS reason, p.cabinet AS cabinet_number
    FROM payments p JOIN cabinets c ON c.number = p.cabinet
    LEFT JOIN commands m ON m.cabinet = p.cabinet AND m.id = 'pay:' || p.id
) c";

impl FromRow for Payment {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (number, id, cabinet, amount, currency, received_ms, Word(state), reason) = FromRow::from_row(row)?;
        Ok(Self { number, id, cabinet, amount, currency, received_ms, state, reason })
    }
}

fn in_sight() -> String {
    scope::sees("c.cabinet_number", "c.received_ms")
}

fn find(tx: &mut Tx, by: &Actor, id: &str) -> Result<Payment> {
    let found = tx.optional(&format!("{SELECT} WHERE {} AND c.id = $3", in_sight()), by.seeing(params![id]))?;
    found.ok_or_else(|| Error::not_found(format!("there is no payment {:?}", text::detail(id))))
}

/// The body of the webhook. Other fields are ignored.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PaymentNotice {
    /// The provider's, of up to 100 characters. The same id is the same payment.
    pub id: String,
    pub cabinet: String,
    /// In minor units.
    pub amount: u64,
    /// It must be the cabinet's. Letter case does not count.
    pub currency: String,
}

impl Hub {
    /// Takes a payment's webhook. A repeat changes nothing, and gets the payment as it stands now. This blocks.
    pub fn take_payment(&self, seal: Seal, body: &[u8]) -> Result<Payment> {
        // Strangers must not get as far as the lock on writing.
        self.db().read(|tx| seal.verify(tx, body))?;
        let notice: PaymentNotice = crate::api::read_json(body)?;
        self.db().write(|tx| notice.take(tx, self)).inspect(|_| self.wake())
    }
}

impl PaymentNotice {
    fn take(&self, tx: &mut Tx, hub: &Hub) -> Result<Payment> {
        if text::line("id", &self.id)? != self.id || !(1..=MAX_ID_CHARS).contains(&self.id.chars().count()) {
            return Err(Error::invalid(
                "id",
                format!("id needs 1 to {MAX_ID_CHARS} characters, and no space at an end"),
            ));
        }
        let currency: Currency =
            self.currency.to_ascii_uppercase().parse().map_err(|message| Error::invalid("currency", message))?;
        let (hub_itself, action) = (Actor::hub(), Action::Pay { amount: Amount(self.amount), currency });
        action.check().map_err(|message| Error::invalid("amount", message))?;
        // A sticker or a provider may still have the id that the cabinet had before it was renamed.
        let renamed = cabinets::rename::present_id(tx, &self.cabinet)?;
        let cabinet = names::cabinet_id(tx, renamed.as_ref().map_or(self.cabinet.as_str(), |id| id.as_str()))?;
        match find(tx, &hub_itself, &self.id) {
            Ok(earlier)
                if (&earlier.cabinet, earlier.amount, &*earlier.currency)
                    == (&cabinet, self.amount, currency.code()) =>
            {
                return Ok(earlier);
            }
            Ok(_) => return Err(Error::conflict(format!("the id {:?} has been used for another payment", self.id))),
            Err(error) if error.kind == ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
        let known = cabinets::find(tx, &hub_itself, &cabinet)?;
        let ready = readiness(hub, &known, currency);
        let (is_ready, may_be_credited) = (ready.is_ok(), may_have_forgotten(tx, &known)?);
        let obstacle = ready.err().map(|error| error.message).unwrap_or_default();
        let refusal = match commands::address(tx, &known, &action) {
            _ if !is_ready && !may_be_credited => obstacle,
            Ok(epoch) => {
                let (cabinet, id) = (known.number, format!("{ID_PREFIX}{}", self.id));
                let order =
                    Order { cabinet, epoch, id: &id, action: &action, author: AUTHOR, reason: "", lasts_s: LASTS_S };
                if is_ready {
                    order.place(tx)?
                } else {
                    order.place_cancelling(tx, &obstacle)?
                }
                String::new()
            }
            Err(error) if error.kind == ErrorKind::Conflict => error.message,
            Err(error) => return Err(error),
        };
        tx.execute(
            "INSERT INTO payments (id, cabinet, amount, currency, received_ms, refusal) VALUES ($1, $2, $3, $4, $5, $6)",
            params![self.id, known.number, self.amount, currency, tx.now, refusal],
        )?;
        audit::record(tx, AUTHOR, "take_payment", &json!(self))?;
        find(tx, &hub_itself, &self.id)
    }
}

/// Whether the hub was restored from a backup, and has had no entry of this cabinet from after that. The cabinet may
/// then have credited payments that the hub does not know, so only its ledger can refuse one.
fn may_have_forgotten(tx: &mut Tx, cabinet: &Known) -> Result<bool> {
    let Some(restored_ms) = tx.meta::<Option<i64>>(backup::RESTORED_MS)?.flatten() else { return Ok(false) };
    let Json::<Sums>(sums) = tx.one("SELECT sums FROM cabinets WHERE number = $1", params![cabinet.number])?;
    Ok(!cabinet.revoked && sums.tally.last_ms <= restored_ms)
}

fn readiness(hub: &Hub, cabinet: &Known, currency: Currency) -> Result<()> {
    let fault = cabinet.troubles.iter().find(|trouble| cabinets::is_fault(trouble));
    let why = match (cabinet.state.as_deref(), fault, cabinet.currency) {
        _ if !cabinet.online || !hub.is_connected() => "is offline".to_owned(),
        (_, Some(fault), _) => format!("is out of service: {fault}"),
        (Some("fault" | "stopped"), ..) => "is out of service".to_owned(),
        (Some("service"), ..) => "is being serviced".to_owned(),
        (.., Some(its)) if its != currency => format!("takes {its}, not {currency}"),
        _ => return Ok(()),
    };
    Err(Error::conflict(format!("{} {why}", cabinet.id)))
}

/// Brings back a payment that the ledger has, and a restored hub has not.
pub(crate) fn recover(tx: &mut Tx, cabinet: i64, command: &str, amount: Amount, currency: Currency) -> Result<()> {
    let Some(id) = command.strip_prefix(ID_PREFIX).filter(|id| id.chars().count() <= MAX_ID_CHARS) else {
        return Ok(());
    };
    tx.queue(
        "INSERT INTO payments (id, cabinet, amount, currency, received_ms) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING",
        params![id, cabinet, amount, currency, tx.now],
    )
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
    const ROUTE: Route = Route::get("/payments", Role::Viewer);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Self::Output> {
        let cabinet = cabinets::narrow(tx, by, self.cabinet.as_deref())?;
        let sql = format!(
            "{SELECT} WHERE {} AND ($3 IS NULL OR c.cabinet_number = $3) AND ($4 IS NULL OR c.state = $4) AND c.number < $5
             ORDER BY c.number DESC LIMIT $6",
            in_sight()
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
    const ROUTE: Route = Route::get("/payments/{id}", Role::Viewer);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Payment> {
        find(tx, by, &self.id)
    }
}

/// Records that the provider has given the money back. The hub itself moves no money.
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
        if !matches!(payment.state, PaymentState::RefundDue | PaymentState::Review) {
            return Err(Error::conflict(format!(
                "payment {:?} is {}; no refund is due",
                self.id,
                json!(payment.state)
            )));
        }
        tx.execute("UPDATE payments SET refunded_by = $2 WHERE id = $1", params![self.id, by.name])?;
        let sql = "UPDATE commands SET state = 'dropped' WHERE state = 'held' AND id = $2
                   AND cabinet = (SELECT cabinet FROM payments WHERE id = $1)";
        tx.execute(sql, params![self.id, format!("{ID_PREFIX}{}", self.id)])?;
        find(tx, by, &self.id)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PaymentSecret {
    /// Shown this once.
    pub secret: String,
}

/// Makes the secret that the provider signs its webhooks with. The one before it stops working, unless it is kept
/// for the time that it takes to tell the provider.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewPaymentSecret {
    #[serde(default)]
    pub keep_previous: bool,
    /// A secret that the provider has issued, to use in place of a new one.
    #[serde(default)]
    pub secret: Option<String>,
}

impl Operation for NewPaymentSecret {
    type Output = PaymentSecret;
    const ROUTE: Route = Route::post("/payment-secret", Role::Admin);
    const UNAUDITED: &[&str] = &["secret"];

    fn run(self, tx: &mut Tx, _: &Actor, _: &Hub) -> Result<PaymentSecret> {
        let secret = self.secret.as_deref().map_or_else(new_secret, check_secret)?;
        let mut secrets = tx.meta::<Vec<String>>("payment_secrets")?.unwrap_or_default();
        // If this request is sent twice, the secret before it must still be the one that is kept.
        secrets.retain(|earlier| *earlier != secret);
        secrets.truncate(usize::from(self.keep_previous));
        secrets.insert(0, secret.clone());
        tx.set_meta("payment_secrets", &secrets).map(|()| PaymentSecret { secret })
    }
}
