//! Debian's Prometheus with the files in `deploy/`, and the back office's commands, against the real programs.

#![allow(clippy::unwrap_used)]

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use clawfleet_hub::http_client;
use clawfleet_tests::{Broker, Office, Process, Site, built, free_port, get, repository, run, wait_for};
use serde_json::Value;

/// Prometheus on the config in `folder`, only scraping more often.
struct Prometheus(u16, #[allow(dead_code, reason = "it runs until this is dropped")] Process);

impl Prometheus {
    fn start(folder: &Path) -> Self {
        let (config, port) = (folder.join("prometheus.yml"), free_port());
        fs::write(&config, fs::read_to_string(&config).unwrap().replace("30s", "2s").replace("25s", "2s")).unwrap();
        let mut command = Command::new("prometheus");
        command.args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"]).current_dir(folder);
        Self(port, Process::spawn(command.arg(format!("--web.listen-address=127.0.0.1:{port}")).stderr(Stdio::null())))
    }

    fn wait_for_data(&self, query: &str) {
        let url = format!("http://127.0.0.1:{}/api/v1/query", self.0);
        wait_for(&format!("data for {query}"), || {
            let mut answer =
                http_client::agent(&url, Duration::from_secs(60)).post(&url).send_form([("query", query)]).ok()?;
            let answer: Value = serde_json::from_slice(&answer.body_mut().read_to_vec().ok()?).ok()?;
            assert_ne!(answer["errorType"], "bad_data", "{query}: {answer}");
            answer["data"]["result"][0]["value"][1].as_str().filter(|value| *value != "NaN").map(drop)
        });
    }
}

fn hubs_page(url: &str, token: &str) -> String {
    let request = http_client::agent(url, Duration::from_secs(60)).get(format!("{url}/metrics"));
    request
        .header("authorization", format!("Bearer {}", token.trim()))
        .call()
        .unwrap()
        .body_mut()
        .read_to_string()
        .unwrap()
}

fn lint(page: &str, folder: &Path) {
    fs::write(folder.join("page"), page).unwrap();
    run(Command::new("sh").args(["-c", "promtool check metrics < page"]).current_dir(folder)).ok();
}

fn deployed(path: &str) -> String {
    fs::read_to_string(repository().join("deploy").join(path)).unwrap()
}

#[test]
fn the_alert_rules_pass_their_tests_and_each_has_one() {
    let folder = repository().join("deploy/prometheus");
    run(Command::new("promtool").args(["test", "rules", "clawfleet.rules.test.yml"]).current_dir(folder)).ok();
    let tests = deployed("prometheus/clawfleet.rules.test.yml");
    for name in
        deployed("prometheus/clawfleet.rules.yml").lines().filter_map(|line| line.trim().strip_prefix("- alert: "))
    {
        assert!(tests.contains(name), "{name}");
    }
}

#[test]
fn the_demo_has_a_history_and_every_dashboard_query_finds_data_in_it() {
    let folder = tempfile::tempdir().unwrap();
    let (shown, mut command) = (folder.path().join("shown"), Command::new(built("clawfleet")));
    command.args(["demo", "--cabinets", "1"]).env("TMPDIR", folder.path()).stdout(File::create(&shown).unwrap());
    let _demo = Process::spawn(&mut command);
    let shown = wait_for("the demo", || fs::read_to_string(&shown).ok().filter(|shown| shown.contains("(cd ")));
    let after = |start: &str| shown.split_once(start).unwrap().1.split_whitespace().next().unwrap();
    let (url, token, prometheus) =
        (after("CLAWFLEET_HUB="), after("CLAWFLEET_TOKEN="), Prometheus::start(Path::new(after("(cd "))));

    let clawfleet = |words: &str| {
        let mut command = Command::new(built("clawfleet"));
        run(command.args(words.split(' ')).env("CLAWFLEET_HUB", url).env("CLAWFLEET_TOKEN", token)).ok()
    };
    // On the first of a month, that month may have no takings yet.
    let statements =
        format!("statements {}", (jiff::Timestamp::now() - jiff::SignedDuration::from_hours(48)).strftime("%Y-%m"));
    for (words, expected) in [
        ("report --by site", "西門町 (simulated)"),
        ("report --cabinet sim-airport-1", "12.50%"),
        ("report --by week --csv", "\u{feff}week,currency,takings"),
        (&statements, "25.00%"),
        ("collection", "-5.00 USD"),
        ("collection --uncounted", "sim-ximen-1"),
        ("stock", "low: "),
        ("stock refills", "simulated"),
        ("alerts", "motor_x_timeout"),
        ("history", "a dearer prize"),
        ("rollout", "finished: 2 of 2"),
        ("eva-dts sim-ximen-1", "DXS*"),
        ("set sim-airport-2 pricing.price=300 --wait", "300"),
    ] {
        let printed = clawfleet(words);
        assert!(printed.contains(expected), "{words}:\n{printed}");
    }

    let mut queries = 0;
    for name in ["fleet", "cabinet"] {
        let dashboard: Value = serde_json::from_str(&deployed(&format!("grafana/dashboards/{name}.json"))).unwrap();
        for panel in dashboard["panels"].as_array().unwrap() {
            assert!(["stat", "timeseries", "table", "bargauge"].contains(&panel["type"].as_str().unwrap()));
            let source = format!("uid: {}\n", panel["datasource"]["uid"].as_str().unwrap());
            assert!(deployed("grafana/provisioning/datasources/clawfleet.yml").contains(&source));
            for query in panel["targets"].as_array().unwrap().iter().map(|target| target["expr"].as_str().unwrap()) {
                let query = query.replace("$site", ".*").replace("$cabinet", "mall-01");
                prometheus.wait_for_data(&query.replace("$__rate_interval", "1m").replace("$__range", "1d"));
                queries += 1;
            }
        }
    }
    assert!(queries > 30);
    prometheus.wait_for_data(r#"clawfleet_cabinet_info{cabinet="mall-01", site="Mall"}"#);
    prometheus.wait_for_data(r#"ALERTS{alertname="CabinetOutOfOrder", cabinet="sim-bowling-2"}"#);
    let (page, rules) = (hubs_page(url, token), deployed("prometheus/clawfleet.rules.yml"));
    lint(&page, folder.path());
    let words = rules.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    for metric in words.filter(|word| word.starts_with("clawfleet_")) {
        assert!(page.contains(&format!("# TYPE {metric} ")), "a rule names {metric}");
    }
    let manual = fs::read_to_string(repository().join("docs/reference/metrics.md")).unwrap();
    for metric in page.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next()) {
        assert!(manual.contains(&format!("`{metric}`")), "the manual lacks {metric}");
    }
}

#[test]
fn a_real_cabinet_is_discovered_and_its_coins_are_collected_and_reported() {
    let (broker, port, folder) = (Broker::running(), free_port(), tempfile::tempdir().unwrap());
    let office = Office::running(broker.port, None);
    let site = Site::new(&format!("{}\n[metrics]\nlisten = \"127.0.0.1:{port}\"\n", office.fleet_table(broker.port)));
    let _daemon = site.start();
    site.insert_coins(3);
    office.wait_until("mall-07", "its coins", |it| it.cabinet.totals.cash.0 == 300 && it.cabinet.currency.is_some());
    let clawfleet = |words: &str| office.clawfleet(&words.split('|').collect::<Vec<_>>());
    assert!(clawfleet("scrape|mall-07|no port").failed().contains("HOST:PORT"));
    clawfleet(&format!("scrape|mall-07|127.0.0.1:{port}")).ok();
    for words in ["site|add|A \"B\"", "site|add|Other", "edit|mall-07|--site|A \"B\""] {
        clawfleet(words).ok();
    }
    let config = deployed("prometheus/prometheus.yml").replace("127.0.0.1:8750", &format!("127.0.0.1:{}", office.port));
    let token = clawfleet("token|add|prometheus|--role|viewer").ok();
    for (name, text) in [
        ("prometheus.yml", config),
        ("clawfleet.token", token),
        ("clawfleet.rules.yml", deployed("prometheus/clawfleet.rules.yml")),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let prometheus = Prometheus::start(folder.path());

    for (words, expected) in [
        ("collection|add|mall-07|2.50", "-0.50 USD"),
        ("stock|set|mall-07|--cost|1.25|--box-holds|400", "1.25 USD"),
        ("stock|refill|mall-07|40", " 40 "),
        ("site|hours|A \"B\"|mon-fri 10:00-22:00|sat, sun 09:00-01:00", "opening hours"),
        ("site|commission|A \"B\"|12.5", "terms"),
        ("site|show|A \"B\"", "12.50%"),
        ("report|--by|site|--csv", "\"A \"\"B\"\"\",USD,3.00,"),
        ("alerts|rules|--offline-minutes|45", "45"),
    ] {
        let printed = clawfleet(words).ok();
        assert!(printed.contains(expected), "{words}:\n{printed}");
    }
    assert!(clawfleet("collection|add|mall-07|2,50").failed().contains("write it as 12.50"));

    assert_eq!(get(office.port, "/metrics").0, 401);
    assert!(
        !hubs_page(&office.url(), &clawfleet("token|add|other|--role|viewer|--site|Other").ok()).contains("mall-07")
    );
    lint(&get(port, "/metrics").1, folder.path());
    prometheus.wait_for_data(r#"cabinet_ledger_commit_seconds_bucket{job="cabinets", cabinet="mall-07"}"#);
    prometheus.wait_for_data(r#"clawfleet_cabinet_takings_minor_units_total{currency="USD", site='A "B"'} == 300"#);
}
