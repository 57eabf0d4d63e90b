//! From a request to a page: the session, the check against forged requests, and the headers of every answer.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::{ConnectInfo, FromRequest, FromRequestParts, Multipart, RawPathParams, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use clawfleet_hub::auth::users::Session;
use clawfleet_hub::registry::cabinets;
use clawfleet_hub::request::slots::Slot;
use clawfleet_hub::{Access, Error, ErrorKind, Result, Role, text};
use clawfleet_language::{Language, message};
use clawfleet_protocol::bytes::{Hex, Sha256Sum};

use crate::form::random_id;
use crate::form::{self, Form};
use crate::request::{BACK, ONCE_HEADER, PublicRequest, UserRequest};
use crate::{Console, layout};

pub const SESSION_COOKIE: &str = "clawfleet_session";
pub const LANGUAGE_COOKIE: &str = "clawfleet_language";
/// What the sign-in form's token is made from, since there is no session yet.
const GUEST_COOKIE: &str = "clawfleet_guest";
const MAX_BODY_BYTES: usize = 512 << 10;
/// The body limit for an import. The preview's form posts the file again, in base64.
pub const MAX_IMPORT_BODY_BYTES: usize = 2 * clawfleet_hub::management::import::MAX_FILE_BYTES;
const MAX_GUEST_BODY_BYTES: usize = 64 << 10;
const BODY_WITHIN: Duration = Duration::from_secs(120);
const GUEST_BODY_WITHIN: Duration = Duration::from_secs(10);

const HEADERS: [(&str, &str); 8] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("permissions-policy", "camera=(), geolocation=(), microphone=()"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
];

pub type Page = fn(&UserRequest) -> Result<Response>;
pub type PublicPage = fn(&mut PublicRequest) -> Result<Response>;

/// The field of a form that is sent again after its user has signed in, to be shown and not to act.
pub const RESUMED: &str = "resumed";

/// What an address does for a user.
#[derive(Clone, Copy, Debug)]
pub struct Handler {
    pub access: Access,
    pub run: Page,
    /// The page that shows the form again, if what it sent is refused.
    pub again: Option<Page>,
    /// The page for a form whose session has ended.
    pub signed_out: PublicPage,
}

pub async fn add_headers(mut response: Response) -> Response {
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// Sends the browser on to a page of the console.
pub fn go(to: &str) -> Result<Response> {
    Ok(Redirect::to(form::local(to)).into_response())
}

/// As [`go`], for the whole window even if htmx is asking for a part of it.
pub fn leave(caller: &PublicRequest, to: &str) -> Response {
    match caller.header("hx-request") {
        Some(_) => [("hx-redirect", form::local(to))].into_response(),
        None => Redirect::to(form::local(to)).into_response(),
    }
}

pub fn set_cookie(caller: &PublicRequest, response: &mut Response, name: &str, value: &str, lasts_s: i64) {
    let secure = if caller.is_secure() { "; Secure" } else { "" };
    let cookie = format!("{name}={value}; Path=/; Max-Age={lasts_s}; HttpOnly; SameSite=Lax{secure}");
    if let Ok(cookie) = cookie.parse() {
        response.headers_mut().append(header::SET_COOKIE, cookie);
    }
}

/// A page can give this away, and the cookie that it is made from stays secret.
fn token_for(cookie: &str) -> String {
    Sha256Sum::digest(format!("csrf {cookie}")).to_string()
}

/// Only a proxy on this machine is believed about whom it speaks for.
pub fn address(head: &Parts) -> Option<IpAddr> {
    let ConnectInfo(peer) = head.extensions.get::<ConnectInfo<SocketAddr>>()?;
    let last = head.headers.get_all("x-forwarded-for").into_iter().next_back();
    let forwarded = last.and_then(|list| list.to_str().ok()?.rsplit(',').next()?.trim().parse().ok());
    Some(forwarded.filter(|_| peer.ip().to_canonical().is_loopback()).unwrap_or(peer.ip()))
}

async fn receive(console: Console, head: &mut Parts) -> PublicRequest {
    let params = RawPathParams::from_request_parts(head, &()).await.ok();
    let id = params.and_then(|params| Some(params.iter().next()?.1.to_owned())).unwrap_or_default();
    let mut caller = PublicRequest {
        console,
        language: Language::default(),
        method: head.method.clone(),
        path: head.uri.path().to_owned(),
        id,
        form: Form::parse(head.uri.query().unwrap_or_default().as_bytes()),
        upload: None,
        headers: head.headers.clone(),
        address: address(head),
        csrf: String::new(),
        once: String::new(),
        receipt: String::new(),
        problem: None,
    };
    // A page keeps its token while its live parts are replaced, so two taps on one button are still one form.
    let kept = caller.header(ONCE_HEADER).filter(|_| caller.is_refresh()).map(str::to_owned);
    caller.once = kept.or_else(|| random_id().ok()).unwrap_or_else(|| caller.hub().db().now().to_string());
    let chosen = caller.cookie(LANGUAGE_COOKIE).and_then(Language::asked_for);
    caller.language = chosen.or_else(|| Language::asked_for(caller.header("accept-language")?)).unwrap_or_default();
    caller
}

/// Reads a `POST`'s form.
async fn read_form(caller: &mut PublicRequest, head: Parts, body: Body, max_bytes: usize) -> Result<()> {
    if !caller.is_post() {
        return Ok(());
    }
    let too_large = Error::invalid("", message!("page-was-too-large-or"));
    let within = if max_bytes > MAX_GUEST_BODY_BYTES { BODY_WITHIN } else { GUEST_BODY_WITHIN };
    let read = tokio::time::timeout(within, axum::body::to_bytes(body, max_bytes)).await;
    let body = read.ok().and_then(Result::ok).ok_or_else(|| too_large.clone())?;
    if caller.header("content-type").is_some_and(|kind| kind.starts_with("multipart/")) {
        read_parts(caller, head, body).await.ok_or(too_large)?;
    } else {
        caller.form = Form::parse(&body);
    }
    // A form without a token was not sent by a page, and each such request acts.
    let once = caller.form.given("once").unwrap_or_else(|| caller.once.clone());
    caller.receipt = Hex::<16>::digest(format!("{once} {} {:?}", caller.path, caller.form.0)).to_string();
    Ok(())
}

/// Refuses a `POST` that no page of this session sent.
fn check_form(caller: &PublicRequest) -> Result<()> {
    if caller.form.given(RESUMED).is_some() {
        return Err(Error::forbidden(message!("page-you-signed-in-again")));
    }
    if caller.is_post() { check_token(caller, caller.form.raw("csrf")) } else { Ok(()) }
}

fn is_foreign(caller: &PublicRequest) -> bool {
    matches!(caller.header("sec-fetch-site"), Some("cross-site" | "same-site"))
}

async fn read_parts(caller: &mut PublicRequest, head: Parts, body: Bytes) -> Option<()> {
    let mut parts = Multipart::from_request(Request::from_parts(head, body.into()), &()).await.ok()?;
    while let Some(part) = parts.next_field().await.ok()? {
        if part.file_name().is_some() {
            caller.upload = Some(part.bytes().await.ok()?.into());
        } else {
            caller.form.0.push((part.name()?.to_owned(), part.text().await.ok()?));
        }
    }
    Some(())
}

fn check_token(caller: &PublicRequest, offered: Option<&str>) -> Result<()> {
    // Comparing digests takes no longer for a nearer guess.
    if is_foreign(caller) || offered.map(Sha256Sum::digest) != Some(Sha256Sum::digest(&caller.csrf)) {
        return Err(Error::forbidden(message!("page-form-out-date-or")));
    }
    Ok(())
}

async fn session(caller: &mut PublicRequest) -> Result<Option<Session>> {
    let secret = caller.cookie(SESSION_COOKIE).unwrap_or_default().to_owned();
    caller.csrf = token_for(&secret);
    caller.hub().blocking(move |hub| hub.session(&secret)).await
}

/// The answer for somebody who has no session. What they have typed is never thrown away without a word.
async fn refuse_guest(mut caller: PublicRequest, head: Parts, body: Body, signed_out: PublicPage) -> Response {
    if caller.is_refresh() {
        return StatusCode::UNAUTHORIZED.into_response();
    }
    if caller.is_post() && !is_foreign(&caller) && caller.path != "/sign-out" {
        let is_lost = read_form(&mut caller, head, body, MAX_GUEST_BODY_BYTES).await.is_err();
        if is_lost || caller.form.given(BACK).is_some() {
            return as_guest(caller, signed_out).await;
        }
    }
    // What htmx asks for is a part of a page, and no place to come back to.
    let next = Some(caller.here(&[])).filter(|next| next != "/" && caller.header("hx-request").is_none());
    leave(&caller, &form::url("/sign-in", &[("next", &next.unwrap_or_default())]))
}

pub async fn on_a_thread(slot: Slot, work: impl FnOnce() -> Response + Send + 'static) -> Response {
    let work = move || {
        let _slot = slot;
        work()
    };
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}

/// Serves a page that needs no session.
pub async fn public_page(console: Console, request: Request, page: PublicPage) -> Response {
    let (mut head, body) = request.into_parts();
    let mut caller = receive(console, &mut head).await;
    match read_form(&mut caller, head, body, MAX_GUEST_BODY_BYTES).await {
        Ok(()) => as_guest(caller, move |caller| check_form(caller).and_then(|()| page(caller))).await,
        Err(error) => layout::bare_failure(&caller, &error),
    }
}

async fn as_guest(
    mut caller: PublicRequest,
    page: impl FnOnce(&mut PublicRequest) -> Result<Response> + Send + 'static,
) -> Response {
    let known = caller.cookie(GUEST_COOKIE).map(str::to_owned);
    let guest = match known.clone().map_or_else(random_id, Ok) {
        Ok(guest) => guest,
        Err(error) => return layout::bare_failure(&caller, &error),
    };
    caller.csrf = token_for(&guest);
    let slot = caller.hub().slots().take(None).await;
    on_a_thread(slot, move || {
        let mut response = page(&mut caller).unwrap_or_else(|error| layout::bare_failure(&caller, &error));
        if known.is_none() {
            set_cookie(&caller, &mut response, GUEST_COOKIE, &guest, 30 * 24 * 60 * 60);
        }
        response
    })
    .await
}

/// Serves a page to a user.
pub async fn signed_in_page(console: Console, request: Request, handler: Handler) -> Response {
    let (mut head, body) = request.into_parts();
    let mut caller = receive(console, &mut head).await;
    let session = match session(&mut caller).await {
        Ok(Some(session)) => session,
        Ok(None) => return refuse_guest(caller, head, body, handler.signed_out).await,
        Err(error) => return layout::bare_failure(&caller, &error),
    };
    let may_import = caller.path.starts_with("/import") && session.actor.role >= Role::Manager;
    let max_bytes = if may_import { MAX_IMPORT_BODY_BYTES } else { MAX_BODY_BYTES };
    let read = read_form(&mut caller, head, body, max_bytes).await;
    // Another site's fields are not even shown.
    if let Err(error) = read.and_then(|()| if is_foreign(&caller) { check_form(&caller) } else { Ok(()) }) {
        return layout::bare_failure(&caller, &error);
    }
    let slot = caller.hub().slots().take(Some(&session.actor.name)).await;
    on_a_thread(slot, move || match UserRequest::new(caller, session) {
        Ok(request) => handler.answer(request),
        Err(error) => error.into_response(),
    })
    .await
}

impl Handler {
    fn answer(self, mut request: UserRequest) -> Response {
        if let Err(error) = request.session.actor.require(self.access, "this page") {
            return layout::failure(&request, &error);
        }
        let run = || request.earlier_answer().map_or_else(|| (self.run)(&request), Ok);
        let error = match check_form(&request).and_then(|()| run()) {
            Ok(response) => return response,
            Err(error) => error,
        };
        // Of two copies of a form that arrive together, the second can fail on what the first has just done.
        if let Some(response) = request.earlier_answer() {
            return response;
        }
        if error.kind == ErrorKind::Unavailable {
            tracing::warn!("the console cannot answer {}: {error}", text::detail(&request.path));
        }
        request.caller.problem = Some(error.clone());
        match self.again.filter(|_| !request.is_refresh()).and_then(|page| page(&request).ok()) {
            Some(page) => (layout::status(&error), page).into_response(),
            None => layout::failure(&request, &error),
        }
    }
}

/// Stands before a live panel's routes.
pub async fn guard_panel(State(console): State<Console>, request: Request, next: Next) -> Response {
    let (mut head, body) = request.into_parts();
    let mut caller = receive(console, &mut head).await;
    let Ok(Some(Session { actor, .. })) = session(&mut caller).await else {
        return StatusCode::UNAUTHORIZED.into_response();
    };
    if let Err(error) = actor.require(Role::Viewer, "a cabinet's panel") {
        return error.into_response();
    }
    if caller.method != Method::GET
        && let Err(error) = check_token(&caller, caller.header("x-csrf-token"))
            .and_then(|()| actor.require(Role::Technician, "working a cabinet's panel"))
    {
        return error.into_response();
    }
    let (by, cabinet) = (actor.clone(), caller.id.clone());
    if let Err(error) = caller.hub().blocking(move |hub| hub.db().read(|tx| cabinets::find(tx, &by, &cabinet))).await {
        return error.into_response();
    }
    head.extensions.insert(crate::request::viewer(&caller, actor));
    next.run(Request::from_parts(head, body)).await
}
