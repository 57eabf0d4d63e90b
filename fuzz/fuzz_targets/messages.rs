//! Any payload or topic is a message or an error, and settings that are accepted can be stored and read again.

#![no_main]

use std::sync::LazyLock;

use cabinetd::MessageReader;
use clawfleet_protocol::bytes::Hex;
use clawfleet_protocol::message::{Batch, Desired};
use clawfleet_protocol::settings::{Layer, Layers, Settings};
use clawfleet_protocol::signature::{FleetKey, PublicKey, Trust};
use clawfleet_protocol::topic::Channel;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = Channel::parse(text, &"demo".parse().unwrap());
    let _ = (serde_json::from_str::<Batch>(text), text.parse::<PublicKey>());
    static KEY: LazyLock<PublicKey> = LazyLock::new(|| FleetKey::from_seed([7; 32]).public());
    let trust = Trust { keys: &[*KEY], accept_unsigned: true };
    let (reader, payload) = (MessageReader { trust, topic: "topic", link: Hex::ZERO }, text.as_bytes());
    let _ = (reader.ack(payload), reader.command(payload), reader.desired(payload));
    let _ = reader.chunk(payload).map(|chunk| chunk.bytes());
    let Ok(desired) = serde_json::from_str::<Desired>(text) else { return };
    let _ = Layers::check_patterns(&desired.locked);
    let Ok(fleet) = Layer::from_any_version(&desired.settings) else { return };
    if let Ok(settings) = (Layers { fleet, ..Layers::default() }).resolve() {
        let stored = serde_json::to_string(&settings).unwrap();
        assert_eq!(serde_json::from_str::<Settings>(&stored).unwrap(), settings);
    }
});
