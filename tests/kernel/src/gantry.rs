//! The cabinet's moving parts: motors that follow the PCA9685's registers, and the switches that they run into.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use clawfleet_plugin::hardware::Input;

use crate::board::{Board, FULL, METER_COIN};
use crate::wait_until;

/// Shorter than the gate's 10 ms, so that no toggle is missed.
const STEP: Duration = Duration::from_millis(8);
/// From one end of an axis to the other, at full speed.
const STEPS_OF_TRAVEL: f32 = 75.0;
/// How much of the travel a limit switch covers.
const SWITCH: f32 = 0.05;
/// The gate's relay drops this many steps after the line last moved.
const RELAY_HOLD_STEPS: u32 = 12;

const LIMITS: [[Input; 2]; 3] = [
    [Input::LimitLeft, Input::LimitRight],
    [Input::LimitFront, Input::LimitBack],
    [Input::LimitTop, Input::LimitBottom],
];

#[derive(Clone, Copy, Debug)]
pub struct Motion {
    /// From 0 at home to 1, for x, y and z.
    pub position: [f32; 3],
    /// Whether the power gate's relay is in.
    pub powered: bool,
}

/// Runs until it is dropped.
#[derive(Debug)]
pub struct Gantry {
    board: Arc<Board>,
    motion: Arc<Mutex<Motion>>,
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Gantry {
    /// It starts in the middle, as a technician leaves it.
    pub fn start(board: Arc<Board>) -> Self {
        let motion = Arc::new(Mutex::new(Motion { position: [0.5; 3], powered: false }));
        let stop = Arc::new(AtomicBool::new(false));
        let (wired, shared, stopped) = (board.clone(), motion.clone(), stop.clone());
        let thread = thread::spawn(move || {
            // Steel waits for no other process.
            rustix::process::setpriority_process(Some(rustix::thread::gettid()), -20).unwrap();
            let (mut gate, mut hold, mut closed) = (false, 0_u32, [[false; 2]; 3]);
            while !stopped.load(Ordering::Relaxed) {
                thread::sleep(STEP);
                let moved = std::mem::replace(&mut gate, board.is_gate_high()) != gate;
                hold = if moved { RELAY_HOLD_STEPS } else { hold.saturating_sub(1) };
                let (pca, mut motion) = (board.pca(), shared.lock().unwrap());
                motion.powered = hold > 0;
                for axis in (0..3).filter(|_| hold > 0) {
                    let way = if pca[2 * axis + 1] == FULL { 1.0 } else { -1.0 };
                    let position = &mut motion.position[axis];
                    *position += way * f32::from(pca[2 * axis]) / f32::from(FULL) / STEPS_OF_TRAVEL;
                    *position = position.clamp(0.0, 1.0);
                    for (end, at_end) in [*position < SWITCH, *position > 1.0 - SWITCH].into_iter().enumerate() {
                        if std::mem::replace(&mut closed[axis][end], at_end) != at_end {
                            board.set(LIMITS[axis][end], at_end);
                        }
                    }
                }
            }
        });
        Self { board: wired, motion, stop, thread: Some(thread) }
    }

    pub fn motion(&self) -> Motion {
        *self.motion.lock().unwrap()
    }

    /// Pays for a game, and steers out over the prizes.
    pub fn pay_and_aim(&self) {
        self.board.set(Input::Coin1, true);
        thread::sleep(Duration::from_millis(50));
        self.board.set(Input::Coin1, false);
        wait_until("the coin meter clicks", || self.board.mcp_output(METER_COIN) == Some(true));
        for (axis, input) in [Input::Right, Input::Back].into_iter().enumerate() {
            self.board.set(input, true);
            wait_until("the gantry has moved", || self.motion().position[axis] > 0.4);
            assert_eq!(self.board.pca()[2 * axis..][..2], [FULL, FULL], "full speed, away from home");
            self.board.set(input, false);
            wait_until("the gantry stops", || self.board.pca()[2 * axis] == 0);
        }
    }

    pub fn is_home(&self) -> bool {
        self.motion().position.iter().all(|&position| position < SWITCH)
    }
}

impl Drop for Gantry {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
        self.thread.take().unwrap().join().unwrap();
    }
}
