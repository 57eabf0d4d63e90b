//! `payments`: phone payments, their refunds and their daily check; Stripe, and the secret of the generic webhook.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use clawfleet_hub::Done;
use clawfleet_hub::accounting::payments::{GetPayment, ListPayments, MarkRefunded, Payment, PaymentState};
use clawfleet_hub::control::payment_intake::NewPaymentSecret;
use clawfleet_hub::players::{CheckPayments, GetPaymentCheck, GetStripe, RefundPayment, RemoveStripe, SetStripe};
use clawfleet_hub::text::counted;
use clawfleet_protocol::money::Amount;

use super::output::{Table, say};
use super::{Listing, Page, Session, words};

const MAX_SECRET_FILE_BYTES: u64 = 4096;
const CHECK_WITHIN: Duration = Duration::from_secs(10 * 60);

#[derive(Debug, clap::Args)]
pub struct Filter {
    /// Only those for this cabinet
    #[arg(long, value_name = "ID")]
    cabinet: Option<String>,
    /// Only those that are refused, pending, credited, refund-due, refunded or review
    #[arg(long, value_parser = words::state::<PaymentState>)]
    state: Option<PaymentState>,
    #[command(flatten)]
    page: Page,
}

#[derive(Debug, clap::Subcommand)]
pub enum Action {
    /// List them, newest first (the default)
    List(Filter),
    /// Show one, by the provider's id
    Show { id: String },
    /// Have Stripe refund a payment from a sticker's page that is held for review
    Refund { id: String },
    /// Record that you give the player the money back yourself. Run it before you pay. It moves no money
    Refunded { id: String },
    /// Compare Stripe's payments with the ledgers now. It exits 1 if they differ
    Check {
        /// Show the last daily check, and make no new one
        #[arg(long)]
        last: bool,
    },
    /// Show or set up the account at Stripe, through which players pay from the stickers
    Stripe(StripeArgs),
    /// Make and print a new secret for the generic webhook. The one before stops working
    NewSecret {
        /// Go on taking the one before too, while you tell the provider
        #[arg(long)]
        keep_previous: bool,
        /// Use the secret in this file, which the provider has issued, and make none
        #[arg(long, value_name = "FILE")]
        from_file: Option<PathBuf>,
    },
}

#[derive(Debug, clap::Args)]
pub struct StripeArgs {
    /// A file that holds Stripe's secret key, or a restricted key
    #[arg(long, value_name = "FILE")]
    key_file: Option<PathBuf>,
    /// A file that holds the signing secret of the webhook
    #[arg(long, value_name = "FILE")]
    webhook_secret_file: Option<PathBuf>,
    /// A relay to use instead of Stripe's own API [default: the server in use]
    #[arg(long, value_name = "URL", requires = "key_file")]
    server: Option<String>,
    /// Offer players no payment. Those that have begun are still credited or refunded
    #[arg(long)]
    pause: bool,
    /// Offer payments again
    #[arg(long, conflicts_with = "pause")]
    resume: bool,
    /// Forget the account
    #[arg(long, conflicts_with_all = ["key_file", "webhook_secret_file", "pause", "resume"])]
    remove: bool,
}

pub fn run(Listing { action, filter }: Listing<Action, Filter>, session: &Session) -> Result<()> {
    match action.unwrap_or(Action::List(filter)) {
        Action::List(Filter { cabinet, state, page }) => {
            let found = session.get(&ListPayments { cabinet, state, before: page.before, limit: Some(page.limit) })?;
            session.show(&found, |found| print(found))?;
            page.point_on(found.iter().map(|payment| payment.number));
            Ok(())
        }
        Action::Show { id } => session.show(&session.get(&GetPayment { id })?, |one| print(std::slice::from_ref(one))),
        Action::Refund { id } => {
            session.act(&RefundPayment { id: id.clone() }, format!("asked for the refund of {id}"))
        }
        Action::Check { last } => check(last, session),
        Action::Stripe(args) => stripe(args, session),
        Action::Refunded { id } => session.act(&MarkRefunded { id: id.clone() }, format!("marked {id} as refunded")),
        Action::NewSecret { keep_previous, from_file: Some(file) } => {
            let secret = Some(cabinetd::text::read(&file, MAX_SECRET_FILE_BYTES)?);
            session.change(&NewPaymentSecret { keep_previous, secret })?;
            session.show(&Done {}, |_| session.say_done("stored the provider's secret for payments"))
        }
        Action::NewSecret { keep_previous, from_file: None } => {
            let made = session.change(&NewPaymentSecret { keep_previous, secret: None })?;
            session.reveal(&made, &made.secret, "a new secret for payments")
        }
    }
}

fn check(is_last: bool, session: &Session) -> Result<()> {
    let mut check = if is_last { session.get(&GetPaymentCheck {})? } else { session.change(&CheckPayments {})? };
    if !is_last && !session.is_dry {
        check = session.follow(&GetPaymentCheck {}, CHECK_WITHIN, |check| check.due_ms > 0)?;
        ensure!(check.due_ms > 0, "the check is still running; `clawfleet payments check --last` will show it");
    }
    session.show(&check, |check| {
        let Some(time_ms) = check.time_ms else { return say("No check has been finished yet.") };
        let (payments, differences) =
            (counted(check.payments, "payment"), counted(check.difference_count, "difference"));
        say(format!(
            "At {}, {payments} since {} had {differences}.",
            words::time(time_ms),
            words::time(check.since_ms)
        ))?;
        let mut table = Table::default();
        for it in &check.differences {
            table.row(&[&it.payment, &it.cabinet, &words::money(&it.currency, Amount(it.amount)), &it.kind.label()]);
        }
        table.print()
    })?;
    ensure!(check.problem.is_empty(), "the newest check could not be finished: {}", check.problem);
    ensure!(check.difference_count == 0, "the provider and the ledgers differ");
    Ok(())
}

fn stripe(args: StripeArgs, session: &Session) -> Result<()> {
    if args.remove {
        return session.act(&RemoveStripe {}, "removed the account at Stripe");
    }
    let read = |file: Option<PathBuf>| file.map(|file| cabinetd::text::read(&file, MAX_SECRET_FILE_BYTES)).transpose();
    let (key, webhook_secret) = (read(args.key_file)?, read(args.webhook_secret_file)?);
    let account = match (&key, &webhook_secret, (args.pause || args.resume).then_some(args.pause)) {
        (None, None, None) => session.get(&GetStripe {})?,
        (.., paused) => {
            let in_use = Some(session.get(&GetStripe {})?.server).filter(|server| key.is_some() && !server.is_empty());
            session.change(&SetStripe { key, server: args.server.or(in_use), webhook_secret, paused })?
        }
    };
    session.show(&account, |account| {
        if !account.is_set_up {
            return say("Stripe is not set up. Give --key-file to let players pay from the stickers.");
        }
        let mut table = Table::default();
        table.row(&[&"payments", &if account.is_paused { "paused" } else { "offered" }]);
        table.row(&[
            &"key",
            &if account.is_test { "a test key: anybody can get games with a test card" } else { "live" },
        ]);
        table.row(&[&"server", &account.server]);
        table.row(&[&"webhook", &account.webhook_url]);
        table
            .row(&[&"its secret", &if account.has_webhook_secret { "set" } else { "not set, so credit takes longer" }]);
        table.row(&[&"not settled", &account.unsettled]);
        if !account.problem.is_empty() {
            table.row(&[&"last problem", &account.problem]);
        }
        table.print()
    })
}

fn print(payments: &[Payment]) -> Result<()> {
    let mut table = Table::new(&[">number", "time", "id", "cabinet", ">amount", "state", "reason"]);
    for Payment { number, id, cabinet, amount, currency, received_ms, state, reason, .. } in payments {
        let amount = words::money(currency, Amount(*amount));
        table.row(&[number, &words::time(*received_ms), id, cabinet, &amount, &words::word(state), reason]);
    }
    table.print_or("No payments to show.")
}
