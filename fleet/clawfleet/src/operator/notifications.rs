//! `channel` and `notify`: alerts and summaries by email and chat.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clawfleet_hub::alerts::AlertKind;
use clawfleet_hub::notifications::{
    ListChannels, ListSubscriptions, NotificationChoices, RemoveChannel, RemoveSubscription, Service, SetChannel,
    SetSubscription, Subscription, TestSubscription,
};

use super::output::Table;
use super::{Group, Session, words};

const MAX_SECRET_FILE_BYTES: u64 = 4096;

#[derive(Debug, clap::Subcommand)]
pub enum ChannelAction {
    /// List them (the default)
    List,
    /// Let the hub send through a service, or change how
    Set {
        /// email, telegram, line or wecom
        #[arg(value_parser = words::state::<Service>)]
        service: Service,
        /// For email, smtp://HOST:587 or smtps://HOST:465. For a chat service, a relay to use instead of its own API
        #[arg(long, value_name = "URL")]
        server: Option<String>,
        /// The address that email comes from
        #[arg(long, value_name = "ADDRESS")]
        sender: Option<String>,
        /// The user name at the SMTP server
        #[arg(long, value_name = "NAME")]
        login: Option<String>,
        /// A file with the SMTP password, the Telegram bot's token or the LINE channel's access token
        #[arg(long, value_name = "FILE")]
        secret_file: Option<PathBuf>,
    },
    /// Stop sending through one, and forget its secret
    Remove {
        #[arg(value_parser = words::state::<Service>)]
        service: Service,
    },
}

pub fn channels(Group { action }: Group<ChannelAction>, session: &Session) -> Result<()> {
    match action.unwrap_or(ChannelAction::List) {
        ChannelAction::List => session.show(&session.get(&ListChannels {})?, |channels| {
            let mut table = Table::new(&["service", "server", "sender", "login"]);
            channels.iter().for_each(|it| table.row(&[&it.service.name(), &it.server, &it.sender, &it.login]));
            table.print_or("There are no channels; `clawfleet channel set` makes one.")
        }),
        ChannelAction::Set { service, server, sender, login, secret_file } => {
            let secret = secret_file.map(|path| cabinetd::text::read(&path, MAX_SECRET_FILE_BYTES)).transpose()?;
            let done = format!("set up {}; `clawfleet notify set` says who is notified", service.name());
            session.act(&SetChannel { service, server, sender, login, secret }, done)
        }
        ChannelAction::Remove { service } => {
            session.act(&RemoveChannel { service }, format!("removed the channel {}", service.name()))
        }
    }
}

#[derive(Debug, clap::Args)]
pub struct Recipient {
    /// A user of the console. They get only the alerts that their role and sites let them see
    user: String,
    /// email, telegram, line or wecom
    #[arg(value_parser = words::state::<Service>)]
    service: Service,
}

#[derive(Debug, clap::Args)]
pub struct Choices {
    /// An email address, a Telegram chat id, a LINE user or group id, or the URL of a WeCom group robot
    #[arg(allow_negative_numbers = true)]
    address: Option<String>,
    /// Only these kinds of alert, as fault,offline; or all, or none
    #[arg(long, value_delimiter = ',')]
    kinds: Option<Vec<String>>,
    /// The language of the messages, such as zh-Hans or zh-Hant
    #[arg(long)]
    language: Option<String>,
    /// The zone of --quiet and --summary, such as Asia/Taipei. It is the fleet's at first
    #[arg(long, value_name = "ZONE")]
    time_zone: Option<String>,
    /// Hours in which nothing is sent, as 22:00-07:00; or none
    #[arg(long, value_name = "HOURS")]
    quiet: Option<String>,
    /// The time of a daily summary, as 08:00; or none
    #[arg(long, value_name = "TIME")]
    summary: Option<String>,
}

#[derive(Debug, clap::Subcommand)]
pub enum NotifyAction {
    /// List who is notified, and whether it works (the default)
    List,
    /// Have a user notified through a service, or change how. What you leave out stays as it is
    Set {
        #[command(flatten)]
        recipient: Recipient,
        #[command(flatten)]
        choices: Choices,
    },
    /// Send a test message
    Test(Recipient),
    /// Stop notifying a user through a service
    Remove(Recipient),
}

pub fn notify(Group { action }: Group<NotifyAction>, session: &Session) -> Result<()> {
    match action.unwrap_or(NotifyAction::List) {
        NotifyAction::List => session.show(&session.get(&ListSubscriptions::default())?, |all| print(all)),
        NotifyAction::Set { recipient, choices } => {
            session.show(&session.change(&request(recipient, choices)?)?, |one| print(std::slice::from_ref(one)))
        }
        NotifyAction::Test(Recipient { user, service }) => {
            let done = format!("queued a test for {user}; `clawfleet notify` shows how it went");
            session.act(&TestSubscription { service, user: Some(user) }, done)
        }
        NotifyAction::Remove(Recipient { user, service }) => {
            let done = format!("{user} is no longer notified by {}", service.name());
            session.act(&RemoveSubscription { service, user: Some(user) }, done)
        }
    }
}

fn request(Recipient { user, service }: Recipient, choices: Choices) -> Result<SetSubscription> {
    let Choices { address, kinds, language, time_zone, quiet, summary } = choices;
    let (quiet_from, quiet_until) = match quiet.as_deref() {
        None => None,
        Some("none") => Some(("", "")),
        Some(hours) => Some(hours.split_once('-').context("write --quiet as 22:00-07:00, or none")?),
    }
    .map(|(from, until)| (from.to_owned(), until.to_owned()))
    .unzip();
    let (alerts, kinds) = match kinds.as_deref() {
        None => (None, None),
        Some([word]) if word == "all" || word == "none" => (Some(word == "all"), Some(Vec::new())),
        Some(names) => {
            let kinds: Result<Vec<AlertKind>, _> = names.iter().map(|name| words::state(name)).collect();
            (Some(true), Some(kinds.map_err(anyhow::Error::msg).context("--kinds")?))
        }
    };
    let (user, summary_at) = (Some(user), summary.map(|time| if time == "none" { String::new() } else { time }));
    Ok(SetSubscription {
        service,
        user,
        address,
        alerts,
        kinds,
        language,
        time_zone,
        quiet_from,
        quiet_until,
        summary_at,
    })
}

fn print(subscriptions: &[Subscription]) -> Result<()> {
    let mut table =
        Table::new(&["user", "service", "address", "kinds", "quiet", "summary", "zone", "last delivery", "problem"]);
    for it in subscriptions {
        let NotificationChoices { alerts, kinds, time_zone, quiet_from, quiet_until, summary_at, .. } = &it.choices;
        let kinds = match kinds.as_slice() {
            _ if !alerts => "none".to_owned(),
            [] => "all".to_owned(),
            kinds => kinds.iter().map(words::word).collect::<Vec<_>>().join(", "),
        };
        let quiet = if quiet_from.is_empty() { String::new() } else { format!("{quiet_from}-{quiet_until}") };
        let delivered = it.delivered_ms.map_or_else(|| "never".to_owned(), words::time);
        let problem = if it.has_channel { &it.problem } else { "its channel has been removed" };
        table.row(&[
            &it.user,
            &it.service.name(),
            &it.address,
            &kinds,
            &quiet,
            summary_at,
            time_zone,
            &delivered,
            &problem,
        ]);
    }
    table.print_or("Nobody is notified; `clawfleet notify set` changes that.")
}
