//! How a page stays up to date, or says that it is not.
//!
//! A page marks the parts that can change. One element asks for the page again every few seconds, and the answer has only
//! those parts. If no answer comes, `console.js` shows one of the [`notices`].

use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use clawfleet_language::t;
use clawfleet_protocol::bytes::Hex;
use maud::{Markup, html};
use serde_json::json;

use crate::form::url;
use crate::format;
use crate::request::{ONCE_HEADER, SHOWN_HEADER, UserRequest};

/// The address that has only the parts of the frame, for a page that has none of its own.
pub const FRAME_PATH: &str = "/status";

/// A part of the page that is kept up to date. It must not hold a field that the user types in.
pub fn live(v: &UserRequest, content: Markup) -> Markup {
    let id = format!("live-{}", v.live_parts.borrow().len());
    named(v, &id, content)
}

pub fn named(v: &UserRequest, id: &str, content: Markup) -> Markup {
    v.live_parts.borrow_mut().push(html! { div.live id=(id) hx-swap-oob="true" { (content) } });
    html! { div.live id=(id) { (content) } }
}

fn digest(v: &UserRequest) -> String {
    Hex::<8>::digest(v.live_parts.borrow().iter().map(|part| part.0.as_str()).collect::<String>()).to_string()
}

/// The element that asks `source` for the live parts.
pub fn poll(v: &UserRequest, source: &str, seconds: u32) -> Markup {
    html! {
        div #poll hx-get=(source) hx-trigger={ "every " (seconds) "s, wake" } hx-swap="outerHTML" hx-sync="this:drop"
            hx-headers=(json!({SHOWN_HEADER: digest(v), ONCE_HEADER: v.once})) {}
    }
}

/// The answer to [`poll`]. If no part has changed it is empty, so that the focus and any selected text stay.
pub fn answer(v: &UserRequest, poll: Markup) -> Response {
    let as_of = [("x-as-of", format::clock(v.now_ms, &v.zone))];
    if v.header(SHOWN_HEADER) == Some(&digest(v)) {
        return (StatusCode::NO_CONTENT, as_of).into_response();
    }
    (as_of, Html(html! { (poll) @for part in v.live_parts.borrow().iter() { (part) } }.0)).into_response()
}

fn as_of(v: &UserRequest) -> Markup {
    html! { (t!(v, "page-shows-how-things-stood")) " " span.as-of { (format::clock(v.now_ms, &v.zone)) } }
}

/// What the page says when it can no longer be kept up to date. The style sheet hides them until then.
pub fn notices(v: &UserRequest) -> Markup {
    html! {
        div #unreachable .notice.bad.link-lost role="alert" {
            b { (t!(v, "page-hub-does-not-answer")) } " " (as_of(v))
        }
        div #gone .notice.warning.link-lost role="alert" {
            b { (t!(v, "page-subject-is-gone")) } " " (as_of(v))
        }
        div #signed-out .notice.warning.link-lost role="alert" {
            b { (t!(v, "page-your-session-has-ended")) } " " (as_of(v)) " · "
            a href=(url("/sign-in", &[("next", &v.here(&[]))])) target="_blank" { (t!(v, "common-sign-in")) }
        }
    }
}

/// The last line of a page, which says whether it is live.
pub fn footer(v: &UserRequest, is_live: bool) -> Markup {
    let time = format::clock(v.now_ms, &v.zone);
    let fixed = html! { p.hint { (t!(v, "page-as-time-reload-page", time)) } };
    html! { @if is_live { noscript { (fixed) } } @else { (fixed) } }
}
