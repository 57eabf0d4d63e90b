//! One hub's folder and its process, in the fleet `demo`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use clawfleet_hub::accounting::entries::ListEntries;
use clawfleet_hub::http::client::Client;
use clawfleet_hub::http_client;
use clawfleet_hub::management::cabinets::{CabinetDetail, GetCabinet};
use clawfleet_hub::management::fleet::GetFleet;
use clawfleet_protocol::bytes::Hex;
use clawfleet_protocol::claim::ClaimRequest;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Daemon, Ran, TIMEOUT, built, free_port, run, wait_for};

#[derive(Debug)]
pub struct Office {
    /// Of its API.
    pub port: u16,
    /// `--broker`, `--database` and any others, for its next start.
    pub flags: Vec<String>,
    /// Dropping it is SIGKILL.
    pub hub: Option<Daemon>,
    folder: TempDir,
}

impl Office {
    /// For a plain broker on this port, and on SQLite unless a database's URL is given. It does not start yet.
    pub fn stopped(broker_port: u16, database: Option<&str>) -> Self {
        let mut flags = vec![format!("--broker=mqtt://127.0.0.1:{broker_port}")];
        flags.extend(database.map(|url| format!("--database={url}")));
        Self { port: free_port(), flags, hub: None, folder: tempfile::tempdir().unwrap() }
    }

    /// Started, and connected to its broker.
    #[track_caller]
    pub fn running(broker_port: u16, database: Option<&str>) -> Self {
        let mut office = Self::stopped(broker_port, database);
        office.start();
        wait_for("the hub to have its broker", || {
            office.client().run(&GetFleet {}).ok().filter(|fleet| fleet.broker_connected)
        });
        office
    }

    /// Waits until its API answers.
    #[track_caller]
    pub fn start(&mut self) {
        self.stop();
        let mut hub = Daemon::spawn(&mut self.hub_command());
        wait_for("the hub to answer", || {
            assert_eq!(hub.process.0.try_wait().unwrap(), None, "the hub ended");
            self.data().join("admin.token").exists().then(|| self.client().run(&GetFleet {}).ok()).flatten()
        });
        self.hub = Some(hub);
    }

    /// `clawfleet hub`, not yet run.
    pub fn hub_command(&self) -> Command {
        let mut command = Command::new(built("clawfleet"));
        command.args(["hub", "--fleet=demo", &format!("--listen=127.0.0.1:{}", self.port)]);
        command.arg("--data").arg(self.data()).args(&self.flags);
        command
    }

    /// SIGKILL.
    pub fn stop(&mut self) {
        self.hub = None;
    }

    /// A place for a test's own files, beside the data folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn data(&self) -> PathBuf {
        self.path("hub")
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// The admin's.
    pub fn token(&self) -> String {
        fs::read_to_string(self.data().join("admin.token")).unwrap().trim().to_owned()
    }

    pub fn client(&self) -> Client {
        Client::new(&self.url(), &self.token()).unwrap()
    }

    /// The `[fleet]` table of a cabinet that trusts this hub alone.
    pub fn fleet_table(&self, broker_port: u16) -> String {
        let key = fs::read_to_string(self.data().join("fleet.pub")).unwrap();
        format!(
            "[fleet]\nbroker = \"mqtt://127.0.0.1:{broker_port}\"\nname = \"demo\"\ntrusted_keys = [{:?}]\n",
            key.trim()
        )
    }

    /// Enrols a cabinet, and gives its folder with its certificate. `broker-config` must have run in this hub's folder.
    pub fn enroll(&self, id: &str) -> PathBuf {
        self.clawfleet(&["enroll", id, "--data=hub", "--rules=open"]).ok();
        self.path("cabinets").join(id)
    }

    /// As [`fleet_table`](Self::fleet_table), over TLS with the certificate in this folder.
    pub fn tls_fleet_table(&self, broker_port: u16, folder: &Path) -> String {
        let files = [("ca", "ca.crt"), ("certificate", "cabinet.crt"), ("key", "cabinet.key")];
        let lines = files.map(|(key, file)| format!("{key} = {:?}\n", folder.join(file)));
        self.fleet_table(broker_port).replace("mqtt://", "mqtts://") + &lines.concat()
    }

    /// `clawfleet ARGS` as the admin, not yet run.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(built("clawfleet"));
        command.args(args).env("CLAWFLEET_HUB", self.url()).env("CLAWFLEET_TOKEN", self.token());
        command.current_dir(self.folder.path());
        command
    }

    #[track_caller]
    pub fn clawfleet(&self, args: &[&str]) -> Ran {
        run(&mut self.command(args))
    }

    #[track_caller]
    pub fn wait_until(&self, id: &str, what: &str, holds: impl Fn(&CabinetDetail) -> bool) -> CabinetDetail {
        let client = self.client();
        wait_for(what, || client.run(&GetCabinet { cabinet: id.to_owned() }).ok().filter(&holds))
    }

    /// The answer to a new Pi whose key is this byte, repeated.
    pub fn claim(&self, token: &str, key: u8) -> Value {
        let request = json!(ClaimRequest { token: token.to_owned(), key: Hex([key; 65]), model: "a test".to_owned() });
        let post = http_client::agent(&self.url(), TIMEOUT).post(format!("{}/api/v1/claim", self.url()));
        serde_json::from_str(&post.send(request.to_string()).unwrap().body_mut().read_to_string().unwrap()).unwrap()
    }

    /// The hub's copy of a cabinet's ledger, a line for each entry.
    #[track_caller]
    pub fn entries(&self, id: &str) -> Vec<String> {
        let (client, mut lines) = (self.client(), Vec::new());
        let mut request = ListEntries { cabinet: id.to_owned(), after: None, limit: Some(10_000) };
        loop {
            let page = client.run(&request).unwrap();
            lines.extend(page.lines);
            let Some(next) = page.next else { return lines };
            request.after = Some(next);
        }
    }
}
