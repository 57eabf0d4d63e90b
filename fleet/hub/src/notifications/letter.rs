//! A message on its way, the account that sends it, and how sending can fail.

use std::time::Duration;

use clawfleet_language::{Language, message};
use clawfleet_protocol::bytes::Sha256Sum;
use clawfleet_protocol::text::clip;

use crate::store::db::from_row;

pub(super) const ANSWER_WITHIN: Duration = Duration::from_secs(10);
/// WeCom's limit, which is the lowest. It is also as much as anybody reads on a phone.
const MAX_BYTES: usize = 2048;
/// Leaves room for the last line, which counts those that did not fit.
const MAX_LINES_BYTES: usize = MAX_BYTES - 128;
/// One line of four-byte characters still fits.
const MAX_LINE_CHARS: usize = 450;

/// The fleet's account with a service. The fields that a service does not use are empty.
#[derive(Clone, Debug, Default)]
pub(super) struct Account {
    pub server: String,
    pub sender: String,
    pub login: String,
    pub secret: String,
}

from_row!(Account { server, sender, login, secret });

#[derive(Clone, Debug)]
pub(super) struct Letter {
    pub address: String,
    /// Plain text. Its first line is also the subject of an email.
    pub text: String,
    /// Stays the same when the same message is tried again.
    pub id: Sha256Sum,
}

impl Letter {
    /// `occasion` tells apart two messages with the same words.
    pub fn new(address: &str, occasion: &str, lines: &[String], language: Language) -> Self {
        let mut text = String::new();
        for (count, line) in lines.iter().enumerate() {
            // WeCom reads `<` as the start of a link or a mention.
            let line = clip(line, MAX_LINE_CHARS).replace(char::is_control, " ").replace('<', "＜");
            if text.len() + line.len() > MAX_LINES_BYTES {
                text += &message!("notice-more", count = lines.len() - count).text(language);
                break;
            }
            text += &line;
            text.push('\n');
        }
        let id = Sha256Sum::digest(format!("{address}\n{occasion}\n{text}"));
        Self { address: address.to_owned(), text: text.trim_end().to_owned(), id }
    }
}

/// Why a message was not delivered. Each text is the service's own, or the network's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Failure {
    /// The next try may work.
    Temporary(String),
    /// The service wants no other try before this time.
    Throttled(String, i64),
    /// Somebody has to change something, such as a wrong address or token.
    Refused(String),
    /// A Telegram group has become a supergroup, which has this address.
    Moved(String),
}
