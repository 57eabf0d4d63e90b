//! Settings for some hours of the week.

use axum::response::Response;
use clawfleet_hub::control::settings::schedule::{ListSchedules, RemoveSchedule, Schedule};
use clawfleet_hub::control::settings::{Config, DeliveryGroup, DeliveryState};
use clawfleet_hub::registry::target::Target;
use clawfleet_hub::{Result, Role};
use clawfleet_language::{message, t};
use maud::{Markup, html};

use super::values::ValueFormatter;
use super::{delivery, frame, target_link, warnings};
use crate::live::live;
use crate::outcome::Outcome;
use crate::parts::{self, Column, Tone, author, badge, confirm, empty};
use crate::pickers;
use crate::request::UserRequest;
use crate::words::Translated;

/// Those whose hours are running for any of a target's cabinets.
pub fn in_force(v: &UserRequest, target: &Target) -> Result<Vec<Schedule>> {
    if !v.may_ask::<ListSchedules>() {
        return Ok(Vec::new());
    }
    let mut schedules = v.run(ListSchedules { target: Some(target.clone()) })?;
    schedules.retain(|schedule| schedule.in_force);
    Ok(schedules)
}

pub fn name_and_state(v: &UserRequest, schedule: &Schedule) -> Markup {
    let has = |state| DeliveryGroup::count(&schedule.cabinets, state) > 0;
    let (tone, state) = match () {
        () if has(DeliveryState::Refused) && schedule.in_force => DeliveryState::Refused.words(),
        () if has(DeliveryState::Refused) => (Tone::Bad, message!("settings-refused-when-last-ran")),
        () if !schedule.in_force => (Tone::Plain, message!("settings-not-in-force-now")),
        () if has(DeliveryState::Waiting) => DeliveryState::Waiting.words(),
        () if !has(DeliveryState::Confirmed) && has(DeliveryState::Offline) => DeliveryState::Offline.words(),
        () if !has(DeliveryState::Confirmed) => DeliveryState::Overridden.words(),
        () if has(DeliveryState::Overridden) || has(DeliveryState::Offline) => {
            (Tone::Warning, message!("settings-in-force-on-some"))
        }
        () => (Tone::Good, message!("settings-in-force-now")),
    };
    html! { a href="/schedules" { b { (schedule.name) } } " " (badge(tone, state.text(v.language))) }
}

pub fn settings(v: &UserRequest, schedule: &Schedule) -> Markup {
    ValueFormatter::new(v).differences(&schedule.target.to_string(), &Config::default().differences(&schedule.settings))
}

pub fn list(v: &UserRequest) -> Result<Response> {
    let columns = [
        Column::text(t!(v, "common-name")),
        Column::wide(t!(v, "common-settings")),
        Column::text(t!(v, "common-hours")),
        Column::text(t!(v, "settings-for")),
        Column::text(t!(v, "common-by")),
        Column::buttons(),
    ];
    let rows = v.run(ListSchedules::default())?.into_iter().map(|schedule| {
        [
            name_and_state(v, &schedule),
            html! { (settings(v, &schedule)) (delivery::list(v, &schedule.cabinets)) },
            pickers::show_hours(v, &schedule.hours),
            target_link(v, &schedule.target.to_string()),
            author(v, &schedule.author),
            html! { @if v.manages_fleet() || (v.is(Role::Manager) && schedule.target != Target::Fleet) {
                (confirm(v, "/schedules/remove", &[("name", &schedule.name)], t!(v, "common-remove"),
                    removal_warning(v, &schedule)))
            } },
        ]
    });
    let nothing = empty(t!(v, "settings-no-schedules"), t!(v, "settings-schedule-holds-settings-for"));
    frame(v, "/schedules").show(html! {
        (live(v, parts::list(columns, rows, nothing)))
        p.hint { (t!(v, "settings-hours-by-clock-at")) }
    })
}

fn removal_warning(v: &UserRequest, schedule: &Schedule) -> Markup {
    let warning = t!(v, "settings-if-hours-running-they");
    if schedule.in_force {
        warnings::with_lost(v, warning, &schedule.target.to_string())
    } else {
        html! { (warning) }
    }
}

pub fn remove(v: &UserRequest) -> Result<Response> {
    v.submit(RemoveSchedule { name: v.form.text("name") }, |_| Outcome::removed("/schedules"))
}
