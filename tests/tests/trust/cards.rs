//! `clawfleet card`, and a Pi's first start through Caddy. `tests/packages/card` boots a whole system from such a card.

use std::fs;
use std::process::Command;

use clawfleet_tests::{Daemon, Office, Ran, Site, free_port, repository, run, wait_for};
use serde_json::Value;

use crate::route::Route;

const AUTHORITY: &str = "https/caddy/pki/authorities/local/root.crt";
const IMAGER: &str = "#cloud-config\nhostname: claw\nusers:\n- name: pi\n  passwd: \"$y$j9T$secret\"\nruncmd:\n  - [ rfkill, unblock, wifi ]\n";

/// Leaves a boot partition as Raspberry Pi Imager does, and a file that passes for the package.
fn write_stock_card(office: &Office) {
    fs::create_dir(office.path("boot")).unwrap();
    for (name, text) in [
        ("boot/user-data", IMAGER),
        ("boot/meta-data", "instance-id: rpi-imager-1\n"),
        ("boot/network-config", "network:\n  version: 2\n"),
        ("boot/cmdline.txt", "rootwait\n"),
        ("boot/config.txt", "dtoverlay=vc4-kms-v3d\n"),
        ("cabinetd.deb", "!<arch>\ndebian-binary"),
    ] {
        fs::write(office.path(name), text).unwrap();
    }
}

fn card(office: &Office, flags: &str) -> Ran {
    office.clawfleet(&Vec::from_iter(format!("card boot --package cabinetd.deb {flags}").split(' ')))
}

fn read(office: &Office, name: &str) -> String {
    fs::read_to_string(office.path(name)).unwrap()
}

/// A Pi with a copy of the card. Its folders are a test's, and not the system's.
fn pi(office: &Office) -> Site {
    let mut claim: Value = serde_json::from_str(&read(office, "boot/clawfleet/claim.json")).unwrap();
    claim["config"] = claim["config"].as_str().unwrap().replace("/var/lib/cabinetd", "data").into();
    let site = Site::new("");
    fs::remove_file(site.config()).unwrap();
    fs::write(site.path("claim.json"), claim.to_string()).unwrap();
    site
}

/// Starts the claim, and waits until the display shows something.
fn switch_on(site: &Site) -> (Daemon, String) {
    let claim = site.spawn(&mut site.command(&["claim"]));
    let mut displays = site.mock().watch_all();
    let shown = std::iter::repeat_with(|| displays.next_of("display_player")).find(|text| !text.trim().is_empty());
    (claim, shown.unwrap())
}

#[test]
fn a_card_keeps_what_was_there_and_bad_input_changes_nothing() {
    let route = Route::new(None);
    let office = &route.office;
    write_stock_card(office);
    office.clawfleet(&["release", "keygen", "keys"]).ok();
    fs::write(office.path("short"), "1234\n").unwrap();
    let good = "--wiring pi4 --rules taiwan --url https://hub.example";
    for (flags, cause) in [
        ("--wiring pi4 --rules taiwan".to_owned(), "only over HTTPS"),
        (good.replace("pi4", "pi3"), "pi3"),
        (good.replace("pi4", "mock.toml"), "data_dir"),
        (format!("{good} --release-key keys/release.key"), "not a release.pub"),
        (format!("{good} --hub-ca hub/tls/ca.key"), "private key"),
        (format!("{good} --wifi Mall --wifi-country TW --wifi-password-file short"), "8 to 63"),
        (format!("{good} --apn a;b"), "--apn"),
        (format!("{good} --cards 0"), "1 to 10000 cards"),
    ] {
        let said = card(office, &flags).failed();
        assert!(said.contains(cause) && !said.contains("secret:"), "{said}");
    }
    card(office, &format!("{good} --dry-run")).ok();
    assert_eq!(office.clawfleet(&["claims", "tokens", "--json"]).ok(), "[]\n");
    assert!(!office.path("boot/clawfleet").exists() && read(office, "boot/user-data") == IMAGER);

    assert!(card(office, &format!("{} --apn internet", good.replace("pi4", "pi5"))).ok().contains("take no update"));
    assert!(!card(office, &format!("{good} --release-key keys/release.pub")).ok().contains("warning"));
    let (user_data, config) = (read(office, "boot/user-data"), read(office, "boot/config.txt"));
    assert!(user_data.starts_with(IMAGER) && user_data.matches("setup.sh").count() == 1, "{user_data}");
    assert!(config.starts_with("dtoverlay=vc4-kms-v3d\n") && config.contains("\n[all]\ndtoverlay=\n"), "{config}");
    assert_eq!([config.matches("mcp23017").count(), config.matches("audio=off").count()], [1, 1]);
    assert_eq!(read(office, "boot/meta-data"), "instance-id: rpi-imager-1\n");
    assert!(!office.path("boot/clawfleet/clawfleet-modem.nmconnection").exists());
    let claim = read(office, "boot/clawfleet/claim.json");
    assert!(
        claim.contains("taiwan")
            && claim.contains(read(office, "keys/release.pub").trim())
            && !claim.contains("PRIVATE")
    );
}

#[test]
fn copies_of_one_card_join_with_their_own_keys_and_one_replaces_a_dead_card() {
    let (mut route, port) = (Route::new(None), free_port());
    let office = &route.office;
    let mut caddy = Command::new(repository().join("tests/caddy"));
    let _caddy =
        Daemon::spawn(caddy.arg(office.path("https")).args(["localhost", &port.to_string(), &office.port.to_string()]));
    let url = format!("https://localhost:{port}");
    let mut curl = Command::new("curl");
    curl.args(["--fail", "--noproxy", "*", "--cacert"]).arg(office.path(AUTHORITY)).arg(format!("{url}/healthz"));
    wait_for("Caddy", || (run(&mut curl).code == Some(0)).then_some(()));
    write_stock_card(office);
    fs::write(office.path("wiring.toml"), format!("data_dir = \"/var/lib/cabinetd\"\n{}", read(office, "mock.toml")))
        .unwrap();

    // A Pi sends its token to no server that it cannot verify.
    card(office, &format!("--wiring wiring.toml --rules open --url {url} --hub-ca hub/tls/ca.crt")).ok();
    let (claim, shown) = switch_on(&pi(office));
    assert!(shown == "no Hub" && claim.log().contains("certificate"), "{shown}");
    assert_eq!(office.clawfleet(&["claims", "--json"]).ok(), "[]\n");

    card(office, &format!("--wiring wiring.toml --rules open --url {url} --hub-ca {AUTHORITY} --cards 2")).ok();
    let (first, second, third) = (pi(office), pi(office), pi(office));
    let (_, code) = switch_on(&first);
    let (mut claim, again) = switch_on(&first);
    assert_eq!(code, again, "the code outlasts a power cut");
    let (mut spare, spare_code) = switch_on(&second);
    assert_eq!(switch_on(&third).1, "rEFUSEd");
    office.clawfleet(&["claims", "accept", &code, "mall-07"]).ok();
    assert!(claim.process.wait().success() && claim.log().contains(&code));
    let key = fs::read_to_string(first.path("cabinet.key")).unwrap();
    assert!(key != fs::read_to_string(second.path("cabinet.key")).unwrap() && !second.path("cabinet.crt").exists());
    let daemon = first.start();
    crate::route::syncs(&route.office, "mall-07", &first);

    drop(daemon);
    office.wait_until("mall-07", "it to be offline", |seen| !seen.cabinet.online);
    office.clawfleet(&["claims", "accept", &spare_code, "mall-07", "--replace"]).ok();
    assert!(spare.process.wait().success());
    let _daemon = second.start();
    second.wait_until("the old card's books", |now| now["totals"]["cash"] == 100 && now["credits"] == 2);
    route.restart_broker();
    assert!(!route.can_log_in("mall-07", &first));
    crate::route::syncs(&route.office, "mall-07", &second);
}
