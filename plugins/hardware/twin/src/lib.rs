//! A claw machine in a physics engine, as a hardware plugin. The daemon drives it through the same signals as a real
//! one, and a prize is held by contact and friction alone. It goes by the time that it is told, in fixed steps, so in
//! virtual time the same seed gives the same games.
//!
//! - here: the plugin, and its config.
//! - `spec` describes a cabinet and its prizes, and `spec_file` reads and checks it. `fingers` measures the claw.
//! - `world`: the clock, the wires and the steps. `frame`: a picture of the machine.
//! - `machine`: the mechanism, of `shell` (walls and chute), `scene` (the engine and the prizes) and `claw`.
//! - `planner`: where to drop the claw. `player`: somebody who tries to.

mod claw;
mod fingers;
mod frame;
mod machine;
mod planner;
mod player;
mod scene;
mod shell;
mod spec;
mod spec_file;
mod world;

use std::cell::RefCell;
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use clawfleet_plugin::hardware::{Display, Edge, Hardware, Input, Output, Setup, Signals, Wiring};
use clawfleet_plugin::socket::SocketFile;
use clawfleet_plugin::time::{Uptime, earliest};
use clawfleet_simulated::{Server, Simulation};
pub use machine::Counts;
pub use player::{Aim, Skill};
use serde::Deserialize;
pub use spec::{CabinetSpec, ClawSpec, GantrySpec, PrizeShape, PrizeSpec, Spec};

use crate::world::World;

clawfleet_plugin::export_hardware!("twin", Twin);

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Config {
    socket: Option<PathBuf>,
    /// Describes the cabinet and its prizes.
    file: Option<PathBuf>,
    seed: u64,
}

impl Config {
    fn read(setup: &Setup) -> Result<(Self, Spec), String> {
        let mut config: Self = setup.parse()?;
        if let Some(path) = &mut config.socket {
            *path = setup.base_dir.join(&path);
            SocketFile::check(path).map_err(|error| format!("hardware.socket: {}: {error}", path.display()))?;
        }
        let spec = config.file.as_ref().map(|file| Spec::load(&setup.base_dir.join(file))).transpose();
        Ok((config, spec.map_err(|reason| format!("hardware.file: {reason}"))?.unwrap_or_default()))
    }
}

#[derive(Debug)]
pub struct Twin {
    world: Rc<RefCell<World>>,
    server: Server,
}

/// A hand on a twin that a simulation has given to a cabinet.
#[derive(Clone, Debug)]
pub struct Observer(Rc<RefCell<World>>);

impl Twin {
    /// One with no socket, opened at time zero.
    pub fn simulated(spec: &Spec, seed: u64) -> Result<(Self, Observer), String> {
        let twin = Self::new(spec, seed, None, Uptime::ZERO)?;
        let observer = Observer(Rc::clone(&twin.world));
        Ok((twin, observer))
    }

    fn new(spec: &Spec, seed: u64, socket: Option<&Path>, now: Uptime) -> Result<Self, String> {
        Ok(Self { world: Rc::new(RefCell::new(World::new(spec, seed, now)?)), server: Server::new(socket)? })
    }

    fn world_at(&self, now: Uptime) -> std::cell::RefMut<'_, World> {
        let mut world = self.world.borrow_mut();
        world.advance(now);
        world
    }
}

impl Observer {
    /// A player steps up for one game, which must have been paid for.
    pub fn play(&self, skill: Skill) {
        self.0.borrow_mut().play(skill);
    }

    pub fn has_player(&self) -> bool {
        self.0.borrow().has_player()
    }

    pub fn counts(&self) -> Counts {
        self.0.borrow().counts()
    }
}

impl Hardware for Twin {
    fn check(setup: &Setup) -> Result<Wiring, String> {
        Config::read(setup).map(|_| Wiring::full())
    }

    fn open(setup: &Setup, now: Uptime) -> Result<Self, String> {
        let (config, spec) = Config::read(setup)?;
        Self::new(&spec, config.seed, config.socket.as_deref(), now)
    }

    /// Its outputs end with its process.
    fn safe_off(_: &Setup) -> Result<(), String> {
        Ok(())
    }

    fn wiring(&self) -> Wiring {
        Wiring::full()
    }

    fn levels(&self) -> Signals<Input> {
        self.world.borrow().levels()
    }

    fn fd(&self) -> BorrowedFd<'_> {
        self.server.fd()
    }

    fn deadline(&self) -> Option<Uptime> {
        earliest([self.world.borrow().deadline(), self.server.deadline()])
    }

    fn read(&mut self, now: Uptime, emit: &mut dyn FnMut(Edge)) -> Result<(), String> {
        let world = &mut *self.world.borrow_mut();
        world.advance(now);
        self.server.serve(world).map_err(|error| format!("the twin's socket: {error}"))?;
        world.take_edges().for_each(emit);
        Ok(())
    }

    fn set(&mut self, output: Output, value: f32, now: Uptime) -> Result<(), String> {
        if self.world_at(now).set(output, value) {
            self.server.tell_output(output, value);
        }
        Ok(())
    }

    fn show(&mut self, display: Display, text: &str) -> Result<(), String> {
        self.world.borrow_mut().show(display, text);
        self.server.tell_display(display, text);
        Ok(())
    }

    fn step(&mut self, line: &str, now: Uptime) -> Result<(), String> {
        self.world_at(now).take(line).map(drop)
    }
}
