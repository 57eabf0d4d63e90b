//! Settings: a form made from the schema, a preview of what it would change, and how far a change has got.
//!
//! - `draft`: the form's fields, and the change that they make. `values`: a value as text, both ways.
//! - `editor`: the form. `preview`: the differences, and sending them at once, in waves or on a schedule.
//! - `changes`, `rollouts`, `schedules`: what has been sent. `delivery`: which cabinets run it.
//! - `releases`: versions of the daemon, which go out as rollouts too.
//! - `warnings`: what several pages say about settings that do not do what the office expects.

pub mod changes;
mod delivery;
mod draft;
pub mod editor;
pub mod preview;
pub mod releases;
pub mod rollouts;
pub mod schedules;
pub mod values;
pub mod warnings;

use clawfleet_hub::Role;
use clawfleet_hub::control::settings::ListCurrencies;
use clawfleet_hub::registry::target::Target;
use clawfleet_language::t;
use clawfleet_protocol::money::Currency;
use maud::{Markup, html};

use crate::form::url;
use crate::layout::{Frame, Section};
use crate::parts::{cabinet_link, target_name};
use crate::request::UserRequest;

fn frame<'a>(v: &'a UserRequest, tab: &str) -> Frame<'a> {
    let tabs = [
        ("/changes", t!(v, "settings-history")),
        ("/rollouts", t!(v, "settings-rollouts")),
        ("/schedules", t!(v, "settings-schedules")),
        ("/releases", t!(v, "releases-releases")),
    ];
    let action =
        html! { @if v.is(Role::Manager) { a.button.primary href="/settings" { (t!(v, "common-change-settings")) } } };
    Frame::of(v, Section::Settings).tabs(tabs.into_iter().filter(|_| v.is(Role::Viewer)), tab).actions(action)
}

pub fn editor_url(target: &Target) -> String {
    url("/settings", &[("target", &target.to_string())])
}

/// Empty for a target that has gone.
fn currencies(v: &UserRequest, target: &Target) -> Vec<Currency> {
    v.run(ListCurrencies { target: target.clone() }).unwrap_or_default().iter().flat_map(|code| code.parse()).collect()
}

/// A target as the history has it.
fn target_link(v: &UserRequest, target: &str) -> Markup {
    match target.parse() {
        Ok(Target::Cabinet(id)) => cabinet_link(id.as_str()),
        Ok(target) => html! { (target_name(v, &target)) },
        Err(_) => html! { (target) },
    }
}
