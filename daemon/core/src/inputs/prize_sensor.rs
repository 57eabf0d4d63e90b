//! The sensor in the prize chute: a beam of light that a falling prize blocks.

use std::time::Duration;

use clawfleet_plugin::hardware::Edge;
use clawfleet_plugin::time::Uptime;

use crate::clock::{ms, secs};

/// Anything shorter is bounce or noise. A prize that falls freely blocks the beam for 300 to 630 ms.
const SHORTEST: Duration = ms(10);
/// The beam must have been clear for this long before, so that a tumbling prize counts once.
const CLEAR_BEFORE: Duration = secs(1);

/// Something has passed through the beam, and the beam was clear before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passage {
    Prize {
        entered: Uptime,
    },
    /// It took longer than `prize.max_ms`: a hand, something that was stuck, or a very slow prize.
    TooSlow {
        entered: Uptime,
        width: Duration,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct PrizeSensor {
    /// Since when the beam is blocked, and whether that moment was seen.
    blocked: Option<(Uptime, bool)>,
    last_cleared: Option<Uptime>,
    /// When the beam was last cleared of something that did not count as a prize, and so may have hidden one.
    last_uncovered: Option<Uptime>,
}

impl PrizeSensor {
    pub fn new(blocked: bool, now: Uptime) -> Self {
        Self { blocked: blocked.then_some((now, false)), last_cleared: None, last_uncovered: None }
    }

    /// `longest` is how long a prize may block the beam.
    pub fn on_edge(&mut self, edge: Edge, longest: Duration) -> Option<Passage> {
        if edge.active {
            self.blocked.get_or_insert((edge.at, true)).1 &= !edge.after_loss;
            return None;
        }
        let (entered, timed) = self.blocked.take()?;
        let width = edge.at.since(entered);
        if width < SHORTEST {
            return None;
        }
        let was_clear = self.last_cleared.replace(edge.at).is_none_or(|cleared| entered.since(cleared) >= CLEAR_BEFORE);
        let is_measured = timed && !edge.after_loss && was_clear;
        if is_measured && width <= longest {
            return Some(Passage::Prize { entered });
        }
        self.last_uncovered = Some(edge.at);
        is_measured.then_some(Passage::TooSlow { entered, width })
    }

    pub fn blocked_since(&self) -> Option<Uptime> {
        self.blocked.map(|(since, _)| since)
    }

    /// If what blocks the beam now could still turn out to be a prize, the time by which that will be known.
    pub fn verdict_by(&self, longest: Duration) -> Option<Uptime> {
        self.blocked_since().map(|since| since + longest + ms(1))
    }

    /// Whether the sensor has been covered at any time from `start` on.
    pub fn was_covered_since(&self, start: Uptime) -> bool {
        self.blocked.is_some() || self.last_uncovered.is_some_and(|uncovered| uncovered + CLEAR_BEFORE >= start)
    }
}

#[cfg(test)]
mod tests {
    use clawfleet_plugin::hardware::Input;

    use super::*;

    fn prizes(times_ms: &[u64]) -> usize {
        let mut sensor = PrizeSensor::new(false, Uptime::ZERO);
        let edge = |(index, &millis)| Edge::new(Input::Prize, index % 2 == 0, Uptime::from_millis(millis));
        times_ms
            .iter()
            .enumerate()
            .map(edge)
            .filter(|edge| matches!(sensor.on_edge(*edge, ms(800)), Some(Passage::Prize { .. })))
            .count()
    }

    #[test]
    fn a_prize_blocks_the_beam_for_10_ms_up_to_the_longest_that_is_set() {
        assert_eq!([9, 10, 800, 801].map(|width| prizes(&[0, width])), [0, 1, 1, 0]);
    }

    #[test]
    fn bounce_before_and_after_a_prize_leaves_one() {
        assert_eq!(prizes(&[0, 2, 4, 400, 420, 440, 900, 930]), 1);
    }

    #[test]
    fn a_second_prize_needs_a_second_of_clear_beam() {
        assert_eq!(prizes(&[0, 400, 1399, 1800]), 1);
        assert_eq!(prizes(&[0, 400, 1400, 1800]), 2);
    }
}
