//! Finds and loads plugins. Hardware plugins run in the caller's process; payout policies run in a confined child.
//!
//! - `catalog`: which plugins there are, in folders and linked in. `listing`: asks what each of them is.
//! - `about`: the description that a listing gives.
//! - `image`: a plugin file, checked and copied to where nobody can change it.
//! - `policy`: running policies. It is left out without the `payout` feature.

mod about;
mod catalog;
mod image;
mod listing;
#[cfg(feature = "payout")]
mod policy;

pub use about::{About, Listing};
pub use catalog::{Catalog, LoadError, name_of};
#[cfg(feature = "payout")]
pub use policy::{PluginArchive, Policies};

/// Call this first thing in `main`. A policy's child process is this same program run again: in that case this
/// serves the parent and never returns.
pub fn run_if_policy_child() {
    #[cfg(feature = "payout")]
    policy::run_if_child();
}
