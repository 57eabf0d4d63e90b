//! What players pay at a time. That decides how many games are a bundle's bonus games, which bring no takings.

use clawfleet_core::purchase;
use clawfleet_protocol::books::Credit;
use clawfleet_protocol::money::Amount;
use clawfleet_protocol::settings::{Bundle, Pricing};
use serde::{Deserialize, Serialize};

use crate::history::{History, Payment};

/// Fewer payments than this say too little about a cabinet's players.
const MIN_PAYMENTS: usize = 30;

/// What a forecast takes players to buy, where the settings have a bundle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bundles {
    /// The bundle with the lowest price for each game.
    pub best: Bundle,
    pub source: BundleSource,
    /// How many of the ledger's payments the forecast draws from.
    pub payments: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BundleSource {
    /// Players pay the amounts that the ledger's players paid.
    Ledger,
    /// Half of the takings buy the best bundle, and the other half buy single games.
    Assumed,
}

/// How the players of a forecast pay.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Purchases {
    /// Every player pays this amount.
    Always(Amount),
    /// Half of the money goes on each.
    Halves { single: Amount, bundle: Amount },
    /// Each player pays one of these amounts, drawn at random. The list is not empty.
    Drawn(Vec<Amount>),
}

impl Purchases {
    /// What the players in `history` would pay under `pricing`, or else the assumption.
    pub fn expected(pricing: &Pricing, history: &History) -> Self {
        let Some(best) = best_bundle(pricing) else { return Self::Always(pricing.price) };
        let smallest = pricing.bargains().map(|bundle| bundle.pay).min().unwrap_or(best.pay);
        // Nobody pays less than a game costs, and a player who bought a bundle still buys one if its price has risen.
        let reprice = |payment: &Payment| payment.amount.max(if payment.had_bonus { smallest } else { pricing.price });

        let with_choice: Vec<_> = history.payments_with_bundles_on_offer(pricing.currency).map(reprice).collect();
        if with_choice.len() >= MIN_PAYMENTS {
            return Self::Drawn(with_choice);
        }
        // Players who were offered no bundle do not show how many would buy one. Their payments are used only if they
        // would already earn more bonus games than the assumption gives, as where most players pay with a note.
        let all: Vec<_> = history.payments(pricing.currency).map(reprice).collect();
        let assumed = (games_per_unit(&[pricing.price], pricing) + games_per_unit(&[best.pay], pricing)) / 2.0;
        if all.len() >= MIN_PAYMENTS && games_per_unit(&all, pricing) > assumed {
            return Self::Drawn(all);
        }
        Self::Halves { single: pricing.price, bundle: best.pay }
    }

    /// Every player buys the best bundle. `None` if no bundle is sold.
    pub fn best_bundle_only(pricing: &Pricing) -> Option<Self> {
        best_bundle(pricing).map(|best| Self::Always(best.pay))
    }

    /// For the report. `None` if every player pays the same.
    pub(crate) fn describe(&self, pricing: &Pricing) -> Option<Bundles> {
        let (source, payments) = match self {
            Self::Always(_) => return None,
            Self::Halves { .. } => (BundleSource::Assumed, 0),
            Self::Drawn(amounts) => (BundleSource::Ledger, amounts.len() as u64),
        };
        best_bundle(pricing).map(|best| Bundles { best, source, payments })
    }
}

fn best_bundle(pricing: &Pricing) -> Option<Bundle> {
    let cost = |bundle: &Bundle, other: &Bundle| u128::from(bundle.pay.0) * u128::from(other.plays);
    pricing.bargains().filter(|_| !pricing.free_play).min_by(|a, b| cost(a, b).cmp(&cost(b, a))).copied()
}

/// The games that these payments buy for each minor unit that they spend.
fn games_per_unit(amounts: &[Amount], pricing: &Pricing) -> f64 {
    let purchases = amounts.iter().map(|amount| purchase(&Credit::default(), *amount, pricing));
    let (games, spent) = purchases.fold((0_u64, Amount::ZERO), |(games, spent), one| {
        (games.saturating_add(one.bought).saturating_add(one.bonus), spent + one.spent)
    });
    games as f64 / spent.0.max(1) as f64
}

/// The payments of one run, in order.
#[derive(Debug)]
pub(crate) struct Payments {
    purchases: Purchases,
    dice: fastrand::Rng,
    on_singles: Amount,
    on_bundles: Amount,
}

impl Payments {
    pub fn new(purchases: Purchases, seed: u64) -> Self {
        // The games draw from `seed` itself, and the payments must not repeat their numbers.
        Self { purchases, dice: fastrand::Rng::with_seed(!seed), on_singles: Amount::ZERO, on_bundles: Amount::ZERO }
    }

    /// What the next player pays. It buys at least one game.
    pub fn next_amount(&mut self) -> Amount {
        match self.purchases {
            Purchases::Always(amount) => amount,
            Purchases::Drawn(ref amounts) => amounts[self.dice.usize(..amounts.len())],
            // They take turns, so that a short run also keeps to the halves.
            Purchases::Halves { single, bundle } => {
                let (total, amount) = match self.on_singles < self.on_bundles {
                    true => (&mut self.on_singles, single),
                    false => (&mut self.on_bundles, bundle),
                };
                *total += amount;
                amount
            }
        }
    }
}
