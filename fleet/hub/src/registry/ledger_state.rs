//! A cabinet's state as its ledger shows it.

use std::collections::BTreeMap;

use clawfleet_protocol::money::{Amount, Currency};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::chain::EntryChain;
use crate::store::db::Tx;
use crate::{Result, text};

/// How a cabinet stands after the newest entry that the hub holds. Money is in minor units.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LedgerState {
    /// The games that the player holds. In monitor mode, those that have yet to reach the original board.
    pub credits: u64,
    #[schemars(with = "u64")]
    pub guarantee_paid: Amount,
    /// The amount at which the guarantee in progress is due; 0 if there is none.
    #[schemars(with = "u64")]
    pub guarantee_at: Amount,
    #[schemars(with = "String")]
    pub currency: Currency,
    #[schemars(with = "u64")]
    pub price: Amount,
    /// What was seen when each open fault or alert was raised.
    pub details: BTreeMap<String, String>,
}

impl LedgerState {
    pub(crate) fn load(tx: &mut Tx, cabinet: i64) -> Result<Option<Self>> {
        let Some(chain) = EntryChain::present(tx, cabinet)? else { return Ok(None) };
        let books = chain.books(tx)?;
        let details =
            books.troubles.iter().map(|(name, raised)| (name.name().to_owned(), text::detail(&raised.detail)));
        Ok(Some(Self {
            credits: books.credit().games(),
            guarantee_paid: books.standing.guarantee.paid,
            guarantee_at: if books.is_monitor() { Amount::ZERO } else { books.standing.guarantee.threshold },
            currency: books.settings().pricing.currency,
            price: books.settings().pricing.price,
            details: details.collect(),
        }))
    }
}
