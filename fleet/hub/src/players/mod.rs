//! What a player sees and does from a cabinet's sticker, with no sign-in.
//!
//! ```text
//! opening ──▶ open ──▶ confirming ──▶ paid ──credited, or refunded──▶ settled
//!    └─────────┴───────────┴──expired or failed──▶ closed
//! ```
//!
//! - `stickers` makes the codes, from the fleet's `secret`. `display` is what the page shows, and `offers` what it sells.
//! - `problem_reports` turns a player's text into an alert.
//! - `provider` keeps the account at Stripe. `checkout` is one purchase as it is stored, in the states above.
//! - `purchase` begins one, `intake` records what the provider says about it, and `settlement` finishes it.
//! - `payment_check` compares the provider's payments with the ledgers each day.

mod checkout;
mod display;
mod intake;
mod offers;
mod payment_check;
mod problem_reports;
mod provider;
mod purchase;
mod secret;
mod settlement;
mod stickers;

pub use display::{CabinetNotice, GetNotice, PlayerPage};
pub use offers::Offer;
pub use payment_check::{CheckPayments, Difference, DifferenceKind, GetPaymentCheck, PaymentCheck};
pub use problem_reports::MAX_REPORT_CHARS;
pub use provider::{GetStripe, RemoveStripe, STRIPE_WEBHOOK, SetStripe, StripeAccount};
pub use purchase::{Progress, Purchase};
pub(crate) use secret::make as make_secret;
pub use settlement::RefundPayment;
pub use stickers::{ListStickers, PAGE_PATH, ReplaceSticker, Sticker};
