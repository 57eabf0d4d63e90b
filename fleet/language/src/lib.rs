//! The office's text in each language. Each language is one [Fluent](https://projectfluent.org) file in `catalogues/`.
//!
//! - [`Language`] is one catalogue, and chooses the one that a browser asks for.
//! - [`Message`] is a code and its values. The hub stores it, and each reader gets it in their own language.
//! - [`terms`] has the messages that name settings, faults and a cabinet's refusals. [`notice`] has a cabinet's
//!   price and odds.

mod language;
mod message;
pub mod notice;
pub mod terms;

pub use language::Language;
pub use message::{Message, ToValue, Value};

/// Makes a [`Message`]: `message!("common-games", count, shown = grouped)`.
///
/// A test reads the source for these calls, and compares their codes and values with the catalogues.
#[macro_export]
macro_rules! message {
    ($code:literal $(, $name:ident $(= $value:expr)?)* $(,)?) => {
        $crate::Message::new($code)$(.with(stringify!($name), &$crate::message!(@value $name $(, $value)?)))*
    };
    (@value $name:ident) => { $name };
    (@value $name:ident, $value:expr) => { $value };
}

/// The text of a [`message!`] in a language. The first argument is anything that refers to a [`Language`].
#[macro_export]
macro_rules! t {
    ($to:expr, $($message:tt)+) => { $crate::message!($($message)+).text(*AsRef::<$crate::Language>::as_ref(&$to)) };
}
