//! Asking the policy about the next game before the player starts it, so that the start waits for nothing.

use std::time::Duration;

use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::bytes::Hex;
use clawfleet_protocol::event::Draw;

use super::questions::decide_question;
use crate::clock::secs;
use crate::context::Context;
use crate::payout::{Decision, asks_policy, next_funding};
use crate::port::{Answer, Ticket};

/// A game continues the streak of the last one if there is credit for it within this time.
const STREAK_GAP: Duration = secs(30);

#[derive(Debug, Default)]
pub struct Lookahead {
    next: Option<Next>,
    /// The [`Context::policy_revision`] that `next` was asked at. At any other, `next` is about another game.
    revision: u64,
    /// The games in a row without a prize.
    streak: u32,
    last_game_ended: Uptime,
}

#[derive(Debug)]
enum Next {
    Asked { ticket: Ticket, streak: u32 },
    Known(Result<Decision, String>),
}

impl Lookahead {
    /// Asks about the next game, unless that has been done or nothing would pay for a game.
    pub fn ask(&mut self, cx: &mut Context) {
        if self.current(cx).is_some() || next_funding(cx.books()).is_none() {
            return;
        }
        self.revision = cx.policy_revision();
        if !asks_policy(&cx.setup().rules) {
            self.next = Some(Next::Known(Ok(Decision::Fixed)));
            return;
        }
        if cx.now().since(self.last_game_ended) > STREAK_GAP {
            self.streak = 0;
        }
        self.next = Some(match decide_question(cx, self.streak) {
            Some(question) => Next::Asked { ticket: cx.ask(question), streak: self.streak },
            None => Next::Known(Err("no policy is loaded".to_owned())),
        });
    }

    /// Takes the answer if it is the awaited one, and gives it back otherwise.
    pub fn on_answer(&mut self, answered: Ticket, answer: Answer) -> Option<Answer> {
        let streak = match self.next {
            Some(Next::Asked { ticket, streak }) if ticket == answered => streak,
            _ => return Some(answer),
        };
        self.next = Some(Next::Known(match answer {
            Answer::Decided { seed, unix_time, grip } if grip.is_in_range() => {
                Ok(Decision::Policy(Draw { seed: Hex::from_u64(seed), unix_time, streak }, grip))
            }
            Answer::Decided { grip, .. } => Err(format!("it asked for a grip of {grip}, outside 5 to 50 V")),
            other => Err(other.into_failure()),
        }));
        None
    }

    /// The policy's decision about the next game, or why it gave none. `None` if it has not answered yet.
    pub fn decision(&self, cx: &Context) -> Option<Result<Decision, String>> {
        if let Some(Next::Known(decision)) = self.current(cx) { Some(decision.clone()) } else { None }
    }

    pub fn forget_failure(&mut self) {
        self.next.take_if(|next| matches!(next, Next::Known(Err(_))));
    }

    pub fn count_game(&mut self, is_won: bool, now: Uptime) {
        self.streak = if is_won { 0 } else { self.streak.saturating_add(1) };
        self.last_game_ended = now;
    }

    fn current(&self, cx: &Context) -> Option<&Next> {
        self.next.as_ref().filter(|_| self.revision == cx.policy_revision())
    }
}
