//! Playing a cue through ALSA.
//!
//! Each sound is decoded here and played by a process of `aplay`. So the daemon links no sound library, and a device that
//! hangs can be killed.
//!
//! - here: the `[sound]` table, and finding a cue's file.
//! - `clip`: samples that are ready to play. `decode`: from the operator's file. `tones`: from the built-in set.
//! - `playback`: one process of `aplay`.

mod clip;
mod decode;
mod playback;
mod tones;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clawfleet_core::Cue;
pub use clip::Clip;
pub use decode::read as read_sound;
pub use playback::Playback;
use serde::Deserialize;

/// Further files in the folder are not looked at.
const MAX_FILES: usize = 1000;
const ENDINGS: [&str; 5] = ["wav", "mp3", "ogg", "oga", "flac"];

/// The config file's `[sound]` table.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Speaker {
    /// An ALSA device, as `aplay -L` lists it.
    pub device: String,
    /// The operator's files, each named for its cue.
    folder: Option<PathBuf>,
}

impl Default for Speaker {
    fn default() -> Self {
        Self { device: "default".to_owned(), folder: None }
    }
}

/// The cue that a file or a word names, in any letter case and with any separator.
pub fn cue_named(name: &str) -> Option<Cue> {
    let name = name.trim().to_lowercase().replace([' ', '-'], "_");
    Cue::ALL.into_iter().find(|cue| cue.name() == name)
}

fn cue_of(file: &Path) -> Option<Cue> {
    cue_named(file.file_name()?.to_str()?.split('.').next()?)
}

impl Speaker {
    /// Makes a relative folder start at `base_dir`.
    pub fn within(self, base_dir: &Path) -> Self {
        Self { folder: self.folder.map(|folder| base_dir.join(folder)), ..self }
    }

    /// A cue's sound at a volume in percent. If the operator's file is no use, it is the built-in sound, with the reason.
    pub fn clip(&self, cue: Cue, volume: u64) -> Result<(Clip, Option<String>)> {
        let own = self.file(cue).and_then(|file| file.map(|file| decode::read(&file, volume)).transpose());
        match own {
            Ok(Some(clip)) => Ok((clip, None)),
            own => Ok((tones::make(cue, volume)?, own.err().map(|error| format!("{error:#}")))),
        }
    }

    /// What is wrong with the files and the program, as far as it shows without playing anything.
    pub fn problems(&self) -> Vec<String> {
        let mut problems = Vec::from_iter(Cue::ALL.into_iter().filter_map(|cue| self.clip(cue, 0).ok()?.1));
        problems.dedup();
        let names = Cue::ALL.map(Cue::name).join(", ");
        let strays = self.files().unwrap_or_default().into_iter().filter(|file| cue_of(file).is_none());
        problems.extend(strays.map(|file| format!("{} is not played; name it for a cue: {names}", file.display())));
        problems.extend(playback::check_program().err().map(|error| format!("{error:#}")));
        problems
    }

    /// The operator's file for a cue. Of several, it is the first by name that has the ending of a playable format.
    pub fn file(&self, cue: Cue) -> Result<Option<PathBuf>> {
        let is_playable = |file: &PathBuf| {
            ENDINGS.iter().any(|ending| file.extension().is_some_and(|it| it.eq_ignore_ascii_case(ending)))
        };
        Ok(self.files()?.into_iter().filter(|file| cue_of(file) == Some(cue)).min_by_key(|file| !is_playable(file)))
    }

    fn files(&self) -> Result<Vec<PathBuf>> {
        let Some(folder) = &self.folder else { return Ok(Vec::new()) };
        let entries =
            fs::read_dir(folder).with_context(|| format!("cannot read sound.folder, {}", folder.display()))?;
        let shown = entries.flatten().take(MAX_FILES).filter(|it| !it.file_name().as_encoded_bytes().starts_with(b"."));
        let mut files: Vec<_> = shown.map(|entry| entry.path()).filter(|path| path.is_file()).collect();
        files.sort();
        Ok(files)
    }
}
