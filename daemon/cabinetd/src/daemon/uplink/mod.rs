//! The connection to the fleet's broker: MQTT 5, outbound only.
//!
//! - here: connecting, and connecting again.
//! - `connect`: the options of a connection, and why one failed.
//! - `inbound`: reading what the fleet sends. `unique`: refusing a key that is given twice.
//! - `connection`: one connection, from its first packet to its last. `link`: what its futures share.
//! - `settings` and `commands`: the two channels that change the cabinet. `reports`: what the cabinet publishes.
//! - `fetch`: pulling a plugin's file. `download`: that file on the disk. `fetch_error`: why that failed.
//! - `pace`: how often telemetry goes out, and messages come in.

mod commands;
mod connect;
mod connection;
#[cfg(feature = "payout")]
mod download;
#[cfg(feature = "payout")]
mod fetch;
mod fetch_error;
mod inbound;
mod link;
mod pace;
mod reports;
mod settings;
mod unique;

use std::cell::RefCell;
use std::time::Duration;

pub use connect::KEEP_ALIVE;
pub use inbound::Reader as MessageReader;
pub use pace::TelemetryPace;
use tokio::time::{Instant, sleep};

use super::control_client::ControlClient;
use super::ledger_thread::FromUplink;
use crate::config::Credentials;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// A connection that dies sooner than this does not shorten the pause: the broker may be refusing the cabinet.
const STABLE_AFTER: Duration = Duration::from_secs(10);

pub async fn run(control: &ControlClient, credentials: &Credentials) {
    let Some(fleet) = &control.config.fleet else { return };
    let refusals = RefCell::default();
    let mut connector = connect::connector(fleet, credentials);
    let mut backoff = Backoff::default();
    loop {
        let started = Instant::now();
        let reason = connection::run(&mut connector, control, fleet, credentials, &refusals).await;
        let was_connected = control.connected.replace(false);
        // If the ledger's thread misses this, it only offers batches that nobody takes.
        let _ = control.ledger.sender.try_send(FromUplink::LinkDown);
        if was_connected && started.elapsed() >= STABLE_AFTER {
            backoff = Backoff::default();
        }
        // A night without signal is one line in the log.
        if control.fleet_problem.replace(Some(reason.clone())).as_ref() != Some(&reason) {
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
