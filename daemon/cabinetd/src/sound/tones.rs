//! The built-in sounds. Each is a few notes of a bell-like tone, made when it is needed.

use std::f32::consts::TAU;
use std::io;

use clawfleet_core::Cue;

use super::clip::Clip;

const RATE: u32 = 22_050;
/// Each note fades in and out over this many samples, so that it does not click.
const FADE: f32 = 100.0;

/// Each note's frequency in Hz and its length in ms. A frequency of 0 is a pause. No two cues begin on the same note.
fn notes(cue: Cue) -> &'static [(u16, u16)] {
    match cue {
        Cue::Coin => &[(1175, 70), (1760, 160)],
        Cue::Start => &[(523, 110), (659, 110), (784, 220)],
        Cue::LastSeconds => &[(880, 90), (0, 160), (880, 90), (0, 160), (880, 90)],
        Cue::Drop => &[(740, 90), (622, 90), (494, 90), (415, 160)],
        Cue::Win => &[(1047, 120), (1319, 120), (1568, 120), (1319, 120), (1568, 120), (2093, 450)],
        Cue::Miss => &[(392, 200), (330, 200), (262, 380)],
        Cue::Tilt => &[(220, 180), (0, 60), (220, 180), (0, 60), (220, 180)],
        Cue::Fault => &[(311, 300), (233, 500)],
        Cue::Attract => &[(587, 150), (740, 150), (880, 150), (740, 150), (1175, 400)],
    }
}

pub fn make(cue: Cue, volume: u64) -> io::Result<Clip> {
    let mut clip = Clip::new(RATE, 1, volume)?;
    for &(hz, millis) in notes(cue) {
        let count = u32::from(millis) * RATE / 1000;
        let sample = |index: u32| {
            let (at, left) = (index as f32, (count - index) as f32);
            let phase = TAU * f32::from(hz) * at / RATE as f32;
            let envelope = (at.min(left) / FADE).min(1.0) * (0.4 + 0.6 * left / count as f32);
            envelope * (0.7 * phase.sin() + 0.2 * (2.0 * phase).sin())
        };
        clip.extend(&Vec::from_iter((0..count).map(sample)))?;
    }
    Ok(clip)
}
