//! What each plugin is, for people who ask. No plugin file's code runs in this process.

use std::path::{Path, PathBuf};

use crate::about::{About, Listing};
use crate::catalog::name_of;
use crate::image::Image;
#[cfg(feature = "payout")]
use crate::policy::{about, bundled_listings};
use crate::{Catalog, LoadError};

impl Catalog {
    /// The plugin that each name stands for, in the order of the names.
    pub fn list(&self) -> Vec<Listing> {
        let files = self.files();
        let mut listings: Vec<_> = self.built_in().filter(|listing| !files.contains_key(&listing.name)).collect();
        listings.extend(files.into_values().map(of_file));
        listings.sort_by(|first, second| first.name.cmp(&second.name));
        listings
    }

    /// One plugin of either kind, by its name or by a path that starts at `base_dir`.
    pub fn inspect(&self, name_or_path: &str, base_dir: &Path) -> Result<Listing, LoadError> {
        if let Some(path) = self.locate(name_or_path, base_dir) {
            return Ok(of_file(path));
        }
        let built_in: Vec<_> = self.built_in().collect();
        let found = built_in.iter().find(|listing| listing.name == name_or_path).cloned();
        found.ok_or_else(|| self.missing("plugin", name_or_path, built_in.iter().map(|listing| listing.name.as_str())))
    }

    fn built_in(&self) -> impl Iterator<Item = Listing> {
        let hardware = self.linked_hardware.iter().map(|driver| {
            let about = About { identity: driver.identity().clone(), fields: Vec::new(), unconfined: None };
            Listing { name: about.identity.name.clone(), path: None, hash: None, about: Ok(about) }
        });
        hardware.chain(bundled_listings())
    }
}

fn of_file(path: PathBuf) -> Listing {
    let image = Image::read(&path);
    let hash = image.as_ref().ok().map(|image| image.hash);
    let about = image.and_then(about);
    let name = name_of(&path).or_else(|| Some(about.as_ref().ok()?.identity.name.clone())).unwrap_or_default();
    Listing { name, path: Some(path), hash, about }
}

#[cfg(not(feature = "payout"))]
fn about(_: Image) -> Result<About, String> {
    Err("this build has no payout control, and loads no file but the hardware plugin that its config names".to_owned())
}

#[cfg(not(feature = "payout"))]
fn bundled_listings() -> impl Iterator<Item = Listing> {
    std::iter::empty()
}
