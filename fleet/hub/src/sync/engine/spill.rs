//! Batches that do not fit in memory. When a hub comes back, every cabinet sends its backlog at once; to drop those
//! would leave the database idle while they back off.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

/// A full batch from each of 30,000 cabinets.
const MAX_BYTES: u64 = 1 << 30;

/// A file with no name, which lasts only until its last batch is taken. It is never synced, since nothing in it has
/// been acknowledged.
#[derive(Debug, Default)]
pub struct SpillFile {
    folder: PathBuf,
    file: Option<File>,
    end: u64,
    batches: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Place {
    start: u64,
    bytes: usize,
}

impl SpillFile {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, ..Self::default() }
    }

    pub fn put(&mut self, payload: &[u8]) -> io::Result<Place> {
        let place = Place { start: self.end, bytes: payload.len() };
        if self.end >= MAX_BYTES {
            return Err(io::ErrorKind::StorageFull.into());
        }
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(tempfile::tempfile_in(&self.folder)?),
        };
        file.write_all_at(payload, place.start)?;
        (self.end, self.batches) = (self.end + payload.len() as u64, self.batches + 1);
        Ok(place)
    }

    pub fn take(&mut self, Place { start, bytes }: Place) -> io::Result<Vec<u8>> {
        let mut payload = vec![0; bytes];
        let read = self.file.as_ref().ok_or(io::ErrorKind::NotFound)?.read_exact_at(&mut payload, start);
        self.batches -= 1;
        if self.batches == 0 {
            (self.file, self.end) = (None, 0);
        }
        read.map(|()| payload)
    }
}
