//! What each cabinet should run: its layers stacked, with the schedules and the rollout that bear on it now.

use clawfleet_language::Message;
use clawfleet_protocol::mode::Mode;
use clawfleet_protocol::money::Currency;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use clawfleet_protocol::message::MAX_VERSION;
use clawfleet_protocol::topic::Name;
use serde_json::json;

use super::config::{Config, Difference, is_for_board};
use super::timetable::Timetable;
use crate::registry::cabinets::capabilities::ByDigest;
use crate::registry::target::Scope;
use crate::store::db::{Json, Tx, from_row};
use crate::{Actor, Result, params};

/// For a preview of something that is not in force yet.
#[derive(Clone, Copy, Debug)]
pub enum Assumption<'a> {
    Nothing,
    /// This rollout has reached every cabinet.
    Rollout(i64),
    /// This schedule's hours have come.
    Schedule(&'a str),
}

/// A cabinet as it stands.
#[derive(Debug)]
pub struct CabinetVersions {
    pub number: i64,
    pub id: Name,
    pub site: Option<i64>,
    pub online: bool,
    pub currency: Option<Currency>,
    pub desired_version: u64,
    pub reported_version: u64,
    pub rejected_version: Option<u64>,
    rejection: String,
    /// As JSON.
    rejection_cause: String,
    pub settings_hash: Option<String>,
    /// As JSON, as are `config` and `held_back`.
    pub drift: String,
    pub config: String,
    held_back: String,
    /// Their digest.
    capabilities: String,
}

from_row!(CabinetVersions {
    number,
    id,
    site,
    online,
    currency,
    desired_version,
    reported_version,
    rejected_version,
    rejection,
    rejection_cause,
    settings_hash,
    drift,
    config,
    held_back,
    capabilities
});

impl CabinetVersions {
    /// Why it refuses the version that it should run, if it does.
    pub fn refusal(&self) -> Option<Message> {
        let is_refused =
            self.rejected_version == Some(self.desired_version) && self.reported_version < self.desired_version;
        let coded = || serde_json::from_str(&self.rejection_cause).ok().flatten();
        is_refused.then(|| coded().unwrap_or_else(|| Message::untranslated(&self.rejection)))
    }
}

/// Where a cabinet's value comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    Layer(Scope),
    /// A rollout's layer, which stands in for that scope's.
    Rollout(Scope, i64),
    Schedule(Scope, String),
}

impl Source {
    pub fn scope(&self) -> Scope {
        let (Self::Layer(scope) | Self::Rollout(scope, _) | Self::Schedule(scope, _)) = self;
        *scope
    }

    pub fn schedule(&self) -> Option<&str> {
        if let Self::Schedule(_, name) = self { Some(name) } else { None }
    }
}

/// A config, and its JSON. Most cabinets share theirs with many others.
#[derive(Debug)]
pub struct Stacked {
    pub config: Config,
    pub json: String,
    pub sources: BTreeMap<String, Source>,
    /// The keys that were left out, because the cabinet's version does not have them.
    pub held_back: Vec<String>,
    held_back_json: String,
    /// The cabinet is in monitor mode, so the keys that are held back are for its original board to decide.
    pub is_monitor: bool,
}

impl Stacked {
    /// The keys that the cabinet gets once it is upgraded.
    pub fn awaiting_upgrade(&self) -> Vec<String> {
        self.held_back.iter().filter(|key| !self.is_for_board(key)).cloned().collect()
    }

    /// Whether the cabinet's original board decides this key, whatever the version of its daemon.
    pub fn is_for_board(&self, key: &str) -> bool {
        self.is_monitor && is_for_board(key)
    }

    /// Whether these values give a monitored cabinet a price that its original board does not learn of.
    pub fn changes_monitored_price<'a>(&self, mut values: impl Iterator<Item = &'a Difference>) -> bool {
        self.is_monitor && values.any(|value| matches!(value.key.as_str(), "pricing.price" | "pricing.bundles"))
    }
}

#[derive(Debug)]
pub struct Draft {
    pub cabinet: CabinetVersions,
    pub new: Rc<Stacked>,
    /// Whether it needs a new version.
    pub is_news: bool,
}

impl Draft {
    /// Makes it a new version even with the same content, if the cabinet does not run that content: because it
    /// refused it, or runs another hub's, or has one of `keys` changed in its menu.
    pub fn force_new_version(&mut self, is_meant: impl Fn(&str) -> bool) -> Result<()> {
        let CabinetVersions { desired_version, reported_version, drift, .. } = &self.cabinet;
        let drift: BTreeMap<String, serde::de::IgnoredAny> = serde_json::from_str(drift)?;
        self.is_news |= reported_version > desired_version
            || self.cabinet.refusal().is_some()
            || drift.keys().any(|key| is_meant(key));
        Ok(())
    }
}

/// The layers of `scopes`, by scope and rollout.
pub fn load_layers(tx: &mut Tx, scopes: impl IntoIterator<Item = Scope>) -> Result<HashMap<(Scope, i64), Config>> {
    let rows =
        tx.all("SELECT scope, rollout, config FROM layers WHERE scope IN LIST($1)", params![Scope::list(scopes)])?;
    Ok(rows.into_iter().map(|(scope, rollout, Json(config))| ((scope, rollout), config)).collect())
}

/// Revoked cabinets are left out, and so are those with no Pi.
pub fn work_out(tx: &mut Tx, cabinets: &[i64], assumption: Assumption) -> Result<Vec<Draft>> {
    let versions: Vec<CabinetVersions> = tx.all(
        "SELECT c.number, c.id, c.site, c.online, c.desired_version, c.reported_version, c.rejected_version,
            c.rejection, c.rejection_cause, c.currency, c.settings_hash, c.drift,
            COALESCE(d.config, '{}') AS config, c.held_back, c.capabilities
         FROM cabinets c JOIN desired d ON d.cabinet = c.number WHERE c.number IN LIST($1) AND c.revoked = 0
            AND c.mode <> 'hand_read' ORDER BY c.id",
        params![cabinets.to_vec()],
    )?;
    let mut scopes: Vec<_> = versions.iter().flat_map(|cabinet| Scope::stack(cabinet.number, cabinet.site)).collect();
    scopes.sort();
    scopes.dedup();
    let layers = load_layers(tx, scopes)?;
    let trials: HashMap<i64, i64> = HashMap::from_iter(tx.all::<(i64, i64)>(
        "SELECT m.cabinet, m.rollout FROM rollouts r JOIN rollout_cabinets m ON m.rollout = r.number
         WHERE r.state IN ('running', 'paused') AND m.wave IS NOT NULL AND m.cabinet IN LIST($1)",
        params![cabinets.to_vec()],
    )?);
    let timetable = Timetable::load(tx, if let Assumption::Schedule(name) = assumption { Some(name) } else { None })?;

    let capabilities = ByDigest::load(tx, versions.iter().map(|cabinet| &cabinet.capabilities))?;

    let mut stacked: HashMap<(Vec<*const Config>, String), Rc<Stacked>> = HashMap::new();
    let draft = |cabinet: CabinetVersions| {
        let trial =
            if let Assumption::Rollout(rollout) = &assumption { Some(rollout) } else { trials.get(&cabinet.number) };
        let mut parts: Vec<(Source, &Config)> = Vec::new();
        for scope in Scope::stack(cabinet.number, cabinet.site) {
            let on_trial =
                trial.and_then(|trial| Some((Source::Rollout(scope, *trial), layers.get(&(scope, *trial))?)));
            parts.extend(on_trial.or_else(|| Some((Source::Layer(scope), layers.get(&(scope, 0))?))));
            let schedules = timetable.in_force(scope, cabinet.site);
            parts.extend(schedules.map(|(name, config)| (Source::Schedule(scope, name.to_owned()), config)));
        }
        let likeness =
            (parts.iter().map(|(_, part)| std::ptr::from_ref(*part)).collect(), cabinet.capabilities.clone());
        let new = stacked.entry(likeness).or_insert_with(|| {
            let (mut config, mut sources) = (Config::default(), BTreeMap::new());
            for (source, part) in &parts {
                config.overlay(part);
                sources.extend(part.0.keys().map(|key| (key.clone(), source.clone())));
            }
            let supported = capabilities.get(&cabinet.capabilities);
            let (held_back, is_monitor) = (config.hold_back(supported), supported.mode() == Mode::Monitor);
            let (json, held_back_json) = (json!(config).to_string(), json!(held_back).to_string());
            Rc::new(Stacked { config, json, sources, held_back, held_back_json, is_monitor })
        });
        Draft { is_news: new.json != cabinet.config, new: new.clone(), cabinet }
    };
    Ok(versions.into_iter().map(draft).collect())
}

/// Gives each draft that differs a version above both the hub's own and the reported one, and leaves it to be
/// published. Returns the version that each cabinet should now run.
pub fn issue(tx: &mut Tx, drafts: &[Draft], author: &str) -> Result<Vec<(i64, u64)>> {
    let mut groups: HashMap<(&str, u64), Vec<i64>> = HashMap::new();
    let mut held_back: HashMap<&str, Vec<i64>> = HashMap::new();
    let mut versions = Vec::with_capacity(drafts.len());
    for Draft { cabinet, new, is_news } in drafts {
        let mut version = cabinet.desired_version;
        if *is_news {
            version = version.max(cabinet.reported_version).saturating_add(1).min(MAX_VERSION);
            groups.entry((&new.json, version)).or_default().push(cabinet.number);
        }
        if new.held_back_json != cabinet.held_back {
            held_back.entry(&new.held_back_json).or_default().push(cabinet.number);
        }
        versions.push((cabinet.number, version));
    }
    for (keys, cabinets) in held_back {
        tx.queue("UPDATE cabinets SET held_back = $2 WHERE number IN LIST($1)", params![cabinets, keys])?;
    }
    for ((config, version), cabinets) in groups {
        tx.queue("UPDATE cabinets SET desired_version = $2 WHERE number IN LIST($1)", params![cabinets, version])?;
        let sql = "UPDATE desired SET config = $2, author = $3, sent_ms = NULL WHERE cabinet IN LIST($1)";
        tx.queue(sql, params![cabinets, config, author])?;
    }
    Ok(versions)
}

/// Works out and issues.
pub fn refresh(tx: &mut Tx, cabinets: &[i64], author: &str) -> Result<Vec<(i64, u64)>> {
    let drafts = work_out(tx, cabinets, Assumption::Nothing)?;
    issue(tx, &drafts, author)
}

/// Works out the settings again for the cabinets that have been upgraded or rolled back.
pub fn follow_capabilities(tx: &mut Tx) -> Result<()> {
    let cabinets: Vec<i64> = tx.all("SELECT cabinet FROM desired WHERE outdated = 1", params![])?;
    if cabinets.is_empty() {
        return Ok(());
    }
    tx.queue("UPDATE desired SET outdated = 0 WHERE cabinet IN LIST($1)", params![cabinets.clone()])?;
    let drafts = work_out(tx, &cabinets, Assumption::Nothing)?;
    reissue(tx, &drafts, Actor::HUB)
}

/// As [`issue`], for a version that replaces one which the cabinet may never take. The changes and rollouts that wait
/// for the old version wait for the new one instead.
pub fn reissue(tx: &mut Tx, drafts: &[Draft], author: &str) -> Result<()> {
    for (draft, (cabinet, version)) in drafts.iter().zip(issue(tx, drafts, author)?).filter(|(draft, _)| draft.is_news)
    {
        let CabinetVersions { desired_version, reported_version, rejected_version, .. } = draft.cabinet;
        if reported_version < desired_version || rejected_version == Some(desired_version) {
            for table in ["deliveries", "rollout_cabinets"] {
                let sql = format!("UPDATE {table} SET version = $3 WHERE cabinet = $1 AND version = $2");
                tx.queue(&sql, params![cabinet, desired_version, version])?;
            }
        }
    }
    Ok(())
}
