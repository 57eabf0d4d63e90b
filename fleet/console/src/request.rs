//! One request, as a page sees it.

use std::net::IpAddr;
use std::ops::Deref;
use std::str::FromStr;

use axum::http::{HeaderMap, Method, header};
use clawfleet_hub::auth::users::Session;
use clawfleet_hub::management::fleet::{Fleet, GetFleet};
use clawfleet_hub::registry::calendar;
use clawfleet_hub::{Actor, Error, Hub, Operation, Result, Role};
use clawfleet_protocol::money::{Amount, Currency};
use jiff::tz::TimeZone;

use crate::form::{self, Form};
use crate::hooks::Viewer;
use crate::{Console, Language, tr};

/// A request from somebody who may not be signed in.
#[derive(Debug)]
pub struct PublicRequest {
    pub console: Console,
    pub language: Language,
    pub method: Method,
    pub path: String,
    /// The part of the path that its route leaves open, if there is one.
    pub id: String,
    /// The query of a `GET`, or the body of a `POST`.
    pub form: Form,
    /// The file that came with the form.
    pub upload: Option<Vec<u8>>,
    pub headers: HeaderMap,
    pub address: Option<IpAddr>,
    /// What this caller's forms must send back.
    pub csrf: String,
    /// Why the form that is being shown again was refused.
    pub problem: Option<Error>,
}

impl AsRef<Language> for PublicRequest {
    fn as_ref(&self) -> &Language {
        &self.language
    }
}

impl PublicRequest {
    pub fn hub(&self) -> &Hub {
        &self.console.hub
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn cookie(&self, name: &str) -> Option<&str> {
        let lines = self.headers.get_all(header::COOKIE).into_iter().map(|line| line.as_bytes());
        let mut cookies = lines.flat_map(|line| line.split(|byte| *byte == b';')).flat_map(str::from_utf8);
        cookies.find_map(|cookie| cookie.trim().strip_prefix(name)?.strip_prefix('='))
    }

    /// Whether the browser speaks HTTPS, to a proxy in front of the hub.
    pub fn is_secure(&self) -> bool {
        self.header("x-forwarded-proto") == Some("https")
            || self.header("origin").is_some_and(|origin| origin.starts_with("https://"))
    }

    pub fn is_post(&self) -> bool {
        self.method == Method::POST
    }

    /// This page's address with some of its query changed. After a `POST` there is none to come back to.
    pub fn here(&self, changes: &[(&str, &str)]) -> String {
        if self.is_post() {
            return "/".to_owned();
        }
        let is_kept = |name: &str| name != "done" && changes.iter().all(|(changed, _)| *changed != name);
        let kept =
            self.form.0.iter().map(|(name, value)| (name.as_str(), value.as_str())).filter(|(name, _)| is_kept(name));
        form::url(&self.path, &kept.chain(changes.iter().copied()).collect::<Vec<_>>())
    }

    /// A field that must be a whole number, if it is given.
    pub fn whole<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        let malformed = |_| Error::invalid(name, tr!(self, "Enter a whole number.", "请输入整数。", "請輸入整數。"));
        self.form.given(name).map(|text| form::narrow(&text).parse().map_err(malformed)).transpose()
    }

    /// A field that must be money in major units, if it is given.
    pub fn amount(&self, name: &str, currency: Currency) -> Result<Option<Amount>> {
        let example = currency.major(Amount(1250));
        let why = tr!(
            self,
            "Enter an amount in {currency}, such as {example}.",
            "请输入 {currency} 金额，例如 {example}。",
            "請輸入 {currency} 金額，例如 {example}。"
        );
        let parse = |text: String| currency.parse_major(&form::decimal(&text)).map_err(|_| Error::invalid(name, why));
        self.form.given(name).map(parse).transpose()
    }

    /// A field that may not be left blank.
    pub fn needed<T>(&self, name: &str, value: Option<T>) -> Result<T> {
        value.ok_or_else(|| Error::invalid(name, tr!(self, "Fill this in.", "请填写此项。", "請填寫此欄。")))
    }

    /// The number in the path.
    pub fn number(&self) -> Result<i64> {
        self.id.parse().map_err(|_| Error::not_found(""))
    }
}

/// A request from a user.
#[derive(Debug)]
pub struct UserRequest {
    pub caller: PublicRequest,
    pub session: Session,
    pub fleet: Fleet,
    /// The fleet's time zone.
    pub zone: TimeZone,
    pub now_ms: i64,
}

impl Deref for UserRequest {
    type Target = PublicRequest;

    fn deref(&self) -> &PublicRequest {
        &self.caller
    }
}

impl AsRef<Language> for UserRequest {
    fn as_ref(&self) -> &Language {
        &self.language
    }
}

impl UserRequest {
    pub fn new(caller: PublicRequest, session: Session) -> Result<Self> {
        let fleet = caller.hub().run(&session.actor, GetFleet {})?;
        let zone = calendar::time_zone(&fleet.preferences.time_zone).unwrap_or(TimeZone::UTC);
        Ok(Self { now_ms: caller.hub().db().now(), caller, session, fleet, zone })
    }

    pub fn run<O: Operation>(&self, operation: O) -> Result<O::Output> {
        self.hub().run(&self.session.actor, operation)
    }

    /// `None` if this very form, with its [`once`](crate::parts::once), has acted already.
    pub fn run_once<O: Operation>(&self, operation: O) -> Result<Option<O::Output>> {
        if self.form.given("once").is_none() {
            return self.run(operation).map(Some);
        }
        self.hub().run_once(&self.session.actor, &format!("{} {:?}", self.path, self.form.0), operation)
    }

    pub fn dry_run<O: Operation>(&self, operation: O) -> Result<O::Output> {
        self.hub().dry_run(&self.session.actor, operation)
    }

    /// For leaving out what would only be refused.
    pub fn is(&self, role: Role) -> bool {
        self.session.actor.role >= role
    }

    pub fn manages_fleet(&self) -> bool {
        self.is(Role::Manager) && self.session.actor.sites.is_none()
    }
}

/// For the cabinet in the request's path, after it has been checked that the actor may see it.
pub fn viewer(caller: &PublicRequest, actor: Actor) -> Viewer {
    let (cabinet, csrf) = (caller.id.clone(), caller.csrf.clone());
    Viewer { base: format!("/cabinets/{cabinet}/panel"), cabinet, actor, language: caller.language, csrf }
}
