//! `verify`: fetches the hub's copy of a ledger as a bundle, and derives every game in it on this computer.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use cabinetd::audit::bundle::{self, BundleReport};
use clawfleet_host::Policies;
use clawfleet_hub::accounting::entries::ListEntries;
use clawfleet_hub::control::plugins::{GetPluginFile, ListPlugins};
use clawfleet_hub::management::inspection::{GetManifest, SignedManifest};
use clawfleet_hub::request::operation::MAX_PAGE;
use clawfleet_language::{Language, notice};
use clawfleet_protocol::audit::{Manifest, Segment};
use clawfleet_protocol::books::Books;
use clawfleet_protocol::bytes::Sha256Sum;
use clawfleet_protocol::entry::Entry;
use clawfleet_protocol::event::{Event, InForce, PolicyId};
use clawfleet_protocol::message::MAX_PLUGIN_BYTES;
use clawfleet_protocol::notice::Notice;
use serde::Serialize;

use super::output::{note, plain, say};
use super::{Session, input};

const HOW_TO_CHECK: &str = "\
Anybody can check this bundle on a Linux computer, with no hub:

    cabinetd audit --bundle FOLDER --key KEY

KEY is the fleet's public key. Get it from the operator or from the cabinet's config, and not from this folder.
That command reads only manifest.json, entries.jsonl and plugins/. It does not check this summary or settings.jsonl.
";

#[derive(Debug, clap::Args)]
pub struct Args {
    cabinet: String,
    /// The first day, as 2027-01-31, by the clock of the cabinet's site [default: its first entry]
    #[arg(long, value_name = "DAY")]
    from: Option<String>,
    /// The last day [default: its newest entry]
    #[arg(long, value_name = "DAY")]
    to: Option<String>,
    /// Keep the entries, settings, plugin files and a summary in this new folder, for `cabinetd audit --bundle`
    #[arg(long, value_name = "DIR")]
    bundle: Option<PathBuf>,
    /// A policy's file that the hub does not have, because it was installed at the cabinet
    #[arg(long, value_name = "FILE")]
    plugin: Vec<PathBuf>,
}

/// What was in force from one entry on. It is one line of the bundle's settings.
#[derive(Serialize)]
struct Period {
    seq: u64,
    time_ms: i64,
    #[serde(flatten)]
    in_force: InForce,
}

/// What the entries of a bundle have named.
#[derive(Default)]
struct Contents {
    periods: Vec<Period>,
    policies: BTreeMap<Sha256Sum, PolicyId>,
}

pub fn run(Args { cabinet, from, to, bundle: kept, plugin }: Args, session: &Session) -> Result<()> {
    if let Some(folder) = &kept {
        ensure!(!folder.exists(), "{} exists; give the name of a new folder", folder.display());
    }
    let signed = session.get(&GetManifest { cabinet, from, to })?;
    ensure!(
        kept.is_none() || !signed.cursors.is_empty(),
        "the hub has no entries of those days, so there is no bundle"
    );
    // The bundle appears whole or not at all.
    let parent = kept.as_ref().map_or(std::env::temp_dir(), |folder| folder.with_file_name(""));
    let scratch = tempfile::Builder::new().prefix(".bundle-").tempdir_in(&parent);
    let scratch = scratch.with_context(|| format!("cannot make a folder in {}", parent.display()))?;
    let folder = scratch.path().join("bundle");
    let contents = fetch(&folder, &signed, &plugin, session).context("cannot make the bundle")?;
    let audited = bundle::audit(&folder, None)?;
    if let Some(kept) = &kept {
        let written = write_for_people(&folder, &audited, &contents).and_then(|()| Ok(fs::rename(&folder, kept)?));
        written.with_context(|| format!("cannot write {}", kept.display()))?;
        note(format!("Wrote the bundle to {}.", kept.display()));
    }
    session.show(&audited, |audited| text(audited)?.lines().try_for_each(say))?;
    audited.report.verdict()
}

fn text(audited: &BundleReport) -> Result<String> {
    let mut text = Vec::new();
    audited.write(&mut text)?;
    Ok(String::from_utf8(text)?)
}

/// Writes all that the audit reads.
fn fetch(folder: &Path, signed: &SignedManifest, own_plugins: &[PathBuf], session: &Session) -> Result<Contents> {
    let manifest = Manifest::open(signed.manifest.as_bytes()).map_err(|why| anyhow!("the hub's manifest: {why}"))?;
    fs::create_dir_all(folder.join(bundle::PLUGINS))?;
    fs::write(folder.join(bundle::MANIFEST), &signed.manifest)?;
    let (mut file, mut contents) = (BufWriter::new(File::create(folder.join(bundle::ENTRIES))?), Contents::default());
    for (segment, cursor) in manifest.segments.iter().zip(&signed.cursors) {
        let (mut left, mut after) = (segment.entries(), Some(cursor.clone()));
        while left > 0 {
            let limit = Some(left.min(MAX_PAGE.into()) as u32);
            let page = session.get(&ListEntries { cabinet: manifest.cabinet.clone(), after, limit })?;
            ensure!(!page.lines.is_empty(), "the hub has sent fewer entries than its manifest names");
            for line in &page.lines {
                contents.note(segment, &Entry::parse(line.as_bytes())?);
                writeln!(file, "{line}")?;
            }
            (left, after) = (left.saturating_sub(page.lines.len() as u64), page.next);
        }
    }
    file.flush()?;
    add_plugins(&folder.join(bundle::PLUGINS), &contents, own_plugins, session).map(|()| contents)
}

impl Contents {
    fn note(&mut self, Segment { first_seq, books, .. }: &Segment, entry: &Entry) {
        let (seq, time_ms) = (entry.seq(), entry.envelope().time_ms);
        let in_force = match entry.event() {
            Ok(Event::Settings(change)) => change.in_force,
            _ if seq == *first_seq && !books.in_force.rules.is_empty() => books.in_force.clone(),
            _ => return,
        };
        let of_open_game = books.game.as_ref().and_then(|game| game.start.policy.as_ref());
        let named = in_force.policy.iter().map(|policy| &policy.id).chain(of_open_game);
        self.policies.extend(named.filter(|id| !Policies::is_bundled(id)).map(|id| (id.hash, id.clone())));
        self.periods.push(Period { seq, time_ms, in_force });
    }
}

fn add_plugins(folder: &Path, contents: &Contents, own_plugins: &[PathBuf], session: &Session) -> Result<()> {
    let read = |path: &PathBuf| {
        input::read(path, MAX_PLUGIN_BYTES, "give a policy's .so file").map(|file| (Sha256Sum::digest(&file), file))
    };
    let mut own: BTreeMap<_, _> = own_plugins.iter().map(read).collect::<Result<_>>()?;
    let at_hub = session.get(&ListPlugins {})?;
    for (hash, id) in &contents.policies {
        let file = match own.remove(hash) {
            Some(file) => file,
            None if at_hub.iter().any(|plugin| plugin.hash == *hash) => {
                BASE64_STANDARD.decode(session.get(&GetPluginFile { hash: hash.to_string() })?.file)?
            }
            None => {
                note(format!(
                    "The hub has no file of {id}. Give it with --plugin; the cabinet has it as policies/{hash}.so."
                ));
                continue;
            }
        };
        fs::write(folder.join(format!("{hash}.so")), file)?;
    }
    for hash in own.keys() {
        note(format!("No game of those days used the --plugin file whose SHA-256 is {hash}."));
    }
    Ok(())
}

fn write_for_people(folder: &Path, audited: &BundleReport, contents: &Contents) -> Result<()> {
    let mut settings = BufWriter::new(File::create(folder.join(bundle::SETTINGS))?);
    let mut summary = BufWriter::new(File::create(folder.join(bundle::SUMMARY))?);
    writeln!(summary, "Audit of a claw machine\n\n{}\n{HOW_TO_CHECK}", text(audited)?)?;
    let (english, mut shown) = (Language::default(), Vec::new());
    for period in &contents.periods {
        writeln!(settings, "{}", serde_json::to_string(period)?)?;
        let notice = Notice::new(String::new(), &Books { in_force: period.in_force.clone(), ..Books::default() });
        let sections = [
            Some(notice::price(&notice, english)),
            notice::guarantee(&notice, english),
            Some(notice::odds(Some(&notice), english)),
        ];
        let mut lines =
            Vec::from_iter(sections.into_iter().flatten().map(|it| format!("{}: {}", it.heading, it.lines.join(" "))));
        lines.extend(
            notice.grip.map(|grip| format!("Grip: strong {}, weak {} (grab/lift/carry)", grip.strong(), grip.weak())),
        );
        // Most changes of settings touch nothing that an inspector asks about.
        if lines != shown {
            let time = jiff::Timestamp::from_second(period.time_ms / 1000).unwrap_or_default();
            writeln!(summary, "From entry {}, at {time} by the cabinet's clock:", period.seq)?;
            lines.iter().try_for_each(|line| writeln!(summary, "  {}", plain(line)))?;
            shown = lines;
        }
    }
    settings.flush()?;
    Ok(summary.flush()?)
}
