//! `prize`: the catalogue of prizes.

use anyhow::Result;
use clawfleet_hub::accounting::stock::{AssignPrize, ListPrizes, RemovePrize, Restocked, SetPrize};
use clawfleet_hub::registry::target::Target;
use clawfleet_hub::text::counted;
use clawfleet_protocol::money::Currency;

use super::output::{Table, note};
use super::reports::{minor_units, money};
use super::{Group, Session, change, words};

#[derive(Debug, clap::Subcommand)]
pub enum Action {
    /// List the catalogue (the default)
    List,
    /// Add a prize, or change its cost. The cabinets that have it get that cost from now on
    #[command(alias = "add")]
    Set {
        name: String,
        /// Of one prize, in major units, as 2.50
        cost: String,
        /// [default: the fleet's, if it has only one]
        #[arg(long, value_name = "CODE")]
        currency: Option<Currency>,
    },
    /// Put a prize into many cabinets at once, with its cost
    Assign {
        name: String,
        #[arg(help = change::TARGET)]
        target: Target,
    },
    /// Take a prize out of the catalogue. Cabinets keep its name and its cost
    Remove {
        name: String,
        /// Only its cost in this currency
        #[arg(long, value_name = "CODE")]
        currency: Option<Currency>,
    },
}

pub fn run(Group { action }: Group<Action>, session: &Session) -> Result<()> {
    let (restocked, done) = match action.unwrap_or(Action::List) {
        Action::List => {
            return session.show(&session.get(&ListPrizes {})?, |prizes| {
                let mut table = Table::new(&["prize", ">cost", ">cabinets"]);
                prizes.iter().for_each(|it| table.row(&[&it.name, &money(it.currency, it.cost), &it.cabinets]));
                table.print_or("The catalogue is empty; `clawfleet prize set` adds a prize.")
            });
        }
        Action::Remove { name, currency } => {
            return session
                .act(&RemovePrize { name: name.clone(), currency }, format!("removed {name} from the catalogue"));
        }
        Action::Set { name, cost, currency } => {
            let currency =
                currency.or_else(|| Some(<[Currency; 1]>::try_from(session.currencies(Target::Fleet)).ok()?[0]));
            let (cost, currency) = (minor_units(currency, &cost)?, currency.unwrap_or_default());
            let done = format!("set the cost of {name} to {}, in the catalogue and in", money(currency, cost));
            (session.change(&SetPrize { name, cost, currency })?, done)
        }
        Action::Assign { name, target } => {
            (session.change(&AssignPrize { name: name.clone(), target })?, format!("put {name} into"))
        }
    };
    session.show(&restocked, |Restocked { cabinets, owned }| {
        if !owned.is_empty() {
            note(format!("These have owners, and are left as they are: {}.", words::some_of(owned)));
        }
        session.say_done(format!("{done} {}", counted(cabinets.len() as u64, "cabinet")))
    })
}
