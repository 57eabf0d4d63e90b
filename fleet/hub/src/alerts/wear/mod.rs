//! Finds a motor that drags, or a coil that weakens, before it fails. Each cabinet is compared only with its own past.
//!
//! - `review` reads new entries into each cabinet's `history`.
//! - `motor` judges travel times, and `coil` judges the hit rate of strong grips. Both keep a `record` of their part.
//! - `requests` shows the history, and starts it again after a service.

mod coil;
mod history;
mod motor;
mod record;
mod requests;
pub(crate) mod review;

pub use history::Part;
pub use record::Level;
pub use requests::{GetWear, MarkServiced, PartWear, WearPoint, WearState};
