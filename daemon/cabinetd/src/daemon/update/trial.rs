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
    let reports =
        async { tokio::join!(report_hub, report_life(control, launcher), report_new_order(control, launcher)) };
    tokio::join!(after_trial, reports, listen(control, launcher, &passed));
}

/// A release that the office has taken back must not pass, since it could then upgrade a format.
async fn report_new_order(control: &ControlClient, launcher: &UnixStream) {
    let (mut upkeep, Some(own)) = (control.ledger.upkeep.clone(), &control.start.handover.order) else { return };
    if upkeep.wait_for(|upkeep| upkeep.install.as_ref().is_some_and(|order| order.id != *own)).await.is_ok() {
        TrialMessage::Superseded.send(launcher);
    }
}

/// A cabinet that is ready for a player has homed, which runs every motor.
pub fn is_ready(status: &Status) -> bool {
    matches!(status.state, State::Idle | State::Cooling) || status.state.is_in_game()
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

/// A cabinet that had a fault before the trial does not home, so it proves only that it has opened its hardware.
fn hardware_report(status: &Status, faults_before: &[String]) -> Option<TrialMessage> {
    let is_old = |fault: &&Trouble| faults_before.iter().any(|before| before == fault.name());
    if let Some(fault) = status.faults.iter().find(|fault| fault.severity() == Severity::Halt && !is_old(fault)) {
        return Some(TrialMessage::Fault(fault.name().to_owned()));
    }
    if is_ready(status) || status.faults.iter().any(|fault| is_old(&fault)) {
        return Some(TrialMessage::DroveHardware);
    }
    (status.state == State::Service).then_some(TrialMessage::InService)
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
