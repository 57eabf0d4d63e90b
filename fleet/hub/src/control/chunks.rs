//! The files that cabinets pull. They are stored in the pieces in which they are sent.

use clawfleet_protocol::bytes::Sha256Sum;
use clawfleet_protocol::message::{CHUNK_BYTES, PluginChunk, PluginWant};
use clawfleet_protocol::release::FleetFile;

use crate::store::db::Tx;
use crate::{Result, params};

/// `table` is `plugin_chunks` or `release_chunks`. A file that is there already stays as it is.
pub fn store(tx: &mut Tx, table: &'static str, file: &[u8]) -> Result<FleetFile> {
    let hash = Sha256Sum::digest(file);
    let sql = format!("INSERT INTO {table} (hash, start, data) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING");
    for (data, start) in file.chunks(CHUNK_BYTES).zip((0_u64..).step_by(CHUNK_BYTES)) {
        tx.execute(&sql, params![hash, start, data.to_vec()])?;
    }
    Ok(FleetFile { hash, bytes: file.len() as u64 })
}

/// The rest of the stored chunk that holds the wanted offset.
pub fn answer(tx: &mut Tx, PluginWant { hash, offset }: PluginWant) -> Result<Option<PluginChunk>> {
    let within = offset % CHUNK_BYTES as u64;
    let sql = "SELECT data FROM plugin_chunks WHERE hash = $1 AND start = $2
               UNION ALL SELECT data FROM release_chunks WHERE hash = $1 AND start = $2";
    let data: Vec<u8> = tx.optional(sql, params![hash, offset - within])?.unwrap_or_default();
    Ok(data.get(within as usize..).filter(|rest| !rest.is_empty()).map(|rest| PluginChunk::new(hash, offset, rest)))
}
