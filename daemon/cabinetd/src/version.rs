//! The version that this program reports.

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The version, with a remark if this is a skill-only build.
pub const BUILD: &str = if cfg!(feature = "payout") { VERSION } else { SKILL_ONLY };
const SKILL_ONLY: &str = concat!(env!("CARGO_PKG_VERSION"), " (skill-only: no payout control)");
