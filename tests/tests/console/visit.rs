//! A collector's day on a phone, with a link that fails.

use clawfleet_hub::accounting::collections::ListCollections;
use clawfleet_hub::accounting::readings::ListReadings;
use clawfleet_hub::accounting::stock::ListRefills;
use serde_json::{Value, json};

use crate::phone::{LATENCY_MS, Phone};
use crate::{CABINET, Route};

#[test]
fn a_collector_finds_the_site_and_saves_a_visit_although_the_link_is_lost() {
    let mut route = Route::open();
    for line in [
        "site edit Mall --address Harbour-Road-1 --contact Ann-555",
        "stock set mall-07 --prize Bears --holds 30",
        "stock refill mall-07 2",
        "add hand-01",
        "edit hand-01 --site Mall",
        "meter hand-01 --cash 120",
    ] {
        route.clawfleet(line);
    }
    let phone = Phone::with_role(&route.office, "lee", "collector");
    let fits = || assert_eq!(phone.evaluate("document.documentElement.scrollWidth <= innerWidth"), true);
    ["Today's round", "Harbour-Road-1", "Ann-555", "Bears\n28", "Few prizes left"]
        .iter()
        .for_each(|text| phone.see(text));
    fits();
    phone.click("a[href='/visit?site=Mall']");
    phone.see("Bears: room for 28");
    fits();
    assert!(!phone.text().contains("3.00"));
    for (field, typed) in
        [("counted:mall-07", "2,50"), ("bag:mall-07", "B-17"), ("added:mall-07", "28"), ("cash:hand-01", "12.5")]
    {
        phone.fill(field, typed);
    }
    phone.reload();
    phone.see("This phone has kept what you typed");
    assert_eq!(phone.value("bag:mall-07"), "B-17");

    // A refusal is shown beside its field, and nothing is saved.
    phone.click("#save");
    phone.see("he meter shows less than at its last reading");
    assert!(phone.has("[name='cash:hand-01'][aria-invalid]") && !phone.text().contains("120"));
    phone.fill("cash:hand-01", "125");

    phone.go_offline();
    phone.click("#save");
    phone.see_in_view("#unsent", "Not saved yet");
    // A coin that comes in after the box was emptied is not the collector's shortage.
    route.cabinet.insert_coins(1);
    route.office.wait_until(CABINET, "the later coin", |seen| seen.cabinet.totals.cash.0 == 400);
    assert_eq!(route.office.client().run(&ListCollections::default()).unwrap(), []);
    // The phone leaves the page, and comes back to it after the hub has been restarted.
    route.office.stop();
    phone.open("about:blank");
    route.office.start();
    phone.add_latency(LATENCY_MS);
    // One of its cabinets has been moved meanwhile.
    route.clawfleet("site add Pier");
    route.clawfleet("edit hand-01 --site Pier");
    phone.go("/round");
    phone.click("#drafts a[href='/visit?site=Mall']");
    phone.see_in_view("#result", "The visit is saved. Cabinets: 2.");
    assert_eq!((phone.value("counted:mall-07"), phone.evaluate("localStorage.length")), (String::new(), json!(0)));

    let client = route.office.client();
    let collections = client.run(&ListCollections::default()).unwrap();
    let gist = collections.iter().map(|it| json!([it.expected, it.counted, it.bag, it.counted_by]));
    assert_eq!(Value::from_iter(gist), json!([[300, 250, "B-17", "user:lee"]]));
    assert_eq!(Vec::from_iter(client.run(&ListRefills::default()).unwrap().iter().map(|it| it.added)), [28, 2]);
    assert_eq!(client.run(&ListReadings::default()).unwrap()[0].takings, Some(500));
    phone.fill("counted:mall-07", "1");
    phone.reload();
    phone.click("#discard");
    phone.see_no("This phone has kept");
    assert_eq!((phone.value("counted:mall-07"), phone.evaluate("localStorage.length")), (String::new(), json!(0)));
    phone.go("/");
    phone.see("Nowhere to drive");
}
