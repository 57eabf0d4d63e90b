//! How often telemetry goes out, and how fast messages come in. Nothing here reads a clock.

use std::time::Duration;

use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::status::{State, Status};

/// Credits and totals follow from the ledger, so beyond a burst for whoever is trying the cabinet out, a change in
/// them waits for the heartbeat.
const BURST: u32 = 20;
const HEARTBEAT: Duration = Duration::from_secs(900);
const GAP: Duration = Duration::from_millis(250);
/// A flood of bad messages must not cause a flood of telemetry.
const REFUSAL_GAP: Duration = Duration::from_secs(5);

/// Allows a burst at once, and then one in each period.
#[derive(Clone, Copy, Debug)]
pub struct RateLimit {
    burst: u32,
    period: Duration,
    /// When a whole burst will be allowed again.
    full_at: Uptime,
}

impl RateLimit {
    pub const fn new(burst: u32, period: Duration) -> Self {
        Self { burst, period, full_at: Uptime::ZERO }
    }

    /// How long it is until one more is allowed.
    pub fn wait(&self, now: Uptime) -> Duration {
        self.full_at.since(now).saturating_sub(self.period * (self.burst - 1))
    }

    /// Counts one. One that was not allowed does not lengthen the wait for the next.
    pub fn spend(&mut self, now: Uptime) {
        self.full_at = (self.full_at.max(now) + self.period).min(now + self.period * self.burst);
    }
}

/// When the next telemetry is due on one link.
#[derive(Debug)]
pub struct TelemetryPace {
    limit: RateLimit,
    /// When the last was sent, its status, and its count of refused messages.
    sent: Option<(Uptime, Status, u64)>,
}

impl Default for TelemetryPace {
    fn default() -> Self {
        Self { limit: RateLimit::new(BURST, HEARTBEAT), sent: None }
    }
}

impl TelemetryPace {
    /// How long it is until then, if nothing else changes.
    pub fn wait(&self, status: &Status, refused: u64, now: Uptime) -> Duration {
        let Some((at, sent, sent_refused)) = &self.sent else { return Duration::ZERO };
        let after = |gap| (*at + gap).since(now);
        let closed = |state| matches!(state, State::Fault | State::Service | State::Homing).then_some(state);
        if (&status.faults, &status.alerts, closed(status.state)) != (&sent.faults, &sent.alerts, closed(sent.state)) {
            return after(GAP);
        }
        let has_changed = status != sent && !status.state.is_in_game();
        let change = has_changed.then(|| self.limit.wait(now).max(after(GAP)));
        let refusals = (refused != *sent_refused).then(|| after(REFUSAL_GAP));
        change.into_iter().chain(refusals).fold(after(HEARTBEAT), Duration::min)
    }

    pub fn sent(&mut self, status: Status, refused: u64, now: Uptime) {
        self.limit.spend(now);
        self.sent = Some((now, status, refused));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_limit_gives_its_burst_at_once_and_then_one_in_each_period() {
        let (mut limit, mut now) = (RateLimit::new(1000, Duration::from_millis(2)), Uptime::ZERO);
        for _ in 0..1500 {
            now = now + limit.wait(now);
            limit.spend(now);
        }
        assert_eq!(now.as_millis(), 1000);
    }

    #[test]
    fn once_the_burst_is_spent_only_what_the_office_must_know_goes_before_the_heartbeat() {
        let (mut pace, now) = (TelemetryPace::default(), Uptime::ZERO);
        let status = |state, credits| Status { state, credits, ..Status::default() };
        pace.sent(status(State::Idle, 0), 0, now);
        assert_eq!(pace.wait(&status(State::Idle, 1), 0, now), GAP);
        (1..BURST).for_each(|_| pace.sent(status(State::Idle, 0), 0, now));
        assert_eq!(pace.wait(&status(State::Cooling, 1), 0, now), HEARTBEAT);
        assert_eq!(pace.wait(&status(State::Idle, 0), 1, now), REFUSAL_GAP);
        for closed in [State::Fault, State::Service] {
            assert_eq!(pace.wait(&status(closed, 0), 0, now), GAP);
            pace.sent(status(closed, 0), 0, now);
            assert_eq!(pace.wait(&status(State::Idle, 0), 0, now), GAP);
        }
    }
}
