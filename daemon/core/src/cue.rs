//! The moments for which a cabinet can play a sound.

use clawfleet_protocol::event::{End, Event, PrizeSource};
use clawfleet_protocol::trouble::Trouble;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cue {
    Coin,
    Start,
    LastSeconds,
    Drop,
    Win,
    Miss,
    Tilt,
    Fault,
    Attract,
}

impl Cue {
    pub const ALL: [Self; 9] = [
        Self::Coin,
        Self::Start,
        Self::LastSeconds,
        Self::Drop,
        Self::Win,
        Self::Miss,
        Self::Tilt,
        Self::Fault,
        Self::Attract,
    ];

    pub const fn name(self) -> &'static str {
        ["coin", "start", "last_seconds", "drop", "win", "miss", "tilt", "fault", "attract"][self as usize]
    }

    /// The cue that goes with an entry. The panel gives the two that go with a timer.
    pub(crate) fn of(event: &Event) -> Option<Self> {
        Some(match event {
            Event::Money { .. } | Event::Credit { .. } => Self::Coin,
            Event::Start(_) => Self::Start,
            Event::Drop => Self::Drop,
            Event::Prize { source: PrizeSource::Game, .. } => Self::Win,
            Event::End(End { prizes: 0, interrupted: None, .. }) => Self::Miss,
            Event::Tilt { .. } => Self::Tilt,
            Event::Fault { name, .. } if !matches!(name, Trouble::Tilt | Trouble::OutOfService) => Self::Fault,
            _ => return None,
        })
    }
}
