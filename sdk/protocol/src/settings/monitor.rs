//! How a monitored cabinet's original board is given credit.

use serde::{Deserialize, Serialize};

/// The money input that `credit_out` is joined to. The inputs are in the order of `MoneyInputs::INPUTS`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SharedLine {
    Coin1,
    Coin2,
    Bill,
    Cashless,
    None,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct MonitorSettings {
    pub pulses_per_game: u64,
    pub pulse_ms: u64,
    pub gap_ms: u64,
    pub shared_line: SharedLine,
    pub fault_after_s: u64,
}

impl Default for MonitorSettings {
    fn default() -> Self {
        Self { pulses_per_game: 1, pulse_ms: 50, gap_ms: 100, shared_line: SharedLine::Coin1, fault_after_s: 120 }
    }
}
