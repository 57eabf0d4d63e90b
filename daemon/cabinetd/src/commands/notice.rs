//! `cabinetd notice`: the price, guarantee and odds in force, for display on the cabinet and for an inspector.

use std::io::Write;

use anyhow::{Context, Result};
use clawfleet_ledger::{OpenError, Reader};
use clawfleet_protocol::books::Books;
use clawfleet_protocol::bytes::Sha256Sum;
use clawfleet_protocol::event::InForce;
use clawfleet_protocol::notice::Notice;

use crate::commands::status::Args;
use crate::config::Config;

pub fn run(args: &Args, out: &mut impl Write) -> Result<()> {
    let config = args.config.load()?;
    let (books, ledger) = match Reader::open(&config.ledger_dir()) {
        Err(OpenError::Absent { .. }) => (Books::default(), None),
        reader => reader?.latest()?,
    };
    // A first start that was refused leaves a ledger, but no settings in it.
    let (books, ledger) = if books.in_force.rules.is_empty() { (first_books(&config)?, None) } else { (books, ledger) };
    let notice = Notice {
        software: crate::version::BUILD.to_owned(),
        software_hash: Some(Sha256Sum::digest(std::fs::read("/proc/self/exe").context("cannot read this program")?)),
        ledger,
        ..Notice::new(config.id.to_string(), &books)
    };
    Ok(if args.json { writeln!(out, "{}", serde_json::to_string(&notice)?) } else { write!(out, "{notice}") }?)
}

/// What the cabinet will run when it first starts.
fn first_books(config: &Config) -> Result<Books> {
    let wiring = config.driver()?.check(&config.hardware).map_err(|reason| config.hardware_error(reason))?;
    let (settings, prepared) = config.validate(&wiring)?;
    let (policy, rules) = (prepared.map(|prepared| prepared.policy), config.rules.name.clone());
    Ok(Books {
        in_force: InForce { settings, policy, rules, mode: config.mode, ..InForce::default() },
        ..Books::default()
    })
}
