//! Closing a month. The expected amounts are summed here, from the cabinets' own entries.

use std::collections::BTreeMap;
use std::io::Cursor;

use calamine::{Data, Reader, Xlsx};
use clawfleet_hub::accounting::adjustments::{ListAdjustments, RecordAdjustment, WithdrawAdjustment};
use clawfleet_hub::accounting::readings::{CorrectReading, RecordReading};
use clawfleet_hub::accounting::reports::BackdateMove;
use clawfleet_hub::accounting::statements::{
    Cause, CloseMonth, ExportStatements, ExportStatementsXlsx, GetMonth, ListStatements, MarkPaid, SetCommission,
    Statement,
};
use clawfleet_hub::management::cabinets::{AddCabinet, EditCabinet, RetireCabinet};
use clawfleet_hub::management::sites::EditSite;
use clawfleet_hub::registry::owners::{AddOwner, EditOwner};
use clawfleet_hub::time::{DAY_MS, HOUR_MS};
use clawfleet_hub::{ErrorKind, Role};
use serde_json::{Value, json};

use crate::fleet::{Fleet, START_MS};

on_both!(
    every_statement_of_a_month_is_the_sum_of_its_entries_and_a_closed_one_never_changes,
    every_kind_of_correction_to_a_closed_month_is_paid_once,
    a_part_month_has_rent_and_a_minimum_for_its_days,
    a_month_closes_once_and_only_when_it_has_ended_everywhere,
    an_adjustment_needs_a_reason_and_is_recorded_once,
    a_workbook_has_the_amounts_as_numbers_and_the_names_as_text,
);

const MONTHS: [&str; 3] = ["2027-01", "2027-02", "2027-03"];
const DAYS: [i64; 3] = [31, 28, 31];
/// How far each site's business day is ahead of UTC. Taipei's ends at 04:00.
const SITES: [(&str, i64); 2] = [("Pier", -8), ("Taipei", 8 - 4)];
const OWNERS: [(&str, i64); 2] = [("Lin", 3100), ("Wu", 6200)];

fn statements(fleet: &Fleet, month: &str) -> Vec<Statement> {
    [false, true].map(|owners| fleet.ok::<ListStatements>(json!({"month": month, "owners": owners}))).concat()
}

fn balances(fleet: &Fleet, month: &str) -> BTreeMap<String, i64> {
    statements(fleet, month).iter().map(|it| (it.party().to_owned(), it.balance())).collect()
}

/// Money that came in, or with a negative amount a refund.
#[derive(Clone, Copy)]
struct Money {
    cabinet: &'static str,
    time_ms: i64,
    amount: i64,
    is_cashless: bool,
}

/// What the test knows by itself.
#[derive(Default)]
struct Model {
    sites: Vec<(&'static str, i64, &'static str)>,
    owners: Vec<(&'static str, i64, &'static str)>,
    /// Refunds, and the differences of meter readings.
    by_hand: Vec<Money>,
}

fn holder(changes: &[(&str, i64, &'static str)], cabinet: &str, time_ms: i64) -> &'static str {
    changes.iter().rfind(|(of, from_ms, _)| *of == cabinet && *from_ms <= time_ms).map_or("", |change| change.2)
}

fn rounded(amount: i64, part: i64, whole: i64) -> i64 {
    (2 * amount * part + whole) / (2 * whole)
}

impl Model {
    fn offset_ms(&self, cabinet: &str, time_ms: i64) -> i64 {
        SITES.iter().find(|(site, _)| *site == holder(&self.sites, cabinet, time_ms)).unwrap().1 * HOUR_MS
    }

    /// All the money of one month that is in the ledgers so far.
    fn money(&self, fleet: &Fleet, month: usize) -> Vec<Money> {
        let mut all = self.by_hand.clone();
        for cabinet in ["a", "b", "c"] {
            let entries =
                fleet.cabinets[cabinet].lines().into_iter().map(|line| serde_json::from_str::<Value>(&line).unwrap());
            all.extend(entries.filter(|entry| entry["kind"] == "money" && entry["class"] != "test").map(|entry| {
                let [time_ms, amount] = ["time_ms", "amount"].map(|field| entry[field].as_i64().unwrap());
                Money { cabinet, time_ms, amount, is_cashless: entry["class"] == "cashless" }
            }));
        }
        let first: i64 = DAYS[..month].iter().sum();
        let day = |it: &Money| (it.time_ms + self.offset_ms(it.cabinet, it.time_ms) - START_MS).div_euclid(DAY_MS);
        all.into_iter().filter(|it| (first..first + DAYS[month]).contains(&day(it))).collect()
    }

    /// What each site and each owner is owed for one month's money.
    fn balances(&self, money: &[Money], month: usize) -> BTreeMap<String, i64> {
        let sum = |holds: &dyn Fn(&Money) -> bool| money.iter().filter(|it| holds(it)).map(|it| it.amount).sum::<i64>();
        let at = |site, it: &Money| holder(&self.sites, it.cabinet, it.time_ms) == site;
        let (taipei, cards) = (sum(&|it| at("Taipei", it)), sum(&|it| at("Taipei", it) && it.is_cashless));
        let net = taipei - rounded(taipei, 5, 100) - rounded(cards, 29, 1000);
        let pier = rounded(sum(&|it| at("Pier", it)), 125, 1000).max(2000) + 10_000;
        let mut balances = BTreeMap::from([("Taipei".to_owned(), rounded(net, 25, 100)), ("Pier".to_owned(), pier)]);
        for (owner, rent) in OWNERS {
            let owns = |cabinet, time_ms| holder(&self.owners, cabinet, time_ms) == owner;
            let first: i64 = DAYS[..month].iter().sum();
            let ends =
                (first..first + DAYS[month]).map(|day| START_MS + (day + 1) * DAY_MS - 1 - self.offset_ms("b", 0));
            let days = ends.filter(|end_ms| owns("b", *end_ms)).count() as i64;
            let held = sum(&|it| owns(it.cabinet, it.time_ms) && (it.is_cashless || it.amount < 0));
            balances.extend((days > 0).then(|| (owner.to_owned(), held - rounded(rent, days, DAYS[month]))));
        }
        balances
    }
}

fn trade(fleet: &mut Fleet, hours: std::ops::Range<i64>, random: &mut fastrand::Rng) {
    for hour in hours.step_by(7) {
        fleet.at_hour(hour);
        for cabinet in ["a", "b", "c"] {
            fleet.take(cabinet, random.u64(1..900), "USD", ["cash", "cash", "cashless", "test"][random.usize(..4)]);
        }
    }
    fleet.flush();
}

fn every_statement_of_a_month_is_the_sum_of_its_entries_and_a_closed_one_never_changes(database: Option<String>) {
    let (mut fleet, mut model, random) =
        (Fleet::new(database, &["a", "b", "c"]), Model::default(), &mut fastrand::Rng::with_seed(7));
    fleet.ok::<AddCabinet>(json!({"cabinet": "hand"}));
    for (cabinet, site) in [("a", "Taipei"), ("b", "Taipei"), ("c", "Pier"), ("hand", "Pier")] {
        fleet.place(cabinet, site, if site == "Pier" { "America/Los_Angeles" } else { "Asia/Taipei" });
        model.sites.push((cabinet, 0, site));
    }
    fleet.ok::<EditSite>(json!({"site": "Taipei", "day_ends": "04:00"}));
    fleet.ok::<SetCommission>(
        json!({"site": "Taipei", "basis_points": 2500, "tax_basis_points": 500, "card_fee_basis_points": 290}),
    );
    fleet.ok::<SetCommission>(
        json!({"site": "Pier", "basis_points": 1250, "rent": 10_000, "minimum": 2000, "currency": "USD"}),
    );
    let rent_to = |fleet: &Fleet, model: &mut Model, (owner, rent): (&'static str, i64)| {
        fleet.ok::<AddOwner>(json!({"name": owner}));
        fleet.ok::<EditCabinet>(json!({"cabinet": "b", "owner": owner, "rent": rent}));
        model.owners.push(("b", fleet.now().time_ms, owner));
    };
    let refund = |fleet: &Fleet, model: &mut Model, cabinet, time_ms, amount: i64| {
        fleet.ok::<RecordAdjustment>(
            json!({"cabinet": cabinet, "kind": "refund", "amount": amount, "reason": "jam", "time_ms": time_ms}),
        );
        model.by_hand.push(Money { cabinet, time_ms, amount: -amount, is_cashless: false });
    };

    fleet.ok::<RecordReading>(json!({"cabinet": "hand", "cash": 100_000, "currency": "USD"}));
    trade(&mut fleet, 1..100, random);
    rent_to(&fleet, &mut model, OWNERS[0]);
    trade(&mut fleet, 101..250, random);
    fleet.place("a", "Pier", "");
    model.sites.push(("a", fleet.now().time_ms, "Pier"));
    trade(&mut fleet, 251..450, random);
    refund(&fleet, &mut model, "b", fleet.now().time_ms, 300);
    fleet.flush();
    // The owner changes within a quarter of an hour that has takings before and after.
    fleet.take("b", 111, "USD", "cashless");
    fleet.pass(5);
    rent_to(&fleet, &mut model, OWNERS[1]);
    fleet.take("b", 222, "USD", "cashless");
    trade(&mut fleet, 452..650, random);
    let (reading, read_ms) =
        (fleet.ok::<RecordReading>(json!({"cabinet": "hand", "cash": 145_000})).number, fleet.now().time_ms);
    model.by_hand.push(Money { cabinet: "hand", time_ms: read_ms, amount: 45_000, is_cashless: false });
    let offline_ms = fleet.now().time_ms;
    fleet.cabinet("c").disconnect();
    trade(&mut fleet, 651..780, random);

    let known =
        Vec::from_iter(model.money(&fleet, 0).into_iter().filter(|it| it.cabinet != "c" || it.time_ms < offline_ms));
    let at_close = model.balances(&known, 0);
    assert_eq!(fleet.ok::<CloseMonth>(json!({"month": MONTHS[0]})).month.incomplete, ["c"]);
    let january = statements(&fleet, MONTHS[0]);
    assert_eq!((balances(&fleet, MONTHS[0]), january.len()), (at_close.clone(), 4));
    for statement in &january {
        let changes = if statement.owner.is_some() { &model.owners } else { &model.sites };
        let mut lines = BTreeMap::new();
        for it in
            known.iter().filter(|it| it.amount > 0 && holder(changes, it.cabinet, it.time_ms) == statement.party())
        {
            *lines.entry(it.cabinet).or_default() += it.amount.cast_unsigned();
        }
        assert_eq!(BTreeMap::from_iter(statement.lines.iter().map(|line| (&*line.cabinet, line.takings))), lines);
    }

    // The cabinet comes back, the meter had been misread, and a player of January is refunded.
    fleet.connect("c");
    fleet.ok::<CorrectReading>(json!({"number": reading, "cash": 154_000}));
    model.by_hand.push(Money { cabinet: "hand", time_ms: read_ms, amount: 9000, is_cashless: false });
    refund(&fleet, &mut model, "b", START_MS + 200 * HOUR_MS, 450);
    fleet.ok::<EditOwner>(json!({"owner": "Lin", "contact": "0912"}));
    trade(&mut fleet, 781..1450, random);
    let mut expected = model.balances(&model.money(&fleet, 1), 1);
    for (party, whole) in model.balances(&model.money(&fleet, 0), 0) {
        *expected.entry(party.clone()).or_default() += whole - at_close[&party];
    }
    assert_eq!((balances(&fleet, MONTHS[1]), expected["Lin"]), (expected.clone(), -450));
    let causes =
        statements(&fleet, MONTHS[1]).into_iter().flat_map(|it| it.adjustments).map(|it| json!([it.cabinet, it.cause]));
    assert_eq!(
        json!(Vec::from_iter(causes)),
        json!([["c", "takings"], ["hand", "takings"], ["b", "refund"], ["b", "refund"]])
    );

    fleet.ok::<CloseMonth>(json!({"month": MONTHS[1]}));
    let february = statements(&fleet, MONTHS[1]);
    fleet.restart_hub();
    trade(&mut fleet, 1451..1500, random);
    assert_eq!(
        (balances(&fleet, MONTHS[1]), balances(&fleet, MONTHS[2])),
        (expected, model.balances(&model.money(&fleet, 2), 2))
    );
    fleet.ok::<EditSite>(json!({"site": "Pier", "name": "Wharf", "time_zone": "Asia/Tokyo"}));
    fleet.ok::<SetCommission>(json!({"site": "Taipei", "basis_points": 5000, "since": "2026-01"}));
    fleet.ok::<EditCabinet>(json!({"cabinet": "b", "owner": "", "since": "2027-01-02"}));
    assert_eq!((statements(&fleet, MONTHS[0]), statements(&fleet, MONTHS[1])), (january, february));
}

/// `a` at the Mall, which gets 10%, has taken 100.00 on 10 January and 50.00 on the 20th. It is now 2 February.
fn a_month_at_the_mall(database: Option<String>) -> Fleet {
    let mut fleet = Fleet::new(database, &["a"]);
    fleet.place("a", "Mall", "UTC");
    fleet.ok::<SetCommission>(json!({"site": "Mall", "basis_points": 1000}));
    for (day, amount) in [(9, 10_000), (19, 5000)] {
        fleet.at_hour(day * 24 + 12);
        fleet.take("a", amount, "USD", "cash");
    }
    fleet.at_hour(32 * 24);
    fleet
}

fn every_kind_of_correction_to_a_closed_month_is_paid_once(database: Option<String>) {
    let mut fleet = a_month_at_the_mall(database);
    fleet.ok::<CloseMonth>(json!({"month": "2027-01"}));
    let lines = |fleet: &Fleet, month| {
        let each = |it: Statement| {
            Vec::from_iter(it.adjustments.iter().map(|line| (it.party().to_owned(), line.cause, line.amount)))
        };
        Vec::from_iter(statements(fleet, month).into_iter().flat_map(each))
    };
    let line = |party: &str, cause, amount| (party.to_owned(), cause, amount);
    let noise = json!({"cabinet": "a", "kind": "false_takings", "amount": 4000, "reason": "noise", "time_ms": START_MS + 10 * DAY_MS});
    let noise = fleet.ok::<RecordAdjustment>(noise).number;
    assert_eq!(lines(&fleet, "2027-02"), [line("Mall", Cause::FalseTakings, -400)]);
    let owing = &statements(&fleet, "2027-02")[0];
    assert_eq!((owing.due, owing.receivable), (0, 400));
    assert!(fleet.ok::<ExportStatements>(json!({"month": "2027-02"})).text.ends_with(",-4.00,4.00\r\n"));

    fleet.at_hour(60 * 24);
    fleet.ok::<CloseMonth>(json!({"month": "2027-02"}));
    assert_eq!(lines(&fleet, "2027-03"), []);
    fleet.ok::<WithdrawAdjustment>(json!({"number": noise}));
    fleet.ok::<SetCommission>(json!({"site": "Mall", "basis_points": 2000, "since": "2027-01"}));
    fleet.place("a", "Pier", "UTC");
    fleet.ok::<BackdateMove>(json!({"cabinet": "a", "since": "2027-01-15"}));
    // A site's first terms do not reach into closed months by themselves.
    fleet.ok::<SetCommission>(json!({"site": "Pier", "basis_points": 3000}));
    fleet.ok::<AddOwner>(json!({"name": "Lin"}));
    fleet.ok::<EditCabinet>(json!({"cabinet": "a", "owner": "Lin", "rent": 2800, "since": "2027-02-15"}));
    assert_eq!(
        lines(&fleet, "2027-03"),
        [
            line("Mall", Cause::Takings, -500),
            line("Mall", Cause::Withdrawn, 400),
            line("Mall", Cause::Terms, 1000),
            line("Pier", Cause::Takings, 0),
            line("Lin", Cause::Terms, -1400),
        ]
    );
    fleet.at_hour(91 * 24);
    fleet.ok::<CloseMonth>(json!({"month": "2027-03"}));
    fleet.ok::<EditSite>(json!({"site": "Mall", "day_ends": "01:00"}));
    assert_eq!(lines(&fleet, "2027-04"), []);
    assert_eq!(MONTHS.iter().map(|month| balances(&fleet, month)["Mall"]).sum::<i64>(), 2000);
}

fn a_part_month_has_rent_and_a_minimum_for_its_days(database: Option<String>) {
    let mut fleet = a_month_at_the_mall(database);
    fleet.place("a", "Pier", "UTC");
    fleet.ok::<BackdateMove>(json!({"cabinet": "a", "since": "2027-01-22"}));
    let terms = json!({"site": "Pier", "rent": 3100, "minimum": 6200, "currency": "USD", "since": "2027-01"});
    fleet.ok::<SetCommission>(terms);
    let pier = |fleet: &Fleet, month| {
        let it = fleet.ok::<ListStatements>(json!({"month": month, "site": "Pier"})).remove(0);
        (it.days, it.rent, it.top_up, it.due)
    };
    assert_eq!(pier(&fleet, "2027-01"), (None, 3100, 6200, 9300));
    // What is not given stays, so a program from before these terms cannot erase them.
    fleet.ok::<SetCommission>(
        json!({"site": "Pier", "rent": 3100, "currency": "USD", "since": "2027-01", "part_month": true}),
    );
    assert_eq!(pier(&fleet, "2027-01"), (Some(10), 1000, 2000, 3000));
    assert!(
        fleet
            .refused::<SetCommission>(json!({"site": "Pier", "rent": 1, "currency": "JPY"}))
            .contains("give the minimum again")
    );
    fleet.at_hour(38 * 24 + 12);
    fleet.ok::<RetireCabinet>(json!({"cabinet": "a"}));
    assert_eq!(pier(&fleet, "2027-02"), (Some(7), 775, 1550, 2325));
}

fn a_month_closes_once_and_only_when_it_has_ended_everywhere(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    fleet.place("a", "Pier", "America/Los_Angeles");
    fleet.at_hour(31 * 24 + 7);
    fleet.take("a", 700, "USD", "cash");
    fleet.flush();
    let (month, paid) = (json!({"month": "2027-01"}), json!({"month": "2027-01", "site": "Pier", "note": "T-1"}));
    assert!(fleet.refused::<CloseMonth>(month.clone()).contains("has not ended at every site"));
    assert!(fleet.refused::<MarkPaid>(paid.clone()).contains("close it first"));
    fleet.at_hour(31 * 24 + 8);
    let limited = fleet.limited(Role::Manager, "Pier");
    assert_eq!(fleet.ask::<CloseMonth>(&limited, month.clone()).unwrap_err().kind, ErrorKind::Forbidden);
    let [first, second] = [(); 2].map(|()| fleet.ok::<CloseMonth>(month.clone()));
    assert_eq!((first.was_closed, second.was_closed, second.statements), (false, true, 1));
    assert_eq!(fleet.ok::<GetMonth>(month).closed_by.as_deref(), Some("ada"));

    let payer = |fleet: &Fleet| statements(fleet, "2027-01").remove(0).paid.map(|paid| (paid.author, paid.note));
    fleet.ask::<MarkPaid>(&limited, paid.clone()).unwrap();
    fleet.ok::<MarkPaid>(paid);
    assert_eq!(payer(&fleet), Some((limited.name, "T-1".to_owned())));
    assert!(
        fleet
            .refused::<MarkPaid>(json!({"month": "2027-01", "site": "Pier", "currency": "JPY"}))
            .contains("no such statement")
    );
    fleet.ok::<MarkPaid>(json!({"month": "2027-01", "site": "Pier", "unpaid": true}));
    assert_eq!((payer(&fleet), statements(&fleet, "2027-01")[0].takings), (None, 700));
}

fn an_adjustment_needs_a_reason_and_is_recorded_once(database: Option<String>) {
    let mut fleet = a_month_at_the_mall(database);
    let with = |mut fields: Value| {
        let usual =
            json!({"cabinet": "a", "kind": "false_takings", "amount": 9000, "reason": "noise", "time_ms": START_MS});
        for (name, value) in usual.as_object().unwrap() {
            fields.as_object_mut().unwrap().entry(name).or_insert(value.clone());
        }
        fields
    };
    let numbers = [(); 2].map(|()| fleet.ok::<RecordAdjustment>(with(json!({}))).number);
    assert_eq!(numbers[0], numbers[1]);
    for (fields, cause) in [
        (json!({"reason": " "}), "needs a reason"),
        (json!({"amount": 0}), "above 0"),
        (json!({"time_ms": i64::MAX}), "not in the future"),
        (json!({"amount": 6001}), "only 60.00 USD of such takings in 2027-01"),
        (json!({"amount": 1, "cashless": true}), "only 0.00 USD"),
    ] {
        assert!(fleet.refused::<RecordAdjustment>(with(fields)).contains(cause), "{cause}");
    }
    for seconds in [10, 600, 10] {
        fleet.ok::<RecordAdjustment>(json!({"cabinet": "a", "kind": "refund", "amount": 100, "reason": "swallowed"}));
        fleet.pass(seconds);
    }
    assert_eq!(fleet.ok::<ListAdjustments>(json!({})).len(), 3);
    assert_eq!([balances(&fleet, "2027-01")["Mall"], balances(&fleet, "2027-02")["Mall"]], [600, 0]);
}

fn a_workbook_has_the_amounts_as_numbers_and_the_names_as_text(database: Option<String>) {
    let fleet = a_month_at_the_mall(database);
    fleet.ok::<EditSite>(json!({"site": "Mall", "name": "=1+1"}));
    fleet.ok::<RecordAdjustment>(
        json!({"cabinet": "a", "kind": "refund", "amount": 1230, "reason": "@jam", "time_ms": START_MS}),
    );
    for (language, sheet) in [("en", "Statements"), ("zh-Hans", "结算单"), ("zh-Hant", "對帳單")] {
        let file = fleet.ok::<ExportStatementsXlsx>(json!({"month": "2027-01", "language": language}));
        let sheets = Xlsx::new(Cursor::new(file.bytes().unwrap())).unwrap().worksheets();
        let column =
            |sheet: usize, column: usize| Vec::from_iter(sheets[sheet].1.rows().skip(1).map(|row| row[column].clone()));
        assert_eq!((&*file.name, &*sheets[0].0), ("commission-2027-01.xlsx", sheet));
        assert_eq!(column(0, 4), [150.0, -12.3, 137.7, 13.77, 13.77].map(Data::Float));
        assert_eq!([column(1, 0), column(2, 6)].concat(), ["=1+1", "@jam"].map(|text| Data::String(text.to_owned())));
        assert_eq!([column(1, 4), column(1, 7)].concat(), [31.0, 150.0].map(Data::Float));
    }
}
