//! Reports: their sums are the ledger's, on the right day, at the right site, and only for those who may see them.

use std::collections::BTreeMap;
use std::time::Duration;

use clawfleet_hub::accounting::reports::*;
use clawfleet_hub::accounting::statements::{ExportStatements, ListStatements, SetCommission};
use clawfleet_hub::accounting::stock::EditStock;
use clawfleet_hub::management::cabinets::EditCabinet;
use clawfleet_hub::management::fleet::EditFleet;
use clawfleet_hub::management::overview::{GetOverview, Overview};
use clawfleet_hub::management::sites::{AddSite, EditSite, GetSite, RemoveSite};
use clawfleet_hub::time::{DAY_MS, HOUR_MS};
use clawfleet_hub::{Actor, ErrorKind, Role};
use clawfleet_protocol::entry::Stamp;
use serde_json::{Value, json};

use crate::fleet::{Fleet, START_MS, admin};

on_both!(
    every_grouping_sums_to_the_ledgers_and_keeps_currencies_apart,
    takings_follow_a_first_site_a_move_a_corrected_zone_and_a_removed_site,
    an_unsynced_boot_is_marked_until_its_clock_is_set_and_then_placed,
    absurd_times_are_marked_and_lose_no_money,
    the_overview_compares_with_last_week_at_this_hour_and_puts_trouble_first,
    a_statement_keeps_its_months_terms_and_a_prize_its_cost_at_the_time,
    the_timeline_pages_back_and_seeks_by_time,
);

impl Fleet {
    /// Moves on to so many hours after the start, and has everything delivered.
    pub fn at_hour(&mut self, hour: i64) {
        self.jump(Duration::from_millis((START_MS + hour * HOUR_MS - self.now().time_ms).try_into().unwrap()));
        self.settle();
    }

    /// Has what was just written delivered, and alerts looked for.
    pub fn flush(&mut self) {
        for _ in 0..2 {
            self.settle();
            self.jump(Duration::from_secs(90));
        }
        self.settle();
    }

    pub fn take(&mut self, id: &str, amount: u64, currency: &str, class: &str) {
        let money = json!({"kind": "money", "input": "coin1", "amount": amount, "currency": currency, "class": class});
        self.cabinet(id).write(serde_json::from_value(money).unwrap());
    }

    pub fn place(&self, cabinet: &str, site: &str, zone: &str) {
        if self.ask::<GetSite>(&admin(), json!({"site": site})).is_err() {
            self.ok::<AddSite>(json!({"name": site, "time_zone": zone}));
        }
        self.ok::<EditCabinet>(json!({"cabinet": cabinet, "site": site}));
    }

    /// A viewer of the site that was added in this place.
    pub fn viewer_of(site: i64) -> Actor {
        Actor { name: "vi".to_owned(), role: Role::Viewer, sites: Some(vec![site]), owner: None }
    }

    /// The rows that have takings.
    pub fn takings(&self, mut fields: Value) -> Value {
        (fields["from"], fields["to"]) = (json!("2026-12-01"), json!("2027-12-01"));
        fields["limit"] = json!(1000);
        let rows = self.ok::<GetReport>(fields).rows.into_iter().filter(|row| row.figures.takings > 0);
        json!(rows.map(|row| (row.key, row.figures.takings)).collect::<BTreeMap<_, _>>())
    }

    /// Switches it off and on again, under this clock.
    fn reboot(&mut self, id: &str, now: Stamp) {
        self.cabinet(id).now = now;
        let rebooted = self.cabinets[id].copy();
        self.cabinets.insert(id.to_owned(), rebooted);
        self.connect(id);
    }

    fn pay_at(&mut self, id: &str, uptime_ms: i64, time_ms: i64, synced: bool) {
        let cabinet = self.cabinet(id);
        cabinet.now = Stamp { uptime_ms: uptime_ms as u64, time_ms, synced };
        cabinet.pay(1);
    }
}

fn every_grouping_sums_to_the_ledgers_and_keeps_currencies_apart(database: Option<String>) {
    let (mut fleet, mut random) = (Fleet::new(database, &["a", "b", "c"]), fastrand::Rng::with_seed(7));
    fleet.place("a", "=西門町", "Asia/Taipei");
    fleet.place("b", "Pier", "America/New_York");
    for hour in (1..=14).map(|step| step * 61) {
        fleet.at_hour(hour);
        for (id, currency) in [("a", "TWD"), ("b", "USD"), ("c", random.choice(["USD", "JPY"]).unwrap())] {
            fleet.take(id, random.u64(1..900), currency, random.choice(["cash", "cashless", "test"]).unwrap());
            fleet.cabinet(id).play(1, random.u32(..2));
        }
    }
    fleet.flush();
    let (mut takings, mut prizes) = (BTreeMap::<String, u64>::new(), 0);
    for books in fleet.cabinets.values().map(|cabinet| cabinet.ledger.books()) {
        books.takings.iter().for_each(|(code, sum)| *takings.entry(code.clone()).or_default() += sum.0);
        prizes += books.totals.prizes;
    }
    assert_eq!(takings.len(), 3);
    for by in ["day", "week", "month", "site", "cabinet"] {
        let (mut paged, mut counts) = (BTreeMap::new(), (0, 0));
        for offset in (0..).step_by(if by == "day" { 50 } else { 2 }) {
            let limit = if by == "day" { 50 } else { 2 };
            let asked = json!({"by": by, "from": "2027-01-01", "sort": "takings", "offset": offset, "limit": limit});
            let report = fleet.ok::<GetReport>(asked);
            assert_eq!(
                BTreeMap::from_iter(report.totals.iter().map(|it| (it.currency.into(), it.figures.takings))),
                takings
            );
            for ReportRow { currency, figures, .. } in &report.rows {
                *paged.entry(currency.to_string()).or_default() += figures.takings;
                counts = (counts.0 + figures.plays, counts.1 + figures.prizes);
            }
            if offset + limit >= report.count {
                break;
            }
        }
        assert_eq!((paged, counts), (takings.clone(), (42, prizes)), "{by}");
        let seen = fleet.ask::<GetReport>(&Fleet::viewer_of(2), json!({"by": by, "from": "2027-01-01"})).unwrap();
        let of_b = fleet.show("b").cabinet.takings["USD"].0;
        assert_eq!((seen.totals.len(), seen.rows.iter().map(|row| row.figures.takings).sum()), (1, of_b), "{by}");
    }
    for fields in [json!({"cabinet": "a"}), json!({"site": "=西門町"})] {
        assert_eq!(fleet.ask::<ExportReport>(&Fleet::viewer_of(2), fields).unwrap_err().kind, ErrorKind::NotFound);
    }
    let file = fleet.ok::<ExportReport>(json!({"by": "cabinet", "from": "2027-01-01"})).text;
    let row = format!("\r\na,,'=西門町,TWD,{}.{:02},", takings["TWD"] / 100, takings["TWD"] % 100);
    assert!(file.starts_with("\u{feff}cabinet,name,site,currency,takings,") && file.contains(&row), "{file}");
    let audit = fleet.ok::<ExportEvaDts>(json!({"cabinet": "b"})).text;
    assert!(audit.contains(&format!("VA1*{}*14*", fleet.show("b").cabinet.takings["USD"])), "{audit}");
    assert!(
        fleet.refused::<GetReport>(json!({"from": "2027-03-01", "to": "2027-02-01"})).contains("after the last day")
    );
    assert!(fleet.refused::<GetReport>(json!({"month": "January"})).contains("write a month as"));
}

fn takings_follow_a_first_site_a_move_a_corrected_zone_and_a_removed_site(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    let (by_day, by_site) = (json!({}), json!({"by": "site"}));
    fleet.at_hour(20);
    fleet.cabinet("a").pay(1);
    fleet.flush();
    assert_eq!(
        (fleet.takings(by_day.clone()), fleet.takings(by_site.clone())),
        (json!({"2027-01-01": 100}), json!({"": 100}))
    );
    fleet.ok::<EditFleet>(json!({"time_zone": "Asia/Tokyo"}));
    assert_eq!(fleet.takings(by_day.clone()), json!({"2027-01-02": 100}));
    fleet.place("a", "Mall", "Europe/London");
    assert_eq!(
        (fleet.takings(by_day.clone()), fleet.takings(by_site.clone())),
        (json!({"2027-01-01": 100}), json!({"Mall": 100}))
    );
    fleet.ok::<EditSite>(json!({"site": "Mall", "time_zone": "Asia/Kathmandu"}));
    assert_eq!(fleet.takings(json!({"cabinet": "a"})), json!({"2027-01-02": 100}));

    // Within one quarter of an hour, and the coins before the move reach the hub after it.
    fleet.cabinet("a").pay(2);
    fleet.jump(Duration::from_secs(1));
    fleet.place("a", "Pier", "America/New_York");
    fleet.cabinet("a").pay(4);
    fleet.flush();
    assert_eq!(fleet.takings(by_site.clone()), json!({"Mall": 300, "Pier": 400}));
    assert_eq!(fleet.takings(json!({"by": "cabinet", "site": "Mall"})), json!({"a": 300}));
    assert!(fleet.refused::<BackdateMove>(json!({"cabinet": "a", "since": "2027-01-02"})).contains("already counted"));
    fleet.ok::<RemoveSite>(json!({"site": "Mall"}));
    assert_eq!(fleet.takings(by_site.clone()), json!({"Mall": 300, "Pier": 400}));
    fleet.ok::<BackdateMove>(json!({"cabinet": "a", "since": "2027-01-01"}));
    assert_eq!(fleet.ok::<GetReport>(by_site).count, 1);

    // 04:00 UTC is 23:00 in New York until the clocks go forward on 14 March, and midnight after.
    for day in [72, 73] {
        fleet.at_hour(day * 24 + 4);
        fleet.cabinet("a").pay(1);
    }
    fleet.flush();
    assert_eq!(fleet.takings(by_day), json!({"2027-01-01": 700, "2027-03-13": 100, "2027-03-15": 100}));
}

fn an_unsynced_boot_is_marked_until_its_clock_is_set_and_then_placed(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    let unsure = |fleet: &Fleet| fleet.ok::<GetReport>(json!({})).totals[0].figures.unsure_takings;
    let (stale, real) = (START_MS + HOUR_MS, START_MS + 3 * DAY_MS - HOUR_MS);
    fleet.at_hour(3 * 24 + 2);
    // A boot that never learns the time, and then one that began an hour before midnight and does.
    fleet.reboot("a", Stamp { uptime_ms: 0, time_ms: stale, synced: false });
    fleet.pay_at("a", 1000, stale + 1000, false);
    fleet.reboot("a", Stamp { uptime_ms: 0, time_ms: stale + 2000, synced: false });
    fleet.pay_at("a", HOUR_MS - 1, stale + HOUR_MS, false);
    fleet.pay_at("a", HOUR_MS, stale + HOUR_MS + 1, false);
    fleet.flush();
    assert_eq!((fleet.takings(json!({})), unsure(&fleet)), (json!({"2027-01-01": 300}), 300));

    fleet.restart_hub();
    fleet.pay_at("a", 2 * HOUR_MS, stale + 2 * HOUR_MS, false);
    fleet.pay_at("a", 3 * HOUR_MS, real + 3 * HOUR_MS, true);
    fleet.flush();
    let placed = json!({"2027-01-01": 100, "2027-01-03": 100, "2027-01-04": 300});
    assert_eq!(
        (fleet.takings(json!({})), fleet.takings(json!({"cabinet": "a"})), unsure(&fleet)),
        (placed.clone(), placed, 100)
    );
    let moments = fleet.ok::<GetTimeline>(json!({"cabinet": "a", "kinds": "money"})).moments;
    let told: Vec<_> = moments.iter().map(|moment| (moment.timing, moment.time_ms)).collect();
    let hours = |hours| real + hours * HOUR_MS;
    let (synced, placed) = (Timing::Synced, Timing::Placed);
    let first = (Timing::Unsure, stale + 1000);
    assert_eq!(told, [(synced, hours(3)), (placed, hours(2)), (placed, hours(1)), (placed, hours(1) - 1), first]);
}

fn absurd_times_are_marked_and_lose_no_money(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    fleet.at_hour(30);
    let times = [i64::MIN, -1, 0, START_MS + 900 * DAY_MS, i64::MAX];
    for (time_ms, synced) in times.into_iter().flat_map(|time| [(time, true), (time, false)]) {
        fleet.reboot("a", Stamp { uptime_ms: 0, time_ms, synced });
        fleet.pay_at("a", if synced { 5 } else { 1 << 52 }, time_ms, synced);
    }
    fleet.reboot("a", fleet.now());
    fleet.flush();
    let total = fleet.ok::<GetReport>(json!({})).totals[0].figures;
    assert_eq!((total.takings, total.unsure_takings), (1000, 1000));
    let timeline = fleet.ok::<GetTimeline>(json!({"cabinet": "a", "until_ms": i64::MAX, "kinds": "money"}));
    assert_eq!(timeline.moments.iter().filter(|it| (START_MS..fleet.now().time_ms).contains(&it.time_ms)).count(), 10);
}

fn the_overview_compares_with_last_week_at_this_hour_and_puts_trouble_first(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a", "b", "c"]);
    fleet.place("b", "Étoile", "Asia/Taipei");
    fleet.ok::<EditCabinet>(json!({"cabinet": "c", "add_tags": ["north"]}));
    // In Taipei, hour 17 is the next day's.
    for (hour, id, coins) in [(9, "a", 3), (9, "b", 9), (17, "b", 1), (21, "a", 9), (177, "a", 1), (185, "b", 2)] {
        fleet.at_hour(hour);
        fleet.cabinet(id).pay(coins);
    }
    fleet.at_hour(7 * 24 + 18);
    fleet.ok::<clawfleet_hub::alerts::EditAlertRules>(json!({"no_sales_hours": 0, "offline_minutes": 0}));
    fleet.cabinet("c").report_faults(&["motor_x_timeout"]);
    fleet.flush();
    let Overview { totals, counts, rows, .. } = fleet.ok::<GetOverview>(json!({}));
    assert_eq!((totals.len(), totals[0].today.takings, totals[0].last_week.takings), (1, 300, 400));
    assert_eq!((counts.cabinets, counts.attention, counts.faulted, rows[0].needs_attention), (3, 1, 1, true));
    for (fields, ids) in [
        (json!({}), "cab"),
        (json!({"sort": "takings"}), "bac"),
        (json!({"sort": "change"}), "acb"),
        (json!({"sort": "id", "reverse": true, "offset": 1, "limit": 1}), "b"),
        (json!({"show": "attention"}), "c"),
        (json!({"search": "éTOI b"}), "b"),
        (json!({"search": "NOR"}), "c"),
        (json!({"search": "%"}), ""),
    ] {
        let rows = fleet.ok::<GetOverview>(fields.clone()).rows;
        assert_eq!(rows.iter().map(|row| row.cabinet.id.as_str()).collect::<String>(), ids, "{fields}");
    }
    let seen = fleet.ask::<GetOverview>(&Fleet::viewer_of(1), json!({})).unwrap();
    assert_eq!((seen.count, seen.totals[0].today.takings), (1, 200));
}

fn a_statement_keeps_its_months_terms_and_a_prize_its_cost_at_the_time(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a", "b"]);
    fleet.place("a", "Mall", "UTC");
    fleet.place("b", "Pier", "UTC");
    for (hour, cost) in [(1, 200), (32 * 24, 300)] {
        fleet.at_hour(hour);
        fleet.take("a", 1002, "USD", "cash");
        fleet.take("a", 500, "USD", "test");
        fleet.cabinet("a").play(2, 1);
        fleet.flush();
        fleet.ok::<EditStock>(json!({"cabinet": "a", "cost": cost}));
    }
    let costs = |fleet: &Fleet| -> Vec<_> {
        let months = fleet.ok::<GetReport>(json!({"by": "month", "from": "2027-01-01"})).rows;
        months.iter().map(|row| (row.figures.prize_cost, row.figures.payout_ppm().unwrap())).collect()
    };
    assert_eq!(costs(&fleet), [(200, 199_600); 2]);
    fleet.ok::<EditStock>(json!({"cabinet": "a", "cost": 501, "cost_since": "2027-02-01"}));
    assert_eq!(costs(&fleet), [(200, 199_600), (501, 500_000)]);

    fleet.ok::<SetCommission>(json!({"site": "Mall", "basis_points": 2500}));
    fleet.ok::<SetCommission>(json!({"site": "Mall", "basis_points": 1000, "rent": 5000, "currency": "USD"}));
    fleet.ok::<SetCommission>(json!({"site": "Pier", "rent": 900, "currency": "JPY"}));
    let due = |month| {
        json!(
            fleet
                .ok::<ListStatements>(json!({"month": month}))
                .iter()
                .map(|it| json!([it.site, it.due, it.is_running]))
                .collect::<Vec<_>>()
        )
    };
    assert_eq!(due("2027-01"), json!([["Mall", 251, false]]));
    assert_eq!(due("2027-02"), json!([["Mall", 5100, true], ["Pier", 900, true]]));
    assert!(fleet.refused::<ListStatements>(json!({"month": "2027-03"})).contains("2027-03 has not begun"));
    assert!(fleet.refused::<ExportStatements>(json!({"month": "2027-03", "site": "Pier"})).contains("has not begun"));
    assert!(fleet.refused::<ExportReport>(json!({"limit": 1})).contains("the whole report"));
    let file = fleet.ask::<ExportStatements>(&Fleet::viewer_of(2), json!({})).unwrap().text;
    assert_eq!(file.lines().skip(1).collect::<Vec<_>>(), ["Pier,2027-02,JPY,0.00,0,0,900,900"]);
    assert!(fleet.refused::<SetCommission>(json!({"site": "Mall", "basis_points": 10_001})).contains("0 to 100%"));
}

fn the_timeline_pages_back_and_seeks_by_time(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    for hour in 1..=7 {
        fleet.jump(Duration::from_millis((START_MS + hour * HOUR_MS - fleet.now().time_ms) as u64));
        fleet.take("a", hour as u64, "USD", "cash");
        if hour == 4 {
            fleet.flush();
            fleet.add("a", "a");
        }
    }
    fleet.flush();
    let amounts = |page: &Timeline| page.moments.iter().map(|it| it.entry["amount"].to_string()).collect::<String>();
    let (mut pages, mut before) = (Vec::new(), None);
    while pages.is_empty() || before.is_some() {
        let page = fleet.ok::<GetTimeline>(json!({"cabinet": "a", "kinds": "money", "limit": 2, "before": before}));
        pages.push(amounts(&page));
        before = page.older;
    }
    assert_eq!(pages, ["76", "54", "32", "1"]);
    for (until_ms, found) in [(6 * HOUR_MS, "654321"), (3 * HOUR_MS - 1, "21"), (-DAY_MS, "")] {
        let asked = json!({"cabinet": "a", "kinds": "money", "until_ms": START_MS + until_ms});
        assert_eq!(amounts(&fleet.ok::<GetTimeline>(asked)), found);
    }
    assert_eq!(fleet.ok::<GetTimeline>(json!({"cabinet": "a"})).moments[0].text, "0.07 USD on coin1");
}
