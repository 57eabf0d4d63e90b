//! Every form acts once and shows its result, after two taps on a slow link.

use std::cell::RefCell;
use std::collections::BTreeSet;

use clawfleet_hub::auth::audit_log::ListAudit;
use clawfleet_hub::management::claims::AddClaimToken;
use clawfleet_hub::store::db::Location;
use clawfleet_hub::store::folder;
use clawfleet_hub::{Hub, Options, params};
use clawfleet_tests::{Browser, StripeStandIn, free_port};

use crate::phone::{LATENCY_MS, Phone};
use crate::visitor::Visitor;
use crate::{CABINET, Route, form_addresses};

/// These only lead to a preview or back from it, and change nothing.
const PREVIEWS: [&str; 3] = ["/settings", "/settings/preview", "/import/preview"];

struct Trial {
    route: Route,
    phone: Phone,
    tried: RefCell<BTreeSet<String>>,
}

impl Trial {
    /// The user's actions in the audit log, oldest first.
    fn changes(&self) -> Vec<String> {
        let by_kim = ListAudit { author: Some("user:kim".to_owned()), limit: Some(1000), ..ListAudit::default() };
        self.route.office.client().run(&by_kim).unwrap().into_iter().rev().map(|line| line.action).collect()
    }

    /// Opens a page unless `page` is empty, fills in its form, and taps the button of the form that goes to `action`.
    #[track_caller]
    fn form(&self, page: &str, fields: &[(&str, &str)], action: &str, result: &str) {
        let selector = format!("form[action='{action}'] button:not([type=button])");
        self.button(page, fields, &selector, result);
    }

    #[track_caller]
    fn button(&self, page: &str, fields: &[(&str, &str)], selector: &str, result: &str) {
        let (phone, before) = (&self.phone, self.changes());
        if !page.is_empty() {
            phone.go(page);
        }
        fields.iter().for_each(|(name, value)| phone.set(name, value));
        let action = phone.tap_twice(selector);
        phone.see_in_view("#result", result);
        assert!(!phone.text().contains("Nothing was changed"), "{action}");
        // One form can write several lines, such as an import and its new cabinet, but none of them twice.
        let new = self.changes().split_off(before.len());
        assert!(!new.is_empty() && BTreeSet::from_iter(&new).len() == new.len(), "{action}: {new:?}");
        let numbered = action.split('/').map(|part| if part.parse::<u32>().is_ok() { "1" } else { part });
        self.tried.borrow_mut().insert(Vec::from_iter(numbered).join("/").replace("hand-01", CABINET));
    }

    /// The secret on the page, which a reload must show again.
    fn secret(&self) -> String {
        let shown = || self.phone.evaluate("document.querySelector('.notice .secret').innerText");
        let (secret, before) = (shown(), self.changes());
        self.phone.reload();
        assert_eq!((shown(), self.changes()), (secret.clone(), before));
        secret.as_str().unwrap().to_owned()
    }

    fn preview(&self, target: &str, key: &str, value: &str) {
        self.phone.go(&format!("/settings?target={target}"));
        self.phone.set(key, value);
        self.phone.tap_twice(".send button");
        self.phone.see("Check the change");
    }

    fn commands_and_settings(&self) {
        let (cabinet, commands) = (&self.route.cabinet, "/cabinets/mall-07/commands");
        self.button(commands, &[], "#give", "Give 1 game");
        self.phone.see("Done");
        assert_eq!(cabinet.status()["credits"], 4);

        self.button(commands, &[("why", "lodged in the chute")], "#correct", "Book a prize");
        self.phone.see_in_view(".notice:has(#result)", "Done");
        assert_eq!(cabinet.status()["totals"]["prizes"], 1);

        self.preview(CABINET, "pricing.price", "2");
        self.form("", &[], "/changes", "");
        self.phone.see_in_view("#result", "Confirmed by 1 cabinet.");
        self.form("", &[], "/changes/1/revert", "");
        self.phone.see_in_view("#result", "Confirmed by 1 cabinet.");
        assert_eq!(cabinet.status()["price"], 100);

        self.preview(CABINET, "game.seconds", "20");
        self.form(
            "",
            &[("name", "evening"), ("from", "03:00"), ("until", "03:01")],
            "/schedules",
            "The schedule is added",
        );
        self.form("", &[], "/schedules/remove", "Removed");

        for (key, action, result) in
            [("cabinet.attract_s=7", "/settings/adopt", "now its settings"), ("tilt.warnings=1", "/settings/push", "")]
        {
            cabinet.cabinetd(&["service", "set", key]).ok();
            self.route.office.wait_until(CABINET, "the drift", |seen| {
                seen.cabinet.settings.drift.contains_key(key.split('=').next().unwrap())
            });
            self.form("/cabinets/mall-07", &[], action, result);
            self.route.office.wait_until(CABINET, "the drift to end", |seen| seen.cabinet.settings.drift.is_empty());
        }

        let _second = self.route.add_cabinet("mall-08", "", "");
        self.preview("site:Mall", "game.seconds", "25");
        self.form("", &[], "/rollouts", "Running");
        self.button("", &[], "form:has([value=pause]) button", "Paused");
        self.button("", &[], "form:has([value=roll_back]) button.primary", "Rolled back");
    }

    fn cash_and_prizes(&self) {
        let (cash, prizes) = ("/cabinets/mall-07/cash", "/cabinets/mall-07/prizes");
        self.form(cash, &[("counted", "3")], cash, "Collection recorded");
        self.form("", &[], "/cabinets/mall-07/cash/remove", "Removed");
        self.form(prizes, &[("added", "2")], prizes, "Refill recorded");
        self.form("", &[("prize", "Bear")], "/cabinets/mall-07/prizes/details", "Saved");
        self.button("/alerts", &[], "td form button", "acknowledged");
        self.form("/alerts/1", &[("note", "Filled it up")], "/alerts/1", "The note is saved");
        self.phone.go(&format!("/cabinets/{CABINET}"));
        self.phone.see("Filled it up");
        self.form("/alerts/rules", &[("offline_minutes", "20")], "/alerts/rules", "Saved");
    }

    fn meters(&self) {
        self.route.clawfleet("add hand-01");
        let page = "/cabinets/hand-01/meters";
        self.form(page, &[("cash", "120.50")], page, "Saved");
        self.form(&format!("{page}?reading=1"), &[("cash", "102.50")], &format!("{page}/correct"), "Saved");
        self.form("", &[], &format!("{page}/withdraw"), "Saved");
    }

    fn business(&self) {
        self.form("/visit?site=Mall", &[("added:mall-07", "4")], "/visit", "The visit is saved");
        self.phone.go("/stock/prizes");
        self.phone.evaluate("document.getElementById('field-name').value = 'Cats'");
        self.form("", &[("cost", "2")], "/stock/prizes", "Saved");
        self.form("", &[("target", "site:Mall")], "/stock/prizes/assign", "with this prize and cost: 3");
        self.form("", &[], "/stock/prizes/remove", "Removed");

        self.form("/owners", &[("name", "Lin")], "/owners", "Saved");
        self.form("/owner?owner=Lin", &[("contact", "0912")], "/owner", "Saved");
        let rented = [("owner", "Lin"), ("rent", "31"), ("since", "2026-01-01")];
        self.form("/cabinets/mall-07/details", &rented, "/cabinets/mall-07/owner", "Saved");
        let adjustments = "/cabinets/mall-07/adjustments";
        self.form(adjustments, &[("amount", "1"), ("reason", "jam")], adjustments, "Saved");
        self.form("", &[], &format!("{adjustments}/withdraw"), "Saved");
        self.form("/statements?month=2026-01", &[], "/statements/close", "The month is closed");
        self.form("/statements?month=2026-01&owner=Lin", &[("note", "T-1")], "/statements/paid", "Saved");
        self.phone.see("Due from Lin\n31.00");
        self.phone.click("#xlsx");
        self.phone.downloaded("owners-2026-01.xlsx");
    }

    fn players(&self) {
        self.form("/cabinets/mall-07/sticker", &[], "/cabinets/mall-07/sticker", "The old sticker no longer works");
        let _stripe = self.route.office.take_payments();
        self.form("/payments/stripe", &[("key", StripeStandIn::KEY)], "/payments/stripe", "Saved");
        self.form("/payments/check", &[], "/payments/check", "The check has begun");
        self.phone.see("No differences");
        self.form("/payments/stripe", &[], "/payments/stripe/remove", "Removed");
    }

    fn sites(&self) {
        self.form("/sites", &[("name", "Pier")], "/sites", "Saved");
        self.form("", &[], "/site/hours", "Saved");
        self.form("", &[("basis_points", "20")], "/site/terms", "Saved");
        self.form("", &[("name", "North Pier")], "/site", "Saved");
        self.form("", &[], "/site/remove", "Removed");
        self.form("/cabinets/mall-07/details", &[("name", "Bears")], "/cabinets/mall-07/details", "Saved");
        let file = self.route.office.path("cabinets.csv");
        std::fs::write(&file, "id,site\nnew-01,Mall\n").unwrap();
        self.phone.go("/import");
        self.phone.choose_file(&file);
        self.phone.tap_twice("#preview");
        self.button("", &[], "#import", "Imported 1 cabinet");
    }

    fn administration(&self) {
        let (office, hook) = (&self.route.office, format!("http://127.0.0.1:{}/", free_port()));
        self.form("/alerts/webhooks", &[("name", "chat"), ("url", &hook)], "/alerts/webhooks", "chat is added");
        assert!(self.secret().starts_with("whsec_"));
        self.form("", &[], "/alerts/webhooks/test", "A test is on its way");
        self.form("", &[], "/alerts/webhooks/remove", "Removed");

        let server = format!("smtp://127.0.0.1:{}", free_port());
        self.form(
            "/alerts/channels",
            &[("server", &server), ("sender", "hub@example.com")],
            "/alerts/channels",
            "Saved",
        );
        let choices = [("address", "mei@example.com"), ("quiet_from", "22:00"), ("quiet_until", "07:00")];
        self.form("/alerts/notifications", &choices, "/alerts/notifications", "Saved");
        assert_eq!(self.phone.value("quiet_until"), "07:00");
        self.form("", &[], "/alerts/notifications/test", "A test is on its way");
        self.phone.see("Connection refused");
        self.form("", &[], "/alerts/notifications/remove", "Removed");
        self.form("/alerts/channels", &[], "/alerts/channels/remove", "Removed");

        self.phone.go("/tokens");
        self.phone.evaluate("document.getElementById('field-name').value = 'script'");
        self.form("", &[], "/tokens", "script is added");
        let token = self.secret();
        std::fs::write(office.path("script.token"), &token).unwrap();
        office.clawfleet(&["cabinets", "--token-file", "script.token"]).ok();
        let stored = ["", "-wal"]
            .map(|end| std::fs::read(office.data().join(format!("{}{end}", folder::DATABASE))).unwrap())
            .concat();
        assert!(!stored.windows(token.len()).any(|bytes| bytes == token.as_bytes()), "the database has the token");
        self.button("", &[], "form:has([value=script]) button.primary", "revoked");

        self.phone.go("/users");
        self.phone.evaluate("document.getElementById('field-name').value = 'lee'");
        self.form("", &[], "/users", "Send lee this sign-in link");
        self.secret();
        self.button("", &[], "form:has([value=lee]) button", "Send lee this sign-in link");
        let link = self.secret();
        let here = self.phone.evaluate("location.pathname + location.search");
        let mut other_admin = Visitor::user(office, "pat", clawfleet_hub::Role::Admin, &[]);
        assert!(
            !other_admin.get(here.as_str().unwrap()).html.contains("/welcome"),
            "another session is shown the link"
        );
        Visitor::guest(office).get(link.strip_prefix(&office.url()).unwrap()).has(200, "Sign in as lee");
        self.form("/user?name=lee", &[("role", "manager")], "/user", "Saved");
        self.form("/user?name=lee", &[], "/user/remove", "Removed");
        self.form("/fleet", &[("goodwill_plays", "4")], "/fleet", "Saved");
        self.form("/account", &[("new", "a first password"), ("again", "a first password")], "/account", "Saved");
        let again = [("old", "a first password"), ("new", "a second password"), ("again", "a second password")];
        self.form("/account", &again, "/account", "Saved");
    }

    fn remote_care(&self) {
        let (route, setup) = (&self.route, "/cabinets/mall-07/setup");
        self.form("/cabinets/mall-07/log", &[], "/cabinets/mall-07/log", "Fetch the log");
        self.phone.see("connected to mqtt");
        self.phone.go("/cabinets/mall-07/wear");
        self.phone.evaluate("document.querySelector('#motor_x details').open = true");
        self.form("", &[], "/cabinets/mall-07/wear", "learning this part");
        self.form(setup, &[("grip.supply_volts", "46")], &format!("{setup}/calibration"), "Calibrate");
        self.form("", &[], &format!("{setup}/watch"), "Start the live view");
        self.phone.see("Inputs");
        route.cabinet.mock().step("on service");
        route.cabinet.wait_until("service mode", |now| now["state"] == "service");
        route.cabinet.mock().step("pulse grab 3300 50");
        self.button("", &[], "[name=movement][value*=lamp]", "Light the lamp");
        route.cabinet.mock().step("off service");

        self.form("/staff", &[("name", "Lee")], "/staff", "This is the PIN of Lee");
        let first = self.secret();
        self.form("", &[], "/staff/pin", "This is the PIN of Lee");
        assert_ne!(self.secret(), first);
        self.form("", &[], "/staff/remove", "Removed");

        route.clawfleet("broker-config --data hub --fleet demo --host broker.example");
        let token = route.office.client().run(&AddClaimToken::default()).unwrap().token;
        let [code, _] = [1, 2].map(|key| route.office.claim(&token, key)["code"].as_str().unwrap().to_owned());
        self.form(
            "/claims",
            &[("code", &code), ("cabinet", "new-02"), ("site", "Mall")],
            "/claims",
            "new-02 is accepted",
        );
        self.form("/claims", &[], "/claims/reject", "Removed");
        self.form("", &[], "/claims/revoke", "revoked");

        std::fs::write(route.office.path("program"), "#!/bin/sh\n").unwrap();
        route.clawfleet("release keygen keys");
        route.clawfleet("release sign program --key keys/release.key --version 1.0 --out bundle");
        route.clawfleet("release add bundle");
        let key = std::fs::read_to_string(route.office.path("keys/release.pub")).unwrap();
        let _third = route.add_cabinet("mall-09", "", &format!("[update]\ntrusted_keys = [{:?}]", key.trim()));
        self.form("/releases", &[("cabinet", "mall-09")], "/releases", "");
        self.phone.see("mall-09 gave up release 1.0: the program stopped by itself");
    }

    fn end_of_a_cabinet(&mut self) {
        self.route.daemon.terminate();
        self.route.office.wait_until(CABINET, "it to go offline", |seen| !seen.cabinet.online);
        self.route.clawfleet("identify mall-07");
        self.button("/commands", &[], "td form button", "being withdrawn");

        std::fs::remove_dir_all(self.route.cabinet.path("data")).unwrap();
        self.route.daemon = self.route.cabinet.start();
        self.route.office.wait_until(CABINET, "the new card", |seen| !seen.open_findings.is_empty());
        self.button("/findings", &[], "td form button", "dismissed");
        self.form("/cabinets/mall-07/details", &[], "/cabinets/mall-07/replace", "on their way");

        // A payment whose command was refused.
        let database = Some(Location::Sqlite(self.route.office.data().join(folder::DATABASE)));
        let hub =
            Hub::open(Options { database, ..Options::new(self.route.office.path("second"), "demo".parse().unwrap()) });
        let sql = [
            "INSERT INTO payments (id, cabinet, amount, currency, received_ms, refusal) VALUES ('p', 1, 100, 'USD', 1, '')",
            "UPDATE commands SET id = 'pay:p', state = 'refused' WHERE number = 1",
        ];
        hub.unwrap().db().write(|tx| sql.iter().try_for_each(|sql| tx.execute(sql, params![]).map(drop))).unwrap();
        self.form("/payments", &[], "/payments", "Saved");

        self.form("/cabinets/mall-07/details", &[], "/cabinets/mall-07/revoke", "is revoked");
        self.form("", &[], "/cabinets/mall-07/retire", "is retired");
    }
}

#[test]
fn every_form_that_is_tapped_twice_acts_once_and_shows_its_result() {
    let route = Route::open();
    let mut trial = Trial { phone: Phone::of(&route.office, "kim"), route, tried: RefCell::default() };
    trial.commands_and_settings();
    trial.cash_and_prizes();
    trial.sites();
    trial.meters();
    trial.business();
    trial.players();
    trial.administration();
    trial.remote_care();
    trial.end_of_a_cabinet();
    let signed_out = trial.phone.tap_twice("form[action='/sign-out'] button");
    assert!(trial.phone.text().contains("Sign in") && !trial.phone.text().contains("has ended"));

    let tried = trial.tried.take().into_iter().chain(PREVIEWS.map(str::to_owned)).chain([signed_out]);
    assert_eq!(BTreeSet::from_iter(tried), BTreeSet::from_iter(form_addresses()));
}

#[test]
fn a_sign_in_link_that_is_tapped_twice_signs_in() {
    let Route { office, .. } = &Route::open();
    let phone = Phone::of(office, "kim");
    // The page sends itself only where nobody is signed in.
    phone.open(office.clawfleet(&["user", "add", "lee", "--role=viewer"]).stdout.trim());
    phone.tap_twice("main button");
    phone.go("/account");
    phone.see("Viewer");
}

#[test]
fn the_page_itself_ignores_a_second_tap() {
    let Route { office, .. } = &Route::open();
    let browser: &Browser = &Phone::of(office, "kim");
    browser.add_latency(5 * LATENCY_MS);
    browser.open(&format!("{}/cabinets/mall-07/commands", office.url()));
    let taps = "(() => {
        const ignored = [];
        addEventListener('submit', (event) => ignored.push(event.defaultPrevented));
        [0, 1].forEach(() => document.getElementById('give').click());
        return ignored;
    })()";
    assert_eq!(browser.evaluate(taps), serde_json::json!([false, true]));
}
