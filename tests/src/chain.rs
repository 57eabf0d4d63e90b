//! Entries with any fields at all, as a newer version might write them.

use std::fs;
use std::path::Path;

use clawfleet_protocol::entry::EntryHash;
use serde_json::{Value, json};

/// The line of JSON `fields`, with the hash that entries and headers end in.
pub fn seal(fields: &Value) -> String {
    let mut fields = fields.clone();
    fields.as_object_mut().unwrap().remove("hash");
    let text = fields.to_string();
    let body = text.strip_suffix('}').unwrap();
    format!("{body},\"hash\":\"{}\"}}", EntryHash::digest(body))
}

/// The entries that follow the entry `last`, one with each of these sets of fields.
pub fn entries_after(last: &str, events: &[Value]) -> Vec<String> {
    let mut last: Value = serde_json::from_str(last).unwrap();
    let next = |event: &Value| {
        let mut entry = json!({"seq": last["seq"].as_u64().unwrap() + 1, "prev": last["hash"]});
        ["v", "epoch", "boot", "uptime_ms", "time_ms", "synced"]
            .iter()
            .for_each(|name| entry[name] = last[name].clone());
        entry.as_object_mut().unwrap().extend(event.as_object().unwrap().clone());
        let line = seal(&entry);
        last = serde_json::from_str(&line).unwrap();
        line
    };
    events.iter().map(next).collect()
}

/// Adds such entries to the newest segment of a ledger whose daemon is stopped, and lets `edit` change its checkpoint.
pub fn extend_ledger(folder: &Path, edit: impl FnOnce(&mut Value), events: &[Value]) {
    let files = fs::read_dir(folder.join("journal")).unwrap().map(|file| file.unwrap().path());
    let newest = files.filter(|path| path.extension().is_some_and(|ending| ending == "journal")).max().unwrap();
    let text = fs::read_to_string(&newest).unwrap();
    let (header, body) = text.split_once('\n').unwrap();
    let (mut header, used): (Value, _) = (serde_json::from_str(header).unwrap(), body.trim_end_matches('\0'));
    edit(&mut header["opening"]["books"]);
    let added = entries_after(used.trim_end().lines().last().unwrap(), events).join("\n");
    let zeros = "\0".repeat(body.len() - used.len() - added.len() - 2);
    fs::write(newest, format!("{}\n{used}{added}\n\n{zeros}", seal(&header))).unwrap();
}
