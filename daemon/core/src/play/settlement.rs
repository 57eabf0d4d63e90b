//! Settling: the policy is told how a game ended, and answers with its next state. The end entry then holds both.

use std::time::Duration;

use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::bytes::PolicyState;
use clawfleet_protocol::event::Booking;
use clawfleet_protocol::event::{End, Event, Funding, Interruption};
use clawfleet_protocol::trouble::Trouble;

use crate::clock::{Clock, secs};
use crate::context::Context;
use crate::overview::Measurements;
use crate::port::{Answer, Ask, Ticket};
use crate::{faults, payout};

/// The policy's host has a shorter deadline of its own. This one is for a host that has itself stopped answering.
const SETTLE_WITHIN: Duration = secs(1);

/// Whether the game is charged, and the policy's next state.
pub type Terms = (bool, PolicyState);

/// The wait for the policy's answer. Nothing is powered meanwhile.
#[derive(Debug)]
pub struct Settling {
    ticket: Ticket,
    deadline: Uptime,
    subject: Subject,
}

#[derive(Debug)]
pub enum Subject {
    Game { interrupted: Option<Interruption>, was_covered: bool },
    Booking { request: Ticket, author: String, command: Option<Booking> },
}

impl Settling {
    pub fn begin(cx: &mut Context, question: Ask, subject: Subject) -> Self {
        Self { ticket: cx.ask(question), deadline: cx.clock().after(SETTLE_WITHIN), subject }
    }

    pub fn is_waiting_for(&self, ticket: Ticket) -> bool {
        self.ticket == ticket
    }

    pub fn is_overdue(&self, clock: &Clock) -> bool {
        clock.reached(self.deadline)
    }

    pub fn subject(&self) -> &Subject {
        &self.subject
    }

    pub fn into_subject(self) -> Subject {
        self.subject
    }
}

/// The terms in the policy's answer, and whether the policy says that it cannot reach its target.
pub fn read(answer: Answer) -> Result<(Terms, bool), String> {
    match answer {
        Answer::Settled(settlement) => Ok((payout::accept(&settlement)?, settlement.target_unreachable)),
        other => Err(other.into_failure()),
    }
}

/// Writes the end entry of the open game. Returns whether the player won, or `None` if it was a test game.
pub fn write_end(
    cx: &mut Context,
    interrupted: Option<Interruption>,
    was_covered: bool,
    terms: Option<Terms>,
    Measurements { heat_ms, travel_ms }: Measurements,
) -> Option<bool> {
    let game = cx.books().game.as_ref()?;
    let counts_prizes = cx.books().in_force.policy.as_ref().is_some_and(|policy| policy.terms.needs_prize_sensor);
    // A prize sensor without power sees nothing, just like one that is covered.
    let blind = counts_prizes && game.prizes == 0 && (was_covered || (interrupted.is_some() && game.dropped));
    let end = End { blind, heat_ms, travel_ms, ..payout::end(game, interrupted, terms) };
    let (is_won, is_test) = (game.prizes > 0, game.start.funding == Funding::Test);
    let is_charged_cut = interrupted == Some(Interruption::Power) && !is_won && !game.tilted;
    cx.write(Event::End(end));
    if is_charged_cut {
        let detail = format!("the power failed after the drop twice within {} games", payout::REFUND_EVERY);
        faults::raise(cx, Trouble::PowerCutCharged, &detail);
    }
    (!is_test).then_some(is_won)
}
