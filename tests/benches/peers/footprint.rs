//! What a program takes without being hurried: its memory, its time to start, and its work while idle.

use std::thread::sleep;
use std::time::{Duration, Instant};

use clawfleet_ledger::Options;
use clawfleet_tests::LoopCard;

use crate::cabinet::Cabinet;
use crate::peer::{MPF, Peer, Peers, USUAL};
use crate::{Target, percentile, soak, usage};

const STARTS: usize = 15;
/// Long enough for a flash of attract mode, and a keep-alive.
const IDLE: Duration = Duration::from_secs(125);

/// Each is alone while it is measured, since PSS would divide the pages that two of them share.
pub fn memory() -> Vec<Target> {
    let peers = Peers::prepare();
    let [theirs, _] = [Peers::mpf, Peers::usual].map(|start| {
        let mut peer = start(&peers);
        for _ in 0..100 {
            peer.wire.press();
            peer.wire.release();
        }
        let pss = usage::pss_mib(peer.pid());
        println!("  {:<16} {pss:.1} MiB", peer.name);
        pss
    });
    let full = soak::full_ledger();
    let ledgers =
        [("Memory (PSS), new ledger", None, 1.0 / 3.0), ("Memory (PSS), full ledger", Some(full.as_path()), 0.4)];
    let measure = |(what, data_dir, limit)| {
        let cabinet = Cabinet::new(data_dir);
        let running = cabinet.settled(None);
        let (checking, _) = usage::work(running.pid());
        cabinet.site.insert_coins(1);
        cabinet.site.play();
        cabinet.wait_until_sent();
        let ours = usage::pss_mib(running.pid());
        println!("  {what}: {ours:.1} MiB, after a game and a scrub that took {checking:.1?} of processor time");
        running.stop();
        Target { what, unit: "MiB", ours, against: MPF, theirs, limit }
    };
    ledgers.map(measure).into()
}

pub fn start() -> Vec<Target> {
    let (peers, old) = (Peers::prepare(), Cabinet::new(Some(&soak::full_ledger())));
    let ours = |cabinet: &Cabinet| {
        let running = cabinet.start(None);
        let took = running.start;
        running.stop();
        took
    };
    let round = |_| [ours(&Cabinet::new(None)), ours(&old), peers.mpf().start, peers.usual().start];
    // The first round only fills the page cache.
    let rounds: Vec<_> = (0..=STARTS).map(round).skip(1).collect();
    let [new, full, theirs, _] = [(0, "new ledger"), (1, "full ledger"), (2, MPF), (3, USUAL)].map(|(at, name)| {
        let millis: Vec<_> = rounds.iter().map(|round| round[at].as_secs_f64() * 1000.0).collect();
        let [least, median, most] = [0, 50, 100].map(|percent| percentile(&millis, percent));
        println!("  {name:<16} median {median:.1} ms, from {least:.1} to {most:.1}");
        median
    });
    let target = |(what, ours)| Target { what, unit: "ms", ours, against: MPF, theirs, limit: 0.1 };
    [("Start to ready, new ledger", new), ("Start to ready, full ledger", full)].map(target).into()
}

pub fn idle() -> Vec<Target> {
    let (card, peers) = (LoopCard::new(64, "lazytime"), Peers::prepare());
    let cabinet = Cabinet::new(Some(&card.path().join("data")));
    let running = cabinet.settled(None);
    cabinet.site.insert_coins(1);
    cabinet.site.play();
    cabinet.wait_until_sent();
    // The game's entries have yet to be synced in sled.
    sleep(Options::default().mirror_after + Duration::from_secs(5));
    let others = [peers.mpf(), peers.usual()];
    sleep(Duration::from_secs(5));
    card.sync();

    let pids = [running.pid(), others[0].pid(), others[1].pid()];
    let (written, _, began, before) = (card.bytes_written(), running.feeds(), Instant::now(), pids.map(usage::work));
    sleep(IDLE);
    let (after, seconds, feeds) = (pids.map(usage::work), began.elapsed().as_secs_f64(), running.feeds());
    // Whatever has only been cached counts too.
    card.sync();
    let written = card.bytes_written() - written;
    assert!(feeds as u64 > IDLE.as_secs() / 3, "the watchdog was fed only {feeds} times");
    cabinet.wait_until_sent();

    let names = ["cabinetd"].into_iter().chain(others.iter().map(|peer: &Peer| peer.name));
    let share = |(at, name): (usize, &str)| {
        let percent = (after[at].0 - before[at].0).as_secs_f64() / seconds * 100.0;
        let wakes = (after[at].1 - before[at].1) as f64 / seconds;
        println!("  {name:<16} {percent:.3}% of a core, {wakes:.1} wake-ups a second");
        percent
    };
    let ours = names.enumerate().map(share).collect::<Vec<_>>()[0];
    vec![
        Target { what: "Idle: processor", unit: "%", ours, against: "one core", theirs: 100.0, limit: 0.001 },
        Target { what: "Idle: written", unit: "B", ours: written as f64, against: "nothing", theirs: 0.0, limit: 1.0 },
    ]
}
