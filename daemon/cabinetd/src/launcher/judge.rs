//! What the behaviour of a release on trial means. Nothing here reads a clock: times count from the release's start.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use clawfleet_protocol::release::Failure;
use clawfleet_protocol::text::clip;

use crate::config::UpdateTable;
use crate::update::{Lack, Setback, TrialMessage};

/// The outputs are safe meanwhile, and closing a ledger on an SD card can be slow.
const CLOSE_WITHIN: Duration = Duration::from_secs(30);
/// The longest game that can be set ends within this time.
const DRAIN_WITHIN: Duration = Duration::from_secs(1200);

/// Why the release is no longer running.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The launcher was told to stop.
    Stopped,
    Restart,
    /// It ended by itself after it had passed. The text says how.
    Ended(String),
    /// It gets one more try, unless it has had that.
    Strike(Setback),
    Failed(Setback),
    Lacks(Lack),
    /// The office has ordered another release.
    Superseded,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Wait,
    Pass,
    /// Have it stop once any game has ended.
    Drain,
    Kill,
}

#[derive(Debug)]
pub struct Judge {
    table: UpdateTable,
    /// How long the control loop may be silent.
    watchdog: Duration,
    /// When the next sign of life is overdue.
    hung_at: Duration,
    alive_since: Option<Duration>,
    /// When somebody was last in service mode.
    in_service_at: Duration,
    has_driven_hardware: bool,
    has_reached_hub: bool,
    pub has_passed: bool,
    is_closing: bool,
    draining_since: Option<Duration>,
    verdict: Option<Verdict>,
}

impl Judge {
    pub fn new(table: &UpdateTable, watchdog: Duration) -> Self {
        let (alive_since, has_driven_hardware, has_reached_hub, has_passed, is_closing, draining_since, verdict) =
            Default::default();
        let (table, hung_at) = (table.clone(), table.connect_within());
        Self {
            table,
            watchdog,
            hung_at,
            alive_since,
            in_service_at: Duration::ZERO,
            has_driven_hardware,
            has_reached_hub,
            has_passed,
            is_closing,
            draining_since,
            verdict,
        }
    }

    pub fn on_message(&mut self, message: TrialMessage, now: Duration) {
        match message {
            TrialMessage::Alive if self.is_closing => {}
            TrialMessage::Alive => {
                (self.hung_at, self.alive_since) = (now + self.watchdog, self.alive_since.or(Some(now)))
            }
            TrialMessage::DroveHardware => self.has_driven_hardware = true,
            TrialMessage::InService => self.in_service_at = now,
            TrialMessage::Superseded if !self.has_passed => _ = self.verdict.get_or_insert(Verdict::Superseded),
            TrialMessage::ReachedHub => self.has_reached_hub = true,
            TrialMessage::Fault(name) if !self.has_passed => {
                let setback = Setback::new(Failure::Fault, format!("it raised the fault {}", clip(&name, 64)));
                self.verdict.get_or_insert(Verdict::Failed(setback));
            }
            TrialMessage::Closing { restart } => {
                (self.hung_at, self.is_closing) = (now + CLOSE_WITHIN, true);
                self.verdict = self.verdict.take().or(restart.then_some(Verdict::Restart));
            }
            TrialMessage::Fault(_) | TrialMessage::Superseded | TrialMessage::Passed => {}
        }
    }

    /// The launcher has been told to stop, and has told the release. The trial goes on at the next start.
    pub fn on_stop(&mut self, now: Duration) {
        (self.verdict, self.draining_since) = (Some(Verdict::Stopped), self.draining_since.or(Some(now)));
    }

    pub fn is_stopping(&self) -> bool {
        self.verdict == Some(Verdict::Stopped)
    }

    pub fn step(&mut self, now: Duration) -> Step {
        if now >= self.hung_at || self.draining_since.is_some_and(|since| now >= since + DRAIN_WITHIN) {
            let how = if self.alive_since.is_some() { "hung" } else { "did not finish starting" };
            let verdict = self.setback(Failure::Hung, how.to_owned());
            self.verdict.get_or_insert(verdict);
            return Step::Kill;
        }
        let is_undecided = !self.has_passed && !self.is_closing && self.verdict.is_none();
        let Some(since) = self.alive_since else { return Step::Wait };
        let homed_by = since.max(self.in_service_at) + self.table.connect_within() + self.table.trial_length();
        if is_undecided && !self.has_reached_hub && now >= since + self.table.connect_within() {
            self.verdict = Some(Verdict::Lacks(Lack::Hub));
        } else if is_undecided && !self.has_driven_hardware && now >= homed_by {
            self.verdict = Some(Verdict::Lacks(Lack::Homing));
        } else if is_undecided && self.has_reached_hub && self.has_driven_hardware {
            // A release that fell silent just before the end of its trial must not pass.
            let last_alive = self.hung_at.saturating_sub(self.watchdog);
            return if last_alive >= since + self.table.trial_length() { Step::Pass } else { Step::Wait };
        }
        if self.verdict.is_some() && !self.is_closing && self.draining_since.is_none() {
            self.draining_since = Some(now);
            return Step::Drain;
        }
        Step::Wait
    }

    pub fn on_exit(self, status: ExitStatus, now: Duration) -> Verdict {
        let how = match (status.code(), status.signal()) {
            (Some(code), _) => format!("exited with code {code}"),
            (_, signal) => format!("was ended by signal {}", signal.unwrap_or_default()),
        };
        // Somebody has stopped the daemon itself, and it has stopped cleanly.
        let is_stopped = self.is_closing && status.success() && self.has_passed;
        let ended = if is_stopped {
            Verdict::Stopped
        } else {
            self.setback(Failure::Crashed, format!("{how} after {} s", now.as_secs()))
        };
        self.verdict.unwrap_or(ended)
    }

    fn setback(&self, failure: Failure, how: String) -> Verdict {
        if self.has_passed { Verdict::Ended(how) } else { Verdict::Strike(Setback::new(failure, format!("it {how}"))) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use TrialMessage::*;

    /// Runs a release under the default times. It says `said` at its start, and is alive for the first `alive_s`.
    /// Returns the first step that is not a wait, and its second.
    fn first_step(said: &[TrialMessage], alive_s: u64) -> (Step, u64, Judge) {
        let mut judge = Judge::new(&UpdateTable::default(), Duration::from_secs(3));
        said.iter().for_each(|message| judge.on_message(message.clone(), Duration::ZERO));
        for second in 0..10_000 {
            if second < alive_s {
                judge.on_message(Alive, Duration::from_secs(second));
            }
            match judge.step(Duration::from_secs(second)) {
                Step::Wait => {}
                step => return (step, second, judge),
            }
        }
        (Step::Wait, 10_000, judge)
    }

    #[test]
    fn a_release_passes_only_after_ninety_seconds_with_its_hardware_and_the_hub() {
        let step = |said: &[TrialMessage], alive_s| {
            let (step, second, _) = first_step(said, alive_s);
            (step, second)
        };
        assert_eq!(step(&[DroveHardware, ReachedHub], u64::MAX), (Step::Pass, 90));
        assert_eq!(step(&[DroveHardware, ReachedHub], 61), (Step::Kill, 63));
        assert_eq!(step(&[DroveHardware, ReachedHub], 90), (Step::Kill, 92));
        assert_eq!(step(&[ReachedHub], u64::MAX), (Step::Drain, 150));
        assert_eq!(step(&[DroveHardware, ReachedHub, Superseded], u64::MAX), (Step::Drain, 0));
        assert_eq!(step(&[DroveHardware], u64::MAX), (Step::Drain, 60));
        assert_eq!(step(&[], 0), (Step::Kill, 60));
        assert_eq!(step(&[ReachedHub, Fault("coil_timeout".to_owned())], u64::MAX), (Step::Drain, 0));
    }

    #[test]
    fn service_mode_gives_a_release_more_time_to_home() {
        let (mut judge, at) = (Judge::new(&UpdateTable::default(), Duration::MAX / 2), Duration::from_secs);
        [(Alive, 0), (ReachedHub, 0), (InService, 1000)]
            .into_iter()
            .for_each(|(said, second)| judge.on_message(said, at(second)));
        assert_eq!([1149, 1150].map(|second| judge.step(at(second))), [Step::Wait, Step::Drain]);
    }

    #[test]
    fn a_stop_of_the_launcher_and_a_missing_hub_are_no_strike() {
        let (killed, now) = (ExitStatus::from_raw(libc::SIGKILL), Duration::from_secs(61));
        assert_eq!(first_step(&[], u64::MAX).2.on_exit(killed, now), Verdict::Lacks(Lack::Hub));
        assert_eq!(first_step(&[ReachedHub], u64::MAX).2.on_exit(killed, now), Verdict::Lacks(Lack::Homing));
        let new = || Judge::new(&UpdateTable::default(), Duration::ZERO);
        assert_eq!(
            new().on_exit(killed, now),
            Verdict::Strike(Setback::new(Failure::Crashed, "it was ended by signal 9 after 61 s"))
        );
        let mut stopped = new();
        stopped.on_stop(now);
        assert_eq!(stopped.on_exit(killed, now), Verdict::Stopped);
    }
}
