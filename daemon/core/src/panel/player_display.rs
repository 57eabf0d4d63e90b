//! The text on the player's display.

use clawfleet_protocol::status::State;

use crate::clock::secs;
use crate::context::Context;
use crate::overview::Overview;

/// Four digits: credits on the left, and on the right the seconds to aim or the games to the guarantee.
pub fn text(cx: &Context, overview: &Overview) -> String {
    if overview.shows_tilt(cx) {
        return "tILt".to_owned();
    }
    if overview.door_blocks_homing || overview.is_paused {
        return "door".to_owned();
    }
    let (standing, settings) = (&cx.durable_books().standing, cx.settings());
    let credits = standing.credit.games().min(99);
    if let Some(since) = overview.aiming_since {
        let elapsed = cx.now().since(since).as_secs();
        cx.clock().reached(since + secs(elapsed + 1));
        return format!("{credits:02}.{:02}", settings.game.seconds.saturating_sub(elapsed).min(99));
    }
    match (overview.state(cx), standing.guarantee.remaining()) {
        (State::Fault, _) => fault_code(cx).unwrap_or_default(),
        (State::Homing | State::Stopped, _) => "----".to_owned(),
        (State::Service, _) if overview.is_remote_allowed => "LInk".to_owned(),
        (State::Service, _) => "SErv".to_owned(),
        (State::Cooling, _) => "COOL".to_owned(),
        (State::Idle, _) if standing.guarantee.is_due() || settings.pricing.free_play => "FrEE".to_owned(),
        (State::Idle, Some(money)) => {
            format!("{credits:02}.{:02}", money.0.div_ceil(settings.pricing.price.0.max(1)).min(99))
        }
        _ => format!("{credits:02}  "),
    }
}

/// The first open fault, as `E 12`.
pub fn fault_code(cx: &Context) -> Option<String> {
    Some(format!("E {:02}", cx.open_faults().next()?.number()))
}
