//! `release keygen` and `release sign`, which need no hub. The key should never be on the hub's machine.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use clawfleet_hub::text::random;
use clawfleet_protocol::release::{Label, MAX_PROGRAM_BYTES, ReleaseKey};
use clawfleet_release::Bundle;
use serde_json::json;

use super::input;
use super::output::{self, note, say};

const SECRET_FILE: &str = "release.key";
const PUBLIC_FILE: &str = "release.pub";

pub fn keygen(folder: &Path, is_json: bool, is_dry: bool) -> Result<()> {
    let (key, secret, public) = (ReleaseKey::from_seed(random()?), folder.join(SECRET_FILE), folder.join(PUBLIC_FILE));
    for path in [&secret, &public] {
        ensure!(!path.exists(), "{} exists, and a key is never overwritten; give another folder", path.display());
    }
    if is_dry {
        note(format!("This is a dry run: {} and {} have not been written.", secret.display(), public.display()));
        return if is_json { output::json(&json!({"dry_run": true})) } else { Ok(()) };
    }
    fs::create_dir_all(folder).with_context(|| format!("cannot make the folder {}", folder.display()))?;
    for (path, line, mode) in [(&secret, key.to_secret_text(), 0o600), (&public, key.public().to_string(), 0o644)] {
        let file = OpenOptions::new().write(true).create_new(true).mode(mode).open(path);
        let written = file.and_then(|mut file| writeln!(file, "{line}").and_then(|()| file.sync_all()));
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }
    if is_json {
        return output::json(&json!({"key_file": secret, "public_file": public, "public_key": key.public()}));
    }
    say(format!("Wrote {}. Keep it secret, keep it away from the hub, and back it up.", secret.display()))?;
    say(format!(
        "Wrote {}. Give it to `clawfleet card` or `enroll` as --release-key, or put this in a cabinet's config:",
        public.display()
    ))?;
    say("  [update]")?;
    say(format!("  trusted_keys = [\"{}\"]", key.public()))
}

#[derive(Debug, clap::Args)]
pub struct Sign {
    /// The cabinetd program, built for the cabinets. It is not run
    program: PathBuf,
    /// The release.key that `release keygen` wrote
    #[arg(long, value_name = "FILE")]
    key: PathBuf,
    /// The release's label, such as 0.3.1
    #[arg(long, value_name = "V")]
    version: Label,
    /// The bundle to write
    #[arg(long, value_name = "BUNDLE")]
    out: PathBuf,
}

pub fn sign(Sign { program, key: key_file, version, out }: &Sign, is_json: bool, is_dry: bool) -> Result<()> {
    let key: ReleaseKey =
        cabinetd::text::read(key_file, 4096)?.parse().map_err(|why| anyhow!("{}: {why}", key_file.display()))?;
    let is_input = |input: &&PathBuf| {
        fs::canonicalize(input).is_ok_and(|input| fs::canonicalize(out).is_ok_and(|out| input == out))
    };
    ensure!(![program, key_file].iter().any(is_input), "--out would overwrite {}", out.display());
    let bundle = Bundle::sign(
        &input::read(program, MAX_PROGRAM_BYTES, "build it with --profile cabinet")?,
        version.clone(),
        &key,
    );
    let bundle = bundle.map_err(|why| anyhow!("{}: {why}", program.display()))?;
    if !is_dry {
        fs::write(out, bundle.to_file()).with_context(|| format!("cannot write {}", out.display()))?;
    }
    let Bundle { release, compressed } = bundle;
    if is_json {
        return output::json(&json!({"release": release, "compressed_bytes": compressed.len(), "dry_run": is_dry}));
    }
    let (verb, bytes) = (if is_dry { "Would write" } else { "Wrote" }, compressed.len());
    say(format!("{verb} {}: release {version} for {}, of {bytes} bytes.", out.display(), release.architecture))?;
    say(format!("Its program's hash, for a rule profile's approved_releases, is {}", release.hash))
}
