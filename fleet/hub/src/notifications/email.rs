//! Sending by SMTP.

use std::net::IpAddr;

use clawfleet_protocol::text::clip;
use lettre::message::Mailbox;
use lettre::message::header::{ContentType, HeaderName, HeaderValue};
use lettre::transport::smtp::authentication::Credentials;
use lettre::transport::smtp::client::{Tls, TlsParameters};
use lettre::transport::smtp::{self, SUBMISSION_PORT, SUBMISSIONS_PORT};
use lettre::{SmtpTransport, Transport};
use ureq::http::Uri;

use super::letter::{ANSWER_WITHIN, Account, Failure, Letter};

const MAX_SUBJECT_CHARS: usize = 120;

#[derive(Clone, Debug)]
pub(super) struct Server {
    host: String,
    port: u16,
    begins_with_tls: bool,
}

impl Server {
    /// Reads `smtp://HOST` or `smtps://HOST`, with or without a port.
    pub fn parse(url: &str) -> Option<Self> {
        let uri: Uri = url.parse().ok().filter(|_| !url.contains(['@', '?']))?;
        let (begins_with_tls, usual_port) = match uri.scheme_str()? {
            "smtp" => (false, SUBMISSION_PORT),
            "smtps" => (true, SUBMISSIONS_PORT),
            _ => return None,
        };
        let host = uri.host().filter(|host| !host.is_empty())?.trim_matches(['[', ']']).to_owned();
        Some(Self { host, port: uri.port_u16().unwrap_or(usual_port), begins_with_tls })
    }

    fn transport(&self, account: &Account) -> Result<SmtpTransport, smtp::Error> {
        // Nobody can listen in on a relay on the hub's own machine, which seldom has a certificate.
        let is_local = self.host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
        let tls = match (self.begins_with_tls, is_local) {
            (true, _) => Tls::Wrapper(TlsParameters::new(self.host.clone())?),
            (false, true) => Tls::None,
            (false, false) => Tls::Required(TlsParameters::new(self.host.clone())?),
        };
        let mut builder =
            SmtpTransport::builder_dangerous(&self.host).port(self.port).tls(tls).timeout(Some(ANSWER_WITHIN));
        if !account.login.is_empty() {
            builder = builder.credentials(Credentials::new(account.login.clone(), account.secret.clone()));
        }
        Ok(builder.build())
    }
}

fn message(account: &Account, letter: &Letter) -> Result<lettre::Message, Box<dyn std::error::Error>> {
    let sender: Mailbox = account.sender.parse()?;
    let message = lettre::Message::builder()
        .message_id(Some(format!("<{}@{}>", letter.id, sender.email.domain())))
        .from(sender)
        .to(Mailbox::new(None, letter.address.parse()?))
        .subject(clip(letter.text.lines().next().unwrap_or_default(), MAX_SUBJECT_CHARS))
        // RFC 3834: this stops "out of office" replies.
        .raw_header(HeaderValue::new(HeaderName::new_from_ascii_str("Auto-Submitted"), "auto-generated".to_owned()))
        .header(ContentType::TEXT_PLAIN);
    Ok(message.body(letter.text.clone())?)
}

pub(super) fn send(account: &Account, letter: &Letter) -> Result<(), Failure> {
    let server =
        Server::parse(&account.server).ok_or_else(|| Failure::Refused("the server's URL is malformed".to_owned()))?;
    let message = message(account, letter).map_err(|error| Failure::Refused(error.to_string()))?;
    match server.transport(account).and_then(|transport| transport.send(&message)) {
        Ok(_) => Ok(()),
        Err(error) if error.is_permanent() => Err(Failure::Refused(error.to_string())),
        Err(error) => Err(Failure::Temporary(error.to_string())),
    }
}
