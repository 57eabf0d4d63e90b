//! The folder `mosquitto/`: `deploy/mosquitto` filled in for one fleet, with the files that it names.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use clawfleet_hub::text::random;
use clawfleet_protocol::bytes::Hex;
use ring::pbkdf2;

use super::authority::{self, Authority};
use super::broker_setup::{INSTALLED, PASSWORD_PORT, PORT, Setup};
use super::files::{self, PUBLIC, SECRET, quoted};
use super::register::{Proof, Register};

const CONFIG: &str = include_str!("../../../../deploy/mosquitto/clawfleet.conf");
const ACL: &str = include_str!("../../../../deploy/mosquitto/acl");
const SYSTEMD: &str = include_str!("../../../../deploy/mosquitto/systemd.conf");
/// As those files have them.
const FLEET: &str = "my-route";
pub const OFFICE: &str = "@office";
/// Mosquitto's own number. A password of 192 random bits needs no stretching, and a whole fleet may log in at once.
const ITERATIONS: NonZeroU32 = NonZeroU32::new(101).expect("it is not zero");

pub fn folder(data: &Path) -> PathBuf {
    data.join("mosquitto")
}

/// A password, and its hash for the password file.
pub fn new_password() -> Result<(String, String)> {
    let (password, salt, mut hash) = (Hex(random::<24>()?).to_string(), random::<12>()?, [0; 64]);
    pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA512, ITERATIONS, &salt, password.as_bytes(), &mut hash);
    Ok((password, format!("$7${ITERATIONS}${}${}", BASE64_STANDARD.encode(salt), BASE64_STANDARD.encode(hash))))
}

/// The files that follow from who is enrolled and who is revoked.
pub fn write_access(data: &Path, register: &Register, authority: &Authority) -> Result<()> {
    let (folder, fleet) = (folder(data), register.fleet.as_ref().context("the register names no fleet")?);
    let (cabinets, office) = ACL.split_at(ACL.rfind("user ").unwrap_or_default());
    let (mut acl, mut passwords) = (cabinets.replace(FLEET, fleet.as_str()), String::new());
    for credential in register.valid() {
        match (&credential.holder, &credential.proof) {
            (hub, _) if hub.starts_with(OFFICE) => acl += &office.replace(FLEET, fleet.as_str()).replace(OFFICE, hub),
            (cabinet, Proof::Password(hash)) => passwords += &format!("{cabinet}:{hash}\n"),
            _ => {}
        }
    }
    files::make_folder(&folder)?;
    files::replace(&folder, "acl", &acl, SECRET)?;
    files::replace(&folder, "passwords", &passwords, SECRET)?;
    files::replace(&folder, authority::CERTIFICATE, &authority.certificate, PUBLIC)?;
    files::replace(&folder, "revoked.crl", &authority.revocation_list(register)?, PUBLIC)
}

impl Setup {
    /// The files that follow from where the broker is.
    pub fn write(&self, data: &Path, authority: &Authority) -> Result<()> {
        let folder = folder(data);
        files::make_folder(&folder)?;
        // A hub on the broker's own machine need not go round by its public name.
        let local = ["localhost", "127.0.0.1"].map(str::to_owned).into_iter().filter(|host| !self.hosts.contains(host));
        let hosts = self.hosts.iter().cloned().chain(local).collect();
        let certificate = authority.certify_broker(hosts, &authority::load_or_create_key(&folder, "broker.key")?)?;
        files::replace(&folder, "broker.crt", &certificate, PUBLIC)?;
        files::replace(&folder, "systemd.conf", SYSTEMD, PUBLIC)?;
        let bind = self.bind.map(|address| format!(" {address}")).unwrap_or_default();
        let fill = |line: &str| match line.strip_prefix("listener ").and_then(|port| port.parse().ok()) {
            Some(PORT) => format!("listener {}{bind}\n", self.port),
            Some(PASSWORD_PORT) => format!("listener {}{bind}\n", self.password_port),
            _ => line.replace(INSTALLED, &self.install_dir.display().to_string()) + "\n",
        };
        files::replace(&folder, "clawfleet.conf", &CONFIG.lines().map(fill).collect::<String>(), PUBLIC)
    }

    /// The command that gives the broker the folder. Mosquitto reads it as its own user. The user's own shell may
    /// not be allowed to list the folder, so there is no `*` in it.
    pub fn install_command(&self, data: &Path) -> String {
        let (from, to) = (quoted(&folder(data)), quoted(&self.install_dir));
        format!("sudo find {from} -type f -exec install -D -o mosquitto -m 600 -t {to} {{}} +")
    }
}
