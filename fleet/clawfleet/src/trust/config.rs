//! The `cabinet.toml` of a cabinet that is being enrolled.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use cabinetd::config::{Broker, Config};
use clawfleet_protocol::settings::{Layers, Settings};
use clawfleet_protocol::signature::PublicKey;
use clawfleet_protocol::topic::Name;

use super::authority;
use super::profile::Profile;

pub const FILE: &str = "cabinet.toml";
pub const CERTIFICATE: &str = "cabinet.crt";
pub const KEY: &str = "cabinet.key";
pub const PASSWORD: &str = "password";

const UNWIRED: &str = r#"data_dir = "/var/lib/cabinetd"
socket = "/run/cabinetd/control.sock"

# Simulated hardware, which moves nothing. Put this cabinet's wiring in its place: /usr/share/cabinetd/wiring/ has
# the [hardware] tables for a Pi 4 and a Pi 5.
[hardware]
plugin = "mock"
"#;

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
pub struct Draft(String);

impl Draft {
    /// `template` is a config whose hardware, settings and other tables are taken over.
    pub fn new(template: Option<&Path>, profile: &Profile, uplink: &Uplink) -> Result<Self> {
        let (body, has_settings) = template.map_or(Ok((UNWIRED.to_owned(), false)), read_template)?;
        let settings = if has_settings { String::new() } else { starting_settings(profile) };
        let rest = format!("{}\n\n{}{settings}", body.trim(), uplink.table());
        // Whatever a cabinet would refuse at its first start is refused here, where somebody can mend it.
        let blame =
            || template.map_or("the rule profile allows no settings".to_owned(), |path| path.display().to_string());
        let config = Config::parse(&format!("id = \"a\"\n{rest}"), Path::new(FILE)).with_context(blame)?;
        let settings = Layers { file: config.settings, ..Layers::default() }.resolve().with_context(blame)?;
        profile.rules.check(&settings, &settings).with_context(blame)?;
        Ok(Self(format!("rules = \"{}\"\n{rest}", profile.value())))
    }

    pub fn text(&self, id: &Name) -> String {
        format!(
            "# This folder is /etc/cabinetd on one cabinet. `cabinetd check` says whether it is right.\nid = \"{id}\"\n{}",
            self.0
        )
    }
}

/// Its text with its comments, less what enrolling decides. Also returns whether it has settings.
fn read_template(path: &Path) -> Result<(String, bool)> {
    let text = cabinetd::text::read(path, 1 << 20)?;
    let table: toml::Table = text.parse().with_context(|| format!("{} is not a cabinet's config", path.display()))?;
    ensure!(!table.contains_key("fleet"), "{} has a [fleet] table; take it out, as enroll writes it", path.display());
    let (mut body, mut is_top) = (String::new(), true);
    for line in text.lines() {
        is_top &= !line.trim_start().starts_with('[');
        let key = line.split_once('=').map(|(key, _)| key.trim().trim_matches(['"', '\'']));
        if !(is_top && matches!(key, Some("id" | "rules"))) {
            body.extend([line, "\n"]);
        }
    }
    Ok((body, table.contains_key("settings")))
}

/// The fewest settings with which a cabinet starts under a profile.
fn starting_settings(profile: &Profile) -> String {
    let (rules, mut lines) = (&profile.rules, String::new());
    if let Some(currency) = rules.currency {
        let price = rules.max_price.into_iter().fold(Settings::default().pricing.price, Ord::min);
        lines += &format!("pricing.currency = \"{currency}\"\npricing.price = {price} # {}\n", currency.format(price));
        for (key, limit) in [("prize.value", rules.max_prize_value), ("guarantee.amount", rules.max_guarantee)] {
            lines
                .extend(limit.map(|limit| format!("{key} = {limit} # {}, the most allowed\n", currency.format(limit))));
        }
    }
    if rules.always_strong {
        lines += "payout = { policy = \"skill\", hold = \"strong\" }\n";
    }
    let heading =
        "\n# What the rule profile needs. Set the real amounts, in minor units, here or from the hub.\n[settings]\n";
    if lines.is_empty() { lines } else { format!("{heading}{lines}") }
}
