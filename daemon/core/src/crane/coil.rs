//! The claw's coil: its voltage, its longest on-time, and its heat.

use std::time::Duration;

use clawfleet_plugin::grip::Volts;
use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::settings::GripSettings;
use clawfleet_protocol::trouble::Trouble;

use crate::clock::{Clock, ms, secs};
use crate::faults::Halt;

#[derive(Debug)]
pub struct Coil {
    volts: Volts,
    on_since: Option<Uptime>,
    /// The heat, as time at the reference voltage. It rises with the square of the voltage, and falls at a steady rate.
    heat: Duration,
    updated: Uptime,
}

impl Coil {
    pub fn new(heat_ms: u64, now: Uptime) -> Self {
        Self { volts: Volts::ZERO, on_since: None, heat: ms(heat_ms), updated: now }
    }

    pub fn catch_up(&mut self, now: Uptime, grip: &GripSettings) {
        let elapsed = now.since(self.updated).as_nanos();
        let square = |volts: Volts| u128::from(volts.millivolts()).pow(2);
        let gained = elapsed * square(self.volts) / square(GripSettings::HEAT_REFERENCE);
        let lost = elapsed * u128::from(grip.cooling_percent) / 100;
        let heat = (self.heat.as_nanos() + gained).saturating_sub(lost);
        (self.heat, self.updated) = (Duration::from_nanos(u64::try_from(heat).unwrap_or(u64::MAX)), now);
    }

    pub fn drive(&mut self, want: Volts, clock: &Clock, grip: &GripSettings) -> Result<(), Halt> {
        self.volts = want.min(grip.ceiling()).min(grip.supply_volts);
        self.on_since = (self.volts > Volts::ZERO).then(|| self.on_since.unwrap_or(clock.now()));
        if self.on_since.is_some_and(|since| clock.reached(since + ms(grip.max_on_ms))) {
            (self.volts, self.on_since) = (Volts::ZERO, None);
            let seconds = ms(grip.max_on_ms).as_secs_f32();
            return Err(Halt::new(Trouble::CoilTimeout, format!("the coil was on for {seconds} s")));
        }
        Ok(())
    }

    /// Whether the hottest game that the settings allow would fit the budget. The next grip plays no part,
    /// because a pause before strong games alone would tell the player which games are strong.
    pub fn is_cool(&self, clock: &Clock, grip: &GripSettings) -> bool {
        let room = secs(grip.heat_budget_s).saturating_sub(ms(grip.worst_heat_ms()));
        let excess = self.heat.saturating_sub(room);
        if !excess.is_zero() {
            clock.wake_in(excess.saturating_mul(100) / grip.cooling_percent.clamp(1, 100) as u32 + ms(1));
        }
        excess.is_zero()
    }

    pub fn heat_ms(&self) -> u64 {
        self.heat.as_millis() as u64
    }

    pub fn duty(&self, grip: &GripSettings) -> f32 {
        self.volts.millivolts() as f32 / grip.supply_volts.millivolts().max(1) as f32
    }
}
