//! Money to games: the best mix of bundles and single games.

use clawfleet_protocol::books::Credit;
use clawfleet_protocol::event::Purchase;
use clawfleet_protocol::money::Amount;
use clawfleet_protocol::settings::{Bundle, Pricing};

/// What `amount` buys on top of the credit held. The money paid since the last game began is priced as a whole, so
/// five single coins earn the same bundle as one note.
pub fn purchase(credit: &Credit, amount: Amount, pricing: &Pricing) -> Purchase {
    let run = credit.run;
    let (games, spent) = best_mix(run.spent + credit.balance + amount, pricing);
    let gained = games.saturating_sub(run.bought.saturating_add(run.bonus));
    if gained == 0 {
        return Purchase::default();
    }
    // Games beyond what the money would buy singly are the bundle's bonus.
    let singly = (spent.0 / pricing.price.0.max(1)).max(1);
    let bought = singly.saturating_sub(run.bought).min(gained);
    Purchase { bought, bonus: gained - bought, spent: spent - run.spent }
}

/// The most games that `money` buys, and the least that so many cost.
fn best_mix(money: Amount, pricing: &Pricing) -> (u64, Amount) {
    let single = Bundle { pay: pricing.price, plays: 1 };
    let offers = || pricing.bundles.iter().copied().chain([single]).filter(|offer| offer.plays > 0 && offer.pay.0 > 0);
    let cost_of = |offer: &Bundle, other: &Bundle| u128::from(offer.pay.0) * u128::from(other.plays);
    let Some(best) = offers().min_by(|a, b| cost_of(a, b).cmp(&cost_of(b, a))) else { return (0, Amount::ZERO) };

    // Among any `best.plays` other offers, some add up to a multiple of the best one, and can be swapped for it at no
    // loss. So all but a bounded part of a large sum goes on the best offer, and the table below stays small.
    let mixed_part = offers().map(|offer| offer.plays).max().unwrap_or(1);
    let bulk = (money.0 / best.pay.0).saturating_sub(mixed_part + 1);
    let rest = money.0 - bulk * best.pay.0;

    // The least that each number of games costs.
    let mut costs = vec![0_u64];
    loop {
        let with = |offer: Bundle| costs[costs.len().saturating_sub(offer.plays as usize)].saturating_add(offer.pay.0);
        match offers().map(with).min().filter(|&cost| cost <= rest) {
            Some(cost) => costs.push(cost),
            None => break,
        }
    }
    let games = costs.len() - 1;
    (bulk.saturating_mul(best.plays).saturating_add(games as u64), Amount(bulk * best.pay.0 + costs[games]))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn pricing(price: u64, bundles: &[(u64, u64)]) -> Pricing {
        let bundles = bundles.iter().map(|&(pay, plays)| Bundle { pay: Amount(pay), plays }).collect();
        Pricing { price: Amount(price), bundles, ..Pricing::default() }
    }

    #[test]
    fn two_small_bundles_can_beat_the_big_one() {
        assert_eq!(best_mix(Amount(600), &pricing(100, &[(500, 7), (300, 4)])), (8, Amount(600)));
    }

    #[test]
    fn a_bundle_that_costs_more_than_its_games_is_not_used() {
        assert_eq!(best_mix(Amount(550), &pricing(100, &[(500, 4)])), (5, Amount(500)));
    }

    #[test]
    fn a_huge_pulse_takes_no_longer_than_a_small_one() {
        assert_eq!(best_mix(Amount::MAX_SETTING, &pricing(1, &[(3, 100)])), (33_333_333_301, Amount::MAX_SETTING));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn no_other_mix_buys_more_games(
            money in 0_usize..2000,
            price in 1_u64..30,
            bundles in prop::collection::vec((1_u64..60, 1_u64..9), 0..4),
        ) {
            let mut most = vec![0; money + 1];
            for paid in 1..=money {
                let offers = bundles.iter().copied().chain([(price, 1)]).filter(|&(pay, _)| pay as usize <= paid);
                most[paid] = offers.map(|(pay, plays)| most[paid - pay as usize] + plays).fold(most[paid - 1], u64::max);
            }
            let least = most.iter().position(|&games| games == most[money]).unwrap();
            prop_assert_eq!(best_mix(Amount(money as u64), &pricing(price, &bundles)), (most[money], Amount(least as u64)));
        }
    }
}
