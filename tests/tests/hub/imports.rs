//! An import reads what people mean. How cells are read is tested in the hub's own crate.

use clawfleet_hub::accounting::payments::GetPayment;
use clawfleet_hub::accounting::reports::GetReport;
use clawfleet_hub::accounting::stock::{AssignPrize, GetStock, SetPrize};
use clawfleet_hub::alerts::AddWebhook;
use clawfleet_hub::auth::tokens::AddToken;
use clawfleet_hub::control::settings::schedule::AddSchedule;
use clawfleet_hub::management::cabinets::{AddCabinet, EditCabinet, ListCabinets};
use clawfleet_hub::management::import::{Import, Imported, Outcome};
use clawfleet_hub::management::sites::{AddSite, GetSite, RemoveSite};
use clawfleet_hub::registry::rename::RenameCabinet;
use clawfleet_hub::registry::sites::ListSites;
use clawfleet_hub::{Result, params};
use serde_json::json;

use crate::commands::Provider;
use crate::fleet::{Fleet, admin};
use crate::settings::{prices, set};

on_both!(
    names_match_in_any_case_and_spacing_but_an_exact_match_wins,
    a_former_id_and_a_taken_name_are_known_in_any_case,
    a_removed_site_that_comes_back_shows_its_terms,
    an_id_that_lost_its_zeros_is_refused,
    the_answer_has_old_and_new_values_and_every_skipped_row,
    money_keeps_the_currency_that_it_is_written_in,
    a_first_site_and_a_first_cost_reach_the_past_of_every_cabinet,
);

fn import(fleet: &Fleet, file: &str) -> Result<Imported> {
    fleet.hub.run(&admin(), Import::new(file.as_bytes(), None))
}

fn names_match_in_any_case_and_spacing_but_an_exact_match_wins(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["mall-07"]);
    import(&fleet, "id,site,tags\nmall-07,Harbour Mall,Plush\n").unwrap();
    set(&mut fleet, "site:harbour mall", json!({"pricing.price": 200}));
    let done = import(&fleet, "id,site,tags\nMALL-07,HARBOUR  MALL,plush\nb,New Pier,\nB,NewPier,\n").unwrap();
    fleet.settle();
    assert_eq!(Vec::from_iter(done.cabinets.iter().map(|it| it.outcome)), [Outcome::Same, Outcome::Added]);
    assert_eq!((fleet.ok::<ListSites>(json!({})).len(), prices(&fleet)), (2, vec![200]));
    assert_eq!(fleet.ok::<ListCabinets>(json!({"site": "harbourmall", "tag": "PLUSH"})).len(), 1);
    assert!(fleet.refused::<AddSite>(json!({"name": "new pier"})).contains("there is a site \"New Pier\" already"));
    assert!(fleet.refused::<AddCabinet>(json!({"cabinet": "Mall-07"})).contains("differs only in letter case"));
    assert!(import(&fleet, "site,rent\nX,5 USD\nx,6 USD\n").unwrap_err().message.contains("another `rent`"));

    // Release 0.1.0 allowed both spellings.
    let sql = "INSERT INTO sites (name, time_zone) VALUES ('NEW PIER', 'UTC')";
    fleet.hub.db().write(|tx| tx.execute(sql, params![])).unwrap();
    let done = import(&fleet, "id,site\nb,NEW PIER\nc,New Pier\n").unwrap();
    assert_eq!(Vec::from_iter(done.sites.iter().map(|it| &*it.name)), ["NEW PIER", "New Pier"]);
    assert!(fleet.refused::<EditCabinet>(json!({"cabinet": "b", "site": "new pier"})).contains("could mean"));
}

fn a_former_id_and_a_taken_name_are_known_in_any_case(database: Option<String>) {
    let fleet = Fleet::new(database, &["old"]);
    fleet.ok::<RenameCabinet>(json!({"cabinet": "old", "new_id": "new"}));
    assert!(import(&fleet, "id\nOLD\n").unwrap_err().message.contains("old was renamed to new"));
    let payment = json!({"id": "p", "cabinet": "Old", "amount": 250, "currency": "USD"}).to_string();
    Provider::new(&fleet).post(&fleet, &payment, 0).unwrap();
    assert_eq!(fleet.ok::<GetPayment>(json!({"id": "p"})).cabinet, "new");

    let token = |name| json!({"name": name, "role": "viewer"});
    let webhook = |name| json!({"name": name, "url": "http://127.0.0.1/unused"});
    let hours = json!({"days": "sat", "from": "10:00", "until": "11:00"});
    let schedule = |name| json!({"name": name, "target": "fleet", "hours": hours, "set": {"game.seconds": 20}});
    fleet.ok::<AddToken>(token("Happy hour"));
    fleet.ok::<AddWebhook>(webhook("Happy hour"));
    fleet.ok::<AddSchedule>(schedule("Happy hour"));
    for refusal in [
        fleet.refused::<AddToken>(token("HAPPY HOUR")),
        fleet.refused::<AddWebhook>(webhook("happyhour")),
        fleet.refused::<AddSchedule>(schedule("happy hour")),
    ] {
        assert!(refusal.starts_with("there is a") && refusal.contains("\"Happy hour\""), "{refusal}");
    }
}

fn a_removed_site_that_comes_back_shows_its_terms(database: Option<String>) {
    let fleet = Fleet::new(database, &[]);
    import(&fleet, "site,rent\nCaf\u{e9},5 USD\n").unwrap();
    fleet.ok::<RemoveSite>(json!({"site": "Cafe\u{301}"}));
    let site = import(&fleet, "site\nCafe\u{301}\n").unwrap().sites.remove(0);
    let changes = Vec::from_iter(site.changes.iter().map(|it| (&*it.old, &*it.new)));
    assert!(changes.contains(&("Café (removed)", "Café")) && changes.contains(&("", "5.00 USD")), "{changes:?}");
}

fn an_id_that_lost_its_zeros_is_refused(database: Option<String>) {
    let fleet = Fleet::new(database, &["007"]);
    import(&fleet, "site\n0042\n").unwrap();
    for (file, original) in [("id\n7\n", "\"007\""), ("id,site\n007,42\n", "\"0042\"")] {
        let refusal = import(&fleet, file).unwrap_err().message;
        assert!(
            refusal.starts_with("row 2") && refusal.contains(original) && refusal.contains("leading zeros"),
            "{refusal}"
        );
    }
    assert_eq!(import(&fleet, "id\n007\n7\n").unwrap().cabinets[1].outcome, Outcome::Added);
}

fn the_answer_has_old_and_new_values_and_every_skipped_row(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    import(&fleet, "id,name,site,commission\na,Bears,Mall,10\n,,Pier,10\n").unwrap();
    set(&mut fleet, "site:Pier", json!({"pricing.price": 50}));
    let done = import(&fleet, "Route 1\nname,id,site,commission\nTotal,a,Pier,12.5\n,Subtotal\n").unwrap();
    let changes = [&done.cabinets[0].changes, &done.sites[0].changes].into_iter().flatten();
    let changes = Vec::from_iter(changes.map(|it| format!("{}: {} to {}", it.field, it.old, it.new)));
    assert_eq!(changes, ["name: Bears to Total", "site: Mall to Pier", "commission: 10.00% to 12.50%"]);
    assert_eq!(json!(done.cabinets[0].settings), json!([{"key": "pricing.price", "from": 100, "to": 50}]));
    assert_eq!((done.cabinets.len(), Vec::from_iter(done.skipped.iter().map(|it| it.row))), (1, vec![1, 4]));
}

fn money_keeps_the_currency_that_it_is_written_in(database: Option<String>) {
    let fleet = Fleet::new(database, &["a"]);
    import(&fleet, "site,rent,currency\nMall,900,GBP\n").unwrap();
    let rent = |cells: &str| {
        let file = format!("site,rent,currency\nMall,{cells}\n");
        let done = fleet.hub.dry_run(&admin(), Import::new(file.as_bytes(), None));
        done.map_or_else(|error| error.message, |mut done| done.sites.remove(0).rent.unwrap_or("none".into()))
    };
    for (cells, expected) in [
        ("\"1,500 USD\"", "1500.00 USD"),
        ("\"NT$12,000\"", "12000.00 TWD"),
        ("2.50E+00", "2.50 GBP"),
        ("$-,USD", "none"),
        ("900,eur", "900.00 EUR"),
        ("1.200,KWD", "1.200 KWD"),
        ("1.200,EUR", "could mark decimals or thousands"),
        ("1500 USD,GBP", "is written with \"USD\", but its currency is GBP"),
        ("$1500", "is written with \"$\", but its currency is GBP"),
    ] {
        assert!(rent(cells).contains(expected), "{cells}: {}", rent(cells));
    }

    import(&fleet, "id,cost,currency\nnew,250,TWD\n").unwrap();
    assert_eq!(import(&fleet, "id,cost,currency\nnew,250,CNY\n").unwrap().cabinets[0].changes[0].new, "250.00 CNY");
    assert_eq!(import(&fleet, "id,cost\nnew,250\n").unwrap().cabinets[0].prize_cost.as_deref(), Some("250.00 CNY"));
    assert!(import(&fleet, "id,cost\na,2 EUR\n").unwrap_err().message.contains("a takes USD"));
    assert_eq!(fleet.ok::<GetStock>(json!({"cabinet": "a"})).cost, None);
}

fn a_first_site_and_a_first_cost_reach_the_past_of_every_cabinet(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a", "b", "c", "d"]);
    for (id, amount) in [("a", 100), ("b", 200), ("c", 400), ("d", 800)] {
        fleet.take(id, amount, "USD", "cash");
    }
    fleet.flush();
    fleet.at_hour(40 * 24);
    let costed = |fleet: &Fleet| fleet.ok::<GetReport>(json!({"from": "2026-12-01"})).totals[0].figures.costed_takings;
    import(&fleet, "id,site,commission,prize,prize cost\na,Mall,10%,,2.50\nb,Mall,10%,,\nc,Pier,,Bear,\n").unwrap();
    assert_eq!(fleet.ok::<GetSite>(json!({"site": "Mall"})).commissions[0].since, "2027-01");
    assert_eq!(fleet.takings(json!({"by": "site"})), json!({"": 800, "Mall": 300, "Pier": 400}));
    assert_eq!(costed(&fleet), 100);
    fleet.ok::<SetPrize>(json!({"name": "Bear", "cost": 300, "currency": "USD"}));
    assert_eq!(costed(&fleet), 500);
    fleet.ok::<AssignPrize>(json!({"name": "Bear", "target": "fleet"}));
    assert_eq!(costed(&fleet), 1500);
}
