//! Wear, from the real core on the mock to the real hub's alert. All of the wear here is simulated.
//!
//! `CLAWFLEET_WEAR_RUNS` and `CLAWFLEET_WEAR_YEARS` ask for the counts of docs/technician/wear.md.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use clawfleet_hub::Role;
use clawfleet_hub::accounting::stock::EditStock;
use clawfleet_hub::alerts::wear::{GetWear, MarkServiced, Part, WearState};
use clawfleet_hub::alerts::{Alert, ListAlerts};
use clawfleet_hub::management::cabinets::EditCabinet;
use clawfleet_hub::management::sites::AddSite;
use clawfleet_protocol::bytes::Hex;
use clawfleet_protocol::entry::{Entry, EntryHash, Envelope, Stamp};
use clawfleet_protocol::event::Event;
use clawfleet_protocol::settings::Layer;
use clawfleet_protocol::status::State;
use clawfleet_protocol::topic::Channel;
use clawfleet_replay::{Options, VirtualCabinet};
use clawfleet_runtime::PolicyClient;
use clawfleet_tests::{number, share_out};
use serde_json::{Value, json};

use crate::fleet::Fleet;

on_both!(a_dragging_motor_is_named_with_its_chart_until_it_runs_well_again);

/// A regular player's win rate in the simulator's default pile, by the volts. docs/operator/lab.md has its method.
const HIT_RATES: [(f64, f64); 5] = [(9.0, 0.003), (12.0, 0.03), (15.0, 0.31), (20.0, 0.33), (27.0, 0.56)];
const GAMES_A_DAY: u64 = 100;
/// The cabinet sends its entries, and the hub runs its duties, after this many games.
const GAMES_A_BATCH: u64 = 25;

/// A cabinet whose players, pile and mechanism vary as on a route, and its hub.
struct Route {
    fleet: Fleet,
    cabinet: VirtualCabinet,
    events: Rc<RefCell<Vec<Event>>>,
    last: (u64, EntryHash),
    dice: fastrand::Rng,
    games: u64,
    /// The share of its speed or its force that each part has left.
    left: [f64; 4],
    /// These multiply the hit rate: how easy the prize is, how good today's players are, and how good this one is.
    prize: f64,
    day: f64,
    player: f64,
    /// The share of games in which the player drives to a far switch.
    far_share: f64,
    is_synced: bool,
}

impl Route {
    fn new(database: Option<String>, seed: u64, payout: Value) -> Self {
        let settings = json!({"pricing": {"free_play": true}, "prize": {"miss_limit": 40}, "payout": payout});
        let (file, hardware) = (Layer::from_json(&settings).unwrap(), json!({"travel_ms": 1000}));
        let options = Options { file, hardware, seed, ..Options::default() };
        let mut cabinet = VirtualCabinet::new(options, PolicyClient::in_process()).unwrap();
        let events = Rc::new(RefCell::new(vec![Event::Epoch { parent: None, reason: "new".to_owned() }]));
        let heard = events.clone();
        cabinet.listen(move |_, event| heard.borrow_mut().push(event.clone()));
        // The first boot came before the listener, so its settings are written again.
        [39, 40].iter().for_each(|limit| cabinet.set("prize.miss_limit", &json!(limit)).unwrap());
        let (fleet, mut dice) = (Fleet::new(database, &[]), fastrand::Rng::with_seed(seed));
        let (prize, far_share) = (0.7 + 0.5 * dice.f64(), 0.05 + 0.15 * dice.f64());
        let (last, left) = ((0, EntryHash::ZERO), [1.0; 4]);
        let mut route = Self {
            fleet,
            cabinet,
            events,
            last,
            dice,
            games: 0,
            left,
            prize,
            day: 1.0,
            player: 1.0,
            far_share,
            is_synced: true,
        };
        route.send();
        route
    }

    /// Even seeds give a strong grip for one prize in ten games, and odd ones give it in every game.
    fn seeded(seed: u64) -> Self {
        let payouts =
            [json!({"policy": "feedback", "games": 10, "wins": 1}), json!({"policy": "skill", "hold": "strong"})];
        Self::new(None, seed, payouts[seed as usize % 2].clone())
    }

    fn around(&mut self, spread: f64) -> f64 {
        1.0 + spread * (2.0 * self.dice.f64() - 1.0)
    }

    fn set_drag(&mut self, week: f64) {
        let morning = if self.games % GAMES_A_DAY < 10 { 1.1 } else { 1.0 };
        // The hoist's way grows as the week's pile runs down, and it depends on what the claw lands on.
        let seconds = [2.2, 1.7, 2.0 * (0.7 + 0.3 * week) * (1.0 - 0.2 * self.dice.f64())];
        let drag = [0, 1, 2].map(|motor| {
            let snag = if self.dice.f64() < 0.02 { 1.5 } else { 1.0 };
            100.0 * (1.0 - self.left[motor] / (seconds[motor] * morning * snag * self.around(0.04))).clamp(0.0, 1.0)
        });
        self.cabinet.mock(&format!("mock drag = {drag:?}")).unwrap();
    }

    fn hit_rate(&self) -> f64 {
        let volts =
            self.cabinet.cabinet().books().game.as_ref().unwrap().start.grip.carry.as_f64() * self.left[3].sqrt();
        let pair = HIT_RATES.windows(2).find(|pair| volts < pair[1].0).unwrap_or(&HIT_RATES[3..]);
        let share = ((volts - pair[0].0) / (pair[1].0 - pair[0].0)).clamp(0.0, 1.0);
        pair[0].1 + share * (pair[1].1 - pair[0].1)
    }

    /// Plays one game. Returns `false` if the cabinet has a fault.
    fn play(&mut self) -> bool {
        let week = (self.games % (7 * GAMES_A_DAY)) as f64 / (7 * GAMES_A_DAY) as f64;
        if self.games.is_multiple_of(GAMES_A_DAY) {
            self.day = self.around(0.15);
        }
        if self.dice.f64() < 0.3 {
            // A novice, a regular player or an expert steps up.
            self.player = [0.64, 1.0, 1.3][self.dice.usize(..3)];
        }
        self.set_drag(week);
        self.cabinet.run_until(|it| matches!(it.cabinet().state(), State::Idle | State::Fault));
        if self.cabinet.cabinet().state() == State::Fault {
            return false;
        }
        self.cabinet.mock("pulse right 20 100").unwrap();
        let chance = self.hit_rate() * self.prize * self.day * self.player * (1.1 - 0.2 * week);
        let rule = if self.dice.f64() < chance { "always" } else { "never" };
        self.cabinet.mock(&format!("mock prize = {rule:?}")).unwrap();
        for control in ["right", "back"] {
            let millis = if self.dice.f64() < self.far_share { 9000 } else { self.dice.u64(300..1400) };
            self.cabinet.mock(&format!("pulse {control} {millis} 20")).unwrap();
        }
        self.cabinet.mock("pulse grab 30 30").unwrap();
        self.cabinet.run_until(|it| !it.cabinet().state().is_in_game());
        self.games += 1;
        if self.games.is_multiple_of(GAMES_A_BATCH) {
            self.send();
        }
        true
    }

    fn send(&mut self) {
        self.cabinet.wait(Duration::from_secs(1));
        self.fleet.jump(Duration::from_secs(86_400 * GAMES_A_BATCH / GAMES_A_DAY));
        let (epoch, stamp) = (Hex::digest("wear"), Stamp { synced: self.is_synced, ..self.fleet.now() });
        let lines = self.events.take().into_iter().map(|event| {
            let entry = Entry::seal(Envelope::new(epoch, self.last.0 + 1, 1, self.last.1, stamp), &event).unwrap();
            self.last = (entry.seq(), entry.position().hash);
            entry.line().to_owned()
        });
        let batch = format!(r#"{{"epoch":"{epoch}","entries":[{}]}}"#, Vec::from_iter(lines).join(","));
        self.fleet.inject("a", Channel::Ledger, batch.as_bytes());
        self.fleet.settle();
    }

    fn play_games(&mut self, games: u64) {
        (0..games).for_each(|_| assert!(self.play(), "{:?}", self.cabinet.status().details));
    }

    /// The open alerts about wear, or with `all` every one that there has been.
    fn alerts(&self, all: bool) -> Vec<Alert> {
        self.fleet.ok::<ListAlerts>(json!({"kind": "service_soon", "all": all}))
    }

    fn worn(&mut self) -> Vec<String> {
        self.fleet.pass(70);
        self.alerts(false).into_iter().map(|alert| alert.subject).collect()
    }

    fn states(&self) -> Vec<WearState> {
        self.fleet.ok::<GetWear>(json!({"cabinet": "a"})).iter().map(|part| part.state).collect()
    }
}

/// A route on which the gantry is timed in every game, so that few games are enough.
fn quick(database: Option<String>) -> Route {
    Route { far_share: 1.0, prize: 1.2, ..Route::new(database, 1, json!({"policy": "skill", "hold": "strong"})) }
}

fn a_dragging_motor_is_named_with_its_chart_until_it_runs_well_again(database: Option<String>) {
    use WearState::{Learning, Normal, ServiceSoon};
    let mut route = quick(database);
    route.play_games(50);
    route.left[1] = 0.6;
    route.play_games(50);
    assert_eq!(
        (route.worn(), route.states()),
        (vec!["motor_y".to_owned()], vec![Normal, ServiceSoon, Normal, Learning])
    );
    let alert = route.alerts(false).remove(0);
    assert!(alert.detail.starts_with("service the front-back motor soon: a run takes 2"), "{}", alert.detail);
    assert_eq!(alert.link.unwrap(), "/cabinets/a/wear#motor_y");
    let points = route.fleet.ok::<GetWear>(json!({"cabinet": "a"})).remove(1).points;
    assert!(points[0].percent < 110 && points.last().unwrap().percent > 150, "{points:?}");

    // Neither a restart of the hub nor another speed hides it.
    route.fleet.restart_hub();
    route.cabinet.set("motion.y_speed", &json!(90)).unwrap();
    route.play_games(50);
    assert_eq!(route.worn(), ["motor_y"]);
    route.cabinet.set("motion.y_speed", &json!(100)).unwrap();
    route.left[1] = 1.0;
    route.play_games(50);
    assert_eq!((route.worn().len(), route.alerts(true).len()), (0, 1));
}

#[test]
fn a_part_that_is_marked_as_serviced_is_learned_again_and_only_by_its_own_site() {
    let mut route = quick(None);
    ["Mall", "Pier"].iter().for_each(|name| _ = route.fleet.ok::<AddSite>(json!({"name": name})));
    route.fleet.ok::<EditCabinet>(json!({"cabinet": "a", "site": "Mall"}));
    route.play_games(50);
    route.left[0] = 0.6;
    route.play_games(50);
    assert_eq!(route.worn(), ["motor_x"]);
    // A motor's alert is open at the new site as soon as the hub looks.
    route.fleet.ok::<EditCabinet>(json!({"cabinet": "a", "site": "Pier"}));
    route.fleet.pass(6);
    assert_eq!(route.alerts(false)[0].site.as_deref(), Some("Pier"));
    let (request, stranger) = (json!({"cabinet": "a", "part": "motor_x"}), route.fleet.limited(Role::Manager, "Mall"));
    assert!(route.fleet.ask::<MarkServiced>(&stranger, request.clone()).is_err());
    assert!(route.fleet.ask::<GetWear>(&stranger, json!({"cabinet": "a"})).is_err());
    // The new motor is a slower model, and that is its usual time from now on.
    (0..2).for_each(|_| route.fleet.ok::<MarkServiced>(request.clone()));
    assert_eq!((route.worn().len(), route.states()[0]), (0, WearState::Learning));
    route.play_games(50);
    assert_eq!((route.worn().len(), route.states()[0]), (0, WearState::Normal));
}

#[test]
fn unread_games_from_before_a_service_do_not_become_the_usual_level_when_the_clock_is_not_synced() {
    let mut route = Route { is_synced: false, ..quick(None) };
    route.left[0] = 0.6;
    route.play_games(20);
    route.send();
    route.fleet.pass(1);
    route.fleet.ok::<MarkServiced>(json!({"cabinet": "a", "part": "motor_x"}));
    route.left[0] = 1.0;
    route.play_games(55);
    let level = route.fleet.ok::<GetWear>(json!({"cabinet": "a"}))[0].last.unwrap();
    assert!(level.usual < 2500, "{level:?}");
}

#[test]
fn a_change_of_speed_voltage_or_prize_raises_no_alert_but_the_same_fall_without_one_does() {
    let mut route = quick(None);
    let judged = |route: &mut Route, games: u64| {
        route.play_games(games);
        (route.worn(), route.states()[3])
    };
    assert_eq!(judged(&mut route, 1550), (vec![], WearState::Normal));
    // Each of these would be wear, if it were not a setting.
    let changes = [("motion.x_speed", 70), ("motion.z_speed", 55), ("grip.strong_volts", 17)];
    changes.iter().for_each(|(key, value)| route.cabinet.set(key, &json!(value)).unwrap());
    assert_eq!(judged(&mut route, 550).0, [""; 0]);
    changes.iter().zip([100, 100, 35]).for_each(|((key, _), value)| route.cabinet.set(key, &json!(value)).unwrap());

    // The prize becomes harder. The hub cannot tell that from wear, until it is told.
    route.prize = 0.6;
    assert_eq!(judged(&mut route, 500), (vec!["coil".to_owned()], WearState::ServiceSoon));
    route.fleet.ok::<EditStock>(json!({"cabinet": "a", "prize": "Heavy bears"}));
    assert_eq!(judged(&mut route, 100), (vec![], WearState::Learning));
    assert_eq!(route.alerts(true).len(), 1);
}

/// The part loses its speed or its force in a straight line. Returns the games from the alert to the fault.
fn lead(seed: u64, part: Part) -> Option<u64> {
    let mut route = Route::seeded(seed);
    let (begins, life, mut alerted_at) = (route.dice.u64(1500..2500), route.dice.u64(3000..9000), None);
    while route.play() {
        route.left[part as usize] = (1.0 - route.games.saturating_sub(begins) as f64 / life as f64).max(0.0);
        let is_named = |alerts: Vec<Alert>| alerts.iter().any(|alert| alert.subject == part.name());
        if alerted_at.is_none() && route.games.is_multiple_of(GAMES_A_BATCH) && is_named(route.alerts(false)) {
            alerted_at = Some(route.games);
        }
    }
    // An alert from before the wear began is a false one.
    alerted_at.filter(|at| *at > begins).map(|at| route.games - at)
}

#[test]
fn the_alert_comes_at_least_100_games_before_the_fault() {
    let runs = number("CLAWFLEET_WEAR_RUNS").unwrap_or(1);
    let counts = share_out(runs, 2, |seeds, counts| {
        for seed in seeds {
            // Half of the runs are of the coil, which is the harder to judge.
            let part = [Part::MotorX, Part::Coil, Part::MotorY, Part::Coil, Part::MotorZ, Part::Coil]
                [(*seed / 2 % 6) as usize];
            let lead = lead(*seed, part);
            println!("seed {seed}, {}: {lead:?}", part.name());
            *counts
                .entry(format!("{} {}", part.name(), if lead >= Some(100) { "in time" } else { "late" }))
                .or_default() += 1;
        }
    });
    println!("{counts:?}");
    let late: u64 = counts.iter().filter(|(what, _)| what.ends_with("late")).map(|(_, count)| count).sum();
    assert!(late * 10 <= runs, "{counts:?}");
}

#[test]
fn healthy_play_raises_less_than_one_alert_in_a_cabinet_year() {
    let (cabinets, days) = number("CLAWFLEET_WEAR_YEARS").map_or((1, 20), |years| (years, 365));
    let counts = share_out(cabinets, 2, |seeds, counts| {
        for seed in seeds {
            let mut route = Route::seeded(1001 + seed);
            // A run of bad luck could reach the limit in a year, and an attendant would only clear that fault.
            route.cabinet.set("prize.miss_limit", &json!(0)).unwrap();
            route.play_games(days * GAMES_A_DAY);
            assert!(!route.states().contains(&WearState::Learning));
            route.alerts(true).into_iter().for_each(|alert| *counts.entry(alert.subject).or_default() += 1);
        }
    });
    println!("false alerts in {cabinets} times {days} days: {counts:?}");
    assert!(counts.values().sum::<u64>() < cabinets, "{counts:?}");
}
