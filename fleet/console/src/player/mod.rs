//! The pages that a player reaches from a cabinet's sticker. They need no sign-in, and set no cookie.
//!
//! - `request` admits a request, or turns it away in a flood.
//! - `cabinet` is the page with the odds, the offers and the form for a problem. `purchase` follows one payment.

mod cabinet;
mod purchase;
mod request;

use axum::Router;
use axum::extract::{Request, State};
use axum::routing::{get, post};
use clawfleet_hub::players::PAGE_PATH;
use request::{Page, serve};

use crate::Console;

pub fn routes() -> Router<Console> {
    let page = |page: Page| move |State(console), request: Request| serve(console, request, page, false);
    let pay = |State(console), request: Request| serve(console, request, purchase::begin, true);
    Router::new()
        .route(&format!("{PAGE_PATH}{{code}}"), get(page(cabinet::page)).post(page(cabinet::report)))
        .route(&format!("{PAGE_PATH}{{code}}/pay"), post(pay))
        .route(&format!("{PAGE_PATH}{{code}}/{{reference}}"), get(page(purchase::page)))
}
