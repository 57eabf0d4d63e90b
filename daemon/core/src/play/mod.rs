//! What a game comes to in the books: its grip, its start and end entries, its prizes, and tilt.
//!
//! - `lookahead`: asking the policy about the next game.
//! - `settlement`: telling the policy how a game ended, and writing the end entry.
//! - `questions`: the questions that those two put to the policy.
//! - `prizes`: what the prize sensor sees, and the alerts about payout.
//! - `tilt`: shaking.

mod lookahead;
mod prizes;
mod questions;
mod settlement;
mod tilt;

use std::time::Duration;

use clawfleet_plugin::grip::Grip;
use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::books::Seen;
use clawfleet_protocol::event::Booking;
use clawfleet_protocol::event::{End, Event, Interruption, PrizeSource};
use clawfleet_protocol::message::Action;
use clawfleet_protocol::settings::{Hold, Payout};
use clawfleet_protocol::trouble::Trouble;
use lookahead::Lookahead;
use prizes::Prizes;
pub use questions::booking_question;
use settlement::{Settling, Subject, Terms};
pub use tilt::Shake;
use tilt::Tilt;

use crate::clock::ms;
use crate::context::Context;
use crate::faults;
use crate::inputs::Passage;
use crate::overview::{Activity, Measurements};
use crate::payout::{self, Decision};
use crate::port::{Answer, Ask, Done, Ticket};

/// How long a start waits for a policy that has not answered yet.
const DECIDE_WITHIN: Duration = ms(50);

#[derive(Debug)]
pub struct Play {
    lookahead: Lookahead,
    settling: Option<Settling>,
    prizes: Prizes,
    tilt: Tilt,
}

/// What came of an attempt to start a game.
#[derive(Clone, Copy, Debug)]
pub enum Start {
    WaitingForPolicy,
    /// Nothing would pay for the game any more.
    NoCredit,
    /// The start entry has been written, with this grip.
    Started(Grip),
}

impl Play {
    pub fn new(cx: &Context) -> Self {
        Self { lookahead: Lookahead::default(), settling: None, prizes: Prizes::new(cx), tilt: Tilt::default() }
    }

    /// `None` unless the policy is being told of a game or a prize.
    pub fn activity(&self) -> Option<Activity> {
        self.settling.as_ref().map(|settling| match settling.subject() {
            Subject::Game { .. } => Activity::SettlingGame,
            Subject::Booking { .. } => Activity::SettlingBooking,
        })
    }

    pub fn look_ahead(&mut self, cx: &mut Context) {
        self.lookahead.ask(cx);
    }

    /// A player has asked for a game, so a policy that failed some time ago gets another try.
    pub fn forget_policy_failure(&mut self) {
        self.lookahead.forget_failure();
    }

    /// `asked_at` is when the player asked for the game. A test game has its hold in `test`, and needs no policy.
    pub fn start_game(&mut self, cx: &mut Context, test: Option<Hold>, asked_at: Uptime) -> Start {
        let decision = match test {
            Some(hold) => Ok(Decision::Test(hold)),
            None => {
                self.lookahead.ask(cx);
                match (self.lookahead.decision(cx), cx.clock().reached(asked_at + DECIDE_WITHIN)) {
                    (Some(decision), _) => decision,
                    (None, true) => Err("it did not answer within 50 ms".to_owned()),
                    (None, false) => return Start::WaitingForPolicy,
                }
            }
        };
        let decision = decision.unwrap_or_else(|reason| {
            faults::raise(cx, Trouble::PolicyFailed, &reason);
            Decision::Fallback
        });
        let Some(start) = payout::start(cx.books(), decision) else { return Start::NoCredit };
        let grip = start.grip;
        cx.write(Event::Start(Box::new(start)));
        self.tilt.reset_warnings();
        Start::Started(grip)
    }

    /// Ends the open game, at once or when the policy has answered. `was_covered` says that the prize sensor could not
    /// see.
    pub fn end_game(
        &mut self,
        cx: &mut Context,
        interrupted: Option<Interruption>,
        was_covered: bool,
        measured: Measurements,
    ) {
        let Some(game) = &cx.books().game else { return };
        if interrupted.is_some_and(|cause| payout::is_voided(cx.books(), game, cause)) {
            let end =
                End { voided: true, charged: false, heat_ms: measured.heat_ms, ..payout::end(game, interrupted, None) };
            return cx.write(Event::End(end));
        }
        self.settle(cx, questions::settle_question(cx), Subject::Game { interrupted, was_covered }, measured);
    }

    /// Books a prize that was handed out. The reply to `request` follows when the policy has been told.
    pub fn book_prize(&mut self, cx: &mut Context, request: Ticket, author: String, command: Option<Booking>) {
        self.settle(cx, booking_question(cx), Subject::Booking { request, author, command }, Measurements::default());
    }

    /// Takes an answer of the policy if this part asked the question, and gives it back otherwise.
    pub fn on_answer(
        &mut self,
        cx: &mut Context,
        ticket: Ticket,
        answer: Answer,
        measured: Measurements,
    ) -> Option<Answer> {
        let answer = self.lookahead.on_answer(ticket, answer)?;
        let Some(settling) = self.settling.take_if(|settling| settling.is_waiting_for(ticket)) else {
            return Some(answer);
        };
        self.finish_settling(cx, settling, answer, measured);
        None
    }

    /// Settles without the policy, if it has taken too long to answer.
    pub fn advance_settling(&mut self, cx: &mut Context, measured: Measurements) {
        if let Some(settling) = self.settling.take_if(|settling| settling.is_overdue(cx.clock())) {
            let late = Answer::Failed("it did not settle the game within 1 s".to_owned());
            self.finish_settling(cx, settling, late, measured);
        }
    }

    /// Returns whether a player has won a prize. `grabbed_at` is when the claw closed in the game under way.
    pub fn on_passage(
        &mut self,
        cx: &mut Context,
        passage: Passage,
        grabbed_at: Option<Uptime>,
        is_in_service: bool,
    ) -> bool {
        self.prizes.on_passage(cx, passage, grabbed_at, is_in_service)
    }

    pub fn on_tilt_switch(&mut self, cx: &mut Context, is_ignored: bool) -> Shake {
        self.tilt.on_touch(cx, is_ignored)
    }

    /// Checks the prize sensor, and ends a tilt lockout that has run its time.
    pub fn advance(&mut self, cx: &mut Context, grabbed_at: Option<Uptime>) {
        self.prizes.advance(cx, grabbed_at);
        self.tilt.advance(cx);
    }

    pub fn tilt_warning_until(&self) -> Option<Uptime> {
        self.tilt.warning_until()
    }

    fn settle(&mut self, cx: &mut Context, question: Option<Ask>, subject: Subject, measured: Measurements) {
        match question {
            Some(question) => self.settling = Some(Settling::begin(cx, question, subject)),
            None => self.record_outcome(cx, subject, None, measured),
        }
    }

    fn finish_settling(&mut self, cx: &mut Context, settling: Settling, answer: Answer, measured: Measurements) {
        let subject = settling.into_subject();
        match settlement::read(answer) {
            Ok((terms, is_unreachable)) => {
                let is_game = matches!(subject, Subject::Game { .. });
                self.record_outcome(cx, subject, Some(terms), measured);
                faults::clear(cx, Trouble::PolicyFailed, "");
                if is_game {
                    faults::track(cx, Trouble::TargetUnreachable, is_unreachable, || "the policy reports it".into());
                }
            }
            Err(reason) => {
                faults::raise(cx, Trouble::PolicyFailed, &reason);
                self.record_outcome(cx, subject, None, measured);
            }
        }
    }

    fn record_outcome(&mut self, cx: &mut Context, subject: Subject, terms: Option<Terms>, measured: Measurements) {
        match subject {
            Subject::Game { interrupted, was_covered } => {
                if let Some(is_won) = settlement::write_end(cx, interrupted, was_covered, terms, measured) {
                    self.lookahead.count_game(is_won, cx.now());
                }
            }
            // A cancel may have come while the policy was being asked.
            Subject::Booking { request, command: Some(Booking { id, .. }), .. }
                if !matches!(cx.books().commands.seen(&id, &Action::BookPrize), Seen::Never) =>
            {
                cx.reply(request, Err("this command was cancelled".into()));
            }
            Subject::Booking { request, author, command } => {
                self.prizes.record(cx, PrizeSource::Booked, author.clone(), command, terms.map(|(_, state)| state));
                faults::clear(cx, Trouble::CallAttendant, &author);
                cx.reply(request, Ok(Done::Applied));
            }
        }
        prizes::review_alerts(cx);
    }
}

/// Brings the alerts about payout in line with new settings. `before` holds the payout settings before the change.
pub fn on_new_settings(cx: &mut Context, before: &Payout) {
    if cx.settings().payout != *before {
        faults::clear(cx, Trouble::TargetUnreachable, "");
    }
    prizes::review_alerts(cx);
}
