//! TLS, passwords, the shipped ACL and signatures, against Mosquitto.

#![allow(clippy::unwrap_used)]

mod cabinet;
mod cards;
mod cluster;
mod enrolling;
mod route;
mod templates;

use clawfleet_tests::Site;

/// Waits until a cabinet gives this reason for not being connected.
#[track_caller]
fn problem(site: &Site, wanted: &str) {
    site.wait_until(wanted, |status| {
        status["health"]["fleet_problem"].as_str().is_some_and(|why| why.contains(wanted))
    });
    assert!(site.cabinetd(&["status"]).ok().contains(wanted));
}
