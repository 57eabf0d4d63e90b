//! A typed client for the HTTP API.

use std::time::Duration;

use clawfleet_language::Message;
use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::http::Request;

use super::api::PREFIX;
use crate::request::operation::Method;
use crate::{Error, Operation, Result, http_client, text};

/// A list of 10,000 cabinets takes about a tenth of this.
const MAX_ANSWER_BYTES: u64 = 128 << 20;
/// A ledger entry, or a setting that release 0.1.0 stored, can be 128 deep before an answer wraps it.
const MAX_ANSWER_DEPTH: usize = 160;

#[derive(Clone)]
pub struct Client {
    url: String,
    token: String,
    agent: ureq::Agent,
}

impl std::fmt::Debug for Client {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Client").field("url", &self.url).finish_non_exhaustive()
    }
}

impl Client {
    pub fn new(url: &str, token: &str) -> Result<Self> {
        let (url, token) = (url.trim().trim_end_matches('/'), token.trim());
        if !url.starts_with("http://") && !url.starts_with("https://") {
            return Err(Error::invalid(
                "hub",
                Message::untranslated("write the hub's address as a URL, such as http://127.0.0.1:8750"),
            ));
        }
        if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::invalid(
                "token",
                Message::untranslated("that is not a token; it is one line, such as the text of admin.token"),
            ));
        }
        Ok(Self {
            url: url.to_owned(),
            token: token.to_owned(),
            agent: http_client::agent(url, Duration::from_secs(120)),
        })
    }

    pub fn run<O: Operation>(&self, operation: &O) -> Result<O::Output> {
        self.call(operation, false)
    }

    /// Answers as [`run`](Self::run) would, and changes nothing.
    pub fn dry_run<O: Operation>(&self, operation: &O) -> Result<O::Output> {
        self.call(operation, true)
    }

    fn call<O: Operation>(&self, operation: &O, is_dry: bool) -> Result<O::Output> {
        let Value::Object(mut fields) = serde_json::to_value(operation)? else {
            return Err(Error::invalid("", Message::untranslated("an operation is a struct")));
        };
        fields.retain(|_, value| !value.is_null());
        let mut path = O::ROUTE.path.to_owned();
        for name in O::ROUTE.fields() {
            let value = escape(&fields.remove(name).unwrap_or_default());
            if value.chars().all(|character| character == '.') {
                return Err(Error::invalid(name, Message::untranslated(format!("{name} is missing"))));
            }
            path = path.replace(&format!("{{{name}}}"), &value);
        }
        let (method, body) = match O::ROUTE.method {
            Method::Get => ("GET", String::new()),
            Method::Delete => ("DELETE", String::new()),
            Method::Post => ("POST", Value::Object(std::mem::take(&mut fields)).to_string()),
        };
        fields.extend(is_dry.then(|| ("dry_run".to_owned(), true.into())));
        let query: Vec<_> = fields.iter().map(|(name, value)| format!("{name}={}", escape(value))).collect();
        let url = format!("{}{PREFIX}{path}{}{}", self.url, if query.is_empty() { "" } else { "?" }, query.join("&"));
        let request =
            Request::builder().method(method).uri(url).header("authorization", format!("Bearer {}", self.token));
        let request = request.header("content-type", "application/json").body(body);
        let unreachable =
            |error: &dyn std::error::Error| Error::caused(format!("cannot reach the hub at {}", self.url), error);
        let mut answer =
            self.agent.run(request.map_err(|error| unreachable(&error))?).map_err(|error| unreachable(&error))?;
        let body = answer
            .body_mut()
            .with_config()
            .limit(MAX_ANSWER_BYTES)
            .read_to_vec()
            .map_err(|error| unreachable(&error))?;
        let foreign =
            || Error::unavailable(format!("{} answered {}, but not as a hub does", self.url, answer.status()));
        if answer.status().is_success() {
            parse(&body).ok_or_else(foreign)
        } else {
            Err(parse(&body).unwrap_or_else(foreign))
        }
    }
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Option<T> {
    let mut json = serde_json::Deserializer::from_slice(body);
    json.disable_recursion_limit();
    (text::json_depth(body) <= MAX_ANSWER_DEPTH).then(|| T::deserialize(&mut json).ok()).flatten()
}

/// As one part of a path, or one value of a query.
fn escape(value: &Value) -> String {
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let escape = |byte: u8| match byte {
        b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' | b'-' | b'_' | b'.' => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    text.bytes().map(escape).collect()
}
