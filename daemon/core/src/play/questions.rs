//! The questions that are put to the policy about games and prizes.

use clawfleet_plugin::policy::{self, Outcome};
use clawfleet_protocol::bytes::Hex;
use clawfleet_protocol::event::{Draw, PolicyId};

use crate::context::Context;
use crate::payout::asks_policy;
use crate::port::{Ask, PolicyCall};

/// The question that decides the next game, if a policy is loaded. `streak` counts the games in a row with no prize.
pub fn decide_question(cx: &Context, streak: u32) -> Option<Ask> {
    let (policy, kept_seed) = (cx.books().in_force.policy.as_ref()?, cx.books().standing.kept_seed);
    let context = cx.books().context(Draw { seed: kept_seed.unwrap_or(Hex::ZERO), unix_time: 0, streak });
    Some(Ask::Decide { call: call(cx, &policy.id, context), keep_seed: kept_seed.is_some() })
}

/// The question that settles the open game, if its policy decided it.
pub fn settle_question(cx: &Context) -> Option<Ask> {
    let game = cx.books().game.as_ref().filter(|_| asks_policy(&cx.setup().rules))?;
    Some(Ask::Settle { call: call(cx, game.start.policy.as_ref()?, game.context?), outcome: game.outcome() })
}

/// The question that tells the policy of a booked prize.
pub fn booking_question(cx: &Context) -> Option<Ask> {
    let policy = cx.books().in_force.policy.as_ref().filter(|_| asks_policy(&cx.setup().rules))?;
    let context = cx.books().context(Draw { seed: Hex::ZERO, unix_time: 0, streak: 0 });
    let outcome = Outcome { prizes: 1, booked: true, ..Outcome::default() };
    Some(Ask::Settle { call: call(cx, &policy.id, context), outcome })
}

fn call(cx: &Context, policy: &PolicyId, context: policy::Context) -> PolicyCall {
    let (payout, state) = (cx.settings().payout.clone(), cx.books().standing.policy_state.clone());
    PolicyCall { policy: policy.clone(), payout, state, context }
}
