//! The growing pause after failures of background work, so that a failing card is not kept busy.

use std::fmt::Display;

use clawfleet_protocol::entry::Stamp;

const FIRST_PAUSE_MS: u64 = 1000;
const LONGEST_PAUSE_MS: u64 = 5 * 60 * 1000;

#[derive(Debug, Default)]
pub struct Backoff {
    resume_ms: u64,
    pause_ms: u64,
}

impl Backoff {
    /// The uptime at which the work may go on, if it is paused now.
    pub fn paused_until(&self, now: Stamp) -> Option<u64> {
        (now.uptime_ms < self.resume_ms).then_some(self.resume_ms)
    }

    /// Logs a failure and begins a pause. The pause doubles, unless the work has gone well for some minutes.
    pub fn pause(&mut self, work: &str, failure: &dyn Display, now: Stamp) -> u64 {
        let has_recovered = now.uptime_ms.saturating_sub(self.resume_ms) > LONGEST_PAUSE_MS;
        let doubled_ms = if has_recovered { 0 } else { self.pause_ms * 2 };
        self.pause_ms = doubled_ms.clamp(FIRST_PAUSE_MS, LONGEST_PAUSE_MS);
        self.resume_ms = now.uptime_ms.saturating_add(self.pause_ms);
        tracing::warn!("ledger: {work} failed, and waits {} s: {failure}", self.pause_ms / 1000);
        self.resume_ms
    }

    /// Runs one step unless the work is paused. Returns the uptime at which there is more to do.
    pub fn run<E: Display>(&mut self, work: &str, now: Stamp, step: impl FnOnce() -> Result<u64, E>) -> u64 {
        self.paused_until(now).unwrap_or_else(|| step().unwrap_or_else(|failure| self.pause(work, &failure, now)))
    }
}
