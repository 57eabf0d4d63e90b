//! Administration: users, tokens, and the fleet's preferences.

use std::collections::BTreeSet;

use axum::response::Response;
use clawfleet_hub::auth::tokens::{AddToken, ListTokens, RevokeToken};
use clawfleet_hub::auth::users::{AddUser, EditUser, ListUsers, NewSignInLink, RemoveUser, SignInLink, User};
use clawfleet_hub::management::fleet::EditFleet;
use clawfleet_hub::registry::sites::ListSites;
use clawfleet_hub::{Result, Role};
use clawfleet_language::{message, t};
use maud::{Markup, html};

use super::shared::{name_field, zone_field};
use crate::fields::{Field, is_conflict, ticks};
use crate::form::url;
use crate::format;
use crate::layout::{Frame, Section};
use crate::outcome::Outcome;
use crate::parts::{self, Column, Tone, badge, button, card, cell, confirm, facts, hidden, post};
use crate::pickers;
use crate::request::{UserRequest, WAS};
use crate::words::Translated;

pub fn frame<'a>(v: &'a UserRequest, tab: &str) -> Frame<'a> {
    let tabs =
        [("/users", t!(v, "users-users")), ("/tokens", t!(v, "users-api-tokens")), ("/fleet", t!(v, "users-fleet"))];
    Frame::of(v, Section::Admin).tabs(tabs, tab)
}

pub fn reach(v: &UserRequest, sites: Option<&[String]>) -> String {
    sites.map_or_else(|| t!(v, "common-all-sites"), |sites| v.language.list(sites))
}

/// Their owner, or else their sites.
pub fn reach_or_owner(v: &UserRequest, sites: Option<&[String]>, owner: Option<&str>) -> String {
    owner.map_or_else(|| reach(v, sites), |name| t!(v, "owners-cabinets-of", name))
}

fn access_fields(v: &UserRequest, name: Markup, role: Role, held: &[String], owner: &str) -> Result<Markup> {
    // A site that has been removed keeps its tick, since a form with no tick gives the whole fleet.
    let sites: BTreeSet<_> =
        v.run(ListSites {})?.into_iter().map(|site| site.name).chain(held.iter().cloned()).collect();
    let owners = super::owners::options(v)?;
    let options = sites.iter().map(|site| (site.clone(), site.clone(), held.contains(site)));
    Ok(html! {
        div.fields {
            (name)
            (Field::new(v, "role", t!(v, "users-role")).edits(role).select(Role::ALL.map(|role| (role.name(), role.word(v.language)))))
            @if owners.len() > 1 {
                (Field::new(v, "owner", t!(v, "field-owner")).edits(owner).hint(t!(v, "owners-only-for-role")).select(owners))
            }
        }
        p.hint { (t!(v, "users-viewer-reads-technician-also")) }
        @if !sites.is_empty() { (ticks(v, "sites", t!(v, "users-only-sites-tick-none"), options)) }
    })
}

fn add_form(v: &UserRequest, action: &str, title: String) -> Result<Markup> {
    let fields = access_fields(v, name_field(v).text(), Role::Viewer, &[], "")?;
    Ok(card(&title, post(v, action, html! { (fields) div.actions { button.primary { (title) } } })))
}

fn role(v: &UserRequest) -> Result<Role> {
    v.needed("role", v.form.word("role"))
}

fn columns(v: &UserRequest, time: String) -> [Column; 5] {
    let [name, role, sites] = [t!(v, "common-name"), t!(v, "users-role"), t!(v, "common-sites")].map(Column::text);
    [name, role, sites, Column::text(time), Column::buttons()]
}

pub fn list(v: &UserRequest) -> Result<Response> {
    let rows = v.run(ListUsers {})?.into_iter().map(|user| [
        html! { b { (user.name) } @if !user.has_password { " " (badge(Tone::Plain, t!(v, "users-no-password"))) } },
        user.role.badge(v.language),
        cell(reach_or_owner(v, user.sites.as_deref(), user.owner.as_deref())),
        user.signed_in_ms.map_or_else(|| cell(t!(v, "common-never")), |time| format::ago(v, time)),
        html! {
            (button(v, "/user/link", &[("name", &user.name)], t!(v, "users-sign-in-link")))
            @if user.name != v.session.name { a.button.small href=(url("/user", &[("name", &user.name)])) { (t!(v, "users-edit")) } }
        },
    ]);
    let users = parts::list(columns(v, t!(v, "users-last-signed-in")), rows, html! {});
    frame(v, "/users").show(html! { (users) (add_form(v, "/users", t!(v, "users-add-a-user"))?) })
}

fn link_outcome(v: &UserRequest, SignInLink { name, path, .. }: SignInLink) -> Outcome {
    let origin =
        v.header("origin").map_or_else(|| format!("http://{}", v.header("host").unwrap_or_default()), str::to_owned);
    let said = message!("users-send-name-sign-in", name);
    Outcome::said("/users", said).with_secret(format!("{origin}{path}"))
}

pub fn add(v: &UserRequest) -> Result<Response> {
    v.submit(
        AddUser { name: v.form.text("name"), role: role(v)?, sites: v.form.all("sites"), owner: v.form.given("owner") },
        |link| link_outcome(v, link),
    )
}

pub fn link(v: &UserRequest) -> Result<Response> {
    v.submit(NewSignInLink { name: v.form.text("name") }, |link| link_outcome(v, link))
}

fn find(v: &UserRequest, name: &str) -> Result<User> {
    v.run(ListUsers {})?.into_iter().find(|user| user.name == name).ok_or_else(parts::not_found)
}

/// A user's sites as one value, which tells whether they have been changed.
fn sites_text(sites: &[String]) -> String {
    serde_json::json!(BTreeSet::from_iter(sites)).to_string()
}

pub fn page(v: &UserRequest) -> Result<Response> {
    let name = v.form.text("name");
    let user = find(v, &name)?;
    let held = user.sites.unwrap_or_default();
    let fields = access_fields(v, hidden("name", &name), user.role, &held, &user.owner.unwrap_or_default())?;
    let seen_sites =
        v.was("sites").filter(|_| !is_conflict(v, "sites")).map_or_else(|| sites_text(&held), str::to_owned);
    let warning = t!(v, "users-name-signed-out-at", name);
    Frame::new(v, Section::Admin, name.as_str())
        .actions(confirm(v, "/user/remove", &[("name", &name)], t!(v, "common-remove"), warning))
        .show(html! { div.card { (post(v, "/user", html! { (fields) (hidden(&format!("{WAS}sites"), seen_sites)) div.actions { button.primary { (t!(v, "common-save")) } } })) } })
}

pub fn edit(v: &UserRequest) -> Result<Response> {
    let (user, ticked) = (find(v, &v.form.text("name"))?, v.form.all("sites"));
    let held = sites_text(&user.sites.unwrap_or_default());
    // The form says that no tick means the whole fleet, also for an owner who gets another role.
    let is_touched = v.was("sites").unwrap_or(&held) != sites_text(&ticked) || user.owner.is_some();
    let sites = is_touched.then(|| v.require_unchanged("sites", &held).map(|()| ticked)).transpose()?;
    let role = v.changed("role", user.role.name())?.map(|_| role(v)).transpose()?;
    let owner = v.changed("owner", &user.owner.unwrap_or_default())?.filter(|name| !name.is_empty());
    v.submit(EditUser { name: user.name, role, sites, owner }, |_| Outcome::saved("/users"))
}

pub fn remove(v: &UserRequest) -> Result<Response> {
    v.submit(RemoveUser { name: v.form.text("name") }, |_| Outcome::removed("/users"))
}

pub fn tokens(v: &UserRequest) -> Result<Response> {
    let rows = v.run(ListTokens {})?.into_iter().map(|token| {
        [
            html! { code { (token.name) } },
            token.role.badge(v.language),
            cell(reach_or_owner(v, token.sites.as_deref(), token.owner.as_deref())),
            format::moment(v, token.created_ms),
            confirm(
                v,
                "/tokens/revoke",
                &[("name", &token.name)],
                t!(v, "common-revoke"),
                t!(v, "users-whatever-uses-token-stops"),
            ),
        ]
    });
    let tokens = parts::list(columns(v, t!(v, "users-made")), rows, html! {});
    frame(v, "/tokens").show(html! { (tokens) (add_form(v, "/tokens", t!(v, "users-add-a-token"))?) })
}

pub fn add_token(v: &UserRequest) -> Result<Response> {
    v.submit(
        AddToken {
            name: v.form.text("name"),
            role: role(v)?,
            sites: v.form.all("sites"),
            owner: v.form.given("owner"),
        },
        |made| Outcome::said("/tokens", message!("users-token-name-added", name = made.name)).with_secret(made.token),
    )
}

pub fn revoke_token(v: &UserRequest) -> Result<Response> {
    v.submit(RevokeToken { name: v.form.text("name") }, |_| Outcome::said("/tokens", message!("users-token-revoked")))
}

pub fn fleet(v: &UserRequest) -> Result<Response> {
    let (fleet, preferences) = (&v.fleet, &v.fleet.preferences);
    let form = post(
        v,
        "/fleet",
        html! {
            div.fields {
                (zone_field(v).edits(&preferences.time_zone).select(pickers::zones(v, &preferences.time_zone)))
                (Field::new(v, "goodwill_plays", t!(v, "users-technicians-free-games-at")).edits(preferences.goodwill_plays).number())
                (Field::new(v, "goodwill_plays_a_day", t!(v, "users-and-in-24-hours")).edits(preferences.goodwill_plays_a_day).number())
                (Field::new(v, "public_url", t!(v, "field-public-url")).edits(&preferences.public_url).hint(t!(v, "stickers-public-address-hint")).text())
            }
            div.actions { button.primary { (t!(v, "common-save")) } }
        },
    );
    frame(v, "/fleet").show(html! {
        (card(t!(v, "users-preferences"), form))
        (card(t!(v, "users-this-hub"), html! {
            (facts([(t!(v, "users-fleet-name"), cell(&fleet.name)), (t!(v, "common-version"), cell(&fleet.software))]))
            p.hint { (t!(v, "users-key-for-new-cabinets")) }
            code.secret { (fleet.public_key) }
        }))
    })
}

pub fn edit_fleet(v: &UserRequest) -> Result<Response> {
    let old = &v.fleet.preferences;
    let edit = EditFleet {
        time_zone: v.changed("time_zone", &old.time_zone)?,
        goodwill_plays: v.changed_whole("goodwill_plays", old.goodwill_plays)?,
        goodwill_plays_a_day: v.changed_whole("goodwill_plays_a_day", old.goodwill_plays_a_day)?,
        public_url: v.changed("public_url", &old.public_url)?,
    };
    v.submit(edit, |_| Outcome::saved("/fleet"))
}
