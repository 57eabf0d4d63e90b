//! `cabinetd audit` and `cabinetd notice`.
//!
//! The histories are played by the real core in virtual time, and written by the real ledger. A doctored one is
//! written the same way, so its hash chain is sound and only deriving it again can catch it.

#![allow(clippy::unwrap_used, reason = "a panic in a helper is its test failing")]

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use clawfleet_core::{Request, Service};
use clawfleet_ledger::Ledger;
use clawfleet_plugin::grip::Volts;
use clawfleet_protocol::bytes::{Hex, PolicyState};
use clawfleet_protocol::entry::Stamp;
use clawfleet_protocol::event::{Basis, End, Event, Start};
use clawfleet_protocol::rules::Rules;
use clawfleet_protocol::settings::Hold;
use clawfleet_replay::{Options, VirtualCabinet};
use clawfleet_runtime::PolicyClient;
use clawfleet_tests::{Site, wait_for};
use serde_json::{Value, json};

/// The events of a cabinet with credit for 60 games, from its first change of settings on.
fn history(rules: Rules, play: impl FnOnce(&mut VirtualCabinet)) -> Vec<Event> {
    let mut cabinet = VirtualCabinet::new(Options { rules, ..Options::default() }, PolicyClient::in_process()).unwrap();
    let events = Rc::new(RefCell::new(Vec::new()));
    let heard = Rc::clone(&events);
    cabinet.listen(move |_, event| heard.borrow_mut().push(event.clone()));
    cabinet.set("guarantee.amount", &json!(700)).unwrap();
    cabinet.mock("pulse coin1 50 100 60").unwrap();
    play(&mut cabinet);
    cabinet.status();
    events.take()
}

fn play(cabinet: &mut VirtualCabinet, prize: &str, games: usize) {
    cabinet.mock(&format!("mock prize = {prize:?}")).unwrap();
    (0..games).for_each(|_| assert!(cabinet.play().unwrap()));
}

fn service(cabinet: &mut VirtualCabinet, action: Service) {
    cabinet.request(Request::Service { user: "pat".to_owned(), pin: None, action }).unwrap().unwrap();
}

/// Every policy, the guarantee, free games, a voided game, a booked prize and a test game.
fn eventful() -> Vec<Event> {
    history(Rules::open(), |cabinet| {
        for payout in [
            json!({"policy": "random", "games": 4, "spread_volts": 2}),
            json!({"policy": "fixed", "games": 3, "random_phase": true}),
            json!({"policy": "adaptive", "win_rate": 0.2, "streak_bonus": 0.1}),
            json!({"policy": "feedback", "games": 3, "vending": true}),
        ] {
            cabinet.set("payout", &payout).unwrap();
            cabinet.mock("pulse right 300 100").unwrap();
            cabinet.power_cut().unwrap();
            play(cabinet, "never", 8);
            play(cabinet, "strong", 2);
            service(cabinet, Service::BookPrize);
        }
        service(cabinet, Service::TestGame(Hold::Strong));
        cabinet.wait(Duration::from_secs(120));
    })
}

fn site_with(events: &[Event]) -> Site {
    let site = Site::new("");
    let mut ledger = Ledger::open(&site.path("data/ledger"), Default::default(), Stamp::default()).unwrap();
    events.iter().for_each(|event| ledger.append(Stamp::default(), event.clone()));
    ledger.close().unwrap();
    site
}

/// The exit code and the report.
fn audit(events: &[Event]) -> (Option<i32>, Value) {
    let ran = site_with(events).cabinetd(&["audit", "--json"]);
    (ran.code, serde_json::from_str(&ran.stdout).unwrap())
}

#[test]
fn an_honest_ledger_passes_and_is_left_as_it_was() {
    let site = site_with(&eventful());
    let before = site.snapshot();
    let report: Value = serde_json::from_str(&site.cabinetd(&["audit", "--json"]).ok()).unwrap();
    assert_eq!((&report["games"], &report["booked_prizes"], &report["findings"]), (&json!(45), &json!(4), &json!([])));
    assert!(["policy", "guarantee", "test"].iter().all(|basis| report["grips"][basis].as_u64() > Some(0)), "{report}");
    assert_eq!(report["policies"].as_array().unwrap().len(), 4);
    assert!(site.cabinetd(&["audit"]).ok().ends_with("Every grip and every settlement follows from the ledger.\n"));
    assert!(site.snapshot() == before);
}

fn start_of(event: &mut Event, basis: Basis) -> Option<&mut Start> {
    if let Event::Start(start) = event { Some(&mut **start).filter(|start| start.basis == basis) } else { None }
}

fn end_of(event: &mut Event) -> Option<&mut End> {
    if let Event::End(end) = event { Some(end) } else { None }
}

/// Tampers with an event and says so, or leaves it alone.
type Tamper = fn(&mut Event) -> Option<()>;

/// Tampers with the first event that allows it, and checks that the audit's first finding is that entry.
fn assert_caught(honest: &[Event], tamper: Tamper, words: &str) {
    let mut events = honest.to_vec();
    let index = events.iter_mut().position(|event| tamper(event).is_some()).unwrap();
    let (code, report) = audit(&events);
    let first = &report["findings"][0];
    assert!(code == Some(1) && first["detail"].as_str().unwrap().contains(words), "{words}: {report}");
    // The ledger's own first entry comes before ours.
    assert_eq!(first["seq"], index + 2, "{words}");
}

#[test]
fn an_altered_ledger_is_caught_at_the_entry_that_was_changed() {
    let honest = eventful();
    let tampers: [(Tamper, &str); 8] = [
        (
            |event| start_of(event, Basis::Policy).filter(|it| it.strong).map(|it| it.grip.carry = Volts::new(12)),
            r#"grip is {"carry":12,"grab":35,"lift":35}, but should be {"carry":35,"#,
        ),
        (
            |event| start_of(event, Basis::Guarantee).map(|it| it.basis = Basis::Policy),
            r#"basis is "policy", but should be "guarantee""#,
        ),
        (
            |event| start_of(event, Basis::Policy).map(|it| (it.basis, it.draw) = (Basis::Fallback, None)),
            "no failure of the policy was recorded",
        ),
        (
            |event| start_of(event, Basis::Policy)?.policy.as_mut().map(|policy| policy.hash = Hex::ZERO),
            r#"policy is {"hash":"0000"#,
        ),
        (
            |event| end_of(event).filter(|it| !it.charged && !it.voided).map(|it| it.charged = true),
            "charged is true, but should be false",
        ),
        (
            |event| end_of(event).filter(|it| it.voided).map(|it| it.voided = false),
            "voided is null, but should be true",
        ),
        (|event| end_of(event)?.policy_state.as_mut().map(wipe), r#"policy_state is "", but should be"#),
        (
            |event| if let Event::Prize { policy_state, .. } = event { policy_state.as_mut().map(wipe) } else { None },
            r#"policy_state is "", but should be"#,
        ),
    ];
    tampers.into_iter().for_each(|(tamper, words)| assert_caught(&honest, tamper, words));
}

fn wipe(state: &mut PolicyState) {
    *state = PolicyState::default();
}

#[test]
fn a_new_seed_after_a_voided_game_is_caught() {
    let mut events = eventful();
    let second = events.iter_mut().filter_map(|event| start_of(event, Basis::Policy)).nth(1).unwrap();
    second.draw.as_mut().unwrap().seed = Hex::ZERO;
    let (code, report) = audit(&events);
    assert!(code == Some(1) && report["findings"][0].to_string().contains("that of the voided game"), "{report}");
}

#[test]
fn a_fixed_grip_is_derived_too() {
    let honest = history(Rules { fixed_grip: true, ..Rules::open() }, |cabinet| play(cabinet, "strong", 8));
    let (code, report) = audit(&honest);
    assert_eq!((code, &report["grips"]), (Some(0), &json!({"fixed": 7, "guarantee": 1})));
    assert_caught(&honest, |event| start_of(event, Basis::Fixed).map(|it| it.grip.carry = Volts::new(8)), "grip is");
}

#[test]
fn a_pruned_ledger_is_audited_from_its_checkpoint() {
    let site = Site::new("");
    let options = clawfleet_ledger::Options { keep: Duration::from_secs(1), segment_bytes: 8192, ..Default::default() };
    let then = Stamp { uptime_ms: 0, time_ms: 1_800_000_000_000, synced: true };
    let mut ledger = Ledger::open(&site.path("data/ledger"), options, then).unwrap();
    for event in eventful() {
        ledger.append(then, event);
        ledger.commit().unwrap();
    }
    let mut now = Stamp { uptime_ms: 3_600_000, time_ms: then.time_ms + 3_600_000, ..then };
    let ack = json!({"epoch": ledger.span().unwrap().epoch, "seq": 150});
    ledger.acknowledge(serde_json::from_value(ack).unwrap(), now).unwrap();
    wait_for("pruning", || {
        while let Some(pause) = ledger.maintain(now).filter(|pause| pause.as_secs() < 3600) {
            now.uptime_ms += pause.as_millis() as u64;
        }
        ledger.span().filter(|span| span.oldest > 100)
    });
    ledger.close().unwrap();
    let report: Value = serde_json::from_str(&site.cabinetd(&["audit", "--json"]).ok()).unwrap();
    assert!(report["first_seq"].as_u64() > Some(100) && report["games"].as_u64() > Some(10), "{report}");
}

#[test]
fn a_damaged_ledger_fails_the_audit() {
    let site = site_with(&eventful());
    let is_journal = |bytes: &[u8]| bytes.starts_with(b"{") && String::from_utf8_lossy(bytes).contains("\"drop\"");
    let (path, bytes) = site.snapshot().into_iter().find(|(_, bytes)| is_journal(bytes)).unwrap();
    std::fs::write(path, String::from_utf8(bytes).unwrap().replacen("\"drop\"", "\"stop\"", 1)).unwrap();
    assert!(site.cabinetd(&["audit"]).failed().contains("flaws in the ledger: 1"));
}

#[test]
fn the_notice_shows_what_is_in_force_and_not_what_the_file_says() {
    let settings = "[settings]\npricing.bundles = [{pay = 500, plays = 6}]\nguarantee.amount = 3000";
    let site = Site::new(settings);
    let has = |lines: &[&str]| {
        let notice = site.cabinetd(&["notice"]).ok();
        lines.iter().for_each(|line| assert!(notice.contains(line), "{line:?} is not in\n{notice}"));
    };
    has(&["1.00 USD a game", "5.00 USD for 6 games", "last prize to 30.00 USD", "same weak grip", "has not run yet"]);
    assert!(!site.path("data").exists());

    let mut daemon = site.start();
    site.cabinetd(&["service", "set", "pricing.price=250", "payout={policy = \"feedback\", games = 12}"]).ok();
    let policy: Value =
        serde_json::from_str(&site.cabinetd(&["plugin", "inspect", "feedback", "--json"]).ok()).unwrap();
    let policy = format!("feedback 0.1.0, sha256 {}", policy["hash"].as_str().unwrap());
    let in_force = ["2.50 USD a game", "1 prize in every 12 games", &policy, "Ledger     entry "];
    has(&in_force);
    daemon.terminate();
    has(&in_force);
}
