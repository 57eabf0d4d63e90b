//! A cabinet's sticker and its notice, and sheets of stickers.

use axum::response::Response;
use clawfleet_hub::Result;
use clawfleet_hub::players::{GetNotice, ListStickers, ReplaceSticker};
use clawfleet_hub::registry::target::Target;
use clawfleet_language::{Language, message, t};
use maud::html;

use super::Page;
use crate::fields::Field;
use crate::outcome::Outcome;
use crate::parts::{self, Tone, card, confirm};
use crate::request::UserRequest;
use crate::{printed, standalone};

/// The hub's address, as this user has reached it.
fn own_url(v: &UserRequest) -> String {
    format!("{}://{}", if v.is_secure() { "https" } else { "http" }, v.header("host").unwrap_or_default())
}

fn language(v: &UserRequest) -> Language {
    v.form.raw("language").and_then(Language::asked_for).unwrap_or(v.language)
}

pub fn tab(v: &UserRequest) -> Result<Response> {
    let page = Page::load(v)?;
    if page.detail.cabinet.revoked {
        return page.frame("/sticker").show(parts::notice(Tone::Warning, t!(v, "cabinet-id-is-revoked", id = v.id)));
    }
    let sticker = v.run(ListStickers { target: page.target() })?.pop().ok_or_else(parts::not_found)?;
    let url = sticker.url.clone().unwrap_or_else(|| own_url(v) + &sticker.path);
    let targets = [Some(page.target()), sticker.site.filter(|_| !v.is_owner()).map(Target::Site), Some(Target::Fleet)];
    let targets = targets.into_iter().flatten().map(|target| (target.to_string(), parts::target_name(v, &target)));
    let languages = Language::all().map(|language| (language.tag(), t!(language, "language-own-name")));
    page.frame("/sticker").show(html! {
        @if sticker.url.is_none() { (parts::notice(Tone::Warning, t!(v, "stickers-no-public-address", url = own_url(v)))) }
        (card(t!(v, "stickers-sticker"), html! {
            p { (t!(v, "stickers-about")) }
            div aria-hidden="true" { (printed::qr_code(&url)) }
            p { a #page href=(sticker.path) { code { (url) } } }
            form.filters action="/stickers" {
                (Field::new(v, "language", t!(v, "field-language")).value(v.language.tag()).select(languages))
                (Field::new(v, "target", t!(v, "stickers-stickers-for")).select(targets))
                button #sheet { (t!(v, "stickers-print-stickers")) }
                @if page.detail.ledger.is_some() { button #notice formaction=(page.path("/notice")) { (t!(v, "stickers-print-the-notice")) } }
            }
            @if v.may_ask::<ReplaceSticker>() {
                (confirm(v, &page.path("/sticker"), &[], t!(v, "operation-replace-sticker"), t!(v, "stickers-replace-about")))
            }
        }))
    })
}

pub fn replace(v: &UserRequest) -> Result<Response> {
    v.submit(ReplaceSticker { cabinet: v.id.clone() }, |sticker| {
        Outcome::said(format!("/cabinets/{}/sticker", sticker.cabinet), message!("stickers-replaced"))
    })
}

pub fn sheet(v: &UserRequest) -> Result<Response> {
    let stickers = v.run(ListStickers { target: v.target()? })?;
    Ok(standalone::answer(printed::stickers(&stickers, &own_url(v), language(v))))
}

pub fn notice(v: &UserRequest) -> Result<Response> {
    Ok(standalone::answer(printed::notice(&v.run(GetNotice { cabinet: v.id.clone() })?.0, language(v))))
}
