//! Runs payout policies.
//!
//! - here: which plugin a name or a hash stands for, and when a child is started.
//! - `bundled`: the policies that are linked in. `archive`: copies of plugin files, for audits.
//! - `runner`: one start of a policy, in this process or in a child. `examine`: describing and testing one.
//! - `process`: the parent's side of a child. `child`: its own side. `wire`: what they say.
//! - `confine`: what a child may not do. `schedule`: whether it was given time to answer.

mod archive;
mod bundled;
mod child;
mod confine;
mod examine;
mod process;
mod runner;
mod schedule;
mod wire;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use archive::PluginArchive;
use bundled::{BUNDLED, Bundled};
pub(crate) use child::run_if_child;
use clawfleet_core::Prepared;
use clawfleet_plugin::grip::Grip;
use clawfleet_plugin::policy::{Context, Failure, Outcome, Settlement, Subject};
use clawfleet_protocol::bytes::Sha256Sum;
use clawfleet_protocol::event::{PolicyId, PolicyInForce};
use clawfleet_protocol::money::Amount;
use clawfleet_protocol::settings::Payout;
pub(crate) use examine::{about, bundled_listings};
use runner::{Running, Source};
use wire::Hello;

use crate::image::Image;
use crate::{Catalog, LoadError};

/// A plugin whose child has died this often within [`CRASH_WINDOW`] is not started again until that has passed.
const MAX_CRASHES: usize = 5;
const CRASH_WINDOW: Duration = Duration::from_secs(5);
/// How many plugin files stay in memory, so that the one in force outlives its file even if no copy could be kept.
const MAX_IMAGES: usize = 4;

/// The payout policies of one cabinet. Every call blocks, for no longer than its deadline.
#[derive(Debug)]
pub struct Policies {
    catalog: Catalog,
    archive: Option<PluginArchive>,
    in_process: bool,
    /// A plugin file is refused where the kernel cannot confine it.
    must_confine: bool,
    running: Option<Running>,
    /// The most recently used is last.
    images: VecDeque<Arc<Image>>,
    /// Each name's file, as it was when that name was last prepared.
    stamps: BTreeMap<String, Stamp>,
    /// The latest few.
    crashes: VecDeque<Crash>,
}

#[derive(Debug)]
struct Crash {
    hash: Sha256Sum,
    at: Instant,
    reason: String,
}

/// Enough of a file's metadata to tell that it has changed.
#[derive(Debug, PartialEq, Eq)]
struct Stamp {
    path: PathBuf,
    inode_size_and_time: Option<(u64, u64, i64, i64)>,
}

impl Stamp {
    fn of(path: PathBuf) -> Self {
        let metadata = path.metadata().ok();
        Self {
            path,
            inode_size_and_time: metadata.map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec())),
        }
    }
}

impl Policies {
    /// Policies that run in a confined child. The program's `main` must call
    /// [`run_if_policy_child`](crate::run_if_policy_child). Copies of plugin files go into `archive_dir`.
    pub fn new(catalog: Catalog, archive_dir: Option<PathBuf>) -> Self {
        Self {
            catalog,
            archive: archive_dir.map(|dir| PluginArchive::new(dir, false)),
            in_process: false,
            must_confine: false,
            running: None,
            images: VecDeque::new(),
            stamps: BTreeMap::new(),
            crashes: VecDeque::new(),
        }
    }

    /// As [`new`](Self::new), but it only reads `archive_dir`: for an audit.
    pub fn read_only(catalog: Catalog, archive_dir: PathBuf) -> Self {
        Self { archive: Some(PluginArchive::new(archive_dir, true)), ..Self::new(catalog, None) }
    }

    /// For an audit of somebody else's cabinet: the bundled policies, and the files in `archive_dir`. No code of such a
    /// file runs unless the kernel confines it.
    pub fn confined(archive_dir: PathBuf) -> Self {
        Self { must_confine: true, ..Self::read_only(Catalog::default(), archive_dir) }
    }

    /// From the next [`prepare`](Self::prepare) on, copies go into `archive_dir`. A policy that is running runs on.
    pub fn archive_in(&mut self, archive_dir: PathBuf) {
        self.archive = Some(PluginArchive::new(archive_dir, false));
    }

    pub fn archive(&self) -> Option<&PluginArchive> {
        self.archive.as_ref()
    }

    /// The bundled policies alone, run in this process with no deadline: for simulations.
    pub fn in_process() -> Self {
        Self { in_process: true, ..Self::new(Catalog::default(), None) }
    }

    /// The bundled policies and the plugin files that load as policies, in order. Each file is tried in a child.
    pub fn names(&self) -> Vec<String> {
        let is_known = |name: &str| Bundled::named(name).is_some() || self.catalog.linked(name).is_some();
        let files = self.catalog.files().into_keys().filter(|name| !is_known(name));
        let files = files.filter(|name| self.by_name(name).is_ok_and(|source| source.start(false).is_ok()));
        let names: BTreeSet<_> = BUNDLED.iter().map(|bundled| bundled.name.to_owned()).chain(files).collect();
        names.into_iter().collect()
    }

    /// Finds the policy that `payout` names, has it check its parameters, and leaves it running. After an error, the
    /// policy that ran before runs on.
    pub fn prepare(&mut self, payout: &Payout, price: Amount) -> Result<Prepared, String> {
        self.prepare_file(payout, price, None)
    }

    /// As [`prepare`](Self::prepare). Given a `file`, the name stands for the archived copy with that hash and no
    /// other.
    pub fn prepare_file(
        &mut self,
        payout: &Payout,
        price: Amount,
        file: Option<Sha256Sum>,
    ) -> Result<Prepared, String> {
        let name = &payout.policy;
        // Before the file is read, so that a change in between is seen later.
        let path = self.catalog.file(name);
        match path.clone() {
            Some(path) => self.stamps.insert(name.clone(), Stamp::of(path)),
            None => self.stamps.remove(name),
        };
        let absent = |hash| format!("policy {name}: the fleet names the file {hash}, which is not on this cabinet");
        let (source, path) = match file {
            Some(hash) => (self.archived(hash).ok_or_else(|| absent(hash))?, None),
            None => (self.by_name(name).map_err(|error| error.to_string())?, path),
        };
        let warm = self.take_running(source.hash());
        let was_warm = warm.is_some();
        let mut running = warm.map_or_else(|| source.start(self.in_process), Ok).map_err(|reason| match &path {
            Some(path) => LoadError::file(path, reason).to_string(),
            None => format!("policy {name}: {reason}"),
        })?;
        let terms = running.subject().terms(&payout.params, price.0);
        let Hello { version, fields, unconfined, .. } = running.hello.clone();
        if was_warm || terms.is_ok() {
            self.running = Some(running);
        }
        let terms = terms.map_err(|reason| format!("policy {name}: {reason}"))?;
        self.hold(&source);
        let id = PolicyId { name: name.clone(), version, hash: source.hash() };
        Ok(Prepared { policy: PolicyInForce { id, terms }, fields, unconfined })
    }

    /// Asks the plugin with exactly this hash for a game's grip.
    pub fn decide(&mut self, id: &PolicyId, payout: &Payout, state: &[u8], context: &Context) -> Result<Grip, String> {
        self.call(id, |policy| policy.decide(&payout.params, state, context))
    }

    /// Tells the plugin with exactly this hash how a game ended, or of a booked prize.
    pub fn settle(
        &mut self,
        id: &PolicyId,
        payout: &Payout,
        state: &[u8],
        context: &Context,
        outcome: &Outcome,
    ) -> Result<Settlement, String> {
        self.call(id, |policy| policy.settle(&payout.params, state, context, outcome))
    }

    /// Whether the policy's file has come, gone or changed since it was last prepared, with success or not.
    pub fn file_changed(&self, id: &PolicyId) -> bool {
        self.file_changed_for(&id.name)
    }

    /// [`file_changed`](Self::file_changed), for a policy that may never have loaded.
    pub fn file_changed_for(&self, name: &str) -> bool {
        self.catalog.file(name).map(Stamp::of).as_ref() != self.stamps.get(name)
    }

    /// Whether this is a policy that is linked in, and no file.
    pub fn is_bundled(id: &PolicyId) -> bool {
        Bundled::named(&id.name).is_some_and(|bundled| bundled.stands_for(id.hash))
    }

    /// Whether the plugin with this hash is built in, archived or installed.
    pub fn has(&self, id: &PolicyId) -> bool {
        self.by_hash(id).is_some()
    }

    fn call<T>(
        &mut self,
        id: &PolicyId,
        call: impl FnOnce(&mut dyn Subject) -> Result<T, Failure>,
    ) -> Result<T, String> {
        let mut running = match self.take_running(id.hash) {
            Some(running) => running,
            None => self.restart(id)?,
        };
        let answer = call(running.subject()).map_err(String::from);
        match &answer {
            Err(reason) if !running.is_alive() => self.note_crash(id.hash, reason),
            _ => self.running = Some(running),
        }
        answer
    }

    /// A child that was killed while idle is no fault of the plugin's, and is simply started again.
    fn take_running(&mut self, hash: Sha256Sum) -> Option<Running> {
        self.running.take_if(|running| running.hash == hash && running.is_alive())
    }

    fn restart(&mut self, id: &PolicyId) -> Result<Running, String> {
        let mut recent = self.crashes.iter().filter(|death| death.hash == id.hash && death.at.elapsed() < CRASH_WINDOW);
        if let Some(last) = recent.nth(MAX_CRASHES - 1) {
            return Err(last.reason.clone());
        }
        let source = self.by_hash(id).ok_or_else(|| format!("there is no copy of it with the hash {}", id.hash))?;
        // A bundled policy is safe to start anywhere, and its child says what the kernel could not do.
        if self.must_confine
            && matches!(source, Source::File(_))
            && let Some(why) = Source::Bundled(&BUNDLED[0]).spawn()?.1.unconfined
        {
            return Err(format!("it is not run on this computer, because {why}"));
        }
        self.running = None;
        self.hold(&source);
        let mut running = source.start(self.in_process).inspect_err(|reason| self.note_crash(id.hash, reason))?;
        // It differs where a bundled policy stands for an earlier release of itself.
        running.hash = id.hash;
        Ok(running)
    }

    fn note_crash(&mut self, hash: Sha256Sum, reason: &str) {
        if self.crashes.len() == MAX_CRASHES {
            self.crashes.pop_front();
        }
        self.crashes.push_back(Crash { hash, at: Instant::now(), reason: reason.to_owned() });
    }

    fn by_name(&self, name: &str) -> Result<Source, LoadError> {
        if let Some(path) = self.catalog.file(name) {
            let image = Image::read(&path).map_err(|reason| LoadError::file(&path, reason))?;
            return Ok(self.in_memory(image.hash).unwrap_or_else(|| Source::File(Arc::new(image))));
        }
        self.catalog.bundled(name)
    }

    fn by_hash(&self, id: &PolicyId) -> Option<Source> {
        let bundled = Bundled::named(&id.name).filter(|bundled| bundled.stands_for(id.hash)).map(Source::Bundled);
        bundled
            .or_else(|| self.archived(id.hash))
            .or_else(|| self.by_name(&id.name).ok().filter(|source| source.hash() == id.hash))
    }

    fn archived(&self, hash: Sha256Sum) -> Option<Source> {
        self.in_memory(hash).or_else(|| Some(Source::File(Arc::new(self.archive.as_ref()?.get(hash)?))))
    }

    fn in_memory(&self, hash: Sha256Sum) -> Option<Source> {
        self.images.iter().find(|image| image.hash == hash).cloned().map(Source::File)
    }

    /// Holds a plugin's file in memory and on the disk.
    fn hold(&mut self, source: &Source) {
        let Source::File(image) = source else { return };
        self.images.retain(|held| held.hash != image.hash);
        if self.images.len() == MAX_IMAGES {
            self.images.pop_front();
        }
        self.images.push_back(Arc::clone(image));
        if let Some(archive) = &self.archive {
            archive.put(image);
        }
    }
}
