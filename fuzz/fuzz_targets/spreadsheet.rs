//! Any CSV file, in any encoding, is a sheet or a list of faults.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let _ = clawfleet_hub::management::import::read(data, None);
});
