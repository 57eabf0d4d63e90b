//! How a new cabinet joins the fleet from a prepared SD card.
//!
//! The card's token lets a Pi do nothing but wait. It gets a certificate only when a technician types the code that it
//! shows, which proves that the technician stands in front of it.
//!
//! - `tokens` are given to cards. `intake` answers the Pis. `acceptance` has the technician's requests.

mod acceptance;
mod intake;
mod tokens;

pub(crate) use acceptance::fill_new_cards;
pub use acceptance::{AcceptClaim, AcceptedClaim, Claim, ListClaims, RejectClaim};
pub(crate) use intake::prune;
pub use tokens::{AddClaimToken, ClaimToken, ListClaimTokens, NewClaimToken, RevokeClaimToken};

/// A condition on `claims k` and their `claim_tokens t` that holds for those that can be accepted. `$1` is the time.
const WAITING: &str = "k.cabinet IS NULL AND k.rejected = 0 AND t.revoked = 0 AND t.expires_ms > $1";
