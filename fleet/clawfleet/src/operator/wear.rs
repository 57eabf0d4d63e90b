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
            let latest = it
                .last
                .map_or_else(|| "The hub needs more games.".to_owned(), |level| it.part.describe(level).to_string());
            table.row(&[&it.part.name(), &words::word(it.state), &latest]);
        }
        table.print_or("Wear is measured only in a cabinet that Clawfleet controls.")
    })
}

#[derive(Debug, clap::Args)]
pub struct Serviced {
    /// The cabinet's id
    cabinet: String,
    /// motor_x, motor_y, motor_z or coil
    #[arg(value_parser = part)]
    part: Part,
}

fn part(text: &str) -> Result<Part, &'static str> {
    words::state(text).map_err(|_| "use motor_x, motor_y, motor_z (the hoist) or coil")
}

pub fn serviced(Serviced { cabinet, part }: Serviced, session: &Session) -> Result<()> {
    let done = format!(
        "marked {} of {cabinet} as serviced, and deleted its history; the hub learns its usual level again",
        part.title()
    );
    session.act(&MarkServiced { cabinet, part }, done)
}
