//! The signed messages that a transaction sends once it has committed.

use clawfleet_protocol::bytes::Hex;
use clawfleet_protocol::signature::PublicKey;
use clawfleet_protocol::topic::{Channel, Name};
use serde::Serialize;

use super::key_ring::KeyRing;
use crate::Result;
use crate::store::db::Tx;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outgoing {
    Publish {
        cabinet: Name,
        channel: Channel,
        payload: String,
    },
    /// Have the broker repeat this cabinet's retained status and report.
    AskAgain(Name),
}

/// Collects what a transaction wants sent.
#[derive(Debug)]
pub(crate) struct Outbox<'a> {
    fleet: &'a Name,
    ring: KeyRing,
    pub(crate) outgoing: Vec<Outgoing>,
}

impl<'a> Outbox<'a> {
    pub(crate) fn new(tx: &mut Tx, fleet: &'a Name) -> Result<Self> {
        Ok(Self { fleet, ring: KeyRing::load(tx)?, outgoing: Vec::new() })
    }

    pub fn sign(
        &mut self,
        cabinet: &Name,
        channel: Channel,
        trusted: &[PublicKey],
        link: Option<Hex<8>>,
        message: &impl Serialize,
    ) -> Result<()> {
        let payload = self.ring.for_cabinet(trusted).sign(&channel.topic(self.fleet, cabinet), link, message)?;
        self.outgoing.push(Outgoing::Publish { cabinet: cabinet.clone(), channel, payload });
        Ok(())
    }

    pub(crate) fn ring(&self) -> &KeyRing {
        &self.ring
    }

    pub(crate) fn ask_again(&mut self, cabinet: &Name) {
        self.outgoing.push(Outgoing::AskAgain(cabinet.clone()));
    }
}
