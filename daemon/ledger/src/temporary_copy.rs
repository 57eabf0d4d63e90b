//! A temporary copy of sled's folder. sled writes as it opens, so on a full or read-only card only a copy can be read.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::disk::free_bytes;

/// A larger sled is not copied. This is enough for about a million entries in layout 1.
const MAX_BYTES: u64 = 512 << 20;
/// The room that sled needs beyond its own size, to write as it opens.
const WORKING_BYTES: u64 = 4 << 20;

/// The folders to try, in order. On a Pi, the first is usually on the card too, and the second is in memory.
pub fn places() -> [PathBuf; 2] {
    [std::env::temp_dir(), "/dev/shm".into()]
}

/// Copies `folder` to the first place that can take it. The copy is deleted when the result is dropped.
pub fn copy(folder: &Path, places: &[PathBuf]) -> io::Result<TempDir> {
    let files = list(folder)?;
    let bytes = files.iter().fold(0, |sum: u64, (_, bytes)| sum.saturating_add(*bytes));
    if bytes > MAX_BYTES {
        return Err(io::Error::other(format!("it has {} MiB, and the limit is {}", bytes >> 20, MAX_BYTES >> 20)));
    }
    let mut failures = Vec::new();
    for place in places {
        match copy_to(place, folder, &files, bytes) {
            Ok(copy) => return Ok(copy),
            Err(error) => failures.push(format!("{}: {error}", place.display())),
        }
    }
    Err(io::Error::other(failures.join("; ")))
}

/// Each file's path within `folder`, and its size.
fn list(folder: &Path) -> io::Result<Vec<(PathBuf, u64)>> {
    let (mut files, mut folders) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(within) = folders.pop() {
        for file in fs::read_dir(folder.join(&within))? {
            let file = file?;
            match within.join(file.file_name()) {
                path if file.file_type()?.is_dir() => folders.push(path),
                path => files.push((path, fs::metadata(file.path())?.len())),
            }
        }
    }
    Ok(files)
}

fn copy_to(place: &Path, folder: &Path, files: &[(PathBuf, u64)], bytes: u64) -> io::Result<TempDir> {
    // Half of the room is left free, because the place may be the memory that the daemon runs in.
    let needed = 2 * bytes + WORKING_BYTES;
    if free_bytes(place)? < needed {
        return Err(io::Error::other(format!("less than {} MiB is free", needed.div_ceil(1 << 20))));
    }
    let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    let copy = tempfile::Builder::new().prefix("cabinetd-sled-").permissions(private).tempdir_in(place)?;
    for (path, _) in files {
        let target = copy.path().join(path);
        target.parent().map_or(Ok(()), fs::create_dir_all)?;
        // `fs::copy` would keep a read-only mode, and sled could not open the copy either.
        io::copy(&mut File::open(folder.join(path))?, &mut File::create(target)?)?;
    }
    Ok(copy)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_goes_to_the_first_place_that_works_and_is_bounded_in_size() {
        let [sled, place] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        fs::create_dir(sled.path().join("blobs")).unwrap();
        fs::write(sled.path().join("blobs/1"), "blob").unwrap();
        let places = [place.path().join("absent"), place.path().to_owned()];
        let made = copy(sled.path(), &places).unwrap();
        assert_eq!(fs::read(made.path().join("blobs/1")).unwrap(), b"blob");
        drop(made);
        assert!(copy(sled.path(), &places[..1]).unwrap_err().to_string().contains("absent: "));

        File::create(sled.path().join("db")).unwrap().set_len(MAX_BYTES).unwrap();
        assert!(copy(sled.path(), &places).unwrap_err().to_string().contains("the limit is 512"));
        assert_eq!(fs::read_dir(place.path()).unwrap().count(), 0);
    }
}
