//! The pages behind a sticker, and what is printed for a cabinet.

use clawfleet_hub::Role;
use clawfleet_tests::{Browser, Flood, wait_for};

use crate::phone::Phone;
use crate::visitor::Visitor;
use crate::{CABINET, Route};

#[test]
fn a_phone_goes_from_the_sticker_to_a_credit_and_reports_a_problem() {
    let route = Route::open();
    let stripe = route.office.take_payments();
    route.clawfleet("set mall-07 guarantee.amount=3000 pricing.bundles=[{pay=500,plays=6}] payout.policy=feedback payout.games=10 --wait");
    route.cabinet.play();
    route.office.wait_until(CABINET, "the game", |seen| seen.cabinet.totals.plays == 1);
    let sticker: serde_json::Value = serde_json::from_str(&route.clawfleet("sticker mall-07 --json")).unwrap();
    let (url, phone) = (sticker["url"].as_str().unwrap(), Browser::start());
    phone.resize(360, 740);
    phone.open(url);
    for text in ["1.00 USD a game", "5.00 USD for 6 games", "1 prize in every 10 games", "1.00 USD of 30.00 USD"] {
        phone.see(text);
    }
    let facts = "[document.documentElement.scrollWidth <= innerWidth, performance.getEntriesByType('resource').length, document.cookie]";
    assert_eq!(phone.evaluate(facts), serde_json::json!([true, 0, ""]));

    phone.click("button[value='6-500-USD']");
    phone.see("Pay at the stand-in");
    phone.click("#pay");
    phone.see("You can play now");
    let status = route.cabinet.status();
    assert_eq!((&status["totals"]["cashless"], &status["credits"]), (&500.into(), &8.into()));
    assert_eq!(stripe.account().sessions.len(), 1);

    phone.click("#back");
    phone.click("summary");
    phone.evaluate("document.getElementById('text').value = '<img src=x> It ate my coin'");
    phone.click("#report button");
    phone.see("Your report has been sent");
    assert_eq!(phone.warnings(), [""; 0]);
    drop(phone);

    let manager = Phone::of(&route.office, "kim");
    manager.go("/alerts");
    manager.see("<img src=x> It ate my coin");
    manager.click("a[href*='/timeline?at=']");
    manager.see("5.00 USD");
    assert!(!manager.value("until").is_empty());
    manager.go("/cabinets/mall-07/sticker");
    manager.click("#sheet");
    manager.see("Scan to see the odds");
    assert!(manager.has(".sticker svg path"));
    manager.back();
    manager.set("language", "zh-Hant");
    manager.click("#notice");
    manager.see("每 10 局出");
}

#[test]
fn the_page_is_small_speaks_the_phones_language_and_is_the_same_before_a_strong_game() {
    let route = Route::open();
    route.clawfleet("set mall-07 payout.policy=fixed payout.games=2 --wait");
    let (_board, _daemon) = route.add_cabinet("board-01", "mode = \"monitor\"", "");
    let mut phone =
        Visitor { url: route.office.player(CABINET).url, cookies: [].into(), headers: Vec::new(), csrf: String::new() };
    wait_for("the new odds", || phone.get("").html.contains("1 game in every 2").then_some(()));
    let mut pages = Vec::new();
    for games in 1..=2 {
        let page = phone.get("");
        assert!(page.html.len() < 10_000 && !page.html.contains("Pay by phone"), "{page:?}");
        pages.push(page.html.replace(&page.field("once"), ""));
        route.cabinet.play();
        route.office.wait_until(CABINET, "the game", |seen| seen.cabinet.totals.plays == games);
    }
    assert_eq!(route.cabinet.status()["totals"]["strong_plays"], 1);
    assert_eq!((&pages[0], phone.cookies.len()), (&pages[1], 0));

    phone.headers.push(("accept-language", "zh-TW,zh;q=0.9".to_owned()));
    phone.get("").has(200, "每 2 局中有 1 局為強抓");
    phone.get("?language=en").has(200, "at a fixed interval");
    phone.headers.clear();
    phone.post("", &[("text", &"<".repeat(401))]).has(400, "&lt;&lt;&lt;</textarea>");
    phone.post("", &[("text", &"x".repeat(20_000))]).has(400, "up to 400 characters");
    phone.post("/pay", &[("offer", "1-100-USD")]).has(409, "cannot take a payment");
    phone.get("/0123").has(404, "no such purchase");
    route.clawfleet("sticker mall-07 --replace");
    phone.get("").has(404, "no longer valid");
    phone.url = route.office.player("board-01").url;
    assert!(!phone.get("").has(200, "The odds are not known to us").html.contains("Guarantee"));
}

/// How much a flood delays them is measured by the benchmark `flood`.
#[test]
fn the_console_and_ingest_go_on_while_a_flood_is_turned_away() {
    let route = Route::open();
    let mut manager = Visitor::user(&route.office, "kim", Role::Manager, &[]);
    let flood = Flood::start(&route.office.player(CABINET).url, 100);
    wait_for("the flood to fill the queue", || (flood.counts().0 > 0 && flood.counts().1 > 0).then_some(()));
    route.cabinet.insert_coins(2);
    wait_for("the coins", || manager.get("/cabinets/mall-07").has(200, CABINET).html.contains("5.00").then_some(()));
    Visitor::guest(&route.office);
}
