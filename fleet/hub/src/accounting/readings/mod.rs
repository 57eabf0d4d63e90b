//! The mechanical meters of cabinets with no Pi. The difference between two readings is takings and prizes.
//!
//! - `reading`: one reading, and lists of them. `record`: entering, correcting and withdrawing one.
//! - `difference`: what a meter counted between two readings. `booking`: keeping the reports in line with that.

mod booking;
mod difference;
mod reading;
mod record;

pub use reading::{GetReading, ListReadings, Meters, Reading};
pub(crate) use record::usual_currency;
pub use record::{CorrectReading, GetMeterCurrency, RecordReading, WithdrawReading};
