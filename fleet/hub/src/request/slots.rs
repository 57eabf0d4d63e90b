//! Limits on the requests that are worked on at once. Further ones wait their turn without a thread, so that payments,
//! health checks and the cabinets always find a thread and a connection to the database.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::store::db::lock;

const FOR_ALL_USERS: usize = 6;
const FOR_ONE_USER: usize = 3;
/// For pages that need no session. Signing in is the slow one.
const FOR_PUBLIC_PAGES: usize = 4;

#[derive(Debug)]
pub struct Slots {
    users: Arc<Semaphore>,
    strangers: Arc<Semaphore>,
    /// Only for those who have a request under way.
    by_user: Mutex<HashMap<String, Weak<Semaphore>>>,
}

/// Keep it for as long as the request has a thread.
#[derive(Debug)]
pub struct Slot {
    _permits: Vec<OwnedSemaphorePermit>,
}

impl Default for Slots {
    fn default() -> Self {
        let [users, strangers] = [FOR_ALL_USERS, FOR_PUBLIC_PAGES].map(|count| Arc::new(Semaphore::new(count)));
        Self { users, strangers, by_user: Mutex::default() }
    }
}

impl Slots {
    /// `user` is the name of a token or a user, or `None` for a stranger.
    pub async fn take(&self, user: Option<&str>) -> Slot {
        let limits = user.map_or_else(|| vec![self.strangers.clone()], |user| vec![self.own(user), self.users.clone()]);
        let mut permits = Vec::new();
        for limit in limits {
            permits.extend(limit.acquire_owned().await);
        }
        Slot { _permits: permits }
    }

    fn own(&self, user: &str) -> Arc<Semaphore> {
        let mut by_user = lock(&self.by_user);
        by_user.retain(|_, limit| limit.strong_count() > 0);
        let own = by_user.get(user).and_then(Weak::upgrade).unwrap_or_else(|| Arc::new(Semaphore::new(FOR_ONE_USER)));
        by_user.insert(user.to_owned(), Arc::downgrade(&own));
        own
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn neither_one_user_nor_all_strangers_can_take_every_slot() {
        let slots = Slots::default();
        let take = |user| std::iter::from_fn(|| slots.take(user).now_or_never()).collect::<Vec<_>>();
        let held = [None, Some("kim"), Some("lee"), Some("sam")].map(take);
        assert_eq!(held.each_ref().map(Vec::len), [4, 3, 3, 0]);
        drop(held);
        assert_eq!(take(Some("sam")).len(), 3);
    }
}
