//! `schedule`: settings for some hours of the week.

use anyhow::Result;
use clawfleet_hub::control::settings::schedule::{AddSchedule, ListSchedules, RemoveSchedule, Schedule};
use clawfleet_hub::registry::hours::Hours;
use clawfleet_hub::registry::target::Target;
use serde_json::Value;

use super::change::{ASSIGNMENTS, print_plan};
use super::output::Table;
use super::{Group, Session, words};

#[derive(Debug, clap::Subcommand)]
pub enum Action {
    /// List the schedules (the default)
    List,
    /// Add one. Its hours are by the clock at each cabinet's site
    #[command(after_help = "Example:\n  clawfleet schedule add weekend site:Mall pricing.price=200 --days sat,sun")]
    Add {
        name: String,
        /// A cabinet's id, site:NAME or fleet
        target: Target,
        #[arg(required = true, value_name = "KEY=VALUE", value_parser = words::assignment, help = ASSIGNMENTS)]
        set: Vec<(String, Value)>,
        /// The days on which its hours begin, as sat,sun or mon-fri
        #[arg(long)]
        days: String,
        /// When they begin
        #[arg(long, default_value = "00:00", value_name = "HH:MM")]
        from: String,
        /// When they end: on the next day, if this is not after --from
        #[arg(long, default_value = "24:00", value_name = "HH:MM")]
        until: String,
    },
    /// Remove one. Where its hours are running, they end at once
    Remove { name: String },
}

fn hours_text(Hours { days, from, until }: &Hours) -> String {
    format!("{days} {from} to {until}")
}

pub fn run(Group { action }: Group<Action>, session: &Session) -> Result<()> {
    match action.unwrap_or(Action::List) {
        Action::List => session.show(&session.get(&ListSchedules::default())?, |schedules| {
            let mut table = Table::new(&["schedule", "target", "hours", "author", "settings"]);
            for Schedule { name, target, hours, settings, author, in_force, cabinets } in schedules {
                let currencies = session.currencies(target);
                let line = |(key, value): (&String, _)| format!("{key} = {}", words::value(key, value, &currencies));
                let lines = Vec::from_iter(
                    settings
                        .0
                        .iter()
                        .map(line)
                        .chain(in_force.then(|| "(in force now)".to_owned()))
                        .chain(super::change::exceptions(cabinets)),
                );
                table.rows(&[name, target, &hours_text(hours), author], &lines);
            }
            table.print_or("There are no schedules; `clawfleet schedule add` makes one.")
        }),
        Action::Add { name, target, set, days, from, until } => {
            let add = AddSchedule { name, target, hours: Hours { days, from, until }, set: words::by_key(set)? };
            session.show(&session.change(&add)?, |plan| {
                session.say_done(format!(
                    "added the schedule {}, which does this on {}",
                    add.name,
                    hours_text(&add.hours)
                ))?;
                print_plan(plan)
            })
        }
        Action::Remove { name } => session.show(&session.change(&RemoveSchedule { name: name.clone() })?, |plan| {
            session.say_done(format!("removed the schedule {name}"))?;
            if plan.groups.is_empty() { Ok(()) } else { print_plan(plan) }
        }),
    }
}
