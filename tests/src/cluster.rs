//! Three rmqttd nodes behind HAProxy, from the files in `deploy/cluster`, on free loopback ports.

use std::fs::{self, File};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::{Office, Process, built, free_port, repository, run, wait_for};

pub const NODES: usize = 3;
/// The ports that the shipped files give each node: for MQTT, for gRPC and for Raft.
const SHIPPED_PORTS: [u16; 3] = [1883, 5363, 6003];

#[derive(Debug)]
pub struct Cluster {
    /// HAProxy's, for cabinets and hubs.
    pub port: u16,
    rules_port: u16,
    node_ports: [[u16; 3]; NODES],
    nodes: [Option<Process>; NODES],
    balancer: Option<Process>,
    /// The hub's folder that has the certificate authority.
    data: PathBuf,
    folder: TempDir,
}

impl Cluster {
    /// Makes the certificates of the broker and of two hubs in the folder of `office`, which has not started yet.
    pub fn running(office: &Office) -> Self {
        let (port, folder) = (free_port(), tempfile::tempdir().unwrap());
        let mut command = Command::new(built("clawfleet"));
        command.args(["broker-config", "--fleet=demo", "--hubs=2", "--host=127.0.0.1", &format!("--port={port}")]);
        run(command.arg("--data").arg(office.data())).ok();
        let (node_ports, nodes) = ([(); NODES].map(|()| [(); 3].map(|()| free_port())), Default::default());
        let mut cluster =
            Self { port, rules_port: free_port(), node_ports, nodes, balancer: None, data: office.data(), folder };
        run(Command::new("cp").arg("-rT").arg(repository().join("deploy/cluster")).arg(cluster.path(""))).ok();
        for name in ["rmqtt-auth-http.toml", "rmqtt-cluster-raft.toml"] {
            let path = cluster.path("plugins").join(name);
            fs::write(&path, cluster.with_own_addresses(&fs::read_to_string(&path).unwrap(), [0, 1, 2])).unwrap();
        }
        (0..NODES).for_each(|node| cluster.start_node(node));
        cluster.restart_balancer();
        cluster
    }

    /// One of the copies of the shipped files.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// `nodes` says which node takes the place of 10.0.0.1, 10.0.0.2 and 10.0.0.3.
    fn with_own_addresses(&self, text: &str, nodes: [usize; NODES]) -> String {
        let mut text = text.replace("10.0.0.10:8751", &format!("127.0.0.1:{}", self.rules_port));
        for (host, node) in (1..).zip(nodes) {
            for (shipped, own) in SHIPPED_PORTS.into_iter().zip(self.node_ports[node]) {
                text = text.replace(&format!("10.0.0.{host}:{shipped}"), &format!("127.0.0.1:{own}"));
            }
        }
        assert!(!text.lines().any(|line| !line.starts_with('#') && line.contains("10.0.0.")), "{text}");
        text.replace("/etc/clawfleet/cluster", self.folder.path().to_str().unwrap())
    }

    /// `CLAWFLEET_RMQTTD` names the program. `tests/campaign cluster` builds it.
    pub fn start_node(&mut self, node: usize) {
        let (config, shipped) = (self.path(&format!("node-{node}.toml")), fs::read_to_string(self.path("rmqtt.toml")));
        fs::write(&config, self.with_own_addresses(&shipped.unwrap(), [node; NODES])).unwrap();
        let mut command = Command::new(std::env::var_os("CLAWFLEET_RMQTTD").unwrap_or("rmqttd".into()));
        command.arg("--config").arg(config).args(["--id", &(node + 1).to_string()]).current_dir(self.path(""));
        let log = self.path(&format!("node-{node}.log"));
        let mut process = Process::spawn(command.stdout(Stdio::null()).stderr(File::create(&log).unwrap()));
        wait_for("a node to listen", || {
            assert_eq!(process.0.try_wait().unwrap(), None, "{}", fs::read_to_string(&log).unwrap());
            TcpStream::connect(("127.0.0.1", self.node_ports[node][0])).ok()
        });
        self.nodes[node] = Some(process);
    }

    /// SIGKILL.
    pub fn stop_node(&mut self, node: usize) {
        self.nodes[node] = None;
    }

    /// Ends every connection, and reads HAProxy's config and the list of revoked certificates again.
    pub fn restart_balancer(&mut self) {
        self.balancer = None;
        let program = if PathBuf::from("/usr/sbin/haproxy").exists() { "/usr/sbin/haproxy" } else { "haproxy" };
        let (mut command, local) = (Command::new(program), |port: u16| format!("127.0.0.1:{port}"));
        command.args(["-db", "-f"]).arg(self.path("haproxy.cfg")).env("CLAWFLEET_FLEET", "demo");
        command.env("CLAWFLEET_CLUSTER", self.folder.path()).env("CLAWFLEET_TLS", self.data.join("mosquitto"));
        for (name, flag) in [("CLAWFLEET_USER", "-un"), ("CLAWFLEET_GROUP", "-gn")] {
            command.env(name, run(Command::new("id").arg(flag)).ok().trim());
        }
        command.env("CLAWFLEET_LISTEN", local(self.port)).env("CLAWFLEET_RULES", local(self.rules_port));
        command
            .envs((1..).zip(self.node_ports).map(|(node, ports)| (format!("CLAWFLEET_NODE_{node}"), local(ports[0]))));
        self.balancer = Some(Process::spawn(command.stderr(File::create(self.path("haproxy.log")).unwrap())));
        wait_for("HAProxy to listen", || TcpStream::connect(("127.0.0.1", self.port)).ok());
    }

    /// The flags with which the first or the second hub connects. `port` is the cluster's own, or a proxy's.
    pub fn hub_flags(&self, hub: usize, port: u16) -> Vec<String> {
        let name = ["office", "office-2"][hub];
        let files =
            [("ca", "ca.crt".to_owned()), ("certificate", format!("{name}.crt")), ("key", format!("{name}.key"))];
        let files = files.map(|(flag, file)| format!("--{flag}={}", self.data.join("tls").join(file).display()));
        [format!("--broker=mqtts://127.0.0.1:{port}")].into_iter().chain(files).collect()
    }
}
