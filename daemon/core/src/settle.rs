//! What a game, or a prize outside one, comes to: the end entry, the policy's next state, and the alerts on payout.

use std::collections::VecDeque;
use std::time::Duration;

use clawfleet_plugin::hardware::{Input, Output};
use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::books::Books;
use clawfleet_protocol::bytes::PolicyState;
use clawfleet_protocol::event::{End, Event, Funding, Interruption, PrizeSource};
use clawfleet_protocol::trouble::Trouble;

use crate::cabinet::{Activity, Cabinet};
use crate::clock::{ms, secs};
use crate::payout;
use crate::port::{Answer, Ask, Done, Ticket};

/// The policy's host has a shorter deadline of its own; this one is for a host that has itself stopped answering.
const SETTLE_WITHIN: Duration = secs(1);
/// An eye that is blocked for this long, and for longer than any prize may block it, raises an alert.
const BLOCKED_AFTER: Duration = secs(3);
const HOUR: Duration = secs(3600);

/// Waiting for the policy's next state. Nothing is powered meanwhile.
#[derive(Debug)]
pub struct Settling {
    pub ticket: Ticket,
    deadline: Uptime,
    subject: Subject,
}

#[derive(Debug)]
enum Subject {
    Game { interrupted: Option<Interruption>, covered: bool },
    Booking { request: Ticket, author: String },
}

impl Settling {
    pub fn is_game(&self) -> bool {
        matches!(self.subject, Subject::Game { .. })
    }
}

/// What the eye has seen.
#[derive(Debug)]
pub struct Chute {
    /// Stray prizes that have no entry yet, because the ledger is crowded.
    strays: u64,
    /// When the last hour's prizes dropped: at most one more than `prize.max_per_hour`.
    recent: VecDeque<Uptime>,
    /// When the last thing entered the beam that would have been a game's prize.
    entered_in_game: Option<Uptime>,
}

impl Chute {
    /// How long the cabinet was off is unknown, so the prizes of its last hour count as if they had just dropped.
    pub fn new(books: &Books, now: Uptime) -> Self {
        Self {
            strays: 0,
            entered_in_game: None,
            recent: (0..books.watch.prizes_in_hour.min(books.settings().prize.max_per_hour)).map(|_| now).collect(),
        }
    }
}

impl Cabinet {
    /// Ends the open game, at once or when the policy has answered. `covered` says that the eye could not see.
    pub(crate) fn settle(&mut self, interrupted: Option<Interruption>, covered: bool) -> Activity {
        let Some(game) = &self.books().game else { return Activity::Rest };
        if interrupted.is_some_and(|cause| payout::is_voided(self.books(), game, cause)) {
            let heat_ms = self.machine.coil.heat_ms();
            self.write(Event::End(End {
                voided: true,
                charged: false,
                heat_ms,
                ..payout::end(game, interrupted, None)
            }));
            return Activity::Rest;
        }
        self.consult(self.settle_question(), Subject::Game { interrupted, covered })
    }

    pub(crate) fn book_prize(&mut self, request: Ticket, author: String) -> Activity {
        self.consult(self.booking_question(), Subject::Booking { request, author })
    }

    fn consult(&mut self, question: Option<Ask>, subject: Subject) -> Activity {
        let Some(question) = question else { return self.conclude(subject, None) };
        Activity::Settling(Settling { ticket: self.ask(question), deadline: self.clock.after(SETTLE_WITHIN), subject })
    }

    pub(crate) fn advance_settling(&mut self, settling: Settling, answer: Option<Answer>) -> Activity {
        let late = || Answer::Failed("it did not settle the game within 1 s".to_owned());
        let Some(answer) = answer.or_else(|| self.clock.reached(settling.deadline).then(late)) else {
            return Activity::Settling(settling);
        };
        let accepted = match answer {
            Answer::Settled(settlement) => {
                payout::accept(&settlement).map(|terms| (terms, settlement.target_unreachable))
            }
            other => Err(other.into_failure()),
        };
        match accepted {
            Ok((terms, unreachable)) => {
                let is_game = settling.is_game();
                let next = self.conclude(settling.subject, Some(terms));
                self.clear(Trouble::PolicyFailed, "");
                if is_game {
                    self.track(Trouble::TargetUnreachable, unreachable, || "the policy reports it".to_owned());
                }
                next
            }
            Err(reason) => {
                self.raise(Trouble::PolicyFailed, &reason);
                self.conclude(settling.subject, None)
            }
        }
    }

    fn conclude(&mut self, subject: Subject, settlement: Option<(bool, PolicyState)>) -> Activity {
        match subject {
            Subject::Game { interrupted, covered } => self.end_game(interrupted, covered, settlement),
            Subject::Booking { request, author } => {
                self.record_prize(PrizeSource::Booked, author.clone(), settlement.map(|(_, state)| state));
                self.clear(Trouble::CallAttendant, &author);
                self.reply(request, Ok(Done::Applied));
            }
        }
        self.review_payout();
        Activity::Rest
    }

    fn end_game(&mut self, interrupted: Option<Interruption>, covered: bool, settlement: Option<(bool, PolicyState)>) {
        let books = self.books();
        let Some(game) = &books.game else { return };
        let counts_prizes = books.in_force.policy.as_ref().is_some_and(|policy| policy.terms.needs_prize_sensor);
        // An eye with no power sees nothing either.
        let blind = counts_prizes && game.prizes == 0 && (covered || (interrupted.is_some() && game.dropped));
        let end = End { blind, heat_ms: self.machine.coil.heat_ms(), ..payout::end(game, interrupted, settlement) };
        let (won, is_test) = (game.prizes > 0, game.start.funding == Funding::Test);
        let plug_pulled = interrupted == Some(Interruption::Power) && !won && !game.tilted;
        self.write(Event::End(end));
        if !is_test {
            self.lookahead.count_game(won, self.clock.now());
        }
        if plug_pulled {
            let games = payout::REFUND_EVERY;
            self.raise(
                Trouble::PowerCutCharged,
                &format!("the power failed after the drop twice within {games} games"),
            );
        }
    }

    /// Raises and clears what follows from the counts of games and prizes.
    pub(crate) fn review_payout(&mut self) {
        for trouble in payout::bygones(self.books()) {
            self.clear(trouble, "");
        }
        if self.inputs.is_wired(Input::Prize) {
            for (trouble, detail) in payout::warnings(self.books()) {
                self.raise(trouble, &detail);
            }
        }
    }

    pub(crate) fn on_prize(&mut self, entered: Uptime) {
        let in_game = matches!(&self.activity, Activity::Game(game) if game.owns_prize(entered));
        let is_test = match &self.books().game {
            Some(game) => game.start.funding == Funding::Test,
            None => self.desk.is_open(),
        };
        if in_game {
            self.track(Trouble::PrizeTooSlow, false, String::new);
        }
        match (is_test, in_game) {
            (true, _) if self.record.is_crowded() => {}
            (true, _) => self.record_prize(PrizeSource::Test, String::new(), None),
            (false, true) => {
                self.record_prize(PrizeSource::Game, String::new(), None);
                self.lamp.flash(self.clock.now());
            }
            (false, false) => self.chute.strays += 1,
        }
    }

    /// A prize that is too slow to count leaves the guarantee due, so the operator must hear of it.
    pub(crate) fn on_slow_passage(&mut self, entered: Uptime, width: Duration) {
        if self.chute.entered_in_game == Some(entered) {
            let (width_ms, max_ms) = (width.as_millis(), self.settings().prize.max_ms);
            let detail = format!(
                "something took {width_ms} ms to pass the prize sensor in a game, but prize.max_ms is {max_ms}"
            );
            self.raise(Trouble::PrizeTooSlow, &detail);
        }
    }

    pub(crate) fn run_chute(&mut self) {
        while self.chute.strays > 0 && !self.record.is_crowded() {
            self.chute.strays -= 1;
            self.record_prize(PrizeSource::Stray, String::new(), None);
            // Written even if it is open already: that starts its 50 games again.
            self.write(Event::raise(Trouble::StrayPrize, "a prize passed the eye outside a game".to_owned()));
        }
        let entered = self.inputs.eye.blocked_since();
        if entered.is_some_and(|entered| matches!(&self.activity, Activity::Game(game) if game.owns_prize(entered))) {
            self.chute.entered_in_game = entered;
        }
        let limit = BLOCKED_AFTER.max(ms(self.settings().prize.max_ms) + secs(1));
        let blocked = entered.is_some_and(|since| self.clock.reached(since + limit));
        self.track(Trouble::PrizeEyeBlocked, blocked, || format!("the eye has been blocked for {} s", limit.as_secs()));
    }

    fn record_prize(&mut self, source: PrizeSource, author: String, policy_state: Option<PolicyState>) {
        let metered = source != PrizeSource::Test && self.setup.wiring.outputs.contains(Output::MeterPrize);
        let (now, limit) = (self.clock.now(), self.settings().prize.max_per_hour);
        let recent = &mut self.chute.recent;
        recent.retain(|&dropped| limit > 0 && now.since(dropped) < HOUR);
        recent.extend((limit > 0 && matches!(source, PrizeSource::Game | PrizeSource::Stray)).then_some(now));
        let in_hour = recent.len() as u64;
        self.write(Event::Prize { source, author, policy_state, clicks: metered.into(), in_hour });
        if in_hour > limit {
            self.chute.recent.clear();
            self.raise(Trouble::PrizeLimit, &format!("more than {limit} prizes within an hour"));
        }
    }
}
