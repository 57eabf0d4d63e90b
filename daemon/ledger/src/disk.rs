//! The files of the ledger's folder.

use std::fmt::Debug;
use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Advice, fadvise};

/// No more than this is read of any file. The ledger writes none that is a tenth as long.
const MAX_FILE_BYTES: u64 = 16 << 20;
const PAGE_BYTES: usize = 4096;

/// Paths are relative to the ledger's folder, which is `""`. Nothing is durable until it has been synced: a file's
/// content by [`Disk::sync`], and its name by [`Disk::sync_folder`].
pub trait Disk: Debug + Send {
    /// The names in a folder; none if it does not exist.
    fn list(&self, folder: &str) -> io::Result<Vec<String>>;
    fn read(&self, path: &str) -> io::Result<Vec<u8>>;
    /// Makes the next read show what the medium holds, and not what the kernel remembers. They differ after a killed
    /// process, after a failed sync, and when the medium has decayed.
    fn refresh(&self, path: &str);
    /// Makes an empty file in place of any other, and its folder.
    fn create(&self, path: &str) -> io::Result<()>;
    /// Writes into a file that exists.
    fn write(&self, path: &str, offset: usize, bytes: &[u8]) -> io::Result<()>;
    /// After a failure, what was written must be written again: the kernel may have dropped it.
    fn sync(&self, path: &str) -> io::Result<()>;
    fn sync_folder(&self, folder: &str) -> io::Result<()>;
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
    /// Gives a file a second name, and makes that name's folder.
    fn link(&self, from: &str, to: &str) -> io::Result<()>;
    /// Removes a file or a whole folder, if it is there.
    fn remove(&self, path: &str) -> io::Result<()>;
    fn free_bytes(&self) -> io::Result<u64>;

    /// Makes a file with this content, and syncs the content.
    fn write_new(&self, path: &str, bytes: &[u8]) -> io::Result<()> {
        self.create(path)?;
        self.write(path, 0, bytes)?;
        self.sync(path)
    }
}

/// A real folder. It holds no file open, so a commit cannot vanish into a file that somebody has deleted.
#[derive(Debug)]
pub struct Folder(PathBuf);

impl Folder {
    pub fn new(path: &Path) -> Self {
        Self(path.to_owned())
    }

    fn for_writing(&self, path: &str) -> io::Result<File> {
        OpenOptions::new().write(true).open(self.0.join(path))
    }

    fn with_folder_made(&self, path: &str) -> io::Result<PathBuf> {
        let path = self.0.join(path);
        path.parent().map_or(Ok(()), make_folder)?;
        Ok(path)
    }
}

pub(crate) fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// Makes a folder and those above it, so that they outlast a power cut.
pub(crate) fn make_folder(path: &Path) -> io::Result<()> {
    if path.as_os_str().is_empty() || path.is_dir() {
        return Ok(());
    }
    let parent = path.parent().unwrap_or(Path::new(""));
    make_folder(parent)?;
    fs::create_dir(path)?;
    File::open(parent.join("."))?.sync_all()
}

impl Disk for Folder {
    fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        match fs::read_dir(self.0.join(folder)) {
            Ok(files) => files.map(|file| Ok(file?.file_name().to_string_lossy().into_owned())).collect(),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            Err(error) => Err(error),
        }
    }

    fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        let file = File::open(self.0.join(path))?;
        // Read-ahead would cache the file in large folios, all of which a commit of a few bytes would then dirty.
        let _ = fadvise(&file, 0, None, Advice::Random);
        let mut bytes = Vec::with_capacity(file.metadata()?.len().min(MAX_FILE_BYTES) as usize);
        file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn refresh(&self, path: &str) {
        // Whatever fails here shows in the read that follows, or in the next commit.
        if let Ok(file) = File::open(self.0.join(path)) {
            let _ = self.sync_folder(folder_of(path));
            let _ = file.sync_data();
            let _ = fadvise(&file, 0, None, Advice::DontNeed);
        }
    }

    fn create(&self, path: &str) -> io::Result<()> {
        File::create(self.with_folder_made(path)?).map(drop)
    }

    fn write(&self, path: &str, offset: usize, bytes: &[u8]) -> io::Result<()> {
        let file = self.for_writing(path)?;
        // A page at a time, again to keep the folios small.
        let mut pages = bytes.chunks(PAGE_BYTES).zip((offset as u64..).step_by(PAGE_BYTES));
        pages.try_for_each(|(page, at)| file.write_all_at(page, at))
    }

    fn sync(&self, path: &str) -> io::Result<()> {
        self.for_writing(path)?.sync_data()
    }

    fn sync_folder(&self, folder: &str) -> io::Result<()> {
        File::open(self.0.join(folder))?.sync_all()
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.0.join(from), self.0.join(to))
    }

    fn link(&self, from: &str, to: &str) -> io::Result<()> {
        let (from, to) = (self.0.join(from), self.with_folder_made(to)?);
        // A link keeps even a file that cannot be read, but not every file system has links.
        fs::hard_link(&from, &to).or_else(|_| fs::copy(&from, &to).and_then(|_| File::open(&to)?.sync_all()))
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        let path = self.0.join(path);
        match if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) } {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            result => result,
        }
    }

    fn free_bytes(&self) -> io::Result<u64> {
        free_bytes(&self.0)
    }
}

pub(crate) fn free_bytes(path: &Path) -> io::Result<u64> {
    let room = rustix::fs::statvfs(path)?;
    Ok(room.f_bavail.saturating_mul(room.f_frsize))
}
