//! `backup` and `restore`. They work on the database itself, and need no running hub and no token.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clawfleet_hub::store::backup::{self, Contents};
use clawfleet_hub::store::db::Location;
use clawfleet_hub::store::folder::DATABASE;
use clawfleet_hub::text::counted;

use super::output::{self, note, say};

#[derive(clap::Args)]
pub struct Common {
    /// PostgreSQL, as postgres://USER@HOST/NAME; otherwise SQLite in the folder
    #[arg(long, value_name = "URL", env = "CLAWFLEET_DATABASE", hide_env_values = true)]
    database: Option<String>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

impl std::fmt::Debug for Common {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Common").field("json", &self.json).finish_non_exhaustive()
    }
}

impl Common {
    fn location(&self) -> Result<Option<Location>> {
        Ok(self.database.as_deref().map(Location::from_url).transpose()?)
    }

    fn report(&self, done: &str, contents: &Contents) -> Result<()> {
        let Contents { fleet, cabinets, entries, damaged } = contents;
        damaged.iter().for_each(|block| note(format!("Warning: {block} are damaged, and cannot be read.")));
        if self.json {
            return output::json(contents);
        }
        say(format!("{done} the fleet {fleet}: {}, with {entries} ledger entries.", counted(*cabinets, "cabinet")))
    }
}

/// A script that replaces older backups must not take this one for a good one.
fn require_undamaged(contents: &Contents) -> Result<()> {
    ensure!(
        contents.damaged.is_empty(),
        "the backup has damaged entries; keep your older backups, and see \"A damaged block\" in operator/storage.md"
    );
    Ok(())
}

#[derive(Debug, clap::Args)]
pub struct Backup {
    /// A new file. It holds the fleet's signing keys, so keep it as you would them
    file: PathBuf,
    /// The hub's folder
    #[arg(long, value_name = "DIR", env = "CLAWFLEET_DATA", required_unless_present = "database")]
    data: Option<PathBuf>,
    #[command(flatten)]
    common: Common,
}

pub fn back_up(Backup { file, data, common }: Backup) -> Result<()> {
    let from = common.location()?.or(data.map(|data| Location::Sqlite(data.join(DATABASE))));
    let contents = backup::back_up(&from.context("give --data or --database")?, &file)?;
    common.report("Backed up", &contents)?;
    require_undamaged(&contents)
}

#[derive(Debug, clap::Args)]
pub struct Restore {
    /// What `clawfleet backup` wrote, from either kind of database
    file: PathBuf,
    /// The hub's folder. The hub must be stopped
    #[arg(long, value_name = "DIR", env = "CLAWFLEET_DATA")]
    data: PathBuf,
    /// Set aside the SQLite database that is there. It is renamed, never deleted
    #[arg(long)]
    replace: bool,
    /// Check the backup by restoring it into a temporary folder, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    common: Common,
}

pub fn restore(Restore { file, data, replace, dry_run, common }: Restore) -> Result<()> {
    if dry_run {
        let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
        let contents = backup::restore(&file, folder.path(), None, false)?;
        note("This is a dry run: nothing has been changed.");
        common.report("Would have restored", &contents)?;
        return require_undamaged(&contents);
    }
    let to = common.location()?.unwrap_or_else(|| Location::Sqlite(data.join(DATABASE)));
    if let Location::Sqlite(path) = &to {
        ensure!(
            replace || !path.exists(),
            "{} exists; give --replace to set it aside, or use another folder",
            path.display()
        );
    }
    common.report("Restored", &backup::restore(&file, &data, Some(&to), replace)?)?;
    note("Start the hub. Cabinets then send again what the backup lacks.");
    Ok(())
}
