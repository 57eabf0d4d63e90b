//! The HTTP API: every [`Operation`] at its route, the payment webhooks, and the claims of new cabinets.
//!
//! - `routes`: the list of operations. `openapi`: the document that is made from the same list.
//! - `server`: connections.

mod openapi;
mod routes;
mod server;

use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{RawPathParams, Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, any, get, on, post};
use clawfleet_language::Message;
use clawfleet_protocol::claim;
pub use openapi::document;
pub(crate) use routes::PREFIX;
use routes::{Registry, WEBHOOK};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value, json};
pub use server::serve;

use crate::accounting::payments::PaymentState;
use crate::auth::tokens;
use crate::json::{deserialize, read_json};
use crate::players::STRIPE_WEBHOOK;
use crate::request::operation::Method;
use crate::webhook_signature::WebhookSignature;
use crate::{Access, Actor, Done, Error, ErrorKind, Hub, Operation, Result, Role, Route, params, text};

const MAX_PUBLIC_BYTES: usize = 16 * 1024;
/// An event about a purchase has about 4 KiB, but an account may send its other events too.
const MAX_STRIPE_EVENT_BYTES: usize = 256 * 1024;
const BODY_WITHIN: Duration = Duration::from_secs(120);
/// The body of a payment or a claim is read before its sender is known.
const PUBLIC_WITHIN: Duration = Duration::from_secs(10);

#[derive(Default)]
struct Routes(Router<Hub>);

impl Registry for Routes {
    fn add<O: Operation>(&mut self) {
        self.mount(O::ROUTE, O::MAX_BYTES, call::<O>);
    }
}

impl Routes {
    /// Not generic, so that axum's machinery is compiled once and not for every operation.
    fn mount(&mut self, route: Route, max_bytes: usize, call: fn(&Hub, Call) -> Result<Response>) {
        let method = match route.method {
            Method::Get => MethodFilter::GET,
            Method::Post => MethodFilter::POST,
            Method::Delete => MethodFilter::DELETE,
        };
        let handler = move |State(hub), path: RawPathParams, request| {
            let path = path.iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
            handle(hub, path, request, route.access, max_bytes, call)
        };
        self.0 = std::mem::take(&mut self.0).route(&format!("{PREFIX}{}", route.path), on(method, handler));
    }
}

/// The API, `/metrics` and `/healthz`.
pub fn router(hub: Hub) -> Router {
    // Anybody may ask for it, so it is made only once.
    static DOCUMENT: LazyLock<Option<Box<RawValue>>> = LazyLock::new(|| to_raw_value(&document()).ok());
    let mut routes = Routes::default();
    routes::all(&mut routes);
    let lost = || async {
        Error::not_found(Message::untranslated(format!("the API has no such route; {PREFIX}/openapi.json lists them")))
    };
    (routes.0)
        .route(&format!("{PREFIX}/openapi.json"), get(|| async { answer(StatusCode::OK, &*DOCUMENT) }))
        .route(&format!("{PREFIX}{WEBHOOK}"), post(take_payment))
        .route(&format!("{PREFIX}{}", claim::PATH), post(take_claim))
        .route(STRIPE_WEBHOOK, post(take_stripe_event))
        .route("/api/{*rest}", any(lost))
        .route("/metrics", get(metrics))
        .route("/healthz", get(health))
        .with_state(hub)
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let mut response = answer(StatusCode::from_u16(self.kind.http_status()).unwrap_or_default(), &self);
        if self.kind == ErrorKind::Unauthenticated {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, header::HeaderValue::from_static("Bearer"));
        }
        response
    }
}

fn answer(status: StatusCode, body: &impl Serialize) -> Response {
    let headers = [
        (header::CONTENT_TYPE, "application/json"),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (status, headers, serde_json::to_vec(body).unwrap_or_default()).into_response()
}

/// Who a request's token says is asking.
pub async fn bearer(hub: &Hub, headers: &HeaderMap) -> Result<Actor> {
    let value = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let token = value.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.to_owned());
    let token = token.ok_or_else(|| {
        Error::new(ErrorKind::Unauthenticated, Message::untranslated("send a token, as `Authorization: Bearer TOKEN`"))
    })?;
    hub.blocking(move |hub| hub.db().read(|tx| tokens::authenticate(tx, &token))).await
}

async fn read_body(body: Body, max_bytes: usize, within: Duration) -> Result<Bytes> {
    let read = tokio::time::timeout(within, axum::body::to_bytes(body, max_bytes)).await;
    let why = || {
        Error::invalid(
            "",
            Message::untranslated(format!("the request's body was cut short, or has more than {max_bytes} bytes")),
        )
    };
    read.ok().and_then(Result::ok).ok_or_else(why)
}

/// A request, apart from which operation it is.
struct Call {
    by: Actor,
    path: Vec<(String, String)>,
    query: Vec<(String, String)>,
    body: Bytes,
}

async fn handle(
    hub: Hub,
    path: Vec<(String, String)>,
    request: Request,
    access: Access,
    max_bytes: usize,
    call: fn(&Hub, Call) -> Result<Response>,
) -> Result<Response> {
    let (head, body) = request.into_parts();
    let by = bearer(&hub, &head.headers).await?;
    by.require(access, &format!("{} {}", head.method, text::detail(head.uri.path())))?;
    let query = serde_urlencoded::from_str(head.uri.query().unwrap_or_default());
    let query =
        query.map_err(|error| Error::invalid("", Message::untranslated(format!("the query is malformed: {error}"))))?;
    let body = read_body(body, max_bytes, BODY_WITHIN).await?;
    let slot = hub.slots().take(Some(&by.name)).await;
    hub.blocking(move |hub| call(hub, Call { by, path, query, body }).inspect(|_| drop(slot))).await
}

fn call<O: Operation>(hub: &Hub, mut call: Call) -> Result<Response> {
    let is_dry = O::ROUTE.method != Method::Get && call.take_dry_run()?;
    let operation: O = if const { matches!(O::ROUTE.method, Method::Post) } {
        deserialize(call.fields()?)?
    } else {
        let query = serde_urlencoded::to_string([call.query, call.path].concat()).unwrap_or_default();
        deserialize(serde_urlencoded::Deserializer::new(form_urlencoded::parse(query.as_bytes())))?
    };
    let output = if is_dry { hub.dry_run(&call.by, operation) } else { hub.run(&call.by, operation) };
    Ok(answer(StatusCode::OK, &output?))
}

impl Call {
    fn take_dry_run(&mut self) -> Result<bool> {
        let given: HashMap<_, _> = self.query.extract_if(.., |(name, _)| name == "dry_run").collect();
        let parse = |value: &String| {
            value.parse().map_err(|_| Error::invalid("dry_run", Message::untranslated("dry_run is true or false")))
        };
        given.values().next().map_or(Ok(false), parse)
    }

    /// The body's fields and the path's.
    fn fields(&mut self) -> Result<Value> {
        if let Some((name, _)) = self.query.first() {
            let name = text::detail(name);
            return Err(Error::invalid(
                &name,
                Message::untranslated(format!("{name} does not go in the query of a POST; only dry_run does")),
            ));
        }
        let mut fields: Map<_, _> = if self.body.is_empty() { Map::new() } else { read_json(&self.body)? };
        for (name, value) in self.path.drain(..) {
            let number = value.parse::<i64>().ok().filter(|_| name == "number");
            fields.insert(name, number.map_or(value.into(), Value::from));
        }
        Ok(fields.into())
    }
}

async fn take_payment(State(hub): State<Hub>, headers: HeaderMap, body: Body) -> Result<Response> {
    let body = read_body(body, MAX_PUBLIC_BYTES, PUBLIC_WITHIN).await?;
    let take = move |hub: &Hub| {
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let seal = WebhookSignature {
            id: header("webhook-id"),
            timestamp: header("webhook-timestamp"),
            signature: header("webhook-signature"),
        };
        hub.take_payment(seal, &body)
    };
    let payment = hub.blocking(take).await?;
    let status = match payment.state {
        PaymentState::Refused => StatusCode::UNPROCESSABLE_ENTITY,
        PaymentState::Pending => StatusCode::ACCEPTED,
        _ => StatusCode::OK,
    };
    Ok(answer(status, &payment))
}

async fn take_stripe_event(State(hub): State<Hub>, headers: HeaderMap, body: Body) -> Result<Response> {
    let body = read_body(body, MAX_STRIPE_EVENT_BYTES, PUBLIC_WITHIN).await?;
    let signature =
        headers.get("stripe-signature").and_then(|value| value.to_str().ok()).unwrap_or_default().to_owned();
    let slot = hub.slots().take(None).await;
    hub.blocking(move |hub| hub.take_stripe_event(&signature, &body).inspect(|()| drop(slot))).await?;
    Ok(answer(StatusCode::OK, &Done {}))
}

async fn take_claim(State(hub): State<Hub>, body: Body) -> Result<Response> {
    let request = read_json(&read_body(body, MAX_PUBLIC_BYTES, PUBLIC_WITHIN).await?)?;
    let slot = hub.slots().take(None).await;
    Ok(answer(StatusCode::OK, &hub.blocking(move |hub| hub.take_claim(&request).inspect(|_| drop(slot))).await?))
}

/// Takings are confidential, so this takes a token like the rest.
async fn metrics(State(hub): State<Hub>, headers: HeaderMap) -> Result<Response> {
    let by = bearer(&hub, &headers).await?;
    by.require(Role::Viewer, "reading the metrics")?;
    let slot = hub.slots().take(Some(&by.name)).await;
    let page = hub.blocking(move |hub| hub.metrics(&by).inspect(|_| drop(slot))).await?;
    let headers =
        [(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8"), (header::CACHE_CONTROL, "no-store")];
    Ok((headers, page).into_response())
}

async fn health(State(hub): State<Hub>) -> Response {
    let database =
        hub.blocking(|hub| hub.db().read(|tx| tx.one::<u64>("SELECT COUNT(*) FROM meta", params![]))).await.is_ok();
    let database = database && hub.db().write_problem().is_none();
    let status = if database && hub.is_connected() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    answer(status, &json!({"database": database, "broker": hub.is_connected(), "leading": hub.is_leading()}))
}
