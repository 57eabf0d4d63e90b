//! The people who rent or own cabinets, and keep their takings.

use clawfleet_language::message;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::auth::owner_access;
use crate::store::db::{Tx, from_row};
use crate::store::names::Spellings;
use crate::{Actor, Done, Error, Hub, Operation, Result, Role, Route, params, text};

const MAX_OWNERS: usize = 10_000;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Owner {
    pub name: String,
    pub contact: String,
    /// How many they have now.
    pub cabinets: u64,
}

from_row!(Owner { name, contact, cabinets });

/// Every owner, by name. Only those who see the whole fleet may ask.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListOwners {}

impl Operation for ListOwners {
    type Output = Vec<Owner>;
    const ROUTE: Route = Route::get("/owners", Role::Viewer);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Self::Output> {
        by.require_whole_fleet("the list of owners")?;
        tx.all(
            "SELECT o.name, o.contact, COUNT(c.number) AS cabinets
             FROM owners o LEFT JOIN cabinets c ON c.owner = o.number AND c.retired = 0
             GROUP BY o.number ORDER BY o.name",
            params![],
        )
    }
}

/// A name that no owner other than `owner` has, in any spelling.
fn unused_name(tx: &mut Tx, name: &str, owner: i64) -> Result<String> {
    let name = text::label("name", name)?;
    let others = tx.all::<String>("SELECT name FROM owners WHERE number <> $1", params![owner])?;
    if others.len() >= MAX_OWNERS {
        return Err(Error::conflict(message!("owners-too-many", most = MAX_OWNERS)));
    }
    match Spellings::from_iter(others).find(&name)? {
        Some(name) => Err(Error::conflict(message!("owners-name-taken", name)).at("name")),
        None => Ok(name),
    }
}

/// Adds an owner. Editing a cabinet then gives it to them.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AddOwner {
    pub name: String,
    /// How to reach them, such as a phone number.
    #[serde(default)]
    pub contact: String,
}

impl Operation for AddOwner {
    type Output = Owner;
    const ROUTE: Route = Route::post("/owners", Role::Manager);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Owner> {
        by.require_whole_fleet("adding an owner")?;
        let (name, contact) = (unused_name(tx, &self.name, 0)?, text::line("contact", &self.contact)?);
        tx.execute("INSERT INTO owners (name, contact) VALUES ($1, $2)", params![name, contact])?;
        Ok(Owner { name, contact, cabinets: 0 })
    }
}

/// Changes an owner's name or contact. Closed statements keep the name that they had.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EditOwner {
    pub owner: String,
    pub name: Option<String>,
    pub contact: Option<String>,
}

impl Operation for EditOwner {
    type Output = Done;
    const ROUTE: Route = Route::post("/owners/{owner}", Role::Manager);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Done> {
        let owner = owner_access::find(tx, by, &self.owner)?;
        let name = self.name.map(|name| unused_name(tx, &name, owner)).transpose()?;
        let contact = self.contact.map(|contact| text::line("contact", &contact)).transpose()?;
        let sql = "UPDATE owners SET name = COALESCE($2, name), contact = COALESCE($3, contact) WHERE number = $1";
        tx.queue(sql, params![owner, name, contact]).map(|()| Done {})
    }
}
