//! Removes the archived copies of policy plugins that no unpruned entry names.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clawfleet_host::PluginArchive;
use clawfleet_ledger::{Flaw, Reader};
use clawfleet_protocol::bytes::Sha256Sum;
use clawfleet_protocol::event::Event;

/// The clean-up reads the whole ledger, which is not worth it for this many copies or fewer.
const FEW: usize = 8;

/// Cleans up once, in the background. A power cut at any point does no harm.
pub fn start(archive: PluginArchive, ledger_dir: PathBuf) {
    if archive.hashes().len() <= FEW {
        return;
    }
    let clean_up = move || match named(&ledger_dir).map(|named| archive.remove_unused(&named)) {
        Ok(0) => {}
        Ok(dropped) => tracing::info!("dropped {dropped} kept policy plugins that the ledger no longer names"),
        Err(error) => tracing::info!("keeping every policy plugin, since the ledger cannot all be read: {error}"),
    };
    // Without a thread, the copies wait for the next start.
    let _ = std::thread::Builder::new().name("cleanup".to_owned()).spawn(clean_up);
}

fn named(ledger_dir: &Path) -> Result<BTreeSet<Sha256Sum>> {
    let reader = Reader::open(ledger_dir)?;
    let at_checkpoint = reader.checkpoint()?.and_then(|checkpoint| checkpoint.books.in_force.policy);
    let mut named: BTreeSet<_> = at_checkpoint.map(|policy| policy.id.hash).into_iter().collect();
    // Entries that are lost for good name nothing. Damaged ones may yet be repaired.
    for entry in reader.entries(reader.oldest()).filter(|entry| !matches!(entry, Err(Flaw::Lost { .. }))) {
        named.extend(match entry?.event()? {
            Event::Settings(change) => change.in_force.policy.map(|policy| policy.id.hash),
            Event::Start(start) => start.policy.map(|policy| policy.hash),
            _ => None,
        });
    }
    Ok(named)
}
