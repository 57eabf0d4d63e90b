//! The door interlock: while the door is open, nothing moves unless a person at the cabinet asks.
//!
//! A person asks by pressing the play button, by moving the joystick to start a game or to aim, or through the service
//! functions. That holds for the one movement that was asked for. A door switch that has failed reads as open, so the
//! cabinet can still be played with one, and a fault says when it waits for somebody.

use std::time::Duration;

use clawfleet_plugin::hardware::Input;
use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::trouble::Trouble;

use crate::cabinet::{Activity, Cabinet};
use crate::clock::secs;

/// A technician who has finished gets this long to shut the door, before the wait for homing becomes a fault.
const FAULT_AFTER: Duration = secs(30);

#[derive(Debug, Default)]
pub struct Door {
    /// Somebody has asked for a movement since the door opened.
    is_asked: bool,
    /// The open door is all that keeps the cabinet from homing.
    pub blocks_homing: bool,
    /// When the door first held up the game or the homing that is still not done. A switch that flickers does not
    /// reset it.
    waiting_since: Option<Uptime>,
}

impl Cabinet {
    pub(crate) fn door_allows_movement(&self) -> bool {
        !self.inputs.is_on(Input::Door) || self.door.is_asked
    }

    pub(crate) fn is_game_paused(&self) -> bool {
        matches!(&self.activity, Activity::Game(game) if game.is_paused())
    }

    /// A person at the cabinet has asked for a movement.
    pub(crate) fn permit_movement(&mut self) {
        self.door.is_asked = self.inputs.is_on(Input::Door);
    }

    pub(crate) fn run_door(&mut self) {
        self.door.is_asked &= self.inputs.is_on(Input::Door);
        let (aiming, now) = (secs(self.settings().game.seconds), self.clock.now());
        let game = if let Activity::Game(game) = &self.activity { Some(*game) } else { None };
        // Nobody has asked for the drop that ends the aiming time.
        self.door.is_asked &= !game.is_some_and(|game| !game.is_paused() && game.is_overdue(aiming, now));
        let is_blocked = !self.door_allows_movement();
        if is_blocked {
            // It was asked for before the door opened, and must not start by surprise later.
            self.desk.errand = None;
        }
        let has_other_fault = self.faults().any(|fault| fault != Trouble::DoorBlocksHoming);
        let wants_homing = !self.homed && !self.desk.is_open() && !has_other_fault;
        self.door.blocks_homing = is_blocked && wants_homing && matches!(self.activity, Activity::Rest);
        if self.door.blocks_homing || (is_blocked && game.is_some()) {
            self.door.waiting_since.get_or_insert(now);
        } else if !wants_homing {
            self.door.waiting_since = None;
        }
        let since = self.door.waiting_since.filter(|_| self.door.blocks_homing);
        let is_fault =
            since.is_some_and(|since| self.has(Trouble::DoorBlocksHoming) || self.clock.reached(since + FAULT_AFTER));
        self.track(Trouble::DoorBlocksHoming, is_fault, || {
            "the door switch says open, so the claw does not go home and coins are refused".to_owned()
        });
    }

    /// Ends the permission once nothing that was asked for is left to do. Returns whether there was one to end.
    pub(crate) fn end_permission_at_rest(&mut self) -> bool {
        let is_done = matches!(self.activity, Activity::Rest) && !self.desk.has_pending_movement();
        is_done && std::mem::take(&mut self.door.is_asked)
    }
}
