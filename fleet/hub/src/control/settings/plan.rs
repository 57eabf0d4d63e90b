//! What a change would do to each cabinet, and whether any of them is bound to refuse it.

use std::collections::{HashMap, HashSet};

use clawfleet_protocol::books::Books;
use clawfleet_protocol::event::InForce;
use clawfleet_protocol::money::Currency;
use clawfleet_protocol::settings::{Key, Layer, Layers, Settings};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::config::{Config, Difference};
use super::desired::Draft;
use crate::store::db::{Json, Tx};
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
    /// The one that they run now, if they have said.
    #[schemars(with = "Option<String>")]
    pub currency: Option<Currency>,
    pub cabinets: Vec<String>,
}

impl Plan {
    pub fn cabinets(&self) -> usize {
        self.groups.iter().map(|group| group.cabinets.len()).sum()
    }

    /// The unchanged cabinets from which nothing is held back.
    pub fn unchanged_for_other_reasons(&self) -> Vec<String> {
        let held: HashSet<_> = self.held_back.iter().flat_map(|group| &group.cabinets).collect();
        self.unchanged.iter().filter(|cabinet| !held.contains(cabinet)).cloned().collect()
    }

    pub(crate) fn of(tx: &mut Tx, hub: &Hub, drafts: &[Draft]) -> Result<Self> {
        let mut plan = Self::default();
        // Cabinets that stand alike and get the same are checked once.
        let mut checked = HashMap::new();
        for Draft { cabinet, new, is_news } in drafts {
            HeldBack::add(&mut plan.held_back, &new.held_back, cabinet.id.as_str());
            if !is_news {
                plan.unchanged.push(cabinet.id.to_string());
                continue;
            }
            let is_ahead = cabinet.reported_version > cabinet.desired_version;
            let likeness = (&cabinet.config, &new.json, &cabinet.settings_hash, &cabinet.drift, is_ahead);
            let (group, is_unwinnable) = match checked.get(&likeness) {
                Some(verdict) => *verdict,
                None => {
                    let running = running(tx, cabinet.number)?;
                    let mut old: Config = serde_json::from_str(&cabinet.config)?;
                    // A new version ends all drift.
                    old.overlay(&serde_json::from_str(&cabinet.drift)?);
                    let mut differences = compare(&old, &new.config, running.as_ref());
                    let named = |error: Error| Error { message: format!("{}: {}", cabinet.id, error.message), ..error };
                    let settings = check(hub, &new.config, running.as_ref(), &differences).map_err(named)?;
                    // Where a key is unset, or nothing has been reported, the cabinet's own config file decides.
                    let is_known = running.is_some() && differences.iter().all(|difference| difference.to.is_some());
                    let is_unwinnable = is_known.then(|| settings.is_unwinnable());
                    if let Some(running) = running.as_ref().filter(|_| is_ahead) {
                        old.overlay(&forgotten(running, &new.config));
                        differences = compare(&old, &new.config, Some(running));
                    }
                    let group = plan.group(differences, running.map(|settings| settings.pricing.currency));
                    *checked.entry(likeness).or_insert((group, is_unwinnable))
                }
            };
            plan.groups[group].cabinets.push(cabinet.id.to_string());
            if is_unwinnable.map_or_else(|| is_unwinnable_over_file(tx, cabinet.number, &new.config), Ok)? {
                plan.unwinnable.push(cabinet.id.to_string());
            }
        }
        plan.groups.sort_by_key(|group| std::cmp::Reverse(group.cabinets.len()));
        Ok(plan)
    }

    fn group(&mut self, differences: Vec<Difference>, currency: Option<Currency>) -> usize {
        let is_same = |group: &Group| group.differences == differences && group.currency == currency;
        self.groups.iter().position(is_same).unwrap_or_else(|| {
            self.groups.push(Group { differences, currency, cabinets: Vec::new() });
            self.groups.len() - 1
        })
    }
}

/// What a cabinet last said that it runs. Unknown keys are left out, and a value that the hub cannot read gives `None`.
pub fn running(tx: &mut Tx, cabinet: i64) -> Result<Option<Settings>> {
    let message: Option<String> = tx.optional("SELECT message FROM reported WHERE cabinet = $1", params![cabinet])?;
    Ok(message.as_deref().and_then(reported))
}

/// The settings in a `settings/reported` message.
pub(crate) fn reported(message: &str) -> Option<Settings> {
    #[derive(Deserialize)]
    struct Report {
        settings: Settings,
    }
    serde_json::from_str(message).ok().map(|Report { settings }| settings)
}

/// Whether `config` leaves no game winnable, over the config file that the cabinet's ledger last recorded. Without such a
/// record, only a payout that `config` itself sets can be judged.
fn is_unwinnable_over_file(tx: &mut Tx, cabinet: i64, config: &Config) -> Result<bool> {
    let sql = "SELECT books FROM strands WHERE cabinet = $1 ORDER BY number DESC LIMIT 1";
    let recorded = tx.optional::<Json<Books>>(sql, params![cabinet])?.map(|Json(books)| books.in_force);
    let file = recorded.filter(|in_force| *in_force != InForce::default()).map(|in_force| in_force.layers.file);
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

/// The checks that need no cabinet. Its rule profile and its wiring are for the cabinet itself to apply. Returns the
/// settings that it would run, with defaults for what is unset.
pub(super) fn check(
    hub: &Hub,
    config: &Config,
    running: Option<&Settings>,
    differences: &[Difference],
) -> Result<Settings> {
    config.check_bounds()?;
    let mut file = running.map(|running| Layer::difference(running, &Settings::default())).unwrap_or_default();
    differences.iter().filter(|difference| difference.to.is_none()).for_each(|gone| _ = file.unset(&gone.key));
    let settings = Layers { file, fleet: config.layer()?, ..Layers::default() }.resolve()?;
    if let Some(bundled) = hub.bundled().filter(|_| !config.has_plugin(&settings.payout.policy)) {
        bundled.check(&settings).map_err(|message| Error::invalid("payout", message))?;
    }
    Ok(settings)
}
