//! TLS to PostgreSQL, with `sslmode` and `sslrootcert` as libpq has them.

use std::env;
use std::path::PathBuf;
use std::sync::Arc;

use clawfleet_language::Message;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres::config::SslMode;

use crate::{Error, Result, http_client};

#[derive(Clone, Debug)]
pub struct Tls {
    pub mode: SslMode,
    /// With `None`, the link is encrypted, but any server is believed.
    authorities: Option<Vec<CertificateDer<'static>>>,
    checks_name: bool,
}

impl Tls {
    /// Takes the two parameters of the URL. The environment supplies one that is absent.
    pub fn new(sslmode: Option<String>, sslrootcert: Option<String>) -> Result<Self> {
        let invalid = |message: String| Error::invalid("database", Message::untranslated(message));
        let root = sslrootcert.or_else(|| env::var("PGSSLROOTCERT").ok());
        let uses_system = root.as_deref() == Some("system");
        let sslmode = sslmode.or_else(|| env::var("PGSSLMODE").ok());
        let sslmode = sslmode.as_deref().unwrap_or(if uses_system { "verify-full" } else { "prefer" });
        let mode = match sslmode {
            "disable" => SslMode::Disable,
            "allow" | "prefer" => SslMode::Prefer,
            "require" | "verify-ca" | "verify-full" => SslMode::Require,
            _ => return Err(invalid("sslmode is disable, allow, prefer, require, verify-ca or verify-full".into())),
        };
        let checks_name = sslmode == "verify-full";
        let usual = env::home_dir().map(|home| home.join(".postgresql/root.crt")).filter(|file| file.exists());
        let authorities = match root.map(PathBuf::from).or(usual) {
            _ if uses_system && !checks_name => {
                return Err(invalid("sslrootcert=system needs sslmode=verify-full".into()));
            }
            _ if uses_system => Some(http_client::system_authorities().to_vec()),
            _ if mode == SslMode::Disable => None,
            Some(file) => {
                let read = CertificateDer::pem_file_iter(&file).and_then(Iterator::collect::<Result<Vec<_>, _>>);
                let why = read.as_ref().err().map_or("it has no certificate".to_owned(), ToString::to_string);
                let unreadable = || invalid(format!("cannot read sslrootcert {}: {why}", file.display()));
                Some(read.ok().filter(|all| !all.is_empty()).ok_or_else(unreadable)?)
            }
            None if sslmode.starts_with("verify-") => {
                return Err(invalid(format!("sslmode={sslmode} needs sslrootcert=FILE, or sslrootcert=system")));
            }
            None => None,
        };
        Ok(Self { mode, authorities, checks_name })
    }

    pub fn config(&self) -> Result<ClientConfig> {
        let (provider, mut roots) = (http_client::provider(), RootCertStore::empty());
        roots.add_parsable_certificates(self.authorities.iter().flatten().cloned());
        let verifier = Verifier { tls: self.clone(), roots, algorithms: provider.signature_verification_algorithms };
        let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let builder = builder.map_err(|error| Error::caused("cannot set up TLS", &error))?;
        Ok(builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier)).with_no_client_auth())
    }
}

#[derive(Debug)]
struct Verifier {
    tls: Tls,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

type Signed = Result<HandshakeSignatureValid, rustls::Error>;

impl Verifier {
    /// rustls cannot read a certificate of X.509 version 1. Where any server is believed, that must not end the link.
    fn allow_unreadable(&self, signed: Signed) -> Signed {
        match signed {
            Err(rustls::Error::InvalidCertificate(CertificateError::Other(_))) if self.tls.authorities.is_none() => {
                Ok(HandshakeSignatureValid::assertion())
            }
            signed => signed,
        }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(authorities) = &self.tls.authorities {
            let parsed = ParsedCertificate::try_from(certificate)?;
            // A self-signed server is its own authority.
            if !authorities.iter().any(|authority| authority.as_ref() == certificate.as_ref()) {
                verify_server_cert_signed_by_trust_anchor(
                    &parsed,
                    &self.roots,
                    intermediates,
                    now,
                    self.algorithms.all,
                )?;
            }
            if self.tls.checks_name {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        of: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Signed {
        self.allow_unreadable(verify_tls12_signature(message, of, signed, &self.algorithms))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        of: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Signed {
        self.allow_unreadable(verify_tls13_signature(message, of, signed, &self.algorithms))
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
