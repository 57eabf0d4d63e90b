//! The price, guarantee and odds that are in force, for display on a cabinet and for an inspector.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::books::{Books, Guarantee};
use crate::bytes::{Hex, Sha256Sum};
use crate::entry::Position;
use crate::event::{InForce, PolicyInForce};
use crate::mode::Mode;
use crate::money::Amount;
use crate::settings::{Bundle, GripSettings, Hold, Payout, Pricing};
use crate::trouble::Trouble;

const BOARD_DECIDES: &str =
    "The cabinet's original board decides the odds, the grip and any guarantee. Clawfleet only monitors it.";

/// `Display` writes it in English.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    pub cabinet: String,
    /// In monitor mode the daemon knows nothing of the guarantee, the grip or the payout.
    pub mode: Mode,
    pub pricing: Pricing,
    /// 0 if there is none.
    pub guarantee: Option<Amount>,
    /// What the present run of games has paid, and was promised.
    pub guarantee_progress: Guarantee,
    pub odds: String,
    pub grip: Option<GripSettings>,
    pub payout: Option<Payout>,
    /// `None` where the grip is fixed and no policy is asked.
    pub policy: Option<PolicyInForce>,
    pub policy_failed: bool,
    pub rules: String,
    pub settings_version: u64,
    pub settings_hash: Hex<8>,
    pub software: String,
    /// The hub knows it only for a cabinet that takes updates.
    pub software_hash: Option<Sha256Sum>,
    /// The newest entry. `None` if the cabinet has never run, and this is from its config file.
    pub ledger: Option<Position>,
}

impl Notice {
    /// All that the books say. The caller fills in the software and the newest entry.
    pub fn new(cabinet: String, books: &Books) -> Self {
        let InForce { layers, settings, policy, rules, mode } = books.in_force.clone();
        let (is_controller, policy_failed) =
            (mode == Mode::Controller, books.troubles.contains_key(&Trouble::PolicyFailed));
        let hold = if settings.payout.skill_hold() == Some(Hold::Strong) { "strong" } else { "weak" };
        let odds = match &policy {
            _ if !is_controller => BOARD_DECIDES.to_owned(),
            Some(policy) => policy.terms.odds.clone(),
            None => format!("Every game has the same {hold} grip."),
        };
        Self {
            cabinet,
            mode,
            settings_hash: settings.hash(),
            pricing: settings.pricing,
            guarantee: is_controller.then_some(settings.guarantee.amount),
            guarantee_progress: books.standing.guarantee,
            odds,
            grip: is_controller.then_some(settings.grip),
            payout: is_controller.then_some(settings.payout),
            policy,
            policy_failed,
            rules,
            settings_version: layers.version,
            software: String::new(),
            software_hash: None,
            ledger: None,
        }
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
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
        match (self.guarantee, &self.grip, &self.payout) {
            (Some(guarantee), Some(grip), Some(payout)) => self.write_odds(guarantee, grip, payout, out)?,
            _ => writeln!(out, "Odds       {}\n", self.odds)?,
        }
        writeln!(out, "Settings   fleet version {}, hash {}", self.settings_version, self.settings_hash)?;
        let hash = self.software_hash.map(|hash| format!(", sha256 {hash}")).unwrap_or_default();
        writeln!(out, "Software   cabinetd {}{hash}", self.software)?;
        match self.ledger {
            Some(head) => writeln!(out, "Ledger     entry {} of epoch {}, hash {}", head.seq, head.epoch, head.hash),
            None => writeln!(out, "Ledger     none: the cabinet has not run yet, so this is from its config file"),
        }
    }
}

impl Notice {
    fn write_odds(
        &self,
        guarantee: Amount,
        grip: &GripSettings,
        payout: &Payout,
        out: &mut fmt::Formatter<'_>,
    ) -> fmt::Result {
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
        match &self.policy {
            Some(PolicyInForce { id, .. }) => writeln!(out, "Policy     {id}, sha256 {}", id.hash),
            None => writeln!(out, "Policy     none is asked: the grip is fixed"),
        }
    }
}
