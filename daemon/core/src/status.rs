//! What the cabinet shows: its status, the player's display, the lamp's mood, and whether it takes coins.

use clawfleet_protocol::status::{State, Status};
use clawfleet_protocol::trouble::Trouble;

use crate::cabinet::{Activity, Cabinet};
use crate::clock::secs;
use crate::machine::Mood;
use crate::payout::next_funding;

impl Cabinet {
    pub fn state(&self) -> State {
        match &self.activity {
            Activity::Stopped => State::Stopped,
            Activity::Game(game) => game.state(),
            Activity::Homing(_) => State::Homing,
            Activity::Settling(settling) if settling.is_game() => State::Watch,
            Activity::Settling(_) | Activity::Jog(_) => State::Service,
            Activity::Rest if self.is_closing_game() => State::Watch,
            Activity::Rest if self.is_draining() => State::Homing,
            Activity::Rest if self.has_fault() => State::Fault,
            Activity::Rest if self.desk.is_open() => State::Service,
            Activity::Rest if !self.homed => State::Homing,
            Activity::Rest if !self.cool => State::Cooling,
            Activity::Rest => State::Idle,
        }
    }

    pub fn status(&self) -> Status {
        let (durable, settings) = (self.durable_books(), self.settings());
        let troubles = if self.is_closing_game() { &durable.troubles } else { &self.books().troubles };
        let (faults, alerts) = troubles.keys().partition(|trouble| trouble.is_fault());
        let (mut totals, credit) = (durable.totals, durable.standing.credit);
        totals.rejected_pulses = self.books().totals.rejected_pulses.saturating_add(self.till.unrecorded_rejects());
        Status {
            state: self.state(),
            credits: credit.games(),
            balance: credit.balance,
            guarantee_paid: durable.standing.guarantee.paid,
            guarantee_at: durable.standing.guarantee.threshold,
            faults,
            alerts,
            details: troubles.iter().map(|(trouble, raised)| (*trouble, raised.detail.clone())).collect(),
            settings_version: durable.in_force.layers.version,
            totals,
            since_collection: totals.since(&durable.collected),
            currency: settings.pricing.currency,
            price: settings.pricing.price,
            policy: settings.payout.policy.clone(),
            coin_inhibit: self.inhibits_coins(),
            settings_waiting: self.changes.is_accepted(),
        }
    }

    /// A game is over, but not yet in the totals. Whoever sees the cabinet idle, or at fault, sees it there too.
    fn is_closing_game(&self) -> bool {
        self.books().game.is_none() && self.durable_books().game.is_some() && !self.has(Trouble::LedgerUnwritable)
    }

    pub(crate) fn inhibits_coins(&self) -> bool {
        if self.is_stopping() || self.is_draining() || self.has(Trouble::LedgerUnwritable) {
            return true;
        }
        let pricing = &self.settings().pricing;
        let full = self.books().standing.credit.games() >= pricing.max_credits;
        let closed = self.has_fault() || !self.homed || self.desk.is_open() || pricing.free_play || full;
        closed && !self.desk.takes_test_money()
    }

    pub(crate) fn mood(&self) -> Mood {
        match self.state() {
            State::Idle | State::Cooling if next_funding(self.durable_books()).is_some() => Mood::Lit,
            State::Idle => Mood::Attract,
            state if state.is_in_game() => Mood::Lit,
            _ => Mood::Dark,
        }
    }

    /// Four digits: credits on the left, and on the right the seconds to aim or the games to the guarantee.
    pub(crate) fn player_text(&mut self) -> String {
        if self.has(Trouble::Tilt) || self.tilt.is_warning(&mut self.clock) {
            return "tILt".to_owned();
        }
        if self.door.blocks_homing || self.is_game_paused() {
            return "door".to_owned();
        }
        let (standing, settings) = (&self.record.durable.standing, self.record.books.settings());
        let credits = standing.credit.games().min(99);
        if let Activity::Game(game) = &self.activity
            && let Some(since) = game.aiming_since()
        {
            let elapsed = self.clock.now().since(since).as_secs();
            self.clock.reached(since + secs(elapsed + 1));
            return format!("{credits:02}.{:02}", settings.game.seconds.saturating_sub(elapsed).min(99));
        }
        match (self.state(), standing.guarantee.remaining()) {
            (State::Fault, _) => self.fault_code().unwrap_or_default(),
            (State::Homing | State::Stopped, _) => "----".to_owned(),
            (State::Service, _) => "SErv".to_owned(),
            (State::Cooling, _) => "COOL".to_owned(),
            (State::Idle, _) if standing.guarantee.is_due() || settings.pricing.free_play => "FrEE".to_owned(),
            (State::Idle, Some(money)) => {
                format!("{credits:02}.{:02}", money.0.div_ceil(settings.pricing.price.0.max(1)).min(99))
            }
            _ => format!("{credits:02}  "),
        }
    }

    /// The first open fault, as `E 12`.
    pub(crate) fn fault_code(&self) -> Option<String> {
        let fault = self.faults().next()?;
        Some(format!("E {:02}", fault.number()))
    }
}
