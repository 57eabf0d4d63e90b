//! Stripe Checkout: the requests to its API, and its webhooks.

use std::collections::HashMap;
use std::sync::OnceLock;
use std::time::Duration;

use clawfleet_protocol::bytes::Hex;
use clawfleet_protocol::money::{Amount, Currency};
use hmac::{Hmac, KeyInit, Mac};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::Sha256;
use ureq::http::Request;

use super::stripe_amounts::{from_units, to_charge};
use super::{Order, Origin, PaymentProvider, ProviderError, RefundState, Session, SessionPage, SessionState};
use crate::{http_client, text};

pub const SERVER: &str = "https://api.stripe.com";
/// Every request names it, so an account's own version does not matter.
pub const API_VERSION: &str = "2026-12-16.endive";
const ANSWER_WITHIN: Duration = Duration::from_secs(10);
/// A page of 100 sessions with their charges takes about a tenth of this.
const MAX_ANSWER_BYTES: u64 = 16 << 20;
/// How far a webhook's timestamp may be from the hub's clock.
const TOLERANCE_S: u64 = 300;

/// An account at Stripe.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Stripe {
    pub server: String,
    pub key: String,
    pub webhook_secret: String,
    #[serde(skip)]
    agent: OnceLock<ureq::Agent>,
}

impl std::fmt::Debug for Stripe {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Stripe").field("server", &self.server).finish_non_exhaustive()
    }
}

#[derive(Deserialize)]
struct List<T> {
    data: Vec<T>,
    has_more: bool,
}

#[derive(Deserialize)]
struct CheckoutSession {
    id: String,
    status: Option<String>,
    payment_status: String,
    url: Option<String>,
    amount_total: Option<u64>,
    currency: Option<String>,
    client_reference_id: Option<String>,
    metadata: Option<HashMap<String, String>>,
    /// An id, or the whole payment where a request has asked for it.
    #[serde(default)]
    payment_intent: Value,
}

impl CheckoutSession {
    /// `None` for a session that no hub has made.
    fn read(self) -> Option<Session> {
        let (mut metadata, payment) = (self.metadata?, &self.payment_intent);
        let currency: Currency = self.currency?.to_ascii_uppercase().parse().ok()?;
        let state = match (self.status.as_deref(), self.payment_status.as_str(), payment["status"].as_str()) {
            (_, "paid", _) => SessionState::Paid {
                payment: payment.as_str().or(payment["id"].as_str())?.to_owned(),
                refunded: from_units(payment["latest_charge"]["amount_refunded"].as_u64().unwrap_or(0), currency)?,
            },
            (Some("open"), ..) => SessionState::Open { url: self.url? },
            (Some("expired"), ..) | (.., Some("canceled" | "requires_payment_method")) => SessionState::Closed,
            _ => SessionState::Confirming,
        };
        let origin = Origin {
            fleet: metadata.remove("clawfleet")?,
            reference: self.client_reference_id?,
            cabinet: metadata.remove("cabinet")?,
            epoch: metadata.get("epoch")?.parse().ok()?,
        };
        Some(Session { id: self.id, origin, state, amount: from_units(self.amount_total?, currency)?, currency })
    }

    fn read_own(self) -> Result<Session, ProviderError> {
        self.read().ok_or_else(|| ProviderError::Unavailable("its session lacks what the hub gave it".to_owned()))
    }
}

#[derive(Deserialize)]
struct Refund {
    status: Option<String>,
}

impl Refund {
    fn state(&self) -> RefundState {
        match self.status.as_deref() {
            Some("succeeded") => RefundState::Done,
            Some("failed" | "canceled") => RefundState::Failed,
            _ => RefundState::Pending,
        }
    }
}

impl Stripe {
    pub fn new(server: String, key: String, webhook_secret: String) -> Self {
        Self { server, key, webhook_secret, agent: OnceLock::new() }
    }

    /// A `POST` if it has an idempotency key, and otherwise a `GET`.
    fn call<T: DeserializeOwned>(
        &self,
        path: &str,
        fields: &[(&str, &str)],
        idempotency_key: Option<&str>,
    ) -> Result<T, ProviderError> {
        let (url, fields) =
            (format!("{}/v1/{path}", self.server), serde_urlencoded::to_string(fields).unwrap_or_default());
        let request = Request::builder()
            .header("authorization", format!("Bearer {}", self.key))
            .header("stripe-version", API_VERSION);
        let request = match idempotency_key {
            Some(key) => request
                .method("POST")
                .uri(url)
                .header("idempotency-key", key)
                .header("content-type", "application/x-www-form-urlencoded")
                .body(fields),
            None => request.uri(format!("{url}?{fields}")).body(String::new()),
        };
        let unavailable = |error: &dyn std::error::Error| ProviderError::Unavailable(text::detail(&error.to_string()));
        let agent = self.agent.get_or_init(|| http_client::agent(&self.server, ANSWER_WITHIN));
        let mut answer = agent.run(request.map_err(|it| unavailable(&it))?).map_err(|it| unavailable(&it))?;
        let body =
            answer.body_mut().with_config().limit(MAX_ANSWER_BYTES).read_to_vec().map_err(|it| unavailable(&it))?;
        if answer.status().is_success() {
            return serde_json::from_slice(&body).map_err(|it| unavailable(&it));
        }
        let error =
            serde_json::from_slice::<Value>(&body).unwrap_or_default().get("error").cloned().unwrap_or_default();
        let said = error["message"].as_str().unwrap_or_default().replace(&self.key, "the key");
        let said = text::detail(&format!("{} {said}", answer.status().as_u16()));
        Err(match answer.status().as_u16() {
            _ if error["code"] == "amount_too_small" => ProviderError::TooSmall,
            400..=404 => ProviderError::Refused(said),
            _ => ProviderError::Unavailable(said),
        })
    }

    /// Checks a webhook's `Stripe-Signature` header.
    pub fn verify(&self, header: &str, body: &[u8], now_ms: i64) -> Result<(), &'static str> {
        let fields = || header.split(',').take(16).filter_map(|field| field.trim().split_once('='));
        let (_, sent) = fields().find(|(name, _)| *name == "t").ok_or("Stripe-Signature is missing or malformed")?;
        let mac = Hmac::<Sha256>::new_from_slice(self.webhook_secret.as_bytes())
            .ok()
            .filter(|_| !self.webhook_secret.is_empty());
        let mac = mac
            .ok_or("the hub has no secret for Stripe's webhooks")?
            .chain_update(sent)
            .chain_update(".")
            .chain_update(body);
        let mut offered = fields().filter(|(name, _)| *name == "v1").filter_map(|(_, hex)| hex.parse::<Hex<32>>().ok());
        if !offered.any(|signature| mac.clone().verify_slice(&signature.0).is_ok()) {
            return Err("Stripe-Signature does not match the body and the hub's secret");
        }
        let is_recent = sent.parse::<i64>().is_ok_and(|sent| sent.abs_diff(now_ms / 1000) <= TOLERANCE_S);
        is_recent.then_some(()).ok_or("the time in Stripe-Signature is not within 5 minutes of the hub's clock")
    }

    /// The session that a webhook tells of. `None` for any other event.
    pub fn session_of_event(event: &Value) -> Option<Session> {
        let kind = event["type"].as_str()?.strip_prefix("checkout.session.")?;
        let session = CheckoutSession::deserialize(&event["data"]["object"]).ok()?.read()?;
        Some(if kind == "async_payment_failed" { Session { state: SessionState::Closed, ..session } } else { session })
    }
}

impl PaymentProvider for Stripe {
    fn is_test(&self) -> bool {
        self.key.contains("_test_")
    }

    fn can_charge(&self, amount: Amount, currency: Currency) -> bool {
        to_charge(amount, currency).is_some()
    }

    /// It names no payment method, so Checkout offers those that are switched on in the account's Dashboard.
    fn open(&self, order: &Order) -> Result<Session, ProviderError> {
        let Origin { fleet, reference, cabinet, epoch } = &order.origin;
        let units = to_charge(order.amount, order.currency).ok_or(ProviderError::TooSmall)?;
        let locale = match order.language.tag() {
            "zh-Hans" => "zh",
            "zh-Hant" => "zh-TW",
            _ => "auto",
        };
        let fields = [
            ("mode", "payment"),
            ("line_items[0][quantity]", "1"),
            ("line_items[0][price_data][currency]", &order.currency.code().to_ascii_lowercase()),
            ("line_items[0][price_data][unit_amount]", &units.to_string()),
            ("line_items[0][price_data][product_data][name]", &order.description),
            ("payment_intent_data[description]", &order.description),
            // The ledger must hold the very amount that the player was charged.
            ("adaptive_pricing[enabled]", "false"),
            ("payment_method_options[wechat_pay][client]", "web"),
            ("client_reference_id", reference),
            ("metadata[clawfleet]", fleet),
            ("metadata[cabinet]", cabinet),
            ("metadata[epoch]", &epoch.to_string()),
            ("success_url", &order.paid_url),
            ("cancel_url", &order.back_url),
            ("expires_at", &(order.expires_ms / 1000).to_string()),
            ("locale", locale),
        ];
        self.call::<CheckoutSession>("checkout/sessions", &fields, Some(&format!("checkout-{reference}")))?.read_own()
    }

    fn fetch(&self, session: &str) -> Result<Session, ProviderError> {
        let path =
            format!("checkout/sessions/{}", String::from_iter(form_urlencoded::byte_serialize(session.as_bytes())));
        self.call::<CheckoutSession>(&path, &[("expand[0]", "payment_intent")], None)?.read_own()
    }

    fn list(&self, since_ms: i64, after: Option<&str>) -> Result<SessionPage, ProviderError> {
        let (since, expand) = ((since_ms / 1000).to_string(), ("expand[0]", "data.payment_intent.latest_charge"));
        let mut fields = vec![("status", "complete"), ("created[gte]", &since), ("limit", "100"), expand];
        fields.extend(after.map(|after| ("starting_after", after)));
        let List::<CheckoutSession> { data, has_more } = self.call("checkout/sessions", &fields, None)?;
        let next = data.last().filter(|_| has_more).map(|last| last.id.clone());
        Ok(SessionPage { sessions: data.into_iter().filter_map(CheckoutSession::read).collect(), next })
    }

    /// Stripe never refunds more than it has charged, so even two requests at once give the money back once.
    fn refund(&self, payment: &str, attempt: u32) -> Result<RefundState, ProviderError> {
        let fields = [("payment_intent", payment)];
        let newest = self.call::<List<Refund>>("refunds", &fields, None)?.data.first().map(Refund::state);
        if let Some(state @ (RefundState::Pending | RefundState::Failed)) = newest {
            return Ok(state);
        }
        // Somebody may have refunded only a part, in the Dashboard.
        if newest.is_some() {
            let charges = self.call::<List<Value>>("charges", &fields, None)?.data;
            if charges.iter().any(|charge| charge["refunded"] == true) {
                return Ok(RefundState::Done);
            }
        }
        // Stripe repeats an error for a day if the key is the same.
        Ok(self.call::<Refund>("refunds", &fields, Some(&format!("refund-{payment}-{attempt}")))?.state())
    }
}
