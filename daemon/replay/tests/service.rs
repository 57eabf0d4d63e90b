//! The technician's side of a virtual cabinet: the four keys, PINs, polarity, meters and the flight recorder.

#![allow(clippy::unwrap_used)]

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use clawfleet_core::{Done, Reply, Request, Service, Staff, Stimulus};
use clawfleet_plugin::hardware::{Display, Output};
use clawfleet_protocol::books::Standing;
use clawfleet_protocol::event::{Event, Meter, PrizeSource};
use clawfleet_protocol::money::Amount;
use clawfleet_protocol::status::State;
use clawfleet_protocol::trouble::Trouble;
use clawfleet_replay::{Options, VirtualCabinet, run};
use clawfleet_runtime::PolicyClient;
use serde_json::json;

struct Bench {
    cabinet: VirtualCabinet,
    entries: Rc<RefCell<Vec<Event>>>,
}

impl Bench {
    fn new(options: Options) -> Self {
        let mut cabinet = VirtualCabinet::new(options, PolicyClient::in_process()).unwrap();
        let entries = Rc::new(RefCell::new(Vec::new()));
        let heard = entries.clone();
        cabinet.listen(move |_, event| heard.borrow_mut().push(event.clone()));
        Self { cabinet, entries }
    }

    fn with_staff() -> Self {
        let staff = [("collector 1", "1203"), ("collector 2", "0009")];
        let staff = staff.map(|(name, pin)| Staff { name: name.to_owned(), pin: pin.to_owned() }).into();
        Self::new(Options { staff, ..Options::default() })
    }

    #[track_caller]
    fn run(&mut self, scenario: &str) {
        run(&scenario.replace("; ", "\n").parse().unwrap(), &mut self.cabinet).unwrap();
    }

    /// Presses keys (`M`enu, `-`, `+`, `T`est), and returns what the service display then shows.
    fn keys(&mut self, keys: &str) -> String {
        for key in keys.chars() {
            let name = ["menu", "minus", "plus", "test"]["M-+T".find(key).unwrap()];
            self.run(&format!("pulse key_{name} 50 100"));
        }
        self.cabinet.cabinet().display(Display::Service).to_owned()
    }

    /// Steps through each list to the next of `path`, and confirms it.
    #[track_caller]
    fn go(&mut self, path: &[&str]) -> String {
        for item in path {
            assert!((0..30).any(|step| self.keys(if step == 0 { "" } else { "+" }) == *item), "no {item} in the list");
            self.keys("M");
        }
        self.keys("")
    }

    fn serve(&mut self, pin: Option<&str>, action: Service) -> Reply {
        self.cabinet
            .request(Request::Service { user: "user pi".to_owned(), pin: pin.map(str::to_owned), action })
            .unwrap()
    }

    fn authors(&self) -> Vec<String> {
        let author = |event: &Event| match event {
            Event::Settings(change) => Some(change.author.clone()),
            Event::Collection { author, .. } | Event::GuaranteeReset { author, .. } => Some(author.clone()),
            Event::Prize { source: PrizeSource::Booked, author, .. } => Some(author.clone()),
            _ => None,
        };
        self.entries.borrow().iter().filter_map(author).collect()
    }
}

#[test]
fn the_menu_changes_a_setting_that_outlives_a_power_cut() {
    let mut bench = Bench::new(Options::default());
    assert_eq!(bench.keys("M"), "SEt");
    assert_eq!(bench.go(&["SEt", "pricing", "price"]), "1.00");
    assert_eq!(bench.keys("+++-"), "1.02");
    bench.run("on key_plus; wait 3050; off key_plus; wait 50");
    assert_eq!(bench.keys(""), "1.80");
    assert_eq!(bench.keys("M"), "donE");
    assert_eq!(bench.keys("TTTT"), "");
    bench.run("expect state = \"idle\"; power-cut; expect price = 180");
    assert_eq!(bench.authors(), ["service menu"]);
    let told = bench.entries.borrow().iter().find(|event| matches!(event, Event::Settings(_))).unwrap().to_string();
    assert_eq!(told, "settings by service menu, at fleet version 0: pricing.price = 180");
}

#[test]
fn the_menu_chooses_a_policy_and_then_offers_its_parameters() {
    let mut bench = Bench::new(Options::default());
    bench.keys("M");
    assert_eq!(bench.go(&["SEt", "payout", "policy", "adaptive"]), "donE");
    bench.keys("T");
    assert_eq!(bench.go(&["win_rate"]), "0.1");
    bench.keys("T");
    assert_eq!(bench.go(&["policy", "feedback"]), "donE");
    bench.keys("T");
    assert_eq!(bench.go(&["games"]), "10");
    assert_eq!(bench.keys("--M"), "donE");
    assert_eq!(
        bench.cabinet.cabinet().books().settings().get("payout"),
        Some(json!({"policy": "feedback", "games": 8}))
    );
}

#[test]
fn the_menu_says_why_a_value_is_refused() {
    let mut bench = Bench::new(Options::default());
    bench.keys("M");
    bench.go(&["SEt", "grip", "strong_volts"]);
    bench.run("on key_plus; wait 5000; off key_plus; wait 50");
    assert!(bench.keys("M").starts_with("no - grip.strong_volts is 50, but the coil supply is 48 V"));
}

#[test]
fn a_collection_takes_a_pin_names_its_owner_and_leaves_lifetime_totals() {
    let mut bench = Bench::with_staff();
    bench.run("pulse coin1 50 100 3");
    bench.keys("M");
    assert_eq!(bench.go(&["CASH", "SurE"]), "P1 0");
    assert_eq!(bench.keys("MMMM"), "no - that PIN is wrong");
    bench.keys("T");
    bench.go(&["CASH", "SurE"]);
    assert_eq!(bench.keys("MMM-M"), "3.00");
    bench.run("pulse coin1 50 100; expect totals.cash = 400; expect since_collection.cash = 100");
    bench.keys("T");
    assert_eq!(bench.go(&["totAL", "CASH"]), "1.00");
    bench.keys("T");
    assert_eq!(bench.go(&["L.CASH"]), "4.00");
    assert_eq!(bench.authors(), ["collector 2"]);
}

#[test]
fn odds_take_a_pin_however_they_are_written_and_the_lamp_does_not() {
    let mut bench = Bench::with_staff();
    let set = |key: &str, value| Service::Settings { set: vec![(key.to_owned(), value)], unset: Vec::new() };
    for action in [
        set("payout.hold", json!("strong")),
        set("grip", json!({"weak_volts": 30})),
        set("", json!({"grip": {"weak_volts": 30}})),
        Service::Settings { set: Vec::new(), unset: vec!["grip".to_owned()] },
        set("game.seconds", json!(1)),
        set("motion.x_speed", json!(80)),
        Service::BookPrize,
        Service::ResetGuarantee { reason: String::new() },
    ] {
        assert_eq!(bench.serve(None, action), Err("this takes a personal PIN".into()));
    }
    assert_eq!(bench.serve(None, set("cabinet.attract_s", json!(80))), Ok(Done::Applied));
    assert_eq!(bench.serve(Some("1203"), set("grip.weak_volts", json!(12))), Ok(Done::Applied));
    assert_eq!(bench.authors(), ["user pi", "collector 1"]);
}

#[test]
fn five_wrong_pins_lock_out_even_the_right_one_and_a_power_cut_does_not_help() {
    let mut bench = Bench::with_staff();
    for guess in ["0000", "0001", "0002", "0003", "0004"] {
        bench.serve(Some(guess), Service::Collect).unwrap_err();
    }
    bench.run("expect alerts = [\"wrong_pin\"]; clear; wait 100; power-cut");
    assert!(bench.serve(Some("1203"), Service::Collect).unwrap_err().reason.starts_with("too many wrong PINs"));
    bench.run("wait 300000");
    bench.serve(Some("1203"), Service::Collect).unwrap();
    bench.run("expect alerts = []");
}

#[test]
fn a_power_cut_between_guesses_does_not_reset_the_count_of_wrong_pins() {
    let mut bench = Bench::with_staff();
    let mut guess = |pin: &str| {
        let reply = bench.serve(Some(pin), Service::Collect);
        bench.run("power-cut");
        reply
    };
    for wrong in [4, 5] {
        (0..wrong).for_each(|_| assert_eq!(guess("0000"), Err("that PIN is wrong".into())));
        assert_eq!(guess("1203").is_ok(), wrong < 5, "after {wrong} wrong ones");
    }
}

#[test]
fn no_pin_can_be_tried_while_the_guess_could_not_be_recorded() {
    let mut bench = Bench::with_staff();
    bench.run("disk fails; pulse coin1 50 3000");
    for pin in ["0000", "1203"] {
        assert_eq!(bench.serve(Some(pin), Service::Collect), Err("the ledger cannot be written at present".into()));
    }
}

#[test]
fn a_short_pulse_that_still_waits_for_its_gap_is_booked_at_a_stop() {
    let mut bench = Bench::new(Options::default());
    bench.run("pulse coin1 20 1; expect totals.cash = 0");
    bench.cabinet.turn(Stimulus::Stop);
    assert_eq!(bench.cabinet.cabinet().books().totals.cash, Amount(100));
}

#[test]
fn a_technician_moves_the_claw_with_the_door_open_and_it_then_stays_still() {
    let mut bench = Bench::new(Options::default());
    bench.run("on door; wait 200");
    let jog = || Service::Jog { output: Output::MotorX, reverse: false, millis: 500 };
    assert_eq!(bench.serve(None, jog()), Ok(Done::Applied));
    assert_eq!(bench.serve(None, Service::Exit), Ok(Done::Applied));
    bench.run("repeat 400; wait 100; expect outputs.power_gate = 0; end; expect faults = [\"door_blocks_homing\"]");
    assert_eq!(bench.serve(None, Service::SelfTest), Ok(Done::Applied));
    bench.run("until state = \"idle\"; off door; wait 200");

    let ticket = bench.cabinet.send(Request::Service { user: String::new(), pin: None, action: jog() });
    bench.cabinet.wait(Duration::from_millis(100));
    bench.cabinet.mock("on door").unwrap();
    bench.cabinet.wait(Duration::from_millis(110));
    assert_eq!(bench.cabinet.cabinet().output(Output::MotorX), 0.0);
    assert_eq!(bench.cabinet.take_replies()[&ticket], Err("it was stopped because the door opened".into()));
}

#[test]
fn a_booked_prize_ends_the_guarantee_the_call_for_an_attendant_and_the_chance_owed() {
    let mut bench = Bench::new(Options::default());
    bench.run("set guarantee = {amount = 500, max_free_games = 1}; set payout = {policy = \"feedback\", games = 4}");
    bench.run("mock dead = [\"prize\"]; pulse coin1 50 100 5; play 9; expect faults = [\"call_attendant\"]");
    assert_eq!(bench.keys(""), "E 52");
    bench.keys("M");
    assert_eq!(bench.go(&["PrIZE", "SurE"]), "donE");
    bench.keys("TT");
    bench.run("expect guarantee_paid = 0; expect totals = {prizes = 1, plays = 6, strong_plays = 3}");
    bench.run("pulse coin1 50 100; play; expect totals = {plays = 7, strong_plays = 3}");
}

#[test]
fn a_test_game_counts_toward_nothing() {
    let mut bench = Bench::new(Options::default());
    bench.run("set guarantee.amount = 900; pulse coin1 50 100 2; play");
    let before = bench.cabinet.cabinet().books().standing.clone();
    bench.keys("M");
    bench.go(&["PLAY", "StronG"]);
    bench.run("until state = \"aim\"; play; expect totals = {plays = 1, prizes = 0, test_plays = 1, test_prizes = 1}");
    assert_eq!(bench.cabinet.cabinet().books().standing, before);
}

#[test]
fn the_menu_shows_inputs_live_with_their_last_width() {
    let mut bench = Bench::new(Options::default());
    bench.keys("M");
    assert_eq!(bench.go(&["InPut", "bill"]), "oFF  0");
    bench.run("pulse bill 48 100; on bill");
    assert_eq!(bench.keys(""), "on  48");
}

#[test]
fn a_jogged_gantry_stays_put_until_service_mode_ends_even_through_a_cleared_fault() {
    let mut bench = Bench::new(Options::default());
    bench.run("mock dead = [\"limit_right\"]; credit 1; pulse right 9000 0; mock dead = []; expect state = \"fault\"");
    bench.keys("M");
    bench.go(&["JoG", "motor_x"]);
    assert_eq!(bench.keys("+"), "no - motor_x is already at that end of its travel");
    bench.keys("T-");
    bench.run("expect outputs.motor_x = -1; wait 300; expect outputs = {motor_x = 0, power_gate = 0}");
    bench.keys("TT");
    assert_eq!(bench.go(&["FAULt", "E 12"]), "donE");
    bench.run("wait 500000; expect state = \"service\"; expect outputs.power_gate = 0");
    bench.run("until state = \"homing\"; until state = \"idle\"; expect displays.service = \"\"");
}

#[test]
fn every_output_can_be_jogged() {
    for output in clawfleet_plugin::hardware::Wiring::full().outputs.iter() {
        let mut bench = Bench::new(Options::default());
        let action = Service::Jog { output, reverse: false, millis: 200 };
        bench.cabinet.send(Request::Service { user: String::new(), pin: None, action });
        bench.cabinet.wait(Duration::from_millis(150));
        assert!(bench.cabinet.cabinet().output(output) > 0.5, "{output}");
        bench.cabinet.wait(Duration::from_millis(150));
        assert_eq!(bench.cabinet.cabinet().output(Output::PowerGate), 0.0);
        assert_eq!(bench.cabinet.take_replies().into_values().collect::<Vec<_>>(), [Ok(Done::Applied)]);
    }
}

#[test]
fn a_new_cabinet_learns_polarity_from_the_play_button() {
    for hardware in [
        json!({"centred": true, "reversed": ["motor_x", "motor_z"]}),
        json!({"centred": false, "reversed": ["motor_x", "motor_z"]}),
        json!({"centred": true, "reversed": ["motor_x", "motor_z"], "unwired": ["limit_right"]}),
    ] {
        let mut bench = Bench::new(Options { hardware, ..Options::default() });
        for _ in 0..2 {
            let faults = bench.cabinet.status().faults;
            assert!(matches!(faults[..], [Trouble::MotorXReversed | Trouble::MotorZReversed]), "{faults:?}");
            bench.run("pulse grab 50 100");
            bench.cabinet.run_until(|cabinet| cabinet.cabinet().state() != State::Homing);
        }
        bench.run("expect state = \"idle\"; power-cut; credit 1; play; expect totals.plays = 1");
        let motion = &bench.cabinet.cabinet().books().settings().motion;
        assert_eq!([motion.x_reversed, motion.y_reversed, motion.z_reversed], [true, false, true]);
    }
}

#[test]
fn a_jam_on_a_new_cabinet_is_reported_with_both_of_its_possible_causes() {
    for (motor, fault, part) in [
        ("motor_x", Trouble::MotorXReversed, "gantry"),
        ("motor_y", Trouble::MotorYReversed, "gantry"),
        ("motor_z", Trouble::MotorZReversed, "hoist"),
    ] {
        let mut bench = Bench::new(Options::default());
        bench.run(&format!("mock jammed = [{motor:?}]; power-cut"));
        let status = bench.cabinet.status();
        assert_eq!(status.faults, [fault]);
        let detail = &status.details[&fault];
        assert!(detail.ends_with(&format!("(reversed wiring, or a jammed or blocked {part})")), "{detail}");
        assert!(fault.causes().contains(&format!("wiring is reversed, or the {part} is jammed or blocked")));
        bench.run("mock jammed = []; clear; until state = \"idle\"");
    }
}

#[test]
fn only_a_motor_that_reaches_the_wrong_switch_is_known_not_to_be_jammed() {
    for (unwired, may_be_jammed) in [(json!([]), false), (json!(["limit_right"]), true)] {
        let hardware = json!({"centred": true, "reversed": ["motor_x"], "unwired": unwired});
        let mut bench = Bench::new(Options { hardware, ..Options::default() });
        let detail = &bench.cabinet.status().details[&Trouble::MotorXReversed];
        assert_eq!(detail.contains("jammed"), may_be_jammed, "{detail}");
    }
}

#[test]
fn a_meters_backlog_outlives_a_power_cut() {
    let mut bench = Bench::new(Options::default());
    bench.run("set money.bill.value = 2000; pulse bill 50 500");
    let clicks =
        |bench: &Bench| bench.entries.borrow().iter().filter(|e| **e == Event::Meter { meter: Meter::Coin }).count();
    assert!((1..20).contains(&clicks(&bench)));
    bench.run("power-cut; until outputs.meter_coin = 1; wait 60000");
    assert_eq!(clicks(&bench), 20);
}

#[test]
fn a_currency_changes_only_when_no_credit_remains_and_takings_stay_apart() {
    let mut bench = Bench::new(Options::default());
    bench.run("set guarantee.amount = 900; set money.coin1.value = 50; pulse coin1 50 100");
    assert!(bench.cabinet.set("pricing.currency", &json!("KWD")).unwrap_err().contains("still holds"));
    bench
        .run("pulse coin1 50 100; play; set pricing.currency = \"KWD\"; pulse coin1 50 100; expect guarantee_paid = 0");
    let takings = &bench.cabinet.cabinet().books().takings;
    assert_eq!((takings["USD"], takings["KWD"]), (Amount(100), Amount(50)));
    assert!(
        bench.entries.borrow().iter().any(|event| matches!(event, Event::GuaranteeReset { paid: Amount(100), .. }))
    );
}

#[test]
fn an_idle_cabinet_has_no_deadline() {
    let mut bench = Bench::new(Options::default());
    bench.run("set cabinet.attract_s = 0; pulse coin1 50 100 2; pulse coin1 1 100; play; wait 5000");
    assert_eq!(bench.cabinet.cabinet().deadline(), None);
}

#[test]
fn a_flight_record_replays_to_the_same_fault_and_the_same_standing() {
    let history = "set pricing.price = 50; set payout = {policy = \"fixed\", games = 3}; set guarantee.amount = 5000; \
                   pulse coin1 50 100 9; play 4; wait 400000; play 3; pulse coin1 2 100; credit 1";
    for ending in [
        "mock dead = [\"limit_right\"]; pulse right 9000 0",
        "mock jammed = [\"motor_z\"]; power-cut",
        "set motion.cord_ms = 900; mock unwired = [\"limit_bottom\"]; play; on limit_back; wait 50",
    ] {
        let mut bench = Bench::new(Options::default());
        bench.run(&format!("{history}; {ending}; expect state = \"fault\""));
        let record = bench.cabinet.recording().to_string();
        let mut again = Bench::new(Options::default());
        run(&record.parse().unwrap(), &mut again.cabinet).unwrap();
        assert_eq!(again.cabinet.status().faults, bench.cabinet.status().faults, "{record}");
        let standing = |bench: &Bench| Standing { kept_seed: None, ..bench.cabinet.cabinet().books().standing.clone() };
        assert_eq!(standing(&again), standing(&bench), "{record}");
    }
}
