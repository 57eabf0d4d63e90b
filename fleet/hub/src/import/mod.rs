//! Cabinets and sites from a spreadsheet. All of a file is taken or none; a blank cell changes nothing.
//!
//! - `grid`: from bytes to cells, however they were saved. `column`: headings. `number`: amounts as they are typed.
//! - `sheet`: from cells to cabinets and sites. `fault`: what can be wrong with a file.

mod column;
mod fault;
mod grid;
mod number;
mod sheet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use clawfleet_protocol::money::{Amount, Currency};
pub use column::Column;
pub use fault::{Cause, Fault};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sheet::Line;
pub use sheet::{Sheet, read};

use crate::cabinets::{self, Cabinet, EditCabinet};
use crate::db::Tx;
use crate::opening::GetSite;
use crate::reports::SetCommission;
use crate::settings::ListCurrencies;
use crate::sites::{AddSite, EditSite};
use crate::stock::{EditStock, GetStock};
use crate::target::Target;
use crate::{Actor, Error, ErrorKind, Hub, Operation, Result, Role, Route, params};

pub const MAX_FILE_BYTES: usize = 4 << 20;
pub const MAX_ROWS: usize = 20_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Added,
    Changed,
    Same,
}

/// A cabinet as the file leaves it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ImportedCabinet {
    pub id: String,
    pub outcome: Outcome,
    pub name: String,
    pub site: Option<String>,
    pub tags: Vec<String>,
    pub prize: String,
    /// As `2.50 USD`, if the file gives it.
    pub prize_cost: Option<String>,
    /// Its new site has other settings, which it is sent.
    pub gets_settings: bool,
    /// No game can be won with those settings.
    #[serde(default)]
    pub unwinnable: bool,
}

/// A site as the file leaves it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ImportedSite {
    pub name: String,
    pub outcome: Outcome,
    pub time_zone: String,
    /// Its commission, in hundredths of a percent.
    pub basis_points: Option<u32>,
    /// As `500.00 USD`.
    pub rent: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Imported {
    /// What the file was read as.
    pub encoding: String,
    /// The file does not say its encoding, so check its names.
    pub is_guessed: bool,
    /// Headings that mean nothing to the hub.
    pub ignored: Vec<String>,
    pub sites: Vec<ImportedSite>,
    pub cabinets: Vec<ImportedCabinet>,
}

/// Adds and changes cabinets and sites from a CSV file. Its columns are `id`, `name`, `site`, `tags`, `prize`,
/// `prize cost`, `currency`, and for the site `time zone`, `commission` and `rent`. Nothing is ever removed.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Import {
    /// Up to 4 MiB and 20,000 rows, in base64.
    pub file: String,
    /// Such as `gbk`, `big5` or `windows-1252`, for a file that is not Unicode. It is detected unless given.
    pub encoding: Option<String>,
}

impl Import {
    pub fn new(file: &[u8], encoding: Option<String>) -> Self {
        Self { file: BASE64_STANDARD.encode(file), encoding }
    }

    pub fn bytes(&self) -> Result<Vec<u8>> {
        BASE64_STANDARD.decode(&self.file).map_err(|_| Error::invalid("file", "the file is not in base64"))
    }
}

impl Operation for Import {
    type Output = Imported;
    const ROUTE: Route = Route::post("/import", Role::Manager);
    const UNAUDITED: &[&str] = &["file"];
    const MAX_BYTES: usize = MAX_FILE_BYTES / 3 * 4 + 4096;

    fn run(self, tx: &mut Tx, by: &Actor, hub: &Hub) -> Result<Imported> {
        by.require_whole_fleet("importing")?;
        let sheet = read(&self.bytes()?, self.encoding.as_deref()).map_err(|faults| fault::refusal(&faults))?;
        let in_row = |line: &Line, error: Error| match error.kind {
            ErrorKind::Unavailable => error,
            _ => Error::invalid("file", format!("row {}: {error}", line.row)),
        };
        let known: std::collections::HashSet<String> =
            tx.all("SELECT id FROM cabinets", params![])?.into_iter().collect();
        let new = sheet.cabinets.iter().filter_map(|line| line.get(Column::Id)).filter(|id| !known.contains(*id));
        let new: Vec<String> = new.map(str::to_owned).collect();
        if let Some((old, _, present)) = cabinets::rename::former_ids(tx, new.clone())?.pop() {
            return Err(Error::invalid(
                "file",
                format!("{old} was renamed to {present}; write the new id in the file"),
            ));
        }
        cabinets::admit(tx, new)?;

        let mut importer = Importer { tx, by, hub };
        let (mut sites, mut cabinets) = (Vec::new(), Vec::new());
        for line in &sheet.sites {
            sites.push(importer.site(line).map_err(|error| in_row(line, error))?);
        }
        for line in &sheet.cabinets {
            let is_new = line.get(Column::Id).is_some_and(|id| !known.contains(id));
            cabinets.push(importer.cabinet(line, is_new).map_err(|error| in_row(line, error))?);
        }
        // Last, since a site's currency may be that of the cabinets that have just been put there.
        for (line, site) in sheet.sites.iter().zip(&mut sites) {
            importer.terms(line, site).map_err(|error| in_row(line, error))?;
        }
        let Sheet { encoding, is_guessed, ignored, .. } = sheet;
        Ok(Imported { encoding: encoding.to_owned(), is_guessed, ignored, sites, cabinets })
    }
}

/// Each change is an operation of its own, with its line in the audit log.
struct Importer<'a, 'tx> {
    tx: &'a mut Tx<'tx>,
    by: &'a Actor,
    hub: &'a Hub,
}

impl Importer<'_, '_> {
    fn run<O: Operation>(&mut self, operation: O) -> Result<O::Output> {
        self.hub.run_in(self.tx, self.by, operation)
    }

    fn site(&mut self, line: &Line) -> Result<ImportedSite> {
        let (name, zone) = (line.text(Column::Site), line.get(Column::TimeZone).map(str::to_owned));
        let old: Option<String> = self.tx.optional("SELECT time_zone FROM sites WHERE name = $1", params![name])?;
        let (outcome, time_zone) = match (old, zone) {
            (None, time_zone) => (Outcome::Added, self.run(AddSite { name: name.clone(), time_zone })?.time_zone),
            (Some(old), Some(new)) if old != new => {
                self.run(EditSite { site: name.clone(), name: None, time_zone: Some(new.clone()) })?;
                (Outcome::Changed, new)
            }
            (Some(old), _) => (Outcome::Same, old),
        };
        Ok(ImportedSite { name, outcome, time_zone, basis_points: None, rent: None })
    }

    fn terms(&mut self, line: &Line, site: &mut ImportedSite) -> Result<()> {
        let old = self.run(GetSite { site: site.name.clone() })?.commissions.into_iter().next();
        let old = old.map(|terms| (terms.basis_points, terms.rent, terms.currency));
        let (mut basis_points, mut rent, mut currency) = old.unwrap_or_default();
        basis_points = line.get(Column::Commission).and_then(crate::reports::basis_points).unwrap_or(basis_points);
        if line.get(Column::Rent).is_some() {
            let taken = self.run(ListCurrencies { target: Target::Site(site.name.clone()) })?;
            let only = taken.first().filter(|_| taken.len() == 1).and_then(|code| code.parse().ok());
            let money = money(line, Column::Rent, currency.or(only))?;
            (rent, currency) = money.map_or((rent, currency), |(amount, currency)| (amount.0, Some(currency)));
        }
        let is_given = line.get(Column::Commission).or(line.get(Column::Rent)).is_some();
        if is_given && old != Some((basis_points, rent, currency)) {
            self.run(SetCommission { site: site.name.clone(), basis_points, rent, currency, since: None })?;
            site.outcome = site.outcome.min(Outcome::Changed);
        }
        site.basis_points = (is_given || old.is_some()).then_some(basis_points);
        site.rent = currency.filter(|_| rent > 0).map(|currency| currency.format(Amount(rent)));
        Ok(())
    }

    fn cabinet(&mut self, line: &Line, is_new: bool) -> Result<ImportedCabinet> {
        let id = line.text(Column::Id);
        let full = || Error::conflict(format!("the fleet has {} cabinets, which is the most", cabinets::MAX_CABINETS));
        let (_, old) = Cabinet::select(self.tx, "c.id = $1", params![id])?.pop().ok_or_else(full)?;
        let other = |column, old: Option<&str>| line.get(column).filter(|new| Some(*new) != old).map(str::to_owned);
        let (name, site) = (other(Column::Name, Some(&old.name)), other(Column::Site, old.site.as_deref()));
        let mut add_tags = crate::text::list(&line.text(Column::Tags));
        add_tags.retain(|tag| !old.tags.contains(tag));
        let edit = EditCabinet { cabinet: id.clone(), name, site, add_tags, remove_tags: Vec::new() };
        let is_edited = edit.name.is_some() || edit.site.is_some() || !edit.add_tags.is_empty();
        let plan = if is_edited { self.run(edit.clone())? } else { Default::default() };

        let stock = self.run(GetStock { cabinet: id.clone() })?;
        let (prize, cost) = (other(Column::Prize, Some(&stock.prize)), money(line, Column::PrizeCost, old.currency)?);
        let new_cost = cost.filter(|(amount, currency)| {
            stock.cost != Some(amount.0) || stock.currency.is_some_and(|its| its != *currency)
        });
        let is_restocked = prize.is_some() || new_cost.is_some();
        if is_restocked {
            let (cost, currency) = new_cost.map(|(amount, currency)| (amount.0, currency)).unzip();
            self.run(EditStock { cabinet: id.clone(), prize: prize.clone(), cost, currency, ..EditStock::default() })?;
        }
        let mut tags = [old.tags, edit.add_tags].concat();
        tags.sort();
        tags.dedup();
        let outcome = if is_edited || is_restocked { Outcome::Changed } else { Outcome::Same };
        Ok(ImportedCabinet {
            id,
            outcome: if is_new { Outcome::Added } else { outcome },
            name: edit.name.unwrap_or(old.name),
            site: edit.site.or(old.site),
            tags,
            prize: prize.unwrap_or(stock.prize),
            prize_cost: cost.map(|(amount, currency)| currency.format(amount)),
            gets_settings: plan.groups.iter().any(|group| !group.differences.is_empty()),
            unwinnable: !plan.unwinnable.is_empty(),
        })
    }
}

/// In the row's currency, or else in `known`.
fn money(line: &Line, column: Column, known: Option<Currency>) -> Result<Option<(Amount, Currency)>> {
    let Some(number) = line.get(column) else { return Ok(None) };
    let unknown = || Error::invalid("", format!("the currency of this {column} is not known; add a column `currency`"));
    let currency = line.get(Column::Currency).and_then(|code| code.parse().ok()).or(known).ok_or_else(unknown)?;
    Ok(Some((currency.parse_major(number).map_err(|message| Error::invalid("", message))?, currency)))
}
