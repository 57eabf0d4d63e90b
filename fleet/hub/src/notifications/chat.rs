//! Sending through the HTTP APIs of Telegram, LINE and WeCom. Each message is plain text.

use serde_json::{Value, json};
use ureq::http::StatusCode;

use super::letter::{ANSWER_WITHIN, Account, Failure, Letter};
use crate::http_client;
use crate::time::MINUTE_MS;

pub(super) const TELEGRAM_SERVER: &str = "https://api.telegram.org";
pub(super) const LINE_SERVER: &str = "https://api.line.me";
pub(super) const WECOM_SERVER: &str = "https://qyapi.weixin.qq.com";

const MAX_ANSWER_BYTES: u64 = 64 * 1024;
const WECOM_BUSY: i64 = -1;
/// A WeCom group takes 20 messages a minute.
const WECOM_TOO_OFTEN: i64 = 45009;

struct Answer {
    status: StatusCode,
    /// JSON's null if the answer is not JSON, such as a proxy's error page.
    body: Value,
    /// When to try again, if the service has throttled the hub.
    retry_ms: i64,
}

impl Answer {
    /// `reason` is the field in which the service explains itself.
    fn failure(&self, reason: &str) -> Failure {
        let problem = match self.body[reason].as_str() {
            Some(reason) => format!("it answered {}: {reason}", self.status.as_u16()),
            None => format!("it answered {}, and not as this service does", self.status.as_u16()),
        };
        match self.status {
            StatusCode::TOO_MANY_REQUESTS => Failure::Throttled(problem, self.retry_ms),
            status if status.is_client_error() => Failure::Refused(problem),
            _ => Failure::Temporary(problem),
        }
    }
}

fn post(url: &str, headers: &[(&str, String)], body: &Value, now: i64) -> Result<Answer, Failure> {
    let request = http_client::agent(url, ANSWER_WITHIN).post(url).header("content-type", "application/json");
    let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, value));
    let passing = |error: ureq::Error| Failure::Temporary(error.to_string().replace(url, "its URL"));
    let mut answer = request.send(body.to_string()).map_err(passing)?;
    let retry_ms = http_client::retry_after_ms(&answer, now).unwrap_or(now + MINUTE_MS);
    let body = answer.body_mut().with_config().limit(MAX_ANSWER_BYTES).read_to_vec().map_err(passing)?;
    Ok(Answer { status: answer.status(), body: serde_json::from_slice(&body).unwrap_or_default(), retry_ms })
}

/// The Bot API's `sendMessage`.
pub(super) fn send_telegram(account: &Account, letter: &Letter, now: i64) -> Result<(), Failure> {
    let url = format!("{}/bot{}/sendMessage", account.server, account.secret);
    let body = json!({"chat_id": letter.address, "text": letter.text, "link_preview_options": {"is_disabled": true}});
    let mut answer = post(&url, &[], &body, now)?;
    if answer.body["ok"] == true {
        return Ok(());
    }
    if let Some(chat) = answer.body["parameters"]["migrate_to_chat_id"].as_i64() {
        return Err(Failure::Moved(chat.to_string()));
    }
    if let Some(seconds) = answer.body["parameters"]["retry_after"].as_i64() {
        answer.retry_ms = now.saturating_add(seconds.saturating_mul(1000));
    }
    Err(answer.failure("description"))
}

/// The Messaging API's push message. LINE delivers a message only once for each retry key.
pub(super) fn send_line(account: &Account, letter: &Letter, now: i64) -> Result<(), Failure> {
    let url = format!("{}/v2/bot/message/push", account.server);
    let headers = [("authorization", format!("Bearer {}", account.secret)), ("x-line-retry-key", retry_key(letter))];
    let body = json!({"to": letter.address, "messages": [{"type": "text", "text": letter.text}]});
    let answer = post(&url, &headers, &body, now)?;
    // A conflict means that LINE accepted an earlier try.
    if [StatusCode::OK, StatusCode::CONFLICT].contains(&answer.status) && answer.body.is_object() {
        return Ok(());
    }
    Err(answer.failure("message"))
}

/// The letter's id in the form of a random UUID.
fn retry_key(letter: &Letter) -> String {
    let hex = letter.id.to_string();
    format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[12..15], &hex[15..18], &hex[18..30])
}

/// A group robot's webhook. WeCom reports its errors in an answer with status 200.
pub(super) fn send_wecom(account: &Account, letter: &Letter, now: i64) -> Result<(), Failure> {
    let url = format!("{}/cgi-bin/webhook/send?key={}", account.server, letter.address);
    let answer = post(&url, &[], &json!({"msgtype": "text", "text": {"content": letter.text}}), now)?;
    let Some(code) = answer.body["errcode"].as_i64() else { return Err(answer.failure("errmsg")) };
    let reason = answer.body["errmsg"].as_str().unwrap_or_default().replace(&letter.address, "its key");
    let problem = format!("it answered with error {code}: {reason}");
    match code {
        0 => Ok(()),
        WECOM_BUSY => Err(Failure::Temporary(problem)),
        WECOM_TOO_OFTEN => Err(Failure::Throttled(problem, answer.retry_ms)),
        _ => Err(Failure::Refused(problem)),
    }
}
