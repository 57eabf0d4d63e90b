//! A cabinet's owners and their rent, on its page of details.

use axum::response::Response;
use clawfleet_hub::Result;
use clawfleet_hub::management::cabinets::EditCabinet;
use clawfleet_language::t;
use clawfleet_protocol::money::Amount;
use maud::{Markup, html};

use super::Page;
use crate::fields::Field;
use crate::outcome::Outcome;
use crate::pages::owners;
use crate::parts::{self, card, post};
use crate::request::UserRequest;
use crate::{format, pickers};

/// The present owner, rent and currency, as their fields hold them.
fn texts(page: &Page) -> [String; 3] {
    let (cabinet, now) = (&page.detail.cabinet, page.detail.ownerships.first());
    let currency = now.and_then(|now| now.currency);
    let rent = now.zip(currency).map(|(now, currency)| currency.major(Amount(now.rent)));
    [cabinet.owner.clone(), rent, currency.or(cabinet.currency).map(|it| it.to_string())].map(Option::unwrap_or_default)
}

/// Nothing in a fleet that has no owners.
pub fn section(v: &UserRequest, page: &Page) -> Result<Markup> {
    let (periods, [owner, rent, currency]) = (&page.detail.ownerships, texts(page));
    let owners = v.manages_fleet().then(|| owners::options(v)).transpose()?.filter(|owners| owners.len() > 1);
    if periods.is_empty() && owners.is_none() {
        return Ok(html! {});
    }
    let body = html! {
        @if !periods.is_empty() { ul.rows { @for period in periods { li {
            div {
                b { (period.owner.clone().unwrap_or_else(|| t!(v, "owners-no-owner"))) }
                @if let Some(currency) = period.currency { small { (t!(v, "field-rent")) " " (format::money_of(period.rent, currency)) } }
            }
            span.hint { (format::moment_in(v, period.from_ms, &page.zone)) }
        } } } }
        @if let Some(owners) = owners { (post(v, &page.path("/owner"), html! {
            div.fields {
                (Field::new(v, "owner", t!(v, "field-owner")).edits(owner).select(owners))
                (Field::new(v, "rent", t!(v, "field-rent")).edits(rent).number())
                (Field::new(v, "currency", t!(v, "field-currency")).edits(&currency).select(pickers::currencies(v.language, &currency)))
                (Field::new(v, "since", t!(v, "field-since")).hint(t!(v, "owners-since-hint")).typed("date"))
            }
            div.actions { button { (t!(v, "common-save")) } }
        })) }
    };
    Ok(card(t!(v, "field-owner"), body))
}

pub fn change(v: &UserRequest) -> Result<Response> {
    let page = Page::load(v)?;
    let (current, since) = (texts(&page), v.form.given("since"));
    let fields = ["owner", "rent", "currency"].into_iter().zip(&current);
    if since.is_none() && fields.clone().all(|(name, current)| !v.is_touched(name, current)) {
        return Err(parts::nothing_changed());
    }
    fields.into_iter().try_for_each(|(name, current)| v.require_unchanged(name, current))?;
    let (owner, currency) = (v.form.text("owner"), v.currency("currency")?);
    let rent =
        v.form.given("rent").filter(|_| !owner.is_empty()).map(|_| v.amount("rent", v.needed("currency", currency)?));
    let rent = Some(rent.transpose()?.flatten().unwrap_or_default().0);
    let edit =
        EditCabinet { cabinet: v.id.clone(), owner: Some(owner), rent, currency, since, ..EditCabinet::default() };
    v.submit(edit, |_| Outcome::saved(page.path("/details")))
}
