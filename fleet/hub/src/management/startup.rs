//! Starting a hub: its database is opened, and a new fleet gets its first key and token.

use clawfleet_language::Message;
use clawfleet_protocol::topic::Name;

use crate::auth::tokens::{self, AddToken};
use crate::control::keys;
use crate::registry::preferences::Preferences;
use crate::store::backup::RESTORED_MS;
use crate::store::db::Tx;
use crate::store::folder::{self, ADMIN_TOKEN};
use crate::store::names;
use crate::{Actor, Error, ErrorKind, Hub, Options, Result, Role, params, players};

impl Hub {
    /// Opens the database, and sets up a new fleet in an empty one. Leaves `fleet.pub` and a working `admin.token` in
    /// the data folder. This blocks.
    pub fn open(options: Options) -> Result<Self> {
        let hub = Self::connect(options)?;
        hub.db().write(|tx| hub.set_up_fleet(tx))?;
        keys::write_public_key(&hub)?;
        hub.ensure_admin_token().map(|()| hub)
    }

    fn set_up_fleet(&self, tx: &mut Tx) -> Result<()> {
        if tx.meta::<Option<i64>>(RESTORED_MS)? == Some(None) {
            tx.set_meta(RESTORED_MS, &self.db().now())?;
        }
        players::make_secret(tx)?;
        match tx.meta::<Name>("fleet")? {
            Some(fleet) if fleet == *self.fleet() => Ok(()),
            Some(other) => Err(Error::conflict(Message::untranslated(format!(
                "this database holds the fleet {other}, not {}",
                self.fleet()
            )))),
            None => {
                let zone = jiff::tz::TimeZone::system();
                Preferences { time_zone: zone.iana_name().unwrap_or("UTC").to_owned(), ..Preferences::default() }
                    .save(tx)?;
                keys::add(tx)?;
                tx.set_meta("fleet", self.fleet())
            }
        }
    }

    /// Whoever can start a hub can read its database, so a token that is lost or revoked is simply made again.
    fn ensure_admin_token(&self) -> Result<()> {
        let path = self.data().join(ADMIN_TOKEN);
        let token = std::fs::read_to_string(&path).unwrap_or_default();
        self.db().write(|tx| {
            match tokens::authenticate(tx, &token) {
                Err(error) if error.kind == ErrorKind::Unauthenticated => {}
                known => return known.map(drop),
            }
            let taken = tx.all::<String>("SELECT name FROM tokens", params![])?;
            let taken: Vec<_> = taken.iter().map(|name| names::fold(name)).collect();
            let mut names = std::iter::once("admin".to_owned()).chain((2..).map(|number| format!("admin-{number}")));
            let name = names.find(|name| !taken.contains(name)).unwrap_or_default();
            let made =
                self.run_in(tx, &Actor::hub(), AddToken { name, role: Role::Admin, sites: Vec::new(), owner: None })?;
            folder::write_line(&path, &made.token, 0o600)
        })
    }
}
