//! How a cabinet stands now, and over the last 30 days.

use axum::response::Response;
use clawfleet_hub::accounting::reports::GetReport;
use clawfleet_hub::alerts::ListAlerts;
use clawfleet_hub::management::cabinets::Sync;
use clawfleet_hub::management::overview::GetOverview;
use clawfleet_hub::{Result, Role};
use clawfleet_protocol::message::Telemetry;
use clawfleet_protocol::trouble::{Clearing, Trouble};
use maud::{Markup, html};

use super::{Page, viewer};
use crate::pages::settings::values::ValueFormatter;
use crate::pages::settings::warnings;
use crate::pages::shared;
use crate::pages::{alerts, overview, reports};
use crate::parts::{self, Tone, badge, button, card, card_with, cell, facts, live};
use crate::request::UserRequest;
use crate::words::{self, Translated};
use crate::{format, tr};

pub fn page(v: &UserRequest) -> Result<Response> {
    let page = Page::load(v)?;
    let telemetry = page.detail.telemetry.as_ref().and_then(Telemetry::known_part);
    let today = v.run(GetOverview { cabinet: Some(v.id.clone()), ..GetOverview::default() })?;
    let now = live(
        &page.path(""),
        Some(2),
        html! {
            (troubles(v, &page)?)
            (warnings::of_cabinet(v, &page.detail.cabinet))
            (state(v, &page, telemetry.as_ref()))
            (overview::today(v, &today.totals, None))
        },
    );
    if parts::is_refresh(v) {
        return parts::refresh(v, now);
    }
    let month = v.run(GetReport { cabinet: Some(v.id.clone()), ..GetReport::default() })?;
    let panel = v.console.live_panel.as_ref().and_then(|panel| panel.show(&viewer(v, v.session.actor.clone())));
    page.frame("").show(html! {
        @if let Some(panel) = panel { section.card { (panel) } }
        (now)
        div.columns { (reports::takings_charts(v, &month)) (reports::payout_charts(v, &month)) }
    })
}

fn state(v: &UserRequest, page: &Page, telemetry: Option<&Telemetry>) -> Markup {
    let (cabinet, mut rows) = (&page.detail.cabinet, Vec::new());
    if let Some(status) = &page.detail.ledger {
        let money = |amount| format::money(amount, status.currency);
        rows.push((tr!(v, "Credit", "剩余局数", "剩餘局數"), cell(format::games(v.language, status.credits))));
        rows.push((tr!(v, "Price", "单价", "單價"), money(cabinet.price.unwrap_or(status.price))));
        if !status.guarantee_at.is_zero() {
            rows.push((
                tr!(v, "Toward the guarantee", "保夹进度", "保夾進度"),
                html! { (format::major(status.guarantee_paid, status.currency)) " / " (money(status.guarantee_at)) },
            ));
        }
    }
    if let Some(payout) = page.detail.reported.as_ref().and_then(|reported| reported["settings"].get("payout")) {
        rows.push((
            tr!(v, "Odds", "出奖策略", "出貨策略"),
            cell(ValueFormatter::new(v).value(&page.target().to_string(), "payout", payout, cabinet.currency)),
        ));
        rows.push((tr!(v, "Settings", "设置", "設定"), cabinet.settings.sync.badge(v.language)));
    }
    if !cabinet.software.is_empty() {
        rows.push((tr!(v, "Software", "软件版本", "軟體版本"), cell(&cabinet.software)));
    }
    let seen = html! { @if let Some(heard) = cabinet.heard_ms { small { (tr!(v, "Last heard", "最近通信", "最近通訊")) " " (format::ago(v, heard)) } } };
    let title = html! {
        (shared::state(v, cabinet))
        @if telemetry.is_some_and(|telemetry| !telemetry.health.clock_synced) { " " (reports::unsure(v)) }
    };
    card_with(title, seen, html! { @if !rows.is_empty() { (facts(rows)) } })
}

fn troubles(v: &UserRequest, page: &Page) -> Result<Markup> {
    let (cabinet, here) = (&page.detail.cabinet, page.path(""));
    let own: Vec<_> = cabinet.faults.iter().chain(&cabinet.alerts).collect();
    let mut alerts = v.run(ListAlerts { cabinet: Some(v.id.clone()), ..ListAlerts::default() })?;
    alerts.retain(|alert| !own.contains(&&alert.subject));
    let (findings, settings) = (&page.detail.open_findings, &cabinet.settings);
    let is_astray = !matches!(settings.sync, Sync::InSync | Sync::Pending);
    if own.is_empty() && alerts.is_empty() && findings.is_empty() && !is_astray {
        return Ok(html! {});
    }
    let (mut formatter, target) = (ValueFormatter::new(v), page.target().to_string());
    let drift = clawfleet_hub::control::settings::Config::default()
        .differences(&clawfleet_hub::control::settings::Config(settings.drift.clone()));
    Ok(card(
        tr!(v, "Needs attention", "需要处理", "需要處理"),
        html! {
            ul.rows {
                @for name in own { li { @match name.parse::<Trouble>() {
                    Ok(trouble) => {
                        div {
                            (trouble.badge(v.language)) " " @if trouble.is_fault() { code { "E" (format!("{:02}", trouble.number())) } }
                            p { (words::causes(v.language, trouble)) }
                            small { (page.detail.trouble_detail(name)) }
                        }
                        @if v.is(Role::Technician) && !matches!(trouble.clearing(), Clearing::WhileLive(_)) {
                            (button(v, &page.path("/commands"), &[("action", "clear"), ("name", name)], tr!(v, "Clear", "清除", "清除")))
                        }
                    },
                    Err(_) => (badge(Tone::Bad, name)),
                } } }
                @for alert in &alerts { li { div { (alerts::explain(v, alert)) } (alerts::acknowledgement(v, alert, &here)) } }
                @for finding in findings {
                    li { div { (finding.kind.badge(v.language)) small { (finding.detail) } } a.button.small href="/findings" { (tr!(v, "Findings", "账本异常", "帳本異常")) } }
                }
                @if is_astray { li {
                    div { (settings.sync.badge(v.language)) (formatter.differences(&target, &drift)) small { (settings.refusal.as_deref().unwrap_or_default()) } }
                    @if v.is(Role::Manager) { (button(v, "/settings/push", &[("target", &target)], tr!(v, "Send ours again", "重发后台设置", "重送後台設定"))) }
                } }
            }
        },
    ))
}
