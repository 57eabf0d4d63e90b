//! The log on the SD card, for `clawfleet logs`. Raspberry Pi OS keeps its own journal in memory, and loses it each night.
//!
//! Lines are added to `log/current`. When that is full, it replaces `log/previous`. While the daemon logs nothing, nothing is written.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use clawfleet_protocol::message::MAX_LOG_BYTES;
use clawfleet_protocol::text::clip;

use crate::files;

const FOLDER: &str = "log";
const CURRENT: &str = "current";
const PREVIOUS: &str = "previous";
const MAX_FILE_BYTES: u64 = 512 * 1024;
const MAX_LINE_CHARS: usize = 2000;
/// A power cut loses the lines of this long at most. The lines of one game then share one write to the card.
const SYNC_WITHIN: Duration = Duration::from_secs(30);
/// A warning may explain a power cut that follows it, so it is synced sooner.
const SYNC_WARNING_WITHIN: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(super) struct Writer {
    folder: PathBuf,
    sync_at: Option<Instant>,
}

impl Writer {
    pub fn new(data_dir: &Path) -> Self {
        Self { folder: data_dir.join(FOLDER), sync_at: None }
    }

    /// A line that the card does not take is lost. The ledger reports such a card.
    pub fn append(&mut self, line: &[u8]) {
        let line = clip(String::from_utf8_lossy(line).trim_end(), MAX_LINE_CHARS) + "\n";
        let is_warning = matches!(line.split_whitespace().nth(1), Some("WARN" | "ERROR"));
        let due = Instant::now() + if is_warning { SYNC_WARNING_WITHIN } else { SYNC_WITHIN };
        if self.write(&line).is_ok() {
            self.sync_at = Some(self.sync_at.map_or(due, |earlier| earlier.min(due)));
        }
    }

    /// The file is opened for each line, because the launcher and a release on trial both write it.
    fn write(&mut self, line: &str) -> io::Result<()> {
        let current = self.folder.join(CURRENT);
        files::make_folder(&self.folder)?;
        if current.metadata().is_ok_and(|file| file.len() + line.len() as u64 > MAX_FILE_BYTES) {
            self.sync();
            fs::rename(&current, self.folder.join(PREVIOUS))?;
        }
        File::options().append(true).create(true).open(current)?.write_all(line.as_bytes())
    }

    /// Returns how long it is until the next sync.
    pub fn sync_if_due(&mut self) -> Duration {
        if self.sync_at.is_some_and(|due| Instant::now() >= due) {
            self.sync();
        }
        self.sync_at.map_or(Duration::MAX, |due| due.saturating_duration_since(Instant::now()))
    }

    pub fn sync(&mut self) {
        if self.sync_at.take().is_some() {
            let _ = File::open(self.folder.join(CURRENT)).and_then(|file| file.sync_all());
        }
    }
}

/// The last `lines` lines, or as many as fit in a command's result.
pub fn tail(data_dir: &Path, lines: u32) -> String {
    let mut bytes = Vec::new();
    for name in [PREVIOUS, CURRENT] {
        let _ = File::open(data_dir.join(FOLDER).join(name))
            .and_then(|file| file.take(2 * MAX_FILE_BYTES).read_to_end(&mut bytes));
    }
    // A power cut can leave zeros in place of the last lines.
    let text = String::from_utf8_lossy(&bytes);
    let (newest_first, mut total) = (text.rsplit(['\n', '\0']).filter(|line| !line.is_empty()), 0);
    let fits = |line: &&str| {
        total += line.len() + 1;
        total <= MAX_LOG_BYTES
    };
    let kept = Vec::from_iter(newest_first.take(lines as usize).take_while(fits));
    kept.iter().rev().map(|line| line.replace(char::is_control, " ") + "\n").collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_files_stay_within_their_bound_and_the_tail_has_the_newest_lines_in_order() {
        let folder = tempfile::tempdir().unwrap();
        let mut writer = Writer::new(folder.path());
        (0..3000).for_each(|number| writer.append(format!("{number} {}\n", "x".repeat(500)).as_bytes()));
        let mut current = File::options().append(true).open(folder.path().join(FOLDER).join(CURRENT)).unwrap();
        current.write_all(b"after a cut\0\0\0").unwrap();
        writer.append(b"the next \x1b boot");
        let sizes =
            Vec::from_iter(files::children(&folder.path().join(FOLDER)).map(|file| file.metadata().unwrap().len()));
        assert!(sizes.len() == 2 && sizes.iter().all(|size| *size <= MAX_FILE_BYTES), "{sizes:?}");
        let last = tail(folder.path(), 3);
        assert!(last.starts_with("2999 x") && last.ends_with("x\nafter a cut\nthe next   boot\n"), "{last}");
        assert!((MAX_LOG_BYTES - 600..=MAX_LOG_BYTES).contains(&tail(folder.path(), 5000).len()));
    }
}
