//! The movements of one game: aim, drop, grab, lift, carry, release, and watch the chute.

use std::time::Duration;

use clawfleet_plugin::grip::{Grip, Volts};
use clawfleet_plugin::hardware::Input;
use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::event::{Event, Interruption};
use clawfleet_protocol::settings::Hold;
use clawfleet_protocol::status::State;

use super::axis::{Direction, X, Y, Z};
use super::mechanism::{Drive, Mechanism};
use crate::clock::{ms, secs};
use crate::context::Context;
use crate::inputs::Inputs;

/// The press that dropped the claw must not, by bouncing, also close it.
const MID_AIR_AFTER: Duration = ms(50);
/// The carry voltage is applied even when the claw is straight above the chute, so that no game is played with a
/// stronger grip than its entry says.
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
        written: u64,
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

/// What a game needs to have written in the books.
#[derive(Clone, Copy, Debug)]
pub enum GameEvent {
    /// The game waits for its grip and its start entry. A test game has its hold in `test`.
    WantsStart { test: Option<Hold>, asked_at: Uptime },
    /// `was_covered` says that the prize sensor could not see.
    Over { interrupted: Option<Interruption>, was_covered: bool },
}

#[derive(Debug)]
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

    /// Whether the aiming time has run out, and the claw has not dropped.
    pub fn is_overdue(&self, aiming: Duration, now: Uptime) -> bool {
        self.phase == Phase::Aim && !self.pressed && now.since(self.since) >= aiming
    }

    /// When the aiming clock began, while it runs.
    pub fn aiming_since(&self) -> Option<Uptime> {
        (self.phase == Phase::Aim).then_some(self.since)
    }

    /// When the claw closed, if it has.
    pub fn grabbed_at(&self) -> Option<Uptime> {
        self.grabbed_at
    }

    /// The claw opens, and goes home. A game that has not begun to move is left to the fault that the tilt raises.
    pub fn tilt(&mut self, now: Uptime) {
        if self.state() == State::Start {
            return;
        }
        self.grip = Grip::steady(Volts::ZERO);
        if matches!(self.phase, Phase::Aim | Phase::Drop | Phase::Grab) {
            (self.phase, self.since) = (Phase::Lift { weaken_at: Duration::ZERO }, now);
        }
    }

    pub fn drive(&self, inputs: &Inputs, depth: Duration) -> Drive {
        // Steering takes the joystick as it is, with no filter to wait for.
        let steer = |home, away| match (inputs.raw(home), inputs.raw(away)) {
            (true, false) => Some(Direction::Home),
            (false, true) => Some(Direction::Away),
            _ => None,
        };
        let (motors, coil) = match self.phase {
            Phase::Decide | Phase::Commit { .. } | Phase::Release | Phase::Watch { .. } => ([None; 3], Volts::ZERO),
            Phase::Aim => ([steer(Input::Left, Input::Right), steer(Input::Forward, Input::Back), None], Volts::ZERO),
            Phase::Drop => ([None, None, Some(Direction::Away)], Volts::ZERO),
            Phase::Grab => ([None; 3], self.grip.grab),
            Phase::Lift { weaken_at } => {
                let holding = weaken_at.is_zero() || depth > weaken_at;
                ([None, None, Some(Direction::Home)], if holding { self.grip.lift } else { self.grip.carry })
            }
            Phase::Carry => ([Some(Direction::Home); 3], self.grip.carry),
        };
        Drive::powered(if self.is_paused() { [None; 3] } else { motors }, coil)
    }

    /// The start entry has been written. The game goes on when the entry is durable.
    pub fn on_started(&mut self, cx: &Context, grip: Grip) {
        (self.phase, self.grip) = (Phase::Commit { written: cx.pending().written() }, grip);
    }

    /// Moves the game on by one phase, if the next one is due.
    pub fn advance(&mut self, cx: &mut Context, mechanism: &Mechanism) -> Option<GameEvent> {
        self.resume(cx.now());
        match self.phase {
            Phase::Decide => return Some(GameEvent::WantsStart { test: self.test, asked_at: self.since }),
            Phase::Watch { released } => return watch_chute(cx, released),
            _ => {}
        }
        let next = self.next_phase(cx, mechanism)?;
        match next {
            Phase::Drop => {
                cx.write(Event::Drop);
                self.pressed = false;
            }
            Phase::Grab => self.grabbed_at = Some(cx.now()),
            _ => {}
        }
        (self.phase, self.since) = (next, cx.now());
        None
    }

    /// Holds the game still while the door is open, and ends it if that lasts too long.
    pub fn pause(&mut self, cx: &Context) -> Option<GameEvent> {
        let since = *self.paused_since.get_or_insert(cx.now());
        let may_hold_for = MAX_HOLD_IN_PAUSES.saturating_sub(self.held_in_pauses);
        if self.grabbed_at.is_some() && cx.clock().reached(since + may_hold_for) {
            self.grip = Grip::steady(Volts::ZERO);
        }
        cx.clock().reached(since + MAX_PAUSE).then(|| GameEvent::Over {
            // Once the claw has dropped, a refund would let a player undo a bad grab by opening a loose door.
            interrupted: (self.phase == Phase::Aim).then_some(Interruption::Fault),
            was_covered: cx.inputs().prize_sensor().was_covered_since(since),
        })
    }

    /// The time of a pause does not count toward the phase.
    fn resume(&mut self, now: Uptime) {
        let paused_for = self.paused_since.take().map_or(Duration::ZERO, |paused| now.since(paused.max(self.since)));
        self.since = self.since + paused_for;
        if self.grabbed_at.is_some() {
            self.held_in_pauses += paused_for;
        }
    }

    fn next_phase(&self, cx: &Context, mechanism: &Mechanism) -> Option<Phase> {
        let (settings, axes) = (cx.settings(), mechanism.axes());
        let is_at_end = |axis: usize, direction| axes[axis].is_at_end(direction, cx.inputs(), &settings.motion);
        let is_home = |axis| is_at_end(axis, Direction::Home);
        let has_lasted = |duration| cx.clock().reached(self.since + duration);
        match self.phase {
            Phase::Decide | Phase::Watch { .. } => None,
            Phase::Commit { written } => {
                (mechanism.is_powered(cx) && cx.pending().is_durable(written)).then_some(Phase::Aim)
            }
            // With the door open, only the play button drops the claw. The end of the aiming time does not.
            Phase::Aim => (self.pressed
                || (has_lasted(secs(settings.game.seconds)) && !cx.inputs().is_on(Input::Door)))
            .then_some(Phase::Drop),
            Phase::Drop => {
                let is_mid_air_grab = self.pressed && settings.game.mid_air_grab;
                (is_mid_air_grab || is_at_end(Z, Direction::Away)).then_some(Phase::Grab)
            }
            Phase::Grab => {
                let rest_percent = 100_u64.saturating_sub(settings.grip.weaken_percent) as u32;
                let weaken_at = axes[Z].position() * rest_percent / 100;
                has_lasted(ms(settings.grip.grab_ms)).then_some(Phase::Lift { weaken_at })
            }
            Phase::Lift { weaken_at } => {
                if let Some(distance) = axes[Z].position().checked_sub(weaken_at).filter(|left| !left.is_zero()) {
                    axes[Z].wake_after(distance, cx.clock());
                }
                is_home(Z).then_some(Phase::Carry)
            }
            Phase::Carry => (is_home(X) && is_home(Y) && has_lasted(SHORTEST_CARRY)).then_some(Phase::Release),
            Phase::Release => has_lasted(RELEASE).then_some(Phase::Watch { released: self.since }),
        }
    }
}

/// Ends the game when a prize has had time to fall. One that is passing the sensor then still belongs to this game.
fn watch_chute(cx: &Context, released: Uptime) -> Option<GameEvent> {
    let (settings, sensor) = (cx.settings(), cx.inputs().prize_sensor());
    let ends = released + ms(settings.game.watch_ms);
    let is_passing = sensor.blocked_since().is_some_and(|since| since <= ends);
    let verdict = sensor.verdict_by(ms(settings.prize.max_ms)).filter(|_| is_passing);
    let is_over = cx.clock().reached(verdict.map_or(ends, |verdict| verdict.max(ends)));
    is_over.then(|| GameEvent::Over { interrupted: None, was_covered: sensor.was_covered_since(released) })
}
