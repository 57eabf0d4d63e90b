//! What the connection shares with the worker thread.

use std::sync::{Condvar, Mutex};

use rumqttc::v5::AsyncClient;

use crate::request::hub::Wake;
use crate::store::db::lock;
use crate::sync::engine::Inbox;

/// What the connection, the worker and the API share.
#[derive(Debug, Default)]
pub(crate) struct WorkerState {
    pub state: Mutex<Pending>,
    pub changed: Condvar,
}

#[derive(Debug, Default)]
pub(super) struct Pending {
    pub inbox: Inbox,
    pub session: Option<Session>,
    /// Counts changes of `session`.
    pub generation: u64,
    /// Something was changed that the duties should see.
    pub is_woken: bool,
    pub is_stopping: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Session {
    pub client: AsyncClient,
    pub is_leading: bool,
}

impl WorkerState {
    pub fn change<T>(&self, change: impl FnOnce(&mut Pending) -> T) -> T {
        let result = change(&mut lock(&self.state));
        self.changed.notify_all();
        result
    }

    pub fn set_session(&self, session: Option<Session>, inbox: Inbox) {
        self.change(|state| {
            if state.session.is_some() || session.is_some() {
                (state.session, state.inbox) = (session, inbox);
                state.generation += 1;
            }
        });
    }
}

impl Wake for WorkerState {
    fn wake(&self) {
        self.change(|state| state.is_woken = true);
    }
}
