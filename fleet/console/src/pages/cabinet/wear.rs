//! How a cabinet's motors and coil compare with their own past.

use axum::response::Response;
use clawfleet_hub::alerts::wear::{GetWear, MarkServiced, Part, PartWear, WearPoint, WearState};
use clawfleet_hub::{Result, Role};
use clawfleet_language::{message, t};
use maud::{Markup, html};

use super::Page;
use crate::chart::{self, Point};
use crate::format;
use crate::outcome::Outcome;
use crate::parts::{Tone, badge, card_with, hidden, post};
use crate::request::UserRequest;
use crate::words;

pub fn page(v: &UserRequest) -> Result<Response> {
    let (page, parts) = (Page::load(v)?, v.run(GetWear { cabinet: v.id.clone() })?);
    page.frame("/wear").show(html! {
        p.hint { @if parts.is_empty() { (t!(v, "wear-no-parts")) } @else { (t!(v, "wear-about")) } }
        @for part in &parts { div id=(part.part.name()) { (card(v, &page, part)) } }
    })
}

fn card(v: &UserRequest, page: &Page, PartWear { part, state, last, points }: &PartWear) -> Markup {
    let state = match state {
        WearState::Learning => badge(Tone::Plain, t!(v, "wear-learning")),
        WearState::Normal => badge(Tone::Good, t!(v, "wear-normal")),
        WearState::ServiceSoon => badge(Tone::Warning, t!(v, "alert-kind-service-soon")),
    };
    let point = |&WearPoint { time_ms, percent }| {
        let label = format::day(v.language, format::local(time_ms, &page.zone).date());
        Point {
            about: format!("{label}: {percent}%"),
            label,
            value: Some(percent as f64),
            target: last.map(|level| level.limit_percent as f64),
        }
    };
    let (chart_name, needs) = match part {
        Part::MotorX | Part::MotorY => (t!(v, "wear-travel-chart"), t!(v, "wear-gantry-needs")),
        Part::MotorZ => (t!(v, "wear-travel-chart"), t!(v, "wear-hoist-needs")),
        Part::Coil => (t!(v, "wear-hit-chart"), t!(v, "wear-coil-needs")),
    };
    card_with(
        words::name(v.language, "part-title", part.name()),
        state,
        html! {
            @if let Some(level) = last {
                p { (t!(v, "wear-latest", measured = part.describe(*level))) " " @if let Some(point) = points.last() { small { (format::moment(v, point.time_ms)) } } }
                p.hint { (chart_name) }
                (chart::trace(&chart_name, &Vec::from_iter(points.iter().map(point))))
            } @else {
                p.hint { (needs) }
            }
            @if v.is(Role::Technician) && !page.detail.cabinet.revoked {
                details {
                    summary { (t!(v, "wear-start-again")) }
                    (post(v, &page.path("/wear"), html! {
                        (hidden("part", part.name()))
                        p.hint { (t!(v, "wear-start-again-hint")) }
                        div.actions { button { (t!(v, "operation-mark-serviced")) } }
                    }))
                }
            }
        },
    )
}

pub fn mark_serviced(v: &UserRequest) -> Result<Response> {
    let (part, here) = (v.needed("part", v.form.word("part"))?, format!("/cabinets/{}/wear", v.id));
    v.submit(MarkServiced { cabinet: v.id.clone(), part }, |()| Outcome::said(here, message!("wear-started-again")))
}
