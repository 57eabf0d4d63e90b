//! Any bundle, compressed program or delta gives the signed program or an error.

#![no_main]

use std::sync::LazyLock;

use clawfleet_protocol::bytes::Sha256Sum;
use clawfleet_protocol::release::ReleaseKey;
use clawfleet_release::{Bundle, apply_delta, decompress, make_delta};

const OLD: &[u8] = b"#!/bin/sh\necho an old program\n";
const NEW: &[u8] = b"#!/bin/sh\necho a new program\n";

static SIGNED: LazyLock<Bundle> =
    LazyLock::new(|| Bundle::sign(NEW, "1".parse().unwrap(), &ReleaseKey::from_seed([1; 32])).unwrap());
static FILE: LazyLock<Vec<u8>> = LazyLock::new(|| SIGNED.to_file());
static DELTA: LazyLock<Vec<u8>> = LazyLock::new(|| make_delta(OLD, NEW).unwrap());

/// The input is a mask of the bits to flip, because a fuzzer would never find a signature or a checksum.
fn altered(file: &[u8], mask: &[u8]) -> Vec<u8> {
    let byte = |bytes: &[u8], at| bytes.get(at).copied().unwrap_or(0);
    (0..file.len().max(mask.len())).map(|at| byte(file, at) ^ byte(mask, at)).collect()
}

libfuzzer_sys::fuzz_target!(init: clawfleet_fuzz::allow_caught_panics(), |mask: &[u8]| {
    let body = altered(&FILE[..FILE.len() - 32], mask);
    if let Ok(bundle) = Bundle::read(&[body.as_slice(), &Sha256Sum::digest(&body).0].concat()) {
        assert_eq!(bundle.release, SIGNED.release);
    }
    let whole = decompress(&altered(&SIGNED.compressed, mask), &SIGNED.release);
    let patched = apply_delta(OLD, &altered(&DELTA, mask), &SIGNED.release);
    assert!([whole, patched].iter().flatten().all(|program| program == NEW));
});
