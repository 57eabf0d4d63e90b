//! What the parts are doing at one moment, and what follows from it: the state, the status and the coin inhibit.

use clawfleet_plugin::hardware::Input;
use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::event::TravelTimes;
use clawfleet_protocol::money::Amount;
use clawfleet_protocol::refusal::{Refusal, RefusalCode};
use clawfleet_protocol::status::{State, Status};
use clawfleet_protocol::trouble::Trouble;

use crate::context::Context;

/// What the crane has measured, for a game's end entry.
#[derive(Clone, Copy, Debug, Default)]
pub struct Measurements {
    /// The coil's heat, which the entry carries to the next boot.
    pub heat_ms: u64,
    pub travel_ms: TravelTimes,
}

/// What the cabinet is busy with. Only homing, a game and a jog power anything. A grip test counts as a jog.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    Rest,
    Homing,
    Game(State),
    Jog,
    /// The policy is being told of a game that has ended.
    SettlingGame,
    /// The policy is being told of a prize that was booked by hand.
    SettlingBooking,
    Stopped,
}

#[derive(Clone, Copy, Debug)]
pub struct Overview {
    pub activity: Activity,
    pub is_homed: bool,
    pub is_cool: bool,
    /// The open door is all that keeps the cabinet from homing.
    pub door_blocks_homing: bool,
    /// The open door has paused the game.
    pub is_paused: bool,
    /// When the aiming time began, while it runs.
    pub aiming_since: Option<Uptime>,
    /// Until when the display warns the player against shaking the cabinet.
    pub tilt_warning_until: Option<Uptime>,
    pub is_in_service: bool,
    pub takes_test_money: bool,
    /// A person at the cabinet has allowed the office to move it.
    pub is_remote_allowed: bool,
    pub is_draining: bool,
    pub is_stopping: bool,
}

impl Overview {
    pub fn state(&self, cx: &Context) -> State {
        match self.activity {
            Activity::Stopped => State::Stopped,
            Activity::Game(state) => state,
            Activity::Homing => State::Homing,
            Activity::SettlingGame => State::Watch,
            Activity::SettlingBooking | Activity::Jog => State::Service,
            Activity::Rest if is_committing_game(cx) => State::Watch,
            Activity::Rest if self.is_draining && !cx.is_monitor() => State::Homing,
            Activity::Rest if cx.has_fault() => State::Fault,
            Activity::Rest if self.is_in_service => State::Service,
            Activity::Rest if !self.is_homed => State::Homing,
            Activity::Rest if !self.is_cool => State::Cooling,
            Activity::Rest => State::Idle,
        }
    }

    /// `unrecorded_rejects` counts the rejected pulses that have no entry yet.
    pub fn status(&self, cx: &Context, unrecorded_rejects: u64, settings_waiting: bool) -> Status {
        let (durable, settings) = (cx.durable_books(), cx.settings());
        let troubles = if is_committing_game(cx) { &durable.troubles } else { &cx.books().troubles };
        let (faults, alerts) = troubles.keys().partition(|trouble| trouble.is_fault());
        let (mut totals, credit) = (durable.totals, durable.credit());
        totals.rejected_pulses = cx.books().totals.rejected_pulses.saturating_add(unrecorded_rejects);
        Status {
            mode: cx.setup().mode,
            state: self.state(cx),
            credits: credit.games(),
            balance: credit.balance,
            guarantee_paid: durable.standing.guarantee.paid,
            guarantee_at: if cx.is_monitor() { Amount::ZERO } else { durable.standing.guarantee.threshold },
            faults,
            alerts,
            details: troubles.iter().map(|(trouble, raised)| (*trouble, raised.detail.clone())).collect(),
            settings_version: durable.in_force.layers.version,
            totals,
            since_collection: totals.since(&durable.collected),
            currency: settings.pricing.currency,
            price: settings.pricing.price,
            policy: if cx.is_monitor() { String::new() } else { settings.payout.policy.clone() },
            coin_inhibit: self.inhibits_coins(cx),
            settings_waiting,
        }
    }

    /// In monitor mode the original board decides this.
    pub fn inhibits_coins(&self, cx: &Context) -> bool {
        if cx.is_monitor() {
            return cx.inputs().is_on(Input::BoardInhibit);
        }
        if self.is_stopping || self.is_draining || cx.has(Trouble::LedgerUnwritable) {
            return true;
        }
        let pricing = &cx.settings().pricing;
        let is_full = cx.books().standing.credit.games() >= pricing.max_credits;
        let is_closed = cx.has_fault() || !self.is_homed || self.is_in_service || pricing.free_play || is_full;
        is_closed && !self.takes_test_money
    }

    pub fn shows_tilt(&self, cx: &Context) -> bool {
        cx.has(Trouble::Tilt) || self.tilt_warning_until.is_some_and(|until| !cx.clock().reached(until))
    }

    /// The office cannot see whose hands are in the cabinet, so a command that leads to a movement checks this.
    pub fn require_nobody_inside(&self, cx: &Context) -> Result<(), Refusal> {
        if self.is_in_service {
            return Err(Refusal::new(
                RefusalCode::ServiceMode,
                "the cabinet is in service mode, so somebody may be working in it",
            ));
        }
        if cx.books().door_open {
            return Err(Refusal::new(
                RefusalCode::DoorOpen,
                "the door is open, so somebody may be working in the cabinet",
            ));
        }
        Ok(())
    }

    pub fn require_rest(&self, cx: &Context) -> Result<(), Refusal> {
        match self.activity {
            Activity::Rest => cx.require_ledger(),
            Activity::Homing => {
                Err(Refusal::new(RefusalCode::Busy, "the cabinet is homing; try again when it has finished"))
            }
            Activity::Jog => {
                Err(Refusal::new(RefusalCode::Busy, "an output is being jogged; try again when it has stopped"))
            }
            _ => Err(Refusal::new(RefusalCode::Busy, "a game is under way; try again when it has ended")),
        }
    }
}

/// Whether a game has ended, but its last entry is not yet durable. The state stays `watch` until then, so that a
/// reader who sees the cabinet idle, or at fault, also finds that game in the totals.
fn is_committing_game(cx: &Context) -> bool {
    cx.books().game.is_none() && cx.durable_books().game.is_some() && !cx.has(Trouble::LedgerUnwritable)
}
