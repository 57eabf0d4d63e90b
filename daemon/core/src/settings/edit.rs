//! Applying an edit to the layers of the settings.

use clawfleet_protocol::event::InForce;
use clawfleet_protocol::message::MAX_VERSION;
use clawfleet_protocol::mode::Mode;
use clawfleet_protocol::refusal::{Refusal, RefusalCode};
use clawfleet_protocol::settings::{Key, Layer, Layers, is_under, keys};

use crate::port::Edit;

/// Refuses a technician's change that an original board would ignore. The fleet's document is taken whole, because it
/// may also hold the settings for a later conversion.
pub fn require_effect(mode: Mode, edit: &Edit) -> Result<(), Refusal> {
    let (Mode::Monitor, Edit::Local { set, .. }) = (mode, edit) else { return Ok(()) };
    let is_ignored = |name: &str| {
        let mut named = keys().iter().filter(|key| key.is_under(name) || is_under(name, &key.name)).peekable();
        named.peek().is_some() && named.all(|key| !mode.uses_setting(&key.name))
    };
    set.iter().find(|(name, _)| is_ignored(name)).map_or(Ok(()), |(name, _)| {
        Err(Refusal::new(RefusalCode::MonitorMode, format!("{name} cannot be set: {}", Mode::BOARD_DECIDES)))
    })
}

/// The layers after an edit, or `None` if it is a document of the fleet that is in force already.
pub fn edited(in_force: &InForce, edit: Edit) -> Result<Option<Layers>, Refusal> {
    let (mut layers, mut already_stored) = (in_force.layers.clone(), in_force.layers.clone());
    match edit {
        Edit::File(layer) => layers.file = layer,
        Edit::Fleet { version, layer, locked, plugins } => {
            let running = layers.version;
            let is_same = (&layer, &locked, &plugins) == (&layers.fleet, &layers.locked, &layers.plugins);
            if version == running && running > 0 && is_same {
                return Ok(None);
            }
            if version <= running {
                let reason =
                    format!("version {version} is stale: the cabinet runs version {running}; use a higher one");
                return Err(Refusal::new(RefusalCode::StaleVersion, reason));
            }
            if version > MAX_VERSION {
                return Err(format!("version {version} is too high; the highest is {MAX_VERSION}").into());
            }
            if let Some(Key { name, .. }) = layer.keys().find(|key| key.calibration) {
                return Err(format!("{name} is this one cabinet's calibration; set it there, or in its config").into());
            }
            Layers::check_locks(&locked)?;
            layers = Layers { fleet: layer, version, locked, plugins, menu: Layer::default(), ..layers };
        }
        Edit::Local { set, unset } => {
            for pattern in &unset {
                // A key of a newer version can be unset where it is stored.
                if !(layers.menu.unset(pattern) | layers.calibration.unset(pattern)) {
                    Layers::check_patterns(std::slice::from_ref(pattern))?;
                }
            }
            let is_unset = |key: &&Key| layers.menu.get(&key.name).or(layers.calibration.get(&key.name)).is_none();
            let removed = in_force.layers.menu.keys().chain(in_force.layers.calibration.keys()).filter(is_unset);
            let changed = Layer::assigned(&set, &in_force.settings)?;
            if let Some(key) = changed.keys().chain(removed).find(|key| layers.is_locked(key)) {
                return Err(format!("{} is locked by the fleet", key.name).into());
            }
            changed.keys().for_each(|key| _ = already_stored.menu.unset(&key.name));
            layers.calibration.overlay(&changed, |key: &Key| key.calibration);
            layers.menu.overlay(&changed, |key: &Key| !key.calibration);
        }
        Edit::ReloadPolicy => {}
    }
    match layers.above_ceilings(&already_stored).into_iter().next() {
        // The fleet sends all its settings at once, so a value that is left out must not keep the others out too.
        Some(error) if !brings_more(&layers, &in_force.layers) => Err(error.into()),
        _ => Ok(Some(layers)),
    }
}

/// Whether the fleet's part of `new` differs from that of `old` in more than the keys that have ceilings.
fn brings_more(new: &Layers, old: &Layers) -> bool {
    let rest = |layers: &Layers| {
        let mut fleet = layers.fleet.clone();
        layers.fleet.keys().filter(|key| key.ceiling).for_each(|key| _ = fleet.unset(&key.name));
        (fleet, layers.locked.clone(), layers.plugins.clone())
    };
    rest(new) != rest(old)
}

/// Why a stored value is not in force, if one is above its ceiling.
pub fn left_out_for_ceiling(layers: &Layers) -> Option<String> {
    let error = layers.above_ceilings(&Layers::default()).into_iter().next()?;
    Some(format!("{}; unset it where it was set", error.message))
}
