//! Making the changes that a sheet asks for. Each has a line of its own in the audit log.

use std::collections::{HashMap, HashSet};

use clawfleet_language::message;
use clawfleet_protocol::money::{Amount, Currency};

use super::column::Column;
use super::fault::in_row;
use super::mangled::Originals;
use super::outcome::{FieldChange, Imported, ImportedCabinet, ImportedSite, Outcome};
use super::sheet::{Line, Sheet, respell};
use super::unit;
use crate::accounting::reports::history;
use crate::accounting::statements::{self, SetCommission};
use crate::accounting::stock::EditStock;
use crate::control::settings::ListCurrencies;
use crate::management::cabinets::{Cabinet, EditCabinet};
use crate::management::sites::{AddSite, EditSite, GetSite};
use crate::registry::cabinets::{self, MAX_CABINETS};
use crate::registry::rename;
use crate::registry::sites;
use crate::registry::target::Target;
use crate::request::audit;
use crate::request::operation::audit_detail;
use crate::store::db::Tx;
use crate::store::names::{self, Spellings};
use crate::{Actor, Error, Hub, Operation, Result, params, text};

pub fn run(tx: &mut Tx, by: &Actor, hub: &Hub, sheet: Sheet) -> Result<Imported> {
    let Sheet { encoding, is_guessed, ignored, skipped, other_sheets, cabinets: cabinet_lines, sites: site_lines } =
        sheet;
    let (site_lines, site_names, _) =
        match_names(tx, "SELECT name FROM sites ORDER BY name", site_lines, Column::Site)?;
    let (cabinet_lines, _, new) = match_names(tx, "SELECT id FROM cabinets ORDER BY id", cabinet_lines, Column::Id)?;
    refuse_former_ids(tx, &new)?;
    cabinets::admit(tx, new.iter().cloned().collect())?;

    let (mut sites, mut cabinets) = (Vec::new(), Vec::new());
    history::change_many(tx, |tx| {
        let mut importer = Importer { tags: names::tags(tx)?, tx, by, hub, site_names, moved: Vec::new() };
        for line in &site_lines {
            sites.push(importer.site(line).map_err(|error| in_row(line.row, error))?);
        }
        for line in &cabinet_lines {
            let is_new = new.contains(&line.text(Column::Id));
            cabinets.push(importer.cabinet(line, is_new).map_err(|error| in_row(line.row, error))?);
        }
        importer.give_site_settings(&mut cabinets)
    })?;
    // This comes last, since a site's currency may be that of the cabinets that have just been put there. A site's
    // first terms also begin in its first month with takings, which is known only after the days have been summed.
    for (line, site) in site_lines.iter().zip(&mut sites) {
        set_terms(tx, by, hub, line, site).map_err(|error| in_row(line.row, error))?;
    }
    Ok(Imported { encoding: encoding.to_owned(), is_guessed, ignored, skipped, other_sheets, sites, cabinets })
}

fn refuse_former_ids(tx: &mut Tx, new_ids: &HashSet<String>) -> Result<()> {
    let former = Spellings::load(tx, "SELECT id FROM former_ids ORDER BY id")?;
    for id in new_ids {
        if let Some(old) = former.find(id)?
            && let Some(present) = rename::present_id(tx, &old)?
        {
            let message = message!("hub-old-was-renamed-to", old, present);
            return Err(Error::invalid("file", message));
        }
    }
    Ok(())
}

/// Matches each line's `key` with the stored names that `sql` selects. Returns the lines, all the names, and the new
/// ones.
fn match_names(
    tx: &mut Tx,
    sql: &str,
    lines: Vec<Line>,
    key: Column,
) -> Result<(Vec<Line>, Spellings, HashSet<String>)> {
    let mut spellings = Spellings::load(tx, sql)?;
    let stored: HashSet<String> = spellings.all().cloned().collect();
    let lines = respell(lines, key, &mut spellings)?;
    let in_file: HashSet<_> = lines.iter().map(|line| line.text(key)).collect();
    let originals = Originals::new(stored.iter(), &in_file);
    for (row, new) in lines.iter().map(|line| (line.row, line.text(key))).filter(|(_, name)| !stored.contains(name)) {
        if let Some(original) = originals.of(&new) {
            let message = message!("hub-key-new-probably-original", key = key.label(), new, original);
            return Err(in_row(row, Error::invalid("", message)));
        }
    }
    Ok((lines, spellings, &in_file - &stored))
}

struct Importer<'a, 'tx> {
    tx: &'a mut Tx<'tx>,
    by: &'a Actor,
    hub: &'a Hub,
    site_names: Spellings,
    tags: Spellings,
    /// The cabinets that have yet to get the settings of their new sites.
    moved: Vec<i64>,
}

/// The values that differ, each given as its column, its old text and its new text.
fn changes<const N: usize>(values: [(Column, String, String); N]) -> Vec<FieldChange> {
    let changed = values.into_iter().filter(|(_, old, new)| old != new);
    changed.map(|(column, old, new)| FieldChange { field: column.to_string(), old, new }).collect()
}

fn shown(money: Option<(Amount, Currency)>) -> Option<String> {
    money.map(|(amount, currency)| currency.format(amount))
}

impl Importer<'_, '_> {
    fn run<O: Operation>(&mut self, operation: O) -> Result<O::Output> {
        self.hub.run_in(self.tx, self.by, operation)
    }

    /// For an operation whose work is done here in a way that is cheaper for many rows.
    fn audit<O: Operation>(&mut self, operation: &O) -> Result<()> {
        audit::record(self.tx, &self.by.name, &O::name(), &audit_detail(operation)?)
    }

    fn site(&mut self, line: &Line) -> Result<ImportedSite> {
        let (name, zone) = (line.text(Column::Site), line.get(Column::TimeZone).map(str::to_owned));
        let sql = "SELECT time_zone FROM sites WHERE name = $1 AND archived = 0";
        let old: Option<String> = self.tx.optional(sql, params![name])?;
        let was_removed: bool =
            self.tx.one("SELECT COUNT(*) FROM sites WHERE name = $1 AND archived <> 0", params![name])?;
        let (outcome, time_zone) = match (old.clone(), zone) {
            (None, time_zone) => {
                let site = crate::management::sites::add(self.tx, &name, time_zone.as_deref())?;
                self.audit(&AddSite { name: name.clone(), time_zone })?;
                (Outcome::Added, sites::one(self.tx, site)?.time_zone)
            }
            (Some(old), Some(new)) if old != new => {
                self.run(EditSite { site: name.clone(), time_zone: Some(new.clone()), ..EditSite::default() })?;
                (Outcome::Changed, new)
            }
            (Some(old), _) => (Outcome::Same, old),
        };
        let old_name = if was_removed { format!("{name} (removed)") } else { name.clone() };
        let changes = changes([
            (Column::Site, old_name, name.clone()),
            (Column::TimeZone, old.unwrap_or_default(), time_zone.clone()),
        ]);
        Ok(ImportedSite { name, outcome, time_zone, basis_points: None, rent: None, changes })
    }

    fn cabinet(&mut self, line: &Line, is_new: bool) -> Result<ImportedCabinet> {
        let id = line.text(Column::Id);
        let full = || Error::conflict(message!("hub-fleet-has-most-cabinets", most = MAX_CABINETS));
        let (number, old) = Cabinet::select(self.tx, self.by, "c.id = $1", params![id])?.pop().ok_or_else(full)?;
        let name = line.get(Column::Name).map_or(old.name.clone(), str::to_owned);
        let site =
            line.get(Column::Site).map(|site| self.site_names.find_or_add(site)).transpose()?.or(old.site.clone());
        let mut tags = old.tags.clone();
        for tag in text::list(&line.text(Column::Tags)) {
            tags.extend(Some(self.tags.find_or_add(&tag)?).filter(|tag| !tags.contains(tag)));
        }
        let edit = EditCabinet {
            cabinet: id.clone(),
            name: Some(name.clone()).filter(|name| *name != old.name),
            site: site.clone().filter(|_| site != old.site),
            add_tags: tags[old.tags.len()..].to_vec(),
            remove_tags: Vec::new(),
            ..EditCabinet::default()
        };
        tags.sort();
        let mut changed = changes([
            (Column::Name, old.name.clone(), name.clone()),
            (Column::Site, old.site.clone().unwrap_or_default(), site.clone().unwrap_or_default()),
            (Column::Tags, old.tags.join(", "), tags.join(", ")),
        ]);
        if !changed.is_empty() {
            self.moved.extend(edit.apply(self.tx, self.by)?);
            self.audit(&edit)?;
        }
        let (prize, prize_cost) = self.prize(line, number, &old, &mut changed)?;
        if old.retired && !changed.is_empty() {
            return Err(Error::invalid("", message!("hub-id-has-been-retired", id)));
        }
        let outcome = if changed.is_empty() { Outcome::Same } else { Outcome::Changed };
        Ok(ImportedCabinet {
            id,
            outcome: if is_new { Outcome::Added } else { outcome },
            name,
            site,
            tags,
            prize,
            prize_cost,
            gets_settings: false,
            unwinnable: false,
            changes: changed,
            settings: Vec::new(),
            currency: old.currency,
        })
    }

    /// Returns the cabinet's prize, and its cost if the line has one.
    fn prize(
        &mut self,
        line: &Line,
        number: i64,
        old: &Cabinet,
        changed: &mut Vec<FieldChange>,
    ) -> Result<(String, Option<String>)> {
        let old_prize: String =
            self.tx.optional("SELECT prize FROM upkeep WHERE cabinet = $1", params![number])?.unwrap_or_default();
        let sql = "SELECT cost, currency FROM prize_costs WHERE cabinet = $1 ORDER BY from_ms DESC LIMIT 1";
        let old_cost = self.tx.optional::<(u64, Currency)>(sql, params![number])?.map(|(cost, of)| (Amount(cost), of));
        let prize = line.get(Column::Prize).map_or(old_prize.clone(), str::to_owned);
        let cost = money(line, Column::PrizeCost, old.currency.or(old_cost.map(|(_, currency)| currency)))?;
        if let Some((its, (_, given))) = old.currency.zip(cost).filter(|(its, (_, given))| its != given) {
            let message = message!("hub-id-takes-so-no", id = old.id, its, given);
            return Err(Error::invalid("", message));
        }
        let [old_text, new_text] = [old_cost, cost.or(old_cost)].map(|cost| shown(cost).unwrap_or_default());
        let more = changes([(Column::Prize, old_prize, prize.clone()), (Column::PrizeCost, old_text, new_text)]);
        if !more.is_empty() {
            let (amount, currency) = cost.filter(|_| cost != old_cost).map(|(amount, of)| (amount.0, of)).unzip();
            let (cabinet, prize) = (old.id.to_string(), line.get(Column::Prize).map(str::to_owned));
            self.run(EditStock { cabinet, prize, cost: amount, currency, ..EditStock::default() })?;
        }
        changed.extend(more);
        Ok((prize, shown(cost)))
    }

    /// Settings are worked out once for all the cabinets that have moved, since that reads every schedule.
    fn give_site_settings(&mut self, cabinets: &mut [ImportedCabinet]) -> Result<()> {
        let plan = crate::management::cabinets::give_site_settings(self.tx, self.by, self.hub, &self.moved)?;
        let groups = plan.groups.iter().flat_map(|group| group.cabinets.iter().map(|id| (id, &group.differences)));
        let (differences, unwinnable): (HashMap<_, _>, HashSet<_>) =
            (groups.collect(), plan.unwinnable.iter().collect());
        for cabinet in cabinets {
            cabinet.settings = differences.get(&cabinet.id).map(|it| it.to_vec()).unwrap_or_default();
            (cabinet.gets_settings, cabinet.unwinnable) =
                (!cabinet.settings.is_empty(), unwinnable.contains(&cabinet.id));
        }
        Ok(())
    }
}

/// Gives a site the commission and the rent of its line.
fn set_terms(tx: &mut Tx, by: &Actor, hub: &Hub, line: &Line, site: &mut ImportedSite) -> Result<()> {
    let detail = hub.run_in(tx, by, GetSite { site: site.name.clone() })?;
    let old = statements::terms_in(&detail.commissions, &detail.month);
    let (old_points, old_rent) = (
        old.map(|terms| terms.basis_points),
        old.and_then(|terms| Some((Amount(terms.rent), terms.currency.filter(|_| terms.rent > 0)?))),
    );
    let (mut points, mut rent) =
        (line.get(Column::Commission).and_then(statements::basis_points).or(old_points), old_rent);
    if line.get(Column::Rent).is_some() {
        let taken = hub.run_in(tx, by, ListCurrencies { target: Target::Site(site.name.clone()) })?;
        let only = taken.first().filter(|_| taken.len() == 1).and_then(|code| code.parse().ok());
        rent = money(line, Column::Rent, old_rent.map(|(_, currency)| currency).or(only))?;
        (points, rent) = (points.or(Some(0)), rent.filter(|(amount, _)| !amount.is_zero()));
    }
    if (points, rent) != (old_points, old_rent) {
        let (basis_points, (amount, currency)) = (points.unwrap_or(0), rent.unzip());
        let (name, rent) = (site.name.clone(), amount.unwrap_or_default().0);
        hub.run_in(tx, by, SetCommission { site: name, basis_points, rent, currency, ..SetCommission::default() })?;
        site.outcome = site.outcome.min(Outcome::Changed);
    }
    let percent = |points: Option<u32>| points.map(|it| format!("{}.{:02}%", it / 100, it % 100)).unwrap_or_default();
    // A removed site that comes back brings its terms with it, so they are shown as new.
    let (old_points, old_rent) = if site.outcome == Outcome::Added { (None, None) } else { (old_points, old_rent) };
    (site.basis_points, site.rent) = (points, shown(rent));
    site.changes.extend(changes([
        (Column::Commission, percent(old_points), percent(points)),
        (Column::Rent, shown(old_rent).unwrap_or_default(), shown(rent).unwrap_or_default()),
    ]));
    Ok(())
}

/// An amount in the row's currency, or else in the one written beside it, or else in `known`.
fn money(line: &Line, column: Column, known: Option<Currency>) -> Result<Option<(Amount, Currency)>> {
    let Some(number) = line.number(column) else { return Ok(None) };
    let (refuse, written) = (|message| Error::invalid("", message), number.unit.as_deref());
    let currency = line.get(Column::Currency).and_then(unit::code).or(written.and_then(unit::only)).or(known);
    let currency =
        currency.ok_or_else(|| refuse(message!("hub-currency-column-not-known", column = column.label())))?;
    if let Some(written) = written.filter(|written| !unit::fits(written, currency)) {
        return Err(refuse(message!("hub-column-written-with-written", column = column.label(), written, currency)));
    }
    if number.may_be_thousands && !unit::has_sure_point(currency) {
        return Err(refuse(message!("hub-column-has-point-before", column = column.label(), currency)));
    }
    let malformed = |english| {
        refuse(message!("hub-column-not-amount-currency", column = column.label(), currency).for_programs(english))
    };
    Ok(Some((currency.parse_major(&number.plain).map_err(malformed)?, currency)))
}
