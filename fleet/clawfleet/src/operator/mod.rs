//! The operator's commands. Each is one or a few of the hub's operations, over its HTTP API.
//!
//! What they share:
//! - `session`: finding the hub, `--json` and `--dry-run`. `input`: reading a file. `output`: printing.
//!   `words`: times, money and settings.
//!
//! The commands:
//! - `overview`, `cabinets`, `sites`, `import`, `findings`, `payments`, `audit`: seeing and arranging the fleet.
//! - `reports`, `collections`, `meter`, `stock`, `alerts`, `notifications`: what it earns, and where to drive.
//! - `round`, `prizes`: a collector's work. `statements`, `adjustments`, `owners`: who is owed what.
//! - `stickers`, `verify`: what players and inspectors are shown.
//! - `settings`, `change`, `schedules`, `rollout`, `plugins`: what cabinets run.
//! - `orders`: sending a command to a cabinet. `commands`: those that have been sent.
//! - `releases`, `release_files`: versions of the daemon. `claims`, `remote`, `staff`, `wear`: remote care.
//! - `users`, `tokens`, `keys`, `backup`, `storage`: keeping the hub.

mod adjustments;
mod alerts;
mod audit;
mod backup;
mod cabinets;
mod change;
mod claims;
mod collections;
mod command_progress;
mod commands;
mod findings;
mod import;
pub mod input;
mod keys;
mod meter;
mod notifications;
mod orders;
pub mod output;
mod overview;
mod owners;
mod payments;
mod plugins;
mod prizes;
mod release_files;
mod releases;
mod remote;
mod reports;
mod rollout;
mod round;
mod schedules;
mod session;
mod settings;
mod sites;
mod staff;
mod statements;
mod stickers;
mod stock;
mod storage;
mod tokens;
mod users;
mod verify;
mod wear;
pub mod words;

use anyhow::Result;
use clawfleet_hub::control::commands::Instruction;
pub use session::{Changing, Connection, Group, Listing, Page, Reading, Session};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Show how the fleet stands, and what needs attention
    Status(Reading<overview::Status>),
    /// List the cabinets, with their takings and troubles
    Cabinets(Reading<cabinets::Filter>),
    /// Show all that the hub knows of one cabinet
    Show(Reading<cabinets::One>),
    /// Print the hub's copy of a cabinet's ledger, as JSON Lines
    Ledger(Reading<cabinets::One>),
    /// List and dismiss gaps, forks and clones that the hub has found
    Findings(Changing<Listing<findings::Action, findings::Filter>>),
    /// List, refund and check phone payments, and set up Stripe or a webhook
    Payments(Changing<Listing<payments::Action, payments::Filter>>),
    /// Print the QR code of a cabinet's public page, or a sheet of them
    #[command(alias = "stickers")]
    Sticker(Changing<stickers::StickerArgs>),
    /// Print the price, guarantee and odds that a cabinet has confirmed
    Notice(Reading<stickers::NoticeArgs>),
    /// Derive every game again from the hub's copy of a ledger, and write a bundle for an inspector
    Verify(Reading<verify::Args>),
    /// Show who did what
    Audit(Reading<audit::Args>),

    /// Show takings, games and prizes by day, week, month, site or cabinet
    #[command(alias = "reports")]
    Report(Reading<reports::Args>),
    /// Show what each site or owner is owed for a month
    #[command(alias = "statement")]
    Statements(Reading<statements::Args>),
    /// Freeze a month's statements. Later changes become adjustment lines in the next month
    CloseMonth(Changing<statements::Close>),
    /// Mark a statement of a closed month as paid
    Paid(Changing<statements::Payment>),
    /// List and record refunds to players, and false takings
    #[command(alias = "adjustments")]
    Adjustment(Changing<Listing<adjustments::Action, adjustments::Filter>>),
    /// List and add the people who rent or own cabinets
    #[command(alias = "owners")]
    Owner(Changing<Group<owners::Action>>),
    /// Show the sites that are due today, and the prizes to load
    Round(Reading<round::Args>),
    /// Save the counts, refills and meter readings of a site's cabinets together
    Visit(Changing<round::Visit>),
    /// Keep the catalogue of prizes, and put one into many cabinets
    #[command(alias = "prizes")]
    Prize(Changing<Group<prizes::Action>>),
    /// Enter counted cash, and list it against the ledger
    #[command(alias = "collections")]
    Collection(Changing<Listing<collections::Action, collections::Filter>>),
    /// Enter or list the meter readings of a cabinet with no Pi
    #[command(alias = "meters")]
    Meter(Changing<meter::Args>),
    /// List the prizes and cash in each cabinet, and enter costs and refills
    Stock(Changing<Listing<stock::Action, stock::Filter>>),
    /// Print a cabinet's books as an EVA-DTS audit file
    EvaDts(Reading<cabinets::One>),
    /// List and acknowledge alerts, and say when they are raised
    #[command(alias = "alert")]
    Alerts(Changing<Listing<alerts::Action, alerts::Filter>>),
    /// Say which users get alerts and a daily summary by email or chat
    #[command(alias = "notifications")]
    Notify(Changing<Group<notifications::NotifyAction>>),
    /// Set up email, Telegram, LINE or WeCom for notifications
    #[command(alias = "channels")]
    Channel(Changing<Group<notifications::ChannelAction>>),
    /// List, add, test and remove the URLs that alerts are sent to
    #[command(alias = "webhooks")]
    Webhook(Changing<Group<alerts::WebhookAction>>),
    /// List the cabinets that Prometheus can reach, or add one
    Scrape(Changing<alerts::Scrape>),

    /// Make a cabinet known before it connects
    Add(Changing<cabinets::One>),
    /// Change a cabinet's name, site, owner or tags
    Edit(Changing<cabinets::Edit>),
    /// Give a cabinet another id, with its history and settings
    Rename(Changing<cabinets::Rename>),
    /// Archive a cabinet that was sold or scrapped, or remove one that never had an entry
    Retire(Changing<cabinets::One>),
    /// Keep sites, with their opening hours and commission
    #[command(alias = "sites")]
    Site(Changing<Group<sites::Action>>),
    /// Add and change cabinets and sites from a CSV or .xlsx file
    Import(Changing<import::Args>),
    /// After a dead SD card, give the new one the old one's totals, credit and calibration
    Replace(Changing<orders::Replace>),

    /// Show what is set, from which layer, and what a cabinet really runs
    Settings(Reading<settings::Args>),
    /// Change settings now
    Set(Changing<change::Set>),
    /// Take settings out of a layer, so that the one beneath decides
    Unset(Changing<change::Unset>),
    /// Send the office's settings again, undoing what was changed at the cabinet
    Push(Changing<change::Push>),
    /// Keep what was set in a cabinet's menu, as its own settings at the office
    Adopt(Changing<change::Adopt>),
    /// List the changes of settings
    History(Reading<settings::History>),
    /// Put back what one change altered
    Revert(Changing<change::Revert>),
    /// Keep settings for some hours of the week, such as weekend prices
    #[command(alias = "schedules")]
    Schedule(Changing<Group<schedules::Action>>),
    /// Change settings or a plugin in waves, rolling back if it goes wrong
    #[command(alias = "rollouts")]
    Rollout(Changing<Group<rollout::Action>>),
    /// Add and list policy plugins
    #[command(alias = "plugins")]
    Plugin(Changing<Group<plugins::Action>>),

    /// Sign, add and install releases of the daemon
    #[command(alias = "releases")]
    Release(Changing<Group<releases::Action>>),
    /// List and accept the new Pis that wait to join, and revoke their cards' tokens
    #[command(alias = "claim")]
    Claims(Changing<Group<claims::Action>>),
    /// Print the end of a cabinet's log
    #[command(alias = "log")]
    Logs(Reading<remote::Logs>),
    /// Show or change when the hub compresses old entries
    Storage(Changing<storage::Args>),
    /// Show how a cabinet's motors and coil compare with their own past
    Wear(Reading<wear::Wear>),
    /// Say that a worn part has been serviced or replaced, which deletes that part's history
    Serviced(Changing<wear::Serviced>),
    /// Change a cabinet's travel times, motor directions or coil supply
    Calibrate(Changing<remote::Calibration>),
    /// Give cabinets another address of the broker. Each goes back if it does not work
    SetBroker(Changing<remote::NewBroker>),
    /// List, add and remove the people who have a PIN for the service menu
    Staff(Changing<Group<staff::Action>>),
    /// Give games
    Credit(Changing<orders::Credit>),
    /// Stop it taking money
    OutOfService(Changing<orders::Order>),
    /// Put it back in service
    InService(Changing<orders::Order>),
    /// Clear a fault or an alert
    Clear(Changing<orders::Clear>),
    /// Test its motors and switches
    SelfTest(Changing<orders::Order>),
    /// Blink its lamp and displays
    Identify(Changing<orders::Identify>),
    /// Restart its daemon between games, and wait until it is back
    Restart(Changing<orders::Order>),
    /// Count a prize that was handed out, or that its sensor missed. It needs --reason
    BookPrize(Changing<orders::Order>),
    /// Wipe the progress toward its guarantee. It needs --reason
    ResetGuarantee(Changing<orders::Order>),
    /// Print its flight record, a scenario for `cabinetd replay`
    Flight(Changing<orders::Order>),
    /// List, cancel and review the commands that have been sent
    Commands(Changing<Listing<commands::Action, commands::Filter>>),

    /// List, add, edit and remove the people who sign in to the console
    #[command(alias = "users")]
    User(Changing<Group<users::Action>>),
    /// List, add and revoke tokens, each with a role
    #[command(alias = "tokens")]
    Token(Changing<Group<tokens::Action>>),
    /// List, rotate and retire the keys that the hub signs with
    #[command(alias = "keys")]
    Key(Changing<Group<keys::Action>>),
    /// Show or change the fleet's time zone, public address and goodwill caps
    Preferences(Changing<overview::Choices>),
    /// Copy the hub's database to one file, while it runs
    Backup(backup::Backup),
    /// Fill a stopped hub's database from a backup
    Restore(backup::Restore),
}

pub fn run(command: Command) -> Result<()> {
    let plainly = |action| move |order: orders::Order, session: &Session| order.send(action, session);
    match command {
        Command::Status(it) => it.run(overview::status),
        Command::Cabinets(it) => it.run(cabinets::list),
        Command::Show(it) => it.run(overview::show),
        Command::Ledger(it) => it.run(cabinets::ledger),
        Command::Findings(it) => it.run(findings::run),
        Command::Payments(it) => it.run(payments::run),
        Command::Sticker(it) => it.run(stickers::sticker),
        Command::Notice(it) => it.run(stickers::notice),
        Command::Verify(it) => it.run(verify::run),
        Command::Audit(it) => it.run(audit::list),
        Command::Report(it) => it.run(reports::report),
        Command::Statements(it) => it.run(statements::show),
        Command::CloseMonth(it) => it.run(statements::close),
        Command::Paid(it) => it.run(statements::mark_paid),
        Command::Adjustment(it) => it.run(adjustments::run),
        Command::Owner(it) => it.run(owners::run),
        Command::Round(it) => it.run(round::show),
        Command::Visit(it) => it.run(round::visit),
        Command::Prize(it) => it.run(prizes::run),
        Command::Collection(it) => it.run(collections::run),
        Command::Meter(it) => it.run(meter::run),
        Command::Stock(it) => it.run(stock::run),
        Command::EvaDts(it) => it.run(|one, session| reports::eva_dts(one.cabinet, session)),
        Command::Alerts(it) => it.run(alerts::run),
        Command::Notify(it) => it.run(notifications::notify),
        Command::Channel(it) => it.run(notifications::channels),
        Command::Webhook(it) => it.run(alerts::webhooks),
        Command::Scrape(it) => it.run(alerts::scrape),
        Command::Add(it) => it.run(cabinets::add),
        Command::Edit(it) => it.run(cabinets::edit),
        Command::Rename(it) => it.run(cabinets::rename),
        Command::Retire(it) => it.run(cabinets::retire),
        Command::Site(it) => it.run(sites::run),
        Command::Import(it) => it.run(import::run),
        Command::Replace(it) => it.run(orders::replace),
        Command::Settings(it) => it.run(settings::show),
        Command::Set(it) => it.run(change::set),
        Command::Unset(it) => it.run(change::unset),
        Command::Push(it) => it.run(change::push),
        Command::Adopt(it) => it.run(change::adopt),
        Command::History(it) => it.run(settings::history),
        Command::Revert(it) => it.run(change::revert),
        Command::Schedule(it) => it.run(schedules::run),
        Command::Rollout(it) => it.run(rollout::run),
        Command::Plugin(it) => it.run(plugins::run),
        Command::Release(it) => releases::run(it),
        Command::Claims(it) => it.run(claims::run),
        Command::Storage(it) => it.run(storage::run),
        Command::Wear(it) => it.run(wear::show),
        Command::Serviced(it) => it.run(wear::serviced),
        Command::Logs(it) => it.run(remote::logs),
        Command::Calibrate(it) => it.run(remote::calibrate),
        Command::SetBroker(it) => it.run(remote::set_broker),
        Command::Staff(it) => it.run(staff::run),
        Command::Credit(it) => it.run(orders::credit),
        Command::OutOfService(it) => it.run(plainly(Instruction::OutOfService)),
        Command::InService(it) => it.run(plainly(Instruction::InService)),
        Command::Clear(it) => it.run(orders::clear),
        Command::SelfTest(it) => it.run(plainly(Instruction::SelfTest)),
        Command::Identify(it) => it.run(orders::identify),
        Command::Restart(it) => it.run(plainly(Instruction::Restart)),
        Command::BookPrize(it) => it.run(plainly(Instruction::BookPrize)),
        Command::ResetGuarantee(it) => it.run(plainly(Instruction::ResetGuarantee)),
        Command::Flight(it) => it.run(plainly(Instruction::Flight)),
        Command::Commands(it) => it.run(commands::run),
        Command::User(it) => it.run(users::run),
        Command::Token(it) => it.run(tokens::run),
        Command::Key(it) => it.run(keys::run),
        Command::Preferences(it) => it.run(overview::preferences),
        Command::Backup(args) => backup::back_up(args),
        Command::Restore(args) => backup::restore(args),
    }
}
