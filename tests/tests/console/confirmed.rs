//! "Confirmed" and "Done" mean that the cabinet does it now.

use std::fs;

use clawfleet_hub::Role;
use clawfleet_hub::control::commands::ListCommands;
use clawfleet_hub::control::settings::{DeliveryState, GetChange};
use clawfleet_tests::{Daemon, Site};

use crate::phone::Phone;
use crate::visitor::Visitor;
use crate::{CABINET, Route};

pub const ALL_WEEK: &str = "--days mon-sun --from 00:00 --until 24:00";

/// A cabinet whose rule profile allows a price of 2.00 at most.
pub fn limited_cabinet(route: &Route, id: &str) -> (Site, Daemon) {
    let rules = route.office.path("limited.toml");
    fs::write(&rules, "name = 'limited'\ncurrency = 'USD'\nmax_price = 200\n").unwrap();
    route.add_cabinet(id, &format!("rules = {rules:?}"), "")
}

/// The line of a page's list of cabinets that names this one.
#[track_caller]
fn see_line(phone: &Phone, id: &str, texts: &[&str]) {
    let script = format!("document.querySelector('.deliveries li:has([href$={id}])').innerText");
    let has_all =
        || phone.evaluate(&script).as_str().filter(|line| texts.iter().all(|text| line.contains(text))).map(drop);
    clawfleet_tests::wait_for(&format!("{id} to be shown with {texts:?}"), has_all);
}

#[test]
fn a_change_names_the_cabinets_that_run_it_override_it_refuse_it_or_are_offline() {
    let route = Route::open();
    let phone = Phone::of(&route.office, "kim");
    let (own, _own_daemon) = route.add_cabinet("own-01", "", "");
    let (_off, mut off_daemon) = route.add_cabinet("off-01", "", "");
    let (limited, _limited_daemon) = limited_cabinet(&route, "limited-01");
    route.clawfleet("set own-01 pricing.price=120 --wait");
    off_daemon.terminate();
    route.office.wait_until("off-01", "it to go offline", |seen| !seen.cabinet.online);

    phone.go("/settings?target=site:Mall");
    phone.fill("pricing.price", "3\n");
    see_line(&phone, "own-01", &["Overridden", "its own value for Price"]);
    phone.click("#send");
    phone.see_in_view("#result", "Refused. Confirmed by 1 of 4 cabinets.");
    see_line(&phone, CABINET, &["Confirmed"]);
    see_line(&phone, "own-01", &["Overridden", "its own value for Price"]);
    see_line(&phone, "off-01", &["Offline"]);
    see_line(&phone, "limited-01", &["Refused", "“Price” to be set, to 2.00 USD at most"]);
    assert_eq!([&route.cabinet, &own, &limited].map(|site| site.status()["price"].take()), [300, 120, 100]);

    // The open page follows what the cabinets run.
    route.clawfleet(&format!("schedule add sale site:Mall {ALL_WEEK} pricing.price=50"));
    phone.see_in_view("#result", "Confirmed by 0 of 4 cabinets.");
    see_line(&phone, CABINET, &["Overridden", "The schedule \"sale\" sets Price now"]);
    let progress = route.office.client().run(&GetChange { number: 2 }).unwrap().progress;
    assert_eq!([progress.confirmed, progress.overridden], [0, 4]);
    assert!(progress.groups.iter().all(|group| group.state == DeliveryState::Overridden));

    route.clawfleet("schedule remove sale");
    see_line(&phone, CABINET, &["Confirmed"]);
    route.cabinet.cabinetd(&["service", "set", "pricing.price=70"]).ok();
    see_line(&phone, CABINET, &["Overridden", "changed in the cabinet's menu"]);

    route.clawfleet("revert 2");
    phone.see("Undone by change 3");
    assert!(!phone.has("form[action$=revert]") && !phone.text().contains("Confirmed by 1"));
}

#[test]
fn a_tags_change_has_each_cabinets_old_value_and_only_buttons_that_can_work_are_offered() {
    let route = Route::open();
    let (phone, _second) = (Phone::of(&route.office, "kim"), route.add_cabinet("mall-08", "", ""));
    for line in [
        "edit mall-07 --tag plush",
        "edit mall-08 --tag plush",
        "set mall-07 pricing.price=110",
        "set mall-08 pricing.price=120",
        "set tag:plush pricing.price=200 --wait",
        "set fleet game.seconds=20 --wait",
        &format!("schedule add quiet fleet {ALL_WEEK} cabinet.attract_s=0"),
        "rollout start fleet game.seconds=25",
    ] {
        route.clawfleet(line);
    }
    phone.go("/changes/3");
    phone.see("mall-07\nPrice: 1.10 USD → 2.00 USD");
    phone.see("mall-08\nPrice: 1.20 USD → 2.00 USD");
    assert!(phone.has("form[action$=revert]"));
    phone.go("/changes/1");
    see_line(&phone, CABINET, &["A later change has replaced Price"]);
    assert!(!phone.has("form[action$=revert]"));

    let mut technician = Visitor::user(&route.office, "sam", Role::Technician, &[]);
    let mut local = Visitor::user(&route.office, "pat", Role::Manager, &["Mall"]);
    assert!(!technician.get("/changes/3").has(200, "2.00 USD").html.contains("/revert"));
    local.get("/changes/3").has(200, "/revert");
    for (page, button) in [
        ("/changes/4", "/revert"),
        ("/rollouts/1", "roll_back"),
        ("/schedules", "/schedules/remove"),
        ("/settings?target=fleet", ">Preview<"),
    ] {
        assert!(!local.get(page).has(200, "").html.contains(button), "{page}");
    }
    phone.go("/cabinets/mall-07/details");
    assert!(!phone.has("form[action$=replace]"), "it has no new card");
}

#[test]
fn a_value_that_the_layer_has_already_is_judged_too() {
    let route = Route::open();
    route.clawfleet("edit mall-07 --tag plush");
    route.clawfleet("set mall-07 pricing.price=120 --wait");
    route.clawfleet("set site:Mall pricing.price=200 --wait");
    route.clawfleet("set site:Mall pricing.price=200 --wait");
    route.clawfleet(&format!("schedule add sale mall-07 {ALL_WEEK} pricing.price=50"));
    route.clawfleet("set tag:plush pricing.price=120 --wait");
    for number in [3, 4] {
        let progress = route.office.client().run(&GetChange { number }).unwrap().progress;
        assert_eq!([progress.confirmed, progress.overridden], [0, 1], "change {number}");
    }
}

#[test]
fn a_tags_change_stops_if_its_cabinets_have_changed_since_the_preview() {
    let route = Route::open();
    let phone = Phone::of(&route.office, "kim");
    route.clawfleet("edit mall-07 --tag plush");
    phone.go("/settings?target=tag:plush");
    phone.fill("pricing.price", "1.5\n");
    phone.see("1.00 USD → 1.50 USD");
    route.clawfleet("set tag:plush pricing.price=300 --wait");
    phone.click("#send");
    phone.see("values have changed since the preview");
    phone.see("3.00 USD → 1.50 USD");
    assert_eq!(route.cabinet.status()["price"], 300);
    phone.tap_twice("#send");
    phone.see_in_view("#result", "Confirmed by 1 cabinet.");
}

#[test]
fn adopting_from_a_preview_is_not_taken_for_somebody_elses_change() {
    let route = Route::open();
    let phone = Phone::of(&route.office, "kim");
    route.clawfleet("set mall-07 game.seconds=40 --wait");
    route.cabinet.cabinetd(&["service", "set", "game.seconds=50", "pricing.price=33"]).ok();
    route.office.wait_until(CABINET, "the drift", |seen| seen.cabinet.settings.drift.len() == 2);
    phone.go("/settings?target=mall-07");
    phone.set("game.seconds", "25");
    phone.click(".send button");
    phone.click("form[action$=adopt] button");
    phone.see("50 s → 25 s");
    assert!(!phone.text().contains("Somebody else") && !phone.text().contains("Price:"), "{}", phone.text());
}

#[test]
fn a_rollout_that_is_done_shows_what_the_cabinets_run_now() {
    let route = Route::open();
    let phone = Phone::of(&route.office, "kim");
    route.clawfleet("rollout start site:Mall pricing.price=180 --waves 100% --soak 0s");
    phone.go("/rollouts/1");
    phone.see("Confirmed by 1 cabinet.");
    route.clawfleet("revert 1");
    phone.see("Undone by change 2");
    assert!(!phone.text().contains("Confirmed"), "{}", phone.text());
    phone.go("/rollouts");
    phone.see("Undone by change 2");
}

#[test]
fn a_bundled_policy_refuses_in_the_words_of_the_form() {
    let route = Route::open();
    let mut user = Visitor::user(&route.office, "pat", Role::Manager, &[]);
    for (fields, status, expected) in [
        ("adaptive&payout.adaptive.payout_percent=25%25", 400, "or both “Prize cost” and “Payout”"),
        (
            "adaptive&payout.adaptive.payout_percent=90&payout.adaptive.prize_cost=0.1",
            400,
            "more than one prize a game",
        ),
        ("random&payout.random.wins=50&payout.random.games=10", 400, "than it has games"),
        ("feedback&payout.feedback.wins=50&payout.feedback.games=10", 400, "than it has games"),
        ("adaptive&payout.adaptive.win_rate=12.3%25", 200, "win rate 0.123"),
    ] {
        user.get(&format!("/settings/preview?target=mall-07&payout={fields}")).has(status, expected);
    }
}

#[test]
fn a_rollout_that_is_rolled_back_shows_which_cabinets_have_gone_back() {
    let route = Route::open();
    let (phone, (second, mut daemon)) = (Phone::of(&route.office, "kim"), route.add_cabinet("mall-08", "", ""));
    route.clawfleet("rollout start site:Mall pricing.price=150 --waves 100%");
    second.wait_until("the new price", |status| status["price"] == 150);
    daemon.terminate();
    route.office.wait_until("mall-08", "it to go offline", |seen| !seen.cabinet.online);
    phone.go("/rollouts/1");
    phone.tap_twice("form:has([value=roll_back]) button.primary");
    phone.see("1 of 2 back on their earlier settings");
    see_line(&phone, "mall-08", &["Offline"]);
    assert!(
        route.clawfleet("rollout show 1").contains("1 back on their earlier settings, offline, 1 cabinet: mall-08")
    );
    let _daemon = second.start();
    phone.see("2 of 2 back on their earlier settings");
    assert_eq!(second.status()["price"], 100);
}

#[test]
fn a_self_test_or_a_clear_is_not_done_while_the_fault_remains() {
    let route = Route::open();
    let phone = Phone::of(&route.office, "kim");
    route.cabinet.mock().step("mock jammed = [\"motor_z\"]");
    phone.go("/cabinets/mall-07/commands");
    assert!(!phone.has("button[value=clear]"), "there is nothing to clear");
    for action in ["self_test", "clear"] {
        phone.tap_twice(&format!("button[value={action}]"));
        clawfleet_tests::wait_for("the result", || {
            let shown = phone.evaluate("document.querySelector('#result').parentNode.innerText");
            assert!(!shown.as_str()?.contains("Done"), "{shown}");
            shown.as_str()?.contains("The fault remains Hoist reversed or jammed").then_some(())
        });
        assert_eq!(route.cabinet.status()["faults"], serde_json::json!(["motor_z_reversed"]));
    }
    assert!(route.clawfleet("clear mall-07").contains("still had motor_z_reversed"));

    // A cabinet that is out of service does not home, so only its return to service finds the fault.
    route.clawfleet("out-of-service mall-07");
    phone.tap_twice("button[value=clear]");
    phone.see_in_view(".notice:has(#result)", "Cleared, but not checked");
    phone.tap_twice("button[value=in_service]");
    phone.see_in_view(".notice:has(#result)", "The fault remains");

    route.cabinet.mock().step("mock jammed = []");
    phone.tap_twice("button[value=clear]");
    phone.see_in_view(".notice:has(#result)", "Done");
    assert_eq!(route.cabinet.status()["state"], "idle");

    // A fault that has nothing to do with homing leaves the result as it is.
    route.cabinet.mock().step("on coin1");
    route.office.wait_until(CABINET, "the fault", |seen| seen.cabinet.faults == ["coin1_stuck"]);
    let has_entry = || route.office.entries(CABINET).iter().any(|line| line.contains("coin1_stuck")).then_some(());
    clawfleet_tests::wait_for("the fault's entry", has_entry);
    let newest = ListCommands { limit: Some(1), ..ListCommands::default() };
    assert_eq!(route.office.client().run(&newest).unwrap()[0].faults, [""; 0]);
}

#[test]
fn a_schedule_is_named_where_it_is_in_force_and_where_it_is_refused() {
    let route = Route::open();
    let (phone, (limited, _daemon)) = (Phone::of(&route.office, "kim"), limited_cabinet(&route, "limited-01"));
    phone.go("/settings?target=site:Mall");
    phone.fill("pricing.price", "3\n");
    phone.click("form[action='/schedules'] summary");
    phone.fill("name", "festival");
    phone.evaluate("document.querySelectorAll('[name=days], [name=all_day]').forEach((box) => box.checked = true)");
    phone.tap_twice("form[action='/schedules'] button");
    phone.see("festival Refused");
    phone.see("All day");
    see_line(&phone, "limited-01", &["Refused", "2.00 USD at most"]);
    see_line(&phone, CABINET, &["Confirmed"]);
    phone.go("/cabinets/mall-07");
    phone.see("festival In force now");

    phone.go("/settings?target=limited-01");
    phone.see("The schedule festival sets this now");
    phone.set("game.seconds", "20");
    phone.click(".send button");
    see_line(&phone, "limited-01", &["refuses the schedule \"festival\""]);
    phone.click("#send");
    phone.see_in_view("#result", "Refused.");
    see_line(&phone, "limited-01", &["refuses the schedule \"festival\""]);

    // The change was not at fault, so the hub has kept it.
    route.clawfleet("schedule remove festival");
    phone.see_in_view("#result", "Confirmed by 1 cabinet.");
    assert_eq!(limited.status()["price"], 100);
}

#[test]
fn a_value_from_the_cabinets_menu_is_not_removed_without_a_warning_and_can_be_adopted() {
    let route = Route::open();
    let (phone, cabinet) = (Phone::of(&route.office, "kim"), &route.cabinet);
    let set_in_menu = |price: u64| {
        cabinet.cabinetd(&["service", "set", &format!("pricing.price={price}")]).ok();
        route.office.wait_until(CABINET, "the drift", |seen| {
            seen.cabinet.settings.drift.get("pricing.price").is_some_and(|it| it == price)
        });
    };
    set_in_menu(70);
    phone.go("/settings?target=site:Mall");
    phone.set("game.seconds", "20");
    phone.click(".send button");
    phone.see_in_view(".notice:has(.differences)", "Undo does not bring them back.\nmall-07\nPrice: 0.70 USD");
    phone.tap_twice("form[action='/settings/adopt'] button");
    phone.see_no("Undo does not bring");
    phone.click("#send");
    phone.see("Confirmed by 1 cabinet.");
    assert_eq!(cabinet.status()["price"], 70);

    set_in_menu(80);
    let warned = route.clawfleet("set fleet tilt.warnings=1 --dry-run");
    assert!(warned.contains("this ends what was set in its menu") && warned.contains("0.80 USD"), "{warned}");
    route.clawfleet("adopt mall-07 --wait");
    assert!(!route.clawfleet("set fleet tilt.warnings=1 --wait").contains("Warning for mall-07: this ends"));
    assert_eq!(cabinet.status()["price"], 80);
    assert!(route.office.clawfleet(&["adopt", "site:Mall"]).failed().contains("nothing to adopt"));
}

#[test]
fn a_cleared_price_is_previewed_and_forecast_at_the_cabinets_own_with_its_bundles() {
    let route = Route::open();
    let own = "[settings]\npricing.price = 250\nprize.value = 500\npayout = {policy = 'fixed', games = 4}\n";
    let (phone, (site, _daemon)) = (Phone::of(&route.office, "kim"), route.add_cabinet("own-01", "", own));
    route.clawfleet("set own-01 pricing.price=400 --wait");
    phone.go("/settings?target=own-01");
    phone.fill("pricing.bundles", "5 = 3");
    phone.fill("pricing.price", "\n");
    phone.see("Price: 4.00 USD → 2.50 USD, the cabinet's own value");
    phone.see("Payout if all buy the best bundle");
    // At the default price of 1.00, three games for 5.00 would be no bundle at all.
    phone.see("The best bundle is 3 games for 5.00 USD");
    phone.click("#send");
    phone.see("Confirmed by 1 cabinet.");
    assert_eq!(site.status()["price"], 250);
}
