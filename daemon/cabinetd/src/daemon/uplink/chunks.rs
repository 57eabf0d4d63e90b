//! Asking the fleet for the chunks of a file.

use std::time::Duration;

use clawfleet_protocol::message::{PluginChunk, PluginWant};
use clawfleet_protocol::topic::Channel;
use tokio::time::{Instant, timeout};

use super::link::{CLOSED, Ended, Link};

const FIRST_WAIT: Duration = Duration::from_secs(3);
const LONGEST_WAIT: Duration = Duration::from_secs(120);

pub struct Asker<'a> {
    link: &'a Link<'a>,
    /// How long an answer may take before the chunk is asked for again.
    wait: Duration,
}

impl<'a> Asker<'a> {
    pub fn new(link: &'a Link<'a>) -> Self {
        Self { link, wait: FIRST_WAIT }
    }

    /// Asks until the chunk arrives, or the link ends.
    pub async fn ask(&mut self, want: PluginWant) -> Result<PluginChunk, String> {
        let asked_at = Instant::now();
        loop {
            let mut chunks = self.link.chunk.subscribe();
            self.link.publish(Channel::PluginWant, &want).await?;
            let is_wanted = |chunk: &PluginChunk| (chunk.hash, chunk.offset) == (want.hash, want.offset);
            let arrival = async {
                chunks.changed().await.ok()?;
                chunks.wait_for(|chunk| chunk.as_ref().is_some_and(is_wanted)).await.ok()?.clone()
            };
            let Ok(chunk) = timeout(self.wait, arrival).await else {
                self.wait = (self.wait * 2).min(LONGEST_WAIT);
                continue;
            };
            // On a slow link, to ask again too soon brings every chunk twice.
            self.wait = (asked_at.elapsed() * 2).clamp(FIRST_WAIT, LONGEST_WAIT);
            return chunk.ok_or_else(|| CLOSED.to_owned());
        }
    }
}

/// Fetches the chunks that an update wants. An update outlasts a connection, so it does not ask by itself.
pub async fn serve_update(link: &Link<'_>) -> Ended {
    let (mut wanted, mut asker) = (link.control.wanted_chunk.subscribe(), Asker::new(link));
    loop {
        let Some((want, to_update)) =
            wanted.borrow_and_update().clone().filter(|(_, to_update)| !to_update.is_closed())
        else {
            wanted.changed().await.map_err(|_| CLOSED)?;
            continue;
        };
        tokio::select! {
            chunk = asker.ask(want) => drop(to_update.try_send(chunk?)),
            () = to_update.closed() => {}
        }
        to_update.closed().await;
    }
}
