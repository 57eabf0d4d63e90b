//! The policy's thread. It waits for the child process, so that the control thread does not.

use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::Duration;

use anyhow::Result;
use clawfleet_core::{Answer, Ask, Edit, Request, Stimulus, Ticket};
use clawfleet_runtime::PolicyClient;

use super::control::{Message, Question};
use super::queue::{Sender, Waker};
use super::{control_client, system};

const MAX_WAITING: usize = 32;
const CLOSE_WITHIN: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub struct PolicyThread {
    pub asks: Sender<(Ticket, Ask)>,
    close: Sender<SyncSender<()>>,
}

impl PolicyThread {
    /// Ends the policy's process and waits for it, which the program that takes this one's place could not.
    pub fn close(self) {
        let (done, closed) = sync_channel(1);
        self.close.send(done);
        let _ = closed.recv_timeout(CLOSE_WITHIN);
    }
}

pub fn start(mut policies: PolicyClient, to_control: Sender<Message>) -> Result<PolicyThread> {
    let waker = Waker::new()?;
    let (sender, asks) = waker.queue::<(Ticket, Ask)>(MAX_WAITING);
    let (close, closing) = waker.queue::<SyncSender<()>>(1);
    super::thread::spawn("policy", to_control.clone(), move || {
        loop {
            waker.wait(None, None);
            if let Ok(done) = closing.try_recv() {
                // `done` is dropped after the policy client, and that ends the wait.
                return drop((policies, done));
            }
            for (ticket, ask) in asks.try_iter() {
                // A new file is noticed when a game is next on its way, and takes over between games.
                if matches!(&ask, Ask::Decide { call, .. } if policies.file_changed(&call.payout.policy)) {
                    let reload = Request::Settings { author: "plugin folder".to_owned(), edit: Edit::ReloadPolicy };
                    to_control.send(Message::Question(control_client::RELOAD, Question::Request(reload)));
                }
                let now = system::now();
                let unix_time = if now.synced { u64::try_from(now.time_ms / 1000).unwrap_or(0) } else { 0 };
                let answer = match getrandom::u64() {
                    Ok(seed) => policies.answer(ask, seed, unix_time),
                    Err(error) => Answer::Failed(format!("the system gave no random seed: {error}")),
                };
                to_control.send(Message::Stimulus(Stimulus::Answer(ticket, answer)));
            }
        }
    })?;
    Ok(PolicyThread { asks: sender, close })
}
