//! A cabinet's open faults and alerts, as its ledger has them. Telemetry tells of them sooner, but it can be lost.

use std::collections::BTreeSet;

use clawfleet_protocol::books::Books;
use clawfleet_protocol::entry::Entry;
use clawfleet_protocol::event::Event;
use clawfleet_protocol::trouble::Trouble;

/// How new entries leave the faults and alerts.
#[derive(Debug)]
pub struct Troubles {
    /// The number of the last of those entries.
    pub seq: u64,
    open: BTreeSet<String>,
    /// The names that the entries raised or cleared, each with the entry's number.
    changed: Vec<(u64, String)>,
    /// The last entry that began or ended service mode, and whether it began it. A start of the daemon ends it.
    service: Option<(u64, bool)>,
}

impl Troubles {
    /// `books` are those after the last of `entries`.
    pub fn after(entries: &[(Entry, Option<Event>)], books: &Books) -> Option<Self> {
        let known = books.troubles.keys().map(|trouble| trouble.name());
        let open = known.map(str::to_owned).chain(books.unknown.troubles().map(str::to_owned)).collect();
        let changed = entries.iter().filter_map(|(entry, event)| Some((entry.seq(), name_in(entry, event.as_ref())?)));
        let service = entries.iter().rev().find_map(|(entry, event)| match event {
            Some(Event::Service { on }) => Some((entry.seq(), *on)),
            Some(Event::Boot { .. }) => Some((entry.seq(), false)),
            _ => None,
        });
        Some(Self { seq: entries.last()?.0.seq(), open, changed: changed.collect(), service })
    }

    /// Whether the cabinet is in service mode, if the entries after `telemetry_seq` say so.
    pub fn is_in_service(&self, telemetry_seq: Option<u64>) -> Option<bool> {
        self.service.filter(|(seq, _)| Some(*seq) > telemetry_seq).map(|(_, is_on)| is_on)
    }

    /// The names to show in place of `shown`.
    ///
    /// `telemetry_seq` is an entry that the telemetry behind `shown` is known to include. Only the changes after that
    /// entry are applied. Without it, the ledger replaces what was shown.
    pub fn apply(&self, shown: &[String], telemetry_seq: Option<u64>) -> Vec<String> {
        let is_changed =
            |name: &str| self.changed.iter().any(|(seq, changed)| changed == name && Some(*seq) > telemetry_seq);
        // A ledger that cannot be written cannot record that fault.
        let ledger_decides =
            |name: &str| is_changed(name) || (telemetry_seq.is_none() && name != Trouble::LedgerUnwritable.name());
        let kept = shown.iter().filter(|name| self.open.contains(*name) || !ledger_decides(name));
        let raised = self.open.iter().filter(|name| !shown.contains(name) && ledger_decides(name));
        kept.chain(raised).cloned().collect()
    }
}

/// The fault or alert that an entry raises or clears.
fn name_in(entry: &Entry, event: Option<&Event>) -> Option<String> {
    let trouble = match event {
        Some(Event::Fault { name, .. } | Event::Alert { name, .. } | Event::Cleared { name, .. }) => *name,
        Some(Event::Gap { .. }) => Trouble::LedgerGap,
        Some(Event::Repair { .. }) => Trouble::LedgerRepaired,
        Some(_) => return None,
        None => {
            return Some(serde_json::from_str::<serde_json::Value>(entry.line()).ok()?["name"].as_str()?.to_owned());
        }
    };
    Some(trouble.name().to_owned())
}
