//! Three weeks of a small route, so that every page has something to show. The games are made up and are named as
//! simulated; but the entries are real, and the hub takes them in and is run as it always is, only on a faster clock.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Result, anyhow};
use clawfleet_hub::accounting::collections::RecordCollection;
use clawfleet_hub::accounting::statements::SetCommission;
use clawfleet_hub::accounting::stock::{EditStock, RecordRefill};
use clawfleet_hub::alerts::{AcknowledgeAlert, ListAlerts};
use clawfleet_hub::control::outbox::Outgoing;
use clawfleet_hub::control::rollout::StartRollout;
use clawfleet_hub::control::settings::ChangeSettings;
use clawfleet_hub::management::cabinets::EditCabinet;
use clawfleet_hub::management::fleet::GetFleet;
use clawfleet_hub::management::sites::AddSite;
use clawfleet_hub::registry::calendar;
use clawfleet_hub::registry::opening::SetOpeningHours;
use clawfleet_hub::sync::engine::{Engine, HubMode, ParsedMessages, RawMessage};
use clawfleet_hub::time::{DAY_MS, HOUR_MS, MINUTE_MS};
use clawfleet_hub::{Actor, Hub, Operation, Options, Role};
use clawfleet_plugin::hardware::Input;
use clawfleet_protocol::event::{Event, MoneyClass};
use clawfleet_protocol::topic::{Channel, Name};
use clawfleet_protocol::trouble::Trouble;
use serde_json::{Value, json};

use super::route::{AUTHOR, CABINETS, Route, VENUES, Venue};
use super::simulated_cabinet::SimulatedCabinet;

const DAYS: i64 = 21;

struct HistoryBuilder {
    route: Route,
    hub: Hub,
    engine: Engine,
    clock: Arc<AtomicI64>,
}

/// Writes the history into a new hub's folder, and closes that hub.
pub fn write(data: &Path, fleet: &Name) -> Result<Route> {
    let end_ms = jiff::Timestamp::now().as_millisecond() - MINUTE_MS;
    let clock = Arc::new(AtomicI64::new(end_ms - DAYS * DAY_MS));
    let (hands, start_ms) = (clock.clone(), clock.load(Relaxed));
    let options = Options { clock: Arc::new(move || hands.load(Relaxed)), ..Options::new(data, fleet.clone()) };
    let hub = crate::hub::open(options)?;
    let route = Route { fleet: fleet.clone(), simulated_cabinets: Vec::new(), turn_ms: start_ms };
    let mut past = HistoryBuilder { route, engine: Engine::new(hub.clone(), HubMode::Leading), hub, clock };
    past.install()?;
    // Only the days on which something happens besides games are stopped at.
    for day in [4, 6, 9, 10, 13, 15, 18, 20] {
        past.pass_until(start_ms + day * DAY_MS)?;
        past.apply_event(day)?;
        past.exchange()?;
    }
    past.pass_until(end_ms - 2 * HOUR_MS)?;
    past.jam(3)?;
    past.pass_until(end_ms)?;
    Ok(past.route)
}

impl HistoryBuilder {
    fn ask<O: Operation>(&self, fields: Value) -> Result<O::Output> {
        let by = Actor { name: AUTHOR.to_owned(), role: Role::Admin, sites: None, owner: None };
        Ok(self.hub.run(&by, serde_json::from_value::<O>(fields)?)?)
    }

    fn simulated_cabinet(&mut self, place: usize) -> &mut SimulatedCabinet {
        &mut self.route.simulated_cabinets[place].0
    }

    fn install(&mut self) -> Result<()> {
        let key = self.ask::<GetFleet>(json!({}))?.public_key.parse().map_err(|why: String| anyhow!(why))?;
        let mut zones = Vec::new();
        for Venue { name, zone, open: (from, until), basis_points, .. } in VENUES {
            zones.push(calendar::time_zone(&self.ask::<AddSite>(json!({"name": name, "time_zone": zone}))?.time_zone)?);
            let hours = json!({"days": "mon-sun", "from": format!("{from:02}:00"), "until": format!("{until:02}:00")});
            self.ask::<SetOpeningHours>(json!({"site": name, "hours": [hours]}))?;
            self.ask::<SetCommission>(json!({"site": name, "basis_points": basis_points}))?;
        }
        for (id, venue, ..) in CABINETS {
            let pricing = json!({"currency": VENUES[venue].currency, "price": VENUES[venue].price});
            let settings = json!({"pricing": pricing, "payout": {"policy": "feedback", "games": 10, "wins": 1}});
            let mut simulated_cabinet =
                SimulatedCabinet::new(self.route.fleet.clone(), id, key, self.route.turn_ms, &settings)?;
            simulated_cabinet.announce();
            self.route.simulated_cabinets.push((simulated_cabinet, zones[venue].clone()));
        }
        self.exchange()?;
        for (place, (cabinet, venue, prize, players)) in CABINETS.into_iter().enumerate() {
            let (Venue { name: site, price, .. }, name) = (&VENUES[venue], format!("{prize} (simulated)"));
            self.ask::<EditCabinet>(
                json!({"cabinet": cabinet, "name": name, "site": site, "add_tags": ["simulated"]}),
            )?;
            // The second has too small a box, and the last too few prizes.
            let box_capacity = price * if place == 1 { 60 } else { 400 };
            let cost = price * (25 + 2 * place as u64) / 10;
            self.ask::<EditStock>(
                json!({"cabinet": cabinet, "prize": prize, "cost": cost, "box_capacity": box_capacity}),
            )?;
            self.ask::<RecordRefill>(json!({"cabinet": cabinet, "added": if place == 5 { 18 } else { players * 9 }}))?;
        }
        Ok(())
    }

    fn apply_event(&mut self, day: i64) -> Result<()> {
        match day {
            4 => {
                let (target, set) = ("sim-bowling-1", json!({"pricing.price": 150}));
                self.ask::<ChangeSettings>(json!({"target": target, "set": set, "note": "simulated: a dearer prize"}))?;
            }
            6 | 13 | 18 => (0..CABINETS.len())
                .filter(|place| day < 18 || place % 2 == 0)
                .try_for_each(|it| self.collect(it, day))?,
            9 => self.jam(0)?,
            10 => {
                for alert in self.ask::<ListAlerts>(json!({"kind": "fault"}))? {
                    self.ask::<AcknowledgeAlert>(json!({"number": alert.number}))?;
                }
                self.simulated_cabinet(0)
                    .write(&Event::Cleared { name: Trouble::MotorXTimeout, author: AUTHOR.to_owned() })?;
            }
            15 => {
                let set = json!({"payout": {"policy": "feedback", "games": 8, "wins": 1}});
                let (note, guards) = ("simulated: better odds", json!({"waves": "1", "soak_s": 60}));
                let target = format!("site:{}", VENUES[0].name);
                self.ask::<StartRollout>(json!({"target": target, "set": set, "note": note, "guards": guards}))?;
                (0..6).try_for_each(|_| self.pass_until(self.clock.load(Relaxed) + 2 * MINUTE_MS))?;
            }
            _ => {
                // One that waits for its count.
                self.simulated_cabinet(4).pay(Input::Coin1, MoneyClass::Cash, 1)?;
                self.mark_collection(4)?;
            }
        }
        Ok(())
    }

    fn jam(&mut self, place: usize) -> Result<()> {
        let detail = "ran 8 s without reaching limit_right".to_owned();
        self.simulated_cabinet(place).write(&Event::Fault { name: Trouble::MotorXTimeout, detail })?;
        self.exchange()?;
        self.pass_until(self.clock.load(Relaxed) + 10_000)
    }

    /// Returns what was in the box.
    fn mark_collection(&mut self, place: usize) -> Result<u64> {
        let simulated_cabinet = self.simulated_cabinet(place);
        let (currency, totals) =
            (simulated_cabinet.books.settings().pricing.currency, simulated_cabinet.books.since_collection());
        simulated_cabinet.write(&Event::Collection { author: AUTHOR.to_owned(), currency, totals })?;
        Ok((totals.cash + totals.test).0)
    }

    fn collect(&mut self, place: usize, day: i64) -> Result<()> {
        let (cabinet, venue, ..) = CABINETS[place];
        if place == 2 {
            self.simulated_cabinet(place).pay(Input::Coin1, MoneyClass::Test, 1)?;
        }
        let short = if (place, day) == (3, 13) { 5 * VENUES[venue].price } else { 0 };
        let counted = self.mark_collection(place)?.saturating_sub(short);
        self.deliver_messages()?;
        self.ask::<RecordCollection>(json!({"cabinet": cabinet, "counted": counted, "note": "simulated"}))?;
        if day == 13 && place < 4 {
            self.ask::<RecordRefill>(json!({"cabinet": cabinet, "added": 20, "note": "simulated"}))?;
        }
        Ok(())
    }

    fn pass_until(&mut self, time_ms: i64) -> Result<()> {
        self.clock.store(time_ms, Relaxed);
        self.route.play_until(time_ms)?;
        // A heartbeat, without which the hub would give them up.
        self.route.simulated_cabinets.iter_mut().for_each(|(simulated_cabinet, _)| simulated_cabinet.announce());
        self.exchange()
    }

    fn exchange(&mut self) -> Result<()> {
        self.deliver_messages()?;
        let round = self.engine.run_duties(true);
        if let Some((_, error)) = round.failures.into_iter().next() {
            return Err(error.into());
        }
        self.deliver(round.outgoing)?;
        self.deliver_messages()
    }

    fn deliver_messages(&mut self) -> Result<()> {
        for _ in 0..100 {
            let message = |(channel, payload): (Channel, String)| RawMessage::new(channel, payload.as_bytes(), false);
            let received = self.route.simulated_cabinets.iter_mut().map(|(simulated_cabinet, _)| {
                (
                    simulated_cabinet.id.clone(),
                    simulated_cabinet.take_messages().into_iter().map(message).collect::<Vec<_>>(),
                )
            });
            let parsed: Vec<_> =
                received.filter(|(_, messages)| !messages.is_empty()).map(ParsedMessages::read).collect();
            if parsed.is_empty() {
                return Ok(());
            }
            let outgoing = self.engine.store_messages(&parsed)?;
            self.deliver(outgoing)?;
        }
        Err(anyhow!("the hub does not take the simulated history"))
    }

    fn deliver(&mut self, outgoing: Vec<Outgoing>) -> Result<()> {
        outgoing.into_iter().try_for_each(|one| match one {
            Outgoing::Publish { cabinet, channel, payload } => {
                self.route.receive(&cabinet, channel, payload.as_bytes())
            }
            Outgoing::AskAgain(_) => Ok(()),
        })
    }
}
