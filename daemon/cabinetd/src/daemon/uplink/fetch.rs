//! Fetching a plugin's file. It takes its place in the plugin archive only when it is whole and has passed the kit.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use clawfleet_host::{Catalog, LoadError};
use clawfleet_plugin::policy::Params;
use clawfleet_protocol::release::FleetFile;
use clawfleet_protocol::settings::Payout;

use super::chunks::Asker;
use super::link::Link;
use crate::daemon::part_file::FetchError::{self, Failed, Unfit};
use crate::daemon::part_file::{self, PartFile, on_disk};
use crate::files;

/// The most that the archive may hold, with this file in it.
const MAX_ARCHIVE_BYTES: u64 = 256 << 20;

/// Leaves the file in the plugin archive, and returns whether it was missing. The future may be dropped at any point.
pub async fn fetch(link: &Link<'_>, payout: Payout, file: FleetFile) -> Result<bool, FetchError> {
    let (config, name) = (&link.control.config, payout.policy.clone());
    let (part, archive) = (PartFile { folder: config.data_dir.join("download"), file }, config.plugin_archive_dir());
    let installed = archive.join(format!("{}.so", file.hash));
    if on_disk(&installed, move |path| Ok(part_file::is_whole(path, file))).await? {
        return Ok(false);
    }
    let about = |error| match error {
        Unfit(reason) => Unfit(format!("plugin {name}: {reason}")),
        Failed(reason) => Failed(format!("plugin {name}: {reason}")),
    };
    let work = async {
        on_disk(&archive, move |archive| require_room_in(archive, file)).await?;
        let mut asker = Asker::new(link);
        part.pull(async |want| asker.ask(want).await).await?;
        // The file stays where it is after a failure here: the cause may be the parameters, or a busy machine.
        on_disk(&part, move |part| examine(part, &payout.params)).await?;
        on_disk(&part, move |part| install(part, &archive, installed)).await
    };
    work.await.map_err(about)?;
    tracing::info!("plugin {name} ({:.12}) has arrived, and conforms", file.hash);
    Ok(true)
}

fn require_room_in(archive: &Path, file: FleetFile) -> Result<(), String> {
    let kept = files::children(archive).map(|path| part_file::size(&path)).sum::<u64>();
    if kept.saturating_add(file.bytes) > MAX_ARCHIVE_BYTES {
        let (kept, most) = (kept >> 20, MAX_ARCHIVE_BYTES >> 20);
        return Err(format!("the plugins that are kept for audits take {kept} MiB, and {most} MiB is the most"));
    }
    Ok(())
}

/// Runs the conformance kit on it, in a confined child.
fn examine(part: &PartFile, params: &Params) -> Result<(), String> {
    match Catalog::default().test(&format!("./{}.part", part.file.hash), &part.folder, params) {
        Ok((_, verdict)) => verdict.map(drop).map_err(|breach| format!("it does not conform: {breach}")),
        Err(LoadError::File { reason, .. }) => Err(reason),
        Err(error) => Err(error.to_string()),
    }
}

/// It is durable when this returns, and so before any entry names it.
fn install(part: &PartFile, archive: &Path, installed: PathBuf) -> Result<(), String> {
    let install = || {
        files::make_folder(archive)?;
        File::open(part.path())?.sync_all()?;
        fs::rename(part.path(), installed)?;
        File::open(archive)?.sync_all()
    };
    install().map_err(part_file::unwritable)
}
