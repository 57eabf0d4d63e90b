//! Old entries are compressed, and nobody can tell. `CLAWFLEET_DAYS=365` gives the sizes of a cabinet-year.

use std::cell::RefCell;
use std::fs;
use std::process::Command;
use std::rc::Rc;
use std::time::Duration;

use clawfleet_hub::accounting::entries::{ListEntries, recent_entries};
use clawfleet_hub::accounting::reports::{ExportEvaDts, GetTimeline};
use clawfleet_hub::management::storage::{EditStorage, GetStorage};
use clawfleet_hub::params;
use clawfleet_hub::store::backup;
use clawfleet_hub::store::db::Location;
use clawfleet_hub::time::{DAY_MS, HOUR_MS};
use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::bytes::Hex;
use clawfleet_protocol::entry::{Entry, EntryHash, Envelope, Stamp};
use clawfleet_protocol::event::Event;
use clawfleet_protocol::topic::Channel;
use clawfleet_replay::{Options, VirtualCabinet};
use clawfleet_runtime::PolicyClient;
use clawfleet_tests::manual::{code, page};
use clawfleet_tests::{Office, built, free_port, number, run};
use serde_json::{Value, json};

use crate::fleet::{Fleet, START_MS, admin};

on_both!(
    compressed_entries_come_back_byte_for_byte_and_can_be_made_rows_again,
    one_wrong_time_neither_compresses_recent_entries_nor_holds_up_old_ones,
    a_cabinet_year_of_compressed_entries_is_small,
);

const GAMES_A_DAY: u64 = 100;

/// The real core's ledger, with one coin a game and 100 games in each day's 14 hours.
fn play(days: u64) -> Vec<String> {
    let mut cabinet = VirtualCabinet::new(Options::default(), PolicyClient::in_process()).unwrap();
    let events = Rc::new(RefCell::new(vec![(Uptime::ZERO, Event::Epoch { parent: None, reason: "new".to_owned() })]));
    let (heard, mut dice) = (events.clone(), fastrand::Rng::with_seed(1));
    cabinet.listen(move |at, event| heard.borrow_mut().push((at, event.clone())));
    cabinet.set("payout", &json!({"policy": "feedback", "games": 10, "wins": 1})).unwrap();
    let (mut lines, mut prev) = (Vec::new(), EntryHash::ZERO);
    for day in 0..days {
        let mut starts = Vec::from_iter((0..GAMES_A_DAY).map(|_| dice.i64(0..14 * HOUR_MS)));
        starts.sort_unstable();
        for start_ms in starts {
            let began = cabinet.now();
            cabinet.mock(if dice.u8(..50) == 0 { "pulse bill 50 100" } else { "pulse coin1 50 100" }).unwrap();
            cabinet.mock(&format!("pulse right {} {}", dice.u32(200..2000), dice.u32(500..8000))).unwrap();
            assert!(cabinet.play().unwrap());
            for (at, event) in events.take() {
                // The virtual cabinet does not wait between games, so each game is moved to its time of day.
                let uptime_ms = start_ms + at.since(began).as_millis() as i64 + dice.i64(0..5);
                let time_ms = START_MS + day as i64 * DAY_MS + 8 * HOUR_MS + uptime_ms;
                let stamp = Stamp { uptime_ms: uptime_ms as u64, time_ms, synced: true };
                let envelope = Envelope::new(Hex::digest("storage"), lines.len() as u64 + 1, day + 1, prev, stamp);
                let entry = Entry::seal(envelope, &event).unwrap();
                prev = entry.position().hash;
                lines.push(entry.line().to_owned());
            }
        }
    }
    lines
}

fn send(fleet: &mut Fleet, id: &str, lines: &[String]) {
    for batch in lines.chunks(200) {
        let batch = format!(r#"{{"epoch":"{}","entries":[{}]}}"#, Hex::<8>::digest("storage"), batch.join(","));
        fleet.inject(id, Channel::Ledger, batch.as_bytes());
    }
}

fn fleet_with(database: Option<String>, days: u64) -> (Fleet, Vec<String>) {
    let (mut fleet, lines) = (Fleet::new(database, &[]), play(days));
    fleet.jump(Duration::from_secs(days * 86_400));
    send(&mut fleet, "a", &lines);
    (fleet, lines)
}

/// Lets the hub move all that it will. Returns how many entries are compressed.
fn compress(fleet: &mut Fleet) -> u64 {
    fleet.jump(Duration::from_secs(600));
    while fleet.engine.run_duties(true).has_more {}
    fleet.ok::<GetStorage>(json!({})).compressed_entries
}

fn rows(fleet: &Fleet) -> Vec<(u64, i64, String, String)> {
    fleet.hub.db().read(|tx| tx.all("SELECT seq, time_ms, kind, line FROM entries ORDER BY seq", params![])).unwrap()
}

/// Everything that the hub reads from stored entries.
fn views(fleet: &Fleet) -> (Vec<String>, Vec<Value>) {
    let (mut lines, mut after, mut views) = (Vec::new(), None, Vec::new());
    while let page = fleet.ok::<ListEntries>(json!({"cabinet": "a", "after": after, "limit": 777}))
        && page.next.is_some()
    {
        lines.extend(page.lines);
        after = page.next;
    }
    for (kinds, until_ms) in [("", None), ("settings", None), ("prize,end", Some(START_MS + DAY_MS + 13 * HOUR_MS))] {
        let mut page =
            fleet.ok::<GetTimeline>(json!({"cabinet": "a", "kinds": kinds, "until_ms": until_ms, "limit": 333}));
        while let Some(before) = page.older.clone() {
            views.push(json!(page));
            page = fleet.ok::<GetTimeline>(json!({"cabinet": "a", "kinds": kinds, "before": before, "limit": 333}));
        }
        assert!(!page.moments.is_empty());
        views.push(json!(page));
    }
    let recent = fleet.hub.db().read(|tx| recent_entries(tx, &admin(), "a", 1500)).unwrap();
    assert!(recent.iter().map(Entry::line).eq(&lines[lines.len() - 1500..]));
    // The other lines of this file hold the time at which it was made.
    let audit = json!(fleet.ok::<ExportEvaDts>(json!({"cabinet": "a"})))["text"].take();
    views.extend(audit.as_str().unwrap().lines().filter(|line| line.starts_with("CA")).map(Value::from));
    (lines, views)
}

fn compressed_entries_come_back_byte_for_byte_and_can_be_made_rows_again(database: Option<String>) {
    let (mut fleet, lines) = fleet_with(database, 5);
    let (before, rows_before) = (views(&fleet), rows(&fleet));
    assert_eq!((&before.0, compress(&mut fleet)), (&lines, 0), "entries are not compressed while they are recent");
    fleet.jump(Duration::from_secs(90 * 86_400));
    assert_eq!((compress(&mut fleet), rows(&fleet).len()), (2000, lines.len() - 2000));
    assert_eq!(views(&fleet), before);

    // An old batch that comes again, or comes under another id, is still recognised.
    ["a", "copy"].iter().for_each(|id| send(&mut fleet, id, &lines[..1200]));
    assert_eq!(fleet.ok::<GetStorage>(json!({})).entries, lines.len() as u64);

    let (own, mut restored) =
        (Location::Sqlite(fleet.folder.path().join("hub.sqlite")), Office::stopped(free_port(), None));
    let location = fleet.database.as_deref().map_or(own, |url| Location::from_url(url).unwrap());
    assert_eq!(backup::back_up(&location, &restored.path("backup")).unwrap().entries, lines.len() as u64);
    backup::restore(&restored.path("backup"), &restored.data(), None, false).unwrap();
    restored.start();
    assert_eq!(restored.entries("a"), lines);
    let verified: Value = serde_json::from_str(&restored.clawfleet(&["verify", "a", "--json"]).ok()).unwrap();
    assert_eq!((&verified["games"], &verified["differing"]), (&json!(5 * GAMES_A_DAY), &json!(0)));
    assert!(restored.clawfleet(&["storage"]).ok().contains("90 days"));

    assert!(fleet.refused::<EditStorage>(json!({"compress_after_days": 5000})).contains("3660"));
    fleet.ok::<EditStorage>(json!({"compress_after_days": 0}));
    assert_eq!((compress(&mut fleet), rows(&fleet)), (0, rows_before));
}

fn one_wrong_time_neither_compresses_recent_entries_nor_holds_up_old_ones(database: Option<String>) {
    let (mut fleet, _) = fleet_with(database, 3);
    for wrong_ms in [0, START_MS + 3650 * DAY_MS] {
        let sql = "UPDATE entries SET time_ms = $1 WHERE seq = 1000";
        fleet.hub.db().write(|tx| tx.queue(sql, params![wrong_ms])).unwrap();
        assert_eq!(compress(&mut fleet), 0);
    }
    fleet.jump(Duration::from_secs(90 * 86_400));
    assert_eq!(compress(&mut fleet), 1000);
}

#[test]
fn a_damaged_block_is_named_and_fails_a_backup_until_it_is_repaired_as_the_manual_says() {
    let (mut fleet, lines) = fleet_with(None, 5);
    fleet.jump(Duration::from_secs(90 * 86_400));
    assert_eq!(compress(&mut fleet), 2000);
    let folder = fleet.folder.path().to_owned();
    let clawfleet = |line: &str| run(Command::new(built("clawfleet")).args(line.split(' ')).current_dir(&folder));
    clawfleet("backup older.backup --data .").ok();
    let sql = "UPDATE entry_blocks SET lines = SUBSTR(lines, 1, 500) WHERE last_seq = 2000";
    fleet.hub.db().write(|tx| tx.queue(sql, params![])).unwrap();

    let place = "entries 1001 to 2000 of cabinet a (strand 1)";
    assert!(fleet.refused::<ExportEvaDts>(json!({"cabinet": "a"})).contains(place));
    assert!(clawfleet("backup newer.backup --data .").failed().contains(place));
    assert!(clawfleet("restore newer.backup --data new --dry-run").failed().contains(place));
    // The damaged backup may be the only one, so it can still be restored.
    fs::create_dir(folder.join("new")).unwrap();
    assert!(clawfleet("restore newer.backup --data new").ok().starts_with("Restored"));

    let repair = code(&page("operator/storage.md"), "sql");
    run(Command::new("sqlite3").args(["hub.sqlite", &repair]).current_dir(&folder)).ok();
    assert_eq!(views(&fleet).0, lines);
    clawfleet("backup repaired.backup --data .").ok();
}

fn a_cabinet_year_of_compressed_entries_is_small(database: Option<String>) {
    let size = |fleet: &Fleet| -> u64 {
        let sql = match &fleet.database {
            None => {
                "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
            }
            Some(url) => {
                run(Command::new("vacuumdb").args(["--full", "--quiet", url])).ok();
                "SELECT pg_database_size(current_database())"
            }
        };
        fleet.hub.db().read(|tx| tx.one(sql, params![])).unwrap()
    };
    let (days, mut fleet) = (number("CLAWFLEET_DAYS").unwrap_or(8), Fleet::new(database, &[]));
    let lines = play(days);
    fleet.jump(Duration::from_secs((days + 90) * 86_400));
    // The first block gives each table its first pages, which a year does not add to.
    let (first, rest) = lines[..lines.len() / 1000 * 1000].split_at(1000);
    send(&mut fleet, "a", first);
    compress(&mut fleet);
    let empty = size(&fleet);
    send(&mut fleet, "a", rest);
    let plain = size(&fleet);
    assert_eq!(compress(&mut fleet) as usize, first.len() + rest.len());
    let megabytes =
        |size: u64| (size - empty) as f64 / 1e6 * (365 * lines.len()) as f64 / (days as f64 * rest.len() as f64);
    let (plain, compressed) = (megabytes(plain), megabytes(size(&fleet)));
    println!(
        "a cabinet-year of {} entries: {plain:.1} MB as rows, {compressed:.1} MB compressed",
        lines.len() as u64 * 365 / days
    );
    // A few days add only a few pages to each table, and the last page of each is partly empty.
    assert!(compressed <= if days >= 365 { 10.0 } else { plain / 4.0 });
}
