//! Who is asking, and what they may see and do.

use std::fmt;
use std::str::FromStr;

use clawfleet_language::{Message, message, terms};
use clawfleet_protocol::text::excerpt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::store::db::Value;
use crate::{Error, Result, params};

/// From `viewer` on, each role may do all that those before it may. The two roles before `viewer` may do only what
/// names them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Empties cash boxes and refills prizes, and sees no takings.
    Collector,
    /// Sees their own cabinets for their own period, and sets the price and the odds of those cabinets.
    Owner,
    /// Reads.
    Viewer,
    /// Sends commands, gives capped goodwill credit, and changes settings that bear on neither odds nor money.
    Technician,
    /// Changes odds and prices, and runs rollouts, schedules and sites.
    Manager,
    /// Keeps tokens, keys and plugins.
    Admin,
}

impl Role {
    pub const ALL: [Self; 6] =
        [Self::Collector, Self::Owner, Self::Viewer, Self::Technician, Self::Manager, Self::Admin];

    pub fn label(self) -> Message {
        terms::name("role", self.name())
    }

    pub const fn name(self) -> &'static str {
        match self {
            Self::Collector => "collector",
            Self::Owner => "owner",
            Self::Viewer => "viewer",
            Self::Technician => "technician",
            Self::Manager => "manager",
            Self::Admin => "admin",
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Role {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|role| role.name() == text);
        found.ok_or_else(|| {
            format!("there is no role {:?}; use collector, owner, viewer, technician, manager or admin", excerpt(text))
        })
    }
}

/// The roles that may ask for something.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    /// This role and all above it.
    pub least: Role,
    pub also: &'static [Role],
}

impl Access {
    pub const EVERYBODY: Self = Self { least: Role::Viewer, also: &[Role::Collector, Role::Owner] };

    pub fn admits(self, role: Role) -> bool {
        role >= self.least || self.also.contains(&role)
    }
}

impl From<Role> for Access {
    fn from(least: Role) -> Self {
        Self { least, also: &[] }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Actor {
    /// The author of what they do, in the audit log and in cabinets' ledgers.
    pub name: String,
    pub role: Role,
    /// The numbers of the only sites that they may see; `None` for the whole fleet.
    pub sites: Option<Vec<i64>>,
    /// The number of the owner whose cabinets they see. An owner has an empty list of sites, so code that asks only
    /// about sites shows an owner nothing.
    pub owner: Option<i64>,
}

impl Actor {
    /// The author of what the hub does by itself. No token may have this name.
    pub const HUB: &str = "hub";
    /// A condition on `cabinets c` that holds for those that the actor may see. It takes `$1` and `$2` from
    /// [`Self::seeing`].
    pub const SEES: &str = "($1 = 1 OR c.site IN LIST($2) OR c.owner = -$1)";

    pub fn hub() -> Self {
        Self { name: Self::HUB.to_owned(), role: Role::Admin, sites: None, owner: None }
    }

    /// The values for [`Self::SEES`], and then `more`. `$1` is 1 for the whole fleet, 0 for the sites in `$2`, or minus
    /// an owner's number.
    pub fn seeing(&self, more: Vec<Value>) -> Vec<Value> {
        let reach = self.owner.map_or(self.sites.is_none().into(), |owner| -owner);
        [params![reach, self.sites.clone().unwrap_or_default()], more].concat()
    }

    pub fn sees(&self, site: Option<i64>) -> bool {
        self.sites.as_ref().is_none_or(|sites| site.is_some_and(|site| sites.contains(&site)))
    }

    /// Whether they may see a cabinet, or a fact about one, that has this site and this owner.
    pub fn sees_either(&self, site: Option<i64>, owner: Option<i64>) -> bool {
        self.sees(site) || (owner.is_some() && owner == self.owner)
    }

    /// Whether amounts of money are hidden from them, so that they count cash without knowing what to expect.
    pub fn is_money_hidden(&self) -> bool {
        self.role == Role::Collector
    }

    /// `what` is a subject, as in "changing pricing.price".
    pub fn require(&self, access: impl Into<Access>, what: &str) -> Result<()> {
        let access = access.into();
        if !access.admits(self.role) {
            let (role, article) = (access.least, if self.role == Role::Owner { "an" } else { "a" });
            return Err(Error::forbidden(
                message!("hub-needs-needed-role-and", needed = role.label(), held = self.role.label()).for_programs(
                    format!("{what} needs the {role} role, and {} is {article} {}", self.name, self.role),
                ),
            ));
        }
        Ok(())
    }

    pub fn require_whole_fleet(&self, what: &str) -> Result<()> {
        if self.sites.is_some() {
            return Err(Error::forbidden(message!("hub-concerns-whole-fleet-and").for_programs(format!(
                "{what} concerns the whole fleet, and {} is limited to some sites",
                self.name
            ))));
        }
        Ok(())
    }
}
