//! What the launcher and the daemon share about updates.
//!
//! The launcher comes from the Debian package, and the daemon may be any later release. So everything here is a
//! released format: a later version may add to it, and may change nothing.
//!
//! - `state`: which program is proven, and which is on trial.
//! - `folder`: that state and the programs, on the SD card.
//! - `handover`: what the launcher and the daemon tell each other.

mod folder;
mod handover;
mod state;

pub use folder::{ReleaseFolder, package_id};
pub use handover::{Handover, TrialMessage};
pub use state::{Lack, Postponed, Setback, State, Trial};
