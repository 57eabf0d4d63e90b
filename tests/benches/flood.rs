//! How long a console page and a coin take, with and without a flood of a cabinet's public page.
//!
//! The flood's clients run on the same machine as the hub, at the lowest priority.

#![allow(clippy::unwrap_used)]

use std::time::{Duration, Instant};

use clawfleet_hub::Role;
use clawfleet_hub::management::cabinets::GetCabinet;
use clawfleet_tests::{Broker, Flood, Office, Site};

#[path = "../tests/console/visitor.rs"]
#[allow(dead_code)]
mod visitor;

/// The median and the longest.
fn time(samples: usize, mut work: impl FnMut() -> Duration) -> String {
    let mut times = Vec::from_iter((0..samples).map(|_| work()));
    times.sort();
    format!("{:.1?} (longest {:.1?})", times[samples / 2], times[samples - 1])
}

fn main() {
    let broker = Broker::running();
    let office = Office::running(broker.port, None);
    let site = Site::new(&format!("{}[settings]\npricing.max_credits = 999\n", office.fleet_table(broker.port)));
    let (_daemon, _stripe, client) = (site.start(), office.take_payments(), office.client());
    office.wait_until("mall-07", "its settings", |seen| seen.ledger.is_some());
    let mut manager = visitor::Visitor::user(&office, "kim", Role::Manager, &[]);
    let cash = || client.run(&GetCabinet { cabinet: "mall-07".to_owned() }).unwrap().cabinet.totals.cash;
    for clients in [0, 100, 1000] {
        let (url, began) = (office.player("mall-07").url, Instant::now());
        // On Linux a thread has a priority of its own, which the threads that it starts inherit.
        let start = move || rustix::process::nice(19).map(|_| Flood::start(&url, clients)).unwrap();
        let flood = std::thread::spawn(start).join().unwrap();
        std::thread::sleep(Duration::from_secs(3));
        let page = time(50, || {
            std::thread::sleep(Duration::from_millis(100));
            let started = Instant::now();
            manager.get("/cabinets/mall-07").has(200, "mall-07");
            started.elapsed()
        });
        let coin = time(3, || {
            let before = cash();
            site.insert_coins(1);
            let started = Instant::now();
            while cash() == before {
                std::thread::sleep(Duration::from_millis(10));
            }
            started.elapsed()
        });
        let [served, turned_away] = <[u64; 2]>::from(flood.counts()).map(|count| count / began.elapsed().as_secs());
        println!("{clients} clients: page {page}, coin {coin}; each second {served} served, {turned_away} turned away");
    }
}
