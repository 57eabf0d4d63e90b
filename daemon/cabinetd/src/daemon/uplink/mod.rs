//! The connection to the fleet's broker: MQTT 5, outbound only.
//!
//! - here: connecting, and connecting again.
//! - `dial`: the options of a connection, and why one failed.
//! - `inbound`: reading what the fleet sends. `unique`: refusing a key that is given twice.
//! - `link`: one connection's life. `settings` and `commands`: its two channels that change the cabinet.
//! - `fetch`: pulling a plugin's file. `download`: that file on the disk.
//! - `pace`: how often telemetry goes out, and messages come in.

mod commands;
mod dial;
#[cfg(feature = "payout")]
mod download;
#[cfg(feature = "payout")]
mod fetch;
mod inbound;
mod link;
mod pace;
mod settings;
mod unique;

use std::cell::RefCell;
use std::time::Duration;

pub use dial::KEEP_ALIVE;
pub use inbound::Reader as MessageReader;
pub use pace::TelemetryPace;
use tokio::time::{Instant, sleep};

use super::scribe::FromUplink;
use super::switchboard::Switchboard;
use crate::config::Credentials;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// A connection that dies sooner than this does not shorten the pause: the broker may be turning us away.
const STABLE_AFTER: Duration = Duration::from_secs(10);

pub async fn run(board: &Switchboard, credentials: &Credentials) {
    let Some(fleet) = &board.config.fleet else { return };
    let refusals = RefCell::default();
    let mut connector = dial::connector(fleet, credentials);
    let mut backoff = Backoff::default();
    loop {
        let started = Instant::now();
        let reason = link::run(&mut connector, board, fleet, credentials, &refusals).await;
        let was_connected = board.connected.replace(false);
        // If the ledger's thread misses this, it only offers batches that nobody takes.
        let _ = board.ledger.post.try_send(FromUplink::LinkDown);
        if was_connected && started.elapsed() >= STABLE_AFTER {
            backoff = Backoff::default();
        }
        // A night without signal is one line in the log.
        if board.fleet_problem.replace(Some(reason.clone())).as_ref() != Some(&reason) {
            tracing::warn!("no connection to {}: {reason}; the cabinet plays on, and keeps trying", fleet.broker);
        }
        sleep(backoff.next(fastrand::f64())).await;
    }
}

#[derive(Debug)]
struct Backoff(Duration);

impl Default for Backoff {
    fn default() -> Self {
        Self(FIRST_PAUSE)
    }
}

impl Backoff {
    /// Doubles each time. `jitter`, from 0 to 1, keeps a whole fleet from coming back at the same moment.
    fn next(&mut self, jitter: f64) -> Duration {
        let pause = self.0;
        self.0 = (pause * 2).min(LONGEST_PAUSE);
        pause.mul_f64(0.5 + jitter / 2.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_up_to_a_minute_and_jitter_takes_off_up_to_half() {
        let mut backoff = Backoff::default();
        let longest: Vec<_> = (0..10).map(|_| backoff.next(1.0).as_millis()).collect();
        assert_eq!(longest, [250, 500, 1000, 2000, 4000, 8000, 16_000, 32_000, 60_000, 60_000]);
        assert_eq!(backoff.next(0.0), Duration::from_secs(30));
    }
}
