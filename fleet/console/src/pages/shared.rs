//! Pieces that several pages show.

use clawfleet_hub::Result;
use clawfleet_hub::alerts::AlertKind;
use clawfleet_hub::management::cabinets::{Cabinet, Sync};
use clawfleet_hub::management::overview::CabinetSummary;
use clawfleet_hub::registry::sites::ListSites;
use clawfleet_protocol::status::State;
use maud::{Markup, html};

use crate::fields::Field;
use crate::parts::{Tone, badge, empty};
use crate::request::UserRequest;
use crate::tr;
use crate::words::{Translated, trouble_badge};

pub fn import_button(v: &UserRequest) -> Markup {
    html! { @if v.manages_fleet() { a.button href="/import" { (tr!(v, "Import a spreadsheet", "导入表格", "匯入試算表")) } } }
}

pub fn no_cabinets(v: &UserRequest) -> Markup {
    empty(
        tr!(v, "No cabinets yet", "还没有机台", "尚無機台"),
        html! {
            (tr!(v, "A cabinet appears here when it first connects. Make its credentials with", "机台首次联网后会显示在这里。生成机台凭据请运行", "機台首次連線後會顯示在這裡。產生機台憑證請執行"))
            " " code { "clawfleet enroll" } br; br; (import_button(v))
        },
    )
}

/// What it is doing, in one badge.
pub fn state(v: &UserRequest, cabinet: &Cabinet) -> Markup {
    match cabinet.state.as_deref().and_then(|state| serde_json::from_value::<State>(state.into()).ok()) {
        _ if cabinet.revoked => badge(Tone::Plain, tr!(v, "Revoked", "已吊销", "已撤銷")),
        _ if cabinet.heard_ms.is_none() => badge(Tone::Plain, tr!(v, "Never connected", "从未联网", "從未連線")),
        _ if !cabinet.online => badge(Tone::Plain, tr!(v, "Offline", "离线", "離線")),
        Some(state) => state.badge(v.language),
        None => badge(Tone::Good, tr!(v, "Online", "在线", "上線")),
    }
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
    let options = [("", tr!(v, "All sites", "全部场地", "所有場地"))].into_iter().chain(options);
    Ok(html! { @if !sites.is_empty() { (Field::new(v, "site", tr!(v, "Site", "场地", "場地")).select(options)) } })
}
