//! Any text is a simulated cabinet or an error, and a cabinet that is accepted can be written and read again.

#![no_main]

use clawfleet_twin::Spec;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(spec) = Spec::parse(text) {
        assert_eq!(Spec::parse(&spec.to_toml()), Ok(spec));
    }
});
