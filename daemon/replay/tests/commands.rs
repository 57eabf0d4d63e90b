//! The fleet's commands, on a virtual cabinet.

#![allow(clippy::unwrap_used)]

use std::cell::RefCell;
use std::rc::Rc;

use clawfleet_core::{Done, Edit, Reply, Request, Service, Stimulus, Ticket};
use clawfleet_protocol::books::{Books, Inheritance};
use clawfleet_protocol::event::Event;
use clawfleet_protocol::message::{Action, Command};
use clawfleet_protocol::money::{Amount, Currency};
use clawfleet_protocol::settings::Layer;
use clawfleet_protocol::signature::FleetKey;
use clawfleet_protocol::trouble::Trouble;
use clawfleet_replay::{Options, VirtualCabinet, run};
use clawfleet_runtime::PolicyClient;
use serde_json::{Value, json};

struct Remote {
    cabinet: VirtualCabinet,
    entries: Rc<RefCell<Vec<Event>>>,
}

impl Remote {
    #[track_caller]
    fn after(scenario: &str) -> Self {
        let mut cabinet = VirtualCabinet::new(Options::default(), PolicyClient::in_process()).unwrap();
        let entries = Rc::new(RefCell::new(Vec::new()));
        let heard = entries.clone();
        // As the ledger would give it back.
        cabinet.listen(move |_, event| heard.borrow_mut().push(serde_json::from_value(json!(event)).unwrap()));
        let mut remote = Self { cabinet, entries };
        remote.run(scenario);
        remote
    }

    #[track_caller]
    fn run(&mut self, scenario: &str) {
        run(&scenario.replace("; ", "\n").parse().unwrap(), &mut self.cabinet).unwrap();
    }

    fn ask(&mut self, id: &str, action: Action) -> Reply {
        self.cabinet.request(request(id, action)).unwrap()
    }

    fn send(&mut self, id: &str, action: Action) -> Ticket {
        self.cabinet.send(request(id, action))
    }

    fn acted(&self, id: &str) -> usize {
        self.entries.borrow().iter().filter(|event| event.command_id() == Some(id)).count()
    }

    fn books(&self) -> &Books {
        self.cabinet.cabinet().books()
    }

    fn follow(&mut self, version: u64, settings: Value) {
        let (layer, author) = (Layer::from_json(&settings).unwrap(), "fleet".to_owned());
        let request =
            Request::Settings { author, edit: Edit::Fleet { version, layer, locked: Vec::new(), plugins: [].into() } };
        self.cabinet.request(request).unwrap().unwrap();
    }

    fn calibrate(&mut self, key: &str, value: Value) {
        let action = Service::Settings { set: vec![(key.to_owned(), value)], unset: Vec::new() };
        self.cabinet.request(Request::Service { user: "pi".to_owned(), pin: None, action }).unwrap().unwrap();
    }

    fn inheritance(&self) -> Action {
        Action::Restore { inheritance: Box::new(Inheritance::of(self.books())) }
    }
}

fn request(id: &str, action: Action) -> Request {
    let (id, author) = (id.to_owned(), "fleet: kim".to_owned());
    Request::Command(Box::new(Command { id, epoch: None, author, reason: String::new(), action }))
}

fn pay(amount: u64) -> Action {
    Action::Pay { amount: Amount(amount), currency: Currency::USD }
}

fn every_action() -> Vec<Action> {
    vec![
        Action::Credit { plays: 2 },
        pay(250),
        Action::OutOfService,
        Action::InService,
        Action::Clear { name: None },
        Action::SelfTest,
        Action::Identify { seconds: 1 },
        Action::Restart,
        Action::Flight,
        Remote::after("pulse coin1 50 100").inheritance(),
        Action::Trust { keys: vec![FleetKey::from_seed([1; 32]).public()] },
    ]
}

#[test]
fn every_command_acts_once_across_a_power_cut_and_cannot_then_be_cancelled() {
    for action in every_action() {
        let mut remote = Remote::after("");
        assert_eq!(remote.ask("a", action.clone()), Ok(Done::Applied), "{action}");
        remote.run("power-cut");
        let before = remote.entries.borrow().len();
        assert_eq!(remote.ask("a", action.clone()), Ok(Done::Unchanged), "{action}");
        assert!(remote.ask("a", pay(7)).unwrap_err().reason.contains("different command"));
        assert!(remote.ask("a", Action::Cancel).unwrap_err().reason.contains("already acted"));
        assert_eq!((remote.acted("a"), remote.entries.borrow().len()), (1, before), "{action}");
        assert!(!remote.cabinet.cabinet().is_restarting());

        let mut folded = Books::default();
        remote.entries.borrow().iter().for_each(|event| folded.apply(event));
        assert_eq!(folded.commands, remote.books().commands, "the stored entry stands for the same command");
    }
}

#[test]
fn a_cancelled_id_never_acts_even_if_its_command_was_already_waiting() {
    let mut remote = Remote::after("pulse coin1 50 100; pulse right 300 10");
    let waiting = remote.send("a", Action::Restart);
    assert_eq!(remote.ask("a", Action::Cancel), Ok(Done::Applied));
    remote.cabinet.play().unwrap();
    assert_eq!(remote.cabinet.take_replies()[&waiting], Err("this command was cancelled".into()));
    remote.run("power-cut");
    assert_eq!(remote.ask("a", Action::Cancel), Ok(Done::Unchanged));
    for action in every_action().into_iter().chain([Action::Credit { plays: 0 }]) {
        assert_eq!(remote.ask("a", action), Err("this command was cancelled".into()));
    }
    let cancels = remote.entries.borrow().iter().filter(|event| matches!(event, Event::Cancelled { .. })).count();
    assert_eq!((cancels, remote.acted("a")), (1, 0));
}

#[test]
fn what_cannot_be_done_is_refused_with_its_reason_and_leaves_no_entry() {
    let jam = "mock jammed = [\"motor_x\"]; power-cut";
    for (scenario, action, reason) in [
        (jam, pay(100), "has the fault"),
        ("command {action = \"out_of_service\"}", pay(100), "out_of_service"),
        ("on service; wait 100", pay(100), "service mode"),
        ("set pricing.currency = \"EUR\"", pay(100), "the cabinet takes EUR"),
        ("set pricing.free_play = true", pay(100), "free play"),
        ("set pricing.max_credits = 3; pulse coin1 50 100 2", pay(200), "over its 3 credits"),
        ("set pricing.max_credits = 1; pulse coin1 50 100", pay(1), "over its 1 credits"),
        ("", pay(0), "amount is 0"),
        ("", pay(u64::MAX), "amount is"),
        ("", Action::Identify { seconds: 601 }, "seconds is 601"),
        ("", Action::Trust { keys: Vec::new() }, "keys is 0"),
        (jam, Action::SelfTest, "must be cleared first"),
        ("on door; wait 500", Action::SelfTest, "door is open"),
        ("on service; wait 100", Action::Restart, "service mode"),
        (&format!("{jam}; on door; wait 500"), Action::Clear { name: None }, "door is open"),
        ("on door; wait 500", Action::Clear { name: Some(Trouble::DoorOpen) }, "clears by itself"),
    ] {
        let mut remote = Remote::after(&format!("{scenario}; wait 1000"));
        let before = remote.books().clone();
        let refusal = remote.ask("a", action).unwrap_err();
        assert!(refusal.reason.contains(reason), "{scenario}: {refusal}");
        assert_eq!(*remote.books(), before);
    }
}

#[test]
fn a_restart_waits_for_the_game_and_then_lets_no_other_begin() {
    let mut remote = Remote::after("pulse coin1 50 100 2; pulse right 300 10");
    remote.send("a", Action::Restart);
    assert_eq!(remote.ask("b", pay(100)), Ok(Done::Applied), "a payment does not wait behind it");
    assert!(!remote.cabinet.cabinet().is_restarting());
    remote.run("play; pulse right 300 10; expect coin_inhibit = true; expect credits = 2");
    assert!(remote.cabinet.cabinet().is_restarting());
    remote.run("power-cut; expect state = \"idle\"; expect totals = {plays = 1, voided_plays = 0}");
}

#[test]
fn a_drain_lets_the_game_end_and_keeps_the_credit_for_the_next() {
    let mut remote = Remote::after("pulse coin1 50 100 2; pulse right 300 10");
    remote.cabinet.turn(Stimulus::Drain);
    remote.run("wait 10000; expect state = \"aim\"; expect coin_inhibit = true");
    assert!(remote.cabinet.run_until(|cabinet| cabinet.cabinet().is_drained()));
    remote.run("pulse right 300 10; expect credits = 1; expect totals = {plays = 1, voided_plays = 0}");
    assert!(remote.cabinet.cabinet().is_drained(), "no other game begins");
}

#[test]
fn every_restart_waits_for_a_note_that_was_already_in_the_acceptor_but_not_for_ever() {
    let by_signal: fn(&mut Remote) = |remote| remote.cabinet.turn(Stimulus::Drain);
    for begin in [by_signal, |remote| _ = remote.send("a", Action::Restart)] {
        let drained_after = |scenario| {
            let mut remote = Remote::after("");
            begin(&mut remote);
            remote.run(scenario);
            remote.cabinet.cabinet().is_drained()
        };
        assert!(!drained_after("wait 2900") && drained_after("wait 3100"));
        assert!(!drained_after("wait 2900; pulse bill 50 300 10; wait 2500; expect totals.cash = 1000"));
        assert!(drained_after("wait 2900; pulse bill 50 300 10; wait 3000"));
        assert!(!drained_after("pulse bill 50 950 59") && drained_after("pulse bill 50 950 61"));
    }
}

fn old_card() -> Remote {
    let mut old = Remote::after("");
    old.follow(4, json!({"payout": {"policy": "fixed", "games": 9}, "guarantee.amount": 2000}));
    old.calibrate("grip.supply_volts", json!(46));
    old.calibrate("motion.cord_ms", json!(1500));
    old.run("pulse coin1 50 100 5; play 3; credit 1; pulse right 300 10; expect credits = 2");
    old
}

#[test]
fn a_new_card_adds_what_the_old_one_held_to_what_it_has_taken_since() {
    let (old, mut new) = (old_card(), Remote::after(""));
    new.follow(5, json!({"payout": {"policy": "fixed", "games": 9}, "guarantee.amount": 3000}));
    new.calibrate("grip.supply_volts", json!(47));
    new.run("pulse coin1 50 100 2; pulse right 300 10");
    new.send("a", old.inheritance());
    new.run("play; power-cut; expect credits = 4; expect guarantee_paid = 400; expect guarantee_at = 2000");
    new.run("expect totals = {cash = 700, plays = 4, remote_credits = 1, voided_plays = 0}");
    let books = new.books();
    assert_eq!((books.coins, books.takings["USD"]), (7, Amount(700)));
    assert_eq!(books.standing.policy_state, old.books().standing.policy_state);
    assert_eq!(json!(books.in_force.layers.calibration), json!({"grip.supply_volts": 47, "motion.cord_ms": 1500}));
}

#[test]
fn an_inherited_policy_state_waits_for_its_policy_and_is_never_given_to_another() {
    let old = old_card();
    assert!(!old.books().standing.policy_state.as_bytes().is_empty());
    for (policy, is_kept) in [("fixed", true), ("random", false)] {
        let mut new = Remote::after("");
        new.ask("a", old.inheritance()).unwrap();
        assert!(new.books().standing.policy_state.as_bytes().is_empty());
        new.run("power-cut");
        new.follow(5, json!({"payout": {"policy": policy, "games": 9}}));
        assert_eq!(new.books().standing.policy_state == old.books().standing.policy_state, is_kept);
        assert_eq!(new.books().held_state, None);
    }
}

#[test]
fn credit_is_not_inherited_in_another_currency_and_bad_calibration_costs_no_money() {
    let old = old_card();
    let mut new = Remote::after("set pricing.currency = \"EUR\"");
    assert!(new.ask("a", old.inheritance()).unwrap_err().reason.contains("set pricing.currency first"));
    let mut new = Remote::after("set grip.strong_volts = 48");
    new.ask("a", old.inheritance()).unwrap();
    new.run("expect totals.cash = 500; expect alerts = [\"settings_refused\"]");
}

#[test]
fn a_flight_record_replays_what_a_new_card_inherited() {
    let odds = "set payout = {policy = \"fixed\", games = 3}; set guarantee.amount = 5000";
    let (old, mut new) = (Remote::after(&format!("{odds}; pulse coin1 50 100 4; play")), Remote::after(odds));
    new.ask("a", old.inheritance()).unwrap();
    let mut again = Remote::after(&new.cabinet.recording().to_string().replace("; ", ", "));
    again.run("expect credits = 3");
    assert_eq!(again.books().standing, new.books().standing);
}

#[test]
fn a_flight_record_replays_commands_and_fits_its_bound() {
    let closing = "command {action = \"out_of_service\"}";
    let mut remote =
        Remote::after(&format!("command {{action = \"pay\", amount = 300, currency = \"USD\"}}; play; {closing}"));
    let mut again = Remote::after(&remote.cabinet.recording().within(usize::MAX).replace("; ", ", "));
    again.run("expect credits = 2; expect faults = [\"out_of_service\"]");

    remote.run("pulse left 10 10 1000; on right");
    let short = remote.cabinet.recording().within(4000);
    assert!(short.len() <= 4000 && short.contains("earliest are missing") && short.contains("on right"), "{short}");
    Remote::after(&short);
}

#[test]
fn a_prize_is_booked_once_after_the_game_under_way_and_restarts_the_guarantee() {
    let mut remote = Remote::after("mock prize = \"never\"; set guarantee.amount = 1000; pulse coin1 50 100 2; play");
    remote.run("pulse right 200 0; expect state = \"aim\"");
    for id in ["first", "first", "second"] {
        remote.send(id, Action::BookPrize);
    }
    remote.run("wait 1000; expect totals.prizes = 0; until totals.prizes = 2; power-cut");
    assert_eq!(remote.ask("first", Action::BookPrize), Ok(Done::Unchanged));
    remote.run("expect totals = {plays = 2, prizes = 2}; expect guarantee_paid = 0");
    assert_eq!([remote.acted("first"), remote.acted("second")], [1, 1]);

    assert_eq!(remote.ask("third", Action::Cancel), Ok(Done::Applied));
    assert!(remote.ask("third", Action::BookPrize).is_err());
    remote.run("mode monitor");
    assert_eq!(remote.ask("fourth", Action::BookPrize), Ok(Done::Applied));
    remote.run("expect totals.prizes = 3");
}

#[test]
fn the_guarantee_is_reset_once() {
    let mut remote = Remote::after("mock prize = \"never\"; set guarantee.amount = 1000; pulse coin1 50 100 3; play 2");
    assert_eq!(remote.ask("reset", Action::ResetGuarantee), Ok(Done::Applied));
    remote.run("expect guarantee_paid = 0; play");
    assert_eq!(remote.ask("reset", Action::ResetGuarantee), Ok(Done::Unchanged));
    remote.run("expect guarantee_paid = 100; mode monitor");
    assert!(remote.ask("again", Action::ResetGuarantee).is_err());
}
