//! An operator's day, in Chromium.

use clawfleet_hub::Role;
use clawfleet_hub::accounting::collections::ListCollections;
use clawfleet_hub::auth::users::AddUser;
use clawfleet_protocol::money::Currency;
use clawfleet_tests::Browser;
use serde_json::json;

use crate::{CABINET, PAGES, Route};

#[test]
fn an_operator_signs_in_changes_odds_collects_and_downloads_a_report_that_equals_the_ledger() {
    let (Route { office, cabinet, .. }, browser) = (&Route::open(), Browser::start());
    let open = |path: &str| browser.open(&format!("{}{path}", office.url()));
    browser.resize(1280, 900);
    browser.open(office.clawfleet(&["user", "add", "kim", "--role=admin"]).stdout.trim());
    browser.see("Takings today");
    open("/account");
    browser.fill("new", "a long enough password");
    browser.fill("again", "a long enough password\n");
    browser.see("Saved.");
    browser.click("form[action='/sign-out'] button");
    browser.fill("name", "Kim");
    browser.fill("password", "a long enough password\n");
    browser.see("3.00 USD");
    browser.see("Biggest falls");
    browser.see(CABINET);

    open("/cabinets");
    browser.fill("q", "nowhere");
    browser.see("No cabinet matches");
    open(&format!("/cabinets/{CABINET}"));
    browser.see("3 games");
    browser.click("#settings");
    browser.click("input[name=payout][value=fixed]");
    browser.fill("payout.fixed.games", "1");
    browser.fill("pricing.price", "1,50\n");
    browser.see("Price: 1.00 USD → 1.50 USD");
    browser.see("Fixed (1 strong in 1)");
    assert_eq!(cabinet.status()["policy"], "skill", "a preview sends nothing");
    browser.click("#send");
    browser.see("Confirmed by 1 cabinet.");
    let status = cabinet.status();
    assert_eq!((&status["policy"], &status["price"]), (&json!("fixed"), &json!(150)));
    assert!(cabinet.entries().iter().any(|entry| entry["kind"] == "settings" && entry["author"] == "fleet: user:kim"));

    cabinet.play();
    cabinet.insert_coins(2);
    office.wait_until(CABINET, "the game to reach the hub", |seen| {
        seen.cabinet.totals.cash.0 == 500 && seen.cabinet.totals.plays == 1
    });
    open(&format!("/cabinets/{CABINET}/timeline"));
    browser.see("carries at 35 V");
    open(&format!("/cabinets/{CABINET}/cash"));
    browser.fill("counted", "4.50\n");
    browser.see("0.50 USD short");

    open("/reports");
    browser.click("#download");
    let rows: Vec<std::collections::HashMap<String, String>> =
        csv::Reader::from_path(browser.downloaded(".csv")).unwrap().deserialize().map(Result::unwrap).collect();
    let takings: u64 = rows.iter().map(|row| Currency::USD.parse_major(&row["takings"]).unwrap().0).sum();
    let sum = |column: &str| rows.iter().map(|row| row[column].parse::<usize>().unwrap()).sum::<usize>();
    let entries = cabinet.entries();
    let of = |kind: &'static str| entries.iter().filter(move |entry| entry["kind"] == kind);
    let in_ledger =
        (of("money").map(|entry| entry["amount"].as_u64().unwrap()).sum(), of("end").count(), of("prize").count());
    assert_eq!((takings, sum("plays"), sum("prizes")), in_ledger);
    assert_eq!(in_ledger, (500, 1, 1));

    let file = office.path("cabinets.csv");
    std::fs::write(&file, "機台編號;名稱;場地\r\nnight-01;小熊;士林夜市\r\n").unwrap();
    open("/import");
    browser.choose_file(&file);
    browser.click("#preview");
    browser.see("士林夜市");
    browser.click("#import");
    browser.see("Never connected");

    browser.resize(360, 740);
    for page in PAGES.split_whitespace() {
        open(page);
        assert_eq!(
            browser.evaluate("document.documentElement.scrollWidth <= innerWidth"),
            true,
            "{page} is too wide for a phone"
        );
    }
    browser.click(".dock button");
    browser.click("a[lang=zh-Hant]");
    browser.see("確認新密碼");
    assert_eq!(browser.warnings(), [""; 0]);

    // A viewer is offered neither change. With the forms that a manager would have, they are refused both.
    let link = office
        .client()
        .run(&AddUser { name: "lee".to_owned(), role: Role::Viewer, sites: Vec::new(), owner: None })
        .unwrap();
    open("/language?to=en");
    open(&link.path);
    browser.click("main button");
    browser.see("Takings today");
    for (page, action, fields) in [
        ("/settings?target=mall-07", "/changes", "target=mall-07&payout=skill"),
        ("/cabinets/mall-07/cash", "/cabinets/mall-07/cash", "counted=1&currency=USD"),
    ] {
        open(page);
        assert_eq!(browser.evaluate("document.querySelectorAll('main button').length"), 0, "{page}");
        let body = format!("'{fields}&csrf=' + document.querySelector('[name=csrf]').value");
        let answer = browser
            .evaluate(&format!("fetch('{action}', {{method: 'POST', body: {body}}}).then(answer => answer.text())"));
        assert!(answer.as_str().unwrap().contains("and yours is Viewer"), "{action}: {answer}");
    }
    assert_eq!(cabinet.status()["policy"], "fixed");
    assert_eq!(office.client().run(&ListCollections::default()).unwrap().len(), 1);

    // The check for complaints can fail.
    browser.evaluate("document.body.setAttribute('style', 'color: red')");
    assert!(browser.warnings().iter().any(|line| line.contains("Content Security Policy")));
}
