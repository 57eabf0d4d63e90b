//! Backups. A backup is a SQLite database, whichever database it was taken from, and restores into either.

use std::fs;
use std::path::Path;

use clawfleet_language::Message;
use clawfleet_protocol::bytes::Hex;

use super::db::{Db, Json, Location, Tx, Value, system_clock};
use super::entries;
use super::folder::{self, DATABASE};
use crate::{Error, Result, params, text};

/// The name in `meta` of the time at which a hub first opened the restored database. It is `null` until then,
/// and absent from a database that was never restored.
pub(crate) const RESTORED_MS: &str = "restored_ms";
/// Rows are copied this many at a time, or fewer if they are large.
const CHUNK_ROWS: usize = 1000;
const CHUNK_BYTES: usize = 4 << 20;

/// What a backup holds.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Contents {
    pub fleet: String,
    pub cabinets: u64,
    pub entries: u64,
    /// Up to 100 compressed blocks that cannot be read. They are copied as they are, and `entries` includes them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub damaged: Vec<String>,
}

fn contents(tx: &mut Tx) -> Result<Option<Contents>> {
    let Some(fleet) = tx.meta("fleet")? else { return Ok(None) };
    let (cabinets, (rows, compressed)) = (tx.one("SELECT COUNT(*) FROM cabinets", params![])?, entries::count(tx)?);
    Ok(Some(Contents { fleet, cabinets, entries: rows + compressed, damaged: entries::damaged_blocks(tx)? }))
}

/// Writes one consistent snapshot to a new file. Hubs may be running. The file holds the fleet's keys.
pub fn back_up(from: &Location, to: &Path) -> Result<Contents> {
    if let Location::Sqlite(path) = from
        && !path.exists()
    {
        return Err(Error::not_found(Message::untranslated(format!("there is no hub database at {}", path.display()))));
    }
    if to.exists() {
        return Err(Error::conflict(Message::untranslated(format!(
            "{} exists; a backup never overwrites a file",
            to.display()
        ))));
    }
    let source = Db::open(from.clone(), system_clock())?;
    build_beside(to, |target| {
        source.read(|source| {
            let contents = contents(source)?
                .ok_or_else(|| Error::not_found(Message::untranslated("no hub has ever run on that database")))?;
            target.write(|target| tables(target).and_then(|tables| copy(&tables, source, target))).map(|()| contents)
        })
    })
}

/// Fills a database that no hub has run on. With `replace`, a SQLite one that is there is set aside, never deleted.
/// Cabinets send again what the backup lacks, as far as they still have it.
pub fn restore(from: &Path, data: &Path, to: Option<&Location>, replace: bool) -> Result<Contents> {
    let _lock = folder::lock(data)?;
    let to = to.cloned().unwrap_or_else(|| Location::Sqlite(data.join(DATABASE)));
    // The backup may need migrating, and must stay as it is.
    let scratch = Scratch::new(&data.join("restoring"))?;
    let unreadable = |error: std::io::Error| Error::caused(format!("cannot read {}", from.display()), &error);
    fs::copy(from, &scratch.0).map_err(unreadable)?;
    let foreign = |why: &str| {
        Error::invalid("", Message::untranslated(format!("{} is not a whole backup of a hub: {why}", from.display())))
    };
    let source =
        Db::open(Location::Sqlite(scratch.0.clone()), system_clock()).map_err(|error| foreign(&error.message))?;
    let check = |tx: &mut Tx| Ok((tx.one::<String>("PRAGMA integrity_check", params![])?, contents(tx)?));
    let contents = match source.read(check).map_err(|error| foreign(&error.message))? {
        (verdict, _) if verdict != "ok" => return Err(foreign(&verdict)),
        (_, contents) => contents.ok_or_else(|| foreign("it names no fleet"))?,
    };
    // The names in the statements come from this program's own tables, and never from the file.
    let blank = Scratch::new(&data.join("blank"))?;
    let tables = Db::open(Location::Sqlite(blank.0.clone()), system_clock())?.read(tables)?;
    let fill = |target: &Db| {
        source.read(|source| {
            target.write(|target| {
                if target.meta::<String>("fleet")?.is_some() {
                    return Err(Error::conflict(Message::untranslated("that database holds a fleet; restore into an empty one")));
                }
                copy(&tables, source, target)?;
                target.set_meta(RESTORED_MS, &None::<i64>)?;
                let sql = "INSERT INTO audit (time_ms, author, action, subject, detail) VALUES ($1, 'hub', 'restore', '', $2)";
                target.queue(sql, params![target.now, Json(&contents)])
            })
        })
    };
    match &to {
        Location::Sqlite(path) if path.exists() && !replace => Err(Error::conflict(Message::untranslated(format!(
            "{} exists; restore into an empty folder, or have it set aside",
            path.display()
        )))),
        Location::Sqlite(path) => build_beside(path, fill),
        Location::Postgres(_) => fill(&Db::open(to, system_clock())?),
    }
    .map(|()| contents)
}

const SIDE_FILES: [&str; 3] = ["", "-wal", "-shm"];

fn with_suffix(path: &Path, suffix: &str) -> std::path::PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// A SQLite file that is removed when this is dropped.
struct Scratch(std::path::PathBuf);

impl Scratch {
    fn new(beside: &Path) -> Result<Self> {
        Ok(Self(with_suffix(beside, &format!(".{}.partial", Hex(text::random::<4>()?)))))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        SIDE_FILES.iter().for_each(|suffix| _ = fs::remove_file(with_suffix(&self.0, suffix)));
    }
}

/// `path` appears whole or not at all. What was there is set aside.
fn build_beside<T>(path: &Path, fill: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
    let scratch = Scratch::new(path)?;
    // Closing it folds its log into the one file.
    let filled = Db::open(Location::Sqlite(scratch.0.clone()), system_clock()).and_then(|db| fill(&db))?;
    let failed = |error: std::io::Error| Error::caused(format!("cannot write {}", path.display()), &error);
    if with_suffix(&scratch.0, "-wal").exists() {
        return Err(Error::unavailable(format!("cannot write all of {}; is the disk full?", path.display())));
    }
    let aside = format!(".replaced-{}", jiff::Timestamp::now().as_millisecond());
    for suffix in SIDE_FILES.iter().filter(|suffix| with_suffix(path, suffix).exists()) {
        fs::rename(with_suffix(path, suffix), with_suffix(path, &format!("{aside}{suffix}"))).map_err(failed)?;
    }
    folder::publish(&scratch.0, path).map_err(failed).map(|()| filled)
}

/// A table, and each column's name and type.
type Table = (String, Vec<(String, String)>);

/// From a SQLite database, in the order that they were made.
fn tables(tx: &mut Tx) -> Result<Vec<Table>> {
    let sql = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%' ORDER BY rowid";
    let names: Vec<String> = tx.all(sql, params![])?;
    let describe = |name: String| {
        tx.all("SELECT name, type FROM pragma_table_info($1) ORDER BY cid", params![name])
            .map(|columns| (name, columns))
    };
    names.into_iter().map(describe).collect()
}

fn copy(tables: &[Table], source: &mut Tx, target: &mut Tx) -> Result<()> {
    target.execute("DELETE FROM meta", params![])?;
    for (table, columns) in tables {
        let names = columns.iter().map(|(name, _)| format!("\"{name}\"")).collect::<Vec<_>>().join(", ");
        let (into, mut rows, mut bytes) = (format!("{table} ({names})"), Vec::new(), 0);
        source.each(&format!("SELECT {names} FROM {table}"), params![], |row| {
            let typed = |(value, (_, kind)): (Value, &(String, String))| match kind.as_str() {
                "TEXT" if value.is_null() => Value::Text(None),
                "BLOB" if value.is_null() => Value::Blob(None),
                _ => value,
            };
            let row: Vec<_> = row.into_values().into_iter().zip(columns).map(typed).collect();
            bytes += row.iter().map(size).sum::<usize>();
            rows.push(row);
            if rows.len() >= CHUNK_ROWS || bytes >= CHUNK_BYTES {
                bytes = 0;
                target.insert(&into, std::mem::take(&mut rows), "")?;
                // Queued statements hold their rows until something waits for them.
                target.one::<i64>("SELECT 1", params![])?;
            }
            Ok(())
        })?;
        target.insert(&into, rows, "")?;
        if target.is_postgres && columns.first().is_some_and(|(name, _)| name == "number") {
            let sql = format!("SELECT setval(pg_get_serial_sequence('{table}', 'number'), MAX(number)) FROM {table}");
            target.one::<Option<i64>>(&sql, params![])?;
        }
    }
    Ok(())
}

fn size(value: &Value) -> usize {
    match value {
        Value::Text(Some(text)) => text.len(),
        Value::Blob(Some(bytes)) => bytes.len(),
        _ => 8,
    }
}
