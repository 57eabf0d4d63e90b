//! Why a connection failed, and what to check.

use std::io::{self, ErrorKind};

use rumqttc::v5::mqttbytes::Error as PacketError;
use rumqttc::v5::mqttbytes::v5::{ConnectReturnCode, DisconnectReasonCode};
use rumqttc::v5::{ConnectionError, StateError};
use rustls::{AlertDescription, CertificateError};

/// A cause, without the details that differ between attempts, such as an address or a time. The variants are in the
/// order of how far a connection has got.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Problem {
    NameNotFound,
    NoNameServer,
    NoNetwork,
    /// Any other error of the operating system, in its own words.
    System(String),
    NoRoute,
    TimedOut,
    Refused,
    Closed,
    NotMqtt,
    NotTls,
    /// Any other failure of TLS, in the words of rustls.
    Tls(String),
    BrokerCertificateInvalid,
    BrokerCertificateUnknownIssuer,
    BrokerCertificateWrongName,
    BrokerCertificateExpired,
    BrokerCertificateNotValidYet,
    OwnCertificateMissing,
    OwnCertificateRejected,
    OwnCertificateExpired,
    OwnCertificateRevoked,
    NotMqtt5,
    BrokerUnavailable,
    /// The broker refused or ended the connection with another MQTT reason code, which is named.
    Rejected(String),
    NotAuthorized,
    PacketTooLarge,
    TakenOver,
    KeepAliveLost,
}

/// Which program has the problem. It decides the names of the settings in the advice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Client {
    Cabinet { is_clock_synced: bool },
    Hub,
}

impl Problem {
    pub(crate) fn of_lookup(error: &io::Error) -> Self {
        // The standard library gives the resolver's error only as text. These are `EAI_AGAIN` in glibc and in musl.
        let is_temporary = ["Temporary failure", "Try again"].iter().any(|text| error.to_string().contains(text));
        if is_temporary || error.raw_os_error().is_some() { Self::NoNameServer } else { Self::NameNotFound }
    }

    /// What is wrong, and what to check. The text is the same while the cause is the same.
    pub fn explain(&self, client: Client) -> String {
        let (this, broker, ca, certificate, network, renew) = match client {
            Client::Cabinet { .. } => (
                "this cabinet",
                "fleet.broker",
                "fleet.ca",
                "fleet.certificate",
                "the modem, its signal and its SIM's data allowance, or the cable",
                "the office can enroll it again",
            ),
            Client::Hub => (
                "this hub",
                "--broker",
                "--ca",
                "--certificate",
                "this machine's network connection",
                "check --certificate, and see `clawfleet broker-config`",
            ),
        };
        let (what, advice) = match self {
            Self::NameNotFound => (
                "the broker's name was not found".into(),
                format!("check its spelling in {broker}, and its DNS record"),
            ),
            Self::NoNameServer => ("no name server (DNS) answers".into(), format!("check {network}")),
            Self::NoNetwork => ("there is no network".into(), format!("check {network}")),
            Self::System(error) => {
                (format!("the system refused the connection: {error}"), "check its firewall and its log".into())
            }
            Self::NoRoute => (
                "the broker's machine cannot be reached".into(),
                format!("check that it is on, the router, and the address in {broker}"),
            ),
            Self::TimedOut => (
                "the connection timed out".into(),
                format!("check {network}; then that the broker is on, and that no firewall blocks its port"),
            ),
            Self::Refused => (
                "the connection was refused".into(),
                format!("check that the broker is running, and the port in {broker}"),
            ),
            Self::Closed => (
                "the connection was closed at the other end".into(),
                format!("if this lasts, check the broker's log, and the port and mqtt:// or mqtts:// in {broker}"),
            ),
            Self::NotMqtt => (
                "the answer is not valid MQTT".into(),
                format!("check the port and mqtts:// in {broker}, and whether the network has a login page"),
            ),
            Self::NotTls => (
                "the answer is not TLS".into(),
                format!("check the port in {broker}, and whether the network has a login page"),
            ),
            Self::Tls(error) => {
                (format!("TLS failed: {error}"), "check the broker's log, and that it offers TLS 1.2 or 1.3".into())
            }
            Self::BrokerCertificateInvalid => (
                "the broker's certificate is not valid for a server".into(),
                format!("check the certificate that the broker uses, and {ca}"),
            ),
            Self::BrokerCertificateUnknownIssuer => (
                format!("the broker's certificate was not issued by the authority in {ca}"),
                "check that file, and whether the network has a login page".into(),
            ),
            Self::BrokerCertificateWrongName => (
                "the broker's certificate is for another name".into(),
                format!("check the host in {broker}, or add that host with `clawfleet broker-config --host`"),
            ),
            Self::BrokerCertificateExpired => (
                format!("the broker's certificate has expired, by {this}'s clock"),
                "check that clock, then renew the certificate".into(),
            ),
            // A Pi has no clock of its own, and boots at about the time when it was last on.
            Self::BrokerCertificateNotValidYet if client == Client::Cabinet { is_clock_synced: false } => (
                "waiting for the clock to be set from the network: by its present time, the broker's certificate is \
                 not valid yet"
                    .into(),
                "if this lasts, check that the network allows NTP (UDP port 123)".into(),
            ),
            Self::BrokerCertificateNotValidYet => (
                "the broker's certificate is not valid yet".into(),
                format!("check the clocks of {this} and of the machine that made the certificate"),
            ),
            Self::OwnCertificateMissing => (
                format!("the broker asks for a certificate, and {this} gave none"),
                format!("check {certificate}, or use the broker's port for passwords"),
            ),
            Self::OwnCertificateRejected => (
                format!("the broker does not accept {this}'s certificate"),
                format!("check that {certificate} is from this fleet, and the broker's clock"),
            ),
            Self::OwnCertificateExpired => {
                (format!("{this}'s certificate has expired"), format!("check the broker's clock; {renew}"))
            }
            Self::OwnCertificateRevoked => (format!("{this}'s certificate has been revoked"), renew.into()),
            Self::NotMqtt5 => ("the broker does not accept MQTT 5".into(), "check its version and its port".into()),
            Self::BrokerUnavailable => {
                ("the broker is busy or shutting down".into(), "if this lasts, check its log and its limits".into())
            }
            Self::Rejected(code) => (format!("the broker rejected the connection ({code})"), "check its log".into()),
            Self::NotAuthorized => (
                format!("not authorized: the broker does not accept {this}'s password or certificate"),
                "check them, and that the broker has loaded its newest password file and ACL".into(),
            ),
            Self::PacketTooLarge => {
                ("a message was too large".into(), "check the broker's limit on the size of a packet".into())
            }
            Self::TakenOver => (
                format!("another client has connected under {this}'s name"),
                "check for a second machine with the same id or certificate, such as a copied card".into(),
            ),
            Self::KeepAliveLost => ("the broker stopped answering keep-alive pings".into(), format!("check {network}")),
        };
        let [what, advice]: [String; 2] = [what, advice];
        format!("{what}; {advice}")
    }
}

impl From<&ConnectionError> for Problem {
    fn from(error: &ConnectionError) -> Self {
        match error {
            ConnectionError::Timeout(_) => Self::TimedOut,
            ConnectionError::Io(error) => error.into(),
            ConnectionError::ConnectionRefused(code) => (*code).into(),
            ConnectionError::MqttState(error) => error.into(),
            ConnectionError::NotConnAck(_) => Self::NotMqtt,
            other => Self::System(other.to_string()),
        }
    }
}

impl From<&StateError> for Problem {
    fn from(error: &StateError) -> Self {
        use DisconnectReasonCode as Reason;
        match error {
            StateError::Io(error) | StateError::Deserialization(PacketError::Io(error)) => error.into(),
            StateError::ConnectionAborted => Self::Closed,
            StateError::AwaitPingResp | StateError::CollisionTimeout => Self::KeepAliveLost,
            StateError::ConnFail { reason } => (*reason).into(),
            StateError::OutgoingPacketTooLarge { .. } | StateError::IncomingPacketTooLarge { .. } => {
                Self::PacketTooLarge
            }
            StateError::ServerDisconnect { reason_code, .. } => match reason_code {
                Reason::NormalDisconnection => Self::Closed,
                Reason::NotAuthorized => Self::NotAuthorized,
                Reason::ServerBusy | Reason::ServerShuttingDown => Self::BrokerUnavailable,
                Reason::KeepAliveTimeout => Self::KeepAliveLost,
                Reason::SessionTakenOver => Self::TakenOver,
                Reason::PacketTooLarge => Self::PacketTooLarge,
                other => Self::Rejected(format!("{other:?}")),
            },
            _ => Self::NotMqtt,
        }
    }
}

impl From<ConnectReturnCode> for Problem {
    fn from(code: ConnectReturnCode) -> Self {
        use ConnectReturnCode::*;
        match code {
            BadUserNamePassword | NotAuthorized | Banned => Self::NotAuthorized,
            RefusedProtocolVersion | UnsupportedProtocolVersion => Self::NotMqtt5,
            ServiceUnavailable | ServerUnavailable | ServerBusy | QuotaExceeded | ConnectionRateExceeded => {
                Self::BrokerUnavailable
            }
            other => Self::Rejected(format!("{other:?}")),
        }
    }
}

impl From<&io::Error> for Problem {
    fn from(error: &io::Error) -> Self {
        use ErrorKind::*;
        if let Some(tls) = error.get_ref().and_then(|cause| cause.downcast_ref::<rustls::Error>()) {
            return tls.into();
        }
        match error.kind() {
            NetworkUnreachable | NetworkDown | AddrNotAvailable => Self::NoNetwork,
            HostUnreachable => Self::NoRoute,
            TimedOut => Self::TimedOut,
            ConnectionRefused => Self::Refused,
            UnexpectedEof | ConnectionReset | ConnectionAborted | BrokenPipe | NotConnected => Self::Closed,
            // This is how rumqttc's decoder reports a connection that ends within a packet.
            _ if error.to_string() == "bytes remaining on stream" => Self::Closed,
            _ => Self::System(error.to_string()),
        }
    }
}

impl From<&rustls::Error> for Problem {
    fn from(error: &rustls::Error) -> Self {
        use AlertDescription as Alert;
        use CertificateError::*;
        match error {
            rustls::Error::InvalidCertificate(flaw) => match flaw {
                NotValidYet | NotValidYetContext { .. } => Self::BrokerCertificateNotValidYet,
                Expired | ExpiredContext { .. } => Self::BrokerCertificateExpired,
                // Another authority with the same name shows as a bad signature.
                UnknownIssuer | BadSignature => Self::BrokerCertificateUnknownIssuer,
                NotValidForName | NotValidForNameContext { .. } => Self::BrokerCertificateWrongName,
                _ => Self::BrokerCertificateInvalid,
            },
            rustls::Error::AlertReceived(Alert::CertificateRevoked) => Self::OwnCertificateRevoked,
            rustls::Error::AlertReceived(Alert::CertificateExpired) => Self::OwnCertificateExpired,
            rustls::Error::AlertReceived(Alert::CertificateRequired) => Self::OwnCertificateMissing,
            rustls::Error::AlertReceived(
                Alert::UnknownCA
                | Alert::BadCertificate
                | Alert::CertificateUnknown
                | Alert::UnsupportedCertificate
                | Alert::DecryptError,
            ) => Self::OwnCertificateRejected,
            rustls::Error::AlertReceived(Alert::AccessDenied) => Self::NotAuthorized,
            rustls::Error::InvalidMessage(_) => Self::NotTls,
            other => Self::Tls(other.to_string()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CABINET: Client = Client::Cabinet { is_clock_synced: true };

    #[test]
    fn a_certificate_from_the_future_is_put_down_to_a_clock_that_is_not_set() {
        let problem =
            Problem::from(&io::Error::other(rustls::Error::InvalidCertificate(CertificateError::NotValidYet)));
        assert!(problem.explain(Client::Cabinet { is_clock_synced: false }).starts_with("waiting for the clock"));
        assert!(problem.explain(CABINET).starts_with("the broker's certificate is not valid yet; check the clocks"));
    }

    #[test]
    fn causes_that_loopback_cannot_produce_are_told_apart() {
        let lookup =
            |text| Problem::of_lookup(&io::Error::other(format!("failed to lookup address information: {text}")));
        let system = |kind| Problem::from(&ConnectionError::Io(io::Error::from(kind)));
        for (problem, start) in [
            (
                lookup("Name or service not known"),
                "the broker's name was not found; check its spelling in fleet.broker",
            ),
            (lookup("Temporary failure in name resolution"), "no name server (DNS) answers; check the modem"),
            (system(ErrorKind::NetworkUnreachable), "there is no network; check the modem"),
            (system(ErrorKind::HostUnreachable), "the broker's machine cannot be reached; check"),
        ] {
            assert!(problem.explain(CABINET).starts_with(start), "{problem:?}");
        }
        assert!(Problem::NameNotFound.explain(Client::Hub).contains("in --broker"));
    }
}
