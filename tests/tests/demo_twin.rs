//! The demo's cabinet on the twin, and the lab's forecast, through the console as a browser asks for them.

#![allow(clippy::unwrap_used)]

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use clawfleet_tests::{Process, built, wait_for};
use serde_json::Value;

struct Visitor {
    agent: ureq::Agent,
    origin: String,
    cookies: BTreeMap<String, String>,
    csrf: String,
}

fn between<'a>(text: &'a str, before: &str, after: char) -> Option<&'a str> {
    Some(text.split_once(before)?.1.split_once(after)?.0)
}

impl Visitor {
    /// A POST if there is a form; an empty one is sent as the panel's script sends it. Gives the status code and the body.
    fn ask(&mut self, path: &str, form: Option<&[(&str, &str)]>) -> (u16, String) {
        let url = format!("{}{path}", self.origin);
        let cookies: String = self.cookies.iter().map(|(name, value)| format!("{name}={value}; ")).collect();
        let response = match form {
            Some([]) => self.agent.post(url).header("cookie", cookies).header("x-csrf-token", &self.csrf).send_empty(),
            Some(form) => (self.agent.post(url).header("cookie", cookies))
                .send_form(form.iter().copied().chain([("csrf", self.csrf.as_str())])),
            None => self.agent.get(url).header("cookie", cookies).call(),
        };
        let mut response = response.unwrap();
        for cookie in response.headers().get_all("set-cookie") {
            let (name, value) = cookie.to_str().unwrap().split(';').next().unwrap().split_once('=').unwrap();
            self.cookies.insert(name.to_owned(), value.to_owned());
        }
        let body = response.body_mut().read_to_string().unwrap();
        if let Some(token) = between(&body, "name=\"csrf\" value=\"", '"') {
            token.clone_into(&mut self.csrf);
        }
        (response.status().as_u16(), body)
    }

    fn work(&mut self, verb: &str, control: &str) -> u16 {
        self.ask(&format!("/cabinets/arcade-02/panel/{verb}?control={control}"), Some(&[])).0
    }

    #[track_caller]
    fn watch(&mut self, what: &str, until: impl Fn(&Value) -> bool) -> Value {
        wait_for(what, || {
            serde_json::from_str(&self.ask("/cabinets/arcade-02/panel/frame?all", None).1).ok().filter(&until)
        })
    }
}

#[test]
fn a_visitor_plays_the_twin_through_the_console_and_a_preview_has_a_forecast() {
    let (folder, shown) = (tempfile::tempdir().unwrap(), tempfile::NamedTempFile::new().unwrap());
    let mut demo = Command::new(built("clawfleet"));
    demo.args(["demo", "--cabinets", "2"]).env("TMPDIR", folder.path()).stdout(shown.reopen().unwrap());
    let _demo = Process::spawn(&mut demo);
    let shown = || fs::read_to_string(shown.path()).unwrap();
    let text = wait_for("the introduction", || Some(shown()).filter(|text| text.contains("/cabinets/arcade-02\n")));
    let link = text.split_whitespace().find(|word| word.contains("key=")).unwrap();
    let (origin, path) = link.split_at(link.match_indices('/').nth(2).unwrap().0);
    let agent = ureq::Agent::config_builder().proxy(None).max_redirects(0).http_status_as_error(false).build().into();
    let mut visitor = Visitor { agent, origin: origin.to_owned(), cookies: BTreeMap::new(), csrf: String::new() };
    assert_eq!(visitor.work("press", "coin"), 401);
    visitor.ask(path, None);
    let (page, key) = path.split_once("?key=").unwrap();
    visitor.ask(page, Some(&[("key", key)]));

    assert!(visitor.ask("/cabinets/arcade-02", None).1.contains("data-twin"));
    assert!(!visitor.ask("/cabinets/mall-01", None).1.contains("data-twin"));
    assert_eq!(visitor.ask("/cabinets/mall-01/panel/frame", None).0, 404);
    assert_eq!(visitor.work("press", "service"), 400);

    // A touch keeps the simulated players away, but one of them may have begun already.
    wait_for("the twin", || (visitor.work("release", "left") == 204).then_some(()));
    wait_for("the cabinet", || shown().contains("arcade-02   is switched on").then_some(()));
    visitor.watch("the twin to rest", |frame| frame["moving"] == false);
    assert_eq!([visitor.work("press", "coin"), visitor.work("press", "back")], [204; 2]);
    visitor.watch("the claw to move back", |frame| frame["gantry"][2].as_i64() > Some(250));
    assert_eq!([visitor.work("release", "back"), visitor.work("press", "grab")], [204; 2]);
    let closed = visitor.watch("the claw to close", |frame| frame["volts"].as_f64() > Some(0.0));
    assert_eq!(closed["player"], false);
    assert!(closed["contacts"].as_array().is_some_and(|contacts| contacts.len() >= 20), "{closed}");

    let sticker = format!("/p/{}", between(&text, "/p/", '\n').unwrap());
    let page = wait_for("an offer", || Some(visitor.ask(&sticker, None).1).filter(|page| page.contains("2-200-USD")));
    assert!(page.contains("No real money is taken"));
    visitor.ask(&format!("{sticker}/pay"), Some(&[("offer", "2-200-USD")]));
    assert!(visitor.ask("/stand-in/stand-in-1", None).1.contains("It is not a payment provider"));
    assert_eq!(visitor.ask("/stand-in/stand-in-1", Some(&[])).0, 303);
    wait_for("the credit", || visitor.ask("/payments", None).1.matches("Credited").nth(1).map(drop));

    let (status, preview) = visitor.ask("/settings/preview", Some(&[("target", "mall-01"), ("pricing.price", "2.00")]));
    assert!(status == 200 && preview.contains("Uncalibrated") && preview.contains("Longest losing run"), "{preview}");
}
