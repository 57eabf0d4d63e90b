//! One file of the journal: a header line, entries a line each, and zeros. An empty line ends each commit.

use std::collections::BTreeSet;
use std::io::ErrorKind;

use clawfleet_protocol::entry::{Entry, EntryError, Position};
use serde::{Deserialize, Serialize};

use crate::disk::Disk;
use crate::error::OpenError;
use crate::hashed_line::{self, Newer};
use crate::summary::Summary;

pub const FOLDER: &str = "journal";
/// What a card writes whole or not at all.
pub const SECTOR_BYTES: usize = 512;

/// A segment is named for the number of its first entry.
pub fn path(first: u64) -> String {
    path_in(FOLDER, first)
}

pub fn path_in(folder: &str, first: u64) -> String {
    format!("{folder}/{first:020}.journal")
}

/// The first numbers of the segments that have a file in this folder.
pub fn list(disk: &dyn Disk, folder: &str) -> Result<BTreeSet<u64>, OpenError> {
    let names = disk.list(folder).map_err(|error| OpenError::io(folder, error))?;
    let number = |name: &String| name.strip_suffix(".journal").filter(|digits| digits.len() == 20)?.parse().ok();
    Ok(names.iter().filter_map(number).filter(|first| *first > 0).collect())
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Header {
    /// The bytes after the header's line, so that a truncation shows.
    pub room: usize,
    /// The first and last numbers of each range that was lost from both copies.
    pub lost: Vec<(u64, u64)>,
    pub opening: Summary,
}

impl Header {
    pub fn line(&self) -> Vec<u8> {
        let mut line = hashed_line::encode(self);
        line.push(b'\n');
        line
    }

    /// The number that the entry due at `seq` has, once a known gap is skipped.
    fn past_gap(&self, seq: u64) -> u64 {
        self.lost.iter().find(|(from, _)| *from == seq).map_or(seq, |(_, to)| to.saturating_add(1))
    }
}

/// Whether `entry` can come after `last`. Across a gap there is no hash to compare.
pub fn fits(last: Option<Position>, entry: &Entry) -> bool {
    last.is_none_or(|last| entry.follows(&last) || entry.seq().saturating_sub(last.seq) > 1)
}

/// A segment that is in order.
#[derive(Clone, Debug)]
pub struct Segment {
    pub header: Header,
    pub entries: Vec<Entry>,
}

impl Segment {
    pub fn first(&self) -> u64 {
        self.header.opening.next
    }

    /// The entries from number `seq` on.
    pub fn from(&self, seq: u64) -> &[Entry] {
        &self.entries[self.entries.partition_point(|entry| entry.seq() < seq)..]
    }

    /// The whole file with `more` after its entries and at least `room` after its header, and how much is in use.
    pub fn encode(&self, more: &[u8], room: usize) -> (Vec<u8>, usize) {
        let mut body: Vec<u8> = self.entries.iter().flat_map(|entry| commit_bytes([entry])).collect();
        body.extend(more);
        // One zero at least, to show that nothing has been cut off.
        let room = room.max(body.len() + 1);
        let mut bytes = Header { room, ..self.header.clone() }.line();
        let (used, size) = (bytes.len() + body.len(), bytes.len() + room);
        bytes.extend(body);
        bytes.resize(size, 0);
        (bytes, used)
    }
}

/// What one commit writes.
pub fn commit_bytes<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for entry in entries {
        bytes.extend(entry.line().as_bytes());
        bytes.push(b'\n');
    }
    bytes.push(b'\n');
    bytes
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Condition {
    Sound,
    /// It ends in part of one commit, as a power cut leaves it. That commit never counted.
    Torn,
    /// What is wrong, to follow the file's name.
    Damaged(String),
}

/// All that can be read of a segment's file.
#[derive(Debug)]
pub struct Scan {
    pub condition: Condition,
    pub header: Option<Header>,
    /// In a damaged file: every line that matches its hash, whether or not it fits the chain.
    pub entries: Vec<Entry>,
    /// Where the next commit goes, and the file's length.
    pub used: usize,
    pub size: usize,
    /// How much text follows the last good entry.
    pub stray_bytes: usize,
    /// The zeros that show where the entries end are gone.
    pub cut_off: bool,
}

impl Scan {
    /// Reads the segment that starts at `first`. `until` is the first number of the next one, if there is one.
    pub fn read(disk: &dyn Disk, first: u64, until: Option<u64>) -> Result<Self, OpenError> {
        Ok(Self::read_with_bytes(disk, FOLDER, first, until)?.0)
    }

    /// Reads a segment's file in any folder, and also returns the bytes that it read.
    pub fn read_with_bytes(
        disk: &dyn Disk,
        folder: &str,
        first: u64,
        until: Option<u64>,
    ) -> Result<(Self, Vec<u8>), OpenError> {
        let path = path_in(folder, first);
        let problem = match disk.read(&path) {
            Ok(bytes) => {
                let scan = Self::parse(&bytes, first, until).map_err(|newer| OpenError::newer(&path, newer))?;
                return Ok((scan, bytes));
            }
            Err(error) if error.kind() == ErrorKind::PermissionDenied => return Err(OpenError::io(&path, error)),
            Err(error) if error.kind() == ErrorKind::NotFound => "is missing".to_owned(),
            Err(error) => format!("cannot be read: {error}"),
        };
        let condition = Condition::Damaged(problem);
        let scan =
            Self { condition, header: None, entries: Vec::new(), used: 0, size: 0, stray_bytes: 0, cut_off: true };
        Ok((scan, Vec::new()))
    }

    fn parse(bytes: &[u8], first: u64, until: Option<u64>) -> Result<Self, Newer> {
        let header_line = line_at(bytes, 0).unwrap_or_default();
        let header = hashed_line::decode::<Header>(header_line)?.filter(|header| header.opening.next == first);
        let (mut entries, mut used) = (Vec::new(), 0);
        let mut condition = Condition::Damaged("has a damaged header".to_owned());
        if let Some(header) = &header {
            used = header_line.len() + 1;
            let size = used.saturating_add(header.room);
            let (mut last, mut next) = (header.opening.last, header.past_gap(first));
            while let Some(line) = line_at(bytes, used) {
                if !line.is_empty() {
                    let Some(entry) = entry(line)?.filter(|entry| entry.seq() == next && fits(last, entry)) else {
                        break;
                    };
                    (last, next) = (Some(entry.position()), header.past_gap(next.saturating_add(1)));
                    entries.push(entry);
                }
                used += line.len() + 1;
            }
            let clean = is_zero(&bytes[used..]);
            condition = if bytes.len() != size {
                Condition::Damaged(format!("has {} bytes instead of {size}", bytes.len()))
            } else if !clean && until.is_none() && is_torn(bytes, used) {
                Condition::Torn
            } else if !clean {
                Condition::Damaged(format!("is damaged after entry {}", next - 1))
            } else if let Some(until) = until.filter(|until| *until != next) {
                Condition::Damaged(format!("ends at entry {}, but the next file starts at {until}", next - 1))
            } else {
                Condition::Sound
            };
        }
        let mut stray_bytes = 0;
        if matches!(condition, Condition::Damaged(_)) {
            for line in bytes[used..].split(|byte| matches!(byte, b'\n' | 0)).filter(|line| !line.is_empty()) {
                stray_bytes += line.len();
                if let Some(entry) = entry(line)? {
                    entries.push(entry);
                    stray_bytes = 0;
                }
            }
        }
        let cut_off = bytes.last() != Some(&0) || (header.is_none() && entries.is_empty());
        Ok(Self { condition, header, entries, used, size: bytes.len(), stray_bytes, cut_off })
    }

    /// The segment, or what is wrong with it.
    pub fn into_segment(self) -> Result<Segment, String> {
        match (self.condition, self.header) {
            (Condition::Damaged(problem), _) => Err(problem),
            (_, Some(header)) => Ok(Segment { header, entries: self.entries }),
            (_, None) => Err("has no header".to_owned()),
        }
    }
}

/// `None` if the line is damaged.
pub fn entry(line: &[u8]) -> Result<Option<Entry>, Newer> {
    match Entry::parse(line) {
        Err(error @ EntryError::NewerFormat(_)) => Err(Newer(error.to_string())),
        result => Ok(result.ok()),
    }
}

/// The line that starts at `at`, if it reaches its newline.
fn line_at(bytes: &[u8], at: usize) -> Option<&[u8]> {
    let rest = &bytes[at..];
    let length = rest.iter().position(|byte| matches!(byte, b'\n' | 0))?;
    (rest[length] == b'\n').then(|| &rest[..length])
}

fn is_zero(bytes: &[u8]) -> bool {
    bytes.chunks(SECTOR_BYTES).all(|sector| sector == &[0; SECTOR_BYTES][..sector.len()])
}

/// Whether what follows `at` is one commit, of which some sectors were written and the others are still zeros.
/// A flipped bit never looks like that, nor does a hole with later commits behind it.
fn is_torn(bytes: &[u8], at: usize) -> bool {
    let tail = &bytes[at..];
    let (first, others) = tail.split_at((SECTOR_BYTES - at % SECTOR_BYTES).min(tail.len()));
    let whole_or_absent = |sector: &[u8]| match sector.iter().position(|byte| *byte == 0) {
        None => true,
        Some(end) => is_zero(&sector[end..]) && (end == 0 || sector[end - 1] == b'\n'),
    };
    let commit_end = tail.windows(2).position(|pair| pair == b"\n\n");
    matches!(tail.first(), Some(b'{' | 0))
        && line_at(bytes, at).is_none()
        && whole_or_absent(first)
        && others.chunks(SECTOR_BYTES).all(whole_or_absent)
        && commit_end.is_none_or(|end| is_zero(&tail[end + 2..]))
}
