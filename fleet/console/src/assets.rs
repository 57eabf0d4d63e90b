//! The files that pages load. They are in the program, and their addresses change when they do.

use std::sync::LazyLock;

use axum::extract::Path;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use clawfleet_protocol::bytes::Hex;

const STYLE: &str = concat!(include_str!("../assets/frame.css"), include_str!("../assets/parts.css"));
const FILES: [(&str, &str, &str); 5] = [
    ("console.css", "text/css; charset=utf-8", STYLE),
    ("console.js", "text/javascript; charset=utf-8", include_str!("../assets/console.js")),
    ("htmx.js", "text/javascript; charset=utf-8", include_str!("../assets/htmx-2.0.11.min.js")),
    ("visit.js", "text/javascript; charset=utf-8", include_str!("../assets/visit.js")),
    ("icon.svg", "image/svg+xml", include_str!("../assets/icon.svg")),
];

pub fn url(name: &str) -> String {
    static VERSION: LazyLock<Hex<4>> = LazyLock::new(|| Hex::digest(FILES.map(|(.., content)| content).concat()));
    format!("/assets/{name}?v={}", *VERSION)
}

pub async fn serve(Path(name): Path<String>) -> Response {
    let Some((_, kind, content)) = FILES.into_iter().find(|(known, ..)| *known == name) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    ([(header::CONTENT_TYPE, kind), (header::CACHE_CONTROL, "max-age=31536000, immutable")], content).into_response()
}
