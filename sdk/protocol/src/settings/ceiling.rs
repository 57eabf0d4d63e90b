//! The keys that protect the hardware. The config file's value, or else the default, is the most that they can be.

use crate::refusal::RefusalCode;
use serde_json::Value;

use super::{Key, Layer, Layers, Settings, SettingsError};

impl Layers {
    /// An error for each value of the fleet or the menu that is above its ceiling, apart from those that `before` had
    /// too.
    pub fn above_ceilings(&self, before: &Self) -> Vec<SettingsError> {
        let mut errors = Vec::new();
        for (layer, before) in [(&self.fleet, &before.fleet), (&self.menu, &before.menu)] {
            for (key, value, most) in self.excesses(layer).filter(|(key, ..)| layer.get(key) != before.get(key)) {
                let message = format!(
                    "{key} is {value}, but it protects the coil from heat, so only the cabinet's config file can raise it above {most}"
                );
                errors.push(SettingsError::new(key, message).coded(RefusalCode::AboveCeiling, Some(most)));
            }
        }
        errors
    }

    /// The same layers without the values that are above their ceilings.
    pub fn within_ceilings(&self) -> Self {
        let mut within = self.clone();
        self.excesses(&self.fleet).for_each(|(key, ..)| _ = within.fleet.unset(key));
        self.excesses(&self.menu).for_each(|(key, ..)| _ = within.menu.unset(key));
        within
    }

    /// Each key of `layer` that is above its ceiling, with its value and that ceiling.
    fn excesses<'a>(&'a self, layer: &'a Layer) -> impl Iterator<Item = (&'static str, u64, u64)> + 'a {
        layer.keys().filter(|key| key.ceiling).filter_map(|Key { name, .. }| {
            let most = self.file.get(name).cloned().or_else(|| Settings::default().get(name))?.as_u64()?;
            let value = layer.get(name).and_then(Value::as_u64)?;
            (value > most).then_some((name.as_str(), value, most))
        })
    }
}
