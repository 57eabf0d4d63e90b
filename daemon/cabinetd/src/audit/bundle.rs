//! An inspector's bundle: a folder that `clawfleet verify` writes, and that can be checked with no hub.
//!
//! Only the manifest is trusted, and only as far as its key is. It fixes every entry, and the entries name each plugin
//! file by its hash. The settings and the summary are there for people, and no check reads them.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use clawfleet_plugin::text::clip;
use clawfleet_protocol::audit::{Manifest, Segment};
use clawfleet_protocol::entry::{Entry, MAX_ENTRY_BYTES, Position};
use clawfleet_protocol::signature::PublicKey;
use clawfleet_runtime::PolicyClient;
use indicatif::ProgressBar;
use serde::Serialize;

use super::Report;
use super::derive::Auditor;

pub const MANIFEST: &str = "manifest.json";
pub const ENTRIES: &str = "entries.jsonl";
/// A folder. Each file in it is called `HASH.so`.
pub const PLUGINS: &str = "plugins";
pub const SETTINGS: &str = "settings.jsonl";
pub const SUMMARY: &str = "summary.txt";
const MAX_MANIFEST_BYTES: u64 = 64 << 20;

/// The audit of a bundle, and what the bundle is.
#[derive(Debug, Serialize)]
pub struct BundleReport {
    fleet: String,
    cabinet: String,
    from: Option<String>,
    to: Option<String>,
    time_zone: String,
    made: String,
    /// The key that signed the manifest.
    key: PublicKey,
    /// The last entry, to compare with the cabinet's own.
    newest: Option<Position>,
    #[serde(flatten)]
    pub report: Report,
}

/// Checks that the bundle is whole, and derives its games. With a `trusted` key, no other key may have signed it.
pub fn audit(folder: &Path, trusted: Option<PublicKey>) -> Result<BundleReport> {
    let open = |name| {
        let path = folder.join(name);
        File::open(&path).with_context(|| format!("cannot read {}; give the folder of a whole bundle", path.display()))
    };
    let mut signed = Vec::new();
    open(MANIFEST)?.take(MAX_MANIFEST_BYTES).read_to_end(&mut signed).context("cannot read the manifest")?;
    let Manifest { fleet, cabinet, from, to, time_zone, made, key, segments, .. } =
        Manifest::open(&signed).map_err(|why| anyhow!("{MANIFEST}: {why}"))?;
    ensure!(trusted.is_none_or(|trusted| trusted == key), "the bundle was signed by another key: {key}");

    let mut lines = EntryLines { reader: BufReader::new(open(ENTRIES)?), number: 0 };
    let (mut report, newest) = (Report::default(), segments.last().map(|segment| segment.last));
    report.first_seq = segments.first().map_or(0, |segment| segment.first_seq);
    let mut auditor = Auditor { books: Default::default(), policies: policies(folder) };
    let progress = ProgressBar::new(segments.iter().map(Segment::entries).fold(0, u64::saturating_add));
    for segment in segments {
        if segment.follows_gap {
            report.flaw(&format!("the entries before {} never reached the hub", segment.first_seq));
        }
        auditor.books = segment.books.clone();
        lines.read_segment(&segment, |entry| {
            report.take(&mut auditor, entry);
            progress.inc(1);
        })?;
    }
    progress.finish_and_clear();
    ensure!(lines.next()?.is_none(), "{}", lines.altered("it is not in the manifest"));
    Ok(BundleReport { fleet, cabinet, from, to, time_zone, made, key, newest, report })
}

#[cfg(feature = "payout")]
fn policies(folder: &Path) -> PolicyClient {
    PolicyClient(clawfleet_host::Policies::confined(folder.join(PLUGINS)))
}

#[cfg(not(feature = "payout"))]
fn policies(_: &Path) -> PolicyClient {
    PolicyClient
}

struct EntryLines {
    reader: BufReader<File>,
    /// The number of the line that was read last.
    number: u64,
}

impl EntryLines {
    /// A copy through Windows may have other line endings, which are no part of an entry.
    fn next(&mut self) -> Result<Option<Entry>> {
        let mut line = Vec::new();
        while line.trim_ascii().is_empty() {
            line.clear();
            self.number += 1;
            let mut bounded = (&mut self.reader).take(MAX_ENTRY_BYTES as u64 + 2);
            if bounded.read_until(b'\n', &mut line).context("cannot read the entries")? == 0 {
                return Ok(None);
            }
        }
        Entry::parse(line.trim_ascii()).map(Some).map_err(|error| self.altered(error))
    }

    fn read_segment(&mut self, segment: &Segment, mut visit: impl FnMut(&Entry)) -> Result<()> {
        let mut previous = None;
        for seq in segment.first_seq..=segment.last.seq {
            let entry = self.next()?.ok_or_else(|| self.altered(format!("the file ends before entry {seq}")))?;
            ensure!(entry.seq() == seq, self.altered(format!("entry {seq} should be here, not entry {}", entry.seq())));
            let follows = previous.is_none_or(|previous| entry.follows(&previous));
            ensure!(follows, self.altered("this entry, or the one before it, is not the original"));
            previous = Some(entry.position());
            visit(&entry);
        }
        ensure!(previous == Some(segment.last), self.altered("the entries up to here are not those in the manifest"));
        Ok(())
    }

    fn altered(&self, how: impl std::fmt::Display) -> anyhow::Error {
        anyhow!("the bundle has been altered: {ENTRIES}, line {}: {how}", self.number)
    }
}

impl BundleReport {
    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let plain = |text: &str| clip(text, 100);
        let day = |day: &Option<String>, open| day.as_deref().map_or(String::from(open), plain);
        writeln!(out, "cabinet         {}, in the fleet {}", plain(&self.cabinet), plain(&self.fleet))?;
        let (from, to) = (day(&self.from, "the first"), day(&self.to, "the last"));
        writeln!(out, "days            {from} to {to}, in {}", plain(&self.time_zone))?;
        writeln!(out, "signed          {}, by {}", plain(&self.made), self.key)?;
        let Some(newest) = self.newest else { return writeln!(out, "The hub has no entries of those days.") };
        writeln!(out, "last entry      {} of epoch {}, hash {}", newest.seq, newest.epoch, newest.hash)?;
        self.report.write(out)
    }
}
