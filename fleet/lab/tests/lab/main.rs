//! The lab's forecasts, against figures that can be worked out by hand and against ledgers whose truth is known.

#![allow(clippy::unwrap_used)]

mod bundles;
mod matches;
mod physics;
mod stats;
mod tune;

use clawfleet_lab::Case;
use clawfleet_protocol::settings::{Layer, Layers, Settings};

fn changed(case: &Case, keys: serde_json::Value) -> Case {
    case.with(&keys.as_object().unwrap().clone().into_iter().collect::<Vec<_>>()).unwrap()
}

fn settings(document: serde_json::Value) -> Settings {
    Layers { file: Layer::from_json(&document).unwrap(), ..Layers::default() }.resolve().unwrap()
}
