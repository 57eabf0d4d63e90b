//! Taking one cabinet's messages into the database.

use crate::control::settings::refusal;
use crate::registry::cabinets::CabinetMode;
use std::collections::HashMap;

use clawfleet_language::{Message, message};
use clawfleet_protocol::bytes::Hex;
use clawfleet_protocol::entry::Epoch;
use clawfleet_protocol::message::Presence;
use clawfleet_protocol::signature::PublicKey;
use clawfleet_protocol::text::clip;
use clawfleet_protocol::topic::{Channel, Name};

use super::contact::Contact;
use super::parse::{Condition, ParsedMessages, Report};
use crate::control::chunks;
use crate::control::commands::delivery;
use crate::control::keys;
use crate::control::outbox::Outbox;
use crate::control::rollout::evidence::Trials;
use crate::registry::cabinets::is_fault;
use crate::registry::chain::EntryChain;
use crate::registry::findings::{self, FindingKind};
use crate::registry::rename;
use crate::registry::sums::Sums;
use crate::store::db::{Json, Tx, from_row};
use crate::sync::ingest::copies::Starts;
use crate::sync::ingest::{self, Ledger, Rollup, Troubles};
use crate::{Result, params, text};

/// More epochs than this are forgotten, so that a cabinet cannot fill the table.
const MAX_PAST_EPOCHS: u64 = 4096;
const MAX_TROUBLES: usize = 64;

/// A cabinet's row, locked until the transaction ends.
#[derive(Debug)]
pub struct LockedCabinet {
    pub number: i64,
    pub id: Name,
    pub revoked: bool,
    online: bool,
    link: Option<Hex<8>>,
    epoch: Option<Epoch>,
    /// As JSON, as is `sums`. Most visits need neither parsed.
    trusted_keys: String,
    sums: String,
    desired_version: u64,
    reported_version: u64,
    /// Their digest.
    capabilities: String,
    mode: CabinetMode,
    /// As JSON.
    troubles: String,
}

from_row!(LockedCabinet {
    number,
    id,
    revoked,
    online,
    link,
    epoch,
    trusted_keys,
    sums,
    desired_version,
    reported_version,
    capabilities,
    mode: word,
    troubles
});

impl LockedCabinet {
    /// In one order on every hub, so that two cannot deadlock.
    pub fn lock(tx: &mut Tx, ids: Vec<String>) -> Result<Vec<Self>> {
        tx.all(
            "SELECT number, id, revoked, online, link, epoch, trusted_keys, sums, desired_version, reported_version,
                capabilities, mode, troubles
             FROM cabinets WHERE id IN LIST($1) ORDER BY number FOR UPDATE",
            params![ids],
        )
    }
}

pub struct CabinetUpdate<'a, 'b> {
    pub stored: LockedCabinet,
    pub chains: Vec<EntryChain>,
    pub books: &'a HashMap<i64, String>,
    pub starts: &'a mut Starts,
    pub contact: &'a mut Contact,
    pub outbox: &'a mut Outbox<'b>,
    pub rollup: &'a mut Rollup,
    pub trials: &'a Trials,
    /// A hub that does not lead takes only batches. It reads statuses to know what link to sign for.
    pub is_leading: bool,
}

impl CabinetUpdate<'_, '_> {
    pub fn take(mut self, tx: &mut Tx, parsed: &ParsedMessages) -> Result<()> {
        let number = self.stored.number;
        for (channel, problem) in
            parsed.problems.iter().filter(|(channel, _)| self.is_leading || *channel == Channel::Ledger)
        {
            let detail = message!(
                "hub-message-on-channel-was",
                channel = channel.path(),
                problem = Message::untranslated(text::detail(problem))
            );
            findings::note(tx, number, FindingKind::BadMessage, channel.path(), &detail)?;
        }
        if let Some((report, text)) = &parsed.report {
            self.take_report(tx, report, text)?;
        }
        if let Some((presence, retained)) = &parsed.presence {
            self.take_presence(tx, presence, *retained, parsed)?;
        }
        if parsed.is_live {
            self.contact.live_ms = tx.now;
        }
        if parsed.is_live && self.contact.link.is_none() {
            self.outbox.ask_again(&self.stored.id);
            self.assume_online(tx)?;
        }
        if let Some((condition, text)) = &parsed.condition {
            self.take_condition(tx, condition, text)?;
        }
        parsed.results.iter().try_for_each(|result| delivery::take_result(tx, number, result))?;
        if let Some(batch) = &parsed.batch {
            let mut sums: Sums = serde_json::from_str(&self.stored.sums)?;
            let (chains, oldest) = (std::mem::take(&mut self.chains), self.contact.ledger.map(|span| span.oldest));
            let mut troubles = None;
            let ack = Ledger {
                cabinet: number,
                chains,
                books: self.books,
                starts: self.starts,
                sums: &mut sums,
                rollup: self.rollup,
                trials: self.trials,
                troubles: &mut troubles,
                oldest,
                asks: &mut self.contact.asks,
            }
            .take(tx, batch)?;
            tx.queue(
                "UPDATE cabinets SET sums = $2, heard_ms = $3 WHERE number = $1",
                params![number, Json(sums), tx.now],
            )?;
            if let Some((troubles, ack)) = troubles.zip(ack) {
                self.take_troubles(tx, ack.epoch, &troubles)?;
            }
            ack.map_or(Ok(()), |ack| self.answer(Channel::LedgerAck, &ack))?;
        }
        if let Some(chunk) = parsed.want.map(|want| chunks::answer(tx, want)).transpose()?.flatten() {
            self.answer(Channel::PluginChunk, &chunk)?;
        }
        Ok(())
    }

    /// A cabinet that is sending is online, whatever its retained status says. If its last known link is out of date,
    /// it refuses the hub's answers and sends its status again.
    fn assume_online(&mut self, tx: &mut Tx) -> Result<()> {
        let Some(link) = self.stored.link else { return Ok(()) };
        (self.contact.link, self.contact.is_assumed, self.contact.was_online) = (Some(link), true, true);
        self.contact.trusted = serde_json::from_str(&self.stored.trusted_keys)?;
        let sql = "UPDATE cabinets SET online = 1, since_ms = $2 WHERE number = $1 AND online = 0";
        if self.is_leading { tx.queue(sql, params![self.stored.number, tx.now]) } else { Ok(()) }
    }

    /// Shows the faults, the alerts and the mode that new entries of `epoch` leave the cabinet with.
    fn take_troubles(&self, tx: &mut Tx, epoch: Epoch, troubles: &Troubles) -> Result<()> {
        let announced = self.contact.ledger;
        if announced.is_some_and(|span| span.epoch != epoch) {
            return Ok(());
        }
        let telemetry_seq = self.contact.has_telemetry.then(|| announced.map_or(0, |span| span.newest));
        let shown: Vec<String> = serde_json::from_str(&self.stored.troubles)?;
        // The faults in the middle of a backlog may have ended long ago, and its last batch knows all that are open.
        // A change of mode is known only to the batch that has the entry, so it is applied from any batch.
        let is_backlog = announced.is_some_and(|span| troubles.seq < span.newest);
        let open = if is_backlog { shown.clone() } else { bounded_names(troubles.apply(&shown, telemetry_seq).iter()) };
        let is_in_service = troubles.is_in_service(telemetry_seq);
        if open == shown && is_in_service.is_none() {
            return Ok(());
        }
        tx.queue(
            "UPDATE cabinets SET troubles = $2, state = CASE
                WHEN COALESCE($4, CASE WHEN state = 'service' THEN 1 END) = 1 THEN 'service' WHEN $3 = 1 THEN 'fault'
                WHEN state IN ('fault', 'service') OR (state = 'stopped' AND $4 = 0) THEN 'idle'
                ELSE state END WHERE number = $1",
            params![self.stored.number, Json(&open), open.iter().any(|name| is_fault(name)), is_in_service],
        )
    }

    /// Without a link there is nothing to sign for. The cabinet asks again.
    fn answer(&mut self, channel: Channel, message: &impl serde::Serialize) -> Result<()> {
        let Contact { link, trusted, .. } = &*self.contact;
        link.map_or(Ok(()), |link| self.outbox.sign(&self.stored.id, channel, trusted, Some(link), message))
    }

    fn take_presence(
        &mut self,
        tx: &mut Tx,
        presence: &Presence,
        retained: bool,
        parsed: &ParsedMessages,
    ) -> Result<()> {
        let (number, epoch) = (self.stored.number, presence.ledger.map(|span| span.epoch));
        let Contact { link, is_assumed, has_status, ended_link, .. } = *self.contact;
        self.contact.has_status = true;
        if !presence.online {
            self.contact.ended_link = Some(presence.link);
            let is_out_of_date = if retained {
                // Either the hub already knows that this connection has ended, or a message from the cabinet arrived
                // before its first status. If the will is newer than that message, the hub shows the cabinet as online
                // for 20 minutes at most.
                ended_link == Some(presence.link) || (is_assumed && !has_status)
            } else {
                // A newer connection has replaced the will's connection.
                !is_assumed && link.is_some_and(|link| link != presence.link)
            };
            if is_out_of_date {
                return Ok(());
            }
            self.contact.is_assumed = false;
            self.contact.link = None;
            let sql = "UPDATE cabinets SET online = 0, since_ms = $2 WHERE number = $1 AND online = 1";
            return if self.is_leading { tx.queue(sql, params![number, tx.now]) } else { Ok(()) };
        }
        if self.is_leading && !self.follow_epoch(tx, epoch, retained)? {
            return Ok(());
        }
        // The previous connection has ended if this one replaces it. The connection that sent this status has not.
        self.contact.ended_link = [link, ended_link].into_iter().flatten().find(|earlier| *earlier != presence.link);
        let is_new = self.contact.link != Some(presence.link) || self.contact.is_assumed;
        self.contact.has_telemetry &= !is_new && self.contact.ledger == presence.ledger;
        (self.contact.is_assumed, self.contact.was_online) = (false, true);
        let has_new_keys = serde_json::to_string(&presence.keys)? != self.stored.trusted_keys;
        self.contact.link = Some(presence.link);
        self.contact.ledger = presence.ledger;
        self.contact.trusted.clone_from(&presence.keys);
        if !self.is_leading {
            return Ok(());
        }
        let is_same_connection = self.stored.online && self.stored.link == Some(presence.link);
        tx.queue(
            "UPDATE cabinets SET online = 1, since_ms = CASE WHEN online = 1 THEN since_ms ELSE $2 END, heard_ms = COALESCE($3, heard_ms),
                link = $4, epoch = COALESCE($5, epoch), software = $6, trusted_keys = $7, program = $8, staff = $9,
                staff_sent = CASE WHEN staff_sent = $9 THEN NULL ELSE staff_sent END WHERE number = $1",
            params![
                number,
                tx.now,
                (!retained || !is_same_connection).then_some(tx.now),
                presence.link,
                epoch,
                text::detail(&clip(&presence.software, 64)),
                Json(&presence.keys), Json(&presence.program), presence.staff
            ],
        )?;
        if parsed.capabilities.digest != self.stored.capabilities || self.stored.mode == CabinetMode::HandRead {
            parsed.capabilities.store(tx, number)?;
        }
        if self.stored.link.is_none() && self.stored.epoch.is_some() {
            rename::close_finding(tx, number)?;
        }
        // The broker may have lost the retained settings, or hold them under a key that is no longer trusted.
        let LockedCabinet { desired_version, reported_version, .. } = self.stored;
        if (is_new && reported_version < desired_version) || (has_new_keys && reported_version <= desired_version) {
            self.publish_again(tx)?;
        }
        if is_new || has_new_keys {
            self.check_trust(tx, &presence.keys, epoch.zip(Some(presence.link)))?;
        }
        // A batch gets an answer of its own, which says more.
        match epoch.filter(|_| (is_new || has_new_keys) && parsed.batch.is_none()) {
            Some(epoch) => self.answer(Channel::LedgerAck, &ingest::position(&self.chains, epoch)),
            None => Ok(()),
        }
    }

    /// Notes a change of epoch. Returns false for an old status that a broker has brought back.
    fn follow_epoch(&self, tx: &mut Tx, epoch: Option<Epoch>, retained: bool) -> Result<bool> {
        let Some((new, old)) = epoch.zip(self.stored.epoch).filter(|(new, old)| new != old) else { return Ok(true) };
        let number = self.stored.number;
        let sql = "SELECT COUNT(*), COUNT(CASE WHEN epoch = $2 THEN 1 END) FROM past_epochs WHERE cabinet = $1";
        let (known, is_past): (u64, bool) = tx.one(sql, params![number, new])?;
        if is_past && retained {
            return Ok(false);
        }
        if is_past {
            let detail = message!("hub-epochs-old-and-new", old, new);
            findings::note(tx, number, FindingKind::Clone, "", &detail)?;
        }
        if known < MAX_PAST_EPOCHS {
            tx.queue(
                "INSERT INTO past_epochs (cabinet, epoch) VALUES ($1, $2) ON CONFLICT DO NOTHING",
                params![number, old],
            )?;
        }
        Ok(true)
    }

    fn check_trust(&self, tx: &mut Tx, keys: &[PublicKey], connection: Option<(Epoch, Hex<8>)>) -> Result<()> {
        let (number, ring) = (self.stored.number, self.outbox.ring());
        // A cabinet with no keys leaves trust to the broker.
        if !keys.is_empty() && ring.among(keys).is_none() {
            let detail = message!("hub-trusts-none-hubs-keys");
            return findings::note(tx, number, FindingKind::Untrusted, "", &detail);
        }
        findings::close(tx, number, FindingKind::Untrusted, "")?;
        connection.map_or(Ok(()), |(epoch, link)| keys::offer_newest(ring, tx, number, epoch, link, keys))
    }

    fn publish_again(&self, tx: &mut Tx) -> Result<()> {
        tx.queue("UPDATE desired SET sent_ms = NULL WHERE cabinet = $1", params![self.stored.number])
    }

    fn take_report(&mut self, tx: &mut Tx, report: &Report, message: &str) -> Result<()> {
        let (number, Report { version, hash, settings, drift, rejected, is_unwinnable, .. }) =
            (self.stored.number, report);
        self.contact.has_report = true;
        tx.queue(
            "UPDATE cabinets SET reported_version = $2, rejected_version = $3, rejection = $4, settings_hash = $5,
                drift = $6, currency = $7, price = $8, policy = $9, unwinnable = $10 WHERE number = $1",
            params![
                number,
                version,
                rejected.as_ref().and_then(|rejected| rejected.version),
                rejected.as_ref().map(|rejected| text::detail(&rejected.reason)).unwrap_or_default(),
                hash,
                Json(drift),
                settings.pricing.currency,
                settings.pricing.price,
                text::detail(&clip(&settings.payout.policy, 64)),
                *is_unwinnable
            ],
        )?;
        let sql =
            "INSERT INTO reported (cabinet, message) VALUES ($1, $2) ON CONFLICT (cabinet) DO UPDATE SET message = $2";
        tx.queue(sql, params![number, message])?;
        if let Some(rejection) = rejected {
            refusal::record(tx, number, rejection, settings.pricing.currency.unwrap_or_default())?;
        }
        // A new SD card starts again from nothing.
        let has_fallen = *version < self.stored.reported_version.min(self.stored.desired_version);
        self.stored.reported_version = *version;
        if has_fallen { self.publish_again(tx) } else { Ok(()) }
    }

    fn take_condition(
        &mut self,
        tx: &mut Tx,
        Condition { state, faults, alerts, health }: &Condition,
        message: &str,
    ) -> Result<()> {
        self.stored.troubles = serde_json::to_string(&bounded_names(faults.iter().chain(alerts)))?;
        self.contact.has_telemetry = true;
        let [temperature, disk, signal] =
            ["temperature_c", "disk_free_mib", "signal_percent"].map(|name| health[name].as_i64());
        let (number, under_voltage) = (self.stored.number, health["under_voltage"].as_bool());
        tx.queue(
            "UPDATE cabinets SET state = $2, troubles = $3, heard_ms = $4,
                temperature_c = $5, under_voltage = $6, disk_free_mib = $7, signal_percent = $8 WHERE number = $1",
            params![
                number,
                bounded_name(state),
                self.stored.troubles,
                tx.now,
                temperature,
                under_voltage,
                disk,
                signal
            ],
        )?;
        tx.queue(
            "INSERT INTO telemetry (cabinet, message, time_ms) VALUES ($1, $2, $3)
             ON CONFLICT (cabinet) DO UPDATE SET message = $2, time_ms = $3",
            params![self.stored.number, message, tx.now],
        )
    }
}

fn bounded_name(name: &str) -> String {
    text::detail(&clip(name, 64))
}

fn bounded_names<'a>(names: impl Iterator<Item = &'a String>) -> Vec<String> {
    names.take(MAX_TROUBLES).map(|name| bounded_name(name)).collect()
}
