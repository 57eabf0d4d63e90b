//! A claw machine in a physics engine, as a hardware plugin. The daemon drives it through the same signals as a real
//! one, and a prize is held by contact and friction alone. It goes by the time that it is told, in fixed steps, so in
//! virtual time the same seed gives the same games.
//!
//! - Here are the plugin and its config. Its wires lead to a `host`'s own world, or from a `guest` to another daemon's.
//! - `spec` describes a cabinet and its prizes, and `spec_file` reads and checks it. `fingers` measures the claw.
//! - `world` has the clock and the steps, with a `port` for each daemon's wires. `frame` is a picture of the machine.
//! - `machine` is the mechanism. It has a `shell` (walls and chutes), a `scene` (the engine, and prizes of `shapes`) and
//!   one `claw` or two. `contest` follows what two claws do to each other.
//! - A claw hangs from a `gantry`, or from an `arm` with its `kinematics`. They share `joints`. `wear` slows its motors and
//!   weakens its coil.
//! - `planner` finds where to drop the claw from geometry, and `learned` with a neural network. A `player` tries to drop
//!   it there.

mod arm;
mod claw;
mod contest;
mod fingers;
mod frame;
mod gantry;
mod guest;
mod host;
mod joints;
mod kinematics;
mod learned;
mod machine;
mod planner;
mod player;
mod port;
mod scene;
mod shapes;
mod shell;
mod spec;
mod spec_file;
mod wear;
mod world;

use std::cell::RefCell;
use std::os::fd::BorrowedFd;
use std::path::PathBuf;
use std::rc::Rc;

use clawfleet_plugin::hardware::{Display, Edge, Hardware, Input, Output, Setup, Signals, Wiring};
use clawfleet_plugin::socket::SocketFile;
use clawfleet_plugin::time::Uptime;
pub use contest::Encounters;
pub use learned::{Example, Features, LearnedAim, Network, Prediction, train};
pub use machine::Counts;
pub use player::{Aim, Skill};
use serde::Deserialize;
pub use spec::{ArmSpec, CabinetSpec, ClawSpec, GantrySpec, Layout, Mechanism, PrizeShape, PrizeSpec, Spec, WearSpec};

pub use world::STEP;

use crate::guest::Guest;
use crate::host::Host;
use crate::world::World;

clawfleet_plugin::export_hardware!("twin", Twin);

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Config {
    socket: Option<PathBuf>,
    /// In a cabinet with two claws, the other claw's socket.
    second_socket: Option<PathBuf>,
    /// Another daemon's `second_socket`. This daemon then drives that claw, and has no world of its own.
    join: Option<PathBuf>,
    /// Describes the cabinet and its prizes.
    file: Option<PathBuf>,
    seed: u64,
}

impl Config {
    fn read(setup: &Setup) -> Result<(Self, Spec), String> {
        let mut config: Self = setup.parse()?;
        if config.join.is_some() && [&config.socket, &config.second_socket, &config.file].iter().any(|it| it.is_some())
        {
            return Err(
                "with hardware.join, leave out socket, second_socket and file; the other daemon has them".to_owned()
            );
        }
        config.join = config.join.map(|path| setup.base_dir.join(path));
        for (key, path) in [("socket", &mut config.socket), ("second_socket", &mut config.second_socket)] {
            let Some(path) = path else { continue };
            *path = setup.base_dir.join(&path);
            SocketFile::check(path).map_err(|error| format!("hardware.{key}: {}: {error}", path.display()))?;
        }
        let spec = config.file.as_ref().map(|file| Spec::load(&setup.base_dir.join(file))).transpose();
        let spec = spec.map_err(|reason| format!("hardware.file: {reason}"))?.unwrap_or_default();
        match (spec.cabinet.layout, &config.second_socket) {
            (Layout::Single, Some(_)) => {
                Err("hardware.second_socket needs a file whose cabinet.layout is versus or co-op".to_owned())
            }
            (Layout::Versus | Layout::CoOp, None) => {
                Err("this cabinet has two claws, so set hardware.second_socket".to_owned())
            }
            _ => Ok((config, spec)),
        }
    }
}

/// One claw's wires.
#[derive(Debug)]
pub struct Twin(Wires);

#[derive(Debug)]
enum Wires {
    Host(Box<Host>),
    Guest(Guest),
}

/// A hand on a twin that a simulation has given to a cabinet.
#[derive(Clone, Debug)]
pub struct Observer {
    world: Rc<RefCell<World>>,
    claw: usize,
}

impl Twin {
    /// One with no socket, opened at time zero.
    pub fn simulated(spec: &Spec, seed: u64) -> Result<(Self, Observer), String> {
        Host::new(spec, seed, [None; 2], Uptime::ZERO).map(Self::observed)
    }

    fn observed(host: Host) -> (Self, Observer) {
        let observer = Observer { world: Rc::clone(&host.world), claw: host.claw };
        (Self(Wires::Host(Box::new(host))), observer)
    }
}

impl Observer {
    /// The second claw of the same world, for a daemon whose clock is at zero now.
    pub fn second_claw(&self) -> Result<(Twin, Self), String> {
        Host::second_claw(&self.world).map(Twin::observed)
    }

    /// A player steps up for one game, which must have been paid for.
    pub fn play(&self, skill: Skill) {
        self.world.borrow_mut().play(self.claw, skill);
    }

    pub fn set_learned_aim(&self, aim: LearnedAim) {
        self.world.borrow_mut().ports[self.claw].learned_aim = aim;
    }

    /// What the network said of the target in the last game, if the player was a learned one.
    pub fn prediction(&self) -> Option<Prediction> {
        self.world.borrow().ports[self.claw].prediction.clone()
    }

    pub fn has_player(&self) -> bool {
        self.world.borrow().ports[self.claw].player.is_some()
    }

    pub fn counts(&self) -> Counts {
        self.world.borrow().machine.counts(self.claw)
    }

    pub fn encounters(&self) -> Encounters {
        self.world.borrow().machine.contest.encounters
    }

    /// The world's clock.
    pub fn now(&self) -> Uptime {
        self.world.borrow().now
    }
}

impl Hardware for Twin {
    fn check(setup: &Setup) -> Result<Wiring, String> {
        Config::read(setup).map(|_| Wiring::full())
    }

    fn open(setup: &Setup, now: Uptime) -> Result<Self, String> {
        let (Config { socket, second_socket, join, seed, .. }, spec) = Config::read(setup)?;
        Ok(Self(match join {
            Some(path) => Wires::Guest(Guest::join(&path)?),
            None => Wires::Host(Box::new(Host::new(&spec, seed, [socket.as_deref(), second_socket.as_deref()], now)?)),
        }))
    }

    /// Its outputs end with its process.
    fn safe_off(_: &Setup) -> Result<(), String> {
        Ok(())
    }

    fn wiring(&self) -> Wiring {
        Wiring::full()
    }

    fn levels(&self) -> Signals<Input> {
        match &self.0 {
            Wires::Host(host) => host.levels(),
            Wires::Guest(guest) => guest.levels,
        }
    }

    fn fd(&self) -> BorrowedFd<'_> {
        match &self.0 {
            Wires::Host(host) => host.fd(),
            Wires::Guest(guest) => guest.fd(),
        }
    }

    fn deadline(&self) -> Option<Uptime> {
        match &self.0 {
            Wires::Host(host) => host.deadline(),
            Wires::Guest(_) => None,
        }
    }

    fn read(&mut self, now: Uptime, emit: &mut dyn FnMut(Edge)) -> Result<(), String> {
        match &mut self.0 {
            Wires::Host(host) => host.read(now, emit),
            Wires::Guest(guest) => guest.read(now, emit),
        }
    }

    fn set(&mut self, output: Output, value: f32, now: Uptime) -> Result<(), String> {
        match &mut self.0 {
            Wires::Host(host) => host.set(output, value, now),
            Wires::Guest(guest) => guest.send(&format!("drive {output} {value}"))?,
        }
        Ok(())
    }

    fn show(&mut self, display: Display, text: &str) -> Result<(), String> {
        match &mut self.0 {
            Wires::Host(host) => host.show(display, text),
            Wires::Guest(guest) if display == Display::Player => guest.send(&format!("show {text}"))?,
            Wires::Guest(_) => {}
        }
        Ok(())
    }

    fn step(&mut self, line: &str, now: Uptime) -> Result<(), String> {
        match &mut self.0 {
            Wires::Host(host) => host.step(line, now),
            Wires::Guest(guest) => guest.send(line),
        }
    }
}
