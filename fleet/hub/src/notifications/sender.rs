//! Sends what is due. Each service has a thread of its own, so one that hangs holds up no other.

use clawfleet_language::message;
use std::time::Duration;

use super::choices::NotificationChoices;
use super::letter::{Account, Failure, Letter};
use super::service::Service;
use super::{channels, chat, digest, email, summary};
use crate::alerts::changes;
use crate::auth::users;
use crate::store::db::{ToValue, Tx, Word, from_row};
use crate::time::{DAY_MS, HOUR_MS, MINUTE_MS};
use crate::{Hub, Result, params, text};

/// Telegram takes about 30 messages a second from one bot.
const PAUSE: Duration = Duration::from_millis(50);
/// The least time between two messages to one subscription, and between two tests.
const SPACING_MS: i64 = 30_000;
const HELD_POLL_MS: i64 = 10_000;
const FIRST_RETRY_MS: i64 = 5000;
const LAST_RETRY_MS: i64 = 10 * MINUTE_MS;
const AFTER_REFUSAL_MS: i64 = HOUR_MS;
/// A condition on `subscriptions`, with the time in `$1`.
const IS_DUE: &str =
    "service IN (SELECT service FROM channels) AND ((test_ms IS NOT NULL AND test_due_ms <= $1) OR due_ms <= $1
    AND (summary_ms <= $1 OR told < (SELECT MAX(number) FROM alert_changes)))";

#[derive(Debug)]
struct Due {
    account: i64,
    address: String,
    choices: NotificationChoices,
    told: i64,
    summary_ms: Option<i64>,
    test_ms: Option<i64>,
    test_due_ms: i64,
    failures: u32,
}

from_row!(Due { account, address, choices: json, told, summary_ms, test_ms, test_due_ms, failures });

#[derive(Clone, Copy, Debug)]
enum Topic {
    /// The test that was asked for at this time.
    Test(i64),
    /// The changes of alerts up to this number.
    Alerts(i64),
    /// The summary that was due at this time.
    Summary(i64),
}

#[derive(Debug)]
enum Step {
    Send(Topic, Letter),
    WaitUntil(i64),
    /// None of the changes up to this number concerns the user.
    Skip(i64),
}

impl Hub {
    /// Sends notifications while this hub leads, for as long as this is polled.
    pub(crate) async fn send_notifications_forever(&self) {
        let due = |tx: &mut Tx, _: &Self| {
            let services =
                tx.all(&format!("SELECT DISTINCT service FROM subscriptions WHERE {IS_DUE}"), params![tx.now])?;
            Ok(services.into_iter().map(|Word(service)| service).collect())
        };
        self.work_forever(due, |hub, service| hub.send_notifications(service, || hub.is_leading())).await;
    }

    /// Sends each subscription of a service at most one message, until `may_go_on` says no. This blocks.
    pub fn send_notifications(&self, service: Service, may_go_on: impl Fn() -> bool) -> Result<()> {
        let sql = format!("SELECT account FROM subscriptions WHERE {IS_DUE} AND service = $2 ORDER BY due_ms");
        let (last, accounts) =
            self.db().write(|tx| Ok((changes::last(tx)?, tx.all::<i64>(&sql, params![tx.now, Word(service)])?)))?;
        for account in accounts.into_iter().take_while(|_| may_go_on()) {
            if let Err(error) = self.notify(service, account, last) {
                tracing::warn!("a notification by {} could not be made: {error}", service.name());
                self.db().write(|tx| update(tx, service, account, "due_ms = $3", tx.now + LAST_RETRY_MS))?;
            }
        }
        Ok(())
    }

    fn notify(&self, service: Service, account: i64, last: i64) -> Result<()> {
        let planned = self.db().read(|tx| {
            let sql = "SELECT * FROM subscriptions WHERE account = $1 AND service = $2";
            let due: Option<Due> = tx.optional(sql, params![account, Word(service)])?;
            let Some((due, channel)) = due.zip(channels::account(tx, service)?) else { return Ok(None) };
            Ok(Some((self.next_step(tx, &due, last)?, due, channel)))
        })?;
        match planned {
            None => Ok(()),
            Some((Step::Skip(last), ..)) => self.db().write(|tx| update(tx, service, account, "told = $3", last)),
            Some((Step::WaitUntil(time), ..)) => {
                self.db().write(|tx| update(tx, service, account, "due_ms = $3", time))
            }
            Some((Step::Send(topic, letter), due, channel)) => {
                let result = send(service, &channel, &letter, self.db().now());
                self.db().write(|tx| match result {
                    Ok(()) => note_delivery(tx, service, &due, topic),
                    Err(failure) => note_failure(tx, service, &due, topic, failure, &channel),
                })?;
                std::thread::sleep(PAUSE);
                Ok(())
            }
        }
    }

    fn next_step(&self, tx: &mut Tx, due: &Due, last: i64) -> Result<Step> {
        let (by, language) = (users::actor(tx, due.account)?, due.choices.language());
        let send = |topic: Topic, lines: &[String]| {
            let occasion = match topic {
                Topic::Test(time_ms) | Topic::Summary(time_ms) => time_ms,
                Topic::Alerts(_) => due.told,
            };
            Step::Send(topic, Letter::new(&due.address, &format!("{} {occasion}", by.name), lines, language))
        };
        if let Some(test_ms) = due.test_ms.filter(|_| due.test_due_ms <= tx.now) {
            return Ok(send(Topic::Test(test_ms), &[message!("notice-test").text(language)]));
        }
        if let Some(until_ms) = due.choices.quiet_until_ms(tx.now) {
            return Ok(Step::WaitUntil(until_ms));
        }
        if let Some(summary_ms) = due.summary_ms.filter(|summary_ms| *summary_ms <= tx.now) {
            return Ok(send(Topic::Summary(summary_ms), &summary::lines(tx, self, &by, language)?));
        }
        let changes = changes::between(tx, &by, due.told, last)?;
        let changes = digest::wanted(tx, &due.choices, changes)?;
        Ok(if changes.is_empty() {
            Step::Skip(last.max(due.told))
        } else if digest::is_held(tx, &changes)? {
            Step::WaitUntil(tx.now + HELD_POLL_MS)
        } else {
            send(Topic::Alerts(last), &digest::lines(tx, &by, &changes, &due.choices)?)
        })
    }
}

fn send(service: Service, channel: &Account, letter: &Letter, now: i64) -> Result<(), Failure> {
    match service {
        Service::Email => email::send(channel, letter),
        Service::Telegram => chat::send_telegram(channel, letter, now),
        Service::Line => chat::send_line(channel, letter, now),
        Service::Wecom => chat::send_wecom(channel, letter, now),
    }
}

/// `assignments` take `value` as `$3`.
fn update(tx: &mut Tx, service: Service, account: i64, assignments: &str, value: impl ToValue) -> Result<()> {
    let sql = format!("UPDATE subscriptions SET {assignments} WHERE account = $1 AND service = $2");
    tx.queue(&sql, params![account, Word(service), value])
}

/// A test is tried only once. If the user asked for another while this one was being sent, that one is kept.
fn note_test(tx: &mut Tx, service: Service, account: i64, test_ms: i64) -> Result<()> {
    let next_ms = tx.now + SPACING_MS;
    update(tx, service, account, "test_ms = NULLIF(test_ms, $3)", test_ms)?;
    update(tx, service, account, "test_due_ms = $3", next_ms)
}

fn note_delivery(tx: &mut Tx, service: Service, due: &Due, topic: Topic) -> Result<()> {
    let (now, account) = (tx.now, due.account);
    match topic {
        Topic::Test(test_ms) => note_test(tx, service, account, test_ms)?,
        Topic::Alerts(last) => update(tx, service, account, "told = $3", last)?,
        Topic::Summary(summary_ms) => {
            // The user may have chosen another time while this one was being sent.
            let sql =
                "UPDATE subscriptions SET summary_ms = $4 WHERE account = $1 AND service = $2 AND summary_ms = $3";
            tx.queue(sql, params![account, Word(service), summary_ms, due.choices.next_summary_ms(now)])?;
        }
    }
    // A test that arrives shows that what waits can be sent now.
    update(tx, service, account, "due_ms = $3", if matches!(topic, Topic::Test(_)) { now } else { now + SPACING_MS })?;
    update(tx, service, account, "failures = 0, problem = '', delivered_ms = $3", now)
}

fn note_failure(
    tx: &mut Tx,
    service: Service,
    due: &Due,
    topic: Topic,
    failure: Failure,
    channel: &Account,
) -> Result<()> {
    let (now, account) = (tx.now, due.account);
    let backoff_ms = now + (FIRST_RETRY_MS << due.failures.min(16)).min(LAST_RETRY_MS);
    let is_throttled = matches!(failure, Failure::Throttled(..));
    let (problem, due_ms) = match failure {
        Failure::Moved(address) if address != due.address => {
            return update(tx, service, account, "address = $3", address);
        }
        Failure::Moved(_) => ("the chat has moved".to_owned(), now + AFTER_REFUSAL_MS),
        Failure::Temporary(problem) => (problem, backoff_ms),
        Failure::Throttled(problem, asked_ms) => (problem, asked_ms.clamp(backoff_ms, now + DAY_MS)),
        Failure::Refused(problem) => (problem, now + AFTER_REFUSAL_MS),
    };
    if let Topic::Test(test_ms) = topic {
        note_test(tx, service, account, test_ms)?;
    }
    if is_throttled {
        update(tx, service, account, "test_due_ms = $3", due_ms)?;
    }
    // Every user reads this, and a server may repeat what it was sent.
    let problem = if channel.secret.is_empty() { problem } else { problem.replace(&channel.secret, "its secret") };
    update(tx, service, account, "due_ms = $3", due_ms)?;
    update(tx, service, account, "failures = failures + 1, problem = $3", text::detail(&problem))
}
