//! What the leading hub does as time passes. Each duty looks at how things stand, so none is lost to a restart.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use clawfleet_protocol::message::Desired;
use clawfleet_protocol::signature::PublicKey;
use clawfleet_protocol::topic::{Channel, Name};

use crate::control::outbox::Outbox;
use crate::control::settings::{Config, desired};
use crate::store::db::{Tx, from_row};
use crate::{Actor, Result, params};

/// Documents published in one turn, so that received messages are stored between them.
const MAX_AT_ONCE: u32 = 1000;
const RESEND_AFTER_MS: i64 = 2 * 60 * 1000;
/// Far longer than a cabinet's heartbeat. Only a broker that lost a last will leaves it to this.
const SILENT_AFTER_MS: i64 = 3 * 60 * 60 * 1000;
const KEEP_MS: i64 = 90 * 24 * 60 * 60 * 1000;

/// Settings that have not been published yet, and the cabinet that they are for.
struct Unsent {
    number: i64,
    id: Name,
    revoked: bool,
    desired_version: u64,
    trusted_keys: String,
    config: String,
    author: String,
}

from_row!(Unsent { number, id, revoked, desired_version, trusted_keys, config, author });

/// Publishes settings that wait to be. Returns whether more do.
pub fn publish_settings(tx: &mut Tx, outbox: &mut Outbox) -> Result<bool> {
    let sql = "SELECT cabinet FROM desired WHERE sent_ms IS NULL AND config IS NULL LIMIT $1";
    let newcomers: Vec<i64> = tx.all(sql, params![MAX_AT_ONCE])?;
    if !newcomers.is_empty() {
        desired::refresh(tx, &newcomers, Actor::HUB)?;
        tx.queue("UPDATE desired SET config = '{}' WHERE config IS NULL AND cabinet IN LIST($1)", params![newcomers])?;
    }
    let unsent: Vec<Unsent> = tx.all(
        "SELECT c.number, c.id, c.revoked, c.desired_version, c.trusted_keys, d.config, d.author
         FROM desired d JOIN cabinets c ON c.number = d.cabinet WHERE d.sent_ms IS NULL AND d.config IS NOT NULL LIMIT $1",
        params![MAX_AT_ONCE],
    )?;
    // Most cabinets share a document and their keys, and reading a key costs as much as signing with it.
    let mut documents: HashMap<(&str, u64, &str), Desired> = HashMap::new();
    let mut keys: HashMap<&str, Vec<PublicKey>> = HashMap::new();
    for Unsent { id, revoked, desired_version: version, trusted_keys: trusted, config, author, .. } in &unsent {
        if *revoked || *version == 0 {
            continue;
        }
        let document = match documents.entry((config, *version, author)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(serde_json::from_str::<Config>(config)?.document(*version, author)?),
        };
        let trusted = match keys.entry(trusted) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(serde_json::from_str(trusted)?),
        };
        outbox.sign(id, Channel::SettingsDesired, trusted, None, document)?;
    }
    if !unsent.is_empty() {
        let cabinets: Vec<_> = unsent.iter().map(|it| it.number).collect();
        tx.queue("UPDATE desired SET sent_ms = $2 WHERE cabinet IN LIST($1)", params![cabinets, tx.now])?;
    }
    Ok(unsent.len().max(newcomers.len()) >= MAX_AT_ONCE as usize)
}

/// A cabinet is online and has neither taken its settings nor refused them, so a message may have been lost either way.
pub fn resend_overdue(tx: &mut Tx, outbox: &mut Outbox) -> Result<()> {
    let late: Vec<(i64, Name)> = tx.all(
        "SELECT c.number, c.id FROM cabinets c JOIN desired d ON d.cabinet = c.number
         WHERE c.online = 1 AND c.reported_version < c.desired_version
           AND COALESCE(c.rejected_version, -1) <> c.desired_version AND d.sent_ms < $1 ORDER BY d.sent_ms LIMIT $2",
        params![tx.now - RESEND_AFTER_MS, MAX_AT_ONCE],
    )?;
    late.iter().for_each(|(_, id)| outbox.ask_again(id));
    let cabinets: Vec<_> = late.into_iter().map(|(number, _)| number).collect();
    tx.queue("UPDATE desired SET sent_ms = NULL WHERE cabinet IN LIST($1)", params![cabinets])
}

/// Takes offline the cabinets that this connection to the broker has no word of, and those that have long been silent.
/// Returns them, each with whether it was silent.
pub fn mark_offline(
    tx: &mut Tx,
    listening_since_ms: i64,
    is_linked: impl Fn(&Name) -> bool,
) -> Result<Vec<(Name, bool)>> {
    let mut gone: Vec<(i64, Name, bool)> = tx.all(
        "SELECT number, id, CASE WHEN heard_ms < $1 AND $2 < $1 THEN 1 ELSE 0 END FROM cabinets WHERE online = 1",
        params![tx.now - SILENT_AFTER_MS, listening_since_ms],
    )?;
    gone.retain(|(_, id, is_silent)| *is_silent || !is_linked(id));
    let cabinets: Vec<_> = gone.iter().map(|(number, ..)| *number).collect();
    tx.queue("UPDATE cabinets SET online = 0, since_ms = $2 WHERE number IN LIST($1)", params![cabinets, tx.now])?;
    Ok(gone.into_iter().map(|(_, id, is_silent)| (id, is_silent)).collect())
}

/// Drops what is bulky and of no use after a while. Entries, history and the audit log are kept for good.
pub fn prune(tx: &mut Tx) -> Result<()> {
    let before = tx.now - KEEP_MS;
    tx.queue(
        "DELETE FROM deliveries WHERE change <= (SELECT MAX(number) FROM changes WHERE time_ms < $1)",
        params![before],
    )?;
    tx.queue("DELETE FROM logs WHERE time_ms < $1", params![before])?;
    tx.queue("UPDATE commands SET flight = NULL WHERE flight IS NOT NULL AND created_ms < $1", params![before])
}
