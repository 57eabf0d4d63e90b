//! The start of `cabinetd run`: choosing between the package's own program and the releases in the data folder.
//!
//! A proven release takes this process's place. A release on trial runs as its child, so that a known program judges it.
//!
//! - `supervisor`: running that child. `judge`: what its behaviour means.

mod judge;
mod supervisor;

use std::os::unix::process::CommandExt;
use std::path::PathBuf;

use anyhow::{Result, bail};
use clawfleet_protocol::release::{Failure, Release};
use judge::Verdict;

use crate::arguments::ConfigArg;
use crate::config::UpdateConfig;
use crate::daemon::{self, restart};
use crate::lock::InstanceLock;
use crate::logging;
use crate::update::{Handover, Postponed, ReleaseFolder, Setback, State, Trial, package_id};

struct Launcher<'a> {
    argument: &'a ConfigArg,
    config: UpdateConfig,
    folder: ReleaseFolder,
    own: Handover,
}

pub fn run(argument: &ConfigArg) -> Result<()> {
    if let Some(handover) = Handover::received() {
        return daemon::run(argument, handover);
    }
    let own = Handover::of_this_program();
    let config = UpdateConfig::load(&argument.config).filter(|config| config.require_enabled().is_ok());
    let found = config.map(|config| (ReleaseFolder::new(&config.data_dir), config));
    match found.filter(|(folder, _)| folder.path().is_dir()) {
        Some((folder, config)) => Launcher { argument, config, folder, own }.launch(),
        None => daemon::run(argument, own),
    }
}

impl Launcher<'_> {
    fn launch(self) -> Result<()> {
        // A launcher that was killed takes its child with it, and that takes a moment.
        let is_running = InstanceLock::is_held(&self.config.data_dir) || InstanceLock::is_held(self.folder.path());
        if is_running {
            bail!("another cabinetd is already running on {}, and holds its lock", self.config.data_dir.display());
        }
        let lock = InstanceLock::take(self.folder.path())?;
        // A trial whose start cannot be counted is not begun, because it could then repeat for ever.
        if let Ok(Some((trial, program))) = self.folder.change(|state| self.due_trial(state)) {
            return self.try_release(&trial, program);
        }
        let mut choice = (self.own.package.clone(), self.own.clone());
        // The proven program also runs on a card that cannot be written.
        let _ = self.folder.change(|state| choice = self.proven_program(state));
        drop(lock);
        match choice {
            (_, handover @ Handover { release: None, .. }) => daemon::run(self.argument, handover),
            (program, handover) => {
                let error = restart::command(&program, Some(&handover)).exec();
                let setback = Setback::new(Failure::Crashed, format!("it cannot be started: {error}"));
                self.folder.change(|state| state.abandon_current(setback))?;
                Err(restart::exec(&self.own.package))
            }
        }
    }

    fn checked(&self, release: Option<&Release>) -> Result<PathBuf, Setback> {
        let Some(release) = release else { return Ok(self.own.package.clone()) };
        self.config.admit(release)?;
        self.folder.verified(release)
    }

    fn due_trial(&self, state: &mut State) -> Option<(Trial, PathBuf)> {
        if state.needs_retreat() && state.trial.as_ref().is_none_or(|trial| trial.postponed.is_some()) {
            state.begin_retreat(
                state.previous.as_ref().map(Release::id).or_else(|| package_id(&self.own.package).ok())?,
            );
        }
        let trial = state.start_trial()?;
        let program = self.checked(trial.release.as_ref()).map_err(|setback| state.give_up(setback)).ok()?;
        Some((trial, program))
    }

    fn proven_program(&self, state: &mut State) -> (PathBuf, Handover) {
        let program = loop {
            match self.checked(state.current.as_ref()) {
                Ok(program) => break program,
                Err(setback) => state.abandon_current(setback),
            }
        };
        state.short_starts += u32::from(state.current.is_some());
        let postponed = state.trial.as_mut().and_then(|trial| trial.postponed.as_mut());
        let is_comparison = postponed.is_some_and(|it| std::mem::replace(it, Postponed::Earlier) == Postponed::JustNow);
        (program, Handover { release: state.current.as_ref().map(Release::id), is_comparison, ..self.own.clone() })
    }

    fn try_release(&self, trial: &Trial, program: PathBuf) -> Result<()> {
        let mut log = logging::start(self.config.log)?;
        log.keep_in(&self.config.data_dir)?;
        tracing::info!("release {} is on trial", trial.id);
        let handover = Handover {
            release: trial.release.as_ref().map(Release::id),
            order: trial.order.clone(),
            faults: trial.faults.clone(),
            ..self.own.clone()
        };
        let pass = || {
            self.folder
                .change(State::pass)
                .inspect(|()| tracing::info!("release {} has passed its trial", trial.id))
                .is_ok()
        };
        let verdict = supervisor::run(&program, handover, &self.config.table, pass);
        daemon::leave_safe(&self.argument.config);
        if let Verdict::Strike(Setback { detail, .. }) | Verdict::Failed(Setback { detail, .. }) = &verdict {
            tracing::warn!("release {} is not healthy: {detail}", trial.id);
        }
        match verdict {
            Verdict::Stopped => return Ok(()),
            Verdict::Ended(how) => bail!("the daemon {how}"),
            Verdict::Restart => {}
            Verdict::Strike(setback) => self.folder.change(|state| state.strike(setback))?,
            Verdict::Failed(setback) => self.folder.change(|state| state.give_up(setback))?,
            Verdict::Superseded => self.folder.change(|state| state.trial = None)?,
            Verdict::Lacks(lack) => {
                tracing::warn!(
                    "release {} did not {}, so the program before it tries to",
                    trial.id,
                    lack.missed_step()
                );
                self.folder.change(|state| state.postpone(lack))?;
            }
        }
        restart::prepare();
        drop(log);
        Err(restart::exec(&self.own.package))
    }
}
