//! Every file in `tests/scenarios` at the top of the repository is a test.

use std::path::Path;
use std::process::ExitCode;

use clawfleet_replay::{Options, VirtualCabinet, run};
use clawfleet_runtime::PolicyClient;
use libtest_mimic::{Arguments, Failed, Trial};

fn replay(path: &Path) -> Result<(), Failed> {
    let scenario = std::fs::read_to_string(path)?.parse()?;
    let mut cabinet = VirtualCabinet::new(Options::default(), PolicyClient::in_process())?;
    if run(&scenario, &mut cabinet)? == 0 { Err("it expects nothing".into()) } else { Ok(()) }
}

fn main() -> std::io::Result<ExitCode> {
    let mut trials = Vec::new();
    for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/scenarios"))? {
        let file = file?;
        trials.push(Trial::test(file.file_name().to_string_lossy(), move || replay(&file.path())));
    }
    assert!(!trials.is_empty());
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}
