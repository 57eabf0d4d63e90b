//! `wear` and `serviced`.

use anyhow::Result;
use clawfleet_hub::alerts::wear::{GetWear, MarkServiced, Part};

use super::output::Table;
use super::{Session, words};

#[derive(Debug, clap::Args)]
pub struct Wear {
    /// The cabinet's id
    cabinet: String,
}

pub fn show(Wear { cabinet }: Wear, session: &Session) -> Result<()> {
    session.show(&session.get(&GetWear { cabinet })?, |parts| {
        let mut table = Table::new(&["part", "state", "latest measurement"]);
        for it in parts {
            let latest =
                it.last.map_or_else(|| "the hub has too few".to_owned(), |level| it.part.describe(level).to_string());
            table.row(&[&it.part.name(), &words::word(it.state), &latest]);
        }
        table.print()
    })
}

#[derive(Debug, clap::Args)]
pub struct Serviced {
    /// The cabinet's id
    cabinet: String,
    /// motor_x, motor_y, motor_z or coil
    #[arg(value_parser = words::state::<Part>)]
    part: Part,
}

pub fn serviced(Serviced { cabinet, part }: Serviced, session: &Session) -> Result<()> {
    let done = format!("marked {} of {cabinet} as serviced; the hub learns its usual level again", part.title());
    session.act(&MarkServiced { cabinet, part }, done)
}
