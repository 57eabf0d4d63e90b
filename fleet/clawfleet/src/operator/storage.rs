//! `storage`.

use anyhow::Result;
use clawfleet_hub::management::storage::{EditStorage, GetStorage, MAX_DAYS};

use super::Session;
use super::output::{Table, note};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Compress entries once they are this old, from 1 to 3660 days. With 0, every entry becomes a row of the table `entries` again
    #[arg(long, value_name = "DAYS", value_parser = clap::value_parser!(u32).range(..=i64::from(MAX_DAYS)))]
    compress_after_days: Option<u32>,
}

pub fn run(Args { compress_after_days }: Args, session: &Session) -> Result<()> {
    let storage = match compress_after_days {
        Some(compress_after_days) => session.change(&EditStorage { compress_after_days })?,
        None => session.get(&GetStorage {})?,
    };
    session.show(&storage, |storage| {
        let (mut table, days) = (Table::default(), storage.compress_after_days);
        table.row(&[&"compress after", &if days == 0 { "never".to_owned() } else { format!("{days} days") }]);
        table.row(&[&"entries", &storage.entries]);
        table.row(&[&"compressed entries", &storage.compressed_entries]);
        table.row(&[&"compressed bytes", &storage.compressed_bytes]);
        if compress_after_days.is_some() && !session.is_dry {
            note("If any entries have to move, the hub begins within 10 minutes.");
        }
        table.print()
    })
}
