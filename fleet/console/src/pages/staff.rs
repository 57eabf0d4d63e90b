//! The people who have a PIN for the cabinets' service menu.

use axum::response::Response;
use clawfleet_hub::Result;
use clawfleet_hub::control::remote::{AddStaff, ListStaff, NewStaffPin, RemoveStaff, StaffList, StaffPin};
use clawfleet_hub::registry::sites::ListSites;
use clawfleet_language::{message, t};
use maud::html;

use super::shared::name_field;
use super::users::reach;
use crate::fields::ticks;
use crate::format;
use crate::layout::{Frame, Section};
use crate::live::live;
use crate::outcome::Outcome;
use crate::parts::{self, Column, Tone, author, cabinet_links, card, cell, confirm, empty, notice, post};
use crate::request::UserRequest;

const PATH: &str = "/staff";
const MAX_NAMED: usize = 50;

pub fn page(v: &UserRequest) -> Result<Response> {
    let StaffList { staff, waiting, unsupported } = v.run(ListStaff {})?;
    let columns = [
        Column::text(t!(v, "common-name")),
        Column::text(t!(v, "common-sites")),
        Column::text(t!(v, "users-made")),
        Column::buttons(),
    ];
    let rows = staff.iter().map(|member| {
        let name = [("name", member.name.as_str())];
        [
            html! { b { (member.name) } },
            cell(reach(v, member.sites.as_deref())),
            html! { (format::moment(v, member.added_ms)) small { (author(v, &member.author)) } },
            html! { @if member.may_change {
                (confirm(v, "/staff/pin", &name, t!(v, "staff-new-pin"), t!(v, "staff-old-pin-stops")))
                (confirm(v, "/staff/remove", &name, t!(v, "common-remove"), t!(v, "staff-old-pin-stops")))
            } },
        ]
    });
    let sites: Vec<_> = v.run(ListSites {})?.into_iter().map(|site| (site.name.clone(), site.name, false)).collect();
    let sites_label = if v.manages_fleet() { t!(v, "users-only-sites-tick-none") } else { t!(v, "common-sites") };
    Frame::new(v, Section::Sites, t!(v, "staff-pins")).subtitle(t!(v, "staff-about")).show(html! {
        (live(v, html! {
            @for (cabinets, why) in [(waiting, t!(v, "staff-waiting")), (unsupported, t!(v, "staff-unsupported"))] {
                @if !cabinets.is_empty() {
                    (notice(Tone::Warning, html! { (why) " " (cabinet_links(v, &cabinets[..cabinets.len().min(MAX_NAMED)], cabinets.len() as u64)) }))
                }
            }
        }))
        (parts::list(columns, rows, empty(t!(v, "staff-nobody-yet"), t!(v, "staff-replaces-config"))))
        (card(t!(v, "staff-add"), post(v, PATH, html! {
            div.fields { (name_field(v).text()) }
            @if !sites.is_empty() { (ticks(v, "sites", sites_label, sites)) }
            div.actions { button.primary { (t!(v, "staff-add")) } }
        })))
    })
}

fn show_pin(StaffPin { name, pin }: StaffPin) -> Outcome {
    Outcome::said(PATH, message!("staff-pin-of", name)).with_secret(pin)
}

pub fn add(v: &UserRequest) -> Result<Response> {
    v.submit(AddStaff { name: v.form.text("name"), sites: v.form.all("sites") }, show_pin)
}

pub fn new_pin(v: &UserRequest) -> Result<Response> {
    v.submit(NewStaffPin { name: v.form.text("name") }, show_pin)
}

pub fn remove(v: &UserRequest) -> Result<Response> {
    v.submit(RemoveStaff { name: v.form.text("name") }, |_| Outcome::removed(PATH))
}
