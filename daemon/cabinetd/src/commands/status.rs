//! `cabinetd status`.

use std::io::{self, Write};

use anyhow::Result;
use clawfleet_protocol::books::Totals;
use clawfleet_protocol::message::Telemetry;
use clawfleet_protocol::mode::Mode;
use clawfleet_protocol::money::Currency;
use clawfleet_protocol::status::Status;

use crate::arguments::ConfigArg;
use crate::local;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub config: ConfigArg,
    /// Print it as JSON
    #[arg(long)]
    pub json: bool,
}

pub fn run(args: &Args, out: &mut impl Write) -> Result<()> {
    let config = args.config.load()?;
    let telemetry = local::status(&config.socket)?;
    if args.json {
        return Ok(writeln!(out, "{}", serde_json::to_string(&telemetry)?)?);
    }
    let Telemetry { status, health, .. } = telemetry;
    writeln!(out, "cabinet    {}", config.id)?;
    write_status(&status, out)?;
    let fleet = match health.fleet_connected {
        None => "none: it runs alone".to_owned(),
        Some(connected) => {
            let link = if connected { "connected" } else { "not connected" };
            format!("{link}; {} of {} entries are not yet acknowledged", health.unsent_entries, health.ledger_seq)
        }
    };
    writeln!(out, "fleet      {fleet}")?;
    if let Some(problem) = &health.fleet_problem {
        writeln!(out, "           {problem}")?;
    }
    let readings = [
        health.temperature_c.map(|degrees| format!("{degrees} °C")),
        health.signal_percent.map(|percent| format!("signal {percent}%")),
        health
            .under_voltage
            .filter(|is_low| *is_low)
            .map(|_| "the supply has been too low in the last hour".to_owned()),
    ];
    if readings.iter().any(Option::is_some) {
        writeln!(out, "health     {}", Vec::from_iter(readings.into_iter().flatten()).join("; "))?;
    }
    writeln!(out, "clock      {}\n", if health.clock_synced { "synced" } else { "not synced" })?;
    Ok(write_totals(
        status.currency,
        &[("since collection", status.since_collection), ("lifetime", status.totals)],
        out,
    )?)
}

pub fn write_status(status: &Status, out: &mut impl Write) -> io::Result<()> {
    let money = |amount| status.currency.format(amount);
    writeln!(out, "state      {}{}", status.state, if status.coin_inhibit { ", refusing coins" } else { "" })?;
    for trouble in status.faults.iter().chain(&status.alerts) {
        writeln!(out, "           {}", trouble.explain(status.details.get(trouble).map_or("", String::as_str)))?;
    }
    let part = if status.balance.is_zero() {
        String::new()
    } else {
        format!(", and {} toward another", money(status.balance))
    };
    if status.mode == Mode::Monitor {
        writeln!(out, "credits    {} on the way to the board{part}", status.credits)?;
        writeln!(out, "mode       monitor: the original board plays the game, and decides the odds")?;
        return writeln!(out, "settings   {} a game, fleet version {}", money(status.price), status.settings_version);
    }
    writeln!(out, "credits    {}{part}", status.credits)?;
    if !status.guarantee_at.is_zero() {
        writeln!(out, "guarantee  {} paid of {}", money(status.guarantee_paid), money(status.guarantee_at))?;
    }
    let (price, policy, version) = (money(status.price), &status.policy, status.settings_version);
    writeln!(out, "settings   {price} a game, policy {policy}, fleet version {version}")
}

/// A table with a column for each set of totals.
pub fn write_totals(currency: Currency, columns: &[(&str, Totals)], out: &mut impl Write) -> io::Result<()> {
    let mut row = |label: &str, cell: &dyn Fn(&(&str, Totals)) -> String| {
        writeln!(out, "{label:<20}{}", columns.iter().map(|column| format!("{:>18}", cell(column))).collect::<String>())
    };
    row("", &|(title, _)| (*title).to_owned())?;
    row("cash", &|(_, totals)| currency.format(totals.cash))?;
    row("cashless", &|(_, totals)| currency.format(totals.cashless))?;
    row("test money", &|(_, totals)| currency.format(totals.test))?;
    row("bonus credits", &|(_, totals)| totals.bonus_credits.to_string())?;
    row("remote credits", &|(_, totals)| totals.remote_credits.to_string())?;
    row("games", &|(_, totals)| totals.plays.to_string())?;
    row("  not charged", &|(_, totals)| totals.free_plays.to_string())?;
    row("  strong", &|(_, totals)| totals.strong_plays.to_string())?;
    if columns.iter().any(|(_, totals)| totals.derived_plays > 0) {
        row("  derived from money", &|(_, totals)| totals.derived_plays.to_string())?;
    }
    row("voided games", &|(_, totals)| totals.voided_plays.to_string())?;
    row("test games", &|(_, totals)| totals.test_plays.to_string())?;
    row("prizes", &|(_, totals)| totals.prizes.to_string())?;
    row("rejected pulses", &|(_, totals)| totals.rejected_pulses.to_string())
}
