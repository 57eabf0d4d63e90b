//! `round` and `visit`: where a collector drives, and what they did there.

use anyhow::{Context, Result, anyhow, bail, ensure};
use clawfleet_hub::management::round::{CabinetNeeds, GetRound};
use clawfleet_hub::management::visit::{GetVisit, RecordVisit, VisitLine};
use clawfleet_hub::text::counted;

use super::Session;
use super::output::{Table, note, say};
use super::reports::minor_units;

#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn show(_: Args, session: &Session) -> Result<()> {
    session.show(&session.get(&GetRound {})?, |round| {
        if round.stops.is_empty() {
            note("No site is due: no box is full, no stock is low, and no cabinet has a fault.");
        }
        for stop in &round.stops {
            let heading = [stop.site.as_deref().unwrap_or("(no site)"), &stop.address, &stop.contact];
            say(Vec::from_iter(heading.into_iter().filter(|part| !part.is_empty())).join("; "))?;
            table(stop.cabinets.iter().filter(|it| it.is_due() || it.load > 0)).print()?;
            say("")?;
        }
        let mut load = Table::new(&["prize", ">to load"]);
        round
            .load
            .iter()
            .for_each(|it| load.row(&[&if it.prize.is_empty() { "(no name)" } else { &it.prize }, &it.count]));
        if round.load.is_empty() { Ok(()) } else { load.print() }
    })
}

fn table<'a>(cabinets: impl Iterator<Item = &'a CabinetNeeds>) -> Table {
    let mut table = Table::new(&["cabinet", "name", "prize", ">room", "due"]);
    for it in cabinets {
        let marks = [(it.is_box_full, "cash box full"), (it.is_low, "low stock"), (it.is_owned, "(has an owner)")];
        let marks = marks.into_iter().filter_map(|(holds, mark)| holds.then_some(mark));
        let due = Vec::from_iter(it.faults.iter().map(String::as_str).chain(marks)).join(", ");
        table.row(&[&it.cabinet, &it.name, &it.prize, &it.load, &due]);
    }
    table
}

#[derive(Debug, clap::Args)]
#[command(
    after_help = "The keys are counted, bag, added, inside, cash-meter, prize-meter and note. Money is in major units.

Example:
  clawfleet visit Mall mall-07 counted=182.50 bag=1041 added=30 mall-09 cash-meter=13022 counted=181.50"
)]
pub struct Visit {
    site: String,
    /// Each cabinet's id, and then what was done there. With none, the site's cabinets are listed
    #[arg(value_name = "ID KEY=VALUE")]
    lines: Vec<String>,
    /// Makes the command safe to repeat: a cabinet's line is saved once under one id
    #[arg(long)]
    id: Option<String>,
    /// The meter readings are right although they are unusual, or an owner's cash was collected on purpose
    #[arg(long)]
    confirm: bool,
}

pub fn visit(Visit { site, lines, id, confirm }: Visit, session: &Session) -> Result<()> {
    let sheet = session.get(&GetVisit { site: site.clone() })?;
    if lines.is_empty() {
        return session.show(&sheet, |sheet| table(sheet.stop.cabinets.iter()).print_or("That site has no cabinets."));
    }
    let (mut cabinets, mut keys) = (Vec::new(), Vec::new());
    for word in lines {
        let Some((key, value)) = word.split_once('=') else {
            let known = sheet.stop.cabinets.iter().find(|it| it.cabinet.eq_ignore_ascii_case(&word));
            let currency = known.with_context(|| format!("{site} has no cabinet {word}"))?.currency;
            cabinets.push(VisitLine { cabinet: word, currency, confirm, ..VisitLine::default() });
            keys.clear();
            continue;
        };
        let line = cabinets.last_mut().with_context(|| format!("give a cabinet's id before {word}"))?;
        ensure!(!keys.contains(&key.to_owned()), "{}: {key} is given twice", line.cabinet);
        keys.push(key.to_owned());
        set(line, key, value).with_context(|| format!("{}: {word}", line.cabinet))?;
    }
    let saved = session.change(&RecordVisit { site, id, cabinets })?;
    session
        .show(&saved, |saved| session.say_done(format!("saved the visit, with {}", counted(saved.cabinets, "cabinet"))))
}

fn set(line: &mut VisitLine, key: &str, value: &str) -> Result<()> {
    let whole = || value.parse::<u32>().map_err(|_| anyhow!("write a whole number"));
    match key {
        "counted" => line.counted = Some(minor_units(line.currency, value)?),
        "bag" => line.bag = value.to_owned(),
        "added" => line.added = Some(whole()?),
        "inside" => line.level = Some(whole()?),
        "cash-meter" => line.cash = Some(minor_units(line.currency, value)?),
        "prize-meter" => line.prizes = Some(whole()?.into()),
        "note" => line.note = value.to_owned(),
        _ => bail!("use counted, bag, added, inside, cash-meter, prize-meter or note"),
    }
    Ok(())
}
