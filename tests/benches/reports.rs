//! The overview and a month's reports over HTTP, with 10,000 cabinets and 10 million entries, beside summing the
//! entries.
//!
//! `cargo bench --bench reports [-- sqlite|postgres [CABINETS]]`. It needs about 6 GB in `TMPDIR`. With
//! `CLAWFLEET_KEEP=DIR`, a SQLite database is kept there, and used again by the next run. `CLAWFLEET_GAMES=3440`
//! gives each cabinet 100 games a day in place of 6.

#![allow(clippy::unwrap_used)]

#[allow(dead_code, reason = "only its games are wanted")]
#[path = "fleet/cabinet.rs"]
mod cabinet;

use std::path::PathBuf;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use clawfleet_console::Console;
use clawfleet_hub::accounting::reports::GetReport;
use clawfleet_hub::accounting::stock::{EditStock, RecordRefill};
use clawfleet_hub::alerts::conditions;
use clawfleet_hub::auth::users::AddUser;
use clawfleet_hub::http::api;
use clawfleet_hub::management::fleet::GetFleet;
use clawfleet_hub::management::import::Import;
use clawfleet_hub::registry::opening::SetOpeningHours;
use clawfleet_hub::request::submission::Submission;
use clawfleet_hub::store::db::Location;
use clawfleet_hub::sync::engine::{Engine, HubMode, ParsedMessages, RawMessage};
use clawfleet_hub::time::{DAY_MS, HOUR_MS};
use clawfleet_hub::{Actor, Hub, Operation, Options, http_client, params};
use clawfleet_protocol::bytes::Hex;
use clawfleet_protocol::entry::{Entry, EntryHash, Envelope, Stamp};
use clawfleet_protocol::topic::Channel;
use clawfleet_tests::{Broker, Postgres, number, wait_for};
use rustix::time::{ClockId, clock_gettime};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

/// 2027-01-01, 00:00 UTC.
const JANUARY_MS: i64 = 1_798_761_600_000;
const FIRST_MS: i64 = JANUARY_MS - DAY_MS;
const NOW_MS: i64 = JANUARY_MS + 33 * DAY_MS + 15 * HOUR_MS;
/// Of five entries each. They are spread evenly, so that every cabinet has every day, which is the most to sum.
static GAMES: LazyLock<u64> = LazyLock::new(|| number("CLAWFLEET_GAMES").unwrap_or(200).next_multiple_of(BATCH_GAMES));
const BATCH_GAMES: u64 = 40;
const ZONES: [&str; 4] = ["America/New_York", "America/Los_Angeles", "Europe/London", "Asia/Taipei"];
const ROUNDS: usize = 9;

fn main() {
    let words: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let size = words.iter().find_map(|word| word.parse().ok()).unwrap_or(10_000);
    let postgres = words.iter().any(|word| word == "postgres").then(Postgres::running);
    let scratch = tempfile::tempdir().unwrap();
    let folder = std::env::var_os("CLAWFLEET_KEEP").map_or(scratch.path().to_owned(), PathBuf::from);
    let database = postgres.as_ref().map(|server| Location::from_url(&server.database()).unwrap());
    let options = Options { database, clock: Arc::new(|| NOW_MS), ..Options::new(&folder, "demo".parse().unwrap()) };
    let hub = Hub::open(options).unwrap();
    println!("{:60}{:>10}{:>10}{:>10}{:>10}", "ms", "least", "median", "most", "mean CPU");
    if hub.run(&Actor::hub(), GetFleet {}).unwrap().cabinets == 0 {
        fill(&hub, size);
    }
    let all = hub.run(&Actor::hub(), from::<GetReport>(json!({"from": "2026-12-01"}))).unwrap();
    assert_eq!((all.totals[0].figures.takings, all.totals[0].figures.plays), (size * *GAMES * 100, size * *GAMES));

    let runtime = Runtime::new().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    runtime.spawn(api::serve(listener, api::router(hub.clone()).merge(Console::new(hub.clone()).router())));
    let bearer = format!("Bearer {}", std::fs::read_to_string(folder.join("admin.token")).unwrap().trim());
    let user = json!({"name": format!("viewer-{}", fastrand::u32(..)), "role": "viewer"});
    let link = hub.run(&Actor::hub(), from::<AddUser>(user)).unwrap().path;
    let cookie = format!(
        "clawfleet_session={}",
        hub.sign_in_by_link(link.rsplit(['/', '=']).next().unwrap(), &Submission::new("a link")).unwrap().unwrap()
    );
    let agent = http_client::agent(&url, Duration::from_secs(120));
    let get = |path: &str| {
        let request = agent.get(format!("{url}{path}")).header("authorization", &bearer).header("cookie", &cookie);
        let mut answer = request.call().unwrap();
        assert_eq!(answer.status(), 200, "{path}");
        answer.body_mut().with_config().limit(1 << 30).read_to_string().unwrap()
    };
    for path in [
        "/",
        "/reports?from=2027-01-01&to=2027-01-31",
        "/reports?from=2027-01-01&to=2027-01-31&by=cabinet&sort=takings",
        "/api/v1/overview",
        "/api/v1/overview?sort=change&search=cab",
        "/api/v1/reports?month=2027-01",
        "/api/v1/reports?month=2027-01&by=site&sort=takings",
        "/api/v1/reports?month=2027-01&by=cabinet&sort=takings",
        "/api/v1/reports/csv?month=2027-01&by=cabinet",
        "/api/v1/statements?month=2027-01",
        "/api/v1/cabinets/cab-00007/timeline?until_ms=1799761600000",
        "/api/v1/stock",
    ] {
        time(path, ROUNDS, || drop(get(path)));
    }
    time("one look for alerts", ROUNDS, || conditions::update_alerts(hub.db(), NOW_MS).unwrap());
    let amount = if postgres.is_some() { "(line::json ->> 'amount')::BIGINT" } else { "line ->> 'amount'" };
    let sql = format!(
        "SELECT strand, CAST(SUM({amount}) AS BIGINT) FROM entries WHERE kind = 'money' AND time_ms BETWEEN $1 AND $2
         GROUP BY strand"
    );
    time("baseline: a month's takings by cabinet, from the entries", 3, || {
        let sums = hub.db().read(|tx| tx.all::<(i64, u64)>(&sql, params![JANUARY_MS, JANUARY_MS + 31 * DAY_MS]));
        assert_eq!(sums.unwrap().len() as u64, size);
    });

    // On PostgreSQL, only the leading hub gives the fleet's metrics, and only a hub with a broker can lead.
    let _broker = postgres.is_some().then(|| lead(&hub, &runtime));
    time("/metrics", ROUNDS, || assert!(get("/metrics").contains("cab-00007")));
    runtime.shutdown_timeout(Duration::from_secs(30));
}

/// Connects the hub to a broker of its own, and waits until it leads. It then allows 30 s for the first duties.
fn lead(hub: &Hub, runtime: &Runtime) -> Broker {
    let broker = Broker::running();
    broker.connect_hub(hub, runtime);
    wait_for("the hub to lead", || hub.is_leading().then_some(()));
    std::thread::sleep(Duration::from_secs(30));
    broker
}

/// The CPU is this process's, so it leaves out PostgreSQL's. On a busy machine it says more than the times do.
fn time(what: &str, rounds: usize, mut work: impl FnMut()) {
    let cpu = || Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).unwrap();
    let (mut times, cpu_before) = (Vec::new(), cpu());
    for _ in 0..rounds {
        let started = Instant::now();
        work();
        times.push(started.elapsed());
    }
    times.sort();
    let shown = [times[0], times[rounds / 2], times[rounds - 1], (cpu() - cpu_before) / rounds as u32];
    println!("{what:60}{}", shown.map(|time| format!("{:10.1}", time.as_secs_f64() * 1e3)).concat());
}

fn from<O: Operation>(fields: Value) -> O {
    serde_json::from_value(fields).unwrap()
}

/// Through the hub's own ingest, a week of every cabinet at a time.
fn fill(hub: &Hub, size: u64) {
    let (mut engine, started) = (Engine::new(hub.clone(), HubMode::Leading), Instant::now());
    let id = |number: u64| format!("cab-{number:05}");
    let mut heads: Vec<_> = (0..size).map(|number| (number, 0, EntryHash::ZERO)).collect();
    for first in (0..*GAMES).step_by(BATCH_GAMES as usize) {
        for heads in heads.chunks_mut(100) {
            let batch = |(number, seq, prev): &mut (u64, u64, EntryHash)| {
                let (epoch, mut lines) = (Hex::from_u64(*number), Vec::new());
                for game in first..first + BATCH_GAMES {
                    let uptime_ms = (game * size + *number) * (NOW_MS - FIRST_MS) as u64 / (*GAMES * size);
                    let stamp = Stamp { uptime_ms, time_ms: FIRST_MS + uptime_ms as i64, synced: true };
                    for event in cabinet::game(game) {
                        let entry = Entry::seal(Envelope::new(epoch, *seq + 1, 1, *prev, stamp), &event).unwrap();
                        (*seq, *prev) = (entry.seq(), entry.position().hash);
                        lines.push(entry.line().to_owned());
                    }
                }
                let payload = format!("{{\"epoch\":\"{epoch}\",\"entries\":[{}]}}", lines.join(","));
                ParsedMessages::read((
                    id(*number).parse().unwrap(),
                    vec![RawMessage::new(Channel::Ledger, payload.as_bytes(), false)],
                ))
            };
            engine.store_messages(&heads.iter_mut().map(batch).collect::<Vec<_>>()).unwrap();
        }
        if first == 0 {
            import(hub, size, id);
            hub.db().write(|tx| (0..size).try_for_each(|number| describe(hub, tx, number, &id(number)))).unwrap();
        }
    }
    if hub.db().is_shared() {
        hub.db().write(|tx| tx.execute("ANALYZE", params![])).unwrap();
    }
    let entries: u64 = heads.iter().map(|(_, seq, _)| seq).sum();
    println!("{size} cabinets and {entries} entries, made and taken in within {:.0?}", started.elapsed());
}

/// Gives each cabinet its first site and cost, which also hold for the entries that the hub has. A site has ten cabinets.
fn import(hub: &Hub, size: u64, id: impl Fn(u64) -> String) {
    let mut file = "id,name,site,time zone,prize cost,currency\n".to_owned();
    for number in 0..size {
        let (site, zone) = (number / 10, ZONES[number as usize / 10 % ZONES.len()]);
        file += &format!("{},Plush bears,Site {site},{zone},2.50,USD\n", id(number));
    }
    time("an import of every cabinet", 1, || drop(hub.run(&Actor::hub(), Import::new(file.as_bytes(), None)).unwrap()));
}

/// Gives a cabinet its stock, and its site the opening hours.
fn describe(hub: &Hub, tx: &mut clawfleet_hub::store::db::Tx, number: u64, cabinet: &str) -> clawfleet_hub::Result<()> {
    let (by, site) = (Actor::hub(), format!("Site {}", number / 10));
    if number.is_multiple_of(10) {
        let hours = json!([{"days": "mon-sun", "from": "10:00", "until": "22:00"}]);
        hub.run_in(tx, &by, from::<SetOpeningHours>(json!({"site": site, "hours": hours})))?;
    }
    hub.run_in(tx, &by, from::<EditStock>(json!({"cabinet": cabinet, "box_capacity": 50_000})))?;
    hub.run_in(tx, &by, from::<RecordRefill>(json!({"cabinet": cabinet, "added": 1 + number % 100}))).map(drop)
}
