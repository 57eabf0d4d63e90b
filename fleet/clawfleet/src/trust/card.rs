//! `clawfleet card`: prepares the boot partition of a stock Raspberry Pi OS card.
//!
//! The card gets no key and no id, so one image can be copied to many cards.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use cabinetd::ClaimFile;
use clawfleet_hub::management::claims::AddClaimToken;
use clawfleet_hub::text::counted;
use clawfleet_protocol::settings::Settings;
use serde::Serialize;

use super::config::{Draft, ReleaseKeys};
use super::network::{self, Network};
use super::profile::{self, Profile};
use super::starting::Chosen;
use super::{boot_partition, print_chosen};
use crate::operator::output::say;
use crate::operator::{Session, input, words};

const OUR_FOLDER: &str = "clawfleet";
const SETUP: &str = include_str!("../../../../deploy/card/setup.sh");
const DATA_DIR: &str = "/var/lib/cabinetd";
const MAX_PACKAGE_BYTES: u64 = 256 << 20;
const MAX_TEXT_BYTES: u64 = 1 << 20;

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Write Raspberry Pi OS Lite (64-bit, trixie or later) to the card first, with Raspberry Pi Imager.

Example:
  clawfleet card /media/$USER/bootfs --package cabinetd_arm64.deb --wiring pi4 --rules taiwan \\
      --url https://hub.example --apn internet --release-key release.pub"
)]
pub struct Args {
    /// The card's boot partition, where it is mounted
    folder: PathBuf,
    /// The cabinetd package for the Pi, as deploy/build-packages makes it
    #[arg(long, value_name = "FILE")]
    package: PathBuf,
    /// pi4, pi5, monitor, mock, or a config file to take the hardware and settings from
    #[arg(long, alias = "template", value_name = "WIRING")]
    wiring: PathBuf,
    /// The rule profile: a name, or a .toml file. Without this, it is asked for
    #[arg(long, value_name = "PROFILE")]
    rules: Option<String>,
    #[command(flatten)]
    release_keys: ReleaseKeys,
    /// The hub's https:// address, as cabinets reach it [default: that of --hub]
    #[arg(long)]
    url: Option<String>,
    /// The authority of the hub's HTTPS certificate, if it is not a public one
    #[arg(long, value_name = "FILE")]
    hub_ca: Option<PathBuf>,
    /// How many copies of this card may join
    #[arg(long, alias = "count", value_name = "COUNT", default_value_t = 20)]
    cards: u64,
    /// How long they may wait to be accepted, as 12h or 30d
    #[arg(long, value_name = "TIME", value_parser = words::seconds, default_value = "30d")]
    expires: u32,
    /// What the cards are for, for the list of tokens
    #[arg(long)]
    note: Option<String>,
    #[command(flatten)]
    network: Network,
}

#[derive(Debug, Serialize)]
struct Prepared {
    folder: PathBuf,
    /// The number of the claim token.
    token: i64,
    cards: u64,
    expires_ms: i64,
    files: Vec<PathBuf>,
    chosen_settings: Vec<Chosen>,
    warnings: Vec<String>,
}

/// Everything is read and checked before the token is made, and before any file is written.
pub fn run(args: Args, session: &Session) -> Result<()> {
    let folder = &args.folder;
    ensure!(
        folder.is_dir(),
        "there is no folder {}; give the place where the card's boot partition is mounted",
        folder.display()
    );
    let (hub, authority) = (args.hub_url(session)?, args.hub_ca.as_deref().map(read_authority).transpose()?);
    let profile = Profile::choose(args.rules.as_deref())?;
    let draft = Draft::new(Some(&args.wiring), &profile, &args.release_keys, None)?;
    ensure!(
        draft.data_dir == Path::new(DATA_DIR),
        "{}: a card's config must have data_dir = \"{DATA_DIR}\"",
        args.wiring.display()
    );

    let ours = |name: &str| Path::new(OUR_FOLDER).join(name);
    let mut files = vec![(ours("cabinetd.deb"), read_package(&args.package)?), (ours("setup.sh"), SETUP.into())];
    files.extend(profile.file.map(|text| (ours(profile::FILE), text.into())));
    files.extend(args.network.files()?.into_iter().map(|(name, text)| (ours(name), text.into())));
    let (edited, warnings) = (args.edited_files(&draft)?, args.warnings(&draft));

    let request = AddClaimToken {
        cards: Some(args.cards),
        expires_s: Some(args.expires.into()),
        note: args.note.unwrap_or_default(),
    };
    let made = session.change(&request)?;
    let claim = ClaimFile { hub, token: made.token, authority, config: draft.text };
    files.push((ours(ClaimFile::NAME), serde_json::to_vec_pretty(&claim)?));
    // The file that starts the set-up comes last, so a card that is pulled out early does nothing.
    files.extend(edited);
    if !session.is_dry {
        for stale in [network::WIFI_FILE, network::MODEM_FILE, network::COUNTRY_FILE, profile::FILE] {
            let _ = fs::remove_file(folder.join(ours(stale)));
        }
        files.iter().try_for_each(|(name, bytes)| write(&folder.join(name), bytes))?;
    }
    let prepared = Prepared {
        folder: args.folder,
        token: made.number,
        cards: made.cards,
        expires_ms: made.expires_ms,
        files: files.into_iter().map(|(name, _)| name).collect(),
        chosen_settings: draft.chosen,
        warnings,
    };
    session.show(&prepared, |prepared| prepared.print(session))
}

impl Args {
    fn hub_url(&self, session: &Session) -> Result<String> {
        let url = self.url.as_deref().unwrap_or(&session.url).trim().trim_end_matches('/');
        let is_https =
            url.parse().is_ok_and(|url: axum::http::Uri| url.scheme_str() == Some("https") && url.query().is_none());
        ensure!(
            is_https,
            "a new cabinet asks the hub only over HTTPS, and {url} is not such an address; give --url https://NAME"
        );
        Ok(url.to_owned())
    }

    /// The card's own files that get lines of ours.
    fn edited_files(&self, draft: &Draft) -> Result<Vec<(PathBuf, Vec<u8>)>> {
        let edit = |name: &str, edit: &dyn Fn(&str) -> Result<String>| {
            let path = self.folder.join(name);
            let old = if path.exists() { cabinetd::text::read(&path, MAX_TEXT_BYTES)? } else { String::new() };
            let new = edit(&old).with_context(|| path.display().to_string())?;
            anyhow::Ok((new.trim() != old.trim()).then(|| (PathBuf::from(name), new.into_bytes())))
        };
        let files = [
            edit("config.txt", &|old| boot_partition::with_boot_lines(old, &draft.boot_lines))?,
            // cloud-init ignores a partition that lacks this file.
            (!self.folder.join("meta-data").exists()).then(|| ("meta-data".into(), "instance-id: clawfleet\n".into())),
            edit("user-data", &boot_partition::with_boot_command)?,
        ];
        Ok(files.into_iter().flatten().collect())
    }

    fn warnings(&self, draft: &Draft) -> Vec<String> {
        let lacks = |name| !self.folder.join(name).exists();
        let all = [
            (
                lacks("cmdline.txt"),
                "the folder has no cmdline.txt, so it does not look like the boot partition of a Pi's card",
            ),
            (
                !lacks("cmdline.txt") && lacks("user-data"),
                "the card had no user-data, so its system may lack cloud-init; use Raspberry Pi OS from October 2025 or later",
            ),
            (
                self.package.to_string_lossy().ends_with("_amd64.deb"),
                "the package is for amd64, and a Pi needs the one for arm64",
            ),
            (
                !draft.takes_updates,
                "these cabinets take no update from the office; that needs --release-key, and rules that allow it",
            ),
            (draft.is_unwinnable, Settings::UNWINNABLE),
        ];
        all.into_iter().filter(|(applies, _)| *applies).map(|(_, warning)| warning.to_owned()).collect()
    }
}

fn read_authority(path: &Path) -> Result<String> {
    let pem = cabinetd::text::read(path, MAX_TEXT_BYTES)?;
    ensure!(!pem.contains("PRIVATE KEY"), "{} holds a private key, which must not go on a card", path.display());
    cabinetd::config::certificates(&pem).with_context(|| format!("{} holds no certificate in PEM", path.display()))?;
    Ok(pem)
}

fn read_package(path: &Path) -> Result<Vec<u8>> {
    let package = input::read(path, MAX_PACKAGE_BYTES, "give the package that deploy/build-packages makes")?;
    ensure!(package.starts_with(b"!<arch>\ndebian-binary"), "{} is not a Debian package", path.display());
    if path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("clawfleet_")) {
        bail!("{} is the office's package; give the one called cabinetd", path.display());
    }
    Ok(package)
}

/// A file is replaced whole or not at all, and is on the card when this returns.
fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        let (folder, partial) = (path.parent().unwrap_or(path), path.with_extension("partial"));
        fs::create_dir_all(folder)?;
        let mut file = File::create(&partial)?;
        file.write_all(bytes).and_then(|()| file.sync_all()).inspect_err(|_| _ = fs::remove_file(&partial))?;
        fs::rename(&partial, path)?;
        File::open(folder)?.sync_all()
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

impl Prepared {
    fn print(&self, session: &Session) -> Result<()> {
        let (cards, until) = (counted(self.cards, "card"), words::time(self.expires_ms));
        session.say_done(format!(
            "prepared {}. Its claim token {} is good for {cards} until {until}",
            self.folder.display(),
            self.token
        ))?;
        print_chosen("Correct them from the office", &self.chosen_settings)?;
        say("")?;
        say(
            "Start a Pi from the card. It shows a code of six digits. Accept that code in the console, under Cabinets, or run:",
        )?;
        say("  clawfleet claims accept CODE ID --site NAME")?;
        self.warnings.iter().try_for_each(|warning| say(format!("warning: {warning}")))
    }
}
