//! Rollouts: a change tried on a few cabinets, then more, and taken back from all of them if it goes wrong.
//!
//! While one runs, its layers stand in for the real ones on the cabinets that it has reached. Only when its last wave
//! has soaked do they become the real ones, so rolling back is just forgetting them. All of its state is in the
//! database, and each step follows from that and the time.
//!
//! A rollout of a release has no layers. Its waves give the cabinets orders to install it, and so does its rollback.
//!
//! - `install`: starting the rollout of a release. `orders`: each cabinet's part in one.
//! - `guards`: waves, soak and limits. `control`: starting, pausing and rolling back.
//! - `advance` takes one step of a rollout. `reached` decides whether one cabinet has passed or failed.
//! - `evidence` collects what the ledgers say about a rollout. `view` shows a rollout's progress.

pub(crate) mod advance;
mod control;
pub(crate) mod evidence;
mod guards;
mod install;
pub(crate) mod orders;
pub(crate) mod reached;
mod view;

use clawfleet_language::{Message, message};
pub use control::{PauseRollout, ResumeRollout, RollBackRollout, StartRollout, Started};
pub use guards::Guards;
pub use install::{InstallRelease, Installation};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use view::{GetRollout, ListRollouts, Member, MemberCounts, Rollout, RolloutDetail};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RolloutState {
    Running,
    /// No further wave begins. It is still watched, and still rolls back.
    Paused,
    Done,
    RolledBack,
}

impl RolloutState {
    pub const fn is_active(self) -> bool {
        matches!(self, Self::Running | Self::Paused)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MemberState {
    /// Its wave has not come.
    Waiting,
    /// It is switched off, and catches up when it is back.
    Pending,
    /// It is online and has been sent the version, but has yet to report it.
    Sent,
    Done,
    Failed,
}

/// A stored reason. Release 0.1.0 stored only its English text.
fn coded(cause: Option<Message>, english: &str) -> Message {
    cause.unwrap_or_else(|| Message::untranslated(english))
}

/// Why a member has failed, if it refuses the rollout's settings.
fn refused(cause: Option<Message>, english: &str) -> Message {
    message!("hub-refused-it-why", why = coded(cause, english))
}
