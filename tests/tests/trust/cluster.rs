//! The access rules in `deploy/cluster`, against HAProxy and rmqttd.

use std::fs;
use std::path::Path;
use std::process::Command;

use clawfleet_tests::{Cluster, NODES, Office, Ran, Site, run, wait_for};

use crate::route::{DOWN, UP, syncs};

/// `mosquitto_pub` or `mosquitto_sub` with the certificate in a cabinet's folder.
fn client(program: &str, cluster: &Cluster, folder: &Path, client_id: &str) -> Command {
    let mut command = Command::new(program);
    command.args(["-h", "127.0.0.1", "-p", &cluster.port.to_string(), "-V", "5", "-q", "1", "-i", client_id]);
    command.args(["--cafile", "ca.crt", "--cert", "cabinet.crt", "--key", "cabinet.key"]).current_dir(folder);
    command
}

fn topic(rest: &str) -> String {
    format!("clawfleet/v1/demo/{rest}")
}

#[test]
#[ignore = "it needs rmqttd; run `tests/campaign cluster`"]
fn on_a_cluster_one_cabinet_can_neither_read_nor_write_anothers_topics_and_can_be_revoked() {
    let mut office = Office::stopped(0, None);
    let mut cluster = Cluster::running(&office);
    office.flags = cluster.hub_flags(0, cluster.port);
    office.start();
    let (site, other) =
        (Site::new(&office.tls_fleet_table(cluster.port, &office.enroll("mall-07"))), office.enroll("mall-08"));
    let daemon = site.start();
    syncs(&office, "mall-07", &site);
    office.clawfleet(&["set", "mall-08", "pricing.price=200"]).ok();
    office.clawfleet(&["set", "mall-07", "pricing.price=300", "--wait"]).ok();

    let publish = |cluster: &Cluster, client_id: &str, topic: &str, flags: &[&str]| {
        run(client("mosquitto_pub", cluster, &other, client_id).args(["-t", topic, "-n"]).args(flags))
    };
    let is_taken = |ran: Ran| ran.code == Some(0) && ran.stderr.is_empty();
    let is_refused =
        |cluster: &Cluster, topic: &str| publish(cluster, "demo:mall-08", topic, &[]).stderr.contains("Not authorized");
    // Filters are answered in order, so its own comes first only if none of the others gave anything.
    let first_read = |cluster: &Cluster| {
        let filters = ["mall-07/#", "+/status", "+/settings/desired", "mall-08/settings/desired"].map(topic);
        let filters = filters.into_iter().flat_map(|filter| ["-t".to_owned(), filter]);
        run(client("mosquitto_sub", cluster, &other, "demo:mall-08").args(filters).args(["-C", "1", "-F", "%t"])).ok()
    };
    let foreign_will = ["--will-topic", &topic("mall-07/status"), "--will-payload", "{}"];
    // HAProxy takes the nodes in turn.
    for _ in 0..NODES {
        assert_eq!(first_read(&cluster), topic("mall-08/settings/desired\n"));
    }
    for channel in UP.iter().chain(&DOWN) {
        assert!(is_refused(&cluster, &topic(&format!("mall-07/{channel}"))), "it wrote {channel}");
        assert_eq!(is_refused(&cluster, &topic(&format!("mall-08/{channel}"))), DOWN.contains(channel), "{channel}");
    }
    assert!(["elsewhere", "clawfleet/v1/other/mall-08/status"].iter().all(|topic| is_refused(&cluster, topic)));
    let own = topic("mall-08/telemetry");
    for client_id in ["demo:mall-07", "demo:@hub-00000000", "mall-08"] {
        assert!(!is_taken(publish(&cluster, client_id, &own, &[])), "it logged in as {client_id}");
    }
    let log = fs::read_to_string(cluster.path("haproxy.log")).unwrap();
    assert!(log.contains("ended with PR: certificate mall-08, client id demo:mall-07, fleet demo"), "{log}");
    assert!(!is_taken(publish(&cluster, "demo:mall-08", &own, &foreign_will)));
    assert!(is_taken(publish(&cluster, "demo:mall-08", &own, &["--will-topic", &topic("mall-08/status")])));
    syncs(&office, "mall-07", &site);
    assert_eq!(site.status()["health"]["refused_messages"], 0, "none of it reached the cabinet");
    assert_eq!(daemon.log().matches("connected to mqtts").count(), 1, "nobody took its place");

    // The same probes get through when HAProxy does not check the login, and gives a cabinet a hub's topics.
    let (path, config) = (cluster.path("haproxy.cfg"), fs::read_to_string(cluster.path("haproxy.cfg")).unwrap());
    let open = config
        .lines()
        .filter(|line| !line.contains("strcmp"))
        .map(|line| line.replace("cabinet-rules", "hub-rules") + "\n");
    fs::write(&path, String::from_iter(open)).unwrap();
    cluster.restart_balancer();
    wait_for("the open rules", || {
        is_taken(publish(&cluster, "demo:mall-08", &topic("mall-07/command"), &[])).then_some(())
    });
    assert!(first_read(&cluster).contains("/mall-07/"));
    assert!(is_taken(publish(&cluster, "demo:mall-07", &own, &foreign_will)));

    fs::write(&path, config).unwrap();
    office.clawfleet(&["revoke", "mall-08", "--data=hub"]).ok();
    cluster.restart_balancer();
    syncs(&office, "mall-07", &site);
    assert!(!is_taken(publish(&cluster, "demo:mall-08", &own, &[])));
}
