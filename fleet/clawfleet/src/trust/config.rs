//! The `cabinet.toml` of a cabinet that is being enrolled.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use cabinetd::config::{Broker, Config};
use clawfleet_protocol::mode::Mode;
use clawfleet_protocol::settings::{Layer, Layers};
use clawfleet_protocol::signature::PublicKey;
use clawfleet_protocol::topic::Name;

use super::authority;
use super::profile::Profile;
use super::starting::{self, Chosen};
use super::template::Template;

pub const FILE: &str = "cabinet.toml";
pub const CERTIFICATE: &str = "cabinet.crt";
pub const KEY: &str = "cabinet.key";
pub const PASSWORD: &str = "password";
const INSTANCE_DATA: &str = "/var/lib/cabinetd-";

/// How a cabinet reaches its fleet.
#[derive(Debug)]
pub struct Uplink {
    pub broker: Broker,
    pub fleet: Name,
    pub key: PublicKey,
    pub has_password: bool,
    /// The broker's certificate is from a public authority, and not the fleet's.
    pub is_public: bool,
}

impl Uplink {
    pub fn needs_authority(&self) -> bool {
        self.broker.tls && !self.is_public
    }

    fn table(&self) -> String {
        let Self { broker, fleet, key, .. } = self;
        let mut table = format!("[fleet]\nbroker = \"{broker}\"\nname = \"{fleet}\"\ntrusted_keys = [\"{key}\"]\n");
        if self.needs_authority() {
            table += &format!("ca = \"{}\"\n", authority::CERTIFICATE);
        }
        table
            + &if self.has_password {
                format!("password_file = \"{PASSWORD}\"\n")
            } else {
                format!("certificate = \"{CERTIFICATE}\"\nkey = \"{KEY}\"\n")
            }
    }
}

/// All of a config but its id, which is all that differs between the cabinets of one list.
#[derive(Debug)]
pub struct Draft {
    text: String,
    /// The settings that the operator did not write.
    pub chosen: Vec<Chosen>,
    pub is_unwinnable: bool,
    /// The name of the `cabinetd@` unit whose data folder the template names, if it names one.
    pub instance: Option<String>,
}

impl Draft {
    /// `path` is a config whose hardware, settings and other tables are taken over.
    ///
    /// The settings of a shipped template are replaced with ones that fit the profile. An operator's own are never
    /// changed. They are added to only if the profile refuses them as they are.
    pub fn new(path: Option<&Path>, profile: &Profile, uplink: &Uplink) -> Result<Self> {
        let (mut template, rules) = (Template::load(path)?, &profile.rules);
        let name = path.map_or("the default template".to_owned(), |path| path.display().to_string());
        let text = |template: &Template| format!("{}\n\n{}", template.text().trim(), uplink.table());
        // Whatever a cabinet would refuse at its first start is refused here, where somebody can mend it.
        let read = |template: &Template| {
            let config = Config::parse(&format!("id = \"a\"\n{}", text(template)), Path::new(FILE))?;
            let settings = Layers { file: config.settings.clone(), ..Layers::default() }.resolve()?;
            anyhow::Ok((config, settings))
        };
        let (Config { settings: written, mode, data_dir, .. }, settings) =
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
                "{name}: {error}. Enroll does not change the settings of your own template. Correct them, or remove \
                 them so that enroll chooses values for this profile"
            )
        })?;
        let text = format!("rules = \"{}\"\n{}", profile.value(), text(&template));
        let instance = data_dir
            .to_str()
            .and_then(|folder| folder.strip_prefix(INSTANCE_DATA))
            .filter(|name| name.parse::<Name>().is_ok());
        Ok(Self { text, chosen, is_unwinnable, instance: instance.map(str::to_owned) })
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
