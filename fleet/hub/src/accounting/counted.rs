//! What one entry adds to the hub's sums.

use clawfleet_protocol::books::{Books, Totals};
use clawfleet_protocol::entry::Entry;
use clawfleet_protocol::event::Event;
use clawfleet_protocol::money::{Amount, Currency};

/// What one new entry added to a cabinet's sums.
#[derive(Clone, Debug)]
pub struct Counted<'a> {
    pub entry: &'a Entry,
    pub event: &'a Event,
    pub added: Totals,
    /// Of the money in `added`.
    pub currency: Currency,
    /// The prizes in a million games that its policy aimed at.
    pub target_ppm: Option<u32>,
    /// The version of the fleet's settings that was in force.
    pub settings_version: u64,
}

/// Folds one entry into the books.
pub fn count<'a>(books: &mut Books, entry: &'a Entry, event: &'a Event) -> Counted<'a> {
    let before = books.totals;
    books.apply(event);
    let currency =
        if let Event::Money { currency, .. } = event { *currency } else { books.settings().pricing.currency };
    // What a new card inherits was counted from the old card's own entries.
    let added = if matches!(event, Event::Restore { .. }) { Totals::default() } else { books.totals.since(&before) };
    let target_ppm = books.in_force.policy.as_ref().and_then(|policy| policy.terms.target_ppm);
    Counted { entry, event, added, currency, target_ppm, settings_version: books.in_force.layers.version }
}

/// No cabinet adds this much in one entry, and sums over the fleet must not overflow.
pub fn is_plausible(added: &Totals) -> bool {
    let counts = [added.remote_credits, added.bonus_credits, added.rejected_pulses];
    [added.cash, added.cashless, added.test].into_iter().chain(counts.map(Amount)).all(|one| one <= Amount::MAX_SETTING)
}
