//! Which address of the broker to use. The office can give another, which the cabinet keeps only if the hub answers there.

use std::time::Duration;

use clawfleet_protocol::books::{BrokerOrder, Upkeep};
use clawfleet_protocol::event::Event;
use tokio::time::{sleep, timeout};

use crate::config::{Broker, Fleet};
use crate::daemon::control_client::ControlClient;

/// The result of a `broker` command gets this long to leave on the old connection.
const LEAVE_AFTER: Duration = Duration::from_secs(1);

/// The cabinet's credentials were loaded for one scheme, and TLS must never be dropped from afar.
pub fn parse(url: &str, fleet: &Fleet) -> Result<Broker, String> {
    let broker = Broker::try_from(url.to_owned())?;
    let why = "only the config file can change between mqtt:// and mqtts://";
    if broker.tls == fleet.broker.tls { Ok(broker) } else { Err(why.to_owned()) }
}

/// An edit of the config file's address wins over the office's.
pub fn choose(upkeep: &Upkeep, configured: &Fleet) -> Fleet {
    let given = upkeep.broker.as_ref().filter(|given| given.configured == configured.broker.to_string());
    let url = upkeep.broker_trial.as_ref().map(|order| &order.url).or(given.map(|given| &given.url));
    let broker = url.and_then(|url| parse(url, configured).ok());
    let mut fleet = configured.clone();
    fleet.broker = broker.unwrap_or(fleet.broker);
    fleet
}

/// Judges the address that is on trial, if one is. Returns when the cabinet must connect to another address.
pub async fn until_change(control: &ControlClient, trial: Option<BrokerOrder>, configured: &Fleet) {
    if let Some(BrokerOrder { id, url }) = trial {
        let within = control.config.update.connect_within();
        let has_answered = timeout(within, control.hub_answered.subscribe().changed()).await.is_ok();
        let silence = || format!("the hub did not answer there within {} s", within.as_secs());
        let problem = (!has_answered).then(|| control.fleet_problem.borrow().clone().unwrap_or_else(silence));
        control.record(Event::Broker { id, url, configured: configured.broker.to_string(), problem }).await;
        if !has_answered {
            return;
        }
    }
    let _ = control.ledger.upkeep.clone().wait_for(|upkeep| upkeep.broker_trial.is_some()).await;
    sleep(LEAVE_AFTER).await;
}
