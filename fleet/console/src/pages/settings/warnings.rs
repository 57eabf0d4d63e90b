//! What several pages say about settings that do not do what the office expects.

use clawfleet_hub::Role;
use clawfleet_hub::control::settings::{Config, Drift, HeldBack, ListDrift, is_for_board, is_guarded};
use clawfleet_hub::management::cabinets::{Cabinet, ListCabinets};
use clawfleet_hub::registry::cabinets::CabinetMode;
use clawfleet_hub::registry::target::Target;
use clawfleet_language::t;
use maud::{Markup, html};

use super::values::ValueFormatter;
use crate::parts::{Tone, button, cabinet_link, cabinet_links, notice};
use crate::request::UserRequest;
use crate::words;

const MAX_CABINETS_NAMED: usize = 12;

/// Links to the first few of these cabinets.
pub fn some_cabinets(v: &UserRequest, ids: &[String]) -> Markup {
    cabinet_links(v, &ids[..ids.len().min(MAX_CABINETS_NAMED)], ids.len() as u64)
}

/// Names the values that were set in cabinets' menus, and that are about to be lost.
pub fn lost(v: &UserRequest, lost: &[Drift]) -> Markup {
    let mut formatter = ValueFormatter::new(v);
    html! { @if !lost.is_empty() {
        b { (t!(v, "settings-removes-values-were-set")) }
        ul.rows { @for Drift { cabinet, values, .. } in lost.iter().take(MAX_CABINETS_NAMED) {
            li { div { (cabinet_link(cabinet)) (formatter.differences(&format!("cabinet:{cabinet}"), &Config::default().differences(values))) } }
        } }
        @if lost.len() > MAX_CABINETS_NAMED { (t!(v, "common-and-more-more", more = lost.len() - MAX_CABINETS_NAMED)) }
    } }
}

/// `warning`, and what a new version would remove from the menus of a target's cabinets.
pub fn with_lost(v: &UserRequest, warning: String, target: &str) -> Markup {
    let drift = target.parse().ok().and_then(|target| v.run(ListDrift { target }).ok());
    html! { p { (warning) } (lost(v, &drift.unwrap_or_default())) }
}

/// The button that keeps the values of a target's menus, if there are some and the user may set them.
pub fn adopt_button<'a>(v: &UserRequest, target: &Target, keys: impl Iterator<Item = &'a String>) -> Markup {
    let keys = Vec::from_iter(keys);
    let is_open_to_technicians = matches!(target, Target::Cabinet(_)) && !keys.iter().any(|key| is_guarded(key));
    html! { @if !keys.is_empty() && v.is(if is_open_to_technicians { Role::Technician } else { Role::Manager }) {
        (button(v, "/settings/adopt", &[("target", &target.to_string())], t!(v, "settings-adopt-cabinets-values")))
    } }
}

/// Names the keys that these cabinets do not get.
pub fn held_back(v: &UserRequest, groups: &[HeldBack]) -> Markup {
    let name = |key: &String| words::setting(v.language, key).name;
    html! { @for HeldBack { keys, cabinets } in groups {
        @let keys = v.language.list(keys.iter().map(name));
        (notice(Tone::Warning, html! {
            b { (t!(v, "settings-held-back-keys", keys)) } " "
            (t!(v, "settings-software-in-cabinets-too"))
            " " (some_cabinets(v, cabinets))
        }))
    } }
}

/// Warns that no game can be won on these cabinets, if there are any.
pub fn unwinnable(v: &UserRequest, cabinets: &[String]) -> Markup {
    html! { @if !cabinets.is_empty() {
        (notice(Tone::Warning, html! {
            b { (t!(v, "settings-no-game-can-won")) }
            " " (some_cabinets(v, cabinets)) br;
            (t!(v, "settings-every-game-has-weak"))
        }))
    } }
}

/// Says that odds and grip cannot be set on a target's monitored cabinets, if it has any.
pub fn monitored(v: &UserRequest, target: &Target) -> Markup {
    let mut asked = ListCabinets { mode: Some(CabinetMode::Monitor), ..ListCabinets::default() };
    match target {
        Target::Site(site) => asked.site = Some(site.clone()),
        Target::Tag(tag) => asked.tag = Some(tag.clone()),
        Target::Fleet | Target::Cabinet(_) => {}
    }
    let is_meant = |cabinet: &Cabinet| !cabinet.revoked && !matches!(target, Target::Cabinet(id) if *id != cabinet.id);
    let found = v.run(asked).unwrap_or_default().into_iter().filter(is_meant);
    let cabinets = Vec::from_iter(found.map(|cabinet| cabinet.id.to_string()));
    html! { @if !cabinets.is_empty() {
        (notice(Tone::Plain, html! { (t!(v, "settings-boards-decide-odds")) " " (some_cabinets(v, &cabinets)) }))
    } }
}

/// Reminds that a new price does not reach these cabinets' original boards, if there are any.
pub fn board_priced(v: &UserRequest, cabinets: &[String]) -> Markup {
    html! { @if !cabinets.is_empty() {
        (notice(Tone::Warning, html! { (t!(v, "settings-set-price-on-boards")) " " (some_cabinets(v, cabinets)) }))
    } }
}

/// Both warnings, for the settings that one cabinet runs now.
pub fn of_cabinet(v: &UserRequest, Cabinet { id, settings, mode, .. }: &Cabinet) -> Markup {
    let (cabinets, mut keys) = (vec![id.to_string()], settings.held_back.clone());
    keys.retain(|key| *mode != CabinetMode::Monitor || !is_for_board(key));
    html! {
        @if settings.unwinnable { (unwinnable(v, &cabinets)) }
        @if !keys.is_empty() { (held_back(v, &[HeldBack { keys, cabinets }])) }
    }
}
