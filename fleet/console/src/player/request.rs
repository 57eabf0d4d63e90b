//! One request from a player's phone.

use std::time::Duration;

use axum::extract::Request;
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use clawfleet_hub::players::PAGE_PATH;
use clawfleet_hub::{Error, ErrorKind, Result};
use clawfleet_language::{Language, t};
use maud::{Markup, html};

use crate::form::{Form, url};
use crate::{Console, layout, serve, standalone, words};

/// A report in Chinese takes nine bytes for each character.
const MAX_BODY_BYTES: usize = 16 << 10;
const BODY_WITHIN: Duration = Duration::from_secs(10);
const RETRY_S: u32 = 3;

pub type Page = fn(&PlayerRequest) -> Result<Response>;

#[derive(Debug)]
pub struct PlayerRequest {
    pub console: Console,
    pub language: Language,
    /// The sticker's code, and the part of the path after it.
    pub code: String,
    pub rest: String,
    /// The query, and then the body of a `POST`.
    pub form: Form,
}

impl AsRef<Language> for PlayerRequest {
    fn as_ref(&self) -> &Language {
        &self.language
    }
}

impl PlayerRequest {
    /// The address of the cabinet's page, or of one under it, in the same language.
    pub fn url(&self, rest: &str) -> String {
        url(&format!("{PAGE_PATH}{}{rest}", self.code), &[("language", self.language.tag())])
    }

    pub fn show(&self, title: &str, reload_s: Option<u32>, body: &Markup) -> Response {
        let body = html! { main {
            @if self.console.is_demo { p.note { (t!(self, "player-demo")) } }
            h1 { (title) }
            (body)
        } };
        standalone::answer(standalone::document(self.language, title, reload_s, &body))
    }

    pub fn back(&self) -> Markup {
        html! { a.button #back href=(self.url("")) { (t!(self, "player-back")) } }
    }

    /// A page that was asked for, and not sent, asks again by itself.
    fn busy(&self, is_post: bool) -> Response {
        let body = html! { p { (t!(self, "player-busy")) } @if is_post { (self.back()) } };
        let page = self.show(&t!(self, "page-try-again-in-moment"), (!is_post).then_some(RETRY_S), &body);
        (StatusCode::SERVICE_UNAVAILABLE, [(header::RETRY_AFTER, RETRY_S)], page).into_response()
    }

    fn failure(&self, error: &Error, is_post: bool) -> Response {
        if error.kind == ErrorKind::Unavailable {
            tracing::warn!("the hub cannot answer a player: {error}");
            return self.busy(is_post);
        }
        let body = html! { p { (words::problem(self.language, error)) } @if error.kind != ErrorKind::NotFound { (self.back()) } };
        (layout::status(error), self.show(&t!(self, "page-did-not-work"), None, &body)).into_response()
    }
}

/// `is_checkout` says that the page waits for the payment provider.
pub async fn serve(console: Console, request: Request, page: Page, is_checkout: bool) -> Response {
    let (head, body) = request.into_parts();
    let path = head.uri.path().strip_prefix(PAGE_PATH).unwrap_or_default();
    let (code, rest) = path.split_once('/').unwrap_or((path, ""));
    let (mut form, is_post) =
        (Form::parse(head.uri.query().unwrap_or_default().as_bytes()), head.method == Method::POST);
    if is_post {
        // A body that is too long or too slow counts as an empty one, which each form refuses in its own words.
        let read = tokio::time::timeout(BODY_WITHIN, axum::body::to_bytes(body, MAX_BODY_BYTES)).await;
        form.0.extend(Form::parse(&read.ok().and_then(Result::ok).unwrap_or_default()).0);
    }
    let of_phone = head.headers.get(header::ACCEPT_LANGUAGE).and_then(|value| value.to_str().ok());
    let language =
        [form.raw("language"), of_phone].into_iter().flatten().find_map(Language::asked_for).unwrap_or_default();
    let player = PlayerRequest { console, language, code: code.to_owned(), rest: rest.to_owned(), form };
    let mut response = match player.console.hub.slots().take_for_player(serve::address(&head), is_checkout).await {
        Some(slot) => {
            serve::on_a_thread(slot, move || page(&player).unwrap_or_else(|error| player.failure(&error, is_post)))
                .await
        }
        None => player.busy(is_post),
    };
    // The hub has few connections, and players must not keep them from the console.
    response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    response
}
