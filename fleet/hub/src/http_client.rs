//! Calling out over HTTP and TLS, trusting the system's authorities. `SSL_CERT_FILE` names others.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use jiff::fmt::rfc2822::DateTimeParser;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use ureq::http::Response;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

static AUTHORITIES: LazyLock<Vec<CertificateDer<'static>>> =
    LazyLock::new(|| rustls_native_certs::load_native_certs().certs);

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is far smaller than aws-lc")]
pub(crate) fn provider() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

pub(crate) fn system_authorities() -> &'static [CertificateDer<'static>] {
    &AUTHORITIES
}

/// A blocking client for `url` and its like. It follows no redirect, which could carry a secret elsewhere, and an
/// error status is an answer like any other.
pub fn agent(url: &str, timeout: Duration) -> ureq::Agent {
    let config =
        ureq::Agent::config_builder().timeout_global(Some(timeout)).max_redirects(0).http_status_as_error(false);
    if !url.starts_with("https:") {
        // A proxy would be handed the secrets in the clear.
        return config.proxy(None).build().into();
    }
    let authorities: Vec<_> = AUTHORITIES.iter().map(|der| Certificate::from_der(der).to_owned()).collect();
    let tls = TlsConfig::builder().root_certs(RootCerts::new_with_certs(&authorities));
    config.tls_config(tls.unversioned_rustls_crypto_provider(provider()).build()).build().into()
}

/// The time that an answer's `Retry-After` names. The header has a number of seconds, or a date.
pub(crate) fn retry_after_ms<T>(answer: &Response<T>, now: i64) -> Option<i64> {
    let asked = answer.headers().get("retry-after")?.to_str().ok()?.trim();
    match asked.parse::<u32>() {
        Ok(seconds) => Some(now + i64::from(seconds) * 1000),
        Err(_) => DateTimeParser::new().parse_timestamp(asked).ok().map(jiff::Timestamp::as_millisecond),
    }
}
