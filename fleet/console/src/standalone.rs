//! Pages that are whole in one answer, with no script, no cookie and no further request. They work on a slow link, and
//! as a saved file.

use std::sync::LazyLock;

use axum::response::{Html, IntoResponse, Response};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use clawfleet_language::Language;
use clawfleet_language::notice::Section;
use clawfleet_protocol::bytes::Sha256Sum;
use maud::{DOCTYPE, Markup, PreEscaped, html};

const STYLE: &str = include_str!("../assets/standalone.css");

/// It does not limit where forms lead, because a browser would apply that to the redirect to the payment provider.
static POLICY: LazyLock<String> = LazyLock::new(|| {
    let hash = BASE64_STANDARD.encode(Sha256Sum::digest(STYLE).0);
    format!("default-src 'none'; style-src 'sha256-{hash}'; img-src data:; base-uri 'none'; frame-ancestors 'none'")
});

/// With `reload_s`, the browser asks for the page again after so many seconds.
pub fn document(language: Language, title: &str, reload_s: Option<u32>, body: &Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang=(language.tag()) {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                @if let Some(seconds) = reload_s { meta http-equiv="refresh" content=(seconds); }
                title { (title) }
                link rel="icon" href="data:,";
                style { (PreEscaped(STYLE)) }
            }
            body { (body) }
        }
    };
    page.into_string()
}

/// The address of such a page is its secret, so neither another site nor a search engine may learn it.
pub fn answer(document: String) -> Response {
    let headers =
        [("content-security-policy", POLICY.as_str()), ("referrer-policy", "no-referrer"), ("x-robots-tag", "noindex")];
    (headers, Html(document)).into_response()
}

pub fn lines(Section { heading, lines }: &Section) -> Markup {
    html! { h2 { (heading) } @for line in lines { p { (line) } } }
}
