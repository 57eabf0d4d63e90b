//! Works out again what each entry should say, from the entries before it, with the core's own functions.

use clawfleet_core::payout::{self, Decision};
use clawfleet_core::{Answer, Ask, PolicyCall};
use clawfleet_plugin::policy::{Context, Outcome};
use clawfleet_protocol::books::{Books, OpenGame};
use clawfleet_protocol::bytes::{Hex, PolicyState};
use clawfleet_protocol::event::{Basis, Draw, End, Event, Interruption, PolicyId, PrizeSource, Start};
use clawfleet_protocol::settings::Hold;
use clawfleet_protocol::trouble::Trouble;
use clawfleet_runtime::PolicyClient;
use serde::Serialize;
use serde_json::json;

/// A policy that answered in the cabinet may be late once on a busy machine.
const TRIES: usize = 3;

/// Why an entry does not stand.
#[derive(Debug)]
pub enum Finding {
    Differs(String),
    /// Its plugin is gone, or gives no answer now.
    NotDerived(String),
}

#[derive(Debug)]
pub struct Auditor {
    pub books: Books,
    pub policies: PolicyClient,
}

impl Auditor {
    /// Checks an event, and then takes it as written, so that one wrong entry is not blamed on all that follow.
    pub fn take(&mut self, event: &Event) -> Result<(), Finding> {
        let verdict = match event {
            Event::Start(start) => self.start(start),
            Event::End(end) => self.end(end),
            Event::Prize { source: PrizeSource::Booked, policy_state: Some(state), .. } => self.booking(state),
            _ => Ok(()),
        };
        self.books.apply(event);
        verdict
    }

    fn start(&mut self, start: &Start) -> Result<(), Finding> {
        if self.books.game.is_some() {
            return differs("a game starts, but the one before it never ended");
        }
        let decision = match (start.draw, self.books.in_force.policy.clone()) {
            _ if start.basis == Basis::Unknown => {
                return Err(Finding::NotDerived(
                    "a newer version decided its grip; audit with that version".to_owned(),
                ));
            }
            _ if start.basis == Basis::Test => Decision::Test(if start.strong { Hold::Strong } else { Hold::Weak }),
            (Some(draw), Some(policy)) => self.decide(policy.id, draw)?,
            (Some(_), None) => return differs("it has a seed, but no policy was in force"),
            (None, None) if start.basis != Basis::Fallback => Decision::Fixed,
            (None, _) if self.policy_has_failed() => Decision::Fallback,
            (None, _) => return differs("the policy did not decide it, but no failure of the policy was recorded"),
        };
        let mut derived = payout::start(&self.books, decision);
        // Where the weak grip is as firm as the strong one, the entry does not show which a technician chose.
        if start.basis == Basis::Test && derived.as_ref() != Some(start) {
            derived = payout::start(&self.books, Decision::Test(Hold::Weak));
        }
        derived.map_or_else(|| differs("a game starts, but there was no credit"), |derived| compare(start, &derived))
    }

    fn decide(&mut self, policy: PolicyId, draw: Draw) -> Result<Decision, Finding> {
        if let Some(kept) = self.books.standing.kept_seed.filter(|kept| *kept != draw.seed) {
            return differs(format!("its seed is {}, but that of the voided game, {kept}, was owed", draw.seed));
        }
        let ask = Ask::Decide { call: self.call(&policy, self.books.context(draw)), keep_seed: true };
        match self.ask(&ask, draw.unix_time) {
            Answer::Decided { grip, .. } => Ok(Decision::Policy(draw, grip)),
            other => Err(not_derived(&policy, other)),
        }
    }

    fn end(&mut self, end: &End) -> Result<(), Finding> {
        let Some(game) = self.books.game.clone() else { return differs("a game ends that never started") };
        let derived = if end.interrupted.is_some_and(|cause| payout::is_voided(&self.books, &game, cause)) {
            End { voided: true, charged: false, ..payout::end(&game, end.interrupted, None) }
        } else {
            payout::end(&game, end.interrupted, self.settlement(&game, end)?)
        };
        // These are what the sensors saw, and follow from nothing.
        compare(end, &End { blind: end.blind, heat_ms: end.heat_ms, travel_ms: end.travel_ms, ..derived })
    }

    fn settlement(&mut self, game: &OpenGame, end: &End) -> Result<Option<(bool, PolicyState)>, Finding> {
        let (Some(policy), Some(context)) = (&game.start.policy, game.context) else { return Ok(None) };
        // After a power cut, the cabinet may have come back with a rule profile or a build that asks no policy.
        let is_excused = self.policy_has_failed() || end.interrupted == Some(Interruption::Power);
        if end.policy_state.is_none() && is_excused {
            return Ok(None);
        }
        self.settle(policy, context, game.outcome()).map(Some)
    }

    fn booking(&mut self, recorded: &PolicyState) -> Result<(), Finding> {
        let Some(policy) = self.books.in_force.policy.clone() else {
            return differs("it has a policy's state, but no policy was in force");
        };
        let context = self.books.context(Draw { seed: Hex::ZERO, unix_time: 0, streak: 0 });
        let (_, state) = self.settle(&policy.id, context, Outcome { prizes: 1, booked: true, ..Outcome::default() })?;
        compare(&json!({"policy_state": recorded}), &json!({"policy_state": state}))
    }

    fn settle(&mut self, id: &PolicyId, context: Context, outcome: Outcome) -> Result<(bool, PolicyState), Finding> {
        match self.ask(&Ask::Settle { call: self.call(id, context), outcome }, 0) {
            Answer::Settled(settlement) => payout::accept(&settlement).map_err(Finding::NotDerived),
            other => Err(not_derived(id, other)),
        }
    }

    fn call(&self, policy: &PolicyId, context: Context) -> PolicyCall {
        let (payout, state) = (self.books.settings().payout.clone(), self.books.standing.policy_state.clone());
        PolicyCall { policy: policy.clone(), payout, state, context }
    }

    fn ask(&mut self, ask: &Ask, unix_time: u64) -> Answer {
        let mut answer = || self.policies.answer(ask.clone(), 0, unix_time);
        (1..TRIES).map(|_| answer()).find(|answer| !matches!(answer, Answer::Failed(_))).unwrap_or_else(answer)
    }

    fn policy_has_failed(&self) -> bool {
        self.books.troubles.contains_key(&Trouble::PolicyFailed)
    }
}

fn differs<T>(how: impl Into<String>) -> Result<T, Finding> {
    Err(Finding::Differs(how.into()))
}

fn not_derived(policy: &PolicyId, answer: Answer) -> Finding {
    let reason = if let Answer::Failed(reason) = answer { reason } else { "it answered another question".to_owned() };
    Finding::NotDerived(format!("policy {policy}: {reason}"))
}

/// Names each field that differs, as the entry spells it.
fn compare<T: Serialize + PartialEq>(recorded: &T, derived: &T) -> Result<(), Finding> {
    if recorded == derived {
        return Ok(());
    }
    let (recorded, derived) = (json!(recorded), json!(derived));
    let fields = [&recorded, &derived].into_iter().filter_map(|value| value.as_object()).flat_map(|map| map.keys());
    let fields: std::collections::BTreeSet<_> = fields.filter(|field| recorded[field] != derived[field]).collect();
    let each = fields.iter().map(|field| format!("{field} is {}, but should be {}", recorded[field], derived[field]));
    differs(each.collect::<Vec<_>>().join("; "))
}
