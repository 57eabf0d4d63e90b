//! Decides which pulses on one money input are money.
//!
//! Pulses with less than `gap_ms` of quiet between them form a *burst*, and a burst is one coin at most. A contact that
//! rebounds makes a short burst with one main pulse. Mains hum makes a long burst of short pulses that are all alike.

use std::time::Duration;

use clawfleet_plugin::hardware::Edge;
use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::settings::MoneyInput;

use crate::clock::{ms, secs};

/// The mains has a cycle of 20 ms at most, so its pulses are shorter than this. The fastest acceptors pulse for 20 ms.
const LONGER_THAN_HUM: Duration = ms(18);
/// A pulse of this width counts as soon as it ends. A shorter one counts after `gap_ms` of quiet, because it may be
/// the first of a burst of noise.
const COUNTS_AT_ONCE: Duration = ms(40);
/// A line that comes back this soon has only dropped out in the middle of one pulse.
const DROPOUT: Duration = ms(3);
/// No contact rebounds so often that a burst has more pulses than this.
const MAX_BURST_PULSES: usize = 8;
/// One pulse and one gap of the mains are shorter than this together. Those of every acceptor are longer.
const HUM_CYCLE: Duration = ms(22);
/// A line is noisy once it has had more pulses of noise than this, with no good coin between them.
const MAX_NOISE_PULSES: usize = 8;
/// It then stays noisy for this long after the last of them.
const NOISY_FOR: Duration = secs(10);
/// On a noisy line, a pulse needs this much quiet on both sides. Note acceptors leave 50 ms or more.
const QUIET_WHEN_NOISY: Duration = ms(45);
/// For this long after any noise, a pulse that hum could have made does not count.
const DISTRUST_FOR: Duration = secs(2);
/// Longer than the longest pulse that can be set to count.
const STUCK: Duration = secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pulse {
    pub verdict: Verdict,
    pub width: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Money,
    TooShort,
    TooLong,
    /// It may have been money, but only this much quiet lay between it and the next pulse or the one before.
    TooClose(Duration),
    /// Hum, static, a stuck line, or a pulse whose width is not known.
    Noise,
}

#[derive(Clone, Debug)]
pub struct PulseReader {
    active: Option<Active>,
    burst: Option<Burst>,
    noise: Noise,
}

/// The line is active.
#[derive(Clone, Copy, Debug)]
struct Active {
    since: Uptime,
    /// Its start was seen, so its width is known.
    timed: bool,
}

#[derive(Clone, Debug, Default)]
struct Burst {
    /// When its last pulse ended.
    quiet_since: Uptime,
    /// The widths of its pulses that are in the allowed range and have no verdict yet.
    waiting: Vec<Duration>,
    /// How many pulses it has had that were not too short.
    pulses: usize,
    longest: Duration,
    second_longest: Duration,
    longest_gap: Duration,
    /// Its main pulse has had its verdict already.
    is_judged: bool,
}

/// The pulses since the last good coin that were in the allowed range of widths, but were not money.
#[derive(Clone, Copy, Debug, Default)]
struct Noise {
    pulses: usize,
    last: Option<Uptime>,
}

impl Noise {
    fn add(&mut self, pulses: usize, at: Uptime) {
        if pulses > 0 {
            *self = Self { pulses: self.pulses.saturating_add(pulses), last: Some(at) };
        }
    }

    fn was_within(&self, duration: Duration, of: Uptime) -> bool {
        self.last.is_some_and(|last| of.since(last) < duration)
    }

    fn is_noisy(&self, at: Uptime) -> bool {
        self.pulses > MAX_NOISE_PULSES && self.was_within(NOISY_FOR, at)
    }
}

impl Burst {
    fn is_noise(&self) -> bool {
        self.pulses > MAX_BURST_PULSES
    }

    /// Whether it has a pulse that hum could not have made.
    fn has_long_pulse(&self) -> bool {
        self.pulses > 0 && self.longest >= LONGER_THAN_HUM
    }

    /// Whether its longest pulse is clearly the main one.
    fn has_main_pulse(&self) -> bool {
        self.longest * 2 >= self.second_longest * 3
    }

    /// Whether it is one pulse that has dropped out once or twice.
    fn is_split_pulse(&self) -> bool {
        (2..=3).contains(&self.pulses) && self.longest_gap < DROPOUT
    }

    fn measure(&mut self, width: Duration) {
        self.second_longest = self.second_longest.max(self.longest.min(width));
        self.longest = self.longest.max(width);
    }
}

impl PulseReader {
    /// A line that is already active at power-up is an acceptor waking up, not a coin.
    pub fn new(active: bool, now: Uptime) -> Self {
        Self { active: active.then_some(Active { since: now, timed: false }), burst: None, noise: Noise::default() }
    }

    /// Widths come from the edge's own timestamp, so a late reader cannot turn a coin into a glitch.
    pub fn on_edge(&mut self, edge: Edge, timing: &MoneyInput, judged: &mut Vec<Pulse>) {
        self.catch_up(edge.at, timing, judged);
        if edge.active {
            self.active.get_or_insert(Active { since: edge.at, timed: true }).timed &= !edge.after_loss;
            return;
        }
        let Some(Active { since, timed }) = self.active.take() else { return };
        let (width, is_first) = (edge.at.since(since), self.burst.is_none());
        let mut burst = self.burst.take().unwrap_or(Burst { quiet_since: since, ..Burst::default() });
        let mut judge = |verdict| judged.push(Pulse { verdict, width });
        if width < ms(timing.min_ms) {
            // Static beside a real pulse must not join that pulse to the next one.
            if !burst.has_long_pulse() || burst.is_noise() {
                burst.quiet_since = edge.at;
                burst.measure(width);
                judge(if timed && (is_first || width >= LONGER_THAN_HUM) { Verdict::TooShort } else { Verdict::Noise });
            }
            self.burst = Some(burst);
            return;
        }
        burst.longest_gap = burst.longest_gap.max(since.since(burst.quiet_since));
        (burst.quiet_since, burst.pulses) = (edge.at, burst.pulses.saturating_add(1));
        burst.measure(width);
        if !timed || edge.after_loss || width >= STUCK {
            burst.is_judged = true;
            judge(Verdict::Noise);
        } else if width > ms(timing.max_ms) {
            burst.is_judged = true;
            judge(Verdict::TooLong);
        } else if width >= COUNTS_AT_ONCE && !burst.is_judged && !burst.is_noise() && !self.noise.is_noisy(since) {
            burst.is_judged = true;
            judge(Verdict::Money);
            self.note_coin(edge.at);
        } else {
            burst.waiting.push(width);
        }
        if burst.is_noise() {
            self.reject_as_noise(&mut burst, judged);
        }
        self.burst = Some(burst);
    }

    /// Judges the burst under way, if it has ended by `now`.
    pub fn catch_up(&mut self, now: Uptime, timing: &MoneyInput, judged: &mut Vec<Pulse>) {
        if self.burst_ends_at(timing).is_some_and(|end| end <= now) {
            self.end_burst(judged);
        }
    }

    /// Judges the burst under way as it stands.
    pub fn end_burst(&mut self, judged: &mut Vec<Pulse>) {
        let Some(mut burst) = self.burst.take() else { return };
        if !burst.is_judged {
            let main = burst.waiting.iter().position(|width| *width == burst.longest);
            let Some(main) = main.filter(|_| self.is_coin(&burst)) else {
                return self.reject_as_noise(&mut burst, judged);
            };
            judged.push(Pulse { verdict: Verdict::Money, width: burst.waiting.swap_remove(main) });
            self.note_coin(burst.quiet_since);
        }
        if burst.is_split_pulse() {
            return;
        }
        // Much shorter pulses are rebounds of the main one. One longer pulse may be too, but more of them are noise.
        burst.waiting.retain(|width| *width * 3 >= burst.longest);
        self.noise.add(burst.waiting.len().saturating_sub(1), burst.quiet_since);
        let may_be_coin = |width: &Duration| *width >= LONGER_THAN_HUM.max(burst.longest / 2);
        let verdict = Verdict::TooClose(burst.longest_gap);
        judged.extend(burst.waiting.iter().copied().filter(may_be_coin).map(|width| Pulse { verdict, width }));
    }

    fn is_coin(&self, burst: &Burst) -> bool {
        if self.noise.is_noisy(burst.quiet_since) {
            return burst.pulses == 1 && burst.has_long_pulse() && burst.has_main_pulse();
        }
        let is_trusted = !self.noise.was_within(DISTRUST_FOR, burst.quiet_since);
        burst.has_long_pulse() || (is_trusted && (burst.has_main_pulse() || burst.is_split_pulse()))
    }

    /// A coin shows that the line works, unless it came in the middle of noise.
    fn note_coin(&mut self, at: Uptime) {
        if !self.noise.was_within(NOISY_FOR, at) {
            self.noise = Noise::default();
        }
    }

    fn reject_as_noise(&mut self, burst: &mut Burst, judged: &mut Vec<Pulse>) {
        // A pulse that stands alone is only distrusted. If it renewed the distrust, an acceptor could never end it.
        if burst.pulses > 1 || !burst.has_main_pulse() {
            self.noise.add(burst.waiting.len(), burst.quiet_since);
        }
        if burst.is_noise() {
            self.noise.pulses = self.noise.pulses.max(burst.pulses);
        }
        let gap = burst.longest_gap;
        let may_be_acceptor = |width| burst.pulses > 1 && width + gap > HUM_CYCLE && gap >= DROPOUT;
        let verdict = |width| if may_be_acceptor(width) { Verdict::TooClose(gap) } else { Verdict::Noise };
        judged.extend(burst.waiting.drain(..).map(|width| Pulse { verdict: verdict(width), width }));
    }

    /// `None` also while a pulse is under way that may yet join the burst.
    fn burst_ends_at(&self, timing: &MoneyInput) -> Option<Uptime> {
        let burst = self.burst.as_ref()?;
        let least = if self.noise.is_noisy(burst.quiet_since) { QUIET_WHEN_NOISY } else { Duration::ZERO };
        let end = burst.quiet_since + ms(timing.gap_ms).max(least);
        self.active.is_none_or(|active| active.since >= end).then_some(end)
    }

    /// When the pulses that wait for a verdict will get it, if the line stays as it is.
    pub fn verdict_at(&self, timing: &MoneyInput) -> Option<Uptime> {
        self.burst_ends_at(timing).filter(|_| self.burst.as_ref().is_some_and(|burst| !burst.waiting.is_empty()))
    }

    /// Until when the line counts as noisy, if it has had more noise than one bad contact makes.
    pub fn noisy_until(&self) -> Option<Uptime> {
        self.noise.last.filter(|_| self.noise.pulses > MAX_NOISE_PULSES).map(|last| last + NOISY_FOR)
    }

    pub fn active_since(&self) -> Option<Uptime> {
        self.active.map(|active| active.since)
    }

    /// Ends the pulse under way as if it had never come.
    pub fn discard_pulse(&mut self) {
        self.active = None;
    }

    /// When the line will have been active for so long that it is stuck.
    pub fn stuck_at(&self) -> Option<Uptime> {
        self.active.map(|active| active.since + STUCK)
    }
}

#[cfg(test)]
mod tests {
    use clawfleet_plugin::hardware::Input;

    use super::Verdict::{Money, Noise, TooClose, TooLong, TooShort};
    use super::*;

    /// The verdicts on pulses that are each given as the microseconds on and then off.
    fn read(reader: &mut PulseReader, timing: MoneyInput, pulses: &[(u64, u64)]) -> Vec<Verdict> {
        let (mut now, mut judged) = (Uptime::ZERO, Vec::new());
        for (active, micros) in pulses.iter().flat_map(|(on, off)| [(true, *on), (false, *off)]) {
            reader.on_edge(Edge::new(Input::Coin1, active, now), &timing, &mut judged);
            now = now + Duration::from_micros(micros);
        }
        reader.catch_up(now + secs(1), &timing, &mut judged);
        judged.into_iter().map(|pulse| pulse.verdict).collect()
    }

    fn verdicts(pulses: &[(u64, u64)]) -> Vec<Verdict> {
        read(&mut PulseReader::new(false, Uptime::ZERO), MoneyInput::default(), pulses)
    }

    fn coins(pulses: &[(u64, u64)]) -> usize {
        verdicts(pulses).into_iter().filter(|verdict| *verdict == Money).count()
    }

    #[test]
    fn both_ends_of_the_range_of_widths_count() {
        let judged = [4_999, 5_000, 300_000, 300_001].map(|width| verdicts(&[(width, 0)]));
        assert_eq!(judged, [[TooShort], [Money], [Money], [TooLong]]);
    }

    #[test]
    fn every_pulse_of_a_fast_acceptor_counts() {
        for pulse in [(20_000, 30_000), (19_000, 25_000), (5_000, 25_000), (50_000, 25_000)] {
            assert_eq!(verdicts(&[pulse; 200]), [Money; 200], "{pulse:?}");
        }
        let timing = MoneyInput { gap_ms: 10, ..MoneyInput::default() };
        assert_eq!(read(&mut PulseReader::new(false, Uptime::ZERO), timing, &[(10_000, 10_000); 50]), [Money; 50]);
    }

    #[test]
    fn hum_is_never_money_whatever_its_frequency_duty_and_length() {
        for cycle in [20_000, 16_667, 10_000, 8_333] {
            for (on, count) in (500..cycle.min(18_000)).step_by(250).flat_map(|on| [4, 8, 9, 500].map(|n| (on, n))) {
                assert_eq!(coins(&vec![(on, cycle - on); count]), 0, "{count} pulses of {on} in {cycle}");
            }
        }
        assert_eq!(coins(&[(19_000, 1_000); 500]), 0);
    }

    #[test]
    fn hum_that_swells_or_pauses_is_not_money() {
        let swell: Vec<_> = [4_000, 4_900, 5_100, 4_900, 4_000].map(|on| (on, 20_000 - on)).repeat(40);
        assert_eq!(coins(&swell), 0);
        assert_eq!(coins(&[(10_000, 10_000), (10_000, 300_000), (10_000, 300_000)].repeat(20)), 0);
        let with_one_long_contact = [vec![(10_000, 10_000); 20], vec![(10_000, 80_000), (60_000, 10_000)]].concat();
        // The hum goes on after the last contact, since a long pulse with quiet on both sides is a real coin.
        assert_eq!(coins(&[with_one_long_contact.repeat(10), vec![(10_000, 10_000); 20]].concat()), 0);
    }

    #[test]
    fn a_line_is_noisy_for_10_s_after_hum_and_still_takes_a_real_coin() {
        let mut reader = PulseReader::new(false, Uptime::ZERO);
        let pulses = [vec![(10_000, 10_000); 9], vec![(10_000, 500_000), (20_000, 0)]].concat();
        assert_eq!(read(&mut reader, MoneyInput::default(), &pulses), [vec![Noise; 10], vec![Money]].concat());
        assert_eq!(reader.noisy_until(), Some(Uptime::from_millis(10_190)));
    }

    #[test]
    fn good_pulses_count_again_soon_after_noise() {
        let chatter = vec![(5_000, 1_000); 9];
        assert_eq!(coins(&[chatter, vec![(50_000, 50_000); 20]].concat()), 19, "only the first joins the chatter");
        let hum = vec![(10_000, 10_000), (10_000, 500_000)];
        assert_eq!(coins(&[hum, vec![(15_000, 500_000); 20]].concat()), 17, "short ones are distrusted for 2 s");
    }

    #[test]
    fn irregular_noise_makes_the_line_noisy_and_then_books_almost_nothing() {
        let with_a_long_pulse = [vec![(10_000, 10_000); 3], vec![(30_000, 210_000)]].concat();
        assert_eq!(coins(&with_a_long_pulse.repeat(300)), 5);
        let after_a_long_pulse = [vec![(50_000, 10_000)], vec![(10_000, 10_000); 9], vec![(10_000, 260_000)]].concat();
        assert_eq!(coins(&after_a_long_pulse.repeat(20)), 1);
    }

    #[test]
    fn an_acceptor_that_is_too_fast_is_told_apart_from_hum() {
        assert_eq!(verdicts(&[(15_000, 15_000); 5]), [TooClose(ms(15)); 5]);
        assert_eq!(verdicts(&[(30_000, 20_000); 10]), [TooClose(ms(20)); 10]);
        assert_eq!(verdicts(&[(10_000, 10_000); 10]), [Noise; 10]);
    }

    #[test]
    fn a_contact_that_rebounds_or_drops_out_is_one_coin() {
        for pulses in [
            &[(65_000, 4_000), (6_000, 0)][..],
            &[(20_000, 24_000), (9_000, 5_000), (6_000, 3_000), (1_000, 0)],
            &[(6_000, 4_000), (7_000, 4_000), (65_000, 0)],
            &[(12_000, 4_000), (5_000, 0)],
            &[(15_000, 4_000), (8_000, 0)],
            &[(24_000, 1_000), (25_000, 0)],
            &[(10_000, 500), (10_000, 0)],
        ] {
            assert_eq!(verdicts(pulses), [Money], "{pulses:?}");
            let again_and_again = pulses.iter().map(|&(on, off)| (on, if off == 0 { 100_000 } else { off }));
            assert_eq!(verdicts(&Vec::from_iter(again_and_again).repeat(50)), [Money; 50], "{pulses:?}");
        }
        assert_eq!(verdicts(&[(400_000, 1_000), (49_000, 0)]), [TooLong]);
    }

    #[test]
    fn a_second_full_pulse_inside_the_gap_is_reported() {
        assert_eq!(verdicts(&[(50_000, 20_000); 2]), [Money, TooClose(ms(20))]);
    }

    #[test]
    fn static_neither_hides_a_coin_nor_joins_two_nor_adds_up_to_one() {
        assert_eq!(verdicts(&[(300, 300), (49_400, 0)]), [TooShort, Money]);
        assert_eq!(coins(&[(20_000, 14_000), (1_000, 15_000)].repeat(30)), 30);
        assert_eq!(verdicts(&[(1_000, 1_000); 20]), [vec![TooShort], vec![Noise; 19]].concat());
    }

    #[test]
    fn a_line_that_was_active_at_power_up_is_not_a_coin() {
        let mut reader = PulseReader::new(true, Uptime::ZERO);
        assert_eq!(read(&mut reader, MoneyInput::default(), &[(50_000, 150_000); 2]), [Noise, Money]);
    }

    #[test]
    fn a_pulse_across_lost_edges_has_no_width() {
        let (mut reader, mut judged) = (PulseReader::new(false, Uptime::ZERO), Vec::new());
        let end = Edge { after_loss: true, ..Edge::new(Input::Coin1, false, Uptime::from_millis(50)) };
        for edge in [Edge::new(Input::Coin1, true, Uptime::ZERO), end] {
            reader.on_edge(edge, &MoneyInput::default(), &mut judged);
        }
        assert_eq!(judged, [Pulse { verdict: Noise, width: ms(50) }]);
    }
}
