//! Prizes: what the prize sensor sees, the entry for each prize, and the alerts about payout.

use std::collections::VecDeque;
use std::time::Duration;

use clawfleet_plugin::hardware::{Input, Output};
use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::bytes::PolicyState;
use clawfleet_protocol::event::Booking;
use clawfleet_protocol::event::{Event, Funding, PrizeSource};
use clawfleet_protocol::trouble::Trouble;

use crate::clock::{ms, secs};
use crate::context::Context;
use crate::inputs::Passage;
use crate::{faults, payout};

/// A sensor that is blocked for this long, and for longer than any prize may block it, raises an alert.
const BLOCKED_AFTER: Duration = secs(3);
const HOUR: Duration = secs(3600);

#[derive(Debug)]
pub struct Prizes {
    /// The prizes outside a game that have no entry yet, because the queue of entries is nearly full.
    strays: u64,
    /// When the prizes of the last hour dropped. There is at most one more than `prize.max_per_hour`.
    recent: VecDeque<Uptime>,
    /// When an object last entered the beam at a time when it would have been a game's prize.
    entered_in_game: Option<Uptime>,
}

impl Prizes {
    /// How long the cabinet was off is unknown, so the prizes of its last hour count as if they had just dropped.
    pub fn new(cx: &Context) -> Self {
        let count = cx.books().watch.prizes_in_hour.min(cx.settings().prize.max_per_hour);
        Self { strays: 0, entered_in_game: None, recent: (0..count).map(|_| cx.now()).collect() }
    }

    /// Returns whether a player has won a prize.
    pub fn on_passage(
        &mut self,
        cx: &mut Context,
        passage: Passage,
        grabbed_at: Option<Uptime>,
        is_in_service: bool,
    ) -> bool {
        match passage {
            Passage::Prize { entered } => self.on_prize(cx, is_in_game(entered, grabbed_at), is_in_service),
            Passage::TooSlow { entered, width } => {
                if self.entered_in_game == Some(entered) {
                    report_slow_prize(cx, width);
                }
                false
            }
        }
    }

    fn on_prize(&mut self, cx: &mut Context, is_in_game: bool, is_in_service: bool) -> bool {
        let is_test = cx.books().game.as_ref().map_or(is_in_service, |game| game.start.funding == Funding::Test);
        if is_in_game {
            faults::resolve(cx, Trouble::PrizeTooSlow);
        }
        match (is_test, is_in_game) {
            (true, _) if !cx.has_room() => {}
            (true, _) => self.record(cx, PrizeSource::Test, String::new(), None, None),
            (false, true) => self.record(cx, PrizeSource::Game, String::new(), None, None),
            (false, false) => self.strays += 1,
        }
        is_in_game && !is_test
    }

    pub fn advance(&mut self, cx: &mut Context, grabbed_at: Option<Uptime>) {
        while self.strays > 0 && cx.has_room() {
            self.strays -= 1;
            self.record(cx, PrizeSource::Stray, String::new(), None, None);
            // The alert is written even if it is open already, so that it stays open for another 50 games.
            cx.write(Event::raise(Trouble::StrayPrize, "a prize passed the eye outside a game".to_owned()));
        }
        let entered = cx.inputs().prize_sensor().blocked_since();
        if entered.is_some_and(|entered| is_in_game(entered, grabbed_at)) {
            self.entered_in_game = entered;
        }
        let limit = BLOCKED_AFTER.max(ms(cx.settings().prize.max_ms) + secs(1));
        let is_blocked = entered.is_some_and(|since| cx.clock().reached(since + limit));
        faults::track(cx, Trouble::PrizeEyeBlocked, is_blocked, || {
            format!("the eye has been blocked for {} s", limit.as_secs())
        });
    }

    pub fn record(
        &mut self,
        cx: &mut Context,
        source: PrizeSource,
        author: String,
        command: Option<Booking>,
        policy_state: Option<PolicyState>,
    ) {
        let is_metered = source != PrizeSource::Test && cx.setup().wiring.outputs.contains(Output::MeterPrize);
        let (now, limit) = (cx.now(), cx.settings().prize.max_per_hour);
        self.recent.retain(|&dropped| limit > 0 && now.since(dropped) < HOUR);
        self.recent.extend((limit > 0 && matches!(source, PrizeSource::Game | PrizeSource::Stray)).then_some(now));
        let in_hour = self.recent.len() as u64;
        cx.write(Event::Prize { source, author, command, policy_state, clicks: is_metered.into(), in_hour });
        if in_hour > limit {
            self.recent.clear();
            faults::raise(cx, Trouble::PrizeLimit, &format!("more than {limit} prizes within an hour"));
        }
    }
}

/// A prize belongs to the game under way if it entered the chute after the claw closed.
fn is_in_game(entered: Uptime, grabbed_at: Option<Uptime>) -> bool {
    grabbed_at.is_some_and(|grabbed| entered >= grabbed)
}

/// A prize that is too slow to count leaves the guarantee due, so the operator must hear of it.
fn report_slow_prize(cx: &mut Context, width: Duration) {
    let (width_ms, max_ms) = (width.as_millis(), cx.settings().prize.max_ms);
    let detail =
        format!("something took {width_ms} ms to pass the prize sensor in a game, but prize.max_ms is {max_ms}");
    faults::raise(cx, Trouble::PrizeTooSlow, &detail);
}

/// Raises and clears the alerts that follow from the counts of games and prizes.
pub fn review_alerts(cx: &mut Context) {
    for trouble in payout::resolved_alerts(cx.books()) {
        faults::clear(cx, trouble, "");
    }
    if cx.inputs().is_wired(Input::Prize) {
        for (trouble, detail) in payout::warnings(cx.books()) {
            faults::raise(cx, trouble, &detail);
        }
    }
}
