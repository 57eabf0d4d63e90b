//! The inputs' levels, and everything that is due to change them: the mechanics, and pulses under way.

use std::time::Duration;

use clawfleet_plugin::hardware::{Edge, Input, Output, Signals};
use clawfleet_plugin::time::{Uptime, earliest};
use clawfleet_simulated::{Done, Simulation, Trains};

use crate::Config;
use crate::board::Board;
use crate::claw::Claw;
use crate::gantry::Carriage;
use crate::step::{Knob, PrizeRule, Pulses, Step};

const MOTORS: [Output; 3] = [Output::MotorX, Output::MotorY, Output::MotorZ];
const LIMITS: [[Input; 2]; 3] = [
    [Input::LimitLeft, Input::LimitRight],
    [Input::LimitFront, Input::LimitBack],
    [Input::LimitTop, Input::LimitBottom],
];
const FALL: Duration = Duration::from_millis(300);
const PASSING_THE_SENSOR: Duration = Duration::from_millis(400);
/// Edges made in one go. Any more wait for the next read, so that a dense train cannot hold up the control thread.
const MAX_EDGES: usize = 4096;

#[derive(Debug)]
pub struct World {
    now: Uptime,
    carriages: [Carriage; 3],
    claw: Claw,
    board: Option<Board>,
    /// What the acceptor alone does to `coin1`, which `credit_out` may share.
    is_coin_on: bool,
    trains: Trains,
    /// What the sensors would read if none were dead.
    actual: Signals<Input>,
    edges: Vec<Edge>,
    outputs: [f32; Output::COUNT],
    prize: PrizeRule,
    supply_volts: f32,
    mechanics: bool,
    dead: Signals<Input>,
    reversed: Signals<Output>,
    jammed: Signals<Output>,
    drag_percent: [f32; 3],
    failing: Signals<Output>,
}

impl World {
    pub fn new(config: &Config, now: Uptime) -> Self {
        let carriages = [Carriage::new(Duration::from_millis(config.travel_ms), config.centred); 3];
        Self {
            now,
            carriages,
            claw: Claw::default(),
            board: config.board.map(Board::new),
            is_coin_on: false,
            trains: Trains::default(),
            actual: LIMITS.iter().map(|[home, _]| *home).filter(|_| !config.centred).collect(),
            edges: Vec::new(),
            outputs: Output::ALL.map(Output::safe_value),
            prize: config.prize,
            supply_volts: config.supply_volts,
            mechanics: true,
            dead: Signals::default(),
            reversed: config.reversed.iter().copied().collect(),
            jammed: Signals::default(),
            drag_percent: [0.0; 3],
            failing: Signals::default(),
        }
    }

    pub fn levels(&self) -> Signals<Input> {
        self.actual.iter().filter(|&input| !self.dead.contains(input)).collect()
    }

    pub fn take_edges(&mut self) -> impl Iterator<Item = Edge> {
        self.edges.drain(..)
    }

    pub fn deadline(&self) -> Option<Uptime> {
        if self.edges.is_empty() { self.next_change() } else { Some(self.now) }
    }

    fn next_change(&self) -> Option<Uptime> {
        let switches = self.carriages.iter().map(|carriage| carriage.next_switch().map(|wait| self.now + wait));
        earliest(switches.chain([self.trains.next_edge()]))
    }

    /// Lets time pass. Each edge is stamped with the moment at which it was due.
    pub fn advance(&mut self, until: Uptime) {
        while self.edges.len() < MAX_EDGES {
            let due = self.next_change().filter(|&due| due <= until);
            let time = due.unwrap_or(until).max(self.now);
            let elapsed = time.since(std::mem::replace(&mut self.now, time));
            for (axis, limits) in LIMITS.into_iter().enumerate() {
                let before = self.carriages[axis].closed;
                self.carriages[axis].travel(elapsed);
                for (end, closed) in self.carriages[axis].closed.into_iter().enumerate() {
                    if closed != before[end] {
                        self.edge(limits[end], closed);
                    }
                }
            }
            if due.is_none() {
                return;
            }
            self.trains.take_due(self.now).into_iter().for_each(|(input, active)| self.edge(input, active));
        }
    }

    fn edge(&mut self, input: Input, active: bool) {
        if input == Input::Coin1 {
            self.is_coin_on = active;
        }
        // While our pulse holds a shared line, the acceptor makes no edge on it.
        if input != Input::Coin1 || !self.is_line_shared() || self.outputs[Output::CreditOut as usize] == 0.0 {
            self.change_line(input, active);
        }
    }

    fn is_line_shared(&self) -> bool {
        self.board.as_ref().is_some_and(|board| board.config.shared_line)
    }

    /// Lets the original board see a line go active.
    fn tell_board(&mut self, input: Input) {
        let Some(board) = &mut self.board else { return };
        match input {
            Input::Coin1 | Input::Coin2 | Input::Bill | Input::Cashless => board.take_pulse(),
            Input::Grab if self.mechanics && !self.actual.contains(Input::Game) => {
                // Under a flood of other pulses the board's own are lost.
                for (delay, pulses) in board.press_button() {
                    let _ = self.trains.start(pulses, self.now + delay);
                }
            }
            _ => {}
        }
    }

    fn change_line(&mut self, input: Input, active: bool) {
        if active {
            self.tell_board(input);
        }
        self.actual.set(input, active);
        if !self.dead.contains(input) {
            self.edges.push(Edge::new(input, active, self.now));
        }
    }

    /// Whether the value is a change.
    pub fn set(&mut self, output: Output, value: f32) -> Result<bool, String> {
        if self.failing.contains(output) {
            return Err("the mock was told to fail this output".to_owned());
        }
        let changed = std::mem::replace(&mut self.outputs[output as usize], value) != value;
        if output == Output::CreditOut && changed {
            match self.is_line_shared() {
                true if !self.is_coin_on => self.change_line(Input::Coin1, value > 0.0),
                false if value > 0.0 => self.tell_board(Input::Coin1),
                _ => {}
            }
        }
        self.set_speeds();
        // A prize behind something that is held over the prize sensor makes no edge.
        let is_sensor_covered = self.actual.contains(Input::Prize);
        let at_home = self.carriages.iter().all(|carriage| carriage.closed[0]);
        if output == Output::Coil
            && self.claw.set_volts(value * self.supply_volts, at_home, self.prize)
            && self.mechanics
            && !is_sensor_covered
        {
            let pulses = Pulses { input: Input::Prize, on: PASSING_THE_SENSOR, off: Duration::ZERO, count: 1 };
            // Under a flood of other pulses the prize sensor misses it.
            let _ = self.trains.start(pulses, self.now + FALL);
        }
        Ok(changed)
    }

    fn set_speeds(&mut self) {
        for ((carriage, motor), drag) in self.carriages.iter_mut().zip(MOTORS).zip(self.drag_percent) {
            let turning = self.mechanics && !self.jammed.contains(motor);
            let value = if turning { self.outputs[motor as usize] * (1.0 - drag / 100.0) } else { 0.0 };
            carriage.set_speed(if self.reversed.contains(motor) { -value } else { value });
        }
    }

    /// Begins a step, and returns the time at which it will be done.
    pub fn apply(&mut self, step: Step) -> Result<Uptime, String> {
        match step {
            Step::Level(input, active) => self.edge(input, active),
            Step::Pulse(pulses) => return self.trains.start(pulses, self.now),
            Step::Knob(knob) => self.turn(knob)?,
        }
        Ok(self.now)
    }

    fn turn(&mut self, knob: Knob) -> Result<(), String> {
        match knob {
            Knob::Prize(rule) => self.prize = rule,
            Knob::Dead(inputs) => {
                let before = self.levels();
                self.dead = inputs.into_iter().collect();
                let (after, now) = (self.levels(), self.now);
                let changed = Input::ALL.into_iter().filter(|&input| before.contains(input) != after.contains(input));
                self.edges.extend(changed.map(|input| Edge::new(input, after.contains(input), now)));
            }
            Knob::Reversed(motors) => self.reversed = motors.into_iter().collect(),
            Knob::Jammed(motors) => self.jammed = motors.into_iter().collect(),
            Knob::Drag(percent) if percent.iter().all(|one| (0.0..=100.0).contains(one)) => self.drag_percent = percent,
            Knob::Drag(_) => return Err("each motor's drag is a percentage; use 0 to 100".to_owned()),
            Knob::Failing(outputs) => self.failing = outputs.into_iter().collect(),
            Knob::Mechanics(on) => self.mechanics = on,
            Knob::SupplyVolts(volts) => self.supply_volts = volts,
            Knob::Board(_) => return Err("a running cabinet cannot be given a board; set hardware.board".to_owned()),
            Knob::Unwired(_) => return Err("a running cabinet cannot be rewired; set hardware.unwired".to_owned()),
        }
        self.set_speeds();
        Ok(())
    }
}

impl Simulation for World {
    fn now(&self) -> Uptime {
        self.now
    }

    fn output(&self, output: Output) -> f32 {
        self.outputs[output as usize]
    }

    fn take(&mut self, line: &str) -> Result<Done, String> {
        self.apply(line.parse()?).map(Done::At)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edges_until(world: &mut World, millis: u64) -> Vec<(Input, bool, u64)> {
        world.advance(Uptime::from_millis(millis));
        world.take_edges().map(|edge| (edge.input, edge.active, edge.at.as_millis())).collect()
    }

    #[test]
    fn a_carriage_at_half_speed_takes_twice_its_travel_time() {
        let mut world = World::new(&Config::default(), Uptime::ZERO);
        world.set(Output::MotorX, 0.5).unwrap();
        assert_eq!(edges_until(&mut world, 10_000), [(Input::LimitLeft, false, 30), (Input::LimitRight, true, 6000)]);
        assert_eq!(world.deadline(), None);
    }

    #[test]
    fn pulses_keep_their_times_however_late_they_are_read() {
        let mut world = World::new(&Config::default(), Uptime::ZERO);
        assert_eq!(world.apply("pulse bill 50 100 2".parse().unwrap()), Ok(Uptime::from_millis(300)));
        let times: Vec<_> = edges_until(&mut world, 5000).into_iter().map(|(_, active, at)| (active, at)).collect();
        assert_eq!(times, [(true, 0), (false, 50), (true, 150), (false, 200)]);
    }

    #[test]
    fn a_prize_drops_only_if_the_coil_held_20_volts_all_the_way() {
        for (carry_volts, prizes) in [(19.9, 0), (20.0, 1)] {
            let mut world = World::new(&Config { centred: true, ..Config::default() }, Uptime::ZERO);
            world.set(Output::Coil, 35.0 / 48.0).unwrap();
            world.set(Output::Coil, carry_volts / 48.0).unwrap();
            for motor in MOTORS {
                world.set(motor, -1.0).unwrap();
            }
            edges_until(&mut world, 2000);
            world.set(Output::Coil, 0.0).unwrap();
            assert_eq!(edges_until(&mut world, 4000).len(), 2 * prizes);
        }
    }
}
