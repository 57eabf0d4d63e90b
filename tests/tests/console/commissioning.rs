//! A technician sets a cabinet up from a phone.

use crate::Route;
use crate::phone::Phone;

#[test]
fn a_line_is_learned_the_claw_is_jogged_and_a_grip_test_proposes_values() {
    let route = Route::open();
    let (phone, cabinet, mut mock) = (Phone::of(&route.office, "kim"), &route.cabinet, route.cabinet.mock());
    phone.go("/cabinets/mall-07/setup");
    phone.tap_twice("form[action$=watch] button");
    phone.see("Nothing moves until a person at the cabinet allows it");
    assert!(!phone.has("[name=movement]"));

    mock.step("on service");
    mock.step("pulse bill 200 50 5");
    phone.see("Pulses: 5. Their width: 200 to 200 ms.");
    phone.see("200.0 ms");
    let proposal = phone.evaluate("document.querySelector('#money .proposal').getAttribute('href')");
    assert!(proposal.as_str().unwrap().contains("money.bill.min_ms=100&money.bill.max_ms=400"), "{proposal}");

    mock.step("pulse grab 3300 50");
    phone.see("Allowed for 10 min");
    let mut outputs = cabinet.watch();
    phone.tap_twice("[name=movement][value*='\"home\":false'][value*=motor_x]");
    assert_eq!(outputs.next_of("motor_x"), "0.4");
    while outputs.next_of("motor_x") != "0" {}
    phone.tap_twice("[name=movement][value*=grip_test]");
    phone.see("press Go home first");
    phone.tap_twice("[name=movement][value='\"home\"']");
    while outputs.next_of("motor_x") == "0" {}
    cabinet.wait_until("the crane to be home", |now| now["state"] == "service");
    phone.tap_twice("[name=movement][value*=grip_test]");
    phone.see("Hold a prize in the open claw");
    mock.step("pulse grab 50 50");
    (0..4).for_each(|_| drop(outputs.next_of("coil")));
    mock.step("pulse prize 80 50");
    phone.see("The claw held the prize at");
    assert_eq!(phone.evaluate("document.documentElement.scrollWidth <= innerWidth"), true);

    let result = cabinet.entries().into_iter().find(|entry| entry["kind"] == "grip_test").unwrap();
    let weak = (result["dropped_volts"].as_f64().unwrap() * 2.0 / 3.0).floor();
    phone.go(phone.evaluate("document.querySelector('#grip .proposal').getAttribute('href')").as_str().unwrap());
    assert_eq!(phone.value("grip.weak_volts"), weak.to_string());
    phone.tap_twice(".send button");
    phone.see("Check the change");
    phone.tap_twice("form[action='/changes'] button");
    phone.see("Confirmed by 1 cabinet.");
    assert!(cabinet.cabinetd(&["service", "settings", "grip.weak_volts"]).ok().contains(&weak.to_string()));
    assert_eq!(cabinet.status()["totals"]["prizes"], 0);
}
