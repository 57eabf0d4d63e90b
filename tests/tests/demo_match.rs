//! Two claws in the demo, in Chromium: a visitor against the computer, and then two people on one keyboard.

#![allow(clippy::unwrap_used)]

use std::fs;
use std::process::Command;

use clawfleet_tests::{Browser, Process, built, wait_for};
use serde_json::Value;

const PAGE: &str = "/cabinets/mall-01";
const ARROW_RIGHT: char = '\u{e014}';

#[track_caller]
fn watch(browser: &Browser, what: &str, until: impl Fn(&Value) -> bool) -> Value {
    let script = format!("fetch('{PAGE}/panel/frame').then((answer) => answer.json()).catch(() => null)");
    wait_for(what, || Some(browser.evaluate(&script)).filter(|frame| frame["other"].is_object() && until(frame)))
}

#[test]
fn a_visitor_plays_against_the_computer_and_then_against_a_second_person() {
    let (folder, shown) = (tempfile::tempdir().unwrap(), tempfile::NamedTempFile::new().unwrap());
    let mut demo = Command::new(built("clawfleet"));
    demo.args(["demo", "--cabinets", "1", "--match", "versus", "--mechanism", "arm"]);
    let _demo = Process::spawn(demo.env("TMPDIR", folder.path()).stdout(shown.reopen().unwrap()));
    let (browser, shown) = (&Browser::start(), || fs::read_to_string(shown.path()).unwrap());
    let text = wait_for("the second claw", || Some(shown()).filter(|text| text.contains("mall-01b    is switched on")));
    let link = text.split_whitespace().find(|word| word.contains("key=")).unwrap();
    browser.open(link);
    browser.see("Takings today");
    browser.open(&format!("{}{PAGE}", &link[..link.match_indices('/').nth(2).unwrap().0]));
    browser.see("Orange claw");
    browser.click(".twin input");
    // A touch keeps the simulated players away from the first claw.
    let wait_for_rest = || {
        let touch = format!(
            "fetch('{PAGE}/panel/release?control=left', \
             {{method: 'POST', headers: {{'x-csrf-token': document.querySelector('[data-twin]').dataset.csrf}}}})"
        );
        browser.evaluate(&touch);
        let frame = watch(browser, "both claws to rest", |frame| frame["moving"] == false);
        // The page asks for its own frames, and must have seen the claws at home too.
        let asked = || browser.evaluate("performance.getEntriesByType('resource').length").as_u64();
        browser.evaluate("performance.clearResourceTimings()");
        wait_for("the page's next frames", || (asked() > Some(1)).then_some(()));
        frame
    };
    let start_game = |key: char, is_powered: fn(&Value) -> bool| {
        watch(browser, "a game to start", |frame| {
            browser.press(key, 400);
            is_powered(frame)
        })
    };
    let scores = || browser.evaluate("[...document.querySelectorAll('.scores dd')].map((dd) => dd.textContent)");

    let home = wait_for_rest();
    start_game(ARROW_RIGHT, |frame| frame["powered"] == true);
    let frame = watch(browser, "the computer", |frame| frame["other"]["intent"]["state"] == "seek");
    assert!(frame["player"] == false && frame["other"]["intent"]["target"].is_array(), "{frame}");
    assert_eq!(frame["other"]["arm"]["joints"].as_array().unwrap().len(), 2);
    browser.press(' ', 0);
    wait_for("the first round", || (scores()[1] == "1 : 1").then_some(()));

    for round in 2..=3 {
        let before = wait_for_rest()["other"]["counts"]["closings"].take();
        // The second claw's home is at the right of the picture, so A leads away from it.
        start_game('a', |frame| frame["other"]["powered"] == true);
        let frame = start_game(ARROW_RIGHT, |frame| frame["powered"] == true);
        assert!(frame["other"]["gantry"][0].as_i64() < home["other"]["gantry"][0].as_i64(), "{frame}");
        assert_eq!(frame["other"]["player"], false);
        ['e', ' '].into_iter().for_each(|key| browser.press(key, 0));
        watch(browser, "the second claw to close", |frame| frame["other"]["counts"]["closings"] != before);
        wait_for("the round", || (scores()[1] == format!("{round} : {round}")).then_some(()));
    }
    let points = |frame: &Value| frame["other"]["counts"]["points"].as_u64().unwrap();
    let computers = points(&wait_for_rest()) - points(&home);
    browser.see(if computers > 0 { "The orange claw wins the match." } else { "The match is a draw." });
    assert_eq!((scores()[0].take(), scores()[2].take()), ("0".into(), computers.to_string().into()));
    assert_eq!(browser.warnings(), [""; 0]);
}
