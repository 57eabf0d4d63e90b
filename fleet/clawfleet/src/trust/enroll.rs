//! `clawfleet enroll`: a folder for each new cabinet, with all that it needs to join the fleet.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File, OpenOptions};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use cabinetd::config::{Broker, FleetTable};
use clawfleet_hub::http::client::Client;
use clawfleet_hub::management::cabinets::{AddCabinet, EditCabinet};
use clawfleet_hub::management::fleet::GetFleet;
use clawfleet_hub::registry::cabinets::MAX_CABINETS;
use clawfleet_hub::registry::sites::ListSites;
use clawfleet_hub::store::folder::PUBLIC_KEY;
use clawfleet_hub::text::{self, counted};
use clawfleet_protocol::settings::Settings;
use clawfleet_protocol::topic::Name;
use serde::Serialize;

use super::authority::Authority;
use super::config::{self, Draft, ReleaseKeys};
use super::files::{self, PUBLIC, SECRET};
use super::list::{self, Row};
use super::profile::{self, Profile};
use super::register::{Proof, Register};
use super::starting::Chosen;
use super::{CommonArgs, Report, mosquitto};
use crate::operator::Connection;
use crate::operator::output::{Table, say};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The cabinets' ids
    #[arg(value_name = "ID", required_unless_present = "list", conflicts_with = "list")]
    ids: Vec<Name>,
    /// A file with one id on each line, or a CSV with the column "id", and optionally "name" and "site"
    #[arg(long, value_name = "FILE")]
    list: Option<PathBuf>,
    /// The rule profile: a name, or a .toml file. Without this, it is asked for
    #[arg(long, value_name = "PROFILE")]
    rules: Option<String>,
    /// Log in with a password, and not a certificate
    #[arg(long)]
    password: bool,
    /// The site that they stand at, unless the list names another
    #[arg(long, value_name = "NAME")]
    site: Option<String>,
    /// A config to take the hardware and settings from, or one of pi4, pi5 and monitor
    #[arg(long, value_name = "FILE")]
    template: Option<PathBuf>,
    #[command(flatten)]
    release_keys: ReleaseKeys,
    /// Where each cabinet's folder is made
    #[arg(long, value_name = "DIR", default_value = "cabinets")]
    out: PathBuf,
    /// The broker as cabinets reach it, such as mqtts://broker.example; the first one given is remembered
    #[arg(long, value_name = "URL", value_parser = |url: &str| Broker::try_from(url.to_owned()))]
    broker: Option<Broker>,
    /// The broker's own certificate is from a public authority, and not from `broker-config`
    #[arg(long)]
    public_ca: bool,
    /// The fleet's name, where there is no hub to ask; it is remembered
    #[arg(long, value_name = "NAME")]
    fleet: Option<Name>,
    #[command(flatten)]
    place: CommonArgs,
    #[command(flatten)]
    hub: Connection,
}

#[derive(Debug, Serialize)]
struct Enrolled {
    fleet: Name,
    broker: String,
    rules: String,
    cabinets: Vec<Cabinet>,
    /// Whether the hub was told.
    registered: bool,
    new_authority: bool,
    /// To run on the broker's machine.
    commands: Vec<String>,
    notes: Vec<String>,
    /// The settings in each config that the operator did not write.
    chosen_settings: Vec<Chosen>,
    warnings: Vec<&'static str>,
    /// To run on each cabinet's Pi.
    #[serde(skip)]
    install: Vec<String>,
}

#[derive(Debug, Serialize)]
struct Cabinet {
    id: Name,
    name: Option<String>,
    site: Option<String>,
    folder: PathBuf,
}

pub fn run(args: Args) -> Result<()> {
    let (data, hub) = (&args.place.data, args.hub.client_if_any()?);
    ensure!(data.is_dir(), "there is no folder {}; give --data the hub's", data.display());
    let (cabinets, mut notes) = args.cabinets()?;
    // Before the lock, since a person may take their time.
    let profile = Profile::choose(args.rules.as_deref())?;
    let _lock = args.place.lock()?;
    let mut register = Register::load(data)?;
    let uplink = args.uplink(hub.as_ref(), &mut register)?;
    let draft = Draft::new(args.template.as_deref(), &profile, &args.release_keys, Some(&uplink))?;
    check_new(&cabinets, &register)?;
    match &hub {
        Some(hub) => check_with_dry_run(hub, &cabinets)?,
        None if cabinets.iter().any(|cabinet| cabinet.site.is_some() || cabinet.name.is_some()) => {
            bail!("names and sites are kept by the hub; set CLAWFLEET_HUB and CLAWFLEET_TOKEN, or leave them out")
        }
        None => {}
    }
    notes.extend(args.notes(&cabinets, &register, &uplink, hub.is_some()));
    let install = register.mosquitto.as_ref().filter(|_| args.password).map(|setup| setup.install_command(data));
    let enrolled = Enrolled {
        fleet: uplink.fleet.clone(),
        broker: uplink.broker.to_string(),
        rules: profile.rules.name.clone(),
        cabinets,
        registered: hub.is_some(),
        new_authority: !Authority::exists(data),
        commands: install.map_or(Vec::new(), |install| vec![install, "sudo systemctl reload mosquitto".to_owned()]),
        notes,
        install: install_steps(&draft),
        chosen_settings: draft.chosen.clone(),
        warnings: draft.is_unwinnable.then_some(Settings::UNWINNABLE).into_iter().collect(),
    };
    if !args.place.dry_run {
        let (authority, before) = (Authority::open(data, &register)?, register.clone());
        files::make_folder(&args.out)?;
        let staging = tempfile::Builder::new().prefix(".enrolling-").tempdir_in(&args.out);
        let staging = staging.with_context(|| format!("cannot write in {}", args.out.display()))?;
        let kit = CabinetFiles { authority: &authority, uplink: &uplink, profile: &profile, draft: &draft };
        for Cabinet { id, .. } in &enrolled.cabinets {
            register.add(id.as_str(), kit.write(id, &staging.path().join(id.as_str()))?)?;
        }
        // One flush for all, since a list may have 40,000 files.
        rustix::fs::syncfs(File::open(staging.path())?).context("cannot write the cabinets' folders")?;
        hub.iter().try_for_each(|hub| announce(hub, &enrolled.cabinets))?;
        // On record before they exist, so that there is no certificate that cannot be revoked.
        let record = |register: &Register| register.save(data).and(mosquitto::write_access(data, register, &authority));
        if let Err(error) = record(&register).and_then(|()| deliver(staging.path(), &enrolled.cabinets)) {
            // The first error is the one to report.
            let _ = record(&before);
            return Err(error);
        }
    }
    args.place.print(&enrolled)
}

impl Args {
    /// Also returns what to say about the list.
    fn cabinets(&self) -> Result<(Vec<Cabinet>, Vec<String>)> {
        let list = self.list.as_deref().map(list::read).transpose()?.unwrap_or_default();
        let rows = self.ids.iter().map(|id| Row { id: id.clone(), name: None, site: None }).chain(list.rows);
        let cabinet = |Row { id, name, site }| {
            let (site, folder) = (site.or(self.site.clone()), self.out.join(id.as_str()));
            Cabinet { id, name, site, folder }
        };
        let cabinets: Vec<_> = rows.map(cabinet).collect();
        ensure!(cabinets.len() as u64 <= MAX_CABINETS, "a fleet has {MAX_CABINETS} cabinets at most");
        let note = |heading: &String| format!("The list's column {:?} is not used.", text::detail(heading));
        Ok((cabinets, list.ignored.iter().map(note).collect()))
    }

    fn uplink(&self, hub: Option<&Client>, register: &mut Register) -> Result<FleetTable> {
        let (fleet, key) = if let Some(hub) = hub {
            let fleet = hub.run(&GetFleet {})?;
            if let Some(given) = self.fleet.as_ref().filter(|given| given.as_str() != fleet.name) {
                bail!("the hub's fleet is {}, not {given}", text::detail(&fleet.name));
            }
            (Some(fleet.name.parse().map_err(|why: String| anyhow!(why))?), fleet.public_key)
        } else {
            let why =
                "the fleet's key is made at the hub's first start; start it, or set CLAWFLEET_HUB and CLAWFLEET_TOKEN";
            (self.fleet.clone(), files::read(&self.place.data.join(PUBLIC_KEY)).context(why)?)
        };
        let key = key.trim().parse().map_err(|why| anyhow!("{PUBLIC_KEY}: {why}"))?;
        let known = if self.password { &mut register.password_broker } else { &mut register.broker };
        let broker = match (self.broker.clone(), known.clone()) {
            (Some(given), _) => given,
            (None, Some(url)) => Broker::try_from(url).map_err(|why| anyhow!(why))?,
            (None, None) => bail!("say where the broker is: run `clawfleet broker-config` first, or give --broker"),
        };
        ensure!(broker.tls || self.password, "a certificate needs an mqtts:// broker; use one, or --password");
        known.get_or_insert(broker.to_string());
        let fleet = register.name_fleet(fleet)?;
        Ok(FleetTable { broker, fleet, key, has_password: self.password, is_public: self.public_ca })
    }

    fn notes(&self, cabinets: &[Cabinet], register: &Register, uplink: &FleetTable, has_hub: bool) -> Vec<String> {
        let known: HashSet<_> = register.credentials.iter().map(|credential| credential.holder.as_str()).collect();
        let is_again = cabinets.iter().any(|cabinet| known.contains(cabinet.id.as_str()));
        let passwords = mosquitto::folder(&self.place.data).join("passwords");
        let passwords = format!("The broker needs the new lines of {}.", passwords.display());
        let notes = [
            (self.template.is_none(), "The hardware in cabinet.toml is simulated until its wiring is filled in."),
            (!uplink.broker.tls, "Without mqtts://, anybody on the way to the broker can read the password."),
            (self.password && register.mosquitto.is_none(), &passwords),
            (is_again, "What was revoked stays revoked, once the broker has been restarted with its new files."),
            (is_again && !has_hub, "If the hub was told of that, it still shuts the id out: `clawfleet add ID`."),
            (!has_hub, "CLAWFLEET_TOKEN is not set, so the hub learns of a cabinet when it first connects."),
        ];
        notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.to_owned()).collect()
    }
}

fn install_steps(draft: &Draft) -> Vec<String> {
    let home = draft.home();
    let config = draft.instance.as_ref().map(|_| format!(" --config {home}/{}", config::FILE)).unwrap_or_default();
    let steps = [
        format!("sudo cp -rT FOLDER {home} && sudo chown -R cabinetd: {home}"),
        format!("sudo chmod 750 {home} && sudo -u cabinetd cabinetd check{config}"),
    ];
    steps
        .into_iter()
        .chain(draft.instance.as_ref().map(|name| format!("sudo systemctl enable --now cabinetd@{name}")))
        .collect()
}

fn check_new(cabinets: &[Cabinet], register: &Register) -> Result<()> {
    // Ids that differ only in case would share a folder on a memory stick, and are a slip more often than not.
    let valid = register.valid().map(|credential| (credential.holder.to_ascii_lowercase(), &credential.holder));
    let (valid, mut seen): (HashMap<_, _>, _) = (valid.collect(), HashSet::new());
    for Cabinet { id, folder, .. } in cabinets {
        let folded = id.as_str().to_ascii_lowercase();
        if let Some(holder) = valid.get(&folded) {
            bail!("{holder} is enrolled already; to give it a new key, `clawfleet revoke {holder}` first");
        }
        ensure!(seen.insert(folded), "{id} is listed twice");
        let is_free = folder.symlink_metadata().is_err();
        ensure!(is_free, "{} exists, and a key is never overwritten; move it away, or use --out", folder.display());
    }
    Ok(())
}

/// Finds what the hub would refuse, while nothing has been done.
fn check_with_dry_run(hub: &Client, cabinets: &[Cabinet]) -> Result<()> {
    let sites = hub.run(&ListSites {})?;
    for Cabinet { id, name, site, .. } in cabinets {
        if let Some(site) = site.as_ref().filter(|wanted| sites.iter().all(|site| site.name != wanted.trim())) {
            bail!("{id}: the hub has no site {:?}; add it first", text::detail(site));
        }
        name.iter().try_for_each(|name| text::line("its name", name).map(drop)).with_context(|| id.clone())?;
        hub.dry_run(&AddCabinet { cabinet: id.to_string() }).with_context(|| id.clone())?;
    }
    Ok(())
}

fn announce(hub: &Client, cabinets: &[Cabinet]) -> Result<()> {
    for (done, Cabinet { id, name, site, .. }) in (0..).zip(cabinets) {
        let failed =
            || format!("{id}: none is enrolled, though the hub lists {done} of them; it is safe to run this again");
        hub.run(&AddCabinet { cabinet: id.to_string() }).with_context(failed)?;
        if name.is_some() || site.is_some() {
            let (cabinet, name, site) = (id.to_string(), name.clone(), site.clone());
            hub.run(&EditCabinet { cabinet, name, site, ..EditCabinet::default() }).with_context(failed)?;
        }
    }
    Ok(())
}

/// Moves every folder into place, or none.
fn deliver(staging: &Path, cabinets: &[Cabinet]) -> Result<()> {
    for (done, Cabinet { id, folder, .. }) in cabinets.iter().enumerate() {
        if let Err(error) = fs::rename(staging.join(id.as_str()), folder) {
            cabinets[..done].iter().for_each(|moved| _ = fs::rename(&moved.folder, staging.join(moved.id.as_str())));
            return Err(error).with_context(|| format!("cannot make {}", folder.display()));
        }
    }
    Ok(rustix::fs::syncfs(File::open(staging)?)?)
}

/// What goes in each cabinet's folder.
struct CabinetFiles<'a> {
    authority: &'a Authority,
    uplink: &'a FleetTable,
    profile: &'a Profile,
    draft: &'a Draft,
}

impl CabinetFiles<'_> {
    fn write(&self, id: &Name, folder: &Path) -> Result<Proof> {
        let write = |name: &str, text: &str, mode| {
            let file = OpenOptions::new().write(true).create_new(true).mode(mode).open(folder.join(name));
            file.and_then(|mut file| file.write_all(text.as_bytes()))
                .with_context(|| format!("cannot write {id}'s {name}"))
        };
        files::make_folder(folder)?;
        // A template may have PINs.
        write(config::FILE, &self.draft.text(id), 0o640)?;
        self.profile.file.iter().try_for_each(|text| write(profile::FILE, text, PUBLIC))?;
        if self.uplink.needs_authority() {
            write(FleetTable::AUTHORITY, &self.authority.certificate, PUBLIC)?;
        }
        if self.uplink.has_password {
            let (password, hash) = mosquitto::new_password()?;
            return write(FleetTable::PASSWORD, &(password + "\n"), SECRET).map(|()| Proof::Password(hash));
        }
        let issued = self.authority.issue(id.as_str())?;
        write(FleetTable::KEY, &issued.key, SECRET)?;
        write(FleetTable::CERTIFICATE, &issued.certificate, PUBLIC).map(|()| Proof::Certificate(issued.serial))
    }
}

impl Report for Enrolled {
    fn print_result(&self, place: &CommonArgs) -> Result<()> {
        place.print_authority(self.new_authority)?;
        let (verb, count) = (if place.dry_run { "Would enroll" } else { "Enrolled" }, self.cabinets.len() as u64);
        let Self { fleet, broker, rules, .. } = self;
        say(format!("{verb} {} in {fleet} at {broker}, under the rules {rules}:", counted(count, "cabinet")))?;
        let mut table = Table::default();
        for Cabinet { folder, name, site, .. } in &self.cabinets {
            table.row(&[&"", &folder.display(), &site.as_deref().unwrap_or(""), &name.as_deref().unwrap_or("")]);
        }
        table.print()?;
        super::print_chosen("Check them in cabinet.toml", &self.chosen_settings)?;
        super::print_steps("Take each folder to its Pi, and there:", &self.install)?;
        super::print_broker_steps(&self.commands, &self.notes)?;
        self.warnings.iter().try_for_each(|warning| say(format!("warning: {warning}")))
    }
}
