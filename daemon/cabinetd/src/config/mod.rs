//! The config file. Unknown keys are errors, and each error names its line.
//!
//! - `source`: a TOML file's text, for finding a key's line.
//! - `fleet`: the `[fleet]` table. `credentials`: the files that it names.
//! - `rules`: rule profiles. `update`: the `[update]` table.

mod credentials;
mod fleet;
mod rules;
mod source;
mod update;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result};
use clawfleet_core::{Answer, Prepared, Staff};
use clawfleet_host::Catalog;
use clawfleet_ledger::Reader;
use clawfleet_plugin::abi::EntryPoint;
use clawfleet_plugin::hardware::{Driver, Setup, Wiring};
use clawfleet_protocol::books::Books;
use clawfleet_protocol::message::MAX_TEXT_CHARS;
use clawfleet_protocol::mode::Mode;
use clawfleet_protocol::rules::Rules;
use clawfleet_protocol::settings::MoneyInputs;
use clawfleet_protocol::settings::{Layer, Layers, Settings, SettingsError};
use clawfleet_protocol::topic::Name;
use clawfleet_runtime::PolicyClient;
pub use credentials::{CredentialFiles, Credentials, SYSTEM_AUTHORITIES, certificates};
pub use fleet::{Broker, Fleet, FleetTable};
pub use rules::{bundled as bundled_rules, load as load_rules};
use serde::Deserialize;
use source::Source;
pub use update::{UpdateConfig, UpdateTable};

use crate::logging::Log;
use crate::sound::Speaker;

/// Where a package puts its plugins. The config's own folder of them comes first.
const SYSTEM_PLUGINS: &str = "/usr/lib/clawfleet/plugins";
const MAX_STAFF: usize = 200;

#[derive(Debug)]
pub struct Config {
    pub id: Name,
    /// The id that this cabinet had before. Without it, a ledger that was written under another id is refused.
    renamed_from: Option<Name>,
    pub mode: Mode,
    pub data_dir: PathBuf,
    pub socket: PathBuf,
    pub plugin_dir: PathBuf,
    pub rules: Rules,
    /// A name, or the path of a `.so`.
    pub hardware_plugin: String,
    pub hardware: Setup,
    pub metrics: Option<SocketAddr>,
    pub fleet: Option<Fleet>,
    pub sound: Option<Speaker>,
    pub update: UpdateTable,
    pub keep_days: u32,
    pub log: Log,
    pub staff: Vec<Staff>,
    pub settings: Layer,
    source: Source,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    id: Name,
    renamed_from: Option<Name>,
    #[serde(default)]
    mode: Mode,
    data_dir: Option<PathBuf>,
    socket: Option<PathBuf>,
    plugin_dir: Option<PathBuf>,
    rules: Option<String>,
    hardware: Hardware,
    metrics: Option<Metrics>,
    sound: Option<Speaker>,
    fleet: Option<Fleet>,
    #[serde(default)]
    ledger: Ledger,
    #[serde(default)]
    update: UpdateTable,
    #[serde(default)]
    log: Log,
    #[serde(default)]
    staff: Vec<Staff>,
    #[serde(default)]
    settings: toml::Table,
}

#[derive(Deserialize)]
struct Hardware {
    plugin: String,
    #[serde(flatten)]
    rest: toml::Table,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Metrics {
    listen: String,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Ledger {
    keep_days: u32,
}

impl Default for Ledger {
    fn default() -> Self {
        Self { keep_days: 400 }
    }
}

impl Config {
    pub fn load(path: &Path) -> Result<Self> {
        Self::from_source(Source::read(path)?)
    }

    /// Reads `text` as if it were the file at `path`.
    pub fn parse(text: &str, path: &Path) -> Result<Self> {
        Self::from_source(Source::new(path, text.to_owned()))
    }

    fn from_source(source: Source) -> Result<Self> {
        let file: File = source.parse()?;
        let base_dir = base_dir(source.path())?;
        let place = |path: Option<PathBuf>, default: &str| base_dir.join(path.unwrap_or_else(|| default.into()));
        let settings = Layer::from_json(&serde_json::json!(file.settings)).map_err(|e| settings_error(&source, e))?;
        let rules = load_rules(file.rules.as_deref().unwrap_or("open"), &base_dir);
        let metrics = file.metrics.map(|metrics| {
            let why =
                format!("metrics.listen is {:?}; use an address and a port, as \"127.0.0.1:9750\"", metrics.listen);
            metrics.listen.parse().map_err(|_| source.error("metrics.listen", why))
        });
        check_staff(&file.staff).map_err(|why| source.error("staff", why))?;
        file.fleet.iter().try_for_each(Fleet::check).map_err(|(key, why)| source.error(key, why))?;
        let fleet_keys = file.fleet.as_ref().map_or(&[][..], |fleet| &fleet.trusted_keys);
        file.update.check(fleet_keys).map_err(|(key, why)| source.error(&key, why))?;
        Ok(Self {
            id: file.id,
            update: file.update,
            renamed_from: file.renamed_from,
            mode: file.mode,
            sound: file.sound.map(|speaker| speaker.within(&base_dir)),
            data_dir: place(file.data_dir, "data"),
            socket: place(file.socket, "control.sock"),
            plugin_dir: place(file.plugin_dir, "plugins"),
            rules: rules.map_err(|error| source.error("rules", format!("{error:#}")))?,
            hardware_plugin: file.hardware.plugin,
            hardware: Setup { config: serde_json::json!(file.hardware.rest), base_dir },
            metrics: metrics.transpose()?,
            fleet: file.fleet,
            keep_days: file.ledger.keep_days,
            log: file.log,
            staff: file.staff,
            settings,
            source,
        })
    }

    pub fn path(&self) -> &Path {
        self.source.path()
    }

    pub fn ledger_dir(&self) -> PathBuf {
        self.data_dir.join("ledger")
    }

    /// Where a copy is kept of each policy plugin that the ledger names.
    pub fn plugin_archive_dir(&self) -> PathBuf {
        self.data_dir.join("policies")
    }

    /// Where the staff PINs from the office are kept.
    pub fn staff_file(&self) -> PathBuf {
        self.data_dir.join("staff.json")
    }

    pub fn updates(&self) -> UpdateConfig {
        UpdateConfig {
            table: self.update.clone(),
            rules: self.rules.clone(),
            data_dir: self.data_dir.clone(),
            log: self.log,
        }
    }

    pub fn catalog(&self) -> Catalog {
        catalog(&self.plugin_dir)
    }

    /// Loads the hardware plugin, which touches no hardware yet.
    pub fn driver(&self) -> Result<Driver> {
        let driver = self.catalog().hardware(&self.hardware_plugin, &self.hardware.base_dir);
        driver.map_err(|error| self.error("hardware.plugin", error))
    }

    /// Checks the file's settings against its rule profile, the wiring and the policy. It writes nothing.
    pub fn validate(&self, wiring: &Wiring) -> Result<(Settings, Option<Prepared>)> {
        self.validate_with(wiring, &mut PolicyClient::new(self.catalog()), &mut false)
    }

    /// [`validate`](Self::validate), for a start. If these very settings have run before and only their policy now fails to
    /// load, nobody has made a mistake in the config, and nobody may be there: a power cut during `cp` is enough. The
    /// cabinet then starts on its kept copy of the plugin, or on the fallback grip, and raises an alert.
    ///
    /// The policy client that it returns has the policy running, which saves the boot a second start of it.
    pub fn validate_for_start(&self, wiring: &Wiring) -> Result<PolicyClient> {
        let (mut policies, mut policy_failed) = (PolicyClient::new(self.catalog()), false);
        let has_run = || {
            self.latest_books()
                .is_some_and(|books| books.in_force.layers.file == self.settings && books.in_force.policy.is_some())
        };
        match self.validate_with(wiring, &mut policies, &mut policy_failed) {
            Err(_) if policy_failed && has_run() => Ok(policies),
            verdict => verdict.map(|_| policies),
        }
    }

    fn validate_with(
        &self,
        wiring: &Wiring,
        policies: &mut PolicyClient,
        policy_failed: &mut bool,
    ) -> Result<(Settings, Option<Prepared>)> {
        let missing = wiring.missing();
        if self.mode == Mode::Controller && !missing.is_empty() {
            let hint = "if the original board plays the game, write mode = \"monitor\" below id";
            return Err(self.error("hardware", format!("no game can be played without {}; {hint}", missing.join(", "))));
        }
        if self.mode == Mode::Monitor && !MoneyInputs::INPUTS.into_iter().any(|input| wiring.inputs.contains(input)) {
            return Err(self.error("hardware", "no money can be counted without coin1, coin2, bill or cashless"));
        }
        let layers = Layers { file: self.settings.clone(), ..Layers::default() };
        let mut ask = |question| {
            let answer = policies.answer(question, 0, 0);
            *policy_failed = matches!(answer, Answer::Failed(_));
            answer
        };
        clawfleet_core::validate(self.mode, &layers, &self.rules, wiring, &mut ask)
            .map_err(|error| self.settings_error(error))
    }

    /// Refuses the books of another cabinet, whose coins the fleet would otherwise receive under two ids.
    pub fn check_owner(&self, books: &Books) -> Result<()> {
        let (id, owner) = (&self.id, books.cabinet.as_str());
        if owner.is_empty()
            || [Some(id), self.renamed_from.as_ref()].into_iter().flatten().any(|id| id.as_str() == owner)
        {
            return Ok(());
        }
        let ledger = self.ledger_dir();
        let ledger = ledger.display();
        Err(self.error(
            "id",
            format!(
                "id is \"{id}\", but the ledger in {ledger} belongs to the cabinet \"{owner}\".\n\
                 If this is that cabinet with a new id, add the line renamed_from = \"{owner}\" below id. In a fleet, \
                 first run `clawfleet rename {owner} {id}` at the office.\n\
                 If this is another cabinet with a copy of that one's SD card, move the folder {ledger} away, and a new \
                 ledger begins."
            ),
        ))
    }

    /// The books as the ledger has them, if there is one that can be read.
    pub fn latest_books(&self) -> Option<Books> {
        Some(Reader::open(&self.ledger_dir()).ok()?.latest().ok()?.0)
    }

    /// An error about a dotted key, with the file's name and the key's line.
    pub fn error(&self, key: &str, message: impl std::fmt::Display) -> anyhow::Error {
        self.source.error(key, message)
    }

    pub fn settings_error(&self, error: SettingsError) -> anyhow::Error {
        settings_error(&self.source, error)
    }

    /// A hardware plugin's error, at the line of the first key that it names.
    pub fn hardware_error(&self, message: String) -> anyhow::Error {
        let mut words = message.split(|c: char| !(c.is_ascii_alphanumeric() || "._".contains(c)));
        let key = match message.split_once("unknown field `").and_then(|(_, rest)| rest.split_once('`')) {
            Some((field, _)) if message.starts_with("[hardware]") => format!("hardware.{field}"),
            _ => words.find(|word| word.starts_with("hardware.")).unwrap_or("hardware").to_owned(),
        };
        self.error(&key, &message)
    }
}

static ALSO_LINKED: OnceLock<EntryPoint> = OnceLock::new();

/// For a program that runs the daemon as a library: links in one more hardware plugin. Only the first call counts.
pub fn link_hardware(entry: EntryPoint) {
    ALSO_LINKED.get_or_init(|| entry);
}

/// The plugins in a folder, those of the system, and the linked ones.
pub fn catalog(plugin_dir: &Path) -> Catalog {
    let mut linked: Vec<EntryPoint> = vec![clawfleet_gpio::clawfleet_plugin, clawfleet_mock::clawfleet_plugin];
    linked.extend(ALSO_LINKED.get());
    Catalog::new(vec![plugin_dir.to_owned(), SYSTEM_PLUGINS.into()], &linked)
}

/// The folder at which a config file's relative paths start.
pub fn base_dir(config: &Path) -> Result<PathBuf> {
    let path = std::path::absolute(config).with_context(|| format!("cannot find {}", config.display()))?;
    Ok(path.parent().unwrap_or(&path).to_owned())
}

fn settings_error(source: &Source, error: SettingsError) -> anyhow::Error {
    source.error(&format!("settings.{}", error.key), error.message)
}

fn check_staff(staff: &[Staff]) -> Result<(), String> {
    if staff.len() > MAX_STAFF {
        return Err(format!("there may be {MAX_STAFF} staff at most"));
    }
    for (index, Staff { name, pin }) in staff.iter().enumerate() {
        if name.trim().is_empty() || name.chars().count() > MAX_TEXT_CHARS {
            return Err(format!("each of the staff needs a name, of up to {MAX_TEXT_CHARS} characters"));
        }
        // The four keys have no way to say that a PIN is complete, so the menu goes by its length.
        if !(4..=8).contains(&pin.len())
            || !pin.bytes().all(|byte| byte.is_ascii_digit())
            || pin.len() != staff[0].pin.len()
        {
            return Err(format!("the PIN of {name:?} must have 4 to 8 digits, and as many as every other PIN"));
        }
        if let Some(other) = staff[..index].iter().find(|other| other.pin == *pin) {
            return Err(format!(
                "{:?} and {name:?} have the same PIN, so an entry could not name its owner",
                other.name
            ));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEAD: &str = "id = \"a\"\n[hardware]\nplugin = \"mock\"\n";

    fn error(text: &str) -> String {
        format!("{:#}", Config::parse(text, Path::new("c.toml")).unwrap_err())
    }

    #[test]
    fn the_commented_example_is_valid() {
        let example = include_str!("../../../../deploy/cabinet.toml");
        let config = Config::parse(example, Path::new("/etc/cabinetd/cabinet.toml")).unwrap();
        assert_eq!(config.data_dir, Path::new("/etc/cabinetd/data"));
        // So is every line that it has commented out.
        let uncommented = example.replace("\n#[", "\n[").replace("\n#- ", "\n");
        let config = Config::parse(&uncommented, Path::new("cabinet.toml")).unwrap();
        assert!(config.fleet.is_some() && config.metrics.is_some() && !config.staff.is_empty());
    }

    #[test]
    fn an_error_names_its_line_however_the_key_is_written() {
        for (tail, start) in [
            ("[settings]\n\ngrip.strong_volts = 52", "c.toml:6: grip.strong_volts is 52"),
            ("[settings.grip]\nweak_volts = 9\nstrong_volts = 52", "c.toml:6: grip.strong_volts is 52"),
            ("[settings]\n\n\"grip.strong_volts\" = 52", "c.toml:6: grip.strong_volts is 52"),
            ("[settings]\npricing = {prise = 1}", "c.toml:5: there is no setting \"pricing.prise\""),
            ("[metrics]\nport = 1", "c.toml:5: unknown field `port`, expected `listen`"),
            ("[metrics]\nlisten = \"9750\"", "c.toml:5: metrics.listen is \"9750\""),
            ("[fleet]\nbroker = \"http://x\"\nname = \"f\"", "c.toml:5: "),
            ("[fleet]\nbroker = \"mqtt://x\"\nname = \"f\"", "c.toml:4: "),
            ("[[staff]]\nname = \"a\"\npin = \"12\"", "c.toml:4: the PIN of \"a\""),
            ("oops", "c.toml:4: "),
        ] {
            let found = error(&format!("{HEAD}{tail}"));
            assert!(found.starts_with(start) && !found.contains('\n'), "{found}");
        }
    }
}
