//! Derives every game again, from a cabinet's own ledger or from a bundle that the office has made.
//!
//! - `derive` works out what each entry should say. `report` counts the results.
//! - [`bundle`] reads and checks a bundle.

pub mod bundle;
mod derive;
mod report;

use anyhow::Result;
use clawfleet_ledger::Reader;
use clawfleet_runtime::PolicyClient;
use derive::Auditor;
use indicatif::ProgressBar;
pub use report::Report;

use crate::config::Config;

/// Audits this cabinet's ledger. It writes nothing, and the daemon may be running.
pub(crate) fn ledger(config: &Config) -> Result<Report> {
    let reader = Reader::open(&config.ledger_dir())?;
    let books = reader.checkpoint()?.map(|checkpoint| checkpoint.books).unwrap_or_default();
    let (mut auditor, mut report) = (Auditor { books, policies: policies(config) }, Report::default());
    report.first_seq = reader.oldest();
    let progress = ProgressBar::new(reader.newest_known().saturating_sub(reader.oldest()));
    for item in progress.wrap_iter(reader.entries(reader.oldest())) {
        match item {
            Ok(entry) => report.take(&mut auditor, &entry),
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
