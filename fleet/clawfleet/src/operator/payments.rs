//! `payments`: phone payments, their refunds, and the secret that their webhooks are signed with.

use std::path::PathBuf;

use anyhow::Result;
use clawfleet_hub::Done;
use clawfleet_hub::accounting::payments::{GetPayment, ListPayments, MarkRefunded, Payment, PaymentState};
use clawfleet_hub::control::payment_intake::NewPaymentSecret;
use clawfleet_protocol::money::Amount;

use super::output::Table;
use super::{Listing, Page, Session, words};

const MAX_SECRET_FILE_BYTES: u64 = 4096;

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
    /// Record that the provider has given the money back. The hub itself moves no money
    Refunded { id: String },
    /// Make and print a new secret for the provider's webhooks. The one before stops working
    NewSecret {
        /// Go on taking the one before too, while you tell the provider
        #[arg(long)]
        keep_previous: bool,
        /// Use the secret in this file, which the provider has issued, and make none
        #[arg(long, value_name = "FILE")]
        from_file: Option<PathBuf>,
    },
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

fn print(payments: &[Payment]) -> Result<()> {
    let mut table = Table::new(&[">number", "time", "id", "cabinet", ">amount", "state", "reason"]);
    for Payment { number, id, cabinet, amount, currency, received_ms, state, reason, .. } in payments {
        let amount = words::money(currency, Amount(*amount));
        table.row(&[number, &words::time(*received_ms), id, cabinet, &amount, &words::word(state), reason]);
    }
    table.print_or("No payments to show.")
}
