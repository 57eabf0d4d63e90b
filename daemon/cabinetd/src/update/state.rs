//! Which program is proven and which is on trial, and the steps between those. `None` for a release always stands for
//! the package's own program.

use clawfleet_protocol::bytes::Hex;
use clawfleet_protocol::refusal::{Refusal, RefusalCode};
use clawfleet_protocol::release::{Failure, Release, ReleaseId, Update};
use serde::{Deserialize, Serialize};

/// One crash may have another cause, such as a technician's `kill`.
const MAX_STRIKES: u32 = 2;
/// A power cut is no failure. But a release that hangs the whole Pi looks like one, so their number has a bound too.
const MAX_STARTS: u32 = 20;
const MAX_UNRECORDED: usize = 8;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    /// The program that last passed a trial.
    pub current: Option<Release>,
    pub previous: Option<Release>,
    pub trial: Option<Trial>,
    /// The starts of `current` since it last stayed up.
    pub short_starts: u32,
    /// The updates that have ended, and that the ledger may not have yet.
    pub unrecorded: Vec<Update>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    /// The id of the `install` command. It is `None` if the cabinet tries its previous program by itself.
    pub order: Option<String>,
    pub release: Option<Release>,
    pub id: ReleaseId,
    /// The faults that the cabinet had before. They do not count against the release.
    #[serde(default)]
    pub faults: Vec<String>,
    #[serde(default)]
    pub strikes: u32,
    #[serde(default)]
    pub starts: u32,
    #[serde(default)]
    pub postponed: Option<Postponed>,
    #[serde(default)]
    pub lack: Lack,
}

/// What a postponed trial lacked. The cause may be outside the release, such as the network or an open door.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lack {
    #[default]
    Hub,
    Homing,
}

impl Lack {
    /// What the release did not do.
    pub const fn missed_step(self) -> &'static str {
        match self {
            Self::Hub => "reach the hub",
            Self::Homing => "get ready for a player",
        }
    }
}

/// The proven program runs until the cabinet has what the trial lacked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Postponed {
    /// If the proven program has it at once, the release was the cause.
    JustNow,
    Earlier,
}

/// What a release did wrong.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setback {
    pub failure: Failure,
    pub detail: String,
}

impl Setback {
    pub fn new(failure: Failure, detail: impl ToString) -> Self {
        Self { failure, detail: detail.to_string() }
    }

    pub fn of(self, id: String, release: ReleaseId) -> Update {
        Update { id, release, failure: Some(self.failure), detail: self.detail }
    }
}

impl From<Refusal> for Setback {
    fn from(Refusal { code, reason, .. }: Refusal) -> Self {
        let failure = match code {
            RefusalCode::UntrustedRelease => Failure::Untrusted,
            RefusalCode::UpdateForbidden | RefusalCode::WrongArchitecture => Failure::Forbidden,
            RefusalCode::NoRoom => Failure::NoRoom,
            _ => Failure::Other,
        };
        Self::new(failure, reason)
    }
}

impl Trial {
    pub fn new(order: Option<String>, release: Option<Release>, id: ReleaseId) -> Self {
        Self { order, release, id, faults: Vec::new(), strikes: 0, starts: 0, postponed: None, lack: Lack::default() }
    }
}

impl State {
    /// Counts a start of the trial that is due, and returns that trial.
    pub fn start_trial(&mut self) -> Option<Trial> {
        let trial = self.trial.as_mut().filter(|trial| trial.postponed.is_none())?;
        trial.starts += 1;
        if trial.starts > MAX_STARTS {
            self.give_up(Setback::new(Failure::Other, format!("its trial was cut short {MAX_STARTS} times")));
        }
        self.trial.clone()
    }

    /// Whether the proven release has ended soon after its start so often that the one before it should be tried.
    pub fn needs_retreat(&self) -> bool {
        self.short_starts >= MAX_STARTS && self.current.is_some()
    }

    /// The previous program gets a trial too. It may fail for the same cause, such as a broken config, or it may not know
    /// a format that the proven one has upgraded. Then the proven one stays.
    pub fn begin_retreat(&mut self, previous: ReleaseId) {
        self.give_up(Setback::new(Failure::Other, "the program that was to install it does not stay up"));
        (self.trial, self.short_starts) = (Some(Trial::new(None, self.previous.clone(), previous)), 0);
    }

    pub fn pass(&mut self) {
        let Some(Trial { order, release, id, .. }) = self.trial.take() else { return };
        match order {
            Some(order) => {
                self.previous = std::mem::replace(&mut self.current, release);
                self.note(Update { id: order, release: id, failure: None, detail: String::new() });
            }
            None => self
                .abandon_current(Setback::new(Failure::Crashed, format!("it did not stay up in {MAX_STARTS} starts"))),
        }
        self.short_starts = 0;
    }

    pub fn strike(&mut self, setback: Setback) {
        let Some(trial) = &mut self.trial else { return };
        trial.strikes += 1;
        if trial.strikes >= MAX_STRIKES {
            self.give_up(setback);
        }
    }

    pub fn postpone(&mut self, lack: Lack) {
        self.trial.take_if(|trial| trial.order.is_none());
        if let Some(trial) = &mut self.trial {
            (trial.postponed, trial.lack, trial.starts) = (Some(Postponed::JustNow), lack, 0);
        }
    }

    pub fn give_up(&mut self, setback: Setback) {
        if let Some(Trial { order: Some(order), id, .. }) = self.trial.take() {
            self.note(setback.of(order, id));
        }
    }

    /// Goes back to the previous program.
    pub fn abandon_current(&mut self, setback: Setback) {
        if let Some(release) = std::mem::replace(&mut self.current, self.previous.take()) {
            self.note(setback.of(Hex::from_u64(fastrand::u64(..)).to_string(), release.id()));
        }
    }

    fn note(&mut self, update: Update) {
        self.unrecorded.drain(..self.unrecorded.len().saturating_sub(MAX_UNRECORDED - 1));
        self.unrecorded.push(update);
    }
}

#[cfg(test)]
mod tests {
    use clawfleet_protocol::release::ReleaseKey;

    use super::*;

    fn release(label: &str) -> Release {
        ReleaseKey::from_seed([1; 32]).sign(label.parse().unwrap(), "any", label.as_bytes())
    }

    fn trying(label: &str) -> State {
        let trial = Trial::new(Some("order".to_owned()), Some(release(label)), release(label).id());
        State { current: Some(release("1")), trial: Some(trial), ..State::default() }
    }

    fn failures(state: &State) -> Vec<(&str, Option<Failure>)> {
        state.unrecorded.iter().map(|update| (update.release.label.as_str(), update.failure)).collect()
    }

    #[test]
    fn twenty_power_cuts_are_no_failure_but_one_more_ends_the_trial() {
        let mut state = trying("2");
        assert!((0..MAX_STARTS).all(|_| state.start_trial().is_some()) && state.unrecorded.is_empty());
        assert_eq!(state.start_trial(), None);
        assert_eq!((failures(&state), &state.current), (vec![("2", Some(Failure::Other))], &Some(release("1"))));
    }

    #[test]
    fn a_retreat_replaces_the_proven_release_only_if_the_previous_one_passes() {
        let mut state = trying("2");
        state.pass();
        (state.short_starts, state.unrecorded) = (MAX_STARTS, Vec::new());
        assert!(state.needs_retreat());
        state.begin_retreat(release("1").id());
        let mut failing = state.clone();
        (0..MAX_STRIKES).for_each(|_| failing.strike(Setback::new(Failure::Crashed, "")));
        assert_eq!((&failing.current, &failing.trial, failures(&failing)), (&Some(release("2")), &None, vec![]));
        state.pass();
        assert_eq!((&state.current, failures(&state)), (&Some(release("1")), vec![("2", Some(Failure::Crashed))]));
    }
}
