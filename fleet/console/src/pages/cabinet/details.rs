//! A cabinet's name, site and tags, its health, its files, and the history of its settings.

use axum::response::Response;
use clawfleet_hub::accounting::reports::ExportEvaDts;
use clawfleet_hub::control::commands::ReplaceCard;
use clawfleet_hub::control::settings::Plan;
use clawfleet_hub::management::cabinets::{EditCabinet, RetireCabinet, RevokeCabinet};
use clawfleet_hub::registry::sites::ListSites;
use clawfleet_hub::{Result, Role};
use clawfleet_language::{message, t};
use clawfleet_protocol::message::Telemetry;
use maud::{Markup, html};

use super::{Page, ownership};
use crate::fields::Field;
use crate::form::{address, url};
use crate::format::{self, count};
use crate::outcome::Outcome;
use crate::pages::reports;
use crate::pages::settings::{changes, preview};
use crate::parts::{card, cell, confirm, facts, hidden, post, post_with_preview};
use crate::request::{UserRequest, WAS};
use crate::serve::go;

pub fn history(v: &UserRequest) -> Result<Response> {
    let page = Page::load(v)?;
    page.frame("/history").show(changes::history(v, Some(page.target()))?)
}

pub fn page(v: &UserRequest) -> Result<Response> {
    let page = Page::load(v)?;
    let cabinet = &page.detail.cabinet;
    page.frame("/details").show(html! {
        @if v.is(Role::Manager) { (card(t!(v, "cabinet-name-and-place"), form(v, &page)?)) }
        (ownership::section(v, &page)?)
        (card(t!(v, "cabinet-health-and-lifetime-totals"), facts(health(v, &page))))
        div.actions {
            a.button href=(url("/reports", &[("cabinet", &v.id)])) { (t!(v, "cabinet-report")) }
            @if v.run(ExportEvaDts { cabinet: v.id.clone() }).is_ok() { a.button href=(page.path("/eva-dts")) { (t!(v, "cabinet-download-eva-dts")) } }
            @if v.may(ReplaceCard { cabinet: v.id.clone() }) {
                (confirm(v, &page.path("/replace"), &[], t!(v, "cabinet-has-new-sd-card"),
                    t!(v, "cabinet-old-cards-totals-credit")))
            }
            @if v.is(Role::Admin) && !cabinet.retired {
                (confirm(v, &page.path("/retire"), &[], t!(v, "cabinet-retire"),
                    t!(v, "cabinet-for-cabinet-was-sold")))
            }
            @if v.is(Role::Admin) && !cabinet.revoked {
                (confirm(v, &page.path("/revoke"), &[], t!(v, "common-revoke"),
                    t!(v, "cabinet-hub-take-nothing-from")))
            }
        }
    })
}

fn form(v: &UserRequest, page: &Page) -> Result<Markup> {
    let cabinet = &page.detail.cabinet;
    let none = v.manages_fleet().then(|| (String::new(), t!(v, "common-no-site")));
    let sites = none.into_iter().chain(v.run(ListSites {})?.into_iter().map(|site| (site.name.clone(), site.name)));
    Ok(post_with_preview(
        v,
        &page.path("/details"),
        &page.path("/details"),
        html! {
            div.fields {
                (Field::new(v, "name", t!(v, "common-name")).edits(&cabinet.name).text())
                (Field::new(v, "site", t!(v, "common-site")).edits(cabinet.site.as_deref().unwrap_or_default()).select(sites))
                (Field::new(v, "tag", t!(v, "common-tags")).edits(cabinet.tags.join(", ")).hint(t!(v, "cabinet-with-commas-between-them")).text())
            }
            div.actions { button.primary { (t!(v, "common-save")) } }
        },
    ))
}

fn health(v: &UserRequest, page: &Page) -> Vec<(String, Markup)> {
    let cabinet = &page.detail.cabinet;
    let mut rows = vec![
        (
            t!(v, "common-takings"),
            html! { @for (code, amount) in &cabinet.takings { div { (format::money_in(amount.0, code)) } } },
        ),
        (t!(v, "common-games"), cell(count(cabinet.totals.plays))),
        (t!(v, "common-prizes"), cell(count(cabinet.totals.prizes))),
        (t!(v, "cabinet-rejected-pulses"), cell(count(cabinet.totals.rejected_pulses))),
        (t!(v, "cabinet-ledger-entries"), cell(count(cabinet.entries))),
        (t!(v, "cabinet-software"), cell(&cabinet.software)),
        (t!(v, "field-release"), cell(cabinet.release.as_ref().map(ToString::to_string).unwrap_or_default())),
        (
            t!(v, "cabinet-rule-profile"),
            cell(page.detail.reported.as_ref().and_then(|reported| reported["rules"].as_str()).unwrap_or_default()),
        ),
    ];
    if let Some(time_ms) = page.detail.telemetry_ms {
        rows.push((t!(v, "cabinet-health-reported"), format::ago(v, time_ms)));
    }
    if let Some(Telemetry { health, .. }) = page.detail.telemetry.as_ref().and_then(Telemetry::known_part) {
        rows.push((t!(v, "cabinet-running-for"), cell(format::span(v.language, health.uptime_s))));
        rows.push((t!(v, "cabinet-entries-not-yet-sent"), cell(count(health.unsent_entries))));
        rows.extend(health.disk_free_mib.map(|free| (t!(v, "cabinet-free-on-card"), html! { (count(free)) " MiB" })));
        rows.extend(health.temperature_c.map(|degrees| (t!(v, "health-temperature"), html! { (degrees) " °C" })));
        let supply = |is_low| if is_low { t!(v, "health-supply-low") } else { t!(v, "health-supply-good") };
        rows.extend(health.under_voltage.map(|is_low| (t!(v, "health-supply"), cell(supply(is_low)))));
        rows.extend(health.signal_percent.map(|percent| (t!(v, "health-signal"), html! { (percent) "%" })));
    }
    rows.retain(|(_, value)| !value.0.is_empty());
    rows
}

/// What the form asks for, and what that would do to the cabinet's settings.
fn planned(v: &UserRequest, page: &Page) -> Result<(EditCabinet, Plan)> {
    let cabinet = &page.detail.cabinet;
    let tags = v.changed("tag", &cabinet.tags.join(", "))?.map(|typed| clawfleet_hub::text::list(&typed));
    let remove_tags =
        cabinet.tags.iter().filter(|tag| tags.as_ref().is_some_and(|tags| !tags.contains(tag))).cloned().collect();
    let edit = EditCabinet {
        cabinet: v.id.clone(),
        name: v.changed("name", &cabinet.name)?,
        site: v.changed("site", cabinet.site.as_deref().unwrap_or_default())?,
        add_tags: tags.unwrap_or_default(),
        remove_tags,
        ..EditCabinet::default()
    };
    v.dry_run(edit.clone()).map(|plan| (edit, plan))
}

fn edited_fields(v: &UserRequest) -> impl Iterator<Item = (&str, &str)> {
    let fields = v.form.0.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    fields.filter(|(name, _)| ["name", "site", "tag"].contains(&name.trim_start_matches(WAS)))
}

pub fn edit(v: &UserRequest) -> Result<Response> {
    let page = Page::load(v)?;
    let (edit, plan) = planned(v, &page)?;
    if plan.groups.iter().any(|group| !group.differences.is_empty()) && v.form.given("seen").is_none() {
        return go(&address(&page.path("/move"), edited_fields(v)));
    }
    v.submit(edit, |_| Outcome::saved(page.path("/details")))
}

pub fn preview_move(v: &UserRequest) -> Result<Response> {
    let page = Page::load(v)?;
    let ((_, plan), details) = (planned(v, &page)?, page.path("/details"));
    page.frame("/details").show(html! {
        h2 { (t!(v, "cabinet-new-site-brings-settings")) }
        (preview::effects(v, &page.target(), &plan))
        (post(v, &details, html! {
            @for (name, value) in edited_fields(v) { (hidden(name, value)) } (hidden("seen", 1))
            div.actions {
                button.primary { (t!(v, "cabinet-move-it")) }
                a.button href=(address(&details, edited_fields(v))) { (t!(v, "common-back-to-form")) }
            }
        }))
    })
}

pub fn eva_dts(v: &UserRequest) -> Result<Response> {
    reports::save(v.run(ExportEvaDts { cabinet: v.id.clone() })?)
}

pub fn replace_card(v: &UserRequest) -> Result<Response> {
    let said = message!("cabinet-old-cards-totals-on");
    v.submit(ReplaceCard { cabinet: v.id.clone() }, |_| Outcome::said(format!("/cabinets/{}/commands", v.id), said))
}

pub fn revoke(v: &UserRequest) -> Result<Response> {
    let said = message!("cabinet-id-is-revoked", id = v.id);
    v.submit(RevokeCabinet { cabinet: v.id.clone(), reason: String::new() }, |_| {
        Outcome::said(format!("/cabinets/{}/details", v.id), said)
    })
}

pub fn retire(v: &UserRequest) -> Result<Response> {
    let said = message!("cabinet-id-is-retired", id = v.id);
    v.submit(RetireCabinet { cabinet: v.id.clone() }, |_| Outcome::said("/cabinets", said))
}
