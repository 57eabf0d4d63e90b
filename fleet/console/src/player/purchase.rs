//! Sending a player to the payment provider, and showing what has become of their payment.

use axum::response::{IntoResponse, Redirect, Response};
use clawfleet_hub::Result;
use clawfleet_hub::players::{Progress, Purchase};
use clawfleet_hub::time::MINUTE_MS;
use clawfleet_language::t;
use maud::html;

use super::request::PlayerRequest;
use crate::form::random_id;
use crate::format;

pub fn begin(player: &PlayerRequest) -> Result<Response> {
    // A form without a token was not sent by a page, and each such request acts.
    let (offer, once) = (player.form.text("offer"), player.form.given("once").map_or_else(random_id, Ok)?);
    let purchase = player.console.hub.begin_purchase(&player.code, &offer, &once, player.language)?;
    let next = match purchase.progress {
        Progress::Open(provider) => provider,
        _ => player.url(&format!("/{}", purchase.reference)),
    };
    Ok(Redirect::to(&next).into_response())
}

/// It works also after the sticker has been replaced.
pub fn page(player: &PlayerRequest) -> Result<Response> {
    let Purchase { cabinet, offer, progress, age_ms, payment, .. } = player.console.hub.purchase(&player.rest)?;
    let (title, about) = match &progress {
        Progress::Opening => (t!(player, "player-one-moment"), t!(player, "player-opening-about")),
        Progress::Open(_) => (t!(player, "player-waiting-for-payment"), t!(player, "player-open-about")),
        Progress::Confirming => (t!(player, "player-waiting-for-payment"), t!(player, "player-confirming-about")),
        Progress::Crediting => (t!(player, "player-paid"), t!(player, "player-crediting-about")),
        Progress::Delayed => (t!(player, "player-paid"), t!(player, "player-delayed-about")),
        Progress::RefundFailed => (t!(player, "player-not-credited"), t!(player, "player-refund-failed-about")),
        Progress::Credited => (t!(player, "player-credited"), t!(player, "player-credited-about")),
        Progress::Refunding => (t!(player, "player-not-credited"), t!(player, "player-refunding-about")),
        Progress::Refunded => (t!(player, "player-refunded"), t!(player, "player-refunded-about")),
        Progress::Review => (t!(player, "player-being-checked"), t!(player, "player-review-about")),
        Progress::Closed => (t!(player, "player-not-paid"), t!(player, "player-closed-about")),
    };
    let has_ended = matches!(progress, Progress::Credited | Progress::Refunded | Progress::Closed);
    let body = html! {
        section role="status" {
            h2.good[progress == Progress::Credited] { (about) }
            p { (t!(player, "player-machine", id = cabinet)) }
            p { @if offer.games > 0 { (format::games(player.language, offer.games)) " · " } (offer.currency.format(offer.amount)) }
            @if let Some(id) = payment { small { (t!(player, "player-payment-number", id)) } }
        }
        @if let Progress::Open(provider) = &progress { a.button #provider href=(provider) { (t!(player, "player-go-to-payment")) } }
        @if has_ended || matches!(progress, Progress::Review | Progress::Delayed | Progress::RefundFailed) { (player.back()) }
    };
    Ok(player.show(&title, (!has_ended).then_some(if age_ms < 15 * MINUTE_MS { 2 } else { 30 }), &body))
}
