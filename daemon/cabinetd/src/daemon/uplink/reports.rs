//! What the cabinet publishes by itself: its status, the ledger's batches, and telemetry.

use std::cell::Cell;
use std::time::Duration;

use clawfleet_protocol::capabilities::Capabilities;
use clawfleet_protocol::commissioning::Commissioning;
use clawfleet_protocol::message::{LedgerSpan, Presence, Telemetry};
use clawfleet_protocol::release::Program;
use clawfleet_protocol::topic::Channel;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use super::link::{CLOSED, Ended, Link};
use super::pace::TelemetryPace;
use crate::daemon::ledger_thread::FromUplink;
use crate::daemon::system;

/// When a batch has had no answer for this long, the status is sent again, since the fleet may hold a stale one.
const ANNOUNCE_AFTER: Duration = Duration::from_secs(2);
/// While batches stay unanswered, the status is repeated no more often than this.
const ANNOUNCE_AGAIN_AFTER: Duration = Duration::from_secs(60);

/// How often the inputs are looked at while the office is watching.
const LIVE_VIEW_EVERY: Duration = Duration::from_millis(500);

/// Decides when batches have gone unanswered for so long that the status must be sent again.
#[derive(Debug, Default)]
pub struct Unanswered {
    /// While batches wait for an acknowledgement, the time after which one more batch repeats the status.
    announce_at: Cell<Option<Instant>>,
    is_due: Notify,
}

impl Unanswered {
    pub fn on_acknowledgement(&self) {
        self.announce_at.set(None);
    }

    fn on_batch(&self) {
        match self.announce_at.get() {
            None => self.announce_at.set(Some(Instant::now() + ANNOUNCE_AFTER)),
            Some(due) if Instant::now() >= due => {
                self.announce_at.set(Some(Instant::now() + ANNOUNCE_AGAIN_AFTER));
                self.is_due.notify_one();
            }
            Some(_) => {}
        }
    }
}

/// Publishes the retained status at the start of a link, and again when the trusted keys, the staff PINs, the ledger's
/// epoch or its oldest entry change, or when batches go unacknowledged.
pub async fn announce(link: &Link<'_>, program: Option<&Program>, unanswered: &Unanswered) -> Ended {
    let (mut progress, mut rotation) = (link.control.ledger.progress.clone(), link.control.ledger.keys.clone());
    let mut pins = link.control.staff.subscribe();
    loop {
        let (program, staff) = (program.cloned(), *pins.borrow_and_update());
        let (ledger, keys) = (progress.borrow_and_update().span, link.trusted_keys());
        let (software, supports) =
            (crate::version::VERSION.to_owned(), Some(Capabilities::in_mode(link.control.config.mode)));
        link.publish(
            Channel::Status,
            &Presence {
                online: true,
                link: link.token,
                software,
                supports,
                keys: keys.clone(),
                program,
                staff,
                ledger,
            },
        )
        .await?;
        let start = |span: Option<LedgerSpan>| span.map(|span| (span.epoch, span.oldest));
        let is_open = tokio::select! {
            moved = progress.wait_for(|now| start(now.span) != start(ledger)) => moved.is_ok(),
            rotated = rotation.wait_for(|now| now.trusted(&link.fleet.trusted_keys) != keys) => rotated.is_ok(),
            () = unanswered.is_due.notified() => true,
            changed = pins.changed() => changed.is_ok(),
        };
        if !is_open {
            return Err(CLOSED.to_owned());
        }
    }
}

pub async fn send_batches(link: &Link<'_>, unanswered: &Unanswered) -> Ended {
    let mut due = link.control.ledger.batch.clone();
    due.mark_unchanged();
    while !link.control.ledger.sender.try_send(FromUplink::LinkUp) {
        sleep(Duration::from_secs(1)).await;
    }
    loop {
        due.changed().await.map_err(|_| CLOSED)?;
        let batch = due.borrow_and_update().clone();
        if let Some(batch) = batch {
            unanswered.on_batch();
            link.publish(Channel::Ledger, &*batch).await?;
        }
    }
}

pub async fn send_telemetry(link: &Link<'_>) -> Ended {
    let (mut watched, mut refusals) = (link.control.status.subscribe(), link.control.refused.subscribe());
    let mut pace = TelemetryPace::default();
    send_live_view(link).await?;
    loop {
        let (status, refused) = (watched.borrow_and_update().clone(), *refusals.borrow_and_update());
        let wait = pace.wait(&status, refused, system::uptime());
        if wait.is_zero() {
            pace.sent(status.clone(), refused, system::uptime());
            link.publish(Channel::Telemetry, &Telemetry { status, health: link.control.health(), commissioning: None })
                .await?;
            continue;
        }
        tokio::select! {
            () = sleep(wait) => {}
            _ = watched.changed() => {}
            _ = refusals.changed() => {}
            () = link.control.telemetry_due.notified() => {
                send_live_view(link).await?;
                pace = TelemetryPace::default();
            }
        }
    }
}

/// Sends telemetry with the live view whenever something changes, for as long as the office is watching.
async fn send_live_view(link: &Link<'_>) -> Result<(), String> {
    let mut sent = None;
    while let Some((status, view)) = link.control.commissioning().await {
        let shown = Some((status.clone(), Commissioning { now_ms: 0, ..view.clone() }));
        if shown != sent {
            let telemetry = Telemetry { status, health: link.control.health(), commissioning: Some(view) };
            link.publish(Channel::Telemetry, &telemetry).await?;
            sent = shown;
        }
        sleep(LIVE_VIEW_EVERY).await;
    }
    Ok(())
}
