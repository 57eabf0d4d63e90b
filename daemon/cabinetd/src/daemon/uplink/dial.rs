//! The options of a connection to the broker, and why one failed.

use std::time::Duration;

use clawfleet_protocol::bytes::Hex;
use clawfleet_protocol::message::{MAX_PACKET_BYTES, Presence};
use clawfleet_protocol::topic::{Channel, Name};
use rumqttc::v5::mqttbytes::v5::{ConnectReturnCode, LastWill};
use rumqttc::v5::mqttbytes::{Error as PacketError, QoS};
use rumqttc::v5::{AsyncClient, ConnectionError, EventLoop, MqttOptions, StateError};
use rumqttc::{NetworkOptions, TlsConfiguration, TlsError, Transport};
use rustls::CertificateError;

use crate::config::{Credentials, Fleet};

/// Under the few minutes after which a carrier's NAT forgets a quiet connection.
pub const KEEP_ALIVE: Duration = Duration::from_secs(90);
const CONNECT_WITHIN_S: u64 = 20;
/// Publishes that may be queued, and as many again that may be unacknowledged by the broker.
const MAX_OUTBOUND: u16 = 16;

/// It connects when its event loop is first polled.
pub fn client(id: &Name, fleet: &Fleet, credentials: &Credentials, link: Hex<8>) -> (AsyncClient, EventLoop) {
    let offline = serde_json::json!(Presence {
        online: false,
        link,
        software: String::new(),
        supports: None,
        keys: Vec::new(),
        ledger: None
    });
    let will = LastWill::new(Channel::Status.topic(&fleet.name, id), offline.to_string(), QoS::AtLeastOnce, true, None);
    let mut network = NetworkOptions::new();
    network.set_tcp_nodelay(true);
    let mut options = MqttOptions::new(format!("{}:{id}", fleet.name), &fleet.broker.host, fleet.broker.port);
    options
        .set_last_will(will)
        .set_keep_alive(KEEP_ALIVE)
        .set_connection_timeout(CONNECT_WITHIN_S)
        .set_network_options(network)
        .set_outgoing_inflight_upper_limit(MAX_OUTBOUND)
        // Told this, the broker keeps a larger message to itself. Otherwise that would break every connection.
        .set_max_packet_size(Some(MAX_PACKET_BYTES));
    if let Some(tls) = &credentials.tls {
        options.set_transport(Transport::Tls(TlsConfiguration::Rustls(tls.clone())));
    }
    if let Some(password) = &credentials.password {
        options.set_credentials(id.as_str(), password);
    }
    AsyncClient::new(options, MAX_OUTBOUND.into())
}

/// In words for a technician, and the same words while the cause is the same.
pub fn explain(error: &ConnectionError, is_clock_synced: bool) -> String {
    use CertificateError::{Expired, ExpiredContext, NotValidYet, NotValidYetContext, UnknownIssuer};
    use ConnectReturnCode::{BadUserNamePassword, NotAuthorized};

    let tls = match error {
        // Under TLS 1.3, the broker's verdict on our certificate comes after the handshake.
        ConnectionError::Tls(TlsError::Io(error))
        | ConnectionError::MqttState(StateError::Io(error) | StateError::Deserialization(PacketError::Io(error))) => {
            if error.kind() == std::io::ErrorKind::UnexpectedEof {
                return "the connection was closed at the other end".to_owned();
            }
            error.get_ref().and_then(|cause| cause.downcast_ref())
        }
        ConnectionError::ConnectionRefused(BadUserNamePassword | NotAuthorized) => {
            return "the broker does not accept this cabinet's password or certificate".to_owned();
        }
        _ => None,
    };
    if tls == Some(&rustls::Error::AlertReceived(rustls::AlertDescription::CertificateRevoked)) {
        return "this cabinet's certificate has been revoked; the office can enroll it again".to_owned();
    }
    let Some(rustls::Error::InvalidCertificate(flaw)) = tls else { return error.to_string() };
    match flaw {
        // A Pi has no clock of its own, and boots at about the time when it was last on.
        NotValidYet | NotValidYetContext { .. } if !is_clock_synced => {
            "waiting for the clock to be set from the network: by its present time, the broker's certificate is not \
             valid yet"
        }
        NotValidYet | NotValidYetContext { .. } => "the broker's certificate is not valid yet",
        Expired | ExpiredContext { .. } => "the broker's certificate has expired, by this cabinet's clock",
        UnknownIssuer => "the broker's certificate was not issued by the authority in fleet.ca",
        _ => return error.to_string(),
    }
    .to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_certificate_from_the_future_is_put_down_to_a_clock_that_is_not_set() {
        let flaw = rustls::Error::InvalidCertificate(CertificateError::NotValidYet);
        let error = ConnectionError::Tls(TlsError::Io(std::io::Error::other(flaw)));
        assert!(explain(&error, false).starts_with("waiting for the clock"));
        assert_eq!(explain(&error, true), "the broker's certificate is not valid yet");
    }
}
