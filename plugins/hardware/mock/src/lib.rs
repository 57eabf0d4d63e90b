//! A simulated cabinet, as a hardware plugin: a gantry that moves as its motors are driven, closes its limit
//! switches, drops prizes, and can fail. It goes by the time that it is told, so it runs in real or virtual time.
//!
//! - here: the plugin, and its config.
//! - [`step`]: the lines that work it, from a scenario or from its socket.
//! - `world`: the inputs' levels, and what is due to change them.
//! - `gantry` and `claw`: the mechanics. `board`: an original board, for monitor mode.

mod board;
mod claw;
mod gantry;
pub mod step;
mod world;

use std::os::fd::BorrowedFd;
use std::path::PathBuf;

use clawfleet_plugin::hardware::{Display, Edge, Hardware, Input, Output, Setup, Signals, Wiring};
use clawfleet_plugin::socket::SocketFile;
use clawfleet_plugin::time::Uptime;
use clawfleet_simulated::Server;
use serde::Deserialize;

use crate::board::BoardConfig;
use crate::step::{PrizeRule, Step};
use crate::world::World;

clawfleet_plugin::export_hardware!("mock", Mock);

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Config {
    socket: Option<PathBuf>,
    /// One axis, end to end, at full speed.
    travel_ms: u64,
    supply_volts: f32,
    prize: PrizeRule,
    /// Inputs that this cabinet does not have.
    unwired: Vec<Input>,
    /// Motors that are wired the wrong way round.
    reversed: Vec<Output>,
    /// Start in the middle and not at home, as a new cabinet is set up by hand.
    centred: bool,
    board: Option<BoardConfig>,
}

impl Default for Config {
    fn default() -> Self {
        let (unwired, reversed) = (Vec::new(), Vec::new());
        Self {
            socket: None,
            travel_ms: 3000,
            supply_volts: 48.0,
            prize: PrizeRule::Strong,
            unwired,
            reversed,
            centred: false,
            board: None,
        }
    }
}

impl Config {
    fn read(setup: &Setup) -> Result<Self, String> {
        let mut config: Self = setup.parse()?;
        if !(20..=600_000).contains(&config.travel_ms) {
            return Err(format!("hardware.travel_ms is {}; use 20 to 600000", config.travel_ms));
        }
        if let Some(path) = &mut config.socket {
            *path = setup.base_dir.join(&path);
            SocketFile::check(path).map_err(|error| format!("hardware.socket: {}: {error}", path.display()))?;
        }
        Ok(config)
    }

    fn wiring(&self) -> Wiring {
        let board = self.board.unwrap_or_default();
        let is_wired = |input: &Input| match input {
            _ if self.unwired.contains(input) => false,
            Input::Game => board.game_signal,
            Input::PrizeMeter => board.prize_meter,
            _ => true,
        };
        let inputs = Input::ALL.into_iter().filter(is_wired).collect();
        Wiring { inputs, outputs: Signals::all(), displays: Signals::all() }
    }
}

#[derive(Debug)]
pub struct Mock {
    wiring: Wiring,
    world: World,
    server: Server,
}

impl Hardware for Mock {
    fn check(setup: &Setup) -> Result<Wiring, String> {
        Ok(Config::read(setup)?.wiring())
    }

    fn open(setup: &Setup, now: Uptime) -> Result<Self, String> {
        let config = Config::read(setup)?;
        Ok(Self {
            wiring: config.wiring(),
            world: World::new(&config, now),
            server: Server::new(config.socket.as_deref())?,
        })
    }

    /// Its outputs end with its process.
    fn safe_off(setup: &Setup) -> Result<(), String> {
        Config::read(setup).map(drop)
    }

    fn wiring(&self) -> Wiring {
        self.wiring
    }

    fn levels(&self) -> Signals<Input> {
        self.world.levels()
    }

    fn fd(&self) -> BorrowedFd<'_> {
        self.server.fd()
    }

    fn deadline(&self) -> Option<Uptime> {
        clawfleet_plugin::time::earliest([self.world.deadline(), self.server.deadline()])
    }

    fn read(&mut self, now: Uptime, emit: &mut dyn FnMut(Edge)) -> Result<(), String> {
        self.world.advance(now);
        self.server.serve(&mut self.world).map_err(|error| format!("the mock's socket: {error}"))?;
        self.world.take_edges().for_each(emit);
        Ok(())
    }

    fn set(&mut self, output: Output, value: f32, now: Uptime) -> Result<(), String> {
        self.world.advance(now);
        if self.world.set(output, value)? {
            self.server.tell_output(output, value);
        }
        Ok(())
    }

    fn show(&mut self, display: Display, text: &str) -> Result<(), String> {
        self.server.tell_display(display, text);
        Ok(())
    }

    fn step(&mut self, line: &str, now: Uptime) -> Result<(), String> {
        self.world.advance(now);
        self.world.apply(line.parse::<Step>()?).map(drop)
    }
}
