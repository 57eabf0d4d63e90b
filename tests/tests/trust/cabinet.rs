//! The cabinet's side of TLS, passwords and signatures.

use std::fs;
use std::process::Command;

use clawfleet_protocol::signature::FleetKey;
use clawfleet_tests::{Broker, Site, repository, run};
use serde_json::{Value, json};

use crate::problem;

/// An authority other than `clawfleet`'s, whose certificates are valid from today.
const OPENSSL: &str = r#"
new() { openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -keyout "$1.key" -out "$1.pem" "${@:2}"; }
issue() { new "$@" -CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE; }
new ca -subj "/CN=my route"
issue broker -subj /CN=broker -addext subjectAltName=IP:127.0.0.1
issue mall-07 -subj /CN=mall-07
"#;

fn shell(site: &Site, script: &str) {
    run(Command::new("bash").args(["-ec", script]).current_dir(site.path(""))).ok();
}

/// A cabinet and a broker with those certificates, and with `more` run after that. The broker is not started.
fn secured(more: &str) -> (Site, Broker) {
    let (site, broker) = (Site::new(""), Broker::stopped());
    shell(&site, &format!("{OPENSSL}{more}"));
    let files = [("cafile", "ca.pem"), ("certfile", "broker.pem"), ("keyfile", "broker.key")];
    let files = files.map(|(key, name)| format!("{key} {}\n", site.path(name).display())).concat();
    let listener =
        format!("listener {} 127.0.0.1\nrequire_certificate true\nuse_identity_as_username true", broker.port);
    fs::write(broker.config(), format!("user root\n{listener}\n{files}")).unwrap();
    let files = "ca = \"ca.pem\"\ncertificate = \"mall-07.pem\"\nkey = \"mall-07.key\"";
    site.configure("", &format!("{}{files}", broker.fleet_table().replace("mqtt://", "mqtts://")));
    (site, broker)
}

#[test]
fn a_cabinet_says_why_it_will_not_talk_to_a_broker_and_connects_once_that_is_mended() {
    let future = "openssl req -new -key broker.key -subj /CN=b -out request; : >index; \
                  printf '[ca]\\ndefault_ca=a\\n[a]\\ndatabase=index\\nserial=serial\\npolicy=p\\n[p]\\nCN=supplied\\n' >ca.conf; \
                  openssl ca -batch -config ca.conf -md sha256 -rand_serial -cert ca.pem -keyfile ca.key -outdir . -in request \
                  -extfile <(echo subjectAltName=IP:127.0.0.1) -startdate 20900101000000Z -enddate 20910101000000Z -out future.pem";
    let stranger = "new other -subj /CN=other; \
                    openssl req -x509 -key broker.key -subj /CN=b -CA other.pem -CAkey other.key \
                    -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1 -out stranger.pem";
    let elsewhere = "openssl req -x509 -key broker.key -subj /CN=b -CA ca.pem -CAkey ca.key \
                     -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:broker.test -out elsewhere.pem";
    let (site, mut broker) = secured(&format!("cp broker.pem good.pem; {future}; {stranger}; {elsewhere}"));
    let _daemon = site.start();
    problem(&site, "the connection was refused; check that the broker is running, and the port in fleet.broker");
    for (certificate, why) in [
        ("future.pem", "not valid yet"),
        ("stranger.pem", "not issued by the authority in fleet.ca"),
        ("elsewhere.pem", "is for another name; check the host in fleet.broker"),
    ] {
        fs::copy(site.path(certificate), site.path("broker.pem")).unwrap();
        broker.start();
        problem(&site, why);
        broker.stop();
    }
    fs::copy(site.path("good.pem"), site.path("broker.pem")).unwrap();
    broker.start();
    let status = site.wait_until("the connection", |status| status["health"]["fleet_connected"] == true);
    assert_eq!(status["health"].get("fleet_problem"), None);
}

#[test]
fn a_cabinet_that_boots_with_a_stale_clock_says_why_it_waits_and_connects_once_the_clock_is_set() {
    let source = repository().join("tests/plugins/stale_clock.c");
    let build = format!("touch stale; cc -shared -fPIC -Wall -Wextra -Werror -o clock.so '{}'", source.display());
    let (site, mut broker) = secured(&build);
    broker.start();
    let mut command = site.command(&["run"]);
    let _daemon = site.spawn(command.env("LD_PRELOAD", site.path("clock.so")).env("STALE_CLOCK", site.path("stale")));
    problem(&site, "waiting for the clock to be set from the network");
    fs::remove_file(site.path("stale")).unwrap();
    let status = site.wait_until("the connection", |status| status["health"]["fleet_connected"] == true);
    assert_eq!((&status["health"]["clock_synced"], status["health"].get("fleet_problem")), (&json!(true), None));
}

#[test]
fn files_that_are_missing_or_mixed_up_are_named_before_the_start() {
    let (site, _broker) = secured("");
    for (old, new, error) in [
        ("\"ca.pem\"", "\"nosuch.pem\"", "fleet.ca: cannot read"),
        ("\"mall-07.pem\"", "\"broker.key\"", "does not hold a PEM certificate"),
        ("\"mall-07.key\"", "\"broker.key\"", "fleet.key: the key does not fit the certificate"),
        ("mqtts://", "mqtt://", "the broker is not mqtts://"),
        ("accept_unsigned = true", "trusted_keys = [\"abc\"]", "not a public key"),
    ] {
        site.edit(old, new);
        for command in ["check", "run"] {
            let found = site.cabinetd(&[command]).failed();
            assert!(found.contains(error) && !site.path("data").exists(), "{found}");
        }
        site.edit(new, old);
    }
}

#[test]
fn a_cabinet_logs_in_with_its_id_and_a_password() {
    let mut broker = Broker::stopped();
    let site = Site::new(&format!("{}password_file = \"password\"", broker.fleet_table()));
    shell(&site, "mosquitto_passwd -c -b accounts mall-07 'open sesame'");
    let accounts = site.path("accounts");
    fs::write(
        broker.config(),
        format!("user root\nlistener {} 127.0.0.1\npassword_file {}\n", broker.port, accounts.display()),
    )
    .unwrap();
    broker.start();
    fs::write(site.path("password"), "wrong\n").unwrap();
    let daemon = site.start();
    problem(&site, "does not accept this cabinet's password");
    drop(daemon);
    fs::write(site.path("password"), "open sesame\r\n").unwrap();
    let _daemon = site.start();
    site.wait_until("the connection", |status| status["health"]["fleet_connected"] == true);
}

#[test]
fn only_what_the_fleets_key_signed_for_this_topic_and_this_link_acts() {
    let (broker, key, stranger) = (Broker::running(), FleetKey::from_seed([1; 32]), FleetKey::from_seed([2; 32]));
    let site = Site::new(
        &broker.fleet_table().replace("accept_unsigned = true", &format!("trusted_keys = [\"{}\"]", key.public())),
    );
    let [presence, reported, results] =
        ["status", "settings/reported", "command/result"].map(|name| broker.subscribe(name));
    let next_link =
        || serde_json::from_value(presence.until("a link", |status| status["online"] == true)["link"].clone()).unwrap();
    let daemon = site.start();
    let old_link = next_link();
    drop(daemon);
    presence.until("the last will", |status| status["online"] == false);
    let _daemon = site.start();
    let link = next_link();

    let forgeries = |channel: &str, message: &Value| {
        let signed = key.sign(&broker.topic(channel), Some(link), message).unwrap();
        [
            (message.to_string(), "not signed"),
            (signed.replacen(":5", ":6", 1), "altered"),
            (stranger.sign(&broker.topic(channel), Some(link), message).unwrap(), "not a trusted key's"),
            (key.sign(&format!("clawfleet/v1/demo/mall-08/{channel}"), Some(link), message).unwrap(), "another topic"),
        ]
    };
    let desired = json!({"version": 1, "settings": {"pricing.price": 5}});
    for (payload, why) in forgeries("settings/desired", &desired) {
        broker.publish("settings/desired", payload, true);
        let report = reported.until(why, |report| report.get("rejected").is_some());
        assert!(report["version"] == 0 && report["rejected"]["reason"].as_str().unwrap().contains(why), "{report}");
    }
    let credit = json!({"id": "a", "action": "credit", "plays": 5});
    let replay = (key.sign(&broker.topic("command"), Some(old_link), &credit).unwrap(), "replay");
    for (payload, why) in forgeries("command", &credit).into_iter().chain([replay]) {
        broker.publish("command", payload, false);
        let result = results.next();
        assert!(result["ok"] == false && result["reason"].as_str().unwrap().contains(why), "{result}");
    }
    let ack = json!({"epoch": site.entries()[0]["epoch"], "seq": 1});
    broker.publish("ledger/ack", &ack, false);
    let status = site.wait_until("all to be counted", |status| status["health"]["refused_messages"] == 10);
    assert_eq!((&status["credits"], &status["price"]), (&json!(0), &json!(100)));
    assert_eq!(status["health"]["unsent_entries"], status["health"]["ledger_seq"]);

    for (channel, link, message) in
        [("settings/desired", None, desired), ("command", Some(link), credit), ("ledger/ack", Some(link), ack)]
    {
        broker.publish(channel, key.sign(&broker.topic(channel), link, &message).unwrap(), false);
    }
    site.wait_until("the signed ones to act", |status| {
        let is_acknowledged = status["health"]["unsent_entries"] != status["health"]["ledger_seq"];
        status["credits"] == 5 && status["price"] == 5 && is_acknowledged
    });
}
