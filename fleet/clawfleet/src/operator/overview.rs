//! `status`, `show` and `preferences`: how the fleet stands, and one cabinet.

use anyhow::Result;
use clawfleet_hub::accounting::ownership::Ownership;
use clawfleet_hub::accounting::payments::{ListPayments, PaymentState};
use clawfleet_hub::control::commands::{CommandState, ListCommands};
use clawfleet_hub::control::rollout::ListRollouts;
use clawfleet_hub::management::cabinets::{Cabinet, CabinetDetail, GetCabinet, SettingsState, Sync};
use clawfleet_hub::management::fleet::{EditFleet, Fleet, GetFleet};
use clawfleet_hub::registry::cabinets::CabinetMode;
use clawfleet_hub::registry::preferences::Preferences;
use clawfleet_hub::request::operation::MAX_PAGE;
use clawfleet_hub::text::counted;
use clawfleet_protocol::message::Telemetry;
use clawfleet_protocol::money::Amount;
use clawfleet_protocol::settings::Settings;
use clawfleet_protocol::trouble::Trouble;

use super::cabinets::{self, Filter, One};
use super::output::Table;
use super::{Session, rollout, words};

#[derive(Debug, clap::Args)]
pub struct Status {
    /// One cabinet, as `show` has it
    cabinet: Option<String>,
}

pub fn status(Status { cabinet }: Status, session: &Session) -> Result<()> {
    match cabinet {
        Some(cabinet) => show(One { cabinet }, session),
        None => session.show(&session.get(&GetFleet {})?, |fleet| print_fleet(fleet, session)),
    }
}

fn print_fleet(fleet: &Fleet, session: &Session) -> Result<()> {
    // A hub of release 0.1.0 has no retired cabinets, and refuses to be asked for them.
    let all = if fleet.software == "0.1.0" { Filter::default() } else { Filter::with_retired() }.fetch(session)?;
    let broker = if fleet.broker_connected { "connected" } else { "NOT CONNECTED, so all below may be out of date" };
    let sites = fleet.sites.as_ref().map(|sites| format!(" at {}", sites.join(", "))).unwrap_or_default();
    let sites = fleet.owner.as_ref().map_or(sites, |owner| format!(" for {owner}"));
    let mut table = Table::default();
    table.row(&[&"fleet", &format!("{}, on hub {}", fleet.name, fleet.software)]);
    table.row(&[&"broker", &broker]);
    if let Some(problem) = &fleet.storage_problem {
        table.row(&[&"database", &format!("CANNOT STORE ANYTHING, so all below is out of date: {problem}")]);
    }
    table.row(&[&"you", &format!("{}, as {}{sites}", fleet.author, fleet.role)]);
    table.row(&[
        &"cabinets",
        &format!(
            "{} of {} online",
            fleet.online,
            all.iter().filter(|it| !it.revoked && it.mode != CabinetMode::HandRead).count()
        ),
    ]);
    table.row(&[&"all time", &cabinets::sums(&all)]);
    let mut name = |label: &str, is_one: fn(&Cabinet) -> bool| {
        let ids: Vec<_> = all.iter().filter(|one| !one.revoked && is_one(one)).map(|one| one.id.to_string()).collect();
        if !ids.is_empty() {
            table.row(&[&label, &words::some_of(&ids)]);
        }
    };
    name("offline", |cabinet| !cabinet.online && cabinet.mode != CabinetMode::HandRead);
    name("read by hand", |cabinet| cabinet.mode == CabinetMode::HandRead);
    name("in trouble", cabinets::is_in_trouble);

    let limit = Some(MAX_PAGE);
    let held = session.get(&ListCommands { state: Some(CommandState::Held), limit, ..Default::default() })?.len();
    if held > 0 {
        table.row(&[&"held", &format!("{}: clawfleet commands --state held", counted(held as u64, "command"))]);
    }
    let due = session.get(&ListPayments { state: Some(PaymentState::RefundDue), limit, ..Default::default() })?.len();
    if due > 0 {
        table.row(&[
            &"to refund",
            &format!("{}: clawfleet payments --state refund-due", counted(due as u64, "payment")),
        ]);
    }
    let rollouts = if fleet.owner.is_some() {
        Vec::new()
    } else {
        session.get(&ListRollouts { before: None, limit: Some(100) })?
    };
    for active in rollouts.iter().filter(|rollout| rollout.state.is_active()) {
        table.row(&[&format!("rollout {}", active.number), &rollout::status_line(active)]);
    }
    table.print()
}

/// Whether it runs what the office wants, as a phrase.
pub fn sync(SettingsState { sync, desired_version, reported_version, refusal, drift, .. }: &SettingsState) -> String {
    let rest = match sync {
        Sync::InSync => "as the office wants".to_owned(),
        Sync::Pending if desired_version == reported_version => return "has not reported its settings".to_owned(),
        Sync::Pending => format!("and has yet to report {desired_version}"),
        Sync::Refused => format!("and REFUSED {desired_version}: {}", refusal.as_deref().unwrap_or_default()),
        Sync::Drifted => {
            format!("with {} changed at the cabinet", words::some_of(&Vec::from_iter(drift.keys().cloned())))
        }
        Sync::Ahead => "which this hub did not issue; `clawfleet push` sends the office's".to_owned(),
    };
    format!("runs version {reported_version}, {rest}")
}

pub fn show(One { cabinet }: One, session: &Session) -> Result<()> {
    session.show(&session.get(&GetCabinet { cabinet })?, print_cabinet)
}

fn print_cabinet(detail: &CabinetDetail) -> Result<()> {
    let CabinetDetail { cabinet, telemetry, ledger, open_findings, .. } = detail;
    let telemetry = telemetry.as_ref().and_then(Telemetry::known_part);
    let mut table = Table::default();
    let mut row = |label: &str, text: &str| {
        if !text.is_empty() {
            table.row(&[&label, &text]);
        }
    };
    row("cabinet", cabinet.id.as_str());
    row("name", &cabinet.name);
    row("site", cabinet.site.as_deref().unwrap_or_default());
    row("owner", cabinet.owner.as_deref().unwrap_or_default());
    for Ownership { from_ms, owner, rent, currency } in &detail.ownerships {
        let rent =
            currency.map(|currency| format!(", for {} a month", currency.format(Amount(*rent)))).unwrap_or_default();
        row("", &format!("from {}: {}{rent}", words::time(*from_ms), owner.as_deref().unwrap_or("no owner")));
    }
    row("tags", &cabinet.tags.join(", "));
    let (state, since) = (cabinets::state(cabinet), words::time(cabinet.since_ms));
    row("state", &format!("{state}{} since {since}", if cabinet.online { "; online" } else { "" }));
    for name in cabinet.faults.iter().chain(&cabinet.alerts) {
        let detail = detail.trouble_detail(name);
        row("", &name.parse().map_or_else(|_| name.clone(), |trouble: Trouble| trouble.explain(detail)));
    }
    for finding in open_findings {
        row("", &format!("finding {}, {}: {}", finding.number, finding.kind.name(), finding.detail));
    }
    if cabinet.mode == CabinetMode::Monitor {
        row(
            "game",
            &format!("{}; in monitor mode, the original board decides odds and grip", cabinets::price(cabinet)),
        );
    } else if cabinet.price.is_some() {
        row("game", &format!("{}, policy {}", cabinets::price(cabinet), cabinet.policy));
    }
    if cabinet.mode != CabinetMode::HandRead {
        row("settings", &sync(&cabinet.settings));
    }
    let held_back = cabinets::awaiting_upgrade(cabinet);
    if !held_back.is_empty() {
        row("", &format!("held back until it is upgraded: {}", held_back.join(", ")));
    }
    if cabinet.settings.unwinnable {
        row("", &format!("warning: {}", Settings::UNWINNABLE));
    }
    if let Some(status) = ledger {
        let money = |amount| status.currency.format(amount);
        row("credits", &status.credits.to_string());
        if !status.guarantee_at.is_zero() {
            row("guarantee", &format!("{} paid of {}", money(status.guarantee_paid), money(status.guarantee_at)));
        }
    }
    let totals = cabinet.totals;
    row("takings", &words::takings(&cabinet.takings));
    let (plays, strong, free) = (totals.plays, totals.strong_plays, totals.free_plays);
    match cabinet.mode {
        CabinetMode::Controller => row("games", &format!("{plays}, of which {strong} strong and {free} not charged")),
        CabinetMode::Monitor => row("games", &plays.to_string()),
        CabinetMode::HandRead => row("games", "its meters do not count them"),
    }
    if totals.derived_plays > 0 {
        row("", &format!("{} derived from the money and the price", totals.derived_plays));
    }
    row("prizes", &totals.prizes.to_string());
    row("given", &counted(totals.remote_credits, "game"));
    row("ledger", &format!("the hub holds {} of its entries", cabinet.entries));
    row("software", &cabinet.software);
    cabinet.release.iter().for_each(|label| row("release", label.as_str()));
    if let Some(Telemetry { health, .. }) = &telemetry {
        let figures = [
            health.disk_free_mib.map(|free| format!(", {free} MiB free")),
            health.temperature_c.map(|degrees| format!(", {degrees} °C")),
            health.under_voltage.map(|is_low| format!(", supply {}", if is_low { "too low" } else { "good" })),
            health.signal_percent.map(|percent| format!(", signal {percent}%")),
        ];
        let figures: String = figures.into_iter().flatten().collect();
        let clock = if health.clock_synced { "synced" } else { "not synced" };
        row("health", &format!("clock {clock}{figures}, {} refused", counted(health.refused_messages, "message")));
    }
    table.print()
}

#[derive(Debug, clap::Args)]
pub struct Choices {
    /// For cabinets that have no site, and for new sites, such as Asia/Taipei
    #[arg(long, value_name = "ZONE")]
    time_zone: Option<String>,
    /// The most games that a technician may give at once
    #[arg(long, value_name = "GAMES")]
    goodwill_plays: Option<u32>,
    /// The most that one technician may give in 24 hours
    #[arg(long, value_name = "GAMES")]
    goodwill_plays_a_day: Option<u32>,
    /// The address at which players' phones reach the hub, such as https://hub.example
    #[arg(long, value_name = "URL")]
    public_url: Option<String>,
}

pub fn preferences(choices: Choices, session: &Session) -> Result<()> {
    let preferences = match choices {
        Choices { time_zone: None, goodwill_plays: None, goodwill_plays_a_day: None, public_url: None } => {
            session.get(&GetFleet {})?.preferences
        }
        Choices { time_zone, goodwill_plays, goodwill_plays_a_day, public_url } => {
            session.change(&EditFleet { time_zone, goodwill_plays, goodwill_plays_a_day, public_url })?
        }
    };
    session.show(&preferences, |Preferences { time_zone, goodwill_plays, goodwill_plays_a_day, public_url }| {
        let mut table = Table::default();
        table.row(&[&"time zone", time_zone]);
        table.row(&[&"goodwill plays", goodwill_plays]);
        table.row(&[&"goodwill plays a day", goodwill_plays_a_day]);
        if !public_url.is_empty() {
            table.row(&[&"public url", public_url]);
        }
        table.print()
    })
}
