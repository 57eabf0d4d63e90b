//! Sites: their clocks, addresses and opening hours.

use axum::response::Response;
use clawfleet_hub::management::overview::GetOverview;
use clawfleet_hub::management::sites::{AddSite, EditSite, GetSite, RemoveSite, SiteDetail};
use clawfleet_hub::registry::hours::Hours;
use clawfleet_hub::registry::opening::SetOpeningHours;
use clawfleet_hub::registry::sites::ListSites;
use clawfleet_hub::registry::target::Target;
use clawfleet_hub::{Result, Role};
use clawfleet_language::t;
use maud::{Markup, html};

use super::overview;
use super::settings::editor_url;
use super::shared;
use super::shared::{name_field, zone_field};
use super::terms;
use crate::fields::Field;
use crate::form::url;
use crate::format;
use crate::layout::{Frame, Section};
use crate::live::live;
use crate::outcome::Outcome;
use crate::parts::{self, Column, Tone, button, card, cell, confirm, empty, hidden, notice, post, site_link};
use crate::request::UserRequest;
use crate::{pickers, words};

pub fn list(v: &UserRequest) -> Result<Response> {
    let columns = [
        Column::text(t!(v, "common-site")),
        Column::text(t!(v, "common-time-zone")),
        Column::number(t!(v, "common-cabinets")),
        Column::number(t!(v, "common-online")),
    ];
    let rows = v.run(ListSites {})?.into_iter().map(|site| {
        [
            html! { b { (site_link(v, &site.name)) } },
            cell(format::zone(v, &site.time_zone)),
            html! { a href=(url("/cabinets", &[("site", &site.name)])) { (format::count(site.cabinets)) } },
            cell(format::count(site.online)),
        ]
    });
    let nothing = empty(t!(v, "sites-no-sites-yet"), t!(v, "sites-site-gives-cabinets-time"));
    let zone = &v.fleet.preferences.time_zone;
    let title = t!(v, "sites-add-a-site");
    let actions = html! { @if v.is(Role::Manager) { a.button href="/staff" { (t!(v, "staff-pins")) } } (shared::import_button(v)) };
    Frame::of(v, Section::Sites).actions(actions).show(html! {
        (live(v, parts::list(columns, rows, nothing)))
        @if v.manages_fleet() {
            (card(&title, post(v, "/sites", html! {
                div.fields { (name_field(v).text()) (zone_field(v).value(zone).select(pickers::zones(v, zone))) }
                div.actions { button.primary { (title) } }
            })))
        }
    })
}

fn site_url(site: &str) -> String {
    url("/site", &[("site", site)])
}

pub fn add(v: &UserRequest) -> Result<Response> {
    v.submit(AddSite { name: v.form.text("name"), time_zone: v.form.given("time_zone") }, |site| {
        Outcome::saved(site_url(&site.name))
    })
}

pub fn page(v: &UserRequest) -> Result<Response> {
    let SiteDetail { site, hours, commissions, month } = v.run(GetSite { site: v.form.text("site") })?;
    let (name, query) = (site.name.as_str(), [("site", site.name.as_str())]);
    let today = v.run(GetOverview { site: Some(name.to_owned()), limit: Some(1), ..GetOverview::default() })?;
    let removal = (v.is(Role::Manager) && !site.archived && !v.is_refresh())
        .then(|| v.dry_run(RemoveSite { site: name.to_owned() }));
    let actions = html! {
        a.button href=(url("/reports", &query)) { (Section::Reports.name(v)) }
        a.button href=(url("/statements", &query)) { (t!(v, "sites-statement")) }
        @if !site.archived && v.is(Role::Technician) { a.button href=(url("/visit", &query)) { (t!(v, "visit-visit")) } }
        @if !site.archived { a.button href=(editor_url(&Target::Site(name.to_owned()))) { (Section::Settings.name(v)) } }
    };
    Frame::new(v, Section::Sites, name)
        .subtitle(html! { a href=(url("/cabinets", &query)) { (format::cabinets(v.language, site.cabinets)) } " · " (format::zone(v, &site.time_zone))
                @for detail in [&site.address, &site.contact] { @if !detail.is_empty() { " · " (detail) } } })
        .actions(actions)
        .show(html! {
            @if site.archived { (notice(Tone::Plain, t!(v, "sites-site-has-been-removed"))) }
            (live(v, overview::today(v, &today.totals, None)))
            div.columns {
                (card(t!(v, "sites-opening-hours"), opening(v, name, &hours)))
                (card(t!(v, "common-commission"), terms::section(v, name, &commissions, &month)?))
            }
            @if v.is(Role::Manager) {
                (card(t!(v, "sites-name-and-time-zone"), post(v, "/site", html! {
                    (hidden("site", name))
                    div.fields {
                        (name_field(v).edits(name).text())
                        (zone_field(v).edits(&site.time_zone).disabled(!v.manages_fleet() && !commissions.is_empty()).select(pickers::zones(v, &site.time_zone)))
                    }
                    div.fields {
                        (Field::new(v, "address", t!(v, "field-address")).edits(&site.address).text())
                        (Field::new(v, "contact", t!(v, "field-contact")).edits(&site.contact).text())
                    }
                    (Field::new(v, "day_ends", t!(v, "sites-day-ends-at")).edits(&site.day_ends).disabled(!v.manages_fleet())
                        .hint(t!(v, "sites-what-earned-before-time")).typed("time"))
                    div.actions { button { (t!(v, "common-save")) } }
                })))
            }
            @if let Some(Err(why)) = &removal { p.hint { (t!(v, "sites-site-cannot-removed")) " " (words::problem(v.language, why)) } }
            @if let Some(Ok(_)) = removal {
                div.actions { (confirm(v, "/site/remove", &query, t!(v, "sites-remove-this-site"),
                    t!(v, "sites-settings-and-schedules-go"))) }
            }
        })
}

fn opening(v: &UserRequest, site: &str, hours: &[Hours]) -> Markup {
    html! {
        @if hours.is_empty() {
            p.hint { (t!(v, "sites-always-open-add-hours")) }
        } @else {
            ul.rows { @for span in hours {
                li {
                    div { (pickers::show_hours(v, span)) }
                    @if v.is(Role::Manager) { (button(v, "/site/hours", &[("site", site), ("remove", &span_key(span))], t!(v, "common-remove"))) }
                }
            } }
        }
        @if v.is(Role::Manager) {
            (post(v, "/site/hours", html! {
                (hidden("site", site))
                (pickers::hours(v, "10:00", "22:00", |_| hours.is_empty()))
                div.actions { button { (t!(v, "sites-add-these-hours")) } }
            }))
        }
    }
}

fn span_key(Hours { days, from, until }: &Hours) -> String {
    format!("{days} {from} {until}")
}

pub fn edit(v: &UserRequest) -> Result<Response> {
    let old = v.run(GetSite { site: v.form.text("site") })?.site;
    let edit = EditSite {
        name: v.changed("name", &old.name)?,
        time_zone: v.changed("time_zone", &old.time_zone)?,
        day_ends: v.changed("day_ends", &old.day_ends)?,
        address: v.changed("address", &old.address)?,
        contact: v.changed("contact", &old.contact)?,
        site: old.name,
    };
    let page = site_url(edit.name.as_ref().unwrap_or(&edit.site));
    v.submit(edit, |_| Outcome::saved(page))
}

pub fn set_hours(v: &UserRequest) -> Result<Response> {
    let site = v.form.text("site");
    let mut hours = v.run(GetSite { site: site.clone() })?.hours;
    if let Some(gone) = v.form.raw("remove") {
        hours.retain(|span| span_key(span) != gone);
    } else {
        let span = pickers::chosen_hours(v)?;
        hours.retain(|other| *other != span);
        hours.push(span);
    }
    v.submit(SetOpeningHours { site: site.clone(), hours }, |_| Outcome::saved(site_url(&site)))
}

pub fn remove(v: &UserRequest) -> Result<Response> {
    v.submit(RemoveSite { site: v.form.text("site") }, |_| Outcome::removed("/sites"))
}
