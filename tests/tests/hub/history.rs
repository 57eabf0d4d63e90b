//! Money stays with the site, the day and the terms that it was earned under.

use clawfleet_hub::accounting::collections::{ListCollections, RecordCollection, RemoveCollection};
use clawfleet_hub::accounting::reports::{ExportReport, GetReport};
use clawfleet_hub::accounting::statements::{ListStatements, SetCommission};
use clawfleet_hub::accounting::stock::{EditStock, GetStock, ListStock};
use clawfleet_hub::alerts::ListAlerts;
use clawfleet_hub::auth::audit_log::ListAudit;
use clawfleet_hub::auth::users::{AddUser, EditUser, ListUsers};
use clawfleet_hub::management::cabinets::{AddCabinet, EditCabinet, ListCabinets, RetireCabinet, RevokeCabinet};
use clawfleet_hub::management::import::Import;
use clawfleet_hub::management::overview::GetOverview;
use clawfleet_hub::management::sites::{AddSite, EditSite, GetSite, RemoveSite};
use clawfleet_hub::registry::rename::RenameCabinet;
use clawfleet_hub::registry::sites::ListSites;
use clawfleet_hub::{Actor, ErrorKind, Role, params};
use serde_json::json;

use crate::fleet::{Fleet, admin};

on_both!(
    what_happened_before_a_move_is_listed_under_the_old_site,
    cash_that_moves_in_the_box_is_left_out_for_the_new_sites_users,
    a_count_that_is_entered_after_a_move_is_audited_at_its_own_site,
    a_cash_box_alert_hides_the_old_sites_cash,
    correcting_one_months_terms_keeps_the_others,
    a_removed_site_keeps_its_statements_and_its_users_gain_nothing,
    a_revoked_or_retired_cabinet_keeps_its_takings_and_its_cash_box,
    each_site_has_its_own_yesterday_and_may_end_its_day_after_midnight,
);

/// Cabinet `a` takes 7.00 at Mall, and then 2.00 at Pier.
fn moved(database: Option<String>, is_collected: bool) -> Fleet {
    let mut fleet = Fleet::new(database, &["a"]);
    fleet.place("a", "Mall", "UTC");
    fleet.cabinet("a").pay(7);
    fleet.cabinet("a").report_faults(&["coil_timeout"]);
    fleet.flush();
    if is_collected {
        fleet.ok::<RecordCollection>(json!({"cabinet": "a", "counted": 700}));
    }
    fleet.pass(1);
    fleet.place("a", "Pier", "UTC");
    fleet.cabinet("a").pay(2);
    fleet.flush();
    fleet
}

fn what_happened_before_a_move_is_listed_under_the_old_site(database: Option<String>) {
    let fleet = moved(database, true);
    let file = fleet.ok::<ExportReport>(json!({"by": "cabinet"})).text;
    assert!(file.contains("\na,,Mall,USD,7.00,") && file.contains("\na,,Pier,USD,2.00,"), "{file}");
    assert_eq!(fleet.ok::<ListCollections>(json!({"site": "Mall"}))[0].site.as_deref(), Some("Mall"));
    assert_eq!(fleet.ok::<ListCollections>(json!({"site": "Pier"})), []);
    let alerts = fleet.ok::<ListAlerts>(json!({"all": true}));
    let alerts: Vec<_> = alerts.iter().map(|it| (it.site.as_deref(), it.cleared_ms.is_some())).collect();
    assert_eq!(alerts, [(Some("Pier"), false), (Some("Mall"), true)]);
    for (site, cabinets, takings) in [(1, 0, 700), (2, 1, 200)] {
        let today = fleet.ask::<GetOverview>(&Fleet::viewer_of(site), json!({})).unwrap();
        assert_eq!((today.count, today.totals[0].today.takings), (cabinets, takings));
    }
    assert_eq!(fleet.ok::<GetOverview>(json!({})).totals[0].today.takings, 900);
    assert_eq!(fleet.ask::<ListCabinets>(&Fleet::viewer_of(2), json!({})).unwrap()[0].totals.cash.0, 200);
}

fn cash_that_moves_in_the_box_is_left_out_for_the_new_sites_users(database: Option<String>) {
    let (fleet, pier) = (moved(database, false), Fleet::viewer_of(2));
    assert_eq!(fleet.ask::<GetStock>(&pier, json!({"cabinet": "a"})).unwrap().in_box.cash, 200);
    assert_eq!(fleet.ok::<RecordCollection>(json!({"cabinet": "a", "counted": 850})).expected, 900);
    let seen = fleet.ask::<ListCollections>(&pier, json!({})).unwrap().remove(0);
    assert_eq!((seen.expected, seen.counted, seen.variance, seen.is_partial), (200, None, None, true));
}

fn a_count_that_is_entered_after_a_move_is_audited_at_its_own_site(database: Option<String>) {
    let counts = |fleet: &Fleet, site| {
        let lines =
            fleet.ask::<ListAudit>(&Actor { role: Role::Manager, ..Fleet::viewer_of(site) }, json!({})).unwrap();
        Vec::from_iter(lines.iter().filter_map(|line| line.detail["counted"].as_u64()))
    };
    let mut fleet = moved(database, true);
    fleet.ok::<RecordCollection>(json!({"cabinet": "a", "counted": 710, "collection": 1}));
    fleet.ok::<RecordCollection>(json!({"cabinet": "a", "counted": 200}));
    fleet.ok::<RemoveCollection>(json!({"number": 1}));
    // The second collection now has cash from both sites.
    fleet.ok::<RecordCollection>(json!({"cabinet": "a", "counted": 900, "collection": 2}));
    fleet.pass(1);
    fleet.ok::<RenameCabinet>(json!({"cabinet": "a", "new_id": "b"}));
    assert_eq!([counts(&fleet, 1), counts(&fleet, 2)], [vec![710, 710, 700], vec![200]]);
    let of_cabinet = fleet.ok::<ListAudit>(json!({"subject": "b"}));
    assert_eq!(of_cabinet.iter().filter(|line| line.action == "record_collection").count(), 4);
}

fn a_cash_box_alert_hides_the_old_sites_cash(database: Option<String>) {
    let mut fleet = moved(database, false);
    fleet.ok::<EditStock>(json!({"cabinet": "a", "box_capacity": 1000}));
    fleet.pass(120);
    fleet.flush();
    let detail = |by: &Actor| fleet.ask::<ListAlerts>(by, json!({"kind": "cash_box_full"})).unwrap().remove(0).detail;
    assert_eq!(detail(&admin()), "the cash box is 90% full, with 9.00 USD");
    assert_eq!(detail(&Fleet::viewer_of(2)), "the cash box is nearly full");
}

fn correcting_one_months_terms_keeps_the_others(database: Option<String>) {
    let fleet = Fleet::new(database, &["a"]);
    fleet.place("a", "Mall", "UTC");
    for (since, points) in [("2026-10", 1000), ("2026-12", 2000), ("2027-03", 3000), ("2026-10", 1500)] {
        let terms = json!({"site": "Mall", "since": since, "basis_points": points, "rent": points, "currency": "USD"});
        fleet.ok::<SetCommission>(terms);
    }
    let terms = || {
        json!(Vec::from_iter(fleet.ok::<GetSite>(json!({"site": "Mall"})).commissions.iter().map(|it| (
            &it.since,
            it.basis_points,
            it.rent
        ))))
    };
    let before = json!([["2027-03", 3000, 3000], ["2026-12", 2000, 2000], ["2026-10", 1500, 1500]]);
    assert_eq!(terms(), before);
    fleet.ok::<Import>(json!(Import::new(b"site,commission\nMall,20\n", None)));
    assert_eq!(terms(), before);
    fleet.ok::<Import>(json!(Import::new(b"site,commission\nMall,30\n", None)));
    assert_eq!(json!([terms()[0], terms()[1]]), json!([["2027-03", 3000, 3000], ["2027-01", 3000, 2000]]));

    let landlord = Actor { role: Role::Manager, ..Fleet::viewer_of(1) };
    let raised = fleet.ask::<SetCommission>(&landlord, json!({"site": "Mall", "basis_points": 9000}));
    assert_eq!(raised.unwrap_err().kind, ErrorKind::Forbidden);
    let rezoned = fleet.ask::<EditSite>(&landlord, json!({"site": "Mall", "time_zone": "Asia/Taipei"}));
    assert_eq!(rezoned.unwrap_err().kind, ErrorKind::Forbidden);
}

fn a_removed_site_keeps_its_statements_and_its_users_gain_nothing(database: Option<String>) {
    let mut fleet = moved(database, true);
    fleet.ok::<SetCommission>(json!({"site": "Mall", "basis_points": 1000, "rent": 500, "currency": "USD"}));
    fleet.ok::<AddUser>(json!({"name": "kim", "role": "viewer", "sites": ["Mall"]}));
    fleet.ok::<RemoveSite>(json!({"site": "Mall"}));
    fleet.at_hour(40 * 24);
    let due = |fleet: &Fleet, month| {
        Vec::from_iter(fleet.ok::<ListStatements>(json!({"month": month, "site": "Mall"})).iter().map(|it| it.due))
    };
    assert_eq!([due(&fleet, "2027-01"), due(&fleet, "2027-02")], [vec![570], vec![]]);
    assert_eq!(fleet.ok::<ListSites>(json!({})).len(), 1);
    assert!(fleet.refused::<EditCabinet>(json!({"cabinet": "a", "site": "Mall"})).contains("has been removed"));

    // The second list is as release 0.1.0 left it, when it erased a site.
    for (stored, name) in [("[1]", "Mall"), ("[9]", "#9")] {
        fleet.hub.db().write(|tx| tx.execute("UPDATE users SET sites = $1", params![stored])).unwrap();
        let sites = fleet.ok::<ListUsers>(json!({})).remove(0).sites;
        fleet.ok::<EditUser>(json!({"name": "kim", "role": "technician", "sites": sites}));
        assert_eq!(fleet.ok::<ListUsers>(json!({}))[0].sites, Some(vec![name.to_owned()]));
    }
    fleet.at_hour(70 * 24);
    assert_eq!(fleet.ok::<AddSite>(json!({"name": "mall"})).name, "Mall");
    assert_eq!([due(&fleet, "2027-02"), due(&fleet, "2027-03")], [vec![], vec![500]]);
    assert_eq!((fleet.ok::<ListSites>(json!({})).len(), due(&fleet, "2027-01")), (2, vec![570]));
}

fn a_revoked_or_retired_cabinet_keeps_its_takings_and_its_cash_box(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    fleet.place("a", "Mall", "UTC");
    fleet.cabinet("a").pay(3);
    fleet.flush();
    let listed = |fleet: &Fleet, retired: bool| fleet.ok::<ListCabinets>(json!({"retired": retired})).len();
    fleet.ok::<RevokeCabinet>(json!({"cabinet": "a"}));
    for _ in 0..2 {
        let today = fleet.ok::<GetOverview>(json!({}));
        assert_eq!((today.count, today.totals[0].today.takings), (0, 300));
        assert_eq!(fleet.ok::<ListStock>(json!({})).rows[0].in_box.cash, 300);
        assert!(!fleet.ok::<RetireCabinet>(json!({"cabinet": "a"})).is_removed);
    }
    assert_eq!(fleet.ok::<RecordCollection>(json!({"cabinet": "a", "counted": 300})).variance, Some(0));
    assert_eq!((fleet.ok::<ListStock>(json!({})).count, listed(&fleet, false), listed(&fleet, true)), (0, 0, 1));

    fleet.ok::<Import>(json!(Import::new(b"id,site,tags,cost,currency\ntypo,Mall,x,1,USD\n", None)));
    assert!(fleet.ok::<RetireCabinet>(json!({"cabinet": "typo"})).is_removed);
    fleet.ok::<AddCabinet>(json!({"cabinet": "stolen"}));
    fleet.ok::<RevokeCabinet>(json!({"cabinet": "stolen"}));
    assert!(!fleet.ok::<RetireCabinet>(json!({"cabinet": "stolen"})).is_removed);
    fleet.ok::<RemoveSite>(json!({"site": "Mall"}));
    fleet.ok::<AddCabinet>(json!({"cabinet": "a"}));
    assert_eq!(fleet.show("a").cabinet.site, None);
    assert_eq!((listed(&fleet, false), listed(&fleet, true)), (1, 2));
}

fn each_site_has_its_own_yesterday_and_may_end_its_day_after_midnight(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a", "b"]);
    fleet.place("a", "Taipei", "Asia/Taipei");
    fleet.place("b", "London", "UTC");
    // These are 20:00, and 03:00 and 05:00 of the next day, in Taipei.
    for (hour, coins) in [(12, 1), (19, 2), (21, 4)] {
        fleet.at_hour(hour);
        fleet.cabinet("a").pay(coins);
        fleet.cabinet("b").pay(10);
    }
    fleet.flush();
    let yesterday = |fleet: &Fleet| fleet.ok::<GetReport>(json!({"days_ago": 1})).totals[0].figures.takings;
    assert_eq!(yesterday(&fleet), 100);
    fleet.ok::<EditSite>(json!({"site": "Taipei", "day_ends": "04:00"}));
    assert_eq!(fleet.takings(json!({"site": "Taipei"})), json!({"2027-01-01": 300, "2027-01-02": 400}));
    assert_eq!(yesterday(&fleet), 300);
    fleet.at_hour(24 + 19);
    fleet.cabinet("a").pay(1);
    fleet.flush();
    assert_eq!(fleet.ok::<GetOverview>(json!({"site": "Taipei"})).totals[0].today.takings, 500);
    assert_eq!(yesterday(&fleet), 300 + 3000);
    for time in ["04:10", "22:00", "4am"] {
        assert!(fleet.refused::<EditSite>(json!({"site": "Taipei", "day_ends": time})).contains("such as 04:00"));
    }
}
