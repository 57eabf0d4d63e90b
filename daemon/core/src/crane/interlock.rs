//! The interlock, which decides whether anything may move. Every movement asks [`Interlock::allows`] in every turn.
//!
//! While the door is open, nothing moves unless a person at the cabinet asks. A person asks by pressing the play
//! button, by moving the joystick to start a game or to aim, or through the service functions. The permission holds
//! for the one movement that was asked for. A door switch that has failed reads as open, so the cabinet can still be
//! played with one, and a fault says when the cabinet waits for somebody.

use std::time::Duration;

use clawfleet_plugin::hardware::{Input, Output};
use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::settings::Hold;
use clawfleet_protocol::trouble::Trouble;

use crate::clock::secs;
use crate::context::Context;
use crate::faults;
use crate::overview::Activity;

/// A technician who has finished gets this long to shut the door, before the wait for homing becomes a fault.
const FAULT_AFTER: Duration = secs(30);

/// What a movement is for.
#[derive(Clone, Copy, Debug)]
pub enum Purpose {
    Homing { is_in_service: bool },
    GameStart,
    GameMovement,
    Jog(Output),
}

/// A movement that a technician has asked for, and that may need homing first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PendingTest {
    SelfTest,
    TestGame(Hold),
    GripTest,
}

#[derive(Debug, Default)]
pub struct Interlock {
    /// Somebody has asked for a movement since the door opened.
    is_permitted: bool,
    pending_test: Option<PendingTest>,
    /// The open door is all that keeps the cabinet from homing.
    door_blocks_homing: bool,
    /// When the door first held up the game or the homing that is still not done. A switch that flickers does not
    /// reset this time.
    waiting_since: Option<Uptime>,
}

impl Interlock {
    pub fn allows(&self, cx: &Context, purpose: Purpose) -> bool {
        match purpose {
            _ if cx.is_monitor() => false,
            // In service mode somebody's hands may be inside, so the claw goes home only for a test.
            Purpose::Homing { is_in_service } => {
                !cx.has_fault() && self.door_allows(cx) && (!is_in_service || self.pending_test.is_some())
            }
            // A fault that lets a game finish does not let one begin.
            Purpose::GameStart => !cx.has_fault(),
            Purpose::GameMovement => self.door_allows(cx),
            Purpose::Jog(output) => !output.is_power() || self.door_allows(cx),
        }
    }

    /// A person at the cabinet has asked for a movement.
    pub fn permit(&mut self, cx: &Context) {
        self.is_permitted = cx.inputs().is_on(Input::Door);
    }

    /// Returns whether there was a permission to end.
    pub fn end_permission(&mut self) -> bool {
        std::mem::take(&mut self.is_permitted)
    }

    pub fn permit_test(&mut self, cx: &Context, test: PendingTest) {
        self.permit(cx);
        self.pending_test = Some(test);
    }

    pub fn has_pending_test(&self) -> bool {
        self.pending_test.is_some()
    }

    pub fn take_test(&mut self) -> Option<PendingTest> {
        self.pending_test.take()
    }

    pub fn door_blocks_homing(&self) -> bool {
        self.door_blocks_homing
    }

    /// Follows the door switch. `needs_homing` says that the claw is away from home, outside service mode.
    pub fn advance(&mut self, cx: &mut Context, activity: Activity, needs_homing: bool) {
        self.is_permitted &= cx.inputs().is_on(Input::Door);
        let is_blocked = !self.door_allows(cx);
        if is_blocked {
            // The test was asked for before the door opened, and must not start by surprise later.
            self.pending_test = None;
        }
        let wants_homing = needs_homing && cx.open_faults().all(|fault| fault == Trouble::DoorBlocksHoming);
        self.door_blocks_homing = is_blocked && wants_homing && activity == Activity::Rest;
        if self.door_blocks_homing || (is_blocked && matches!(activity, Activity::Game(_))) {
            self.waiting_since.get_or_insert(cx.now());
        } else if !wants_homing {
            self.waiting_since = None;
        }
        let since = self.waiting_since.filter(|_| self.door_blocks_homing);
        let is_fault =
            since.is_some_and(|since| cx.has(Trouble::DoorBlocksHoming) || cx.clock().reached(since + FAULT_AFTER));
        faults::track(cx, Trouble::DoorBlocksHoming, is_fault, || {
            "the door switch says open, so the claw does not go home and coins are refused".to_owned()
        });
    }

    fn door_allows(&self, cx: &Context) -> bool {
        !cx.inputs().is_on(Input::Door) || self.is_permitted
    }
}
