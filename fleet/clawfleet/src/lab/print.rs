//! Reports as text.

use clawfleet_lab::calibrate::Calibration;
use clawfleet_lab::plot::Line;
use clawfleet_lab::{Figures, HitRate, HitSource, IntervalKind, Model, Report};
use clawfleet_protocol::money::Amount;
use serde_json::Value;

use super::sweep::Sweep;

/// A figure's name, and how one value of it is written.
pub type Row = (&'static str, fn(&Report, &Figures) -> Option<String>);

pub const WIN_RATE: Row = ("win rate", |_, figures| Some(percent(figures.win_rate)));
const GRAB_RATE: Row = ("grab rate", |_, figures| figures.grab_rate.map(percent));
const HOLD_RATE: Row = ("hold rate", |_, figures| figures.hold_rate.map(percent));
pub const PAYOUT: Row = ("payout", |_, figures| figures.payout_percent.map(|payout| percent(payout / 100.0)));
pub const MARGIN: Row = ("margin", |report, figures| {
    let sign = |margin: i64| if margin < 0 { "-" } else { "" };
    figures.margin.map(|margin| format!("{}{}", sign(margin), report.currency.major(Amount(margin.unsigned_abs()))))
});
pub const MEDIAN: Row =
    ("cost to win, median", |report, figures| figures.cost_median.map(|cost| report.currency.major(cost)));
pub const P95: Row =
    ("cost to win, 95th percentile", |report, figures| figures.cost_p95.map(|cost| report.currency.major(cost)));
pub const WORST: Row = ("cost to win, worst", |report, figures| Some(report.currency.major(figures.cost_worst)));
pub const DRY_RUN: Row = ("longest dry run", |_, figures| Some(figures.longest_dry_run.to_string()));

fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

pub fn model(model: Model) -> &'static str {
    if model == Model::Stats { "stats" } else { "physics" }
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
        count("prizes", |report| report.prizes.to_string()),
        count("takings", |report| report.currency.format(report.takings)),
    ];
    for figure in known(&[WIN_RATE, GRAB_RATE, HOLD_RATE, PAYOUT, MARGIN, MEDIAN, P95, WORST, DRY_RUN], lines) {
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
    format!("{}\n{}{}{}", table(&rows), hits.concat(), accuracy_note(lines), warnings.collect::<String>())
}

pub fn sweep(sweep: &Sweep, lines: &[Line]) -> String {
    let figures = known(&[GRAB_RATE, HOLD_RATE, PAYOUT, MARGIN, MEDIAN, DRY_RUN], lines);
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
    text + &accuracy_note(lines)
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
        (0, Model::Physics) => "UNCALIBRATED: this twin is not known to play like any cabinet; see --ledger.\n",
        _ => "Partly UNCALIBRATED: the ledger has no games like some of these.\n",
    }
    .to_owned();
    if first.interval == IntervalKind::Prediction {
        text += &format!("The intervals are where the cabinet's next {} games should land.\n", first.plays);
    }
    if first.prize_cost.is_none() {
        text += "For the payout and the margin, give --prize-cost.\n";
    }
    text
}

pub fn calibration(calibration: Option<&Calibration>) -> String {
    let Some(found @ Calibration { grip_constant, low, high, held_out, error, fits }) = calibration else {
        return String::new();
    };
    let names = ["grip", "games held out", "won in the ledger", "won on the twin"].map(str::to_owned).to_vec();
    let rows = held_out
        .iter()
        .map(|one| vec![one.grip.to_string(), one.games.to_string(), percent(one.ledger_rate), percent(one.twin_rate)]);
    let verdict = match (fits, found.is_pinned()) {
        (false, _) => "\nThat is more than chance explains: try another --player, or a --twin more like the cabinet.",
        (true, false) => "\nThe ledger hardly pins the constant: it needs games with a grip that holds only sometimes.",
        (true, true) => "",
    };
    format!(
        "claw.grip_constant = {grip_constant:.2e}  ({low:.2e} to {high:.2e})\n{}On the games held out, the twin is off by {:.1} points.{verdict}\n\n",
        table(&[names].into_iter().chain(rows).collect::<Vec<_>>()),
        error * 100.0
    )
}
