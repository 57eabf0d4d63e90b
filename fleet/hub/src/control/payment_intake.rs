//! Taking a provider's payment, and turning it into a command that gives credit.

use clawfleet_language::{Message, message, terms};
use clawfleet_protocol::message::Action;
use clawfleet_protocol::money::{Amount, Currency};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::commands::{self, Order};
use crate::accounting::payments::{ID_PREFIX, MAX_ID_CHARS, Payment, find};
use crate::registry::cabinets::CabinetMode;
use crate::registry::cabinets::{self, CabinetRecord};
use crate::registry::rename;
use crate::registry::sums::Sums;
use crate::request::audit;
use crate::store::backup::RESTORED_MS;
use crate::store::db::{Json, Tx};
use crate::store::names;
use crate::webhook_signature::{WebhookSignature, check_secret, new_secret};
use crate::{Actor, Error, ErrorKind, Hub, Operation, Result, Role, Route, json, params, text};

pub(crate) const AUTHOR: &str = "payments";
/// The player is standing there, and will not be for long.
const LASTS_S: u32 = 60;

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
    pub fn take_payment(&self, seal: WebhookSignature, body: &[u8]) -> Result<Payment> {
        // Strangers must not get as far as the lock on writing.
        let secrets: Option<Vec<String>> = self.db().read(|tx| tx.meta("payment_secrets"))?;
        seal.verify(&secrets.unwrap_or_default(), self.db().now(), body)?;
        let notice: PaymentNotice = json::read_json(body)?;
        self.db().write(|tx| notice.take(tx, self, None, false)).inspect(|_| self.wake())
    }
}

impl PaymentNotice {
    /// With an `objection`, the payment is not credited. If it `is_doubtful`, it may have been credited before the hub
    /// was restored, so only the cabinet's ledger can refuse it.
    pub(crate) fn take(
        &self,
        tx: &mut Tx,
        hub: &Hub,
        objection: Option<Message>,
        is_doubtful: bool,
    ) -> Result<Payment> {
        if text::line("id", &self.id)? != self.id || !(1..=MAX_ID_CHARS).contains(&self.id.chars().count()) {
            return Err(Error::invalid(
                "id",
                Message::untranslated(format!("id needs 1 to {MAX_ID_CHARS} characters, and no space at an end")),
            ));
        }
        let currency: Currency = self
            .currency
            .to_ascii_uppercase()
            .parse()
            .map_err(|message| Error::invalid("currency", Message::untranslated(message)))?;
        let (hub_itself, action) = (Actor::hub(), Action::Pay { amount: Amount(self.amount), currency });
        action.check().map_err(|message| Error::invalid("amount", Message::untranslated(message)))?;
        // A sticker or a provider may still have the id that the cabinet had before it was renamed.
        let renamed = rename::present_id(tx, &self.cabinet)?;
        let cabinet = names::cabinet_id(tx, renamed.as_ref().map_or(self.cabinet.as_str(), |id| id.as_str()))?;
        match find(tx, &hub_itself, &self.id) {
            Ok(earlier)
                if (&earlier.cabinet, earlier.amount, &*earlier.currency)
                    == (&cabinet, self.amount, currency.code()) =>
            {
                return Ok(earlier);
            }
            Ok(_) => {
                return Err(Error::conflict(Message::untranslated(format!(
                    "the id {:?} has been used for another payment",
                    self.id
                ))));
            }
            Err(error) if error.kind == ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
        let known = cabinets::find(tx, &hub_itself, &cabinet)?;
        let obstacle = objection.or_else(|| obstacle(hub, &known, currency));
        let may_be_credited = is_doubtful || may_have_forgotten(tx, &known)?;
        let cause = match commands::address(tx, &known, &action) {
            _ if obstacle.is_some() && !may_be_credited => obstacle,
            Ok(epoch) => {
                let (cabinet, id) = (known.number, format!("{ID_PREFIX}{}", self.id));
                let order =
                    Order { cabinet, epoch, id: &id, action: &action, author: AUTHOR, reason: "", lasts_s: LASTS_S };
                match obstacle {
                    Some(obstacle) => order.place_cancelling(tx, &obstacle)?,
                    None => order.place(tx)?,
                }
                None
            }
            Err(error) if error.kind == ErrorKind::Conflict => Some(error.to_message()),
            Err(error) => return Err(error),
        };
        let refusal = cause.as_ref().map(Message::to_string).unwrap_or_default();
        let row = params![self.id, known.number, self.amount, currency, tx.now, refusal, Json(cause)];
        tx.insert("payments (id, cabinet, amount, currency, received_ms, refusal, cause)", vec![row], "")?;
        audit::record(tx, AUTHOR, "take_payment", &json!(self))?;
        find(tx, &hub_itself, &self.id)
    }
}

/// Whether the hub was restored from a backup, and has had no entry of this cabinet from after that. The cabinet may
/// then have credited payments that the hub does not know, so only its ledger can refuse one.
fn may_have_forgotten(tx: &mut Tx, cabinet: &CabinetRecord) -> Result<bool> {
    let Some(restored_ms) = tx.meta::<Option<i64>>(RESTORED_MS)?.flatten() else { return Ok(false) };
    let Json::<Sums>(sums) = tx.one("SELECT sums FROM cabinets WHERE number = $1", params![cabinet.number])?;
    Ok(!cabinet.revoked && sums.tally.last_ms <= restored_ms)
}

/// Why the cabinet cannot take a payment now.
pub(crate) fn obstacle(hub: &Hub, cabinet: &CabinetRecord, currency: Currency) -> Option<Message> {
    let (id, fault) = (&cabinet.id, cabinet.troubles.iter().find(|trouble| cabinets::is_fault(trouble)));
    Some(match (cabinet.state.as_deref(), fault, cabinet.currency) {
        _ if cabinet.mode == CabinetMode::HandRead => message!("hub-id-is-read-by-hand", id),
        _ if !cabinet.online || !hub.is_connected() => message!("hub-id-is-offline", id),
        (_, Some(fault), _) => message!("hub-id-out-service-fault", id, fault = terms::trouble(fault)),
        (Some("fault" | "stopped"), ..) => message!("hub-id-out-service", id),
        (Some("service"), ..) => message!("hub-id-being-serviced", id),
        (.., Some(its)) if its != currency => message!("hub-id-takes-not-currency", id, its, currency),
        _ => return None,
    })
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
