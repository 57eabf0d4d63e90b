//! Telling our own credit pulses from money, where `credit_out` is joined to a line that is counted.
//!
//! A pulse on the shared line is ours if it begins while ours is on, and ends soon after ours does. On another line it is
//! ours only if it is an exact copy, which shows that the setting names the wrong line. A line that did not show the pulse
//! before in the same train is taken to be separate, and whatever comes on it counts.

use std::time::Duration;

use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::settings::SharedLine;

use crate::clock::ms;

/// How much later than our output a line may follow it. A relay takes about 10 ms.
const MAX_LAG: Duration = ms(30);
/// Both edges of an exact copy follow ours within this time.
const COPY_LAG: Duration = ms(3);

#[derive(Debug, Default)]
pub struct OwnPulses {
    /// When our latest pulse began, and when it ended.
    latest: Option<(Uptime, Option<Uptime>)>,
    /// For each money input: whether it has shown our latest pulse, and whether it missed the one before.
    has_shown: [bool; 4],
    is_separate: [bool; 4],
    has_collided: bool,
    /// When the last pulse ended that may have been money.
    last_other: Option<Uptime>,
}

impl OwnPulses {
    pub fn begin(&mut self, at: Uptime, is_first_of_train: bool) {
        self.is_separate = std::mem::take(&mut self.has_shown).map(|has_shown| !has_shown && !is_first_of_train);
        self.latest = Some((at, None));
    }

    pub fn end(&mut self, at: Uptime) {
        self.latest = self.latest.map(|(began, _)| (began, Some(at)));
    }

    /// Whether a coin has run into one of our pulses since the last call. The board then saw one pulse, and not two.
    pub fn take_collision(&mut self) -> bool {
        std::mem::take(&mut self.has_collided)
    }

    pub fn last_other(&self) -> Option<Uptime> {
        self.last_other
    }

    /// Judges a pulse that has just ended on a money input. One below `shortest` is electrical noise if it is not ours.
    pub(super) fn is_ours(
        &mut self,
        slot: usize,
        shared: SharedLine,
        rose: Uptime,
        fell: Uptime,
        shortest: Duration,
    ) -> bool {
        let is_copy = |on, off: Uptime| (on..=on + COPY_LAG).contains(&rose) && (off..=off + COPY_LAG).contains(&fell);
        let may_be_ours =
            |&(on, off): &(Uptime, Option<Uptime>)| slot == shared as usize || off.is_some_and(|off| is_copy(on, off));
        if let Some((on, off)) = self.latest.filter(may_be_ours) {
            let is_inside = rose >= on && off.is_none_or(|off| rose <= off && fell <= off + MAX_LAG);
            let covers_ours = rose <= on + MAX_LAG && off.is_some_and(|off| rose <= off && fell >= off);
            self.has_shown[slot] |= is_inside || covers_ours;
            if is_inside && !self.is_separate[slot] {
                return true;
            }
            self.has_collided |= covers_ours && !self.is_separate[slot];
        }
        if fell.since(rose) >= shortest {
            self.last_other = Some(fell);
        }
        false
    }
}
