//! The cabinet's lasting state, as a fold over its ledger.
//!
//! [`Books::apply`] is the only way that it changes, so running, recovering and auditing cannot disagree. It takes
//! any event in any state without a panic: after a gap in the ledger, events arrive that make no sense.
//!
//! - `credit`: the games and the part credit that the player holds.
//! - `guarantee`: progress toward a guaranteed prize.
//! - `totals`: the lifetime counters.
//! - `watch`: the counts behind the alerts and limits on payout.
//! - `board`: credit on its way to an original board, in monitor mode.
//! - `commands`: the commands that have been handled. `keys`: whom the cabinet trusts.
//! - `inheritance`: what a new SD card takes over.
//! - `upkeep`: the program and the broker that the office has ordered.
//! - `unknown`: keeping what a newer version has written.

mod board;
mod commands;
mod inheritance;
mod keys;
mod unknown;
mod upkeep;
mod watch;

use std::collections::BTreeMap;

pub use crate::balances::credit::Credit;
pub use crate::balances::guarantee::Guarantee;
pub use crate::balances::inheritance::{Inheritance, Standing};
pub use crate::balances::totals::Totals;
use crate::balances::totals::count;
use crate::mode::Mode;
pub use board::Board;
use clawfleet_plugin::policy::{Context, Outcome};
pub use commands::{Commands, Seen};
pub use inheritance::HeldState;
pub use keys::Keys;
use serde::{Deserialize, Serialize};
pub use unknown::UnknownFields;
pub use upkeep::{BrokerOrder, GivenBroker, InstallOrder, Upkeep};
pub use watch::PayoutWatch;

use crate::bytes::PolicyState;
use crate::command::Action;
use crate::event::{Basis, Draw, End, Event, Funding, InForce, Interruption, Meter, MoneyClass, PrizeSource, Start};
use crate::is_default;
use crate::money::Amount;
use crate::settings::Settings;
use crate::trouble::Trouble;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, remote = "Self")]
pub struct Books {
    /// The id of the cabinet that these books belong to. It is empty until a version after 0.1.0 has run.
    #[serde(skip_serializing_if = "is_default")]
    pub cabinet: String,
    pub in_force: InForce,
    pub standing: Standing,
    #[serde(skip_serializing_if = "is_default")]
    pub board: Board,
    pub totals: Totals,
    /// The totals at the last collection.
    pub collected: Totals,
    /// Lifetime takings, cash and cashless, by currency code. `totals` counts on through a change of currency, as a
    /// mechanical meter would; this keeps them apart.
    pub takings: BTreeMap<String, Amount>,
    /// Pulses that ever gave credit.
    pub coins: u64,
    pub game: Option<OpenGame>,
    pub troubles: BTreeMap<Trouble, Raised>,
    pub watch: PayoutWatch,
    /// `totals.plays` when a game was last refunded for a power cut after its drop.
    pub refunded_at_play: Option<u64>,
    pub coin_clicks_owed: u64,
    pub prize_clicks_owed: u64,
    /// The coil's heat at the end of the last game, in milliseconds at 48 V.
    pub heat_ms: u64,
    pub door_open: bool,
    /// Entries may once have been lost. Clearing the alert does not make the totals whole, so this stays.
    pub has_gap: bool,
    pub commands: Commands,
    #[serde(skip_serializing_if = "is_default")]
    pub keys: Keys,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held_state: Option<HeldState>,
    /// Wrong PINs since the last right one.
    #[serde(skip_serializing_if = "is_default")]
    pub wrong_pins: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub upkeep: Upkeep,
    #[serde(skip)]
    pub unknown: UnknownFields,
}

/// A game that has started and not ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OpenGame {
    pub start: Start,
    /// What the policy was told, if it answered.
    pub context: Option<Context>,
    pub dropped: bool,
    pub tilted: bool,
    pub prizes: u32,
}

impl OpenGame {
    /// What the policy is told when the game is settled.
    pub fn outcome(&self) -> Outcome {
        Outcome {
            paid: self.start.paid.0,
            prizes: self.prizes,
            strong: self.start.strong,
            guaranteed: self.start.basis == Basis::Guarantee,
            free: !self.start.funding.takes_credit(),
            booked: false,
        }
    }
}

/// A fault or alert that is open.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Raised {
    pub detail: String,
    /// `totals.plays` when it was last raised.
    pub at_play: u64,
}

impl Books {
    pub fn settings(&self) -> &Settings {
        &self.in_force.settings
    }

    pub fn is_monitor(&self) -> bool {
        self.in_force.mode == Mode::Monitor
    }

    /// The credit that the daemon holds for the player. In monitor mode, that is what has yet to reach the board.
    pub fn credit(&self) -> Credit {
        let Board { phone_balance, owed, pulsing, .. } = self.board;
        match self.in_force.mode {
            Mode::Controller => self.standing.credit,
            Mode::Monitor => {
                Credit { remote: owed.saturating_add(pulsing), balance: phone_balance, ..Credit::default() }
            }
        }
    }

    /// The totals since the last collection.
    pub fn since_collection(&self) -> Totals {
        self.totals.since(&self.collected)
    }

    /// What the policy is told about the next game.
    pub fn context(&self, draw: Draw) -> Context {
        let settings = self.settings();
        Context {
            seed: draw.seed.to_u64(),
            unix_time: draw.unix_time,
            plays: self.totals.plays,
            prizes: self.totals.prizes,
            price: settings.pricing.price.0,
            streak: draw.streak,
            strong: settings.grip.strong(),
            weak: settings.grip.weak(),
        }
    }

    pub fn apply(&mut self, event: &Event) {
        self.commands.note(event);
        self.upkeep.note(event);
        self.unknown.forget_replaced(event);
        match event {
            Event::Settings(change) => self.change_settings(&change.in_force),
            Event::Money { amount, class: MoneyClass::Test, .. } => self.totals.test += *amount,
            Event::Money { amount, currency, class, purchase, clicks, payment, .. } => {
                *(if *class == MoneyClass::Cash { &mut self.totals.cash } else { &mut self.totals.cashless }) +=
                    *amount;
                *self.takings.entry(currency.code().to_owned()).or_default() += *amount;
                match (self.in_force.mode, payment) {
                    (Mode::Controller, _) => self.standing.credit.pay(*amount, purchase),
                    (Mode::Monitor, None) => self.board.take_pulse(*amount, purchase),
                    (Mode::Monitor, Some(payment)) => self.board.take_payment(&payment.id, *amount, purchase),
                }
                count(&mut self.totals.bonus_credits, purchase.bonus);
                count(&mut self.coins, u64::from(payment.is_none()));
                count(&mut self.coin_clicks_owed, *clicks);
            }
            Event::Exchange(purchase) => {
                self.standing.credit.pay(Amount::ZERO, purchase);
                count(&mut self.totals.bonus_credits, purchase.bonus);
            }
            Event::Rejected { count: pulses, .. } => count(&mut self.totals.rejected_pulses, *pulses),
            Event::Credit { id, plays, .. } => {
                match self.in_force.mode {
                    Mode::Controller => self.standing.credit.give(Funding::Remote, *plays, Amount::ZERO),
                    Mode::Monitor => self.board.owe(id, *plays),
                }
                count(&mut self.totals.remote_credits, *plays);
            }
            Event::Games { count: games, derived } => {
                self.board.uncounted = 0;
                count(&mut self.totals.plays, *games);
                count(&mut self.totals.derived_plays, if *derived { *games } else { 0 });
            }
            Event::PulsesBegin { games } => self.board.begin_pulses(*games),
            Event::PulsesEnd { sent, in_doubt } => self.board.end_pulses(*sent, *in_doubt),
            Event::Unobserved | Event::Observing => {}
            Event::Start(start) => self.start_game(start),
            Event::Drop => self.game.iter_mut().for_each(|game| game.dropped = true),
            Event::Prize { source, policy_state, clicks, in_hour, .. } => {
                self.watch.prizes_in_hour = *in_hour;
                self.count_prize(*source, policy_state.as_ref());
                count(&mut self.prize_clicks_owed, *clicks);
            }
            Event::Tilt { lockout } => self.game.iter_mut().for_each(|game| game.tilted |= lockout),
            Event::End(end) => self.end_game(end),
            Event::GuaranteeReset { .. } => self.restart_guarantee(),
            Event::WriteOff { .. } => {
                self.standing.credit = Credit::default();
                self.board.write_off();
                self.offer_guarantee();
            }
            Event::Restore { inheritance, .. } => self.inherit(inheritance),
            Event::Keys { keys } => self.keys = Keys { configured: keys.clone(), given: None },
            Event::Command { action: Action::Trust { keys }, .. } => self.keys.given = Some(keys.clone()),
            Event::Command { .. } | Event::Cancelled { .. } => {}
            Event::Update(_) | Event::Broker { .. } | Event::RemoteMovement { .. } | Event::GripTest(_) => {}
            Event::Collection { .. } => self.collected = self.totals,
            Event::Meter { meter: Meter::Coin } => self.coin_clicks_owed = self.coin_clicks_owed.saturating_sub(1),
            Event::Meter { meter: Meter::Prize } => self.prize_clicks_owed = self.prize_clicks_owed.saturating_sub(1),
            Event::Door { open } => self.door_open = *open,
            Event::Fault { name, detail } | Event::Alert { name, detail } => self.raise(*name, detail),
            Event::Gap { reason, .. } => {
                self.has_gap = true;
                self.raise(Trouble::LedgerGap, reason);
            }
            Event::Repair { detail } => self.raise(Trouble::LedgerRepaired, detail),
            Event::Cleared { name, .. } => self.clear(*name),
            Event::Pin { wrong_in_a_row } => self.wrong_pins = *wrong_in_a_row,
            Event::Boot { cabinet, .. } if !cabinet.is_empty() => self.cabinet.clone_from(cabinet),
            Event::Epoch { .. } | Event::Boot { .. } | Event::Stop | Event::Service { .. } => {}
        }
        if self.is_monitor() && !self.standing.credit.is_empty() {
            self.board.take_credit(std::mem::take(&mut self.standing.credit));
        }
    }

    fn change_settings(&mut self, new: &InForce) {
        let old = &self.in_force;
        if new.settings.payout.policy != old.settings.payout.policy {
            self.standing.policy_state = PolicyState::default();
        }
        let is_its_policy = |held: &HeldState| held.policy == new.settings.payout.policy;
        if let Some(held) =
            self.held_state.take_if(|held| is_its_policy(held) || new.layers.version > 0).filter(is_its_policy)
        {
            self.standing.policy_state = held.state;
        }
        if target_ppm(new) != target_ppm(old) {
            self.watch.drift = 0;
        }
        let (before, after) = (&old.settings.pricing, &new.settings.pricing);
        if (before.price, &before.bundles) != (after.price, &after.bundles) {
            self.standing.credit.close_run();
        }
        if before.currency != after.currency {
            self.board.balance = Amount::ZERO;
        }
        if new.mode == Mode::Controller {
            // The original board has been taken out, so the player gets here what was still owed to it.
            let Board { phone_balance, owed, .. } = std::mem::take(&mut self.board);
            self.standing.credit.give(Funding::Remote, owed, Amount::ZERO);
            self.standing.credit.balance += phone_balance;
        }
        self.in_force = new.clone();
        self.offer_guarantee();
    }

    fn start_game(&mut self, start: &Start) {
        if start.funding != Funding::Test {
            self.standing.credit.take(start.funding, start.paid);
        }
        let context = start.draw.map(|draw| self.context(draw));
        self.game = Some(OpenGame { start: start.clone(), context, dropped: false, tilted: false, prizes: 0 });
    }

    fn count_prize(&mut self, source: PrizeSource, policy_state: Option<&PolicyState>) {
        count(if source == PrizeSource::Test { &mut self.totals.test_prizes } else { &mut self.totals.prizes }, 1);
        match source {
            PrizeSource::Game => self.game.iter_mut().for_each(|game| game.prizes = game.prizes.saturating_add(1)),
            PrizeSource::Booked => {
                self.restart_guarantee();
                self.watch.book_prize(target_ppm(&self.in_force));
                if let Some(state) = policy_state {
                    self.standing.policy_state = state.clone();
                }
            }
            PrizeSource::Stray | PrizeSource::Test => {}
        }
    }

    fn end_game(&mut self, end: &End) {
        self.heat_ms = end.heat_ms;
        let Some(OpenGame { start, dropped, tilted, .. }) = self.game.take() else { return };
        if start.funding == Funding::Test {
            return count(&mut self.totals.test_plays, 1);
        }
        if !end.charged {
            self.standing.credit.give(start.funding, 1, start.paid);
        }
        if end.voided {
            count(&mut self.totals.voided_plays, 1);
            self.standing.kept_seed = start.draw.map(|draw| draw.seed).or(self.standing.kept_seed);
            if dropped && end.interrupted == Some(Interruption::Power) {
                self.refunded_at_play = Some(self.totals.plays);
            }
            return;
        }
        count(&mut self.totals.plays, 1);
        count(&mut self.totals.free_plays, u64::from(!end.charged));
        let reached_chute = !tilted && (end.interrupted.is_none() || end.prizes > 0);
        count(&mut self.totals.strong_plays, u64::from(start.strong && reached_chute));
        self.standing.kept_seed = None;
        if let Some(state) = &end.policy_state {
            self.standing.policy_state = state.clone();
        }
        self.watch.count_game(&start, end, target_ppm(&self.in_force));
        if end.prizes > 0 {
            self.restart_guarantee();
        } else if end.charged {
            self.standing.guarantee.add(start.paid);
        }
    }

    /// A player has begun on the guarantee by playing toward it, or by paying for games that are still to be played.
    fn offer_guarantee(&mut self) {
        let (amount, prepaid) = (self.settings().guarantee.amount, self.standing.credit.paid > 0);
        self.standing.guarantee.set_amount(amount, prepaid);
    }

    fn restart_guarantee(&mut self) {
        self.standing.guarantee = Guarantee { paid: Amount::ZERO, threshold: self.settings().guarantee.amount };
    }

    fn raise(&mut self, trouble: Trouble, detail: &str) {
        self.troubles.insert(trouble, Raised { detail: detail.to_owned(), at_play: self.totals.plays });
    }

    fn clear(&mut self, trouble: Trouble) {
        self.troubles.remove(&trouble);
        match trouble {
            Trouble::CallAttendant => self.watch.forgive(),
            Trouble::PrizeLimit => self.watch.prizes_in_hour = 0,
            Trouble::PayoutDrift => self.watch.drift = 0,
            _ => {}
        }
    }
}

fn target_ppm(in_force: &InForce) -> Option<u32> {
    in_force.policy.as_ref().and_then(|policy| policy.terms.target_ppm)
}
