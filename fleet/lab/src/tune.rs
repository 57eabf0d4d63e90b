//! Finding the value of one setting that gives a target payout.

use clawfleet_plugin::schema::Kind;
use clawfleet_protocol::money::Amount;
use clawfleet_protocol::settings::{Hold, Key, Settings, Shape};
use serde::Serialize;
use serde_json::{Value, json};

use crate::case::{Case, NO_PRIZE_COST, Progress};
use crate::hits::GivenHits;
use crate::report::{Figures, Model, PRIZE_COST, Report};

/// A forecast this near the target, as a share of it, has reached it.
const TOLERANCE: f64 = 0.1;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    PayoutPercent(f64),
    WinRate(f64),
}

impl Target {
    /// The `adaptive` policy refuses to run with no target. If it has none, this gives it the target that is tuned for.
    pub fn give_to_policy(self, settings: &mut Settings) {
        let params = &mut settings.payout.params;
        if settings.payout.policy != "adaptive"
            || params.contains_key("win_rate")
            || params.contains_key("payout_percent")
        {
            return;
        }
        let (name, value) = match self {
            Self::PayoutPercent(percent) => ("payout_percent", percent.min(100.0)),
            // The policy takes a prize cost only with a payout target, so the search starts from the lowest one.
            Self::WinRate(_) if params.contains_key(PRIZE_COST) => ("payout_percent", 0.0),
            Self::WinRate(rate) => ("win_rate", rate),
        };
        params.insert(name.to_owned(), json!(value));
    }

    fn value(self) -> f64 {
        let (Self::PayoutPercent(value) | Self::WinRate(value)) = self;
        value
    }

    fn of(self, figures: &Figures) -> f64 {
        match self {
            // With no takings, as in free play, any prize is an endless payout.
            Self::PayoutPercent(_) => figures.payout_percent.unwrap_or(f64::INFINITY),
            Self::WinRate(_) => figures.win_rate,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Tuned {
    pub target: Target,
    pub key: String,
    /// The one that came nearest.
    pub value: Value,
    /// The same, if the setting is an amount of money.
    #[serde(skip)]
    pub amount: Option<Amount>,
    pub reached: bool,
    pub forecast: Report,
}

/// The setting that an operator would turn to change this policy's payout.
pub fn usual_key(settings: &Settings) -> &'static str {
    match (settings.payout.skill_hold(), settings.payout.policy.as_str()) {
        (Some(Hold::Weak), _) => "grip.weak_volts",
        (Some(Hold::Strong), _) => "grip.strong_volts",
        (_, "adaptive") if settings.payout.params.contains_key("payout_percent") => "payout.payout_percent",
        (_, "adaptive") => "payout.win_rate",
        _ => "payout.games",
    }
}

/// A setting's values, numbered: value `n` is `n / per_unit`.
struct SettingSteps {
    least: u64,
    most: u64,
    per_unit: Option<f64>,
    present: Option<u64>,
    is_money: bool,
}

impl SettingSteps {
    fn of(key: &str, settings: &Settings) -> Result<Self, String> {
        let (kind, default) = match key.strip_prefix("payout.") {
            Some(name) => {
                let field = crate::stats::prepare(settings)?.1.fields.into_iter().find(|field| field.name == name);
                field.map_or((None, None), |field| (Some(field.kind), field.default))
            }
            None => (
                Key::find(key)
                    .and_then(|key| if let Shape::Simple(kind) = &key.shape { Some(kind.clone()) } else { None }),
                None,
            ),
        };
        let is_money = matches!(kind, Some(Kind::Amount { .. }));
        let (least, most, per_unit) = match kind {
            // Zero switches the guarantee off, which is not the near end of its range.
            Some(Kind::Amount { max, .. }) if key == "guarantee.amount" => (1, max, None),
            Some(Kind::Integer { min, max } | Kind::Amount { min, max }) => (min, max, None),
            Some(Kind::Number { min, max, step }) => {
                let per_unit = (5.0 / step).round().max(1.0);
                ((min * per_unit).ceil() as u64, (max * per_unit).floor() as u64, Some(per_unit))
            }
            _ => return Err(format!("{key} is not a setting with a range of numbers, so it cannot be tuned")),
        };
        let present = settings.get(key).or(default).and_then(|value| value.as_f64());
        let present = present.map(|value| ((value * per_unit.unwrap_or(1.0)).round() as u64).clamp(least, most));
        Ok(Self { least, most, per_unit, present, is_money })
    }

    fn value(&self, notch: u64) -> Value {
        self.per_unit.map_or(json!(notch), |per_unit| json!(notch as f64 / per_unit))
    }
}

/// The last notch from `yes` toward `no` for which `holds`, and the one after it.
fn bisect(mut yes: u64, mut no: u64, mut holds: impl FnMut(u64) -> Result<bool, String>) -> Result<[u64; 2], String> {
    while yes.abs_diff(no) > 1 {
        // Ranges of games and of money span orders of magnitude, and the answer is seldom near the top.
        let (low, high) = (yes.min(no), yes.max(no));
        let middle = if high / 16 > low { ((low + 1) as f64 * high as f64).sqrt() as u64 } else { low.midpoint(high) };
        *(if holds(middle)? { &mut yes } else { &mut no }) = middle;
    }
    Ok([yes, no])
}

/// Bisects `key`'s range, taking the payout to rise or to fall all along it. Every try has the same seed, so that
/// chance moves them all alike. The forecast that it reports has another, so that it is not the luckiest of the tries.
pub fn tune(case: &Case, key: &str, target: Target, progress: Progress) -> Result<Tuned, String> {
    if matches!(target, Target::PayoutPercent(_)) {
        if case.settings.pricing.free_play {
            return Err("free play has no takings, and so no payout; give --win-rate instead".to_owned());
        }
        case.cost().ok_or(NO_PRIZE_COST)?;
    }
    let steps = SettingSteps::of(key, &case.settings)?;
    let turned = |notch: u64| case.with(&[(key.to_owned(), steps.value(notch))]);
    // Other settings narrow the range, as the supply does a voltage's.
    let mut starts = steps.present.into_iter().chain([steps.least, steps.most]);
    let start = starts.find(|notch| turned(*notch).is_ok()).map_or_else(|| turned(steps.least).map(|_| 0), Ok)?;
    let [least, most] = [steps.least, steps.most].map(|end| match turned(end) {
        Ok(_) => Ok(end),
        Err(_) => bisect(start, end, |notch| Ok(turned(notch).is_ok())).map(|[last, _]| last),
    });
    let (least, most) = (least?, most?);

    let mut tries: Vec<(u64, f64)> = Vec::new();
    let mut miss = |notch: u64| {
        let miss = target.of(&turned(notch)?.forecast(progress)?.figures) - target.value();
        tries.push((notch, miss));
        Ok::<_, String>(miss)
    };
    let (first, last) = (miss(least)?, miss(most)?);
    if first == last && least < most {
        let is_overridden =
            key.starts_with("grip.") && case.model == Model::Stats && case.given != GivenHits::default();
        let cause = if is_overridden { ", since --strong-hit and --weak-hit apply at any voltage" } else { "" };
        return Err(format!("{key} makes no difference to this forecast{cause}; name another setting with --vary"));
    }
    let ends = match (first < 0.0) == (last < 0.0) {
        true => [least, most],
        false => bisect(least, most, |notch| Ok((miss(notch)? < 0.0) == (first < 0.0)))?,
    };
    tries.retain(|(notch, _)| ends.contains(notch));
    let nearest = tries.iter().min_by(|a, b| a.1.abs().total_cmp(&b.1.abs())).map_or(least, |(notch, _)| *notch);

    let forecast = Case { seed: case.seed.wrapping_add(1), ..turned(nearest)? }.examine(progress)?;
    let reached = (target.of(&forecast.figures) - target.value()).abs() <= TOLERANCE * target.value()
        || (target.of(&forecast.low)..=target.of(&forecast.high)).contains(&target.value());
    let amount = steps.is_money.then_some(Amount(nearest));
    Ok(Tuned { target, key: key.to_owned(), value: steps.value(nearest), amount, reached, forecast })
}
