//! The commands that people can ask for, and following them.

use clawfleet_language::{Message, message, terms};
use clawfleet_protocol::bytes::Hex;
use clawfleet_protocol::message::Action;
use clawfleet_protocol::message::{MAX_CREDIT_PLAYS, MAX_IDENTIFY_SECONDS};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Command, CommandState, Order, address, replace};
use crate::auth::scope;
use crate::registry::cabinets;
use crate::registry::preferences::Preferences;
use crate::request::operation::page;
use crate::store::db::{Json, Tx, Word};
use crate::{Access, Actor, Error, Hub, Operation, Result, Role, Route, params, text};

const DAY_S: u32 = 24 * 60 * 60;
/// Credit that arrives later than this goes to whoever is standing there by then.
const SOON_S: u32 = 10 * 60;
const MAX_LASTS_S: u32 = 30 * DAY_S;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Instruction {
    /// Give `plays` games.
    Credit,
    OutOfService,
    InService,
    /// Clear the fault or alert `name`, or all that can be cleared.
    Clear,
    SelfTest,
    /// Blink for `seconds`.
    Identify,
    Restart,
    /// Fetch the flight record.
    Flight,
    /// Count a prize that was handed out, or that the sensor missed. It takes a manager or the owner, and a reason.
    BookPrize,
    /// Wipe the progress toward the guarantee. It takes a manager and a reason.
    ResetGuarantee,
}

/// Sends a command. It is stored first, acts once, and waits for a cabinet that is offline until it expires. A
/// technician's credit is capped, and needs a reason.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SendCommand {
    pub cabinet: String,
    pub action: Instruction,
    pub plays: Option<u64>,
    pub name: Option<String>,
    /// 10 unless given.
    pub seconds: Option<u32>,
    #[serde(default)]
    pub reason: String,
    /// Give one to make the request safe to repeat: the same id gets the same command.
    pub id: Option<String>,
    /// Seconds until it is cancelled: a week for going out of service and back, and otherwise 10 minutes.
    pub expires_s: Option<u32>,
}

impl SendCommand {
    pub fn new(cabinet: impl Into<String>, action: Instruction) -> Self {
        let (cabinet, reason) = (cabinet.into(), String::new());
        Self { cabinet, action, plays: None, name: None, seconds: None, reason, id: None, expires_s: None }
    }

    fn action(&self) -> Result<Action> {
        for (field, is_given, owner) in [
            ("plays", self.plays.is_some(), Instruction::Credit),
            ("name", self.name.is_some(), Instruction::Clear),
            ("seconds", self.seconds.is_some(), Instruction::Identify),
        ] {
            if is_given && self.action != owner {
                return Err(Error::invalid(
                    field,
                    Message::untranslated(format!("{field} goes only with the action {}", json!(owner))),
                ));
            }
        }
        let (action, field) = match self.action {
            Instruction::Credit => (Action::Credit { plays: self.plays.unwrap_or(0) }, "plays"),
            Instruction::Clear => {
                let name = self.name.as_deref().map(str::parse).transpose();
                (
                    Action::Clear {
                        name: name.map_err(|message| Error::invalid("name", Message::untranslated(message)))?,
                    },
                    "name",
                )
            }
            Instruction::Identify => (Action::Identify { seconds: self.seconds.unwrap_or(10) }, "seconds"),
            Instruction::OutOfService => (Action::OutOfService, ""),
            Instruction::InService => (Action::InService, ""),
            Instruction::SelfTest => (Action::SelfTest, ""),
            Instruction::Restart => (Action::Restart, ""),
            Instruction::Flight => (Action::Flight, ""),
            Instruction::BookPrize => (Action::BookPrize, ""),
            Instruction::ResetGuarantee => (Action::ResetGuarantee, ""),
        };
        let most = if field == "plays" { MAX_CREDIT_PLAYS } else { MAX_IDENTIFY_SECONDS.into() };
        let refuse =
            |english| message!("hub-field-out-range", field = terms::name("field", field), most).for_programs(english);
        action.check().map(|()| action).map_err(|english| Error::invalid(field, refuse(english)))
    }
}

impl Operation for SendCommand {
    type Output = Command;
    const ROUTE: Route = Route::post("/cabinets/{cabinet}/commands", Role::Technician).and_for(&[Role::Owner]);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Command> {
        let known = cabinets::find(tx, by, &self.cabinet)?.in_fleet()?;
        let (action, reason) = (self.action()?, text::line("reason", &self.reason)?);
        if action != Action::BookPrize {
            by.require(Role::Technician, "this command")?;
        }
        if matches!(action, Action::BookPrize | Action::ResetGuarantee) {
            by.require(
                Access { least: Role::Manager, also: &[Role::Owner] },
                "booking a prize or resetting the guarantee",
            )?;
            if reason.is_empty() {
                return Err(Error::invalid("reason", message!("hub-command-needs-reason")));
            }
        }
        if action == Action::Flight {
            cabinets::require_whole_history(tx, by, &known, "the books in a flight record")?;
        }
        let id = match &self.id {
            // The hub's own ids have a colon.
            Some(id) if id.contains(':') => {
                return Err(Error::invalid("id", Message::untranslated("a command's id may not have a colon")));
            }
            Some(id) => text::label("id", id)?,
            None => Hex(text::random::<12>()?).to_string(),
        };
        if let Some(earlier) = Command::find(tx, known.number, &id)? {
            let other =
                || Error::conflict(Message::untranslated(format!("the id {id:?} has been used for another command")));
            return if earlier.request == json!(action) { Ok(earlier) } else { Err(other()) };
        }
        if let Action::Credit { plays } = action
            && by.role < Role::Manager
        {
            check_credit_limit(tx, by, plays, &reason)?;
        }
        let is_lasting = matches!(action, Action::OutOfService | Action::InService);
        let lasts_s = self.expires_s.unwrap_or(if is_lasting { 7 * DAY_S } else { SOON_S });
        if !(1..=MAX_LASTS_S).contains(&lasts_s) {
            return Err(Error::invalid(
                "expires_s",
                Message::untranslated(format!("expires_s is {lasts_s}; use 1 to {MAX_LASTS_S}")),
            ));
        }
        let (cabinet, epoch) = (known.number, address(tx, &known, &action)?);
        Order { cabinet, epoch, id: &id, action: &action, author: &by.name, reason: &reason, lasts_s }
            .place_and_find(tx)
    }
}

fn check_credit_limit(tx: &mut Tx, by: &Actor, plays: u64, reason: &str) -> Result<()> {
    if reason.is_empty() {
        return Err(Error::invalid("reason", message!("hub-technicians-credit-needs-reason")));
    }
    let Preferences { goodwill_plays, goodwill_plays_a_day, .. } = Preferences::load(tx)?;
    if plays > goodwill_plays {
        return Err(Error::forbidden(message!("hub-technician-may-give-most", most = goodwill_plays)));
    }
    let given: u64 = tx.one(
        "SELECT CAST(COALESCE(SUM(plays), 0) AS BIGINT) FROM commands
         WHERE author = $1 AND created_ms > $2 AND state NOT IN ('refused', 'cancelled')",
        params![by.name, tx.now - i64::from(DAY_S) * 1000],
    )?;
    if given + plays > goodwill_plays_a_day {
        let most = text::counted(goodwill_plays_a_day, "game");
        return Err(Error::forbidden(
            message!("hub-technician-may-give-most-games", most = goodwill_plays_a_day, given)
                .for_programs(format!("a technician may give {most} in 24 hours, and {} has given {given}", by.name)),
        ));
    }
    Ok(())
}

/// Commands, newest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListCommands {
    pub cabinet: Option<String>,
    pub state: Option<CommandState>,
    /// Only those with a lower number.
    pub before: Option<i64>,
    pub limit: Option<u32>,
}

impl Operation for ListCommands {
    type Output = Vec<Command>;
    const ROUTE: Route = Route::get("/commands", Role::Viewer).and_for(&[Role::Owner]);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Self::Output> {
        let cabinet = cabinets::narrow(tx, by, self.cabinet.as_deref())?;
        let sql = format!(
            "{} AND {} AND ($4 IS NULL OR m.state = $4) AND m.number < $5 ORDER BY m.number DESC LIMIT $6",
            visibility_condition(),
            // Spelled out, so that the index is used.
            if cabinet.is_some() { "m.cabinet = $3" } else { "$3 IS NULL" },
        );
        let (before, limit) = (self.before.unwrap_or(i64::MAX), page(self.limit)?);
        Command::select(tx, &sql, by.seeing(params![cabinet, self.state.map(Word), before, limit]))
    }
}

/// A command that fills a new SD card carries the cabinet's lifetime totals.
fn visibility_condition() -> String {
    let has_hidden_past = scope::has_hidden_past("m.cabinet", &i64::MAX.to_string());
    let sees = scope::sees("m.cabinet", "m.created_ms");
    format!("{sees} AND (m.id NOT LIKE 'replace:%' OR NOT {has_hidden_past})")
}

fn numbered(tx: &mut Tx, by: &Actor, number: i64) -> Result<Command> {
    let sql = format!("{} AND m.number = $3", visibility_condition());
    Command::select(tx, &sql, by.seeing(params![number]))?
        .pop()
        .ok_or_else(|| Error::not_found(message!("hub-there-no-command-number", number)))
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CommandDetail {
    #[serde(flatten)]
    pub command: Command,
    /// What a `flight` command fetched: a scenario for `cabinetd replay`. It is kept for 90 days.
    pub flight: Option<String>,
}

/// One command.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetCommand {
    pub number: i64,
}

impl Operation for GetCommand {
    type Output = CommandDetail;
    const ROUTE: Route = Route::get("/commands/{number}", Role::Viewer).and_for(&[Role::Owner]);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<CommandDetail> {
        let command = numbered(tx, by, self.number)?;
        let (cabinet, flight): (i64, Option<String>) =
            tx.one("SELECT cabinet, flight FROM commands WHERE number = $1", params![self.number])?;
        // A flight record begins with the cabinet's books.
        let is_hidden = scope::is_partly_hidden(tx, by, cabinet)?;
        Ok(CommandDetail { command, flight: flight.filter(|_| !is_hidden) })
    }
}

/// Withdraws a command that is still queued. It may turn out to have acted already.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CancelCommand {
    pub number: i64,
}

impl Operation for CancelCommand {
    type Output = Command;
    const ROUTE: Route = Route::post("/commands/{number}/cancel", Role::Technician);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Command> {
        let command = numbered(tx, by, self.number)?;
        if command.author != by.name {
            by.require(Role::Manager, "withdrawing somebody else's command")?;
        }
        if !command.state.is_open() {
            return Err(Error::conflict(message!(
                "hub-command-number-state-already",
                number = self.number,
                state = terms::name("command-state", &text::word(command.state))
            )));
        }
        let sql = "UPDATE commands SET state = 'cancelling', tries = 0, due_ms = 0 WHERE number = $1";
        tx.execute(sql, params![self.number])?;
        numbered(tx, by, self.number)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Send it to the cabinet's present epoch. If it did act on a card that has died, it acts a second time.
    Resend,
    Drop,
}

/// Decides about a command that is held.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReviewCommand {
    pub number: i64,
    pub verdict: Verdict,
}

impl Operation for ReviewCommand {
    type Output = Command;
    const ROUTE: Route = Route::post("/commands/{number}/review", Role::Manager);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Command> {
        let command = numbered(tx, by, self.number)?;
        if command.state != CommandState::Held {
            return Err(Error::conflict(message!(
                "hub-command-number-state-not",
                number = self.number,
                state = terms::name("command-state", &text::word(command.state))
            )));
        }
        if self.verdict == Verdict::Drop {
            tx.execute("UPDATE commands SET state = 'dropped' WHERE number = $1", params![self.number])?;
        } else {
            let known = cabinets::find(tx, by, &command.cabinet)?.in_fleet()?;
            let Json(action) = tx.one("SELECT action FROM commands WHERE number = $1", params![self.number])?;
            if matches!(action, Action::Restore { .. }) {
                replace::check_recipient(tx, &known)?;
            }
            let epoch = address(tx, &known, &action)?;
            tx.execute(
                "UPDATE commands SET state = 'queued', refusal = '', cause = 'null', epoch = $2,
                    expires_ms = $3, tries = 0, due_ms = 0
                 WHERE number = $1",
                params![self.number, epoch, tx.now + i64::from(SOON_S) * 1000],
            )?;
        }
        numbered(tx, by, self.number)
    }
}
