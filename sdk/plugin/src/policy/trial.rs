//! Plays games against a policy, through its C table and as the cabinet would.

use serde_json::Value;

use super::{Context, Dice, Outcome, Params, Plugin, Policy, Settlement, Terms, Values};
use crate::grip::{Grip, Volts};

/// A cabinet with default settings and no guarantee, for a policy's tests. Its seeds are the same in every run.
#[derive(Clone, Debug)]
pub struct Trial {
    plugin: Plugin,
    values: Values,
    /// Where the seeds come from.
    pub dice: Dice,
    /// What the policy is told about the next game, its seed apart.
    pub context: Context,
    /// The policy's last answer, which holds its state.
    pub settlement: Settlement,
}

/// One game of a [`Trial`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Played {
    pub grip: Grip,
    pub strong: bool,
    pub prizes: u32,
    pub charged: bool,
}

impl Context {
    /// The first game of a cabinet with default settings.
    pub const EXAMPLE: Self = Self {
        seed: 0,
        unix_time: 0,
        plays: 0,
        prizes: 0,
        price: 100,
        streak: 0,
        strong: Grip::steady(Volts::new(35)),
        weak: Grip { grab: Volts::new(35), lift: Volts::new(35), carry: Volts::new(9) },
    };
}

impl Trial {
    /// `params` is a JSON object, such as `{"games": 10}`.
    pub fn new<P: Policy>(params: &str) -> Result<Self, String> {
        let plugin = Plugin::linked::<P>()?;
        let context = Context::EXAMPLE;
        let values = accept(&plugin, params, context.price)?;
        Ok(Self { plugin, values, dice: Dice::new(0), context, settlement: Settlement::default() })
    }

    /// Changes the parameters and keeps the state, as a change of settings does.
    pub fn set(&mut self, params: &str) -> Result<(), String> {
        self.values = accept(&self.plugin, params, self.context.price)?;
        Ok(())
    }

    pub fn terms(&self) -> Result<Terms, String> {
        Ok(self.plugin.terms(&self.values, self.context.price)?)
    }

    /// Plays one paid game. `wins` is told whether the grip is strong, and says whether a prize drops.
    pub fn play(&mut self, wins: impl FnOnce(bool) -> bool) -> Result<Played, String> {
        self.play_with(|outcome| outcome.prizes = wins(outcome.strong).into())
    }

    /// Plays one game. `ends` is given a paid game with no prize, and may change it.
    pub fn play_with(&mut self, ends: impl FnOnce(&mut Outcome)) -> Result<Played, String> {
        self.context.seed = self.dice.throw();
        let grip = self.plugin.decide(&self.values, &self.settlement.state, &self.context)?;
        let strong = grip.is_at_least(Grip::steady(self.context.strong.carry));
        let mut outcome = Outcome { paid: self.context.price, strong, ..Outcome::default() };
        ends(&mut outcome);
        self.settle(&outcome)?;
        self.context.plays += 1;
        self.context.streak = if outcome.prizes > 0 { 0 } else { self.context.streak.saturating_add(1) };
        Ok(Played { grip, strong, prizes: outcome.prizes, charged: self.settlement.charged })
    }

    /// Plays `games` games, and draws them: `.` for a weak grip and `S` for a strong one, or `w` and `W` with a prize.
    pub fn pattern(&mut self, games: usize, mut wins: impl FnMut(bool) -> bool) -> Result<String, String> {
        let mark = |game: Played| [['.', 'w'], ['S', 'W']][usize::from(game.strong)][usize::from(game.prizes > 0)];
        (0..games).map(|_| self.play(&mut wins).map(mark)).collect()
    }

    /// An attendant books a prize that the prize sensor missed.
    pub fn book(&mut self) -> Result<(), String> {
        self.settle(&Outcome { prizes: 1, booked: true, ..Outcome::default() })
    }

    fn settle(&mut self, outcome: &Outcome) -> Result<(), String> {
        self.settlement = self.plugin.settle(&self.values, &self.settlement.state, &self.context, outcome)?;
        self.context.prizes += u64::from(outcome.prizes);
        Ok(())
    }
}

fn accept(plugin: &Plugin, params: &str, price: u64) -> Result<Values, String> {
    let params: Params = match serde_json::from_str(params) {
        Ok(Value::Object(params)) => params,
        _ => return Err(format!("{params} is not a JSON object")),
    };
    let values = plugin.values(&params)?;
    plugin.terms(&values, price)?;
    Ok(values)
}
