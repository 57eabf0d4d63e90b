//! Damaged files are kept as evidence, under a running number.

use std::io::{self, ErrorKind};

use crate::disk::Disk;
use crate::store;

const FOLDER: &str = "damaged";
/// Damaged files must not fill a failing card, so the oldest are deleted beyond these counts.
const MAX_FILES: usize = 32;
const MAX_SLED_COPIES: usize = 2;

/// Makes room for one more damaged file, and returns a path that has not been used.
pub fn place_for(disk: &dyn Disk, path: &str) -> io::Result<String> {
    let numbered = |name: String| Some((name.split_once('-')?.0.parse::<u32>().ok()?, name));
    let mut kept: Vec<_> = disk.list(FOLDER)?.into_iter().filter_map(numbered).collect();
    kept.sort();
    let number = kept.last().map_or(1, |(last, _)| u64::from(*last) + 1);
    let is_sled = path == store::FOLDER;
    kept.retain(|(_, name)| name.ends_with(store::FOLDER) == is_sled);
    for (_, name) in kept.iter().rev().skip(if is_sled { MAX_SLED_COPIES } else { MAX_FILES } - 1) {
        disk.remove(&format!("{FOLDER}/{name}"))?;
    }
    Ok(format!("{FOLDER}/{number:06}-{}", path.rsplit('/').next().unwrap_or(path)))
}

/// Keeps a file that is about to be replaced. It stays in place meanwhile, so that a power cut finds it there.
pub fn keep(disk: &dyn Disk, path: &str) -> io::Result<()> {
    match disk.link(path, &place_for(disk, path)?) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        result => result.and_then(|()| disk.sync_folder(FOLDER)),
    }
}
