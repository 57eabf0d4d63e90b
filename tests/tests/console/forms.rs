//! What forms may and may not do.

use clawfleet_hub::Role;
use clawfleet_hub::accounting::collections::ListCollections;
use clawfleet_hub::accounting::stock::ListRefills;
use clawfleet_hub::auth::audit_log::ListAudit;
use clawfleet_hub::control::commands::ListCommands;
use clawfleet_hub::control::settings::ListChanges;
use clawfleet_hub::management::cabinets::{EditCabinet, ListCabinets, RevokeCabinet};
use clawfleet_hub::management::import::{Import, Outcome};
use clawfleet_hub::management::sites::AddSite;
use clawfleet_hub::registry::sites::ListSites;
use clawfleet_tests::{Office, free_port};

use crate::visitor::Visitor;
use crate::{CABINET, PAGES, Route, form_addresses};

#[test]
fn a_viewer_a_stranger_and_a_forged_form_change_nothing() {
    let Route { office, .. } = &Route::open();
    let (mut viewer, admin) =
        (Visitor::user(office, "lee", Role::Viewer, &[]), Visitor::user(office, "kim", Role::Admin, &[]));
    let mut without_token = Visitor { csrf: String::new(), ..admin.clone() };
    let mut with_anothers = Visitor { csrf: viewer.csrf.clone(), ..admin.clone() };
    let mut from_elsewhere = Visitor { headers: vec![("sec-fetch-site", "cross-site".to_owned())], ..admin };
    let (mut stranger, audit) = (Visitor::guest(office), || office.client().run(&ListAudit::default()).unwrap());
    let (before, addresses) = (audit(), form_addresses());
    assert!(addresses.len() > 30);
    for address in &addresses {
        let fields =
            [("target", CABINET), ("pricing.price", "2"), ("action", "credit"), ("plays", "1"), ("name", "new")];
        for forger in [&mut without_token, &mut with_anothers, &mut from_elsewhere] {
            forger.post(address, &fields).has(403, "did not come from the console");
        }
        assert_eq!(stranger.post(address, &fields).header("location"), "/sign-in");
        // Everybody may choose their own notifications.
        if !["/sign-out", "/account"].contains(&address.as_str()) && !address.starts_with("/alerts/notifications") {
            viewer.post(address, &fields).has(403, "and yours is Viewer");
        }
    }
    let secrets = [("service", "wecom"), ("secret", "hush"), ("address", "hush")];
    for address in ["/alerts/channels", "/alerts/notifications"] {
        assert!(
            !format!("{:?}", Visitor { csrf: "old".to_owned(), ..stranger.clone() }.post(address, &secrets))
                .contains("hush")
        );
    }
    assert_eq!(audit(), before);
    for page in PAGES.split_whitespace() {
        assert!(stranger.get(page).header("location").starts_with("/sign-in"), "{page}");
    }

    let mut technician = Visitor::user(office, "sam", Role::Technician, &[]);
    technician.post("/changes", &[("target", CABINET), ("pricing.price", "2")]).has(403, "needs the Manager role");
    technician.post("/changes", &[("target", CABINET), ("cabinet.attract_s", "20")]).has(303, "");

    office.client().run(&AddSite { name: "Pier".to_owned(), time_zone: None }).unwrap();
    let mut elsewhere = Visitor::user(office, "pat", Role::Manager, &["Pier"]);
    for page in PAGES.split_whitespace() {
        let seen = elsewhere.get(page);
        assert!(
            if page.contains(CABINET) || page.contains("Mall") {
                seen.status == 404
            } else {
                !seen.html.contains(CABINET)
            },
            "{page}: {seen:?}"
        );
    }
}

#[test]
fn a_form_sent_twice_acts_once_and_a_refused_one_comes_back_with_its_reason() {
    let Route { office, .. } = &Route::open();
    let (mut kim, client) = (Visitor::user(office, "kim", Role::Manager, &[]), office.client());
    for (tab, fields) in [
        ("commands", [("action", "credit"), ("plays", "2")]),
        ("cash", [("counted", "3"), ("currency", "USD")]),
        ("prizes", [("added", "20"), ("note", "")]),
    ] {
        let path = format!("/cabinets/{CABINET}/{tab}");
        // Two showings of the form, each sent twice.
        for (once, counted) in ["3", "0"].map(|counted| (kim.get(&path).field("once"), counted)) {
            // The same count again, with no cash since, would be taken for a repeat on any form.
            let first = if tab == "cash" { ("counted", counted) } else { fields[0] };
            for _ in 0..2 {
                kim.post(&path, &[first, fields[1], ("once", &once)]).has(303, "");
            }
        }
    }
    assert_eq!(client.run(&ListCommands::default()).unwrap().len(), 2);
    assert_eq!(client.run(&ListCollections::default()).unwrap().len(), 2);
    assert_eq!(client.run(&ListRefills::default()).unwrap().len(), 2);

    let price = |price| [("target", "site:Mall"), ("pricing.price", price), ("was:pricing.price", "")];
    let refused = kim.post("/settings/preview", &price("1.005"));
    refused.has(400, "<div id=\"field-pricing.price-about\"><p class=\"error\">Enter 0.01 to");
    assert_eq!(refused.field("pricing.price"), "1.005");
    for _ in 0..2 {
        kim.post("/changes", &price("2.5")).has(303, "");
    }
    assert_eq!(client.run(&ListChanges::default()).unwrap().len(), 1);
    office.wait_until(CABINET, "the new price", |seen| seen.cabinet.price.is_some_and(|price| price.0 == 250));
    let in_yen =
        [("target", CABINET), ("pricing.currency", "jpy"), ("pricing.price", "2.50"), ("was:pricing.price", "2.50")];
    kim.post("/settings/preview", &in_yen).has(400, "JPY, written as 1250");

    let weekend = [("name", "weekend"), ("days", "sat"), ("days", "sun"), ("from", "10:00"), ("until", "22:00")];
    kim.post("/schedules", &[&price("3")[..2], &weekend].concat()).has(303, "");
    kim.get("/schedules").has(200, "3.00 USD").has(200, "Sat, Sun");
    let waves = [("target", "fleet"), ("game.seconds", "25"), ("waves", "1"), ("soak_s", "60")];
    let rollout = kim.post("/rollouts", &waves).has(303, "").header("location").to_owned();
    for (step, state) in [("pause", "Paused"), ("resume", "Running"), ("roll_back", "Rolled back")] {
        kim.post(&rollout, &[("do", step)]).has(303, "");
        kim.get(&rollout).has(200, state);
    }
}

#[test]
fn text_stays_text_on_every_page_in_every_language() {
    const TEXT: &str = "\"><x-y a='&#/?";
    let Route { office, .. } = &Route::open();
    let (mut admin, text) = (Visitor::user(office, TEXT, Role::Admin, &[]), || Some(TEXT.to_owned()));
    let site = admin.post("/sites", &[("name", TEXT)]).has(303, "").header("location").to_owned();
    let edit = EditCabinet {
        cabinet: CABINET.to_owned(),
        name: text(),
        site: text(),
        add_tags: vec![TEXT.to_owned()],
        remove_tags: Vec::new(),
        ..EditCabinet::default()
    };
    office.client().run(&edit).unwrap();
    admin.post("/cabinets/mall-07/commands", &[("action", "credit"), ("plays", "1"), ("reason", TEXT)]).has(303, "");
    admin.post("/cabinets/mall-07/cash", &[("counted", "3"), ("currency", "USD"), ("note", TEXT)]).has(303, "");
    admin.post("/changes", &[("target", CABINET), ("game.seconds", "20"), ("note", TEXT)]).has(303, "");
    office.wait_until(CABINET, "the credit's entry", |seen| seen.cabinet.totals.remote_credits == 1);
    for (language, word) in [("en", "Overview"), ("zh-CN", "概览"), ("zh-TW", "總覽")] {
        admin.headers = vec![("accept-language", language.to_owned())];
        for page in PAGES.split_whitespace().chain([&site, "/changes/1", "/cabinets?q=%22%3E%3Cx-y"]) {
            let seen = admin.get(page);
            seen.has(200, word).has(200, "&quot;&gt;&lt;x-y");
            assert!(!seen.html.contains("<x-y") && !seen.html.contains(" style="), "{page}");
            assert!(
                seen.header("content-security-policy").starts_with("default-src 'none'; script-src 'self';"),
                "{page}"
            );
        }
        // A bundled policy's parameter that had no translation would be labelled with its own name.
        let form = admin.get("/settings?target=fleet").html;
        let labels: Vec<_> = form
            .split("<label for=\"field-payout.")
            .skip(1)
            .map(|rest| rest.split(['>', '<']).nth(1).unwrap())
            .collect();
        assert!(labels.len() > 10 && labels.iter().all(|label| label.is_ascii() == (language == "en")), "{labels:?}");
    }
}

#[test]
fn every_page_of_a_revoked_cabinet_still_shows_and_it_takes_no_change() {
    let Route { office, .. } = &Route::open();
    office.clawfleet(&["set", CABINET, "pricing.price=150", "--wait"]).ok();
    office.client().run(&RevokeCabinet { cabinet: CABINET.to_owned(), reason: String::new() }).unwrap();
    let mut admin = Visitor::user(office, "kim", Role::Admin, &[]);
    for page in PAGES.split_whitespace().filter(|page| page.starts_with("/cabinets/")) {
        admin.get(page).has(200, CABINET);
    }
    admin.get("/cabinets/mall-07/history").has(200, "1.50");
    assert!(office.clawfleet(&["history", CABINET]).ok().contains("150 (1.50 USD)"));
    assert!(office.clawfleet(&["set", CABINET, "pricing.price=200"]).failed().contains("revoked"));
}

#[test]
fn an_import_is_all_or_nothing_and_the_same_file_again_changes_nothing() {
    let mut office = Office::stopped(free_port(), None);
    office.start();
    let (client, headings) = (office.client(), "id;name;site;time zone;commission;rent;prize cost;currency\n");
    let good = format!("{headings}a-1;Bears;Mall;asia/taipei;12,5;1.500,00;2,50;EUR\n;;Pier;;;;;\n");
    std::fs::write(office.path("bad.csv"), format!("{good}a-2;Cats;Pier;;;;3;\n")).unwrap();
    let refused = office.clawfleet(&["import", "bad.csv"]);
    assert!(refused.stderr.contains("row 4: the currency of this prize cost is not known"), "{refused:?}");
    assert!(client.run(&ListCabinets::default()).unwrap().is_empty() && client.run(&ListSites {}).unwrap().is_empty());

    for outcome in [Outcome::Added, Outcome::Same] {
        let done = client.run(&Import::new(good.as_bytes(), None)).unwrap();
        let ([mall, pier], [bears]) = (&done.sites[..], &done.cabinets[..]) else { panic!("{done:?}") };
        assert_eq!([mall.outcome, pier.outcome, bears.outcome], [outcome; 3]);
        assert_eq!(
            (&*mall.time_zone, mall.basis_points, mall.rent.as_deref()),
            ("Asia/Taipei", Some(1250), Some("1500.00 EUR"))
        );
        assert_eq!(
            (&*bears.name, bears.site.as_deref(), bears.prize_cost.as_deref()),
            ("Bears", Some("Mall"), Some("2.50 EUR"))
        );
    }
}
