//! The hub's connection to its broker, and the thread that works through what arrives.
//!
//! The `listener` only puts messages in the inbox and never waits for the database, so the broker never finds the hub
//! slow. The `worker` does the rest. It uses `intake` to parse messages ahead, and `leadership` to learn whether this
//! hub leads. The two share the `worker_state`.

mod intake;
mod leadership;
mod listener;
mod worker;
mod worker_state;

use std::sync::Arc;
use std::time::Duration;

use clawfleet_mqtt::Connector;
pub use listener::Broker;
use listener::Listener;
use tokio::sync::watch;
use worker_state::WorkerState;

use super::engine::Inbox;
use crate::store::db::lock;
use crate::{Hub, Result};

const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_secs(5);
/// For each of the broker's addresses.
const CONNECT_WITHIN: Duration = Duration::from_secs(10);

/// Tells the worker to end when the future that started it is dropped.
struct StopOnDrop(Arc<WorkerState>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.change(|state| (state.is_stopping, state.session) = (true, None));
    }
}

impl Hub {
    /// Keeps the hub connected and at work for as long as this is polled. It returns only if the worker dies.
    pub async fn work(&self, broker: &Broker) -> Result<()> {
        let (set_leading, mut leading) = watch::channel(None);
        let shared = Arc::new(WorkerState::default());
        self.set_waker(shared.clone());
        let (runtime, _stop) = (tokio::runtime::Handle::current(), StopOnDrop(shared.clone()));
        let (listener, worker_shared) = (Listener { hub: self, shared: &shared }, shared.clone());
        let worker = self.blocking(move |hub| {
            worker::run(hub, &worker_shared, &runtime, &set_leading);
            Ok(())
        });
        let connect = async {
            let mut connector = Connector::new(&broker.host, broker.port, broker.tls.clone(), CONNECT_WITHIN);
            let (mut pause, mut last_failure) = (FIRST_RETRY, String::new());
            loop {
                let role = *leading.borrow_and_update();
                let failure = tokio::select! {
                    // Leading takes other subscriptions, and the retained messages that come with them.
                    Ok(()) = leading.changed() => None,
                    failure = listener.listen(&mut connector, broker, role == Some(true)), if role.is_some() => Some(failure),
                    else => std::future::pending().await,
                };
                if lock(&shared.state).session.is_some() {
                    (pause, last_failure) = (FIRST_RETRY, String::new());
                }
                shared.set_session(None, Inbox::default());
                if let Some(failure) = failure {
                    if failure != last_failure {
                        tracing::warn!("no connection to the broker at {broker:?}: {failure}");
                    }
                    tokio::time::sleep(pause.mul_f64(0.5 + fastrand::f64())).await;
                    (pause, last_failure) = ((pause * 2).min(LAST_RETRY), failure);
                }
            }
        };
        tokio::select! {
            ended = worker => ended,
            never = connect => never,
            () = self.send_notices_forever() => Ok(()),
            () = self.send_notifications_forever() => Ok(()),
            () = self.make_deltas_forever() => Ok(()),
            () = self.settle_checkouts_forever() => Ok(()),
            () = self.check_payments_forever() => Ok(()),
        }
    }
}
