//! Policy plugins that come from the fleet.

use std::fs;

use clawfleet_protocol::bytes::Sha256Sum;
use clawfleet_protocol::message::{CHUNK_BYTES, PluginChunk};
use clawfleet_tests::{Signer, Site, Subscriber, built};
use serde_json::{Value, json};

struct File {
    bytes: Vec<u8>,
    hash: Sha256Sum,
}

impl File {
    fn of(policy: &str) -> Self {
        Self::new(fs::read(built(&format!("libclawfleet_{policy}.so"))).unwrap())
    }

    fn new(bytes: Vec<u8>) -> Self {
        Self { hash: Sha256Sum::digest(&bytes), bytes }
    }

    /// Runs this file as the policy `house`.
    fn document(&self, version: u64, mut payout: Value) -> Value {
        payout["policy"] = json!("house");
        let plugins = json!({"house": {"hash": self.hash, "bytes": self.bytes.len()}});
        json!({"version": version, "settings": {"payout": payout}, "plugins": plugins})
    }

    fn chunk(&self, offset: usize) -> Value {
        json!(PluginChunk::new(self.hash, offset as u64, self.bytes[offset..].chunks(CHUNK_BYTES).next().unwrap()))
    }

    fn await_want(&self, wants: &Subscriber, offset: usize) {
        wants.until(&format!("a want at {offset}"), |want| *want == json!({"hash": self.hash, "offset": offset}));
    }

    /// Answers the wants from one chunk up to another.
    fn serve(&self, fleet: &Signer, wants: &Subscriber, from: usize, until: usize) {
        for offset in (0..self.bytes.len()).step_by(CHUNK_BYTES).take(until).skip(from) {
            self.await_want(wants, offset);
            fleet.send("plugin/chunk", &self.chunk(offset));
        }
    }
}

const ALL: usize = usize::MAX;

#[test]
fn a_plugin_resumes_after_a_power_cut_takes_over_between_games_and_rolls_back_with_no_download() {
    let mut fleet = Signer::start();
    let (site, wants) = (Site::new(&fleet.fleet_table()), fleet.broker.subscribe("plugin/want"));
    let (first, second) = (File::of("fixed"), File::of("random"));
    let daemon = site.start();
    fleet.next_link();
    fleet.send("settings/desired", &first.document(1, json!({"games": 1})));
    first.serve(&fleet, &wants, 0, 2);
    first.await_want(&wants, 2 * CHUNK_BYTES);
    drop(daemon);

    let daemon = site.start();
    fleet.next_link();
    assert_eq!(wants.next()["offset"], 2 * CHUNK_BYTES, "it goes on where it was, and then asks again");
    site.insert_coins(2);
    site.start_game();
    first.serve(&fleet, &wants, 2, ALL);
    let waiting = site.wait_until("the plugin to be accepted", |status| status["settings_waiting"] == true);
    assert_eq!((&waiting["settings_version"], &waiting["policy"]), (&json!(0), &json!("skill")));
    site.mock().step("pulse grab 20 10");
    let report = fleet.reported.until("version 1", |report| report["version"] == 1);
    assert_eq!((&report["plugin"]["hash"], &report["fields"][0]["name"]), (&json!(first.hash), &json!("games")));

    fleet.send("settings/desired", &second.document(2, json!({})));
    second.serve(&fleet, &wants, 0, ALL);
    fleet.reported.until("the second plugin", |report| report["plugin"]["hash"] == json!(second.hash));
    fleet.send("settings/desired", &json!({"version": 3, "settings": {}}));
    assert_eq!(fleet.reported.until("version 3", |report| report["version"] == 3).get("fields"), None);
    fleet.send("settings/desired", &first.document(4, json!({"games": 1})));
    assert_eq!(fleet.reported.until("version 4", |report| report["version"] == 4)["plugin"]["hash"], json!(first.hash));
    drop(daemon);

    // A copy that is lost is fetched again.
    fs::remove_file(site.path(&format!("data/policies/{}.so", first.hash))).unwrap();
    let daemon = site.start();
    fleet.next_link();
    assert_eq!(site.status()["alerts"], json!(["policy_file_refused"]));
    first.serve(&fleet, &wants, 0, ALL);
    site.wait_until("the alert to clear", |status| status["alerts"] == json!([]));
    drop(daemon);

    fleet.broker.stop();
    site.cabinetd(&["check"]).ok();
    let _daemon = site.start();
    let status = site.play();
    assert_eq!((&status["totals"]["strong_plays"], &status["alerts"]), (&json!(1), &json!([])));
    site.cabinetd(&["audit"]).ok();
}

#[test]
fn a_plugin_that_is_unsigned_damaged_or_unsound_is_refused_and_the_old_one_plays_on() {
    let mut fleet = Signer::start();
    let (site, wants) = (Site::new(&fleet.fleet_table()), fleet.broker.subscribe("plugin/want"));
    let (junk, rogue) = (File::new(vec![7; CHUNK_BYTES + 9]), File::of("rogue"));
    let _daemon = site.start();
    fleet.next_link();
    fleet.broker.publish("settings/desired", junk.document(1, json!({})), true);
    assert!(fleet.rejection(1).contains("accept_unsigned admits no plugin"));

    fleet.send("settings/desired", &junk.document(2, json!({})));
    junk.serve(&fleet, &wants, 0, 1);
    junk.await_want(&wants, CHUNK_BYTES);
    fleet.broker.publish("plugin/chunk", junk.chunk(CHUNK_BYTES), false);
    fleet.send("plugin/chunk", &json!(PluginChunk::new(junk.hash, CHUNK_BYTES as u64, &[8; 9])));
    assert!(fleet.rejection(2).contains("does not have the hash"), "so the unsigned chunk was not taken");

    // What a power cut left of an earlier try is no reason to refuse it.
    fs::write(site.path(&format!("data/download/{}.part", junk.hash)), vec![0; CHUNK_BYTES]).unwrap();
    fleet.send("settings/desired", &junk.document(3, json!({})));
    wants.until("a fresh start", |want| {
        fleet.send("plugin/chunk", &junk.chunk(want["offset"].as_u64().unwrap() as usize));
        want["offset"] == 0
    });
    junk.serve(&fleet, &wants, 1, ALL);
    assert!(fleet.rejection(3).contains("plugin house: it is not a Linux shared library"));

    fleet.send("settings/desired", &rogue.document(4, json!({"fault": "file"})));
    rogue.serve(&fleet, &wants, 0, ALL);
    assert!(fleet.rejection(4).contains("does not conform: answers: it made a forbidden system call"));
    assert!(!site.path("data/policies").exists());
    assert_eq!(fs::read_dir(site.path("data/download")).unwrap().count(), 1, "one download is kept at most");

    fleet.send("settings/desired", &junk.document(6, json!({})));
    junk.await_want(&wants, 0);
    fleet.send("settings/desired", &json!({"version": 5, "settings": {}}));
    let rejected = &fleet.reported.until("a rejection", |report| report["rejected"]["version"] == 5)["rejected"];
    assert!(rejected["reason"].as_str().unwrap().contains("the plugin for version 6 is on its way"));
    assert_eq!(rejected["stale"], true);
    assert_eq!(site.status()["settings_version"], 0);
    fleet.send("settings/desired", &json!({"version": 7, "settings": {}}));
    let report = fleet.reported.until("the newer document", |report| report["version"] == 7);
    assert_eq!((&report["plugin"]["name"], report.get("rejected")), (&json!("skill"), None));

    fs::create_dir(site.path("data/policies")).unwrap();
    fs::File::create(site.path("data/policies/large")).unwrap().set_len(256 << 20).unwrap();
    fleet.send("settings/desired", &junk.document(8, json!({})));
    assert!(fleet.rejection(8).contains("256 MiB is the most"));
}

#[test]
fn a_rule_profile_that_pins_the_program_refuses_a_plugin_before_it_is_fetched() {
    let mut fleet = Signer::start();
    let (site, file) = (Site::new(""), File::of("skill"));
    site.configure("rules = \"rules.toml\"", &fleet.fleet_table());
    let listed: Value =
        serde_json::from_str(&Site::new("").cabinetd(&["plugin", "inspect", "skill", "--json"]).ok()).unwrap();
    let approved = format!("approved_plugins = [{}]", listed["hash"]);
    for (rule, version) in ["odds_from_file_only = true", "fixed_grip = true", &approved].into_iter().zip(1..) {
        fs::write(site.path("rules.toml"), format!("name = \"pinned\"\n{rule}")).unwrap();
        let _daemon = site.start();
        fleet.next_link();
        let plugins = json!({"skill": {"hash": file.hash, "bytes": file.bytes.len()}});
        fleet.send("settings/desired", &json!({"version": version, "settings": {}, "plugins": plugins}));
        let reason = fleet.rejection(version);
        assert!(reason.contains(rule.split(' ').next().unwrap()) && !site.path("data/download").exists(), "{reason}");
    }
}
