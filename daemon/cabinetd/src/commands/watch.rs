//! `cabinetd service inputs`: a live view of the inputs.

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use clawfleet_protocol::commissioning::InputView;

use crate::local::{self, Call};

const REFRESH: Duration = Duration::from_millis(100);

/// On a terminal the table is redrawn in place. Elsewhere it is printed once, followed by each row that changes.
pub fn run(socket: &Path, once: bool, out: &mut impl Write) -> Result<()> {
    let redraws = io::stdout().is_terminal() && !once;
    let mut before: Vec<InputView> = Vec::new();
    loop {
        let inputs: Vec<InputView> = local::call(socket, &Call::Inputs)?;
        if before.is_empty() {
            writeln!(out, "{}", heading(redraws))?;
        }
        if !redraws {
            inputs.iter().filter(|view| !before.contains(view)).try_for_each(|view| writeln!(out, "{}", row(view)))?;
        } else if inputs != before {
            // In two columns, to fit a terminal of 24 lines.
            let (left, right) = inputs.split_at(inputs.len().div_ceil(2));
            write!(out, "{}", "\x1b[A".repeat(before.len().div_ceil(2)))?;
            for (index, view) in left.iter().enumerate() {
                writeln!(out, "{}   {}\x1b[K", row(view), right.get(index).map(row).unwrap_or_default())?;
            }
        }
        if once {
            return Ok(());
        }
        before = inputs;
        std::thread::sleep(REFRESH);
    }
}

fn heading(two_columns: bool) -> String {
    let one = format!("{:<13}{:<5}{:>6}{:>13}", "input", "now", "times", "last width");
    if two_columns { format!("{one}   {one}") } else { one }
}

fn row(view: &InputView) -> String {
    let width = match view.last_width_us {
        None => String::new(),
        Some(micros @ ..10_000_000) => format!("{:.1} ms", micros as f64 / 1000.0),
        Some(micros) => format!("{} s", micros / 1_000_000),
    };
    format!("{:<13}{:<5}{:>6}{width:>13}", view.input, if view.active { "ON" } else { "-" }, view.count)
}
