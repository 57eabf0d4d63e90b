//! What a cabinet's ledger says: how each grip has fared, what its players paid at a time, and where its policy and
//! guarantee stand.

use std::collections::VecDeque;

use clawfleet_plugin::grip::Grip;
use clawfleet_protocol::books::Books;
use clawfleet_protocol::event::{Event, Funding, MoneyClass, PrizeSource};
use clawfleet_protocol::money::{Amount, Currency};
use clawfleet_protocol::settings::Settings;

/// Older games are forgotten: the prizes of that time are long gone.
const MAX_GAMES: usize = 100_000;
/// Older payments are forgotten, so that a forecast follows the present players.
const MAX_PAYMENTS: usize = 10_000;

/// The settings, volts apart, that change what a grip can hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Handling([u64; 5]);

impl Handling {
    fn of(Settings { grip, motion, .. }: &Settings) -> Self {
        Self([grip.weaken_percent, grip.grab_ms, motion.x_speed, motion.y_speed, motion.z_speed])
    }
}

/// One game that was played to its end, with a prize sensor that could see.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Played {
    pub grip: Grip,
    pub won: bool,
    /// `None` before the first settings that the events show.
    handling: Option<Handling>,
}

impl Played {
    /// Whether it is evidence of how this game's grip would fare under `settings`.
    pub fn is_like(&self, settings: &Settings) -> bool {
        self.handling.is_none_or(|handling| handling == Handling::of(settings))
    }
}

/// All the money that was paid between the starts of two games. The cabinet prices it as a whole.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Payment {
    pub amount: Amount,
    /// Whether it earned a bundle's bonus games.
    pub had_bonus: bool,
    currency: Currency,
    /// Whether the cabinet sold bundles then. `None` before the first settings that the events show.
    had_offer: Option<bool>,
}

fn sells_bundles(settings: &Settings) -> bool {
    settings.pricing.bargains().next().is_some()
}

/// Any run of a ledger's events will do, even an empty one.
#[derive(Clone, Debug, Default)]
pub struct History {
    pub(crate) books: Books,
    pub(crate) games: VecDeque<Played>,
    payments: VecDeque<Payment>,
    /// The money since the last game began.
    open_payment: Option<Payment>,
    has_settings: bool,
}

impl History {
    pub fn of<'a>(events: impl IntoIterator<Item = &'a Event>) -> Self {
        let mut history = Self::default();
        events.into_iter().for_each(|event| history.add(event));
        history
    }

    /// Takes the next event.
    pub fn add(&mut self, event: &Event) {
        match (event, &self.books.game) {
            (Event::Settings(_), _) => self.has_settings = true,
            (Event::Money { amount, currency, class, purchase, .. }, _) if *class != MoneyClass::Test => {
                let before = self.open_payment.filter(|before| before.currency == *currency);
                self.open_payment = Some(Payment {
                    amount: before.map_or(*amount, |before| before.amount + *amount),
                    had_bonus: purchase.bonus > 0 || before.is_some_and(|before| before.had_bonus),
                    currency: *currency,
                    had_offer: self.settings().map(sells_bundles),
                });
            }
            (Event::Start(start), _) if start.funding != Funding::Test => {
                self.payments.extend(self.open_payment.take());
                if self.payments.len() > MAX_PAYMENTS {
                    self.payments.pop_front();
                }
            }
            (Event::End(end), Some(game)) => {
                let is_fair = !(end.voided || end.blind || game.tilted) && end.interrupted.is_none();
                if is_fair && game.start.funding != Funding::Test {
                    if self.games.len() == MAX_GAMES {
                        self.games.pop_front();
                    }
                    let handling = self.settings().map(Handling::of);
                    self.games.push_back(Played { grip: game.start.grip, won: end.prizes > 0, handling });
                }
            }
            // The prize sensor missed it, so it was most likely won in the last game.
            (Event::Prize { source: PrizeSource::Booked, .. }, _) => {
                self.games.back_mut().into_iter().for_each(|game| game.won = true);
            }
            _ => {}
        }
        self.books.apply(event);
    }

    /// Says what the cabinet runs now. If the events show no change of settings, all their games were played under it.
    pub fn under(mut self, running: &Settings) -> Self {
        if !self.has_settings {
            self.games.iter_mut().for_each(|game| game.handling = Some(Handling::of(running)));
            self.payments.iter_mut().for_each(|payment| payment.had_offer = Some(sells_bundles(running)));
        }
        self
    }

    /// The last settings that the events show.
    pub fn settings(&self) -> Option<&Settings> {
        self.has_settings.then(|| self.books.settings())
    }

    pub(crate) fn payments(&self, currency: Currency) -> impl Iterator<Item = &Payment> {
        self.payments.iter().filter(move |payment| payment.currency == currency)
    }

    /// The payments of players who could have bought a bundle. Where the settings of the time are not known, a bonus
    /// game shows that bundles were sold.
    pub(crate) fn payments_with_bundles_on_offer(&self, currency: Currency) -> impl Iterator<Item = &Payment> {
        let had_early_offer = self.payments.iter().any(|payment| payment.had_offer.is_none() && payment.had_bonus);
        self.payments(currency).filter(move |payment| payment.had_offer.unwrap_or(had_early_offer))
    }

    /// How many games it can learn from.
    pub fn games(&self) -> usize {
        self.games.len()
    }
}
