//! Everything that moves. The crane makes one movement at a time: homing, a game, a jog or a grip test.
//!
//! - `interlock`: whether a movement may begin or go on.
//! - `homing`, `game`, `jog` and `grip_test`: the movements. Each says what it wants of the mechanism.
//! - `mechanism`: the powered parts together. `axis`: one motor and its limit switches. `coil`: the claw's coil.

mod axis;
mod coil;
mod game;
mod grip_test;
mod homing;
mod interlock;
mod jog;
mod mechanism;

use axis::{AXES, Z};
use clawfleet_plugin::grip::Grip;
use clawfleet_plugin::hardware::{Input, Output};
use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::commissioning::{GripResult, GripTestStep};
use clawfleet_protocol::event::{Event, Interruption};
use clawfleet_protocol::refusal::{Refusal, RefusalCode};
use clawfleet_protocol::status::State;
use clawfleet_protocol::trouble::Trouble;
use game::Game;
pub use game::GameEvent;
use grip_test::{GripTest, Progress};
use homing::Homing;
pub use interlock::PendingTest;
use interlock::{Interlock, Purpose};
use jog::Jog;
pub use mechanism::PowerOutputs;
use mechanism::{Drive, Mechanism};
use serde_json::Value;

use crate::clock::secs;
use crate::context::Context;
use crate::faults::{self, Halt};
use crate::overview::{Activity, Measurements};
use crate::port::{Done, Edit, Reply, Ticket};

/// Until this many coins have been taken, the play button corrects a motor that runs backwards.
const LEARNING_COINS: u64 = 10;
/// The author of such a correction.
pub const PLAY_BUTTON: &str = "play button";

#[derive(Debug)]
enum Movement {
    Homing(Homing),
    Game(Game),
    Jog(Jog),
    GripTest(GripTest),
}

#[derive(Debug)]
pub struct Crane {
    mechanism: Mechanism,
    interlock: Interlock,
    movement: Option<Movement>,
    /// The claw is known to be at home.
    is_homed: bool,
    is_cool: bool,
    /// A change of settings that corrects a motor's polarity is on its way.
    is_correcting_polarity: bool,
    grip_result: Option<GripResult>,
}

impl Crane {
    pub fn new(cx: &Context) -> Self {
        Self {
            mechanism: Mechanism::new(cx.books().heat_ms, cx.now()),
            interlock: Interlock::default(),
            movement: None,
            // An original board looks after its own claw.
            is_homed: cx.is_monitor(),
            is_cool: true,
            is_correcting_polarity: false,
            grip_result: None,
        }
    }

    pub fn activity(&self) -> Activity {
        match &self.movement {
            None => Activity::Rest,
            Some(Movement::Homing(_)) => Activity::Homing,
            Some(Movement::Game(game)) => Activity::Game(game.state()),
            Some(Movement::Jog(_) | Movement::GripTest(_)) => Activity::Jog,
        }
    }

    pub fn is_homed(&self) -> bool {
        self.is_homed
    }

    pub fn is_cool(&self) -> bool {
        self.is_cool
    }

    pub fn measurements(&self) -> Measurements {
        Measurements { heat_ms: self.mechanism.coil().heat_ms(), travel_ms: self.mechanism.travel_times() }
    }

    pub fn door_blocks_homing(&self) -> bool {
        self.interlock.door_blocks_homing()
    }

    pub fn is_paused(&self) -> bool {
        self.game().is_some_and(Game::is_paused)
    }

    pub fn aiming_since(&self) -> Option<Uptime> {
        self.game()?.aiming_since()
    }

    /// When the claw closed in the game under way.
    pub fn grabbed_at(&self) -> Option<Uptime> {
        self.game()?.grabbed_at()
    }

    pub fn outputs(&self, cx: &Context) -> PowerOutputs {
        self.mechanism.outputs(cx.settings())
    }

    pub fn jogged_output(&self) -> Option<Output> {
        if let Some(Movement::Jog(jog)) = &self.movement { Some(jog.output()) } else { None }
    }

    /// The step of the grip test under way, and the result of the last one.
    pub fn grip_test(&self) -> (Option<GripTestStep>, Option<GripResult>) {
        (if let Some(Movement::GripTest(test)) = &self.movement { Some(test.step()) } else { None }, self.grip_result)
    }

    pub fn on_grip_test_control(&mut self, cx: &Context, control: Input) {
        if let (Some(Movement::GripTest(test)), Input::Grab) = (&mut self.movement, control) {
            test.press();
            self.interlock.permit(cx);
        }
    }

    /// Ends a jog or a grip test, and drops a test that has not begun. A test game goes on, since a person steers it.
    pub fn stop_tests(&mut self, cx: &mut Context) {
        self.interlock.take_test();
        let stopped = self.movement.take_if(|movement| matches!(movement, Movement::Jog(_) | Movement::GripTest(_)));
        if let Some(Movement::Jog(jog)) = stopped {
            cx.reply(jog.request(), Err("it was stopped at the cabinet".into()));
        }
    }

    /// A player has asked for a game.
    pub fn begin_game(&mut self, cx: &Context) {
        self.movement = Some(Movement::Game(Game::new(None, cx.now())));
        self.interlock.permit(cx);
    }

    /// Answers [`GameEvent::WantsStart`]. Without a grip, the game does not take place.
    pub fn on_game_started(&mut self, cx: &Context, grip: Option<Grip>) {
        self.mechanism.forget_travel_times();
        match (&mut self.movement, grip) {
            (Some(Movement::Game(game)), Some(grip)) => game.on_started(cx, grip),
            _ => self.movement = None,
        }
    }

    /// Takes a press of the joystick or the play button during a game.
    pub fn on_game_control(&mut self, cx: &Context, control: Input) {
        let Some(Movement::Game(game)) = &mut self.movement else { return };
        if control == Input::Grab {
            game.press_grab(secs(cx.settings().game.seconds), cx.now());
        }
        // The joystick asks only for steering.
        if control == Input::Grab || game.state() == State::Aim {
            self.interlock.permit(cx);
        }
    }

    /// Takes a press of the play button that starts no game. The press allows homing with the door open. On a new
    /// cabinet it also corrects a motor that runs backwards, and the change of settings for that is returned.
    pub fn on_play_button(&mut self, cx: &Context) -> Option<Edit> {
        if self.interlock.door_blocks_homing() {
            self.interlock.permit(cx);
            return None;
        }
        let backwards = self.mechanism.axes().iter().filter(|axis| cx.has(axis.spec().reversed));
        let set: Vec<_> = backwards
            .map(|axis| (axis.spec().reversed_key.to_owned(), Value::Bool(!axis.is_reversed(&cx.settings().motion))))
            .collect();
        if set.is_empty() || !is_learning(cx) || self.is_correcting_polarity {
            return None;
        }
        self.is_correcting_polarity = true;
        self.interlock.permit(cx);
        Some(Edit::Local { set, unset: Vec::new() })
    }

    pub fn on_polarity_reply(&mut self, cx: &mut Context, reply: &Reply) {
        self.is_correcting_polarity = false;
        if reply.is_ok() {
            AXES.iter().for_each(|spec| faults::clear(cx, spec.reversed, PLAY_BUTTON));
        }
    }

    pub fn on_tilt(&mut self, cx: &Context) {
        if let Some(Movement::Game(game)) = &mut self.movement {
            game.tilt(cx.now());
        }
    }

    /// The caller has checked that the cabinet is at rest. The test begins in a later turn, after homing if needed.
    pub fn request_test(&mut self, cx: &Context, test: PendingTest) -> Result<Done, Refusal> {
        if let Some(fault) = cx.open_faults().find(|fault| *fault != Trouble::DoorBlocksHoming) {
            return Err(Refusal::new(RefusalCode::HasFault, format!("the fault {fault} must be cleared first")));
        }
        if test == PendingTest::GripTest && cx.settings().grip.max_on_ms < grip_test::MIN_ON_MS {
            return Err(format!("a grip test needs a grip.max_on_ms of {} or more", grip_test::MIN_ON_MS).into());
        }
        // Somebody may be holding a prize in the claw already.
        if test == PendingTest::GripTest && !self.is_homed {
            return Err(Refusal::new(
                RefusalCode::NotAtHome,
                "the claw is not at home, and a grip test runs no motor; send it home first",
            ));
        }
        self.is_homed &= test != PendingTest::SelfTest;
        self.interlock.permit_test(cx, test);
        Ok(Done::Applied)
    }

    /// The caller has checked that the cabinet is at rest. Returns whether the jog takes the claw away from home.
    pub fn begin_jog(
        &mut self,
        cx: &Context,
        request: Ticket,
        output: Output,
        reverse: bool,
        millis: u64,
    ) -> Result<bool, String> {
        let jog = Jog::new(cx, request, output, reverse, millis)?;
        if output == Output::Coil && !self.is_cool {
            return Err("the coil must cool first".to_owned());
        }
        if jog.is_at_end(cx, &self.mechanism) {
            return Err(format!("{output} is already at that end of its travel"));
        }
        let runs_motor = jog.runs_motor();
        self.is_homed &= !runs_motor;
        self.movement = Some(Movement::Jog(jog));
        self.interlock.permit(cx);
        Ok(runs_motor)
    }

    /// Ends the movement under way. Returns whether it was a game, which the caller must then end in the books.
    #[must_use]
    pub fn interrupt(&mut self, cx: &mut Context) -> bool {
        match self.movement.take() {
            Some(Movement::Game(game)) => {
                self.is_homed &= game.state() == State::Start;
                return true;
            }
            Some(Movement::Jog(jog)) => cx.reply(jog.request(), Err("it was stopped by a fault".into())),
            Some(Movement::Homing(_) | Movement::GripTest(_)) | None => {}
        }
        false
    }

    pub fn forget_home(&mut self, cx: &Context) {
        self.is_homed = cx.is_monitor();
    }

    fn game(&self) -> Option<&Game> {
        if let Some(Movement::Game(game)) = &self.movement { Some(game) } else { None }
    }
}

/// The steps of a turn, in the order in which the cabinet takes them.
impl Crane {
    pub fn catch_up(&mut self, cx: &Context) {
        self.mechanism.catch_up(cx);
    }

    /// Finds an axis whose two limit switches are both active, unless its fault is open already.
    pub fn find_limit_conflict(&self, cx: &Context) -> Option<Halt> {
        let is_on = |input| cx.inputs().is_on(input);
        let spec = AXES.iter().find(|spec| is_on(spec.home) && is_on(spec.far) && !cx.has(spec.conflict))?;
        Some(Halt::new(spec.conflict, format!("{} and {} are both active", spec.home, spec.far)))
    }

    /// The drivers are behind the power gate, and many report a fault while they have no supply.
    pub fn find_driver_fault(&self, cx: &Context) -> Option<Halt> {
        (cx.inputs().is_on(Input::DriverFault) && self.mechanism.is_powered(cx))
            .then(|| Halt::new(Trouble::DriverFault, "the motor driver reports a fault"))
    }

    /// `activity` is that of the whole cabinet.
    pub fn advance_interlock(&mut self, cx: &mut Context, activity: Activity, is_in_service: bool) {
        let aiming = secs(cx.settings().game.seconds);
        // Nobody has asked for the drop that ends the aiming time.
        if self.game().is_some_and(|game| !game.is_paused() && game.is_overdue(aiming, cx.now())) {
            self.interlock.end_permission();
        }
        self.interlock.advance(cx, activity, !self.is_homed && !is_in_service);
    }

    pub fn check_heat(&mut self, cx: &Context) {
        self.is_cool = self.mechanism.coil().is_cool(cx.clock(), &cx.settings().grip);
    }

    /// Begins homing or a test, if one is due. Returns whether the crane is at home and waits for a player.
    pub fn begin_next(&mut self, cx: &Context, is_in_service: bool, is_draining: bool) -> bool {
        if !self.interlock.allows(cx, Purpose::GameStart) || is_draining {
            self.interlock.take_test();
            return false;
        }
        if !self.is_homed {
            if self.interlock.allows(cx, Purpose::Homing { is_in_service }) {
                self.movement = Some(Movement::Homing(Homing::new(&self.mechanism, cx.inputs(), is_learning(cx))));
            }
            return false;
        }
        self.movement = match self.is_cool.then(|| self.interlock.take_test()).flatten() {
            Some(PendingTest::TestGame(hold)) => Some(Movement::Game(Game::new(Some(hold), cx.now()))),
            Some(PendingTest::GripTest) => {
                self.grip_result = None;
                Some(Movement::GripTest(GripTest::new(cx.now())))
            }
            Some(PendingTest::SelfTest) | None => None,
        };
        self.movement.is_none()
    }

    /// Takes the movement under way one step further, as far as the interlock allows.
    pub fn advance(&mut self, cx: &mut Context, is_in_service: bool) -> Result<Option<GameEvent>, Halt> {
        let mut event = None;
        let is_over = match &mut self.movement {
            None => false,
            Some(Movement::Homing(_)) if !self.interlock.allows(cx, Purpose::Homing { is_in_service }) => true,
            Some(Movement::Homing(homing)) => {
                self.is_homed = homing.advance(&self.mechanism, cx.inputs(), cx.clock())?;
                self.is_homed
            }
            Some(Movement::Game(game)) => {
                if game.state() == State::Start && !self.interlock.allows(cx, Purpose::GameStart) {
                    event = Some(GameEvent::Over { interrupted: Some(Interruption::Fault), was_covered: false });
                } else if game.may_move() && !self.interlock.allows(cx, Purpose::GameMovement) {
                    event = game.pause(cx);
                    self.is_homed &= event.is_none();
                } else {
                    event = game.advance(cx, &self.mechanism);
                }
                matches!(event, Some(GameEvent::Over { .. }))
            }
            Some(Movement::GripTest(test)) => match test.advance(cx) {
                Progress::Running => test.drive().power && !self.interlock.allows(cx, Purpose::Jog(Output::Coil)),
                Progress::Abandoned => true,
                Progress::Finished(result) => {
                    self.grip_result = Some(result);
                    cx.write(Event::GripTest(result));
                    true
                }
            },
            Some(Movement::Jog(jog)) => {
                let reply = match self.interlock.allows(cx, Purpose::Jog(jog.output())) {
                    true => jog.is_over(cx).then_some(Ok(Done::Applied)),
                    false => Some(Err("it was stopped because the door opened".into())),
                };
                reply.map(|reply| cx.reply(jog.request(), reply)).is_some()
            }
        };
        if is_over {
            self.movement = None;
        }
        Ok(event)
    }

    /// Sets the motors and the coil as the movement wants. After a fault, the caller must halt and call again.
    pub fn drive(&mut self, cx: &Context) -> Result<(), Halt> {
        let want = match &self.movement {
            Some(Movement::Homing(homing)) => homing.drive(),
            Some(Movement::Game(game)) => game.drive(cx.inputs(), self.mechanism.axes()[Z].position()),
            Some(Movement::Jog(jog)) => jog.drive(cx.settings()),
            Some(Movement::GripTest(test)) => test.drive(),
            None => Drive::default(),
        };
        self.mechanism.drive(cx, want).map_err(|halt| match &self.movement {
            Some(Movement::Homing(homing)) => homing.interpret(halt, &self.mechanism, cx.inputs()),
            _ => halt,
        })
    }

    /// Ends a person's permission to move, unless a movement that was asked for has yet to begin. The cabinet is at
    /// rest. Returns whether there was a permission to end.
    pub fn end_permission(&mut self) -> bool {
        !self.interlock.has_pending_test() && !self.is_correcting_polarity && self.interlock.end_permission()
    }
}

fn is_learning(cx: &Context) -> bool {
    cx.books().coins < LEARNING_COINS
}
