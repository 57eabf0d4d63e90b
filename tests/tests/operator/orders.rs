//! Commands to one cabinet, payments, and who may do what.

use std::fs;

use clawfleet_hub::webhook_signature::WebhookSignature;
use clawfleet_tests::{built, run, wait_for};
use serde_json::json;

use crate::{Route, holds};

pub fn check(route: &mut Route) {
    each_command_acts_and_says_so(route);
    each_role_is_kept_to_its_own(route);
    users_get_a_link_a_role_and_sites(route);
    a_payment_is_signed_with_the_secret_that_was_printed(route);
    an_offline_cabinets_command_waits_and_can_be_withdrawn(route);
    a_new_card_gets_what_the_old_one_held_once(route);
}

fn each_command_acts_and_says_so(route: &Route) {
    route.rehearses("credit mall-07 2", "Would have sent credit of 2 games to mall-07");
    for _ in 0..2 {
        route.says("credit mall-07 2 --id jam-1 --reason jam --wait", "mall-07: credit of 2 games (command");
    }
    assert_eq!(route.mall.status()["credits"], 2);

    route.says("out-of-service mall-07 --wait", "is done");
    route.until("cabinets --trouble", |found| found[0]["faults"] == json!(["out_of_service"]));
    route.fails("self-test mall-07 --wait", "was refused");
    route.run("in-service mall-07 --wait").ok();
    route.says("self-test mall-07 --wait", "is done");
    route.says("identify mall-07 --seconds 1 --wait", "is done");
    route.says("clear mall-07 --wait", "is done");
    route.fails("clear mall-07 gremlins", "gremlins");

    let prizes = route.mall.status()["totals"]["prizes"].as_u64().unwrap();
    for command in ["book-prize", "book-prize", "reset-guarantee"] {
        route.fails(&format!("{command} mall-07"), "needs a reason");
        route.says(&format!("{command} mall-07 --id {command} --reason lodged --wait"), "is done");
    }
    assert_eq!(route.mall.status()["totals"]["prizes"], prizes + 1);
    route.mall.cabinetd(&["audit"]).ok();

    let record = route.run("flight mall-07 --wait").ok();
    let number = &route.json("commands --cabinet mall-07")[0]["number"];
    assert_eq!(route.run(&format!("commands show {number} --flight")).ok(), record);
    fs::write(route.office.path("flight.scenario"), record).unwrap();
    let mut replay = std::process::Command::new(built("cabinetd"));
    let replayed = run(replay.args(["replay", "--json"]).arg(route.office.path("flight.scenario"))).ok();
    assert_eq!(serde_json::from_str::<serde_json::Value>(&replayed).unwrap()["credits"], 2);

    route.run("restart mall-07 --wait").ok();
    let boots = |ledger: &str| ledger.matches("\"kind\":\"boot\"").count();
    assert_eq!(boots(&route.run("ledger mall-07").ok()), 2, "a restart is done only once the cabinet is back");
    route.mall.wait_until("it to be idle", |now| now["state"] == "idle");
    let is_copied = || route.run("ledger mall-07").ok() == route.mall.cabinetd(&["ledger", "export"]).ok();
    wait_for("the hub's copy to be the ledger, byte for byte", || is_copied().then_some(()));
    route.says("commands --state refused", "mall-07 self-test admin refused:");
}

fn each_role_is_kept_to_its_own(route: &Route) {
    route.run("site add Pier").ok();
    route.run("edit pier-02 --site Pier").ok();
    route.rehearses("token add ann --role viewer", "Would have made the token of ann");
    assert_eq!(route.json("token add ann --role viewer --dry-run"), json!({"dry_run": true}));
    let [viewer, technician, manager] = ["ann --role viewer", "bo --role technician", "cy --role manager --site Pier"]
        .map(|token| route.run(&format!("token add {token}")).ok());
    route.rehearses("preferences --goodwill-plays 2", "goodwill plays 2");
    route.run("preferences --goodwill-plays 3").ok();
    for (token, line, why) in [
        (&viewer, "identify mall-07", "needs the technician role"),
        (&viewer, "set mall-07 game.seconds=20 --dry-run", "needs the technician role"),
        (&technician, "set mall-07 payout.policy=skill", "needs the manager role"),
        (&technician, "set fleet game.seconds=20", "needs the manager role"),
        (&technician, "credit pier-02 1", "needs a reason"),
        (&technician, "credit pier-02 4 --reason jam", "may give 3 games at once"),
        (&manager, "set mall-07 pricing.price=200", "there is no cabinet"),
        (&manager, "set fleet pricing.price=200", "beyond the sites"),
        (&manager, "key rotate", "needs the admin role"),
    ] {
        holds(&route.run_as(token, line).failed(), why);
    }
    holds(&route.run_as(&viewer, "status").ok(), "you ann, as viewer");
    assert!(!route.run_as(&manager, "cabinets").ok().contains("mall-07"));
    route.run_as(&technician, "credit pier-02 3 --reason jam --wait").ok();
    route.run_as(&manager, "set pier-02 pricing.price=200 --wait").ok();
    route.says("audit pier-02 --author bo", "bo send_command pier-02");
    holds(&route.run("audit --limit 1").stderr, "add --before");

    fs::write(route.office.path("ann.token"), format!("\u{feff}{}\r\n", viewer.trim())).unwrap();
    route.says("status --token-file ann.token", "you ann, as viewer");
    route.run("token revoke ann").ok();
    route.fails("status --token-file ann.token", "does not know this token");
    assert!(!route.run("token list").ok().contains("ann"));
}

fn users_get_a_link_a_role_and_sites(route: &Route) {
    route.rehearses("user add Di --role viewer", "Would have made a link that signs di in");
    let link = route.run("user add Di --role viewer --site Pier").ok();
    assert!(link.starts_with(&format!("{}/", route.office.url())), "{link}");
    assert_ne!(route.run("user link di").ok(), link);
    route.run("user edit di --role manager").ok();
    route.says("user", "di manager never Pier");
    route.run("user edit di --all-sites").ok();
    route.says("user list", "di manager never all");
    route.run("user remove di").ok();
    assert_eq!(route.json("user list"), json!([]));
}

fn a_payment_is_signed_with_the_secret_that_was_printed(route: &Route) {
    let secret = route.run("payments new-secret").ok();
    route.rehearses("payments new-secret", "Would have made");
    let body = json!({"id": "order/1", "cabinet": "mall-07", "amount": 250, "currency": "USD"}).to_string();
    let (now, url) = (jiff::Timestamp::now().as_second().to_string(), route.office.url());
    let request = clawfleet_hub::http_client::agent(&url, clawfleet_tests::TIMEOUT)
        .post(format!("{url}/api/v1/webhooks/payment"));
    let request =
        request.header("webhook-signature", WebhookSignature::sign("msg", &now, &secret, body.as_bytes()).unwrap());
    assert_eq!(request.header("webhook-id", "msg").header("webhook-timestamp", now).send(body).unwrap().status(), 202);
    route.until("payments show order/1", |payment| payment["state"] == "credited");
    route.says("payments --state credited", "order/1 mall-07 2.50 USD credited");
    assert_eq!(route.json("payments list --state refund-due"), json!([]));
    route.fails("payments refunded order/1", "no refund is due");
}

fn an_offline_cabinets_command_waits_and_can_be_withdrawn(route: &mut Route) {
    route.switch_off_pier();
    route.says("credit pier-02 1", "is queued, since the cabinet is offline");
    route.fails("flight pier-02", "is offline");
    route.fails("credit pier-02 10 --wait --timeout 0", "is queued");
    let number = route.json("commands --state queued")[0]["number"].clone();
    route.rehearses(&format!("commands cancel {number}"), "Would have withdrawn");
    route.says(&format!("commands cancel {number}"), "has yet to confirm");
    route.pier_daemon = Some(route.pier.start());
    route.until(&format!("commands show {number}"), |command| command["state"] == "cancelled");
    route.until("cabinets --site Pier", |found| found[0]["totals"]["remote_credits"] == 3 + 1);
}

fn a_new_card_gets_what_the_old_one_held_once(route: &mut Route) {
    route.fails("replace pier-02", "has not heard from a new SD card");
    route.pier.insert_coins(3);
    let old = route.pier.status();
    route.until("show pier-02", |now| now["totals"] == old["totals"]);
    route.switch_off_pier();
    let held = route.json("credit pier-02 7")["number"].clone();
    fs::remove_dir_all(route.pier.path("data")).unwrap();
    route.pier_daemon = Some(route.pier.start());

    let finding = route.until("findings", |found| found[0]["kind"] == "new_epoch")[0]["number"].clone();
    route.says("show pier-02", &format!("finding {finding}, new_epoch"));
    route.until(&format!("commands show {held}"), |command| command["state"] == "held");
    route.says("status", "held 1 command");
    route.says(&format!("commands review {held} --drop"), "Dropped");

    route.until("show pier-02", |now| now["settings"]["sync"] == "in_sync" && now["price"] == 200);
    route.rehearses("replace pier-02", "takings 300 JPY");
    assert_eq!(route.pier.status()["totals"]["cash"], 0);
    route.says("replace pier-02 --wait", "credit 5 games and 100 JPY");
    route.fails("replace pier-02", "has had all that its old card held");
    let new = route.pier.status();
    for field in ["totals", "credits", "balance"] {
        assert_eq!(new[field], old[field], "{field}");
    }
    assert_eq!(route.json("show pier-02")["totals"], old["totals"], "the hub counts nothing twice");
    route.run(&format!("findings dismiss {finding}")).ok();
    assert_eq!(route.json("findings"), json!([]));
    route.says("findings --all", "(dismissed by admin)");
}
