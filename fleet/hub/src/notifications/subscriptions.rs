//! Where each user is reached. A user has at most one subscription with each service.

use clawfleet_language::{Language, message};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::channels;
use super::choices::NotificationChoices;
use super::service::Service;
use crate::alerts::{AlertKind, changes};
use crate::auth::users::{self, AUTHOR_PREFIX};
use crate::registry::preferences::Preferences;
use crate::store::db::{Json, Tx, Word, from_row};
use crate::{Actor, Done, Error, Hub, Operation, Result, Role, Route, params};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Subscription {
    pub user: String,
    pub service: Service,
    /// Of a WeCom key, only its start.
    pub address: String,
    #[serde(flatten)]
    pub choices: NotificationChoices,
    /// Nothing is sent while the service is not set up.
    pub has_channel: bool,
    /// Why the last try failed. It stays until a message has been delivered.
    pub problem: String,
    pub delivered_ms: Option<i64>,
}

from_row!(Subscription { user, service: word, address, choices: json, has_channel, problem, delivered_ms });

/// The user whom a request is about: the one who asks, unless an admin names another.
fn account(tx: &mut Tx, by: &Actor, named: Option<&str>) -> Result<i64> {
    let own = by.name.strip_prefix(AUTHOR_PREFIX).map(|name| users::find(tx, name)).transpose()?;
    let Some(name) = named else {
        return own.ok_or_else(|| Error::invalid("user", message!("hub-token-is-no-user")));
    };
    let found = users::find(tx, name);
    if own.is_none() || found.as_ref().ok() != own.as_ref() {
        by.require(Role::Admin, "another user's notifications")?;
    }
    found
}

fn select(tx: &mut Tx, account: Option<i64>) -> Result<Vec<Subscription>> {
    let subscriptions: Vec<Subscription> = tx.all(
        "SELECT u.name AS \"user\", service, address, choices, service IN (SELECT service FROM channels) AS has_channel,
            problem, delivered_ms
         FROM subscriptions JOIN users u ON u.number = account WHERE $1 IS NULL OR account = $1 ORDER BY u.name, service",
        params![account],
    )?;
    Ok(subscriptions.into_iter().map(|it| Subscription { address: it.service.shown(it.address), ..it }).collect())
}

fn missing(service: Service) -> Error {
    Error::not_found(message!("hub-no-subscription", service = service.label()))
}

/// Where users are notified, and whether it works. An admin sees everybody's, and others see their own.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListSubscriptions {
    /// Only this user's.
    pub user: Option<String>,
}

impl Operation for ListSubscriptions {
    type Output = Vec<Subscription>;
    const ROUTE: Route = Route::get("/subscriptions", Role::Viewer).and_for(&[Role::Collector, Role::Owner]);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Self::Output> {
        let account = match self.user.as_deref() {
            None if by.role == Role::Admin => None,
            None if !by.name.starts_with(AUTHOR_PREFIX) => return Ok(Vec::new()),
            named => Some(account(tx, by, named)?),
        };
        select(tx, account)
    }
}

/// Has a user notified through a service from now on, or changes how. A field that is left out stays as it is.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SetSubscription {
    pub service: Service,
    /// The user who asks, unless an admin names another.
    pub user: Option<String>,
    /// An email address, a Telegram chat id, a LINE user or group id, or the URL of a WeCom group robot.
    pub address: Option<String>,
    /// Without alerts, only the summary is sent. True at first.
    pub alerts: Option<bool>,
    /// Empty for all.
    pub kinds: Option<Vec<AlertKind>>,
    /// Such as `zh-Hans`. English at first.
    pub language: Option<String>,
    /// For the three times below. The fleet's at first.
    pub time_zone: Option<String>,
    /// As `22:00`, or empty for no quiet hours.
    pub quiet_from: Option<String>,
    pub quiet_until: Option<String>,
    /// As `08:00`, or empty for no summary.
    pub summary_at: Option<String>,
}

impl Operation for SetSubscription {
    type Output = Subscription;
    const ROUTE: Route = Route::post("/subscriptions/{service}", Role::Viewer).and_for(&[Role::Collector, Role::Owner]);
    const UNAUDITED: &[&str] = &["address"];

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Subscription> {
        let (account, service) = (account(tx, by, self.user.as_deref())?, self.service);
        channels::require(tx, service)?;
        let sql = "SELECT address, choices FROM subscriptions WHERE account = $1 AND service = $2";
        let (old_address, old) = match tx.optional(sql, params![account, Word(service)])? {
            Some((address, Json(choices))) => (address, choices),
            None => (String::new(), first_choices(tx)?),
        };
        let old_summary = (old.summary_at.clone(), old.time_zone.clone());
        let address = service.address(&self.address.unwrap_or(old_address))?;
        let choices = NotificationChoices {
            alerts: self.alerts.unwrap_or(old.alerts),
            kinds: self.kinds.unwrap_or(old.kinds),
            language: self.language.unwrap_or(old.language),
            time_zone: self.time_zone.unwrap_or(old.time_zone),
            quiet_from: self.quiet_from.unwrap_or(old.quiet_from),
            quiet_until: self.quiet_until.unwrap_or(old.quiet_until),
            summary_at: self.summary_at.unwrap_or(old.summary_at),
        }
        .checked()?;
        let (told, summary_ms) = (changes::last(tx)?, choices.next_summary_ms(tx.now));
        // A summary that has not been delivered yet is still owed.
        let keeps_summary = old_summary == (choices.summary_at.clone(), choices.time_zone.clone());
        tx.execute(
            "INSERT INTO subscriptions (account, service, address, choices, told, summary_ms) VALUES ($1, $2, $3, $4, $5, $6)
             ON CONFLICT (account, service) DO UPDATE SET address = $3, choices = $4, due_ms = 0,
                summary_ms = CASE WHEN $7 = 1 THEN subscriptions.summary_ms ELSE $6 END",
            params![account, Word(service), address, Json(choices), told, summary_ms, keeps_summary],
        )?;
        select(tx, Some(account))?.into_iter().find(|it| it.service == service).ok_or_else(|| missing(service))
    }
}

fn first_choices(tx: &mut Tx) -> Result<NotificationChoices> {
    let (language, time_zone) = (Language::default().tag().to_owned(), Preferences::load(tx)?.time_zone);
    Ok(NotificationChoices { alerts: true, language, time_zone, ..NotificationChoices::default() })
}

/// Stops notifying a user through a service.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RemoveSubscription {
    pub service: Service,
    /// The user who asks, unless an admin names another.
    pub user: Option<String>,
}

impl Operation for RemoveSubscription {
    type Output = Done;
    const ROUTE: Route =
        Route::delete("/subscriptions/{service}", Role::Viewer).and_for(&[Role::Collector, Role::Owner]);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Done> {
        let account = account(tx, by, self.user.as_deref())?;
        let sql = "DELETE FROM subscriptions WHERE account = $1 AND service = $2";
        let removed = tx.execute(sql, params![account, Word(self.service)])?;
        if removed == 0 { Err(missing(self.service)) } else { Ok(Done {}) }
    }
}

/// Sends a test message once, also in quiet hours. The list of subscriptions shows how it went.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TestSubscription {
    pub service: Service,
    /// The user who asks, unless an admin names another.
    pub user: Option<String>,
}

impl Operation for TestSubscription {
    type Output = Done;
    const ROUTE: Route =
        Route::post("/subscriptions/{service}/test", Role::Viewer).and_for(&[Role::Collector, Role::Owner]);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Done> {
        let account = account(tx, by, self.user.as_deref())?;
        channels::require(tx, self.service)?;
        let sql = "UPDATE subscriptions SET test_ms = $3 WHERE account = $1 AND service = $2";
        let found = tx.execute(sql, params![account, Word(self.service), tx.now])?;
        if found == 0 { Err(missing(self.service)) } else { Ok(Done {}) }
    }
}
