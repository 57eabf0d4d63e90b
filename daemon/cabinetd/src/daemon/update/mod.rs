//! The daemon's part in an update: from the order in the books to the restart, and the entry about how it ended.
//!
//! Each step follows from the books and from the state on the card, so it goes on after any power cut.
//!
//! - `obtain`: getting a release's program onto the card. `trial`: what a release on trial tells the launcher.

mod obtain;
mod trial;

use std::future::pending;
use std::time::Duration;

use clawfleet_core::Request;
use clawfleet_protocol::books::InstallOrder;
use clawfleet_protocol::event::Event;
use clawfleet_protocol::release::{Failure, Label, Program, ReleaseId, Update};
pub use obtain::admit;
use tokio::time::{sleep, timeout};

use super::control::Message;
use super::control_client::ControlClient;
use super::part_file::{FetchError, on_disk, unwritable};
use super::restart;
use crate::update::{Lack, ReleaseFolder, Setback, State, Trial, package_id};

const RETRY_AFTER: Duration = Duration::from_secs(60);
/// A release that runs this long, or reaches the hub sooner, has stayed up.
const STEADY_AFTER: Duration = Duration::from_secs(60);
/// A player who has credit gets this long to begin the next game before the switch.
const PLAYER_PAUSE: Duration = Duration::from_secs(15);
const ASK_EVERY: Duration = Duration::from_secs(2);

struct Updater<'a> {
    control: &'a ControlClient,
    folder: ReleaseFolder,
}

/// The program that is running, if the cabinet takes updates.
pub async fn program(control: &ControlClient) -> Option<Program> {
    control.config.updates().require_enabled().ok()?;
    let id = match &control.start.handover.release {
        Some(id) => id.clone(),
        None => package(control).await.ok()?,
    };
    Some(Program { id, architecture: std::env::consts::ARCH.to_owned() })
}

async fn package(control: &ControlClient) -> Result<ReleaseId, String> {
    let read = |path: &std::path::PathBuf| {
        package_id(path).map_err(|error| format!("cannot read {}: {error}", path.display()))
    };
    on_disk(&control.start.handover.package, read).await.map_err(FetchError::into_reason)
}

pub async fn run(control: &ControlClient) {
    let updater = Updater { control, folder: ReleaseFolder::new(&control.config.data_dir) };
    // Until a trial is over, only the launcher changes the state.
    trial::run(control, async { tokio::join!(updater.follow_orders(), updater.mark_steady()) }).await;
}

impl Updater<'_> {
    async fn change<T: Send + 'static>(
        &self,
        change: impl FnOnce(&mut State) -> T + Send + 'static,
    ) -> Result<T, String> {
        on_disk(&self.folder, |folder| folder.change(change).map_err(unwritable)).await.map_err(FetchError::into_reason)
    }

    async fn mark_steady(&self) {
        if self.control.start.handover.release.is_some() {
            let _ = timeout(STEADY_AFTER, self.control.reached_hub()).await;
            let _ = self.change(|state| state.short_starts = 0).await;
        }
    }

    async fn follow_orders(&self) {
        let (mut upkeep, mut is_comparison) =
            (self.control.ledger.upkeep.clone(), self.control.start.handover.is_comparison);
        if self.control.config.updates().require_enabled().is_err()
            && !self.folder.path().exists()
            && upkeep.borrow().install.is_none()
        {
            return;
        }
        loop {
            let step = async {
                self.record_ended().await?;
                let order = upkeep.borrow().install.clone();
                tokio::select! {
                    done = self.carry_out(order.clone(), std::mem::take(&mut is_comparison)) => done,
                    // The order has ended, or a newer one has replaced it.
                    _ = upkeep.wait_for(|upkeep| upkeep.install != order) => Ok(()),
                }
            };
            if let Err(reason) = step.await {
                tracing::warn!("the update has to wait: {reason}");
                sleep(RETRY_AFTER).await;
            }
        }
    }

    /// Moves the updates that have ended from the state to the ledger.
    async fn record_ended(&self) -> Result<(), String> {
        while let Some(update) = self.change(|state| state.unrecorded.first().cloned()).await? {
            let id = update.id.clone();
            if self.control.ledger.upkeep.borrow().last_update != id {
                self.control.record(Event::Update(Box::new(update))).await;
            }
            self.change(move |state| state.unrecorded.retain(|update| update.id != id)).await?;
        }
        Ok(())
    }

    /// Returns when the order has ended. A restart ends this process instead.
    async fn carry_out(&self, order: Option<InstallOrder>, is_comparison: bool) -> Result<(), String> {
        let id = order.as_ref().map(|order| order.id.clone());
        let keep_own_trial = move |state: &mut State| {
            state.trial.take_if(|trial| trial.order != id);
            state.trial.clone()
        };
        let trial = self.change(keep_own_trial).await?;
        let Some(order) = order else {
            obtain::remove_unused(&self.folder).await;
            return pending().await;
        };
        let trial = match trial {
            Some(trial) => self.resume(trial, is_comparison).await?,
            None => self.prepare(order).await,
        };
        match trial {
            Some(trial) => self.switch(trial).await,
            None => Ok(()),
        }
    }

    /// Returns the trial, or records why there is none.
    async fn prepare(&self, InstallOrder { id, offer }: InstallOrder) -> Option<Trial> {
        let control = self.control;
        let wanted = match &offer {
            Some(offer) => Ok(offer.release.id()),
            None => package(control).await.map_err(|reason| Setback::new(Failure::Other, reason)),
        };
        let release =
            wanted.clone().unwrap_or(ReleaseId { label: Label::package(), hash: clawfleet_protocol::bytes::Hex::ZERO });
        let is_running = control.start.handover.release == offer.as_ref().map(|offer| offer.release.id());
        let update = match async {
            wanted?;
            obtain::obtain(control, &self.folder, offer.as_deref()).await
        }
        .await
        {
            Err(setback) => setback.of(id, release),
            Ok(()) if is_running => Update { id, release, failure: None, detail: String::new() },
            Ok(()) => return Some(Trial::new(Some(id), offer.map(|offer| offer.release), release)),
        };
        control.record(Event::Update(Box::new(update))).await;
        None
    }

    /// Waits for what a postponed trial lacked. Returns the trial, unless it is now given up.
    async fn resume(&self, trial: Trial, is_comparison: bool) -> Result<Option<Trial>, String> {
        if let Err(refusal) = self.control.config.updates().require_enabled() {
            return self.change(|state| state.give_up(refusal.into())).await.map(|()| None);
        }
        let failure = match trial.lack {
            Lack::Hub => {
                self.control.reached_hub().await;
                Failure::NoContact
            }
            Lack::Homing => {
                let _ = self.control.status.subscribe().wait_for(trial::is_ready).await;
                Failure::Other
            }
        };
        if !is_comparison || self.control.started.elapsed() > self.control.config.update.connect_within() {
            return Ok(Some(trial));
        }
        let setback = Setback::new(
            failure,
            format!("it did not {}, although the program before it does", trial.lack.missed_step()),
        );
        self.change(|state| {
            state.strike(setback);
            state.trial.clone()
        })
        .await
    }

    /// Restarts between games, and while nobody is inside the cabinet.
    async fn switch(&self, trial: Trial) -> Result<(), String> {
        let (control, mut status) = (self.control, self.control.status.subscribe());
        restart::check_config(control.config.path()).await?;
        tracing::info!("release {} is ready, and starts between games", trial.id);
        let pause = PLAYER_PAUSE.min(control.config.update.trial_length());
        loop {
            if status.borrow_and_update().credits > 0 && timeout(pause, status.changed()).await.is_ok() {
                continue;
            }
            let faults = status.borrow().faults.iter().map(|fault| fault.name().to_owned()).collect();
            let trial = Trial { faults, postponed: None, ..trial.clone() };
            self.change(|state| state.trial = Some(trial)).await?;
            if control.request(Request::Restart).await.is_ok() {
                control.to_control.send(Message::RestartAnswered);
                return pending().await;
            }
            let _ = timeout(ASK_EVERY, status.changed()).await;
        }
    }
}
