//! A compressed program is bzip2, and a delta is in the format of bsdiff 4.
//!
//! A small change moves most addresses in a program. bsdiff stores such differences cheaply, and a general
//! compressor with the old program as its dictionary does not.

use std::io::{self, Cursor, Read};

use bzip2::Compression;
use bzip2::bufread::{BzDecoder, BzEncoder};
use clawfleet_protocol::release::{MAX_PROGRAM_BYTES, Release};
use qbsdiff::{Bsdiff, Bspatch, ParallelScheme};

pub fn compress(program: &[u8]) -> io::Result<Vec<u8>> {
    let mut compressed = Vec::new();
    BzEncoder::new(program, Compression::best()).read_to_end(&mut compressed).map(|_| compressed)
}

/// Returns the program of `release`, or fails if `compressed` holds anything else.
pub fn decompress(compressed: &[u8], release: &Release) -> Result<Vec<u8>, String> {
    let mut program = Vec::new();
    let read = BzDecoder::new(compressed).take(release.bytes.min(MAX_PROGRAM_BYTES) + 1).read_to_end(&mut program);
    read.map_err(|error| format!("the compressed program is damaged: {error}"))?;
    release.check_program(&program).map(|()| program)
}

pub fn make_delta(base: &[u8], program: &[u8]) -> io::Result<Vec<u8>> {
    let mut delta = Vec::new();
    let search = Bsdiff::new(base, program).parallel_scheme(ParallelScheme::Never).compression_level(9);
    search.compare(&mut delta).map(|_| delta)
}

/// Returns the program of `release`, or fails if the delta gives anything else.
pub fn apply_delta(base: &[u8], delta: &[u8], release: &Release) -> Result<Vec<u8>, String> {
    // The buffer cannot grow, so no delta can use up the memory.
    let mut program = vec![0; release.bytes.min(MAX_PROGRAM_BYTES) as usize];
    let patch = || Bspatch::new(delta)?.apply(base, Cursor::new(&mut program[..]));
    // The library does unchecked arithmetic on the lengths in a delta.
    let applied = std::panic::catch_unwind(std::panic::AssertUnwindSafe(patch));
    let applied = applied.unwrap_or_else(|_| Err(io::ErrorKind::InvalidData.into()));
    applied.map_err(|error| format!("the delta is damaged: {error}"))?;
    release.check_program(&program).map(|()| program)
}

#[cfg(test)]
mod tests {
    use clawfleet_protocol::release::ReleaseKey;

    use super::*;

    fn release_of(program: &[u8]) -> Release {
        ReleaseKey::from_seed([1; 32]).sign("1".parse().unwrap(), "any", program)
    }

    #[test]
    fn a_delta_for_an_insertion_that_moves_every_address_is_under_a_fifth_of_the_compressed_program() {
        // Each instruction is 12 random bytes and an address.
        let program = |shift: u32| {
            let mut random = fastrand::Rng::with_seed(1);
            let mut instruction =
                || [&random.u128(..).to_le_bytes()[..12], &(random.u32(..1 << 24) + shift).to_le_bytes()].concat();
            Vec::from_iter(vec![7; shift as usize].into_iter().chain((0..20_000).flat_map(|_| instruction())))
        };
        let (base, new) = (program(0), program(48));
        let delta = make_delta(&base, &new).unwrap();
        assert!(delta.len() * 5 < compress(&new).unwrap().len(), "{}", delta.len());
        assert_eq!(apply_delta(&base, &delta, &release_of(&new)).unwrap(), new);
        assert!(apply_delta(&new, &delta, &release_of(&new)).is_err());
    }

    #[test]
    fn no_altered_or_shortened_file_gives_another_program() {
        let (base, new) = (b"an old program ".repeat(40), b"a new program ".repeat(40));
        let (release, compressed, delta) =
            (release_of(&new), compress(&new).unwrap(), make_delta(&base, &new).unwrap());
        let damaged = |file: &[u8]| {
            let flipped = |at: usize| [&file[..at], &[!file[at]], &file[at + 1..]].concat();
            Vec::from_iter((0..file.len()).flat_map(|at| [flipped(at), file[..at].to_vec()]))
        };
        let results = damaged(&compressed).into_iter().map(|file| decompress(&file, &release));
        let results = results.chain(damaged(&delta).into_iter().map(|file| apply_delta(&base, &file, &release)));
        let (accepted, refused): (Vec<_>, Vec<_>) = results.partition(Result::is_ok);
        assert!(accepted.len() < refused.len() && accepted.into_iter().flatten().all(|program| program == new));
    }
}
