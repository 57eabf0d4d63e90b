//! How a cabinet stands now, and over the last 30 days.

use axum::response::Response;
use clawfleet_hub::accounting::reports::GetReport;
use clawfleet_hub::alerts::ListAlerts;
use clawfleet_hub::control::settings::Config;
use clawfleet_hub::management::cabinets::Sync;
use clawfleet_hub::management::overview::GetOverview;
use clawfleet_hub::registry::cabinets::CabinetMode;
use clawfleet_hub::{Result, Role};
use clawfleet_language::t;
use clawfleet_protocol::message::Telemetry;
use clawfleet_protocol::trouble::Trouble;
use maud::{Markup, html};

use super::orders::is_clearable;
use super::{Page, viewer};
use crate::format;
use crate::live::live;
use crate::pages::settings::values::ValueFormatter;
use crate::pages::settings::{schedules, warnings};
use crate::pages::shared;
use crate::pages::{alerts, overview, reports};
use crate::parts::{Tone, badge, button, card, card_with, cell, confirm, facts};
use crate::request::UserRequest;
use crate::words::{self, Translated};

pub fn page(v: &UserRequest) -> Result<Response> {
    let page = Page::load(v)?;
    let telemetry = page.detail.telemetry.as_ref().and_then(Telemetry::known_part);
    let today = v.run(GetOverview { cabinet: Some(v.id.clone()), ..GetOverview::default() })?;
    let now = live(
        v,
        html! {
            (troubles(v, &page)?)
            (warnings::of_cabinet(v, &page.detail.cabinet))
            (state(v, &page, telemetry.as_ref())?)
            (overview::today(v, &today.totals, None))
        },
    );
    let frame = page.frame("").refreshed_every(2);
    if v.is_refresh() {
        return frame.show(now);
    }
    let month = v.run(GetReport { cabinet: Some(v.id.clone()), ..GetReport::default() })?;
    let panel = v
        .console
        .live_panel
        .as_ref()
        .filter(|_| v.is(Role::Viewer))
        .and_then(|panel| panel.show(&viewer(v, v.session.actor.clone())));
    frame.show(html! {
        @if let Some(panel) = panel { section.card { (panel) } }
        (now)
        div.columns { (reports::takings_charts(v, &month)) (reports::win_rate_charts(v, &month)) }
        (alerts::repairs(v, &v.id)?)
    })
}

fn state(v: &UserRequest, page: &Page, telemetry: Option<&Telemetry>) -> Result<Markup> {
    let (cabinet, mut rows) = (&page.detail.cabinet, Vec::new());
    let is_monitor = cabinet.mode == CabinetMode::Monitor;
    if let Some(status) = &page.detail.ledger {
        let money = |amount| format::money(amount, status.currency);
        let credit = if is_monitor { t!(v, "cabinet-credit-on-its-way") } else { t!(v, "cabinet-credit") };
        rows.push((credit, cell(format::games(v.language, status.credits))));
        rows.push((t!(v, "cabinet-price"), money(cabinet.price.unwrap_or(status.price))));
        if !status.guarantee_at.is_zero() {
            rows.push((
                t!(v, "cabinet-toward-the-guarantee"),
                html! { (format::major(status.guarantee_paid, status.currency)) " / " (money(status.guarantee_at)) },
            ));
        }
    }
    if let Some(payout) = page.detail.reported.as_ref().and_then(|reported| reported["settings"].get("payout")) {
        let odds = match is_monitor {
            true => t!(v, "cabinet-set-on-original-board"),
            false => ValueFormatter::new(v).value(&page.target().to_string(), "payout", payout, cabinet.currency),
        };
        rows.push((t!(v, "cabinet-odds"), cell(odds)));
        rows.push((t!(v, "common-settings"), cabinet.settings.sync.badge(v.language)));
    }
    if is_monitor && cabinet.totals.derived_plays > 0 {
        rows.push((t!(v, "common-games"), cell(t!(v, "cabinet-derived-from-money"))));
    }
    let schedules = schedules::in_force(v, &page.target())?;
    if !schedules.is_empty() {
        rows.push((
            t!(v, "cabinet-schedule-in-force"),
            html! { @for one in &schedules { div { (schedules::name_and_state(v, one)) } } },
        ));
    }
    if !cabinet.software.is_empty() {
        rows.push((t!(v, "cabinet-software"), cell(&cabinet.software)));
    }
    let seen = html! { @if let Some(heard) = cabinet.heard_ms { small { (t!(v, "cabinet-last-heard")) " " (format::ago(v, heard)) } } };
    let title = html! {
        (shared::state(v, cabinet)) (shared::monitored(v, cabinet))
        @if telemetry.is_some_and(|telemetry| !telemetry.health.clock_synced) { " " (reports::unsure(v)) }
    };
    let about = match page.detail.ledger {
        Some(_) if cabinet.online => t!(v, "cabinet-coins-reach-page-within"),
        Some(_) => t!(v, "cabinet-how-cabinet-stood-when"),
        None => String::new(),
    };
    Ok(card_with(
        title,
        seen,
        html! {
            @if cabinet.mode == CabinetMode::HandRead {
                p { (t!(v, "readings-about")) " " a href=(page.path("/meters")) { (t!(v, "readings-meters")) } }
            } @else if !rows.is_empty() { (facts(rows)) p.hint { (about) } }
        },
    ))
}

fn troubles(v: &UserRequest, page: &Page) -> Result<Markup> {
    let cabinet = &page.detail.cabinet;
    let own: Vec<_> = cabinet.faults.iter().chain(&cabinet.alerts).collect();
    let mut alerts = v.run(ListAlerts { cabinet: Some(v.id.clone()), ..ListAlerts::default() })?;
    alerts.retain(|alert| !own.contains(&&alert.subject));
    let (findings, settings) = (&page.detail.open_findings, &cabinet.settings);
    let is_astray = !matches!(settings.sync, Sync::InSync | Sync::Pending);
    if own.is_empty() && alerts.is_empty() && findings.is_empty() && !is_astray {
        return Ok(html! {});
    }
    let (mut formatter, target) = (ValueFormatter::new(v), page.target().to_string());
    let drift = Config::default().differences(&Config(settings.drift.clone()));
    Ok(card(
        t!(v, "common-needs-attention"),
        html! {
            ul.rows {
                @for name in own { li { @match name.parse::<Trouble>() {
                    Ok(trouble) => {
                        div {
                            (trouble.badge(v.language)) " " @if trouble.is_fault() { code { "E" (format!("{:02}", trouble.number())) } }
                            p { (words::causes(v.language, trouble)) }
                            small { (words::quoted(v.language, page.detail.trouble_detail(name))) }
                        }
                        @if v.is(Role::Technician) && !cabinet.revoked && is_clearable(trouble) {
                            (button(v, &page.path("/commands"), &[("action", "clear"), ("name", name)], t!(v, "cabinet-clear")))
                        }
                    },
                    Err(_) => (badge(Tone::Bad, name)),
                } } }
                @for alert in &alerts { li { div { (alerts::explain(v, alert)) } (alerts::acknowledgement(v, alert)) } }
                @for finding in findings {
                    li { div { (finding.kind.badge(v.language)) small { (words::reason(v.language, finding.cause.as_ref(), &finding.detail)) } } @if v.is(Role::Viewer) { a.button.small href="/findings" { (t!(v, "common-findings")) } } }
                }
                @if is_astray { li {
                    div {
                        (settings.sync.badge(v.language)) (formatter.differences(&target, &drift))
                        small { (words::reason(v.language, settings.cause.as_ref(), settings.refusal.as_deref().unwrap_or_default())) }
                        @if !drift.is_empty() {
                            small { (t!(v, "cabinet-any-change-from-office")) }
                        }
                    }
                    @if !cabinet.revoked { div.actions {
                        (warnings::adopt_button(v, &page.target(), settings.drift.keys()))
                        @if v.is(Role::Manager) {
                            (confirm(v, "/settings/push", &[("target", &target)], t!(v, "cabinet-send-ours-again"),
                                t!(v, "cabinet-offices-settings-replace-whatever")))
                        }
                    } }
                } }
            }
        },
    ))
}
