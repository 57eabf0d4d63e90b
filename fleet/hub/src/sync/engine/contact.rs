//! What one connection to the broker has told the hub of one cabinet.

use clawfleet_protocol::bytes::Hex;
use clawfleet_protocol::message::LedgerSpan;
use clawfleet_protocol::signature::PublicKey;

/// It is a little longer than the pause between two messages of telemetry from an idle cabinet.
const ASSUMED_FOR_MS: i64 = 20 * 60 * 1000;
const FIRST_PAUSE_MS: i64 = 5000;
const LONGEST_PAUSE_MS: i64 = 60 * 60 * 1000;

#[derive(Clone, Debug, Default)]
pub struct Contact {
    /// `None` while the cabinet is offline.
    pub link: Option<Hex<8>>,
    /// The cabinet is sending although its status is missing or says offline. `link` is then the last one known.
    pub is_assumed: bool,
    /// When it last sent anything but a status.
    pub live_ms: i64,
    pub was_online: bool,
    pub trusted: Vec<PublicKey>,
    /// The entries that it had when it sent its status.
    pub ledger: Option<LedgerSpan>,
    /// Telemetry has arrived since that status.
    pub has_telemetry: bool,
    pub has_status: bool,
    /// The last connection that the hub knows to have ended. The broker may send its will whenever the hub asks.
    pub ended_link: Option<Hex<8>>,
    pub has_report: bool,
    /// Batches in a row that could not be placed.
    pub asks: u32,
    /// When to ask the broker for a missing status or report, and the pause before that.
    next_ask: (i64, i64),
}

impl Contact {
    /// A message can overtake a will in the broker, so a cabinet that is only assumed to be online must keep sending.
    pub fn is_online(&self, now: i64) -> bool {
        self.link.is_some() && (!self.is_assumed || now - self.live_ms < ASSUMED_FOR_MS)
    }

    /// Whether it is time to ask for a retained message that the broker may have dropped. The pause doubles each time.
    pub fn asks_now(&mut self, now: i64) -> bool {
        let (due_ms, pause_ms) = self.next_ask;
        if (self.has_status && self.has_report) || now < due_ms {
            return false;
        }
        let pause_ms = (pause_ms * 2).clamp(FIRST_PAUSE_MS, LONGEST_PAUSE_MS);
        self.next_ask = (now + pause_ms, pause_ms);
        true
    }
}
