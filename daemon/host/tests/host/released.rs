//! Plugins that are built against the header of release 0.1.0, and the same plugins with a longer table.

use std::path::Path;

use clawfleet_plugin::hardware::{Display, Input, Output, Setup};
use clawfleet_plugin::policy::{Context, Outcome, Params};
use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::bytes::Sha256Sum;
use serde_json::json;

use crate::{Folder, InForce, ROOT};

crate::tests![
    the_copy_of_the_released_header_is_unchanged,
    a_policy_with_the_released_table_or_a_longer_one_plays,
    hardware_with_the_released_table_or_a_longer_one_answers_in_every_slot,
];

/// The compiler's options for the released table, and for that of a newer plugin.
const TABLES: [&[&str]; 2] = [&[], &["-DLONGER"]];

fn the_copy_of_the_released_header_is_unchanged() {
    let header = std::fs::read(Path::new(ROOT).join("tests/fixtures/abi-1/clawfleet.h")).unwrap();
    assert_eq!(
        Sha256Sum::digest(header).to_string(),
        "b80a8e0e1ca8ed80aa4c15bfc4e620529b67f8f838d167baef8718e1d6738c40"
    );
}

fn a_policy_with_the_released_table_or_a_longer_one_plays() {
    for options in TABLES {
        let folder = Folder::new();
        folder.compile("tests/fixtures/abi-1/policy.c", "released.so", options);
        let (mut policies, mut state) = (folder.policies(), Vec::new());
        let InForce(id, payout) = InForce::prepare(&mut policies, json!({"policy": "released", "misses": 2})).unwrap();
        let is_strong = [0, 0, 0, 1, 0].map(|prizes| {
            let grip = policies.decide(&id, &payout, &state, &Context::EXAMPLE).unwrap();
            let outcome = Outcome { prizes, ..Outcome::default() };
            state = policies.settle(&id, &payout, &state, &Context::EXAMPLE, &outcome).unwrap().state;
            grip == Context::EXAMPLE.strong
        });
        assert_eq!(is_strong, [false, false, true, true, false]);
        folder.catalog().test("released", Path::new(""), &Params::new()).unwrap().1.unwrap();
    }
}

fn hardware_with_the_released_table_or_a_longer_one_answers_in_every_slot() {
    for options in TABLES {
        let folder = Folder::new();
        folder.compile("tests/fixtures/abi-1/hardware.c", "released.so", options);
        let driver = folder.catalog().hardware("released", Path::new("")).unwrap();
        let setup = Setup { config: json!({"pin": 4}), base_dir: "".into() };
        assert_eq!(driver.safe_off(&setup).unwrap_err(), r#"safe_off: {"pin":4}"#);

        let (mut device, mut edges) = (driver.open(&setup, Uptime::ZERO).unwrap(), Vec::new());
        assert_eq!(driver.check(&setup), Ok(device.wiring()));
        assert!(device.wiring().outputs.iter().eq([Output::Lamp]));
        assert_eq!(device.deadline(), None);
        device.set(Output::Lamp, 1.0, Uptime::ZERO).unwrap();
        assert_eq!(device.deadline(), Some(Uptime::ZERO));
        device.read(Uptime::from_nanos(5), &mut edges).unwrap();
        let edges: Vec<_> = edges.iter().map(|edge| (edge.input, edge.active, edge.at)).collect();
        assert_eq!(edges, [(Input::Grab, true, Uptime::from_nanos(5))]);
        assert_eq!(device.show(Display::Player, "12").unwrap_err(), "show: 12");
        assert_eq!(device.step("coin", Uptime::ZERO).unwrap_err(), "step: coin");
    }
}
