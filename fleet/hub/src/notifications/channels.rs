//! The fleet's accounts with the services. Only an admin says which servers the hub may call.

use clawfleet_language::message;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use ureq::http::Uri;

use super::letter::Account;
use super::service::Service;
use super::{chat, email};
use crate::store::db::{Tx, Word, from_row};
use crate::{Actor, Done, Error, Hub, Operation, Result, Role, Route, params, text};

const MAX_SECRET_BYTES: usize = 1024;

/// A service that the hub may send through. Only an admin sees more than its name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "NotificationChannel")]
pub struct Channel {
    pub service: Service,
    pub server: String,
    pub sender: String,
    pub login: String,
}

from_row!(Channel { service: word, server, sender, login });

pub(super) fn account(tx: &mut Tx, service: Service) -> Result<Option<Account>> {
    tx.optional("SELECT server, sender, login, secret FROM channels WHERE service = $1", params![Word(service)])
}

pub(super) fn require(tx: &mut Tx, service: Service) -> Result<()> {
    let missing = || Error::conflict(message!("hub-channel-not-set-up", service = service.label())).at("service");
    account(tx, service)?.map(drop).ok_or_else(missing)
}

/// The services that notifications can be sent through.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListChannels {}

impl Operation for ListChannels {
    type Output = Vec<Channel>;
    const ROUTE: Route = Route::get("/notification-channels", Role::Viewer).and_for(&[Role::Collector, Role::Owner]);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Self::Output> {
        let channels: Vec<Channel> =
            tx.all("SELECT service, server, sender, login FROM channels ORDER BY service", params![])?;
        let shown = |it: Channel| {
            if by.role == Role::Admin { it } else { Channel { service: it.service, ..Channel::default() } }
        };
        Ok(channels.into_iter().map(shown).collect())
    }
}

/// Lets the hub send through a service, or changes how. A field that is left out stays as it is.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SetChannel {
    pub service: Service,
    /// For email, `smtp://HOST:587` or `smtps://HOST:465`. For a chat service, a relay to use instead of its own API.
    pub server: Option<String>,
    /// The address that email comes from.
    pub sender: Option<String>,
    /// The user name at the SMTP server, if it wants one.
    pub login: Option<String>,
    /// The SMTP password, the Telegram bot's token, or the LINE channel's access token. A new server needs it again.
    pub secret: Option<String>,
}

impl Operation for SetChannel {
    type Output = Done;
    const ROUTE: Route = Route::post("/notification-channels/{service}", Role::Admin);
    const UNAUDITED: &[&str] = &["secret"];

    fn run(self, tx: &mut Tx, _: &Actor, _: &Hub) -> Result<Done> {
        let (service, old) = (self.service, account(tx, self.service)?.unwrap_or_default());
        let edited = |field, new: Option<String>, old: &str| text::line(field, new.as_deref().unwrap_or(old));
        let server = checked_server(service, &edited("server", self.server, &old.server)?)?;
        // A stored secret is never handed to another server.
        let secret = self.secret.or((server == old.server).then_some(old.secret)).unwrap_or_default().trim().to_owned();
        let (sender, login) = (edited("sender", self.sender, &old.sender)?, edited("login", self.login, &old.login)?);
        let account = checked(service, Account { server, sender, login, secret })?;
        tx.queue(
            "INSERT INTO channels (service, server, sender, login, secret) VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (service) DO UPDATE SET server = $2, sender = $3, login = $4, secret = $5",
            params![Word(service), account.server, account.sender, account.login, account.secret],
        )?;
        tx.queue("UPDATE subscriptions SET due_ms = 0 WHERE service = $1", params![Word(service)]).map(|()| Done {})
    }
}

fn checked_server(service: Service, typed: &str) -> Result<String> {
    let typed = typed.trim_end_matches('/');
    let own = match service {
        Service::Email if email::Server::parse(typed).is_some() => return Ok(typed.to_owned()),
        Service::Email => return Err(Error::invalid("server", message!("hub-write-smtp-server"))),
        Service::Telegram => chat::TELEGRAM_SERVER,
        Service::Line => chat::LINE_SERVER,
        Service::Wecom => chat::WECOM_SERVER,
    };
    let server = if typed.is_empty() { own } else { typed };
    let is_web =
        |uri: Uri| matches!(uri.scheme_str(), Some("http" | "https")) && uri.host().is_some_and(|it| !it.is_empty());
    if server.contains(['@', '?', '#']) || !server.parse().is_ok_and(is_web) {
        return Err(Error::invalid("server", message!("hub-write-chat-server", own)));
    }
    Ok(server.to_owned())
}

/// The account with only what its service uses.
fn checked(service: Service, account: Account) -> Result<Account> {
    let secret = &account.secret;
    // A token becomes part of a URL or a header.
    let is_token = |others: &[u8]| secret.bytes().all(|it| it.is_ascii_alphanumeric() || others.contains(&it));
    let (is_fit, rule) = match service {
        Service::Email if account.sender.parse::<lettre::message::Mailbox>().is_err() => {
            return Err(Error::invalid("sender", service.address_rule()));
        }
        Service::Email if account.login.is_empty() => return Ok(Account { secret: String::new(), ..account }),
        Service::Email => (!secret.contains(char::is_control), message!("hub-secret-email")),
        Service::Telegram => (secret.contains(':') && is_token(b":_-"), message!("hub-secret-telegram")),
        Service::Line => (is_token(b"+/=._-"), message!("hub-secret-line")),
        Service::Wecom => return Ok(Account { server: account.server, ..Account::default() }),
    };
    if !is_fit || !(1..=MAX_SECRET_BYTES).contains(&secret.len()) {
        return Err(Error::invalid("secret", rule));
    }
    Ok(if service == Service::Email {
        account
    } else {
        Account { sender: String::new(), login: String::new(), ..account }
    })
}

/// Stops sending through a service, and forgets its secret. Users' subscriptions wait until it is set up again.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RemoveChannel {
    pub service: Service,
}

impl Operation for RemoveChannel {
    type Output = Done;
    const ROUTE: Route = Route::delete("/notification-channels/{service}", Role::Admin);

    fn run(self, tx: &mut Tx, _: &Actor, _: &Hub) -> Result<Done> {
        require(tx, self.service)?;
        tx.queue("DELETE FROM channels WHERE service = $1", params![Word(self.service)]).map(|()| Done {})
    }
}
