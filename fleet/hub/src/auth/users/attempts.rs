//! Limits on guessing passwords, shared by all hubs.
//!
//! A name that nobody has is counted like any other. An attempt is counted before its password is checked, so that
//! many at once gain nothing. The limit for a name alone does not hold at an address where its user has signed in
//! before, so that strangers cannot lock a user out.

use std::net::IpAddr;

use sha2::{Digest, Sha256};

use crate::store::db::Tx;
use crate::{Result, params};

const WINDOW_MS: i64 = 15 * 60 * 1000;
const MAX_FOR_A_NAME_AT_AN_ADDRESS: u64 = 10;
const MAX_FOR_AN_ADDRESS: u64 = 50;
const MAX_FOR_A_NAME: u64 = 100;
/// A user's further addresses replace their oldest.
const MAX_KNOWN_ADDRESSES: u64 = 20;

#[derive(Clone, Copy, Debug)]
pub struct Attempt<'a> {
    name: &'a str,
    address: Option<i64>,
}

fn digest(parts: &[&[u8]]) -> i64 {
    let digest = parts.iter().fold(Sha256::new(), |digest, part| digest.chain_update(part)).finalize();
    i64::from_be_bytes(std::array::from_fn(|place| digest[place]))
}

impl<'a> Attempt<'a> {
    pub fn new(name: &'a str, address: Option<IpAddr>) -> Self {
        let address = address.map(|address| match address.to_canonical() {
            IpAddr::V4(address) => digest(&[b"address", &address.octets()]),
            // One subscriber has a whole /64.
            IpAddr::V6(address) => digest(&[b"address", &address.octets()[..8]]),
        });
        Self { name, address }
    }

    fn of_name(self) -> i64 {
        digest(&[b"name", self.name.as_bytes()])
    }

    fn of_both(self) -> i64 {
        digest(&[b"both", &self.address.unwrap_or(0).to_be_bytes(), self.name.as_bytes()])
    }

    /// Each counter that holds for this attempt, with its limit.
    fn limits(self, tx: &mut Tx) -> Result<Vec<(i64, u64)>> {
        let sql = "SELECT COUNT(*) FROM sign_in_addresses WHERE name = $1 AND address = $2";
        let is_known: bool = tx.one(sql, params![self.name, self.address])?;
        let mut limits = vec![(self.of_both(), MAX_FOR_A_NAME_AT_AN_ADDRESS)];
        if !is_known {
            limits.push((self.of_name(), MAX_FOR_A_NAME));
            limits.extend(self.address.map(|address| (address, MAX_FOR_AN_ADDRESS)));
        }
        Ok(limits)
    }

    /// The minutes until it may be made, if it may not now.
    pub fn wait(self, tx: &mut Tx) -> Result<Option<u64>> {
        let mut until = None;
        for (counter, most) in self.limits(tx)? {
            let sql = "SELECT until_ms FROM sign_in_attempts WHERE bucket = $1 AND failures >= $2 AND until_ms > $3";
            until = until.max(tx.optional::<i64>(sql, params![counter, most, tx.now])?);
        }
        Ok(until.map(|until| until.abs_diff(tx.now).div_ceil(60_000)))
    }

    /// Counts it as a failure, unless it must [`wait`](Self::wait).
    pub fn count(self, tx: &mut Tx) -> Result<Option<u64>> {
        let wait = self.wait(tx)?;
        // Passwords are checked one at a time, which bounds the rows that one window can add.
        tx.execute("DELETE FROM sign_in_attempts WHERE until_ms <= $1", params![tx.now])?;
        for (counter, _) in self.limits(tx)?.into_iter().filter(|_| wait.is_none()) {
            tx.execute(
                "INSERT INTO sign_in_attempts (bucket, failures, until_ms) VALUES ($1, 1, $2)
                 ON CONFLICT (bucket) DO UPDATE SET failures = sign_in_attempts.failures + 1",
                params![counter, tx.now + WINDOW_MS],
            )?;
        }
        Ok(wait)
    }

    /// It was right. The address keeps its other failures, or one known password would buy guesses at the rest.
    pub fn clear_failures(self, tx: &mut Tx) -> Result<()> {
        let counted: Vec<_> = self.limits(tx)?.into_iter().map(|(counter, _)| counter).collect();
        let sql = "UPDATE sign_in_attempts SET failures = failures - 1 WHERE bucket IN LIST($1) AND failures > 0";
        tx.execute(sql, params![counted])?;
        tx.execute("DELETE FROM sign_in_attempts WHERE bucket = $1", params![self.of_both()])?;
        let Some(address) = self.address else { return Ok(()) };
        tx.execute(
            "INSERT INTO sign_in_addresses (name, address, time_ms) VALUES ($1, $2, $3)
             ON CONFLICT (name, address) DO UPDATE SET time_ms = $3",
            params![self.name, address, tx.now],
        )?;
        let sql = "DELETE FROM sign_in_addresses WHERE name = $1 AND address NOT IN
                   (SELECT address FROM sign_in_addresses WHERE name = $1 ORDER BY time_ms DESC LIMIT $2)";
        tx.execute(sql, params![self.name, MAX_KNOWN_ADDRESSES]).map(drop)
    }
}
