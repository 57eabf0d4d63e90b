//! Credits from the office and payments from a provider, each asked for again until a hub has answered.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};

use clawfleet_hub::accounting::payments::{Payment, PaymentState};
use clawfleet_hub::control::commands::{Instruction, SendCommand};
use clawfleet_hub::http::client::Client;
use clawfleet_hub::webhook_signature::WebhookSignature;
use clawfleet_hub::{ErrorKind, http_client};
use clawfleet_tests::{TIMEOUT, wait_for};
use fastrand::Rng;
use serde_json::json;

/// More than a cabinet may hold, so it refuses it and a refund is due.
pub const TOO_MUCH: u64 = 200_000;

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    /// A hasty one expires after a second, and so races its own cancellation.
    Credit {
        plays: u64,
        is_hasty: bool,
    },
    Payment {
        amount: u64,
    },
}

#[derive(Clone, Debug)]
pub struct Order {
    pub id: String,
    pub cabinet: String,
    pub kind: Kind,
    /// False for a payment that the hub turned down at once.
    pub is_accepted: bool,
}

#[derive(Clone)]
pub struct OrderSender {
    /// Each one's URL, and its client.
    pub hubs: Vec<(String, Client)>,
    pub cabinets: Vec<String>,
    pub secret: String,
}

impl OrderSender {
    pub fn trade(&self, mut rng: Rng, is_over: &AtomicBool) -> Vec<Order> {
        let mut orders: Vec<Order> = Vec::new();
        while !is_over.load(Relaxed) {
            let kind = match rng.u8(..10) {
                chance @ 0..5 => Kind::Credit { plays: rng.u64(1..=3), is_hasty: chance == 0 },
                5 => Kind::Payment { amount: TOO_MUCH },
                _ => Kind::Payment { amount: rng.u64(1..=6) * 50 },
            };
            let (id, cabinet) = (format!("order-{}", orders.len()), rng.choice(&self.cabinets).unwrap().clone());
            let order = Order { id, cabinet, kind, is_accepted: true };
            orders.push(Order { is_accepted: self.send(&order), ..order });
            // A provider repeats a webhook, and a person presses a button twice.
            if let Some(earlier) = rng.choice(&orders).filter(|earlier| earlier.is_accepted && rng.u8(..3) == 0) {
                self.send(earlier);
            }
            std::thread::sleep(Duration::from_millis(rng.u64(20..200)));
        }
        orders
    }

    /// Returns whether it was accepted.
    pub fn send(&self, order: &Order) -> bool {
        wait_for("a hub to answer an order", || {
            let (url, client) = fastrand::choice(&self.hubs).unwrap();
            let (plays, is_hasty) = match order.kind {
                Kind::Credit { plays, is_hasty } => (plays, is_hasty),
                Kind::Payment { amount } => return self.pay(url, order, amount),
            };
            let (id, expires_s) = (Some(order.id.clone()), Some(if is_hasty { 1 } else { 24 * 60 * 60 }));
            let credit = SendCommand::new(&order.cabinet, Instruction::Credit);
            match client.run(&SendCommand { id, expires_s, plays: Some(plays), ..credit }) {
                Ok(_) => Some(true),
                Err(error) if error.kind == ErrorKind::Unavailable => None,
                // A restored hub knows of a cancelled command only that its id is spent.
                Err(error) if is_hasty && error.message.contains("has been used") => Some(true),
                Err(error) => panic!("{order:?}: {error}"),
            }
        })
    }

    fn pay(&self, url: &str, order: &Order, amount: u64) -> Option<bool> {
        let body = json!({"id": order.id, "cabinet": order.cabinet, "amount": amount, "currency": "USD"}).to_string();
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs().to_string();
        let signature = WebhookSignature::sign(&order.id, &now, &self.secret, body.as_bytes()).unwrap();
        let request = http_client::agent(url, TIMEOUT).post(format!("{url}/api/v1/webhooks/payment"));
        let request = request.header("webhook-id", &order.id).header("webhook-timestamp", now);
        let mut answer = request.header("webhook-signature", signature).send(body).ok()?;
        let text = answer.body_mut().read_to_string().ok().filter(|_| answer.status() != 503)?;
        let payment: Payment = serde_json::from_str(&text).unwrap_or_else(|_| panic!("{order:?}: {text}"));
        Some(payment.state != PaymentState::Refused)
    }
}
