//! The `[fleet]` table: where the broker is, and whom to believe.

use std::fmt;
use std::path::PathBuf;

use clawfleet_plugin::text::excerpt;
use clawfleet_protocol::message::MAX_TRUSTED_KEYS;
use clawfleet_protocol::signature::PublicKey;
use clawfleet_protocol::topic::Name;
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fleet {
    pub broker: Broker,
    pub name: Name,
    /// A `trust` command replaces these, until they are edited.
    #[serde(default)]
    pub trusted_keys: Vec<PublicKey>,
    #[serde(default)]
    pub accept_unsigned: bool,
    /// These files are read only by `run` and `check`, since a technician need not be allowed to.
    pub(super) ca: Option<PathBuf>,
    pub(super) certificate: Option<PathBuf>,
    pub(super) key: Option<PathBuf>,
    pub(super) password_file: Option<PathBuf>,
}

impl Fleet {
    /// The error is the key at fault, and why.
    pub(super) fn check(&self) -> Result<(), (&'static str, String)> {
        let has_tls_files = self.ca.is_some() || self.certificate.is_some() || self.key.is_some();
        let (key, why) = if self.trusted_keys.is_empty() && !self.accept_unsigned {
            let why = "the cabinet would take nobody's word: set trusted_keys to the fleet's public key, or set \
                       accept_unsigned = true to trust whoever the broker lets publish";
            ("fleet", why.to_owned())
        } else if self.trusted_keys.len() > MAX_TRUSTED_KEYS {
            ("fleet.trusted_keys", format!("there may be {MAX_TRUSTED_KEYS} trusted_keys at most"))
        } else if has_tls_files && !self.broker.tls {
            ("fleet.broker", "ca, certificate and key are for TLS, but the broker is not mqtts://".to_owned())
        } else if self.certificate.is_some() != self.key.is_some() {
            ("fleet", "certificate and key go together; set both".to_owned())
        } else {
            return Ok(());
        };
        Err((key, why))
    }
}

/// A `[fleet]` table to be written, for a cabinet whose credentials are in files beside its config.
#[derive(Debug)]
pub struct FleetTable {
    pub broker: Broker,
    pub fleet: Name,
    pub key: PublicKey,
    pub has_password: bool,
    /// The broker's certificate is from a public authority, and not the fleet's.
    pub is_public: bool,
}

impl FleetTable {
    pub const AUTHORITY: &str = "ca.crt";
    pub const CERTIFICATE: &str = "cabinet.crt";
    pub const KEY: &str = "cabinet.key";
    pub const PASSWORD: &str = "password";

    pub fn needs_authority(&self) -> bool {
        self.broker.tls && !self.is_public
    }
}

impl fmt::Display for FleetTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { broker, fleet, key, .. } = self;
        writeln!(f, "[fleet]\nbroker = \"{broker}\"\nname = \"{fleet}\"\ntrusted_keys = [\"{key}\"]")?;
        if self.needs_authority() {
            writeln!(f, "ca = \"{}\"", Self::AUTHORITY)?;
        }
        match self.has_password {
            true => writeln!(f, "password_file = \"{}\"", Self::PASSWORD),
            false => writeln!(f, "certificate = \"{}\"\nkey = \"{}\"", Self::CERTIFICATE, Self::KEY),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Broker {
    /// An IPv6 address keeps its brackets.
    pub host: String,
    pub port: u16,
    pub tls: bool,
}

impl TryFrom<String> for Broker {
    type Error = String;

    fn try_from(url: String) -> Result<Self, String> {
        let malformed = || "the broker must be written as mqtts://HOST[:PORT] or mqtt://HOST[:PORT]".to_owned();
        let uri: hyper::Uri = url.parse().map_err(|_| malformed())?;
        let tls = match uri.scheme_str() {
            Some("mqtt") => false,
            Some("mqtts") => true,
            _ => return Err(malformed()),
        };
        let authority = uri.authority().filter(|_| matches!(uri.path(), "" | "/") && uri.query().is_none());
        let (authority, host) = authority.map(|found| (found.as_str(), found.host())).ok_or_else(malformed)?;
        let port = match authority.strip_prefix(host).filter(|_| !host.is_empty()).ok_or_else(malformed)? {
            "" if tls => 8883,
            "" => 1883,
            rest => (rest.strip_prefix(':').and_then(|port| port.parse().ok()).filter(|&port| port > 0))
                .ok_or_else(|| format!("the broker's port is {:?}; use 1 to 65535", excerpt(rest)))?,
        };
        Ok(Self { host: host.to_owned(), port, tls })
    }
}

impl fmt::Display for Broker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}:{}", if self.tls { "mqtts" } else { "mqtt" }, self.host, self.port)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_broker_is_a_host_and_a_port_and_nothing_else() {
        let read = |url: &str| Broker::try_from(url.to_owned()).map(|broker| broker.to_string());
        assert_eq!(read("mqtt://broker.example").unwrap(), "mqtt://broker.example:1883");
        assert_eq!(read("mqtts://broker.example").unwrap(), "mqtts://broker.example:8883");
        assert_eq!(read("mqtt://[::1]:99/").unwrap(), "mqtt://[::1]:99");
        for url in
            ["localhost:1883", "mqtt://", "mqtt://a:99999", "mqtt://a:0", "mqtt://a/b", "mqtt://u:p@a", "tcp://a"]
        {
            assert!(read(url).is_err(), "{url}");
        }
    }
}
