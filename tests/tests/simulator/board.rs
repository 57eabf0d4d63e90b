//! Monitor mode: the pulses that the original board has seen on `credit_out`, against what the ledger says of them.

use std::collections::BTreeMap;

use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::entry::Entry;
use clawfleet_protocol::event::Event;
use clawfleet_protocol::trouble::Trouble;
use clawfleet_tests::Counts;
use fastrand::Rng;

use crate::{Checked, ensure};

/// How one run's cabinet is wired to its board.
#[derive(Clone, Copy, Debug)]
pub struct Wiring {
    pub pulses_per_game: u64,
    pub pulse_ms: u64,
    pub gap_ms: u64,
    pub shared_line: bool,
    pub game_signal: bool,
}

impl Wiring {
    pub fn draw(random: &mut Rng) -> Self {
        Self {
            pulses_per_game: random.u64(1..5),
            pulse_ms: random.u64(20..120),
            gap_ms: random.u64(20..300),
            shared_line: random.bool(),
            game_signal: random.bool(),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Pulse {
    /// The number of the last durable entry when it began, or 0 if no train was open in the durable books.
    pub durable: u64,
    pub began: Uptime,
    /// It is `None` while the pulse is on, and for good if the daemon died then.
    pub ended: Option<Uptime>,
    pub was_inhibited: bool,
}

/// A train as the ledger has it, with the pulses that were seen after its first entry.
#[derive(Debug, Default)]
struct Train {
    games: u64,
    end: Option<(u64, u64)>,
    begun_pulses: u64,
    /// Those that were long enough, while the board took coins.
    good_pulses: u64,
}

/// Every game that was given is either pulsed once or reported, and no pulse comes without a durable entry.
pub fn check(entries: &BTreeMap<u64, Entry>, pulses: &[Pulse], wiring: Wiring, counts: &mut Counts) -> Checked {
    let mut count = |what: &str, more: u64| *counts.entry(what.to_owned()).or_default() += more;
    // The trains, by the number of their first entry.
    let (mut trains, mut given, mut is_reported) = (BTreeMap::<u64, Train>::new(), 0, false);
    for entry in entries.values() {
        match entry.event().unwrap() {
            Event::Credit { plays, .. } => given += plays,
            Event::PulsesBegin { games } => {
                trains.insert(entry.seq(), Train { games, ..Train::default() });
                is_reported = false;
            }
            Event::Alert { name: Trouble::CreditInDoubt, .. } => is_reported = true,
            Event::PulsesEnd { sent, in_doubt } => {
                let train = trains.values_mut().next_back().filter(|train| train.end.is_none());
                train.ok_or(format!("entry {} ends no train", entry.seq()))?.end = Some((sent, in_doubt));
                ensure!(in_doubt == 0 || is_reported, "entry {} has a doubt that raised no alert", entry.seq());
            }
            _ => {}
        }
    }
    for pulse in pulses {
        let train = trains.range_mut(..=pulse.durable).next_back();
        let (_, train) = train.ok_or(format!("{pulse:?} came without a durable entry"))?;
        let is_whole = pulse.ended.is_some_and(|ended| ended.since(pulse.began).as_millis() >= wiring.pulse_ms.into());
        train.begun_pulses += 1;
        train.good_pulses += u64::from(is_whole && !pulse.was_inhibited);
    }
    let mut settled = 0;
    for train in trains.values() {
        let (sent, in_doubt) = train.end.ok_or(format!("{train:?} never ended"))?;
        let most = train.games.min(sent + in_doubt) * wiring.pulses_per_game;
        ensure!(train.begun_pulses <= most, "a credit was pulsed twice in {train:?}");
        ensure!(train.good_pulses >= sent * wiring.pulses_per_game, "a credit was lost without a report in {train:?}");
        settled += sent + in_doubt;
        count("games pulsed", sent);
        count("games in doubt", in_doubt);
        count("trains that were cut short", u64::from(sent + in_doubt < train.games));
    }
    ensure!(settled == given, "{given} games were given, but {settled} were pulsed or reported");
    Ok(())
}
