//! The sites where cabinets stand.

use clawfleet_language::message;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::store::db::Tx;
use crate::store::db::{FromRow, Row};
use crate::{Actor, Error, Hub, Operation, Result, Role, Route, params};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Site {
    pub name: String,
    /// An IANA name, such as `Asia/Taipei`.
    pub time_zone: String,
    /// When its business day ends, as `04:00`.
    #[serde(default)]
    pub day_ends: String,
    /// Where to drive to, and whom to ask for there.
    #[serde(default)]
    pub address: String,
    #[serde(default)]
    pub contact: String,
    /// It has been removed, and only its history is left.
    #[serde(default)]
    pub archived: bool,
    pub cabinets: u64,
    pub online: u64,
}

impl FromRow for Site {
    fn from_row(row: &mut Row) -> Result<Self> {
        let minutes: i64 = row.get("day_ends")?;
        Ok(Self {
            name: row.get("name")?,
            time_zone: row.get("time_zone")?,
            day_ends: format!("{:02}:{:02}", minutes / 60, minutes % 60),
            address: row.get("address")?,
            contact: row.get("contact")?,
            archived: row.get("archived")?,
            cabinets: row.get("cabinets")?,
            online: row.get("online")?,
        })
    }
}

/// Every site that the actor may see and that is not archived.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListSites {}

impl Operation for ListSites {
    type Output = Vec<Site>;
    const ROUTE: Route = Route::get("/sites", Role::Viewer).and_for(&[Role::Collector, Role::Owner]);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Self::Output> {
        Ok(select(tx, by.sites.clone())?.into_iter().filter(|site| !site.archived).collect())
    }
}

/// These sites, or all, by name.
pub(crate) fn select(tx: &mut Tx, sites: Option<Vec<i64>>) -> Result<Vec<Site>> {
    tx.all(
        &format!(
            "SELECT s.name, s.time_zone, s.day_ends, s.address, s.contact, s.archived,
                    COUNT(c.number) AS cabinets,
                CAST(COALESCE(SUM(c.online), 0) AS BIGINT) AS online
             FROM sites s LEFT JOIN cabinets c ON c.site = s.number AND c.retired = 0
             WHERE $1 = 1 {} s.number IN LIST($2) GROUP BY s.number ORDER BY s.name",
            // Spelled apart, so that a few sites are found by their key.
            if sites.is_some() { "AND" } else { "OR" }
        ),
        params![true, sites.unwrap_or_default()],
    )
}

pub(crate) fn one(tx: &mut Tx, site: i64) -> Result<Site> {
    select(tx, Some(vec![site]))?.pop().ok_or_else(|| Error::not_found(message!("hub-site-has-gone")))
}
