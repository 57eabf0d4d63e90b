//! A bundle is one line of JSON with the signed description of a release, then the compressed program, and then the
//! SHA-256 of those two. That sum shows damage to the bytes that the signature does not cover.

use clawfleet_protocol::bytes::Sha256Sum;
use clawfleet_protocol::release::{ANY_ARCHITECTURE, Label, MAX_PROGRAM_BYTES, Release, ReleaseKey};
use serde::{Deserialize, Serialize};

use crate::packing;

pub const MAX_BUNDLE_BYTES: u64 = 64 << 20;
const FORMAT: u32 = 1;
const MAX_HEADER_BYTES: usize = 4096;

#[derive(Serialize, Deserialize)]
struct Header<R> {
    clawfleet_release: u32,
    release: R,
}

#[derive(Clone, Debug)]
pub struct Bundle {
    pub release: Release,
    pub compressed: Vec<u8>,
}

impl Bundle {
    /// Signs a program without running it.
    pub fn sign(program: &[u8], label: Label, key: &ReleaseKey) -> Result<Self, String> {
        if label.is_package() {
            return Err(format!("the label {label} stands for the Debian package's own program; choose another"));
        }
        if program.len() as u64 > MAX_PROGRAM_BYTES {
            return Err(format!("it is larger than {} MiB; strip it", MAX_PROGRAM_BYTES >> 20));
        }
        let release = key.sign(label, &architecture(program)?, program);
        let compressed = packing::compress(program).map_err(|error| error.to_string())?;
        if (compressed.len() + MAX_HEADER_BYTES) as u64 > MAX_BUNDLE_BYTES {
            return Err(format!("compressed, it is larger than {} MiB; strip it", MAX_BUNDLE_BYTES >> 20));
        }
        Ok(Self { release, compressed })
    }

    /// Reads a bundle's file, and checks that nothing in it was altered. Only a cabinet knows whether to trust its key.
    pub fn read(file: &[u8]) -> Result<Self, String> {
        let foreign = || "it is not a bundle from `clawfleet release sign`, or it has been altered".to_owned();
        let (file, _) =
            file.split_last_chunk().filter(|(body, sum)| Sha256Sum::digest(body).0 == **sum).ok_or_else(foreign)?;
        let end = file.iter().take(MAX_HEADER_BYTES).position(|byte| *byte == b'\n').ok_or_else(foreign)?;
        let header: Header<serde_json::Value> = serde_json::from_slice(&file[..end]).map_err(|_| foreign())?;
        if header.clawfleet_release != FORMAT {
            return Err(format!("it has format {}, and this program reads {FORMAT}", header.clawfleet_release));
        }
        let release = Release::deserialize(header.release).map_err(|_| foreign())?;
        if !release.is_signed_by(&[release.key]) || release.label.is_package() {
            return Err("its description was altered after it was signed".to_owned());
        }
        let compressed = file[end + 1..].to_vec();
        packing::decompress(&compressed, &release)?;
        Ok(Self { release, compressed })
    }

    pub fn to_file(&self) -> Vec<u8> {
        let header = serde_json::json!(Header { clawfleet_release: FORMAT, release: &self.release });
        let body = [header.to_string().as_bytes(), b"\n", &self.compressed].concat();
        [body.as_slice(), &Sha256Sum::digest(&body).0].concat()
    }
}

/// The processor that a program is for, by its name in Rust's targets.
fn architecture(program: &[u8]) -> Result<String, String> {
    let machine = program.get(18..20).filter(|_| program.starts_with(b"\x7fELF"));
    Ok(match machine.map(|bytes| u16::from_le_bytes([bytes[0], bytes[1]])) {
        Some(40) => "arm".to_owned(),
        Some(62) => "x86_64".to_owned(),
        Some(183) => "aarch64".to_owned(),
        Some(243) => "riscv64".to_owned(),
        Some(other) => format!("elf-{other}"),
        None if program.starts_with(b"#!") => ANY_ARCHITECTURE.to_owned(),
        None if program.starts_with(b"!<arch>") => {
            return Err("it is a Debian package; unpack it with `dpkg-deb -x`, and sign usr/bin/cabinetd".to_owned());
        }
        None => return Err("it is not a Linux program".to_owned()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn signed(program: &[u8]) -> Result<Bundle, String> {
        Bundle::sign(program, "1.2".parse().unwrap(), &ReleaseKey::from_seed([1; 32]))
    }

    #[test]
    fn a_bundle_with_any_byte_changed_is_refused_or_means_the_same() {
        let bundle = signed(b"#!/bin/sh\nexit 0\n").unwrap();
        let file = bundle.to_file();
        assert_eq!(Bundle::read(&file).unwrap().release, bundle.release);
        for at in 0..file.len() {
            let mut altered = file.clone();
            altered[at] ^= 1;
            assert!(Bundle::read(&altered).ok().is_none_or(|read| read.release == bundle.release), "byte {at}");
        }
        assert!(Bundle::read(&file[..file.len() - 12]).is_err());
    }

    #[test]
    fn the_architecture_is_read_from_the_program_and_other_files_are_named() {
        let this = std::fs::read("/proc/self/exe").unwrap();
        assert_eq!(architecture(&this).unwrap(), std::env::consts::ARCH);
        assert!(signed(b"!<arch>\ndebian-binary").unwrap_err().contains("dpkg-deb"));
        assert!(signed(b"").unwrap_err().contains("not a Linux program"));
    }
}
