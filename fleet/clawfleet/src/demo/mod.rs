//! `clawfleet demo`: a whole fleet on this machine, with nothing installed.
//!
//! - This file runs the demo, from opening to reconciling.
//! - `broker`: an MQTT broker inside this process.
//! - `cabinet`: one real daemon on the mock. `player`: somebody at its joystick.
//! - `twin`: the last cabinet, which runs on the physics twin. `panel`: its picture and controls in the console.
//! - `office`: the real hub, which knows only what the cabinets send it, and a commentary on that.
//! - `payments`: a stand-in for a payment provider.
//! - `history`: the weeks before, played by each `simulated_cabinet` of the `route`. `monitoring`: a config for
//!   Prometheus.

mod broker;
mod cabinet;
mod history;
mod monitoring;
mod office;
mod panel;
mod payments;
mod player;
mod route;
mod simulated_cabinet;
mod twin;

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
pub use cabinet::run_if_cabinet;
use clawfleet_hub::Role;
use clawfleet_hub::auth::users::AddUser;
use clawfleet_hub::control::settings::ChangeSettings;
use clawfleet_hub::management::cabinets::Sync;
use clawfleet_hub::players::ListStickers;
use clawfleet_hub::registry::target::Target;
use clawfleet_twin::Layout;
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

use self::cabinet::Cabinet;
use self::office::Office;
use self::panel::Panel;
use self::twin::Twin;
use crate::lab::{Mechanism, Mode};
use crate::operator::output::{note, plain};
use crate::operator::words;

const FLEET: &str = "demo";
/// One prize in so many games: at first, and after the office has changed the odds.
const ODDS: [u64; 2] = [6, 2];
const CHANGE_AFTER: Duration = Duration::from_secs(12);
/// For the cabinets to come up, and for the last games and entries at the end.
const TIMEOUT: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Debug, clap::Args)]
pub struct Args {
    /// How many cabinets under full control. One more keeps its original board, and is monitored
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..=100))]
    cabinets: u8,
    /// Stop after this long, in place of at Ctrl-C. Either way it reconciles, and exits 1 on a mismatch
    #[arg(long)]
    seconds: Option<u32>,
    /// Give the simulated cabinet two claws, for a match against the computer or between two people
    #[arg(long = "match", value_name = "MODE", ignore_case = true)]
    mode: Option<Mode>,
    /// What carries the simulated cabinet's claws
    #[arg(long, ignore_case = true, default_value = "gantry")]
    mechanism: Mechanism,
}

pub fn run(args: &Args) -> Result<()> {
    // In this order, so that the hub has ended when its folder is removed.
    let folder = tempfile::Builder::new().prefix("clawfleet-demo-").tempdir().context("cannot make a folder")?;
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    runtime.block_on(run_demo(args, folder.path(), &mut io::stdout()))
}

async fn run_demo(args: &Args, folder: &Path, out: &mut impl Write) -> Result<()> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let broker = broker::start()?;
    let route = history::write(&folder.join("hub"), &FLEET.parse().map_err(anyhow::Error::msg)?)?;
    let layout = args.mode.map_or(Layout::Single, Layout::from);
    let twin = Twin::new(&cabinet::id(args.cabinets), folder, layout, args.mechanism.into())?;
    let mut office = Office::open(&folder.join("hub"), broker, Panel(Arc::clone(&twin)))?;
    listen_until("the hub to connect", &mut office, &mut [], out, |office, _| office.is_connected()).await?;
    tokio::spawn(
        async move { route.go_on(broker).await.map_err(|why| note(format!("the sim- cabinets stop: {why:#}"))) },
    );
    let key = office.public_key()?;
    let ids = (1..=args.cabinets).chain([cabinet::MONITORED]).map(|number| (number, cabinet::id(number)));
    let second_claw = twin.claws.get(1).map(|claw| (args.cabinets, claw.cabinet.clone()));
    let start = |id| Cabinet::start(folder, id, broker, &key, ODDS[0], &twin);
    let mut cabinets = ids.chain(second_claw).map(start).collect::<Result<Vec<_>>>()?;
    cabinets.iter().try_for_each(|cabinet| office.follow(&cabinet.id, cabinet.site))?;
    // A match stays fair when the office changes the fleet's odds.
    for claw in twin.claws.iter().filter(|_| args.mode.is_some()) {
        let set = [("payout".to_owned(), json!({"policy": "skill", "hold": "strong"}))].into();
        let (target, note) = (claw.cabinet.parse().map_err(anyhow::Error::msg)?, "a fair match".to_owned());
        office.ask(ChangeSettings { target, set, unset: Vec::new(), note })?;
    }
    print_welcome(&office, folder, &twin.claws[0].cabinet, out)?;

    let all_online = |office: &Office, cabinets: &[Cabinet]| {
        cabinets.iter().all(|cabinet| office.account(&cabinet.id).is_some_and(|(listed, _)| listed.online))
    };
    listen_until("the cabinets to connect", &mut office, &mut cabinets, out, all_online).await?;
    cabinets.iter_mut().try_for_each(Cabinet::open)?;

    let opened = Instant::now();
    let length = args.seconds.map(|seconds| Duration::from_secs(seconds.into()));
    let mut change_after = Some(length.map_or(CHANGE_AFTER, |length| CHANGE_AFTER.min(length / 3)));
    loop {
        if change_after.take_if(|after| opened.elapsed() >= *after).is_some() {
            change_odds(&office, out)?;
        }
        if length.is_some_and(|length| opened.elapsed() >= length) && change_after.is_none() {
            break;
        }
        tokio::select! {
            _ = interrupt.recv() => break,
            _ = terminate.recv() => break,
            () = tokio::time::sleep(POLL_INTERVAL) => listen(&mut office, &mut cabinets, out).await?,
        }
    }

    writeln!(out, "\n>>> The demo is stopping. It waits until the games in progress have ended.\n")?;
    cabinets.iter().for_each(Cabinet::close);
    let is_done = |office: &Office, cabinets: &[Cabinet]| cabinets.iter().all(|cabinet| is_caught_up(office, cabinet));
    tokio::select! {
        _ = interrupt.recv() => bail!("interrupted before the books were reconciled"),
        heard = listen_until("the last entries", &mut office, &mut cabinets, out, is_done) => heard?,
    }
    reconcile(&office, &cabinets, out)
}

fn print_welcome(office: &Office, folder: &Path, twin: &str, out: &mut impl Write) -> Result<()> {
    let (games, address, token) = (ODDS[0], office.address, office.visitors_token()?);
    let prometheus = monitoring::prepare(folder, address, &office.prometheus_token()?)?;
    let sticker = office.ask(ListStickers { target: twin.parse().map_err(anyhow::Error::msg)? })?;
    let sticker = &sticker.first().context("the simulator has no sticker")?.path;
    let link = office.ask(AddUser { name: "you".to_owned(), role: Role::Admin, sites: Vec::new(), owner: None })?.path;
    Ok(writeln!(
        out,
        "This demo runs a real hub and real cabinet daemons. The hardware and the players are simulated.
Each cabinet gives about 1 prize in {games} games. The demo's files are in {}, and Ctrl-C deletes them.
monitor-01 keeps its original board, so its daemon only counts money and prizes, and sends credit to that board.
The cabinets named sim-… have no daemon. They and their three weeks of history are simulated.

The console is at http://{address}. This link signs you in as the user `you`, and it works only once:
  http://{address}{link}
For a new link, run `clawfleet user link you`.

{twin} runs in a physics engine. After you have signed in, you can watch it and play it here:
  http://{address}/cabinets/{twin}
The demo's options `--match` and `--mechanism` give that cabinet two claws or a jointed arm.
A player who scans the QR code on {twin} gets the following page. A payment there is a test, and costs nothing.
  http://{address}{sticker}

Optional: this command collects the demo's metrics with Prometheus.
  {prometheus}

To send commands to this fleet, run these lines in another terminal:
  export CLAWFLEET_HUB=http://{address}
  export CLAWFLEET_TOKEN={token}
  clawfleet cabinets
  clawfleet report --by site
  clawfleet set mall-01 pricing.price=200 --wait

The following lines show what the cabinets report to the hub.
",
        folder.display()
    )?)
}

fn change_odds(office: &Office, out: &mut impl Write) -> Result<()> {
    writeln!(out, "\n>>> The demo now changes the win rate of every cabinet to 1 prize in {} games.\n", ODDS[1])?;
    let set = [("payout".to_owned(), json!({"policy": "feedback", "games": ODDS[1], "wins": 1}))].into();
    let change = ChangeSettings { target: Target::Fleet, set, unset: Vec::new(), note: "better odds".to_owned() };
    // A visitor's rollout may be in the way, which is no reason to end their demo.
    if let Err(error) = office.ask(change) {
        writeln!(out, ">>> The hub refuses: {}.\n", plain(error))?;
    }
    Ok(())
}

async fn listen(office: &mut Office, cabinets: &mut [Cabinet], out: &mut impl Write) -> Result<()> {
    cabinets.iter_mut().try_for_each(Cabinet::check_alive)?;
    office.comment(out).await
}

async fn listen_until(
    what: &str,
    office: &mut Office,
    cabinets: &mut [Cabinet],
    out: &mut impl Write,
    done: impl Fn(&Office, &[Cabinet]) -> bool,
) -> Result<()> {
    let started = Instant::now();
    while !done(office, cabinets) {
        if started.elapsed() > TIMEOUT {
            bail!("gave up waiting for {what}");
        }
        tokio::time::sleep(POLL_INTERVAL).await;
        listen(office, cabinets, out).await?;
    }
    Ok(())
}

/// One that a visitor has revoked is not heard any more, so its books will differ.
fn is_caught_up(office: &Office, cabinet: &Cabinet) -> bool {
    let Some((listed, account)) = office.account(&cabinet.id).filter(|_| cabinet.has_no_player()) else { return false };
    let is_sent = |newest| account.newest >= newest && account.told == listed.entries;
    listed.revoked
        || listed.settings.sync != Sync::Pending
            && cabinet.telemetry().is_ok_and(|now| !now.status.state.is_in_game() && is_sent(now.health.ledger_seq))
}

/// Sets the hub's own sums of the entries beside what each cabinet says on its local socket.
fn reconcile(office: &Office, cabinets: &[Cabinet], out: &mut impl Write) -> Result<()> {
    writeln!(
        out,
        "\n{:<11}{:>12}{:>7}{:>8}{:>9}  the cabinet's own totals",
        "at the hub", "takings", "games", "prizes", "credits"
    )?;
    let mut mismatches = 0;
    for cabinet in cabinets {
        let (listed, account) = office.account(&cabinet.id).context("the hub has lost a cabinet")?;
        let (totals, credits, own) = (listed.totals, account.books.credit().games(), cabinet.telemetry()?.status);
        let agrees = (totals, credits) == (own.totals, own.credits);
        mismatches += usize::from(!agrees);
        let verdict =
            if agrees { "agree".to_owned() } else { format!("DIFFER: {} credits, {:?}", own.credits, own.totals) };
        let takings = words::takings(&listed.takings);
        writeln!(out, "{:<11}{takings:>12}{:>7}{:>8}{credits:>9}  {verdict}", cabinet.id, totals.plays, totals.prizes)?;
    }
    writeln!(out)?;
    for (payout, games, prizes) in &office.by_payout {
        writeln!(out, "Games played: {games}. Prizes won: {prizes}. Policy: {}.", plain(payout))?;
    }
    if mismatches > 0 {
        bail!("the hub's books differ from those of {mismatches} of the cabinets");
    }
    Ok(())
}
