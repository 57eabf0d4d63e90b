//! Where alerts are sent.

use clawfleet_language::{Language, message};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use ureq::http::Uri;

use super::alert::AlertKind;
use super::notices;
use crate::store::db::{FromRow, Json, Row, Tx};
use crate::store::names;
use crate::{Actor, Done, Error, Hub, Operation, Result, Role, Route, params, text, webhook_signature};

/// Each has a thread while it is being sent to.
const MAX_WEBHOOKS: u64 = 16;
const MAX_URL_BYTES: usize = 2048;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Webhook {
    pub name: String,
    /// Its URL without the path, which is often a secret.
    pub origin: String,
    /// Empty for all.
    pub kinds: Vec<AlertKind>,
    /// The language of its notices' `text`.
    #[serde(default)]
    pub language: String,
    /// Notices that have yet to be delivered.
    pub waiting: u64,
    /// Notices that were given up on.
    pub dropped: u64,
    /// Failed tries in a row, and why the last one failed. `problem` stays until a notice has been delivered.
    pub failures: u64,
    pub problem: String,
    pub delivered_ms: Option<i64>,
}

impl FromRow for Webhook {
    fn from_row(row: &mut Row) -> Result<Self> {
        Ok(Self {
            name: row.get("name")?,
            origin: origin(&row.get::<String>("url")?).unwrap_or_default(),
            kinds: row.json("kinds")?,
            language: row.get("language")?,
            waiting: row.get("waiting")?,
            dropped: row.get("dropped")?,
            failures: row.get("failures")?,
            problem: row.get("problem")?,
            delivered_ms: row.get("delivered_ms")?,
        })
    }
}

fn origin(url: &str) -> Option<String> {
    let uri: Uri = url.parse().ok()?;
    let scheme = uri.scheme_str().filter(|scheme| ["http", "https"].contains(scheme))?;
    let port = uri.port().map(|port| format!(":{port}")).unwrap_or_default();
    Some(format!("{scheme}://{}{port}", uri.host().filter(|host| !host.is_empty())?))
}

/// The webhooks, and how their deliveries stand.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListWebhooks {}

impl Operation for ListWebhooks {
    type Output = Vec<Webhook>;
    const ROUTE: Route = Route::get("/alert-webhooks", Role::Admin);

    fn run(self, tx: &mut Tx, _: &Actor, _: &Hub) -> Result<Self::Output> {
        tx.all(
            "SELECT name, url, kinds, language, (SELECT COUNT(*) FROM notices WHERE webhook = name) AS waiting, dropped,
                failures, problem, delivered_ms FROM webhooks ORDER BY name",
            params![],
        )
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct WebhookSecret {
    /// For checking signatures. It is shown only this once.
    pub secret: String,
}

/// Has alerts sent to a URL from now on, as they open, are acknowledged and clear.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AddWebhook {
    pub name: String,
    pub url: String,
    /// Empty for all.
    #[serde(default)]
    pub kinds: Vec<AlertKind>,
    /// The language of its notices' `text`, such as `zh-Hans`. English unless given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub language: Option<String>,
}

impl Operation for AddWebhook {
    type Output = WebhookSecret;
    const ROUTE: Route = Route::post("/alert-webhooks", Role::Admin);
    const UNAUDITED: &[&str] = &["url"];

    fn run(mut self, tx: &mut Tx, _: &Actor, _: &Hub) -> Result<WebhookSecret> {
        let (name, url) = (names::stored(tx, "webhooks", &text::label("name", &self.name)?)?, self.url.trim());
        if url.len() > MAX_URL_BYTES || origin(url).is_none_or(|origin| !url.starts_with(&origin[..5])) {
            let message = message!("hub-write-url-as-https", most = MAX_URL_BYTES);
            return Err(Error::invalid("url", message));
        }
        if tx.one::<u64>("SELECT COUNT(*) FROM webhooks", params![])? >= MAX_WEBHOOKS {
            return Err(Error::conflict(message!("hub-there-most-webhooks-which", most = MAX_WEBHOOKS)));
        }
        let language = self.language.as_deref().map_or(Ok(Language::default()), text::language)?;
        self.kinds.sort_unstable();
        self.kinds.dedup();
        let secret = webhook_signature::new_secret()?;
        let sql = "INSERT INTO webhooks (name, url, secret, kinds, language) VALUES ($1, $2, $3, $4, $5)
            ON CONFLICT DO NOTHING";
        if tx.execute(sql, params![name, url, secret, Json(self.kinds), language.tag()])? == 0 {
            let taken = Error::conflict(message!("hub-there-webhook-name-already", name));
            return Err(taken.at("name"));
        }
        Ok(WebhookSecret { secret })
    }
}

fn missing(name: &str) -> Error {
    Error::not_found(message!("hub-there-no-webhook-name", name = text::detail(name)))
}

/// Stops sending to a webhook, and drops what waits for it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RemoveWebhook {
    pub name: String,
}

impl Operation for RemoveWebhook {
    type Output = Done;
    const ROUTE: Route = Route::delete("/alert-webhooks/{name}", Role::Admin);

    fn run(self, tx: &mut Tx, _: &Actor, _: &Hub) -> Result<Done> {
        let name = names::stored(tx, "webhooks", &self.name)?;
        if tx.execute("DELETE FROM webhooks WHERE name = $1", params![name])? == 0 {
            return Err(missing(&name));
        }
        tx.queue("DELETE FROM notices WHERE webhook = $1", params![name]).map(|()| Done {})
    }
}

/// Sends a webhook a notice of type `test`, after any that wait, which are tried again at once.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TestWebhook {
    pub name: String,
}

impl Operation for TestWebhook {
    type Output = Done;
    const ROUTE: Route = Route::post("/alert-webhooks/{name}/test", Role::Admin);

    fn run(self, tx: &mut Tx, _: &Actor, _: &Hub) -> Result<Done> {
        let name = names::stored(tx, "webhooks", &self.name)?;
        if tx.execute("UPDATE webhooks SET due_ms = 0 WHERE name = $1", params![name])? == 0 {
            return Err(missing(&name));
        }
        notices::queue_test(tx, &name).map(|()| Done {})
    }
}
