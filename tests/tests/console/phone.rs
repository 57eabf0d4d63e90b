//! A user in Chromium, at a phone's width and on a slow link.

use std::ops::Deref;

use clawfleet_tests::{Browser, Office, wait_for};
use serde_json::json;

pub const LATENCY_MS: u32 = 400;
const BETWEEN_TAPS_MS: u32 = 150;

pub struct Phone {
    browser: Browser,
    url: String,
}

impl Deref for Phone {
    type Target = Browser;

    fn deref(&self) -> &Browser {
        &self.browser
    }
}

impl Phone {
    /// A new admin, signed in by their link.
    pub fn of(office: &Office, name: &str) -> Self {
        Self::with_role(office, name, "admin")
    }

    pub fn with_role(office: &Office, name: &str, role: &str) -> Self {
        let phone = Self { browser: Browser::start(), url: office.url() };
        phone.resize(360, 740);
        phone.open(office.clawfleet(&["user", "add", name, "--role", role]).stdout.trim());
        phone.see("Choose a password");
        phone.add_latency(LATENCY_MS);
        phone
    }

    #[track_caller]
    pub fn go(&self, path: &str) {
        self.open(&format!("{}{path}", self.url));
    }

    pub fn text(&self) -> String {
        wait_for("the page", || self.evaluate("document.querySelector('main').innerText").as_str().map(str::to_owned))
    }

    pub fn has(&self, selector: &str) -> bool {
        wait_for("the page", || {
            self.evaluate(&format!("document.querySelector({}) !== null", json!(selector))).as_bool()
        })
    }

    /// What the field of this name holds.
    pub fn value(&self, name: &str) -> String {
        let script = format!("document.getElementsByName({})[0].value", json!(name));
        wait_for(name, || self.evaluate(&script).as_str().map(str::to_owned))
    }

    /// Sets a field that cannot be typed into, such as a date, or one in a closed section.
    #[track_caller]
    pub fn set(&self, name: &str, value: &str) {
        assert_eq!(
            self.evaluate(&format!("document.getElementsByName({})[0].value = {}", json!(name), json!(value))),
            value
        );
    }

    /// Chooses the first option of a list whose text has `shown` in it.
    #[track_caller]
    pub fn choose(&self, name: &str, shown: &str) {
        let script = format!(
            "[...document.getElementsByName({})[0].options].find((option) => option.text.includes({})).selected = true",
            json!(name),
            json!(shown)
        );
        assert_eq!(self.evaluate(&script), true, "{name} does not offer {shown}");
    }

    /// Taps a button twice, and waits for the next page. Returns the address that its form was sent to.
    ///
    /// The page's own guard is taken off between the taps, so that the hub gets the form twice.
    #[track_caller]
    pub fn tap_twice(&self, selector: &str) -> String {
        let script = format!(
            "((button) => {{
                window.isOld = true;
                setTimeout(() => button.click());
                setTimeout(() => {{ button.form.removeAttribute('aria-busy'); button.click(); }}, {BETWEEN_TAPS_MS});
                return button.form.getAttribute('action');
            }})(document.querySelector({}) ?? undefined.missing)",
            json!(selector)
        );
        let action = wait_for(selector, || self.evaluate(&script).as_str().map(str::to_owned));
        let is_new = "!window.isOld && document.readyState == 'complete'";
        wait_for("the next page", || (self.evaluate(is_new) == true).then_some(()));
        action
    }

    /// Waits until the element has this text, and checks that it can be seen without scrolling.
    #[track_caller]
    pub fn see_in_view(&self, selector: &str, text: &str) {
        let element = format!("document.querySelector({})", json!(selector));
        let has_text = || self.evaluate(&format!("{element}.innerText")).as_str()?.contains(text).then_some(());
        wait_for(&format!("{selector} to show {text:?}"), has_text);
        let is_in_view = format!(
            "((box) => box.top >= 0 && box.bottom <= document.querySelector('.dock').getBoundingClientRect().top)\
             ({element}.getBoundingClientRect())"
        );
        assert_eq!(self.evaluate(&is_in_view), true, "{text:?} is out of view");
    }

    /// Waits until the page no longer shows this text.
    #[track_caller]
    pub fn see_no(&self, text: &str) {
        wait_for(&format!("{text:?} to go"), || (!self.text().contains(text)).then_some(()));
    }
}
