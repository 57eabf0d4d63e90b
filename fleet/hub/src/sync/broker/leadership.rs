//! What any hub on the database may change: who leads, and which key is the newest.

use std::time::{Duration, Instant};

use tokio::sync::watch;

use crate::Hub;
use crate::control::keys;

const POLL_INTERVAL: Duration = Duration::from_secs(1);

pub struct Leadership<'a> {
    hub: &'a Hub,
    /// The connection starts again at each change, and waits while this is `None`.
    set_leading: &'a watch::Sender<Option<bool>>,
    look_at: Instant,
    /// The number of the key that `fleet.pub` was last written for.
    written_key: Option<i64>,
}

impl<'a> Leadership<'a> {
    pub fn new(hub: &'a Hub, set_leading: &'a watch::Sender<Option<bool>>) -> Self {
        Self { hub, set_leading, look_at: Instant::now(), written_key: None }
    }

    /// Looks, if it is time to.
    pub fn keep(&mut self) {
        if Instant::now() < self.look_at {
            return;
        }
        let leads = self.hub.db().leads();
        self.hub.set_leading(leads);
        self.set_leading.send_if_modified(|known| known.replace(leads) != Some(leads));
        self.look_at = Instant::now() + POLL_INTERVAL;
        // The worker reports a failing database, and a folder that cannot be written was reported at the start.
        if let Ok(newest) = self.hub.db().read(keys::newest_number)
            && self.written_key != Some(newest)
            && keys::write_public_key(self.hub).is_ok()
        {
            self.written_key = Some(newest);
        }
    }

    /// Ends the connection to the broker. The next begins after the next look.
    pub fn reconnect(&mut self) {
        self.set_leading.send_replace(None);
        self.look_at = Instant::now();
    }
}
