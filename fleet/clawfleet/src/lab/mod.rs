//! `clawfleet sim`, `clawfleet tune` and `clawfleet match`: asking the lab.
//!
//! - here: the commands. `matches`: the options and the text of a match.
//! - `question`: the options of the other two. `ledger`: reading an exported ledger. `sweep`: the values of a sweep.
//! - `print`: reports as text. `preview`: a report in the console.

mod ledger;
mod matches;
mod preview;
mod print;
mod question;
mod sweep;

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Error, Result, ensure};
use clawfleet_lab::plot::{Format, Line, Plot};
use clawfleet_lab::tune::{self, Target};
use clawfleet_lab::{Case, Report, on_all_cores};
use serde_json::{Value, json};

pub use self::matches::{MatchArgs, Mechanism, Mode};
pub use self::preview::Preview;
use self::question::{Question, number_in, progress_bar};
use self::sweep::Sweep;

#[derive(Debug, clap::Args)]
pub struct SimArgs {
    #[command(flatten)]
    question: Question,
    /// Forecast a second time with this changed too, and show both side by side
    #[arg(long, value_name = "KEY=VALUE", value_parser = cabinetd::assignment)]
    versus: Vec<(String, Value)>,
    /// Forecast each of a key's values, as grip.weak_volts=9..35:2 or payout.games=5,10,20
    #[arg(long, value_name = "KEY=VALUES")]
    sweep: Option<Sweep>,
    /// Draw the sweep into this .svg or .png file
    #[arg(long, value_name = "FILE", requires = "sweep", value_parser = plot_file)]
    plot: Vec<(PathBuf, Format)>,
}

#[derive(Debug, clap::Args)]
#[command(group(clap::ArgGroup::new("target").required(true)))]
pub struct TuneArgs {
    /// The payout to reach: the cost of prizes as a percentage of the takings
    #[arg(long, value_name = "PERCENT", group = "target", value_parser = number_in(0.0, 1000.0))]
    payout: Option<f64>,
    /// The win rate to reach: prizes divided by games, from 0 to 1
    #[arg(long, value_name = "P", group = "target", value_parser = number_in(0.0, 1.0))]
    win_rate: Option<f64>,
    /// The setting to change [default: the policy's games or target, or for `skill` the volts]
    #[arg(long, value_name = "KEY")]
    vary: Option<String>,
    #[command(flatten)]
    question: Question,
}

fn plot_file(text: &str) -> Result<(PathBuf, Format), String> {
    let path = PathBuf::from(text);
    // Found now, and not after the last game.
    if let Some(folder) = path.parent().filter(|folder| !folder.as_os_str().is_empty() && !folder.is_dir()) {
        return Err(format!("there is no folder {}", folder.display()));
    }
    Format::of(&path).map(|format| (path, format))
}

pub fn sim(args: &SimArgs) -> Result<()> {
    let (base, calibration) = args.question.ask(None)?;
    let mut sides = vec![(if args.versus.is_empty() { "forecast" } else { "as set" }.to_owned(), base.clone())];
    if !args.versus.is_empty() {
        let name = args.versus.iter().map(|(key, value)| print::assignment(key, value)).collect::<Vec<_>>().join(", ");
        sides.push((name, base.with(&args.versus).map_err(Error::msg).context("--versus")?));
    }
    let mut cases = Vec::new();
    for (_, case) in &sides {
        match &args.sweep {
            Some(sweep) => cases.extend(sweep.cases(case)?),
            None => cases.push(case.clone()),
        }
    }
    let bar = progress_bar(Some(cases.iter().map(Case::games_to_examine).sum()));
    let reports = on_all_cores(&cases, |case| case.examine(&|games| bar.inc(games))).map_err(Error::msg)?;
    drop(bar);

    let each = sides.iter().zip(reports.chunks(cases.len() / sides.len()));
    let lines: Vec<Line> = each.map(|((name, _), reports)| Line { name, reports }).collect();
    let text = match (args.question.json, &args.sweep) {
        (true, sweep) => with_calibration(sim_json(&lines, sweep.as_ref()), &calibration),
        (false, Some(sweep)) => print::calibration(calibration.as_ref()) + &print::sweep(sweep, &lines),
        (false, None) => print::calibration(calibration.as_ref()) + &print::side_by_side(&lines),
    };
    show(&text)?;
    for (sweep, (path, format)) in args.sweep.iter().flat_map(|sweep| args.plot.iter().map(move |plot| (sweep, plot))) {
        let title = format!("The {} model, by {}", print::model(base.model), sweep.key);
        let picture = Plot { title: &title, key: &sweep.key, values: &sweep.values, lines: &lines }.render(*format);
        std::fs::write(path, picture.map_err(Error::msg)?)
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

/// One report, with the other side's under `versus`; for a sweep, one such for each value.
fn sim_json(lines: &[Line], sweep: Option<&Sweep>) -> Value {
    let point = |index: usize| {
        let mut reports = lines.iter().map(|line| -> &Report { &line.reports[index] });
        let mut point = json!(reports.next());
        reports.for_each(|other| point["versus"] = json!(other));
        point
    };
    let Some(sweep) = sweep else { return point(0) };
    let points = sweep.values.iter().enumerate().map(|(index, value)| {
        let mut point = point(index);
        point["value"] = value.clone();
        point
    });
    json!({"key": sweep.key, "points": points.collect::<Value>()})
}

pub fn tune(args: &TuneArgs) -> Result<()> {
    let target = args.payout.map(Target::PayoutPercent).or(args.win_rate.map(Target::WinRate)).context("no target")?;
    let (case, calibration) = args.question.ask(Some(target))?;
    let key = args.vary.as_deref().unwrap_or(tune::usual_key(&case.settings));
    let bar = progress_bar(None);
    let tuned = tune::tune(&case, key, target, &|games| bar.inc(games)).map_err(Error::msg)?;
    drop(bar);
    let setting = print::assignment(key, &tuned.value);
    show(&if args.question.json {
        with_calibration(json!(tuned), &calibration)
    } else {
        let forecast =
            print::side_by_side(&[Line { name: "forecast", reports: std::slice::from_ref(&tuned.forecast) }]);
        let amount = tuned.amount.map(|amount| format!("That is {}.\n", tuned.forecast.currency.format(amount)));
        let amount = amount.unwrap_or_default();
        format!("{}{setting}\n{amount}\n{forecast}", print::calibration(calibration.as_ref()))
    })?;
    ensure!(
        tuned.reached,
        "no value of {key} reaches {}; the nearest is {setting}, which gives {}; try --vary, or another policy",
        print::target(target),
        print::achieved(target, &tuned.forecast)
    );
    Ok(())
}

pub fn play_match(args: &MatchArgs) -> Result<()> {
    let report = args.play()?;
    show(&if args.json { format!("{}\n", json!(report)) } else { args.describe(&report) })
}

fn with_calibration(mut document: Value, calibration: &Option<impl serde::Serialize>) -> String {
    calibration.iter().for_each(|calibration| document["calibration"] = json!(calibration));
    format!("{document}\n")
}

fn show(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        // Whoever was reading, such as `head`, has seen enough.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}
