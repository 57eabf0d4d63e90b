//! A city's shops open: every cabinet connects at the same moment, over TLS with a certificate of its own, to a
//! Mosquitto with the shipped config and access rules.

use std::fs;
use std::process::Command;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use cabinetd::config::CredentialFiles;
use clawfleet_hub::management::fleet::GetFleet;
use clawfleet_tests::{Broker, Office, built, free_port, run, wait_for};
use rumqttc::{TlsConfiguration, Transport};

use crate::cabinet::{Cabinet, World};
use crate::link;

pub fn measure(size: u64) {
    let mut broker = Broker::stopped();
    let mut office = Office::stopped(broker.port, None);
    office.flags[0] = format!("--broker=mqtts://127.0.0.1:{}", broker.port);
    let mut command = Command::new(built("clawfleet"));
    command.args(["broker-config", "--data=hub", "--install-dir=hub/mosquitto", "--fleet=demo", "--host=127.0.0.1"]);
    command.args([
        "--bind=127.0.0.1".to_owned(),
        format!("--port={}", broker.port),
        format!("--password-port={}", free_port()),
    ]);
    run(command.current_dir(office.path(""))).ok();
    let config = fs::read_to_string(office.path("hub/mosquitto/clawfleet.conf")).unwrap();
    fs::write(broker.config(), format!("user root\n{config}")).unwrap();
    broker.start();
    office.start();
    let ids = String::from_iter((0..size).map(|number| format!("{}\n", Cabinet::new(number, 0).id)));
    fs::write(office.path("ids"), ids).unwrap();
    office.clawfleet(&["enroll", "--list=ids", "--data=hub", "--rules=open"]).ok();
    let (client, folder) = (office.client(), office.path("cabinets"));

    // Each cabinet has one game that the hub has not heard of. In the baseline, no hub is there to hear of it.
    for has_hub in [true, false] {
        let (world, runtime) = (World::new(broker.port, &office, None), crate::runtime());
        let links = Vec::from_iter((0..size).map(|number| {
            let cabinet = Cabinet::new(number, 1);
            let file = |name| folder.join(cabinet.id.as_str()).join(name);
            let files = CredentialFiles {
                ca: Some(file("ca.crt")),
                identity: Some((file("cabinet.crt"), file("cabinet.key"))),
                password: None,
            };
            let tls = TlsConfiguration::Rustls(files.load(true).unwrap().tls.unwrap());
            (cabinet, Transport::Tls(tls))
        }));
        let (entries, started) = (links.iter().map(|(cabinet, _)| cabinet.entries.len() as u64).sum(), Instant::now());
        world.open.send_replace(true);
        links.into_iter().for_each(|(cabinet, tls)| _ = runtime.spawn(link::run(vec![cabinet], tls, world.clone())));
        runtime.block_on(world.until(&world.connected, size));
        let (connected, failed) = (started.elapsed(), world.failed_links.load(Relaxed));
        print!(
            "{size} cabinets, {}: connected in {connected:.1?} after {failed} failed attempts",
            if has_hub { "with the hub" } else { "with no hub" }
        );
        if has_hub {
            runtime.block_on(world.until(&world.acked, entries));
            wait_for("every cabinet to be online", || (client.run(&GetFleet {}).unwrap().online == size).then_some(()));
            print!("; online and acknowledged in {:.1?}", started.elapsed());
        }
        println!();
        runtime.shutdown_timeout(Duration::from_secs(30));
        office.stop();
        broker.stop();
        broker.start();
    }
}
