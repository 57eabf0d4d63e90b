//! The people who rent or own cabinets.

use axum::response::Response;
use clawfleet_hub::Result;
use clawfleet_hub::registry::owners::{AddOwner, EditOwner, ListOwners, Owner};
use clawfleet_language::t;
use maud::html;

use super::reports::frame;
use super::shared::name_field;
use crate::fields::Field;
use crate::form::url;
use crate::format::count;
use crate::outcome::Outcome;
use crate::parts::{self, Column, card, cell, empty, hidden, post};
use crate::request::UserRequest;

/// For a list to choose from. The first stands for none.
pub fn options(v: &UserRequest) -> Result<Vec<(String, String)>> {
    let owners = v.run(ListOwners {})?.into_iter().map(|owner| (owner.name.clone(), owner.name));
    Ok([(String::new(), "—".to_owned())].into_iter().chain(owners).collect())
}

pub fn list(v: &UserRequest) -> Result<Response> {
    let columns = [
        Column::text(t!(v, "field-owner")),
        Column::text(t!(v, "field-contact")),
        Column::number(t!(v, "common-cabinets")),
        Column::buttons(),
    ];
    let rows = v.run(ListOwners {})?.into_iter().map(|Owner { name, contact, cabinets }| {
        let query = [("owner", name.as_str())];
        let buttons = html! {
            a.button.small href=(url("/statements", &query)) { (t!(v, "sites-statement")) }
            @if v.manages_fleet() { a.button.small href=(url("/owner", &query)) { (t!(v, "users-edit")) } }
        };
        [html! { b { (name) } }, cell(contact), cell(count(cabinets)), buttons]
    });
    let title = t!(v, "operation-add-owner");
    frame(v, "/owners").show(html! {
        (parts::list(columns, rows, empty(t!(v, "owners-none-yet"), t!(v, "owners-about"))))
        @if v.manages_fleet() { (card(&title, post(v, "/owners", html! {
            div.fields { (name_field(v).text()) (Field::new(v, "contact", t!(v, "field-contact")).text()) }
            p.hint { (t!(v, "owners-next-steps")) }
            div.actions { button.primary { (title) } }
        }))) }
    })
}

pub fn add(v: &UserRequest) -> Result<Response> {
    v.submit(AddOwner { name: v.form.text("name"), contact: v.form.text("contact") }, |_| Outcome::saved("/owners"))
}

fn find(v: &UserRequest) -> Result<Owner> {
    v.run(ListOwners {})?.into_iter().find(|owner| owner.name == v.form.text("owner")).ok_or_else(parts::not_found)
}

pub fn page(v: &UserRequest) -> Result<Response> {
    let Owner { name, contact, .. } = find(v)?;
    let fields = html! {
        (hidden("owner", &name))
        div.fields { (name_field(v).edits(&name).text()) (Field::new(v, "contact", t!(v, "field-contact")).edits(contact).text()) }
        div.actions { button.primary { (t!(v, "common-save")) } }
    };
    frame(v, "/owners").show(card(&name, post(v, "/owner", fields)))
}

pub fn edit(v: &UserRequest) -> Result<Response> {
    let old = find(v)?;
    let edit = EditOwner {
        name: v.changed("name", &old.name)?,
        contact: v.changed("contact", &old.contact)?,
        owner: old.name,
    };
    v.submit(edit, |_| Outcome::saved("/owners"))
}
