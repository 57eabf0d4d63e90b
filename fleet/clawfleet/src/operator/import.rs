//! `import`: cabinets and sites from a spreadsheet.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clawfleet_hub::management::import::{
    FieldChange, Import, Imported, MAX_FILE_BYTES, Outcome, SkipReason, SkippedRow,
};

use super::change::warn_of_unwinnable;
use super::output::{Table, note, plain, say};
use super::{Session, reports, words};

#[derive(Debug, clap::Args)]
#[command(after_help = "Columns: id, name, site, tags, prize, prize cost, currency; and for the site: time zone, \
commission, rent.\nOnly id or site is needed. A blank cell changes nothing. --dry-run shows what it would do.")]
pub struct Args {
    /// An .xlsx file, or a CSV file as any spreadsheet saves it
    file: PathBuf,
    /// Such as gbk, big5 or windows-1252, where the file is not Unicode and the guess is wrong
    #[arg(long)]
    encoding: Option<String>,
}

pub fn run(Args { file, encoding }: Args, session: &Session) -> Result<()> {
    let mut bytes = Vec::new();
    let read = File::open(&file).and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes));
    read.with_context(|| format!("cannot read {}", file.display()))?;
    ensure!(bytes.len() <= MAX_FILE_BYTES, "{} has more than {} MiB; split it", file.display(), MAX_FILE_BYTES >> 20);
    let imported = session.change(&Import::new(&bytes, encoding))?;
    if imported.is_guessed {
        note(format!(
            "The file is not Unicode, and was read as {}. If its names look wrong, give --encoding.",
            imported.encoding
        ));
    }
    if !imported.ignored.is_empty() {
        note(format!("These columns were left out: {}.", plain(imported.ignored.join(", "))));
    }
    if !imported.other_sheets.is_empty() {
        note(format!("These sheets were left out: {}.", plain(imported.other_sheets.join(", "))));
    }
    for SkippedRow { row, reason, text } in &imported.skipped {
        let what = match reason {
            SkipReason::Title => "it is above the headings",
            SkipReason::Headings => "it repeats the headings",
            SkipReason::Total => "it is a total",
            SkipReason::Comment => "it is a comment",
            SkipReason::Empty => "it names no cabinet and no site",
        };
        note(format!("Row {row} was skipped, because {what}: {}", plain(text)));
    }
    session.show(&imported, print)
}

fn print(Imported { sites, cabinets, .. }: &Imported) -> Result<()> {
    let mut table = Table::new(&["site", "is", "time zone", ">commission", ">rent"]);
    for site in sites {
        let share = site.basis_points.map(|points| reports::percent(points.into())).unwrap_or_default();
        table.row(&[
            &site.name,
            &words::word(site.outcome),
            &site.time_zone,
            &share,
            &site.rent.as_deref().unwrap_or_default(),
        ]);
    }
    table.print_or("The file names no site.")?;
    say("")?;
    let mut table = Table::new(&["cabinet", "is", "name", "site", "tags", "prize", ">cost"]);
    for cabinet in cabinets {
        let outcome =
            words::word(cabinet.outcome) + if cabinet.gets_settings { ", with its site's settings" } else { "" };
        let (site, cost) =
            (cabinet.site.as_deref().unwrap_or_default(), cabinet.prize_cost.as_deref().unwrap_or_default());
        table.row(&[&cabinet.id, &outcome, &cabinet.name, &site, &cabinet.tags.join(", "), &cabinet.prize, &cost]);
    }
    table.print_or("The file names no cabinet.")?;
    print_changes(
        sites.iter().map(|it| (&it.name, it.outcome, &it.changes, Vec::new())).chain(
            cabinets
                .iter()
                .map(|it| (&it.id, it.outcome, &it.changes, words::differences(&it.settings, it.currency.as_slice()))),
        ),
    )?;
    warn_of_unwinnable(&Vec::from_iter(cabinets.iter().filter(|it| it.unwinnable).map(|it| it.id.clone())))
}

/// The old and new values of each site and cabinet that has changed, and the settings that a move brings.
fn print_changes<'a>(
    all: impl Iterator<Item = (&'a String, Outcome, &'a Vec<FieldChange>, Vec<String>)>,
) -> Result<()> {
    let changed: Vec<_> = all.filter(|(_, outcome, ..)| *outcome == Outcome::Changed).collect();
    if changed.is_empty() {
        return Ok(());
    }
    let mut table = Table::new(&["changed", "from and to"]);
    for (name, _, changes, settings) in changed {
        let or_nothing = |text: &str| if text.is_empty() { "(nothing)".to_owned() } else { text.to_owned() };
        let fields =
            changes.iter().map(|it| format!("{}: {} -> {}", it.field, or_nothing(&it.old), or_nothing(&it.new)));
        table.rows(&[name], &fields.chain(settings).collect::<Vec<_>>());
    }
    say("")?;
    table.print()
}
