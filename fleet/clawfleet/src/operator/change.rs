//! `set`, `unset`, `push`, `adopt` and `revert`: changing settings at once, and waiting until cabinets run them.

use std::time::Duration;

use anyhow::{Result, bail};
use clawfleet_hub::control::settings::{
    AdoptSettings, ChangeDetail, ChangeSettings, Changed, DeliveryGroup, DeliveryState, Drift, GetChange, HeldBack,
    ListChanges, Plan, Progress, PushSettings, RevertChange,
};
use clawfleet_hub::registry::target::Target;
use clawfleet_hub::text::counted;
use clawfleet_protocol::settings::Settings;
use serde::Serialize;
use serde_json::Value;

use super::output::{note, say};
use super::{Session, words};

pub const TARGET: &str = "A cabinet's id, site:NAME, tag:NAME or fleet";
pub const ASSIGNMENTS: &str = "Values are TOML or bare words, and amounts are minor units: pricing.price=150";

#[derive(Debug, clap::Args)]
pub struct Waiting {
    /// Exit 0 only once the cabinet has reported the change; of a group, every cabinet that is online
    #[arg(long)]
    wait: bool,
    /// How long to wait, as 90s or 10m
    #[arg(long, requires = "wait", default_value = "60s", value_name = "TIME", value_parser = words::seconds)]
    timeout: u32,
}

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  clawfleet set mall-07 pricing.price=200 --wait
  clawfleet set site:Mall payout.policy=feedback payout.games=10 payout.wins=1 --dry-run
  clawfleet set fleet 'pricing.bundles=[{pay=500,plays=6}]' locked.pricing=true")]
pub struct Set {
    #[arg(help = TARGET)]
    target: Target,
    #[arg(required = true, value_name = "KEY=VALUE", value_parser = words::assignment, help = ASSIGNMENTS)]
    set: Vec<(String, Value)>,
    /// Why, for the history
    #[arg(long)]
    note: Option<String>,
    #[command(flatten)]
    waiting: Waiting,
}

pub fn set(Set { target, set, note, waiting }: Set, session: &Session) -> Result<()> {
    let change = ChangeSettings { target, set: words::by_key(set)?, unset: Vec::new(), note: note.unwrap_or_default() };
    deliver(session.change(&change)?, &waiting, session)
}

#[derive(Debug, clap::Args)]
pub struct Unset {
    #[arg(help = TARGET)]
    target: Target,
    /// Keys, or groups such as `grip`
    #[arg(required = true, value_name = "KEY")]
    unset: Vec<String>,
    /// Why, for the history
    #[arg(long)]
    note: Option<String>,
    #[command(flatten)]
    waiting: Waiting,
}

pub fn unset(Unset { target, unset, note, waiting }: Unset, session: &Session) -> Result<()> {
    let change = ChangeSettings { target, set: Default::default(), unset, note: note.unwrap_or_default() };
    deliver(session.change(&change)?, &waiting, session)
}

#[derive(Debug, clap::Args)]
pub struct Push {
    #[arg(help = TARGET)]
    target: Target,
    #[command(flatten)]
    waiting: Waiting,
}

pub fn push(Push { target, waiting }: Push, session: &Session) -> Result<()> {
    deliver(session.change(&PushSettings { target })?, &waiting, session)
}

#[derive(Debug, clap::Args)]
pub struct Adopt {
    #[arg(help = TARGET)]
    target: Target,
    #[command(flatten)]
    waiting: Waiting,
}

pub fn adopt(Adopt { target, waiting }: Adopt, session: &Session) -> Result<()> {
    deliver(session.change(&AdoptSettings { target })?, &waiting, session)
}

#[derive(Debug, clap::Args)]
pub struct Revert {
    /// Its number in `clawfleet history`
    change: i64,
    /// Why, for the history
    #[arg(long)]
    note: Option<String>,
    #[command(flatten)]
    waiting: Waiting,
}

pub fn revert(Revert { change, note, waiting }: Revert, session: &Session) -> Result<()> {
    deliver(session.change(&RevertChange { number: change, note: note.unwrap_or_default() })?, &waiting, session)
}

/// What changes for whom.
pub fn print_plan(plan: &Plan) -> Result<()> {
    for group in &plan.groups {
        say(format!("For {}", those(&group.cabinets)))?;
        let lines = words::differences(&group.differences, group.currency.as_slice());
        lines.iter().try_for_each(|line| say(format!("  {line}")))?;
        for (key, value) in &group.results.0 {
            say(format!("  {key} is then the cabinet's own {}", words::value(key, value, group.currency.as_slice())))?;
        }
        if group.differences.iter().any(|difference| difference.key == "pricing.currency") {
            say("  nothing is converted: every other amount keeps its number of minor units")?;
        }
        if lines.is_empty() {
            say("  a new version, with the values that run now")?;
        }
    }
    let unchanged = plan.unchanged_for_other_reasons();
    if !unchanged.is_empty() {
        say(format!("No change for {}", those(&unchanged)))?;
        say("  the values are the same")?;
    } else if plan.groups.is_empty() && plan.unchanged.is_empty() {
        say("No cabinet is affected yet.")?;
    }
    for HeldBack { keys, cabinets } in &plan.held_back {
        say(format!("Held back from {}", those(cabinets)))?;
        say(format!("  {}: not in the version that runs there, and sent after an upgrade", keys.join(", ")))?;
    }
    if !plan.board_priced.is_empty() {
        say(format!("Warning for {}", those(&plan.board_priced)))?;
        say("  in monitor mode the price does not reach the original board; set it there too")?;
    }
    for group in &plan.exceptions {
        let is_partial =
            plan.groups.iter().any(|changed| changed.cabinets.iter().any(|id| group.cabinets.contains(id)));
        say(format!("{} for {}", if is_partial { "Not all of it holds" } else { "No change" }, members(group)))?;
        say(format!("  {}", group.reason))?;
    }
    for Drift { cabinet, values, currency } in &plan.lost {
        say(format!(
            "Warning for {cabinet}: this ends what was set in its menu, and `revert` does not bring that back"
        ))?;
        for (key, value) in &values.0 {
            say(format!("  {key} = {}", words::value(key, value, currency.as_slice())))?;
        }
    }
    if !plan.lost.is_empty() {
        say("  to keep such values, run `clawfleet adopt` before a change; --dry-run shows them")?;
    }
    warn_of_unwinnable(&plan.unwinnable)
}

fn members(DeliveryGroup { count, cabinets, .. }: &DeliveryGroup) -> String {
    format!("{}: {}", counted(*count, "cabinet"), words::some_of(cabinets))
}

/// A line for each group of cabinets that does not run some values.
pub fn exceptions(groups: &[DeliveryGroup]) -> Vec<String> {
    let line = |group: &DeliveryGroup| match group.state {
        DeliveryState::Confirmed => None,
        DeliveryState::Refused => Some(format!("refused by {} ({})", members(group), group.reason)),
        DeliveryState::Overridden => Some(format!("overridden on {} ({})", members(group), group.reason)),
        DeliveryState::Waiting => Some(format!("waiting for {}", members(group))),
        DeliveryState::Offline => Some(format!("offline, {}", members(group))),
    };
    groups.iter().filter_map(line).collect()
}

pub fn warn_of_unwinnable(cabinets: &[String]) -> Result<()> {
    if !cabinets.is_empty() {
        say(format!("Warning for {}", those(cabinets)))?;
        say(format!("  {}", Settings::UNWINNABLE))?;
    }
    Ok(())
}

fn those(cabinets: &[String]) -> String {
    format!("{}: {}", counted(cabinets.len() as u64, "cabinet"), words::some_of(cabinets))
}

#[derive(Serialize)]
struct Delivered {
    #[serde(flatten)]
    changed: Changed,
    #[serde(skip_serializing_if = "Option::is_none")]
    progress: Option<Progress>,
}

fn deliver(changed: Changed, waiting: &Waiting, session: &Session) -> Result<()> {
    let number = changed.change;
    if !session.is_json {
        print_plan(&changed.plan)?;
        if !session.is_dry {
            say(format!("Saved as change {number}."))?;
        }
    }
    if !waiting.wait || session.is_dry {
        return session.show(&Delivered { changed, progress: None }, |_| Ok(()));
    }
    // A group's cabinets may be switched off for the night, but one that was asked for by name is waited for.
    let missing = |ChangeDetail { change, progress, .. }: &ChangeDetail| {
        progress.waiting + if matches!(change.target.parse(), Ok(Target::Cabinet(_))) { progress.offline } else { 0 }
    };
    let timeout = Duration::from_secs(waiting.timeout.into());
    let detail = session.follow(&GetChange { number }, timeout, |now| now.progress.refused > 0 || missing(now) == 0)?;
    let progress = &detail.progress;
    session.show(&Delivered { changed, progress: Some(progress.clone()) }, |_| {
        say(tally(progress))?;
        exceptions(&progress.groups).iter().try_for_each(|line| say(format!("  {line}")))
    })?;
    if let Some((first, others)) = progress.refusals.split_first() {
        others.iter().for_each(|other| note(format!("{} refused it: {}", other.cabinet, other.reason)));
        bail!("{} refused it: {}\n{}", first.cabinet, first.reason, describe_after_refusal(number, session));
    }
    if missing(&detail) > 0 {
        let (cabinets, timeout) = (counted(missing(&detail), "cabinet"), waiting.timeout);
        bail!(
            "after {timeout} s, {cabinets} had not reported change {number}; it stands, and the hub goes on sending it"
        );
    }
    Ok(())
}

pub fn tally(Progress { confirmed, waiting, offline, refused, overridden, held_back, .. }: &Progress) -> String {
    let others = [
        (refused, "refused"),
        (overridden, "with another value"),
        (waiting, "yet to answer"),
        (offline, "offline, to catch up on connecting"),
    ];
    let others = others.iter().filter(|(count, _)| **count > 0).map(|(count, what)| format!("; {count} {what}"));
    let all = counted(confirmed + waiting + offline + refused + overridden, "cabinet");
    let held_back = held_back.iter().map(|HeldBack { keys, cabinets }| {
        format!(" Held back from {}: {}.", words::some_of(cabinets), keys.join(", "))
    });
    format!("Confirmed by {confirmed} of {all}{}.{}", others.collect::<String>(), held_back.collect::<String>())
}

/// The hub takes back a change to one cabinet as it records the refusal. Any other stays.
fn describe_after_refusal(number: i64, session: &Session) -> String {
    let changes = session.get(&ListChanges::default()).unwrap_or_default();
    match changes.iter().find(|change| change.reverts == Some(number)) {
        Some(revert) => format!("The hub has taken it back, as change {}.", revert.number),
        None => format!("A cabinet that refuses takes no later change until this is mended: clawfleet revert {number}"),
    }
}
