//! Which cabinets a change is for, and which layers of settings it is written to.

use std::fmt;
use std::str::FromStr;

use clawfleet_language::{Message, message};
use clawfleet_protocol::text::excerpt;
use clawfleet_protocol::topic::Name;
use serde::{Deserialize, Serialize};

use super::cabinets;
use crate::auth::site_access;
use crate::store::db::{FromValue, ToValue, Tx, Value};
use crate::store::names;
use crate::{Actor, Error, Result, params};

/// Written as `fleet`, `site:NAME`, `tag:NAME`, or a cabinet's id. A cabinet called `fleet` is `cabinet:fleet`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Target {
    Fleet,
    Site(String),
    /// The cabinets that have the tag now, each in its own layer.
    Tag(String),
    Cabinet(Name),
}

impl schemars::JsonSchema for Target {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Target".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let description = "`fleet`, `site:NAME`, `tag:NAME`, or a cabinet's id.";
        schemars::json_schema!({"type": "string", "description": description})
    }
}

impl FromStr for Target {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once(':') {
            None if text == "fleet" => Ok(Self::Fleet),
            None => text.parse().map(Self::Cabinet),
            Some(("cabinet", id)) => id.parse().map(Self::Cabinet),
            Some(("site", name)) => Ok(Self::Site(name.to_owned())),
            Some(("tag", name)) => Ok(Self::Tag(name.to_owned())),
            Some(_) => Err(format!("{:?} is no target; use fleet, site:NAME, tag:NAME or a cabinet", excerpt(text))),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fleet => f.write_str("fleet"),
            Self::Site(name) => write!(f, "site:{name}"),
            Self::Tag(name) => write!(f, "tag:{name}"),
            Self::Cabinet(id) if id.as_str() == "fleet" => write!(f, "cabinet:{id}"),
            Self::Cabinet(id) => write!(f, "{id}"),
        }
    }
}

impl TryFrom<String> for Target {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Target> for String {
    fn from(target: Target) -> Self {
        target.to_string()
    }
}

impl Target {
    pub fn label(&self) -> Message {
        let label = match self {
            Self::Fleet => message!("target-fleet"),
            Self::Site(name) => message!("target-site", name),
            Self::Tag(name) => message!("target-tag", name),
            Self::Cabinet(name) => message!("language-name", name),
        };
        label.for_programs(self.to_string())
    }

    /// The layers that a change to it is written to. A revoked cabinet takes none.
    pub fn scopes(&self, tx: &mut Tx, by: &Actor) -> Result<Vec<Scope>> {
        let scopes = self.layers(tx, by)?;
        if let Self::Cabinet(id) = self {
            cabinets::find(tx, by, id.as_str())?.in_fleet()?;
        }
        Ok(scopes)
    }

    /// The same for reading, which a revoked cabinet allows.
    pub fn layers(&self, tx: &mut Tx, by: &Actor) -> Result<Vec<Scope>> {
        Ok(match self {
            Self::Fleet => vec![Scope::Fleet],
            Self::Site(name) => vec![Scope::Site(site_access::find(tx, by, name)?)],
            Self::Cabinet(id) => match cabinets::find(tx, by, id.as_str()) {
                Err(error) if site_access::find(tx, by, id.as_str()).is_ok() => {
                    let hint = format!("there is no cabinet {id}; for the site, write site:{id}");
                    return Err(error.within(|missing| missing.for_programs(hint)));
                }
                found => vec![Scope::Cabinet(found?.number)],
            },
            Self::Tag(tag) => {
                let sql = "SELECT c.number FROM cabinets c JOIN tags t ON t.cabinet = c.number WHERE c.revoked = 0";
                let sql = format!("{sql} AND {} AND t.tag = $3 ORDER BY c.number", Actor::SEES);
                let stored = names::tag(tx, tag)?;
                let tagged: Vec<i64> = tx.all(&sql, by.seeing(params![stored]))?;
                if tagged.is_empty() {
                    return Err(Error::not_found(message!("hub-no-cabinet-has-tag", tag = excerpt(tag))));
                }
                tagged.into_iter().map(Scope::Cabinet).collect()
            }
        })
    }
}

/// One layer of settings. A cabinet's wins over its site's, and that over the fleet's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scope {
    Fleet,
    Site(i64),
    Cabinet(i64),
}

impl Scope {
    /// The layers of one cabinet, in order.
    pub fn stack(cabinet: i64, site: Option<i64>) -> impl Iterator<Item = Self> {
        [Some(Self::Fleet), site.map(Self::Site), Some(Self::Cabinet(cabinet))].into_iter().flatten()
    }

    /// This layer and those beneath it, in order.
    pub fn with_lower_layers(self, tx: &mut Tx) -> Result<Vec<Self>> {
        Ok(match self {
            Self::Fleet => vec![self],
            Self::Site(_) => vec![Self::Fleet, self],
            Self::Cabinet(cabinet) => {
                Self::stack(cabinet, tx.one("SELECT site FROM cabinets WHERE number = $1", params![cabinet])?).collect()
            }
        })
    }

    /// The cabinets that any of `scopes` bears on. One with no Pi takes no settings.
    pub fn cabinets(tx: &mut Tx, scopes: &[Self]) -> Result<Vec<i64>> {
        let (sites, cabinets) = Self::split(scopes);
        tx.all(
            "SELECT number FROM cabinets WHERE revoked = 0 AND mode <> 'hand_read'
                AND ($1 = 1 OR site IN LIST($2) OR number IN LIST($3)) ORDER BY number",
            params![scopes.contains(&Self::Fleet), sites, cabinets],
        )
    }

    /// Whether every one of them lies within the actor's sites, or is their own cabinet.
    pub fn are_within(tx: &mut Tx, scopes: &[Self], by: &Actor) -> Result<bool> {
        if by.sites.is_none() {
            return Ok(true);
        }
        let (sites, cabinets) = Self::split(scopes);
        let homes: Vec<_> =
            tx.all("SELECT DISTINCT site, owner FROM cabinets WHERE number IN LIST($1)", params![cabinets])?;
        Ok(!scopes.contains(&Self::Fleet)
            && sites
                .into_iter()
                .map(|site| (Some(site), None))
                .chain(homes)
                .all(|(site, owner)| by.sees_either(site, owner)))
    }

    pub fn require(tx: &mut Tx, scopes: &[Self], by: &Actor) -> Result<()> {
        if !Self::are_within(tx, scopes, by)? {
            return Err(Error::forbidden(
                message!("hub-reaches-beyond-your-sites")
                    .for_programs(format!("this reaches beyond the sites that {} has", by.name)),
            ));
        }
        Ok(())
    }

    /// As it would be typed. A site that has been removed has only its number.
    pub fn target(self, tx: &mut Tx) -> Result<Target> {
        Ok(match self {
            Self::Fleet => Target::Fleet,
            Self::Site(site) => Target::Site(
                tx.optional("SELECT name FROM sites WHERE number = $1", params![site])?.unwrap_or(format!("#{site}")),
            ),
            Self::Cabinet(cabinet) => {
                Target::Cabinet(tx.one("SELECT id FROM cabinets WHERE number = $1", params![cabinet])?)
            }
        })
    }

    /// For `scope IN LIST($1)`.
    pub fn list(scopes: impl IntoIterator<Item = Self>) -> Vec<String> {
        scopes.into_iter().map(|scope| scope.to_string()).collect()
    }

    /// The numbers of the sites among them, and of the cabinets.
    pub fn split(scopes: &[Self]) -> (Vec<i64>, Vec<i64>) {
        let (mut sites, mut cabinets) = (Vec::new(), Vec::new());
        for scope in scopes {
            match *scope {
                Self::Fleet => {}
                Self::Site(site) => sites.push(site),
                Self::Cabinet(cabinet) => cabinets.push(cabinet),
            }
        }
        (sites, cabinets)
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fleet => f.write_str("fleet"),
            Self::Site(site) => write!(f, "site:{site}"),
            Self::Cabinet(cabinet) => write!(f, "cabinet:{cabinet}"),
        }
    }
}

impl ToValue for Scope {
    fn to_value(&self) -> Value {
        self.to_string().to_value()
    }
}

impl FromValue for Scope {
    fn from_value(value: Value) -> Result<Self> {
        let text = String::from_value(value)?;
        match text.split_once(':').map(|(kind, number)| (kind, number.parse())) {
            None if text == "fleet" => Ok(Self::Fleet),
            Some(("site", Ok(site))) => Ok(Self::Site(site)),
            Some(("cabinet", Ok(cabinet))) => Ok(Self::Cabinet(cabinet)),
            _ => Err(Error::unavailable(format!("the database holds a layer for {text:?}, which is no scope"))),
        }
    }
}
