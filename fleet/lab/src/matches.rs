//! A match in virtual time: two whole cores, each with its own ledger, drive the two claws of one twin.

use std::time::Duration;

use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::settings::{Hold, Settings};
use clawfleet_protocol::status::State;
use clawfleet_protocol::trouble::Trouble;
use clawfleet_replay::VirtualCabinet;
use clawfleet_twin::{Encounters, Layout, Mechanism, Observer, STEP, Skill, Spec, Twin};
use serde::Serialize;

use crate::physics::{boot, clear_fault, learned_aim, skill};

/// No game and no wait for a hot coil takes this long.
const MAX_WAIT: Duration = Duration::from_secs(3600);
/// A cabinet whose fault comes back this often in a row ends the match.
const MAX_CLEARS: u32 = 5;

#[derive(Clone, Debug)]
pub struct Match {
    pub twin: Spec,
    /// A claw with no player stays at home.
    pub players: [Option<Skill>; 2],
    /// Each side plays for free, with its strong grip in every game.
    pub settings: [Settings; 2],
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct MatchReport {
    pub mode: Layout,
    pub mechanism: Mechanism,
    pub seed: u64,
    /// The values of the prizes that fell through each side's chute. In co-op both sides have the shared score.
    pub scores: [u64; 2],
    /// The place of the winner in `scores`. There is none after a draw, or in co-op.
    pub winner: Option<usize>,
    /// What each side scored in each round.
    pub rounds: Vec<[u64; 2]>,
    /// The games in each side's ledger, and the prizes.
    pub games: [u64; 2],
    pub prizes: [u64; 2],
    #[serde(flatten)]
    pub encounters: Encounters,
    /// Faults that an attendant had to clear, such as a motor that stalled in a tug of war.
    pub faults: Vec<Trouble>,
    /// Times that a prize went into a wall. Any is a fault of the simulation.
    pub breaches: u64,
    /// How long the match would take in real time.
    pub seconds: u64,
}

struct Side {
    cabinet: VirtualCabinet,
    twin: Observer,
    /// The world's time when this cabinet was switched on.
    began: Uptime,
}

struct Table {
    sides: [Side; 2],
    now: Uptime,
    faults: Vec<Trouble>,
}

impl Match {
    /// `progress` is called after each round.
    pub fn run(&self, rounds: u32, seed: u64, progress: &dyn Fn()) -> Result<MatchReport, String> {
        let (mut table, mut scored, mut scores) = (self.open(seed)?, Vec::new(), [0; 2]);
        table.finish_round()?;
        for _ in 0..rounds {
            for (side, player) in table.sides.iter().zip(self.players) {
                player.into_iter().for_each(|player| side.twin.play(player));
            }
            table.finish_round()?;
            let before = std::mem::replace(&mut scores, table.sides.each_ref().map(|side| side.twin.counts().points));
            scored.push([scores[0] - before[0], scores[1] - before[1]]);
            progress();
        }
        let (cabinet, totals) =
            (self.twin.cabinet, table.sides.each_ref().map(|side| side.cabinet.cabinet().books().totals));
        Ok(MatchReport {
            mode: cabinet.layout,
            mechanism: cabinet.mechanism,
            seed,
            scores,
            winner: (scores[0] != scores[1]).then_some(usize::from(scores[1] > scores[0])),
            rounds: scored,
            games: totals.map(|totals| totals.plays),
            prizes: totals.map(|totals| totals.prizes),
            encounters: table.sides[0].twin.encounters(),
            faults: table.faults,
            breaches: table.sides.iter().map(|side| side.twin.counts().breaches).sum(),
            seconds: table.now.as_millis() / 1000,
        })
    }

    fn open(&self, seed: u64) -> Result<Table, String> {
        let side = |(claw, twin): (Twin, Observer), settings: &Settings| -> Result<Side, String> {
            let (mut settings, began) = (Settings { payout: skill(Hold::Strong), ..settings.clone() }, twin.now());
            settings.pricing.free_play = true;
            twin.set_learned_aim(learned_aim(&settings, Hold::Strong));
            Ok(Side { cabinet: boot(claw, settings, seed)?, twin, began })
        };
        let first = side(Twin::simulated(&self.twin, seed)?, &self.settings[0])?;
        let second = side(first.twin.second_claw()?, &self.settings[1])?;
        Ok(Table { now: second.twin.now(), sides: [first, second], faults: Vec::new() })
    }
}

impl Table {
    /// Runs both cabinets, one step of the world at a time, until each is idle and its player has left.
    fn finish_round(&mut self) -> Result<(), String> {
        let (limit, mut clears) = (self.now + MAX_WAIT, 0);
        while self.now < limit {
            self.now = self.now + STEP;
            for Side { cabinet, began, .. } in &mut self.sides {
                cabinet.wait((Uptime::ZERO + self.now.since(*began)).since(cabinet.now()));
            }
            let states = self.sides.each_ref().map(|side| side.cabinet.cabinet().state());
            if states == [State::Idle; 2] && !self.sides.iter().any(|side| side.twin.has_player()) {
                return Ok(());
            }
            // The attendant waits for the other side's game to end.
            if states.contains(&State::Fault) && states.iter().all(|state| matches!(state, State::Idle | State::Fault))
            {
                clears += 1;
                self.clear_faults(clears)?;
            }
        }
        Err("a round of the match does not end".to_owned())
    }

    fn clear_faults(&mut self, clears: u32) -> Result<(), String> {
        for Side { cabinet, .. } in &mut self.sides {
            let status = cabinet.status();
            let Some(&fault) = status.faults.first() else { continue };
            if clears > MAX_CLEARS {
                let detail = status.details.get(&fault).map_or("", String::as_str);
                return Err(format!("in this cabinet the simulator stops with the fault {fault}: {detail}"));
            }
            self.faults.push(fault);
            clear_fault(cabinet, fault)?;
        }
        Ok(())
    }
}
