//! What several pages say about settings that do not do what the office expects.

use clawfleet_hub::control::settings::HeldBack;
use clawfleet_hub::management::cabinets::Cabinet;
use maud::{Markup, html};

use crate::parts::{Tone, cabinet_link, notice};
use crate::request::UserRequest;
use crate::{tr, words};

const MAX_CABINETS_NAMED: usize = 12;

/// Links to the first few of these cabinets.
pub fn some_cabinets(ids: &[String]) -> Markup {
    html! {
        @for (place, id) in ids.iter().take(MAX_CABINETS_NAMED).enumerate() { @if place > 0 { ", " } (cabinet_link(id)) }
        @if ids.len() > MAX_CABINETS_NAMED { "… (" (ids.len()) ")" }
    }
}

/// Names the keys that these cabinets do not get.
pub fn held_back(v: &UserRequest, groups: &[HeldBack]) -> Markup {
    let name = |key: &String| words::setting(v.language, key).map_or_else(|| key.clone(), |label| label.name);
    html! { @for HeldBack { keys, cabinets } in groups {
        @let keys = keys.iter().map(name).collect::<Vec<_>>().join(", ");
        (notice(Tone::Warning, html! {
            b { (tr!(v, "Held back: {keys}.", "暂不发送：{keys}。", "暫不傳送：{keys}。")) } " "
            (tr!(v,
                "The software in these cabinets is too old for that, and gets it after an upgrade:",
                "以下机台的软件版本太旧，升级后才会收到：",
                "以下機台的軟體版本太舊，升級後才會收到："))
            " " (some_cabinets(cabinets))
        }))
    } }
}

/// Warns that no game can be won on these cabinets, if there are any.
pub fn unwinnable(v: &UserRequest, cabinets: &[String]) -> Markup {
    html! { @if !cabinets.is_empty() {
        (notice(Tone::Warning, html! {
            b { (tr!(v, "No game can be won with these settings:", "按此设置，玩家无法中奖：", "依此設定，玩家無法夾中：")) }
            " " (some_cabinets(cabinets)) br;
            (tr!(v,
                "Every game has the weak grip, and there is no guarantee. Choose another policy or the strong grip, or set a guarantee.",
                "每局都是弱抓，且没有保夹。请改用其他出奖策略或强抓，或设置保夹。",
                "每局都是弱爪，且沒有保夾。請改用其他出貨策略或強爪，或設定保夾。"))
        }))
    } }
}

/// Both warnings, for the settings that one cabinet runs now.
pub fn of_cabinet(v: &UserRequest, Cabinet { id, settings, .. }: &Cabinet) -> Markup {
    let cabinets = vec![id.to_string()];
    html! {
        @if settings.unwinnable { (unwinnable(v, &cabinets)) }
        @if !settings.held_back.is_empty() { (held_back(v, &[HeldBack { keys: settings.held_back.clone(), cabinets }])) }
    }
}
