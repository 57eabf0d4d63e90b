//! What must hold once the failures have ended. Each cabinet's own ledger is the truth.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use clawfleet_hub::accounting::payments::{GetPayment, PaymentState};
use clawfleet_hub::control::commands::{Command, CommandState, ListCommands};
use clawfleet_hub::control::rollout::ListRollouts;
use clawfleet_hub::management::cabinets::{GetCabinet, Sync};
use clawfleet_hub::registry::findings::ListFindings;
use clawfleet_tests::{Counts, Office, TIMEOUT};
use serde_json::{Value, json};

use crate::orders::{Kind, Order, TOO_MUCH};
use crate::world::{Cabinet, World};

pub fn check(world: &World, orders: &[Order]) {
    let (office, started, seed) = (&world.hubs[0].office, Instant::now(), world.seed);
    // A restored hub has forgotten orders that had not acted, so their senders must ask again. No other may need that.
    for order in orders.iter().filter(|order| order.is_accepted && world.has_forgotten) {
        world.sender.send(order);
    }
    let mut last_cause = String::new();
    let ledgers = loop {
        match settled(world) {
            Ok(ledgers) => break ledgers,
            // A cabinet may pause for a minute before it connects again.
            Err(why) => last_cause = why,
        }
        assert!(started.elapsed() < TIMEOUT * 2, "seed {seed} never settled: {last_cause}");
        std::thread::sleep(Duration::from_millis(250));
    };

    let (client, commands, mut counts) = (office.client(), commands(office), world.failures.clone());
    let findings = client.run(&ListFindings { all: true, ..ListFindings::default() }).unwrap();
    assert_eq!(findings, [], "seed {seed}");
    for (cabinet, entries) in world.cabinets.iter().zip(&ledgers) {
        let mut acts: HashMap<_, Vec<_>> = HashMap::new();
        for entry in entries {
            match (entry["kind"].as_str().unwrap(), entry["id"].as_str()) {
                ("credit", Some(id)) => acts.entry(id).or_default().push(&entry["plays"]),
                ("money", Some(id)) => acts.entry(&id["pay:".len()..]).or_default().push(&entry["amount"]),
                _ => {}
            }
        }
        let (mut credits, mut cashless) = (0, 0);
        for order in orders.iter().filter(|order| order.cabinet == cabinet.id) {
            let (outcome, due) = match order.kind {
                Kind::Credit { plays, is_hasty } => match commands[&order.id].state {
                    CommandState::Done => ("credits done", Some(plays).inspect(|plays| credits += plays)),
                    CommandState::Cancelled if is_hasty => ("credits cancelled", None),
                    _ => panic!("seed {seed}: {:?}", commands[&order.id]),
                },
                Kind::Payment { amount } => match client.run(&GetPayment { id: order.id.clone() }).map(|it| it.state) {
                    Ok(PaymentState::Credited) if order.is_accepted && amount != TOO_MUCH => {
                        ("payments credited", Some(amount).inspect(|amount| cashless += amount))
                    }
                    Ok(PaymentState::RefundDue) if order.is_accepted => ("payments to refund", None),
                    Ok(PaymentState::Refused) if !order.is_accepted || world.has_forgotten => {
                        ("payments refused", None)
                    }
                    Err(_) if !order.is_accepted && world.has_forgotten => ("payments refused", None),
                    state => panic!("seed {seed}: {order:?} is {state:?}"),
                },
            };
            let acted: Vec<_> = acts.remove(order.id.as_str()).into_iter().flatten().map(Value::as_u64).collect();
            assert_eq!(acted, Vec::from_iter(due.map(Some)), "seed {seed}: {order:?} is among the {outcome}");
            add(&mut counts, outcome, 1);
        }
        assert!(acts.is_empty(), "seed {seed}: nobody ordered {acts:?}");
        let totals = &cabinet.site.status()["totals"];
        assert_eq!((&totals["remote_credits"], &totals["cashless"]), (&json!(credits), &json!(cashless)));
        add(&mut counts, "entries", entries.len() as u64);
        add(&mut counts, "faults", entries.iter().filter(|entry| entry["kind"] == "fault").count() as u64);
        add(&mut counts, "coins", totals["cash"].as_u64().unwrap() / 100);
        add(&mut counts, "games", totals["plays"].as_u64().unwrap() + totals["voided_plays"].as_u64().unwrap());
    }
    add(&mut counts, "rollouts", client.run(&ListRollouts::default()).unwrap().len() as u64);
    println!("seed {seed}: settled in {:.0?}: {counts:?}", started.elapsed());
    if started.elapsed() > TIMEOUT / 2 {
        println!("the last thing to settle was: {last_cause}");
    }
    for what in ["coins", "games", "credits done", "faults", "rollouts", "KillBroker", "KillHub", "KillCabinet"] {
        assert!(counts.get(what).is_some_and(|count| *count > 0), "seed {seed} tried no {what}");
    }
}

fn add(counts: &mut Counts, what: &str, count: u64) {
    *counts.entry(what.to_owned()).or_default() += count;
}

fn commands(office: &Office) -> HashMap<String, Command> {
    let commands = office.client().run(&ListCommands { limit: Some(10_000), ..ListCommands::default() }).unwrap();
    commands.into_iter().map(|command| (command.id.clone(), command)).collect()
}

/// Each cabinet's entries, once the hub has the same bytes and the same totals. Otherwise, what differs.
fn settled(world: &World) -> Result<Vec<Vec<Value>>, String> {
    let office = &world.hubs[0].office;
    let ledger = |Cabinet { id, site, .. }: &Cabinet| {
        let status = site.try_status().ok_or(format!("{id} does not answer"))?;
        let detail = office.client().run(&GetCabinet { cabinet: id.clone() }).map_err(|error| error.message)?;
        let held = &detail.cabinet;
        if status["state"] == "aim" {
            site.mock().step("pulse grab 30 20");
        }
        let is_at_rest =
            (status["state"] == "idle" || status["state"] == "fault") && status["health"]["unsent_entries"] == 0;
        if !is_at_rest || !held.online || json!(held.totals) != status["totals"] {
            return Err(format!("{id} says {status}, and the hub {held:?}"));
        }
        let mut faults: Vec<String> = serde_json::from_value(status["faults"].clone()).unwrap();
        let mut shown_faults = held.faults.clone();
        [&mut faults, &mut shown_faults].into_iter().for_each(|names| names.sort());
        let settings =
            site.entries().into_iter().rfind(|entry| entry["kind"] == "settings").unwrap()["settings"].take();
        let reported = detail.reported.as_ref().map(|reported| &reported["settings"]["game"]["seconds"]);
        let own = json!([faults, status["credits"], status["settings_version"], settings["game"]["seconds"]]);
        let shown = json!([
            shown_faults,
            detail.ledger.as_ref().map(|it| it.credits),
            held.settings.reported_version,
            reported
        ]);
        // A restored hub leaves newer settings in force until somebody sends its own.
        let is_in_sync =
            held.settings.sync == Sync::InSync || (world.has_forgotten && held.settings.sync == Sync::Ahead);
        if own != shown || !is_in_sync {
            return Err(format!("{id} has {own}, and the hub shows {shown} and {:?}", held.settings));
        }
        let (export, copy) = (site.cabinetd(&["ledger", "export"]).ok(), office.entries(id));
        if !export.lines().eq(&copy) {
            let first = export.lines().zip(&copy).find(|(own, copy)| own != copy);
            return Err(format!("{id} has {} entries and the hub {}: {first:?}", export.lines().count(), copy.len()));
        }
        Ok(copy.iter().map(|line| serde_json::from_str(line).unwrap()).collect())
    };
    world
        .hubs
        .iter()
        .try_for_each(|hub| hub.office.client().run(&ListFindings::default()).map(drop))
        .map_err(|error| error.message)?;
    let rollouts = office.client().run(&ListRollouts::default()).map_err(|error| error.message)?;
    // A rollout rightly waits for good if every cabinet has a fault, or if a restored hub's backup is out of date.
    let waits =
        |detail: &str| detail.contains("has no fault") || (world.has_forgotten && detail.contains("newer settings"));
    if let Some(open) = rollouts.iter().find(|it| it.state.is_active() && !waits(&it.detail)) {
        return Err(format!("{open:?} is under way"));
    }
    if let Some(open) = commands(office).into_values().find(|command| command.state.is_open()) {
        let cabinet = world.cabinets.iter().find(|cabinet| cabinet.id == open.cabinet).unwrap();
        return Err(format!("{open:?} is open; {:?}", ledger(cabinet).err()));
    }
    world.cabinets.iter().map(ledger).collect()
}
