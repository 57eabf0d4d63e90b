//! `broker-config`, `enroll` and `revoke` as commands: what they write, and what they refuse.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use clawfleet_hub::control::keys::RotateKey;
use clawfleet_hub::management::cabinets::ListCabinets;
use clawfleet_hub::management::sites::AddSite;
use clawfleet_protocol::signature::FleetKey;
use clawfleet_tests::{Broker, Office, Ran, Site, built, repository, run};
use serde_json::{Value, json};

/// A folder with `hub/fleet.pub`, and no hub.
pub struct OfficeFolder(pub Site);

impl OfficeFolder {
    fn new() -> Self {
        let folder = Self(Site::new(""));
        fs::create_dir(folder.0.path("hub")).unwrap();
        folder.write("hub/fleet.pub", FleetKey::from_seed([1; 32]).public().to_string());
        folder
    }

    pub fn configured() -> Self {
        let folder = Self::new();
        folder.run("broker-config --fleet demo --host 127.0.0.1").ok();
        folder
    }

    fn shell(&self, script: &str) -> Ran {
        let path = format!("{}:/usr/bin:/bin", built("clawfleet").parent().unwrap().display());
        let mut command = Command::new("bash");
        command
            .env_clear()
            .envs([("PATH", &*path), ("CLAWFLEET_DATA", "hub")])
            .env("DEPLOY", repository().join("deploy"));
        run(command.args(["-ec", script]).current_dir(self.0.path("")))
    }

    pub fn run(&self, arguments: &str) -> Ran {
        self.shell(&format!("clawfleet {arguments}"))
    }

    pub fn check(&self, id: &str) -> String {
        self.shell(&format!("cabinetd check --config cabinets/{id}/cabinet.toml")).ok()
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.0.path(name), bytes).unwrap();
    }
}

#[test]
fn a_config_passes_the_daemons_check_under_every_rule_profile() {
    let folder = OfficeFolder::configured();
    for rules in cabinetd::config::bundled_rules() {
        folder.run(&format!("enroll {rules}-1 --rules {rules}")).ok();
        let report = folder.check(&format!("{rules}-1"));
        assert!(report.contains(&format!("rules     {rules}:")) && report.contains("demo at mqtts://127.0.0.1:8883"));
    }
    folder.write("ours.toml", "name = \"ours\"\ncurrency = \"EUR\"\nmax_price = 50\n");
    folder.run("enroll euro --password --rules ours.toml --template \"$DEPLOY/wiring/pi5.toml\"").ok();
    assert!(folder.read("cabinets/euro/cabinet.toml").contains("money.coin1.value = 50 # CHECK: 0.50 EUR"));
    folder.run("enroll own --password --rules ours.toml").ok();
    let report = folder.check("own");
    assert!(report.contains("rules     ours") && report.contains("0.50") && report.contains(":8884"), "{report}");
    folder.run("enroll wired --rules open --template \"$DEPLOY/wiring/pi5.toml\"").ok();
    let wired = cabinetd::config::Config::load(&folder.0.path("cabinets/wired/cabinet.toml")).unwrap();
    let template = cabinetd::config::Config::load(&repository().join("deploy/wiring/pi5.toml")).unwrap();
    assert_eq!((wired.id.as_str(), wired.hardware.config), ("wired", template.hardware.config));
}

#[test]
fn the_rule_profile_is_asked_for_on_a_terminal_and_never_assumed() {
    let folder = OfficeFolder::configured();
    assert!(folder.run("enroll a").failed().contains("--rules with one of open, skill"));
    let asked = folder.shell(r"printf '\nmars\n6\n' | script -qec 'clawfleet enroll a' /dev/null").ok();
    assert!(asked.contains("6  taiwan") && asked.contains("no rule profile \"mars\""), "{asked}");
    assert!(folder.check("a").contains("rules     taiwan"));
}

#[test]
fn the_first_use_makes_the_authority_and_later_ones_remember_the_fleet_and_the_broker() {
    let folder = OfficeFolder::new();
    assert!(folder.run("enroll a --rules open --fleet demo").failed().contains("--broker"));
    assert!(folder.run("enroll a --rules open --broker mqtts://localhost:99").failed().contains("--fleet"));
    assert!(
        folder
            .run("enroll a --rules open --fleet demo --broker mqtts://localhost:99")
            .ok()
            .contains("new certificate authority")
    );
    folder.run("enroll b --rules open").ok();
    assert!(folder.check("b").contains("demo at mqtts://localhost:99"));
    folder.run("broker-config").ok();
    assert!(folder.read("hub/mosquitto/clawfleet.conf").contains("\nlistener 99\n"));
    folder.run("enroll c --rules open --password").ok();

    let secrets = "hub/tls/ca.key hub/tls/office.key hub/mosquitto/broker.key hub/mosquitto/passwords \
                   cabinets/a/cabinet.key cabinets/c/password";
    let keys = || secrets.split(' ').map(|name| folder.read(name)).collect::<Vec<_>>();
    for name in secrets.split(' ') {
        assert_eq!(fs::metadata(folder.0.path(name)).unwrap().permissions().mode() & 0o777, 0o600, "{name}");
    }
    let before = keys();
    folder.run("broker-config --host 127.0.0.2").ok();
    assert_eq!(keys(), before);
    let verify = "openssl verify -CAfile cabinets/a/ca.crt -purpose";
    folder.shell(&format!("{verify} sslserver -verify_ip 127.0.0.2 hub/mosquitto/broker.crt")).ok();
    folder.shell(&format!("{verify} sslclient cabinets/a/cabinet.crt")).ok();
    assert_ne!(folder.shell(&format!("{verify} sslserver cabinets/a/cabinet.crt")).code, Some(0));
}

#[test]
fn a_refusal_or_a_dry_run_changes_nothing_for_any_cabinet_of_a_list() {
    let folder = OfficeFolder::configured();
    folder.shell("clawfleet enroll old gone --rules open; clawfleet revoke gone; printf 'a\\n@office\\n' >list").ok();
    folder.write("dollars.toml", "hardware.plugin = 'mock'\nsettings.pricing.currency = 'USD'\n");
    let before = folder.0.snapshot();
    for (arguments, error) in [
        ("enroll a OLD --rules open", "old is enrolled already"),
        ("enroll a gone --rules open", "cabinets/gone exists"),
        ("enroll a b a --rules open", "a is listed twice"),
        ("enroll --list list --rules open", "list:2: \"@office\" cannot be a name"),
        ("enroll a --rules open --fleet other", "in the fleet demo, not other"),
        ("enroll a --rules open --site Mall", "kept by the hub"),
        ("enroll a --rules open --broker mqtt://127.0.0.1", "needs an mqtts:// broker"),
        ("enroll a --rules taiwan --template dollars.toml", "must be TWD"),
        ("enroll a --rules open --data nowhere", "no folder nowhere"),
        ("enroll a --rules open --out list", "cannot make the folder list"),
        ("revoke a", "a was not enrolled from hub"),
        ("broker-config --port 8884", "both 8884"),
    ] {
        let found = folder.run(arguments).failed();
        assert!(found.contains(error) && folder.0.snapshot() == before, "{arguments}: {found}");
    }
    assert_eq!(folder.run("enroll @office --rules open").code, Some(2));
    for arguments in ["enroll a b --rules open", "revoke old", "broker-config --hubs 3 --data new --host a --fleet b"] {
        let shown: Value = serde_json::from_str(&folder.run(&format!("{arguments} --dry-run --json")).ok()).unwrap();
        assert!(shown["dry_run"] == true && folder.0.snapshot() == before, "{arguments}");
    }
    fs::remove_file(folder.0.path("hub/tls/register.json")).unwrap();
    assert!(folder.run("broker-config --fleet demo --host a").failed().contains("it says who is revoked"));
}

#[test]
fn a_spreadsheet_is_enrolled_at_the_hub_with_its_newest_key_and_a_hub_that_is_down_delays_no_revocation() {
    let broker = Broker::stopped();
    let mut office = Office::stopped(broker.port, None);
    office.start();
    let text = "\u{feff}Route 4\r\n\r\nID;Name;Site\r\na-1;娃娃機;\r\na-2;;Pier\r\n;;\r\n";
    fs::write(office.path("list.csv"), text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).unwrap();
    let enroll =
        ["enroll", "--data=hub", "--list=list.csv", "--rules=open", "--site=Mall", "--broker=mqtts://127.0.0.1"];
    let (client, listed) = (office.client(), ListCabinets::default());
    client.run(&AddSite { name: "Mall".to_owned(), time_zone: None }).unwrap();
    assert!(office.clawfleet(&enroll).failed().contains("a-2: the hub has no site \"Pier\""));
    assert!(client.run(&listed).unwrap().is_empty() && !office.path("cabinets").exists());

    client.run(&AddSite { name: "Pier".to_owned(), time_zone: None }).unwrap();
    let newest = client.run(&RotateKey {}).unwrap().remove(0).public_key;
    office.clawfleet(&enroll).ok();
    let cabinets: Vec<_> = client.run(&listed).unwrap().iter().map(|one| json!([one.id, one.name, one.site])).collect();
    assert_eq!(cabinets, [json!(["a-1", "娃娃機", "Mall"]), json!(["a-2", "", "Pier"])]);
    assert!(fs::read_to_string(office.path("cabinets/a-2/cabinet.toml")).unwrap().contains(&newest));

    office.stop();
    let list = || fs::read(office.path("hub/mosquitto/revoked.crl")).unwrap().len();
    let (before, ran) = (list(), office.clawfleet(&["revoke", "a-1", "--data=hub"]));
    assert!(list() > before && ran.stdout.contains("revoked.crl") && ran.failed().contains("hub has not been told"));
    office.start();
    office.clawfleet(&["revoke", "a-1", "--data=hub"]).ok();
    assert!(client.run(&listed).unwrap()[0].revoked);
}
