//! Stickers, what a cabinet's page offers, and players' reports.

use clawfleet_hub::alerts::{AcknowledgeAlert, ListAlerts};
use clawfleet_hub::control::settings::ChangeSettings;
use clawfleet_hub::management::cabinets::{AddCabinet, RevokeCabinet};
use clawfleet_hub::management::fleet::EditFleet;
use clawfleet_hub::management::inspection::GetManifest;
use clawfleet_hub::players::{GetNotice, GetStripe, ListStickers, PAGE_PATH, RemoveStripe, ReplaceSticker, SetStripe};
use clawfleet_hub::registry::rename::RenameCabinet;
use clawfleet_hub::{ErrorKind, Role};
use clawfleet_language::Language;
use clawfleet_protocol::audit::Manifest;
use clawfleet_tests::{StripeFault, StripeStandIn};
use serde_json::{Value, json};

use crate::fleet::Fleet;

on_both!(
    a_manifest_has_the_entries_of_its_days_and_the_books_before_them,
    a_sticker_lasts_until_it_is_replaced_and_no_other_code_works,
    the_offers_follow_what_the_cabinet_has_confirmed_and_what_stripe_can_charge,
    a_report_opens_one_alert_and_a_cabinet_takes_only_a_few,
    a_key_is_tried_before_it_is_kept_and_is_never_shown,
);

/// The cabinets sell a game for 1.00 and six for 5.00, through a stand-in for Stripe.
pub fn selling(database: Option<String>, ids: &[&str]) -> (Fleet, StripeStandIn) {
    let (mut fleet, stripe) = (Fleet::new(database, ids), StripeStandIn::start());
    fleet.ok::<EditFleet>(json!({"public_url": "https://Hub.example/"}));
    fleet.ok::<SetStripe>(json!(stripe.set_up()));
    set(&mut fleet, json!({"pricing.bundles": [{"pay": 500, "plays": 6}]}));
    (fleet, stripe)
}

pub fn set(fleet: &mut Fleet, settings: Value) {
    fleet.ok::<ChangeSettings>(json!({"target": "fleet", "set": settings}));
    fleet.flush();
}

pub fn code(fleet: &Fleet, cabinet: &str) -> String {
    fleet.ok::<ListStickers>(json!({"target": cabinet}))[0].path.replace(PAGE_PATH, "")
}

fn offers(fleet: &Fleet) -> Vec<String> {
    fleet.hub.player_page(&code(fleet, "a")).unwrap().offers.iter().map(|offer| offer.name()).collect()
}

fn a_sticker_lasts_until_it_is_replaced_and_no_other_code_works(database: Option<String>) {
    let (mut fleet, _) = selling(database, &["a", "b"]);
    fleet.ok::<AddCabinet>(json!({"cabinet": "hand"}));
    fleet.place("a", "Mall", "UTC");
    let (first, of_hand) = (code(&fleet, "a"), code(&fleet, "hand"));
    let opens = |fleet: &Fleet, code: &str| fleet.hub.player_page(code).map(|page| page.cabinet).map_err(|it| it.kind);
    let sheet = fleet.ask::<ListStickers>(&fleet.limited(Role::Viewer, "Mall"), json!({"target": "fleet"})).unwrap();
    assert_eq!(
        json!(Vec::from_iter(sheet.iter().map(|it| &it.url))),
        json!([format!("https://hub.example/p/{first}")])
    );
    for place in 0..first.len() {
        let near =
            format!("{}{}{}", &first[..place], if &first[place..=place] == "0" { 1 } else { 0 }, &first[place + 1..]);
        assert_eq!(opens(&fleet, &near), Err(ErrorKind::NotFound));
    }
    fleet.ok::<RenameCabinet>(json!({"cabinet": "hand", "new_id": "old"}));
    fleet.restart_hub();
    assert_eq!([opens(&fleet, &first), opens(&fleet, &of_hand)], [Ok("a".to_owned()), Ok("old".to_owned())]);
    assert!(fleet.hub.player_page(&of_hand).unwrap().notice.is_none());
    assert!(fleet.refused::<GetNotice>(json!({"cabinet": "old"})).contains("odds are not known"));

    let [second, third] =
        [(); 2].map(|()| fleet.ok::<ReplaceSticker>(json!({"cabinet": "a"})).path.replace(PAGE_PATH, ""));
    assert_eq!([&first, &second, &third].map(|code| opens(&fleet, code).is_ok()), [false, false, true]);
    fleet.ok::<RevokeCabinet>(json!({"cabinet": "a"}));
    assert_eq!([&*third, "", "a", "é"].map(|code| opens(&fleet, code).unwrap_err()), [ErrorKind::NotFound; 4]);
}

fn the_offers_follow_what_the_cabinet_has_confirmed_and_what_stripe_can_charge(database: Option<String>) {
    let (mut fleet, stripe) = selling(database, &["a"]);
    let usual = ["1-100-USD", "2-200-USD", "3-300-USD", "6-500-USD"];
    assert_eq!(offers(&fleet), usual);
    let buy = |fleet: &Fleet, offer| fleet.hub.begin_purchase(&code(fleet, "a"), offer, "x", Language::default());
    for forged in ["6-100-USD", "1-100-JPY", "4-400-USD", ""] {
        assert!(buy(&fleet, forged).unwrap_err().message.contains("choose again"), "{forged}");
    }
    assert!(stripe.account().sessions.is_empty());

    // A price that the cabinet has refused is not its price.
    fleet.cabinet("a").refuses = Some("no");
    set(&mut fleet, json!({"pricing.price": 200}));
    assert_eq!(offers(&fleet), usual);
    fleet.cabinet("a").refuses = None;

    for is_open in [true, false] {
        fleet.cabinet("a").write_fault("motor_x_timeout", is_open);
        fleet.flush();
        assert_eq!(offers(&fleet).is_empty(), is_open);
    }
    fleet.cabinet("a").disconnect();
    fleet.pass(1);
    assert!(
        offers(&fleet).is_empty() && buy(&fleet, "1-100-USD").unwrap_err().message.contains("cannot take a payment")
    );
    fleet.connect("a");
    for (settings, expected) in [
        (json!({"pricing.price": 100, "pricing.max_credits": 2}), &["1-100-USD", "2-200-USD"][..]),
        (json!({"pricing.price": 8, "pricing.max_credits": 99, "pricing.bundles": []}), &["7-56-USD"]),
        (json!({"pricing.free_play": true}), &[]),
        (json!({"pricing.free_play": false, "pricing.price": 125, "pricing.currency": "KWD"}), &["2-250-KWD"]),
        (json!({"pricing.price": 50, "pricing.currency": "ISK"}), &["1-50-ISK", "2-100-ISK", "3-150-ISK", "5-250-ISK"]),
    ] {
        set(&mut fleet, settings);
        assert_eq!(offers(&fleet), expected);
    }

    // The account is paid out in another currency, so its minimum is higher than the table says.
    stripe.account().faults.push_back(StripeFault::Refuse(400, "amount_too_small"));
    assert!(buy(&fleet, "1-50-ISK").is_ok() && fleet.ok::<GetStripe>(json!({})).problem.contains("minimum"));
    assert_eq!(offers(&fleet)[0], "2-100-ISK");
    buy(&fleet, "2-100-ISK").unwrap();
    assert_eq!(stripe.account().sessions[0]["amount_total"], 10_000);
    fleet.ok::<SetStripe>(json!({"paused": true}));
    assert!(offers(&fleet).is_empty());
}

fn a_report_opens_one_alert_and_a_cabinet_takes_only_a_few(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a", "b"]);
    let report =
        |fleet: &Fleet, id, text: &str| fleet.hub.report_problem(&code(fleet, id), "x", text).map_err(|it| it.kind);
    (0..2).for_each(|_| report(&fleet, "a", " <b>It ate\r\nmy \u{1b}[2J\u{202e}coin").unwrap());
    let opened_ms = fleet.now().time_ms;
    fleet.place("a", "Mall", "UTC");
    fleet.pass(60);
    let [alert] = &fleet.ok::<ListAlerts>(json!({}))[..] else { panic!("not one alert") };
    assert_eq!(alert.detail, "a player wrote: “<b>It ate my [2J coin”");
    assert_eq!(alert.link, Some(format!("/cabinets/a/timeline?at={opened_ms}")));
    fleet.ok::<AcknowledgeAlert>(json!({"number": alert.number}));
    fleet.pass(60);
    assert!(fleet.open_alerts().is_empty());

    assert_eq!([" ", &"爪".repeat(401)].map(|text| report(&fleet, "b", text)), [Err(ErrorKind::Invalid); 2]);
    let mut taken = Vec::new();
    for round in 0..5 {
        taken.push(
            (0..9)
                .filter(|number| report(&fleet, "b", &format!("{round}{number}{}", "爪".repeat(398))).is_ok())
                .count(),
        );
        fleet.pass(600);
    }
    assert_eq!((taken, report(&fleet, "a", "again")), (vec![3, 3, 3, 1, 0], Ok(())));
}

fn a_key_is_tried_before_it_is_kept_and_is_never_shown(database: Option<String>) {
    let (fleet, stripe) = (Fleet::new(database, &["a"]), StripeStandIn::start());
    assert!(fleet.refused::<SetStripe>(json!(stripe.set_up())).contains("--public-url"));
    for url in ["hub.example", "https://hub.example/path", "https://a@hub.example", "https://", "https://hub.example?"]
    {
        assert!(fleet.refused::<EditFleet>(json!({"public_url": url})).contains("such as https://"), "{url}");
    }
    fleet.ok::<EditFleet>(json!({"public_url": "https://hub.example"}));
    for (fields, cause) in [
        (json!({"key": "pk_test_publishable", "server": stripe.url}), "begins with sk_"),
        (json!({"key": "sk_test_another_key", "server": stripe.url}), "401 invalid api key"),
        (json!({"server": stripe.url}), "secret key"),
        (json!({"webhook_secret": "we_1234567890"}), "whsec_"),
    ] {
        assert!(fleet.refused::<SetStripe>(fields).contains(cause), "{cause}");
    }
    let account = fleet.ok::<SetStripe>(json!(stripe.set_up()));
    assert!(account.is_test && account.webhook_url == "https://hub.example/api/v1/webhooks/stripe");
    let shown = json!([account, fleet.ok::<clawfleet_hub::auth::audit_log::ListAudit>(json!({}))]).to_string();
    assert!(shown.contains("set_stripe") && !shown.contains("stand_in"), "{shown}");
    fleet.ok::<RemoveStripe>(json!({}));
    assert!(!fleet.ok::<GetStripe>(json!({})).is_set_up);
}

fn a_manifest_has_the_entries_of_its_days_and_the_books_before_them(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    fleet.place("a", "Taipei", "Asia/Taipei");
    // Days in Taipei begin at 16:00 UTC. The cabinet gets a new card on the third day.
    for (hour, games) in [(15, 1), (17, 2), (39, 3), (41, 4), (42, 5)] {
        fleet.at_hour(hour);
        if games == 5 {
            fleet.add("a", "a");
        }
        fleet.cabinet("a").play(games, 0);
        fleet.flush();
    }
    let segments = |days: Value| {
        let manifest = fleet.ok::<GetManifest>(days).manifest;
        let segments = Manifest::open(manifest.as_bytes()).unwrap().segments;
        Vec::from_iter(segments.iter().map(|it| (it.books.totals.plays, it.entries())))
    };
    assert_eq!(segments(json!({"cabinet": "a", "from": "2027-01-02", "to": "2027-01-02"})), [(1, 2 * (2 + 3))]);
    let on_both_cards = segments(json!({"cabinet": "a", "from": "2027-01-03"}));
    assert_eq!((on_both_cards[0], on_both_cards[1].0), ((6, 2 * 4), 0));
    assert_eq!(segments(json!({"cabinet": "a"})).iter().map(|it| it.1).sum::<u64>(), fleet.show("a").cabinet.entries);
    fleet.place("a", "Pier", "UTC");
    let refusal = fleet.ask::<GetManifest>(&fleet.limited(Role::Manager, "Pier"), json!({"cabinet": "a"}));
    assert_eq!(refusal.unwrap_err().kind, ErrorKind::Forbidden);
}
