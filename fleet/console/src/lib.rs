//! The hub's web pages: HTML made on the server, with htmx for the parts that are live, and no script of its own.
//!
//! A page is a plain function of a `UserRequest`. It asks the hub through operations, which keep to the user's role and
//! sites and write the audit log, so a page cannot forget those.
//!
//! - `routes`: every address. `serve`: sessions, CSRF and headers. `request`: one request. `form`: what it sent.
//! - `pages`: one module for each. [`hooks`]: what the embedding program may add to them.
//! - `layout`: the frame. `parts`, `tone`, `fields` and `chart`: what pages are built from.
//! - `format`: numbers, money and time.
//! - [`Language`] and [`tr!`]: every text stands where it is used, in all three languages. `words`: the vocabulary.

mod assets;
mod chart;
mod fields;
mod form;
mod format;
pub mod hooks;
mod language;
mod layout;
mod pages;
mod parts;
mod request;
mod routes;
mod serve;
mod tone;
mod words;

use std::sync::Arc;

use clawfleet_hub::Hub;
use hooks::{Forecaster, LivePanel};
pub use language::Language;

/// One hub's console.
#[derive(Clone, Debug)]
pub struct Console {
    pub hub: Hub,
    pub forecaster: Option<Arc<dyn Forecaster>>,
    pub live_panel: Option<Arc<dyn LivePanel>>,
    /// Every page then says that its cabinets and their history are simulated.
    pub is_demo: bool,
}

impl Console {
    pub fn new(hub: Hub) -> Self {
        Self { hub, forecaster: None, live_panel: None, is_demo: false }
    }

    /// Every page, and the answer to any address that nothing else has. Sign-in attempts are limited by address only
    /// if requests carry a `ConnectInfo<SocketAddr>`.
    pub fn router(self) -> axum::Router {
        routes::router(self)
    }
}
