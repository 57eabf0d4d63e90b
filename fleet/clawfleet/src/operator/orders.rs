//! `credit` and the other commands to one cabinet, and `replace`: sending one, and saying how it ended.

use anyhow::{Context, Result, bail};
use clawfleet_hub::control::commands::{Instruction, ReplaceCard, Restored, SendCommand};
use clawfleet_hub::text::counted;

use super::command_progress::{Waiting, describe, outcome};
use super::output::{self, Table, say};
use super::{Session, words};

#[derive(Debug, clap::Args)]
pub struct Order {
    /// The cabinet's id
    cabinet: String,
    /// Why, for its ledger. A technician's credit needs one
    #[arg(long)]
    reason: Option<String>,
    /// Your own id for this command, which makes it safe to repeat: it acts once
    #[arg(long)]
    id: Option<String>,
    /// Cancel it if it has not acted by then [default: 7d for out-of-service and in-service, or else 10m]
    #[arg(long, value_name = "TIME", value_parser = words::seconds)]
    expires: Option<u32>,
    #[command(flatten)]
    waiting: Waiting,
}

impl Order {
    pub fn send(self, action: Instruction, session: &Session) -> Result<()> {
        self.send_with(action, session, |request| request)
    }

    fn send_with(
        self,
        action: Instruction,
        session: &Session,
        fill: impl FnOnce(SendCommand) -> SendCommand,
    ) -> Result<()> {
        let Self { cabinet, reason, id, expires, waiting } = self;
        let reason = reason.unwrap_or_default();
        let command = session.change(&fill(SendCommand {
            reason,
            id,
            expires_s: expires,
            ..SendCommand::new(cabinet, action)
        }))?;
        if session.is_dry {
            return session
                .show(&command, |_| session.say_done(format!("sent {} to {}", describe(&command), command.cabinet)));
        }
        let detail = waiting.follow(&command, session)?;
        session.show(&detail, |_| Ok(()))?;
        if action != Instruction::Flight {
            return waiting.exit_status(&detail.command, session);
        }
        let (standing, number) = (outcome(&detail.command, session)?, command.number);
        let later = || format!("{standing}\nIf its record comes: clawfleet commands show {number} --flight");
        let record = detail.flight.with_context(later)?;
        if session.is_json { Ok(()) } else { output::verbatim(&record).map(drop) }
    }
}

#[derive(Debug, clap::Args)]
pub struct Credit {
    #[command(flatten)]
    order: Order,
    /// How many games
    games: u64,
}

pub fn credit(Credit { order, games }: Credit, session: &Session) -> Result<()> {
    order.send_with(Instruction::Credit, session, |request| SendCommand { plays: Some(games), ..request })
}

#[derive(Debug, clap::Args)]
pub struct Clear {
    #[command(flatten)]
    order: Order,
    /// The fault or alert, such as motor_x_timeout [default: all that can be cleared]
    name: Option<String>,
}

pub fn clear(Clear { order, name }: Clear, session: &Session) -> Result<()> {
    order.send_with(Instruction::Clear, session, |request| SendCommand { name, ..request })
}

#[derive(Debug, clap::Args)]
pub struct Identify {
    #[command(flatten)]
    order: Order,
    /// How long it blinks
    #[arg(long, default_value_t = 10)]
    seconds: u32,
}

pub fn identify(Identify { order, seconds }: Identify, session: &Session) -> Result<()> {
    order.send_with(Instruction::Identify, session, |request| SendCommand { seconds: Some(seconds), ..request })
}

#[derive(Debug, clap::Args)]
pub struct Replace {
    /// The cabinet's id. It must have connected on its new card
    cabinet: String,
    #[command(flatten)]
    waiting: Waiting,
}

pub fn replace(Replace { cabinet, waiting }: Replace, session: &Session) -> Result<()> {
    let mut cards = session.change(&ReplaceCard { cabinet })?;
    if !session.is_json {
        cards.iter().try_for_each(print_card)?;
    }
    if session.is_dry {
        return session.show(&cards, |_| Ok(()));
    }
    for card in &mut cards {
        card.command = waiting.follow(&card.command, session)?.command;
    }
    session.show(&cards, |_| Ok(()))?;
    match cards.iter().try_for_each(|card| waiting.exit_status(&card.command, session)) {
        Ok(()) => Ok(()),
        Err(error) => bail!("{error:#}\nIt is safe to run replace again: nothing is added twice."),
    }
}

fn print_card(Restored { epoch, seq, inheritance, .. }: &Restored) -> Result<()> {
    let (totals, standing, mut table) = (inheritance.totals, &inheritance.standing, Table::default());
    let money = |amount| inheritance.currency.format(amount);
    let calibration: Vec<_> = inheritance.calibration.iter().map(|(key, value)| format!("{key} = {value}")).collect();
    say(format!("From the old card, up to entry {seq} of epoch {epoch}. What it had not sent is lost."))?;
    table.row(&[&"  takings", &words::takings(&inheritance.takings)]);
    table.row(&[&"  played", &format!("{}, {}", counted(totals.plays, "game"), counted(totals.prizes, "prize"))]);
    table.row(&[
        &"  credit",
        &format!("{} and {}", counted(standing.credit.games(), "game"), money(standing.credit.balance)),
    ]);
    table.row(&[&"  guarantee", &format!("{} paid", money(standing.guarantee.paid))]);
    table.row(&[&"  policy", &format!("the state of {}", inheritance.policy)]);
    if !calibration.is_empty() {
        table.rows(&[&"  calibration"], &calibration);
    }
    table.print()
}
