//! The office's settings: layers for the fleet, each site and each cabinet.
//!
//! - `config`: one layer. `desired`: the layers stacked for each cabinet, and their versions.
//! - `plan`: what a change would do. `change`: making and reverting one. `history`: what was changed, and how far it
//!   has got.
//! - `schedule`: settings for some hours of the week. `refusal`: what follows when a cabinet says no.

mod change;
mod config;
pub(crate) mod desired;
mod history;
mod plan;
pub(crate) mod refusal;
pub mod schedule;
mod timetable;
mod view;

pub use change::{ChangeSettings, Changed, PushSettings, RevertChange};
pub(crate) use change::{Edit, commit, editing_operation, edits};
pub use config::{Config, Difference, is_guarded};
pub use history::{Change, ChangeDetail, GetChange, ListChanges, Progress, Refusal};
pub(crate) use plan::reported;
pub use plan::{Group, HeldBack, Plan, running};
pub use view::{GetSettings, ListCurrencies, Sourced};

use crate::registry::target::{Scope, Target};
use crate::{Error, Result};

fn one_scope(target: &Target, scopes: &[Scope]) -> Result<Scope> {
    match (target, scopes) {
        (Target::Fleet | Target::Site(_) | Target::Cabinet(_), [scope]) => Ok(*scope),
        _ => Err(Error::invalid("target", "a tag has no settings of its own; name the fleet, a site or a cabinet")),
    }
}
