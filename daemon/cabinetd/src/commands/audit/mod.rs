//! `cabinetd audit`: derives every game in the ledger again. It writes nothing, and the daemon may be running.

mod derive;

use std::collections::BTreeMap;
use std::io::{self, Write};

use anyhow::{Result, ensure};
use clawfleet_ledger::Reader;
use clawfleet_plugin::text::clip;
use clawfleet_protocol::event::{Basis, Event, PolicyId, PrizeSource};
use clawfleet_runtime::PolicyClient;
use derive::{Auditor, Finding};
use indicatif::ProgressBar;
use serde::Serialize;

use crate::commands::status::Args;
use crate::config::Config;

/// All findings are counted, and this many are listed.
const MAX_LISTED: usize = 100;

#[derive(Debug, Default, Serialize)]
struct Report {
    first_seq: u64,
    last_seq: u64,
    games: u64,
    /// By where their grip came from.
    grips: BTreeMap<&'static str, u64>,
    policies: Vec<PolicyGames>,
    booked_prizes: u64,
    /// Times that somebody set the credit, the guarantee or the policy's state.
    resets_and_restores: u64,
    /// Entries that only a newer version can read.
    unknown_entries: u64,
    differences: u64,
    not_derived: u64,
    /// Places where the ledger is damaged, or has lost entries.
    flaws: u64,
    findings: Vec<Listed>,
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

pub fn run(args: &Args, out: &mut impl Write) -> Result<()> {
    let report = audit(&args.config.load()?)?;
    let written = if args.json { writeln!(out, "{}", serde_json::to_string(&report)?) } else { report.write(out) };
    // The verdict comes first, so that a closed pipe cannot turn a failed audit into success.
    let Report { differences, not_derived, flaws, .. } = report;
    ensure!(
        differences + not_derived + flaws == 0,
        "the audit failed (differences: {differences}; not derived: {not_derived}; flaws in the ledger: {flaws})"
    );
    Ok(written?)
}

fn audit(config: &Config) -> Result<Report> {
    let reader = Reader::open(&config.ledger_dir())?;
    let books = reader.checkpoint()?.map(|checkpoint| checkpoint.books).unwrap_or_default();
    let mut auditor = Auditor { books, policies: policies(config) };
    let mut report = Report { first_seq: reader.oldest(), ..Report::default() };
    let progress = ProgressBar::new(reader.newest_known().saturating_sub(reader.oldest()));
    for item in reader.entries(reader.oldest()) {
        progress.inc(1);
        match item {
            Ok(entry) => {
                report.last_seq = entry.seq();
                match entry.event() {
                    Ok(event) => report.note(&event, auditor.take(&event)),
                    // If it bears on a game, that game's own entries then differ.
                    Err(_) => report.unknown_entries += 1,
                }
            }
            Err(flaw) => report.flaw(&flaw.to_string()),
        }
    }
    progress.finish_and_clear();
    Ok(report)
}

#[cfg(feature = "payout")]
fn policies(config: &Config) -> PolicyClient {
    PolicyClient(clawfleet_host::Policies::read_only(config.catalog(), config.plugin_archive_dir()))
}

#[cfg(not(feature = "payout"))]
fn policies(_: &Config) -> PolicyClient {
    PolicyClient
}

impl Report {
    fn note(&mut self, event: &Event, verdict: Result<(), Finding>) {
        match event {
            Event::Start(start) => {
                self.games += 1;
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

    fn flaw(&mut self, flaw: &str) {
        self.flaws += 1;
        self.list(&format!("the ledger is not whole here, so later entries may seem to differ: {flaw}"));
    }

    fn list(&mut self, detail: &str) {
        if self.findings.len() < MAX_LISTED {
            self.findings.push(Listed { seq: self.last_seq, detail: clip(detail, 1000) });
        }
    }

    fn write(&self, out: &mut impl Write) -> io::Result<()> {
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
        match self.findings.len() {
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
