//! Setting a cabinet up from a phone: the live view, and the permission to move.
//!
//! The office cannot see whose hands are in the cabinet. So it may move the cabinet only after a person there has held
//! the play button, in service mode, while the office was watching. The permission ends after ten minutes, with service
//! mode, or at another press of that button. None of this is in the books, so a new boot has no permission.
//!
//! - `sample`: the pulses on one money input.

mod sample;

use std::time::Duration;

use clawfleet_plugin::hardware::{Edge, Input};
use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::commissioning as protocol;
use clawfleet_protocol::event::Event;
use clawfleet_protocol::refusal::{Refusal, RefusalCode};
use clawfleet_protocol::settings::MoneyInputs;
use sample::Sample;

use crate::clock::secs;
use crate::context::Context;

const HOLD_BUTTON_FOR: Duration = secs(3);
const PERMISSION_LASTS: Duration = secs(600);

#[derive(Debug, Default)]
pub struct Commissioning {
    watched_until: Uptime,
    allowed_until: Option<Uptime>,
    /// When the play button was pressed, while it is still held.
    held_since: Option<Uptime>,
    samples: [Sample; 4],
}

impl Commissioning {
    pub fn watch(&mut self, cx: &Context, duration: Duration) {
        (self.watched_until, self.samples) = (cx.clock().after(duration), Default::default());
    }

    pub fn is_allowed(&self) -> bool {
        self.allowed_until.is_some()
    }

    pub fn on_edge(&mut self, cx: &Context, edge: Edge) {
        if self.is_watched(cx)
            && let Some(slot) = MoneyInputs::INPUTS.iter().position(|input| *input == edge.input)
        {
            self.samples[slot].on_edge(edge);
        }
    }

    /// Takes a press that neither starts nor plays a game. Returns whether the press may give or end the permission,
    /// and so must do nothing else.
    pub fn on_play_button(&mut self, cx: &Context, is_in_service: bool) -> bool {
        match &mut self.allowed_until {
            Some(until) => *until = cx.now(),
            None => self.held_since = Some(cx.now()),
        }
        self.is_allowed() || (self.is_watched(cx) && is_technician(cx, is_in_service))
    }

    /// Returns whether movements are now allowed, if that has changed.
    pub fn advance(&mut self, cx: &mut Context, is_in_service: bool) -> Option<bool> {
        let may_begin =
            is_technician(cx, is_in_service) && cx.inputs().is_on(Input::Grab) && self.is_watched(cx) && cx.has_room();
        self.held_since = self.held_since.filter(|_| may_begin);
        if self.allowed_until.take_if(|until| !is_in_service || cx.clock().reached(*until)).is_none() {
            self.held_since.take_if(|since| cx.clock().reached(*since + HOLD_BUTTON_FOR))?;
            self.allowed_until = Some(cx.clock().after(PERMISSION_LASTS));
        }
        cx.write(Event::RemoteMovement { allowed: self.is_allowed() });
        Some(self.is_allowed())
    }

    /// A command that a bad link has held up must not move anything by surprise, so each has a deadline.
    pub fn require_permission(&self, cx: &Context, by_ms: u64) -> Result<(), Refusal> {
        if self.allowed_until.is_none_or(|until| cx.now() >= until) {
            let reason = "nobody at the cabinet has allowed it; in service mode, hold the play button for 3 seconds";
            return Err(Refusal::new(RefusalCode::MovementNotAllowed, reason));
        }
        if cx.now().as_millis() > by_ms {
            return Err(Refusal::new(RefusalCode::TooLate, "it arrived too late to be safe; send it again"));
        }
        Ok(())
    }

    pub fn view(&self, cx: &Context) -> Option<protocol::Commissioning> {
        let samples = self.samples.iter().zip(MoneyInputs::INPUTS);
        (self.is_watched(cx) || self.is_allowed()).then(|| protocol::Commissioning {
            now_ms: cx.now().as_millis(),
            watched_until_ms: self.watched_until.max(self.allowed_until.unwrap_or_default()).as_millis(),
            allowed_until_ms: self.allowed_until.map(Uptime::as_millis),
            inputs: cx.inputs().view(),
            pulses: samples.filter_map(|(sample, input)| sample.view(input)).collect(),
            ..protocol::Commissioning::default()
        })
    }

    fn is_watched(&self, cx: &Context) -> bool {
        cx.now() < self.watched_until
    }
}

/// A cabinet with no way into service mode goes by its door, if that has a switch.
fn is_technician(cx: &Context, is_in_service: bool) -> bool {
    let inputs = cx.inputs();
    let has_service_mode = inputs.is_wired(Input::Service) || inputs.is_wired(Input::KeyMenu);
    is_in_service || (!has_service_mode && (inputs.is_on(Input::Door) || !inputs.is_wired(Input::Door)))
}
