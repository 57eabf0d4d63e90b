//! What the office sees of its cabinets.

use std::collections::{BTreeMap, HashMap};

use clawfleet_language::{Message, message};
use clawfleet_protocol::books::Totals;
use clawfleet_protocol::entry::Epoch;
use clawfleet_protocol::money::{Amount, Currency};
use clawfleet_protocol::release::{Label, Program};
use clawfleet_protocol::topic::Name;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::accounting::ownership::{self, Ownership};
use crate::accounting::reports::figures;
use crate::auth::{scope, site_access};
use crate::control::settings::Config;
use crate::registry::cabinets::{CabinetMode, CabinetRecord, find, is_fault};
use crate::registry::calendar::Zones;
use crate::registry::findings::{Finding, FindingKind, ListFindings};
use crate::registry::ledger_state::LedgerState;
use crate::registry::sums::Sums;
use crate::request::operation::{MAX_PAGE, page};
use crate::store::db::{self, FromRow, Json, Row, Tx, Word};
use crate::store::names;
use crate::{Actor, Error, Hub, Operation, Result, Role, Route, params};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cabinet {
    #[schemars(with = "String")]
    pub id: Name,
    pub name: String,
    pub site: Option<String>,
    /// The person who rents or owns it now.
    #[serde(default)]
    pub owner: Option<String>,
    pub tags: Vec<String>,
    #[serde(default)]
    pub mode: CabinetMode,
    pub revoked: bool,
    /// It was sold or scrapped. It is revoked too.
    #[serde(default)]
    pub retired: bool,
    pub online: bool,
    /// When it last came online or went offline.
    pub since_ms: i64,
    /// Absent until it has connected.
    pub heard_ms: Option<i64>,
    /// The version of its daemon.
    pub software: String,
    /// The label of the release that it runs. It is absent while it runs its package's own program.
    #[serde(default)]
    #[schemars(with = "Option<String>")]
    pub release: Option<Label>,
    /// Its config has a key that may sign releases, and its rule profile allows them.
    #[serde(default)]
    pub takes_updates: bool,
    #[schemars(with = "Option<String>")]
    pub epoch: Option<Epoch>,
    /// As of its last telemetry.
    pub state: Option<String>,
    pub faults: Vec<String>,
    pub alerts: Vec<String>,
    /// What the hub has found amiss, and nobody has dismissed.
    pub findings: Vec<FindingKind>,
    #[schemars(with = "Option<String>")]
    pub currency: Option<Currency>,
    #[schemars(with = "Option<u64>")]
    pub price: Option<Amount>,
    pub policy: String,
    pub settings: SettingsState,
    /// The hub's own sums of the entries that it holds, in the periods that the actor may see. Money is in minor units.
    #[schemars(with = "BTreeMap<String, u64>")]
    pub totals: Totals,
    /// Cash and cashless, by currency.
    #[schemars(with = "BTreeMap<String, u64>")]
    pub takings: BTreeMap<String, Amount>,
    pub entries: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SettingsState {
    pub sync: Sync,
    pub desired_version: u64,
    pub reported_version: u64,
    /// Why the cabinet refused the desired version.
    pub refusal: Option<String>,
    /// `refusal` as a code and its values.
    #[serde(default)]
    pub cause: Option<Message>,
    /// What was changed at the cabinet, over the fleet's settings.
    pub drift: BTreeMap<String, Value>,
    /// The keys that the office sets but the cabinet's version does not have. They are sent once it is upgraded.
    /// In monitor mode, they are the keys that the original board decides.
    #[serde(default)]
    pub held_back: Vec<String>,
    /// No game can be won with the settings that it runs.
    #[serde(default)]
    pub unwinnable: bool,
}

/// Whether a cabinet runs what the office wants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Sync {
    InSync,
    /// It has yet to report the desired version, or has not reported any.
    Pending,
    Refused,
    /// It runs that version, with changes made at the cabinet.
    Drifted,
    /// It runs a version that this hub did not issue, as after a restore from an old backup.
    Ahead,
}

impl FromRow for SettingsState {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (desired_version, reported_version): (u64, u64) =
            (row.get("desired_version")?, row.get("reported_version")?);
        let (rejected, reason): (Option<u64>, _) = (row.get("rejected_version")?, row.get("rejection")?);
        let (drift, has_reported): (BTreeMap<_, _>, bool) = (row.json("drift")?, row.get("has_reported")?);
        let refusal = (rejected == Some(desired_version) && reported_version < desired_version).then_some(reason);
        let sync = match reported_version.cmp(&desired_version) {
            _ if refusal.is_some() => Sync::Refused,
            _ if !has_reported => Sync::Pending,
            std::cmp::Ordering::Less => Sync::Pending,
            std::cmp::Ordering::Greater => Sync::Ahead,
            _ if drift.is_empty() => Sync::InSync,
            _ => Sync::Drifted,
        };
        Ok(Self {
            sync,
            desired_version,
            reported_version,
            cause: row.json::<Option<_>>("rejection_cause")?.filter(|_| refusal.is_some()),
            refusal,
            drift,
            held_back: row.json("held_back")?,
            unwinnable: row.get("unwinnable")?,
        })
    }
}

impl FromRow for Cabinet {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (faults, alerts) = row.json::<Vec<String>>("troubles")?.into_iter().partition(|trouble| is_fault(trouble));
        let Sums { totals, takings, entries, .. } = row.json("sums")?;
        let program: Option<Program> = row.json("program")?;
        Ok(Self {
            id: row.get("id")?,
            name: row.get("name")?,
            site: row.get("site")?,
            owner: row.get("owner")?,
            tags: Vec::new(),
            mode: row.get::<Word<_>>("mode")?.0,
            revoked: row.get("revoked")?,
            retired: row.get("retired")?,
            online: row.get("online")?,
            since_ms: row.get("since_ms")?,
            heard_ms: row.get("heard_ms")?,
            software: row.get("software")?,
            takes_updates: program.is_some(),
            release: program.map(|program| program.id.label).filter(|label| !label.is_package()),
            epoch: row.get("epoch")?,
            state: row.get("state")?,
            faults,
            alerts,
            findings: Vec::new(),
            currency: row.get("currency")?,
            price: row.get("price")?,
            policy: row.get("policy")?,
            settings: SettingsState::from_row(row)?,
            totals,
            takings,
            entries,
        })
    }
}

impl Cabinet {
    /// Those that `clauses` pick, with their numbers. It follows `WHERE`, over `cabinets c` and their `sites s`.
    pub fn select(tx: &mut Tx, by: &Actor, clauses: &str, params: Vec<db::Value>) -> Result<Vec<(i64, Self)>> {
        let sql = format!(
            "SELECT c.number, c.id, c.name, s.name AS site, c.mode, c.revoked, c.online, c.since_ms, c.heard_ms, c.software,
                c.epoch, c.state, c.currency, c.price, c.policy, c.desired_version, c.reported_version, c.rejected_version,
                c.rejection, c.rejection_cause, c.drift, c.held_back, c.unwinnable,
                (SELECT COUNT(*) FROM reported r WHERE r.cabinet = c.number) AS has_reported, c.troubles, c.sums, c.retired, c.program, (SELECT name FROM owners WHERE number = c.owner) AS owner
             FROM cabinets c LEFT JOIN sites s ON s.number = c.site WHERE {clauses}"
        );
        let mut cabinets: Vec<(i64, Self)> = tx.all(&sql, params)?;
        let numbers: Vec<_> = cabinets.iter().map(|(number, _)| *number).collect();
        let mut by_number: HashMap<_, _> = cabinets.iter_mut().map(|(number, cabinet)| (*number, cabinet)).collect();
        let sql = "SELECT cabinet, tag FROM tags WHERE cabinet IN LIST($1) ORDER BY tag";
        for (number, tag) in tx.all(sql, params![numbers])? {
            by_number.entry(number).and_modify(|cabinet| cabinet.tags.push(tag));
        }
        let sql = "SELECT DISTINCT cabinet, kind FROM findings WHERE cabinet IN LIST($1) AND dismissed_by IS NULL
                   ORDER BY kind";
        for (number, Word(kind)) in tx.all(sql, params![numbers])? {
            by_number.entry(number).and_modify(|cabinet| cabinet.findings.push(kind));
        }
        let partly_hidden = scope::partly_hidden(tx, by, numbers)?;
        for (number, cabinet) in cabinets.iter_mut().filter(|(number, _)| partly_hidden.contains(number)) {
            Sums { totals: cabinet.totals, takings: cabinet.takings, entries: cabinet.entries, .. } =
                figures::visible_sums(tx, by, *number)?;
        }
        Ok(cabinets)
    }
}

/// The cabinets that the actor may see, by id.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListCabinets {
    pub site: Option<String>,
    pub tag: Option<String>,
    pub online: Option<bool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mode: Option<CabinetMode>,
    /// Those that have been retired too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub retired: bool,
    /// Only ids that sort after this one.
    pub after: Option<String>,
    /// 10,000 unless given.
    pub limit: Option<u32>,
}

impl Operation for ListCabinets {
    type Output = Vec<Cabinet>;
    const ROUTE: Route = Route::get("/cabinets", Role::Viewer).and_for(&[Role::Owner]);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Self::Output> {
        let site = self.site.map(|site| site_access::find_any(tx, by, &site)).transpose()?;
        let tag = self.tag.map(|tag| names::tag(tx, &tag)).transpose()?;
        let clauses = format!(
            "{} AND ($3 IS NULL OR c.site = $3) AND ($4 IS NULL OR c.number IN (SELECT cabinet FROM tags WHERE tag = $4))
             AND ($5 IS NULL OR (c.online = $5 AND c.mode <> 'hand_read')) AND ($9 IS NULL OR c.mode = $9)
             AND c.id > $6 AND ($8 = 1 OR c.retired = 0) ORDER BY c.id LIMIT $7",
            Actor::SEES
        );
        let (after, limit) = (self.after.unwrap_or_default(), page(self.limit.or(Some(MAX_PAGE)))?);
        let found = Cabinet::select(
            tx,
            by,
            &clauses,
            by.seeing(params![site, tag, self.online, after, limit, self.retired, self.mode.map(Word)]),
        )?;
        Ok(found.into_iter().map(|(_, cabinet)| cabinet).collect())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CabinetDetail {
    #[serde(flatten)]
    pub cabinet: Cabinet,
    /// Its last `telemetry` message: the cabinet's own status, totals and health.
    pub telemetry: Option<Value>,
    pub telemetry_ms: Option<i64>,
    /// Its last `settings/reported` message.
    pub reported: Option<Value>,
    /// The fleet's layer that it should run, without the keys that are held back.
    pub desired: Config,
    pub open_findings: Vec<Finding>,
    /// Absent until the hub has an entry of it.
    #[serde(default)]
    pub ledger: Option<LedgerState>,
    /// Its site's, or else the fleet's.
    #[serde(default)]
    pub time_zone: String,
    /// Its owners, newest first. An owner sees only their own periods, and somebody who is limited to sites sees none.
    #[serde(default)]
    pub ownerships: Vec<Ownership>,
}

impl CabinetDetail {
    /// What was seen when one of its faults or alerts was raised.
    pub fn trouble_detail(&self, name: &str) -> &str {
        let told = self.telemetry.as_ref().and_then(|telemetry| telemetry["details"][name].as_str());
        self.ledger.as_ref().and_then(|ledger| Some(ledger.details.get(name)?.as_str())).or(told).unwrap_or_default()
    }
}

/// All that the hub knows of one cabinet now.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetCabinet {
    pub cabinet: String,
}

impl Operation for GetCabinet {
    type Output = CabinetDetail;
    const ROUTE: Route = Route::get("/cabinets/{cabinet}", Role::Viewer).and_for(&[Role::Owner]);

    fn run(self, tx: &mut Tx, by: &Actor, hub: &Hub) -> Result<CabinetDetail> {
        let CabinetRecord { number, site, .. } = find(tx, by, &self.cabinet)?;
        let found = Cabinet::select(tx, by, "c.number = $1", params![number])?.pop();
        let (_, cabinet) = found.ok_or_else(|| Error::not_found(message!("hub-cabinet-has-gone")))?;
        type StoredJson = Option<Json<Value>>;
        let (telemetry, telemetry_ms, reported, desired): (StoredJson, _, StoredJson, Option<Json<Config>>) = tx.one(
            "SELECT t.message, t.time_ms, r.message, d.config FROM desired d
             LEFT JOIN telemetry t ON t.cabinet = d.cabinet LEFT JOIN reported r ON r.cabinet = d.cabinet
             WHERE d.cabinet = $1",
            params![number],
        )?;
        let mut telemetry = telemetry.map(|Json(message)| message);
        if let Some(Value::Object(fields)) = &mut telemetry
            && scope::is_partly_hidden(tx, by, number)?
        {
            fields.insert("totals".to_owned(), serde_json::to_value(cabinet.totals)?);
            fields.remove("since_collection");
        }
        Ok(CabinetDetail {
            cabinet,
            ledger: LedgerState::load(tx, number)?,
            time_zone: Zones::one(tx, site)?.iana_name().unwrap_or("UTC").to_owned(),
            ownerships: ownership::of_cabinet(tx, by, number)?,
            telemetry,
            telemetry_ms,
            reported: reported.map(|Json(message)| message),
            desired: desired.map(|Json(config)| config).unwrap_or_default(),
            open_findings: ListFindings { cabinet: Some(self.cabinet), ..ListFindings::default() }.run(tx, by, hub)?,
        })
    }
}
