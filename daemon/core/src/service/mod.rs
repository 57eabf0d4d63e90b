//! What technicians and the fleet ask of the cabinet. This part decides who may ask and when. The cabinet acts.
//!
//! - `mode`: entering and leaving service mode.
//! - `menu`: the four keys. `pages`: what the menu offers. `value_editor`: choosing a value with two keys.
//! - `pin`: who may change odds and handle money.
//! - `commands`: the queue of the fleet's commands, and making each one act once.
//! - `text`: names and reasons in entries.

mod commands;
mod menu;
mod mode;
mod pages;
mod pin;
mod text;
mod value_editor;

pub use commands::{Commands, is_new_command};
pub use mode::ServiceMode;
pub use text::entry_text;
