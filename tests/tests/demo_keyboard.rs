//! A visitor plays the demo's simulator with the keyboard, in Chromium.

#![allow(clippy::unwrap_used)]

use std::fs;
use std::process::Command;

use clawfleet_tests::{Browser, Process, built, wait_for};
use serde_json::{Value, json};

const PAGE: &str = "/cabinets/arcade-02";
/// WebDriver's arrow keys for the gantry's x and z: toward home, and away from it.
const ARROWS: [[char; 2]; 2] = [['\u{e012}', '\u{e014}'], ['\u{e015}', '\u{e013}']];
const ENTER: char = '\u{e007}';
/// The gantry moves 200 mm a second at its full speed.
const MILLIS_A_MILLIMETRE: f64 = 5.0;
/// The pile is random, so a well-aimed game with a strong grip can still lose. This many do not all lose.
const MAX_GAMES: usize = 25;

fn frame(browser: &Browser, query: &str) -> Value {
    let script = format!("fetch('{PAGE}/panel/frame{query}').then((answer) => answer.json())");
    wait_for("a frame", || Some(browser.evaluate(&script)).filter(|frame| frame["counts"].is_object()))
}

#[track_caller]
fn watch(browser: &Browser, what: &str, until: impl Fn(&Value) -> bool) -> Value {
    wait_for(what, || Some(frame(browser, "")).filter(&until))
}

/// Waits for the end of the game under way. Any touch keeps the simulated players away meanwhile.
fn wait_for_rest(browser: &Browser) -> Value {
    let touch = format!(
        "fetch('{PAGE}/panel/release?control=left', \
         {{method: 'POST', headers: {{'x-csrf-token': document.querySelector('[data-twin]').dataset.csrf}}}})"
    );
    watch(browser, "the cabinet to rest", |frame| {
        browser.evaluate(&touch);
        ["player", "powered", "moving"].iter().all(|flag| frame[flag] == false)
    })
}

/// Pays, starts a game, and steers to the planner's best position.
fn aim(browser: &Browser) {
    let best = frame(browser, "?all")["scores"]["best"]["at"].take();
    browser.press('c', 0);
    wait_for("the game to start", || {
        browser.press(ARROWS[0][1], 100);
        (frame(browser, "")["powered"] == true).then_some(())
    });
    for _ in 0..4 {
        for (axis, keys) in ARROWS.iter().enumerate() {
            let distance = best[axis].as_f64().unwrap() - frame(browser, "")["gantry"][2 * axis].as_f64().unwrap();
            if distance.abs() > 8.0 {
                browser.press(keys[usize::from(distance > 0.0)], 40 + (distance.abs() * MILLIS_A_MILLIMETRE) as u64);
            }
        }
        let mut last = Value::Null;
        wait_for("the gantry to stop", || {
            let now = frame(browser, "")["gantry"].take();
            (std::mem::replace(&mut last, now.clone()) == now).then_some(())
        });
    }
}

/// Lists the elements that are outside the window, or covered by something else.
fn out_of_view(browser: &Browser, selector: &str) -> Value {
    browser.evaluate(&format!(
        "[...document.querySelectorAll('{selector}')].filter((element) => {{
            const box = element.getBoundingClientRect();
            const inside = box.top >= 0 && box.left >= 0 && box.bottom <= innerHeight && box.right <= innerWidth;
            const onTop = document.elementFromPoint(box.left + box.width / 2, box.bottom - 2);
            return !inside || box.height < 10 || !element.contains(onTop);
        }}).map((element) => element.outerHTML)"
    ))
}

fn check_layout(browser: &Browser) {
    let parts = ".twin canvas, .twin button, .twin [data-shows=display]";
    assert_eq!(browser.evaluate(&format!("document.querySelectorAll('{parts}').length")), 8);
    browser.resize(360, 740);
    assert_eq!(out_of_view(browser, parts), json!([]));
    assert_eq!(browser.evaluate("document.documentElement.scrollWidth <= innerWidth"), true);
    browser.resize(1280, 800);
    assert_eq!(out_of_view(browser, &format!("{parts}, .twin label")), json!([]));
    assert_eq!(browser.evaluate("scrollY"), 0);
}

/// Checks what the page sends, so that it need not play a whole game for each place.
fn check_space_after_each_click(browser: &Browser) {
    browser.evaluate(
        "(() => {
            const send = window.fetch;
            window.fetch = (url, options) => (window.presses.push(...url.split('/press?control=').slice(1)), send(url, options));
            document.addEventListener('click', () => window.clicks++);
            document.querySelector('main').insertAdjacentHTML('beforeend', '<button id=other>Other</button><input name=text>');
            window.presses = [];
        })()",
    );
    for place in ["h1", ".twin canvas", "[data-control=left]", ".twin input", "#other"] {
        browser.click(place);
        let after_click = usize::from(place == "[data-control=left]");
        wait_for("the click's press", || (browser.evaluate("presses.length") == after_click).then_some(()));
        browser.evaluate("(scrollTo(0, 0), window.presses = [], window.clicks = 0)");
        browser.press(' ', 0);
        wait_for("Space to be sent", || (browser.evaluate("presses.length") != 0).then_some(()));
        assert_eq!(browser.evaluate("[presses.splice(0), clicks, scrollY]"), json!([["grab"], 0, 0]), "{place}");
    }
    browser.fill("text", "a c");
    assert_eq!(browser.evaluate("[document.activeElement.value, presses]"), json!(["a c", []]));

    browser.evaluate("document.querySelector('.twin input').focus()");
    browser.press(ENTER, 0);
    assert_eq!(browser.evaluate("document.activeElement.checked"), false, "the click turned it on, and Enter off");
}

#[test]
fn a_visitor_sees_all_the_controls_grabs_with_space_and_is_shown_the_win() {
    let (folder, shown) = (tempfile::tempdir().unwrap(), tempfile::NamedTempFile::new().unwrap());
    let mut demo = Command::new(built("clawfleet"));
    demo.args(["demo", "--cabinets", "2"]).env("TMPDIR", folder.path()).stdout(shown.reopen().unwrap());
    let (_demo, browser) = (Process::spawn(&mut demo), &Browser::start());
    let shown = || fs::read_to_string(shown.path()).unwrap();
    let text = wait_for("the cabinet", || Some(shown()).filter(|text| text.contains("arcade-02   is switched on")));
    let link = text.split_whitespace().find(|word| word.contains("key=")).unwrap();
    let page = format!("{}{PAGE}", &link[..link.match_indices('/').nth(2).unwrap().0]);
    browser.resize(1280, 800);
    browser.open(link);
    browser.see("Takings today");

    // Every game gets a strong grip, so that a win does not take long.
    browser.open(&page);
    wait_for_rest(browser);
    browser.click("#settings");
    browser.click("input[name=payout][value=fixed]");
    browser.fill("payout.fixed.games", "1\n");
    browser.click("#send");
    browser.see("Confirmed by 1 cabinet.");
    browser.open(&page);
    wait_for_rest(browser);

    check_layout(browser);
    check_space_after_each_click(browser);
    // A simulated player may have left a credit, in which case those presses have played a game.
    wait_for_rest(browser);
    browser.open(&page);

    let banner = || browser.evaluate("document.querySelector('.twin [role=status]').textContent");
    let has_won = (0..MAX_GAMES).any(|_| {
        let before = wait_for_rest(browser)["counts"].take();
        aim(browser);
        assert_ne!(banner(), "You won a prize!");
        browser.click("h1");
        browser.press(' ', 0);
        watch(browser, "the claw to close", |frame| frame["counts"]["closings"] != before["closings"]);
        wait_for_rest(browser)["counts"]["delivered"] != before["delivered"]
    });
    assert!(has_won, "{MAX_GAMES} games with a strong grip won nothing");
    browser.see("You won a prize!");
    assert_eq!(out_of_view(browser, ".twin [role=status]"), json!([]));
    check_layout(browser);

    wait_for("the next coin to remove the banner", || {
        browser.press('c', 500);
        (banner() == "").then_some(())
    });
}
