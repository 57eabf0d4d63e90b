//! Getting a release's program onto the card: from a copy that is here, from a delta, or whole.

use std::fs;
use std::path::PathBuf;

use clawfleet_protocol::bytes::Sha256Sum;
use clawfleet_protocol::message::{PluginChunk, PluginWant};
use clawfleet_protocol::refusal::{Refusal, RefusalCode};
use clawfleet_protocol::release::{Failure, FleetFile, Offer};
use clawfleet_release::{MAX_BUNDLE_BYTES, apply_delta, decompress};
use tokio::sync::mpsc;

use crate::config::UpdateConfig;
use crate::daemon::control_client::ControlClient;
use crate::daemon::part_file::{FetchError, PartFile, on_disk, require_room, unwritable};
use crate::update::{ReleaseFolder, Setback};

/// The checks of an `install` command, before anything is downloaded.
pub async fn admit(config: &UpdateConfig, offer: Option<&Offer>) -> Result<(), Refusal> {
    let Some(Offer { release, compressed, delta }) = offer else { return config.require_enabled() };
    config.admit(release)?;
    if delta
        .iter()
        .map(|delta| &delta.file)
        .chain([compressed])
        .any(|file| !(1..=MAX_BUNDLE_BYTES).contains(&file.bytes))
    {
        return Err(Refusal::new(
            RefusalCode::Malformed,
            format!("a file of a release has 1 to {MAX_BUNDLE_BYTES} bytes"),
        ));
    }
    let (program, bytes) =
        (ReleaseFolder::new(&config.data_dir).program(release.hash), release.bytes.saturating_add(compressed.bytes));
    let room = on_disk(
        &config.data_dir,
        move |data_dir| if program.exists() { Ok(()) } else { require_room(data_dir, bytes) },
    );
    room.await.map_err(|error| Refusal::new(RefusalCode::NoRoom, error.into_reason()))
}

/// Deletes the programs that are no longer needed, and what was being downloaded. No order may be open.
pub async fn remove_unused(folder: &ReleaseFolder) {
    let remove = |folder: &ReleaseFolder| {
        folder.remove_unused();
        let _ = fs::remove_dir_all(folder.downloads());
        Ok(())
    };
    let _ = on_disk(folder, remove).await;
}

/// Leaves the offered program in the folder, durable and checked.
pub async fn obtain(control: &ControlClient, folder: &ReleaseFolder, offer: Option<&Offer>) -> Result<(), Setback> {
    admit(&control.config.updates(), offer).await?;
    let Some(offer) = offer else { return Ok(()) };
    let stored = async {
        let (program, release) = (find_or_download(control, folder, offer).await?, offer.release.clone());
        on_disk(folder, move |folder| folder.store(&release, &program).map_err(unwritable)).await
    };
    stored.await.map_err(|error| match error {
        FetchError::Unfit(reason) => Setback::new(Failure::Untrusted, reason),
        FetchError::Failed(reason) => Setback::new(Failure::NoRoom, reason),
    })
}

async fn find_or_download(
    control: &ControlClient,
    folder: &ReleaseFolder,
    offer: &Offer,
) -> Result<Vec<u8>, FetchError> {
    let places = |hash| [folder.program(hash), control.start.handover.package.clone()];
    let find = async |hash| on_disk(&places(hash), move |places| Ok(find(places, hash))).await;
    if let Some(program) = find(offer.release.hash).await? {
        return Ok(program);
    }
    if let Some(delta) = offer.delta
        && find(delta.base).await?.is_some()
    {
        let (release, places) = (offer.release.clone(), places(delta.base));
        let patch =
            move |file: Vec<u8>| apply_delta(&self::find(&places, delta.base).unwrap_or_default(), &file, &release);
        match download(control, folder, delta.file, patch).await {
            Err(FetchError::Unfit(reason)) => {
                tracing::warn!("the whole program is downloaded instead of a delta: {reason}")
            }
            result => return result,
        }
    }
    let release = offer.release.clone();
    download(control, folder, offer.compressed, move |file| decompress(&file, &release)).await
}

fn find(places: &[PathBuf], hash: Sha256Sum) -> Option<Vec<u8>> {
    places.iter().filter_map(|path| fs::read(path).ok()).find(|program| Sha256Sum::digest(program) == hash)
}

async fn download(
    control: &ControlClient,
    folder: &ReleaseFolder,
    file: FleetFile,
    unpack: impl FnOnce(Vec<u8>) -> Result<Vec<u8>, String> + Send + 'static,
) -> Result<Vec<u8>, FetchError> {
    tracing::info!("downloading {} bytes of a release", file.bytes);
    let part = PartFile { folder: folder.downloads(), file };
    part.pull(async |want| ask(control, want).await).await?;
    on_disk(&part, |part| fs::read(part.path()).map(unpack).map_err(unwritable)).await?.map_err(FetchError::Unfit)
}

/// Waits through any number of lost connections.
async fn ask(control: &ControlClient, want: PluginWant) -> Result<PluginChunk, String> {
    let (sender, mut chunks) = mpsc::channel(1);
    control.wanted_chunk.send_replace(Some((want, sender)));
    chunks.recv().await.ok_or_else(|| "another download has begun".to_owned())
}
