//! The folder `releases/`: two copies of the state, and each program under its hash. Every call here blocks.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::{fs, io};

use clawfleet_protocol::bytes::Sha256Sum;
use clawfleet_protocol::release::{Failure, Label, Release, ReleaseId};
use serde::{Deserialize, Serialize};

use super::state::{Setback, State};
use crate::files;

const FORMAT: u32 = 1;
/// Without the state, the package's program would run, and it may not know the formats that a release has upgraded.
const COPIES: [&str; 2] = ["state.json", "state.copy.json"];

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    state: State,
}

#[derive(Clone, Debug)]
pub struct ReleaseFolder(PathBuf);

impl ReleaseFolder {
    pub fn new(data_dir: &Path) -> Self {
        Self(data_dir.join("releases"))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn downloads(&self) -> PathBuf {
        self.0.join("download")
    }

    pub fn program(&self, hash: Sha256Sum) -> PathBuf {
        self.0.join(hash.to_string())
    }

    pub fn state(&self) -> State {
        let read = |name| files::load(&self.0.join(name)).filter(|stored: &Stored| stored.format == FORMAT);
        COPIES.into_iter().find_map(read).map(|stored| stored.state).unwrap_or_default()
    }

    /// Changes the state durably. A change that changes nothing writes nothing.
    pub fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> io::Result<T> {
        static WRITING: Mutex<()> = Mutex::new(());
        let _writing = WRITING.lock().unwrap_or_else(PoisonError::into_inner);
        let mut stored = Stored { format: FORMAT, state: self.state() };
        let (before, result) = (stored.state.clone(), change(&mut stored.state));
        if stored.state != before {
            files::make_folder(&self.0)?;
            COPIES.into_iter().try_for_each(|name| files::save(&self.0.join(name), &stored, files::ORDINARY))?;
        }
        Ok(result)
    }

    /// The path of a release's program, if that file is still the one that was signed.
    pub fn verified(&self, release: &Release) -> Result<PathBuf, Setback> {
        let path = self.program(release.hash);
        let program = fs::read(&path)
            .map_err(|error| Setback::new(Failure::Other, format!("its file cannot be read: {error}")))?;
        let altered = |_| Setback::new(Failure::Untrusted, "its file on the SD card is not the one that was signed");
        release.check_program(&program).map(|()| path).map_err(altered)
    }

    /// It is durable when this returns, and so before the state names it.
    pub fn store(&self, release: &Release, program: &[u8]) -> io::Result<()> {
        files::make_folder(&self.0)?;
        files::replace(&self.program(release.hash), program, files::PROGRAM)
    }

    /// Deletes the programs that the state does not name, and half-written ones.
    pub fn remove_unused(&self) {
        let State { current, previous, trial, .. } = self.state();
        let named = [current, previous, trial.and_then(|trial| trial.release)].into_iter().flatten();
        let kept = Vec::from_iter(named.map(|release| self.program(release.hash)));
        let is_program =
            |path: &PathBuf| path.file_stem().and_then(|stem| stem.to_str()?.parse::<Sha256Sum>().ok()).is_some();
        files::children(&self.0)
            .filter(|path| is_program(path) && !kept.contains(path))
            .for_each(|path| _ = fs::remove_file(path));
    }
}

/// The label and the hash of the package's program, which is at `path`.
pub fn package_id(path: &Path) -> io::Result<ReleaseId> {
    Ok(ReleaseId { label: Label::package(), hash: Sha256Sum::digest(fs::read(path)?) })
}
