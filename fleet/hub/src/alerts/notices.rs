//! Notices to webhooks. One is queued in the transaction that changes its alert, and leaves the queue once it has been
//! answered, so it is sent at least once. Each webhook gets its own in order, on a thread of its own.

use std::time::Duration;

use clawfleet_language::{Language, Message, message};
use clawfleet_protocol::bytes::Hex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use ureq::Body;
use ureq::http::Response;

use super::alert::{Alert, AlertKind, select};
use super::changes;
use crate::auth::users::author_label;
use crate::store::db::{Json, Tx, from_row};
use crate::time::{DAY_MS, MINUTE_MS};
use crate::webhook_signature::WebhookSignature;
use crate::{Actor, Hub, Result, http_client, params, text};

/// For each webhook. Beyond this, its oldest are dropped.
const MAX_WAITING: u32 = 50_000;
const GIVE_UP_MS: i64 = 3 * DAY_MS;
const FIRST_RETRY_MS: i64 = 2000;
const LAST_RETRY_MS: i64 = 10 * MINUTE_MS;
const ANSWER_WITHIN: Duration = Duration::from_secs(10);
/// These say that it is the notice that is unwelcome, and it must not hold up those behind it for days.
const REFUSALS: [u16; 3] = [400, 413, 422];
const MAX_REFUSALS: u32 = 3;
/// A receiver that answers this has closed for good. It is tried again only after a test.
const GONE: u16 = 410;
const NEVER_MS: i64 = i64::MAX;
const MAX_RETRY_AFTER_MS: i64 = DAY_MS;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum NoticeType {
    #[serde(rename = "alert.opened")]
    Opened,
    #[serde(rename = "alert.acknowledged")]
    Acknowledged,
    #[serde(rename = "alert.cleared")]
    Cleared,
    #[serde(rename = "test")]
    Test,
}

/// The body that a webhook is sent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Notice {
    pub r#type: NoticeType,
    /// When it happened, in RFC 3339.
    pub timestamp: String,
    pub fleet: String,
    /// One line for people, which is all that a chat room's webhook reads. `&`, `<` and `>` are escaped as in HTML.
    pub text: String,
    pub data: Option<Alert>,
}

/// One line for people, as plain text.
pub(crate) fn line(r#type: NoticeType, alert: &Alert, language: Language) -> String {
    let (cabinet, detail) =
        (&alert.cabinet, alert.cause.clone().unwrap_or_else(|| Message::untranslated(&alert.detail)));
    let place = match &alert.site {
        Some(site) => message!("notice-place", cabinet, site),
        None => message!("language-name", name = cabinet),
    };
    let line = match (r#type, &alert.acknowledged_by) {
        (NoticeType::Acknowledged, Some(author)) => {
            message!("notice-acknowledged", place, author = author_label(author), detail)
        }
        (NoticeType::Cleared, _) => message!("notice-cleared", place, detail),
        _ => message!("notice-opened", place, detail),
    };
    // The English line has a fault's number and what the cabinet saw, which are not translated.
    if language == Language::default() { line.to_string() } else { line.text(language) }
}

fn notice_text(r#type: NoticeType, alert: &Alert, language: Language) -> String {
    // Chat rooms take these for links and mentions.
    line(r#type, alert, language).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// Records what has happened to these alerts, and tells the webhooks that want them.
pub(super) fn queue(tx: &mut Tx, r#type: NoticeType, alerts: Vec<i64>) -> Result<()> {
    if alerts.is_empty() {
        return Ok(());
    }
    if r#type != NoticeType::Acknowledged {
        changes::record(tx, &alerts, r#type == NoticeType::Cleared)?;
    }
    let webhooks: Vec<(String, Json<Vec<AlertKind>>, String)> =
        tx.all("SELECT name, kinds, language FROM webhooks", params![])?;
    if webhooks.is_empty() {
        return Ok(());
    }
    let alerts = select(tx, &Actor::hub(), "a.number IN LIST($3) ORDER BY a.number", params![alerts])?;
    for (webhook, Json(kinds), language) in webhooks {
        let language = language.parse().unwrap_or_default();
        let wanted = alerts.iter().filter(|alert| kinds.is_empty() || kinds.contains(&alert.kind));
        add(tx, &webhook, r#type, wanted.map(|alert| (notice_text(r#type, alert, language), Some(alert.clone()))))?;
    }
    Ok(())
}

pub(super) fn queue_test(tx: &mut Tx, webhook: &str) -> Result<()> {
    let language: String = tx.one("SELECT language FROM webhooks WHERE name = $1", params![webhook])?;
    let text = message!("notice-test").text(language.parse().unwrap_or_default());
    add(tx, webhook, NoticeType::Test, [(text, None)].into_iter())
}

fn add(
    tx: &mut Tx,
    webhook: &str,
    r#type: NoticeType,
    told: impl Iterator<Item = (String, Option<Alert>)>,
) -> Result<()> {
    let fleet: String = tx.meta("fleet")?.unwrap_or_default();
    let (timestamp, mut rows) = (jiff::Timestamp::from_millisecond(tx.now).unwrap_or_default().to_string(), Vec::new());
    for (text, data) in told {
        // Not its number, which a hub that is restored from a backup would use again.
        let id = format!("msg_{}", Hex(text::random::<12>()?));
        let notice = Notice { r#type, timestamp: timestamp.clone(), fleet: fleet.clone(), text, data };
        rows.push(params![webhook, id, tx.now, Json(notice)]);
    }
    tx.insert("notices (webhook, id, created_ms, body)", rows, "")
}

/// Drops what is too old, and the oldest of too many.
pub(crate) fn trim(tx: &mut Tx) -> Result<()> {
    for webhook in tx.all::<String>("SELECT name FROM webhooks", params![])? {
        let dropped = tx.execute(
            "DELETE FROM notices WHERE webhook = $1 AND (created_ms < $2 OR number <= COALESCE(
                (SELECT number FROM notices WHERE webhook = $1 ORDER BY number DESC LIMIT 1 OFFSET $3), 0))",
            params![webhook, tx.now - GIVE_UP_MS, MAX_WAITING],
        )?;
        if dropped > 0 {
            tx.queue("UPDATE webhooks SET dropped = dropped + $2 WHERE name = $1", params![webhook, dropped])?;
        }
    }
    Ok(())
}

impl Hub {
    /// Keeps the webhooks' queues moving while this hub leads, for as long as this is polled.
    pub(crate) async fn send_notices_forever(&self) {
        const DUE: &str =
            "SELECT name FROM webhooks WHERE due_ms <= $1 AND EXISTS (SELECT 1 FROM notices WHERE webhook = name)";
        let send = |hub: &Self, name: String| hub.send_notices(&name, || hub.is_leading());
        self.work_forever(|tx, _| tx.all(DUE, params![tx.now]), send).await;
    }

    /// Sends a webhook what waits for it, until it fails or `may_go_on` says no. This blocks, with no transaction open.
    pub fn send_notices(&self, webhook: &str, may_go_on: impl Fn() -> bool) -> Result<()> {
        let next = |tx: &mut Tx| {
            tx.optional(
                "SELECT n.number, n.id, n.body, w.url, w.secret, w.failures FROM notices n, webhooks w
                 WHERE n.webhook = $1 AND w.name = $1 AND w.due_ms <= $2 ORDER BY n.number LIMIT 1",
                params![webhook, tx.now],
            )
        };
        let mut agent = None;
        while may_go_on()
            && let Some(DueNotice { number, id, body, url, secret, failures }) = self.db().read(next)?
        {
            let timestamp = (self.db().now() / 1000).to_string();
            let request = (agent.get_or_insert_with(|| http_client::agent(&url, ANSWER_WITHIN)).post(&url))
                .header("content-type", "application/json")
                .header("webhook-id", &id)
                .header("webhook-timestamp", &timestamp)
                .header(
                    "webhook-signature",
                    WebhookSignature::sign(&id, &timestamp, &secret, body.as_bytes()).unwrap_or_default(),
                );
            let failure = match request.send(&body) {
                Ok(answer) if answer.status().is_success() => None,
                Ok(answer) => Some(Failure::of_answer(&answer, self.db().now())),
                Err(error) => {
                    let problem = text::detail(&error.to_string().replace(&url, "its URL"));
                    Some(Failure { problem, is_refused: false, not_before_ms: 0 })
                }
            };
            self.db().write(|tx| settle(tx, webhook, number, failure, failures.saturating_add(1)))?;
        }
        Ok(())
    }
}

/// The oldest notice that waits for a webhook, and that webhook.
struct DueNotice {
    number: i64,
    id: String,
    body: String,
    url: String,
    secret: String,
    failures: u32,
}

from_row!(DueNotice { number, id, body, url, secret, failures });

/// Why a notice was not delivered.
struct Failure {
    problem: String,
    is_refused: bool,
    /// The receiver wants no other try before this time.
    not_before_ms: i64,
}

impl Failure {
    fn of_answer(answer: &Response<Body>, now: i64) -> Self {
        let status = answer.status();
        if status == GONE {
            let problem = format!("it answered {status}, so nothing is sent to it; remove it, or test it to try again");
            return Self { problem, is_refused: false, not_before_ms: NEVER_MS };
        }
        let asked_ms = http_client::retry_after_ms(answer, now).unwrap_or(0);
        let (problem, is_refused) = (format!("it answered {status}"), REFUSALS.contains(&status.as_u16()));
        Self { problem, is_refused, not_before_ms: asked_ms.min(now + MAX_RETRY_AFTER_MS) }
    }
}

fn settle(tx: &mut Tx, webhook: &str, notice: i64, failure: Option<Failure>, tries: u32) -> Result<()> {
    match failure {
        None => {
            let sql = "UPDATE webhooks SET failures = 0, problem = '', delivered_ms = $2 WHERE name = $1";
            tx.queue(sql, params![webhook, tx.now])?;
        }
        Some(Failure { problem, is_refused: true, .. }) if tries >= MAX_REFUSALS => {
            let sql = "UPDATE webhooks SET failures = 0, problem = $2, dropped = dropped + 1 WHERE name = $1";
            tx.queue(sql, params![webhook, problem])?;
        }
        Some(Failure { problem, not_before_ms, .. }) => {
            let due_ms = not_before_ms.max(tx.now + (FIRST_RETRY_MS << (tries - 1).min(16)).min(LAST_RETRY_MS));
            let sql = "UPDATE webhooks SET failures = $2, problem = $3, due_ms = $4 WHERE name = $1";
            return tx.queue(sql, params![webhook, tries, problem, due_ms]);
        }
    }
    tx.queue("DELETE FROM notices WHERE number = $1", params![notice])
}
