//! What the cabinet shows, and what each output and display was last told.
//!
//! - `player_display`: the text for the player.
//! - `lamp`: the lamp and attract mode.
//! - `beacon`: blinking, so that somebody can find the cabinet.

mod beacon;
mod lamp;
mod player_display;

use std::time::Duration;

use beacon::Beacon;
use clawfleet_plugin::hardware::{Display, Output, Signals};
use clawfleet_protocol::status::State;
use clawfleet_protocol::trouble::Trouble;
use lamp::{Lamp, LampMode};

use crate::clock::secs;
use crate::context::Context;
use crate::cue::Cue;
use crate::faults::{self, Halt};
use crate::overview::Overview;
use crate::payout::next_funding;
use crate::port::Effect;

/// The player is warned this long before the aiming time ends, or half way through a short one.
const LAST_SECONDS: Duration = secs(5);

#[derive(Debug, Default)]
pub struct Panel {
    lamp: Lamp,
    beacon: Beacon,
    /// The game under way has had its warning of the last seconds.
    has_warned: bool,
    outputs: [Option<f32>; Output::COUNT],
    texts: [Option<String>; Display::COUNT],
    /// The outputs and displays whose last write failed.
    failing_outputs: Signals<Output>,
    failing_displays: Signals<Display>,
}

impl Panel {
    pub fn output(&self, output: Output) -> f32 {
        self.outputs[output as usize].unwrap_or(output.safe_value())
    }

    pub fn text(&self, display: Display) -> &str {
        self.texts[display as usize].as_deref().unwrap_or_default()
    }

    pub fn failing_outputs(&self) -> Signals<Output> {
        self.failing_outputs
    }

    pub fn flash_lamp(&mut self, cx: &Context) {
        self.lamp.flash(cx.now());
    }

    pub fn identify(&mut self, cx: &Context, duration: Duration) {
        self.beacon.start(cx.now(), duration);
    }

    /// Records that setting an output has begun to fail, or works again.
    pub fn on_output(&mut self, cx: &mut Context, output: Output, result: Result<(), String>) -> Option<Halt> {
        self.failing_outputs.set(output, result.is_err());
        let detail = format!("{output}: {}", result.err()?);
        if is_vital(output) {
            return Some(Halt::new(Trouble::HardwareFailed, detail));
        }
        faults::raise(cx, Trouble::OutputFailed, &detail);
        None
    }

    pub fn on_display(&mut self, cx: &mut Context, display: Display, result: Result<(), String>) {
        self.failing_displays.set(display, result.is_err());
        if let Err(reason) = result {
            faults::raise(cx, Trouble::OutputFailed, &format!("the {display} display: {reason}"));
        }
    }

    /// Clears the alert about outputs once they all work again. The vital ones have a fault of their own.
    pub fn advance(&self, cx: &mut Context) {
        if self.failing_outputs.iter().all(is_vital) && self.failing_displays == Signals::default() {
            faults::resolve(cx, Trouble::OutputFailed);
        }
    }

    /// Makes the next turn set every output, also those whose value has not changed.
    pub fn forget_outputs(&mut self) {
        self.outputs = Default::default();
    }

    /// Adds an effect if the value differs from the last one.
    pub fn set(&mut self, output: Output, value: f32, effects: &mut Vec<Effect>) {
        if self.outputs[output as usize].replace(value) != Some(value) {
            effects.push(Effect::Set(output, value));
        }
    }

    pub fn is_lamp_lit(&mut self, cx: &Context, overview: &Overview) -> bool {
        let mode = match overview.state(cx) {
            State::Idle | State::Cooling if next_funding(cx.durable_books()).is_some() => LampMode::Lit,
            State::Idle => LampMode::Attract,
            state if state.is_in_game() => LampMode::Lit,
            _ => LampMode::Dark,
        };
        let beacon = self.beacon.phase(cx.clock());
        !overview.is_stopping && beacon.unwrap_or(self.lamp.is_lit(mode, cx.settings().cabinet.attract_s, cx.clock()))
    }

    /// Adds the cues that follow from a timer. Call it after [`is_lamp_lit`](Self::is_lamp_lit).
    pub fn cue(&mut self, cx: &Context, overview: &Overview, effects: &mut Vec<Effect>) {
        effects.extend(self.lamp.take_attract().then_some(Effect::Cue(Cue::Attract)));
        let aiming = secs(cx.settings().game.seconds);
        let is_late = |since| cx.clock().reached(since + (aiming - LAST_SECONDS.min(aiming / 2)));
        self.has_warned &= overview.state(cx).is_in_game();
        if !self.has_warned && overview.aiming_since.is_some_and(is_late) {
            self.has_warned = true;
            effects.push(Effect::Cue(Cue::LastSeconds));
        }
    }

    /// Adds an effect for each display whose text has changed. `menu_text` is `None` while the menu is closed.
    pub fn show(&mut self, cx: &Context, overview: &Overview, menu_text: Option<String>, effects: &mut Vec<Effect>) {
        let idle_text = || if overview.is_in_service { "SErv" } else { "" }.to_owned();
        let service_text = menu_text.or_else(|| player_display::fault_code(cx)).unwrap_or_else(idle_text);
        let is_blinking = self.beacon.phase(cx.clock()) == Some(true);
        // The beacon does not take the countdown from a player, or the menu from a technician.
        for (display, text, is_in_use) in [
            (Display::Player, player_display::text(cx, overview), overview.state(cx).is_in_game()),
            (Display::Service, service_text, overview.is_in_service),
        ] {
            let text = if is_blinking && !is_in_use { "HErE".to_owned() } else { text };
            let is_used = cx.setup().mode.signals().displays.contains(display);
            if is_used && self.texts[display as usize].as_ref() != Some(&text) {
                self.texts[display as usize] = Some(text.clone());
                effects.push(Effect::Show(display, text));
            }
        }
    }
}

/// Whether the cabinet must stop if this output cannot be set.
fn is_vital(output: Output) -> bool {
    output.is_power() || matches!(output, Output::CoinInhibit | Output::CreditOut)
}
