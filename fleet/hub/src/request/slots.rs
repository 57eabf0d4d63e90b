//! Limits on the requests that are worked on at once. Further ones wait their turn without a thread, so that payments,
//! health checks and the cabinets always find a thread and a connection to the database.

use std::collections::HashMap;
use std::hash::Hash;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::store::db::lock;

const FOR_ALL_USERS: usize = 6;
const FOR_ONE_USER: usize = 3;
/// For pages that need no session. Signing in is the slow one.
const FOR_PUBLIC_PAGES: usize = 4;
/// For the pages that players reach from a sticker. They are apart from all the others, so a flood delays only itself.
const FOR_PLAYERS_PAGES: usize = 2;
/// These wait for the payment provider, so further ones are turned away at once.
const FOR_CHECKOUTS: usize = 8;
/// Players' requests that are waiting or being worked on. Further ones are turned away at once.
const MAX_PLAYERS: usize = 64;
const MAX_PLAYERS_AT_AN_ADDRESS: usize = 16;
/// The least time between the starts of two players' requests. It leaves the processor to other work.
const PLAYER_INTERVAL: Duration = Duration::from_millis(5);

/// The limit of each user or address that has a request under way.
type OwnLimits<K> = Mutex<HashMap<K, Weak<Semaphore>>>;

#[derive(Debug)]
pub struct Slots {
    users: Arc<Semaphore>,
    strangers: Arc<Semaphore>,
    by_user: OwnLimits<String>,
    players: Arc<Semaphore>,
    players_turn: Arc<Semaphore>,
    players_pages: Arc<Semaphore>,
    checkouts: Arc<Semaphore>,
    by_address: OwnLimits<Option<IpAddr>>,
}

/// Keep it for as long as the request has a thread.
#[derive(Debug)]
pub struct Slot {
    _permits: Vec<OwnedSemaphorePermit>,
}

impl Default for Slots {
    fn default() -> Self {
        let [users, strangers, players, players_turn, players_pages, checkouts] =
            [FOR_ALL_USERS, FOR_PUBLIC_PAGES, MAX_PLAYERS, 1, FOR_PLAYERS_PAGES, FOR_CHECKOUTS]
                .map(|count| Arc::new(Semaphore::new(count)));
        let (by_user, by_address) = Default::default();
        Self { users, strangers, by_user, players, players_turn, players_pages, checkouts, by_address }
    }
}

impl Slots {
    /// `user` is the name of a token or a user, or `None` for a stranger.
    pub async fn take(&self, user: Option<&str>) -> Slot {
        let of_user = |user: &str| vec![own(&self.by_user, user.to_owned(), FOR_ONE_USER), self.users.clone()];
        let limits = user.map_or_else(|| vec![self.strangers.clone()], of_user);
        let mut permits = Vec::new();
        for limit in limits {
            permits.extend(limit.acquire_owned().await);
        }
        Slot { _permits: permits }
    }

    /// `None` if too many players are waiting. The address is kept only while its request lasts.
    pub async fn take_for_player(&self, address: Option<IpAddr>, is_checkout: bool) -> Option<Slot> {
        let subscriber = address.map(|address| match address.to_canonical() {
            // One subscriber has a whole /64.
            IpAddr::V6(address) => IpAddr::V6((address.to_bits() >> 64 << 64).into()),
            address => address,
        });
        let at_address = own(&self.by_address, subscriber, MAX_PLAYERS_AT_AN_ADDRESS).try_acquire_owned().ok()?;
        let place = self.players.clone().try_acquire_owned().ok()?;
        let turn = self.players_turn.acquire().await.ok()?;
        tokio::time::sleep(PLAYER_INTERVAL).await;
        drop(turn);
        let thread = match is_checkout {
            true => self.checkouts.clone().try_acquire_owned().ok()?,
            false => self.players_pages.clone().acquire_owned().await.ok()?,
        };
        Some(Slot { _permits: vec![at_address, place, thread] })
    }
}

fn own<K: Eq + Hash>(limits: &OwnLimits<K>, key: K, most: usize) -> Arc<Semaphore> {
    let mut limits = lock(limits);
    limits.retain(|_, limit| limit.strong_count() > 0);
    let own = limits.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| Arc::new(Semaphore::new(most)));
    limits.insert(key, Arc::downgrade(&own));
    own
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

    #[tokio::test]
    async fn a_flood_of_players_is_turned_away_and_takes_no_slot_of_anybody_else() {
        let slots = Slots::default();
        let mut waiting = Vec::new();
        for (address, admitted) in [(1, 16), (2, 16), (3, 16), (4, 16), (5, 0)] {
            let mut flood = Vec::from_iter(
                (0..100).map(|_| Box::pin(slots.take_for_player(Some([10, 0, 0, address].into()), false))),
            );
            flood.retain_mut(|request| request.now_or_never().is_none());
            assert_eq!(flood.len(), admitted);
            waiting.push(flood);
        }
        assert!([None, Some("kim")].iter().all(|user| slots.take(*user).now_or_never().is_some()));
        drop(waiting);
        assert!(slots.take_for_player(None, true).await.is_some());
    }
}
