//! A cabinet's public page: what a game costs, the guarantee, the odds, and a way to report a problem.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use clawfleet_hub::players::{MAX_REPORT_CHARS, PlayerPage};
use clawfleet_hub::{Error, ErrorKind, Result};
use clawfleet_language::{Language, notice, t};
use clawfleet_protocol::books::Guarantee;
use clawfleet_protocol::notice::Notice;
use maud::{Markup, html};

use super::request::PlayerRequest;
use crate::form::{random_id, url};
use crate::parts::hidden;
use crate::standalone::lines;
use crate::{format, words};

pub fn page(player: &PlayerRequest) -> Result<Response> {
    show(player, None)
}

/// `refusal` says why the report that is being shown again was not taken.
fn show(player: &PlayerRequest, refusal: Option<&Error>) -> Result<Response> {
    let (page, once, language) = (player.console.hub.player_page(&player.code)?, random_id()?, player.language);
    let body = html! {
        @if player.form.given("reported").is_some() { p.note #reported role="status" { (t!(player, "player-report-is-sent")) } }
        @if let Some(error) = refusal { p.note role="alert" { (words::problem(language, error)) } }
        @if let Some(notice) = &page.notice {
            @if !page.is_online { p.note { (t!(player, "player-offline")) } }
            section { (lines(&notice::price(notice, language))) }
        }
        section #odds { (lines(&notice::odds(page.notice.as_ref(), language))) }
        @if let Some((notice, guarantee)) = page.notice.as_ref().and_then(|it| Some((it, notice::guarantee(it, language)?))) {
            section { (lines(&guarantee)) @if page.is_online { (progress(player, notice)) } }
        }
        @if page.is_selling { (offers(player, &page, &once)) }
        details open[refusal.is_some()] {
            summary { (t!(player, "player-report-a-problem")) }
            form #report method="post" action=(player.url("")) {
                (hidden("once", &once))
                label for="text" { small { (t!(player, "player-report-hint")) } }
                textarea #text name="text" rows="4" maxlength=(MAX_REPORT_CHARS) required { @if refusal.is_some() { (player.form.text("text")) } }
                button { (t!(player, "player-send")) }
            }
        }
        nav {
            @for other in Language::all() { a href=(url("", &[("language", other.tag())])) lang=(other.tag()) { (t!(other, "language-own-name")) } }
            @if language != Language::default() { small { (t!(player, "page-translation-was-made-by")) } }
        }
    };
    Ok(player.show(&t!(player, "player-machine", id = page.cabinet), None, &body))
}

fn progress(player: &PlayerRequest, notice: &Notice) -> Markup {
    let guarantee @ Guarantee { paid, threshold } = notice.guarantee_progress;
    let [so_far, goal] = [paid.min(threshold), threshold].map(|amount| notice.pricing.currency.format(amount));
    html! { @if !threshold.is_zero() {
        progress value=(paid) max=(threshold) {}
        p { b { @if guarantee.is_due() { (t!(player, "player-guarantee-is-reached")) } @else { (t!(player, "player-paid-so-far", so_far, goal)) } } }
    } }
}

fn offers(player: &PlayerRequest, page: &PlayerPage, once: &str) -> Markup {
    html! { section {
        h2 { (t!(player, "player-pay-by-phone")) }
        @if page.offers.is_empty() { p { (t!(player, "player-no-payment-now")) } } @else {
            @if page.is_test { p.note { (t!(player, "player-test-payment")) } }
            form #pay method="post" action=(player.url("/pay")) {
                (hidden("once", once))
                @for offer in &page.offers {
                    button name="offer" value=(offer.name()) {
                        span { (format::games(player.language, offer.games)) } " " span { (offer.currency.format(offer.amount)) }
                    }
                }
            }
            small { (t!(player, "player-stay-at-the-machine")) }
        }
    } }
}

/// A report that is refused comes back with its text.
pub fn report(player: &PlayerRequest) -> Result<Response> {
    let (text, once) = (player.form.text("text"), player.form.text("once"));
    match player.console.hub.report_problem(&player.code, &once, &text) {
        Ok(()) => Ok(Redirect::to(&(player.url("") + "&reported=1")).into_response()),
        Err(error) if error.kind == ErrorKind::Invalid => {
            Ok((StatusCode::BAD_REQUEST, show(player, Some(&error))?).into_response())
        }
        Err(error) if error.kind == ErrorKind::Conflict => {
            Ok((StatusCode::TOO_MANY_REQUESTS, show(player, Some(&error))?).into_response())
        }
        Err(error) => Err(error),
    }
}
