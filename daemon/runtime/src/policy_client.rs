//! Puts the core's questions to the payout policies. In a build without payout control there is nobody to ask.

use std::path::PathBuf;

use clawfleet_core::{Answer, Ask};
use clawfleet_host::Catalog;
use clawfleet_protocol::settings::Payout;

#[cfg(feature = "payout")]
#[derive(Debug)]
pub struct PolicyClient(pub clawfleet_host::Policies);

#[cfg(feature = "payout")]
impl PolicyClient {
    /// Runs policies in a confined child process, and writes no file.
    pub fn new(catalog: Catalog) -> Self {
        Self(clawfleet_host::Policies::new(catalog, None))
    }

    /// From now on, copies of plugin files go into `archive_dir`.
    pub fn archive_in(&mut self, archive_dir: PathBuf) {
        self.0.archive_in(archive_dir);
    }

    /// The bundled policies alone, in this process.
    pub fn in_process() -> Self {
        Self(clawfleet_host::Policies::in_process())
    }

    /// The policies for the service menu. The menu sets one value at a time, so each must be valid as it is offered.
    pub fn offers(&self) -> Vec<Payout> {
        let offer = |policy: String| {
            // This policy has no default target. This is the 1 in 10 that the other bundled policies start from.
            let target = (policy == "adaptive").then(|| ("win_rate".to_owned(), 0.1.into()));
            Payout { policy, params: target.into_iter().collect() }
        };
        self.0.names().into_iter().map(offer).collect()
    }

    /// Whether the file of the policy with this name is no longer the one that was loaded.
    pub fn file_changed(&self, name: &str) -> bool {
        self.0.file_changed_for(name)
    }

    /// `seed` and `unix_time` are for a decision: the core has neither a random source nor a wall clock.
    pub fn answer(&mut self, ask: Ask, seed: u64, unix_time: u64) -> Answer {
        let answer = match ask {
            Ask::Prepare { payout, price, file } => self.0.prepare_file(&payout, price, file).map(Answer::Prepared),
            Ask::Decide { mut call, keep_seed } => {
                let seed = if keep_seed { call.context.seed } else { seed };
                (call.context.seed, call.context.unix_time) = (seed, unix_time);
                let grip = self.0.decide(&call.policy, &call.payout, call.state.as_bytes(), &call.context);
                grip.map(|grip| Answer::Decided { seed, unix_time, grip })
            }
            Ask::Settle { call, outcome } => self
                .0
                .settle(&call.policy, &call.payout, call.state.as_bytes(), &call.context, &outcome)
                .map(Answer::Settled),
        };
        answer.unwrap_or_else(Answer::Failed)
    }
}

#[cfg(not(feature = "payout"))]
#[derive(Debug)]
pub struct PolicyClient;

#[cfg(not(feature = "payout"))]
impl PolicyClient {
    pub fn new(_: Catalog) -> Self {
        Self
    }

    pub fn archive_in(&mut self, _: PathBuf) {}

    pub fn in_process() -> Self {
        Self
    }

    pub fn offers(&self) -> Vec<Payout> {
        vec![Payout::default()]
    }

    pub fn file_changed(&self, _: &str) -> bool {
        false
    }

    pub fn answer(&mut self, _: Ask, _: u64, _: u64) -> Answer {
        Answer::Failed("this build has no payout control".to_owned())
    }
}
