//! A collector's round: what to load, and where to drive.

use axum::response::Response;
use clawfleet_hub::Result;
use clawfleet_hub::management::round::{CabinetNeeds, GetRound, Stop};
use clawfleet_hub::management::visit::GetVisit;
use clawfleet_hub::registry::sites::ListSites;
use clawfleet_language::t;
use maud::{Markup, html};

use crate::assets;
use crate::fields::Field;
use crate::form::url;
use crate::format::count;
use crate::layout::{Frame, Section};
use crate::live::live;
use crate::parts::{Tone, badge, card, card_with, empty};
use crate::request::UserRequest;
use crate::words::trouble_badge;

pub fn page(v: &UserRequest) -> Result<Response> {
    let (round, sites) = (v.run(GetRound {})?, v.run(ListSites {})?);
    let load = html! { ul.rows { @for load in &round.load { li { span { (prize_name(v, &load.prize)) } b { (count(load.count)) } } } } };
    Frame::of(v, Section::Round).refreshed_every(30).show(html! {
        div #drafts .notice.warning role="status" data-prefix=(draft_prefix(v)) hidden { (t!(v, "visit-drafts-wait")) }
        script defer src=(assets::url("visit.js")) {}
        (live(v, html! {
            @if round.stops.is_empty() { div.card { (empty(t!(v, "overview-nowhere-to-drive"), t!(v, "round-a-site-is-due-when"))) } }
            @if !round.load.is_empty() { (card(t!(v, "round-load-the-van"), load)) }
            @for one in &round.stops { (stop(v, one)) }
        }))
        @if v.may_ask::<GetVisit>() && !sites.is_empty() {
            form.filters action="/visit" {
                (Field::new(v, "site", t!(v, "round-visit-any-site")).select(sites.iter().map(|site| (&site.name, site.name.clone()))))
                button { (t!(v, "visit-visit")) }
            }
        }
    })
}

/// A browser keeps each of this user's unsaved visits under this text and the site's name.
pub fn draft_prefix(v: &UserRequest) -> String {
    format!("visit\t{}\t", v.session.name)
}

pub fn prize_name(v: &UserRequest, prize: &str) -> String {
    if prize.is_empty() { t!(v, "round-unnamed-prize") } else { prize.to_owned() }
}

/// A site's address and contact.
pub fn directions(stop: &Stop) -> Markup {
    html! { @for line in [&stop.address, &stop.contact].into_iter().filter(|line| !line.is_empty()) { (line) br; } }
}

/// Why a cabinet is due.
pub fn reasons(v: &UserRequest, needs: &CabinetNeeds) -> Markup {
    html! { span.badges {
        @for fault in &needs.faults { (trouble_badge(v.language, fault)) }
        @if needs.is_box_full { (badge(Tone::Warning, t!(v, "round-box-is-full"))) }
        @if needs.is_low { (badge(Tone::Warning, t!(v, "round-few-prizes"))) }
    } }
}

fn stop(v: &UserRequest, stop: &Stop) -> Markup {
    let visit = html! { @if let Some(site) = stop.site.as_ref().filter(|_| v.may_ask::<GetVisit>()) {
        a.button.primary href=(url("/visit", &[("site", site)])) { (t!(v, "visit-visit")) }
    } };
    let directions = directions(stop);
    let body = html! {
        @if !directions.0.is_empty() { p { (directions) } }
        ul.rows { @for needs in stop.cabinets.iter().filter(|needs| needs.is_due()) {
            li { div { span.id { (needs.cabinet) } small { (needs.name) } } (reasons(v, needs)) }
        } }
    };
    card_with(stop.site.clone().unwrap_or_else(|| t!(v, "common-no-site")), visit, body)
}
