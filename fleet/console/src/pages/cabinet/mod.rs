//! One cabinet's pages. Those for its cash and its prizes are with `collections` and `stock`.
//!
//! - `summary`: how it stands now. `timeline`: its entries. `orders`: commands. `details`: its name, site and history.

pub mod details;
pub mod orders;
pub mod summary;
pub mod timeline;

use clawfleet_hub::management::cabinets::{CabinetDetail, GetCabinet};
use clawfleet_hub::management::sites::GetSite;
use clawfleet_hub::registry::calendar;
use clawfleet_hub::registry::target::Target;
use clawfleet_hub::{Error, Result, Role};
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use maud::html;

use super::settings::editor_url;
use crate::form::url;
use crate::layout::{Frame, Section};
use crate::parts::site_link;
use crate::request::UserRequest;
use crate::request::viewer;
use crate::tr;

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
        let site = detail.cabinet.site.clone().map(|site| v.run(GetSite { site })).transpose()?;
        let zone = site.and_then(|detail| calendar::time_zone(&detail.site.time_zone).ok()).unwrap_or(v.zone.clone());
        Ok(Self { v, detail, zone })
    }

    pub fn path(&self, tab: &str) -> String {
        format!("/cabinets/{}{tab}", self.detail.cabinet.id)
    }

    pub fn target(&self) -> Target {
        Target::Cabinet(self.detail.cabinet.id.clone())
    }

    #[rustfmt::skip]
    pub fn frame(&self, tab: &str) -> Frame<'a> {
        let (v, cabinet) = (self.v, &self.detail.cabinet);
        let tabs = [
            ("", tr!(v, "Summary", "概况", "概況")),
            ("/timeline", tr!(v, "Timeline", "流水", "明細")),
            ("/cash", tr!(v, "Cash", "收款", "收帳")),
            ("/prizes", tr!(v, "Prizes", "礼品", "獎品")),
            ("/commands", tr!(v, "Commands", "指令", "指令")),
            ("/history", tr!(v, "Changes", "设置记录", "設定紀錄")),
            ("/details", tr!(v, "Details", "资料", "資料")),
        ];
        let name = if v.is(Role::Technician) { tr!(v, "Change settings", "修改设置", "變更設定") } else { Section::Settings.name(v) };
        Frame::new(v, Section::Cabinets, cabinet.id.as_str())
            .subtitle(html! {
                (cabinet.name)
                @if let Some(site) = &cabinet.site { @if !cabinet.name.is_empty() { " · " } (site_link(site)) }
                @for tag in &cabinet.tags { " " a.badge.plain href=(url("/cabinets", &[("tag", tag)])) { (tag) } }
            })
            .actions(html! { @if !cabinet.revoked { a.button #settings href=(editor_url(&self.target())) { (name) } } })
            .tabs(tabs.map(|(tab, name)| (self.path(tab), name)), &self.path(tab))
    }

    /// A field that holds a date and a time by this cabinet's clock, if it is given.
    pub fn time(&self, field: &str) -> Result<Option<i64>> {
        let v = self.v;
        let read = |text: String| Some(self.zone.to_timestamp(text.parse::<DateTime>().ok()?).ok()?.as_millisecond());
        let malformed =
            || Error::invalid(field, tr!(v, "Enter a date and a time.", "请输入日期和时间。", "請輸入日期與時間。"));
        v.form.given(field).map(|text| read(text).ok_or_else(malformed)).transpose()
    }
}
