//! The `stats` model: the core's own payout and guarantee code, and the real policies, with no motion. A game wins with
//! its grip's hit rate.

use clawfleet_core::payout::{self, Decision};
use clawfleet_core::{Prepared, purchase};
use clawfleet_host::Policies;
use clawfleet_plugin::grip::Grip;
use clawfleet_plugin::hardware::Input;
use clawfleet_protocol::books::{Books, Credit};
use clawfleet_protocol::bytes::Hex;
use clawfleet_protocol::event::{
    Draw, Event, InForce, MoneyClass, PolicyId, PrizeSource, SettingsChange, SettingsSource,
};
use clawfleet_protocol::money::Amount;
use clawfleet_protocol::settings::{Hold, Settings};
use clawfleet_protocol::trouble::Trouble;

use crate::history::History;
use crate::hits::{GivenHits, HitRate, HitSource};
use crate::interval::of_runs;
use crate::purchases::{Payments, Purchases};
use crate::report::{Figures, IntervalKind, Model, Report, Warning};
use crate::tally::Tally;

/// How far [`preview`] looks ahead.
pub const PREVIEW_PLAYS: u64 = 500;
/// How many futures a prediction plays out. One less than a multiple of 40 gives an exact 95% interval.
pub const RUNS: usize = 79;

/// The console's settings preview: a cabinet's next [`PREVIEW_PLAYS`] games under `settings`, with hit rates fitted to
/// its `history`. With few games in that, or none, the report is not `calibrated`. Players buy bundles as
/// [`Purchases::expected`] says, and the report also has the payout if all of them buy the best one.
///
/// The error says why there is no forecast: the policy is not a bundled one, or refuses its parameters.
pub fn preview(settings: &Settings, history: &History) -> Result<Report, String> {
    let purchases = &Purchases::expected(&settings.pricing, history);
    let stats = Stats { settings, history, given: GivenHits::default(), prize_cost: None, purchases };
    let mut report = stats.predict(PREVIEW_PLAYS, RUNS, 1)?;
    if let Some(purchases) = report.prize_cost.and(Purchases::best_bundle_only(&settings.pricing)) {
        report.add_best_bundle(&Stats { purchases: &purchases, ..stats }.predict(PREVIEW_PLAYS, RUNS, 1)?);
    }
    Ok(report)
}

/// A question for the model. Games go on from where `history` leaves the policy and the guarantee.
#[derive(Clone, Copy, Debug)]
pub struct Stats<'a> {
    pub settings: &'a Settings,
    pub history: &'a History,
    pub given: GivenHits,
    /// Overrides what the settings say.
    pub prize_cost: Option<Amount>,
    pub purchases: &'a Purchases,
}

impl Stats<'_> {
    /// One run, taking the hit rates as exact.
    pub fn run(&self, plays: u64, seed: u64) -> Result<Report, String> {
        self.record(plays, seed, |_| ())
    }

    /// As [`run`](Self::run), and gives `ledger` each event that a cabinet would have written.
    pub fn record(&self, plays: u64, seed: u64, mut ledger: impl FnMut(&Event)) -> Result<Report, String> {
        let mut table = Table::new(self, seed, &mut ledger)?;
        let report = table.play(plays, |hit, _| hit.rate, &mut ledger)?;
        Ok(table.sign(report))
    }

    /// Many runs, each with hit rates drawn from what the evidence allows. The figures are their medians.
    pub fn predict(&self, plays: u64, runs: usize, seed: u64) -> Result<Report, String> {
        let mut table = Table::new(self, seed, &mut |_| ())?;
        let runs = (0..runs.max(1)).map(|_| table.play(plays, HitRate::draw, &mut |_| ()));
        let runs = runs.collect::<Result<Vec<_>, _>>()?;
        let median = |count: fn(&Report) -> u64| of_runs(runs.iter().map(count))[1];
        let [low, figures, high] = spread(&runs);
        // A warning that only the odd unlucky run gives would be noise.
        let is_common =
            |warning: &Warning| runs.iter().filter(|run| run.warnings.contains(warning)).count() * 4 > runs.len();
        let mut report = Report {
            prizes: median(|run| run.prizes),
            strong_plays: median(|run| run.strong_plays),
            free_plays: median(|run| run.free_plays),
            bonus_plays: median(|run| run.bonus_plays),
            takings: Amount(median(|run| run.takings.0)),
            figures,
            interval: IntervalKind::Prediction,
            low,
            high,
            warnings: [Warning::TargetUnreachable, Warning::CallsAttendant, Warning::DriftAlert]
                .into_iter()
                .filter(is_common)
                .collect(),
            ..runs[0].clone()
        };
        report.warn_of_loss();
        Ok(table.sign(report))
    }
}

fn spread(runs: &[Report]) -> [Figures; 3] {
    let all = || runs.iter().map(|run| run.figures);
    // A run with no win has a cost to win beyond that of any other.
    let cost = |cost: fn(Figures) -> Option<Amount>| {
        of_runs(all().map(|run| (cost(run).is_none(), cost(run)))).map(|(_, cost)| cost)
    };
    let (median, p95) = (cost(|run| run.cost_median), cost(|run| run.cost_p95));
    let (win_rate, payout) = (of_runs(all().map(|run| run.win_rate)), of_runs(all().map(|run| run.payout_percent)));
    let (margin, worst) = (of_runs(all().map(|run| run.margin)), of_runs(all().map(|run| run.cost_worst)));
    let dry_run = of_runs(all().map(|run| run.longest_dry_run));
    [0, 1, 2].map(|end| Figures {
        win_rate: win_rate[end],
        grab_rate: None,
        hold_rate: None,
        payout_percent: payout[end],
        best_bundle_payout_percent: None,
        margin: margin[end],
        cost_median: median[end],
        cost_p95: p95[end],
        cost_worst: worst[end],
        longest_dry_run: dry_run[end],
    })
}

/// The bundled policy that the settings name, once it has accepted its parameters.
pub(crate) fn prepare(settings: &Settings) -> Result<(Policies, Prepared), String> {
    let mut policies = Policies::in_process();
    policies.prepare(&settings.payout, settings.pricing.price).map(|prepared| (policies, prepared))
}

/// The firmest grip that the policy ever gives. The guarantee is not the policy's.
pub(crate) fn firmest(settings: &Settings) -> Hold {
    settings.payout.skill_hold().unwrap_or(Hold::Strong)
}

/// A cabinet with the settings in force, from which any number of runs can start.
struct Table<'a> {
    question: &'a Stats<'a>,
    policies: Policies,
    policy: PolicyId,
    opening: Books,
    /// Of each grip that has been played.
    hits: Vec<HitRate>,
    payments: Payments,
    dice: fastrand::Rng,
}

impl<'a> Table<'a> {
    fn new(question: &'a Stats<'a>, seed: u64, ledger: &mut impl FnMut(&Event)) -> Result<Self, String> {
        let settings = question.settings;
        let (policies, Prepared { policy, .. }) = prepare(settings)?;
        let mut opening = question.history.books.clone();
        (opening.standing.credit, opening.game) = (Credit::default(), None);
        let in_force = InForce { settings: settings.clone(), policy: Some(policy.clone()), ..InForce::default() };
        let (source, author) = (SettingsSource::File, "lab".to_owned());
        let event = Event::Settings(Box::new(SettingsChange { source, author, changed: Vec::new(), in_force }));
        opening.apply(&event);
        ledger(&event);
        Ok(Self {
            question,
            policies,
            policy: policy.id,
            opening,
            hits: Vec::new(),
            payments: Payments::new(question.purchases.clone(), seed),
            dice: fastrand::Rng::with_seed(seed),
        })
    }

    fn hit_rate(&mut self, grip: Grip) -> HitRate {
        let Stats { settings, history, given, .. } = *self.question;
        self.hits.iter().find(|hit| hit.grip == grip).copied().unwrap_or_else(|| {
            let hit = HitRate::fit(grip, settings, given, history);
            self.hits.push(hit);
            hit
        })
    }

    /// A player pays when no credit is left, and one game follows straight on from another.
    fn play(
        &mut self,
        plays: u64,
        choose_rate: fn(&HitRate, &mut fastrand::Rng) -> f64,
        ledger: &mut impl FnMut(&Event),
    ) -> Result<Report, String> {
        let settings = self.question.settings;
        let (mut books, mut tally, mut streak) = (self.opening.clone(), Tally::new(plays), 0_u32);
        let mut rates: Vec<(Grip, f64)> = Vec::new();
        let mut write = |books: &mut Books, event: &Event| {
            books.apply(event);
            ledger(event);
        };
        let payment = |credit: &Credit, amount: Amount| Event::Money {
            input: Input::Coin1.into(),
            amount,
            currency: settings.pricing.currency,
            class: MoneyClass::Cash,
            purchase: purchase(credit, amount, &settings.pricing),
            clicks: 0,
            payment: Default::default(),
        };
        let prize = Event::Prize {
            source: PrizeSource::Game,
            command: None,
            author: String::new(),
            policy_state: None,
            clicks: 0,
            in_hour: 0,
        };
        for _ in 0..plays {
            if payout::next_funding(&books).is_none() {
                let money = payment(&books.standing.credit, self.payments.next_amount());
                write(&mut books, &money);
            }
            let draw = Draw { seed: Hex::from_u64(self.dice.u64(..)), unix_time: 0, streak };
            let context = books.context(draw);
            let state = books.standing.policy_state.as_bytes();
            let grip = self.policies.decide(&self.policy, &settings.payout, state, &context)?;
            let start = payout::start(&books, Decision::Policy(draw, grip)).ok_or("a paid game did not start")?;
            let grip = start.grip;
            write(&mut books, &Event::Start(Box::new(start)));

            let rate = rates.iter().find(|(known, _)| *known == grip).map(|(_, rate)| *rate).unwrap_or_else(|| {
                let rate = choose_rate(&self.hit_rate(grip), &mut self.dice);
                rates.push((grip, rate));
                rate
            });
            let won = self.dice.f64() < rate;
            if won {
                write(&mut books, &prize);
            }
            streak = if won { 0 } else { streak.saturating_add(1) };

            let (game, state) = (books.game.as_ref().ok_or("the game is not open")?, &books.standing.policy_state);
            let settled =
                self.policies.settle(&self.policy, &settings.payout, state.as_bytes(), &context, &game.outcome())?;
            let end = payout::end(game, None, Some(payout::accept(&settled)?));
            tally.count(&game.start, &end, won);
            tally.target_unreachable = settled.target_unreachable;
            let missed_strong = game.start.strong && !won;
            write(&mut books, &Event::End(end));
            tally.note_drift(&books.watch);
            if missed_strong && payout::warnings(&books).iter().any(|(trouble, _)| *trouble == Trouble::CallAttendant) {
                tally.called_attendant = true;
                write(&mut books, &Event::Cleared { name: Trouble::CallAttendant, author: String::new() });
            }
        }
        Ok(tally.report(Model::Stats, settings, self.question.prize_cost))
    }

    /// Adds what the report rests on.
    fn sign(mut self, mut report: Report) -> Report {
        self.hits.sort_by_key(|hit| std::cmp::Reverse(hit.grip.carry));
        report.hit_rates = self.hits.clone();
        report.calibrated = self.hits.iter().all(|hit| hit.source == HitSource::Ledger);
        let settings = self.question.settings;
        report.bundles = self.question.purchases.describe(&settings.pricing);
        if self.hit_rate(settings.grip.of(firmest(settings))).rate <= 1.0 / Warning::HOPELESS_ONE_IN as f64 {
            report.warnings.insert(0, Warning::Unwinnable);
        }
        report
    }
}
