//! The hub's copy of a cabinet's ledger.

use clawfleet_language::Message;
use clawfleet_protocol::entry::Entry;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::reports::EntryFilter;
use crate::registry::cabinets::find;
use crate::request::operation::page;
use crate::store::db::Tx;
use crate::store::entries::{self, Kinds};
use crate::{Actor, Error, Hub, Operation, Result, Role, Route, params};

/// An answer ends with the entry that takes it past this size.
const MAX_BYTES: usize = 4 << 20;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Entries {
    /// Each is one entry's JSON, byte for byte as the cabinet wrote it.
    pub lines: Vec<String>,
    /// The `after` for the next page; absent once a page is empty.
    pub next: Option<String>,
}

/// A cabinet's entries at the sites that the actor may see, oldest first, through all its epochs and SD cards.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListEntries {
    pub cabinet: String,
    /// The `next` of the page before.
    pub after: Option<String>,
    pub limit: Option<u32>,
}

impl Operation for ListEntries {
    type Output = Entries;
    const ROUTE: Route = Route::get("/cabinets/{cabinet}/entries", Role::Viewer).and_for(&[Role::Owner]);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Entries> {
        let cabinet = find(tx, by, &self.cabinet)?.number;
        let cursor = self.after.as_deref().unwrap_or("0-0").split_once('-');
        let cursor = cursor.and_then(|(chain, seq)| Some((chain.parse::<i64>().ok()?, seq.parse::<u64>().ok()?)));
        let (from, after) = cursor
            .ok_or_else(|| Error::invalid("after", Message::untranslated("after must be the `next` of a page")))?;
        let (limit, mut bytes, mut entries) = (page(self.limit)?, 0, Entries::default());
        let mut filter = EntryFilter::new(tx, by, cabinet)?;
        let sql = "SELECT number FROM strands WHERE cabinet = $1 AND number >= $2 ORDER BY number";
        for chain in tx.all::<i64>(sql, params![cabinet, from])? {
            let mut after = if chain == from { after } else { 0 };
            loop {
                let rows = entries::page_from(tx, chain, after.saturating_add(1), u64::MAX)?;
                let Some((last, _)) = rows.last() else { break };
                after = *last;
                for (seq, line) in rows {
                    if bytes > MAX_BYTES || entries.lines.len() >= limit as usize {
                        return Ok(entries);
                    }
                    if filter.shows(tx, chain, &line)? {
                        bytes += line.len();
                        entries.lines.push(line);
                        entries.next = Some(format!("{chain}-{seq}"));
                    }
                }
            }
        }
        Ok(entries)
    }
}

/// A cabinet's last entries, oldest first: `most` of them, or as many as 8 MiB holds.
pub fn recent_entries(tx: &mut Tx, by: &Actor, cabinet: &str, most: u32) -> Result<Vec<Entry>> {
    let (cabinet, mut entries, mut read, mut bytes) = (find(tx, by, cabinet)?.number, Vec::new(), 0, 0);
    let mut filter = EntryFilter::new(tx, by, cabinet)?;
    'chains: for chain in
        tx.all::<i64>("SELECT number FROM strands WHERE cabinet = $1 ORDER BY number DESC", params![cabinet])?
    {
        let mut before = u64::MAX;
        while let page = entries::page_before(tx, chain, before, &Kinds::AllBut(Vec::new()))?
            && let Some((oldest, _)) = page.last()
        {
            before = *oldest;
            for (_, line) in page {
                (read, bytes) = (read + 1, bytes + line.len());
                if read > most || bytes > 2 * MAX_BYTES {
                    break 'chains;
                }
                if filter.shows(tx, chain, &line)? {
                    entries.extend(Entry::parse(line.as_bytes()).ok());
                }
            }
        }
    }
    entries.reverse();
    Ok(entries)
}
