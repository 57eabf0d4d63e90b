//! A page is up to date without a reload, or says that it is not.

use std::io::{Read, Write};
use std::net::TcpListener;

use crate::phone::Phone;
use crate::{CABINET, Route};
use clawfleet_hub::accounting::statements::ExportStatements;

#[test]
fn an_open_page_follows_the_cabinet_and_says_so_when_the_hub_stops() {
    let mut route = Route::open();
    let phone = Phone::of(&route.office, "kim");
    phone.go("/cabinets/mall-07");
    // More coins than the cabinet sends telemetry for at once.
    for credits in 4..=26 {
        route.cabinet.insert_coins(1);
        route.cabinet.wait_until("the credit", |status| status["credits"] == credits);
    }
    phone.see("26 games");

    phone.go("/cabinets/mall-07/commands");
    phone.fill("reason", "half typed");
    route.clawfleet("out-of-service mall-07");
    phone.see("Put back in service");
    route.clawfleet("in-service mall-07");
    clawfleet_tests::wait_for("the button", || phone.has("button[value=out_of_service]").then_some(()));
    route.daemon.terminate();
    phone.see("This cabinet is offline");
    assert_eq!(phone.value("reason"), "half typed");

    route.office.stop();
    phone.see_in_view("#unreachable", "The hub does not answer");
    phone.see("It shows how things stood at");
    assert_eq!(phone.evaluate("getComputedStyle(document.querySelector('#live-1')).filter"), "grayscale(1)");
    route.office.start();
    phone.see_no("The hub does not answer");

    phone.go("/site?site=Mall");
    route.clawfleet("site edit Mall --name Arcade");
    phone.see_in_view("#gone", "renamed, moved or removed");
    assert!(!phone.text().contains("The hub does not answer"));

    phone.go("/reports");
    phone.see("Reload this page for anything newer");
    route.broker.stop();
    phone.see("The hub cannot reach its broker");
}

#[test]
fn alerts_come_and_keep_their_figures_up_to_date() {
    let route = Route::open();
    let phone = Phone::of(&route.office, "kim");
    phone.go("/alerts");
    phone.see("No alerts");
    route.clawfleet("stock refill mall-07 5");
    phone.see("5 prizes left");
    route.clawfleet("stock refill mall-07 --inside 1");
    phone.see("1 prize left");
    route.clawfleet("stock refill mall-07 50");
    phone.see("No alerts");
}

#[test]
fn a_webhook_that_drops_every_alert_does_not_look_healthy() {
    let route = Route::open();
    let (phone, listener) = (Phone::of(&route.office, "kim"), TcpListener::bind("127.0.0.1:0").unwrap());
    route.clawfleet(&format!("webhook add chat http://{}/", listener.local_addr().unwrap()));
    phone.go("/alerts/webhooks");
    phone.see("Nothing delivered yet");
    route.clawfleet("webhook test chat");
    for _ in 0..3 {
        let (mut stream, _) = listener.accept().unwrap();
        stream.write_all(b"HTTP/1.1 400 Bad Request\r\nconnection: close\r\ncontent-length: 0\r\n\r\n").unwrap();
        _ = stream.read_to_end(&mut Vec::new());
    }
    phone.see("1 notice was given up on");
    phone.see("Alerts do not arrive");
}

#[test]
fn a_statement_is_not_final_while_a_cabinet_may_hold_takings() {
    let mut route = Route::open();
    let phone = Phone::of(&route.office, "kim");
    route.clawfleet("site commission Mall 10 --rent 5 --currency USD");
    phone.go("/statements");
    phone.see("5.00 USD");
    assert!(!phone.text().contains("not final"));
    route.daemon.terminate();
    route.office.wait_until(CABINET, "it to go offline", |seen| !seen.cabinet.online);
    let file = route.office.client().run(&ExportStatements::default()).unwrap();
    assert!(file.name.ends_with("-not-final.csv"), "{}", file.name);
    phone.reload();
    phone.see("have not reached the hub: mall-07");
}
