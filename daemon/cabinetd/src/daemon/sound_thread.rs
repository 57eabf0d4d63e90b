//! The thread that plays cues. Whatever goes wrong here only raises an alert.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use anyhow::Result;
use clawfleet_core::{Cue, Stimulus};
use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::event::InForce;
use tokio::sync::watch;

use super::control::Message;
use super::queue::{Sender, Waker};
use super::system;
use crate::sound::{Playback, Speaker};

const MAX_WAITING: usize = 16;
/// A sound plays for at least this long before the next cue stops it.
const MIN_PLAY_TIME: Duration = Duration::from_millis(700);
/// A cue that has waited this long would no longer fit what the player sees.
const STALE: Duration = Duration::from_secs(5);

/// Returns where to send cues, if the cabinet has a speaker.
pub fn start(
    speaker: Option<Speaker>,
    in_force: watch::Receiver<Arc<InForce>>,
    to_control: Sender<Message>,
) -> Result<Option<Sender<(Uptime, Cue)>>> {
    let Some(speaker) = speaker else {
        // An earlier config may have left the alert open.
        to_control.send(Message::Stimulus(Stimulus::Sound(Ok(()))));
        return Ok(None);
    };
    let waker = Waker::new()?;
    let (sender, cues) = waker.queue(MAX_WAITING);
    let player = Player { speaker, in_force, to_control: to_control.clone(), bad_files: BTreeMap::new() };
    super::thread::spawn("sound", to_control, move || player.run(&waker, &cues))?;
    Ok(Some(sender))
}

struct Player {
    speaker: Speaker,
    in_force: watch::Receiver<Arc<InForce>>,
    to_control: Sender<Message>,
    /// Why a cue's file could not be played when it was last tried.
    bad_files: BTreeMap<Cue, String>,
}

impl Player {
    fn run(mut self, waker: &Waker, cues: &Receiver<(Uptime, Cue)>) {
        // A silent sound shows a missing device at once, and not at the first coin.
        let (mut playing, mut waiting) = (self.play(Cue::Coin, 0), VecDeque::new());
        loop {
            for (at, cue) in cues.try_iter() {
                // The pulses of one banknote make one sound.
                if waiting.len() < MAX_WAITING && waiting.back().is_none_or(|(_, last)| *last != cue) {
                    waiting.push_back((at, cue));
                }
            }
            waiting.retain(|(at, _)| system::uptime().since(*at) < STALE);
            if let Some(outcome) = playing.as_mut().and_then(Playback::outcome) {
                self.report(outcome);
                playing = None;
            }
            // A sound that is overdue is left to end or to prove hung, or else a busy cabinet would never notice.
            if playing.as_ref().is_none_or(|sound| sound.elapsed() >= MIN_PLAY_TIME && !sound.is_overdue())
                && let Some((_, cue)) = waiting.pop_front()
            {
                let volume = self.volume(cue);
                if volume > 0 {
                    drop(playing.take());
                    playing = self.play(cue, volume);
                }
                continue;
            }
            waker.wait(None, playing.as_ref().map(|_| Playback::POLL));
        }
    }

    fn volume(&self, cue: Cue) -> u64 {
        let sound = self.in_force.borrow().settings.sound.clone();
        if !sound.has_quiet_hours() {
            return sound.volume;
        }
        // Until the clock is synced it may be night, so nothing plays at full volume that no player has caused.
        if cue == Cue::Attract && !system::is_clock_synced() {
            return sound.quiet_volume.min(sound.volume);
        }
        let hour = jiff::Timestamp::now().to_zoned_datetime(jiff::tz::TimeZone::system()).hour();
        sound.volume_at(hour.unsigned_abs().into())
    }

    fn play(&mut self, cue: Cue, volume: u64) -> Option<Playback> {
        let started = self.speaker.clip(cue, volume).and_then(|(clip, problem)| {
            self.bad_files.remove(&cue);
            self.bad_files.extend(problem.map(|problem| (cue, problem)));
            Playback::start(clip, &self.speaker.device)
        });
        started.map_err(|error| self.report(Err(error))).ok()
    }

    fn report(&self, played: Result<()>) {
        let problem = played.err().map(|error| format!("{error:#}")).or(self.bad_files.values().next().cloned());
        self.to_control.send(Message::Stimulus(Stimulus::Sound(problem.map_or(Ok(()), Err))));
    }
}
