//! Who pays for a game, how hard it grips, and what it counts toward: the rules that no policy can override.
//!
//! These are plain functions of the books, with no motion and no time, so that an audit or a forecast can use them
//! too.

use clawfleet_plugin::grip::Grip;
use clawfleet_plugin::policy::Settlement;
use clawfleet_protocol::books::{Books, OpenGame};
use clawfleet_protocol::bytes::PolicyState;
use clawfleet_protocol::event::{Basis, Draw, End, Funding, Interruption, Start};
use clawfleet_protocol::money::Amount;
use clawfleet_protocol::rules::Rules;
use clawfleet_protocol::settings::Hold;
use clawfleet_protocol::trouble::Trouble;

/// A player could cut the power to undo a bad drop. So a cut after the drop is refunded only once in this many games.
pub const REFUND_EVERY: u64 = 50;

/// What was decided about a game's grip, before the guarantee is applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision {
    /// The policy's answer, which must be [in range](Grip::is_in_range).
    Policy(Draw, Grip),
    /// The policy gave no usable answer.
    Fallback,
    /// The rule profile fixes the grip.
    Fixed,
    Test(Hold),
}

/// Whether a policy decides the grip. None does in a skill-only build, or under a rule profile that fixes the grip.
pub(crate) fn asks_policy(rules: &Rules) -> bool {
    cfg!(feature = "payout") && !rules.fixed_grip
}

/// What would pay for the next game, and the money that it stands for. `None` if no game can start.
pub fn next_funding(books: &Books) -> Option<(Funding, Amount)> {
    if books.standing.guarantee.is_due() {
        Some((Funding::Guarantee, Amount::ZERO))
    } else if books.settings().pricing.free_play {
        Some((Funding::FreePlay, Amount::ZERO))
    } else {
        books.standing.credit.next()
    }
}

/// The next game's start entry. `None` if nothing would pay for it.
pub fn start(books: &Books, decision: Decision) -> Option<Start> {
    let (settings, grips) = (books.settings(), &books.settings().grip);
    let is_test = matches!(decision, Decision::Test(_));
    let (funding, paid) = if is_test { (Funding::Test, Amount::ZERO) } else { next_funding(books)? };
    let (basis, grip) = match decision {
        Decision::Test(hold) => (Basis::Test, grips.of(hold)),
        _ if books.standing.guarantee.is_reached_by(paid) => (Basis::Guarantee, grips.guarantee()),
        Decision::Policy(_, grip) => (Basis::Policy, grip.capped_at(grips.ceiling())),
        Decision::Fallback => (Basis::Fallback, grips.of(grips.fallback)),
        Decision::Fixed => (Basis::Fixed, grips.of(settings.payout.skill_hold().unwrap_or_default())),
    };
    Some(Start {
        funding,
        paid,
        grip,
        strong: grips.is_strong(grip),
        basis,
        policy: books.in_force.policy.as_ref().filter(|_| !is_test).map(|policy| policy.id.clone()),
        settings_version: books.in_force.layers.version,
        draw: if let Decision::Policy(draw, _) = decision { Some(draw) } else { None },
    })
}

/// Whether a game that was cut short is voided. Otherwise it is settled as it stands.
pub fn is_voided(books: &Books, game: &OpenGame, cause: Interruption) -> bool {
    let was_refunded_lately =
        books.refunded_at_play.is_some_and(|at| books.totals.plays.saturating_sub(at) < REFUND_EVERY);
    let is_repeated_cut = cause == Interruption::Power && game.dropped && was_refunded_lately;
    game.start.funding == Funding::Test || !(game.prizes > 0 || game.tilted || is_repeated_cut)
}

/// The end entry of a game that is not voided. Without a settlement it is charged, and the policy's state is kept.
pub fn end(game: &OpenGame, interrupted: Option<Interruption>, settlement: Option<(bool, PolicyState)>) -> End {
    let (charged, policy_state) = settlement.map_or((true, None), |(charged, state)| (charged, Some(state)));
    // No policy can refund a tilt, or a power cut that came too soon after the last refund.
    let is_forfeit = game.tilted || (interrupted.is_some() && game.prizes == 0);
    End {
        voided: false,
        interrupted,
        charged: game.start.funding.takes_credit() && (charged || is_forfeit),
        prizes: game.prizes,
        policy_state,
        ..End::default()
    }
}

/// Checks a policy's settlement, for [`end`].
pub fn accept(settlement: &Settlement) -> Result<(bool, PolicyState), String> {
    Ok((settlement.charged, PolicyState::new(settlement.state.clone())?))
}

/// What the counts of misses and of drift now call for: each trouble to raise, with what was seen.
pub fn warnings(books: &Books) -> Vec<(Trouble, String)> {
    let (watch, settings) = (books.watch, books.settings());
    let reaches = |count: u64, limit: u64| limit > 0 && count >= limit;
    let mut warnings = Vec::new();
    if reaches(watch.misses, settings.prize.miss_alert) {
        warnings.push((Trouble::PrizeEyeSilent, format!("{} strong games with no prize seen", watch.misses)));
    }
    let runs = [
        (watch.free_misses, settings.guarantee.max_free_games, "free strong games with no prize seen"),
        (watch.blind_misses, settings.guarantee.max_free_games, "strong games in which the eye could not see"),
        (watch.misses, settings.prize.miss_limit, "strong games with no prize seen"),
    ];
    let too_long = runs.into_iter().find(|(count, limit, _)| reaches(*count, *limit));
    warnings.extend(too_long.map(|(count, _, what)| (Trouble::CallAttendant, format!("{count} {what}"))));
    let drift = watch.drift_prizes();
    if reaches(drift.unsigned_abs(), settings.prize.drift_alert) {
        let side = if drift > 0 { "over" } else { "under" };
        warnings.push((Trouble::PayoutDrift, format!("{} prizes {side} the policy's target", drift.unsigned_abs())));
    }
    warnings
}

/// The alerts about payout whose cause has passed.
pub fn resolved_alerts(books: &Books) -> Vec<Trouble> {
    let limit = books.settings().prize.drift_alert;
    let has_passed = |trouble: Trouble, at_play: u64| match trouble {
        Trouble::PrizeEyeSilent => books.watch.misses == 0,
        // The drift must come half way back, so that a payout which stays near the limit is one alert and not many.
        Trouble::PayoutDrift => limit == 0 || books.watch.drift_prizes().unsigned_abs() <= limit / 2,
        Trouble::StrayPrize | Trouble::PowerCutCharged => books.totals.plays.saturating_sub(at_play) >= REFUND_EVERY,
        _ => false,
    };
    books
        .troubles
        .iter()
        .filter(|(trouble, raised)| has_passed(**trouble, raised.at_play))
        .map(|(name, _)| *name)
        .collect()
}
