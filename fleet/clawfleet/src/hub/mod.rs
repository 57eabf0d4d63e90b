//! `clawfleet hub`.
//!
//! - `login`: how the hub knows its broker and proves who it is. `bundled`: the policies that every cabinet has.

mod bundled;
mod login;

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::Router;
use clawfleet_console::Console;
use clawfleet_hub::auth::users::ListUsers;
use clawfleet_hub::http::api;
use clawfleet_hub::store::db::Location;
use clawfleet_hub::store::folder::{ADMIN_TOKEN, PUBLIC_KEY};
use clawfleet_hub::sync::broker::Broker;
use clawfleet_hub::{Actor, Hub, Options};
use clawfleet_protocol::topic::Name;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::trust::FolderCertifier;

/// Threads that may wait for the database or the payment provider. Keep this above the sum of the limits in the
/// hub's `request::slots`.
const MAX_BLOCKING_THREADS: usize = 28;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The hub's folder; the first start writes fleet.pub and admin.token into it
    #[arg(long, value_name = "DIR", env = "CLAWFLEET_DATA")]
    data: PathBuf,
    /// The MQTT broker, as mqtts://HOST[:PORT] or mqtt://HOST[:PORT]
    #[arg(long, value_name = "URL", env = "CLAWFLEET_BROKER", value_parser = |url: &str| cabinetd::config::Broker::try_from(url.to_owned()))]
    broker: cabinetd::config::Broker,
    /// The fleet's name, as in its cabinets' configs
    #[arg(long, value_name = "NAME", env = "CLAWFLEET_FLEET")]
    fleet: Name,
    /// Where to serve the API and the console, in plain HTTP
    #[arg(long, value_name = "ADDR", env = "CLAWFLEET_LISTEN", default_value = "127.0.0.1:8750")]
    listen: String,
    /// PostgreSQL, as postgres://USER@HOST/NAME; otherwise SQLite in the folder
    #[arg(long, value_name = "URL", env = "CLAWFLEET_DATABASE", hide_env_values = true)]
    database: Option<String>,
    #[command(flatten)]
    login: login::Login,
}

pub fn run(args: &Args) -> Result<()> {
    let lines = tracing_subscriber::fmt::layer().with_target(false).with_writer(std::io::stderr);
    let ours = Targets::new().with_target("clawfleet", tracing::Level::INFO);
    tracing_subscriber::registry()
        .with(lines.with_ansi(std::io::stderr().is_terminal()).with_filter(ours))
        .try_init()?;

    let broker = args.login.broker(&args.broker, &args.data)?;
    let database = args.database.as_deref().map(Location::from_url).transpose()?;
    // Before anything is written, so that a port that is taken leaves no folder behind.
    let listener =
        std::net::TcpListener::bind(&args.listen).with_context(|| format!("cannot listen on {}", args.listen))?;
    let hub = open(Options { database, ..Options::new(&args.data, args.fleet.clone()) })?;
    announce(&hub, listener.local_addr()?);

    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime = runtime.worker_threads(2).max_blocking_threads(MAX_BLOCKING_THREADS).enable_all().build()?;
    let result = runtime.block_on(async {
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let _ = sd_notify::notify(&[sd_notify::NotifyState::Ready]);
        tokio::select! {
            ended = serve(console(&hub), Router::new(), &broker, listener) => ended,
            _ = terminate.recv() => Ok(()),
            _ = interrupt.recv() => Ok(()),
        }
    });
    // Transactions under way get a moment to end. One that does not is rolled back, as after any crash.
    runtime.shutdown_timeout(std::time::Duration::from_secs(5));
    result
}

/// Opens a hub that knows the bundled policies and the fleet's certificate authority. This blocks.
pub fn open(options: Options) -> Result<Hub> {
    let certifier = Arc::new(FolderCertifier { data: options.data.clone() });
    Ok(Hub::open(Options { bundled: Some(Arc::new(bundled::Linked)), certifier: Some(certifier), ..options })?)
}

/// The hub's pages, with the lab's forecast in their preview of a change.
pub fn console(hub: &Hub) -> Console {
    Console { forecaster: Some(Arc::new(crate::lab::Preview)), ..Console::new(hub.clone()) }
}

/// Runs a hub and its pages until this is dropped.
/// `more` has any further routes.
pub async fn serve(console: Console, more: Router, broker: &Broker, listener: std::net::TcpListener) -> Result<()> {
    let hub = console.hub.clone();
    listener.set_nonblocking(true)?;
    let router = api::router(hub.clone()).merge(more).merge(console.router());
    tokio::select! {
        ended = hub.work(broker) => Ok(ended?),
        never = api::serve(TcpListener::from_std(listener)?, router) => match never {},
    }
}

fn announce(hub: &Hub, address: SocketAddr) {
    let file = |name| hub.data().join(name).display().to_string();
    tracing::info!("the hub of {} is at http://{address}", hub.fleet());
    tracing::info!("cabinets trust the key in {}; the admin's token is in {}", file(PUBLIC_KEY), file(ADMIN_TOKEN));
    if hub.run(&Actor::hub(), ListUsers {}).is_ok_and(|users| users.is_empty()) {
        let add =
            format!("clawfleet user add NAME --role admin --hub http://{address} --token-file {}", file(ADMIN_TOKEN));
        tracing::info!("the console has no user yet; for a link to sign in with, run: {add}");
    }
    if !address.ip().is_loopback() {
        tracing::warn!("{address} is not loopback, and tokens and passwords cross it in the clear; put TLS in front");
    }
}
