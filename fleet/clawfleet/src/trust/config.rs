//! The `cabinet.toml` of a cabinet that is being enrolled.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use cabinetd::config::{Config, FleetTable};
use clawfleet_protocol::mode::Mode;
use clawfleet_protocol::settings::{Layer, Layers};
use clawfleet_protocol::signature::PublicKey;
use clawfleet_protocol::topic::Name;

use super::profile::Profile;
use super::starting::{self, Chosen};
use super::template::Template;

pub const FILE: &str = "cabinet.toml";
const INSTANCE_DATA: &str = "/var/lib/cabinetd-";

#[derive(Debug, clap::Args)]
pub struct ReleaseKeys {
    /// A release.pub whose releases the cabinets run. Without one, they take no update from the office
    #[arg(long, value_name = "FILE")]
    release_key: Vec<PathBuf>,
}

impl ReleaseKeys {
    fn read(&self) -> Result<Vec<PublicKey>> {
        let read = |path: &PathBuf| {
            // The error does not quote the file, which may be the secret half.
            let unfit = |_| anyhow!("{} is not a release.pub from `clawfleet release keygen`", path.display());
            cabinetd::text::read(path, 4096)?.trim().parse().map_err(unfit)
        };
        self.release_key.iter().map(read).collect()
    }
}

/// All of a config but its id, which is all that differs between the cabinets of one list.
#[derive(Debug)]
pub struct Draft {
    pub text: String,
    /// The settings that the operator did not write.
    pub chosen: Vec<Chosen>,
    pub is_unwinnable: bool,
    /// The name of the `cabinetd@` unit whose data folder the template names, if it names one.
    pub instance: Option<String>,
    pub data_dir: PathBuf,
    pub takes_updates: bool,
    /// What the wiring needs in the Pi's `config.txt`.
    pub boot_lines: Vec<String>,
}

impl Draft {
    /// `path` is a config whose hardware, settings and other tables are taken over.
    ///
    /// The settings of a shipped template are replaced with ones that fit the profile. An operator's own are never
    /// changed. They are added to only if the profile refuses them as they are.
    pub fn new(
        path: Option<&Path>,
        profile: &Profile,
        release_keys: &ReleaseKeys,
        fleet: Option<&FleetTable>,
    ) -> Result<Self> {
        let (mut template, rules) = (Template::load(path)?, &profile.rules);
        let name = path.map_or("the default template".to_owned(), |path| path.display().to_string());
        template.trust_release_keys(&release_keys.read()?)?;
        let fleet = fleet.map(FleetTable::to_string).unwrap_or_default();
        let text = |template: &Template| format!("{}\n\n{fleet}", template.text().trim());
        // Whatever a cabinet would refuse at its first start is refused here, where somebody can mend it.
        let read = |template: &Template| {
            let config = Config::parse(&format!("id = \"a\"\n{}", text(template)), Path::new(FILE))?;
            let settings = Layers { file: config.settings.clone(), ..Layers::default() }.resolve()?;
            anyhow::Ok((config, settings))
        };
        let (Config { settings: written, mode, data_dir, update, .. }, settings) =
            read(&template).with_context(|| name.clone())?;
        // No rule profile binds an original board, but it still gives the currency of a shipped template.
        let check = |settings| if mode == Mode::Monitor { Ok(()) } else { rules.check(&settings, &settings) };
        let mut chosen = if template.is_shipped {
            template.clear_settings();
            starting::choose(rules, &Layer::default(), Some(&settings))
        } else if check(settings).is_err() {
            starting::choose(rules, &written, None)
        } else {
            Vec::new()
        };
        chosen.retain(|chosen| mode.uses_setting(&chosen.key));
        if !chosen.is_empty() {
            template.add_settings(&chosen).with_context(|| name.clone())?;
        }
        let (_, settings) = read(&template).context("the rule profile allows no settings")?;
        let is_unwinnable = mode == Mode::Controller && settings.is_unwinnable();
        check(settings).map_err(|error| {
            anyhow!(
                "{name}: {error}. This command does not change the settings of your own template. Correct them, or remove \
                 them so that it chooses values for this profile"
            )
        })?;
        let text = format!("rules = \"{}\"\n{}", profile.value(), text(&template));
        let instance = data_dir
            .to_str()
            .and_then(|folder| folder.strip_prefix(INSTANCE_DATA))
            .filter(|name| name.parse::<Name>().is_ok());
        let (instance, takes_updates) =
            (instance.map(str::to_owned), !update.trusted_keys.is_empty() && !rules.no_updates);
        Ok(Self { text, chosen, is_unwinnable, instance, data_dir, takes_updates, boot_lines: template.boot_lines })
    }

    /// Where the cabinet's folder goes on its Pi.
    pub fn home(&self) -> String {
        self.instance.as_ref().map_or("/etc/cabinetd".to_owned(), |name| format!("/etc/cabinetd/{name}"))
    }

    pub fn text(&self, id: &Name) -> String {
        format!(
            "# This folder is {} on one cabinet. `cabinetd check` says whether it is right.\nid = \"{id}\"\n{}",
            self.home(),
            self.text
        )
    }
}
