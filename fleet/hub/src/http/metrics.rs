//! What Prometheus reads: the hub's own metrics, those of every cabinet that the actor may see, and which cabinets it
//! can scrape itself.

use std::collections::{BTreeMap, HashMap};

use clawfleet_language::Message;
use clawfleet_protocol::message::Health;
use clawfleet_protocol::money::Currency;
use clawfleet_protocol::trouble::Trouble;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use ureq::http::uri::Authority;

use super::exposition::Page;
use crate::accounting::stock::Stock;
use crate::alerts::AlertKind;
use crate::management::cabinets::{Cabinet, Sync};
use crate::registry::cabinets;
use crate::registry::cabinets::CabinetMode;
use crate::registry::sums::Sums;
use crate::store::db::{Tx, Word};
use crate::{Actor, Done, Error, Hub, Operation, Result, Role, Route, params};

/// All that is exported of one cabinet.
#[derive(Debug)]
struct Facts {
    cabinet: Cabinet,
    stock: Stock,
    health: Option<Health>,
    target_ppm: Option<u32>,
    alerts: Vec<AlertKind>,
}

impl Facts {
    fn has_pi(&self) -> bool {
        self.cabinet.mode != CabinetMode::HandRead
    }

    fn labels<'a>(&'a self, more: &[&'a str]) -> Vec<&'a str> {
        [&[self.cabinet.id.as_str(), self.cabinet.site.as_deref().unwrap_or_default()], more].concat()
    }
}

fn gather(tx: &mut Tx, by: &Actor) -> Result<Vec<Facts>> {
    #[derive(Deserialize)]
    struct Telemetry {
        health: Health,
    }
    let (clauses, seeing) = (format!("{} AND c.revoked = 0", Actor::SEES), by.seeing(params![]));
    let mut stocks: HashMap<_, _> = Stock::select(tx, by, &clauses, seeing.clone())?.into_iter().collect();
    let mut facts = HashMap::new();
    for (number, cabinet) in Cabinet::select(tx, by, &clauses, seeing.clone())? {
        let stock = stocks.remove(&number).unwrap_or_default();
        facts.insert(number, Facts { cabinet, stock, health: None, target_ppm: None, alerts: Vec::new() });
    }
    let sql = format!(
        "SELECT c.number, c.sums, t.message FROM cabinets c LEFT JOIN telemetry t ON t.cabinet = c.number WHERE {clauses}"
    );
    tx.each(&sql, seeing, |mut row| {
        let (number, sums, message): (i64, Sums, Option<String>) =
            (row.get("number")?, row.json("sums")?, row.get("message")?);
        let health = message.and_then(|text| serde_json::from_str(&text).ok()).map(|Telemetry { health }| health);
        facts.entry(number).and_modify(|facts| (facts.health, facts.target_ppm) = (health, sums.tally.target_ppm));
        Ok(())
    })?;
    for (number, Word(kind)) in tx.all("SELECT cabinet, kind FROM alerts WHERE cleared_ms IS NULL", params![])? {
        facts.entry(number).and_modify(|facts| facts.alerts.push(kind));
    }
    // Each family is sorted by cabinet, which takes one pass if the cabinets are in order already.
    let mut facts = Vec::from_iter(facts.into_values());
    facts.sort_by_cached_key(|it| it.cabinet.id.clone());
    Ok(facts)
}

/// A name, its help, and its value where the cabinet has one.
type Plain = (&'static str, &'static str, fn(&Facts) -> Option<f64>);

#[rustfmt::skip]
const PLAIN: &[Plain] = &[
    ("online", "Whether it is connected to the broker.", |it| it.has_pi().then_some(it.cabinet.online.into())),
    ("last_heard_timestamp_seconds", "When it last sent anything.", |it| Some(it.cabinet.heard_ms? as f64 / 1e3)),
    ("faults", "Faults that keep it out of service.", |it| Some(it.cabinet.faults.len() as f64)),
    ("open_alerts", "The hub's open alerts about it.", |it| Some(it.alerts.len() as f64)),
    ("settings_in_sync", "Whether it runs what the office wants.", |it| it.has_pi().then_some((it.cabinet.settings.sync == Sync::InSync).into())),
    ("plays_total", "Finished games.", |it| Some(it.cabinet.totals.plays as f64)),
    ("strong_plays_total", "Games held strong to the chute.", |it| Some(it.cabinet.totals.strong_plays as f64)),
    ("derived_plays_total", "Games that follow from the money, in monitor mode.", |it| (it.cabinet.mode == CabinetMode::Monitor).then_some(it.cabinet.totals.derived_plays as f64)),
    ("voided_plays_total", "Games cut short and refunded.", |it| Some(it.cabinet.totals.voided_plays as f64)),
    ("prizes_total", "Prizes won, stray and booked.", |it| Some(it.cabinet.totals.prizes as f64)),
    ("rejected_pulses_total", "Pulses that were not money.", |it| Some(it.cabinet.totals.rejected_pulses as f64)),
    ("entries_total", "Entries of its ledger that the hub holds.", |it| Some(it.cabinet.entries as f64)),
    ("target_win_ratio", "The prizes for each game that its policy aims at.", |it| Some(f64::from(it.target_ppm?) / 1e6)),
    ("stock_prizes", "Prizes left inside.", |it| Some(it.stock.left? as f64)),
    ("cash_box_ratio", "How full its cash box is.", |it| Some(it.stock.box_percent()? as f64 / 100.0)),
    ("unsent_entries", "Entries not yet acknowledged, at its last telemetry.", |it| Some(it.health.as_ref()?.unsent_entries as f64)),
    ("clock_synced", "Whether its clock has been set from the network.", |it| Some(it.health.as_ref()?.clock_synced.into())),
    ("disk_free_bytes", "Room on its SD card.", |it| Some(it.health.as_ref()?.disk_free_mib? as f64 * 1_048_576.0)),
    ("temperature_celsius", "The temperature of its processor.", |it| Some(it.health.as_ref()?.temperature_c?.into())),
    ("under_voltage", "Whether its Pi's supply has been too low in the last hour.", |it| Some(it.health.as_ref()?.under_voltage?.into())),
    ("signal_percent", "The signal of its modem, or else of its Wi-Fi.", |it| Some(it.health.as_ref()?.signal_percent?.into())),
];

fn write_cabinets(page: &mut Page, all: &[Facts]) {
    let and = |more: &[&'static str]| [&["cabinet", "site"], more].concat();
    let info = all.iter().map(|it| (it.labels(&[&it.cabinet.name, &it.cabinet.policy, &it.cabinet.software]), 1.0));
    page.family("cabinet_info", "Always 1.", &and(&["name", "policy", "version"]), info);
    let releases = all.iter().filter_map(|it| Some((it.labels(&[it.cabinet.release.as_ref()?.as_str()]), 1.0)));
    page.family("cabinet_release", "Present while it runs a release from the office.", &and(&["release"]), releases);
    for (name, help, value) in PLAIN {
        let series = all.iter().filter_map(|it| Some((it.labels(&[]), value(it)?)));
        page.family(&format!("cabinet_{name}"), help, &and(&[]), series);
    }
    // Its own currency is there from the start, or `increase` would miss the first coins.
    let takings = |it: &'_ Facts| -> Vec<(&'static str, f64)> {
        let taken = it.cabinet.takings.iter().filter_map(|(code, sum)| Some((code.parse().ok()?, sum.0 as f64)));
        taken.chain(it.cabinet.currency.map(|own| (own, 0.0))).map(|(of, sum)| (Currency::code(of), sum)).collect()
    };
    let series = all.iter().flat_map(|it| takings(it).into_iter().map(|(code, sum)| (it.labels(&[code]), sum)));
    page.family("cabinet_takings_minor_units_total", "Cash and cashless.", &and(&["currency"]), series);
    let series =
        all.iter().filter_map(|it| Some((it.labels(&[it.stock.currency?.code()]), it.stock.in_box.cash as f64)));
    page.family("cabinet_uncollected_cash_minor_units", "Cash since the last collection.", &and(&["currency"]), series);
    // A cabinet may call a fault anything, and a label must be one of a few.
    let known = |name: &String| name.parse().map_or("unknown", Trouble::name);
    let series = all.iter().flat_map(|it| it.cabinet.faults.iter().map(move |name| (it.labels(&[known(name)]), 1.0)));
    page.family("cabinet_fault", "Present while the fault is open.", &and(&["name"]), series);
    let series = all.iter().flat_map(|it| it.alerts.iter().map(|kind| (it.labels(&[kind.name()]), 1.0)));
    page.family("cabinet_alert", "Open alerts of this kind, present while there are any.", &and(&["kind"]), series);

    let codes = all.iter().flat_map(takings).filter_map(|(code, _)| Some((code, code.parse::<Currency>().ok()?)));
    let units =
        codes.collect::<BTreeMap<_, _>>().into_iter().map(|(code, it)| (vec![code], 10_u32.pow(it.decimals()).into()));
    page.family("currency_minor_units", "Minor units in a major one.", &["currency"], units);
    let online = all.iter().map(|it| {
        (
            vec![if it.cabinet.online {
                "online"
            } else if it.has_pi() {
                "offline"
            } else {
                "hand_read"
            }],
            1.0,
        )
    });
    let states = online.chain(["online", "offline"].map(|state| (vec![state], 0.0)));
    page.family("cabinets", "Cabinets that are not revoked.", &["state"], states);
    let open = all.iter().flat_map(|it| &it.alerts).map(|kind| (vec![kind.name()], 1.0));
    page.family(
        "open_alerts",
        "Open alerts.",
        &["kind"],
        open.chain(AlertKind::ALL.map(|kind| (vec![kind.name()], 0.0))),
    )
}

impl Hub {
    /// The page at `/metrics`. Of hubs that share a database, only the one that leads has the fleet's figures, so that
    /// a sum over all of them counts each cabinet once. This blocks.
    pub fn metrics(&self, by: &Actor) -> Result<String> {
        let (mut page, build) = (Page::default(), vec![self.fleet().as_str(), env!("CARGO_PKG_VERSION")]);
        page.family("build_info", "Always 1.", &["fleet", "version"], [(build, 1.0)]);
        page.one("broker_connected", "Whether this hub has its broker.", self.is_connected());
        page.one("database_writable", "Whether this hub can store what arrives.", self.db().write_problem().is_none());
        page.one("leading", "Whether this hub runs rollouts, commands and alerts.", self.is_leading());
        page.one("dropped_messages_total", "Messages that found no room in its inbox.", self.dropped_messages() as f64);
        if self.is_leading() || !self.db().is_shared() {
            let sql = "SELECT COUNT(*), MIN(created_ms) FROM notices";
            let (facts, (waiting, oldest_ms)): (_, (u32, Option<i64>)) =
                self.db().read(|tx| Ok((gather(tx, by)?, tx.one(sql, params![])?)))?;
            page.one("waiting_notices", "Notices that webhooks have yet to take.", waiting);
            let age_ms = oldest_ms.map_or(0, |oldest_ms| self.db().now() - oldest_ms);
            page.one("oldest_notice_age_seconds", "How long the oldest of them has waited.", age_ms as f64 / 1e3);
            write_cabinets(&mut page, &facts);
        }
        Ok(page.into_text())
    }
}

/// One cabinet, as Prometheus's HTTP service discovery wants it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ScrapeTarget {
    pub targets: Vec<String>,
    pub labels: BTreeMap<String, String>,
}

/// The cabinets that Prometheus can reach, for its `http_sd_configs`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListScrapeTargets {}

impl Operation for ListScrapeTargets {
    type Output = Vec<ScrapeTarget>;
    const ROUTE: Route = Route::get("/scrape-targets", Role::Viewer);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Self::Output> {
        let sql = format!(
            "SELECT c.scrape_address, c.id, COALESCE(s.name, '') FROM cabinets c LEFT JOIN sites s ON s.number = c.site
             WHERE {} AND c.revoked = 0 AND c.scrape_address <> '' ORDER BY c.id",
            Actor::SEES
        );
        let target = |(address, id, site)| ScrapeTarget {
            targets: vec![address],
            labels: [("cabinet".to_owned(), id), ("site".to_owned(), site)].into(),
        };
        Ok(tx.all(&sql, by.seeing(params![]))?.into_iter().map(target).collect())
    }
}

/// Says where Prometheus can reach a cabinet's `metrics.listen`. It is an admin's word and not the cabinet's, since
/// Prometheus will call whatever it names.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SetScrapeAddress {
    pub cabinet: String,
    /// As `HOST:PORT`; empty for none.
    pub address: String,
}

impl Operation for SetScrapeAddress {
    type Output = Done;
    const ROUTE: Route = Route::post("/cabinets/{cabinet}/scrape-address", Role::Admin);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Done> {
        let (cabinet, address) = (cabinets::find(tx, by, &self.cabinet)?.number, self.address.trim());
        let is_whole = |it: Authority| !it.host().is_empty() && it.port_u16().is_some_and(|port| port > 0);
        if !address.is_empty() && (address.len() > 260 || address.contains('@') || !address.parse().is_ok_and(is_whole))
        {
            return Err(Error::invalid(
                "address",
                Message::untranslated("write the address as HOST:PORT, such as mall-07.vpn:9750"),
            ));
        }
        tx.queue("UPDATE cabinets SET scrape_address = $2 WHERE number = $1", params![cabinet, address])
            .map(|()| Done {})
    }
}
