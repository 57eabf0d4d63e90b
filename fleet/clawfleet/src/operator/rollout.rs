//! `rollout`: a change in waves, and watching it go.

use clawfleet_hub::control::settings::{DeliveryGroup, DeliveryState};
use std::time::Duration;

use anyhow::{Result, bail};
use clawfleet_hub::control::rollout::{
    GetRollout, Guards, ListRollouts, MemberCounts, MemberState, PauseRollout, ResumeRollout, RollBackRollout, Rollout,
    RolloutDetail, RolloutState, StartRollout,
};
use clawfleet_hub::registry::target::Target;
use clawfleet_hub::text::counted;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::Value;

use super::change::{ASSIGNMENTS, TARGET, print_plan};
use super::output::{Table, note, plain, say};
use super::{Group, Page, Session, words};

#[derive(Debug, clap::Subcommand)]
pub enum Action {
    /// Try a change on a few cabinets, then on more. It rolls back by itself if it goes wrong
    Start(Box<Start>),
    /// List the rollouts (the default)
    List(Page),
    /// Show how one stands
    Show {
        number: i64,
        /// List every cabinet, and not only those that failed
        #[arg(long)]
        all: bool,
    },
    /// Follow one to its end; exit 1 if it is rolled back. Ctrl-C stops only the watching
    Watch { number: i64 },
    /// Begin no further wave. It is still watched, and still rolls back
    Pause { number: i64 },
    /// Go on after a pause
    Resume { number: i64 },
    /// Take one back from every cabinet, whether it is under way or done
    #[command(alias = "rollback")]
    RollBack { number: i64 },
}

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  clawfleet rollout start fleet grip.weak_volts=12 --waves 2,25% --soak 1h --max-win-rate 20% --watch
  clawfleet rollout start site:Mall plugin.house=latest payout.policy=house")]
pub struct Start {
    #[arg(help = TARGET)]
    target: Target,
    #[arg(required_unless_present = "unset", value_name = "KEY=VALUE", value_parser = words::assignment)]
    #[arg(help = ASSIGNMENTS)]
    set: Vec<(String, Value)>,
    /// Take this key or group out of the layer
    #[arg(long, value_name = "KEY")]
    unset: Vec<String>,
    /// Why, for the list of rollouts
    #[arg(long)]
    note: Option<String>,
    /// Follow it to its end; exit 1 if it is rolled back
    #[arg(long, alias = "wait")]
    watch: bool,
    /// How many cabinets have it after each wave. A last wave takes the rest
    #[arg(long, default_value_t = Guards::default().waves)]
    waves: String,
    /// How long each wave is watched, in seconds or as 10m or 2h
    #[arg(long, value_name = "TIME", value_parser = words::seconds, default_value_t = Guards::default().soak_s)]
    soak: u32,
    /// How long a cabinet that is online may take to report it
    #[arg(long, value_name = "TIME", value_parser = words::seconds, default_value_t = Guards::default().report_within_s)]
    report_within: u32,
    /// How long a cabinet that was online may stay away
    #[arg(long, value_name = "TIME", value_parser = words::seconds, default_value_t = Guards::default().silence_s)]
    silence: u32,
    /// How many cabinets may fail before it rolls back
    #[arg(long, value_name = "COUNT", default_value_t = Guards::default().max_failures)]
    max_failures: u32,
    /// Roll back if fewer games than this win, as 0.05 or 5%
    #[arg(long, value_name = "RATE", value_parser = rate)]
    min_win_rate: Option<f64>,
    /// Roll back if more games than this win
    #[arg(long, value_name = "RATE", value_parser = rate)]
    max_win_rate: Option<f64>,
    /// The games that it takes to judge the win rate
    #[arg(long, value_name = "GAMES", default_value_t = Guards::default().min_plays)]
    min_plays: u32,
}

/// JSON has no NaN, so one would reach the hub as no bound at all.
fn rate(text: &str) -> Result<f64, &'static str> {
    let rate =
        text.strip_suffix('%').map_or(text.parse(), |percent| percent.parse().map(|percent: f64| percent / 100.0));
    rate.ok().filter(|rate| (0.0..=1.0).contains(rate)).ok_or("write a rate from 0 to 1, or from 0% to 100%")
}

pub fn run(Group { action }: Group<Action>, session: &Session) -> Result<()> {
    match action.unwrap_or(Action::List(Page::default())) {
        Action::Start(args) => start(*args, session),
        Action::List(page) => list(page, session),
        Action::Show { number, all } => session
            .show(&session.get(&GetRollout { number, members: true })?, |detail| print_detail(detail, all, session)),
        Action::Watch { number } => watch(number, session),
        Action::Pause { number } => session.act(&PauseRollout { number }, format!("paused rollout {number}")),
        Action::Resume { number } => session.act(&ResumeRollout { number }, format!("resumed rollout {number}")),
        Action::RollBack { number } => session.show(&session.change(&RollBackRollout { number })?, |rollout| {
            session.say_done(format!("rolled back rollout {number} for {}", rollout.target))?;
            let mut back = rollout.differences.clone();
            back.iter_mut().for_each(|difference| std::mem::swap(&mut difference.from, &mut difference.to));
            let lines = words::differences(&back, &session.currencies(&rollout.target));
            lines.iter().try_for_each(|line| say(format!("  {line}")))
        }),
    }
}

fn start(args: Start, session: &Session) -> Result<()> {
    let Start { target, set, unset, note, waves, max_failures, min_win_rate, max_win_rate, min_plays, .. } = args;
    let (soak_s, report_within_s, silence_s) = (args.soak, args.report_within, args.silence);
    let guards =
        Guards { waves, soak_s, report_within_s, silence_s, max_failures, min_win_rate, max_win_rate, min_plays };
    let (set, note) = (words::by_key(set)?, note.unwrap_or_default());
    let started = session.change(&StartRollout { target, set, unset, note, guards })?;
    let is_watched = args.watch && !session.is_dry;
    // With --json there is one document: how it ended, if that is waited for.
    if !(is_watched && session.is_json) {
        session.show(&started, |started| {
            print_plan(&started.plan)?;
            let waves: Vec<_> = started.waves.iter().map(u64::to_string).collect();
            let name = if session.is_dry { "a rollout".to_owned() } else { format!("rollout {}", started.rollout) };
            session.say_done(format!("started {name}, in waves that reach {} of them", waves.join(", then ")))
        })?;
    }
    if is_watched { watch(started.rollout, session) } else { Ok(()) }
}

fn tally(cabinets: &MemberCounts) -> String {
    let others = [(cabinets.failed, "failed"), (cabinets.pending, "offline")];
    let others = others.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!(", {count} {what}"));
    format!("{} of {} done{}", cabinets.done, cabinets.total(), others.collect::<String>())
}

/// The rollout's status, on one line.
pub fn status_line(rollout: &Rollout) -> String {
    let back = DeliveryGroup::count(&rollout.rollback, DeliveryState::Confirmed);
    let cabinets = match rollout.state {
        RolloutState::RolledBack => {
            let behind = super::change::exceptions(&rollout.rollback).into_iter().map(|line| format!(", {line}"));
            let what = if rollout.release.is_some() { "release" } else { "settings" };
            format!("{back} back on their earlier {what}{}", behind.collect::<String>())
        }
        _ => tally(&rollout.cabinets),
    };
    let detail = &rollout.detail;
    let until = rollout.soak_until_ms.filter(|_| detail == "soaking").map(|ms| format!(" until {}", words::time(ms)));
    let doing = if detail.is_empty() { String::new() } else { format!("; {detail}{}", until.unwrap_or_default()) };
    match rollout.state {
        RolloutState::Running if rollout.wave == 0 => format!("starting: {cabinets}{doing}"),
        RolloutState::Running => format!("wave {}: {cabinets}{doing}", rollout.wave),
        RolloutState::Paused => format!("paused in wave {}: {cabinets}", rollout.wave),
        RolloutState::Done => format!("finished: {cabinets}"),
        RolloutState::RolledBack => {
            format!("rolled back: {}; {cabinets}", detail.strip_prefix("rolled back ").unwrap_or(detail))
        }
    }
}

fn list(page: Page, session: &Session) -> Result<()> {
    let rollouts = session.get(&ListRollouts { before: page.before, limit: Some(page.limit) })?;
    session.show(&rollouts, |rollouts| {
        let mut table = Table::new(&[">rollout", "started", "author", "target", "keys", "state"]);
        for rollout in rollouts {
            let keys = words::some_of(&Vec::from_iter(rollout.differences.iter().map(|one| one.key.clone())));
            let keys = rollout.release.as_ref().map_or(keys, |label| format!("release {label}"));
            let started = words::time(rollout.created_ms);
            table.row(&[&rollout.number, &started, &rollout.author, &rollout.target, &keys, &status_line(rollout)]);
        }
        table.print_or("There are no rollouts; `clawfleet rollout start` makes one.")
    })?;
    page.point_on(rollouts.iter().map(|rollout| rollout.number));
    Ok(())
}

fn print_detail(RolloutDetail { rollout, members, .. }: &RolloutDetail, all: bool, session: &Session) -> Result<()> {
    let (guards, mut table) = (&rollout.guards, Table::default());
    table.row(&[&"rollout", &format!("{} for {}", rollout.number, rollout.target)]);
    table.row(&[&"started", &format!("{} by {}", words::time(rollout.created_ms), rollout.author)]);
    if !rollout.note.is_empty() {
        table.row(&[&"note", &rollout.note]);
    }
    match &rollout.release {
        Some(label) => table.row(&[&"installs", &format!("release {label}")]),
        None => {
            table.rows(&[&"changes"], &words::differences(&rollout.differences, &session.currencies(&rollout.target)))
        }
    }
    let failures = counted(guards.max_failures.into(), "failure");
    table.row(&[&"waves", &format!("{}, each soaking {} s; {failures} allowed", guards.waves, guards.soak_s)]);
    if guards.min_win_rate.or(guards.max_win_rate).is_some() {
        let (least, most) = (guards.min_win_rate.unwrap_or(0.0), guards.max_win_rate.unwrap_or(1.0));
        table.row(&[&"win rate", &format!("{least} to {most}, over {} games or more", guards.min_plays)]);
    }
    table.row(&[&"state", &status_line(rollout)]);
    table.print()?;

    let mut shown = members.iter().filter(|member| all || member.state == MemberState::Failed).peekable();
    if shown.peek().is_none() {
        return Ok(());
    }
    let mut table = Table::new(&["cabinet", ">wave", "state", ""]);
    for member in shown {
        let wave = member.wave.map(|wave| wave.to_string()).unwrap_or_default();
        table.row(&[&member.cabinet, &wave, &words::word(member.state), &member.detail]);
    }
    say("")?;
    table.print()
}

pub fn watch(number: i64, session: &Session) -> Result<()> {
    let request = GetRollout { number, members: false };
    let bar = ProgressBar::new(session.get(&request)?.rollout.cabinets.total());
    bar.set_style(ProgressStyle::with_template("{bar:30} {wide_msg}")?);
    let mut last = String::new();
    let ended = session.follow(&request, Duration::MAX, |RolloutDetail { rollout, .. }| {
        let (line, is_over) = (plain(status_line(rollout)), !rollout.state.is_active());
        // The bar hides itself where stderr is no terminal.
        if bar.is_hidden() && line != last && !is_over {
            note(&line);
        }
        bar.set_position(rollout.cabinets.done);
        bar.set_message(line.clone());
        last = line;
        is_over
    });
    bar.finish_and_clear();
    let ended = ended?;
    let outcome = format!("rollout {number} {last}");
    if ended.rollout.state == RolloutState::RolledBack
        || (ended.rollout.release.is_some() && ended.rollout.cabinets.failed > 0)
    {
        session.show(&ended, |_| Ok(()))?;
        bail!(outcome);
    }
    session.show(&ended, |_| session.say_done(outcome))
}
