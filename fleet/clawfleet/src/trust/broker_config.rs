//! `clawfleet broker-config`: all that Mosquitto needs, and a certificate for each hub.

use std::net::IpAddr;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use cabinetd::config::Broker;
use clawfleet_protocol::topic::Name;
use rustls::pki_types::ServerName;
use serde::Serialize;

use super::authority::Authority;
use super::broker_setup::Setup;
use super::files::{self, quoted};
use super::mosquitto::{self, OFFICE};
use super::register::{self, Proof, Register};
use super::{CommonArgs, Report, print_steps};
use crate::operator::output::say;

/// Each choice is remembered, so a later run needs only what changes.
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    place: CommonArgs,
    /// The name or address at which cabinets reach the broker; repeat it for any others that the certificate should
    /// have
    #[arg(long = "host", value_name = "NAME", value_parser = host)]
    hosts: Vec<String>,
    /// The fleet's name, as given to `clawfleet hub`
    #[arg(long, value_name = "NAME")]
    fleet: Option<Name>,
    /// How many hubs run at once; each needs a certificate of its own
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=64))]
    hubs: u8,
    /// For hubs, and cabinets that have a certificate [default: 8883]
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..))]
    port: Option<u16>,
    /// For cabinets that have a password [default: 8884]
    #[arg(long, value_name = "PORT", value_parser = clap::value_parser!(u16).range(1..))]
    password_port: Option<u16>,
    /// Listen on this address only
    #[arg(long, value_name = "ADDRESS")]
    bind: Option<IpAddr>,
    /// Where the files will be on the broker's machine [default: /etc/mosquitto/clawfleet]
    #[arg(long, value_name = "DIR")]
    install_dir: Option<PathBuf>,
}

fn host(text: &str) -> Result<String, &'static str> {
    let host = text.trim().trim_start_matches('[').trim_end_matches(']').to_ascii_lowercase();
    ServerName::try_from(host.as_str()).map_err(|_| "give a bare name or address, such as broker.example")?;
    Ok(host)
}

#[derive(Debug, Serialize)]
struct Written {
    folder: PathBuf,
    fleet: Name,
    broker: String,
    password_broker: String,
    new_authority: bool,
    /// Each hub's certificate. Its key is beside it.
    hubs: Vec<PathBuf>,
    /// To run on the broker's machine.
    commands: Vec<String>,
}

pub fn run(args: Args) -> Result<()> {
    let (data, _lock) = (&args.place.data, args.place.lock()?);
    let mut register = Register::load(data)?;
    let fleet = register.name_fleet(args.fleet.clone())?;
    let setup = args.setup(&register)?;
    let host = setup.hosts.first().context("give the broker's name with --host; it is remembered")?;
    let url = |port| format!("mqtts://{}:{port}", if host.contains(':') { format!("[{host}]") } else { host.clone() });
    let names =
        (1..=args.hubs).map(|number| if number == 1 { OFFICE.to_owned() } else { format!("{OFFICE}-{number}") });
    let (names, tls): (Vec<_>, _) = (names.collect(), register::folder(data));
    let installed = |name| quoted(&setup.install_dir.join(name));
    let written = Written {
        folder: mosquitto::folder(data),
        fleet,
        broker: url(setup.port),
        password_broker: url(setup.password_port),
        new_authority: !Authority::exists(data),
        hubs: names.iter().map(|name| tls.join(format!("{}.crt", &name[1..]))).collect(),
        commands: vec![
            setup.install_command(data),
            format!("sudo ln -sf {} /etc/mosquitto/conf.d/", installed("clawfleet.conf")),
            format!(
                "sudo install -D -m 644 {} /etc/systemd/system/mosquitto.service.d/clawfleet.conf",
                installed("systemd.conf")
            ),
            "sudo systemctl daemon-reload && sudo systemctl restart mosquitto".to_owned(),
        ],
    };
    if !args.place.dry_run {
        (register.broker, register.password_broker) =
            (Some(written.broker.clone()), Some(written.password_broker.clone()));
        register.mosquitto = Some(setup.clone());
        let authority = Authority::open(data, &register)?;
        for name in &names {
            let (key, certificate) = (format!("{}.key", &name[1..]), format!("{}.crt", &name[1..]));
            if register.valid().any(|credential| credential.holder == *name) {
                let is_whole = tls.join(&key).exists() && tls.join(&certificate).exists();
                ensure!(is_whole, "{key} or {certificate} is missing; `clawfleet revoke {name}`, and run this again");
                continue;
            }
            let is_revoked = register.credentials.iter().any(|credential| credential.holder == *name);
            ensure!(is_revoked || !tls.join(&key).exists(), "{} exists; move it away", tls.join(&key).display());
            let issued = authority.issue(name)?;
            // On record before it exists, so that there is no certificate that cannot be revoked.
            register.add(name, Proof::Certificate(issued.serial))?;
            register.save(data)?;
            files::replace(&tls, &key, &issued.key, files::SECRET)?;
            files::replace(&tls, &certificate, &issued.certificate, files::PUBLIC)?;
        }
        register.save(data)?;
        setup.write(data, &authority)?;
        mosquitto::write_access(data, &register, &authority)?;
    }
    args.place.print(&written)
}

impl Args {
    fn setup(&self, register: &Register) -> Result<Setup> {
        let mut setup = register.mosquitto.clone().unwrap_or_default();
        // An earlier `enroll` has told cabinets where to look.
        for (url, port) in [(&register.password_broker, &mut setup.password_port), (&register.broker, &mut setup.port)]
        {
            let known = url.clone().filter(|_| register.mosquitto.is_none()).map(Broker::try_from).and_then(Result::ok);
            if let Some(broker) = known.filter(|broker| broker.tls) {
                setup.hosts.insert(0, host(&broker.host).map_err(|why| anyhow!("{}: {why}", broker.host))?);
                *port = broker.port;
            }
        }
        // Cabinets that are out there know it by its earlier names.
        setup.hosts.splice(0..0, self.hosts.iter().cloned());
        let mut seen = std::collections::HashSet::new();
        setup.hosts.retain(|host| seen.insert(host.clone()));
        let setup = Setup {
            port: self.port.unwrap_or(setup.port),
            password_port: self.password_port.unwrap_or(setup.password_port),
            bind: self.bind.or(setup.bind),
            install_dir: self.install_dir.clone().map_or(Ok(setup.install_dir), std::path::absolute)?,
            ..setup
        };
        ensure!(setup.port != setup.password_port, "--port and --password-port are both {}", setup.port);
        let is_plain = setup.install_dir.to_str().is_some_and(|path| !path.contains(char::is_control));
        ensure!(is_plain, "Mosquitto's config cannot name the folder {:?}", setup.install_dir);
        Ok(setup)
    }
}

impl Report for Written {
    fn print_result(&self, place: &CommonArgs) -> Result<()> {
        let (Self { fleet, broker, .. }, verb) = (self, if place.dry_run { "Would write" } else { "Wrote" });
        place.print_authority(self.new_authority)?;
        say(format!("{verb} Mosquitto's files for the fleet {fleet} in {}", self.folder.display()))?;
        say(format!("  with a certificate  {broker}"))?;
        say(format!("  with a password     {}", self.password_broker))?;
        print_steps("On the broker's machine, with that folder:", &self.commands)?;
        let hub = format!("clawfleet hub --data {} --fleet {fleet} --broker {broker}", quoted(&place.data));
        print_steps("Then start the hub:", &[hub])?;
        let flags = |certificate: &PathBuf| {
            let (ca, key) = (certificate.with_file_name("ca.crt"), certificate.with_extension("key"));
            format!("--ca {} --certificate {} --key {}", quoted(&ca), quoted(certificate), quoted(&key))
        };
        print_steps("Give each further hub one of:", &self.hubs.iter().skip(1).map(flags).collect::<Vec<_>>())
    }
}
