//! The fleet's account at Stripe. Only an admin says which server the hub may call, and with which key.

use std::sync::Arc;

use clawfleet_language::{Message, message};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::alerts::{self, AlertKind};
use crate::payment_provider::stripe::{self, Stripe};
use crate::payment_provider::{PaymentProvider, ProviderError};
use crate::registry::preferences::Preferences;
use crate::store::db::Tx;
use crate::{Actor, Done, Error, Hub, Operation, Result, Role, Route, params, text};

/// Where Stripe sends its webhooks.
pub const STRIPE_WEBHOOK: &str = "/api/v1/webhooks/stripe";
const ACCOUNT: &str = "stripe";
const IS_PAUSED: &str = "checkouts_paused";
const PROBLEM: &str = "checkout_problem";

pub(super) fn stripe(tx: &mut Tx) -> Result<Option<Stripe>> {
    tx.meta(ACCOUNT)
}

pub(super) fn load(tx: &mut Tx, hub: &Hub) -> Result<Option<Arc<dyn PaymentProvider>>> {
    let stripe = stripe(tx)?.map(|stripe| Arc::new(stripe) as Arc<dyn PaymentProvider>);
    Ok(hub.own_payment_provider().or(stripe))
}

/// The provider, unless new purchases are paused.
pub(super) fn selling(tx: &mut Tx, hub: &Hub) -> Result<Option<Arc<dyn PaymentProvider>>> {
    if tx.meta(IS_PAUSED)? == Some(true) { Ok(None) } else { load(tx, hub) }
}

/// Keeps why the last player could not be sent to the provider, for the admin to read.
pub(super) fn note_outcome(tx: &mut Tx, error: Option<&ProviderError>) -> Result<()> {
    tx.set_meta(PROBLEM, &error.map(ToString::to_string).unwrap_or_default())
}

/// Tells the office that the provider does not serve the hub. A cabinet gets one such alert in a day at most.
pub(super) fn alert(tx: &mut Tx, cabinet: i64, why: &str) -> Result<()> {
    let subject = format!("provider {}", jiff::Timestamp::from_millisecond(tx.now).unwrap_or_default().strftime("%F"));
    let cause = message!("players-provider-does-not-work", why = Message::untranslated(why));
    alerts::open_once(tx, cabinet, AlertKind::PaymentProblem, &subject, &cause)
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct StripeAccount {
    pub is_set_up: bool,
    pub server: String,
    /// Its key is a test key, so anybody can get games with Stripe's test cards.
    pub is_test: bool,
    pub is_paused: bool,
    pub has_webhook_secret: bool,
    /// The address to give Stripe for its webhooks.
    pub webhook_url: String,
    /// Why the last player could not be sent to Stripe. It is empty if they could.
    pub problem: String,
    /// Purchases that are still open, or have yet to be credited or refunded.
    pub unsettled: u64,
}

/// How the hub stands with Stripe. It shows no secret.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetStripe {}

impl Operation for GetStripe {
    type Output = StripeAccount;
    const ROUTE: Route = Route::get("/stripe", Role::Admin);

    fn run(self, tx: &mut Tx, _: &Actor, _: &Hub) -> Result<StripeAccount> {
        let found = stripe(tx)?;
        let (is_set_up, account) = (found.is_some(), found.unwrap_or_default());
        Ok(StripeAccount {
            is_set_up,
            is_test: account.is_test(),
            is_paused: tx.meta(IS_PAUSED)?.unwrap_or(false),
            has_webhook_secret: !account.webhook_secret.is_empty(),
            server: account.server,
            webhook_url: Preferences::load(tx)?.public_url + STRIPE_WEBHOOK,
            problem: tx.meta(PROBLEM)?.unwrap_or_default(),
            unsettled: tx.one("SELECT COUNT(*) FROM checkouts WHERE due_ms IS NOT NULL", params![])?,
        })
    }
}

/// Lets players pay through Stripe Checkout, or changes how. A field that is left out stays as it is.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SetStripe {
    /// A secret key or a restricted key. The hub tries it before it keeps it.
    pub key: Option<String>,
    /// A relay to use instead of Stripe's own API. It belongs to `key`: a key with no server goes to Stripe itself.
    pub server: Option<String>,
    /// The signing secret of the webhook's endpoint.
    pub webhook_secret: Option<String>,
    /// Players are offered no payment. Those that have begun are still credited or refunded.
    pub paused: Option<bool>,
}

impl Operation for SetStripe {
    type Output = StripeAccount;
    const ROUTE: Route = Route::post("/stripe", Role::Admin);
    const UNAUDITED: &[&str] = &["key", "webhook_secret"];

    fn prepare(&mut self) -> Result<()> {
        let checked = |field, secret: &Option<String>, prefixes: &[&str], rule: Message| {
            let is_fit = |secret: &str| {
                let is_plain = secret.len() <= 256 && secret.bytes().all(|byte| byte.is_ascii_graphic());
                is_plain
                    && prefixes.iter().any(|prefix| secret.strip_prefix(prefix).is_some_and(|rest| rest.len() >= 8))
            };
            match secret.as_deref().map(str::trim) {
                Some(secret) if !is_fit(secret) => Err(Error::invalid(field, rule)),
                secret => Ok(secret.map(str::to_owned)),
            }
        };
        self.webhook_secret =
            checked("webhook_secret", &self.webhook_secret, &["whsec_"], message!("players-write-webhook-secret"))?;
        self.key = checked("key", &self.key, &["sk_", "rk_"], message!("players-write-stripe-key"))?;
        let Some(key) = self.key.clone() else {
            // A stored key is never handed to another server.
            return self
                .server
                .as_ref()
                .map_or(Ok(()), |_| Err(Error::invalid("key", message!("players-write-stripe-key"))));
        };
        let server = self.server.insert(text::origin("server", self.server.as_deref().unwrap_or(stripe::SERVER))?);
        let tried = Stripe::new(server.clone(), key, String::new()).list(jiff::Timestamp::now().as_millisecond(), None);
        let failed =
            |why: ProviderError| message!("players-key-does-not-work", why = Message::untranslated(why.to_string()));
        tried.map(drop).map_err(|why| Error::invalid("key", failed(why)))
    }

    fn run(self, tx: &mut Tx, by: &Actor, hub: &Hub) -> Result<StripeAccount> {
        if Preferences::load(tx)?.public_url.is_empty() {
            return Err(Error::conflict(message!("players-needs-public-url").for_programs(
                "Stripe must know where to send players back; first run `clawfleet preferences --public-url URL`",
            )));
        }
        let old = stripe(tx)?.unwrap_or_default();
        let (server, key) = self.server.zip(self.key).unwrap_or((old.server, old.key));
        if key.is_empty() {
            return Err(Error::invalid("key", message!("players-write-stripe-key")));
        }
        tx.set_meta(ACCOUNT, &Stripe::new(server, key, self.webhook_secret.unwrap_or(old.webhook_secret)))?;
        self.paused.map(|paused| tx.set_meta(IS_PAUSED, &paused)).transpose()?;
        note_outcome(tx, None)?;
        // What failed with the old key may work now.
        tx.queue("UPDATE checkouts SET due_ms = 0 WHERE due_ms IS NOT NULL AND failures > 0", params![])?;
        GetStripe {}.run(tx, by, hub)
    }
}

/// Forgets the account at Stripe. It is refused while the hub may still have to credit or refund a payment.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RemoveStripe {}

impl Operation for RemoveStripe {
    type Output = Done;
    const ROUTE: Route = Route::delete("/stripe", Role::Admin);

    fn run(self, tx: &mut Tx, by: &Actor, hub: &Hub) -> Result<Done> {
        match (GetStripe {}).run(tx, by, hub)?.unsettled {
            0 => tx
                .queue("DELETE FROM meta WHERE name IN ($1, $2, $3)", params![ACCOUNT, IS_PAUSED, PROBLEM])
                .map(|()| Done {}),
            count => Err(Error::conflict(message!("players-purchases-are-unsettled", count))),
        }
    }
}
