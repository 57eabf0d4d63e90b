//! Commands to one cabinet, each of which acts once or is proved never to have acted.
//!
//! ```text
//! queued ──its result, or its entry──▶ done
//!    └──refused, or out of time──▶ cancelling ──the cancel's entry──▶ refused or cancelled
//! either ──a new epoch, which may have forgotten it──▶ held ──a manager──▶ queued or dropped
//! ```
//!
//! - `delivery` sends commands and stores their results. `requests` are the commands that people can ask for.
//! - `fault_check` finds whether a fault outlasted the command that should end it.
//! - `replace` makes the command that fills a new SD card.

pub(crate) mod delivery;
pub(crate) mod fault_check;
mod replace;
mod requests;

use clawfleet_language::{Message, message};
use clawfleet_protocol::bytes::Hex;
use clawfleet_protocol::entry::Epoch;
use clawfleet_protocol::message::Action;
use clawfleet_protocol::mode::Mode;
pub use replace::{ReplaceCard, Restored};
pub use requests::{
    CancelCommand, CommandDetail, GetCommand, Instruction, ListCommands, ReviewCommand, SendCommand, Verdict,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::registry::cabinets::{CabinetMode, CabinetRecord, capabilities};
use crate::registry::findings;
use crate::store::db::{self, Json, Tx, Word, from_row};
use crate::{Actor, Error, Result, params, text};

/// The most that may wait for one cabinet. It is far below the 4,096 that a cabinet remembers.
const MAX_OPEN: u64 = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CommandState {
    /// It is being sent, or waits for the cabinet to connect.
    Queued,
    Done,
    /// It was refused or ran out of time, and the ledger has yet to prove that it never acted.
    Cancelling,
    /// The cabinet refused it, and the ledger proves that it never acted.
    Refused,
    /// It ran out of time or was withdrawn, and the ledger proves that it never acted.
    Cancelled,
    /// Nobody can tell whether it acted. It waits for a manager.
    Held,
    /// A manager gave up on it while it was held.
    Dropped,
}

impl CommandState {
    /// Whether the hub is still working on it.
    pub const fn is_open(self) -> bool {
        matches!(self, Self::Queued | Self::Cancelling)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Command {
    pub number: i64,
    pub cabinet: String,
    /// As in the cabinet's ledger.
    pub id: String,
    /// `action`, and that action's own fields.
    pub request: Value,
    pub author: String,
    pub reason: String,
    pub created_ms: i64,
    pub expires_ms: i64,
    pub state: CommandState,
    /// Why the cabinet refused it, or why it is held.
    pub refusal: String,
    /// `refusal` as a code and its values.
    #[serde(default)]
    pub cause: Option<Message>,
    /// For `clear`, `self_test` and `in_service`: the faults that remained, or that the claw's homing found.
    #[serde(default)]
    pub faults: Vec<String>,
    /// For those three: the command has acted, but the cabinet is still homing, and may yet find a fault. For
    /// `restart`: the cabinet is expected back. For `broker`: the cabinet is trying the address.
    #[serde(default)]
    pub is_checking: bool,
    /// For `clear`: the cabinet was out of service or had another fault, so it did not home to check the repair. For
    /// `restart`: it has not been heard to start again.
    #[serde(default)]
    pub is_unchecked: bool,
}

impl Command {
    /// Whether it is a `restart` from which the cabinet has not come back.
    pub fn is_awaiting_boot(&self) -> bool {
        self.request["action"] == "restart" && (self.is_checking || self.is_unchecked)
    }

    /// Those that `clauses` pick. It follows `WHERE`, over `commands m` and their `cabinets c`.
    fn select(tx: &mut Tx, clauses: &str, values: Vec<db::Value>) -> Result<Vec<Self>> {
        let sql = format!(
            "SELECT m.number, c.id AS cabinet, m.id, m.action AS request, m.author, m.reason, m.created_ms,
                m.expires_ms, m.state, m.refusal, m.cause, m.faults, m.is_unchecked, m.heard_ms,
                c.state AS cabinet_state
             FROM commands m JOIN cabinets c ON c.number = m.cabinet WHERE {clauses}"
        );
        let mut commands = Vec::new();
        for (mut command, heard) in tx.all::<(Self, fault_check::Heard)>(&sql, values)? {
            let is_open = match command.request["action"].as_str() {
                Some("clear" | "self_test" | "in_service") => {
                    command.faults.is_empty() && !command.is_unchecked && heard.is_checking(command.expires_ms, tx.now)
                }
                Some("restart") => heard.is_restarting(command.is_unchecked, command.expires_ms, tx.now),
                Some("broker") => command.is_unchecked,
                _ => false,
            };
            command.is_checking = is_open && command.state == CommandState::Done;
            commands.push(command);
        }
        Ok(commands)
    }

    pub(crate) fn find(tx: &mut Tx, cabinet: i64, id: &str) -> Result<Option<Self>> {
        Ok(Self::select(tx, "m.cabinet = $1 AND m.id = $2", params![cabinet, id])?.pop())
    }
}

from_row!(Command { number, cabinet, id, request: json, author, reason, created_ms, expires_ms, state: word, refusal, cause: json, faults: json, is_unchecked; is_checking });

/// A command to be stored and sent.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Order<'a> {
    pub cabinet: i64,
    /// The hub sends the command only to this epoch. A later epoch may have no record of the command, so it could run
    /// twice.
    pub epoch: Epoch,
    pub id: &'a str,
    pub action: &'a Action,
    pub author: &'a str,
    pub reason: &'a str,
    pub lasts_s: u32,
}

impl Order<'_> {
    /// An id that the cabinet has had before is left as it is.
    pub fn place(self, tx: &mut Tx) -> Result<()> {
        self.store(tx, CommandState::Queued, "DO NOTHING")
    }

    pub fn place_and_find(self, tx: &mut Tx) -> Result<Command> {
        self.place(tx)?;
        Command::find(tx, self.cabinet, self.id)?.ok_or_else(|| Error::unavailable("the command was not stored"))
    }

    /// Stores it without sending it. The cabinet is sent a cancel, and its ledger then proves whether it ever acted.
    pub fn place_cancelling(self, tx: &mut Tx, cause: &Message) -> Result<()> {
        self.store(tx, CommandState::Cancelling, "DO NOTHING")?;
        let sql = "UPDATE commands SET refusal = $3, cause = $4
            WHERE cabinet = $1 AND id = $2 AND state = 'cancelling'";
        tx.queue(sql, params![self.cabinet, self.id, cause.to_string(), Json(cause)])
    }

    fn store(self, tx: &mut Tx, state: CommandState, on_conflict: &str) -> Result<()> {
        let Self { cabinet, epoch, id, action, author, reason, lasts_s } = self;
        let plays = if let Action::Credit { plays } = action { (*plays).min(u32::MAX.into()) } else { 0 };
        let expires_ms = tx.now + i64::from(lasts_s) * 1000;
        let is_unchecked = matches!(action, Action::Broker { .. });
        let sql = format!(
            "INSERT INTO commands (cabinet, id, action, plays, author, reason, created_ms, expires_ms, epoch, state, is_unchecked)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11) ON CONFLICT (cabinet, id) {on_conflict}"
        );
        tx.queue(
            &sql,
            params![
                cabinet,
                id,
                Json(action),
                plays,
                author,
                reason,
                tx.now,
                expires_ms,
                epoch,
                Word(state),
                is_unchecked
            ],
        )
    }
}

/// Stores a command that a person has asked for, under a new id.
pub(crate) fn send(
    tx: &mut Tx,
    by: &Actor,
    to: &CabinetRecord,
    action: &Action,
    reason: &str,
    lasts_s: u32,
) -> Result<Command> {
    let id = Hex(text::random::<12>()?).to_string();
    let (cabinet, epoch) = (to.number, address(tx, to, action)?);
    Order { cabinet, epoch, id: &id, action, author: &by.name, reason, lasts_s }.place_and_find(tx)
}

/// The epoch to send a new command to, or why there is none.
pub(crate) fn address(tx: &mut Tx, cabinet: &CabinetRecord, action: &Action) -> Result<Epoch> {
    let id = &cabinet.id;
    if cabinet.mode == CabinetMode::HandRead {
        return Err(Error::conflict(message!("hub-id-is-read-by-hand", id)));
    }
    let epoch = cabinet.epoch.ok_or_else(|| Error::conflict(message!("hub-id-has-never-connected", id)))?;
    if cabinet.mode == CabinetMode::Monitor && !Mode::Monitor.takes_command(action.name()) {
        return Err(Error::conflict(message!("hub-board-cannot-be-told", id)));
    }
    if !capabilities::of(tx, cabinet.number)?.commands.contains(action.name()) {
        return Err(Error::conflict(
            message!("hub-version-id-runs-does", id)
                .for_programs(format!("the version that {id} runs has no command {}; upgrade it", action.name())),
        ));
    }
    let is_money = matches!(action, Action::Credit { .. } | Action::Pay { .. } | Action::Restore { .. });
    if is_money && findings::is_cloned(tx, cabinet.number)? {
        return Err(Error::conflict(message!("hub-two-cabinets-have-id", id)));
    }
    let sql = "SELECT COUNT(*) FROM commands WHERE cabinet = $1 AND state IN ('queued', 'cancelling')";
    if tx.one::<u64>(sql, params![cabinet.number])? >= MAX_OPEN {
        return Err(Error::conflict(message!("hub-most-commands-waiting-for", most = MAX_OPEN, id)));
    }
    Ok(epoch)
}

pub(crate) fn hold_all(tx: &mut Tx, cabinet: i64, cause: &Message) -> Result<()> {
    let sql = "UPDATE commands SET state = 'held', refusal = $2, cause = $3
        WHERE cabinet = $1 AND state IN ('queued', 'cancelling')";
    tx.queue(sql, params![cabinet, cause.to_string(), Json(cause)])
}
