//! The connection to the fleet's broker: MQTT 5, outbound only.
//!
//! - here: connecting, and connecting again.
//! - `connect`: the options of a connection, and why one failed. `broker`: which address to use.
//! - `inbound`: reading what the fleet sends. `unique`: refusing a key that is given twice.
//! - `connection`: one connection, from its first packet to its last. `link`: what its futures share.
//! - `settings` and `commands`: the two channels that change the cabinet. `reports`: what the cabinet publishes.
//! - `chunks`: asking for the parts of a file. `fetch`: a plugin's file.
//! - `pace`: how often telemetry goes out, and messages come in.

mod broker;
mod chunks;
mod commands;
mod connect;
mod connection;
#[cfg(feature = "payout")]
mod fetch;
mod inbound;
mod link;
mod pace;
mod reports;
mod settings;
mod unique;

use std::cell::RefCell;
use std::time::Duration;

use clawfleet_protocol::release::Program;
pub use connect::KEEP_ALIVE;
pub use inbound::Reader as MessageReader;
pub use pace::TelemetryPace;
use settings::Refusals;
use tokio::time::{Instant, sleep};

use super::control_client::ControlClient;
use super::ledger_thread::FromUplink;
use super::update;
use crate::config::{Credentials, Fleet};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// A connection that dies sooner than this does not shorten the pause: the broker may be refusing the cabinet.
const STABLE_AFTER: Duration = Duration::from_secs(10);

pub async fn run(control: &ControlClient, credentials: &Credentials) {
    let Some(configured) = &control.config.fleet else { return };
    let (refusals, program) = (RefCell::default(), update::program(control).await);
    loop {
        let upkeep = control.ledger.upkeep.borrow().clone();
        let fleet = broker::choose(&upkeep, configured);
        tokio::select! {
            () = broker::until_change(control, upkeep.broker_trial, configured) => {}
            () = stay_connected(control, &fleet, credentials, &refusals, program.as_ref()) => {}
        }
        note_lost_link(control);
        control.fleet_problem.take();
    }
}

/// Returns whether the cabinet was connected.
fn note_lost_link(control: &ControlClient) -> bool {
    // If the ledger's thread misses this, it only offers batches that nobody takes.
    let _ = control.ledger.sender.try_send(FromUplink::LinkDown);
    control.connected.replace(false)
}

/// It never ends.
async fn stay_connected(
    control: &ControlClient,
    fleet: &Fleet,
    credentials: &Credentials,
    refusals: &RefCell<Refusals>,
    program: Option<&Program>,
) {
    let mut connector = connect::connector(fleet, credentials);
    let mut backoff = Backoff::default();
    loop {
        let started = Instant::now();
        let reason = connection::run(&mut connector, control, fleet, credentials, refusals, program).await;
        if note_lost_link(control) && started.elapsed() >= STABLE_AFTER {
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
