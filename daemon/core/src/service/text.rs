//! People's names and reasons, as they are written in entries.

use clawfleet_plugin::text::clip;
use clawfleet_protocol::message::MAX_TEXT_CHARS;

/// The text on one line, and with at most [`MAX_TEXT_CHARS`] characters, an ellipsis included.
pub fn entry_text(given: &str) -> String {
    if given.chars().count() <= MAX_TEXT_CHARS { clip(given, MAX_TEXT_CHARS) } else { clip(given, MAX_TEXT_CHARS - 1) }
}
