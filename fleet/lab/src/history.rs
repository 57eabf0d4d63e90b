//! What a cabinet's ledger says: how each grip has fared, and where its policy and guarantee stand.

use std::collections::VecDeque;

use clawfleet_plugin::grip::Grip;
use clawfleet_protocol::books::Books;
use clawfleet_protocol::event::{Event, Funding, PrizeSource};
use clawfleet_protocol::settings::Settings;

/// Older games are forgotten: the prizes of that time are long gone.
const MAX_GAMES: usize = 100_000;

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

/// Any run of a ledger's events will do, even an empty one.
#[derive(Clone, Debug, Default)]
pub struct History {
    pub(crate) books: Books,
    pub(crate) games: VecDeque<Played>,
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
        }
        self
    }

    /// The last settings that the events show.
    pub fn settings(&self) -> Option<&Settings> {
        self.has_settings.then(|| self.books.settings())
    }

    /// How many games it can learn from.
    pub fn games(&self) -> usize {
        self.games.len()
    }
}
