//! Real daemons, broker and hubs through a bad network, all killed at random while money moves, switches fail and
//! settings are rolled out.
//!
//! - `world`: the processes, and the failures that are injected. `orders`: credits and payments. `checks`: the checks.
//! - `purchases`: players who pay from the stickers. `CLAWFLEET_PAYMENTS` is their number.
//!
//! `CLAWFLEET_SEED` repeats a run's choices, though not its timing. `CLAWFLEET_ROUNDS` and `CLAWFLEET_CHAOS_SECONDS`
//! make it longer.

#![allow(clippy::unwrap_used)]

mod checks;
mod orders;
mod purchases;
mod world;

use std::process::Command;
use std::time::Duration;

use clawfleet_hub::control::commands::{Instruction, SendCommand};
use clawfleet_hub::registry::findings::FindingKind;
use clawfleet_hub::store::backup;
use clawfleet_hub::store::db::Location;
use clawfleet_hub::store::folder::DATABASE;
use clawfleet_tests::{Broker, Office, Postgres, Site, number, run, wait_for};
use world::World;

/// Each round's seed, and how long its failures last.
fn rounds(name: &'static str) -> impl Iterator<Item = (u64, Duration)> {
    let first = number("CLAWFLEET_SEED").unwrap_or_else(|| fastrand::u64(..1 << 32));
    let time = Duration::from_secs(number("CLAWFLEET_CHAOS_SECONDS").unwrap_or(12));
    let seeds = (first..).take(number("CLAWFLEET_ROUNDS").unwrap_or(1) as usize);
    seeds.inspect(move |seed| println!("{name}: CLAWFLEET_SEED={seed}")).map(move |seed| (seed, time))
}

#[test]
fn on_sqlite_the_hub_ends_with_every_entry_and_each_credit_has_acted_once() {
    for (seed, time) in rounds("sqlite") {
        let mut world = World::new(seed, None);
        let orders = world.with_trade(|world| world.inject_failures(time));
        checks::check(&world, &orders);
    }
}

#[test]
fn two_hubs_on_postgresql_share_the_batches_and_hand_over_the_lead() {
    for (seed, time) in rounds("postgresql") {
        let mut world = World::new(seed, Some(Postgres::running()));
        let orders = world.with_trade(|world| {
            world.inject_failures(time / 2);
            let first = world.leader();
            world.hubs[first].office.stop();
            assert_ne!(world.leader(), first);
            world.inject_failures(time / 2);
        });
        checks::check(&world, &orders);

        // A hub that does not lead acknowledges nothing but the batches that it has stored.
        let follower = &world.hubs[1 - world.leader()].proxy;
        let [before, _] = follower.count("/ledger/ack");
        wait_for("the follower to take a batch", || {
            world.cabinets[0].site.mock().step("pulse door 100 100");
            (follower.count("/ledger/ack")[0] > before).then_some(())
        });
        for hub in &world.hubs {
            let ([shared, _], [_, batches]) = (hub.proxy.count("$share/hubs/"), hub.proxy.count("\"entries\":["));
            assert!(shared > 0 && batches > 0, "{shared} shared subscriptions, {batches} batches");
        }
    }
}

#[test]
#[ignore = "it needs rmqttd; run `tests/campaign cluster`"]
fn on_a_cluster_every_ledger_matches_and_each_command_acts_once_while_nodes_and_hubs_die() {
    for (seed, time) in rounds("cluster") {
        let mut world = World::on_cluster(seed, 10);
        let orders = world.with_trade(|world| world.inject_failures(time));
        checks::check(&world, &orders);
    }
}

#[test]
fn a_hub_restored_from_an_old_backup_fills_up_again_and_repeats_nothing() {
    for (seed, time) in rounds("restore") {
        let mut world = World::new(seed, None);
        let (data, file) = (world.hubs[0].office.data(), world.hubs[0].office.path("backup"));
        let orders = world.with_trade(|world| {
            world.inject_failures(time / 4);
            let old = backup::back_up(&Location::Sqlite(data.join(DATABASE)), &file).unwrap();
            world.inject_failures(time / 2);
            wait_for("the backup to be out of date", || {
                let held: usize = world.cabinets.iter().map(|one| world.hubs[0].office.entries(&one.id).len()).sum();
                (held as u64 > old.entries).then_some(())
            });
            world.hubs[0].office.stop();
            assert_eq!(backup::restore(&file, &data, None, true).unwrap(), old);
            world.has_forgotten = true;
            world.inject_failures(time / 4);
        });
        checks::check(&world, &orders);
    }
}

#[test]
fn a_copied_data_folder_is_found_to_be_a_clone_while_other_cabinets_go_on() {
    let broker = Broker::running();
    let office = Office::running(broker.port, None);
    let [original, copy, other] = ["twin", "twin", "other"].map(|id| Site::named(id, &office.fleet_table(broker.port)));
    let (mut daemon, _other) = (original.start(), other.start());
    office.wait_until("twin", "its first entries", |twin| twin.cabinet.entries > 0);
    daemon.terminate();
    run(Command::new("cp").arg("-r").args([original.path("data"), copy.path("data")])).ok();

    let _twins = [original.start(), copy.start()];
    for (site, coins) in [(&original, 2), (&copy, 3), (&other, 4)] {
        site.insert_coins(coins);
    }
    // The two throw each other off the broker, and the hub still gets the coins of both.
    office.wait_until("twin", "the clone to be found", |twin| {
        twin.cabinet.findings.contains(&FindingKind::Clone) && twin.cabinet.totals.cash.0 == 500
    });
    let credit = |id| office.client().run(&SendCommand { plays: Some(1), ..SendCommand::new(id, Instruction::Credit) });
    assert!(credit("twin").unwrap_err().message.contains("two cabinets have the id twin"));
    credit("other").unwrap();
    let found = office.wait_until("other", "its coins and its credit", |other| {
        other.cabinet.totals.cash.0 == 400 && other.cabinet.totals.remote_credits == 1
    });
    assert_eq!(found.open_findings, []);
}
