//! The pages' words, units and times.

use crate::phone::Phone;
use crate::{PAGES, Route};

#[test]
fn no_page_has_an_internal_name_or_a_time_without_its_zone() {
    let route = Route::open();
    let (phone, _second) = (Phone::of(&route.office, "kim"), route.add_cabinet("mall-08", "", ""));
    for line in [
        "site edit Mall --time-zone Asia/Kolkata",
        "site commission Mall 20 --rent 1500 --currency USD",
        "collection add mall-07 3",
        "set mall-07 pricing.price=200 payout.policy=fixed payout.games=4 --wait",
        "unset mall-07 pricing.price",
        "credit mall-07 1 --wait",
        "rollout start fleet game.seconds=25 --max-win-rate 0.25",
    ] {
        route.clawfleet(line);
    }
    phone.go("/audit");
    for text in [
        "Share of takings: 20%",
        "Rent a month: 1,500.00 USD",
        "Price: 2.00 USD",
        "Counted cash: 3.00 USD",
        "Highest win rate: 25.0%",
    ] {
        phone.see(text);
    }
    phone.go("/cabinets/mall-07/cash");
    phone.see("UTC+5:30");

    phone.add_latency(0);
    for page in PAGES
        .split_whitespace()
        .chain(["/changes/1", "/rollouts/1", "/site?site=Mall"])
        .filter(|page| *page != "/fleet")
    {
        phone.go(page);
        phone.evaluate("document.querySelectorAll('details').forEach((it) => it.open = true)");
        let found = |pattern: &str, within: &str| phone.evaluate(&format!("{within}.match({pattern}) ?? []"));
        let names = found(
            r"/\b[a-z]+_[a-z]+\b|\b[a-z]{3,}\.[a-z]{3,}\b|minor units/g",
            "document.querySelector('main').innerText",
        );
        assert_eq!(names, serde_json::json!([]), "{page}");
        // A timeline has the zone once, above each day.
        let times = "[...document.querySelectorAll('time:not(.timeline *)')].map((it) => it.innerText).join('|')";
        assert_eq!(
            found(r"/\d:\d\d(\||$)/g", &format!("{times}.replaceAll('UTC+5:30', 'UTC')")),
            serde_json::json!([]),
            "{page}"
        );
    }
}

#[test]
fn a_refusal_has_the_forms_units_and_the_small_things_are_there() {
    let route = Route::open();
    let (phone, _second) = (Phone::of(&route.office, "kim"), route.add_cabinet("mall-08", "", ""));
    phone.go("/");
    phone.see_in_view("#yesterday", "Takings yesterday");
    phone.see("Win rate");
    phone.go("/reports");
    phone.see("The win rate is prizes ÷ games, and the payout is prize cost ÷ takings");
    phone.evaluate("document.querySelector('[name=month]').selectedIndex = 1");
    let month = phone.value("month");
    phone.click("#month");
    clawfleet_tests::wait_for("the month's first day", || (phone.value("from") == format!("{month}-01")).then_some(()));

    phone.go("/settings/preview?target=site:Mall&game.seconds=25");
    phone.set("soak_s", "99,999");
    phone.tap_twice("form[action='/rollouts'] button");
    phone.see("This can be 30 days at most.");
    assert!(!phone.text().contains("soak"));

    phone.go("/site?site=Mall");
    phone.see("This site cannot be removed. \"Mall\" still has 2 cabinets; move or retire them first.");

    std::fs::write(route.office.path("new.csv"), "id,prize cost,currency\nnew-01,2.50,EUR\n").unwrap();
    route.clawfleet("import new.csv");
    phone.go("/cabinets/new-01/prizes");
    phone.see("2.50 EUR");
    phone.fill("cost", "3.00 EUR\n");
    phone.see("Saved.");
    phone.see("3.00 EUR");
}
