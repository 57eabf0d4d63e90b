//! Giving out and taking back the PINs of the cabinets' service menu.
//!
//! The hub draws each PIN. A PIN is typed without a name, so to refuse a chosen one as taken would give it away.

use clawfleet_language::message;
use clawfleet_protocol::bytes::Hex;
use clawfleet_protocol::staff::{MAX_NAME_BYTES, MAX_STAFF, PIN_DIGITS, PinTable};
use clawfleet_protocol::text::excerpt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::staff_delivery;
use crate::auth::site_access;
use crate::registry::staff::{Member, Staff};
use crate::store::db::{Json, Tx};
use crate::store::names::Spellings;
use crate::{Actor, Done, Error, Hub, Operation, Result, Role, Route, params, text};

const MAX_IN_FLEET: usize = 10_000;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct StaffMember {
    pub name: String,
    /// The sites, among those that the actor may see, whose cabinets take the PIN; absent for the whole fleet.
    pub sites: Option<Vec<String>>,
    pub author: String,
    pub added_ms: i64,
    /// Whether the actor may remove this person, or give them a new PIN.
    pub may_change: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct StaffList {
    pub staff: Vec<StaffMember>,
    /// The cabinets that have yet to take the last change, and so may still accept a PIN that was removed.
    pub waiting: Vec<String>,
    /// The cabinets whose version takes PINs only from its config file.
    pub unsupported: Vec<String>,
}

fn may_change(by: &Actor, member: &Member) -> bool {
    member.sites.as_ref().map_or(by.sites.is_none(), |sites| sites.iter().all(|site| by.sees(Some(*site))))
}

/// The sites of theirs that the actor may see. The list is empty if the actor may not know of them.
fn visible_sites(by: &Actor, member: &Member) -> Option<Vec<i64>> {
    member.sites.as_ref().map(|sites| sites.iter().copied().filter(|site| by.sees(Some(*site))).collect())
}

/// The people whose PIN opens a cabinet that the actor may see, without their PINs.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListStaff {}

impl Operation for ListStaff {
    type Output = StaffList;
    const ROUTE: Route = Route::get("/staff", Role::Manager);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<StaffList> {
        let mut list = StaffList { staff: Vec::new(), waiting: Vec::new(), unsupported: Vec::new() };
        for member in Staff::load(tx)?.into_iter().flat_map(|staff| staff.members) {
            let (sites, may_change) = (visible_sites(by, &member), may_change(by, &member));
            if sites.as_ref().is_none_or(|sites| !sites.is_empty()) {
                let Member { name, author, added_ms, .. } = member;
                list.staff.push(StaffMember {
                    name,
                    sites: site_access::names(tx, sites)?,
                    author,
                    added_ms,
                    may_change,
                });
            }
        }
        for cabinet in staff_delivery::outdated(tx, by, false)? {
            if cabinet.is_supported { &mut list.waiting } else { &mut list.unsupported }.push(cabinet.id);
        }
        Ok(list)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct StaffPin {
    pub name: String,
    /// It is shown this once.
    pub pin: String,
}

/// A PIN that nobody has, and its hash.
fn draw_pin(staff: &Staff) -> Result<(String, Hex<16>)> {
    loop {
        let pin = text::random_digits(PIN_DIGITS)?;
        let hash = PinTable::hash(staff.salt, &pin);
        if staff.members.iter().all(|member| member.hash != hash) {
            return Ok((pin, hash));
        }
    }
}

/// Gives a person a PIN for the service menu. From then on, the cabinets that take it no longer take the PINs of their
/// config files. The person's name is the author of what they do there.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AddStaff {
    pub name: String,
    /// Limits the PIN to the cabinets at these sites.
    #[serde(default)]
    pub sites: Vec<String>,
}

impl Operation for AddStaff {
    type Output = StaffPin;
    const ROUTE: Route = Route::post("/staff", Role::Manager);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<StaffPin> {
        let name = text::label("name", &self.name)?;
        if name.len() > MAX_NAME_BYTES {
            return Err(Error::invalid("name", message!("staff-name-too-long")));
        }
        let sites = site_access::limit(tx, by, Role::Technician, &self.sites)?;
        if sites.is_none() {
            by.require_whole_fleet("a PIN for every site").map_err(|error| error.at("sites"))?;
        }
        let mut staff = Staff::load_or_begin(tx)?;
        // The stored spelling is not shown, because it may be of a person at another site.
        if Spellings::from_iter(staff.members.iter().map(|member| member.name.clone())).find(&name)?.is_some() {
            return Err(Error::conflict(message!("staff-has-pin-already", name)).at("name"));
        }
        let (pin, hash) = draw_pin(&staff)?;
        let row = params![name, hash, Json(&sites), by.name, tx.now];
        staff.members.push(Member {
            name: name.clone(),
            hash,
            sites: sites.clone(),
            author: String::new(),
            added_ms: 0,
        });
        let reached = sites.map_or_else(|| tx.all("SELECT number FROM sites", params![]), Ok)?;
        let is_full = |site| staff.table(site).staff.len() > MAX_STAFF;
        if staff.members.len() > MAX_IN_FLEET || is_full(None) || reached.into_iter().map(Some).any(is_full) {
            return Err(Error::conflict(message!("staff-too-many", most = MAX_STAFF, fleet = MAX_IN_FLEET)));
        }
        tx.insert("staff (name, hash, sites, author, added_ms)", vec![row], "").map(|()| StaffPin { name, pin })
    }
}

/// The stored name of somebody whom the actor may change.
fn find(staff: &Staff, by: &Actor, typed: &str) -> Result<String> {
    let known = staff.members.iter().filter(|member| visible_sites(by, member).is_none_or(|sites| !sites.is_empty()));
    let name = Spellings::from_iter(known.map(|member| member.name.clone())).find(typed)?;
    match staff.members.iter().find(|member| Some(&member.name) == name.as_ref()) {
        None => Err(Error::not_found(message!("staff-nobody-named", name = excerpt(typed)))),
        Some(member) if may_change(by, member) => Ok(member.name.clone()),
        Some(_) => Err(Error::forbidden(message!("hub-reaches-beyond-your-sites"))),
    }
}

/// Gives a person another PIN in place of theirs.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewStaffPin {
    pub name: String,
}

impl Operation for NewStaffPin {
    type Output = StaffPin;
    const ROUTE: Route = Route::post("/staff/{name}/pin", Role::Manager);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<StaffPin> {
        let staff = Staff::load_or_begin(tx)?;
        let (name, (pin, hash)) = (find(&staff, by, &self.name)?, draw_pin(&staff)?);
        tx.queue("UPDATE staff SET hash = $2 WHERE name = $1", params![name, hash]).map(|()| StaffPin { name, pin })
    }
}

/// Takes a person's PIN from every cabinet. One that is offline loses it when it connects.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RemoveStaff {
    pub name: String,
}

impl Operation for RemoveStaff {
    type Output = Done;
    const ROUTE: Route = Route::delete("/staff/{name}", Role::Manager);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Done> {
        let name = find(&Staff::load_or_begin(tx)?, by, &self.name)?;
        tx.queue("DELETE FROM staff WHERE name = $1", params![name]).map(|()| Done {})
    }
}
