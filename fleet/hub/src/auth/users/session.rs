//! Sessions. They are in the database, so any hub honours one, and only their digests are.

use std::net::IpAddr;

use clawfleet_language::message;
use clawfleet_protocol::bytes::Sha256Sum;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::attempts::Attempt;
use super::password::{self, MAX_PASSWORD_CHARS, MIN_PASSWORD_CHARS};
use super::{AUTHOR_PREFIX, fold, new_secret};
use crate::request::audit;
use crate::request::submission::Submission;
use crate::store::db::{Tx, from_row};
use crate::{Actor, Error, ErrorKind, Hub, Result, Role, params, text};

const HOUR_MS: i64 = 60 * 60 * 1000;
/// A session ends this long after it began, or after a week unused.
pub const SESSION_LASTS_MS: i64 = 30 * 24 * HOUR_MS;
const IDLE_MS: i64 = 7 * 24 * HOUR_MS;
/// A user's further sessions end their oldest.
const MAX_SESSIONS: u64 = 20;

/// Somebody who is signed in.
#[derive(Clone, Debug)]
pub struct Session {
    pub name: String,
    pub actor: Actor,
    pub has_password: bool,
    /// False if they have none, or came by a link within the last hour.
    pub needs_old_password: bool,
    account: i64,
    digest: Sha256Sum,
}

/// Why a password or a link was not taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Denial {
    Wrong,
    TooManyAttempts {
        minutes: u64,
    },
    /// The new password is too short or too long, or is the user's name.
    Unfit,
}

/// Returns the new session's secret.
fn begin(tx: &mut Tx, account: i64, by_link: bool) -> Result<String> {
    let (secret, digest) = new_secret()?;
    let sql = "UPDATE users SET signed_in_ms = $2 WHERE number = $1 RETURNING name";
    let name: String = tx.one(sql, params![account, tx.now])?;
    tx.execute(
        "DELETE FROM sessions WHERE account = $1 AND digest NOT IN
            (SELECT digest FROM sessions WHERE account = $1 ORDER BY seen_ms DESC LIMIT $2)",
        params![account, MAX_SESSIONS - 1],
    )?;
    let row = params![digest, account, tx.now, tx.now, by_link];
    tx.insert("sessions (digest, account, created_ms, seen_ms, by_link)", vec![row], "")?;
    let detail = json!({"name": name, "with": if by_link { "link" } else { "password" }});
    audit::record(tx, &format!("{AUTHOR_PREFIX}{name}"), "sign_in", &detail).map(|()| secret)
}

/// A stored session and its user.
struct SessionRow {
    account: i64,
    name: String,
    role: Role,
    sites: Option<Vec<i64>>,
    owner: Option<i64>,
    has_password: bool,
    created_ms: i64,
    by_link: bool,
    seen_ms: i64,
}

from_row!(SessionRow { account, name, role: word, sites: json, owner, has_password, created_ms, by_link, seen_ms });

/// All of these block.
impl Hub {
    /// The secret of a new session.
    pub fn sign_in(&self, name: &str, password: &str, from: Option<IpAddr>) -> Result<Result<String, Denial>> {
        self.with_password(&text::detail(&fold(name)), password, from, |tx, account| begin(tx, account, false))
    }

    fn with_password<T>(
        &self,
        name: &str,
        password: &str,
        from: Option<IpAddr>,
        then: impl FnOnce(&mut Tx, i64) -> Result<T>,
    ) -> Result<Result<T, Denial>> {
        let attempt = Attempt::new(name, from);
        // Somebody who is over the limit does not get as far as the lock on writing.
        let wait = match self.db().read(|tx| attempt.wait(tx))? {
            None => self.db().write(|tx| attempt.count(tx))?,
            wait => wait,
        };
        if let Some(minutes) = wait {
            return Ok(Err(Denial::TooManyAttempts { minutes }));
        }
        let sql = "SELECT password FROM users WHERE name = $1";
        let stored = self.db().read(|tx| tx.optional::<Option<String>>(sql, params![name]))?.flatten();
        if !password::matches(password, stored.clone())? {
            return Ok(Err(Denial::Wrong));
        }
        self.db().write(|tx| {
            // It may have been changed while it was being checked.
            let sql = "SELECT number FROM users WHERE name = $1 AND password = $2";
            let Some(account) = tx.optional(sql, params![name, stored])? else { return Ok(Err(Denial::Wrong)) };
            attempt.clear_failures(tx)?;
            then(tx, account).map(Ok)
        })
    }

    /// Whose link this is, while it is good. It is not used up.
    pub fn link_holder(&self, key: &str) -> Result<Option<String>> {
        let sql = "SELECT u.name FROM sign_in_links l JOIN users u ON u.number = l.account
                   WHERE l.digest = $1 AND l.expires_ms > $2";
        self.db().read(|tx| tx.optional(sql, params![Sha256Sum::digest(key), tx.now]))
    }

    /// Uses up a link, for the secret of a new session. A repeat of the same submission gets the same session.
    pub fn sign_in_by_link(&self, key: &str, submission: &Submission) -> Result<Option<String>> {
        if self.link_holder(key)?.is_none() {
            return Ok(self.db().read(|tx| submission.outcome(tx))?.and_then(|(secret, _)| secret));
        }
        let use_link = |tx: &mut Tx| {
            let sql = "DELETE FROM sign_in_links WHERE digest = $1 RETURNING account";
            tx.optional(sql, params![Sha256Sum::digest(key)])?.map(|account| begin(tx, account, true)).transpose()
        };
        self.db().write(|tx| submission.once(tx, use_link))
    }

    /// Whose session this is, with the role and the sites that they have now.
    pub fn session(&self, secret: &str) -> Result<Option<Session>> {
        let (digest, now) = (Sha256Sum::digest(secret), self.db().now());
        let found = self.db().read(|tx| {
            tx.optional(
                "SELECT s.account, u.name, u.role, u.sites, u.owner, u.password IS NOT NULL AS has_password,
                    s.created_ms, s.by_link, s.seen_ms
                 FROM sessions s JOIN users u ON u.number = s.account
                 WHERE s.digest = $1 AND s.created_ms > $2 AND s.seen_ms > $3",
                params![digest, now - SESSION_LASTS_MS, now - IDLE_MS],
            )
        })?;
        let Some(SessionRow { account, name, role, sites, owner, has_password, created_ms, by_link, seen_ms }) = found
        else {
            return Ok(None);
        };
        if now - seen_ms > HOUR_MS {
            let sql = "UPDATE sessions SET seen_ms = $2 WHERE digest = $1";
            self.db().write(|tx| tx.execute(sql, params![digest, now]))?;
        }
        let actor = Actor { name: format!("{AUTHOR_PREFIX}{name}"), role, sites, owner };
        let needs_old_password = has_password && !(by_link && now - created_ms < HOUR_MS);
        Ok(Some(Session { name, actor, has_password, needs_old_password, account, digest }))
    }

    pub fn sign_out(&self, session: &Session) -> Result<()> {
        self.db().write(|tx| tx.execute("DELETE FROM sessions WHERE digest = $1", params![session.digest])).map(drop)
    }

    /// Ends the user's other sessions, and any link of theirs.  A repeat of the same submission changes nothing, and
    /// gets the first `outcome`.
    pub fn change_password<T: Serialize + DeserializeOwned>(
        &self,
        session: &Session,
        old: &str,
        new: &str,
        submission: &Submission,
        outcome: T,
    ) -> Result<Result<T, Denial>> {
        let Session { name, actor, account, digest, .. } = session;
        if !(MIN_PASSWORD_CHARS..=MAX_PASSWORD_CHARS).contains(&new.chars().count()) || fold(new) == *name {
            return Ok(Err(Denial::Unfit));
        }
        let hash = password::hash(new)?;
        let store = |tx: &mut Tx, account: i64| {
            if tx.execute("UPDATE sessions SET by_link = 0 WHERE digest = $1", params![digest])? == 0 {
                return Err(Error::new(ErrorKind::Unauthenticated, message!("hub-session-has-ended")));
            }
            tx.execute("UPDATE users SET password = $2 WHERE number = $1", params![account, hash])?;
            tx.execute("DELETE FROM sessions WHERE account = $1 AND digest <> $2", params![account, digest])?;
            tx.execute("DELETE FROM sign_in_links WHERE account = $1", params![account])?;
            Attempt::new(name, None).clear_failures(tx)?;
            audit::record(tx, &actor.name, "change_password", &json!({"name": name})).map(|()| outcome)
        };
        let store = |tx: &mut Tx, account| submission.once(tx, |tx| store(tx, account));
        if session.needs_old_password {
            return self.with_password(name, old, None, store);
        }
        self.db().write(|tx| store(tx, *account)).map(Ok)
    }
}
