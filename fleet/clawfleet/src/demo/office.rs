//! The office: the real hub inside this process, and a commentary on the entries as it takes them in.

use std::collections::BTreeMap;
use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, bail};
use clawfleet_console::Console;
use clawfleet_hub::accounting::entries::ListEntries;
use clawfleet_hub::accounting::stock::{EditStock, RecordRefill};
use clawfleet_hub::auth::tokens::AddToken;
use clawfleet_hub::management::cabinets::{AddCabinet, Cabinet, EditCabinet, ListCabinets};
use clawfleet_hub::management::fleet::GetFleet;
use clawfleet_hub::management::sites::AddSite;
use clawfleet_hub::registry::sites::ListSites;
use clawfleet_hub::request::operation::MAX_PAGE;
use clawfleet_hub::sync::broker::Broker;
use clawfleet_hub::{Actor, Hub, Operation, Options, Role};
use clawfleet_protocol::books::Books;
use clawfleet_protocol::entry::Entry;
use clawfleet_protocol::event::{Event, SettingsSource};
use clawfleet_protocol::money::{Amount, Currency};
use clawfleet_protocol::topic::Name;
use tokio::task::JoinHandle;

use super::FLEET;
use super::panel::Panel;
use super::payments::StandIn;
use crate::operator::output::plain;
use crate::operator::words;

#[derive(Debug)]
pub struct Office {
    hub: Hub,
    /// Of the hub's API and console.
    pub address: SocketAddr,
    serving: JoinHandle<Result<()>>,
    accounts: BTreeMap<Name, Account>,
    /// Games and prizes under each payout, in the order that they were first played.
    pub by_payout: Vec<(String, u64, u64)>,
    started: Instant,
}

/// One cabinet that the commentary follows.
#[derive(Debug, Default)]
pub struct Account {
    /// As the hub last listed it.
    pub listed: Option<Cabinet>,
    /// Folded from the hub's copy of its ledger.
    pub books: Books,
    /// The number of the last entry that has been told of.
    pub newest: u64,
    /// How many have been.
    pub told: u64,
    next_page: Option<String>,
}

impl Office {
    /// Starts the hub on a free loopback port. It runs until the runtime ends.
    pub fn open(data: &Path, broker: SocketAddr, panel: Panel) -> Result<Self> {
        let (options, stand_in) =
            (Options::new(data, FLEET.parse().map_err(|why: String| anyhow!(why))?), Arc::<StandIn>::default());
        let hub = crate::hub::open(Options { payment_provider: Some(stand_in.clone()), ..options })?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).context("the hub cannot listen on loopback")?;
        let address = listener.local_addr()?;
        let served = Console { is_demo: true, live_panel: Some(Arc::new(panel)), ..crate::hub::console(&hub) };
        let broker = Broker { host: broker.ip().to_string(), port: broker.port(), tls: None, login: None };
        let serving =
            tokio::spawn(async move { crate::hub::serve(served, stand_in.routes(), &broker, listener).await });
        Ok(Self { hub, address, serving, accounts: BTreeMap::new(), by_payout: Vec::new(), started: Instant::now() })
    }

    /// As the demo's own admin.
    pub fn ask<O: Operation>(&self, operation: O) -> Result<O::Output> {
        Ok(self.hub.run(&Actor { name: "demo".to_owned(), role: Role::Admin, sites: None, owner: None }, operation)?)
    }

    pub fn public_key(&self) -> Result<String> {
        Ok(self.ask(GetFleet {})?.public_key)
    }

    pub fn visitors_token(&self) -> Result<String> {
        Ok(self.ask(AddToken { name: "visitor".to_owned(), role: Role::Admin, sites: Vec::new(), owner: None })?.token)
    }

    pub fn prometheus_token(&self) -> Result<String> {
        Ok(self
            .ask(AddToken { name: "prometheus".to_owned(), role: Role::Viewer, sites: Vec::new(), owner: None })?
            .token)
    }

    pub fn is_connected(&self) -> bool {
        self.hub.is_connected()
    }

    /// Puts a cabinet at its site, and in the commentary.
    pub fn follow(&mut self, id: &Name, site: &str) -> Result<()> {
        if !self.ask(ListSites {})?.iter().any(|known| known.name == site) {
            self.ask(AddSite { name: site.to_owned(), time_zone: None })?;
        }
        self.ask(AddCabinet { cabinet: id.to_string() })?;
        self.ask(EditCabinet { cabinet: id.to_string(), site: Some(site.to_owned()), ..EditCabinet::default() })?;
        let (cabinet, currency) = (id.to_string(), Some(Currency::USD));
        self.ask(RecordRefill { cabinet: cabinet.clone(), added: 500, ..RecordRefill::default() })?;
        self.ask(EditStock {
            cabinet,
            cost: Some(150),
            currency,
            box_capacity: Some(200_000),
            ..EditStock::default()
        })?;
        self.accounts.insert(id.clone(), Account::default());
        Ok(())
    }

    /// What the hub holds of a cabinet, and what has been told of it.
    pub fn account(&self, id: &Name) -> Option<(&Cabinet, &Account)> {
        self.accounts.get(id).and_then(|account| Some((account.listed.as_ref()?, account)))
    }

    /// Tells of the entries that the hub has taken in since the last look.
    pub async fn comment(&mut self, out: &mut impl Write) -> Result<()> {
        if self.serving.is_finished() {
            (&mut self.serving).await?.context("the hub failed")?;
            bail!("the hub ended");
        }
        for cabinet in self.ask(ListCabinets::default())? {
            let id = cabinet.id.clone();
            let Some(account) = self.accounts.get_mut(&id) else { continue };
            let (has_news, after) = (cabinet.entries > account.told, account.next_page.clone());
            account.listed = Some(cabinet);
            if has_news {
                let page = self.ask(ListEntries { cabinet: id.to_string(), after, limit: Some(MAX_PAGE) })?;
                for line in &page.lines {
                    self.take_entry(&id, &Entry::parse(line.as_bytes())?, out)?;
                }
                let account = self.accounts.entry(id).or_default();
                account.next_page = page.next.or(account.next_page.take());
            }
        }
        Ok(())
    }

    fn take_entry(&mut self, cabinet: &Name, entry: &Entry, out: &mut impl Write) -> Result<()> {
        let (event, account) = (entry.event()?, self.accounts.entry(cabinet.clone()).or_default());
        (account.newest, account.told) = (entry.seq(), account.told + 1);
        let (game, books) = (account.books.game.clone(), &mut account.books);
        books.apply(&event);
        let description = match (&event, game) {
            (Event::End(end), Some(game)) if !end.voided => {
                let payout = books.settings().payout.to_string();
                match self.by_payout.iter_mut().find(|(known, ..)| *known == payout) {
                    Some((_, games, prizes)) => (*games, *prizes) = (*games + 1, *prizes + u64::from(end.prizes)),
                    None => self.by_payout.push((payout, 1, end.prizes.into())),
                }
                let (grip, result) = (game.start.grip.carry, if end.prizes > 0 { "PRIZE" } else { "no prize" });
                format!("game {}: grip of {grip}, {result}", books.totals.plays)
            }
            (Event::Prize { .. } | Event::PulsesEnd { .. }, _) if books.is_monitor() => event.to_string(),
            (Event::Settings(change), _) if change.source == SettingsSource::Fleet && !books.is_monitor() => {
                let settings = &change.in_force.settings;
                format!("now runs {}, at {}", settings.payout, settings.pricing.currency.format(settings.pricing.price))
            }
            (Event::Boot { .. }, _) => "is switched on".to_owned(),
            (Event::Money { .. } | Event::Credit { .. } | Event::Command { .. }, _) => event.to_string(),
            (Event::Fault { .. } | Event::Alert { .. }, _) => event.to_string(),
            _ => return Ok(()),
        };
        self.print_event(cabinet, &plain(description), out)
    }

    fn print_event(&self, cabinet: &Name, description: &str, out: &mut impl Write) -> Result<()> {
        let (mut takings, mut games, mut prizes) = (BTreeMap::<_, Amount>::new(), 0, 0);
        for Account { books, .. } in self.accounts.values() {
            books.takings.iter().for_each(|(code, amount)| *takings.entry(code.clone()).or_default() += *amount);
            (games, prizes) = (games + books.totals.plays, prizes + books.totals.prizes);
        }
        let (seconds, takings) = (self.started.elapsed().as_secs_f32(), words::takings(&takings));
        Ok(writeln!(
            out,
            "{seconds:6.1} s  {cabinet:<11} {description:<48} | takings {takings}, games {games}, prizes {prizes}"
        )?)
    }
}
