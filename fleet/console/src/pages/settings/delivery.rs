//! Which cabinets run some values now, by name, and why the others do not.

use clawfleet_hub::control::settings::{DeliveryGroup, DeliveryState};
use clawfleet_language::t;
use maud::{Markup, html};

use crate::chart::meter;
use crate::format;
use crate::parts::{Tone, badge, cabinet_links};
use crate::request::UserRequest;
use crate::words::{self, Translated};

pub fn total(groups: &[DeliveryGroup]) -> u64 {
    groups.iter().map(|group| group.count).sum()
}

pub fn is_waiting(groups: &[DeliveryGroup]) -> bool {
    DeliveryGroup::count(groups, DeliveryState::Waiting) > 0
}

/// One sentence about all the cabinets. It says "confirmed" only of those that run the values now.
pub fn headline(v: &UserRequest, groups: &[DeliveryGroup]) -> (Tone, String) {
    let has = |state| DeliveryGroup::count(groups, state) > 0;
    let (confirmed, all) =
        (DeliveryGroup::count(groups, DeliveryState::Confirmed), format::cabinets(v.language, total(groups)));
    let some = t!(v, "settings-confirmed-by-confirmed-all", confirmed, all);
    match () {
        () if has(DeliveryState::Refused) => (Tone::Bad, t!(v, "settings-refused-some", some)),
        () if has(DeliveryState::Waiting) => (Tone::Busy, t!(v, "settings-sent-cabinet-takes-new")),
        () if has(DeliveryState::Overridden) => (Tone::Warning, some),
        () if has(DeliveryState::Offline) => (Tone::Warning, t!(v, "settings-some-cabinet-offline-gets", some)),
        () => (Tone::Good, t!(v, "settings-confirmed-by-all", all)),
    }
}

/// Each group with its cabinets, and its reason.
pub fn list(v: &UserRequest, groups: &[DeliveryGroup]) -> Markup {
    html! {
        ul.rows.deliveries { @for DeliveryGroup { state, reason, cause, count, cabinets } in groups {
            li { div {
                (badge(state.words().0, format!("{} {}", state.word(v.language), format::count(*count)))) " "
                (cabinet_links(v, cabinets, *count))
                @if !reason.is_empty() { p.hint { (words::reason(v.language, cause.as_ref(), reason)) } }
            } }
        } }
    }
}

pub fn bar(groups: &[DeliveryGroup]) -> Markup {
    meter(total(groups), &Vec::from_iter(groups.iter().rev().map(|group| (group.state.words().0, group.count))))
}
