//! What a release on trial tells the launcher that judges it.

use std::future::pending;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use clawfleet_core::Stimulus;
use clawfleet_protocol::status::{State, Status};
use clawfleet_protocol::trouble::{Severity, Trouble};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::sync::Notify;
use tokio::time::sleep;

use crate::daemon::control::Message;
use crate::daemon::control_client::ControlClient;
use crate::daemon::ledger_thread::FromUplink;
use crate::update::TrialMessage;

const HEARTBEAT: Duration = Duration::from_millis(500);

/// Runs `afterwards` once the trial has passed, or at once if there is none.
pub async fn run(control: &ControlClient, afterwards: impl Future) {
    let Some(launcher) = &control.start.launcher else { return drop(afterwards.await) };
    let passed = Notify::new();
    let after_trial = async {
        passed.notified().await;
        while !control.ledger.sender.try_send(FromUplink::TrialPassed) {
            sleep(HEARTBEAT).await;
        }
        afterwards.await
    };
    let report_hub = async {
        control.reached_hub().await;
        TrialMessage::ReachedHub.send(launcher);
    };
    tokio::join!(after_trial, report_hub, report_life(control, launcher), listen(control, launcher, &passed));
}

async fn report_life(control: &ControlClient, launcher: &UnixStream) {
    loop {
        if let Ok(telemetry) = control.telemetry().await {
            TrialMessage::Alive.send(launcher);
            hardware_report(&telemetry.status, &control.start.handover.faults).inspect(|report| report.send(launcher));
        }
        sleep(HEARTBEAT).await;
    }
}

/// A cabinet that is ready for a player has homed, which runs every motor. One that had a fault before the trial does not
/// home, so it proves only that it has opened its hardware.
fn hardware_report(status: &Status, faults_before: &[String]) -> Option<TrialMessage> {
    let is_old = |fault: &&Trouble| faults_before.iter().any(|before| before == fault.name());
    if let Some(fault) = status.faults.iter().find(|fault| fault.severity() == Severity::Halt && !is_old(fault)) {
        return Some(TrialMessage::Fault(fault.name().to_owned()));
    }
    let is_ready = matches!(status.state, State::Idle | State::Cooling) || status.state.is_in_game();
    (is_ready || status.faults.iter().any(|fault| is_old(&fault))).then_some(TrialMessage::DroveHardware)
}

async fn listen(control: &ControlClient, launcher: &UnixStream, passed: &Notify) {
    let stream = launcher.set_nonblocking(true).and_then(|()| tokio::net::UnixStream::from_std(launcher.try_clone()?));
    if let Ok(stream) = stream {
        let mut lines = BufReader::new(stream).lines();
        while let Ok(Some(line)) = lines.next_line().await {
            if serde_json::from_str(&line).is_ok_and(|message: TrialMessage| message == TrialMessage::Passed) {
                passed.notify_one();
            }
        }
    }
    // Nobody watches this daemon any more, and the next launcher needs its lock.
    control.to_control.send(Message::Stimulus(Stimulus::Stop));
    pending().await
}
