//! What was typed is not lost, and is not laid over a colleague's change.

use clawfleet_hub::accounting::collections::{ListCollections, RecordCollection};
use clawfleet_hub::accounting::stock::{GetStock, ListRefills};
use clawfleet_hub::alerts::GetAlertRules;
use clawfleet_hub::auth::users::ListUsers;
use clawfleet_hub::management::sites::GetSite;
use serde_json::json;

use crate::phone::Phone;
use crate::visitor::Visitor;
use crate::{CABINET, Route};

const CONFLICT: &str = "Somebody else has changed this";
const PASSWORD: &str = "a long enough password";

#[test]
fn a_settings_form_that_was_left_open_sends_only_its_own_change_and_stops_on_a_conflict() {
    let route = Route::open();
    let phone = Phone::of(&route.office, "kim");
    let running = || route.office.wait_until(CABINET, "its settings", |_| true).reported.unwrap()["settings"].take();
    route.clawfleet("set mall-07 payout.policy=feedback payout.games=10 payout.wins=1 --wait");

    phone.go("/settings?target=mall-07");
    route.clawfleet("set mall-07 payout.games=30 pricing.price=150 --wait");
    phone.fill("payout.feedback.wins", "2\n");
    phone.see(CONFLICT);
    phone.see("It is now: 30");
    let fields = ["payout.feedback.games", "payout.feedback.wins", "pricing.price"];
    assert_eq!(fields.map(|name| phone.value(name)), ["30", "2", "1.50"]);
    phone.click(".send button");
    phone.see("Feedback (1 won in 30) → Feedback (2 won in 30)");
    assert!(!phone.text().contains("Price:"));

    // A change can also come between the preview and Send.
    route.clawfleet("set mall-07 payout.wins=3 --wait");
    phone.click("#send");
    phone.see(CONFLICT);
    assert_eq!(running()["payout"]["wins"], 3);

    phone.go("/settings?target=mall-07");
    route.clawfleet("set mall-07 payout.games=40 --wait");
    phone.fill("pricing.price", "1,000.00 USD\n");
    phone.click("#send");
    phone.see("Confirmed by 1 cabinet.");
    assert_eq!([&running()["payout"]["games"], &running()["pricing"]["price"]], [&json!(40), &json!(100_000)]);
}

#[test]
fn every_other_form_that_was_left_open_keeps_a_colleagues_change() {
    let route = Route::open();
    let (phone, client) = (Phone::of(&route.office, "kim"), route.office.client());
    route.clawfleet("user add lee --role viewer");
    // Each page, its form, a colleague's change to one field, that field with another value, and a second field.
    for (page, action, colleague, same, other) in [
        (
            "/cabinets/mall-07/details",
            "/cabinets/mall-07/details",
            "edit mall-07 --name Cats",
            ("name", "Dogs"),
            ("tag", "new"),
        ),
        (
            "/cabinets/mall-07/prizes",
            "/cabinets/mall-07/prizes/details",
            "stock set mall-07 --prize Cat",
            ("prize", "Dog"),
            ("low_at", "9"),
        ),
        (
            "/site?site=Mall",
            "/site",
            "site edit Mall --day-ends 04:00",
            ("day_ends", "05:00"),
            ("time_zone", "Asia/Taipei"),
        ),
        (
            "/alerts/rules",
            "/alerts/rules",
            "alerts rules --offline-minutes 30",
            ("offline_minutes", "40"),
            ("no_sales_hours", "5"),
        ),
    ] {
        phone.go(page);
        let (button, original) = (format!("form[action='{action}'] button"), phone.value(same.0));
        route.clawfleet(colleague);
        phone.set(same.0, same.1);
        phone.tap_twice(&button);
        phone.see(CONFLICT);
        assert_eq!(phone.value(same.0), same.1);

        // The same form as it was before the colleague's change, with only another field changed.
        [same.0, &format!("was:{}", same.0)].iter().for_each(|name| phone.set(name, &original));
        phone.set(other.0, other.1);
        phone.tap_twice(&button);
        phone.see("Saved.");
    }
    let cabinet = route.office.wait_until(CABINET, "its details", |_| true).cabinet;
    assert_eq!((cabinet.name.as_str(), cabinet.tags), ("Cats", vec!["new".to_owned()]));
    let stock = client.run(&GetStock { cabinet: CABINET.to_owned() }).unwrap();
    assert_eq!((stock.prize.as_str(), stock.low_at), ("Cat", 9));
    let site = client.run(&GetSite { site: "Mall".to_owned() }).unwrap().site;
    assert_eq!([site.day_ends, site.time_zone], ["04:00", "Asia/Taipei"]);
    let rules = client.run(&GetAlertRules {}).unwrap();
    assert_eq!([rules.offline_minutes, rules.no_sales_hours], [30, 5]);

    phone.go("/user?name=lee");
    route.clawfleet("user edit lee --site Mall");
    phone.set("role", "manager");
    phone.tap_twice("form[action='/user'] button");
    let lee = client.run(&ListUsers {}).unwrap().into_iter().find(|user| user.name == "lee").unwrap();
    assert_eq!((lee.role.name(), lee.sites), ("manager", Some(vec!["Mall".to_owned()])));

    phone.go("/site?site=Mall");
    route.clawfleet("site commission Mall 10 --rent 50 --currency USD");
    phone.set("basis_points", "20");
    phone.tap_twice("form[action='/site/terms'] button");
    phone.see(CONFLICT);
    assert_eq!(phone.value("rent"), "50.00");
}

#[test]
fn edits_outlast_back_from_a_preview_and_the_end_of_the_session() {
    let route = Route::open();
    let phone = Phone::of(&route.office, "kim");
    phone.go("/settings?target=mall-07");
    phone.click("input[name=payout][value=fixed]");
    phone.fill("pricing.price", "2.50\n");
    phone.see("Check the change");
    phone.back();
    assert!(phone.value("pricing.price") == "2.50" && phone.has("[name=payout][value=fixed]:checked"));
    phone.click(".send button");
    phone.click("#back");
    phone.see("Nothing is sent until");
    assert!(phone.value("pricing.price") == "2.50" && phone.has("[name=payout][value=fixed]:checked"));

    // A new password, chosen on another device, ends this session.
    let link = route.clawfleet("user link kim");
    let mut desk = Visitor::guest(&route.office);
    desk.post("/welcome", &[("key", link.trim().rsplit('=').next().unwrap())]).has(303, "");
    desk.csrf = desk.get("/account").field("csrf");
    desk.post("/account", &[("new", PASSWORD), ("again", PASSWORD)]).has(303, "");
    phone.see_in_view("#signed-out", "Your session has ended");
    assert_eq!(phone.value("pricing.price"), "2.50");

    phone.click(".send button");
    phone.see("nothing was saved");
    for password in ["a wrong password", PASSWORD] {
        phone.fill("name", "kim");
        phone.fill("password", &format!("{password}\n"));
        phone.see(if password == PASSWORD { "You are signed in again" } else { "is wrong" });
    }
    assert_eq!((phone.value("pricing.price").as_str(), &route.cabinet.status()["price"]), ("2.50", &json!(100)));
    phone.click(".send button");
    phone.click("#send");
    phone.see("Confirmed by 1 cabinet.");
    let status = route.cabinet.status();
    assert_eq!([&status["price"], &status["policy"]], [&json!(250), &json!("fixed")]);
}

#[test]
fn correct_opens_the_record_from_any_page_and_a_download_has_the_dates_that_were_typed() {
    let route = Route::open();
    let (phone, client) = (Phone::of(&route.office, "kim"), route.office.client());
    for days_ago in (1..=51).rev() {
        let time_ms = Some(jiff::Timestamp::now().as_millisecond() - days_ago * 86_400_000);
        let record = RecordCollection {
            cabinet: CABINET.to_owned(),
            counted: 700 + days_ago as u64,
            time_ms,
            ..RecordCollection::default()
        };
        client.run(&record).unwrap();
    }
    phone.go("/cabinets/mall-07/cash");
    phone.click("a[rel=next]");
    phone.see("7.51 USD");
    phone.click("td a.button");
    phone.see("Correct the collection");
    assert_eq!(phone.value("counted"), "7.51");
    phone.fill("counted", "9\n");
    phone.see("Collection recorded");
    let collections = client.run(&ListCollections::default()).unwrap();
    assert_eq!((collections.len(), collections[50].counted), (51, Some(900)));

    route.clawfleet("stock refill mall-07 20");
    phone.go("/cabinets/mall-07/prizes?refill=1");
    assert_eq!(phone.value("added"), "20");
    phone.fill("added", "25\n");
    phone.see("Saved.");
    assert_eq!(
        Vec::from_iter(client.run(&ListRefills::default()).unwrap().iter().map(|it| [it.added, it.level])),
        [[25, 25]]
    );

    phone.go("/reports");
    phone.set("from", "2020-02-03");
    phone.set("to", "2020-02-05");
    phone.click("#download");
    let name = phone.downloaded(".csv").to_string_lossy().into_owned();
    assert!(name.contains("2020-02-03") && name.contains("2020-02-05"), "{name}");
}
