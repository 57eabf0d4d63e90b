//! Reports as text.

use clawfleet_lab::calibrate::Calibration;
use clawfleet_lab::plot::Line;
use clawfleet_lab::tune::Target;
use clawfleet_lab::{BundleSource, CostSource, Figures, HitRate, HitSource, IntervalKind, Model, Report};
use clawfleet_protocol::money::Amount;
use serde_json::Value;

use super::sweep::Sweep;

/// A figure's name, and how one value of it is written.
pub type Row = (&'static str, fn(&Report, &Figures) -> Option<String>);

pub const WIN_RATE: Row = ("win rate", |_, figures| Some(percent(figures.win_rate)));
const GRAB_RATE: Row = ("grab rate", |_, figures| figures.grab_rate.map(percent));
const HOLD_RATE: Row = ("hold rate", |_, figures| figures.hold_rate.map(percent));
pub const PAYOUT: Row = ("payout", |_, figures| figures.payout_percent.map(|payout| percent(payout / 100.0)));
pub const BEST_BUNDLE_PAYOUT: Row = ("payout if all buy the best bundle", |_, figures| {
    figures.best_bundle_payout_percent.map(|payout| percent(payout / 100.0))
});
const PRIZE_COST: Row = ("prize cost", |report, _| report.prize_cost.map(|cost| report.currency.format(cost)));
pub const MARGIN: Row = ("margin", |report, figures| {
    let sign = |margin: i64| if margin < 0 { "-" } else { "" };
    figures.margin.map(|margin| format!("{}{}", sign(margin), report.currency.major(Amount(margin.unsigned_abs()))))
});
pub const MEDIAN: Row =
    ("cost to win, median", |report, figures| figures.cost_median.map(|cost| report.currency.major(cost)));
pub const P95: Row =
    ("cost to win, 95th percentile", |report, figures| figures.cost_p95.map(|cost| report.currency.major(cost)));
pub const WORST: Row = ("cost to win, worst", |report, figures| Some(report.currency.major(figures.cost_worst)));
pub const LOSING_RUN: Row = ("longest losing run", |_, figures| Some(figures.longest_dry_run.to_string()));

pub fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

pub fn model(model: Model) -> &'static str {
    if model == Model::Stats { "stats" } else { "physics" }
}

pub fn target(target: Target) -> String {
    match target {
        Target::PayoutPercent(payout) => format!("a payout of {}", percent(payout / 100.0)),
        Target::WinRate(rate) => format!("a win rate of {}", percent(rate)),
    }
}

/// The forecast's figure of the target's kind.
pub fn achieved(target: Target, report: &Report) -> String {
    value(if matches!(target, Target::WinRate(_)) { WIN_RATE } else { PAYOUT }, report)
}

pub fn assignment(key: &str, value: &Value) -> String {
    format!("{key}={}", plain(value))
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), |text| text.escape_debug().to_string())
}

fn value((_, write): Row, report: &Report) -> String {
    write(report, &report.figures).unwrap_or_else(|| "-".to_owned())
}

fn interval((_, write): Row, report: &Report) -> String {
    let [low, high] = [&report.low, &report.high].map(|end| write(report, end).unwrap_or_else(|| "?".to_owned()));
    write(report, &report.figures).map_or(String::new(), |_| format!("({low} to {high})"))
}

/// The first column stands to the left, and the others to the right.
fn table(rows: &[Vec<String>]) -> String {
    let width = |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max();
    let pad = |(column, cell): (usize, &String)| match (column, width(column).unwrap_or(0)) {
        (0, width) => format!("{cell:<width$}"),
        (_, width) => format!("  {cell:>width$}"),
    };
    rows.iter().map(|row| row.iter().enumerate().map(pad).collect::<String>().trim_end().to_owned() + "\n").collect()
}

fn reports<'a>(lines: &'a [Line]) -> impl Iterator<Item = &'a Report> {
    lines.iter().flat_map(|line| line.reports)
}

/// Those that any report has a figure for.
fn known(rows: &[Row], lines: &[Line]) -> Vec<Row> {
    rows.iter()
        .copied()
        .filter(|(_, write)| reports(lines).any(|report| write(report, &report.figures).is_some()))
        .collect()
}

pub fn side_by_side(lines: &[Line]) -> String {
    let row = |name: &str, cells: &dyn Fn(&Line, &Report) -> [String; 2]| {
        let cells = lines.iter().flat_map(|line| line.reports.iter().flat_map(move |report| cells(line, report)));
        [name.to_owned()].into_iter().chain(cells).collect::<Vec<_>>()
    };
    let count = |name, count: fn(&Report) -> String| row(name, &|_, report| [count(report), String::new()]);
    let mut rows = vec![
        row("", &|line, _| [line.name.to_owned(), "95% interval".to_owned()]),
        count("games", |report| report.plays.to_string()),
        count("  strong", |report| report.strong_plays.to_string()),
        count("  free", |report| report.free_plays.to_string()),
    ];
    if reports(lines).any(|report| report.bundles.is_some()) {
        rows.push(count("  bonus", |report| report.bonus_plays.to_string()));
    }
    rows.push(count("prizes", |report| report.prizes.to_string()));
    rows.push(count("takings", |report| report.currency.format(report.takings)));
    if reports(lines).any(|report| report.prize_cost.is_some()) {
        rows.push(count(PRIZE_COST.0, |report| value(PRIZE_COST, report)));
    }
    let figures = [WIN_RATE, GRAB_RATE, HOLD_RATE, PAYOUT, BEST_BUNDLE_PAYOUT, MARGIN, MEDIAN, P95, WORST, LOSING_RUN];
    for figure in known(&figures, lines) {
        rows.push(row(figure.0, &|_, report| [value(figure, report), interval(figure, report)]));
    }
    let warnings = lines.iter().flat_map(|line| {
        let whose = if lines.len() > 1 { format!("{}: ", line.name) } else { String::new() };
        reports(std::slice::from_ref(line))
            .flat_map(|report| &report.warnings)
            .map(move |warning| format!("warning: {whose}{warning}\n"))
    });
    let mut hits: Vec<String> = Vec::new();
    for hit in reports(lines).flat_map(|report| &report.hit_rates).map(hit_rate) {
        hits.extend((!hits.contains(&hit)).then_some(hit));
    }
    let notes = notes(lines, &[cost_source, policy_cost, purchases, best_bundle, payout_target]);
    format!("{}\n{}{notes}{}{}", table(&rows), hits.concat(), accuracy_note(lines), warnings.collect::<String>())
}

pub fn sweep(sweep: &Sweep, lines: &[Line]) -> String {
    let figures =
        known(&[GRAB_RATE, HOLD_RATE, PAYOUT, BEST_BUNDLE_PAYOUT, MARGIN, MEDIAN, LOSING_RUN, PRIZE_COST], lines);
    let mut text = String::new();
    for line in lines {
        let names = [sweep.key.as_str(), WIN_RATE.0, "95% interval"].into_iter().chain(figures.iter().map(|row| row.0));
        let mut rows = vec![names.map(str::to_owned).collect::<Vec<_>>()];
        let mut warnings: Vec<(_, Vec<String>)> = Vec::new();
        for (swept, report) in sweep.values.iter().map(plain).zip(line.reports) {
            let cells = [swept.clone(), value(WIN_RATE, report), interval(WIN_RATE, report)].into_iter();
            rows.push(cells.chain(figures.iter().map(|figure| value(*figure, report))).collect());
            for warning in &report.warnings {
                match warnings.iter_mut().find(|(known, _)| known == warning) {
                    Some((_, values)) => values.push(swept.clone()),
                    None => warnings.push((*warning, vec![swept.clone()])),
                }
            }
        }
        text.extend((lines.len() > 1).then(|| format!("{}:\n", line.name)));
        text += &table(&rows);
        text.extend(warnings.iter().map(|(warning, values)| format!("warning: at {}: {warning}\n", values.join(", "))));
        text += "\n";
    }
    if sweep.key.starts_with("grip.")
        && reports(lines).flat_map(|report| &report.hit_rates).any(|hit| hit.source == HitSource::Given)
    {
        text += "A hit rate that is given stays the same at any voltage.\n";
    }
    text + &notes(lines, &[cost_source, purchases, payout_target]) + &accuracy_note(lines)
}

/// Each different note once. A note that only one side has begins with that side's name.
fn notes(lines: &[Line], kinds: &[fn(&Report) -> Option<String>]) -> String {
    let mut notes: Vec<String> = Vec::new();
    for (kind, line) in kinds.iter().flat_map(|kind| lines.iter().map(move |line| (kind, line))) {
        for note in line.reports.iter().filter_map(kind) {
            let has_note = |line: &Line| line.reports.iter().filter_map(kind).any(|other| other == note);
            let note =
                if lines.iter().all(has_note) { format!("{note}\n") } else { format!("{}: {note}\n", line.name) };
            notes.extend((!notes.contains(&note)).then_some(note));
        }
    }
    notes.concat()
}

fn cost_source(report: &Report) -> Option<String> {
    let source = match report.prize_cost_source? {
        CostSource::Given => "the one given on the command line",
        CostSource::Policy => "the policy's own (payout.prize_cost)",
        CostSource::PrizeValue => "the value of the most valuable prize (prize.value); --cost-per-prize gives another",
        CostSource::ReplacedPolicy => "that of the policy that this one replaces",
    };
    Some(format!("The prize cost is {source}."))
}

/// A cabinet has no `--cost-per-prize`, so the operator is told which setting stands for it.
fn policy_cost(report: &Report) -> Option<String> {
    let cost = report.policy_prize_cost.filter(|_| report.prize_cost_source != Some(CostSource::Policy))?;
    let shown = report.currency.format(cost);
    Some(match report.prize_cost == Some(cost) {
        true => format!("The policy steers by the same cost. On a cabinet, set payout.prize_cost={cost} for {shown}."),
        false => format!("The policy steers by its own prize cost of {shown}, so the payout differs from its target."),
    })
}

fn purchases(report: &Report) -> Option<String> {
    let bundles = report.bundles?;
    Some(match bundles.source {
        BundleSource::Ledger => {
            format!(
                "Players pay what they paid in {} of the ledger's payments, and get these bundles.",
                bundles.payments
            )
        }
        BundleSource::Assumed => "ASSUMED: half of the takings buy the best bundle, and half buy single games. \
                                  A ledger from a cabinet that sells bundles replaces this assumption."
            .to_owned(),
    })
}

fn best_bundle(report: &Report) -> Option<String> {
    let best = report.bundles?.best;
    Some(format!("The best bundle is {} games for {}.", best.plays, report.currency.format(best.pay)))
}

fn payout_target(report: &Report) -> Option<String> {
    let note = "The policy's payout target counts the money paid, so it allows for bonus games with a lower win rate.";
    report.bundles.and(report.policy_prize_cost).map(|_| note.to_owned())
}

fn hit_rate(hit: &HitRate) -> String {
    let source = match hit.source {
        HitSource::Given => "as given".to_owned(),
        HitSource::Ledger => format!("from {} wins in {} of the ledger's games", hit.wins, hit.games),
        HitSource::Assumed if hit.games == 0 => "assumed".to_owned(),
        HitSource::Assumed => format!("mostly assumed: the ledger has only {} such games", hit.games),
    };
    format!(
        "A {} grip of {} wins {} of games, {source}.\n",
        if hit.strong { "strong" } else { "weak" },
        hit.grip,
        percent(hit.rate)
    )
}

/// How far the figures can be trusted.
fn accuracy_note(lines: &[Line]) -> String {
    let Some(first) = reports(lines).next() else { return String::new() };
    let calibrated = reports(lines).filter(|report| report.calibrated).count();
    let mut text = match (calibrated, first.model) {
        _ if calibrated == reports(lines).count() => "Calibrated to the ledger.\n",
        (0, Model::Stats) => {
            "UNCALIBRATED: not every hit rate comes from a cabinet's own games with that grip; see --ledger.\n"
        }
        (0, Model::Physics) => "UNCALIBRATED: this simulator is not known to play like any cabinet; see --ledger.\n",
        _ => "Partly UNCALIBRATED: the ledger has no games like some of these.\n",
    }
    .to_owned();
    if first.interval == IntervalKind::Prediction {
        text += &format!("The intervals are where the cabinet's next {} games should land.\n", first.plays);
    }
    if reports(lines).any(|report| report.prize_cost.is_none()) {
        text += "For the payout and the margin, give --cost-per-prize.\n";
    }
    text
}

pub fn calibration(calibration: Option<&Calibration>) -> String {
    let Some(found @ Calibration { grip_constant, low, high, held_out, error, fits }) = calibration else {
        return String::new();
    };
    let names =
        ["grip", "games held out", "win rate in the ledger", "win rate in the simulator"].map(str::to_owned).to_vec();
    let rows = held_out
        .iter()
        .map(|one| vec![one.grip.to_string(), one.games.to_string(), percent(one.ledger_rate), percent(one.twin_rate)]);
    let verdict = match (fits, found.is_pinned()) {
        (false, _) => "\nThat is more than chance explains: try another --player, or a --twin more like the cabinet.",
        (true, false) => "\nThe ledger hardly pins the constant: it needs games with a grip that holds only sometimes.",
        (true, true) => "",
    };
    format!(
        "claw.grip_constant = {grip_constant:.2e}  ({low:.2e} to {high:.2e})\n{}On the games held out, the simulator is off by {:.1} points.{verdict}\n\n",
        table(&[names].into_iter().chain(rows).collect::<Vec<_>>()),
        error * 100.0
    )
}
