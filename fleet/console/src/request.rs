//! One request, as a page sees it.

use std::cell::RefCell;
use std::net::IpAddr;
use std::ops::Deref;
use std::str::FromStr;

use axum::http::{HeaderMap, Method, header};
use clawfleet_hub::auth::users::Session;
use clawfleet_hub::management::fleet::{Fleet, GetFleet};
use clawfleet_hub::registry::calendar;
use clawfleet_hub::registry::target::Target;
use clawfleet_hub::request::operation;
use clawfleet_hub::{Actor, Error, Hub, Operation, Result, Role};
use clawfleet_language::{Language, message};
use clawfleet_protocol::money::{Amount, Currency};
use clawfleet_protocol::text::excerpt;
use jiff::tz::TimeZone;
use maud::Markup;

use crate::Console;
use crate::form::{self, Form};
use crate::hooks::Viewer;

/// The field of every form that has the address of its page.
pub const BACK: &str = "back";
/// The field of a query that has the receipt of the form which led there.
pub const RESULT: &str = "done";
/// The start of the name of the hidden field that holds what another field held when its form was made.
pub const WAS: &str = "was:";
/// A page that asks for its live parts sends the digest of those that it shows, and its token.
pub const SHOWN_HEADER: &str = "x-shown";
pub const ONCE_HEADER: &str = "x-once";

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
    /// The token of this showing of the page. Its forms send it back.
    pub once: String,
    /// For a `POST`: the same for every repeat of the form, and different for any other.
    pub receipt: String,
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

    /// Whether the page is being asked only for its live parts.
    pub fn is_refresh(&self) -> bool {
        self.header(SHOWN_HEADER).is_some()
    }

    /// This page's address with some of its query changed. For a `POST` it is the address of the form's page.
    pub fn here(&self, changes: &[(&str, &str)]) -> String {
        let back = self.form.text(BACK);
        let (path, query) = match form::local(&back).split_once('?') {
            _ if !self.is_post() => (self.path.as_str(), self.form.clone()),
            Some((path, query)) => (path, Form::parse(query.as_bytes())),
            None => (form::local(&back), Form::default()),
        };
        let fields = query.0.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let kept = fields.filter(|(name, _)| *name != RESULT && changes.iter().all(|(changed, _)| changed != name));
        form::address(path, kept.chain(changes.iter().copied().filter(|(_, value)| !value.is_empty())))
    }

    /// What the field held when its form was made, if the form says so.
    pub fn was(&self, name: &str) -> Option<&str> {
        self.form.raw(&format!("{WAS}{name}"))
    }

    /// Whether the user has changed a field. `current` is what it would hold in a new form.
    pub fn is_touched(&self, name: &str, current: &str) -> bool {
        self.form.raw(name).is_some_and(|typed| typed.trim() != self.was(name).unwrap_or(current).trim())
    }

    /// Refuses the form if somebody else has changed a field's value since the form was made.
    pub fn require_unchanged(&self, name: &str, current: &str) -> Result<()> {
        if self.was(name).is_none_or(|was| was == current) {
            return Ok(());
        }
        Err(Error::conflict(message!("page-conflict")).at(name))
    }

    /// What was typed into a field, but only if the user changed it. So a form that was left open cannot undo what somebody
    /// else has changed since.
    pub fn changed(&self, name: &str, current: &str) -> Result<Option<String>> {
        let typed = self.form.text(name);
        if !self.is_touched(name, current) || typed == current {
            return Ok(None);
        }
        self.require_unchanged(name, current).map(|()| Some(typed))
    }

    /// As [`changed`](Self::changed), for a whole number.
    pub fn changed_whole<T: FromStr>(&self, name: &str, current: impl ToString) -> Result<Option<T>> {
        self.changed(name, &current.to_string())?.map(|_| self.needed(name, self.whole(name)?)).transpose()
    }

    /// A field that must be a whole number, if it is given.
    pub fn whole<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        let malformed = |_| Error::invalid(name, message!("page-enter-whole-number"));
        self.form.given(name).map(|text| form::ungrouped(&text).parse().map_err(malformed)).transpose()
    }

    /// A field that must be money in major units, if it is given.
    pub fn amount(&self, name: &str, currency: Currency) -> Result<Option<Amount>> {
        let example = currency.major(Amount(1250));
        let malformed = || Error::invalid(name, message!("page-enter-amount-in-currency", currency, example));
        self.form.given(name).map(|text| form::amount(&text, currency).ok_or_else(malformed)).transpose()
    }

    /// A field that must be a currency's code, if it is given.
    pub fn currency(&self, name: &str) -> Result<Option<Currency>> {
        let malformed = |_| Error::invalid(name, message!("common-choose-one-from-list"));
        self.form.given(name).map(|code| form::narrow(&code).to_uppercase().parse().map_err(malformed)).transpose()
    }

    /// The field `target`.
    pub fn target(&self) -> Result<Target> {
        let id = form::narrow(&self.form.text("target"));
        let unknown = |_| Error::invalid("target", message!("hub-there-no-cabinet-id", id = excerpt(&id).to_string()));
        self.form.text("target").parse().or_else(|_| id.parse()).map_err(unknown)
    }

    /// A field that may not be left blank.
    pub fn needed<T>(&self, name: &str, value: Option<T>) -> Result<T> {
        value.ok_or_else(|| Error::invalid(name, message!("page-fill-this-in")))
    }

    /// The number in the path.
    pub fn number(&self) -> Result<i64> {
        self.id.parse().map_err(|_| Error::not_found(message!("page-there-no-such-page")))
    }
}

/// A request from a user.
#[derive(Debug)]
pub struct UserRequest {
    pub caller: PublicRequest,
    pub session: Session,
    pub fleet: Fleet,
    /// The parts of the page that are kept up to date, as far as it has been made.
    pub live_parts: RefCell<Vec<Markup>>,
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
        Ok(Self { now_ms: caller.hub().db().now(), caller, session, fleet, zone, live_parts: RefCell::default() })
    }

    /// Reads. A change goes through [`submit`](Self::submit).
    pub fn run<O: Operation>(&self, operation: O) -> Result<O::Output> {
        const { assert!(matches!(O::ROUTE.method, operation::Method::Get), "a change must go through `submit`") };
        self.hub().run(&self.session.actor, operation)
    }

    pub fn dry_run<O: Operation>(&self, operation: O) -> Result<O::Output> {
        self.hub().dry_run(&self.session.actor, operation)
    }

    /// Whether the hub would do this now, so that its button is worth offering. This takes the lock on writing, so it is not
    /// for a live part.
    pub fn may<O: Operation>(&self, operation: O) -> bool {
        self.dry_run(operation).is_ok()
    }

    /// For leaving out what would only be refused.
    pub fn is(&self, role: Role) -> bool {
        self.session.actor.role >= role
    }

    /// Whether their role may ask for this operation at all.
    pub fn may_ask<O: Operation>(&self) -> bool {
        O::ROUTE.access.admits(self.session.actor.role)
    }

    pub fn is_owner(&self) -> bool {
        self.session.actor.role == Role::Owner
    }

    pub fn sees_fleet(&self) -> bool {
        self.is(Role::Viewer) && self.session.actor.sites.is_none()
    }

    pub fn manages_fleet(&self) -> bool {
        self.is(Role::Manager) && self.sees_fleet()
    }
}

/// For the cabinet in the request's path, after it has been checked that the actor may see it.
pub fn viewer(caller: &PublicRequest, actor: Actor) -> Viewer {
    let (cabinet, csrf) = (caller.id.clone(), caller.csrf.clone());
    Viewer { base: format!("/cabinets/{cabinet}/panel"), cabinet, actor, language: caller.language, csrf }
}
