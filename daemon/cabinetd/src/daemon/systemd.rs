//! What systemd is told. It hears that the daemon is ready or alive only when the control thread has just answered.

use std::time::Duration;

use sd_notify::NotifyState;
use tokio::time::sleep;

use super::control_client::ControlClient;
use super::restart;

/// How long a drain may go without a sign of life.
const DRAIN_PERIOD: Duration = Duration::from_secs(3);
/// Nothing is powered meanwhile, and closing a ledger on an SD card can take longer than a stop is given.
const CLOSE_WITHIN: Duration = Duration::from_secs(30);

pub async fn serve(control: &ControlClient) {
    while !control.is_responding().await {
        sleep(Duration::from_millis(100)).await;
    }
    ready();
    tracing::info!("ready");
    tokio::join!(feed_watchdog(control), prolong_drain(control));
}

pub fn ready() {
    if let Err(error) = sd_notify::notify(&[NotifyState::Ready]) {
        tracing::warn!("cannot tell systemd that the cabinet is ready: {error}");
    }
    sd_notify::watchdog_enabled().into_iter().for_each(restart::tighten_watchdog);
}

/// For the launcher, which watches the control loop of a release on trial itself.
pub fn alive(is_stopping: bool) {
    let _ = sd_notify::notify(&[NotifyState::Watchdog]);
    if is_stopping {
        extend_timeout(DRAIN_PERIOD);
    }
}

pub fn stopping() {
    let _ = sd_notify::notify(&[NotifyState::Stopping]);
}

/// Call it once the outputs are safe.
pub fn closing() {
    extend_timeout(CLOSE_WITHIN);
}

async fn feed_watchdog(control: &ControlClient) {
    let Some(period) = sd_notify::watchdog_enabled() else { return };
    while_responding(control, period, || drop(sd_notify::notify(&[NotifyState::Watchdog]))).await;
}

/// systemd runs no watchdog while it waits for a service to stop. Its stop timeout, put off a little at a time, is one.
async fn prolong_drain(control: &ControlClient) {
    control.draining.notified().await;
    while_responding(control, DRAIN_PERIOD, || extend_timeout(DRAIN_PERIOD)).await;
}

async fn while_responding(control: &ControlClient, period: Duration, tell: impl Fn()) {
    loop {
        if control.is_responding().await {
            tell();
        }
        sleep(period / 3).await;
    }
}

fn extend_timeout(by: Duration) {
    let _ = sd_notify::notify(&[NotifyState::Custom(&format!("EXTEND_TIMEOUT_USEC={}", by.as_micros()))]);
}
