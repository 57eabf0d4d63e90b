//! Meters that are read by hand.

use std::time::Duration;

use clawfleet_hub::accounting::collections::RecordCollection;
use clawfleet_hub::accounting::readings::{CorrectReading, ListReadings, RecordReading, WithdrawReading};
use clawfleet_hub::accounting::statements::{ListStatements, SetCommission};
use clawfleet_hub::management::cabinets::{AddCabinet, EditCabinet};
use clawfleet_hub::management::sites::AddSite;
use clawfleet_hub::{Actor, Role};
use serde_json::{Value, json};

use crate::collections::collections;
use crate::fleet::{Fleet, START_MS};

on_both!(
    differences_are_takings_and_a_repeat_counts_once,
    a_meter_rolls_over_or_is_replaced_only_when_that_is_said,
    a_mistyped_reading_is_questioned_and_can_be_corrected_or_withdrawn,
    takings_stay_with_the_site_that_earned_them,
    a_cabinet_with_a_pi_takes_no_reading,
    a_typing_mistake_beside_a_rollover_or_a_new_meter_invents_nothing,
    a_site_whose_meters_are_unread_has_a_statement_that_says_so,
);

/// The cabinet `a` stands at the site Mall, and its meters showed 9,000.00 USD and 950 prizes.
fn route(database: Option<String>) -> Fleet {
    let mut fleet = Fleet::new(database, &[]);
    ["Mall", "Pier"].iter().for_each(|name| drop(fleet.ok::<AddSite>(json!({"name": name}))));
    fleet.ok::<AddCabinet>(json!({"cabinet": "a"}));
    fleet.ok::<EditCabinet>(json!({"cabinet": "a", "site": "Mall"}));
    read(&mut fleet, json!({"cash": 900_000, "prizes": 950, "currency": "USD"})).unwrap();
    fleet
}

/// Enters a reading a day later. The error is the refusal.
fn read(fleet: &mut Fleet, mut fields: Value) -> Result<(Option<u64>, Option<u64>), String> {
    fleet.jump(Duration::from_secs(24 * 3600));
    fields["cabinet"] = "a".into();
    let reading = fleet.ask::<RecordReading>(&crate::fleet::admin(), fields).map_err(|error| error.message)?;
    Ok((reading.takings, reading.prizes_won))
}

/// What the statement of a site has, all of which must be marked as read by hand.
fn takings(fleet: &Fleet, site: &str) -> u64 {
    let statements = fleet.ok::<ListStatements>(json!({"month": "2027-01", "site": site}));
    assert!(statements.iter().all(|it| it.takings == it.hand_takings));
    statements.iter().map(|it| it.takings).sum()
}

fn differences_are_takings_and_a_repeat_counts_once(database: Option<String>) {
    let mut fleet = route(database);
    assert_eq!(takings(&fleet, "Mall"), 0);
    assert_eq!(read(&mut fleet, json!({"cash": 912_345, "prizes": 957})), Ok((Some(12_345), Some(7))));
    let again = fleet.ok::<RecordReading>(json!({"cabinet": "a", "cash": 912_345, "prizes": 957}));
    assert_eq!((again.number, takings(&fleet, "Mall")), (2, 12_345));
    fleet.ok::<RecordCollection>(json!({"cabinet": "a", "counted": 12_300}));
    assert_eq!(collections(&fleet), [(12_345, Some(-45))]);

    // A reading that is entered late takes its part from the one after it.
    let earlier = json!({"cabinet": "a", "cash": 910_000, "time_ms": START_MS + 36 * 3_600_000});
    assert_eq!(fleet.ok::<RecordReading>(earlier).takings, Some(10_000));
    assert_eq!((takings(&fleet, "Mall"), collections(&fleet)), (12_345, vec![(12_345, Some(-45))]));
    let totals = fleet.show("a").cabinet.totals;
    assert_eq!((totals.cash.0, totals.prizes), (12_345, 7));
}

fn a_meter_rolls_over_or_is_replaced_only_when_that_is_said(database: Option<String>) {
    let mut fleet = route(database);
    let refusal = read(&mut fleet, json!({"cash": 2500, "prizes": 960})).unwrap_err();
    assert!(refusal.contains("9,000.00 USD") || refusal.contains("9000.00 USD"), "{refusal}");
    assert_eq!(
        read(&mut fleet, json!({"cash": 2500, "prizes": 3, "rolled_over": true})),
        Ok((Some(102_500), Some(53)))
    );
    assert!(read(&mut fleet, json!({"cash": 100, "rolled_over": true})).is_err(), "25.00 is not near a last digit");
    assert_eq!(read(&mut fleet, json!({"cash": 100, "prizes": 5, "replaced": "cash"})), Ok((None, Some(2))));
    assert_eq!(read(&mut fleet, json!({"cash": 50, "rolls_over_at": 250})), Ok((Some(200), None)));
    assert_eq!(takings(&fleet, "Mall"), 102_700);
}

fn a_mistyped_reading_is_questioned_and_can_be_corrected_or_withdrawn(database: Option<String>) {
    let mut fleet = route(database);
    assert!(read(&mut fleet, json!({"cash": 9_100_000})).is_err(), "it has a digit too many");
    read(&mut fleet, json!({"cash": 919_000})).unwrap();
    assert!(read(&mut fleet, json!({"cash": 915_000})).is_err(), "the reading before was mistyped");
    let wrong = fleet.ok::<ListReadings>(json!({}))[0].number;
    let corrected = fleet.ok::<CorrectReading>(json!({"number": wrong, "cash": 910_900}));
    assert_eq!((corrected.takings, corrected.corrections[0].old["cash"]), (Some(10_900), 919_000));
    assert_eq!(read(&mut fleet, json!({"cash": 915_000})), Ok((Some(4100), None)));
    for _ in 0..2 {
        fleet.ok::<WithdrawReading>(json!({"number": wrong}));
        assert_eq!((fleet.ok::<ListReadings>(json!({}))[0].takings, takings(&fleet, "Mall")), (Some(15_000), 15_000));
    }
}

fn takings_stay_with_the_site_that_earned_them(database: Option<String>) {
    let mut fleet = route(database);
    fleet.jump(Duration::from_secs(10 * 24 * 3600));
    fleet.ok::<EditCabinet>(json!({"cabinet": "a", "site": "Pier"}));
    read(&mut fleet, json!({"cash": 950_000})).unwrap();
    read(&mut fleet, json!({"cash": 950_700})).unwrap();
    assert_eq!([takings(&fleet, "Mall"), takings(&fleet, "Pier")], [50_000, 700]);

    let of_pier = Actor { name: "pat".to_owned(), role: Role::Manager, sites: Some([2].into()), owner: None };
    let seen = fleet.ask::<ListReadings>(&of_pier, json!({})).unwrap();
    assert_eq!(Vec::from_iter(seen.iter().map(|it| it.takings)), [Some(700), None]);
    assert!(fleet.ask::<CorrectReading>(&of_pier, json!({"number": 2, "cash": 940_000})).is_err());
}

fn a_cabinet_with_a_pi_takes_no_reading(database: Option<String>) {
    let mut fleet = route(database);
    read(&mut fleet, json!({"cash": 901_000})).unwrap();
    fleet.pass(60);
    fleet.add("a", "a");
    fleet.cabinet("a").pay(2);
    fleet.pass(60);
    assert!(read(&mut fleet, json!({"cash": 901_200})).unwrap_err().contains("Pi"));
    fleet.flush();
    let statement = fleet.ok::<ListStatements>(json!({"site": "Mall"})).remove(0);
    assert_eq!([statement.takings, statement.hand_takings], [1200, 1000]);
    assert_eq!(fleet.show("a").cabinet.totals.cash.0, 1200);
}

fn a_typing_mistake_beside_a_rollover_or_a_new_meter_invents_nothing(database: Option<String>) {
    let mut fleet = route(database);
    assert!(read(&mut fleet, json!({"cash": 2500, "prizes": 949, "rolled_over": true})).unwrap_err().contains("999"));
    read(&mut fleet, json!({"cash": 2500, "rolled_over": true})).unwrap();
    read(&mut fleet, json!({"cash": 3000})).unwrap();
    let baseline = fleet.ok::<RecordReading>(json!({"cabinet": "a", "cash": 2900, "replaced": "cash"})).number;
    assert!(fleet.refused::<RecordReading>(json!({"cabinet": "a", "cash": 3000})).contains("entered twice"));
    read(&mut fleet, json!({"cash": 9000, "replaced": "cash"})).unwrap();
    read(&mut fleet, json!({"cash": 9100})).unwrap();
    for number in [baseline - 2, baseline + 1] {
        assert!(fleet.refused::<WithdrawReading>(json!({"number": number})).contains("later readings count from"));
    }
    assert_eq!(takings(&fleet, "Mall"), 103_100);
}

fn a_site_whose_meters_are_unread_has_a_statement_that_says_so(database: Option<String>) {
    let mut fleet = route(database);
    fleet.ok::<SetCommission>(json!({"site": "Mall", "basis_points": 2000}));
    fleet.jump(Duration::from_secs(70 * 24 * 3600));
    let statements = fleet.ok::<ListStatements>(json!({"month": "2027-02"}));
    assert_eq!(
        Vec::from_iter(statements.into_iter().map(|it| (it.takings, it.unreported))),
        [(0, vec!["a".to_owned()])]
    );
}
