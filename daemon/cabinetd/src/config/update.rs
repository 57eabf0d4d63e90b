//! The `[update]` table: whose releases the cabinet runs, and how it tries them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clawfleet_protocol::refusal::{Refusal, RefusalCode};
use clawfleet_protocol::release::Release;
use clawfleet_protocol::rules::Rules;
use clawfleet_protocol::signature::PublicKey;
use serde::Deserialize;

use super::source::Source;
use super::{base_dir, rules};
use crate::logging::Log;

const MAX_KEYS: usize = 8;
const MAX_SECONDS: u64 = 3600;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct UpdateTable {
    pub trusted_keys: Vec<PublicKey>,
    trial_s: u64,
    connect_s: u64,
}

impl Default for UpdateTable {
    fn default() -> Self {
        Self { trusted_keys: Vec::new(), trial_s: 90, connect_s: 60 }
    }
}

impl UpdateTable {
    /// How long a release must run without a crash or a hang.
    pub fn trial_length(&self) -> Duration {
        Duration::from_secs(self.trial_s.min(MAX_SECONDS))
    }

    /// How long a release, or a new address of the broker, has to reach the hub.
    pub fn connect_within(&self) -> Duration {
        Duration::from_secs(self.connect_s.min(MAX_SECONDS))
    }

    /// The error is the key at fault, and why.
    pub(super) fn check(&self, fleet_keys: &[PublicKey]) -> Result<(), (String, String)> {
        let fault = |key: &str, why: String| Err((format!("update.{key}"), format!("update.{key} {why}")));
        for (key, seconds) in [("trial_s", self.trial_s), ("connect_s", self.connect_s)] {
            if !(1..=MAX_SECONDS).contains(&seconds) {
                return fault(key, format!("is {seconds}; use 1 to {MAX_SECONDS}"));
            }
        }
        if self.trusted_keys.len() > MAX_KEYS {
            return fault("trusted_keys", format!("may have {MAX_KEYS} keys at most"));
        }
        if self.trusted_keys.iter().any(|key| fleet_keys.contains(key)) {
            return fault(
                "trusted_keys",
                "has the fleet's key, which is on the hub; give the text of release.pub".to_owned(),
            );
        }
        Ok(())
    }
}

/// All of a config that decides which program runs.
#[derive(Clone, Debug)]
pub struct UpdateConfig {
    pub table: UpdateTable,
    pub rules: Rules,
    pub data_dir: PathBuf,
    pub log: Log,
}

impl UpdateConfig {
    /// Reads only these parts of the file, because the others may be meant for a newer release. If they cannot be read,
    /// the package's own program runs, and says what is wrong.
    pub fn load(path: &Path) -> Option<Self> {
        #[derive(Deserialize)]
        struct File {
            data_dir: Option<PathBuf>,
            rules: Option<String>,
            update: toml::Table,
            #[serde(default)]
            log: toml::Table,
        }
        let (mut file, base_dir) = (Source::read(path).ok()?.parse::<File>().ok()?, base_dir(path).ok()?);
        file.update.retain(|key, _| ["trusted_keys", "trial_s", "connect_s"].contains(&key));
        Some(Self {
            table: file.update.try_into().ok()?,
            rules: rules::load(file.rules.as_deref().unwrap_or("open"), &base_dir).ok()?,
            data_dir: base_dir.join(file.data_dir.unwrap_or("data".into())),
            log: file.log.try_into().unwrap_or_default(),
        })
    }

    pub fn require_enabled(&self) -> Result<(), Refusal> {
        let reason = match self.rules.no_updates {
            true => format!("the rule profile {:?} forbids updates", self.rules.name),
            false if self.table.trusted_keys.is_empty() => "the config file has no [update] trusted_keys".to_owned(),
            false => return Ok(()),
        };
        Err(Refusal::new(RefusalCode::UpdateForbidden, reason))
    }

    /// Whether this cabinet may run a release. It is asked before the download, and again at every start.
    pub fn admit(&self, release: &Release) -> Result<(), Refusal> {
        self.require_enabled()?;
        if !release.is_signed_by(&self.table.trusted_keys) {
            let reason = format!("release {} is not signed by a key in [update] trusted_keys", release.label);
            return Err(Refusal::new(RefusalCode::UntrustedRelease, reason));
        }
        if !release.runs_on(std::env::consts::ARCH) {
            let (label, theirs, ours) = (&release.label, &release.architecture, std::env::consts::ARCH);
            let reason = format!("release {label} is for {theirs}, and this cabinet is {ours}");
            return Err(Refusal::new(RefusalCode::WrongArchitecture, reason));
        }
        self.rules.check_release(&release.id()).map_err(|reason| Refusal::new(RefusalCode::UpdateForbidden, reason))
    }
}
