//! Any audio file is a clip or an error.

#![no_main]

use std::io::Write;

libfuzzer_sys::fuzz_target!(init: clawfleet_fuzz::allow_caught_panics(), |data: &[u8]| {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(data).unwrap();
    let _ = cabinetd::read_sound(file.path(), 100);
});
