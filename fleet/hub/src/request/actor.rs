//! Who is asking, and what they may see and do.

use std::fmt;
use std::str::FromStr;

use clawfleet_language::{Message, message, terms};
use clawfleet_protocol::text::excerpt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::store::db::Value;
use crate::{Error, Result, params};

/// Each role may do all that those before it may.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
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
    pub const ALL: [Self; 4] = [Self::Viewer, Self::Technician, Self::Manager, Self::Admin];

    pub fn label(self) -> Message {
        terms::name("role", self.name())
    }

    pub const fn name(self) -> &'static str {
        match self {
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
        found.ok_or_else(|| format!("there is no role {:?}; use viewer, technician, manager or admin", excerpt(text)))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Actor {
    /// The author of what they do, in the audit log and in cabinets' ledgers.
    pub name: String,
    pub role: Role,
    /// The numbers of the only sites that they may see; `None` for the whole fleet.
    pub sites: Option<Vec<i64>>,
}

impl Actor {
    /// The author of what the hub does by itself. No token may have this name.
    pub const HUB: &str = "hub";
    /// A condition on `cabinets c` that holds for those that the actor may see. It takes `$1` and `$2` from
    /// [`Self::seeing`].
    pub const SEES: &str = "($1 = 1 OR c.site IN LIST($2))";

    pub fn hub() -> Self {
        Self { name: Self::HUB.to_owned(), role: Role::Admin, sites: None }
    }

    /// The values for [`Self::SEES`], and then `more`.
    pub fn seeing(&self, more: Vec<Value>) -> Vec<Value> {
        [params![self.sites.is_none(), self.sites.clone().unwrap_or_default()], more].concat()
    }

    pub fn sees(&self, site: Option<i64>) -> bool {
        self.sites.as_ref().is_none_or(|sites| site.is_some_and(|site| sites.contains(&site)))
    }

    /// `what` is a subject, as in "changing pricing.price".
    pub fn require(&self, role: Role, what: &str) -> Result<()> {
        if self.role < role {
            return Err(Error::forbidden(
                message!("hub-needs-needed-role-and", needed = role.label(), held = self.role.label())
                    .for_programs(format!("{what} needs the {role} role, and {} is a {}", self.name, self.role)),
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
