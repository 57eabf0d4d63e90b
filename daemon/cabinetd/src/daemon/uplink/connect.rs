//! The options of a connection to the broker, and why one failed.

use std::time::Duration;

use clawfleet_mqtt::{Client, Connection, Connector, Problem};
use clawfleet_protocol::bytes::Hex;
use clawfleet_protocol::message::{MAX_PACKET_BYTES, Presence};
use clawfleet_protocol::topic::{Channel, Name};
use rumqttc::NetworkOptions;
use rumqttc::v5::mqttbytes::QoS;
use rumqttc::v5::mqttbytes::v5::LastWill;
use rumqttc::v5::{AsyncClient, MqttOptions};

use crate::config::{Credentials, Fleet};
use crate::daemon::system;

/// Under the few minutes after which a carrier's NAT forgets a quiet connection.
pub const KEEP_ALIVE: Duration = Duration::from_secs(90);
/// For each of the broker's addresses.
const CONNECT_WITHIN: Duration = Duration::from_secs(20);
/// Publishes that may be queued, and as many again that may be unacknowledged by the broker.
const MAX_OUTBOUND: u16 = 16;

pub fn connector(fleet: &Fleet, credentials: &Credentials) -> Connector {
    Connector::new(&fleet.broker.host, fleet.broker.port, credentials.tls.clone(), CONNECT_WITHIN)
}

/// Returns once the broker has accepted the login, or with the reason why no address of the broker has.
pub async fn connect(
    connector: &mut Connector,
    id: &Name,
    fleet: &Fleet,
    credentials: &Credentials,
    link: Hex<8>,
) -> Result<(AsyncClient, Connection), String> {
    let offline = serde_json::json!(Presence {
        online: false,
        link,
        software: String::new(),
        supports: None,
        keys: Vec::new(),
        program: None,
        staff: None,
        ledger: None
    });
    let will = LastWill::new(Channel::Status.topic(&fleet.name, id), offline.to_string(), QoS::AtLeastOnce, true, None);
    let options = |host: &str, port| {
        let mut network = NetworkOptions::new();
        network.set_tcp_nodelay(true);
        let mut options = MqttOptions::new(format!("{}:{id}", fleet.name), host, port);
        options
            .set_last_will(will.clone())
            .set_keep_alive(KEEP_ALIVE)
            .set_network_options(network)
            .set_outgoing_inflight_upper_limit(MAX_OUTBOUND)
            // Told this, the broker keeps a larger message to itself. Otherwise that would break every connection.
            .set_max_packet_size(Some(MAX_PACKET_BYTES));
        if let Some(password) = &credentials.password {
            options.set_credentials(id.as_str(), password);
        }
        options
    };
    connector.connect(options).await.map_err(explain)
}

/// In words for a technician, and the same words while the cause is the same.
pub fn explain(problem: Problem) -> String {
    problem.explain(Client::Cabinet { is_clock_synced: system::is_clock_synced() })
}
