//! Pulling a plugin's file from the fleet, one chunk at a time.

use std::time::Duration;

use clawfleet_protocol::message::{PluginChunk, PluginFile, PluginWant};
use clawfleet_protocol::settings::Payout;
use clawfleet_protocol::topic::Channel;
use tokio::time::{Instant, timeout};

use super::download::Download;
use super::fetch_error::FetchError::{self, Failed, Unfit};
use super::link::{CLOSED, Link};

const FIRST_WAIT: Duration = Duration::from_secs(3);
const LONGEST_WAIT: Duration = Duration::from_secs(120);

/// Leaves the file in the plugin archive, and returns whether it was missing. The future may be dropped at any point.
pub async fn fetch(link: &Link<'_>, payout: Payout, file: PluginFile) -> Result<bool, FetchError> {
    let download = Download::new(&link.control.config, file);
    if on_disk(&download, |download| Ok(download.is_installed())).await? {
        return Ok(false);
    }
    let name = payout.policy.clone();
    let about = |error| match error {
        Unfit(reason) => Unfit(format!("plugin {name}: {reason}")),
        Failed(reason) => Failed(format!("plugin {name}: {reason}")),
    };
    let work = async {
        pull(link, &download, file).await?;
        // The file stays where it is after a failure here: the cause may be the parameters, or a busy machine.
        on_disk(&download, move |download| download.examine(&payout.params)).await?;
        on_disk(&download, Download::install).await
    };
    work.await.map_err(about)?;
    tracing::info!("plugin {name} ({:.12}) has arrived, and conforms", file.hash);
    Ok(true)
}

async fn pull(link: &Link<'_>, download: &Download, PluginFile { hash, bytes }: PluginFile) -> Result<(), FetchError> {
    let mut wait = FIRST_WAIT;
    loop {
        let begun_at = on_disk(download, Download::resume).await?;
        let mut offset = begun_at;
        while offset < bytes {
            let asked_at = Instant::now();
            let chunk = ask_for(link, PluginWant { hash, offset }, wait).await.map_err(Failed)?;
            // On a slow link, to ask again too soon brings every chunk twice.
            wait = (asked_at.elapsed() * 2).clamp(FIRST_WAIT, LONGEST_WAIT);
            let data = chunk.bytes().map_err(|why| Unfit(format!("the chunk at {offset} of {bytes} bytes: {why}")))?;
            let end = offset + data.len() as u64;
            if end > bytes {
                return Err(Unfit(format!("the file is longer than the {bytes} bytes that the document gives")));
            }
            on_disk(download, move |download| download.write(offset, &data)).await?;
            offset = end;
        }
        if on_disk(download, Download::verify).await? {
            return Ok(());
        }
        // What was on the card from before may have been torn by a power cut, and gets one more try from the start.
        if begun_at == 0 {
            return Err(Unfit(format!("the file that arrived does not have the hash {hash}")));
        }
    }
}

async fn ask_for(link: &Link<'_>, want: PluginWant, mut wait: Duration) -> Result<PluginChunk, String> {
    loop {
        let mut chunks = link.chunk.subscribe();
        link.publish(Channel::PluginWant, &want).await?;
        let is_wanted = |chunk: &PluginChunk| (chunk.hash, chunk.offset) == (want.hash, want.offset);
        let arrival = async {
            chunks.changed().await.ok()?;
            chunks.wait_for(|chunk| chunk.as_ref().is_some_and(is_wanted)).await.ok()?.clone()
        };
        match timeout(wait, arrival).await {
            Ok(chunk) => return chunk.ok_or_else(|| CLOSED.to_owned()),
            Err(_) => wait = (wait * 2).min(LONGEST_WAIT),
        }
    }
}

/// The network's thread also feeds the watchdog, so it does not wait for the SD card itself.
async fn on_disk<T: Send + 'static>(
    download: &Download,
    work: impl FnOnce(&Download) -> Result<T, String> + Send + 'static,
) -> Result<T, FetchError> {
    let download = download.clone();
    tokio::task::spawn_blocking(move || work(&download))
        .await
        .map_err(|error| error.to_string())
        .flatten()
        .map_err(Failed)
}
