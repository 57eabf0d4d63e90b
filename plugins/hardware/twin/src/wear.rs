//! Slow wear: a motor that drags loses speed, and a coil that weakens loses force.

use crate::claw::Drive;
use crate::spec::WearSpec;

/// What is left of the drive after this many games.
pub fn worn(drive: Drive, wear: WearSpec, games: u64) -> Drive {
    let worn_games = games.saturating_sub(wear.after_games.into()) as f32;
    let left = |percent_in_100_games: f32| (1.0 - percent_in_100_games * worn_games / 10_000.0).max(0.0);
    let rates = [wear.motor_x, wear.motor_y, wear.motor_z];
    Drive {
        motors: [0, 1, 2].map(|axis| drive.motors[axis] * left(rates[axis])),
        // The force goes with the square of the voltage. The fingers still close, so that the games are still counted.
        volts: drive.volts * left(wear.coil).max(0.001).sqrt(),
    }
}
