//! A stand-in for Stripe on loopback: the few routes that the hub uses, a payment page, and signed webhooks.
//!
//! As Stripe does, it repeats its answer for an idempotency key, and refunds no charge twice.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};

use clawfleet_hub::players::SetStripe;
use clawfleet_protocol::bytes::Hex;
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug)]
pub enum StripeFault {
    /// It does nothing, and answers with this status and this error code.
    Refuse(u16, &'static str),
    /// It acts, and closes the connection with no answer.
    LoseAnswer,
}

#[derive(Clone, Debug)]
pub struct StripeStandIn {
    pub url: String,
    account: Arc<Mutex<Account>>,
}

#[derive(Debug, Default)]
pub struct Account {
    /// Oldest first, with each one's payment and charge in it.
    pub sessions: Vec<Value>,
    pub refunds: Vec<Value>,
    /// Each request to the API, with its answer.
    pub requests: Vec<Value>,
    /// What happens to the next `POST`s.
    pub faults: VecDeque<StripeFault>,
    /// The status of new refunds, if it is not `succeeded`.
    pub refund_status: Option<&'static str>,
    pub is_key_revoked: bool,
    answers: HashMap<String, (u16, Value)>,
}

type Fields = BTreeMap<String, String>;

fn error(status: u16, code: &str) -> (u16, Value) {
    (status, json!({"error": {"type": "invalid_request_error", "code": code, "message": code.replace('_', " ")}}))
}

impl StripeStandIn {
    pub const KEY: &str = "sk_test_stand_in_key";
    pub const WEBHOOK_SECRET: &str = "whsec_stand_in_secret";

    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let stand_in = Self { url: format!("http://{}", listener.local_addr().unwrap()), account: Arc::default() };
        let served = stand_in.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let served = served.clone();
                std::thread::spawn(move || served.serve(&stream));
            }
        });
        stand_in
    }

    /// What connects a hub to it.
    pub fn set_up(&self) -> SetStripe {
        let [key, server, webhook_secret] = [Self::KEY, &self.url, Self::WEBHOOK_SECRET].map(|it| Some(it.to_owned()));
        SetStripe { key, server, webhook_secret, paused: None }
    }

    pub fn account(&self) -> MutexGuard<'_, Account> {
        self.account.lock().unwrap()
    }

    /// Does to a session what a player or their bank would: `completed`, `completed_unpaid`, `async_payment_succeeded`,
    /// `async_payment_failed` or `expired`. `page` is the session's address. Returns the body of the webhook.
    pub fn finish(&self, page: &str, how: &str) -> String {
        let (id, mut account) = (page.rsplit('/').next().unwrap(), self.account());
        let session = account.sessions.iter_mut().find(|session| session["id"] == id).unwrap();
        let (status, payment_status, intent_status) = match how {
            "completed" | "async_payment_succeeded" => ("complete", "paid", Some("succeeded")),
            "completed_unpaid" => ("complete", "unpaid", Some("processing")),
            "async_payment_failed" => ("complete", "unpaid", Some("requires_payment_method")),
            "expired" => ("expired", "unpaid", None),
            _ => panic!("{how}"),
        };
        (session["status"], session["payment_status"], session["url"]) =
            (json!(status), json!(payment_status), Value::Null);
        let charge = json!({"amount_refunded": 0, "refunded": false});
        session["payment_intent"] = json!(
            intent_status
                .map(|status| json!({"id": id.replace("cs_", "pi_"), "status": status, "latest_charge": charge}))
        );
        let kind = format!("checkout.session.{}", how.trim_end_matches("_unpaid"));
        json!({"id": "evt_1", "object": "event", "type": kind, "data": {"object": expanded(session, "")}}).to_string()
    }

    /// The `Stripe-Signature` header for a webhook that is sent at this time.
    pub fn signature(body: &str, time_ms: i64) -> String {
        let mac = Hmac::<sha2::Sha256>::new_from_slice(Self::WEBHOOK_SECRET.as_bytes()).unwrap();
        let mac = mac.chain_update(format!("{}.{body}", time_ms / 1000));
        format!("t={},v1={}", time_ms / 1000, Hex::<32>(mac.finalize().into_bytes().into()))
    }

    /// A client that is killed may leave a request unfinished.
    fn serve(&self, mut stream: &TcpStream) -> Option<()> {
        let mut reader = BufReader::new(stream);
        let mut head = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let line = head.next()?;
        let headers: Fields = head
            .filter_map(|line| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned())))
            .collect();
        let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
        reader.read_exact(&mut body).ok()?;
        let (method, target) = line.strip_suffix(" HTTP/1.1")?.split_once(' ')?;
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let fields =
            form_urlencoded::parse(if method == "GET" { query.as_bytes() } else { &body }).into_owned().collect();
        let (status, header, body) = match path.strip_prefix("/pay/") {
            Some(_) if method == "GET" => {
                let page =
                    "<link rel=icon href=data:,><form method=post><button id=pay>Pay at the stand-in</button></form>";
                (200, "content-type: text/html".to_owned(), page.to_owned())
            }
            Some(_) => {
                let event: Value = serde_json::from_str(&self.finish(path, "completed")).unwrap();
                (303, format!("location: {}", event["data"]["object"]["success_url"].as_str().unwrap()), String::new())
            }
            None => {
                let (status, answer) = self.account().answer(&self.url, method, path, &headers, &fields)?;
                (status, "content-type: application/json".to_owned(), answer.to_string())
            }
        };
        write!(
            stream,
            "HTTP/1.1 {status} X\r\n{header}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        )
        .ok()
    }
}

/// A session has only the ids of its payment and its charge, unless the request asks for more.
fn expanded(session: &Value, expand: &str) -> Value {
    let mut session = session.clone();
    match expand.trim_start_matches("data.") {
        _ if session["payment_intent"].is_null() => {}
        "payment_intent.latest_charge" => {}
        "payment_intent" => session["payment_intent"]["latest_charge"] = json!("ch_1"),
        _ => session["payment_intent"] = session["payment_intent"]["id"].clone(),
    }
    session
}

impl Account {
    /// `None` if the answer is lost.
    fn answer(
        &mut self,
        url: &str,
        method: &str,
        path: &str,
        headers: &Fields,
        fields: &Fields,
    ) -> Option<(u16, Value)> {
        if self.is_key_revoked || headers.get("authorization") != Some(&format!("Bearer {}", StripeStandIn::KEY)) {
            return Some(error(401, "invalid_api_key"));
        }
        let (key, fault) =
            (headers.get("idempotency-key"), (method == "POST").then(|| self.faults.pop_front()).flatten());
        let answer = match (key.and_then(|key| self.answers.get(key)), fault) {
            (Some(earlier), _) => earlier.clone(),
            (None, Some(StripeFault::Refuse(status, code))) => error(status, code),
            (None, _) => self.act(url, method, path, fields),
        };
        self.answers.extend(key.map(|key| (key.clone(), answer.clone())));
        let version = headers.get("stripe-version");
        self.requests
            .push(json!({"method": method, "path": path, "version": version, "fields": fields, "answer": answer.1}));
        (!matches!(fault, Some(StripeFault::LoseAnswer))).then_some(answer)
    }

    fn act(&mut self, url: &str, method: &str, path: &str, fields: &Fields) -> (u16, Value) {
        let field = |name: &str| fields.get(name).map_or("", String::as_str);
        let list = |data: Vec<Value>, has_more| (200, json!({"object": "list", "data": data, "has_more": has_more}));
        match (method, path) {
            ("POST", "/v1/checkout/sessions") => {
                let id = format!("cs_{}", self.sessions.len() + 1);
                let metadata = fields
                    .iter()
                    .filter_map(|(name, value)| Some((name.strip_prefix("metadata[")?.trim_end_matches(']'), value)));
                let session = json!({
                    "id": id, "object": "checkout.session", "status": "open", "payment_status": "unpaid", "payment_intent": null,
                    "url": format!("{url}/pay/{id}"), "success_url": field("success_url"), "metadata": BTreeMap::from_iter(metadata),
                    "amount_total": field("line_items[0][price_data][unit_amount]").parse::<u64>().unwrap(),
                    "currency": field("line_items[0][price_data][currency]"), "client_reference_id": field("client_reference_id"),
                });
                self.sessions.push(session.clone());
                (200, session)
            }
            // Its pages are short, so that a few payments fill several.
            ("GET", "/v1/checkout/sessions") => {
                let after = self.sessions.iter().position(|session| session["id"] == field("starting_after"));
                let earlier = self.sessions[..after.unwrap_or(self.sessions.len())].iter().rev();
                let mut found = earlier.filter(|session| session["status"] == field("status"));
                let page = found.by_ref().take(3).map(|session| expanded(session, field("expand[0]"))).collect();
                list(page, found.next().is_some())
            }
            ("GET", "/v1/refunds") => list(
                self.refunds
                    .iter()
                    .rev()
                    .filter(|it| it["payment_intent"] == field("payment_intent"))
                    .cloned()
                    .collect(),
                false,
            ),
            ("GET", "/v1/charges") => {
                list(vec![self.paid(field("payment_intent"))["payment_intent"]["latest_charge"].clone()], false)
            }
            ("POST", "/v1/refunds") => self.refund(field("payment_intent"), u64::MAX),
            _ => match self.sessions.iter().find(|it| path.strip_prefix("/v1/checkout/sessions/") == it["id"].as_str())
            {
                Some(session) => (200, expanded(session, field("expand[0]"))),
                None => error(404, "resource_missing"),
            },
        }
    }

    /// The session of a payment.
    pub fn paid(&mut self, payment: &str) -> &mut Value {
        self.sessions.iter_mut().find(|session| session["payment_intent"]["id"] == payment).unwrap()
    }

    /// Refunds what is left of a payment, but no more than `most`.
    pub fn refund(&mut self, payment: &str, most: u64) -> (u16, Value) {
        let status = self.refund_status.unwrap_or("succeeded");
        let session = self.paid(payment);
        let total = session["amount_total"].as_u64().unwrap();
        let charge = &mut session["payment_intent"]["latest_charge"];
        let before = charge["amount_refunded"].as_u64().unwrap();
        let amount = most.min(total - before);
        if amount == 0 {
            return error(400, "charge_already_refunded");
        }
        if status != "failed" {
            *charge = json!({"amount_refunded": before + amount, "refunded": before + amount == total});
        }
        let refund = json!({"object": "refund", "payment_intent": payment, "amount": amount, "status": status});
        self.refunds.push(refund.clone());
        (200, refund)
    }
}
