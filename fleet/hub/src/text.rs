//! Bounds on the text that people and cabinets send.

use clawfleet_language::{Language, Message, message, terms};
use clawfleet_protocol::message::MAX_TEXT_CHARS;
use clawfleet_protocol::text::clip;

use crate::{Error, Result};

/// The longest reason or detail that is kept from a cabinet.
const MAX_DETAIL_CHARS: usize = 500;
/// The deepest nesting of JSON that the hub takes. Its answers wrap such values, and parsers stop at about 128.
pub const MAX_JSON_DEPTH: usize = 32;

/// How deeply the arrays and objects of a JSON text are nested. The text need not be valid.
pub fn json_depth(json: &[u8]) -> usize {
    let (mut depth, mut deepest, mut is_in_string, mut bytes) = (0_usize, 0, false, json.iter());
    while let Some(byte) = bytes.next() {
        match (byte, is_in_string) {
            (b'"', _) => is_in_string = !is_in_string,
            (b'\\', true) => _ = bytes.next(),
            (b'[' | b'{', false) => depth += 1,
            (b']' | b'}', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

/// One line of up to 128 characters, trimmed. It may be empty.
pub fn line(field: &str, text: &str) -> Result<String> {
    let text = text.trim();
    if text.chars().count() > MAX_TEXT_CHARS {
        return Err(Error::invalid(
            field,
            message!("hub-field-too-long-use", field = terms::name("field", field), most = MAX_TEXT_CHARS)
                .for_programs(format!("{field} is too long; use up to {MAX_TEXT_CHARS} characters")),
        ));
    }
    if text.contains(char::is_control) {
        return Err(Error::invalid(
            field,
            message!("hub-field-has-line-break", field = terms::name("field", field))
                .for_programs(format!("{field} has a line break or another control character")),
        ));
    }
    Ok(text.to_owned())
}

/// The name of a site, a tag, a token or a schedule: short, in any script, and safe as one part of a path.
pub fn label(field: &str, text: &str) -> Result<String> {
    let text = line(field, text)?;
    if text.chars().all(|character| character == '.') || text.chars().count() > 64 {
        return Err(Error::invalid(
            field,
            message!("hub-field-needs-1-to", field = terms::name("field", field))
                .for_programs(format!("{field} needs 1 to 64 characters, and not only dots")),
        ));
    }
    Ok(text)
}

/// What a cabinet said, cut to a length and with nothing in it that a terminal would obey.
pub fn detail(text: &str) -> String {
    clip(text, MAX_DETAIL_CHARS).replace(char::is_control, " ")
}

/// As [`detail`], for a file that a cabinet has sent: its lines stay lines.
pub fn lines(text: &str, max_chars: usize) -> String {
    text.chars().take(max_chars).map(|it| if it.is_control() && it != '\n' { ' ' } else { it }).collect()
}

/// Names with commas, semicolons or bars between them, in Latin or Chinese punctuation.
pub fn list(text: &str) -> Vec<String> {
    let names = text.split([',', ';', '|', '\n', '，', '；', '、']).map(str::trim);
    names.filter(|name| !name.is_empty()).map(str::to_owned).collect()
}

/// Digits and points as a Chinese keyboard gives them, in ASCII.
pub fn narrow(text: &str) -> String {
    let narrowed = |wide: char| match wide {
        '。' => '.',
        '！'..='～' => char::from_u32(u32::from(wide) - 0xfee0).unwrap_or(wide),
        _ => wide,
    };
    text.trim().chars().map(narrowed).collect()
}

/// `1 game`, `2 games`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Bytes from the operating system, for keys, tokens and ids.
pub fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| Error::unavailable(format!("no random numbers: {error}")))?;
    Ok(bytes)
}

/// A secret of up to 9 decimal digits.
pub fn random_digits(count: usize) -> Result<String> {
    Ok(format!("{:0count$}", u64::from_le_bytes(random()?) % 10_u64.pow(count as u32)))
}

/// The word that an enum's value is written as.
pub fn word(value: impl serde::Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().to_owned()
}

/// A language by its tag, such as `zh-Hans`.
pub fn language(tag: &str) -> Result<Language> {
    tag.parse().map_err(|unknown| Error::invalid("language", Message::untranslated(unknown)))
}

/// The address of a web server, with no path and no slash at its end.
pub fn origin(field: &str, typed: &str) -> Result<String> {
    let typed = line(field, typed)?.trim_end_matches('/').to_ascii_lowercase();
    let host = typed.strip_prefix("https://").or(typed.strip_prefix("http://"));
    let is_plain = |host: &str| host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.:[]".contains(&byte));
    match host.is_some_and(is_plain) && typed.parse::<ureq::http::Uri>().is_ok() {
        true => Ok(typed),
        false => Err(Error::invalid(field, message!("players-write-an-address"))),
    }
}
