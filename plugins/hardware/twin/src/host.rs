//! One claw's wires, in the process that has the world. It can also serve the second claw to another daemon.

use std::cell::{RefCell, RefMut};
use std::os::fd::BorrowedFd;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use clawfleet_plugin::hardware::{Display, Edge, Input, Output, Signals};
use clawfleet_plugin::time::{Uptime, earliest};
use clawfleet_simulated::{Server, Simulation};

use crate::spec::Spec;
use crate::world::{Side, World};

#[derive(Debug)]
pub struct Host {
    pub world: Rc<RefCell<World>>,
    pub claw: usize,
    /// How far the world's clock is ahead of this daemon's.
    ahead: Duration,
    server: Server,
    /// The second claw's socket.
    second: Option<Server>,
}

impl Host {
    pub fn new(spec: &Spec, seed: u64, [socket, second]: [Option<&Path>; 2], now: Uptime) -> Result<Self, String> {
        let (world, server) = (Rc::new(RefCell::new(World::new(spec, seed, now)?)), Server::new(socket)?);
        let second = second.map(|path| Server::new(Some(path))).transpose()?;
        second.iter().try_for_each(|second| server.wake_for(second)).map_err(|error| error.to_string())?;
        Ok(Self { world, claw: 0, ahead: Duration::ZERO, server, second })
    }

    /// The second claw, for a daemon in this process whose clock is at zero now.
    pub fn second_claw(world: &Rc<RefCell<World>>) -> Result<Self, String> {
        let World { ports, now, .. } = &mut *world.borrow_mut();
        let port = ports.get_mut(1).ok_or("this cabinet has one claw; set cabinet.layout to versus or co-op")?;
        port.take_edges(*now).for_each(drop);
        let (world, ahead) = (Rc::clone(world), now.since(Uptime::ZERO));
        Ok(Self { world, claw: 1, ahead, server: Server::new(None)?, second: None })
    }

    fn world_at(&self, now: Uptime) -> RefMut<'_, World> {
        let mut world = self.world.borrow_mut();
        world.advance(now + self.ahead);
        world
    }

    fn own_time(&self, time: Uptime) -> Uptime {
        Uptime::ZERO + time.since(Uptime::ZERO + self.ahead)
    }

    pub fn levels(&self) -> Signals<Input> {
        self.world.borrow().ports[self.claw].levels
    }

    pub fn fd(&self) -> BorrowedFd<'_> {
        self.server.fd()
    }

    pub fn deadline(&self) -> Option<Uptime> {
        let world = self.world.borrow();
        let second = self.second.as_ref().and_then(|second| earliest([world.deadline(1), second.deadline()]));
        earliest([world.deadline(self.claw).map(|due| self.own_time(due)), self.server.deadline(), second])
    }

    pub fn read(&mut self, now: Uptime, emit: &mut dyn FnMut(Edge)) -> Result<(), String> {
        let (world, failed) = (&mut *self.world.borrow_mut(), |error| format!("the twin's socket: {error}"));
        world.advance(now + self.ahead);
        self.server.serve(&mut Side { world, claw: self.claw }).map_err(failed)?;
        if let Some(second) = &mut self.second {
            second.serve(&mut Side { world, claw: 1 }).map_err(failed)?;
            world.ports[1].take_edges(now).for_each(|(input, active, _)| second.tell_input(input, active));
            // A daemon that has died leaves no motor running.
            if std::mem::replace(&mut world.is_joined, second.has_input_watcher()) && !world.is_joined {
                Output::ALL.into_iter().for_each(|output| _ = world.set(1, output, output.safe_value()));
            }
        }
        let edges = world.ports[self.claw].take_edges(now + self.ahead);
        edges.for_each(|(input, active, at)| emit(Edge::new(input, active, self.own_time(at))));
        Ok(())
    }

    pub fn set(&mut self, output: Output, value: f32, now: Uptime) {
        if self.world_at(now).set(self.claw, output, value) {
            self.server.tell_output(output, value);
        }
    }

    pub fn show(&mut self, display: Display, text: &str) {
        if display == Display::Player {
            text.clone_into(&mut self.world.borrow_mut().ports[self.claw].display);
        }
        self.server.tell_display(display, text);
    }

    pub fn step(&self, line: &str, now: Uptime) -> Result<(), String> {
        Side { world: &mut self.world_at(now), claw: self.claw }.take(line).map(drop)
    }
}
