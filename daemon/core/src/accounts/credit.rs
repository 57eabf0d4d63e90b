//! Money to games: the best mix of bundles and single games.

use clawfleet_protocol::books::Credit;
use clawfleet_protocol::event::Purchase;
use clawfleet_protocol::money::Amount;
use clawfleet_protocol::settings::Pricing;

/// What `amount` buys on top of the credit held. The money paid since the last game began is priced as a whole, so
/// five single coins earn the same bundle as one note.
pub fn purchase(credit: &Credit, amount: Amount, pricing: &Pricing) -> Purchase {
    let run = credit.run;
    let (games, spent) = pricing.best_mix(run.spent + credit.balance + amount);
    let gained = games.saturating_sub(run.bought.saturating_add(run.bonus));
    if gained == 0 {
        return Purchase::default();
    }
    // Games beyond what the money would buy singly are the bundle's bonus.
    let singly = (spent.0 / pricing.price.0.max(1)).max(1);
    let bought = singly.saturating_sub(run.bought).min(gained);
    Purchase { bought, bonus: gained - bought, spent: spent - run.spent }
}

#[cfg(test)]
mod tests {
    use clawfleet_protocol::settings::Bundle;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn pricing(price: u64, bundles: &[(u64, u64)]) -> Pricing {
        let bundles = bundles.iter().map(|&(pay, plays)| Bundle { pay: Amount(pay), plays }).collect();
        Pricing { price: Amount(price), bundles, ..Pricing::default() }
    }

    #[test]
    fn two_small_bundles_can_beat_the_big_one() {
        assert_eq!(pricing(100, &[(500, 7), (300, 4)]).best_mix(Amount(600)), (8, Amount(600)));
    }

    #[test]
    fn a_bundle_that_costs_more_than_its_games_is_not_used() {
        assert_eq!(pricing(100, &[(500, 4)]).best_mix(Amount(550)), (5, Amount(500)));
    }

    #[test]
    fn a_huge_pulse_takes_no_longer_than_a_small_one() {
        assert_eq!(pricing(1, &[(3, 100)]).best_mix(Amount::MAX_SETTING), (33_333_333_301, Amount::MAX_SETTING));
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
            prop_assert_eq!(pricing(price, &bundles).best_mix(Amount(money as u64)), (most[money], Amount(least as u64)));
        }
    }
}
