//! Saving the flight record when there is a fault.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io};

use clawfleet_protocol::trouble::Trouble;
use clawfleet_runtime::Recording;

const MAX_RECORDS: usize = 20;
/// A fault that comes and goes must not wear out the SD card.
const SAME_FAULT_GAP: Duration = Duration::from_secs(600);

#[derive(Debug)]
pub struct FlightFolder {
    folder: PathBuf,
    /// At most one for each fault.
    recent: Vec<(Trouble, Instant)>,
}

impl FlightFolder {
    pub fn new(data_dir: &Path) -> Self {
        Self { folder: data_dir.join("flight"), recent: Vec::new() }
    }

    pub fn save(&mut self, fault: Trouble, recording: Recording) {
        self.recent.retain(|(_, saved)| saved.elapsed() < SAME_FAULT_GAP);
        let needs_no_record = matches!(fault, Trouble::LedgerUnwritable | Trouble::OutOfService);
        if needs_no_record || self.recent.iter().any(|(saved, _)| *saved == fault) {
            return;
        }
        self.recent.push((fault, Instant::now()));
        let folder = self.folder.clone();
        tokio::task::spawn_blocking(move || match write(&folder, fault, &recording) {
            Ok(path) => tracing::info!("the flight record is saved as {}", path.display()),
            Err(error) => tracing::warn!("cannot save the flight record in {}: {error}", folder.display()),
        });
    }
}

/// Files are numbered and not dated, since a Pi's clock may be days behind.
fn write(folder: &Path, fault: Trouble, recording: &Recording) -> io::Result<PathBuf> {
    fs::create_dir_all(folder)?;
    let number =
        |path: &Path| path.file_name()?.to_str()?.strip_suffix(".scenario")?.split_once('-')?.0.parse::<u64>().ok();
    let paths = fs::read_dir(folder)?.filter_map(|file| Some(file.ok()?.path()));
    let mut saved: Vec<_> = paths.filter_map(|path| Some((number(&path)?, path))).collect();
    saved.sort();
    let path =
        folder.join(format!("{:04}-{fault}.scenario", saved.last().map_or(1, |(last, _)| last.saturating_add(1))));
    let draft = folder.join(format!("{fault}.new"));
    fs::write(&draft, recording.to_string())?;
    fs::rename(draft, &path)?;
    saved.iter().rev().skip(MAX_RECORDS - 1).try_for_each(|(_, old)| fs::remove_file(old))?;
    Ok(path)
}
