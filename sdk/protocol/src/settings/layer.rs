//! Sparse sets of keys, and how they stack into [`Settings`].

use crate::refusal::RefusalCode;
use std::collections::{BTreeMap, BTreeSet};

use clawfleet_plugin::text::excerpt;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Key, Settings, SettingsError, is_under, keys};
use crate::bytes::Sha256Sum;
use crate::is_default;

const PAYOUT: &str = "payout";
/// The most that the names and values of a layer's unknown keys may take. With this, every entry stays in its bound.
const MAX_UNKNOWN_BYTES: usize = 8 * 1024;
/// No version has a key with a longer name.
const MAX_NAME_BYTES: usize = 128;
/// The most that the fleet's locks may take.
const MAX_LOCK_BYTES: usize = 4 * 1024;

/// What to do with a key that this version does not know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum UnknownKeys {
    /// A person typed it, so it is a mistake.
    Refuse,
    /// A program sent it, and that program may be newer.
    Keep,
}

/// Some keys and their values, by dotted name. Keys of a newer version are kept, and have no effect.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Layer(BTreeMap<String, Value>);

impl Layer {
    /// Reads nested tables, dotted keys or a mix of both, and checks each value on its own. An unknown key is an error.
    pub fn from_json(document: &Value) -> Result<Self, SettingsError> {
        Self::read(document, UnknownKeys::Refuse)
    }

    /// As [`from_json`](Self::from_json), for a document from a program that may be newer. Unknown keys are kept,
    /// unless they are known ones with one letter wrong.
    pub fn from_any_version(document: &Value) -> Result<Self, SettingsError> {
        Self::read(document, UnknownKeys::Keep)
    }

    fn read(document: &Value, unknown: UnknownKeys) -> Result<Self, SettingsError> {
        let mut layer = Self::default();
        if let Some(name) = layer.merge("", document, unknown)? {
            return Err(SettingsError::new(&name, format!("{name} is given twice")));
        }
        if serde_json::json!(BTreeMap::from_iter(layer.unknown())).to_string().len() > MAX_UNKNOWN_BYTES {
            let message = format!("the keys that this version does not know take over {MAX_UNKNOWN_BYTES} bytes");
            return Err(SettingsError::new("", message));
        }
        layer.check()?;
        Ok(layer)
    }

    /// Sets one key, or a table of them. A `payout.<parameter>` changes that parameter of this layer's `payout`, or
    /// of the one in `current` if this layer has none. On an error the layer is as it was.
    pub fn set(&mut self, name: &str, value: &Value, current: &Settings) -> Result<(), SettingsError> {
        let mut changed = self.clone();
        if let Some(parameter) = name.strip_prefix("payout.") {
            let payout = changed.0.entry(PAYOUT.to_owned()).or_insert_with(|| serde_json::json!(current.payout));
            if parameter == "policy" && payout["policy"] != *value {
                // The old policy's parameters mean nothing to the new one.
                *payout = Value::Object(Map::new());
            }
        }
        changed.merge(name, value, UnknownKeys::Refuse)?;
        changed.check()?;
        *self = changed;
        Ok(())
    }

    /// The layer that some `KEY = VALUE` assignments make, taken in order as by [`set`](Self::set).
    pub fn assigned(assignments: &[(String, Value)], current: &Settings) -> Result<Self, SettingsError> {
        let mut layer = Self::default();
        assignments.iter().try_for_each(|(name, value)| layer.set(name, value, current))?;
        Ok(layer)
    }

    /// Takes over those of `other`'s keys that are `wanted`.
    pub fn overlay(&mut self, other: &Self, wanted: impl Fn(&Key) -> bool) {
        let taken = other.0.iter().filter(|(name, _)| Key::find(name).is_some_and(&wanted));
        self.0.extend(taken.map(|(name, value)| (name.clone(), value.clone())));
    }

    /// Takes over all of `other`'s keys, known or not.
    pub fn extend(&mut self, other: &Self) {
        self.0.extend(other.0.clone());
    }

    /// Removes a key, or a whole group, and returns whether this layer had any of it.
    pub fn unset(&mut self, pattern: &str) -> bool {
        let before = self.0.len();
        self.0.retain(|name, _| !is_under(name, pattern));
        self.0.len() < before
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(name)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }

    /// The known keys that this layer sets.
    pub fn keys(&self) -> impl Iterator<Item = &'static Key> {
        self.0.keys().filter_map(|name| Key::find(name))
    }

    /// The keys that this version does not know, and their values.
    pub fn unknown(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.iter().filter(|(name, _)| Key::find(name).is_none())
    }

    /// The keys in which `settings` differ from `base`.
    pub fn difference(settings: &Settings, base: &Settings) -> Self {
        let (new, old) = (settings.to_json(), base.to_json());
        let changed = keys().iter().filter_map(|key| {
            let pointer = format!("/{}", key.name.replace('.', "/"));
            let value = new.pointer(&pointer);
            (value != old.pointer(&pointer)).then(|| (key.name.clone(), value.cloned().unwrap_or(Value::Null)))
        });
        Self(changed.collect())
    }

    /// Returns a key whose value it replaced, if there was one.
    fn merge(&mut self, name: &str, value: &Value, unknown: UnknownKeys) -> Result<Option<String>, SettingsError> {
        let replaced = if Key::find(name).is_some() {
            self.0.insert(name.to_owned(), value.clone())
        } else if let Some(parameter) = name.strip_prefix("payout.") {
            match self.0.entry(PAYOUT.to_owned()).or_insert_with(|| Value::Object(Map::new())) {
                Value::Object(payout) => payout.insert(parameter.to_owned(), value.clone()),
                _ => return Err(SettingsError::new(PAYOUT, "payout must be a table")),
            }
        } else if name.is_empty() || keys().iter().any(|key| key.is_under(name)) {
            return self.merge_group(name, value, unknown);
        } else if unknown == UnknownKeys::Refuse || name.len() > MAX_NAME_BYTES || is_misspelled(name) {
            return Err(unknown_key(name));
        } else if value.is_object() {
            return self.merge_group(name, value, unknown);
        } else {
            self.0.insert(name.to_owned(), value.clone())
        };
        Ok(replaced.map(|_| excerpt(name)))
    }

    fn merge_group(
        &mut self,
        name: &str,
        value: &Value,
        unknown: UnknownKeys,
    ) -> Result<Option<String>, SettingsError> {
        let what = if name.is_empty() { "settings" } else { name };
        let table = value.as_object().ok_or_else(|| {
            SettingsError::new(name, format!("{what} is {}, but must be a table", excerpt(&value.to_string())))
        })?;
        table.iter().try_fold(None, |replaced, (child, value)| {
            let merged = match (name, child.as_str()) {
                ("", "") => Err(unknown_key("")),
                ("", _) => self.merge(child, value, unknown),
                _ => self.merge(&format!("{name}.{child}"), value, unknown),
            };
            Ok(replaced.or(merged?))
        })
    }

    fn known(&self) -> impl Iterator<Item = (&'static Key, &Value)> {
        self.iter().filter_map(|(name, value)| Some((Key::find(name)?, value)))
    }

    fn check(&self) -> Result<(), SettingsError> {
        self.known().try_for_each(|(key, value)| {
            key.check(value)
                .map_err(|message| SettingsError::new(&key.name, message).coded(RefusalCode::InvalidValue, None))
        })
    }
}

/// Whether `name` is a known key with one letter wrong, as in `pricing.prise`. No version adds such a key, so it is a
/// mistake whoever sent it. Short words and numbered ones do not count, because `money.coin3` could well be added.
fn is_misspelled(name: &str) -> bool {
    let words = |name| str::split(name, ['.', '_']);
    keys().iter().filter(|key| key.name != name && words(&key.name).count() == words(name).count()).any(|key| {
        let mut differing = words(&key.name).zip(words(name)).filter(|(known, given)| known != given);
        let is_typo = |(known, given): (&str, &str)| {
            let is_plain = known.len() >= 4 && !known.contains(|letter: char| letter.is_ascii_digit());
            is_plain && strsim::damerau_levenshtein(known, given) == 1
        };
        differing.next().is_some_and(is_typo) && differing.next().is_none()
    })
}

/// The error for a key that does not exist, with the nearest that does.
pub(super) fn unknown_key(name: &str) -> SettingsError {
    let shown = excerpt(name);
    let groups = keys().iter().flat_map(|key| key.name.match_indices('.').map(|(end, _)| &key.name[..end]));
    let names = || keys().iter().map(|key| key.name.as_str());
    let last_word = |name: &str| name.rsplit('.').next().unwrap_or_default().to_owned();
    let distance = |known: &str| strsim::damerau_levenshtein(&shown, known);
    // A name without its group, such as `price`, is compared with the last word of each key too.
    let nearest = (names().chain(groups))
        .map(|known| (distance(known).min(distance(&last_word(known))), known))
        .min()
        .filter(|(distance, _)| *distance <= 3.min(shown.len() / 2))
        .map(|(_, known)| known);
    let in_another_group = || names().find(|known| last_word(known) == last_word(&shown));
    let hint = nearest.or_else(in_another_group).map_or(String::new(), |known| format!("; did you mean {known}?"));
    SettingsError::new(name, format!("there is no setting {shown:?}{hint}"))
}

/// Where a cabinet's settings come from. Each layer wins over those before it, and all over the defaults.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Layers {
    #[serde(skip_serializing_if = "is_default")]
    pub file: Layer,
    #[serde(skip_serializing_if = "is_default")]
    pub fleet: Layer,
    /// The version of the fleet's layer; 0 until there is one.
    pub version: u64,
    /// Keys and groups that the fleet does not let the service menu change.
    #[serde(skip_serializing_if = "is_default")]
    pub locked: Vec<String>,
    /// The policies for which the fleet names a file. That file is the only one that such a name stands for.
    #[serde(skip_serializing_if = "is_default")]
    pub plugins: BTreeMap<String, Sha256Sum>,
    /// Changed at the cabinet. It shows as drift, until a higher fleet version empties it.
    #[serde(skip_serializing_if = "is_default")]
    pub menu: Layer,
    /// Measured or learned at the cabinet. The fleet's changes leave it alone.
    #[serde(skip_serializing_if = "is_default")]
    pub calibration: Layer,
}

impl Layers {
    /// Stacks the layers, and checks the result as a whole.
    pub fn resolve(&self) -> Result<Settings, SettingsError> {
        let mut document = Value::Object(Map::new());
        for layer in [&self.file, &self.fleet, &self.menu, &self.calibration] {
            layer.check()?;
            for (key, value) in layer.known() {
                *key.name.split('.').fold(&mut document, |table, part| &mut table[part]) = value.clone();
            }
        }
        let settings = Settings::deserialize(&document).map_err(|error| SettingsError::new("", error.to_string()))?;
        settings.check()?;
        Ok(settings)
    }

    /// Checks that each of `patterns` names a key or a group.
    pub fn check_patterns(patterns: &[String]) -> Result<(), SettingsError> {
        if patterns.len() > keys().len() {
            return Err(SettingsError::new("locked", "more keys are named than there are settings"));
        }
        let unknown = patterns.iter().find(|pattern| !keys().iter().any(|key| key.is_under(pattern)));
        unknown.map_or(Ok(()), |pattern| Err(unknown_key(pattern)))
    }

    /// Checks the size of the fleet's locks. They may name keys of a newer version.
    pub fn check_locks(locked: &[String]) -> Result<(), SettingsError> {
        if serde_json::json!(locked).to_string().len() > MAX_LOCK_BYTES {
            return Err(SettingsError::new("locked", format!("locked takes over {MAX_LOCK_BYTES} bytes")));
        }
        Ok(())
    }

    /// The stored keys that this version does not know, and such locks as `locked.KEY`.
    pub fn unknown_names(&self) -> Vec<String> {
        let layers = [&self.fleet, &self.menu, &self.calibration];
        let keys_set = layers.into_iter().flat_map(Layer::unknown).map(|(name, _)| name.to_owned());
        let locks = self.locked.iter().filter(|pattern| !keys().iter().any(|key| key.is_under(pattern)));
        BTreeSet::from_iter(keys_set.chain(locks.map(|pattern| format!("locked.{pattern}")))).into_iter().collect()
    }

    pub fn is_locked(&self, key: &Key) -> bool {
        self.locked.iter().any(|pattern| key.is_under(pattern))
    }
}

#[cfg(test)]
mod tests {
    use clawfleet_plugin::grip::Volts;
    use clawfleet_plugin::schema::Kind;
    use serde_json::json;

    use super::super::Shape;
    use super::*;
    use crate::money::Amount;

    fn layer(document: Value) -> Layer {
        Layer::from_json(&document).unwrap()
    }

    fn refusal(document: Value) -> String {
        let resolve = || Layers { file: Layer::from_json(&document)?, ..Layers::default() }.resolve();
        resolve().unwrap_err().message
    }

    #[test]
    fn the_table_of_keys_and_the_typed_settings_agree() {
        // Every default has a key and is in its range...
        let defaults = layer(Settings::default().to_json());
        assert_eq!(Layers { file: defaults, ..Layers::default() }.resolve().unwrap(), Settings::default());
        // ...and every key that has no default reaches a field.
        for key in keys().iter().filter(|key| Settings::default().get(&key.name).is_none()) {
            let value = match &key.shape {
                Shape::Simple(Kind::Number { .. }) => json!(40),
                Shape::Simple(Kind::Choice { options }) => json!(options[0]),
                _ => json!(500),
            };
            let settings = Layers { file: layer(json!({&key.name: value})), ..Layers::default() }.resolve().unwrap();
            assert_eq!(settings.get(&key.name), Some(value), "{}", key.name);
        }
    }

    #[test]
    fn the_last_layer_wins_and_payout_is_replaced_whole() {
        let settings = Layers {
            file: layer(json!({"pricing": {"price": 10}, "payout": {"policy": "fixed", "games": 4}})),
            fleet: layer(json!({"pricing.price": 20, "grip": {"weak_volts": 7.5}, "payout": {"policy": "skill"}})),
            menu: layer(json!({"pricing": {"price": 30}})),
            ..Layers::default()
        }
        .resolve()
        .unwrap();
        assert_eq!(settings.pricing.price, Amount(30));
        assert_eq!(settings.grip.weak_volts, Volts::from_millivolts(7500));
        assert_eq!(settings.get("payout"), Some(json!({"policy": "skill"})));
    }

    #[test]
    fn one_parameter_of_the_payout_can_be_changed() {
        let file = layer(json!({"payout": {"policy": "feedback", "games": 4, "wins": 2}}));
        let current = Layers { file, ..Layers::default() }.resolve().unwrap();
        let mut menu = Layer::default();
        menu.set("payout.games", &json!(9), &current).unwrap();
        assert_eq!(menu, layer(json!({"payout": {"policy": "feedback", "games": 9, "wins": 2}})));
        menu.set("payout.policy", &json!("skill"), &current).unwrap();
        assert_eq!(menu, layer(json!({"payout": {"policy": "skill"}})));
    }

    #[test]
    fn keys_of_a_newer_version_are_kept_have_no_effect_and_can_be_unset() {
        let document = json!({"pricing": {"price": 7, "price.late": 9, "tax": 5}, "scent": {"mix": {"volume": 3}}});
        let fleet = Layer::from_any_version(&document).unwrap();
        let mut layers = Layers { fleet, locked: vec!["scent".to_owned(), "grip".to_owned()], ..Layers::default() };
        assert_eq!(layers.resolve().unwrap().pricing.price, Amount(7));
        assert_eq!(layers.unknown_names(), ["locked.scent", "pricing.price.late", "pricing.tax", "scent.mix.volume"]);
        layers.fleet.set("game.seconds", &json!(5), &Settings::default()).unwrap();
        assert!(layers.fleet.unset("scent") && layers.fleet.unset("pricing"));
        assert_eq!(layers.fleet, layer(json!({"game.seconds": 5})));

        let refusal = |document| Layer::from_any_version(&document).unwrap_err().message;
        assert!(refusal(json!({"tune": "x".repeat(9000)})).contains("take over 8192 bytes"));
        assert!(refusal(json!({"x".repeat(200): {"a": 1}})).starts_with("there is no setting"));
        assert!(Layer::from_any_version(&json!({"scent": 1, "game.seconds": 0})).is_err());
    }

    #[test]
    fn a_misspelled_key_is_refused_from_any_version_and_no_real_key_looks_like_one() {
        for name in ["pricing.prise", "prcing.price", "grip.weak_vlots"] {
            assert!(Layer::from_any_version(&json!({name: 1})).unwrap_err().message.contains("did you mean"), "{name}");
        }
        let possible = ["money.coin3.value", "motion.w_speed", "prize.min_ms", "pricing.tax"];
        for name in keys().iter().map(|key| key.name.as_str()).chain(possible) {
            assert!(!is_misspelled(name), "an older cabinet would refuse {name} as a misspelling");
        }
    }

    #[test]
    fn refusals_name_the_cause() {
        for (document, message) in [
            (json!({"pricing": {"prise": 1}}), "there is no setting \"pricing.prise\"; did you mean pricing.price?"),
            (json!({"prcing": {}}), "there is no setting \"prcing\"; did you mean pricing?"),
            (json!({"price": 200}), "there is no setting \"price\"; did you mean pricing.price?"),
            (json!({"weak_vlots": 9}), "there is no setting \"weak_vlots\"; did you mean grip.weak_volts?"),
            (json!({"game.price": 200}), "there is no setting \"game.price\"; did you mean pricing.price?"),
            (json!({"": {"": 1}}), "there is no setting \"\""),
            (json!({"grip": 5}), "grip is 5, but must be a table"),
            (json!([1]), "settings is [1], but must be a table"),
            (json!({"grip.strong_volts": 52}), "grip.strong_volts is 52; use a number from 15 to 50"),
            (json!({"grip.strong_volts": 49}), "grip.strong_volts is 49, but the coil supply is 48 V; use 15 to 48"),
            (json!({"pricing.price": 1.5}), "pricing.price is 1.5; use a whole number of minor units"),
            (json!({"pricing.bundles": [[500, 6]]}), "pricing.bundles is [[500,6]]; use a list such as"),
            (json!({"payout": {"games": 3}}), "payout is {\"games\":3}; use a table such as"),
            (json!({"payout": {"policy": "../x"}}), "payout is {\"policy\":\"../x\"}; use a table such as"),
            (json!({"money.bill.min_ms": 400}), "money.bill.min_ms is 400, which is above its max_ms of 300"),
            (json!({"grip.guarantee_volts": 20}), "grip.guarantee_volts is 20, but a guarantee cannot be weaker"),
            (json!({"grip.heat_budget_s": 5}), "grip.heat_budget_s is 5, but one game may take 16 s"),
        ] {
            assert!(refusal(document.clone()).starts_with(message), "{}", refusal(document));
        }
    }
}
