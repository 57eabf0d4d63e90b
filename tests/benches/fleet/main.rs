//! The real hub and Mosquitto with up to 100,000 simulated cabinets, each beside a baseline in the same run.
//!
//! `cargo bench --bench fleet [-- sqlite|postgres [CABINETS]...]`. With `opening [CABINETS]`, it runs only `opening`.

#![allow(clippy::unwrap_used)]

mod bare;
mod cabinet;
mod link;
mod opening;

use std::fs;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use cabinet::{Cabinet, World};
use clawfleet_hub::control::settings::{ChangeSettings, GetChange};
use clawfleet_hub::management::cabinets::ListCabinets;
use clawfleet_hub::management::fleet::GetFleet;
use clawfleet_hub::store::db::Location;
use clawfleet_protocol::message::Desired;
use clawfleet_protocol::signature::FleetKey;
use clawfleet_tests::{Broker, Office, Postgres, number, wait_for};
use rumqttc::Transport;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::json;
use tokio::runtime::Runtime;

const ROUNDS: u64 = 3;
/// A larger fleet shares this many connections, because a process may open only so many files.
const MAX_CONNECTIONS: u64 = 10_000;
/// Connections opened at once, to stay within the broker's listen backlog.
const DIAL_AT_ONCE: u64 = 64;

fn main() {
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files }).unwrap();
    let words: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let sizes: Vec<u64> = words.iter().filter_map(|word| word.parse().ok()).collect();
    if words.iter().any(|word| word == "opening") {
        return opening::measure(sizes.first().copied().unwrap_or(5000));
    }
    let sizes = if sizes.is_empty() { vec![1000, 10_000, 100_000] } else { sizes };
    println!(
        "database  cabinets | entries/s: hub  bare  ratio  sends | odds change: hub  bare  ratio | hub: peak memory, CPU a cabinet"
    );
    for name in ["sqlite", "postgres"]
        .into_iter()
        .filter(|name| words.first().is_none_or(|word| word == name || word.parse::<u64>().is_ok()))
    {
        let postgres = (name == "postgres").then(Postgres::running);
        sizes.iter().for_each(|size| println!("{name:9} {size:8} | {}", measure(postgres.as_ref(), *size)));
    }
}

fn runtime() -> Runtime {
    tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap()
}

fn median(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times[times.len() / 2].as_secs_f64()
}

fn measure(postgres: Option<&Postgres>, size: u64) -> String {
    let cabinets: Vec<_> = (0..size).map(|id| Cabinet::new(id, number("CLAWFLEET_GAMES").unwrap_or(20))).collect();
    let ids: Vec<_> = cabinets.iter().map(|cabinet| cabinet.id.clone()).collect();
    let entries = cabinets.iter().map(|cabinet| cabinet.entries.len() as u64).sum::<u64>();
    let scratch = tempfile::tempdir().unwrap();
    let location = postgres.map_or(Location::Sqlite(scratch.path().join("bare")), |server| {
        Location::from_url(&server.database()).unwrap()
    });
    let bare_ingest = bare::insert(location, &cabinets).as_secs_f64();

    let mut broker = Broker::stopped();
    broker.add_config("max_queued_messages 250000\nset_tcp_nodelay true");
    broker.start();
    let office = Office::running(broker.port, postgres.map(Postgres::database).as_deref());
    let (client, bare_key) = (office.client(), FleetKey::from_seed([1; 32]));
    let (world, runtime) = (World::new(broker.port, &office, Some(bare_key.public())), runtime());
    let (sharing, mut cabinets) = (size.div_ceil(MAX_CONNECTIONS), cabinets.into_iter());
    for dialled in (0..size).step_by(sharing as usize) {
        runtime.block_on(world.until(&world.connected, dialled.saturating_sub(DIAL_AT_ONCE * sharing)));
        runtime.spawn(link::run(cabinets.by_ref().take(sharing as usize).collect(), Transport::Tcp, world.clone()));
    }
    // Each cabinet that the hub sees for the first time is a new record, so a large fleet takes minutes.
    let mut online = 0;
    while online < size {
        online = wait_for("more cabinets to be online", || {
            std::thread::sleep(Duration::from_micros(size * 10));
            Some(client.run(&GetFleet {}).unwrap().online).filter(|now| *now > online)
        });
    }

    // Every cabinet has a backlog, and all send at once, as when a hub comes back.
    let started = Instant::now();
    world.open.send_replace(true);
    runtime.block_on(world.until(&world.acked, entries));
    let (ingest, sends) = (started.elapsed().as_secs_f64(), world.batches.load(Relaxed) as f64 / size as f64);

    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for round in 1..=ROUNDS {
        let settings = json!({"payout": {"policy": "feedback", "games": 10 + round, "wins": 1}});
        let change: ChangeSettings = serde_json::from_value(json!({"target": "fleet", "set": settings})).unwrap();
        let started = Instant::now();
        let number = client.run(&change).unwrap().change;
        // Asking the hub is itself a load, so that waits until the answer could be yes.
        while world.reported.load(Relaxed) < round * size
            || client.run(&GetChange { number }).unwrap().progress.confirmed < size
        {
            std::thread::sleep(Duration::from_micros(size * 5));
        }
        ours.push(started.elapsed());
        runtime.block_on(world.until(&world.acked, entries + round * size));
        let document = Desired {
            version: round,
            settings,
            locked: Vec::new(),
            author: "admin".into(),
            plugins: Default::default(),
        };
        theirs.push(bare::relay(&world, &bare_key, &ids, &document));
    }

    // The list of all the cabinets is a check, and is not part of what the hub's usage is measured for.
    let (peak_mib, cpu_s) = usage(office.hub.as_ref().unwrap().process.0.id());
    let mut held: Vec<clawfleet_hub::management::cabinets::Cabinet> = Vec::new();
    while (held.len() as u64) < size {
        let after = held.last().map(|cabinet| cabinet.id.to_string());
        held.extend(client.run(&ListCabinets { after, ..ListCabinets::default() }).unwrap());
    }
    assert_eq!(world.failed_links.load(Relaxed), 0);
    assert_eq!(held.iter().map(|cabinet| cabinet.entries).sum::<u64>(), entries + ROUNDS * size);
    assert!(held.iter().all(|cabinet| cabinet.findings.is_empty()));
    runtime.shutdown_timeout(Duration::from_secs(30));
    let (rate, bare_rate, ours, theirs) =
        (entries as f64 / ingest, entries as f64 / bare_ingest, median(ours), median(theirs));
    format!(
        "{rate:8.0} {bare_rate:8.0} {:6.2} {sends:5.1} | {ours:10.2} s {theirs:5.2} s {:5.2} | {peak_mib:6} MiB {:8.2} ms",
        rate / bare_rate,
        ours / theirs,
        cpu_s * 1000.0 / size as f64
    )
}

/// A process's peak resident memory in MiB, and its CPU time in seconds.
fn usage(pid: u32) -> (u64, f64) {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let peak =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse::<u64>().ok());
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    let ticks: f64 = stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap()).sum();
    (peak.unwrap() / 1024, ticks / 100.0)
}
