//! How a cabinet knows its broker, and proves who it is: the files that `[fleet]` names.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};

use super::Config;

/// Used for `mqtts://` where the config names no authority.
pub const SYSTEM_AUTHORITIES: &str = "/etc/ssl/certs/ca-certificates.crt";
const MAX_BYTES: u64 = 4 * 1024 * 1024;
const MAX_PASSWORD_BYTES: usize = 1024;

#[derive(Default)]
pub struct Credentials {
    pub tls: Option<Arc<ClientConfig>>,
    pub password: Option<String>,
}

impl std::fmt::Debug for Credentials {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Credentials").finish_non_exhaustive()
    }
}

impl Config {
    pub fn credentials(&self) -> Result<Credentials> {
        let Some(fleet) = &self.fleet else { return Ok(Credentials::default()) };
        let place = |path: &Option<PathBuf>| path.as_ref().map(|path| self.hardware.base_dir.join(path));
        let identity = place(&fleet.certificate).zip(place(&fleet.key));
        let files = CredentialFiles { ca: place(&fleet.ca), identity, password: place(&fleet.password_file) };
        files
            .load(fleet.broker.tls)
            .map_err(|(key, why)| self.error(&format!("fleet.{key}"), format!("fleet.{key}: {why}")))
    }
}

/// The files behind [`Credentials`].
#[derive(Clone, Debug)]
pub struct CredentialFiles {
    pub ca: Option<PathBuf>,
    /// A certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
    pub password: Option<PathBuf>,
}

/// The key of `[fleet]` that is at fault, and why. It never quotes what is in a file.
type Flaw = (&'static str, String);

impl CredentialFiles {
    pub fn load(&self, is_tls: bool) -> Result<Credentials, Flaw> {
        let password = self.password.as_deref().map(|path| {
            read("password_file", path, "a password on one line", |text| {
                let password = text.trim_end_matches('\n');
                ((1..=MAX_PASSWORD_BYTES).contains(&password.len()) && !password.contains('\n'))
                    .then(|| password.to_owned())
            })
        });
        Ok(Credentials { tls: is_tls.then(|| self.tls()).transpose()?, password: password.transpose()? })
    }

    fn tls(&self) -> Result<Arc<ClientConfig>, Flaw> {
        let ca = self.ca.as_deref().unwrap_or(Path::new(SYSTEM_AUTHORITIES));
        let authorities = read("ca", ca, "a PEM certificate", |text| {
            let mut authorities = RootCertStore::empty();
            authorities.add_parsable_certificates(certificates(text)?);
            (!authorities.is_empty()).then_some(authorities)
        })?;
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is far smaller than aws-lc")]
        let provider = rustls::crypto::ring::default_provider();
        let builder = ClientConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions();
        let builder = builder.map_err(|error| ("broker", error.to_string()))?.with_root_certificates(authorities);
        let Some((certificate, key)) = &self.identity else { return Ok(builder.with_no_client_auth().into()) };
        let chain = read("certificate", certificate, "a PEM certificate", certificates)?;
        let read_key = |text: &str| PrivateKeyDer::from_pem_slice(text.as_bytes()).ok();
        let key = read("key", key, "a PEM private key with no passphrase", read_key)?;
        let refusal = |error| ("key", format!("the key does not fit the certificate: {error}"));
        Ok(builder.with_client_auth_cert(chain, key).map_err(refusal)?.into())
    }
}

fn read<T>(key: &'static str, path: &Path, wanted: &str, parse: impl Fn(&str) -> Option<T>) -> Result<T, Flaw> {
    let text = crate::text::read(path, MAX_BYTES).map_err(|error| (key, format!("{error:#}")))?;
    parse(&text).ok_or_else(|| (key, format!("{} does not hold {wanted}", path.display())))
}

/// The certificates in PEM text, if it has any and all can be read.
pub fn certificates(text: &str) -> Option<Vec<CertificateDer<'static>>> {
    let found: Vec<_> = CertificateDer::pem_slice_iter(text.as_bytes()).collect::<Result<_, _>>().ok()?;
    (!found.is_empty()).then_some(found)
}
