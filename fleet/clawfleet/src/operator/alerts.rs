//! `alerts`, `webhook` and `scrape`: hearing of trouble.

use anyhow::Result;
use clawfleet_hub::alerts::{
    AcknowledgeAlert, AddAlertNote, AddWebhook, AlertKind, EditAlertRules, GetAlertRules, ListAlerts, ListWebhooks,
    RemoveWebhook, TestWebhook,
};
use clawfleet_hub::http::metrics::{ListScrapeTargets, SetScrapeAddress};

use super::output::Table;
use super::{Group, Listing, Page, Session, words};

#[derive(Debug, clap::Args)]
pub struct Filter {
    /// Only those about this cabinet
    #[arg(long, value_name = "ID")]
    cabinet: Option<String>,
    /// Only those about this site's cabinets
    #[arg(long)]
    site: Option<String>,
    /// Only this kind, such as offline or low-stock
    #[arg(long, value_parser = words::state::<AlertKind>)]
    kind: Option<AlertKind>,
    /// Those that have cleared too
    #[arg(long)]
    all: bool,
    /// Only those that have a note, cleared or not: the history of repairs
    #[arg(long)]
    noted: bool,
    #[command(flatten)]
    page: Page,
}

#[derive(Debug, clap::Subcommand)]
pub enum Action {
    /// List them, newest first (the default)
    List(Filter),
    /// Say that you are seeing to one. It clears by itself when its cause has gone
    #[command(alias = "acknowledge")]
    Ack {
        number: i64,
        /// What you found or did
        #[arg(long)]
        note: Option<String>,
    },
    /// Write a note on one, open or cleared, without acknowledging it
    Note { number: i64, note: String },
    /// Show or change when the hub raises them. A 0 turns one off
    Rules {
        /// Minutes in a row offline, in opening hours
        #[arg(long, value_name = "MINUTES")]
        offline_minutes: Option<u32>,
        /// Opening hours with no money and no game
        #[arg(long, value_name = "HOURS")]
        no_sales_hours: Option<u32>,
        /// How full a cash box is
        #[arg(long, value_name = "PERCENT")]
        cash_box_percent: Option<u32>,
    },
}

pub fn run(Listing { action, filter }: Listing<Action, Filter>, session: &Session) -> Result<()> {
    match action.unwrap_or(Action::List(filter)) {
        Action::List(filter) => list(filter, session),
        Action::Ack { number, note } => {
            session.act(&AcknowledgeAlert { number, note }, format!("acknowledged alert {number}"))
        }
        Action::Note { number, note } => {
            session.act(&AddAlertNote { number, note }, format!("wrote a note on alert {number}"))
        }
        Action::Rules { offline_minutes, no_sales_hours, cash_box_percent } => {
            let rules = match offline_minutes.or(no_sales_hours).or(cash_box_percent) {
                Some(_) => session.change(&EditAlertRules { offline_minutes, no_sales_hours, cash_box_percent })?,
                None => session.get(&GetAlertRules {})?,
            };
            session.show(&rules, |rules| {
                let mut table = Table::default();
                table.row(&[&"offline minutes", &rules.offline_minutes]);
                table.row(&[&"no sales hours", &rules.no_sales_hours]);
                table.row(&[&"cash box percent", &rules.cash_box_percent]);
                table.print()
            })
        }
    }
}

fn list(Filter { cabinet, site, kind, all, noted, page }: Filter, session: &Session) -> Result<()> {
    let all = all || noted;
    let alerts =
        session.get(&ListAlerts { cabinet, site, kind, all, noted, before: page.before, limit: Some(page.limit) })?;
    session.show(&alerts, |alerts| {
        let mut table = Table::new(&[">number", "opened", "cabinet", "kind", "state", "detail"]);
        for it in alerts {
            let state = match (it.cleared_ms, &it.acknowledged_by) {
                (Some(_), _) => "cleared".to_owned(),
                (None, Some(by)) => format!("acknowledged by {by}"),
                (None, None) => "open".to_owned(),
            };
            let notes =
                it.notes.iter().map(|note| format!("{}, {}: {}", words::time(note.time_ms), note.author, note.text));
            let lines: Vec<_> = [it.detail.clone()].into_iter().chain(notes).collect();
            table.rows(&[&it.number, &words::time(it.opened_ms), &it.cabinet, &words::word(it.kind), &state], &lines);
        }
        table.print_or("There are no alerts.")
    })?;
    page.point_on(alerts.iter().map(|alert| alert.number));
    Ok(())
}

#[derive(Debug, clap::Subcommand)]
pub enum WebhookAction {
    /// List them, and how their deliveries stand (the default)
    List,
    /// Have alerts sent to a URL, and print the secret that signs them
    Add {
        name: String,
        url: String,
        /// Only these kinds, as fault,offline
        #[arg(long, value_delimiter = ',', value_parser = words::state::<AlertKind>)]
        kinds: Vec<AlertKind>,
        /// The language of its notices, such as zh-Hans or zh-Hant [default: en]
        #[arg(long)]
        language: Option<String>,
    },
    /// Send one a test notice
    Test { name: String },
    /// Stop sending to one
    Remove { name: String },
}

pub fn webhooks(Group { action }: Group<WebhookAction>, session: &Session) -> Result<()> {
    match action.unwrap_or(WebhookAction::List) {
        WebhookAction::List => session.show(&session.get(&ListWebhooks {})?, |webhooks| {
            let mut table = Table::new(&["name", "at", "kinds", ">waiting", ">dropped", "last delivery", "problem"]);
            for it in webhooks {
                let kinds: Vec<_> = it.kinds.iter().map(words::word).collect();
                let kinds = if kinds.is_empty() { "all".to_owned() } else { kinds.join(", ") };
                let delivered = it.delivered_ms.map_or_else(|| "never".to_owned(), words::time);
                table.row(&[&it.name, &it.origin, &kinds, &it.waiting, &it.dropped, &delivered, &it.problem]);
            }
            table.print_or("There are no webhooks; `clawfleet webhook add` makes one.")
        }),
        WebhookAction::Add { name, url, kinds, language } => {
            let made = session.change(&AddWebhook { name, url, kinds, language })?;
            session.reveal(&made, &made.secret, "the secret that signs this webhook's notices")
        }
        WebhookAction::Test { name } => session.act(
            &TestWebhook { name: name.clone() },
            format!("queued a test for {name}; `clawfleet webhook` shows how it went"),
        ),
        WebhookAction::Remove { name } => {
            session.act(&RemoveWebhook { name: name.clone() }, format!("removed the webhook {name}"))
        }
    }
}

#[derive(Debug, clap::Args)]
pub struct Scrape {
    /// With none, it lists them
    #[arg(requires = "address")]
    cabinet: Option<String>,
    /// Where Prometheus reaches its metrics.listen, as HOST:PORT; or "" for nowhere
    address: Option<String>,
}

pub fn scrape(Scrape { cabinet, address }: Scrape, session: &Session) -> Result<()> {
    if let Some((cabinet, address)) = cabinet.zip(address) {
        let done = format!("set where Prometheus scrapes {cabinet}");
        return session.act(&SetScrapeAddress { cabinet, address }, done);
    }
    session.show(&session.get(&ListScrapeTargets {})?, |targets| {
        let mut table = Table::new(&["cabinet", "address"]);
        targets
            .iter()
            .for_each(|it| table.row(&[&it.labels.get("cabinet").map_or("", String::as_str), &it.targets.concat()]));
        table.print_or("Prometheus is told of no cabinet, and gets them all from the hub's own /metrics.")
    })
}
