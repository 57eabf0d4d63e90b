//! The `physics` model: the whole core, in virtual time, on the twin, with a simulated player at the joystick.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use clawfleet_core::{Request, Service, payout};
use clawfleet_plugin::hardware::Device;
use clawfleet_protocol::event::{End, Event, Start};
use clawfleet_protocol::message::{Action, Command};
use clawfleet_protocol::money::Amount;
use clawfleet_protocol::settings::{Hold, Layer, MoneyInput, Payout, Settings};
use clawfleet_protocol::status::State;
use clawfleet_protocol::trouble::Trouble;
use clawfleet_replay::{Options, VirtualCabinet};
use clawfleet_runtime::PolicyClient;
use clawfleet_twin::{Counts, Layout, LearnedAim, Observer, Prediction, Skill, Spec, Twin};

use crate::purchases::{Payments, Purchases};
use crate::report::{Model, Report, Warning};
use crate::stats::firmest;
use crate::tally::Tally;

/// The highest value of `pricing.max_credits`.
const MAX_CREDITS: u64 = 9999;

/// A question for the model.
#[derive(Clone, Debug)]
pub struct Physics<'a> {
    pub settings: &'a Settings,
    pub twin: &'a Spec,
    pub player: Skill,
    /// Overrides what the settings say.
    pub prize_cost: Option<Amount>,
    pub purchases: Purchases,
}

/// One game, as the ledger and the twin saw it.
#[derive(Clone, Debug)]
pub struct Game {
    pub start: Start,
    pub end: End,
    pub grabbed: bool,
    /// What a learned player expected of it.
    pub prediction: Option<Prediction>,
    /// Everything that the ledger gained since the game before.
    pub events: Vec<Event>,
}

/// A cabinet on the twin, and a queue of players who pay when no credit is left.
#[derive(Debug)]
pub struct Arcade {
    cabinet: VirtualCabinet,
    twin: Observer,
    player: Skill,
    payments: Payments,
    /// How many payments have been sent as commands, each of which needs its own id.
    commands: u64,
    events: Rc<RefCell<Vec<Event>>>,
    called_attendant: bool,
}

impl Physics<'_> {
    /// `progress` is called after each game.
    pub fn run(&self, plays: u64, seed: u64, progress: &dyn Fn()) -> Result<Report, String> {
        let (mut arcade, mut tally) = (self.open(seed)?, Tally::new(plays));
        for _ in 0..plays {
            let game = arcade.play()?;
            tally.count(&game.start, &game.end, game.grabbed);
            tally.note_drift(&arcade.cabinet.cabinet().books().watch);
            progress();
        }
        tally.called_attendant = arcade.called_attendant;
        tally.target_unreachable = arcade.cabinet.cabinet().books().troubles.contains_key(&Trouble::TargetUnreachable);
        let bundles = self.purchases.describe(&self.settings.pricing);
        Ok(Report { bundles, ..tally.report(Model::Physics, self.settings, self.prize_cost) })
    }

    /// Warns if the learned player, given the firmest grip that the policy has, would hardly ever win. Where the report
    /// does not settle that, the learned player plays until it is settled.
    pub fn warn_if_unwinnable(&self, report: &mut Report, seed: u64) -> Result<(), String> {
        let (hold, games) = (firmest(self.settings), Warning::HOPELESS_ONE_IN);
        let was_firmest = hold == Hold::Strong || report.strong_plays == 0;
        if was_firmest && report.prizes > 1 && report.prizes * games > report.plays {
            return Ok(());
        }
        let is_the_trial = was_firmest && self.player == Skill::LEARNED && self.settings.payout.skill_hold().is_some();
        if !is_the_trial || report.plays < games {
            let mut settings = Settings { payout: skill(hold), ..self.settings.clone() };
            settings.guarantee.amount = Amount::ZERO;
            let (mut arcade, mut wins) =
                (Physics { settings: &settings, player: Skill::LEARNED, ..self.clone() }.open(seed)?, 0);
            for _ in 0..games {
                wins += u64::from(arcade.play()?.end.prizes > 0);
                if wins > 1 {
                    return Ok(());
                }
            }
        }
        report.warnings.insert(0, Warning::Unwinnable);
        Ok(())
    }

    /// Boots a new cabinet.
    pub fn open(&self, seed: u64) -> Result<Arcade, String> {
        if self.twin.cabinet.layout != Layout::Single {
            return Err("a forecast needs a cabinet with one claw; `clawfleet match` plays one with two".to_owned());
        }
        let mut spec = self.twin.clone();
        spec.cabinet.supply_volts = self.settings.grip.supply_volts.as_f64() as f32;
        let (twin, observer) = Twin::simulated(&spec, seed)?;
        observer.set_learned_aim(learned_aim(self.settings, firmest(self.settings)));
        let mut cabinet = boot(twin, self.settings.clone(), seed)?;
        let events = Rc::<RefCell<Vec<Event>>>::default();
        let ledger = Rc::clone(&events);
        cabinet.listen(move |_, event| ledger.borrow_mut().push(event.clone()));
        let payments = Payments::new(self.purchases.clone(), seed);
        Ok(Arcade {
            cabinet,
            twin: observer,
            player: self.player,
            payments,
            commands: 0,
            events,
            called_attendant: false,
        })
    }
}

/// Boots a new cabinet on one claw of a twin.
pub(crate) fn boot(twin: Twin, mut settings: Settings, seed: u64) -> Result<VirtualCabinet, String> {
    // One coin is one game, and what describes a real cabinet's wiring gives way to the twin's own.
    settings.money.coin1 = MoneyInput { value: settings.pricing.price, ..MoneyInput::default() };
    settings.cabinet.meter_unit = None;
    settings.pricing.max_credits = MAX_CREDITS;
    (settings.motion.x_reversed, settings.motion.y_reversed, settings.motion.z_reversed) = (false, false, false);
    let options = Options { file: Layer::difference(&settings, &Settings::default()), seed, ..Options::default() };
    VirtualCabinet::on(Device::adopt(twin)?, options, PolicyClient::in_process())
}

/// The aim of a learned player who expects this grip.
pub(crate) fn learned_aim(settings: &Settings, hold: Hold) -> LearnedAim {
    let grip = if hold == Hold::Strong { settings.grip.strong() } else { settings.grip.weak() };
    LearnedAim {
        volts: [grip.grab, grip.lift.min(grip.carry)].map(|volts| volts.as_f64() as f32),
        ..LearnedAim::default()
    }
}

pub(crate) fn clear_fault(cabinet: &mut VirtualCabinet, fault: Trouble) -> Result<(), String> {
    let clear = Request::Service { user: "lab".to_owned(), pin: None, action: Service::Clear(Some(fault)) };
    cabinet.request(clear).ok_or("the attendant got no answer")??;
    Ok(())
}

/// The policy that gives this grip in every game.
pub(crate) fn skill(hold: Hold) -> Payout {
    Payout { params: [("hold".to_owned(), serde_json::json!(hold))].into_iter().collect(), ..Payout::default() }
}

impl Arcade {
    pub(crate) fn set_learned_aim(&self, aim: LearnedAim) {
        self.twin.set_learned_aim(aim);
    }

    pub fn counts(&self) -> Counts {
        self.twin.counts()
    }

    /// The cabinet's time since it was switched on.
    pub fn elapsed(&self) -> Duration {
        Duration::from_nanos(self.cabinet.now().as_nanos())
    }

    pub fn play(&mut self) -> Result<Game, String> {
        self.wait_until_idle()?;
        if payout::next_funding(self.cabinet.cabinet().books()).is_none() {
            self.pay()?;
        }
        let (twin, grabs) = (self.twin.clone(), self.twin.counts().grabs);
        twin.play(self.player);
        self.cabinet.run_until(|cabinet| !twin.has_player() && !cabinet.cabinet().state().is_in_game());
        self.wait_until_idle()?;

        let events = self.events.take();
        let start = events.iter().find_map(|event| if let Event::Start(start) = event { Some(start) } else { None });
        let end = events.iter().find_map(|event| if let Event::End(end) = event { Some(end) } else { None });
        let (start, end) = start.zip(end).ok_or("the cabinet did not start a game that had been paid for")?;
        Ok(Game {
            start: (**start).clone(),
            end: end.clone(),
            grabbed: twin.counts().grabs > grabs,
            prediction: twin.prediction(),
            events,
        })
    }

    /// The price of one game is a coin. Any other amount is a phone payment, which the core prices in the same way.
    fn pay(&mut self) -> Result<(), String> {
        let (amount, pricing) = (self.payments.next_amount(), &self.cabinet.cabinet().books().settings().pricing);
        if amount == pricing.price {
            return self.cabinet.mock("pulse coin1 50 50");
        }
        self.commands += 1;
        let command = Command {
            id: format!("payment-{}", self.commands),
            epoch: None,
            author: "lab".to_owned(),
            reason: String::new(),
            action: Action::Pay { amount, currency: pricing.currency },
        };
        self.cabinet.request(Request::Command(Box::new(command))).ok_or("a payment got no answer")??;
        Ok(())
    }

    /// An attendant comes at once when called. Any other fault ends the forecast, as it would end the day's takings.
    fn wait_until_idle(&mut self) -> Result<(), String> {
        loop {
            self.cabinet.run_until(|cabinet| matches!(cabinet.cabinet().state(), State::Idle | State::Fault));
            let status = self.cabinet.status();
            let Some(&fault) = status.faults.first() else { return Ok(()) };
            if !matches!(fault, Trouble::CallAttendant | Trouble::PrizeLimit) {
                let detail = status.details.get(&fault).map_or("", String::as_str);
                return Err(format!("with these settings the simulator stops with the fault {fault}: {detail}"));
            }
            self.called_attendant = true;
            clear_fault(&mut self.cabinet, fault)?;
        }
    }
}
