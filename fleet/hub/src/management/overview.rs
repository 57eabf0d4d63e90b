//! Today, against the same day last week up to the same time, and who needs attention.

use std::cmp::Ordering;
use std::collections::{BTreeMap, HashMap, HashSet};

use clawfleet_protocol::money::Currency;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::cabinets::Cabinet;
use crate::accounting::reports::figures::{self, Filter};
use crate::alerts::AlertKind;
use crate::auth::{scope, site_access};
use crate::registry::cabinets::is_fault;
use crate::registry::calendar::{self, Day, Zones};
use crate::request::operation::page;
use crate::store::db::{FromRow, Row, Tx, Word, from_row};
use crate::store::names;
use crate::time::DAY_MS;
use crate::{Actor, Hub, Operation, Result, Role, Route, params, text};

/// The few figures that the overview compares. They are as in a report.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Earnings {
    pub takings: u64,
    pub plays: u64,
    pub prizes: u64,
    pub prize_cost: u64,
    pub costed_takings: u64,
    pub unsure_takings: u64,
    #[serde(default)]
    pub hand_prizes: u64,
}

impl Earnings {
    const COLUMNS: &[&str] =
        &["takings", "plays", "prizes", "prize_cost", "costed_takings", "unsure_takings", "hand_prizes"];

    fn add(&mut self, other: &Self) {
        self.takings += other.takings;
        self.plays += other.plays;
        self.prizes += other.prizes;
        self.prize_cost += other.prize_cost;
        self.costed_takings += other.costed_takings;
        self.unsure_takings += other.unsure_takings;
        self.hand_prizes += other.hand_prizes;
    }

    /// The prizes' cost over the takings, in millionths, where the cost is known.
    pub fn payout_ppm(&self) -> Option<u64> {
        figures::ppm(self.prize_cost, self.costed_takings)
    }

    /// Prizes in a million games.
    pub fn win_ppm(&self) -> Option<u64> {
        figures::ppm(self.prizes.saturating_sub(self.hand_prizes), self.plays)
    }
}

from_row!(Earnings { takings, plays, prizes, prize_cost, costed_takings, unsure_takings, hand_prizes });

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Comparison {
    #[schemars(with = "String")]
    pub currency: Currency,
    pub today: Earnings,
    /// The same day last week, up to the end of the same quarter of an hour.
    pub last_week: Earnings,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Glance")]
pub struct CabinetSummary {
    pub cabinet: Cabinet,
    /// One for each currency, the cabinet's own first. Empty if it has earned nothing on either day.
    pub earnings: Vec<Comparison>,
    /// The kinds of its open alerts, gravest first.
    pub open_alerts: Vec<AlertKind>,
    /// It has an open alert, a fault or a finding, or has refused its settings.
    pub needs_attention: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Counts {
    pub cabinets: u64,
    pub online: u64,
    /// These have no Pi, and so are neither online nor offline.
    #[serde(default)]
    pub hand_read: u64,
    pub attention: u64,
    pub faulted: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Overview {
    /// These two are of the cabinets that `search`, `site` and `tag` pick, whatever `show` is. The totals also have
    /// what was earned by cabinets that have since been revoked or moved away.
    pub counts: Counts,
    pub totals: Vec<Comparison>,
    pub rows: Vec<CabinetSummary>,
    /// The rows on all pages.
    pub count: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Show {
    #[default]
    All,
    Attention,
    Faulted,
    Online,
    Offline,
    /// These are left out of all the others.
    Revoked,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OverviewSort {
    /// The gravest first, and what nobody has acknowledged before what somebody has.
    #[default]
    Attention,
    Id,
    Name,
    Site,
    /// Most first, within each currency.
    Takings,
    /// The greatest fall in takings since last week first, within each currency.
    Change,
    /// Most first.
    Plays,
    Prizes,
    Payout,
}

/// Each cabinet's day so far, by the clock at its site.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetOverview {
    /// Words that must each be in the id, the name, the site's name or a tag, in any case.
    pub search: Option<String>,
    pub site: Option<String>,
    pub tag: Option<String>,
    /// Only this one.
    pub cabinet: Option<String>,
    /// Only those that take this currency now.
    pub currency: Option<String>,
    #[serde(default)]
    pub show: Show,
    #[serde(default)]
    pub sort: OverviewSort,
    #[serde(default)]
    pub reverse: bool,
    pub offset: Option<u32>,
    pub limit: Option<u32>,
}

/// As much of a cabinet as choosing and sorting need.
#[derive(Debug)]
struct Line {
    number: i64,
    id: String,
    name: String,
    site: i64,
    site_name: String,
    /// It has been revoked or has moved away, and only adds to the totals.
    has_left: bool,
    online: bool,
    is_hand_read: bool,
    is_faulted: bool,
    /// The cabinet has a problem that opens no alert.
    is_amiss: bool,
    currency: Option<Currency>,
    /// Each with whether it has been acknowledged.
    alerts: Vec<(bool, AlertKind)>,
    earnings: Vec<Comparison>,
}

impl FromRow for Line {
    fn from_row(row: &mut Row) -> Result<Self> {
        Ok(Self {
            number: row.get("number")?,
            id: row.get("id")?,
            name: row.get("name")?,
            site: row.get("site")?,
            site_name: row.get("site_name")?,
            has_left: row.get("has_left")?,
            online: row.get("online")?,
            is_hand_read: row.get("is_hand_read")?,
            is_faulted: row.json::<Vec<String>>("troubles")?.iter().any(|trouble| is_fault(trouble)),
            is_amiss: row.get("is_amiss")?,
            currency: row.get("currency")?,
            alerts: Default::default(),
            earnings: Default::default(),
        })
    }
}

impl Line {
    fn needs_attention(&self) -> bool {
        self.is_faulted || self.is_amiss || !self.alerts.is_empty()
    }

    fn urgency(&self) -> impl Ord + use<> {
        let unraised = self.is_faulted && !self.alerts.iter().any(|(_, kind)| *kind == AlertKind::Fault);
        let gravest = self.alerts.iter().copied().chain(unraised.then_some((false, AlertKind::Fault))).min();
        (!self.needs_attention(), gravest.is_none(), gravest)
    }

    fn main(&self) -> Comparison {
        let nothing = Comparison { currency: self.currency.unwrap_or_default(), ..Comparison::default() };
        self.earnings.first().copied().unwrap_or(nothing)
    }

    fn earned(&mut self, currency: Currency) -> &mut Comparison {
        let place = self.earnings.iter().position(|one| one.currency == currency).unwrap_or_else(|| {
            let place = if self.currency == Some(currency) { 0 } else { self.earnings.len() };
            self.earnings.insert(place, Comparison { currency, ..Comparison::default() });
            place
        });
        &mut self.earnings[place]
    }
}

impl Operation for GetOverview {
    type Output = Overview;
    const ROUTE: Route = Route::get("/overview", Role::Viewer).and_for(&[Role::Owner]);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Overview> {
        let site = self.site.as_deref().map(|site| site_access::find_any(tx, by, site)).transpose()?;
        let sites = site.map(|site| vec![site]).or_else(|| by.sites.clone()).filter(|_| by.owner.is_none());
        let (limit, mut lines) = (page(self.limit)?, self.lines(tx, sites.as_deref(), by.owner)?);
        let places: HashMap<_, _> = lines.iter().enumerate().map(|(place, line)| (line.number, place)).collect();
        let sql = "SELECT cabinet, acknowledged_by IS NOT NULL, kind FROM alerts WHERE cleared_ms IS NULL";
        for (cabinet, is_acknowledged, Word(kind)) in tx.all::<(i64, _, _)>(sql, params![])? {
            places.get(&cabinet).into_iter().for_each(|place| lines[*place].alerts.push((is_acknowledged, kind)));
        }
        for cabinet in tx.all::<i64>("SELECT cabinet FROM findings WHERE dismissed_by IS NULL", params![])? {
            places.get(&cabinet).into_iter().for_each(|place| lines[*place].is_amiss = true);
        }
        let totals = add_earnings(tx, by, &mut lines, &places, sites.as_deref())?;
        lines.retain(|line| !line.has_left);
        let count = |test: fn(&Line) -> bool| lines.iter().filter(|line| test(line)).count() as u64;
        let counts = Counts {
            cabinets: lines.len() as u64,
            online: count(|line| line.online),
            hand_read: count(|line| line.is_hand_read),
            attention: count(Line::needs_attention),
            faulted: count(|line| line.is_faulted),
        };
        let mut shown: Vec<_> = lines.iter().filter(|line| self.shows(line)).collect();
        shown.sort_by(|one, other| self.order(one, other));
        let count = shown.len() as u64;
        let shown: Vec<_> = shown.into_iter().skip(self.offset.unwrap_or(0) as usize).take(limit as usize).collect();
        let numbers: Vec<_> = shown.iter().map(|line| line.number).collect();
        let mut cabinets: HashMap<_, _> =
            Cabinet::select(tx, by, "c.number IN LIST($1)", params![numbers])?.into_iter().collect();
        let rows = shown.into_iter().filter_map(|line| {
            let mut open_alerts: Vec<_> = line.alerts.iter().map(|(_, kind)| *kind).collect();
            open_alerts.sort_unstable();
            open_alerts.dedup();
            let (cabinet, earnings) = (cabinets.remove(&line.number)?, line.earnings.clone());
            Some(CabinetSummary { cabinet, earnings, open_alerts, needs_attention: line.needs_attention() })
        });
        Ok(Overview { counts, totals, rows: rows.collect(), count })
    }
}

impl GetOverview {
    fn lines(&self, tx: &mut Tx, sites: Option<&[i64]>, owner: Option<i64>) -> Result<Vec<Line>> {
        let cabinet = self.cabinet.as_deref().map(|id| names::cabinet_id(tx, id)).transpose()?;
        let tag = self.tag.as_deref().map(|tag| names::tag(tx, tag)).transpose()?;
        // The name, the tags and the currency of a cabinet that has moved away are hidden from the actor, and cannot be
        // searched.
        let is_narrowed = [&self.search, &cabinet, &tag, &self.currency].iter().any(|it| it.is_some());
        let has_stood = if is_narrowed {
            "c.site IN LIST(?)"
        } else {
            "c.number IN (SELECT cabinet FROM stays WHERE site IN LIST(?))"
        };
        let has_owned =
            if is_narrowed { "c.owner = ?" } else { "c.number IN (SELECT cabinet FROM ownerships WHERE owner = ?)" };
        let Filter { sql, params } = (Filter::new().and("c.revoked >= ?", self.show == Show::Revoked))
            .and_any(has_owned, owner)
            .and_any(has_stood, sites.map(<[i64]>::to_vec))
            .and_any("c.id = ?", cabinet)
            .and_any("c.currency = ?", self.currency.as_deref().map(str::to_ascii_uppercase))
            .and_any("c.number IN (SELECT cabinet FROM tags WHERE tag = ?)", tag);
        let changed_owner = owner.map(|_| "OR COALESCE(c.owner, 0) <> $2").unwrap_or_default();
        let sql = format!(
            "SELECT c.number, c.id, c.name, COALESCE(c.site, 0) AS site, COALESCE(s.name, '') AS site_name, c.online,
                COALESCE(c.rejected_version, -1) = c.desired_version AND c.reported_version < c.desired_version AS is_amiss,
                c.currency, c.troubles, c.mode = 'hand_read' AS is_hand_read, c.revoked <> $1 {changed_owner} AS has_left
             FROM cabinets c LEFT JOIN sites s ON s.number = c.site WHERE {sql}"
        );
        let mut lines: Vec<Line> = tx.all(&sql, params)?;
        lines.iter_mut().for_each(|it| it.has_left |= sites.is_some_and(|sites| !sites.contains(&it.site)));
        // The two databases fold case differently, so this is done here.
        let search = text::line("search", self.search.as_deref().unwrap_or_default())?.to_lowercase();
        if !search.is_empty() {
            let tags: Vec<(i64, String)> = tx.all("SELECT cabinet, tag FROM tags", params![])?;
            for word in search.split_whitespace() {
                let has = |text: &String| text.to_lowercase().contains(word);
                let tagged: HashSet<_> = tags.iter().filter(|(_, tag)| has(tag)).map(|(cabinet, _)| *cabinet).collect();
                lines
                    .retain(|it| [&it.id, &it.name, &it.site_name].into_iter().any(has) || tagged.contains(&it.number));
            }
        }
        Ok(lines)
    }

    fn shows(&self, line: &Line) -> bool {
        match self.show {
            Show::All | Show::Revoked => true,
            Show::Attention => line.needs_attention(),
            Show::Faulted => line.is_faulted,
            Show::Online => line.online,
            Show::Offline => !line.online && !line.is_hand_read,
        }
    }

    fn order(&self, one: &Line, other: &Line) -> Ordering {
        let (ours, theirs) = (one.main(), other.main());
        let change = |it: &Comparison| i128::from(it.today.takings) - i128::from(it.last_week.takings);
        let order = match self.sort {
            OverviewSort::Attention => one.urgency().cmp(&other.urgency()),
            OverviewSort::Id => Ordering::Equal,
            OverviewSort::Name => (one.name.is_empty(), &one.name).cmp(&(other.name.is_empty(), &other.name)),
            OverviewSort::Site => (one.site == 0, &one.site_name).cmp(&(other.site == 0, &other.site_name)),
            OverviewSort::Takings => theirs.today.takings.cmp(&ours.today.takings),
            OverviewSort::Change => change(&ours).cmp(&change(&theirs)),
            OverviewSort::Plays => theirs.today.plays.cmp(&ours.today.plays),
            OverviewSort::Prizes => theirs.today.prizes.cmp(&ours.today.prizes),
            OverviewSort::Payout => (theirs.today.payout_ppm(), theirs.today.win_ppm())
                .cmp(&(ours.today.payout_ppm(), ours.today.win_ppm())),
        };
        let order = order.then_with(|| one.id.cmp(&other.id));
        let order = if self.reverse { order.reverse() } else { order };
        let is_money = matches!(self.sort, OverviewSort::Takings | OverviewSort::Change);
        if is_money { ours.currency.code().cmp(theirs.currency.code()).then(order) } else { order }
    }
}

/// Adds what was earned at `sites`, or anywhere. Returns the totals.
fn add_earnings(
    tx: &mut Tx,
    by: &Actor,
    lines: &mut [Line],
    places: &HashMap<i64, usize>,
    sites: Option<&[i64]>,
) -> Result<Vec<Comparison>> {
    let sql = "SELECT DISTINCT cabinet, site FROM stays
               WHERE cabinet IN (SELECT cabinet FROM stays WHERE from_ms > $1)";
    let recent_stays: Vec<(i64, i64)> = tx.all(sql, params![tx.now - 9 * DAY_MS])?;
    let moved: HashSet<_> = recent_stays.iter().map(|(cabinet, _)| *cabinet).collect();
    let unmoved = lines.iter().filter(|line| !moved.contains(&line.number)).map(|line| (line.number, line.site));
    // Sites whose clocks agree share their statements. A cabinet that has just moved is summed site by site.
    let (zones, mut clocks, mut groups) = (Zones::load(tx)?, HashMap::new(), BTreeMap::<_, Vec<i64>>::new());
    for (cabinet, site) in unmoved.chain(recent_stays.iter().copied()) {
        if places.contains_key(&cabinet) && sites.is_none_or(|sites| sites.contains(&site)) {
            let clock = *clocks.entry(site).or_insert_with(|| today_and_last_week(tx.now, &zones, site));
            groups.entry((clock, moved.contains(&cabinet).then_some(site))).or_default().push(cabinet);
        }
    }
    let is_at_site = format!("{} = ?", scope::site_at("slots.cabinet", "slots.start_ms"));
    let is_owned = format!("{} = ?", scope::owner_at("slots.cabinet", "slots.start_ms"));
    let (days, own) = figures::days_for(by);
    for (((day, from_ms, to_ms), site), cabinets) in groups {
        let (today, then) = (
            own.clone().and("day = ?", day).and_any("site = ?", site),
            Filter::new()
                .and("start_ms >= ?", from_ms)
                .and("start_ms <= ?", to_ms)
                .and_any(&is_at_site, site)
                .and_any(&is_owned, by.owner),
        );
        for (table, filter, is_today) in [(days, today, true), ("slots", then, false)] {
            for (cabinet, _, currency, sums) in
                figures::by_cabinet(tx, (table, "0"), Earnings::COLUMNS, &filter, cabinets.clone())?
            {
                let Some(earned) = places.get(&cabinet).map(|place| lines[*place].earned(currency)) else { continue };
                (if is_today { &mut earned.today } else { &mut earned.last_week }).add(&sums);
            }
        }
    }
    let mut totals = BTreeMap::new();
    for line in lines.iter().filter(|line| (line.currency.is_some() && !line.has_left) || !line.earnings.is_empty()) {
        for one in std::iter::once(line.main()).chain(line.earnings.iter().skip(1).copied()) {
            let nothing = Comparison { currency: one.currency, ..Comparison::default() };
            let total = totals.entry(one.currency.code()).or_insert(nothing);
            total.today.add(&one.today);
            total.last_week.add(&one.last_week);
        }
    }
    Ok(totals.into_values().collect())
}

/// Today; and when the same day last week began, and when its clock read what it does now.
fn today_and_last_week(now: i64, zones: &Zones, site: i64) -> (Day, i64, i64) {
    let (today, local) = (zones.day(site, now), calendar::local(now, zones.at(site)));
    let then = zones.at(site).to_timestamp(Day::of(local.date()).plus(-7).date().to_datetime(local.time()));
    (today, zones.start_ms(site, today.plus(-7)), then.map_or(now - 7 * DAY_MS, jiff::Timestamp::as_millisecond))
}
