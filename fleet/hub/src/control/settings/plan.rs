//! What a change would do to each cabinet, and whether any of them is bound to refuse it.

use std::collections::{HashMap, HashSet};

use clawfleet_language::{message, terms};
use clawfleet_protocol::money::Currency;
use clawfleet_protocol::settings::{Key, Layer, Layers, Settings};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::config::{Config, Difference};
use super::delivery::{self, DeliveryGroup, DeliveryState};
use super::desired::{Draft, Source};
use super::drift::Drift;
use super::reported::{config_file, running};
use crate::store::db::Tx;
use crate::{Error, Hub, Result, params};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Plan {
    /// The cabinets that get a new version, grouped by what changes for them.
    pub groups: Vec<Group>,
    /// Cabinets that need nothing new: they have these values already, a narrower layer or a schedule wins, or the
    /// keys are held back.
    pub unchanged: Vec<String>,
    /// Cabinets that do not get some of the office's keys, because their version does not have them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub held_back: Vec<HeldBack>,
    /// Cabinets on which no game can be won after the change.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unwinnable: Vec<String>,
    /// Monitored cabinets that get a new price. It must also be set on their original boards.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub board_priced: Vec<String>,
    /// Values that were set in cabinets' menus. A new version ends them, and reverting it does not bring them back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lost: Vec<Drift>,
    /// Cabinets that will not run the new values, because they override them or refuse a schedule that is in force.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exceptions: Vec<DeliveryGroup>,
}

/// Keys that these cabinets get only once they are upgraded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct HeldBack {
    pub keys: Vec<String>,
    pub cabinets: Vec<String>,
}

impl HeldBack {
    /// Puts a cabinet into the group that has the same keys, unless there are no keys.
    pub(super) fn add(groups: &mut Vec<Self>, keys: &[String], cabinet: &str) {
        match groups.iter_mut().find(|group| group.keys == keys) {
            Some(group) => group.cabinets.push(cabinet.to_owned()),
            None if keys.is_empty() => {}
            None => groups.push(Self { keys: keys.to_vec(), cabinets: vec![cabinet.to_owned()] }),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Group {
    /// `from` is what they run now. An absent `to` means that the cabinet's own config file decides.
    pub differences: Vec<Difference>,
    /// For each absent `to`, the value that the config file or the default then gives, if the hub knows it.
    #[serde(default)]
    pub results: Config,
    /// The one that they run now, if they have said.
    #[schemars(with = "Option<String>")]
    pub currency: Option<Currency>,
    pub cabinets: Vec<String>,
}

impl Plan {
    pub fn cabinets(&self) -> usize {
        self.groups.iter().map(|group| group.cabinets.len()).sum()
    }

    /// The unchanged cabinets from which nothing is held back, and that no exception names.
    pub fn unchanged_for_other_reasons(&self) -> Vec<String> {
        let held: HashSet<_> = self
            .held_back
            .iter()
            .flat_map(|group| &group.cabinets)
            .chain(self.exceptions.iter().flat_map(|group| &group.cabinets))
            .collect();
        self.unchanged.iter().filter(|cabinet| !held.contains(cabinet)).cloned().collect()
    }

    pub(crate) fn of(tx: &mut Tx, hub: &Hub, drafts: &[Draft]) -> Result<Self> {
        let mut plan = Self::default();
        // Cabinets that stand alike and get the same are checked once.
        let mut checked = HashMap::new();
        for Draft { cabinet, new, is_news } in drafts {
            HeldBack::add(&mut plan.held_back, &new.awaiting_upgrade(), cabinet.id.as_str());
            if !is_news {
                plan.unchanged.push(cabinet.id.to_string());
                continue;
            }
            let is_ahead = cabinet.reported_version > cabinet.desired_version;
            let mut old: Config = serde_json::from_str(&cabinet.config)?;
            let drift: Config = serde_json::from_str(&cabinet.drift)?;
            // A new version ends all drift.
            old.overlay(&drift);
            plan.lost.extend(Drift::lost(cabinet, drift, &new.config));
            let is_unset = |key: &String| !new.config.0.contains_key(key);
            let file = if old.0.keys().any(is_unset) { config_file(tx, cabinet.number)? } else { None };
            let file_json = file.as_ref().map(serde_json::to_string).transpose()?;
            let likeness = (&cabinet.config, &new.json, &cabinet.settings_hash, &cabinet.drift, is_ahead, file_json);
            let (group, is_unwinnable) = match checked.get(&likeness) {
                Some(verdict) => *verdict,
                None => {
                    let running = running(tx, cabinet.number)?;
                    let mut differences = compare(&old, &new.config, running.as_ref());
                    let named = |error: Error| {
                        let (id, source) = (&cabinet.id, error.field.as_ref().and_then(|key| new.sources.get(key)));
                        error.within(|why| match source.and_then(Source::schedule) {
                            Some(name) => message!("hub-id-under-schedule-name", id, name, why),
                            None => message!("hub-at-cabinet", id, why),
                        })
                    };
                    let mut base = base(running.as_ref(), file.as_ref(), &differences);
                    if new.is_monitor {
                        base.unset("payout");
                    }
                    let settings = check(hub, &new.config, base).map_err(named)?;
                    // Where a key is unset, or nothing has been reported, the cabinet's own config file decides.
                    let is_known = running.is_some() && differences.iter().all(|difference| difference.to.is_some());
                    let is_unwinnable = is_known.then(|| settings.is_unwinnable());
                    if let Some(running) = running.as_ref().filter(|_| is_ahead) {
                        old.overlay(&forgotten(running, &new.config));
                        differences = compare(&old, &new.config, Some(running));
                    }
                    let unset = differences.iter().filter(|difference| file.is_some() && difference.to.is_none());
                    let results =
                        Config(unset.filter_map(|gone| Some((gone.key.clone(), settings.get(&gone.key)?))).collect());
                    let group = plan.group(differences, results, running.map(|settings| settings.pricing.currency));
                    *checked.entry(likeness).or_insert((group, is_unwinnable))
                }
            };
            plan.groups[group].cabinets.push(cabinet.id.to_string());
            if new.changes_monitored_price(plan.groups[group].differences.iter()) {
                plan.board_priced.push(cabinet.id.to_string());
            }
            if !new.is_monitor
                && is_unwinnable.map_or_else(|| is_unwinnable_over_file(tx, cabinet.number, &new.config), Ok)?
            {
                plan.unwinnable.push(cabinet.id.to_string());
            }
        }
        plan.groups.sort_by_key(|group| std::cmp::Reverse(group.cabinets.len()));
        Ok(plan)
    }

    /// Adds the cabinets that will not run the values which a source has just been given.
    pub(crate) fn add_exceptions<'a>(
        &mut self,
        tx: &mut Tx,
        drafts: &[Draft],
        given: impl Fn(&Draft) -> Option<&'a (Source, Vec<Difference>)>,
    ) -> Result<()> {
        let refused: HashSet<(i64, String)> =
            HashSet::from_iter(tx.all("SELECT cabinet, schedule FROM schedule_refusals", params![])?);
        for draft @ Draft { cabinet, new, .. } in drafts {
            let Some((source, values)) = given(draft) else { continue };
            let is_blocked = || {
                new.sources
                    .values()
                    .filter_map(Source::schedule)
                    .any(|name| refused.contains(&(cabinet.number, name.to_owned())))
            };
            let awaiting_upgrade = new.awaiting_upgrade();
            let mut sent = values.iter().filter(|value| !awaiting_upgrade.contains(&value.key));
            let exception = match cabinet.refusal().filter(|_| is_blocked()) {
                Some(cause) => Some((DeliveryState::Refused, Some(cause))),
                None => sent
                    .find_map(|value| delivery::overriding(draft, source, value))
                    .map(|cause| (DeliveryState::Overridden, Some(cause))),
            };
            exception
                .into_iter()
                .for_each(|exception| DeliveryGroup::add(&mut self.exceptions, cabinet.id.as_str(), exception));
        }
        Ok(())
    }

    fn group(&mut self, differences: Vec<Difference>, results: Config, currency: Option<Currency>) -> usize {
        let is_same =
            |group: &Group| group.differences == differences && group.results == results && group.currency == currency;
        self.groups.iter().position(is_same).unwrap_or_else(|| {
            self.groups.push(Group { differences, results, currency, cabinets: Vec::new() });
            self.groups.len() - 1
        })
    }
}

/// Whether `config` leaves no game winnable, over the config file that the cabinet's ledger last recorded. Without such a
/// record, only a payout that `config` itself sets can be judged.
fn is_unwinnable_over_file(tx: &mut Tx, cabinet: i64, config: &Config) -> Result<bool> {
    let file = config_file(tx, cabinet)?;
    let is_known = file.is_some() || config.0.contains_key("payout");
    let layers = Layers { file: file.unwrap_or_default(), fleet: config.layer()?, ..Layers::default() };
    Ok(is_known && layers.resolve().is_ok_and(|settings| settings.is_unwinnable()))
}

/// What the fleet's layer may be on a cabinet whose version a restored hub has never seen: any value that is not the
/// default, and any that is about to be set.
fn forgotten(running: &Settings, new: &Config) -> Config {
    let unusual = Layer::difference(running, &Settings::default());
    let names = unusual.keys().filter(|key| !key.calibration).map(|key| key.name.to_string());
    let names = names.chain(new.0.keys().filter(|name| Key::find(name).is_some()).cloned());
    Config(names.filter_map(|name| Some((name.clone(), running.get(&name)?))).collect())
}

fn compare(old: &Config, new: &Config, running: Option<&Settings>) -> Vec<Difference> {
    let mut differences = old.differences(new);
    for difference in differences.iter_mut().filter(|difference| Key::find(&difference.key).is_some()) {
        difference.from = running.and_then(|settings| settings.get(&difference.key)).or(difference.from.take());
    }
    differences.retain(|Difference { from, to, .. }| from != to);
    differences
}

/// What lies beneath the office's settings on a cabinet: what it runs, with its config file's value for each key that the
/// office no longer sets.
fn base(running: Option<&Settings>, file: Option<&Layer>, differences: &[Difference]) -> Layer {
    let mut base = running.map(|running| Layer::difference(running, &Settings::default())).unwrap_or_default();
    let is_unset = |key: &Key| differences.iter().any(|gone| gone.to.is_none() && gone.key == key.name);
    differences.iter().filter(|difference| difference.to.is_none()).for_each(|gone| _ = base.unset(&gone.key));
    file.into_iter().for_each(|file| base.overlay(file, is_unset));
    base
}

/// The checks that need no cabinet. Its rule profile and its wiring are for the cabinet itself to apply. Returns the
/// settings that it would run.
pub(super) fn check(hub: &Hub, config: &Config, base: Layer) -> Result<Settings> {
    config.check_bounds()?;
    let settings = Layers { file: base, fleet: config.layer()?, ..Layers::default() }.resolve()?;
    if let Some(bundled) = hub.bundled().filter(|_| !config.has_plugin(&settings.payout.policy)) {
        bundled.check(&settings).map_err(|english| Error::invalid("payout", terms::policy_refusal(english)))?;
    }
    Ok(settings)
}
