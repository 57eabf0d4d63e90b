//! PostgreSQL on a free loopback port.

use std::fs;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use rustix::process::{Signal, getuid, set_parent_process_death_signal};
use tempfile::TempDir;

use crate::{Daemon, free_port, run, wait_for};

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

#[derive(Debug)]
pub struct Postgres {
    pub port: u16,
    server: Option<Daemon>,
    folder: TempDir,
}

impl Postgres {
    /// A new cluster. Making one takes a second or so, and a database in it much less.
    pub fn running() -> Self {
        let folder = tempfile::tempdir().unwrap();
        if getuid().is_root() {
            chown(folder.path(), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o700)).unwrap();
        let mut postgres = Self { port: 0, server: None, folder };
        let settings = ["--auth=trust", "--username=clawfleet", "--encoding=UTF8", "--no-locale", "--no-sync", "data"];
        run(postgres.program("initdb").args(settings)).ok();
        // Only now, since on a busy machine a port does not stay free for as long as that takes.
        postgres.port = free_port();
        postgres.start();
        postgres
    }

    /// It ends with the thread that calls this, at the latest.
    #[allow(unsafe_code)]
    pub fn start(&mut self) {
        let mut command = self.program("postgres");
        command.args(["-D", "data", "-h", "127.0.0.1", "-k", "", "-p", &self.port.to_string()]);
        // SAFETY: it makes one system call, and allocates nothing.
        unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::QUIT))?)) };
        self.server = Some(Daemon::spawn(&mut command));
        wait_for("PostgreSQL to be ready", || (run(&mut self.client("pg_isready")).code == Some(0)).then_some(()));
    }

    /// An immediate shutdown: the next start recovers as from a crash.
    pub fn stop(&mut self) {
        if let Some(mut server) = self.server.take() {
            server.process.signal(Signal::QUIT);
            server.process.wait();
        }
    }

    /// Restarts it with TLS and a new self-signed certificate for `address`. Returns the certificate's file.
    pub fn serve_tls(&mut self, address: &str) -> PathBuf {
        self.stop();
        let request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=postgres \
                       -keyout data/server.key -out data/server.crt -addext";
        run(self
            .program_at("openssl".into())
            .args(request.split_whitespace())
            .arg(format!("subjectAltName=IP:{address}")))
        .ok();
        fs::write(self.folder.path().join("data/postgresql.auto.conf"), "ssl = on\n").unwrap();
        self.start();
        self.folder.path().join("data/server.crt")
    }

    /// Makes an empty database, and returns its URL.
    pub fn database(&self) -> String {
        let name = format!("fleet_{:x}", fastrand::u64(..));
        run(self.client("createdb").arg(&name)).ok();
        format!("postgres://clawfleet@127.0.0.1:{}/{name}", self.port)
    }

    /// A database as SQL, from `pg_dump`.
    pub fn dump(&self, url: &str) -> String {
        run(self.program("pg_dump").args(["--no-owner", url])).ok()
    }

    /// Makes a database from such a dump, and returns its URL.
    pub fn load(&self, dump: &str) -> String {
        let (url, file) = (self.database(), self.folder.path().join("dump.sql"));
        fs::write(&file, dump).unwrap();
        fs::set_permissions(&file, fs::Permissions::from_mode(0o644)).unwrap();
        run(self.program("psql").args(["--no-psqlrc", "--set=ON_ERROR_STOP=1", "--file=dump.sql", &url])).ok();
        url
    }

    fn client(&self, name: &str) -> Command {
        let mut command = self.program(name);
        command.args(["-h", "127.0.0.1", "-U", "clawfleet", "-p", &self.port.to_string()]);
        command
    }

    /// Debian keeps the server's programs out of PATH, in a folder for each version.
    fn program(&self, name: &str) -> Command {
        let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
        let found = versions.map(|version| version.path().join("bin")).filter(|bin| bin.join("initdb").exists()).max();
        self.program_at(found.map_or(PathBuf::from(name), |bin| bin.join(name)))
    }

    fn program_at(&self, path: PathBuf) -> Command {
        let mut command = Command::new(path);
        if getuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command.current_dir(self.folder.path());
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.stop();
    }
}
