//! `commands`: those that have been sent, and what can still be done about them.

use anyhow::{Context, Result, ensure};
use clawfleet_hub::control::commands::{
    CancelCommand, Command, CommandState, GetCommand, ListCommands, ReviewCommand, Verdict,
};

use super::command_progress::{Waiting, describe, outcome};
use super::output::{self, Table, say};
use super::{Listing, Page, Session, words};

#[derive(Debug, clap::Args)]
pub struct Filter {
    /// Only those to this cabinet
    #[arg(long, value_name = "ID")]
    cabinet: Option<String>,
    /// Only those that are queued, done, cancelling, refused, cancelled, held or dropped
    #[arg(long, value_parser = words::state::<CommandState>)]
    state: Option<CommandState>,
    #[command(flatten)]
    page: Page,
}

#[derive(Debug, clap::Subcommand)]
pub enum Action {
    /// List them, newest first (the default)
    List(Filter),
    /// Show one
    Show {
        number: i64,
        /// Print the flight record that it fetched
        #[arg(long)]
        flight: bool,
    },
    /// Withdraw one that is queued; exit 1 if it turns out to have acted
    Cancel {
        number: i64,
        #[command(flatten)]
        waiting: Waiting,
    },
    /// Decide about one that is held, since nobody can tell whether it acted
    #[command(group(clap::ArgGroup::new("verdict").required(true)))]
    Review {
        number: i64,
        /// Send it again. If it did act on a card that has died, it acts a second time
        #[arg(long, group = "verdict")]
        resend: bool,
        /// Give it up
        #[arg(long, group = "verdict")]
        drop: bool,
    },
}

pub fn run(Listing { action, filter }: Listing<Action, Filter>, session: &Session) -> Result<()> {
    match action.unwrap_or(Action::List(filter)) {
        Action::List(Filter { cabinet, state, page }) => {
            let found = session.get(&ListCommands { cabinet, state, before: page.before, limit: Some(page.limit) })?;
            session.show(&found, |found| print(found))?;
            page.point_on(found.iter().map(|command| command.number));
            Ok(())
        }
        Action::Show { number, flight } => session.show(&session.get(&GetCommand { number })?, |detail| {
            if flight {
                let record =
                    detail.flight.as_ref().with_context(|| format!("command {number} has no flight record"))?;
                return output::verbatim(record).map(drop);
            }
            print(std::slice::from_ref(&detail.command))?;
            say(outcome(&detail.command, session)?)
        }),
        Action::Cancel { number, waiting } => cancel(number, &waiting, session),
        Action::Review { number, resend, .. } => {
            let (verdict, what) = if resend { (Verdict::Resend, "queued") } else { (Verdict::Drop, "dropped") };
            session.act(&ReviewCommand { number, verdict }, format!("{what} command {number}"))
        }
    }
}

fn cancel(number: i64, waiting: &Waiting, session: &Session) -> Result<()> {
    if session.is_dry {
        return session.act(&CancelCommand { number }, format!("withdrawn command {number}"));
    }
    let command = waiting.follow(&session.change(&CancelCommand { number })?, session)?.command;
    session.show(&command, |_| Ok(()))?;
    let line = outcome(&command, session)?;
    let is_withdrawn = match command.state {
        CommandState::Cancelled | CommandState::Refused => true,
        state => state == CommandState::Cancelling && !waiting.wait,
    };
    ensure!(is_withdrawn, line);
    if session.is_json { Ok(()) } else { say(line) }
}

fn print(commands: &[Command]) -> Result<()> {
    let mut table = Table::new(&[">number", "time", "cabinet", "command", "author", "reason", "state"]);
    for command @ Command { number, cabinet, author, reason, refusal, .. } in commands {
        let state = format!("{}{}{refusal}", words::word(command.state), if refusal.is_empty() { "" } else { ": " });
        table.row(&[number, &words::time(command.created_ms), cabinet, &describe(command), author, reason, &state]);
    }
    table.print_or("There is no such command.")
}
