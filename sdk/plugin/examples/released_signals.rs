//! A plugin that was written against release 0.1.0 may match on every signal. `tests/run` compiles this example without
//! the feature `monitor`, and it then fails if a signal has been added outside that feature.

use clawfleet_plugin::hardware::{Input, Output};

#[cfg(not(feature = "monitor"))]
const _: () = assert!(Input::COUNT == 24 && Output::COUNT == 9);

fn main() {
    println!("{} inputs and {} outputs", Input::COUNT, Output::COUNT);
}
