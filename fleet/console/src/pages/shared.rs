//! Pieces that several pages show.

use clawfleet_hub::Result;
use clawfleet_hub::accounting::corrections::Correction;
use clawfleet_hub::alerts::AlertKind;
use clawfleet_hub::management::cabinets::{Cabinet, Sync};
use clawfleet_hub::management::overview::CabinetSummary;
use clawfleet_hub::registry::cabinets::CabinetMode;
use clawfleet_hub::registry::sites::ListSites;
use clawfleet_language::t;
use clawfleet_protocol::status::State;
use maud::{Markup, html};

use crate::fields::Field;
use crate::parts::{Tone, author, badge, empty};
use crate::request::UserRequest;
use crate::words::{Translated, trouble_badge};

pub fn import_button(v: &UserRequest) -> Markup {
    html! { @if v.manages_fleet() { a.button href="/import" { (t!(v, "common-import-a-spreadsheet")) } } }
}

pub fn no_cabinets(v: &UserRequest) -> Markup {
    if v.is_owner() {
        return empty(t!(v, "page-no-cabinets-yet"), t!(v, "owners-ask-the-operator"));
    }
    empty(
        t!(v, "page-no-cabinets-yet"),
        html! {
            (t!(v, "page-cabinet-appears-here-when"))
            " " code { "clawfleet card" } " · " code { "clawfleet enroll" } br; br; (import_button(v))
        },
    )
}

/// What it is doing, in one badge.
pub fn state(v: &UserRequest, cabinet: &Cabinet) -> Markup {
    match cabinet.state.as_deref().and_then(|state| serde_json::from_value::<State>(state.into()).ok()) {
        _ if cabinet.revoked => badge(Tone::Plain, t!(v, "common-revoked")),
        _ if cabinet.mode == CabinetMode::HandRead => hand_read(v),
        _ if cabinet.heard_ms.is_none() => badge(Tone::Plain, t!(v, "page-never-connected")),
        _ if !cabinet.online => badge(Tone::Plain, t!(v, "delivery-offline")),
        Some(state) => state.badge(v.language),
        None => badge(Tone::Good, t!(v, "common-online")),
    }
}

pub fn hand_read(v: &UserRequest) -> Markup {
    badge(Tone::Plain, t!(v, "mode-hand-read"))
}

/// Nothing unless the cabinet is in monitor mode.
pub fn monitored(v: &UserRequest, cabinet: &Cabinet) -> Markup {
    html! { @if cabinet.mode == CabinetMode::Monitor { " " (badge(Tone::Plain, t!(v, "mode-monitor"))) } }
}

/// Why it needs attention.
pub fn troubles(v: &UserRequest, CabinetSummary { cabinet, open_alerts, .. }: &CabinetSummary) -> Markup {
    let is_named = |kind: &AlertKind| *kind == AlertKind::Fault && !cabinet.faults.is_empty();
    html! {
        span.badges {
            @for fault in &cabinet.faults { (trouble_badge(v.language, fault)) }
            @for kind in open_alerts.iter().filter(|kind| !is_named(kind)) { (kind.badge(v.language)) }
            @for kind in &cabinet.findings { (kind.badge(v.language)) }
            @if cabinet.settings.sync == Sync::Refused { (Sync::Refused.badge(v.language)) }
        }
    }
}

/// Nothing where there are no sites.
pub fn site_filter(v: &UserRequest) -> Result<Markup> {
    let sites = v.run(ListSites {})?;
    let options = sites.iter().map(|site| (site.name.as_str(), site.name.clone()));
    let options = [("", t!(v, "common-all-sites"))].into_iter().chain(options);
    Ok(html! { @if !sites.is_empty() { (Field::new(v, "site", t!(v, "common-site")).select(options)) } })
}

pub fn name_field(v: &UserRequest) -> Field<'_> {
    Field::new(v, "name", t!(v, "common-name")).required()
}

pub fn zone_field(v: &UserRequest) -> Field<'_> {
    Field::new(v, "time_zone", t!(v, "common-time-zone"))
}

/// Who corrected a record, and what it said before.
pub fn corrected(v: &UserRequest, correction: &Correction, old: Markup) -> Markup {
    html! { small { (t!(v, "collections-before-the-correction")) (old) " · " (author(v, &correction.author)) " " (correction.note) } }
}
