//! One game: aim, drop, grab, lift, carry, release, watch the chute, settle.

use std::time::Duration;

use clawfleet_plugin::grip::{Grip, Volts};
use clawfleet_plugin::hardware::Input;
use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::event::{Event, Interruption};
use clawfleet_protocol::settings::Hold;
use clawfleet_protocol::status::State;
use clawfleet_protocol::trouble::Trouble;

use crate::cabinet::{Activity, Cabinet};
use crate::clock::{ms, secs};
use crate::machine::{Drive, Way, X, Y, Z};
use crate::payout::{self, Decision};
use crate::sense::Inputs;

/// How long a start waits for a policy that has not answered yet.
const DECIDE_WITHIN: Duration = ms(50);
/// The press that dropped the claw must not, by bouncing, also close it.
const MID_AIR_AFTER: Duration = ms(50);
/// Even straight above the chute the carry's voltage has its turn, so no game is played firmer than its entry says.
const SHORTEST_CARRY: Duration = ms(200);
/// The fingers take this long to fall open.
const RELEASE: Duration = ms(300);
/// A game that the open door has paused ends after this long. An attendant may be moving a prize for the player.
const MAX_PAUSE: Duration = secs(300);
/// The coil must not stay on through long pauses, so the claw opens once they have lasted this long in all.
const MAX_HOLD_IN_PAUSES: Duration = secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    /// Waiting for the policy. There is no entry yet.
    Decide,
    /// Waiting for the start entry to be durable, and for the power gate.
    Commit {
        mark: u64,
    },
    Aim,
    Drop,
    Grab,
    /// The grip weakens once the claw is above `weaken_at`.
    Lift {
        weaken_at: Duration,
    },
    Carry,
    Release,
    Watch {
        released: Uptime,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Game {
    phase: Phase,
    /// When the phase began.
    since: Uptime,
    test: Option<Hold>,
    grip: Grip,
    /// The button has been pressed, and the press has not had its effect yet.
    pressed: bool,
    grabbed_at: Option<Uptime>,
    /// Since when the open door has stopped the motors and the aiming clock.
    paused_since: Option<Uptime>,
    /// How long the coil has been on in earlier pauses.
    held_in_pauses: Duration,
}

impl Game {
    pub fn new(test: Option<Hold>, now: Uptime) -> Self {
        Self {
            phase: Phase::Decide,
            since: now,
            test,
            grip: Grip::default(),
            pressed: false,
            grabbed_at: None,
            paused_since: None,
            held_in_pauses: Duration::ZERO,
        }
    }

    pub fn state(&self) -> State {
        match self.phase {
            Phase::Decide | Phase::Commit { .. } => State::Start,
            Phase::Aim => State::Aim,
            Phase::Drop => State::Drop,
            Phase::Grab => State::Grab,
            Phase::Lift { .. } => State::Lift,
            Phase::Carry => State::Carry,
            Phase::Release => State::Release,
            Phase::Watch { .. } => State::Watch,
        }
    }

    /// The press that lets a paused game go on does not also drop or close the claw, unless the aiming time has run out.
    pub fn press_grab(&mut self, aiming: Duration, now: Uptime) {
        let is_overdue = self.is_overdue(aiming, self.paused_since.unwrap_or(now));
        self.pressed |=
            (!self.is_paused() || is_overdue) && (self.phase != Phase::Drop || now.since(self.since) >= MID_AIR_AFTER);
    }

    /// Whether a motor can run in this phase.
    pub fn may_move(&self) -> bool {
        matches!(self.phase, Phase::Aim | Phase::Drop | Phase::Grab | Phase::Lift { .. } | Phase::Carry)
    }

    pub fn is_paused(&self) -> bool {
        self.paused_since.is_some()
    }

    /// The time of a pause does not count toward the phase.
    pub fn resumed(self, now: Uptime) -> Self {
        let paused_for = self.paused_since.map_or(Duration::ZERO, |paused| now.since(paused.max(self.since)));
        let held_in_pauses = self.held_in_pauses + if self.grabbed_at.is_some() { paused_for } else { Duration::ZERO };
        Self { since: self.since + paused_for, paused_since: None, held_in_pauses, ..self }
    }

    /// Whether the aiming time has run out, and the claw has not dropped.
    pub fn is_overdue(&self, aiming: Duration, now: Uptime) -> bool {
        self.phase == Phase::Aim && !self.pressed && now.since(self.since) >= aiming
    }

    /// When the aiming clock began, while it runs.
    pub fn aiming_since(&self) -> Option<Uptime> {
        (self.phase == Phase::Aim).then_some(self.since)
    }

    /// Whether a prize that entered the chute at this time belongs to the game.
    pub fn owns_prize(&self, entered: Uptime) -> bool {
        self.grabbed_at.is_some_and(|grabbed| entered >= grabbed)
    }

    /// The claw opens, and goes home.
    pub fn tilt(&mut self, now: Uptime) {
        self.grip = Grip::steady(Volts::ZERO);
        if matches!(self.phase, Phase::Aim | Phase::Drop | Phase::Grab) {
            (self.phase, self.since) = (Phase::Lift { weaken_at: Duration::ZERO }, now);
        }
    }

    pub fn drive(&self, inputs: &Inputs, depth: Duration) -> Drive {
        // Steering takes the joystick as it is, with no filter to wait for.
        let steer = |home, away| match (inputs.raw(home), inputs.raw(away)) {
            (true, false) => Some(Way::Home),
            (false, true) => Some(Way::Away),
            _ => None,
        };
        let (motors, coil) = match self.phase {
            Phase::Decide | Phase::Commit { .. } | Phase::Release | Phase::Watch { .. } => ([None; 3], Volts::ZERO),
            Phase::Aim => ([steer(Input::Left, Input::Right), steer(Input::Forward, Input::Back), None], Volts::ZERO),
            Phase::Drop => ([None, None, Some(Way::Away)], Volts::ZERO),
            Phase::Grab => ([None; 3], self.grip.grab),
            Phase::Lift { weaken_at } => {
                let holding = weaken_at.is_zero() || depth > weaken_at;
                ([None, None, Some(Way::Home)], if holding { self.grip.lift } else { self.grip.carry })
            }
            Phase::Carry => ([Some(Way::Home); 3], self.grip.carry),
        };
        Drive::powered(if self.is_paused() { [None; 3] } else { motors }, coil)
    }
}

impl Cabinet {
    /// Moves the game on by one phase, if it is due. Returns the activity that follows, if it changed.
    pub(crate) fn advance_game(&mut self, mut game: Game) -> Option<Activity> {
        let now = self.clock.now();
        let settings = self.record.books.settings();
        let (axes, motion) = (&self.machine.axes, &settings.motion);
        let is_home = |axis: usize| axes[axis].is_at_end(Way::Home, &self.inputs, motion);
        game.phase = match game.phase {
            Phase::Decide => return self.start_game(game),
            Phase::Commit { mark } => (self.machine.is_powered(&mut self.clock, settings)
                && self.record.is_durable(mark))
            .then_some(Phase::Aim)?,
            Phase::Aim => {
                (game.pressed || self.clock.reached(game.since + secs(settings.game.seconds))).then_some(())?;
                // With the door open only the play button drops the claw, and the clock does not.
                (game.pressed || !self.inputs.is_on(Input::Door)).then_some(())?;
                self.write(Event::Drop);
                game.pressed = false;
                Phase::Drop
            }
            Phase::Drop => {
                let mid_air = game.pressed && settings.game.mid_air_grab;
                (mid_air || axes[Z].is_at_end(Way::Away, &self.inputs, motion)).then_some(())?;
                game.grabbed_at = Some(now);
                Phase::Grab
            }
            Phase::Grab => {
                let rest = 100_u64.saturating_sub(settings.grip.weaken_percent) as u32;
                let weaken_at = axes[Z].position() * rest / 100;
                self.clock.reached(game.since + ms(settings.grip.grab_ms)).then_some(Phase::Lift { weaken_at })?
            }
            Phase::Lift { weaken_at } => {
                if let Some(distance) = axes[Z].position().checked_sub(weaken_at).filter(|left| !left.is_zero()) {
                    axes[Z].wake_after(distance, &mut self.clock);
                }
                is_home(Z).then_some(Phase::Carry)?
            }
            Phase::Carry => (is_home(X) && is_home(Y) && self.clock.reached(game.since + SHORTEST_CARRY))
                .then_some(Phase::Release)?,
            Phase::Release => {
                self.clock.reached(game.since + RELEASE).then_some(Phase::Watch { released: game.since })?
            }
            Phase::Watch { released } => {
                // A prize that is passing the eye as the watch ends still belongs to this game.
                let ends = released + ms(settings.game.watch_ms);
                let passing = self.inputs.eye.blocked_since().is_some_and(|since| since <= ends);
                let verdict = self.inputs.eye.verdict_by(ms(settings.prize.max_ms));
                let ends = verdict.filter(|_| passing).map_or(ends, |verdict| verdict.max(ends));
                self.clock.reached(ends).then_some(())?;
                return Some(self.settle(None, self.inputs.eye.was_covered_since(released)));
            }
        };
        game.since = now;
        Some(Activity::Game(game))
    }

    /// Holds the game still while the door is open, and ends it if that lasts too long.
    pub(crate) fn pause_game(&mut self, mut game: Game) -> Activity {
        let since = *game.paused_since.get_or_insert(self.clock.now());
        if game.grabbed_at.is_some()
            && self.clock.reached(since + MAX_HOLD_IN_PAUSES.saturating_sub(game.held_in_pauses))
        {
            game.grip = Grip::steady(Volts::ZERO);
        }
        if !self.clock.reached(since + MAX_PAUSE) {
            return Activity::Game(game);
        }
        self.homed = false;
        // Once the claw has dropped, a refund would let a player undo a bad grab with a loose door.
        let interrupted = (game.phase == Phase::Aim).then_some(Interruption::Fault);
        self.settle(interrupted, self.inputs.eye.was_covered_since(since))
    }

    fn start_game(&mut self, game: Game) -> Option<Activity> {
        let decision = match game.test {
            Some(hold) => Ok(Decision::Test(hold)),
            None => {
                self.look_ahead();
                let late = self.clock.reached(game.since + DECIDE_WITHIN);
                self.lookahead.decision().or_else(|| late.then(|| Err("it did not answer within 50 ms".to_owned())))?
            }
        };
        let decision = decision.unwrap_or_else(|reason| {
            self.raise(Trouble::PolicyFailed, &reason);
            Decision::Fallback
        });
        let Some(start) = payout::start(self.books(), decision) else { return Some(Activity::Rest) };
        let grip = start.grip;
        self.write(Event::Start(Box::new(start)));
        self.tilt.forgive();
        Some(Activity::Game(Game { phase: Phase::Commit { mark: self.record.mark() }, grip, ..game }))
    }

    /// Cuts short whatever is moving.
    pub(crate) fn interrupt(&mut self, cause: Interruption) {
        self.activity = match std::mem::take(&mut self.activity) {
            Activity::Game(game) => {
                self.homed &= game.state() == State::Start;
                self.settle(Some(cause), false)
            }
            Activity::Homing(_) => Activity::Rest,
            Activity::Jog(jog) => self.end_jog(jog, Err("it was stopped by a fault".to_owned())),
            still => still,
        };
    }
}
