//! Why a plugin from the fleet was not installed.

#[derive(Debug)]
#[cfg_attr(not(feature = "payout"), expect(dead_code, reason = "nothing is fetched"))]
pub enum FetchError {
    /// The same file would fail again.
    Unfit(String),
    /// The cause may pass.
    Failed(String),
}
