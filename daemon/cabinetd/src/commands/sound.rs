//! `cabinetd sound`: plays cues, so that a technician can hear the speaker and each file.

use std::io::Write;

use anyhow::{Context, Result, ensure};
use clawfleet_core::Cue;

use crate::arguments::ConfigArg;
use crate::sound::{Playback, cue_named};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigArg,
    /// coin, start, last_seconds, drop, win, miss, tilt, fault or attract [default: each of them]
    #[arg(value_name = "CUE", value_parser = |name: &str| cue_named(name).ok_or("there is no such cue; see --help"))]
    cues: Vec<Cue>,
    /// In percent [default: the setting sound.volume]
    #[arg(long, value_parser = clap::value_parser!(u64).range(0..=100))]
    volume: Option<u64>,
}

pub fn run(args: &Args, out: &mut impl Write) -> Result<()> {
    let config = args.config.load()?;
    let speaker = config.sound.as_ref().context("the config has no [sound] table, so the cabinet is silent")?;
    let volume = args.volume.unwrap_or_else(|| config.latest_books().unwrap_or_default().settings().sound.volume);
    let mut all_files_played = true;
    for &cue in if args.cues.is_empty() { &Cue::ALL[..] } else { &args.cues } {
        let (clip, problem) = speaker.clip(cue, volume)?;
        let source = match (&problem, speaker.file(cue)) {
            (Some(problem), _) => format!("built in, because: {problem}"),
            (None, Ok(Some(file))) => file.display().to_string(),
            (None, _) => "built in".to_owned(),
        };
        writeln!(out, "{:<13} {source}", cue.name())?;
        all_files_played &= problem.is_none();
        let mut playback = Playback::start(clip, &speaker.device)?;
        loop {
            std::thread::sleep(Playback::POLL);
            if let Some(outcome) = playback.outcome() {
                break outcome?;
            }
        }
    }
    ensure!(all_files_played, "some of your files could not be played");
    Ok(())
}
