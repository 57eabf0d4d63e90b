//! Releases of the daemon, and their rollouts.

use clawfleet_hub::Role;
use clawfleet_hub::auth::audit_log::ListAudit;
use clawfleet_hub::control::releases::{AddRelease, ListReleases, RemoveRelease};
use clawfleet_hub::control::rollout::{
    GetRollout, Guards, InstallRelease, RollBackRollout, Rollout, RolloutState, StartRollout,
};
use clawfleet_hub::control::settings::{DeliveryGroup, DeliveryState};
use clawfleet_protocol::bytes::Hex;
use clawfleet_protocol::event::Event;
use clawfleet_protocol::release::{Failure, Label, Program, ReleaseId, ReleaseKey};
use clawfleet_release::Bundle;
use serde_json::json;

use crate::fleet::{Fleet, admin};

on_both!(
    a_release_goes_out_in_waves_and_a_cabinet_that_was_off_catches_up,
    one_failure_takes_the_release_from_every_cabinet_that_has_it,
    a_cabinet_that_falls_silent_in_its_trial_holds_the_rollout_and_fails_nothing,
    an_order_outlives_a_hub_restart_a_new_card_and_a_passing_refusal,
    a_delta_is_offered_once_it_is_made_and_only_for_a_base_that_the_hub_has,
    what_cannot_be_installed_is_refused_with_its_cause,
    an_open_door_fails_nothing,
    a_rollback_never_returns_to_a_release_that_was_rolled_back_and_says_when_it_fails,
);

fn add(fleet: &Fleet, label: &str, last_line: &str) -> clawfleet_hub::Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    let padding: String = std::iter::repeat_with(|| random.alphanumeric()).take(100_000).collect();
    let program = format!("#!/bin/sh\n# {padding}\n{last_line}\n");
    let bundle = Bundle::sign(program.as_bytes(), label.parse().unwrap(), &ReleaseKey::from_seed([7; 32])).unwrap();
    fleet.hub.run(&admin(), AddRelease::new(&bundle.to_file())).map(drop)
}

fn package() -> Option<Program> {
    Some(Program { id: ReleaseId { label: Label::package(), hash: Hex::ZERO }, architecture: "aarch64".to_owned() })
}

/// The cabinets run their package, and the hub has the releases `1` and `2`.
fn open(database: Option<String>, ids: &[&str]) -> Fleet {
    let mut fleet = Fleet::new(database, ids);
    ids.iter().for_each(|id| fleet.cabinet(id).program = package());
    ["1", "2"].iter().for_each(|label| add(&fleet, label, label).unwrap());
    fleet.pass(1);
    fleet
}

fn install(fleet: &mut Fleet, target: &str, release: &str) -> i64 {
    let started = fleet.ok::<InstallRelease>(json!({"target": target, "release": release}));
    fleet.pass(3);
    started.rollout.unwrap()
}

fn rollout(fleet: &Fleet, number: i64) -> Rollout {
    fleet.ok::<GetRollout>(json!({"number": number})).rollout
}

/// The cabinets that have been ordered to install this release.
fn ordered(fleet: &Fleet, label: &str) -> Vec<String> {
    let those = fleet.cabinets.iter().filter(|(_, cabinet)| cabinet.ordered().as_deref() == Some(label));
    those.map(|(name, _)| name.clone()).collect()
}

fn pass_trials(fleet: &mut Fleet, label: &str) -> usize {
    let ordered = ordered(fleet, label);
    ordered.iter().for_each(|name| fleet.cabinet(name).end_trial(None));
    fleet.pass(3);
    ordered.len()
}

fn a_release_goes_out_in_waves_and_a_cabinet_that_was_off_catches_up(database: Option<String>) {
    let mut fleet = open(database, &["a", "b", "c", "d", "off"]);
    fleet.cabinet("off").disconnect();
    fleet.pass(1);
    let number = install(&mut fleet, "fleet", "1");
    assert!(fleet.refused::<StartRollout>(json!({"target": "a", "set": {"game.seconds": 20}})).contains("rollout"));
    for wave in [1, 2] {
        assert_eq!(pass_trials(&mut fleet, "1"), wave);
        fleet.pass(100);
        assert_eq!(ordered(&fleet, "1"), [""; 0], "the wave is watched for two minutes");
        fleet.pass(30);
    }
    assert_eq!(pass_trials(&mut fleet, "1"), 1);
    let ended = rollout(&fleet, number);
    assert_eq!((ended.state, ended.cabinets.done, ended.cabinets.pending), (RolloutState::Done, 4, 1));
    assert_eq!(
        [json!(fleet.show("a").cabinet.release), json!(fleet.show("off").cabinet.release)],
        [json!("1"), json!(null)]
    );

    fleet.pass(40 * 86_400);
    ["a", "b", "c", "d", "off"].iter().for_each(|name| fleet.connect(name));
    fleet.pass(3);
    assert_eq!((pass_trials(&mut fleet, "1"), rollout(&fleet, number).cabinets.done), (1, 5));
    let again = fleet.ok::<InstallRelease>(json!({"target": "fleet", "release": "1"}));
    assert_eq!((again.rollout, again.unchanged), (None, 5));
    assert!(fleet.refused::<RemoveRelease>(json!({"name": "1"})).contains("in use by 5 cabinets"));

    // A cabinet that has moved on to a later release is not taken back with this one.
    install(&mut fleet, "a", "2");
    fleet.hub.make_next_delta().unwrap();
    fleet.pass(2);
    assert_eq!(pass_trials(&mut fleet, "2"), 1);
    fleet.ok::<RollBackRollout>(json!({"number": number}));
    fleet.pass(3);
    assert_eq!(ordered(&fleet, "package"), ["b", "c", "d", "off"]);
}

fn one_failure_takes_the_release_from_every_cabinet_that_has_it(database: Option<String>) {
    let mut fleet = open(database, &["a", "b", "c", "d", "e", "f"]);
    let number = install(&mut fleet, "fleet", "1");
    let first = ordered(&fleet, "1").remove(0);
    pass_trials(&mut fleet, "1");
    fleet.pass(130);
    let [crashing, trying] = <[String; 2]>::try_from(ordered(&fleet, "1")).unwrap();
    fleet.cabinet(&crashing).end_trial(Some(Failure::Crashed));
    fleet.pass(10);

    let ended = rollout(&fleet, number);
    assert_eq!((ended.state, ended.detail), (RolloutState::RolledBack, format!("{crashing} gave up release 1: seen")));
    let mut wanted = [first, trying];
    wanted.sort();
    assert_eq!((ordered(&fleet, "package"), ordered(&fleet, "1")), (wanted.to_vec(), vec![]));
    assert_eq!(DeliveryGroup::count(&ended.rollback, DeliveryState::Confirmed), 1);
    pass_trials(&mut fleet, "package");
    assert_eq!(DeliveryGroup::count(&rollout(&fleet, number).rollback, DeliveryState::Confirmed), 3);
    assert_eq!(fleet.open_alerts(), [format!("{crashing} update_failed")]);

    // A fault after the trial counts too, while the wave is watched.
    let number = install(&mut fleet, "fleet", "2");
    let first = ordered(&fleet, "2").remove(0);
    pass_trials(&mut fleet, "2");
    fleet.cabinet(&first).write_fault("motor_x_timeout", true);
    fleet.pass(3);
    assert_eq!((rollout(&fleet, number).state, ordered(&fleet, "package")), (RolloutState::RolledBack, vec![first]));
}

fn a_cabinet_that_falls_silent_in_its_trial_holds_the_rollout_and_fails_nothing(database: Option<String>) {
    let mut fleet = open(database, &["a", "b"]);
    let number = install(&mut fleet, "fleet", "1");
    let first = ordered(&fleet, "1").remove(0);
    fleet.cabinet(&first).disconnect();
    fleet.pass(2 * 3600 + 600);
    let waiting = rollout(&fleet, number);
    assert_eq!((waiting.state, waiting.wave, waiting.cabinets.failed), (RolloutState::Running, 1, 0));
    fleet.connect(&first);
    fleet.pass(5);
    pass_trials(&mut fleet, "1");
    fleet.pass(130);

    // One that stays online and never ends its trial does fail.
    assert_eq!(ordered(&fleet, "1").len(), 1);
    fleet.pass(2 * 3600 + 600);
    assert!(rollout(&fleet, number).detail.contains("did not report"));
}

fn an_order_outlives_a_hub_restart_a_new_card_and_a_passing_refusal(database: Option<String>) {
    let mut fleet = open(database, &["a"]);
    fleet.cabinet("a").refuses = Some("the cabinet is shutting down");
    let number = fleet.ok::<InstallRelease>(json!({"target": "a", "release": "1"})).rollout.unwrap();
    while fleet.cabinet("a").lines().iter().all(|line| !line.contains("cancelled")) {
        fleet.jump(std::time::Duration::from_millis(500));
        fleet.settle();
    }
    fleet.cabinet("a").refuses = None;
    fleet.restart_hub();
    fleet.pass(10);
    assert_eq!(ordered(&fleet, "1"), ["a"]);

    fleet.add("a", "a");
    fleet.cabinet("a").program = package();
    fleet.pass(5);
    assert_eq!((pass_trials(&mut fleet, "1"), rollout(&fleet, number).state), (1, RolloutState::Done));

    fleet.cabinet("a").refuses = Some("always");
    let number = install(&mut fleet, "a", "package");
    fleet.pass(10);
    assert_eq!(rollout(&fleet, number).detail, "a refused it: always");
}

fn a_delta_is_offered_once_it_is_made_and_only_for_a_base_that_the_hub_has(database: Option<String>) {
    let mut fleet = open(database, &["a"]);
    let offer =
        |fleet: &mut Fleet| fleet.cabinet("a").ledger.books().upkeep.install.clone().and_then(|order| order.offer);
    install(&mut fleet, "a", "1");
    let first = offer(&mut fleet).unwrap();
    assert_eq!(first.delta, None);
    pass_trials(&mut fleet, "1");

    install(&mut fleet, "a", "2");
    assert_eq!(offer(&mut fleet), None);
    fleet.hub.make_next_delta().unwrap();
    fleet.pass(2);
    let second = offer(&mut fleet).unwrap();
    let delta = second.delta.unwrap();
    assert!(delta.base == first.release.hash && delta.file.bytes * 5 < second.compressed.bytes, "{second:?}");
    pass_trials(&mut fleet, "2");

    // If no delta comes, the cabinet gets the whole program.
    install(&mut fleet, "a", "1");
    fleet.pass(700);
    assert_eq!(offer(&mut fleet).unwrap().delta, None);
    pass_trials(&mut fleet, "1");
    fleet.ok::<RemoveRelease>(json!({"name": "2"}));
    let files = fleet.hub.db().read(|tx| tx.all::<Hex<32>>("SELECT DISTINCT hash FROM release_chunks", vec![]));
    assert_eq!(files.unwrap(), [first.compressed.hash]);
}

fn what_cannot_be_installed_is_refused_with_its_cause(database: Option<String>) {
    let mut fleet = open(database, &["a", "old"]);
    fleet.cabinet("old").program = None;
    fleet.place("a", "Mall", "UTC");
    fleet.place("old", "Pier", "UTC");
    fleet.pass(1);
    add(&fleet, "1", "1").unwrap();
    assert!(add(&fleet, "1", "other").unwrap_err().message.contains("another program as 1"));
    assert_eq!(fleet.ok::<ListReleases>(json!({})).len(), 2);
    assert_eq!(fleet.ok::<ListAudit>(json!({"subject": "2"}))[0].action, "add_release");
    assert!(fleet.refused::<AddRelease>(json!({"bundle": "AAAA"})).contains("bundle"));
    assert!(fleet.refused::<InstallRelease>(json!({"target": "a", "release": "3"})).contains("no release 3"));
    assert!(fleet.refused::<InstallRelease>(json!({"target": "old", "release": "1"})).contains("old takes no updates"));

    let (mall, pier) = (fleet.limited(Role::Manager, "Mall"), fleet.limited(Role::Manager, "Pier"));
    assert!(fleet.ask::<InstallRelease>(&mall, json!({"target": "fleet", "release": "1"})).is_err());
    let started = fleet.ok::<InstallRelease>(json!({"target": "fleet", "release": "1"}));
    assert_eq!((started.waves, &started.left_out[0].cabinets), (vec![1], &vec!["old".to_owned()]));
    assert!(fleet.ask::<RollBackRollout>(&pier, json!({"number": started.rollout})).is_err());
    fleet.ask::<RollBackRollout>(&mall, json!({"number": started.rollout})).unwrap();
}

fn an_open_door_fails_nothing(database: Option<String>) {
    let mut fleet = open(database, &["a", "b"]);
    let set_door = |fleet: &mut Fleet, is_open| {
        fleet.cabinet("a").write(Event::Door { open: is_open });
        fleet.cabinet("a").report_faults(if is_open { &["door_open"] } else { &[] });
        fleet.pass(10);
    };
    set_door(&mut fleet, true);
    let install = |fleet: &mut Fleet, target, release| {
        let guards = Guards { report_within_s: 60, ..Guards::for_release() };
        let started = fleet.ok::<InstallRelease>(json!({"target": target, "release": release, "guards": guards}));
        fleet.pass(3);
        started.rollout.unwrap()
    };
    let number = install(&mut fleet, "a", "1");
    fleet.pass(100);
    assert_eq!(rollout(&fleet, number).detail, "waiting for the door of a to be shut");
    set_door(&mut fleet, false);
    assert_eq!((pass_trials(&mut fleet, "1"), rollout(&fleet, number).state), (1, RolloutState::Done));

    // It is not chosen for the first wave, and does not hold up the last.
    set_door(&mut fleet, true);
    let number = install(&mut fleet, "fleet", "2");
    assert_eq!(ordered(&fleet, "2"), ["b"]);
    pass_trials(&mut fleet, "2");
    fleet.pass(130);
    fleet.hub.make_next_delta().unwrap();
    fleet.pass(100);
    let ended = rollout(&fleet, number);
    assert_eq!(
        (ended.state, ended.cabinets.failed, ordered(&fleet, "2")),
        (RolloutState::Done, 0, vec!["a".to_owned()])
    );
}

fn a_rollback_never_returns_to_a_release_that_was_rolled_back_and_says_when_it_fails(database: Option<String>) {
    let mut fleet = open(database, &["a"]);
    add(&fleet, "3", "3").unwrap();
    let [first, second, third] = ["1", "2", "3"].map(|label| {
        let number = install(&mut fleet, "a", label);
        fleet.hub.make_next_delta().unwrap();
        fleet.pass(2);
        assert_eq!(pass_trials(&mut fleet, label), 1);
        number
    });
    let roll_back = |fleet: &mut Fleet, number| {
        fleet.ok::<RollBackRollout>(json!({"number": number}));
        fleet.pass(3);
        let group = rollout(fleet, number).rollback.remove(0);
        (group.state, group.reason)
    };
    let (state, reason) = roll_back(&mut fleet, second);
    assert!(state == DeliveryState::Overridden && reason.contains(&format!("rollout {third}")), "{reason}");
    fleet.ok::<RemoveRelease>(json!({"name": "1"}));
    let (state, reason) = roll_back(&mut fleet, third);
    assert!(state == DeliveryState::Overridden && reason.contains("release 1, which has been removed"), "{reason}");
    assert_eq!(roll_back(&mut fleet, first).0, DeliveryState::Waiting);
    assert_eq!(pass_trials(&mut fleet, "package"), 1);
    assert_eq!(rollout(&fleet, first).rollback[0].state, DeliveryState::Confirmed);
}
