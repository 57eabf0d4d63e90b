//! Lengths of time in milliseconds, which is the unit of every time in the hub.

pub const MINUTE_MS: i64 = 60_000;
pub const HOUR_MS: i64 = 60 * MINUTE_MS;
pub const DAY_MS: i64 = 24 * HOUR_MS;
/// How far back a count, a meter reading or an adjustment may be dated.
pub(crate) const MAX_BACKDATE_MS: i64 = 3660 * DAY_MS;
