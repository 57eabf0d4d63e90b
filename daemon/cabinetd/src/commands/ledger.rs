//! `cabinetd ledger`: reading the ledger, with the daemon running or stopped.
//!
//! - `range`: which entries an export takes. `spreadsheet`: an entry as a row of CSV.

mod range;
mod spreadsheet;

use std::io::{self, BufWriter, IsTerminal, Write};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clawfleet_ledger::{Flaw, Reader, Verdict};
use clawfleet_protocol::entry::Entry;
use clawfleet_protocol::evadts::{self, Heading, History};
use clawfleet_protocol::event::Event;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::json;

use self::range::Range;
use self::spreadsheet::Spreadsheet;
use crate::arguments::{BadUsage, ConfigArg};

/// Fewer entries than this are read in a moment, even on a Pi.
const LONG: u64 = 20_000;
const REPAIR_HINT: &str = "the daemon repairs what it can when it is started or restarted";

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigArg,
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Print the entries as JSON Lines, exactly as they are stored
    Export {
        /// Print CSV for a spreadsheet instead
        #[arg(long)]
        csv: bool,
        #[command(flatten)]
        range: Range,
    },
    /// Check every entry's hash, the chain and the totals; exit 1 unless the ledger is whole
    Verify {
        /// Print the result as JSON
        #[arg(long)]
        json: bool,
    },
    /// Print an EVA-DTS audit file: lifetime totals, and those since the last collection
    #[command(alias = "eva-dts")]
    Evadts,
}

pub fn run(args: &Args, out: &mut impl Write) -> Result<()> {
    let config = args.config.load()?;
    let reader = Reader::open(&config.ledger_dir())?;
    match &args.action {
        Action::Export { csv, range } => {
            let mut out = BufWriter::with_capacity(64 * 1024, out);
            let sheet = csv.then(Spreadsheet::new);
            range.check().map_err(|error| BadUsage(error.to_string()))?;
            if sheet.is_some() {
                out.write_all(spreadsheet::HEADER.as_bytes())?;
            }
            let exported = export(&reader, range, |entry| match &sheet {
                Some(sheet) => out.write_all(&sheet.row(entry)),
                None => writeln!(out, "{}", entry.line()),
            });
            out.flush()?;
            exported
        }
        Action::Verify { json } => {
            let bar = progress(reader.oldest(), reader.newest_known());
            let verdict = reader.verify(|seq| bar.set_position(seq.saturating_sub(reader.oldest())));
            drop(bar);
            report(&verdict, *json, out)
        }
        Action::Evadts => {
            let (books, _) = reader.latest().map_err(|flaw| anyhow!("{flaw}; {REPAIR_HINT}"))?;
            if books.has_gap {
                writeln!(io::stderr(), "warning: the ledger has had a gap, so these totals may be short")?;
            }
            let mut history = History::default();
            for entry in reader.entries(0).flatten() {
                entry.event().iter().for_each(|event| history.add(event, entry.envelope().time_ms));
            }
            let local = |time: Timestamp| {
                ["%Y%m%d", "%H%M%S"].map(|form| time.to_zoned_datetime(TimeZone::system()).strftime(form).to_string())
            };
            let [date, time] = local(Timestamp::now());
            let collected =
                history.collected_ms.and_then(|time_ms| Timestamp::from_millisecond(time_ms).ok()).map(local);
            let heading =
                Heading { cabinet: config.id.as_str(), software: crate::version::VERSION, date: &date, time: &time };
            Ok(out.write_all(evadts::audit_with(&books, &heading, &history, collected.as_ref()).as_bytes())?)
        }
    }
}

/// It shows only on a terminal, and only for a long read.
fn progress(first: u64, last: u64) -> ProgressBar {
    let count = last.saturating_sub(first);
    if count < LONG {
        return ProgressBar::hidden();
    }
    let style = ProgressStyle::with_template("{wide_bar} {human_pos} of {human_len} entries, {eta} left");
    ProgressBar::new(count)
        .with_style(style.unwrap_or(ProgressStyle::default_bar()))
        .with_finish(ProgressFinish::AndClear)
}

/// Whatever can be read is written, and whatever is missing from it is said.
fn export(reader: &Reader, range: &Range, mut write: impl FnMut(&Entry) -> io::Result<()>) -> Result<()> {
    let (first, last) = (range.first().max(reader.oldest()), range.last());
    // Entries that scroll by are progress enough.
    let bar = progress(first, if io::stdout().is_terminal() { 0 } else { last.min(reader.newest_known()) });
    let warn = |text: &str| bar.suspend(|| drop(writeln!(io::stderr(), "warning: {text}")));
    if range.first() < reader.oldest() {
        warn(&format!("entries before {} have been pruned; the fleet has them", reader.oldest()));
    }
    let (mut is_reached, mut damaged, mut unsynced) = (false, false, 0);
    for item in reader.entries(first) {
        is_reached = true;
        match item {
            Ok(entry) if entry.seq() > last => break,
            Err(Flaw::Lost { from, .. }) if from > last => break,
            Ok(entry) => {
                bar.set_position(entry.seq() - first);
                unsynced += u64::from(range.is_dated() && !entry.envelope().synced);
                if range.has_time(entry.envelope().time_ms) {
                    write(&entry)?;
                    // Reading every event would make the export three times slower.
                    if entry.line().contains(r#""kind":"gap""#)
                        && let Ok(Event::Gap { reason, .. }) = entry.event()
                    {
                        warn(&Flaw::Recorded { seq: entry.seq(), reason }.to_string());
                    }
                }
            }
            Err(flaw) => {
                damaged |= !matches!(flaw, Flaw::Lost { .. });
                warn(&flaw.to_string());
            }
        }
    }
    if !is_reached {
        warn(&format!("the ledger has no entry {first} or later"));
    }
    if unsynced > 0 {
        warn(&format!("{unsynced} entries were dated by a clock that was not synced, and may belong to other days"));
    }
    ensure!(!damaged, "the export may lack entries, because the ledger is damaged; {REPAIR_HINT}");
    Ok(())
}

fn report(verdict: &Verdict, as_json: bool, out: &mut impl Write) -> Result<()> {
    let Verdict { entries, oldest, newest, epochs, repairs, unknown, books, flaws } = verdict;
    if as_json {
        let flaws: Vec<_> = flaws.iter().map(Flaw::to_string).collect();
        let report = json!({
            "whole": flaws.is_empty(), "flaws": flaws, "entries": entries, "oldest": oldest, "newest": newest,
            "epochs": epochs, "repairs": repairs, "unknown": unknown, "totals": books.totals,
        });
        writeln!(out, "{}", serde_json::to_string(&report).context("cannot write the report")?)?;
    } else {
        let money = |amount| books.settings().pricing.currency.format(amount);
        if let (Some(oldest), Some(newest)) = (oldest, newest) {
            writeln!(out, "entries    {entries}, from {} to {}", oldest.seq, newest.seq)?;
            writeln!(out, "newest     hash {} in epoch {}", newest.hash, newest.epoch)?;
            writeln!(out, "epochs     {epochs}\nrepairs    {repairs}")?;
            writeln!(out, "takings    {} cash, {} cashless", money(books.totals.cash), money(books.totals.cashless))?;
        }
        if *unknown > 0 {
            writeln!(
                out,
                "unknown    {unknown} of the entries are from a newer version; they are kept, and change no money"
            )?;
        }
        flaws.iter().try_for_each(|flaw| writeln!(out, "flaw       {flaw}"))?;
        if flaws.is_empty() {
            writeln!(out, "ok: the ledger is whole")?;
        }
    }
    if flaws.iter().any(|flaw| matches!(flaw, Flaw::Damaged { .. })) {
        bail!("the ledger is damaged; {REPAIR_HINT}");
    }
    ensure!(flaws.is_empty(), "the ledger is not whole, so its totals may be short; compare them with the fleet's");
    Ok(())
}
