//! Writes fixtures with the released programs. A fixture that exists is never written again.

use std::fs;
use std::path::Path;
use std::process::Command;

use clawfleet_protocol::bytes::Hex;
use clawfleet_protocol::signature::FleetKey;
use clawfleet_tests::{Broker, Site, entries_after, repository, run, wait_for};
use serde_json::json;

use crate::{await_cash, old_clawfleet, start_old_daemon, start_old_hub};

pub fn missing_fixtures(released: &Path) {
    let folder = repository().join("tests/fixtures/release-0.1.0");
    if !folder.join("messages").exists() {
        messages(released, &folder.join("messages"));
    }
    if !folder.join("uncounted.tar.gz").exists() {
        uncounted(released, &folder.join("uncounted.tar.gz"));
    }
}

/// What a cabinet with three coins sends, and how it refuses a stale command and stale settings.
fn messages(released: &Path, folder: &Path) {
    let (broker, key) = (Broker::running(), FleetKey::from_seed([7; 32]));
    let site = Site::new(&format!("{}trusted_keys = [\"{}\"]", broker.fleet_table(), key.public()));
    let mut daemon = start_old_daemon(released, &site);
    site.insert_coins(3);
    daemon.terminate();
    fs::create_dir_all(folder).unwrap();
    let keep = |name: &str, message: String| fs::write(folder.join(format!("{name}.json")), message).unwrap();

    // Entries must stay byte for byte, so this message is not parsed.
    let mut subscriber = broker.client("mosquitto_sub", "ledger");
    let batch = std::thread::spawn(move || run(subscriber.args(["-C", "1"])).ok());
    let _daemon = start_old_daemon(released, &site);
    keep("ledger", batch.join().unwrap());
    keep("status", broker.subscribe("status").until("its status", |status| status["online"] == true).to_string());
    let (reported, results) = (broker.subscribe("settings/reported"), broker.subscribe("command/result"));
    keep("reported", reported.next().to_string());

    let command = json!({"id": "a", "action": "credit", "plays": 1});
    site.edit("accept_unsigned = true", "");
    drop(_daemon);
    let _daemon = start_old_daemon(released, &site);
    broker.publish("command", key.sign(&broker.topic("command"), Some(Hex::ZERO), &command).unwrap(), false);
    keep("stale-link", results.next().to_string());
    let document = json!({"version": 0, "settings": {}});
    broker.publish("settings/desired", key.sign(&broker.topic("settings/desired"), None, &document).unwrap(), false);
    keep("stale-version", reported.until("the refusal", |report| report.get("rejected").is_some()).to_string());
}

/// A backup of a hub that counted 1.00 USD of the 3.00 in `pier-02`, and none of its one game, because the rest had
/// names that it could not read. It also counted the ledger of `mall-7` again under `mall-07`.
fn uncounted(released: &Path, archive: &Path) {
    let mut broker = Broker::running();
    let office = start_old_hub(released, &broker);
    let site = Site::named("mall-7", &office.fleet_table(broker.port));
    let mut daemon = start_old_daemon(released, &site);
    site.insert_coins(5);
    await_cash(&office, "mall-7", 500);
    daemon.terminate();
    site.edit("mall-7", "mall-07");
    let _daemon = start_old_daemon(released, &site);
    await_cash(&office, "mall-07", 500);

    let coin = |input: &str| json!({"kind": "money", "input": input, "amount": 100, "currency": "USD", "class": "cash", "bought": 1, "spent": 100});
    let grip = json!({"grab": 35, "lift": 35, "carry": 9});
    let events = [
        coin("coin1"),
        coin("token"),
        json!({"kind": "start", "funding": "paid", "paid": 100, "grip": grip, "strong": false, "basis": "duel", "settings_version": 0}),
        json!({"kind": "end", "charged": true, "prizes": 0}),
        json!({"kind": "fault", "name": "coin1_noisy", "detail": ""}),
        json!({"kind": "pin", "wrong_in_a_row": 1}),
        coin("token"),
    ];
    let (epoch, now) = ("00000000000000ab", jiff::Timestamp::now().as_millisecond());
    let nothing = json!({"v": 1, "epoch": epoch, "seq": 0, "boot": 1, "uptime_ms": 0, "time_ms": now, "synced": true, "hash": "0".repeat(32)});
    broker.address("pier-02");
    let entries = entries_after(&nothing.to_string(), &events).join(",");
    broker.publish("ledger", format!(r#"{{"epoch":"{epoch}","entries":[{entries}]}}"#), false);
    await_cash(&office, "pier-02", 100);
    wait_for("the backup", || old_clawfleet(released, &office, "backup fleet.backup --data=hub --json"));
    let mut tar = Command::new("tar");
    tar.args(["--create", "--use-compress-program=gzip -9n", "--owner=0", "--group=0", "--numeric-owner", "--file"]);
    run(tar.arg(archive).arg("fleet.backup").current_dir(office.path(""))).ok();
}
