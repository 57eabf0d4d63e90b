//! Simulated players. They work a cabinet's coin slot, joystick and button, and touch nothing else.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clawfleet_protocol::status::{State, Status};
use clawfleet_twin::Layout;

use super::TIMEOUT;
use super::twin::{Claw, Twin};

const POLL_INTERVAL: Duration = Duration::from_millis(50);
const RETRY_AFTER: Duration = Duration::from_millis(500);
/// Within [`TIMEOUT`].
const MAX_RETRIES: usize = 60;

/// One player after another, until `closing`. A game that has begun is played out. `twin` has the number of the claw.
pub fn play(folder: &Path, twin: Option<(&Twin, usize)>, is_monitored: bool, closing: &AtomicBool) -> Result<()> {
    let mut cut_off = Vec::new();
    let until_cut_off = || match twin {
        Some((twin, 0)) => play_first_claw(twin, closing),
        Some((twin, _)) => play_second_claw(twin, closing),
        None if is_monitored => play_board(folder, closing),
        None => play_mock(folder, closing),
    };
    while let Err(error) = until_cut_off() {
        // A visitor may restart the daemon, so only an error that lasts is one.
        cut_off.retain(|at: &Instant| at.elapsed() < TIMEOUT);
        cut_off.push(Instant::now());
        if cut_off.len() > MAX_RETRIES {
            return Err(error);
        }
        sleep(RETRY_AFTER);
    }
    Ok(())
}

fn status(claw: &Claw) -> Result<Status> {
    Ok(cabinetd::status(&claw.folder.join("control.sock"))?.status)
}

/// The twin has players of its own, who only need paying for. With two claws, they begin each round.
fn play_first_claw(twin: &Twin, closing: &AtomicBool) -> Result<()> {
    let claw = &twin.claws[0];
    loop {
        sleep(RETRY_AFTER);
        let (frame, status) = (claw.frame()?, status(claw)?);
        let is_other_busy = frame["other"]["powered"] == true || twin.claws.iter().any(Claw::has_visitor);
        match status.state {
            state if frame["player"] == true || state.is_in_game() => {}
            _ if closing.load(Ordering::Relaxed) => return Ok(()),
            _ if is_other_busy => {}
            State::Idle if twin.claws.len() > 1 => claw.send_player("expert")?,
            State::Idle if status.credits == 0 && !status.coin_inhibit => drop(claw.ask("pulse coin1 50 100")?),
            State::Idle => claw.send_player(["novice", "regular", "expert", "learned"][fastrand::usize(..4)])?,
            _ => {}
        }
    }
}

/// The computer plays one game for each game of the first claw, unless a second visitor has the controls.
fn play_second_claw(twin: &Twin, closing: &AtomicBool) -> Result<()> {
    let games_begun = || status(&twin.claws[0]).map(|first| first.totals.plays + u64::from(first.state.is_in_game()));
    let (claw, mut answered) = (&twin.claws[1], status(&twin.claws[0])?.totals.plays);
    // A visitor can beat a regular player, but needs an expert as a partner.
    let skill = if twin.spec.cabinet.layout == Layout::CoOp { "expert" } else { "regular" };
    loop {
        sleep(RETRY_AFTER / 2);
        let (has_player, begun) = (claw.frame()?["player"] == true, games_begun()?);
        match status(claw)?.state {
            _ if claw.has_visitor() && !closing.load(Ordering::Relaxed) => answered = begun,
            state if has_player || state.is_in_game() => {}
            _ if closing.load(Ordering::Relaxed) => return Ok(()),
            State::Idle if answered < begun => {
                answered += 1;
                claw.send_player(skill)?;
            }
            _ => {}
        }
    }
}

/// Returns a function that takes one step of the mock, and waits until it is done.
fn connect(folder: &Path) -> Result<impl FnMut(String) -> Result<()> + use<>> {
    let mut controls = BufReader::new(UnixStream::connect(folder.join("mock.sock"))?);
    Ok(move |step: String| {
        writeln!(controls.get_mut(), "{step}")?;
        let mut answer = String::new();
        controls.read_line(&mut answer)?;
        ensure!(answer == "ok\n", "`{step}` was answered with {answer:?}");
        Ok(())
    })
}

/// The original board tells nobody what it is doing, so the player pays, presses the button, and waits out the game.
fn play_board(folder: &Path, closing: &AtomicBool) -> Result<()> {
    let mut work = connect(folder)?;
    while !closing.load(Ordering::Relaxed) {
        work("pulse coin1 50 100".to_owned())?;
        work(format!("pulse grab 30 {}", fastrand::u32(2600..4000)))?;
    }
    Ok(())
}

fn play_mock(folder: &Path, closing: &AtomicBool) -> Result<()> {
    let mut work = connect(folder)?;
    loop {
        let status = cabinetd::status(&folder.join("control.sock"))?.status;
        match status.state {
            State::Aim => {
                work(format!("pulse right {} 20", fastrand::u32(60..250)))?;
                work(format!("pulse back {} 20", fastrand::u32(60..250)))?;
                work("pulse grab 30 30".to_owned())?;
            }
            state if !state.is_in_game() && closing.load(Ordering::Relaxed) => return Ok(()),
            State::Idle if status.credits == 0 && !status.coin_inhibit => {
                sleep(Duration::from_millis(fastrand::u64(0..500)));
                let input = if fastrand::u8(..4) == 0 { "cashless" } else { "coin1" };
                work(format!("pulse {input} 50 100 {}", fastrand::u8(1..=3)))?;
            }
            State::Idle => work("pulse right 30 30".to_owned())?,
            _ => sleep(POLL_INTERVAL),
        }
    }
}
