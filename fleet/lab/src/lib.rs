//! Forecasts: what will these settings pay out?
//!
//! - [`stats`]: the core's payout and guarantee code with no motion, where a hit rate stands for the claw.
//! - `hits`: those hit rates. `history`: what a cabinet's ledger says about them.
//! - `purchases`: what players pay at a time, and so which bundles they get.
//! - [`physics`]: the whole core on the twin. [`calibrate`]: fitting the twin to a ledger.
//! - [`matches`]: two cores on the two claws of one twin. [`aim`]: training the learned player.
//! - `case`: one thing to forecast, on either model. `parallel`: many at once. [`tune`]: searching among them.
//! - `report`: what a forecast says. `tally`: counting games into one. `interval`: how sure it is.
//! - [`plot`]: a sweep as a picture.

pub mod aim;
pub mod calibrate;
mod case;
mod history;
mod hits;
mod interval;
pub mod matches;
mod parallel;
pub mod physics;
pub mod plot;
mod purchases;
mod report;
pub mod stats;
mod tally;
pub mod tune;

pub use case::{Case, Progress};
pub use history::History;
pub use hits::{GivenHits, HitRate, HitSource};
pub use interval::share as share_interval;
pub use parallel::on_all_cores;
pub use purchases::{BundleSource, Bundles, Purchases};
pub use report::{CostSource, Figures, IntervalKind, Model, Report, Warning};
pub use stats::preview;
