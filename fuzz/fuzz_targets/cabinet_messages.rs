//! The hub reads or refuses any payload on any of a cabinet's topics, and any entries in a batch.

#![no_main]

use clawfleet_hub::sync::engine::{ParsedMessages, RawMessage};
use clawfleet_protocol::topic::Channel;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let entries = clawfleet_fuzz::seal_chain(data).join(&b',');
    let batch = [br#"{"epoch":"68019fd137ed24a6","entries":["#, entries.as_slice(), b"]}"].concat();
    let messages = Channel::FROM_CABINET.iter().map(|channel| RawMessage::new(*channel, data, false));
    let messages = messages.chain([RawMessage::new(Channel::Ledger, &batch, false)]);
    ParsedMessages::read(("mall-07".parse().unwrap(), messages.collect()));
});
