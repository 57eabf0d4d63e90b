//! Any block is entries or an error, and a chain of entries that comes back from its block comes back unchanged.

#![no_main]

use std::io::Write;

use clawfleet_hub::store::blocks;
use flate2::Compression;
use flate2::write::GzEncoder;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let mut gzip = GzEncoder::new(Vec::new(), Compression::none());
    gzip.write_all(data).unwrap();
    let _ = (blocks::decode(1, data), blocks::decode(1, &gzip.finish().unwrap()));

    let Ok(lines) = String::from_utf8(clawfleet_fuzz::seal_chain(data).join(&b'\n')) else { return };
    let lines = Vec::from_iter(lines.split('\n'));
    if let Ok(decoded) = blocks::encode(&lines).and_then(|block| blocks::decode(1, &block)) {
        assert!(decoded.iter().map(|(_, line)| line).eq(&lines));
    }
});
