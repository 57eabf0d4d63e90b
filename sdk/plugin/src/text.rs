//! Making text from outside safe to quote in a message, an entry or a log.

/// Somebody else's text, made short and printable enough to quote in a message.
pub fn excerpt(text: &str) -> String {
    clip(text, 64)
}

/// At most `max_chars` characters of `text` on one line, with an ellipsis where it was cut.
pub fn clip(text: &str, max_chars: usize) -> String {
    let mut chars = text.chars().map(|c| if c.is_control() { ' ' } else { c });
    let mut clipped: String = chars.by_ref().take(max_chars).collect();
    if chars.next().is_some() {
        clipped.push('…');
    }
    clipped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_text_is_one_short_line() {
        assert_eq!(clip("a\nb\u{1b}cdef", 5), "a b c…");
        assert_eq!(clip("娃娃機", 3), "娃娃機");
    }
}
