//! What a change would do to each cabinet, and whether any of them is bound to refuse it.

use std::collections::HashMap;

use clawfleet_protocol::money::Currency;
use clawfleet_protocol::settings::{Key, Layer, Layers, Settings};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::desired::Draft;
use super::{Config, Difference};
use crate::db::Tx;
use crate::{Error, Hub, Result, params};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Plan {
    /// The cabinets that get a new version, grouped by what changes for them.
    pub groups: Vec<Group>,
    /// Cabinets that need nothing new: they have these values already, or a narrower layer or a schedule wins.
    pub unchanged: Vec<String>,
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

    pub(crate) fn of(tx: &mut Tx, hub: &Hub, drafts: &[Draft]) -> Result<Self> {
        let mut plan = Self::default();
        // Cabinets that stand alike and get the same are checked once.
        let mut checked = HashMap::new();
        for Draft { cabinet, new, is_news } in drafts {
            if !is_news {
                plan.unchanged.push(cabinet.id.to_string());
                continue;
            }
            let is_ahead = cabinet.reported_version > cabinet.desired_version;
            let likeness = (&cabinet.config, &new.json, &cabinet.settings_hash, &cabinet.drift, is_ahead);
            let group = match checked.get(&likeness) {
                Some(group) => *group,
                None => {
                    let running = running(tx, cabinet.number)?;
                    let mut old: Config = serde_json::from_str(&cabinet.config)?;
                    // A new version ends all drift.
                    old.overlay(&serde_json::from_str(&cabinet.drift)?);
                    let mut differences = compare(&old, &new.config, running.as_ref());
                    let named = |error: Error| Error { message: format!("{}: {}", cabinet.id, error.message), ..error };
                    check(hub, &new.config, running.as_ref(), &differences).map_err(named)?;
                    if let Some(running) = running.as_ref().filter(|_| is_ahead) {
                        old.overlay(&forgotten(running, &new.config));
                        differences = compare(&old, &new.config, Some(running));
                    }
                    let group = plan.group(differences, running.map(|settings| settings.pricing.currency));
                    *checked.entry(likeness).or_insert(group)
                }
            };
            plan.groups[group].cabinets.push(cabinet.id.to_string());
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

/// What a cabinet last said that it runs. Settings that are newer than the hub read as none.
pub fn running(tx: &mut Tx, cabinet: i64) -> Result<Option<Settings>> {
    #[derive(Deserialize)]
    struct Report {
        settings: Settings,
    }
    let message: Option<String> = tx.optional("SELECT message FROM reported WHERE cabinet = $1", params![cabinet])?;
    Ok(message.and_then(|message| serde_json::from_str(&message).ok()).map(|Report { settings }| settings))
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

/// The checks that need no cabinet. Its rule profile and its wiring are for the cabinet itself to apply.
pub(super) fn check(hub: &Hub, config: &Config, running: Option<&Settings>, differences: &[Difference]) -> Result<()> {
    config.check_bounds()?;
    let mut file = running.map(|running| Layer::difference(running, &Settings::default())).unwrap_or_default();
    differences.iter().filter(|difference| difference.to.is_none()).for_each(|gone| _ = file.unset(&gone.key));
    let settings = Layers { file, fleet: config.layer()?, ..Layers::default() }.resolve()?;
    match hub.bundled() {
        Some(bundled) if !config.has_plugin(&settings.payout.policy) => {
            bundled.check(&settings).map_err(|message| Error::invalid("payout", message))
        }
        _ => Ok(()),
    }
}
