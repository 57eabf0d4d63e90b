//! Settings: a form made from the schema, a preview of what it would change, and how far a change has got.
//!
//! - `draft`: the form's fields, and the change that they make. `values`: a value as text, both ways.
//! - `editor`: the form. `preview`: the differences, and sending them at once, in waves or on a schedule.
//! - `changes`, `rollouts`, `schedules`: what has been sent.

pub mod changes;
mod draft;
pub mod editor;
pub mod preview;
pub mod rollouts;
pub mod schedules;
pub mod values;
pub mod warnings;

use clawfleet_hub::Role;
use clawfleet_hub::control::settings::ListCurrencies;
use clawfleet_hub::registry::target::Target;
use clawfleet_protocol::money::Currency;
use maud::{Markup, html};

use crate::form::url;
use crate::layout::{Frame, Section};
use crate::parts::{cabinet_link, target_name};
use crate::request::UserRequest;
use crate::tr;

#[rustfmt::skip]
fn frame<'a>(v: &'a UserRequest, tab: &str) -> Frame<'a> {
    let tabs = [
        ("/changes", tr!(v, "History", "变更记录", "變更紀錄")),
        ("/rollouts", tr!(v, "Rollouts", "分批发布", "分批發布")),
        ("/schedules", tr!(v, "Schedules", "定时设置", "排程")),
    ];
    let action = html! { @if v.is(Role::Manager) { a.button.primary href="/settings" { (tr!(v, "Change settings", "修改设置", "變更設定")) } } };
    Frame::of(v, Section::Settings).tabs(tabs, tab).actions(action)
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
