//! `settings` and `history`: what is set, where each value comes from, and who changed it.

use std::collections::BTreeMap;

use anyhow::Result;
use clawfleet_hub::control::settings::{Change, GetChange, GetSettings, ListChanges, Sourced};
use clawfleet_hub::management::cabinets::{CabinetDetail, GetCabinet, SettingsState};
use clawfleet_hub::registry::target::Target;
use clawfleet_protocol::message::Reported;
use clawfleet_protocol::mode::Mode;
use clawfleet_protocol::money::Currency;
use clawfleet_protocol::settings::{Settings, keys};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::output::{Table, say};
use super::{Page, Session, change, overview, words};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A cabinet's id, site:NAME or fleet
    #[arg(default_value = "fleet")]
    target: Target,
    /// For a cabinet, also the keys that are at their defaults
    #[arg(long)]
    all: bool,
}

/// What one cabinet should run, against what it runs.
#[derive(Serialize)]
struct Comparison {
    #[serde(flatten)]
    state: SettingsState,
    keys: BTreeMap<String, Row>,
}

#[derive(Default, Serialize)]
struct Row {
    /// Absent where the office leaves it to the cabinet.
    desired: Option<Value>,
    /// The layer that `desired` comes from, or else `reported`.
    from: String,
    reported: Option<Value>,
    drift: bool,
}

pub fn show(Args { target, all }: Args, session: &Session) -> Result<()> {
    let layers = session.get(&GetSettings { target: target.clone() })?;
    let Target::Cabinet(id) = &target else {
        return session.show(&layers, |layers| {
            let (currencies, mut table) = (session.currencies(&target), Table::new(&["key", "value", "from"]));
            for (key, Sourced { value, from }) in layers {
                table.row(&[key, &words::value(key, value, &currencies), from]);
            }
            table.print_or("The office sets nothing here, so each cabinet's own config decides.")
        });
    };
    let detail = session.get(&GetCabinet { cabinet: id.to_string() })?;
    let running = detail.cabinet.currency;
    let wanted = detail.desired.0.get("pricing.currency").and_then(|code| Currency::deserialize(code).ok()).or(running);
    session.show(&compare(detail, &layers, all), |Comparison { state, keys }| {
        say(format!("{id} {}.", overview::sync(state)))?;
        let mut table = Table::new(&["key", "desired", "from", "reported", ""]);
        for (key, Row { desired, from, reported, drift }) in keys {
            let shown = |value: &Option<Value>, currency: Option<Currency>| {
                value.as_ref().map(|value| words::value(key, value, currency.as_slice())).unwrap_or_default()
            };
            table.row(&[
                key,
                &shown(desired, wanted),
                from,
                &shown(reported, running),
                &if *drift { "DRIFT" } else { "" },
            ]);
        }
        table.print_or("The office sets nothing for it, and it has reported nothing but defaults.")
    })
}

fn compare(detail: CabinetDetail, layers: &BTreeMap<String, Sourced>, all: bool) -> Comparison {
    let upgrade = Vec::from_iter(super::cabinets::awaiting_upgrade(&detail.cabinet).into_iter().map(str::to_owned));
    let (state, mut rows) = (detail.cabinet.settings, BTreeMap::<String, Row>::new());
    for (key, value) in detail.desired.0 {
        let layer = layers.get(&key).filter(|layer| layer.value == value);
        let from = layer.map_or_else(|| "a schedule or a rollout".to_owned(), |layer| layer.from.to_string());
        rows.insert(key, Row { desired: Some(value), from, ..Row::default() });
    }
    for key in &state.held_back {
        let from = if upgrade.contains(key) { "held back until an upgrade" } else { "no effect in monitor mode" };
        let (desired, from) = (layers.get(key).map(|layer| layer.value.clone()), from.to_owned());
        rows.insert(key.clone(), Row { desired, from, ..Row::default() });
    }
    let Some(reported) = detail.reported.and_then(|message| Reported::deserialize(message).ok()) else {
        return Comparison { state, keys: rows };
    };
    let defaults = Settings::default();
    let is_used = |key: &str| reported.mode == Mode::Controller || reported.mode.uses_setting(key);
    for key in keys().iter().filter(|key| !state.held_back.contains(&key.name) && is_used(&key.name)) {
        let (value, drift) = (reported.settings.get(&key.name), state.drift.contains_key(&key.name));
        let from = match () {
            () if drift => "its menu",
            () if reported.calibration.keys().any(|own| own.name == key.name) => "its calibration",
            () if value != defaults.get(&key.name) => "its config",
            () if all || rows.contains_key(&key.name) => "default",
            () => continue,
        };
        let row = rows.entry(key.name.clone()).or_insert_with(|| Row { from: from.to_owned(), ..Row::default() });
        (row.reported, row.drift) = (value, drift);
    }
    if let Some(plugin) = reported.plugin {
        let key = format!("plugin.{}", reported.settings.payout.policy);
        rows.entry(key).and_modify(|row| row.reported = Some(json!({"hash": plugin.hash})));
    }
    Comparison { state, keys: rows }
}

#[derive(Debug, clap::Args)]
pub struct History {
    /// Only what bears on this cabinet's id, site:NAME or fleet
    target: Option<Target>,
    /// One change, and which cabinets run it
    #[arg(long, value_name = "NUMBER", conflicts_with = "target")]
    change: Option<i64>,
    #[command(flatten)]
    page: Page,
}

pub fn history(History { target, change, page }: History, session: &Session) -> Result<()> {
    if let Some(number) = change {
        return session.show(&session.get(&GetChange { number })?, |detail| {
            print_changes(std::slice::from_ref(&detail.change), session)?;
            say(change::tally(&detail.progress))?;
            detail
                .progress
                .refusals
                .iter()
                .try_for_each(|one| say(format!("{} refused it: {}", one.cabinet, one.reason)))
        });
    }
    let changes = session.get(&ListChanges { target, before: page.before, limit: Some(page.limit) })?;
    session.show(&changes, |changes| print_changes(changes, session))?;
    page.point_on(changes.iter().map(|change| change.number));
    Ok(())
}

fn print_changes(changes: &[Change], session: &Session) -> Result<()> {
    let mut known = BTreeMap::new();
    let mut table = Table::new(&[">change", "time", "author", "target", "what"]);
    for Change { number, time_ms, author, target, note, differences, groups, reverted_by, .. } in changes {
        let currencies = known.entry(target).or_insert_with(|| session.currencies(target));
        let mut lines = if groups.is_empty() { words::differences(differences, currencies) } else { Vec::new() };
        for group in groups {
            let for_those = |line| format!("{line} for {}", words::some_of(&group.cabinets));
            lines.extend(words::differences(&group.differences, currencies).into_iter().map(for_those));
        }
        lines.extend(reverted_by.map(|number| format!("(reverted by change {number})")));
        lines.extend((!note.is_empty()).then(|| format!("({note})")));
        table.rows(&[number, &words::time(*time_ms), author, target], &lines);
    }
    table.print_or("Nothing has been changed.")
}
