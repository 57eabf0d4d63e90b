//! Events in words, for logs, replays and live views.

use std::fmt;

use crate::commissioning::{GripResult, Movement};
use crate::event::{
    Basis, End, Event, Funding, InForce, Interruption, Meter, MoneyClass, PrizeSource, Purchase, SettingsChange, Start,
};
use crate::message::Action;
use crate::mode::Mode;

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Epoch { reason, .. } => write!(f, "a new epoch of the ledger: {reason}"),
            Self::Gap { reason, .. } => write!(f, "a gap in the ledger: {reason}"),
            Self::Repair { detail } => write!(f, "the ledger was repaired: {detail}"),
            Self::Boot { software, release: Some(release), .. } => {
                write!(f, "version {software} started, as release {release}")
            }
            Self::Update(update) => update.fmt(f),
            Self::Broker { url, problem: None, .. } => write!(f, "the broker is now {url}"),
            Self::Broker { url, problem: Some(problem), .. } => write!(f, "the broker {url} is given up: {problem}"),
            Self::RemoteMovement { allowed: true } => {
                f.write_str("somebody at the cabinet allows the office to move it")
            }
            Self::RemoteMovement { allowed: false } => f.write_str("the office may no longer move the cabinet"),
            Self::GripTest(GripResult { held_volts, dropped_volts }) => {
                f.write_str("a grip test ends")?;
                held_volts.map_or(Ok(()), |volts| write!(f, "; {volts} held the prize"))?;
                dropped_volts.map_or(Ok(()), |volts| write!(f, "; {volts} dropped it"))
            }
            Self::Boot { software, .. } => write!(f, "version {software} started"),
            Self::Stop => f.write_str("stopped"),
            Self::Settings(change) => change.fmt(f),
            Self::Keys { keys } => write!(f, "the config file's trusted keys take over: {} of them", keys.len()),
            Self::Money { amount, currency, purchase, payment: Some(_), .. } => {
                write!(f, "{} by phone{purchase}", currency.format(*amount))
            }
            Self::Money { input, amount, currency, class, purchase, .. } => {
                let test = if *class == MoneyClass::Test { ", as a test" } else { "" };
                write!(f, "{} on {input}{test}{purchase}", currency.format(*amount))
            }
            Self::Exchange(purchase) => write!(f, "part credit at the new price{purchase}"),
            Self::Rejected { input, count: 1, width_us } => {
                write!(f, "a pulse of {} ms on {input} was not money", *width_us as f64 / 1000.0)
            }
            Self::Rejected { input, count, .. } => write!(f, "{count} pulses on {input} were not money"),
            Self::Credit { plays, author, .. } => write!(f, "{} given by {author}", games(*plays)),
            Self::Command { action, author, reason, .. } if reason.is_empty() => write!(f, "{author} says to {action}"),
            Self::Command { action, author, reason, .. } => write!(f, "{author} says to {action}: {reason}"),
            Self::Cancelled { id, author } => write!(f, "the command {id} is cancelled by {author}, and never acted"),
            Self::Start(start) => start.fmt(f),
            Self::Drop => f.write_str("the claw drops"),
            Self::Prize { source, author, .. } => match source {
                PrizeSource::Game => f.write_str("a prize is won"),
                PrizeSource::Stray => f.write_str("a prize outside a game"),
                PrizeSource::Booked => write!(f, "a prize is booked by {author}"),
                PrizeSource::Test => f.write_str("a prize in a test"),
            },
            Self::Tilt { lockout } => f.write_str(if *lockout { "tilt" } else { "tilt warning" }),
            Self::End(end) => end.fmt(f),
            Self::GuaranteeReset { author, reason, .. } => write!(f, "the guarantee is reset by {author}: {reason}"),
            Self::WriteOff { author, reason, .. } => write!(f, "the credit is written off by {author}: {reason}"),
            Self::Restore { author, .. } => {
                write!(f, "totals, credit, guarantee and policy state are restored by {author}")
            }
            Self::Collection { author, currency, totals } => {
                write!(f, "{} collected by {author}", currency.format(totals.cash))
            }
            Self::Games { count, derived: true } => write!(f, "{}, derived from the money", games(*count)),
            Self::Games { count, .. } => write!(f, "{} played by the original board", games(*count)),
            Self::PulsesBegin { games: count } => write!(f, "the pulses for {} begin", games(*count)),
            Self::PulsesEnd { sent, in_doubt: 0 } => write!(f, "{} pulsed into the board", games(*sent)),
            Self::PulsesEnd { sent, in_doubt } => {
                write!(f, "{} pulsed into the board, and {} in doubt", games(*sent), games(*in_doubt))
            }
            Self::Unobserved => f.write_str("the time before this start was not observed"),
            Self::Observing => f.write_str("still observing"),
            Self::Meter { meter: Meter::Coin } => f.write_str("the coin meter clicks"),
            Self::Meter { meter: Meter::Prize } => f.write_str("the prize meter clicks"),
            Self::Door { open } => f.write_str(if *open { "the door opens" } else { "the door shuts" }),
            Self::Service { on } => f.write_str(if *on { "service mode begins" } else { "service mode ends" }),
            Self::Pin { wrong_in_a_row: 0 } => f.write_str("a right PIN is given after wrong ones"),
            Self::Pin { wrong_in_a_row } => write!(f, "a wrong PIN is given ({wrong_in_a_row} in a row)"),
            Self::Fault { name, detail } | Self::Alert { name, detail } => f.write_str(&name.explain(detail)),
            Self::Cleared { name, author } if author.is_empty() => write!(f, "{name} has cleared"),
            Self::Cleared { name, author } => write!(f, "{name} is cleared by {author}"),
        }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Credit { plays } => write!(f, "give {}", games(*plays)),
            Self::Pay { amount, currency } => write!(f, "take {} by phone", currency.format(*amount)),
            Self::Cancel => f.write_str("cancel a command"),
            Self::OutOfService => f.write_str("go out of service"),
            Self::InService => f.write_str("go back in service"),
            Self::Clear { name: Some(name) } => write!(f, "clear {name}"),
            Self::Clear { name: None } => f.write_str("clear faults and alerts"),
            Self::SelfTest => f.write_str("run the self-test"),
            Self::Identify { seconds } => write!(f, "blink for {seconds} s"),
            Self::Restart => f.write_str("restart"),
            Self::Flight => f.write_str("send the flight record"),
            Self::BookPrize => f.write_str("book a prize"),
            Self::ResetGuarantee => f.write_str("reset the guarantee"),
            Self::Restore { .. } => f.write_str("take over from the last SD card"),
            Self::Install { offer: Some(offer) } => write!(f, "install release {}", offer.release.id()),
            Self::Install { offer: None } => f.write_str("go back to the package's program"),
            Self::Logs { .. } => f.write_str("send the log"),
            Self::Staff { .. } => f.write_str("take the office's staff PINs"),
            Self::Broker { url } => write!(f, "try the broker {url}"),
            Self::Calibrate { .. } => f.write_str("change the calibration"),
            Self::Watch { seconds } => write!(f, "report the inputs for {seconds} s"),
            Self::Move { movement: Movement::Jog { output, .. }, .. } => write!(f, "jog {output}"),
            Self::Move { movement: Movement::TestGame(_), .. } => f.write_str("start a test game"),
            Self::Move { movement: Movement::Home, .. } => f.write_str("send the crane home"),
            Self::Move { movement: Movement::GripTest, .. } => f.write_str("start a grip test"),
            Self::Trust { keys } if keys.len() == 1 => f.write_str("trust 1 key"),
            Self::Trust { keys } => write!(f, "trust {} keys", keys.len()),
        }
    }
}

impl fmt::Display for SettingsChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let InForce { layers, settings, policy, mode, .. } = &self.in_force;
        let tell = |key: &String| match (key.as_str(), policy, settings.get(key)) {
            ("plugin", Some(policy), _) => format!("plugin {} ({:.12})", policy.id, policy.id.hash),
            ("mode", ..) => format!("{} mode", if *mode == Mode::Monitor { "monitor" } else { "controller" }),
            ("payout", ..) => format!("payout = {}", settings.payout),
            (_, _, Some(value)) => format!("{key} = {value}"),
            (_, _, None) => format!("no {key}"),
        };
        let changes = self.changed.iter().map(tell).collect::<Vec<_>>().join(", ");
        let changes = if changes.is_empty() { "no value changes" } else { &changes };
        write!(f, "settings by {}, at fleet version {}: {changes}", self.author, layers.version)
    }
}

impl fmt::Display for Purchase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.bought, self.bonus) {
            (0, 0) => Ok(()),
            (bought, 0) => write!(f, " buys {}", games(bought)),
            (bought, bonus) => write!(f, " buys {} and {bonus} more as a bonus", games(bought)),
        }
    }
}

impl fmt::Display for Start {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let funding = match self.funding {
            Funding::Paid => "paid",
            Funding::Bonus => "bonus",
            Funding::Remote => "given",
            Funding::Guarantee | Funding::FreePlay => "free",
            Funding::Test => "test",
        };
        let basis = match self.basis {
            Basis::Policy => self.policy.as_ref().map_or("the policy", |policy| &policy.name),
            Basis::Guarantee => "the guarantee",
            Basis::Fallback => "fallback",
            Basis::Fixed => "rule",
            Basis::Test => "choice",
            Basis::Unknown => "a rule of a newer version",
        };
        let strength = if self.strong { "strong" } else { "weak" };
        write!(f, "a {funding} game starts, {strength} ({}) by {basis}", self.grip)
    }
}

impl fmt::Display for End {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match (self.voided, self.prizes, self.charged) {
            (true, ..) => "the game is voided",
            (false, 0, true) => "the game ends with no prize",
            (false, 0, false) => "the game ends with no prize counted, not charged",
            (false, _, true) => "the game ends with a prize",
            (false, _, false) => "the game ends with a prize, not charged",
        })?;
        f.write_str(match self.interrupted {
            None => "",
            Some(Interruption::Fault) => ", cut short by a fault",
            Some(Interruption::Power) => ", cut short by a loss of power",
            Some(Interruption::Stop) => ", cut short by a shutdown",
            Some(Interruption::Unknown) => ", cut short",
        })
    }
}

fn games(count: u64) -> String {
    format!("{count} {}", if count == 1 { "game" } else { "games" })
}
