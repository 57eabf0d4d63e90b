//! Samples of 16 bits that are ready to play. They are kept in a memory file, which `aplay` reads at its own pace.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::time::Duration;

use rustix::fs::{MemfdFlags, memfd_create};

#[derive(Debug)]
pub struct Clip {
    file: File,
    pub rate: u32,
    pub channels: u32,
    samples: u64,
    gain: f32,
}

impl Clip {
    /// `volume` is in percent. The amplitude goes with its square, which is nearer to how loudness is heard.
    pub fn new(rate: u32, channels: u32, volume: u64) -> io::Result<Self> {
        let file = File::from(memfd_create("sound", MemfdFlags::CLOEXEC)?);
        Ok(Self { file, rate, channels, samples: 0, gain: (volume as f32 / 100.0).powi(2) })
    }

    /// Adds samples from -1 to 1, with the channels interleaved.
    pub fn extend(&mut self, samples: &[f32]) -> io::Result<()> {
        let scaled = samples.iter().flat_map(|sample| ((sample * self.gain * 32_768.0) as i16).to_le_bytes());
        self.samples += samples.len() as u64;
        self.file.write_all(&Vec::from_iter(scaled))
    }

    pub fn length(&self) -> Duration {
        Duration::from_micros(self.samples * 1_000_000 / u64::from(self.rate * self.channels))
    }

    pub fn into_file(mut self) -> io::Result<File> {
        self.file.rewind().map(|()| self.file)
    }
}
