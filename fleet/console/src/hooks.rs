//! What the program that embeds the console may add to it. The console links neither the lab nor the twin.

use std::fmt::Debug;

use clawfleet_protocol::entry::Entry;
use clawfleet_protocol::settings::Settings;
pub use maud::Markup;

use clawfleet_language::Language;

/// The most entries that a [`Forecaster`] is given.
pub const RECENT_ENTRIES: u32 = 10_000;

/// Says in the preview of a change what the new settings would pay out.
pub trait Forecaster: Send + Sync + Debug {
    /// `cabinet` would run `settings` in place of `running`, and `recent` is the end of its ledger, oldest first. For a
    /// change to many cabinets, it is one of the largest group. It is asked only if odds or money change, on a thread
    /// that may block. The markup goes inside a card, and may have no inline script or style; `None` shows no card.
    fn forecast(
        &self,
        cabinet: &str,
        running: &Settings,
        settings: &Settings,
        recent: &[Entry],
        language: Language,
    ) -> Option<Markup>;
}

/// Who is looking at which cabinet. The user is signed in, and may see it.
#[derive(Clone, Debug)]
pub struct Viewer {
    pub cabinet: String,
    pub actor: clawfleet_hub::Actor,
    pub language: Language,
    /// `/cabinets/ID/panel`: where this cabinet's [`LivePanel::routes`] are.
    pub base: String,
    /// Any request but a `GET` must have this in its `X-CSRF-Token` header.
    pub csrf: String,
}

/// A card on a cabinet's page, with routes of its own.
pub trait LivePanel: Send + Sync + Debug {
    /// What goes inside the card, or `None` for a cabinet that has no panel. It may load a script or a style sheet
    /// from its routes, and may have neither inline. It is called on a thread that may block.
    fn show(&self, viewer: &Viewer) -> Option<Markup>;

    /// They are served under [`Viewer::base`], after the session, the CSRF token and the user's sites have been
    /// checked, and are given an `Extension<Viewer>`. Any request but a `GET` needs a technician.
    fn routes(&self) -> axum::Router;
}
