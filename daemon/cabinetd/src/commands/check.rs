//! `cabinetd check`: everything that a start checks, without touching an output or writing a file.

use std::io::Write;

use anyhow::Result;
use clawfleet_core::BootSettings;
use clawfleet_plugin::hardware::{Input, Output, Wiring};
use clawfleet_plugin::socket::SocketFile;
use clawfleet_protocol::mode::Mode;
use clawfleet_protocol::settings::Settings;
use clawfleet_runtime::PolicyClient;

use crate::config::Config;
use crate::{neighbours, storage};

pub fn run(config: &Config, out: &mut impl Write) -> Result<()> {
    let driver = config.driver()?;
    let mut warnings = neighbours::check(config)?;
    let wiring = driver.check(&config.hardware).map_err(|reason| config.hardware_error(reason))?;
    let socket = config.socket.display();
    SocketFile::check(&config.socket).map_err(|error| config.error("socket", format!("socket: {socket}: {error}")))?;
    if config.data_dir.exists() && !config.data_dir.is_dir() {
        return Err(config.error("data_dir", format!("data_dir: {} is not a folder", config.data_dir.display())));
    }
    let (settings, policy) = config.validate(&wiring)?;
    // What the cabinet holds, and what the fleet and the menu have set, can stand in the way too.
    let mut policies = PolicyClient::new(config.catalog());
    let mut ask = |question| policies.answer(question, 0, 0);
    let books = config.latest_books();
    books.iter().try_for_each(|books| config.check_owner(books))?;
    let boot = books
        .map(|books| BootSettings::choose(config.mode, &books, &config.settings, &config.rules, &wiring, &mut ask));
    let boot = boot.transpose().map_err(|error| config.settings_error(error))?;
    let credentials = config.credentials()?;

    writeln!(out, "{} is valid", config.path().display())?;
    writeln!(out, "  cabinet   {}", config.id)?;
    writeln!(out, "  hardware  {} {}", driver.identity().name, driver.identity().version)?;
    let (is_monitor, known) = (config.mode == Mode::Monitor, config.mode.signals());
    if is_monitor {
        writeln!(out, "  mode      monitor: the original board plays the game")?;
    }
    let inputs = known.inputs.iter().filter(|&input| !wiring.inputs.contains(input)).map(Input::name);
    let outputs = known.outputs.iter().filter(|&output| !wiring.outputs.contains(output)).map(Output::name);
    let outputs = outputs.filter(|name| !is_monitor || *name != Output::CoinInhibit.name());
    let unwired: Vec<_> = inputs.chain(outputs).collect();
    if !unwired.is_empty() {
        writeln!(out, "  unwired   {}", unwired.join(", "))?;
    }
    writeln!(out, "  rules     {}: {}", config.rules.name, config.rules.about)?;
    writeln!(out, "  price     {}", settings.pricing.currency.format(settings.pricing.price))?;
    match &policy {
        _ if is_monitor => writeln!(out, "  payout    set on the original board")?,
        Some(prepared) => writeln!(out, "  payout    {}: {}", prepared.policy.id, prepared.policy.terms.odds)?,
        None => writeln!(out, "  payout    {}: the same grip in every game", settings.payout)?,
    }
    match &config.fleet {
        Some(fleet) => writeln!(out, "  fleet     {} at {}", fleet.name, fleet.broker)?,
        None => writeln!(out, "  fleet     none: it runs alone")?,
    }
    match config.updates().require_enabled() {
        Ok(()) => writeln!(out, "  updates   taken from the office, if a trusted key has signed them")?,
        Err(why) => writeln!(out, "  updates   none: {why}")?,
    }
    if !config.staff.is_empty() && config.staff_file().exists() {
        warnings.push("the office has given this cabinet its staff PINs, so those in [[staff]] do not work".to_owned());
    }
    if let Some(speaker) = &config.sound {
        writeln!(out, "  sound     ALSA device {}", speaker.device)?;
        warnings.extend(speaker.problems());
    }
    warnings.extend(if is_monitor { monitor_warnings(config, &wiring) } else { controller_warnings(&wiring) });
    warnings.iter().try_for_each(|warning| writeln!(out, "warning: {warning}"))?;
    if let Some(warning) = storage::warning(config, &driver) {
        writeln!(out, "warning: {warning}")?;
    }
    if !is_monitor && boot.as_ref().map_or(&settings, BootSettings::settings).is_unwinnable() {
        writeln!(out, "warning: {}", Settings::UNWINNABLE)?;
    }
    if let Some(reason) = boot.and_then(|boot| boot.dropped) {
        writeln!(out, "warning: a start would leave out a value that the fleet or the menu has set: {reason}")?;
    }
    if credentials.password.is_some() && credentials.tls.is_none() {
        writeln!(out, "warning: without mqtts://, anybody on the way to the broker can read the password")?;
    }
    if let Some(reason) = policy.and_then(|prepared| prepared.unconfined) {
        writeln!(out, "warning: the policy cannot be confined here: {reason}")?;
    }
    Ok(())
}

fn controller_warnings(wiring: &Wiring) -> Vec<String> {
    let all = [
        (Output::PowerGate, "with no power_gate, a motor or the coil can stay on if the Pi hangs"),
        (Output::CoinInhibit, "with no coin_inhibit, coins are swallowed while the Pi boots"),
    ];
    all.into_iter().filter(|(output, _)| !wiring.outputs.contains(*output)).map(|(_, text)| text.to_owned()).collect()
}

fn monitor_warnings(config: &Config, wiring: &Wiring) -> Vec<String> {
    let has = |input| wiring.inputs.contains(input);
    let ignored = config.settings.keys().map(|key| key.name.as_str()).filter(|key| !Mode::Monitor.uses_setting(key));
    let ignored = Vec::from_iter(ignored).join(", ");
    let all = [
        (!has(Input::Prize) && !has(Input::PrizeMeter), "with no prize or prize_meter, no prize is counted".to_owned()),
        (
            !wiring.outputs.contains(Output::CreditOut),
            "with no credit_out, credit and phone payments are refused".into(),
        ),
        (!ignored.is_empty(), format!("these settings have no effect, because {}: {ignored}", Mode::BOARD_DECIDES)),
        (
            config.rules.name != "open",
            "the rule profile is not enforced, because the original board runs the game".into(),
        ),
    ];
    all.into_iter().filter_map(|(holds, warning)| holds.then_some(warning)).collect()
}
