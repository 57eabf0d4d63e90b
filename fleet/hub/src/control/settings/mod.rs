//! The office's settings: layers for the fleet, each site and each cabinet.
//!
//! - `config`: one layer. `desired`: the layers stacked for each cabinet, and their versions.
//! - `plan`: what a change would do. `change` and `revert`: making one, and taking it back. `history`: what was changed.
//! - `delivery`: which cabinets run some values now. `reported`: what a cabinet says that it runs. `drift`: what was set
//!   in a cabinet's menu.
//! - `schedule`: settings for some hours of the week. `refusal`: what follows when a cabinet says no.

mod change;
mod config;
pub(crate) mod delivery;
pub(crate) mod desired;
mod drift;
mod history;
mod plan;
pub(crate) mod refusal;
mod reported;
mod revert;
pub mod schedule;
mod timetable;
mod view;

pub use change::{AdoptSettings, ChangeSettings, Changed, PushSettings};
pub(crate) use change::{Edit, Given, Note, Proposal, asked_keys, commit, editing_operation, edits};
pub use config::{Config, Difference, is_for_board, is_for_owners, is_guarded};
pub use delivery::{DeliveryGroup, DeliveryState};
pub use drift::{Drift, ListDrift};
pub use history::{Change, ChangeDetail, ChangeGroup, GetChange, ListChanges, Progress, Refusal};
pub use plan::{Group, HeldBack, Plan};
pub(crate) use reported::reported;
pub use reported::running;
pub use revert::RevertChange;
pub(crate) use revert::{may_revert, revert};
pub use view::{GetSettings, ListCurrencies, Sourced};

use crate::registry::target::{Scope, Target};
use crate::{Error, Result};
use clawfleet_language::message;

fn one_scope(target: &Target, scopes: &[Scope]) -> Result<Scope> {
    match (target, scopes) {
        (Target::Fleet | Target::Site(_) | Target::Cabinet(_), [scope]) => Ok(*scope),
        _ => Err(Error::invalid("target", message!("hub-tag-has-no-settings"))),
    }
}
