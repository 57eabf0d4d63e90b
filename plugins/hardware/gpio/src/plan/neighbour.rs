//! What two cabinets on one Pi cannot share.

use super::{Board, Lead, Plan, Port};
use crate::{pca9685, pi};

impl Board<'_> {
    /// Chips are compared as they were found. Where one is missing, the names in the two configs decide.
    fn is_same_chip(&self, other: &Board<'_>) -> bool {
        let found = |board: &Board<'_>| board.gpio.or(board.pwm).map(|chip| (chip.is_expander, chip.device.clone()));
        let name = |board: &Board<'_>| board.names.gpio.clone().or(board.names.pwm.clone());
        match (found(self), found(other)) {
            _ if self.pi.is_some() || other.pi.is_some() => self.pi.is_some() && other.pi.is_some(),
            (Some((true, ours)), Some((_, theirs))) => ours == theirs,
            (Some(_), Some(_)) => {
                self.gpio.or(self.pwm).map(|it| &it.path) == other.gpio.or(other.pwm).map(|it| &it.path)
            }
            _ => name(self) == name(other),
        }
    }

    /// The period that all of this chip's channels must share, if they must.
    fn shared_period_ns(&self) -> Option<u32> {
        let may_be_pca9685 = self.pwm.map_or(self.names.pwm.is_some() && self.pi.is_none(), |chip| chip.is_pca9685());
        may_be_pca9685.then(|| pca9685::nearest_period_ns(1_000_000_000 / self.names.hz().max(1)))
    }

    /// The Pi's own PWM channel behind a wire, if it uses one.
    fn pi_channel(&self, lead: &Lead<'_>) -> Option<u32> {
        let pins = self.pi.filter(|_| self.uses_pwm(lead))?.pwm_pins();
        pins.iter().find(|(pin, _)| *pin == lead.pin.number).map(|(_, channel)| *channel)
    }
}

impl Plan<'_> {
    /// One sentence for each clash with the wiring of `name`, which is another cabinet on this machine.
    pub fn conflicts_with(&self, other: &Plan<'_>, name: &str) -> Vec<String> {
        let mut conflicts = Vec::new();
        for (lead, board) in self.wires() {
            for (theirs, their_board) in other.wires().filter(|(_, theirs)| board.is_same_chip(theirs)) {
                let channel = board.pi_channel(lead);
                let is_same_channel = (channel.is_some() && channel == their_board.pi_channel(theirs))
                    || (matches!(lead.port, Some(Port::Pwm { .. })) && lead.port == theirs.port);
                if lead.pin.number == theirs.pin.number {
                    conflicts.push(format!("{lead}: this pin is already used by {name}, as hardware.{}", theirs.key));
                } else if is_same_channel {
                    conflicts.push(format!("{lead}: this pin shares one PWM channel with {theirs} of {name}"));
                }
            }
        }
        for (alias, board) in &self.boards {
            let is_at_odds = |theirs: &&Board<'_>| {
                let periods = board.shared_period_ns().zip(theirs.shared_period_ns());
                board.is_same_chip(theirs) && periods.is_some_and(|(ours, theirs)| ours != theirs)
            };
            conflicts.extend(other.boards.values().find(is_at_odds).map(|theirs| {
                let (ours, theirs) = (board.names.hz(), theirs.names.hz());
                format!(
                    "hardware.chips.{alias}: hz is {ours}, but {name} runs this chip at {theirs} Hz, and its PWM \
                     channels share one frequency"
                )
            }));
        }
        if let Some(lead) = self.wire_on_bus_pins().filter(|_| other.uses_header_bus()) {
            conflicts.push(format!("{lead}: this pin is already used by {name}, as its I2C bus"));
        }
        if let Some(theirs) = other.wire_on_bus_pins().filter(|_| self.uses_header_bus()) {
            conflicts.push(format!("hardware.chips: a pin of the I2C bus is already used by {name}, as {theirs}"));
        }
        conflicts
    }

    fn wires(&self) -> impl Iterator<Item = (&Lead<'_>, &Board<'_>)> {
        self.leads.iter().filter_map(|lead| Some((lead, self.boards.get(lead.pin.chip.as_str())?)))
    }

    fn uses_header_bus(&self) -> bool {
        self.boards.values().any(Board::is_on_header_bus)
    }

    fn wire_on_bus_pins(&self) -> Option<&Lead<'_>> {
        let is_on_bus = |(lead, board): &(&Lead, &Board)| board.pi.is_some() && pi::I2C_PINS.contains(&lead.pin.number);
        self.wires().find(is_on_bus).map(|(lead, _)| lead)
    }
}
