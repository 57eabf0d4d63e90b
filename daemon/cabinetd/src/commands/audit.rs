//! `cabinetd audit`: derives every game again, from this cabinet's ledger or from a bundle.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clawfleet_protocol::signature::PublicKey;
use serde::Serialize;

use crate::audit::{self, bundle};
use crate::commands::status;

#[derive(Debug, clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    common: status::Args,
    /// Check this folder from `clawfleet verify --bundle`, and not a cabinet's ledger. It needs no config and no hub
    #[arg(long, value_name = "DIR")]
    bundle: Option<PathBuf>,
    /// The fleet's public key, as `ed25519:…`. A bundle that another key has signed is refused
    #[arg(long, requires = "bundle")]
    key: Option<PublicKey>,
}

pub fn run(Args { common, bundle, key }: &Args, out: &mut impl Write) -> Result<()> {
    let (written, report) = match bundle {
        Some(folder) => {
            let audited = bundle::audit(folder, *key)?;
            if key.is_none() {
                _ = writeln!(
                    io::stderr(),
                    "Anybody can sign a bundle. Give --key to check that this one is the fleet's."
                );
            }
            (if common.json { write_json(&audited, out) } else { audited.write(out) }, audited.report)
        }
        None => {
            let report = audit::ledger(&common.config.load()?)?;
            (if common.json { write_json(&report, out) } else { report.write(out) }, report)
        }
    };
    // The verdict comes first, so that a closed pipe cannot turn a failed audit into success.
    report.verdict()?;
    Ok(written?)
}

fn write_json(report: &impl Serialize, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "{}", serde_json::to_string(report)?)
}
