//! Layers, history, drift and schedules.

use std::time::Duration;

use clawfleet_hub::control::settings::schedule::{AddSchedule, RemoveSchedule};
use clawfleet_hub::control::settings::{
    ChangeSettings, GetChange, GetSettings, ListChanges, PushSettings, RevertChange,
};
use clawfleet_hub::management::cabinets::{EditCabinet, Sync};
use clawfleet_hub::management::sites::AddSite;
use clawfleet_hub::sync::engine::ParsedMessages;
use clawfleet_protocol::topic::Channel;
use serde_json::{Value, json};

use crate::fleet::{Fleet, admin};
use crate::ingest::{back_up, restore};

on_both!(
    a_narrower_layer_wins_and_a_revert_takes_back_only_its_own_keys,
    a_dry_run_shows_the_difference_and_changes_nothing,
    what_no_cabinet_could_take_is_refused_with_its_key,
    a_change_that_one_cabinet_refuses_is_taken_back_so_that_the_next_goes_through,
    drift_shows_until_the_office_says_its_value_again,
    a_lost_document_is_sent_again,
    a_stale_version_is_known_by_its_field_or_by_the_first_cabinets_words,
    a_restored_hub_overwrites_nothing_by_itself_and_issues_above_the_cabinet,
    a_weekend_price_follows_the_clock_of_each_site_across_a_restart,
);

pub fn set(fleet: &mut Fleet, target: &str, set: Value) -> i64 {
    let change = fleet.ok::<ChangeSettings>(json!({"target": target, "set": set})).change;
    fleet.settle();
    change
}

pub fn prices(fleet: &Fleet) -> Vec<u64> {
    fleet.cabinets.values().map(|cabinet| cabinet.setting("pricing.price").as_u64().unwrap()).collect()
}

/// `a` and `b` in Taipei, and `c` in no site.
pub fn with_a_site(database: Option<String>) -> Fleet {
    let fleet = Fleet::new(database, &["a", "b", "c"]);
    fleet.ok::<AddSite>(json!({"name": "台北 101", "time_zone": "asia/taipei"}));
    for id in ["a", "b"] {
        fleet.ok::<EditCabinet>(json!({"cabinet": id, "site": "台北 101", "add_tags": [format!("tag-{id}")]}));
    }
    fleet
}

fn a_narrower_layer_wins_and_a_revert_takes_back_only_its_own_keys(database: Option<String>) {
    let mut fleet = with_a_site(database);
    let own = set(&mut fleet, "tag:tag-a", json!({"pricing.price": 400}));
    let site = set(&mut fleet, "site:台北 101", json!({"pricing.price": 300}));
    let all = set(&mut fleet, "fleet", json!({"pricing": {"price": 200}, "payout.games": 4, "payout.policy": "fixed"}));
    assert_eq!(prices(&fleet), [400, 300, 200]);
    fleet.add("d", "d");
    set(&mut fleet, "site:台北 101", json!({"payout.games": 9}));
    assert_eq!(fleet.cabinet("b").setting("payout"), json!({"policy": "fixed", "games": 9}));
    let sources = fleet.ok::<GetSettings>(json!({"target": "a"}));
    assert_eq!(json!([sources["pricing.price"].from, sources["payout"].from]), json!(["a", "site:台北 101"]));

    fleet.ok::<RevertChange>(json!({"number": site}));
    fleet.settle();
    assert_eq!((prices(&fleet), &fleet.cabinet("b").setting("payout")["games"]), (vec![400, 200, 200, 200], &json!(9)));
    assert!(fleet.refused::<RevertChange>(json!({"number": site})).contains("nothing of change"));
    set(&mut fleet, "a", json!({"pricing.price": 500}));
    assert!(fleet.refused::<RevertChange>(json!({"number": own})).contains("changed again since"));
    fleet.ok::<EditCabinet>(json!({"cabinet": "c", "site": "台北 101"}));
    fleet.settle();
    assert_eq!(fleet.cabinet("c").setting("payout")["games"], 9);

    let history = fleet.ok::<ListChanges>(json!({"target": "d"}));
    assert_eq!((history.len(), history[0].number, history[0].author.as_str()), (1, all, "ada"));
    assert_eq!(json!(history[0].differences[1]), json!({"key": "pricing.price", "from": null, "to": 200}));
}

fn a_dry_run_shows_the_difference_and_changes_nothing(database: Option<String>) {
    let mut fleet = with_a_site(database);
    set(&mut fleet, "a", json!({"pricing.price": 400}));
    fleet.cabinet("b").drift(json!({"game.seconds": 45}));
    fleet.settle();
    let change: ChangeSettings =
        serde_json::from_value(json!({"target": "fleet", "set": {"pricing.price": 200}})).unwrap();
    let plan = fleet.hub.dry_run(&admin(), change).unwrap().plan;
    let price = json!({"key": "pricing.price", "from": 100, "to": 200});
    let groups = json!([
        {"cabinets": ["b"], "currency": "USD", "differences": [{"key": "game.seconds", "from": 45, "to": null}, price],
            "results": {"game.seconds": 30}},
        {"cabinets": ["c"], "currency": "USD", "differences": [price], "results": {}},
    ]);
    assert_eq!(json!([plan.groups, plan.unwinnable, plan.unchanged]), json!([groups, ["b", "c"], ["a"]]));
    assert_eq!(json!(plan.lost), json!([{"cabinet": "b", "values": {"game.seconds": 45}, "currency": "USD"}]));
    let exceptions = Vec::from_iter(plan.exceptions.iter().map(|group| (&group.cabinets, &group.reason)));
    assert_eq!(json!(exceptions), json!([[["a"], "the cabinet has its own value for pricing.price"]]));
    fleet.pass(5);
    assert_eq!((prices(&fleet), fleet.ok::<ListChanges>(json!({})).len()), (vec![400, 100, 100], 1));
}

fn what_no_cabinet_could_take_is_refused_with_its_key(database: Option<String>) {
    let fleet = Fleet::new(database, &["a"]);
    for (change, cause) in [
        (json!({"set": {"pricing.prize": 1}}), "did you mean pricing.price?"),
        (json!({"set": {"pricing.price": 1.5}}), "pricing.price"),
        (json!({"set": {"grip.strong_volts": 50}}), "supply"),
        (json!({"set": {"motion.x_reversed": true}}), "calibration"),
        (json!({"set": {"payout.games": 5}}), "set payout.policy too"),
        (json!({"set": {"locked.grip": "yes"}}), "true or false"),
        (json!({"set": {"plugin.ladder": "latest"}}), "no plugin \"ladder\""),
        (json!({"unset": ["pricin"]}), "did you mean pricing?"),
        (json!({}), "nothing to change"),
    ] {
        let mut change = change;
        change["target"] = json!("fleet");
        let message = fleet.refused::<ChangeSettings>(change);
        assert!(message.contains(cause), "{message}");
    }
    fleet.ok::<AddSite>(json!({"name": "Mall"}));
    let change = json!({"target": "Mall", "set": {"pricing.price": 200}});
    assert!(fleet.refused::<ChangeSettings>(change).contains("write site:Mall"));
    assert_eq!(fleet.ok::<ListChanges>(json!({})), []);
}

fn a_change_that_one_cabinet_refuses_is_taken_back_so_that_the_next_goes_through(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a", "b"]);
    fleet.cabinet("a").refuses = Some("the price is above the legal limit");
    let refused = set(&mut fleet, "a", json!({"pricing.price": 9000}));
    fleet.cabinet("a").refuses = None;
    let next = set(&mut fleet, "a", json!({"game.seconds": 20}));
    assert_eq!(
        (prices(&fleet), fleet.ok::<GetChange>(json!({"number": next})).progress.confirmed),
        (vec![100, 100], 1)
    );
    let progress = fleet.ok::<GetChange>(json!({"number": refused})).progress;
    assert_eq!(
        (progress.confirmed, json!(progress.refusals)),
        (0, json!([{"cabinet": "a", "reason": "the price is above the legal limit"}]))
    );

    // One cabinet does not undo a change for the others.
    fleet.cabinet("a").refuses = Some("no");
    let shared = set(&mut fleet, "fleet", json!({"pricing.price": 200}));
    let progress = fleet.ok::<GetChange>(json!({"number": shared})).progress;
    assert_eq!((prices(&fleet), progress.confirmed, progress.refused), (vec![100, 200], 1, 1));
    assert_eq!(fleet.show("a").cabinet.settings.sync, Sync::Refused);
}

fn drift_shows_until_the_office_says_its_value_again(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    set(&mut fleet, "a", json!({"pricing.price": 200, "locked.grip": true}));
    assert_eq!(fleet.cabinet("a").ledger.books().in_force.layers.locked, ["grip"]);
    for ends_it in
        [&(|fleet: &mut Fleet| _ = set(fleet, "a", json!({"pricing.price": 200}))) as &dyn Fn(&mut Fleet), &|fleet| {
            fleet.ok::<PushSettings>(json!({"target": "fleet"}));
        }]
    {
        fleet.cabinet("a").drift(json!({"pricing.price": 50}));
        fleet.pass(600);
        let state = fleet.show("a").cabinet.settings;
        assert_eq!((state.sync, json!(state.drift)), (Sync::Drifted, json!({"pricing.price": 50})));
        ends_it(&mut fleet);
        fleet.settle();
        assert_eq!((prices(&fleet), fleet.show("a").cabinet.settings.sync), (vec![200], Sync::InSync));
    }
}

fn a_lost_document_is_sent_again(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a", "b"]);
    fleet.cabinet("a").loses = vec![Channel::SettingsDesired];
    fleet.cabinet("b").disconnect();
    let change = set(&mut fleet, "fleet", json!({"pricing.price": 200}));
    let progress = fleet.ok::<GetChange>(json!({"number": change})).progress;
    assert_eq!((progress.confirmed, progress.waiting, progress.offline), (0, 1, 1));
    fleet.cabinet("a").loses.clear();
    fleet.desired.clear();
    fleet.connect("b");
    fleet.pass(200);
    assert_eq!(prices(&fleet), [200, 200]);
}

fn a_restored_hub_overwrites_nothing_by_itself_and_issues_above_the_cabinet(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a", "b"]);
    set(&mut fleet, "fleet", json!({"pricing.price": 200}));
    let early = back_up(&fleet);
    (3..6).for_each(|price| _ = set(&mut fleet, "fleet", json!({"pricing.price": price * 100})));
    set(&mut fleet, "fleet", json!({"game.seconds": 45}));
    fleet.cabinet("b").disconnect();
    restore(&mut fleet, &early);
    fleet.pass(300);
    assert_eq!((prices(&fleet), fleet.show("a").cabinet.settings.sync), (vec![500, 500], Sync::Ahead));

    let plan = fleet.ok::<PushSettings>(json!({"target": "a"})).plan;
    assert_eq!(
        json!(plan.groups[0].differences),
        json!([{"key": "game.seconds", "from": 45, "to": null}, {"key": "pricing.price", "from": 500, "to": 200}])
    );

    let change = set(&mut fleet, "fleet", json!({"pricing.price": 700}));
    fleet.connect("b");
    fleet.pass(5);
    assert_eq!(
        (prices(&fleet), fleet.ok::<GetChange>(json!({"number": change})).progress.confirmed),
        (vec![700, 700], 2)
    );
}

fn a_stale_version_is_known_by_its_field_or_by_the_first_cabinets_words(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["new", "old"]);
    fleet.cabinet("old").is_first_release = true;
    let early = back_up(&fleet);
    set(&mut fleet, "fleet", json!({"pricing.price": 200}));
    ["new", "old"].into_iter().for_each(|name| fleet.cabinet(name).disconnect());
    restore(&mut fleet, &early);
    // It gets the very number under which they run the other price.
    let change = json!({"number": set(&mut fleet, "fleet", json!({"pricing.price": 700}))});
    let confirmed = |fleet: &Fleet| fleet.ok::<GetChange>(change.clone()).progress.confirmed;
    for name in ["new", "old"] {
        fleet.connect(name);
        let now = fleet.now();
        let cabinet = fleet.cabinet(name);
        let received = (cabinet.id.clone(), cabinet.collect(now));
        fleet.engine.store_messages(&[ParsedMessages::read(received)]).unwrap();
    }
    assert_eq!((prices(&fleet), confirmed(&fleet)), (vec![200, 200], 0));
    fleet.pass(5);
    assert_eq!((prices(&fleet), confirmed(&fleet)), (vec![700, 700], 2));

    let version = fleet.cabinet("new").version();
    let rejected = json!({"version": version, "reason": "the plugin is stale", "stale": false});
    let report = json!({"version": version, "settings": {}, "rejected": rejected});
    fleet.inject("new", Channel::SettingsReported, report.to_string().as_bytes());
    fleet.pass(5);
    assert_eq!(fleet.cabinet("new").version(), version, "the field wins over the words");
}

fn a_weekend_price_follows_the_clock_of_each_site_across_a_restart(database: Option<String>) {
    let mut fleet = with_a_site(database);
    set(&mut fleet, "b", json!({"pricing.price": 50}));
    let hours = json!({"days": "sat,sun", "from": "00:00", "until": "00:00"});
    let plan = fleet.ok::<AddSchedule>(
        json!({"name": "weekend", "target": "fleet", "hours": hours, "set": {"pricing.price": 200}}),
    );
    assert_eq!((plan.cabinets(), plan.unchanged), (2, vec!["b".to_owned()]));
    // Saturday comes to Taipei at 16:00 UTC on Friday.
    for (hours, expected) in [(15, [100, 50, 100]), (1, [200, 50, 100]), (8, [200, 50, 200]), (40, [100, 50, 200])] {
        fleet.jump(Duration::from_secs(hours * 3600));
        fleet.restart_hub();
        fleet.pass(5);
        assert!(fleet.show("a").cabinet.online, "the hub's own absence is not a cabinet's silence");
        assert_eq!(prices(&fleet), expected, "after {hours} more hours");
    }
    assert!(fleet.cabinet("c").lines().last().unwrap().contains("schedule weekend"));
    fleet.ok::<RemoveSchedule>(json!({"name": "weekend"}));
    fleet.settle();
    assert_eq!(prices(&fleet), [100, 50, 100]);
}
