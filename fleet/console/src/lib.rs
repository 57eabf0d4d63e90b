//! The hub's web pages: HTML made on the server, with htmx for the parts that are live, and one small script.
//!
//! A page is a plain function of a `UserRequest`. It asks the hub through operations, which keep to the user's role and
//! sites and write the audit log, so a page cannot forget those.
//!
//! - `routes`: every address. `serve`: sessions, CSRF and headers. `request`: one request. `form`: what it sent.
//! - `outcome`: how a form acts once and shows its result. `live`: how a page stays up to date, or says that it is not.
//! - `pages`: one module for each. [`hooks`]: what the embedding program may add to them.
//! - `layout`: the frame. `parts`, `tone`, `fields`, `pickers` and `chart`: what pages are built from.
//! - `player`: the pages behind a sticker. [`printed`]: stickers and notices. [`standalone`]: the frame of both.
//! - `format`: numbers, money and time. `words`: the vocabulary that pages share.

mod assets;
mod chart;
mod fields;
mod form;
mod format;
pub mod hooks;
mod layout;
mod live;
mod outcome;
mod pages;
mod parts;
mod pickers;
mod player;
pub mod printed;
mod request;
mod routes;
mod serve;
pub mod standalone;
mod tone;
mod words;

use std::sync::Arc;

use clawfleet_hub::Hub;
pub use clawfleet_language::Language;
use hooks::{Forecaster, LivePanel};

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
