//! One layer of the office's settings, as a flat map, so that stacking, comparing and reverting are all key by key.

use std::collections::BTreeMap;

use clawfleet_language::{Message, message};
use clawfleet_protocol::capabilities::Capabilities;
use clawfleet_protocol::message::{Desired, MAX_INBOUND_BYTES};
use clawfleet_protocol::mode::Mode;
use clawfleet_protocol::release::FleetFile;
use clawfleet_protocol::settings::{Key, Layer, Layers, Settings, is_under, keys};
use clawfleet_protocol::text::excerpt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::control::plugins;
use crate::store::db::Tx;
use crate::text::{self, MAX_JSON_DEPTH};
use crate::{Error, Result};

const LOCKED: &str = "locked.";
const PLUGIN: &str = "plugin.";

/// Settings by their dotted keys. Two more kinds of key go with them: `locked.KEY` keeps a key or a group from the
/// cabinet's service menu, and `plugin.NAME` is the file that the policy of that name runs from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Config(pub BTreeMap<String, Value>);

/// One key before and after. An absent value is not set here, so it comes from further down.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Difference {
    pub key: String,
    pub from: Option<Value>,
    pub to: Option<Value>,
}

impl Difference {
    /// What several layers' differences have in common. An old value that they do not share is left out, and so is a key
    /// whose new value they do not share.
    pub fn common<'a>(layers: impl Iterator<Item = &'a [Self]> + Clone) -> Vec<Self> {
        let mut common: BTreeMap<&str, Option<Self>> = BTreeMap::new();
        for difference in layers.clone().flatten() {
            common.entry(&difference.key).or_insert_with(|| {
                let those = layers.clone().map(|layer| layer.iter().find(|other| other.key == difference.key));
                let is_from_shared =
                    those.clone().all(|other| other.is_some_and(|other| other.from == difference.from));
                let shared = Self { from: difference.from.clone().filter(|_| is_from_shared), ..difference.clone() };
                those.flatten().all(|other| other.to == difference.to).then_some(shared)
            });
        }
        common.into_values().flatten().collect()
    }
}

impl Config {
    pub fn overlay(&mut self, above: &Self) {
        self.0.extend(above.0.iter().map(|(key, value)| (key.clone(), value.clone())));
    }

    pub fn differences(&self, new: &Self) -> Vec<Difference> {
        let mut names: Vec<_> = self.0.keys().chain(new.0.keys()).collect();
        names.sort();
        names.dedup();
        let difference =
            |key: &String| Difference { key: key.clone(), from: self.0.get(key).cloned(), to: new.0.get(key).cloned() };
        names.into_iter().map(difference).filter(|difference| difference.from != difference.to).collect()
    }

    /// Its settings alone.
    pub fn layer(&self) -> Result<Layer> {
        let settings = self.0.iter().filter(|(key, _)| !key.starts_with(LOCKED) && !key.starts_with(PLUGIN));
        Ok(Layer::deserialize(Value::Object(settings.map(|(key, value)| (key.clone(), value.clone())).collect()))?)
    }

    pub fn has_plugin(&self, policy: &str) -> bool {
        self.0.contains_key(&format!("{PLUGIN}{policy}"))
    }

    /// Takes out the settings and locks that a cabinet does not support, and returns their keys.
    pub(crate) fn hold_back(&mut self, supported: &Capabilities) -> Vec<String> {
        let is_supported = |key: &str| match key.starts_with(PLUGIN) {
            true => supported.mode() == Mode::Controller,
            false => supported.has_setting(key.strip_prefix(LOCKED).unwrap_or(key)),
        };
        let held_back: Vec<String> = self.0.keys().filter(|key| !is_supported(key)).cloned().collect();
        self.0.retain(|key, _| !held_back.contains(key));
        held_back
    }

    /// What a cabinet is sent.
    pub fn document(&self, version: u64, author: &str) -> Result<Desired> {
        let under =
            |prefix| self.0.iter().filter_map(move |(key, value)| Some((key.strip_prefix(prefix)?.to_owned(), value)));
        let plugins = under(PLUGIN).map(|(name, file)| Ok((name, FleetFile::deserialize(file)?)));
        Ok(Desired {
            version,
            settings: json!(self.layer()?),
            locked: under(LOCKED).filter(|(_, locked)| **locked == true).map(|(pattern, _)| pattern).collect(),
            author: author.to_owned(),
            plugins: plugins.collect::<Result<_>>()?,
        })
    }

    /// Whether a cabinet could take it at all.
    pub fn check_bounds(&self) -> Result<()> {
        let document = self.document(u64::MAX, &"x".repeat(512))?;
        document.check_plugins().map_err(|message| Error::invalid("plugin", Message::untranslated(message)))?;
        if serde_json::to_vec(&document)?.len() > MAX_INBOUND_BYTES {
            return Err(Error::invalid("set", message!("hub-settings-too-large-for")));
        }
        Ok(())
    }

    /// Removes keys and groups, and then sets keys. `current` is what `payout.<parameter>` builds on where this layer
    /// has no `payout`.
    pub fn edit(
        &mut self,
        tx: &mut Tx,
        set: &BTreeMap<String, Value>,
        unset: &[String],
        current: &Settings,
    ) -> Result<()> {
        for pattern in unset {
            // A key that a newer hub has stored can be unset too.
            if !self.0.keys().any(|key| is_under(key, pattern)) {
                check_pattern(pattern)?;
            }
            self.0.retain(|key, _| !is_under(key, pattern));
        }
        let mut layer = self.layer()?;
        let mut assignments: Vec<_> = set.iter().collect();
        // A new policy drops the old one's parameters, so it must come before its own.
        assignments.sort_by_key(|(key, _)| !matches!(key.as_str(), "payout" | "payout.policy"));
        for (key, value) in assignments {
            // A cabinet reports the value inside a few more objects.
            let most = MAX_JSON_DEPTH / 2;
            if text::json_depth(value.to_string().as_bytes()) + key.matches('.').count() > most {
                return Err(Error::invalid(
                    key,
                    Message::untranslated(format!("{} is nested more than {most} deep", excerpt(key))),
                ));
            }
            if let Some(pattern) = key.strip_prefix(LOCKED) {
                Layers::check_patterns(&[pattern.to_owned()])?;
                let locked = value.as_bool().ok_or_else(|| {
                    Error::invalid(key, Message::untranslated(format!("{key} must be true or false")))
                })?;
                self.0.insert(key.clone(), locked.into());
            } else if let Some(name) = key.strip_prefix(PLUGIN) {
                let which = value.as_str().or_else(|| value["hash"].as_str()).unwrap_or_default();
                self.0.insert(key.clone(), json!(plugins::find(tx, name, which)?));
            } else {
                layer.set(key, value, current)?;
            }
        }
        if let Some(Key { name, .. }) = layer.keys().find(|key| key.calibration) {
            let message = format!(
                "{name} is one cabinet's calibration; set it with `clawfleet calibrate`, or in that cabinet's menu or config"
            );
            return Err(Error::invalid(name, Message::untranslated(message)));
        }
        self.0.extend(layer.iter().map(|(key, value)| (key.to_owned(), value.clone())));
        Ok(())
    }
}

fn check_pattern(pattern: &str) -> Result<()> {
    if pattern == "locked" || pattern == "plugin" || pattern.starts_with(PLUGIN) {
        return Ok(());
    }
    if pattern.starts_with("payout.") {
        let message = format!("{} cannot be unset alone: set payout as a whole, or unset payout", excerpt(pattern));
        return Err(Error::invalid(pattern, Message::untranslated(message)));
    }
    Ok(Layers::check_patterns(&[pattern.strip_prefix(LOCKED).unwrap_or(pattern).to_owned()])?)
}

/// Whether a key, or any key of a group, bears on odds or money. Locks and plugins do.
pub fn is_guarded(pattern: &str) -> bool {
    let mut named = keys().iter().filter(|key| key.is_under(pattern)).peekable();
    named.peek().is_none() || named.any(|key| key.guarded)
}

/// Whether a cabinet's owner may set this key. They may set the price, the odds and the guarantee.
pub fn is_for_owners(key: &str) -> bool {
    const KEYS: [&str; 11] = [
        "pricing.price",
        "pricing.bundles",
        "payout",
        "guarantee",
        "grip.strong_volts",
        "grip.weak_volts",
        "grip.grab_volts",
        "grip.lift_volts",
        "grip.guarantee_volts",
        "grip.weaken_percent",
        "grip.grab_ms",
    ];
    KEYS.iter().any(|pattern| is_under(key, pattern))
}

/// Whether a key, a lock or a plugin has no effect on a cabinet in monitor mode.
pub fn is_for_board(key: &str) -> bool {
    let pattern = key.strip_prefix(LOCKED).unwrap_or(key);
    !keys().iter().any(|key| key.is_under(pattern) && Mode::Monitor.uses_setting(&key.name))
}
