//! What the targets share.

use clawfleet_protocol::entry::EntryHash;

/// Gives a line the hash that fits it. A fuzzer would never find one, and so never get past the check.
pub fn seal(line: &[u8]) -> Vec<u8> {
    const KEY: &[u8] = b",\"hash\":\"";
    let end = line.windows(KEY.len()).rposition(|window| window == KEY).unwrap_or(line.len());
    let body = &line[..end];
    [body, KEY, EntryHash::digest(body).to_string().as_bytes(), b"\"}"].concat()
}

/// For a parser that catches the panics of a library. libFuzzer's own hook would abort at a panic that is then caught.
/// A panic that reaches the target still fails it.
pub fn allow_caught_panics() {
    std::panic::set_hook(Box::new(|_| {}));
}

/// Seals each line, and gives each line after the first the hash of the line before it as its `prev`.
pub fn seal_chain(lines: &[u8]) -> Vec<Vec<u8>> {
    const KEY: &[u8] = b"\"prev\":\"";
    const HASH_BYTES: usize = 32;
    let mut sealed: Vec<Vec<u8>> = Vec::new();
    for mut line in lines.trim_ascii_end().split(|byte| *byte == b'\n').map(<[u8]>::to_vec) {
        let start = line.windows(KEY.len()).position(|window| window == KEY).map(|start| start + KEY.len());
        if let Some((before, prev)) = sealed.last().zip(start.and_then(|start| line.get_mut(start..start + HASH_BYTES)))
        {
            prev.copy_from_slice(&before[before.len() - 2 - HASH_BYTES..][..HASH_BYTES]);
        }
        sealed.push(seal(&line));
    }
    sealed
}
