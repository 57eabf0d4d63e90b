//! The new Pis that wait to be accepted, and the tokens on their cards.

use axum::response::Response;
use clawfleet_hub::management::claims::{AcceptClaim, ListClaimTokens, ListClaims, RejectClaim, RevokeClaimToken};
use clawfleet_hub::registry::sites::ListSites;
use clawfleet_hub::{Result, Role};
use clawfleet_language::{message, t};
use maud::{Markup, html};

use crate::fields::{Field, ticks};
use crate::format;
use crate::layout::{Frame, Section};
use crate::live::live;
use crate::outcome::Outcome;
use crate::parts::{self, Column, Tone, author, badge, card, cell, confirm, empty, post};
use crate::request::UserRequest;

const PATH: &str = "/claims";

/// The button that leads here. It stands out while a Pi waits.
pub fn link(v: &UserRequest) -> Result<Markup> {
    let waiting = v.is(Role::Technician).then(|| v.run(ListClaims {})).transpose()?.map(|claims| claims.len());
    Ok(html! { @if let Some(waiting) = waiting {
        a.button.primary[waiting > 0] href=(PATH) { (t!(v, "claims-new-cabinets")) @if waiting > 0 { " (" (waiting) ")" } }
    } })
}

pub fn page(v: &UserRequest) -> Result<Response> {
    let columns = [
        Column::text(t!(v, "claims-waiting-pi")),
        Column::text(t!(v, "field-code")),
        Column::text(t!(v, "claims-first-asked")),
        Column::text(t!(v, "claims-last-asked")),
        Column::buttons(),
    ];
    let rows = v.run(ListClaims {})?.into_iter().map(|claim| {
        let number = claim.number.to_string();
        [
            html! { b { "#" (number) } " " (claim.model) },
            cell(claim.code.unwrap_or_else(|| t!(v, "claims-on-its-display"))),
            format::moment(v, claim.first_ms),
            format::ago(v, claim.heard_ms),
            html! { @if v.manages_fleet() { (confirm(v, "/claims/reject", &[("number", &number)], t!(v, "claims-reject"), t!(v, "claims-reject-warning"))) } },
        ]
    });
    let nothing =
        empty(t!(v, "claims-none-waits"), html! { (t!(v, "claims-appears-when")) " " code { "clawfleet card" } });
    Frame::new(v, Section::Cabinets, t!(v, "claims-new-cabinets")).show(html! {
        (card(t!(v, "claims-accept-a-cabinet"), accept_form(v)?))
        (live(v, parts::list(columns, rows, nothing)))
        @if v.is(Role::Admin) { (tokens(v)?) }
    })
}

fn accept_form(v: &UserRequest) -> Result<Markup> {
    let sites = v.run(ListSites {})?.into_iter().map(|site| (site.name.clone(), site.name));
    Ok(post(
        v,
        PATH,
        html! {
            div.fields {
                (Field::new(v, "code", t!(v, "field-code")).hint(t!(v, "claims-code-hint")).required().number())
                (Field::new(v, "cabinet", t!(v, "common-cabinet-id")).placeholder("shop-01").required().text())
                (Field::new(v, "site", t!(v, "common-site")).select([(String::new(), "—".to_owned())].into_iter().chain(sites)))
                (Field::new(v, "name", t!(v, "common-name")).text())
            }
            (ticks(v, "replace", t!(v, "field-replace"), [("1".to_owned(), t!(v, "claims-replace-hint"), false)]))
            div.actions { button.primary { (t!(v, "claims-accept")) } }
        },
    ))
}

fn tokens(v: &UserRequest) -> Result<Markup> {
    let columns = [
        Column::text(t!(v, "claims-card-token")),
        Column::text(t!(v, "users-made")),
        Column::text(t!(v, "claims-cards-used")),
        Column::text(t!(v, "claims-good-until")),
        Column::buttons(),
    ];
    let tokens = v.run(ListClaimTokens {})?;
    let rows = tokens.iter().map(|token| {
        let number = token.number.to_string();
        [
            html! { b { "#" (number) } " " (token.note) },
            html! { (format::moment(v, token.created_ms)) small { (author(v, &token.author)) } },
            html! { (token.used) " / " (token.cards) },
            if token.revoked { badge(Tone::Plain, t!(v, "common-revoked")) } else { format::moment(v, token.expires_ms) },
            html! { @if !token.revoked && token.expires_ms > v.now_ms {
                (confirm(v, "/claims/revoke", &[("number", &number)], t!(v, "common-revoke"), t!(v, "claims-revoke-warning")))
            } },
        ]
    });
    Ok(html! { @if !tokens.is_empty() { (parts::list(columns, rows, html! {})) } })
}

pub fn accept(v: &UserRequest) -> Result<Response> {
    let (code, cabinet, replace) = (v.form.text("code"), v.form.text("cabinet"), v.form.given("replace").is_some());
    v.submit(
        AcceptClaim { code, cabinet, site: v.form.given("site"), name: v.form.given("name"), replace },
        |accepted| {
            Outcome::said(format!("/cabinets/{}", accepted.cabinet), message!("claims-accepted", id = accepted.cabinet))
        },
    )
}

pub fn reject(v: &UserRequest) -> Result<Response> {
    v.submit(RejectClaim { number: v.needed("number", v.whole("number")?)? }, |_| Outcome::removed(PATH))
}

pub fn revoke_token(v: &UserRequest) -> Result<Response> {
    let number = v.needed("number", v.whole("number")?)?;
    v.submit(RevokeClaimToken { number }, |_| Outcome::said(PATH, message!("users-token-revoked")))
}
