//! The cabinet routes each stimulus to its parts, and is the only code that connects them.
//!
//! One turn takes in a stimulus, lets every part catch up, and sets the outputs from the result.
//! `requests` carries out what technicians and the fleet ask for.

mod requests;

use clawfleet_plugin::hardware::{Display, Edge, Input, Output};
use clawfleet_plugin::schema::Field;
use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::books::Books;
use clawfleet_protocol::commissioning::{self as protocol, InputView};
use clawfleet_protocol::event::{Event, Interruption, SettingsSource};
use clawfleet_protocol::mode::Mode;
use clawfleet_protocol::refusal::Refusal;
use clawfleet_protocol::settings::{Payout, SettingsError};
use clawfleet_protocol::signature::PublicKey;
use clawfleet_protocol::status::{State, Status};
use clawfleet_protocol::trouble::Trouble;
use requests::Requests;

use crate::accounts::{Accounts, bookings};
use crate::commissioning::Commissioning;
use crate::context::{Context, MENU, POLARITY};
use crate::crane::{Crane, GameEvent, PLAY_BUTTON};
use crate::faults::{self, Halt};
use crate::inputs::Sensed;
use crate::monitor::{self, Monitor};
use crate::overview::{Activity, Overview};
use crate::panel::Panel;
use crate::payout::next_funding;
use crate::play::{self, Play, Shake, Start};
use crate::port::{Answer, Ask, Done, Edit, Effect, Reply, Request, Setup, Stimulus, Ticket};
use crate::service::{Commands, ServiceMode};
use crate::settings::{self, BootSettings, Change, Changes};
use crate::shutdown::Shutdown;

#[derive(Debug)]
pub struct Cabinet {
    cx: Context,
    accounts: Accounts,
    play: Play,
    crane: Crane,
    /// Only in monitor mode. The crane's interlock then allows no movement, and no game starts.
    monitor: Option<Monitor>,
    service: ServiceMode,
    commissioning: Commissioning,
    commands: Commands,
    changes: Changes,
    panel: Panel,
    shutdown: Shutdown,
}

impl Cabinet {
    /// Starts a cabinet on its durable books. The first [`handle`](Self::handle) returns the boot's effects.
    ///
    /// The boot calls `ask` for the policy's answers, and waits for them, because no coin may be priced until the
    /// settings are known. After an error nothing has been recorded.
    pub fn boot(
        books: Books,
        setup: Setup,
        now: Uptime,
        ask: &mut dyn FnMut(Ask) -> Answer,
    ) -> Result<Self, SettingsError> {
        let cx = Context::new(books, setup, now);
        let mut cabinet = Self {
            accounts: Accounts::default(),
            play: Play::new(&cx),
            crane: Crane::new(&cx),
            monitor: cx.is_monitor().then(Monitor::default),
            service: ServiceMode::new(&cx),
            commissioning: Commissioning::default(),
            commands: Commands::default(),
            changes: Changes::default(),
            panel: Panel::default(),
            shutdown: Shutdown::default(),
            cx,
        };
        let Setup { software, id, release, .. } = cabinet.cx.setup();
        cabinet.cx.write(Event::Boot { software: software.clone(), cabinet: id.clone(), release: release.clone() });
        monitor::on_boot(&mut cabinet.cx);
        cabinet.end_game(Some(Interruption::Power), false);
        if let Some((ticket, question)) = cabinet.cx.take_question() {
            cabinet.on_answer(ticket, ask(question));
        }

        if cabinet.cx.is_monitor() {
            faults::clear_controller_faults(&mut cabinet.cx);
        }

        let Setup { mode, file, rules, wiring, .. } = cabinet.cx.setup();
        let BootSettings { in_force, prepared, dropped } =
            BootSettings::choose(*mode, cabinet.books(), file, rules, wiring, ask)?;
        let (source, author) = (SettingsSource::File, "config file".to_owned());
        let change = Change { source, author, in_force, prepared: prepared.clone().ok().flatten() };
        cabinet.apply_settings(change).map_err(|refusal| SettingsError::new("", refusal.reason))?;
        if let Err(reason) = prepared {
            faults::raise(&mut cabinet.cx, Trouble::PolicyFileRefused, &reason);
            // Any question makes the host load its archived copy now, and not while the first player waits.
            let _ = play::booking_question(&cabinet.cx).map(ask);
        }
        if let Some(reason) = dropped {
            faults::raise(&mut cabinet.cx, Trouble::SettingsRefused, &reason);
        }
        Ok(cabinet)
    }

    /// Records the config file's `trusted_keys`. Call this function after the boot.
    pub fn configure_keys(&mut self, keys: &[PublicKey]) {
        if !self.books().keys.are_configured(keys) {
            self.cx.write(Event::Keys { keys: keys.to_vec() });
        }
    }

    /// Takes one turn, and appends its effects to `effects`, outputs first.
    pub fn handle(&mut self, now: Uptime, stimulus: Stimulus<'_>, effects: &mut Vec<Effect>) {
        let edges = if let Stimulus::Edges(edges) = stimulus { edges } else { &[] };
        self.cx.begin_turn(edges.iter().map(|edge| edge.at).fold(now, Uptime::max));
        self.crane.catch_up(&self.cx);
        self.read_inputs(edges);
        match stimulus {
            Stimulus::Edges(_) => {}
            Stimulus::Committed(count) => self.cx.on_commit(Ok(count)),
            Stimulus::CommitFailed(reason) => self.cx.on_commit(Err(reason)),
            Stimulus::LedgerNote(event) => self.cx.on_ledger_note(&event),
            Stimulus::Answer(ticket, answer) => self.on_answer(ticket, answer),
            Stimulus::Request(ticket, request) => self.on_request(ticket, request),
            Stimulus::Output(output, result) => {
                if let Some(halt) = self.panel.on_output(&mut self.cx, output, result) {
                    self.halt(halt);
                }
            }
            Stimulus::Display(display, result) => self.panel.on_display(&mut self.cx, display, result),
            Stimulus::Sound(result) => faults::report_sound(&mut self.cx, result),
            Stimulus::Staff(table) => self.cx.set_office_staff(table),
            Stimulus::ReadFailed(reason) => self.halt(Halt::new(Trouble::HardwareFailed, reason)),
            Stimulus::Drain => self.shutdown.begin_drain(self.cx.clock()),
            Stimulus::Stop => {
                let mut sensed = Vec::new();
                self.cx.finish_inputs(&mut sensed);
                sensed.into_iter().for_each(|sensed| self.on_sensed(sensed));
                self.shutdown.begin_stop();
                self.interrupt(Interruption::Stop);
            }
        }
        while self.run_round() {}
        self.shutdown.advance(self.cx.clock());
        self.set_outputs(effects);
        self.cx.end_turn(effects);
    }

    /// When the next turn is due, if nothing happens before.
    pub fn deadline(&self) -> Option<Uptime> {
        self.cx.clock().deadline()
    }

    pub fn state(&self) -> State {
        self.overview().state(&self.cx)
    }

    pub fn status(&self) -> Status {
        self.overview().status(&self.cx, self.accounts.unrecorded_rejects(), self.changes.is_accepted())
    }

    /// The books with every entry that has been written, durable or not.
    pub fn books(&self) -> &Books {
        self.cx.books()
    }

    /// The books as far as they would survive a power cut.
    pub fn durable_books(&self) -> &Books {
        self.cx.durable_books()
    }

    /// Whether every entry is durable.
    pub fn is_durable(&self) -> bool {
        self.cx.pending().is_empty()
    }

    /// Whether a command has asked for a restart. Once the cabinet is drained, the caller must stop it and boot again.
    pub fn is_restarting(&self) -> bool {
        self.shutdown.is_restarting()
    }

    /// Whether a drain has finished: nothing moves, and no more money is on its way.
    pub fn is_drained(&self) -> bool {
        let is_pulsing = self.monitor.as_ref().is_some_and(Monitor::is_pulsing);
        self.activity() == Activity::Rest && self.shutdown.is_quiet() && !is_pulsing
    }

    /// The parameters of the policy in force.
    pub fn policy_fields(&self) -> &[Field] {
        self.changes.policy_fields()
    }

    /// Makes every check of an edit that needs no plugin file, and returns the payout settings that the edit leads to.
    /// Nothing is changed.
    pub fn check_edit(&self, edit: Edit) -> Result<Payout, Refusal> {
        settings::check_edit(&self.cx, edit)
    }

    pub fn mode(&self) -> Mode {
        self.cx.setup().mode
    }

    pub fn inputs(&self) -> Vec<InputView> {
        self.cx.inputs().view()
    }

    /// What the commissioning page shows, while the office is watching.
    pub fn commissioning(&self) -> Option<protocol::Commissioning> {
        let (grip_test, grip_result) = self.crane.grip_test();
        Some(protocol::Commissioning { grip_test, grip_result, ..self.commissioning.view(&self.cx)? })
    }

    /// What an output was last set to.
    pub fn output(&self, output: Output) -> f32 {
        self.panel.output(output)
    }

    /// What a display was last told to show.
    pub fn display(&self, display: Display) -> &str {
        self.panel.text(display)
    }

    fn activity(&self) -> Activity {
        if self.shutdown.has_stopped() {
            return Activity::Stopped;
        }
        self.play.activity().unwrap_or(self.crane.activity())
    }

    fn overview(&self) -> Overview {
        Overview {
            activity: self.activity(),
            is_homed: self.crane.is_homed(),
            is_cool: self.crane.is_cool(),
            door_blocks_homing: self.crane.door_blocks_homing(),
            is_paused: self.crane.is_paused(),
            aiming_since: self.crane.aiming_since(),
            tilt_warning_until: self.play.tilt_warning_until(),
            is_in_service: self.service.is_on(),
            takes_test_money: self.service.takes_test_money(),
            is_remote_allowed: self.commissioning.is_allowed(),
            is_draining: self.shutdown.is_draining(),
            is_stopping: self.shutdown.is_stopping(),
        }
    }
}

/// Inputs and the policy's answers.
impl Cabinet {
    fn read_inputs(&mut self, edges: &[Edge]) {
        let mut sensed = Vec::new();
        for &edge in edges {
            self.commissioning.on_edge(&self.cx, edge);
            self.cx.read_edge(edge, &mut sensed);
            sensed.drain(..).for_each(|sensed| self.on_sensed(sensed));
        }
        self.cx.catch_up_inputs(&mut sensed);
        sensed.into_iter().for_each(|sensed| self.on_sensed(sensed));
    }

    fn on_sensed(&mut self, sensed: Sensed) {
        use Input::{Back, Forward, Grab, KeyMenu, KeyMinus, KeyPlus, KeyTest, Left, Right};
        let (activity, cx) = (self.activity(), &mut self.cx);
        match sensed {
            Sensed::Pulse { slot, pulse } => {
                self.service.follow_switch(cx);
                self.shutdown.on_money_pulse(cx.now());
                self.accounts.on_pulse(cx, slot, pulse, self.service.takes_test_money());
            }
            Sensed::Passage(passage) => {
                if let Some(monitor) = &mut self.monitor {
                    monitor.on_passage(cx, passage, self.service.takes_test_money());
                } else if self.play.on_passage(cx, passage, self.crane.grabbed_at(), self.service.is_on()) {
                    self.panel.flash_lamp(cx);
                }
            }
            Sensed::Loss(input) => faults::raise(cx, Trouble::EdgesLost, &format!("edges on {input} were dropped")),
            Sensed::Pressed(control @ (Left | Right | Forward | Back | Grab)) => self.on_control(control),
            Sensed::Pressed(key @ (KeyMenu | KeyMinus | KeyPlus | KeyTest)) => {
                if let Some(request) = self.service.on_key(cx, key, self.changes.policy_fields(), activity) {
                    self.on_request(MENU, request);
                }
            }
            Sensed::Pressed(Input::Tilt) => {
                // A technician who works in the cabinet will knock it.
                let is_ignored = self.crane.is_paused() || (self.service.is_on() && cx.books().game.is_none());
                match self.play.on_tilt_switch(cx, is_ignored) {
                    Shake::Nothing => {}
                    Shake::Warning => self.panel.flash_lamp(cx),
                    Shake::Lockout => self.crane.on_tilt(cx),
                }
            }
            Sensed::Pressed(input) => {
                if let Some(monitor) = &mut self.monitor {
                    monitor.on_pressed(cx, input, self.service.takes_test_money());
                }
            }
        }
        self.deliver_internal_replies();
    }

    /// Only a new press starts a game, so a joystick that is stuck cannot use up somebody's credit.
    fn on_control(&mut self, control: Input) {
        let inputs = self.cx.inputs();
        let is_entering_service = inputs.raw(Input::Service) && !inputs.is_on(Input::Service);
        if matches!(self.activity(), Activity::Game(_)) {
            self.crane.on_game_control(&self.cx, control);
        } else if self.crane.grip_test().0.is_some() {
            self.crane.on_grip_test_control(&self.cx, control);
        } else if self.state() == State::Idle && !is_entering_service && next_funding(self.books()).is_some() {
            self.play.forget_policy_failure();
            self.crane.begin_game(&self.cx);
        } else if control == Input::Grab {
            let is_taken = self.commissioning.on_play_button(&self.cx, self.service.is_on());
            if !is_taken && let Some(edit) = self.crane.on_play_button(&self.cx) {
                self.changes.request(&mut self.cx, POLARITY, PLAY_BUTTON.to_owned(), edit);
            }
        }
    }

    fn on_answer(&mut self, ticket: Ticket, answer: Answer) {
        if let Some(answer) = self.play.on_answer(&mut self.cx, ticket, answer, self.crane.measurements()) {
            self.changes.on_answer(&mut self.cx, ticket, answer);
        }
    }
}

/// The rounds of a turn.
impl Cabinet {
    /// Lets every part take a step. One part's step can make another's due, so this returns whether to go round again.
    fn run_round(&mut self) -> bool {
        let before = (self.cx.pending().written(), self.crane.outputs(&self.cx));
        faults::watch_ledger(&mut self.cx);
        while let Some(halt) = self.crane.find_limit_conflict(&self.cx) {
            self.halt(halt);
        }
        if let Some(halt) = self.crane.find_driver_fault(&self.cx) {
            self.halt(halt);
        }
        faults::watch_door(&mut self.cx);
        self.panel.advance(&mut self.cx);
        self.accounts.advance(&mut self.cx, self.shutdown.is_stopping());
        self.play.advance(&mut self.cx, self.crane.grabbed_at());
        if let Some(monitor) = &mut self.monitor {
            monitor.advance(&mut self.cx, self.shutdown.is_draining(), self.shutdown.is_stopping());
        }
        self.service.advance(&mut self.cx, self.changes.policy_fields());
        match self.commissioning.advance(&mut self.cx, self.service.is_on()) {
            Some(true) => self.service.enter(&self.cx),
            Some(false) => self.crane.stop_tests(&mut self.cx),
            None => {}
        }
        self.apply_due_changes();
        let activity = self.activity();
        self.crane.advance_interlock(&mut self.cx, activity, self.service.is_on());
        self.crane.check_heat(&self.cx);
        self.advance_activity();
        let has_moved_on = self.activity() != activity;
        while let Err(halt) = self.crane.drive(&self.cx) {
            self.halt(halt);
        }

        self.accounts.advance_meters(&mut self.cx, self.panel.failing_outputs(), self.shutdown.is_stopping());
        self.deliver_internal_replies();
        while self.cx.release_reply() {
            self.deliver_internal_replies();
        }
        has_moved_on
            || before != (self.cx.pending().written(), self.crane.outputs(&self.cx))
            || (self.activity() == Activity::Rest && self.crane.end_permission())
    }

    fn advance_activity(&mut self) {
        match self.activity() {
            Activity::Rest => self.begin_next_activity(),
            Activity::SettlingGame | Activity::SettlingBooking => {
                self.play.advance_settling(&mut self.cx, self.crane.measurements());
            }
            Activity::Homing | Activity::Game(_) | Activity::Jog => {
                match self.crane.advance(&mut self.cx, self.service.is_on()) {
                    Ok(None) => {}
                    Ok(Some(GameEvent::Over { interrupted, was_covered })) => self.end_game(interrupted, was_covered),
                    Ok(Some(GameEvent::WantsStart { test, asked_at })) => {
                        match self.play.start_game(&mut self.cx, test, asked_at) {
                            Start::WaitingForPolicy => {}
                            Start::NoCredit => self.crane.on_game_started(&self.cx, None),
                            Start::Started(grip) => self.crane.on_game_started(&self.cx, Some(grip)),
                        }
                    }
                    Err(halt) => self.halt(halt),
                }
            }
            Activity::Stopped => {}
        }
    }

    fn begin_next_activity(&mut self) {
        if self.shutdown.is_stopping() {
            self.run_deferred_commands();
            self.cx.write(Event::Stop);
            return self.shutdown.finish_stop();
        }
        // An accepted change goes first, because it may set the polarity that homing needs.
        if self.changes.is_accepted() {
            self.apply_due_changes();
        }
        self.run_deferred_commands();
        if self.activity() == Activity::SettlingBooking {
            return;
        }
        if self.crane.begin_next(&self.cx, self.service.is_on(), self.shutdown.is_draining()) {
            self.play.look_ahead(&mut self.cx);
        }
    }

    /// Stops the crane, ends the game under way, and raises the fault. The game's end is written first, so that a
    /// reader who sees the fault also sees the returned credit.
    fn halt(&mut self, halt: Halt) {
        self.interrupt(Interruption::Fault);
        self.crane.forget_home(&self.cx);
        halt.raise(&mut self.cx);
    }

    fn interrupt(&mut self, cause: Interruption) {
        if self.crane.interrupt(&mut self.cx) {
            self.end_game(Some(cause), false);
        }
    }

    fn end_game(&mut self, interrupted: Option<Interruption>, was_covered: bool) {
        self.play.end_game(&mut self.cx, interrupted, was_covered, self.crane.measurements());
    }

    fn apply_due_changes(&mut self) {
        let is_at_rest = self.activity() == Activity::Rest;
        while let Some((request, change)) = self.changes.next_due(&mut self.cx, is_at_rest) {
            let reply = self.apply_settings(change);
            self.cx.reply(request, reply);
        }
    }

    fn apply_settings(&mut self, change: Change) -> Reply {
        let cx = &mut self.cx;
        let Some(before) = self.changes.apply(cx, change)? else { return Ok(Done::Unchanged) };
        bookings::exchange_balance(cx);
        settings::review_ceilings(cx);
        self.accounts.on_new_settings(cx, &before.money);
        play::on_new_settings(cx, &before.payout);
        Ok(Done::Applied)
    }

    fn deliver_internal_replies(&mut self) {
        while let Some((ticket, reply)) = self.cx.next_internal_reply() {
            match ticket {
                POLARITY => self.crane.on_polarity_reply(&mut self.cx, &reply),
                _ => self.service.on_menu_reply(&reply),
            }
        }
    }

    fn set_outputs(&mut self, effects: &mut Vec<Effect>) {
        let (cx, overview) = (&self.cx, self.overview());
        let (power, [coin_meter, prize_meter]) = (self.crane.outputs(cx), self.accounts.meter_outputs());
        let is_lamp_lit = !cx.is_monitor() && self.panel.is_lamp_lit(cx, &overview);
        for output in cx.setup().mode.signals().outputs.iter() {
            let switch = |is_on: bool| f32::from(u8::from(is_on || self.crane.jogged_output() == Some(output)));
            let value = match output {
                Output::MotorX => power.motors[0],
                Output::MotorY => power.motors[1],
                Output::MotorZ => power.motors[2],
                Output::Coil => power.coil_duty,
                Output::PowerGate => switch(power.is_gate_on),
                Output::CoinInhibit => switch(!cx.is_monitor() && overview.inhibits_coins(cx)),
                Output::MeterCoin => switch(coin_meter),
                Output::MeterPrize => switch(prize_meter),
                Output::Lamp => switch(is_lamp_lit),
                Output::CreditOut => switch(self.monitor.as_ref().is_some_and(Monitor::is_pulse_on)),
                _ => output.safe_value(),
            };
            self.panel.set(output, value, effects);
        }
        self.panel.cue(cx, &overview, effects);
        self.panel.show(cx, &overview, self.service.menu_text(cx, self.changes.policy_fields()), effects);
    }
}

/// Requests from technicians and from the fleet.
impl Cabinet {
    fn on_request(&mut self, ticket: Ticket, request: Request) {
        let written = self.cx.pending().written();
        match self.requests().take(ticket, request).transpose() {
            // Nobody learns that a PIN was wrong before the guess would survive a power cut.
            Some(reply) if self.cx.pending().written() > written => self.cx.reply_when_durable(ticket, reply),
            Some(reply) => self.cx.reply(ticket, reply),
            None => {}
        }
    }

    /// The cabinet is at rest. A change of settings goes first, because it was checked against the present settings.
    fn run_deferred_commands(&mut self) {
        // After a booked prize, the other commands wait until the policy has been told of it.
        while (self.changes.is_idle() || self.shutdown.is_stopping())
            && self.activity() != Activity::SettlingBooking
            && let Some((ticket, command)) = self.commands.next_deferred()
        {
            self.requests().run_deferred(ticket, command);
        }
    }

    fn requests(&mut self) -> Requests<'_> {
        let overview = self.overview();
        let Self { cx, play, crane, service, commissioning, commands, changes, panel, shutdown, .. } = self;
        Requests { overview, cx, play, crane, service, commissioning, commands, changes, panel, shutdown }
    }
}
