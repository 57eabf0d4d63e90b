//! Work that waits on other servers, such as sending a notice or asking for a refund.

use std::collections::HashMap;
use std::hash::Hash;
use std::thread::JoinHandle;
use std::time::Duration;

use crate::store::db::Tx;
use crate::{Hub, Result};

const POLL_INTERVAL: Duration = Duration::from_millis(500);

impl Hub {
    /// While this hub leads, runs `work` for each key that is `due`. Each key has one thread at most, so one slow server
    /// holds up no other. They are not the runtime's threads, on which a slow server would keep the hub from stopping.
    pub(crate) async fn work_forever<K: Clone + Eq + Hash + Send + 'static>(
        &self,
        due: fn(&mut Tx, &Self) -> Result<Vec<K>>,
        work: fn(&Self, K) -> Result<()>,
    ) {
        let mut threads: HashMap<K, JoinHandle<()>> = HashMap::new();
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            threads.retain(|_, thread| !thread.is_finished());
            if !self.is_leading() {
                continue;
            }
            // The worker reports a failing database.
            let keys = self.blocking(move |hub| hub.db().read(|tx| due(tx, hub))).await.unwrap_or_default();
            for key in keys {
                if !threads.contains_key(&key) {
                    let (hub, own_key) = (self.clone(), key.clone());
                    let started = std::thread::Builder::new().spawn(move || _ = work(&hub, own_key));
                    threads.extend(started.map(|thread| (key, thread)));
                }
            }
        }
    }
}
