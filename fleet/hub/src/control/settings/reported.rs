//! What a cabinet has said about its own settings.

use clawfleet_protocol::books::Books;
use clawfleet_protocol::event::InForce;
use clawfleet_protocol::settings::{Layer, Settings};
use serde::Deserialize;

use crate::store::db::{Json, Tx};
use crate::{Result, params};

/// What a cabinet last said that it runs. Unknown keys are left out, and a value that the hub cannot read gives `None`.
pub fn running(tx: &mut Tx, cabinet: i64) -> Result<Option<Settings>> {
    let message: Option<String> = tx.optional("SELECT message FROM reported WHERE cabinet = $1", params![cabinet])?;
    Ok(message.as_deref().and_then(reported))
}

/// The settings in a `settings/reported` message.
pub(crate) fn reported(message: &str) -> Option<Settings> {
    #[derive(Deserialize)]
    struct Report {
        settings: Settings,
    }
    serde_json::from_str(message).ok().map(|Report { settings }| settings)
}

/// The settings in a cabinet's config file, as its ledger last recorded them.
pub(super) fn config_file(tx: &mut Tx, cabinet: i64) -> Result<Option<Layer>> {
    let sql = "SELECT books FROM strands WHERE cabinet = $1 ORDER BY number DESC LIMIT 1";
    let recorded = tx.optional::<Json<Books>>(sql, params![cabinet])?.map(|Json(books)| books.in_force);
    Ok(recorded.filter(|in_force| *in_force != InForce::default()).map(|in_force| in_force.layers.file))
}
