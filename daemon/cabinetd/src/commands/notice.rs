//! `cabinetd notice`: the price, guarantee and odds in force, for display on the cabinet and for an inspector.

use std::io::{self, Write};

use anyhow::{Context, Result};
use clawfleet_ledger::{OpenError, Reader};
use clawfleet_protocol::books::{Books, Guarantee};
use clawfleet_protocol::bytes::{Hex, Sha256Sum};
use clawfleet_protocol::entry::Position;
use clawfleet_protocol::event::{InForce, PolicyInForce};
use clawfleet_protocol::mode::Mode;
use clawfleet_protocol::money::Amount;
use clawfleet_protocol::settings::{Bundle, GripSettings, Hold, Payout, Pricing};
use clawfleet_protocol::trouble::Trouble;
use serde::Serialize;

use crate::commands::status::Args;
use crate::config::Config;

const BOARD_DECIDES: &str =
    "The cabinet's original board decides the odds, the grip and any guarantee. Clawfleet only monitors it.";

#[derive(Debug, Serialize)]
struct Notice<'a> {
    cabinet: String,
    /// In monitor mode the daemon knows nothing of the guarantee, the grip or the payout.
    mode: Mode,
    pricing: &'a Pricing,
    /// 0 if there is none.
    guarantee: Option<Amount>,
    /// What the present run of games has paid, and was promised.
    guarantee_progress: Guarantee,
    odds: String,
    grip: Option<&'a GripSettings>,
    payout: Option<&'a Payout>,
    /// `None` where the grip is fixed and no policy is asked.
    policy: Option<&'a PolicyInForce>,
    policy_failed: bool,
    rules: &'a str,
    settings_version: u64,
    settings_hash: Hex<8>,
    software: &'static str,
    software_hash: Sha256Sum,
    /// The newest entry. `None` if the cabinet has never run, and this is from its config file.
    ledger: Option<Position>,
}

pub fn run(args: &Args, out: &mut impl Write) -> Result<()> {
    let config = args.config.load()?;
    let (books, ledger) = match Reader::open(&config.ledger_dir()) {
        Err(OpenError::Absent { .. }) => (Books::default(), None),
        reader => reader?.latest()?,
    };
    // A first start that was refused leaves a ledger, but no settings in it.
    let (books, ledger) = if books.in_force.rules.is_empty() { (first_books(&config)?, None) } else { (books, ledger) };
    let InForce { layers, settings, policy, rules, mode } = &books.in_force;
    let is_controller = *mode == Mode::Controller;
    let hold = if settings.payout.skill_hold() == Some(Hold::Strong) { "strong" } else { "weak" };
    let odds = policy.as_ref().map(|policy| policy.terms.odds.clone());
    let odds = if is_controller { odds } else { Some(BOARD_DECIDES.to_owned()) };
    let notice = Notice {
        cabinet: config.id.to_string(),
        mode: *mode,
        pricing: &settings.pricing,
        guarantee: is_controller.then_some(settings.guarantee.amount),
        guarantee_progress: books.standing.guarantee,
        odds: odds.unwrap_or_else(|| format!("Every game has the same {hold} grip.")),
        grip: is_controller.then_some(&settings.grip),
        payout: is_controller.then_some(&settings.payout),
        policy: policy.as_ref(),
        policy_failed: books.troubles.contains_key(&Trouble::PolicyFailed),
        rules,
        settings_version: layers.version,
        settings_hash: settings.hash(),
        software: crate::version::BUILD,
        software_hash: Sha256Sum::digest(std::fs::read("/proc/self/exe").context("cannot read this program")?),
        ledger,
    };
    Ok(if args.json { writeln!(out, "{}", serde_json::to_string(&notice)?) } else { notice.write(out) }?)
}

/// What the cabinet will run when it first starts.
fn first_books(config: &Config) -> Result<Books> {
    let wiring = config.driver()?.check(&config.hardware).map_err(|reason| config.hardware_error(reason))?;
    let (settings, prepared) = config.validate(&wiring)?;
    let (policy, rules) = (prepared.map(|prepared| prepared.policy), config.rules.name.clone());
    Ok(Books {
        in_force: InForce { settings, policy, rules, mode: config.mode, ..InForce::default() },
        ..Books::default()
    })
}

impl Notice<'_> {
    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let money = |amount| self.pricing.currency.format(amount);
        writeln!(out, "Cabinet {}\n", self.cabinet)?;
        if self.pricing.free_play && self.mode == Mode::Controller {
            writeln!(out, "Price      Games are free.")?;
        } else {
            writeln!(out, "Price      {} a game", money(self.pricing.price))?;
            for Bundle { pay, plays } in self.pricing.bargains() {
                writeln!(out, "           {} for {plays} games", money(*pay))?;
            }
        }
        match (self.guarantee, self.grip, self.payout) {
            (Some(guarantee), Some(grip), Some(payout)) => self.write_odds(guarantee, grip, payout, out)?,
            _ => writeln!(out, "Odds       {}\n", self.odds)?,
        }
        writeln!(out, "Settings   fleet version {}, hash {}", self.settings_version, self.settings_hash)?;
        writeln!(out, "Software   cabinetd {}, sha256 {}", self.software, self.software_hash)?;
        match self.ledger {
            Some(head) => writeln!(out, "Ledger     entry {} of epoch {}, hash {}", head.seq, head.epoch, head.hash),
            None => writeln!(out, "Ledger     none: the cabinet has not run yet, so this is from its config file"),
        }
    }

    fn write_odds(
        &self,
        guarantee: Amount,
        grip: &GripSettings,
        payout: &Payout,
        out: &mut impl Write,
    ) -> io::Result<()> {
        let money = |amount| self.pricing.currency.format(amount);
        if guarantee.is_zero() {
            writeln!(out, "Guarantee  None.")?;
        } else {
            writeln!(out, "Guarantee  The game that brings the total since the last prize to {}", money(guarantee))?;
            writeln!(out, "           has a strong grip. Games are then free and strong until a prize drops.")?;
        }
        let Guarantee { paid, threshold } = self.guarantee_progress;
        if !paid.is_zero() && threshold != guarantee {
            writeln!(out, "           Until the next prize, the earlier guarantee at {} holds.", money(threshold))?;
        }
        writeln!(out, "Odds       {}", self.odds)?;
        if self.policy_failed {
            let fallback = grip.of(grip.fallback);
            writeln!(
                out,
                "           The policy has failed. A game that it does not decide has a grip of {fallback}."
            )?;
        }
        writeln!(out, "Grip       strong {}, weak {} (grab/lift/carry)\n", grip.strong(), grip.weak())?;

        writeln!(out, "Rules      {}", self.rules)?;
        writeln!(out, "Payout     {payout}")?;
        match self.policy {
            Some(PolicyInForce { id, .. }) => writeln!(out, "Policy     {id}, sha256 {}", id.hash),
            None => writeln!(out, "Policy     none is asked: the grip is fixed"),
        }
    }
}
