//! An old cabinet's data folder.

use std::fs;
use std::process::Command;

use clawfleet_protocol::bytes::Sha256Sum;
use clawfleet_tests::{Daemon, SCRUBBED, Site, built, run, wait_for};
use serde_json::{Value, json};

use crate::{FIRST_SEGMENT, old_cabinet, sets};

/// 2.00 USD of the cash is from the card before.
pub fn totals() -> Value {
    json!({
        "cash": 900, "cashless": 250, "test": 100, "remote_credits": 3, "bonus_credits": 1,
        "plays": 4, "free_plays": 0, "strong_plays": 2, "voided_plays": 2, "test_plays": 0,
        "prizes": 3, "test_prizes": 0, "rejected_pulses": 1,
    })
}

/// Later releases may add fields.
#[track_caller]
pub fn assert_has(found: &Value, expected: Value) {
    for (name, value) in expected.as_object().unwrap() {
        assert_eq!(found[name], *value, "{name} in {found}");
    }
}

fn verdict(site: &Site) -> Value {
    serde_json::from_str(&site.cabinetd(&["ledger", "verify", "--json"]).ok()).unwrap()
}

fn export(site: &Site) -> String {
    site.cabinetd(&["ledger", "export"]).ok()
}

fn start_and_scrub(site: &Site) -> Daemon {
    let daemon = site.start();
    wait_for("the scrub", || daemon.log().contains(SCRUBBED).then_some(()));
    site.sync();
    daemon
}

#[test]
fn it_is_verified_audited_and_exported_untouched() {
    for site in sets().into_iter().map(old_cabinet) {
        let (before, verdict) = (site.snapshot(), verdict(&site));
        assert_has(&verdict, json!({"whole": true, "epochs": 2, "repairs": 0, "entries": site.entries().len()}));
        assert_has(&verdict["totals"], totals());
        let audit = site.cabinetd(&["audit"]).ok();
        assert!(audit.contains("games: 6") && audit.contains("Every grip and every settlement follows"), "{audit}");
        assert!(site.cabinetd(&["ledger", "evadts"]).ok().contains("\r\nVA1*1150*4*200*0\r\n"));
        assert!(site.cabinetd(&["ledger", "export", "--csv"]).ok().contains(",cashless,USD,250,2.50,"));
        let entries = site.entries();
        let kinds = "epoch boot stop settings keys restore money rejected credit command start drop prize end \
                     collection meter door service fault alert cleared";
        for kind in kinds.split(' ') {
            assert!(entries.iter().any(|entry| entry["kind"] == kind), "no {kind}");
        }
        let interrupted = Vec::from_iter(entries.iter().filter_map(|entry| entry.get("interrupted")));
        assert_eq!(interrupted, ["fault", "power"]);

        let record = site.path("data/flight/0001-motor_x_timeout.scenario");
        let replayed = run(Command::new(built("cabinetd")).args(["replay", "--json"]).arg(record)).ok();
        assert_has(&serde_json::from_str(&replayed).unwrap(), json!({"faults": ["motor_x_timeout"], "credits": 9}));
        assert!(site.snapshot() == before);
    }
}

#[test]
fn a_daemon_carries_on_from_it() {
    for site in sets().into_iter().map(old_cabinet) {
        let (old, mut daemon) = (export(&site), start_and_scrub(&site));
        let status = site.status();
        assert_has(&status, json!({"credits": 11, "balance": 50, "guarantee_at": 2000, "faults": [], "alerts": []}));
        assert_has(&status, json!({"settings_version": 2, "policy": "fixed"}));
        assert_has(&status["totals"], totals());
        assert_has(&status["since_collection"], json!({"cash": 200, "prizes": 0}));
        let settings = site.cabinetd(&["service", "settings"]).ok();
        let settings = Vec::from_iter(settings.split_whitespace()).join(" ");
        for row in ["game.seconds 45 menu", "[{ pay = 500, plays = 6 }] fleet, locked", "game.watch_ms 1000 file"] {
            assert!(settings.contains(row), "{row} is not in {settings}");
        }

        site.insert_coins(1);
        // Every second game is strong, and the policy goes on counting.
        assert_eq!([(); 2].map(|()| site.play()["totals"]["strong_plays"].clone()), [2, 3]);
        assert!(daemon.terminate().success());
        assert!(export(&site).starts_with(&old));
        assert_has(&verdict(&site)["totals"], json!({"cash": 1000, "plays": 6, "prizes": 4}));
        assert!(site.cabinetd(&["audit"]).ok().contains("games: 8"));
    }
}

#[test]
fn its_second_copy_alone_restores_a_lost_segment_or_the_whole_journal() {
    for set in sets() {
        let old = export(&old_cabinet(set));
        for is_all in [false, true] {
            let site = old_cabinet(set);
            match is_all {
                true => fs::remove_dir_all(site.path("data/ledger/journal")).unwrap(),
                false => fs::remove_file(site.path(FIRST_SEGMENT)).unwrap(),
            }
            let mut daemon = start_and_scrub(&site);
            let status = site.wait_until("the repair", |status| status["alerts"] == json!(["ledger_repaired"]));
            assert_has(&status["totals"], totals());
            assert_eq!(status["credits"], 11);
            assert!(daemon.terminate().success());
            assert!(export(&site).starts_with(&old));
            assert_eq!(verdict(&site)["whole"], true);
        }
    }
}

#[test]
fn its_wiring_serves_safe_off_with_a_broken_config() {
    for site in sets().into_iter().map(old_cabinet) {
        fs::write(site.config(), "[broken").unwrap();
        assert!(site.cabinetd(&["safe-off"]).failed().contains("no daemon has run with this config"));
        // The file names the folder that it was written in.
        let text = fs::read_to_string(site.path("data/wiring.json")).unwrap();
        let (body, sum) = text.trim_end().split_once('\n').unwrap();
        assert_eq!(Sha256Sum::digest(body).to_string(), sum);
        let wiring: Value = serde_json::from_str(body).unwrap();
        let here = site.path("").canonicalize().unwrap();
        let body = body.replace(wiring["setup"]["base_dir"].as_str().unwrap(), here.to_str().unwrap());
        fs::write(site.path("data/wiring.json"), format!("{body}\n{}\n", Sha256Sum::digest(&body))).unwrap();
        assert!(site.cabinetd(&["safe-off"]).ok().starts_with("safe:"));
    }
}
