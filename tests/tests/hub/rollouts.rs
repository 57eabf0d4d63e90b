//! Waves, and everything that stops them.

use clawfleet_hub::control::rollout::{
    GetRollout, PauseRollout, ResumeRollout, RollBackRollout, Rollout, RolloutState, StartRollout,
};
use clawfleet_hub::control::settings::{ChangeSettings, ListChanges};
use clawfleet_protocol::topic::Channel;
use serde_json::{Value, json};

use crate::fleet::Fleet;
use crate::ingest::{back_up, restore};
use crate::settings::prices;
use crate::simulated_cabinet::SimulatedCabinet;

on_both!(
    waves_soak_in_turn_through_a_restart_and_a_cabinet_that_is_off_catches_up,
    each_kind_of_failure_rolls_back_every_cabinet_that_was_reached,
    a_short_absence_a_tilt_and_an_old_fault_are_not_failures,
    no_wave_is_passed_on_cabinets_that_are_all_switched_off_or_unplayed,
    a_manager_can_pause_it_and_take_it_back_even_when_it_is_done,
    a_rollout_from_a_backup_replaces_no_newer_settings_by_its_next_wave,
    a_rollout_from_a_backup_replaces_no_newer_settings_by_a_rollback,
);

pub fn start(fleet: &mut Fleet, guards: Value) -> i64 {
    let number =
        fleet.ok::<StartRollout>(json!({"target": "fleet", "set": {"pricing.price": 200}, "guards": guards})).rollout;
    fleet.pass(2);
    number
}

pub fn look(fleet: &Fleet, number: i64) -> Rollout {
    fleet.ok::<GetRollout>(json!({"number": number})).rollout
}

pub fn reached(fleet: &Fleet) -> Vec<String> {
    let runs_it = fleet.cabinets.iter().filter(|(_, cabinet)| cabinet.setting("pricing.price") == 200);
    runs_it.map(|(name, _)| name.clone()).collect()
}

fn waves_soak_in_turn_through_a_restart_and_a_cabinet_that_is_off_catches_up(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a", "b", "c", "d", "e", "off"]);
    fleet.cabinet("off").disconnect();
    let number = start(&mut fleet, json!({"waves": "1,50%", "soak_s": 100}));
    assert!(
        fleet
            .refused::<ChangeSettings>(json!({"target": "fleet", "set": {"game.seconds": 9}}))
            .contains("rollout 1 is changing")
    );
    assert!(
        fleet.refused::<StartRollout>(json!({"target": "a", "set": {"game.seconds": 9}})).contains("is in rollout 1")
    );
    for expected in [1, 3, 5] {
        fleet.pass(60);
        assert_eq!((reached(&fleet).len(), look(&fleet, number).detail.as_str()), (expected, "soaking"));
        fleet.restart_hub();
        fleet.pass(45);
        fleet.pass(5);
    }
    let rollout = look(&fleet, number);
    assert_eq!((rollout.state, rollout.cabinets.done, rollout.cabinets.pending), (RolloutState::Done, 5, 1));
    assert_eq!(fleet.ok::<ListChanges>(json!({}))[0].note, "rollout 1");

    fleet.connect("off");
    fleet.add("new", "new");
    fleet.pass(2);
    assert_eq!((prices(&fleet), look(&fleet, number).cabinets.done), (vec![200; 7], 6));
    assert!(fleet.cabinets.values().all(|cabinet| cabinet.version() == 1));
}

fn each_kind_of_failure_rolls_back_every_cabinet_that_was_reached(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a", "b", "c"]);
    type Failure = fn(&mut SimulatedCabinet);
    let nothing: Failure = |_| {};
    let failures: [(Failure, Failure, &str); 6] = [
        (|cabinet| cabinet.refuses = Some("not here"), nothing, "refused it: not here"),
        (|cabinet| cabinet.loses = vec![Channel::SettingsDesired], nothing, "did not report"),
        (nothing, |cabinet| cabinet.report_faults(&["coil_timeout"]), "raised coil_timeout"),
        (nothing, SimulatedCabinet::disconnect, "went silent"),
        (nothing, |cabinet| cabinet.play(6, 6), "above a win rate of 0.5"),
        (nothing, |cabinet| cabinet.play(12, 0), "below a win rate of 0.1"),
    ];
    for (before, after, cause) in failures {
        before(fleet.cabinet("b"));
        let guards = json!({"waves": "100%", "report_within_s": 60, "silence_s": 30, "min_win_rate": 0.1, "max_win_rate": 0.5, "min_plays": 10});
        let number = start(&mut fleet, guards);
        after(fleet.cabinet("b"));
        fleet.pass(90);
        let rollout = look(&fleet, number);
        assert!(rollout.state == RolloutState::RolledBack && rollout.detail.contains(cause), "{cause}: {rollout:?}");

        let cabinet = fleet.cabinet("b");
        (cabinet.refuses, cabinet.loses) = (None, Vec::new());
        fleet.connect("b");
        fleet.cabinet("b").report_faults(&[]);
        fleet.pass(2);
        assert_eq!(prices(&fleet), [100; 3], "{cause}");
    }
    assert_eq!(fleet.ok::<ListChanges>(json!({})), []);
}

fn a_short_absence_a_tilt_and_an_old_fault_are_not_failures(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a", "b", "broken"]);
    fleet.cabinet("broken").report_faults(&["motor_x_timeout"]);
    let number = start(&mut fleet, json!({"waves": "2", "soak_s": 20, "silence_s": 60}));
    assert_eq!(reached(&fleet), ["a", "b"]);
    fleet.cabinet("a").report_faults(&["tilt"]);
    fleet.cabinet("b").disconnect();
    fleet.pass(50);
    assert_eq!(
        (reached(&fleet).len(), look(&fleet, number).detail.as_str()),
        (2, "waiting for 1 cabinet to come back")
    );
    fleet.connect("b");
    fleet.pass(40);
    assert_eq!((prices(&fleet), look(&fleet, number).state), (vec![200; 3], RolloutState::Done));
}

fn no_wave_is_passed_on_cabinets_that_are_all_switched_off_or_unplayed(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a", "b"]);
    fleet.cabinets.values_mut().for_each(SimulatedCabinet::disconnect);
    let number = start(&mut fleet, json!({"waves": "1", "soak_s": 0, "max_win_rate": 0.5, "min_plays": 5}));
    fleet.pass(3000);
    assert_eq!((look(&fleet, number).wave, look(&fleet, number).cabinets.pending), (0, 2));
    ["a", "b"].into_iter().for_each(|name| fleet.connect(name));
    fleet.pass(3000);
    let first = reached(&fleet);
    assert_eq!((first.len(), look(&fleet, number).detail.contains("5 more games")), (1, true));
    fleet.cabinet(&first[0]).play(5, 1);
    fleet.pass(10);
    assert_eq!(look(&fleet, number).state, RolloutState::Done);
}

fn a_manager_can_pause_it_and_take_it_back_even_when_it_is_done(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a", "b"]);
    let number = json!({"number": start(&mut fleet, json!({"waves": "1", "soak_s": 10}))});
    fleet.ok::<PauseRollout>(number.clone());
    fleet.pass(100);
    assert_eq!(reached(&fleet).len(), 1);
    fleet.ok::<ResumeRollout>(number.clone());
    fleet.pass(100);
    assert!(fleet.refused::<PauseRollout>(number.clone()).contains("has ended"));
    assert_eq!(fleet.ok::<RollBackRollout>(number).detail, "rolled back by ada");
    fleet.settle();
    assert_eq!(prices(&fleet), [100, 100]);
}

fn a_rollout_from_a_backup_replaces_no_newer_settings_by_its_next_wave(database: Option<String>) {
    restore_during_rollout(database, true);
}

fn a_rollout_from_a_backup_replaces_no_newer_settings_by_a_rollback(database: Option<String>) {
    restore_during_rollout(database, false);
}

/// The backup is taken in the first wave, before or after its cabinet has reported the version.
fn restore_during_rollout(database: Option<String>, has_reported: bool) {
    let mut fleet = Fleet::new(database, &["a", "b"]);
    let lost = if has_reported { vec![] } else { vec![Channel::SettingsDesired] };
    fleet.cabinets.values_mut().for_each(|cabinet| cabinet.loses.clone_from(&lost));
    let number = start(&mut fleet, json!({"waves": "1", "soak_s": 20, "report_within_s": 300}));
    let early = back_up(&fleet);
    fleet.cabinets.values_mut().for_each(|cabinet| cabinet.loses.clear());
    (0..30).for_each(|_| fleet.pass(10));
    assert_eq!(look(&fleet, number).state, RolloutState::Done);
    fleet.ok::<ChangeSettings>(json!({"target": "fleet", "set": {"pricing.price": 500}}));
    fleet.pass(5);

    restore(&mut fleet, &early);
    (0..10).for_each(|_| fleet.pass(100));
    let rollout = look(&fleet, number);
    assert_eq!((rollout.state, prices(&fleet)), (RolloutState::Running, vec![500, 500]));
    assert!(rollout.detail.ends_with("runs newer settings than this hub knows"), "{}", rollout.detail);
    fleet.ok::<RollBackRollout>(json!({"number": number}));
    assert_eq!(look(&fleet, number).state, RolloutState::RolledBack);
}
