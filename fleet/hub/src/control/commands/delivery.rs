//! Sends commands until something proves how each ended.

use clawfleet_language::{Message, message, terms};
use clawfleet_protocol::bytes::Hex;
use clawfleet_protocol::entry::Epoch;
use clawfleet_protocol::event::Event;
use clawfleet_protocol::message::{Action, Command, CommandResult, MAX_FLIGHT_BYTES, MAX_LOG_BYTES, MAX_TEXT_CHARS};
use clawfleet_protocol::money::Currency;
use clawfleet_protocol::refusal::{Refusal, RefusalCode};
use clawfleet_protocol::signature::PublicKey;
use clawfleet_protocol::text::clip;
use clawfleet_protocol::topic::{Channel, Name};

use super::{CommandState, Order};
use crate::accounting::payments;
use crate::control::outbox::Outbox;
use crate::registry::staff::Staff;
use crate::store::db::{Json, Tx, from_row};
use crate::{Result, params, text};

const FIRST_RESEND_MS: i64 = 2000;
const LAST_RESEND_MS: i64 = 5 * 60 * 1000;
/// About a day of being online without an answer that proves anything.
const MAX_TRIES: u32 = 300;
const MAX_AT_ONCE: u32 = 1000;

/// A command that is due to be sent, and the cabinet that it goes to.
struct DueCommand {
    number: i64,
    state: CommandState,
    tries: u32,
    cabinet: Name,
    site: Option<i64>,
    link: Hex<8>,
    trusted_keys: Vec<PublicKey>,
    id: String,
    epoch: Epoch,
    author: String,
    reason: String,
    action: Action,
}

from_row!(DueCommand {
    number,
    state: word,
    tries,
    cabinet,
    site,
    link,
    trusted_keys: json,
    id,
    epoch,
    author,
    reason,
    action: json
});

/// Moves commands on as time and epochs pass, and posts those that are due.
pub fn send_due(tx: &mut Tx, outbox: &mut Outbox) -> Result<()> {
    let unsettled = message!("hub-cabinet-never-settled");
    let reset = message!("hub-cabinet-began-new-epoch");
    tx.queue(
        "UPDATE commands SET state = 'held', refusal = CASE WHEN tries > $1 THEN $2 ELSE $3 END,
            cause = CASE WHEN tries > $1 THEN $4 ELSE $5 END
         WHERE state IN ('queued', 'cancelling')
            AND (tries > $1 OR epoch <> (SELECT c.epoch FROM cabinets c WHERE c.number = commands.cabinet))",
        params![MAX_TRIES, unsettled.to_string(), reset.to_string(), Json(unsettled), Json(reset)],
    )?;
    tx.queue(
        "UPDATE commands SET state = 'cancelling', tries = 0, due_ms = 0
         WHERE state IN ('queued', 'cancelling') AND state = 'queued' AND expires_ms <= $1",
        params![tx.now],
    )?;
    let due: Vec<DueCommand> = tx.all(
        "SELECT m.number, m.state, m.tries, c.id AS cabinet, c.site, c.link, c.trusted_keys, m.id, m.epoch, m.author,
            m.reason, m.action
         FROM commands m JOIN cabinets c ON c.number = m.cabinet
         WHERE m.state IN ('queued', 'cancelling') AND c.online = 1 AND (m.due_ms <= $1 OR m.link <> c.link)
         ORDER BY m.number LIMIT $2",
        params![tx.now, MAX_AT_ONCE],
    )?;
    for DueCommand { number, state, tries, cabinet, site, link, trusted_keys, id, epoch, author, reason, action } in due
    {
        let action = match action {
            _ if state == CommandState::Cancelling => Action::Cancel,
            // The stored command has no hashes, because everybody may read it.
            Action::Staff { digest, .. } => {
                let Some(table) =
                    Staff::load(tx)?.map(|staff| staff.table(site)).filter(|table| table.digest() == digest)
                else {
                    tx.queue(
                        "UPDATE commands SET state = 'cancelling', tries = 0, due_ms = 0 WHERE number = $1",
                        params![number],
                    )?;
                    continue;
                };
                Action::Staff { digest, table: Some(Box::new(table)) }
            }
            action => action,
        };
        let command = Command { id, epoch: Some(epoch), author, reason, action };
        outbox.sign(&cabinet, Channel::Command, &trusted_keys, Some(link), &command)?;
        let due_ms = tx.now + (FIRST_RESEND_MS << tries.min(10)).min(LAST_RESEND_MS);
        let sql = "UPDATE commands SET link = $2, tries = tries + 1, due_ms = $3 WHERE number = $1";
        tx.queue(sql, params![number, link, due_ms])?;
    }
    Ok(())
}

/// A result is a quick answer. It can settle a command as done, since it is sent after the entry is durable; but a
/// refusal proves nothing while another copy may be on its way, so a cancel follows it.
pub fn take_result(tx: &mut Tx, cabinet: i64, result: &CommandResult) -> Result<()> {
    let Some(id) = &result.id else { return Ok(()) };
    if result.cancel || result.refusal_code() == Some(RefusalCode::StaleLink) {
        return Ok(());
    }
    if result.ok {
        if let Some(log) = &result.log {
            let sql = "INSERT INTO logs (cabinet, text, time_ms) VALUES ($1, $2, $3) ON CONFLICT (cabinet) DO UPDATE SET text = $2, time_ms = $3";
            tx.queue(sql, params![cabinet, text::lines(log, MAX_LOG_BYTES), tx.now])?;
        }
        let flight = result.flight.as_deref().map(|flight| text::lines(flight, MAX_FLIGHT_BYTES));
        return tx.queue(
            "UPDATE commands SET state = 'done', refusal = '', cause = 'null',
                flight = CASE WHEN action = '{\"action\":\"flight\"}' THEN COALESCE(flight, $3) END
             WHERE cabinet = $1 AND id = $2 AND state IN ('queued', 'cancelling', 'held', 'done')",
            params![cabinet, id, flight],
        );
    }
    let refusal = Refusal::new(result.refusal_code().unwrap_or(RefusalCode::Refused), text::detail(&result.reason));
    tx.queue(
        "UPDATE commands SET state = 'cancelling', refusal = $3, cause = $4, tries = 0, due_ms = 0
         WHERE cabinet = $1 AND id = $2 AND state = 'queued'",
        params![cabinet, id, refusal.reason, Json(terms::refusal(&refusal, Currency::default()))],
    )
}

/// The ledger has the last word. It also brings back commands that a restored hub has forgotten, so that their ids
/// are not used again.
pub fn take_entry(tx: &mut Tx, cabinet: i64, epoch: Epoch, event: &Event) -> Result<()> {
    let (id, action, author, reason) = match event {
        Event::Cancelled { id, author } => (id, Action::Cancel, author, ""),
        Event::Credit { id, plays, author, reason } => (id, Action::Credit { plays: *plays }, author, reason.as_str()),
        Event::Command { id, action, author, reason } => (id, action.clone(), author, reason.as_str()),
        Event::Prize { command: Some(command), author, .. } => {
            (&command.id, Action::BookPrize, author, command.reason.as_str())
        }
        Event::Restore { id: Some(id), author, reason, inheritance } => {
            (id, Action::Restore { inheritance: inheritance.clone() }, author, reason.as_str())
        }
        Event::Money { payment: Some(payment), amount, currency, .. } => {
            payments::note_entry(tx, cabinet, &payment.id, *amount, *currency)?;
            (
                &payment.id,
                Action::Pay { amount: *amount, currency: *currency },
                &payment.author,
                payment.reason.as_str(),
            )
        }
        Event::Broker { id, problem, .. } => return settle_broker(tx, cabinet, id, problem.as_deref()),
        _ => return Ok(()),
    };
    let author = text::detail(author.strip_prefix("fleet: ").unwrap_or(author));
    let (id, reason) = (clip(id, MAX_TEXT_CHARS), text::detail(reason));
    let order = Order { cabinet, epoch, id: &id, action: &action, author: &author, reason: &reason, lasts_s: 0 };
    if action != Action::Cancel {
        return order.store(tx, CommandState::Done, "DO UPDATE SET state = 'done', refusal = '', cause = 'null'");
    }
    // Only the epoch that it was sent to can know that it never acted.
    let proved = "DO UPDATE SET state = CASE WHEN commands.state = 'held' OR commands.refusal = '' THEN 'cancelled'
        ELSE 'refused' END WHERE commands.state IN ('queued', 'cancelling', 'held') AND commands.epoch = excluded.epoch";
    order.store(tx, CommandState::Cancelled, proved)
}

/// A `broker` command is unchecked until the cabinet has tried the address. If it went back, the command is refused.
fn settle_broker(tx: &mut Tx, cabinet: i64, id: &str, problem: Option<&str>) -> Result<()> {
    let id = clip(id, MAX_TEXT_CHARS);
    tx.queue("UPDATE commands SET is_unchecked = 0 WHERE cabinet = $1 AND id = $2", params![cabinet, id])?;
    let Some(problem) = problem else { return Ok(()) };
    let cause = message!("hub-broker-undone", problem = Message::untranslated(text::detail(problem)));
    let sql = "UPDATE commands SET state = 'refused', refusal = $3, cause = $4 WHERE cabinet = $1 AND id = $2";
    tx.queue(sql, params![cabinet, id, cause.to_string(), Json(cause)])
}
