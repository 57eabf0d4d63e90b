//! Who gets in, and for how long.

use clawfleet_hub::request::submission::Submission;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use clawfleet_hub::auth::tokens::AddToken;
use clawfleet_hub::auth::users::{AddUser, Denial, EditUser, NewSignInLink, RemoveUser};
use clawfleet_hub::{Actor, Hub, Options, Role};
use clawfleet_tests::{Office, Postgres, free_port};

use crate::visitor::Visitor;

const PASSWORD: &str = "a long enough password";
const MINUTE_MS: i64 = 60_000;

fn started(database: Option<&str>) -> Office {
    let mut office = Office::stopped(free_port(), database);
    office.start();
    office
}

#[test]
fn a_session_holds_on_either_hub_until_its_password_or_its_user_goes() {
    let postgres = Postgres::running();
    let database = postgres.database();
    let (one, other) = (started(Some(&database)), started(Some(&database)));
    let mut kim = Visitor::user(&one, "kim", Role::Manager, &[]);
    kim.post("/account", &[("new", "short"), ("again", "short")]).has(400, "Use 10 to 256 characters");
    kim.post("/account", &[("new", PASSWORD), ("again", PASSWORD)]).has(303, "");
    kim.url = other.url();
    kim.get("/audit").has(200, "Change password");

    let mut phone = Visitor { headers: vec![("x-forwarded-proto", "https".to_owned())], ..Visitor::guest(&other) };
    let entered = phone.post("/sign-in", &[("name", " KIM"), ("password", PASSWORD), ("next", "//elsewhere.invalid")]);
    assert_eq!(entered.header("location"), "/");
    assert!(entered.header("set-cookie").ends_with("HttpOnly; SameSite=Lax; Secure"), "{entered:?}");
    phone.get("/").has(200, "No cabinets yet");

    let change = |old| [("old", old), ("new", "another long password"), ("again", "another long password")];
    kim.post("/account", &change("a wrong password")).has(400, "not your current password");
    kim.post("/account", &change(PASSWORD)).has(303, "");
    assert_eq!(phone.get("/").header("location"), "/sign-in");

    let link = one.client().run(&NewSignInLink { name: "kim".to_owned() }).unwrap();
    let key = phone.get(&link.path).field("key");
    assert_eq!(phone.post("/welcome", &[("key", &key)]).header("location"), "/account");
    assert!(!phone.get("/account").has(200, "Choose a new password now").html.contains("Current password"));
    Visitor::guest(&one).post("/welcome", &[("key", &key)]).has(403, "This link has been used");
    phone.csrf = phone.get("/").field("csrf");
    phone.clone().post("/sign-out", &[]).has(303, "");
    assert_eq!(phone.get("/").status, 303, "the cookie is worth nothing once it has signed out");

    one.client().run(&EditUser { name: "kim".to_owned(), role: Some(Role::Viewer), sites: None, owner: None }).unwrap();
    kim.get("/audit").has(403, "needs the Manager role");
    one.client().run(&RemoveUser { name: "kim".to_owned() }).unwrap();
    assert_eq!(kim.get("/").status, 303);
    let posing =
        one.client().run(&AddToken { name: "User:kim".to_owned(), role: Role::Viewer, sites: Vec::new(), owner: None });
    assert!(posing.unwrap_err().message.contains("kept for users"));
}

#[test]
fn guessing_is_limited_alike_for_a_name_that_exists_and_one_that_does_not() {
    let office = started(None);
    Visitor::user(&office, "kim", Role::Viewer, &[])
        .post("/account", &[("new", PASSWORD), ("again", PASSWORD)])
        .has(303, "");
    let mut guest = Visitor::guest(&office);
    Visitor { csrf: String::new(), ..guest.clone() }
        .post("/sign-in", &[("name", "kim"), ("password", PASSWORD)])
        .has(403, "did not come from");
    for attempt in 1..=11 {
        let [real, unreal] =
            ["kim", "zed"].map(|name| guest.post("/sign-in", &[("name", name), ("password", "a wrong password")]));
        assert_eq!([real.status, unreal.status], [if attempt <= 10 { 403 } else { 429 }; 2]);
        let disguised = real.html.replace("\"kim\"", "\"zed\"").replace(&real.field("once"), &unreal.field("once"));
        assert!(attempt > 10 || disguised == unreal.html);
    }
    guest.post("/sign-in", &[("name", "kim"), ("password", PASSWORD)]).has(429, "Too many attempts");
    for number in 21..=51 {
        let seen = guest.post("/sign-in", &[("name", &format!("name-{number}")), ("password", "a wrong password")]);
        assert_eq!(seen.status, if number <= 50 { 403 } else { 429 }, "failure {number} from one address");
    }
}

#[test]
fn links_sessions_and_limits_run_out() {
    let (folder, now) = (tempfile::tempdir().unwrap(), Arc::new(AtomicI64::new(1_800_000_000_000)));
    let (clock, pass) = (now.clone(), |minutes: i64| now.fetch_add(minutes * MINUTE_MS, Ordering::Relaxed));
    let clock = Arc::new(move || clock.load(Ordering::Relaxed));
    let hub = Hub::open(Options { clock, ..Options::new(folder.path().join("hub"), "demo".parse().unwrap()) }).unwrap();
    hub.run(&Actor::hub(), AddUser { name: "kim".to_owned(), role: Role::Viewer, sites: Vec::new(), owner: None })
        .unwrap();
    let key = || {
        hub.run(&Actor::hub(), NewSignInLink { name: "kim".to_owned() })
            .unwrap()
            .path
            .split('=')
            .nth(1)
            .unwrap()
            .to_owned()
    };
    let stale = key();
    pass(24 * 60);
    assert_eq!(hub.sign_in_by_link(&stale, &Submission::new("stale")), Ok(None));

    let used = hub.sign_in_by_link(&key(), &Submission::new("fresh")).unwrap().unwrap();
    hub.change_password(&hub.session(&used).unwrap().unwrap(), "", PASSWORD, &Submission::new("a password"), ())
        .unwrap()
        .unwrap();
    (0..10).for_each(|_| assert_eq!(hub.sign_in("kim", "wrong", None), Ok(Err(Denial::Wrong))));
    pass(14);
    assert_eq!(hub.sign_in("kim", PASSWORD, None), Ok(Err(Denial::TooManyAttempts { minutes: 1 })));
    pass(1);
    let unused = hub.sign_in("kim", PASSWORD, None).unwrap().unwrap();
    for days in [6, 12, 18, 24, 30] {
        pass(6 * 24 * 60);
        assert_eq!(hub.session(&used).unwrap().is_some(), days < 30);
        assert!(days == 6 || hub.session(&unused).unwrap().is_none());
    }
}
