//! Seeing the fleet, and changing what it runs.

use serde_json::json;

use crate::{Route, holds};

pub fn check(route: &mut Route) {
    cabinets_are_listed_and_no_currency_is_added_to_another(route);
    a_change_is_previewed_confirmed_and_reverted(route);
    narrower_layers_win_and_drift_is_shown_and_undone(route);
    a_refusal_fails_at_once_with_its_reason(route);
    a_schedule_holds_until_it_is_removed(route);
    a_rollout_finishes_or_rolls_back(route);
    a_named_cabinet_is_waited_for_and_a_groups_offline_ones_are_counted(route);
}

fn cabinets_are_listed_and_no_currency_is_added_to_another(route: &Route) {
    route.mall.insert_coins(2);
    route.pier.insert_coins(3);
    route.rehearses(
        "site add 西門町 --time-zone asia/taipei",
        "Would have added the site 西門町, in the time zone Asia/Taipei",
    );
    route.says("site add Mall", "Added the site Mall");
    route.says("site edit Mall --name 西門町 --time-zone Asia/Taipei", "Changed Mall");
    route.rehearses("edit mall-07 --site 西門町", "Would have changed mall-07");
    route.run("edit mall-07 --site 西門町 --name 娃娃\u{202e}機 --tag plush,busy").ok();
    route.run("edit mall-07 --untag busy").ok();
    route.says("site", "西門町 Asia/Taipei 1 1");
    route.fails("site remove 西門町", "still has 1 cabinet");

    let listed = route.until("cabinets", |all| all[0]["totals"]["cash"] == 200 && all[1]["totals"]["cash"] == 300);
    assert_eq!(json!([listed[0]["id"], listed[0]["online"], listed[0]["tags"]]), json!(["mall-07", true, ["plush"]]));
    assert_eq!(listed[0]["name"], "娃娃\u{202e}機");
    route.says("cabinets", "mall-07 娃娃\u{fffd}機 西門町");
    route.says("cabinets", "2 cabinets, 2 online; takings 300 JPY, 2.00 USD;");
    route.says("status", "you admin, as admin cabinets 2 of 2 online");
    route.says("show pier-02", "game 100 JPY, policy skill");
    for (filter, count) in
        [("--site 西門町", 1), ("--tag plush", 1), ("--tag busy", 0), ("--online", 2), ("--offline", 0)]
    {
        assert_eq!(route.json(&format!("cabinets {filter}")).as_array().unwrap().len(), count, "{filter}");
    }
    route.fails("show mall-7", "there is no cabinet \"mall-7\"");
}

fn a_change_is_previewed_confirmed_and_reverted(route: &Route) {
    route.rehearses(
        "set fleet pricing.price=150",
        "For 1 cabinet: pier-02 pricing.price: 100 (100 JPY) -> 150 (150 JPY)",
    );
    assert_eq!(route.json("set fleet pricing.price=150 --dry-run --wait")["dry_run"], true);
    route.fails("set mall-07 pricing.prise=150", "did you mean pricing.price?");
    route.fails("set mall-07 payout=policy=fixed payout=games=3", "put it in single quotes");
    assert_eq!((route.json("history"), &route.mall.status()["settings_version"]), (json!([]), &json!(0)));

    let done = route.json("set mall-07 pricing.price=150 payout.policy=fixed payout.games=7 --note trial --wait");
    let now = route.mall.status();
    assert_eq!(json!([now["price"], now["policy"], done["progress"]["confirmed"]]), json!([150, "fixed", 1]));
    route.says("history mall-07", "pricing.price: unset -> 150 (1.50 USD) (trial)");
    route.says(&format!("history --change {}", done["change"]), "Confirmed by 1 of 1 cabinet.");
    route.rehearses(&format!("revert {}", done["change"]), "pricing.price: 150 (1.50 USD) -> unset");
    route.run(&format!("revert {} --wait", done["change"])).ok();
    assert_eq!(route.mall.status()["price"], 100);
}

fn narrower_layers_win_and_drift_is_shown_and_undone(route: &Route) {
    route.says("set site:西門町 pricing.price=200 --wait", "Confirmed by 1 of 1");
    route.says("set fleet pricing.price=50 --wait", "No change for 1 cabinet: mall-07");
    assert_eq!(json!([route.mall.status()["price"], route.pier.status()["price"]]), json!([200, 50]));
    route.says("settings", "pricing.price 50 (50 JPY or 0.50 USD) fleet");

    route.mall.cabinetd(&["service", "set", "pricing.price=300"]).ok();
    let row = &route.until("settings mall-07", |now| now["sync"] == "drifted")["keys"]["pricing.price"];
    assert_eq!(*row, json!({"desired": 200, "from": "site:西門町", "reported": 300, "drift": true}));
    route.says(
        "settings mall-07",
        "game.watch_ms its config 1000 pricing.price 200 (2.00 USD) site:西門町 300 (3.00 USD) DRIFT",
    );
    route.says("status", "in trouble mall-07");
    route.says("push mall-07 --wait", "300 (3.00 USD) -> 200 (2.00 USD)");
    route.run("unset site:西門町 pricing --wait").ok();
    assert_eq!(route.mall.status()["price"], 50);
}

fn a_refusal_fails_at_once_with_its_reason(route: &Route) {
    // A test would give up long before this timeout.
    let error = route.run("set pier-02 payout={policy=\"fixed\",games=7} --wait --timeout 1h").failed();
    holds(&error, "pier-02 refused it:");
    holds(&error, "the grip may not vary");
    holds(&error, "The hub has taken it back");
    route.run("set pier-02 game.seconds=25 --wait").ok();

    let ran = route.run("set fleet payout={policy=\"fixed\",games=7} --wait --timeout 1h --json");
    let change = serde_json::from_str::<serde_json::Value>(&ran.stdout).unwrap()["change"].clone();
    holds(&ran.failed(), &format!("clawfleet revert {change}"));
    route.says(&format!("revert {change} --wait"), "Confirmed by 2 of 2");
}

fn a_schedule_holds_until_it_is_removed(route: &Route) {
    let add = "schedule add always site:西門町 pricing.price=75 --days mon-sun";
    route.rehearses(add, "50 (0.50 USD) -> 75 (0.75 USD)");
    route.run(add).ok();
    route.mall.wait_until("the schedule's price", |now| now["price"] == 75);
    route.says("schedule list", "always site:西門町 mon-sun 00:00 to 24:00 admin pricing.price = 75 (0.75 USD)");
    route.says("settings mall-07", "pricing.price 75 (0.75 USD) a schedule or a rollout");
    route.rehearses("schedule remove always", "Would have removed");
    route.run("schedule remove always").ok();
    route.mall.wait_until("the usual price", |now| now["price"] == 50);
}

fn a_rollout_finishes_or_rolls_back(route: &Route) {
    route.rehearses("rollout start fleet pricing.price=60", "in waves that reach 1, then 2 of them");
    let ended = route.json("rollout start fleet pricing.price=60 --soak 0 --watch");
    assert_eq!(
        json!([ended["state"], route.mall.status()["price"], route.pier.status()["price"]]),
        json!(["done", 60, 60])
    );

    route.fails(
        "rollout start fleet payout.policy=fixed payout.games=3 --soak 0 --watch",
        "rolled back: pier-02 refused it",
    );
    let failed = &route.json("rollout list")[0]["number"];
    route.says(&format!("rollout show {failed}"), "failed refused it");
    route.fails(&format!("rollout watch {failed}"), "rolled back");
    route.until("cabinets", |all| all[0]["settings"]["sync"] == "in_sync" && all[1]["settings"]["sync"] == "in_sync");
    assert_eq!(route.mall.status()["policy"], "skill");

    let number = &route.json("rollout start fleet pricing.price=70 --soak 1h --max-win-rate 20%")["rollout"];
    let soaking = route.until(&format!("rollout show {number}"), |now| now["detail"] == "soaking");
    assert_eq!(json!([soaking["guards"]["soak_s"], soaking["guards"]["max_win_rate"]]), json!([3600, 0.2]));
    route.run(&format!("rollout pause {number}")).ok();
    route.says("status", "paused in wave 1: 1 of 2 done");
    route.run(&format!("rollout resume {number}")).ok();
    route.says("rollout", "wave 1: 1 of 2 done; soaking until");
    route.rehearses(&format!("rollout roll-back {number}"), "for fleet. pricing.price: 70 (70 JPY or 0.70 USD) -> 60");
    route.run(&format!("rollout roll-back {number}")).ok();
    for site in [&route.mall, &route.pier] {
        site.wait_until("the old price", |now| now["price"] == 60);
    }
}

fn a_named_cabinet_is_waited_for_and_a_groups_offline_ones_are_counted(route: &mut Route) {
    route.switch_off_pier();
    route.says("set fleet pricing.price=80 --wait", "Confirmed by 1 of 2 cabinets; 1 offline");
    route.fails("set pier-02 pricing.price=90 --wait --timeout 1", "after 1 s, 1 cabinet had not reported");

    // With its output closed, as by `| head`, the exit code still tells the truth.
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = route.office.command(&["set", "pier-02", "pricing.price=95", "--wait", "--timeout=0"]);
    assert_eq!(command.stdout(writer).output().unwrap().status.code(), Some(1));
    route.pier_daemon = Some(route.pier.start());
    route.pier.wait_until("it to catch up", |now| now["price"] == 95);
}
