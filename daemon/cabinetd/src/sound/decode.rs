//! Reading an operator's audio file.

use std::fs::File;
use std::ops::RangeInclusive;
use std::panic::catch_unwind;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use symphonia::core::errors::Error;
use symphonia::core::formats::TrackType;
use symphonia::core::formats::probe::Hint;
use symphonia::core::io::MediaSourceStream;

use super::clip::Clip;

const MAX_BYTES: u64 = 64 << 20;
/// The rest of a longer file is not played.
const MAX_LENGTH: Duration = Duration::from_secs(30);
const RATES: RangeInclusive<u32> = 4000..=192_000;

pub fn read(path: &Path, volume: u64) -> Result<Clip> {
    // A decoder that panics on a damaged file must not take the cabinet down.
    let decoded = catch_unwind(|| decode(path, volume)).unwrap_or_else(|_| Err(anyhow!("it is damaged")));
    decoded.with_context(|| format!("cannot play {}", path.display()))
}

fn decode(path: &Path, volume: u64) -> Result<Clip> {
    let file = File::open(path)?;
    ensure!(file.metadata()?.len() <= MAX_BYTES, "it has over {} MiB", MAX_BYTES >> 20);
    let source = MediaSourceStream::new(Box::new(file), Default::default());
    let format = symphonia::default::get_probe().probe(&Hint::new(), source, Default::default(), Default::default());
    let mut format = format.context("it is not a WAV, MP3, Ogg Vorbis or FLAC file")?;
    let track = format.default_track(TrackType::Audio).context("it has no sound")?;
    let codec = track.codec_params.as_ref().and_then(|codec| codec.audio()).context("its codec is unknown")?;
    let (track, mut decoder) =
        (track.id, symphonia::default::get_codecs().make_audio_decoder(codec, &Default::default())?);
    let (mut clip, mut samples) = (None::<Clip>, Vec::new());
    // A file that breaks off is played as far as it goes.
    while clip.as_ref().is_none_or(|clip| clip.length() < MAX_LENGTH)
        && let Ok(Some(packet)) = format.next_packet()
    {
        let decoded = match (packet.track_id == track).then(|| decoder.decode(&packet)) {
            Some(Ok(decoded)) => decoded,
            Some(Err(Error::DecodeError(_))) | None => continue,
            Some(Err(_)) => break,
        };
        let (rate, channels) = (decoded.spec().rate(), decoded.spec().channels().count() as u32);
        ensure!((1..=2).contains(&channels), "it has {channels} channels; save it as mono or stereo");
        ensure!(RATES.contains(&rate), "it has {rate} samples a second; save it with 44,100");
        samples.resize(decoded.samples_interleaved(), 0.0_f32);
        decoded.copy_to_slice_interleaved(&mut samples);
        let clip = match &mut clip {
            Some(clip) => clip,
            none => none.insert(Clip::new(rate, channels, volume)?),
        };
        clip.extend(&samples)?;
    }
    clip.context("it has no sound")
}
