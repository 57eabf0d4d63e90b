//! `cabinets`, `add`, `edit`, `rename`, `retire` and `ledger`.

use std::collections::BTreeMap;

use anyhow::Result;
use clawfleet_hub::accounting::entries::ListEntries;
use clawfleet_hub::control::settings::is_for_board;
use clawfleet_hub::management::cabinets::{AddCabinet, Cabinet, EditCabinet, ListCabinets, RetireCabinet, Sync};
use clawfleet_hub::registry::cabinets::CabinetMode;
use clawfleet_hub::registry::rename::RenameCabinet;
use clawfleet_hub::request::operation::MAX_PAGE;
use clawfleet_hub::text::counted;
use clawfleet_protocol::money::{Amount, Currency};

use super::output::{self, Table, say};
use super::reports::{minor_units, money};
use super::{Session, change, stock, words};

#[derive(Debug, Default, clap::Args)]
pub struct Filter {
    /// Only those at this site
    #[arg(long)]
    site: Option<String>,
    /// Only those with this tag
    #[arg(long)]
    tag: Option<String>,
    /// Only those that are online
    #[arg(long, conflicts_with = "offline")]
    online: bool,
    /// Only those that are offline
    #[arg(long)]
    offline: bool,
    /// Only those with a fault, an alert or a finding, or with other settings than the office's
    #[arg(long)]
    trouble: bool,
    /// Those that have been retired too
    #[arg(long)]
    retired: bool,
}

impl Filter {
    pub fn with_retired() -> Self {
        Self { retired: true, ..Self::default() }
    }

    pub fn fetch(self, session: &Session) -> Result<Vec<Cabinet>> {
        let online = (self.online || self.offline).then_some(self.online);
        let mut page = ListCabinets {
            site: self.site,
            tag: self.tag,
            online,
            mode: None,
            retired: self.retired,
            after: None,
            limit: Some(MAX_PAGE),
        };
        let mut cabinets = Vec::new();
        loop {
            let more = session.get(&page)?;
            page.after = more.get(MAX_PAGE as usize - 1).map(|last| last.id.to_string());
            cabinets.extend(more.into_iter().filter(|cabinet| !self.trouble || is_in_trouble(cabinet)));
            if page.after.is_none() {
                return Ok(cabinets);
            }
        }
    }
}

fn troubles(cabinet: &Cabinet) -> Vec<&str> {
    let own = cabinet.faults.iter().chain(&cabinet.alerts).map(String::as_str);
    own.chain(cabinet.findings.iter().map(|kind| kind.name())).collect()
}

/// What is worth knowing about its settings, but needs no visit.
fn warnings(cabinet: &Cabinet) -> Vec<&'static str> {
    let all =
        [(cabinet.settings.unwinnable, "cannot be won"), (!awaiting_upgrade(cabinet).is_empty(), "settings held back")];
    all.into_iter().filter_map(|(holds, words)| holds.then_some(words)).collect()
}

/// The keys that the office sets, and that the cabinet gets once it is upgraded.
pub fn awaiting_upgrade(Cabinet { settings, mode, .. }: &Cabinet) -> Vec<&str> {
    settings
        .held_back
        .iter()
        .map(String::as_str)
        .filter(|key| *mode != CabinetMode::Monitor || !is_for_board(key))
        .collect()
}

pub fn is_in_trouble(cabinet: &Cabinet) -> bool {
    !cabinet.revoked
        && (!troubles(cabinet).is_empty() || !matches!(cabinet.settings.sync, Sync::InSync | Sync::Pending))
}

/// The state of an offline cabinet is out of date, so it is left out.
pub fn state(cabinet: &Cabinet) -> &str {
    match cabinet {
        Cabinet { retired: true, .. } => "retired",
        Cabinet { revoked: true, .. } => "revoked",
        Cabinet { mode: CabinetMode::HandRead, .. } => "read by hand",
        Cabinet { heard_ms: None, .. } => "never seen",
        Cabinet { online: false, .. } => "offline",
        Cabinet { state, .. } => state.as_deref().unwrap_or("online"),
    }
}

pub fn price(cabinet: &Cabinet) -> String {
    cabinet.currency.zip(cabinet.price).map(|(currency, price)| currency.format(price)).unwrap_or_default()
}

/// Takings, games and prizes over all of them.
pub fn sums(cabinets: &[Cabinet]) -> String {
    let (mut takings, mut games, mut prizes) = (BTreeMap::<_, Amount>::new(), 0_u64, 0_u64);
    for cabinet in cabinets {
        cabinet.takings.iter().for_each(|(code, amount)| *takings.entry(code.clone()).or_default() += *amount);
        (games, prizes) = (games.saturating_add(cabinet.totals.plays), prizes.saturating_add(cabinet.totals.prizes));
    }
    format!("takings {}; {}, {}", words::takings(&takings), counted(games, "game"), counted(prizes, "prize"))
}

pub fn list(filter: Filter, session: &Session) -> Result<()> {
    session.show(&filter.fetch(session)?, |cabinets| {
        let mut table = Table::new(&[
            "id", "name", "site", "state", ">price", "policy", "settings", ">takings", ">games", ">prizes", "version",
            "trouble",
        ]);
        for cabinet in cabinets {
            table.row(&[
                &cabinet.id,
                &cabinet.name,
                &cabinet.site.as_deref().unwrap_or_default(),
                &state(cabinet),
                &price(cabinet),
                &if cabinet.mode == CabinetMode::Monitor { "(monitor)" } else { &cabinet.policy },
                &if cabinet.mode == CabinetMode::HandRead { String::new() } else { words::word(cabinet.settings.sync) },
                &words::takings(&cabinet.takings),
                &cabinet.totals.plays,
                &cabinet.totals.prizes,
                &cabinet.release.as_ref().map_or_else(|| cabinet.software.clone(), |label| format!("release {label}")),
                &[troubles(cabinet), warnings(cabinet)].concat().join(", "),
            ]);
        }
        table.print_or("No cabinet matches. A new one appears when it first connects.")?;
        if cabinets.len() > 1 {
            let online = cabinets.iter().filter(|cabinet| cabinet.online).count();
            say("")?;
            say(format!("{} cabinets, {online} online; {}", cabinets.len(), sums(cabinets)))?;
        }
        Ok(())
    })
}

#[derive(Debug, clap::Args)]
pub struct One {
    /// The cabinet's id
    pub cabinet: String,
}

pub fn add(One { cabinet }: One, session: &Session) -> Result<()> {
    session.act(&AddCabinet { cabinet: cabinet.clone() }, format!("made {cabinet} known to the hub"))
}

#[derive(Debug, clap::Args)]
#[command(group(clap::ArgGroup::new("edits").required(true).multiple(true)))]
pub struct Edit {
    /// The cabinet's id
    cabinet: String,
    /// What people call it
    #[arg(long, group = "edits")]
    name: Option<String>,
    /// Move it to this site, whose settings it then gets; "" for none
    #[arg(long, group = "edits")]
    site: Option<String>,
    /// Give it these tags
    #[arg(long, group = "edits", value_delimiter = ',')]
    tag: Vec<String>,
    /// Take these tags away
    #[arg(long, group = "edits", value_delimiter = ',', value_name = "TAG")]
    untag: Vec<String>,
    /// Who rents or owns it from now on; "" for nobody
    #[arg(long, group = "edits", value_name = "NAME")]
    owner: Option<String>,
    /// What its owner pays for a whole month, in major units [default: nothing, for a new owner]
    #[arg(long, group = "edits", value_name = "AMOUNT")]
    rent: Option<String>,
    /// The currency of the rent [default: the cabinet's]
    #[arg(long, requires = "rent", value_name = "CODE")]
    currency: Option<Currency>,
    /// The day from whose start that owner and rent hold, as 2027-01-31. It replaces all owners since then
    #[arg(long, requires = "owner", value_name = "DAY")]
    since: Option<String>,
}

pub fn edit(
    Edit { cabinet, name, site, tag, untag, owner, rent, currency, since }: Edit,
    session: &Session,
) -> Result<()> {
    let currency = if rent.is_some() { stock::currency(session, &cabinet, currency)? } else { None };
    let rent = rent.map(|rent| minor_units(currency, &rent)).transpose()?;
    let edits = [
        name.as_ref().map(|name| format!("name {name:?}")),
        site.as_ref().map(|site| format!("site {site:?}")),
        owner.as_ref().map(|owner| format!("owner {owner:?} from {}", since.as_deref().unwrap_or("now"))),
        rent.zip(currency).map(|(rent, currency)| format!("rent {} a month", money(currency, rent))),
        (!tag.is_empty()).then(|| format!("tagged {}", tag.join(", "))),
        (!untag.is_empty()).then(|| format!("not tagged {}", untag.join(", "))),
    ];
    let what = format!("changed {cabinet}: {}", edits.into_iter().flatten().collect::<Vec<_>>().join("; "));
    let plan = session.change(&EditCabinet {
        cabinet,
        name,
        site,
        add_tags: tag,
        remove_tags: untag,
        owner,
        rent,
        currency,
        since,
    })?;
    session.show(&plan, |plan| {
        session.say_done(what)?;
        if plan.groups.is_empty() { Ok(()) } else { change::print_plan(plan) }
    })
}

#[derive(Debug, clap::Args)]
pub struct Rename {
    /// The cabinet's present id
    cabinet: String,
    /// The id that it is to have
    new_id: String,
}

pub fn rename(Rename { cabinet, new_id }: Rename, session: &Session) -> Result<()> {
    let request = RenameCabinet { cabinet: cabinet.clone(), new_id: new_id.clone() };
    session.act(&request, format!("renamed {cabinet} to {new_id} at the hub"))?;
    if !session.is_json && !session.is_dry {
        say("The hub takes nothing more under the old id, and the cabinet keeps its entries meanwhile. Next:")?;
        say(format!(
            "  1. If it logs in to the broker, run `clawfleet enroll {new_id} --data FOLDER` and copy the new credentials to it."
        ))?;
        say(format!("  2. In its config file, write id = \"{new_id}\" and restart it."))?;
        say(format!("     From version 0.2.0 on, it also needs the line renamed_from = \"{cabinet}\"."))?;
        say(format!("  3. If it had credentials as {cabinet}, run `clawfleet revoke {cabinet} --data FOLDER`."))?;
    }
    Ok(())
}

pub fn retire(One { cabinet }: One, session: &Session) -> Result<()> {
    session.show(&session.change(&RetireCabinet { cabinet: cabinet.clone() })?, |retired| {
        if retired.is_removed {
            session.say_done(format!("removed {cabinet}, which had no history"))?;
        } else {
            session.say_done(format!(
                "retired {cabinet}; its history stays, and `clawfleet add {cabinet}` brings it back"
            ))?;
        }
        say(format!("If it has credentials for the broker, also run `clawfleet revoke {cabinet} --data FOLDER`."))
    })
}

/// It is JSON Lines with or without `--json`.
pub fn ledger(One { cabinet }: One, session: &Session) -> Result<()> {
    let mut request = ListEntries { cabinet, after: None, limit: Some(MAX_PAGE) };
    loop {
        let page = session.get(&request)?;
        if page.next.is_none() || !output::verbatim(&(page.lines.join("\n") + "\n"))? {
            return Ok(());
        }
        request.after = page.next;
    }
}
