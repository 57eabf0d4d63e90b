//! `cabinetd plugin`: which plugins there are, what one is, and whether a policy conforms.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Result, anyhow};
use clap::Subcommand;
use clawfleet_host::{Catalog, Listing};
use clawfleet_plugin::schema::Field;
use serde_json::{Value, json};

use crate::arguments::{ConfigArg, DEFAULT_CONFIG};
use crate::config;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigArg,
    /// Print it as JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// List the plugins that are built in or installed
    List,
    /// Show a plugin's kind, version, hash and parameters
    Inspect {
        /// A name, or the path of a .so file
        plugin: String,
    },
    /// Run the conformance kit on a payout policy
    #[cfg(feature = "payout")]
    Test {
        /// A name, or the path of a .so file
        plugin: String,
        /// A parameter to test it with, such as games=10
        #[arg(long, value_name = "KEY=VALUE", value_parser = super::service::assignment)]
        set: Vec<(String, Value)>,
    },
}

pub fn run(args: &Args, out: &mut impl Write) -> Result<()> {
    let catalog = catalog(&args.config)?;
    match &args.command {
        Command::List if args.json => Ok(writeln!(out, "{}", Value::from_iter(catalog.list().iter().map(to_json)))?),
        Command::List => Ok(list(&catalog.list(), out)?),
        Command::Inspect { plugin } => inspect(&catalog.inspect(plugin, Path::new(""))?, args.json, out),
        #[cfg(feature = "payout")]
        Command::Test { plugin, set } => test(&catalog, plugin, set, args.json, out),
    }
}

/// A plugin's author has no cabinet, and so no config file.
fn catalog(arg: &ConfigArg) -> Result<Catalog> {
    if arg.config == Path::new(DEFAULT_CONFIG) && !arg.config.exists() {
        return Ok(config::catalog(&arg.config.with_file_name("plugins")));
    }
    Ok(arg.load()?.catalog())
}

fn origin(listing: &Listing) -> String {
    listing.path.as_ref().map_or_else(|| "built in".to_owned(), |path| path.display().to_string())
}

fn to_json(listing: &Listing) -> Value {
    let about = listing.about.as_ref().ok();
    json!({
        "name": listing.name,
        "kind": about.map(|about| about.identity.kind.name()),
        "version": about.map(|about| &about.identity.version),
        "hash": listing.hash,
        "path": listing.path.as_ref().map(|path| path.to_string_lossy()),
        "parameters": about.map(|about| &about.fields),
        "error": listing.about.as_ref().err(),
    })
}

fn list(listings: &[Listing], out: &mut impl Write) -> io::Result<()> {
    let width = listings.iter().map(|listing| listing.name.len()).max().unwrap_or(0).max("NAME".len());
    writeln!(out, "{:width$}  {:8}  {:8}  {:64}  FROM", "NAME", "KIND", "VERSION", "SHA256")?;
    for listing in listings {
        let identity = listing.about.as_ref().map(|about| &about.identity);
        let (kind, version) = identity.map_or(("-", "-"), |identity| (identity.kind.name(), &identity.version));
        let hash = listing.hash.map_or_else(|| "-".to_owned(), String::from);
        writeln!(out, "{:width$}  {kind:8}  {version:8}  {hash:64}  {}", listing.name, origin(listing))?;
        if let Err(reason) = identity {
            writeln!(out, "{:width$}  not loaded: {reason}", "")?;
        }
    }
    Ok(())
}

fn inspect(listing: &Listing, json: bool, out: &mut impl Write) -> Result<()> {
    let about = listing.about.as_ref().map_err(|reason| anyhow!("plugin {}: {reason}", origin(listing)))?;
    if json {
        return Ok(writeln!(out, "{}", to_json(listing))?);
    }
    let own_name = &about.identity.name;
    let alias = if *own_name == listing.name { String::new() } else { format!(" (it calls itself {own_name})") };
    writeln!(out, "name     {}{alias}", listing.name)?;
    writeln!(out, "kind     {}", about.identity.kind.name())?;
    writeln!(out, "version  {}", about.identity.version)?;
    writeln!(out, "from     {}", origin(listing))?;
    if let Some(hash) = listing.hash {
        writeln!(out, "sha256   {hash}")?;
    }
    for Field { name, help, kind, default } in &about.fields {
        let default = default.as_ref().map_or_else(|| "no default".to_owned(), |value| format!("default {value}"));
        writeln!(out, "\n{name}: {}; {default}\n    {help}", kind.allowed())?;
    }
    Ok(())
}

#[cfg(feature = "payout")]
fn test(catalog: &Catalog, plugin: &str, set: &[(String, Value)], json: bool, out: &mut impl Write) -> Result<()> {
    // Settings spell a parameter `payout.games`, so that is taken too.
    let params = set.iter().map(|(key, value)| (key.strip_prefix("payout.").unwrap_or(key).to_owned(), value.clone()));
    let (about, verdict) = catalog.test(plugin, Path::new(""), &params.collect())?;
    let (name, version) = (&about.identity.name, &about.identity.version);
    let mut write = || match &verdict {
        _ if json => {
            let passed = verdict.iter().flatten().map(|(check, detail)| json!({"check": check, "detail": detail}));
            let (passed, failed, unconfined) = (Value::from_iter(passed), verdict.as_ref().err(), &about.unconfined);
            let report =
                json!({"name": name, "version": version, "passed": passed, "failed": failed, "unconfined": unconfined});
            writeln!(out, "{report}")
        }
        Ok(passed) => {
            passed.iter().try_for_each(|(check, detail)| writeln!(out, "ok  {check:<14} {detail}"))?;
            about.unconfined.iter().try_for_each(|why| writeln!(out, "warning: it ran unconfined: {why}"))?;
            writeln!(out, "{name} {version} conforms")
        }
        Err(_) => Ok(()),
    };
    let written = write();
    verdict.map_err(|breach| anyhow!("{name} {version} does not conform: {breach}"))?;
    Ok(written?)
}
