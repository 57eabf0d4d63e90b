//! A rule profile: the local limits that no setting, plugin or fleet may break.

use serde::{Deserialize, Serialize};

use crate::bytes::Sha256Sum;
use crate::event::PolicyId;
use crate::money::{Amount, Currency};
use crate::refusal::RefusalCode;
use crate::release::ReleaseId;
use crate::settings::{Layer, Settings, SettingsError};

/// The guarded keys under these patterns decide how hard a game is to win.
const DIFFICULTY: [&str; 8] = [
    "grip",
    "payout",
    "guarantee.amount",
    "game.seconds",
    "game.mid_air_grab",
    "motion.x_speed",
    "motion.y_speed",
    "motion.z_speed",
];

/// A profile, as its data file has it. The default allows everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rules {
    pub name: String,
    /// What the profile is for, in a sentence.
    pub about: String,
    /// The currency of the amounts below. A cabinet must use it.
    pub currency: Option<Currency>,
    pub max_price: Option<Amount>,
    pub max_prize_value: Option<Amount>,
    /// A guarantee is required, at no more than this.
    pub max_guarantee: Option<Amount>,
    /// Every game has the same grip, the guarantee aside. No policy plugin is asked.
    pub fixed_grip: bool,
    /// That one grip must be the strong one, so that every game can be won.
    pub always_strong: bool,
    /// Grip, payout, guarantee, aiming time, mid-air grab and motor speeds come from the config file alone. Neither
    /// the fleet nor the menu may change them.
    pub odds_from_file_only: bool,
    /// If there are any, a policy plugin must have one of these hashes.
    pub approved_plugins: Vec<Sha256Sum>,
    /// Only the package's program may run, and the office cannot replace it.
    pub no_updates: bool,
    /// If there are any, a release's program must have one of these hashes.
    pub approved_releases: Vec<Sha256Sum>,
}

impl Rules {
    /// No limits.
    pub fn open() -> Self {
        Self { name: "open".to_owned(), ..Self::default() }
    }

    /// Checks that the profile itself makes sense.
    pub fn check_itself(&self) -> Result<(), String> {
        if self.currency.is_none() && self.max_price.or(self.max_prize_value).or(self.max_guarantee).is_some() {
            return Err("it limits an amount, but names no currency".to_owned());
        }
        if self.no_updates && !self.approved_releases.is_empty() {
            return Err("no_updates forbids every release, so it cannot go with approved_releases".to_owned());
        }
        if self.always_strong && !self.fixed_grip {
            return Err("always_strong needs fixed_grip".to_owned());
        }
        Ok(())
    }

    /// Checks settings against the profile. `from_file` is what the config file alone would give.
    pub fn check(&self, settings: &Settings, from_file: &Settings) -> Result<(), SettingsError> {
        let currency = settings.pricing.currency;
        if let Some(required) = self.currency.filter(|required| *required != currency) {
            return self.broken("currency", "pricing.currency", format!("is {currency}, but must be {required}"));
        }
        let guarantee = Some(settings.guarantee.amount).filter(|amount| !amount.is_zero());
        for (rule, limit, key, amount) in [
            ("max_price", self.max_price, "pricing.price", Some(settings.pricing.price)),
            ("max_prize_value", self.max_prize_value, "prize.value", settings.prize.value),
            ("max_guarantee", self.max_guarantee, "guarantee.amount", guarantee),
        ] {
            let Some(limit) = limit else { continue };
            let most = format!("at most {limit} ({})", currency.format(limit));
            let why = match amount {
                None => format!("must be set, to {most}"),
                Some(amount) if amount > limit => format!("is {amount}, but must be {most}"),
                Some(_) => continue,
            };
            return self.broken(rule, key, why).map_err(|error| error.coded(RefusalCode::RuleLimit, Some(limit.0)));
        }
        if self.fixed_grip {
            let Some(hold) = settings.payout.skill_hold() else {
                let why = "must be {policy = \"skill\"}, with a hold of \"weak\" or \"strong\": the grip may not vary";
                return self.broken("fixed_grip", "payout", why);
            };
            if self.always_strong && !settings.grip.is_strong(settings.grip.of(hold)) {
                return self.broken("always_strong", "payout", "must be {policy = \"skill\", hold = \"strong\"}");
            }
        }
        if self.odds_from_file_only {
            let changed = Layer::difference(settings, from_file);
            let mut odds = changed.keys().filter(|key| key.guarded);
            if let Some(key) = odds.find(|key| DIFFICULTY.iter().any(|pattern| key.is_under(pattern))) {
                return self.broken("odds_from_file_only", &key.name, "can be changed only in the config file");
            }
        }
        Ok(())
    }

    pub fn check_plugin(&self, policy: &PolicyId) -> Result<(), SettingsError> {
        if self.approved_plugins.is_empty() || self.approved_plugins.contains(&policy.hash) {
            return Ok(());
        }
        self.broken("approved_plugins", "payout", format!("names {policy}, whose hash {} is not approved", policy.hash))
    }

    pub fn check_release(&self, release: &ReleaseId) -> Result<(), String> {
        let rule = match self.approved_releases.as_slice() {
            _ if self.no_updates => "no_updates",
            approved if approved.is_empty() || approved.contains(&release.hash) => return Ok(()),
            _ => "approved_releases",
        };
        Err(format!("release {release} is not allowed (rule {rule} of the profile {:?})", self.name))
    }

    /// Whether the fleet may choose the file that the policy in force stands for.
    pub fn check_fleet_plugin(&self) -> Result<(), SettingsError> {
        let rules = [("odds_from_file_only", self.odds_from_file_only), ("fixed_grip", self.fixed_grip)];
        let pinned = rules.into_iter().find(|(_, holds)| *holds);
        pinned.map_or(Ok(()), |(rule, _)| self.broken(rule, "payout", "may not use a plugin from the fleet"))
    }

    fn broken(&self, rule: &str, key: &str, why: impl std::fmt::Display) -> Result<(), SettingsError> {
        let message = format!("{key} {why} (rule {rule} of the profile {:?})", self.name);
        Err(SettingsError::new(key, message).coded(RefusalCode::RuleForbids, None))
    }
}
