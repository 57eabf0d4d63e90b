//! A cabinet's name, site and tags, its health, its files, and the history of its settings.

use axum::response::Response;
use clawfleet_hub::accounting::reports::ExportEvaDts;
use clawfleet_hub::control::commands::ReplaceCard;
use clawfleet_hub::management::cabinets::{EditCabinet, RetireCabinet, RevokeCabinet};
use clawfleet_hub::registry::sites::ListSites;
use clawfleet_hub::{Result, Role};
use clawfleet_protocol::message::Telemetry;
use maud::{Markup, html};

use super::Page;
use crate::fields::Field;
use crate::form::url;
use crate::format::{self, count};
use crate::pages::reports;
use crate::pages::settings::{changes, preview};
use crate::parts::{card, cell, confirm, facts, hidden, post};
use crate::request::UserRequest;
use crate::serve::go;
use crate::tr;

pub fn history(v: &UserRequest) -> Result<Response> {
    let page = Page::load(v)?;
    page.frame("/history").show(changes::history(v, Some(page.target()))?)
}

pub fn page(v: &UserRequest) -> Result<Response> {
    let page = Page::load(v)?;
    let cabinet = &page.detail.cabinet;
    page.frame("/details").show(html! {
        @if v.is(Role::Manager) { (card(tr!(v, "Name and place", "名称与场地", "名稱與場地"), form(v, &page)?)) }
        (card(tr!(v, "Health and lifetime totals", "运行状况与累计数据", "運作狀況與累計資料"), facts(health(v, &page))))
        div.actions {
            a.button href=(url("/reports", &[("cabinet", &v.id)])) { (tr!(v, "Report", "报表", "報表")) }
            @if cabinet.entries > 0 { a.button href=(page.path("/eva-dts")) { (tr!(v, "Download EVA-DTS", "下载 EVA-DTS", "下載 EVA-DTS")) } }
            @if v.is(Role::Manager) && !cabinet.revoked {
                (confirm(v, &page.path("/replace"), &[], tr!(v, "It has a new SD card", "已更换 SD 卡", "已更換 SD 卡"),
                    tr!(v, "The old card's totals, credit and calibration will be added to the new one, once.", "旧卡的累计数据、余额和校准值将并入新卡，只执行一次。", "舊卡的累計資料、餘額與校正值將併入新卡，只執行一次。")))
            }
            @if v.is(Role::Admin) && !cabinet.retired {
                (confirm(v, &page.path("/retire"), &[], tr!(v, "Retire", "报废或售出", "報廢或售出"),
                    tr!(v, "For a cabinet that was sold or scrapped. It is revoked, and its history stays. One with no history is removed.", "用于已售出或报废的机台。机台将被吊销，历史数据保留；没有历史数据的机台将被删除。", "用於已售出或報廢的機台。機台將被撤銷，歷史資料保留；沒有歷史資料的機台將被刪除。")))
            }
            @if v.is(Role::Admin) && !cabinet.revoked {
                (confirm(v, &page.path("/revoke"), &[], tr!(v, "Revoke", "吊销", "撤銷"),
                    tr!(v, "The hub will take nothing from it, and send it nothing. Its history stays. To shut it out of the broker too, use clawfleet revoke.", "服务端将不再与它通信，历史数据保留。如需同时禁止其连接消息服务器，请使用 clawfleet revoke。", "主控端將不再與它通訊，歷史資料保留。如需一併禁止其連上訊息伺服器，請使用 clawfleet revoke。")))
            }
        }
    })
}

fn form(v: &UserRequest, page: &Page) -> Result<Markup> {
    let cabinet = &page.detail.cabinet;
    let none = v.manages_fleet().then(|| (String::new(), tr!(v, "No site", "未分配场地", "未指定場地")));
    let sites = none.into_iter().chain(v.run(ListSites {})?.into_iter().map(|site| (site.name.clone(), site.name)));
    Ok(post(
        v,
        &page.path("/details"),
        html! {
            div.fields {
                (Field::new(v, "name", tr!(v, "Name", "名称", "名稱")).value(&cabinet.name).text())
                (Field::new(v, "site", tr!(v, "Site", "场地", "場地")).value(cabinet.site.as_deref().unwrap_or_default()).select(sites))
                (Field::new(v, "tag", tr!(v, "Tags", "标签", "標籤")).value(cabinet.tags.join(", ")).hint(tr!(v, "With commas between them.", "用逗号分隔。", "以逗號分隔。")).text())
            }
            div.actions { button.primary { (tr!(v, "Save", "保存", "儲存")) } }
        },
    ))
}

#[rustfmt::skip]
fn health(v: &UserRequest, page: &Page) -> Vec<(String, Markup)> {
    let cabinet = &page.detail.cabinet;
    let mut rows = vec![
        (tr!(v, "Takings", "营收", "營收"), html! { @for (code, amount) in &cabinet.takings { div { (format::money_in(amount.0, code)) } } }),
        (tr!(v, "Games", "局数", "局數"), cell(count(cabinet.totals.plays))),
        (tr!(v, "Prizes", "出奖数", "出貨數"), cell(count(cabinet.totals.prizes))),
        (tr!(v, "Rejected pulses", "无效脉冲", "無效脈衝"), cell(count(cabinet.totals.rejected_pulses))),
        (tr!(v, "Ledger entries", "账本记录数", "帳本紀錄數"), cell(count(cabinet.entries))),
        (tr!(v, "Software", "软件版本", "軟體版本"), cell(&cabinet.software)),
        (tr!(v, "Rule profile", "当地规则", "當地規則"), cell(page.detail.reported.as_ref().and_then(|reported| reported["rules"].as_str()).unwrap_or_default())),
    ];
    if let Some(Telemetry { health, .. }) = page.detail.telemetry.as_ref().and_then(Telemetry::known_part) {
        rows.push((tr!(v, "Running for", "已运行", "已運作"), cell(format::span(v.language, health.uptime_s))));
        rows.push((tr!(v, "Entries not yet sent", "待上传记录", "待上傳紀錄"), cell(count(health.unsent_entries))));
        rows.extend(health.disk_free_mib.map(|free| (tr!(v, "Free on the card", "SD 卡可用空间", "SD 卡可用空間"), html! { (count(free)) " MiB" })));
    }
    rows.retain(|(_, value)| !value.0.is_empty());
    rows
}

pub fn edit(v: &UserRequest) -> Result<Response> {
    let page = Page::load(v)?;
    let (old, typed) = (&page.detail.cabinet.tags, v.form.text("tag"));
    let tags = if typed == old.join(", ") { old.clone() } else { clawfleet_hub::text::list(&typed) };
    let remove_tags = old.iter().filter(|tag| !tags.contains(tag)).cloned().collect();
    let edit = EditCabinet {
        cabinet: v.id.clone(),
        name: Some(v.form.text("name")),
        site: Some(v.form.text("site")),
        add_tags: tags,
        remove_tags,
    };
    let plan = v.dry_run(edit.clone())?;
    if plan.groups.iter().any(|group| !group.differences.is_empty()) && v.form.given("seen").is_none() {
        return page.frame("/details").show(html! {
            h2 { (tr!(v, "The new site brings its settings", "新场地的设置将随之生效", "新場地的設定將隨之生效")) }
            (preview::effects(v, &plan))
            (post(v, &v.path, html! {
                @for name in ["name", "site", "tag"] { (hidden(name, v.form.text(name))) } (hidden("seen", 1))
                div.actions { button.primary { (tr!(v, "Move it", "确认迁移", "確認移機")) } a.button href=(v.path) { (tr!(v, "Cancel", "取消", "取消")) } }
            }))
        });
    }
    v.run(edit)?;
    go(&format!("{}?done", v.path))
}

pub fn eva_dts(v: &UserRequest) -> Result<Response> {
    reports::save(v.run(ExportEvaDts { cabinet: v.id.clone() })?)
}

pub fn replace_card(v: &UserRequest) -> Result<Response> {
    v.run(ReplaceCard { cabinet: v.id.clone() })?;
    go(&format!("/cabinets/{}/commands", v.id))
}

pub fn revoke(v: &UserRequest) -> Result<Response> {
    v.run(RevokeCabinet { cabinet: v.id.clone(), reason: String::new() })?;
    go(&format!("/cabinets/{}/details?done", v.id))
}

pub fn retire(v: &UserRequest) -> Result<Response> {
    v.run(RetireCabinet { cabinet: v.id.clone() })?;
    go("/cabinets?done")
}
