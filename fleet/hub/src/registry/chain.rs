//! A stored, unbroken run of one epoch's entries, and the books at its end.

use std::collections::HashMap;

use clawfleet_protocol::books::{Books, Commands};
use clawfleet_protocol::entry::{Entry, EntryHash, Epoch, Position};

use crate::store::db::{FromRow, Json, Row, Tx};
use crate::store::entries;
use crate::{Error, Result, params};

/// Entries between stored books. It bounds what a branch from the middle of a chain has to fold again.
const MARK_EVERY: u64 = 4096;

#[derive(Clone, Copy, Debug)]
pub struct EntryChain {
    pub number: i64,
    /// The first epoch of its SD card.
    pub card: Epoch,
    pub first_seq: u64,
    pub last: Position,
}

impl FromRow for EntryChain {
    fn from_row(row: &mut Row) -> Result<Self> {
        let last = Position { epoch: row.get("epoch")?, seq: row.get("last_seq")?, hash: row.get("last_hash")? };
        Ok(Self { number: row.get("number")?, card: row.get("card")?, first_seq: row.get("first_seq")?, last })
    }
}

impl EntryChain {
    /// Each cabinet's, oldest first.
    pub fn of(tx: &mut Tx, cabinets: Vec<i64>) -> Result<HashMap<i64, Vec<Self>>> {
        let sql = "SELECT cabinet, number, card, first_seq, epoch, last_seq, last_hash FROM strands
                   WHERE cabinet IN LIST($1) ORDER BY number";
        let mut chains: HashMap<_, Vec<_>> = HashMap::new();
        for (cabinet, chain) in tx.all(sql, params![cabinets])? {
            chains.entry(cabinet).or_default().push(chain);
        }
        Ok(chains)
    }

    /// The books after each one's last entry, as JSON.
    pub fn books_of(tx: &mut Tx, chains: Vec<i64>) -> Result<HashMap<i64, String>> {
        tx.all("SELECT number, books FROM strands WHERE number IN LIST($1)", params![chains]).map(HashMap::from_iter)
    }

    /// The newest chain of the epoch that a cabinet writes now, or else its newest of all.
    pub fn present(tx: &mut Tx, cabinet: i64) -> Result<Option<Self>> {
        tx.optional(
            "SELECT s.number, s.card, s.first_seq, s.epoch, s.last_seq, s.last_hash
             FROM strands s JOIN cabinets c ON c.number = s.cabinet WHERE s.cabinet = $1
             ORDER BY CASE WHEN s.epoch = c.epoch THEN 0 ELSE 1 END, s.number DESC LIMIT 1",
            params![cabinet],
        )
    }

    /// An empty one, for `first` to go on.
    pub fn begin(tx: &mut Tx, cabinet: i64, card: Epoch, first: &Entry, books: &Books) -> Result<Self> {
        let (first_seq, envelope) = (first.seq(), first.envelope());
        let last = Position { epoch: envelope.epoch, seq: first_seq - 1, hash: envelope.prev };
        let number = tx.one(
            "INSERT INTO strands (cabinet, card, epoch, first_seq, last_seq, last_hash, books)
             VALUES ($1, $2, $3, $4, $5, $6, '{}') RETURNING number",
            params![cabinet, card, last.epoch, first_seq, last.seq, last.hash],
        )?;
        let chain = Self { number, card, first_seq, last };
        if *books == Books::default() { Ok(chain) } else { chain.store_books(tx, last.seq, books).map(|()| chain) }
    }

    pub fn extend(&self, tx: &mut Tx, last: Position, books: Books) -> Result<()> {
        let sql = "UPDATE strands SET last_seq = $2, last_hash = $3, books = $4 WHERE number = $1";
        tx.queue(sql, params![self.number, last.seq, last.hash, Json(without_commands(books))])
    }

    /// Stores the books after entry `seq`, if it is time to.
    pub fn mark(&self, tx: &mut Tx, seq: u64, books: &Books) -> Result<()> {
        if seq.is_multiple_of(MARK_EVERY) { self.store_books(tx, seq, books) } else { Ok(()) }
    }

    pub fn store_books(&self, tx: &mut Tx, seq: u64, books: &Books) -> Result<()> {
        let sql = "INSERT INTO marks (strand, seq, books) VALUES ($1, $2, $3)
                   ON CONFLICT (strand, seq) DO UPDATE SET books = excluded.books";
        tx.queue(sql, params![self.number, seq, Json(without_commands(books.clone()))])
    }

    /// The books after its last entry.
    pub fn books(&self, tx: &mut Tx) -> Result<Books> {
        tx.one("SELECT books FROM strands WHERE number = $1", params![self.number]).map(|Json(books)| books)
    }

    pub fn books_after(&self, tx: &mut Tx, seq: u64) -> Result<Books> {
        let (marked, mut books) = self.last_mark(tx, seq)?;
        self.visit(tx, marked + 1, seq, |entry| drop(books.fold(&entry)))?;
        Ok(books)
    }

    /// The newest stored books that are from after entry `seq` or earlier, and the number of the last entry in them.
    pub fn last_mark(&self, tx: &mut Tx, seq: u64) -> Result<(u64, Books)> {
        let sql = "SELECT seq, books FROM marks WHERE strand = $1 AND seq <= $2 ORDER BY seq DESC LIMIT 1";
        let mark = tx.optional(sql, params![self.number, seq])?;
        Ok(mark.map_or_else(|| (self.first_seq - 1, Books::default()), |(marked, Json(books))| (marked, books)))
    }

    pub fn hashes(&self, tx: &mut Tx, from: u64, to: u64) -> Result<Vec<EntryHash>> {
        let mut hashes = Vec::new();
        self.visit(tx, from, to, |entry| hashes.push(entry.position().hash)).map(|()| hashes)
    }

    pub fn visit(&self, tx: &mut Tx, from: u64, to: u64, mut visit: impl FnMut(Entry)) -> Result<()> {
        entries::visit(tx, self.number, from, to, |line| {
            Entry::parse(line.as_bytes())
                .map(&mut visit)
                .map_err(|error| Error::caused("a stored entry is damaged", &error))
        })
    }
}

/// The hub has a table of commands, and a cabinet's memory of 4,096 would be written with every batch.
fn without_commands(books: Books) -> Books {
    Books { commands: Commands::default(), ..books }
}
