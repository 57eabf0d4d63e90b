//! What the office has ordered for the daemon itself: another program, or another address of the broker.

use serde::{Deserialize, Serialize};

use crate::command::Action;
use crate::event::Event;
use crate::is_default;
use crate::release::Offer;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Upkeep {
    /// The newest `install` command, until an `update` entry says how it ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub install: Option<InstallOrder>,
    /// The id in the newest `update` entry, so that no update is recorded twice.
    #[serde(skip_serializing_if = "is_default")]
    pub last_update: String,
    /// The newest `broker` command, until a `broker` entry says how it ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub broker_trial: Option<BrokerOrder>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub broker: Option<GivenBroker>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InstallOrder {
    pub id: String,
    /// Without one, the cabinet goes back to its package's program.
    pub offer: Option<Box<Offer>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BrokerOrder {
    pub id: String,
    pub url: String,
}

/// An address that has worked. It is used for as long as the config file has the one that it replaced.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GivenBroker {
    pub url: String,
    pub configured: String,
}

impl Upkeep {
    pub(super) fn note(&mut self, event: &Event) {
        match event {
            Event::Command { id, action: Action::Install { offer }, .. } => {
                self.install = Some(InstallOrder { id: id.clone(), offer: offer.clone() });
            }
            Event::Update(update) => {
                self.install.take_if(|order| order.id == update.id);
                self.last_update.clone_from(&update.id);
            }
            Event::Command { id, action: Action::Broker { url }, .. } => {
                self.broker_trial = Some(BrokerOrder { id: id.clone(), url: url.clone() });
            }
            Event::Broker { id, url, configured, problem } => {
                self.broker_trial.take_if(|order| order.id == *id);
                if problem.is_none() {
                    self.broker = Some(GivenBroker { url: url.clone(), configured: configured.clone() });
                }
            }
            _ => {}
        }
    }
}
