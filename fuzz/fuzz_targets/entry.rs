//! Any line is an entry or an error, and any event can be told, folded and audited.

#![no_main]

use clawfleet_protocol::books::Books;
use clawfleet_protocol::entry::Entry;
use clawfleet_protocol::evadts::{Heading, audit};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let mut books = Books::default();
    for line in data.split(|byte| *byte == b'\n') {
        let _ = Entry::parse(line);
        let line = clawfleet_fuzz::seal(line);
        let Ok(entry) = Entry::parse(&line) else { continue };
        assert_eq!(entry.line().as_bytes(), line);
        let _ = books.fold(&entry).map(|event| event.to_string());
    }
    serde_json::from_str::<Books>(&serde_json::to_string(&books).unwrap()).unwrap();
    assert!(audit(&books, &Heading { cabinet: "a", software: "1", date: "", time: "" }).is_ascii());
});
