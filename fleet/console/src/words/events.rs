//! A ledger's entries, as lines of a timeline.

use clawfleet_language::{Language, Message, message, t};
use clawfleet_protocol::event::{Basis, End, Event, Funding, Interruption, Meter, MoneyClass, PrizeSource, Start};

use super::{Translated, action, causes, grip_result, name, quoted, release, setting};
use crate::form::word;
use crate::format::{games, money_text};
use crate::tone::Tone;

/// What happened, and more about it.
#[derive(Debug)]
pub struct Line {
    pub tone: Tone,
    pub what: String,
    pub details: Vec<String>,
}

fn by(to: Language, author: &str) -> String {
    // A cabinet marks the authors of the fleet's settings.
    let name = super::author(to, author.strip_prefix("fleet: ").unwrap_or(author));
    if name.is_empty() { String::new() } else { t!(to, "entry-by-name", name) }
}

pub fn event(to: Language, event: &Event) -> Line {
    use Tone::*;
    let say = |message: Message| message.text(to);
    let (tone, what, mut details) = match event {
        Event::Money { input: source, amount, currency, class, purchase, payment, .. } => {
            let money = money_text(*amount, *currency);
            let what = match class {
                MoneyClass::Test => t!(to, "entry-money-as-test", money),
                _ => t!(to, "entry-money-paid", money),
            };
            let source = if payment.is_some() {
                say(message!("entry-by-phone"))
            } else {
                name(to, "input", &source.to_string())
            };
            let bought = games(to, purchase.bought.saturating_add(purchase.bonus));
            let bought = (purchase.bought > 0).then(|| t!(to, "entry-buys-bought", bought));
            (if *class == MoneyClass::Test { Plain } else { Busy }, what, vec![source, bought.unwrap_or_default()])
        }
        Event::Rejected { input: source, count, width_us } => {
            let what = t!(to, "entry-pulse-rejected");
            let times = if *count > 1 { format!("× {count}") } else { String::new() };
            (
                Warning,
                what,
                vec![name(to, "input", &source.to_string()), format!("{} ms", *width_us as f64 / 1000.0), times],
            )
        }
        Event::Start(start) => started(to, start),
        Event::End(end) => ended(to, end),
        Event::Drop => (Plain, say(message!("entry-claw-dropped")), vec![]),
        Event::Prize { source, author, command, .. } => {
            let (tone, what) = match source {
                PrizeSource::Game => (Good, message!("entry-prize-seen")),
                PrizeSource::Stray => (Warning, message!("entry-prize-outside-game")),
                PrizeSource::Booked => (Good, message!("entry-prize-booked-by-hand")),
                PrizeSource::Test => (Plain, message!("entry-prize-in-test")),
            };
            let reason = command.as_ref().map(|command| command.reason.clone());
            (tone, say(what), [by(to, author)].into_iter().chain(reason).collect())
        }
        Event::Exchange(purchase) => {
            (Plain, say(message!("entry-part-credit-became-games")), vec![games(to, purchase.bought)])
        }
        Event::Credit { plays, author, reason, .. } => {
            let games = games(to, *plays);
            (Busy, t!(to, "entry-games-given", games), vec![by(to, author), reason.clone()])
        }
        Event::Command { action: done, author, reason, .. } => {
            (Plain, action(to, done), vec![by(to, author), reason.clone()])
        }
        Event::Cancelled { id, author } => {
            (Plain, say(message!("entry-command-cancelled-before-acted")), vec![id.clone(), by(to, author)])
        }
        Event::Settings(change) => {
            let label = |key: &String| match key.as_str() {
                "plugin" => t!(to, "entry-the-policys-file"),
                "mode" => t!(to, "cabinet-mode"),
                _ => setting(to, key).name,
            };
            let names = change.changed.iter().map(label);
            let names = to.list(names);
            (Plain, say(message!("entry-settings-applied")), vec![names, by(to, &change.author)])
        }
        Event::Fault { name, detail } | Event::Alert { name, detail } => {
            (name.words().0, name.word(to), vec![causes(to, *name), quoted(to, detail)])
        }
        Event::Cleared { name, author } => {
            let name = name.word(to);
            (Good, t!(to, "entry-cleared-name", name), vec![by(to, author)])
        }
        Event::Tilt { lockout: true } => (Bad, say(message!("entry-shaken-and-locked")), vec![]),
        Event::Tilt { lockout: false } => (Warning, say(message!("entry-tilt-warning")), vec![]),
        Event::GuaranteeReset { author, reason, .. } => {
            (Warning, say(message!("entry-guarantee-reset")), vec![by(to, author), reason.clone()])
        }
        Event::WriteOff { author, games: count, reason, .. } => (
            Warning,
            say(message!("entry-credit-written-off")),
            vec![games(to, *count), by(to, author), reason.clone()],
        ),
        Event::Restore { author, .. } => {
            (Plain, say(message!("entry-totals-restored-from-last")), vec![by(to, author)])
        }
        Event::Collection { author, currency, totals } => {
            (Plain, say(message!("entry-cash-box-emptied")), vec![money_text(totals.cash, *currency), by(to, author)])
        }
        Event::Games { count, derived } => {
            let how = if *derived { message!("entry-derived-from-money") } else { message!("entry-played-by-board") };
            (Plain, games(to, *count), vec![say(how)])
        }
        Event::PulsesBegin { games: count } => (Plain, say(message!("entry-pulses-begin")), vec![games(to, *count)]),
        Event::PulsesEnd { sent, in_doubt } => {
            let doubt = (*in_doubt > 0).then(|| t!(to, "entry-games-in-doubt", games = games(to, *in_doubt)));
            let what = t!(to, "entry-games-pulsed", games = games(to, *sent));
            (if doubt.is_some() { Warning } else { Good }, what, Vec::from_iter(doubt))
        }
        Event::Unobserved => (Plain, say(message!("entry-not-observed")), vec![]),
        Event::Observing => (Plain, say(message!("entry-still-observing")), vec![]),
        Event::Meter { meter: Meter::Coin } => (Plain, say(message!("entry-coin-meter-clicked")), vec![]),
        Event::Meter { meter: Meter::Prize } => (Plain, say(message!("entry-prize-meter-clicked")), vec![]),
        Event::Door { open: true } => (Warning, say(message!("entry-door-opened")), vec![]),
        Event::Door { open: false } => (Plain, say(message!("entry-door-shut")), vec![]),
        Event::Pin { wrong_in_a_row: 0 } => (Plain, say(message!("entry-right-pin-after-wrong")), vec![]),
        Event::Pin { wrong_in_a_row } => {
            (Warning, say(message!("entry-wrong-pin")), vec![format!("× {wrong_in_a_row}")])
        }
        Event::Service { on: true } => (Plain, say(message!("entry-service-mode-began")), vec![]),
        Event::Service { on: false } => (Plain, say(message!("entry-service-mode-ended")), vec![]),
        Event::Boot { software, release: id, .. } => {
            let running = id.as_ref().map(|id| release(to, &id.label));
            (Plain, say(message!("entry-started")), vec![software.clone(), running.unwrap_or_default()])
        }
        Event::Update(update) => {
            let (release, hash) = (release(to, &update.release.label), format!("{:.12}", update.release.hash));
            match update.failure {
                None => (Good, t!(to, "entry-installed", release), vec![hash]),
                Some(failure) => (
                    Bad,
                    t!(to, "entry-gave-up", release),
                    vec![name(to, "update-failure", &word(failure)), quoted(to, &update.detail), hash],
                ),
            }
        }
        Event::Broker { url, problem: None, .. } => (Good, say(message!("entry-broker-kept")), vec![url.clone()]),
        Event::Broker { url, problem: Some(problem), .. } => {
            (Warning, say(message!("entry-broker-undone")), vec![url.clone(), quoted(to, problem)])
        }
        Event::RemoteMovement { allowed: true } => (Warning, say(message!("entry-movements-allowed")), vec![]),
        Event::RemoteMovement { allowed: false } => (Plain, say(message!("entry-movements-ended")), vec![]),
        Event::GripTest(result) => (Plain, say(message!("movement-grip-test")), vec![grip_result(to, *result)]),
        Event::Stop => (Plain, say(message!("entry-shut-down")), vec![]),
        Event::Keys { .. } => (Plain, say(message!("entry-trusted-keys-changed")), vec![]),
        Event::Epoch { reason, .. } => (Plain, say(message!("entry-ledger-began")), vec![quoted(to, reason)]),
        Event::Gap { reason, .. } => (Bad, say(message!("entry-ledger-entries-lost")), vec![quoted(to, reason)]),
        Event::Repair { detail } => (Warning, say(message!("entry-ledger-repaired")), vec![quoted(to, detail)]),
    };
    details.retain(|detail| !detail.is_empty());
    Line { tone, what, details }
}

fn started(to: Language, start: &Start) -> (Tone, String, Vec<String>) {
    let what =
        if start.strong { message!("entry-game-with-strong-grip") } else { message!("entry-game-with-weak-grip") };
    let [grab, lift, carry] = start.grip.stages().map(|volts| volts.to_string());
    let grip = t!(to, "entry-closes-at-grab-lifts", grab, lift, carry);
    let funding = match start.funding {
        Funding::Paid => message!("entry-paid"),
        Funding::Bonus => message!("entry-bonus"),
        Funding::Remote => message!("entry-given"),
        Funding::Guarantee => message!("entry-free-under-guarantee"),
        Funding::FreePlay => message!("entry-free-play"),
        Funding::Test => message!("entry-test"),
    };
    let basis = match start.basis {
        Basis::Policy => {
            let name = start.policy.as_ref().map(|policy| name(to, "policy", &policy.name)).unwrap_or_default();
            t!(to, "entry-policy-name", name)
        }
        Basis::Guarantee => t!(to, "entry-grip-guarantee"),
        Basis::Fallback => t!(to, "entry-fallback-grip"),
        Basis::Fixed => t!(to, "entry-grip-fixed-by-local"),
        Basis::Test | Basis::Unknown => String::new(),
    };
    (Tone::Plain, what.text(to), vec![funding.text(to), grip, basis])
}

fn ended(to: Language, end: &End) -> (Tone, String, Vec<String>) {
    let (tone, what) = match (end.voided, end.prizes) {
        (true, _) => (Tone::Warning, message!("entry-game-voided-credit-returned")),
        (false, 0) => (Tone::Plain, message!("entry-game-ended-with-no")),
        (false, _) => (Tone::Good, message!("entry-game-won")),
    };
    let cause = end.interrupted.map(|cause| match cause {
        Interruption::Fault => message!("entry-cut-short-by-fault"),
        Interruption::Power => message!("entry-cut-short-by-loss"),
        Interruption::Stop => message!("entry-cut-short-by-shutdown"),
        Interruption::Unknown => message!("entry-cut-short"),
    });
    let free = (!end.voided && !end.charged).then_some(message!("entry-not-charged"));
    let blind = end.blind.then_some(message!("entry-prize-sensor-could-not"));
    (tone, what.text(to), [cause, free, blind].into_iter().flatten().map(|message| message.text(to)).collect())
}
