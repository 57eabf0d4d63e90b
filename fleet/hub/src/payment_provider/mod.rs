//! What the hub needs of a company that takes players' money. The player pays on the provider's own page, so no card
//! data reaches the hub.
//!
//! - [`stripe`] is the provider that the hub has built in. `stripe_amounts` converts amounts for it.

pub mod stripe;
mod stripe_amounts;

use clawfleet_language::Language;
use clawfleet_protocol::entry::Epoch;
use clawfleet_protocol::money::{Amount, Currency};

/// Every call blocks for a few seconds at most. Only `is_test` and `can_charge` are called inside a transaction.
pub trait PaymentProvider: Send + Sync + std::fmt::Debug {
    /// Whether no real money moves.
    fn is_test(&self) -> bool;

    /// Whether the amount is large enough, and can be written in the provider's units.
    fn can_charge(&self, amount: Amount, currency: Currency) -> bool;

    /// Makes the page on which the player pays. The hub asks this once for each order.
    fn open(&self, order: &Order) -> Result<Session, ProviderError>;

    fn fetch(&self, session: &str) -> Result<Session, ProviderError>;

    /// One page of the sessions that players have completed since a time. `after` is the `next` of the page before.
    fn list(&self, since_ms: i64, after: Option<&str>) -> Result<SessionPage, ProviderError>;

    /// Gives the whole of a payment back, unless that has been done or begun. It is safe to call again and again.
    /// `attempt` is higher after each error.
    fn refund(&self, payment: &str, attempt: u32) -> Result<RefundState, ProviderError>;
}

/// What the provider keeps with a session for the hub, so that a hub which is restored from a backup still knows it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    /// It tells this fleet's sessions from others in the same account.
    pub fleet: String,
    pub reference: String,
    pub cabinet: String,
    pub epoch: Epoch,
}

#[derive(Clone, Debug)]
pub struct Order {
    pub origin: Origin,
    /// What the player buys, in their language.
    pub description: String,
    pub language: Language,
    pub amount: Amount,
    pub currency: Currency,
    /// Where the player goes after paying, and after giving up.
    pub paid_url: String,
    pub back_url: String,
    pub expires_ms: i64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Session {
    pub id: String,
    pub origin: Origin,
    pub state: SessionState,
    pub amount: Amount,
    pub currency: Currency,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SessionState {
    /// The player can pay at this address.
    Open { url: String },
    /// The player has finished, and their bank has yet to answer.
    Confirming,
    /// `refunded` is known only in a list of sessions.
    Paid { payment: String, refunded: Amount },
    /// It has expired or failed, and no money was taken.
    Closed,
}

#[derive(Clone, Debug, Default)]
pub struct SessionPage {
    pub sessions: Vec<Session>,
    pub next: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RefundState {
    Pending,
    Done,
    /// The player's bank has turned it down, so the operator must pay them in another way.
    Failed,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProviderError {
    #[error("the amount is below the provider's minimum")]
    TooSmall,
    /// Asking again is unlikely to help.
    #[error("the provider refused: {0}")]
    Refused(String),
    #[error("the provider did not answer properly: {0}")]
    Unavailable(String),
}
