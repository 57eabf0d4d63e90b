//! Which plugins there are: files in the plugin folders, and copies that are linked in.

#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clawfleet_plugin::abi::{EntryPoint, is_plugin_name};
use clawfleet_plugin::hardware::Driver;
use clawfleet_plugin::text::excerpt;

use crate::image::Image;

/// What may come before `NAME.so`, in the order of preference.
const PREFIXES: [&str; 3] = ["", "lib", "libclawfleet_"];

/// Why there is no plugin to use.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LoadError {
    #[error("there is no {wanted} named {name:?}; {available}")]
    Missing { wanted: &'static str, name: String, available: String },
    #[error("plugin {}: {reason}", .path.display())]
    File { path: PathBuf, reason: String },
}

impl LoadError {
    pub(crate) fn file(path: &Path, reason: impl ToString) -> Self {
        Self::File { path: path.to_owned(), reason: reason.to_string() }
    }
}

/// Finds plugins by name. A file in an earlier folder wins over one in a later folder, and any file over a linked copy.
#[derive(Clone, Debug, Default)]
pub struct Catalog {
    dirs: Vec<PathBuf>,
    pub(crate) linked_hardware: Vec<Driver>,
}

impl Catalog {
    /// `linked_hardware` are the functions that `export_hardware!` defines. A folder need not exist.
    pub fn new(dirs: Vec<PathBuf>, linked_hardware: &[EntryPoint]) -> Self {
        // SAFETY: linked code stays loaded, and the export macro keeps the ABI's contract.
        let drivers = linked_hardware.iter().filter_map(|entry| unsafe { Driver::new(*entry) }.ok());
        Self { dirs, linked_hardware: drivers.collect() }
    }

    /// Loads a hardware plugin into this process, by its name or by a path that starts at `base_dir`.
    pub fn hardware(&self, name_or_path: &str, base_dir: &Path) -> Result<Driver, LoadError> {
        let Some(path) = self.locate(name_or_path, base_dir) else {
            let names = self.linked_hardware.iter().map(|driver| driver.identity().name.as_str());
            return self
                .linked(name_or_path)
                .cloned()
                .ok_or_else(|| self.missing("hardware plugin", name_or_path, names));
        };
        // SAFETY: whoever can write the config file or a plugin folder chooses the code that drives the cabinet. All
        // that can be checked beforehand has been, and the library is never unloaded.
        let entry = Image::read(&path).and_then(|image| unsafe { image.load() });
        // SAFETY: as above.
        unsafe { Driver::new(entry.map_err(|reason| LoadError::file(&path, reason))?) }
            .map_err(|reason| LoadError::file(&path, reason))
    }

    pub(crate) fn linked(&self, name: &str) -> Option<&Driver> {
        self.linked_hardware.iter().find(|driver| driver.identity().name == name)
    }

    /// The file that a name or a path stands for. `None` for a name that has no file.
    pub(crate) fn locate(&self, name_or_path: &str, base_dir: &Path) -> Option<PathBuf> {
        let is_path = name_or_path.contains('/') || name_or_path.ends_with(".so");
        if is_path { Some(base_dir.join(name_or_path)) } else { self.file(name_or_path) }
    }

    pub(crate) fn file(&self, name: &str) -> Option<PathBuf> {
        if !is_plugin_name(name) {
            return None;
        }
        let mut paths = self.dirs.iter().flat_map(|dir| PREFIXES.map(|prefix| dir.join(format!("{prefix}{name}.so"))));
        // A dangling link is a plugin that fails to load, not a reason to run another in its place.
        paths.find(|path| path.symlink_metadata().is_ok())
    }

    /// The file that wins for each name.
    pub(crate) fn files(&self) -> BTreeMap<String, PathBuf> {
        let entries = self.dirs.iter().filter_map(|dir| dir.read_dir().ok()).flatten().flatten();
        let names = entries.filter_map(|entry| name_of(&entry.path()));
        names.filter_map(|name| self.file(&name).map(|path| (name, path))).collect()
    }

    pub(crate) fn missing<'a>(
        &self,
        wanted: &'static str,
        name: &str,
        linked: impl Iterator<Item = &'a str>,
    ) -> LoadError {
        let list = |names: Vec<String>| if names.is_empty() { "none".to_owned() } else { names.join(", ") };
        let mut available = format!("built in: {}", list(linked.map(str::to_owned).collect()));
        if !self.dirs.is_empty() {
            let dirs = list(self.dirs.iter().map(|dir| dir.display().to_string()).collect());
            available += &format!("; plugin files in {dirs}: {}", list(self.files().into_keys().collect()));
        }
        LoadError::Missing { wanted, name: excerpt(name), available }
    }
}

/// The name that a plugin file goes by.
pub fn name_of(path: &Path) -> Option<String> {
    let stem = path.file_name()?.to_str()?.strip_suffix(".so")?;
    let mut names = PREFIXES.iter().rev().filter_map(|prefix| stem.strip_prefix(prefix));
    names.find(|name| is_plugin_name(name)).map(str::to_owned)
}
