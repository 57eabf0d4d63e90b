//! One cabinet's pages. Those for its cash and its prizes are with `collections` and `stock`.
//!
//! - `summary`: how it stands now. `timeline`: its entries. `orders`: commands. `details`: its name, site and history.
//! - `log`: its log. `commissioning` and `calibration`: setting it up. `sticker`: what is printed for it.
//! - `wear`: how its motors and its coil compare with their past.
//! - `meters`: the readings of a cabinet with no Pi. `adjustments`: refunds and false takings. `ownership`: its owners.

pub mod adjustments;
pub mod calibration;
pub mod commissioning;
pub mod details;
pub mod log;
pub mod meters;
pub mod orders;
pub mod ownership;
pub mod sticker;
pub mod summary;
pub mod timeline;
pub mod wear;

use clawfleet_hub::control::settings::ChangeSettings;
use clawfleet_hub::management::cabinets::{CabinetDetail, GetCabinet};
use clawfleet_hub::registry::cabinets::CabinetMode;
use clawfleet_hub::registry::calendar;
use clawfleet_hub::registry::target::Target;
use clawfleet_hub::{Error, Result, Role};
use clawfleet_language::{message, t};
use clawfleet_protocol::settings::Settings;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use maud::html;
use serde::Deserialize;

use super::settings::editor_url;
use crate::form::{narrow, url};
use crate::layout::{Frame, Section};
use crate::parts::site_link;
use crate::request::UserRequest;
use crate::request::viewer;

/// What all of a cabinet's pages have.
#[derive(Debug)]
pub struct Page<'a> {
    v: &'a UserRequest,
    pub detail: CabinetDetail,
    /// Its site's.
    pub zone: TimeZone,
}

impl<'a> Page<'a> {
    pub fn load(v: &'a UserRequest) -> Result<Self> {
        let detail = v.run(GetCabinet { cabinet: v.id.clone() })?;
        let zone = calendar::time_zone(&detail.time_zone).unwrap_or(v.zone.clone());
        Ok(Self { v, detail, zone })
    }

    pub fn path(&self, tab: &str) -> String {
        format!("/cabinets/{}{tab}", self.detail.cabinet.id)
    }

    pub fn target(&self) -> Target {
        Target::Cabinet(self.detail.cabinet.id.clone())
    }

    /// The settings that it last said it runs.
    pub fn settings(&self) -> Option<Settings> {
        Settings::deserialize(&self.detail.reported.as_ref()?["settings"]).ok()
    }

    pub fn frame(&self, tab: &str) -> Frame<'a> {
        let (v, cabinet) = (self.v, &self.detail.cabinet);
        let tabs = [
            ("", t!(v, "cabinet-summary")),
            ("/timeline", t!(v, "cabinet-timeline")),
            ("/meters", t!(v, "readings-meters")),
            ("/cash", t!(v, "cabinet-cash")),
            ("/prizes", t!(v, "cabinet-prizes")),
            ("/adjustments", t!(v, "adjustments-adjustments")),
            ("/commands", t!(v, "common-commands")),
            ("/history", t!(v, "cabinet-changes")),
            ("/wear", t!(v, "wear-wear")),
            ("/log", t!(v, "log-log")),
            ("/setup", t!(v, "setup-setup")),
            ("/sticker", t!(v, "stickers-sticker")),
            ("/details", t!(v, "cabinet-details")),
        ];
        let has_pi = cabinet.mode != CabinetMode::HandRead;
        let is_offered = |other: &str| match other {
            _ if other == tab => true,
            "/sticker" => !cabinet.revoked,
            "/meters" => cabinet.heard_ms.is_none(),
            "/timeline" | "/commands" | "/history" => has_pi,
            "/wear" => cabinet.mode == CabinetMode::Controller && v.is(Role::Viewer),
            "/log" | "/setup" => cabinet.epoch.is_some() && v.is(Role::Technician),
            _ => true,
        };
        let tabs = tabs.into_iter().filter(|(other, _)| is_offered(other));
        let name =
            if v.may_ask::<ChangeSettings>() { t!(v, "common-change-settings") } else { Section::Settings.name(v) };
        Frame::new(v, Section::Cabinets, cabinet.id.as_str())
            .subtitle(html! {
                (cabinet.name)
                @if let Some(site) = &cabinet.site { @if !cabinet.name.is_empty() { " · " } (site_link(v, site)) }
                @if let Some(owner) = &cabinet.owner { " · " (t!(v, "owners-owner-name", name = owner)) }
                @for tag in &cabinet.tags { " " a.badge.plain href=(url("/cabinets", &[("tag", tag)])) { (tag) } }
            })
            .actions(html! { @if !cabinet.revoked && has_pi { a.button #settings href=(editor_url(&self.target())) { (name) } } })
            .tabs(tabs.map(|(tab, name)| (self.path(tab), name)), &self.path(tab))
    }

    /// This cabinet's time zone, as `UTC+8`.
    pub fn offset(&self) -> String {
        calendar::offset_text(crate::format::local(self.v.now_ms, &self.zone).offset())
    }

    /// A field that holds a date and a time by this cabinet's clock, if it is given.
    pub fn time(&self, field: &str) -> Result<Option<i64>> {
        let v = self.v;
        let read =
            |text: String| Some(self.zone.to_timestamp(narrow(&text).parse::<DateTime>().ok()?).ok()?.as_millisecond());
        let malformed = || Error::invalid(field, message!("cabinet-enter-date-and-time"));
        v.form.given(field).map(|text| read(text).ok_or_else(malformed)).transpose()
    }
}
