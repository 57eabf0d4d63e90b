//! An old hub's folder, its database of either kind, and its backup.

use std::fs;
use std::sync::Arc;

use clawfleet_hub::accounting::statements::ListStatements;
use clawfleet_hub::alerts::{AlertKind, ListAlerts, ListWebhooks, RemoveWebhook};
use clawfleet_hub::management::sites::AddSite;
use clawfleet_hub::request::submission::Submission;
use clawfleet_hub::store::db::{Db, Location, system_clock};
use clawfleet_hub::webhook_signature::WebhookSignature;
use clawfleet_hub::{Actor, Hub, Options, params};
use clawfleet_tests::{Broker, Office, Postgres, free_port, run, wait_for};
use serde_json::{Value, json};

use crate::cabinet::{assert_has, totals};
use crate::{old_cabinet, old_office, sets};

#[test]
fn a_hub_carries_on_from_sqlite() {
    for set in sets() {
        let broker = Broker::running();
        carry_on(set, old_office(set, broker.port, None), &broker, None);
    }
}

#[test]
fn a_hub_carries_on_from_postgres() {
    let postgres = Postgres::running();
    for set in sets() {
        let broker = Broker::running();
        let mut office = old_office(set, broker.port, None);
        let url = postgres.load(&fs::read_to_string(office.path("postgres.sql")).unwrap());
        fs::remove_file(office.data().join("hub.sqlite")).unwrap();
        office.flags.push(format!("--database={url}"));
        carry_on(set, office, &broker, Some(&url));
    }
}

#[test]
fn a_hub_carries_on_from_a_backup() {
    for set in sets() {
        let broker = Broker::running();
        let office = old_office(set, broker.port, None);
        fs::remove_file(office.data().join("hub.sqlite")).unwrap();
        let expected = format!("demo: {} cabinets", if set == 1 { 4 } else { 7 });
        assert!(office.clawfleet(&["restore", "fleet.backup", "--data=hub"]).ok().contains(&expected));
        carry_on(set, office, &broker, None);
    }
}

/// Otherwise a released script has been edited, and hubs that ran it before lack the edit.
#[test]
fn an_old_database_migrates_to_the_tables_of_a_new_one() {
    for office in sets().into_iter().map(|set| old_office(set, free_port(), None)) {
        let [old, new] = ["hub/hub.sqlite", "new.sqlite"].map(|name| {
            let db = Db::open(Location::Sqlite(office.path(name)), system_clock()).unwrap();
            let sql = "SELECT sql FROM sqlite_schema WHERE sql IS NOT NULL ORDER BY name";
            db.read(|tx| tx.all::<String>(sql, params![])).unwrap()
        });
        assert_eq!(old, new);
    }
}

fn carry_on(set: u32, mut office: Office, broker: &Broker, database: Option<&str>) {
    let secrets: Value = serde_json::from_str(&fs::read_to_string(office.path("secrets.json")).unwrap()).unwrap();
    let secret = |name: &str| secrets[name].as_str().unwrap();
    check_what_runs_out(set, &office, database, &secrets);
    let token = office.token();
    office.start();
    assert_eq!(office.token(), token);
    let clawfleet = |line: &str| office.clawfleet(&Vec::from_iter(line.split(' '))).ok();
    let json = |line: &str| serde_json::from_str::<Value>(&clawfleet(&format!("{line} --json"))).unwrap();

    let (mall, pier) = (json("show mall-07"), json("show pier-02"));
    assert_has(&mall, json!({"name": "娃娃機", "site": "Mall", "tags": ["plush"], "policy": "fixed"}));
    assert_has(&mall["totals"], json!({"cash": 700, "cashless": 250, "plays": 4, "prizes": 3}));
    assert_eq!(json!([pier["currency"], pier["totals"]["cash"]]), json!(["JPY", 300]));
    let made = jiff::Timestamp::from_millisecond(secrets["time_ms"].as_i64().unwrap()).unwrap();
    let day = |hours: i64| (made + jiff::SignedDuration::from_hours(hours)).strftime("%F");
    let report = format!("report --by site --from {} --to {}", day(-48), day(48));
    for (line, expected) in [
        (format!("{report} --csv").as_str(), "Mall,USD,9.50,7.00,2.50,1.00,1.50,0.00,4,0,2,2,3,1,3,1,"),
        ("settings mall-07", "guarantee.amount 2000 (20.00 USD) mall-07"),
        ("history mall-07", "(opening)"),
        ("rollout list", "finished: 2 of 2 done"),
        ("schedule list", "weekend pier-02 sat,sun"),
        ("commands --cabinet mall-07", "credit of 3 games admin jam done"),
        ("payments", "order-1 mall-07 2.50 USD credited"),
        ("collection", "7.00 USD 1.00 USD 6.50 USD -0.50 USD"),
        ("stock", "Bears 0.50 USD low: 7"),
        ("findings", "the power failed during a commit"),
        ("plugin list", "house"),
        ("user list", "kim manager"),
        ("audit --author admin", "rotate_key"),
    ] {
        let said = clawfleet(line);
        assert!(Vec::from_iter(said.split_whitespace()).join(" ").contains(expected), "{expected:?} is not in\n{said}");
    }
    let seen = run(office.command(&["cabinets"]).env("CLAWFLEET_TOKEN", secret("token"))).ok();
    assert!(seen.contains("mall-07") && !seen.contains("pier-02"), "sam's token is for one site: {seen}");

    // Its own cabinet comes back, with two coins that it had not sent, and with the key from before the rotation.
    let site = old_cabinet(set);
    let table = format!("broker = \"mqtt://127.0.0.1:{}\"\nname = \"demo\"", broker.port);
    site.edit("[settings]", &format!("[fleet]\n{table}\ntrusted_keys = [{:?}]\n[settings]", secret("first_key")));
    let _daemon = site.start();
    let is_copied = || clawfleet("ledger mall-07").ends_with(&site.cabinetd(&["ledger", "export"]).ok());
    wait_for("the hub's copy to be the ledger", || is_copied().then_some(()));
    assert_has(&json("show mall-07")["totals"], totals());
    assert_eq!(json("findings").as_array().unwrap().len(), 1, "there is no new one");
    clawfleet("set mall-07 game.seconds=20 --wait");
    clawfleet("credit mall-07 3 --id jam-1 --reason jam --wait");
    clawfleet("credit mall-07 1 --wait");
    assert_has(&site.status(), json!({"settings_version": 3, "credits": 12}));

    let list = || {
        run(std::process::Command::new("openssl")
            .args(["crl", "-text", "-in"])
            .arg(office.path("hub/mosquitto/revoked.crl")))
        .ok()
    };
    clawfleet("enroll pier-05 --data hub --rules open");
    clawfleet("revoke pier-05 --data hub");
    assert_eq!(list().matches("Serial Number").count(), 2, "pier-03 stays revoked");
}

/// With the clock at the time at which the fixture was made.
fn check_what_runs_out(set: u32, office: &Office, database: Option<&str>, secrets: &Value) {
    let (secret, now) = (|name: &str| secrets[name].as_str().unwrap(), secrets["time_ms"].as_i64().unwrap());
    let database = database.map(|url| Location::from_url(url).unwrap());
    let options =
        Options { database, clock: Arc::new(move || now), ..Options::new(office.data(), "demo".parse().unwrap()) };
    let (hub, by) = (Hub::open(options).unwrap(), &Actor::hub());
    assert_eq!(hub.session(secret("session")).unwrap().unwrap().name, "kim");
    assert_eq!(hub.link_holder(secret("link")).unwrap().as_deref(), Some("lee"));
    assert!(hub.sign_in("kim", secret("password"), None).unwrap().is_ok());
    let again =
        hub.run_once(by, &Submission::new("a form"), AddSite { name: "Pier".to_owned(), time_zone: None }, drop);
    // Release 0.1.0 stored no outcome to give again.
    assert_eq!(again.err().map(|error| error.message).as_deref(), (set == 1).then_some("this form has acted already"));

    let body = json!({"id": "order-1", "cabinet": "mall-07", "amount": 250, "currency": "USD"}).to_string();
    let timestamp = &(now / 1000).to_string();
    let signature = &WebhookSignature::sign("again", timestamp, secret("payments"), body.as_bytes()).unwrap();
    let payment = hub.take_payment(WebhookSignature { id: "again", timestamp, signature }, body.as_bytes()).unwrap();
    assert_eq!(json!(payment.state), "credited");

    let statement = &hub
        .run(by, ListStatements { month: None, site: Some("Mall".to_owned()), ..ListStatements::default() })
        .unwrap()[0];
    assert_eq!((statement.takings, statement.share, statement.rent), (950, 238, 1000));
    let alerts = hub.run(by, ListAlerts::default()).unwrap();
    assert_eq!(Vec::from_iter(alerts.iter().map(|alert| alert.kind)), [AlertKind::LowStock]);
    assert_ne!(hub.run(by, ListWebhooks {}).unwrap()[0].waiting, 0);
    // Its port was free only then.
    hub.run(by, RemoveWebhook { name: "chat".to_owned() }).unwrap();
}
