//! A cabinet's log.

use axum::response::Response;
use clawfleet_hub::Result;
use clawfleet_hub::control::remote::{FetchLog, GetLog, Log};
use clawfleet_language::t;
use maud::html;

use super::{Page, orders};
use crate::fields::Field;
use crate::format;
use crate::live::live;
use crate::parts::{Tone, card_with, empty, notice, post};
use crate::request::UserRequest;

const LINES: [&str; 3] = ["200", "1000", "5000"];

pub fn page(v: &UserRequest) -> Result<Response> {
    let page = Page::load(v)?;
    let Log { fetched_ms, lines } = v.run(GetLog { cabinet: v.id.clone() })?;
    let (sent, cabinet) = (orders::sent_notice(v, &page)?, &page.detail.cabinet);
    let field = Field::new(v, "lines", t!(v, "field-lines")).select(LINES.map(|count| (count, count.to_owned())));
    page.frame("/log").refreshed_every(2).show(html! {
        (live(v, html! { (sent) @if !cabinet.online { (notice(Tone::Warning, t!(v, "cabinet-cabinet-offline-command-waits"))) } }))
        @if !cabinet.revoked {
            div.card { (post(v, &page.path("/log"), html! { div.fields { (field) } div.actions { button.primary { (t!(v, "log-fetch")) } } })) }
        }
        (live(v, match fetched_ms {
            None => html! { section.card { (empty(t!(v, "log-none-yet"), t!(v, "log-about"))) } },
            Some(time_ms) => card_with(t!(v, "log-newest-first"), format::moment(v, time_ms), html! {
                pre.log lang="en" { @for line in lines.iter().rev() { (line) "\n" } }
            }),
        }))
    })
}

pub fn fetch(v: &UserRequest) -> Result<Response> {
    v.submit(FetchLog { cabinet: v.id.clone(), lines: v.whole("lines")? }, |sent| {
        orders::sent_outcome(v, "/log", &sent)
    })
}
