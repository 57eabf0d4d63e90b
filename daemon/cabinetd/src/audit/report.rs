//! What an audit has counted and found.

use std::collections::BTreeMap;
use std::io::{self, Write};

use anyhow::{Result, ensure};
use clawfleet_plugin::text::clip;
use clawfleet_protocol::entry::Entry;
use clawfleet_protocol::event::{Basis, Event, PolicyId, PrizeSource};
use clawfleet_protocol::mode::Mode;
use serde::Serialize;

use super::derive::{Auditor, Finding};

/// All findings are counted, and this many are listed.
const MAX_LISTED: usize = 100;

#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub(super) first_seq: u64,
    last_seq: u64,
    games: u64,
    /// By where their grip came from.
    grips: BTreeMap<&'static str, u64>,
    /// Games of a monitored cabinet. Its own board decides their grip, so no audit covers that.
    monitored: u64,
    policies: Vec<PolicyGames>,
    booked_prizes: u64,
    /// Times that somebody set the credit, the guarantee or the policy's state.
    resets_and_restores: u64,
    /// Entries that only a newer version can read.
    unknown_entries: u64,
    /// Entries that differ, and the games and booked prizes that they belong to.
    differences: u64,
    differing: u64,
    not_derived: u64,
    /// Places where the ledger is damaged, or has lost entries.
    flaws: u64,
    findings: Vec<Listed>,
    #[serde(skip)]
    has_game_differed: bool,
}

#[derive(Debug, Serialize)]
struct PolicyGames {
    #[serde(flatten)]
    id: PolicyId,
    games: u64,
}

#[derive(Debug, Serialize)]
struct Listed {
    /// For a flaw, the last entry before it.
    seq: u64,
    detail: String,
}

impl Report {
    /// Derives one entry again, and counts it.
    pub(super) fn take(&mut self, auditor: &mut Auditor, entry: &Entry) {
        self.last_seq = entry.seq();
        match entry.event() {
            Ok(event) => {
                self.monitored +=
                    u64::from(matches!(event, Event::Start(_)) && auditor.books.in_force.mode == Mode::Monitor);
                self.note(&event, auditor.take(&event));
            }
            // If it bears on a game, that game's own entries then differ.
            Err(_) => self.unknown_entries += 1,
        }
    }

    /// Fails unless every game was derived, none differs, and no entry is missing.
    pub fn verdict(&self) -> Result<()> {
        let Self { differences, not_derived, flaws, .. } = *self;
        ensure!(
            differences + not_derived + flaws == 0,
            "the audit failed (differences: {differences}; not derived: {not_derived}; flaws in the ledger: {flaws})"
        );
        Ok(())
    }

    fn note(&mut self, event: &Event, verdict: Result<(), Finding>) {
        match event {
            Event::Start(start) => {
                self.games += 1;
                self.has_game_differed = false;
                *self.grips.entry(basis_name(start.basis)).or_default() += 1;
                start.policy.iter().for_each(|id| self.count_game_of(id));
            }
            Event::Prize { source: PrizeSource::Booked, .. } => self.booked_prizes += 1,
            Event::GuaranteeReset { .. } | Event::WriteOff { .. } | Event::Restore { .. } => {
                self.resets_and_restores += 1
            }
            Event::Gap { reason, .. } => self.flaw(&format!("entries were lost: {reason}")),
            _ => {}
        }
        match verdict {
            Ok(()) => {}
            Err(Finding::Differs(how)) => {
                self.differences += 1;
                let is_already_counted = matches!(event, Event::End(_)) && self.has_game_differed;
                self.differing += u64::from(!is_already_counted);
                self.has_game_differed |= matches!(event, Event::Start(_));
                self.list(&format!("differs: {how}"));
            }
            Err(Finding::NotDerived(why)) => {
                self.not_derived += 1;
                // A missing plugin gives the same finding for each of its games, and is listed once.
                let detail = format!("cannot be derived: {why}");
                if self.findings.last().is_none_or(|last| last.detail != detail) {
                    self.list(&detail);
                }
            }
        }
    }

    fn count_game_of(&mut self, id: &PolicyId) {
        match self.policies.iter_mut().rfind(|policy| policy.id == *id) {
            Some(policy) => policy.games += 1,
            None => self.policies.push(PolicyGames { id: id.clone(), games: 1 }),
        }
    }

    pub(super) fn flaw(&mut self, flaw: &str) {
        self.flaws += 1;
        self.list(&format!("the ledger is not whole here, so later entries may seem to differ: {flaw}"));
    }

    fn list(&mut self, detail: &str) {
        if self.findings.len() < MAX_LISTED {
            self.findings.push(Listed { seq: self.last_seq, detail: clip(detail, 1000) });
        }
    }

    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "entries         {} to {}", self.first_seq, self.last_seq)?;
        writeln!(out, "games           {}", self.games)?;
        for (basis, games) in &self.grips {
            writeln!(out, "  {basis:<14}{games}")?;
        }
        writeln!(out, "booked prizes   {}", self.booked_prizes)?;
        writeln!(out, "resets          {}", self.resets_and_restores)?;
        if self.unknown_entries > 0 {
            writeln!(out, "not read        {} entries from a newer version", self.unknown_entries)?;
        }
        for PolicyGames { id, games } in &self.policies {
            writeln!(out, "policy          {}, sha256 {}, games: {games}", clip(&id.to_string(), 80), id.hash)?;
        }
        for Listed { seq, detail } in &self.findings {
            writeln!(out, "entry {seq}: {detail}")?;
        }
        if self.monitored > 0 {
            writeln!(
                out,
                "not audited     the grip of {} games, which the cabinet's own board decided",
                self.monitored
            )?;
        }
        match self.findings.len() {
            0 if self.monitored > 0 => writeln!(out, "Everything else follows from the ledger."),
            0 => writeln!(out, "Every grip and every settlement follows from the ledger."),
            MAX_LISTED => writeln!(out, "Only the first {MAX_LISTED} findings are listed."),
            _ => Ok(()),
        }
    }
}

fn basis_name(basis: Basis) -> &'static str {
    match basis {
        Basis::Policy => "policy",
        Basis::Guarantee => "guarantee",
        Basis::Fallback => "fallback",
        Basis::Fixed => "fixed",
        Basis::Test => "test",
        Basis::Unknown => "unknown",
    }
}
