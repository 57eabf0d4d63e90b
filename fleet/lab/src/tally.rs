//! Counting games into a report. Both models count the same way.

use clawfleet_protocol::books::PayoutWatch;
use clawfleet_protocol::event::{End, Funding, Start};
use clawfleet_protocol::money::Amount;
use clawfleet_protocol::settings::Settings;

use crate::interval::{self, BATCHES, Histogram};
use crate::report::{self, Figures, IntervalKind, Model, Report, Warning};

/// With fewer wins or losses than this, the batches are too coarse to show their own spread.
const ENOUGH_FOR_BATCHES: u64 = 5 * BATCHES as u64;

#[derive(Clone, Copy, Debug, Default)]
struct Sums {
    plays: u64,
    wins: u64,
    prizes: u64,
    takings: Amount,
}

#[derive(Clone, Debug)]
pub struct Tally {
    planned: u64,
    all: Sums,
    batches: [Sums; BATCHES],
    strong_plays: u64,
    free_plays: u64,
    bonus_plays: u64,
    grabs: u64,
    /// The money and the games since the last prize.
    spent: Amount,
    dry: u64,
    costs: Histogram,
    dry_runs: Histogram,
    /// The furthest that the prizes have been from the policy's target, on the low side.
    lowest_drift: i64,
    pub target_unreachable: bool,
    pub called_attendant: bool,
}

impl Tally {
    pub fn new(planned: u64) -> Self {
        Self {
            planned,
            all: Sums::default(),
            batches: Default::default(),
            strong_plays: 0,
            free_plays: 0,
            bonus_plays: 0,
            grabs: 0,
            spent: Amount::ZERO,
            dry: 0,
            costs: Histogram::default(),
            dry_runs: Histogram::default(),
            lowest_drift: 0,
            target_unreachable: false,
            called_attendant: false,
        }
    }

    /// A prize that was knocked into the chute counts as `grabbed`, so that grab rate × hold rate is the win rate.
    pub fn count(&mut self, start: &Start, end: &End, grabbed: bool) {
        let (won, paid) = (end.prizes > 0, if end.charged { start.paid } else { Amount::ZERO });
        let batch = (self.all.plays * BATCHES as u64 / self.planned.max(1)).min(BATCHES as u64 - 1);
        for sums in [&mut self.all, &mut self.batches[batch as usize]] {
            sums.plays += 1;
            sums.wins += u64::from(won);
            sums.prizes += u64::from(end.prizes);
            sums.takings += paid;
        }
        self.strong_plays += u64::from(start.strong);
        self.free_plays += u64::from(!end.charged);
        self.bonus_plays += u64::from(end.charged && start.funding == Funding::Bonus);
        self.grabs += u64::from(grabbed || won);
        self.spent += paid;
        if won {
            self.costs.add(std::mem::take(&mut self.spent).0);
            self.dry_runs.add(std::mem::take(&mut self.dry));
        } else {
            self.dry += 1;
        }
    }

    /// Takes the cabinet's own measure of drift, after a game has ended.
    pub fn note_drift(&mut self, watch: &PayoutWatch) {
        self.lowest_drift = self.lowest_drift.min(watch.drift_prizes());
    }

    /// An uncalibrated report with confidence intervals. `prize_cost` overrides what the settings say.
    pub fn report(mut self, model: Model, settings: &Settings, prize_cost: Option<Amount>) -> Report {
        let Sums { plays, wins, prizes, takings } = self.all;
        let (prize_cost, prize_cost_source) = report::prize_cost(prize_cost, settings).unzip();
        let policy_prize_cost = report::policy_prize_cost(settings);
        let share = |hits: u64, trials: u64| {
            let [low, high] = interval::share(hits, trials);
            [low, hits as f64 / trials.max(1) as f64, high]
        };
        let by_batch = |pair: fn(&Sums) -> (u64, u64)| {
            let [low, high] =
                interval::batch_ratio(self.batches.each_ref().map(pair).map(|(a, b)| (a as f64, b as f64)));
            let (above, below) = pair(&self.all);
            [low, above as f64 / below as f64, high]
        };
        let has_batches = wins.min(plays - wins) >= ENOUGH_FOR_BATCHES;
        let win_rate = if has_batches { by_batch(|sums| (sums.wins, sums.plays)) } else { share(wins, plays) };
        // How many prizes these takings would buy in the long run.
        let expected_prizes = if has_batches && !takings.is_zero() {
            by_batch(|sums| (sums.prizes, sums.takings.0)).map(|rate| rate * takings.0 as f64)
        } else {
            win_rate.map(|rate| rate * plays as f64 + (prizes - wins) as f64)
        };
        let [least, _, most] = expected_prizes;
        let outlay = prize_cost.map(|Amount(cost)| {
            [(least * cost as f64) as u64, prizes.saturating_mul(cost), (most * cost as f64).ceil() as u64]
        });
        let (grab_rate, hold_rate) = (share(self.grabs, plays), share(wins, self.grabs));
        let (median, p95) = (self.costs.quantile(0.5), self.costs.quantile(0.95));
        self.costs.add(self.spent.0);
        self.dry_runs.add(self.dry);
        let (worst, dry_run) = (self.costs.largest(), self.dry_runs.largest());
        let is_physics = model == Model::Physics;
        let [low, figures, high] = [0, 1, 2].map(|end| Figures {
            win_rate: win_rate[end].min(1.0),
            grab_rate: is_physics.then_some(grab_rate[end]),
            hold_rate: (is_physics && self.grabs > 0).then_some(hold_rate[end]),
            payout_percent: outlay.filter(|_| !takings.is_zero()).map(|out| 100.0 * out[end] as f64 / takings.0 as f64),
            best_bundle_payout_percent: None,
            margin: outlay.map(|out| signed(takings.0) - signed(out[2 - end])),
            cost_median: median[end].map(Amount),
            cost_p95: p95[end].map(Amount),
            cost_worst: Amount(worst[end]),
            longest_dry_run: dry_run[end].min(plays),
        });
        let has_drifted = (1..=self.lowest_drift.unsigned_abs()).contains(&settings.prize.drift_alert);
        let is_due_to_bundles = policy_prize_cost.is_some() && self.bonus_plays > 0 && !self.target_unreachable;
        let warnings = [
            (self.target_unreachable, Warning::TargetUnreachable),
            (self.called_attendant, Warning::CallsAttendant),
            (has_drifted && is_due_to_bundles, Warning::DriftAlert),
        ];
        let mut report = Report {
            model,
            calibrated: false,
            plays,
            prizes,
            strong_plays: self.strong_plays,
            free_plays: self.free_plays,
            bonus_plays: self.bonus_plays,
            currency: settings.pricing.currency,
            takings,
            prize_cost,
            prize_cost_source,
            policy_prize_cost,
            bundles: None,
            figures,
            interval: IntervalKind::Confidence,
            low,
            high,
            hit_rates: Vec::new(),
            warnings: warnings.into_iter().filter(|(applies, _)| *applies).map(|(_, warning)| warning).collect(),
        };
        report.warn_of_loss();
        report
    }
}

fn signed(amount: u64) -> i64 {
    i64::try_from(amount).unwrap_or(i64::MAX)
}
