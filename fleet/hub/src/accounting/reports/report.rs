//! Figures for a span of local days, by period, site or cabinet.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use clawfleet_language::{Message, message};
use clawfleet_protocol::money::Currency;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::figures::{self, Figures, Filter};
use crate::auth::{scope, site_access};
use crate::registry::cabinets;
use crate::registry::calendar::{Day, Zones};
use crate::request::operation::page;
use crate::store::db::{FromRow, Tx};
use crate::store::names;
use crate::{Actor, Error, Hub, Operation, Result, Role, Route, params};

const MAX_DAYS: i64 = 3660;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Grouping {
    #[default]
    Day,
    /// From Monday.
    Week,
    Month,
    Site,
    Cabinet,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReportSort {
    /// By date, name or id.
    #[default]
    Key,
    /// Most first, within each currency.
    Takings,
    /// Most first.
    Plays,
    Prizes,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ReportRow {
    /// A day or a week's Monday as `2027-01-31`, a month as `2027-01`, a site's name (empty for none), or a cabinet's
    /// id.
    pub key: String,
    /// A cabinet's name, and the site where it earned these figures. One that has moved has a row for each site.
    pub name: String,
    pub site: Option<String>,
    #[schemars(with = "String")]
    pub currency: Currency,
    #[serde(flatten)]
    pub figures: Figures,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Total {
    #[schemars(with = "String")]
    pub currency: Currency,
    #[serde(flatten)]
    pub figures: Figures,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    pub by: Grouping,
    pub from: String,
    pub to: String,
    /// One for each key and currency. Every period has one, but a site or a cabinet only if it has any figures.
    pub rows: Vec<ReportRow>,
    /// The rows on all pages.
    pub count: u64,
    /// Of all pages, one for each currency.
    pub totals: Vec<Total>,
}

/// Takings, games and prizes over some days. A day is the local one at the site where the cabinet then stood. By day
/// for one cabinet, it is that cabinet's series, with its payout target.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetReport {
    #[serde(default)]
    pub by: Grouping,
    /// The first day, as `2027-01-01`. Unless given, the report has 30 days.
    pub from: Option<String>,
    /// The last day. Today unless given.
    pub to: Option<String>,
    /// Instead of `from` and `to`, as `2027-01`.
    pub month: Option<String>,
    /// Instead of dates: the last day is this many days before today, by each site's own clock. Yesterday is 1.
    pub days_ago: Option<u32>,
    /// With `days_ago`, how many days the report has. 1 unless given.
    pub days: Option<u32>,
    /// What was earned there, also by cabinets that have since moved.
    pub site: Option<String>,
    pub cabinet: Option<String>,
    pub tag: Option<String>,
    #[serde(default)]
    pub sort: ReportSort,
    #[serde(default)]
    pub reverse: bool,
    pub offset: Option<u32>,
    pub limit: Option<u32>,
}

impl Operation for GetReport {
    type Output = Report;
    const ROUTE: Route = Route::get("/reports", Role::Viewer).and_for(&[Role::Owner]);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Report> {
        self.rows(tx, by, page(self.limit)? as usize)
    }
}

/// The rows of the tables of days that a report is made from.
struct Source {
    /// The table that has each cabinet's days.
    table: &'static str,
    days: Filter,
    sites: Option<Vec<i64>>,
    cabinets: Option<Vec<i64>>,
}

impl Source {
    fn sums<K: FromRow>(&self, tx: &mut Tx, key: &str) -> Result<Vec<(K, Figures)>> {
        let table = if self.cabinets.is_some() { self.table } else { "site_days" };
        let Filter { sql, params } = self.days.clone().and_any("cabinet IN LIST(?)", self.cabinets.clone());
        let sums = figures::sums(Figures::COLUMNS);
        tx.all(&format!("SELECT {key}, {sums} FROM {table} WHERE {sql} GROUP BY {key}"), params)
    }
}

impl GetReport {
    /// As the operation, with any number of rows.
    pub(super) fn rows(&self, tx: &mut Tx, by: &Actor, limit: usize) -> Result<Report> {
        let site = self.site.as_deref().map(|site| site_access::find_any(tx, by, site)).transpose()?;
        let cabinet = self.cabinet.as_deref().map(|id| cabinets::find(tx, by, id)).transpose()?;
        let owned = by.owner.map(|owner| scope::ever_owned(tx, owner)).transpose()?;
        let sites = site.map(|site| vec![site]).or_else(|| by.sites.clone()).filter(|_| owned.is_none());
        let (zones, mut by_today) = (Zones::load(tx)?, BTreeMap::<Day, Vec<i64>>::new());
        let clocks = match &owned {
            Some(owned) => Some(sites_of(tx, owned.clone())?),
            None => sites.clone(),
        };
        for site in clocks.unwrap_or_else(|| zones.sites().collect()) {
            by_today.entry(zones.day(site, tx.now)).or_default().push(site);
        }
        let today = match site.or(cabinet.as_ref().map(|known| known.site.unwrap_or(0))) {
            Some(site) => zones.day(site, tx.now),
            None => by_today.keys().next_back().copied().unwrap_or_else(|| zones.day(0, tx.now)),
        };
        let ((mut from, mut to), (table, mut days)) = (self.span(today)?, figures::days_for(by));
        for (today, sites) in by_today.into_iter().filter(|_| self.days_ago.is_some()) {
            let (first, last) = self.span(today)?;
            days = days.and(&format!("NOT (site IN LIST(?) AND day NOT BETWEEN {} AND {})", first.0, last.0), sites);
            (from, to) = (from.min(first), to.max(last));
        }
        let mut cabinets = cabinet.as_ref().map(|known| vec![known.number]);
        if let Some(tag) = self.tag.as_deref().map(|tag| names::tag(tx, tag)).transpose()? {
            let sql = "SELECT cabinet FROM tags WHERE tag = $1 AND ($2 IS NULL OR cabinet = $2)";
            cabinets = Some(tx.all(sql, params![tag, cabinet.as_ref().map(|known| known.number)])?);
        }
        let days = days.and("day >= ?", from).and("day <= ?", to).and_any("site IN LIST(?)", sites.clone());
        let source = Source { table, days, sites, cabinets: cabinets.or(owned) };
        let (rows, count, totals) = if self.by == Grouping::Cabinet {
            let totals = source.sums(tx, "currency")?;
            let (rows, count) = self.by_cabinet(tx, by, &source, limit)?;
            (rows, count, total(totals))
        } else {
            let mut rows = match self.by {
                Grouping::Site => by_site(tx, &source)?,
                _ => self.by_period(tx, &source, (from, to), cabinet.and_then(|known| known.currency))?,
            };
            let (count, totals) = (rows.len(), total(rows.iter().map(|row| (row.currency, row.figures))));
            self.turn_to_page(&mut rows, limit, |row| (&row.key, row.currency, self.measure(&row.figures)));
            (rows, count, totals)
        };
        Ok(Report { by: self.by, from: from.to_string(), to: to.to_string(), rows, count: count as u64, totals })
    }

    fn span(&self, today: Day) -> Result<(Day, Day)> {
        if let Some(days_ago) = self.days_ago {
            let (to, days) = (today.plus(-i64::from(days_ago)), i64::from(self.days.unwrap_or(1)));
            if self.from.is_some() || self.to.is_some() || self.month.is_some() {
                return Err(Error::invalid("days_ago", Message::untranslated("give days_ago or dates, but not both")));
            }
            if !(1..=MAX_DAYS).contains(&days) || i64::from(days_ago) > MAX_DAYS {
                return Err(Error::invalid(
                    "days",
                    Message::untranslated(format!("days runs from 1, and days_ago from 0, to {MAX_DAYS}")),
                ));
            }
            return Ok((to.plus(1 - days), to));
        }
        if self.days.is_some() {
            return Err(Error::invalid("days", Message::untranslated("days goes only with days_ago")));
        }
        if let Some(month) = &self.month {
            if self.from.is_some() || self.to.is_some() {
                return Err(Error::invalid(
                    "month",
                    Message::untranslated("give a month, or from and to, but not both"),
                ));
            }
            return Day::parse_month("month", month).map(|first| (first, first.last_of_month()));
        }
        let to = self.to.as_deref().map_or(Ok(today), |to| Day::parse("to", to))?;
        let from = self.from.as_deref().map_or(Ok(to.plus(-29)), |from| Day::parse("from", from))?;
        match to.0 - from.0 {
            ..0 => Err(Error::invalid(
                "from",
                message!("hub-first-day-from-after", from = from.to_string(), to = to.to_string())
                    .for_programs(format!("from is {from}, which is after the last day, {to}")),
            )),
            MAX_DAYS.. => Err(Error::invalid("from", message!("hub-report-may-span-most", most = MAX_DAYS))),
            _ => Ok((from, to)),
        }
    }

    const fn measure(&self, figures: &Figures) -> u64 {
        match self.sort {
            ReportSort::Key => 0,
            ReportSort::Takings => figures.takings,
            ReportSort::Plays => figures.plays,
            ReportSort::Prizes => figures.prizes,
        }
    }

    fn turn_to_page<T>(&self, rows: &mut Vec<T>, limit: usize, parts: impl Fn(&T) -> (&String, Currency, u64)) {
        rows.sort_by(|one, other| {
            let ((key, currency, measure), (other_key, other_currency, other_measure)) = (parts(one), parts(other));
            let by_currency = currency.code().cmp(other_currency.code());
            let order = other_measure.cmp(&measure).then_with(|| key.cmp(other_key));
            let order = if self.reverse { order.reverse() } else { order };
            if self.sort == ReportSort::Takings { by_currency.then(order) } else { order.then(by_currency) }
        });
        rows.drain(..rows.len().min(self.offset.unwrap_or(0) as usize));
        rows.truncate(limit);
    }

    fn by_period(
        &self,
        tx: &mut Tx,
        source: &Source,
        (from, to): (Day, Day),
        currency: Option<Currency>,
    ) -> Result<Vec<ReportRow>> {
        let key = |day: Day| match self.by {
            Grouping::Month => day.month(),
            Grouping::Week => day.monday().to_string(),
            _ => day.to_string(),
        };
        let found: Vec<((Day, Currency), _)> = source.sums(tx, "day, currency")?;
        let mut currencies: BTreeMap<_, _> = found.iter().map(|((_, it), _)| (it.code(), *it)).collect();
        currencies.extend(currency.filter(|_| found.is_empty()).map(|it| (it.code(), it)));
        let mut sums = HashMap::<_, Figures>::new();
        found
            .iter()
            .for_each(|((day, currency), figures)| sums.entry((key(*day), *currency)).or_default().add(figures));
        let mut rows = Vec::new();
        for key in (from.0..=to.0).map(|day| key(Day(day))).collect::<BTreeSet<_>>() {
            for currency in currencies.values() {
                rows.push(row(key.clone(), *currency, sums.remove(&(key.clone(), *currency)).unwrap_or_default()));
            }
        }
        Ok(rows)
    }

    /// Only the figure that it is sorted by is summed for every cabinet, and the rest only for those on the page.
    fn by_cabinet(&self, tx: &mut Tx, by: &Actor, source: &Source, limit: usize) -> Result<(Vec<ReportRow>, usize)> {
        let Filter { sql, params } = Filter::new()
            .and_any("number IN LIST(?)", source.cabinets.clone())
            .and_any("number IN (SELECT cabinet FROM stays WHERE site IN LIST(?))", source.sites.clone());
        let ids = tx.all(&format!("SELECT number, id FROM cabinets WHERE {sql}"), params)?;
        let ids: HashMap<i64, String> = ids.into_iter().collect();
        let measure = match self.sort {
            // Sorting by key ignores the figure, so any column will do.
            ReportSort::Key | ReportSort::Plays => "plays",
            ReportSort::Takings => "takings",
            ReportSort::Prizes => "prizes",
        };
        let table = (source.table, "site");
        let found = figures::by_cabinet(tx, table, &[measure], &source.days, ids.keys().copied().collect())?;
        let named = |(cabinet, site, of, measure)| Some((cabinet, site, ids.get(&cabinet)?.clone(), of, measure));
        let mut found: Vec<(i64, i64, String, Currency, u64)> = found.into_iter().filter_map(named).collect();
        found.sort_by_key(|(_, site, ..)| *site);
        let count = found.len();
        self.turn_to_page(&mut found, limit, |(_, _, id, currency, measure)| (id, *currency, *measure));

        let shown: Vec<_> = found.iter().map(|(cabinet, ..)| *cabinet).collect();
        let sums = figures::by_cabinet(tx, table, Figures::COLUMNS, &source.days, shown.clone())?;
        let mut sums: HashMap<_, _> =
            sums.into_iter().map(|(cabinet, site, of, it)| ((cabinet, site, of), it)).collect();
        // A cabinet's name belongs to its present site.
        let sql = format!("SELECT number, name FROM cabinets c WHERE {} AND number IN LIST($3)", Actor::SEES);
        let names: HashMap<i64, String> = tx.all(&sql, by.seeing(params![shown]))?.into_iter().collect();
        let sites: HashMap<i64, String> = tx.all("SELECT number, name FROM sites", params![])?.into_iter().collect();
        let rows = found.into_iter().map(|(cabinet, site, id, currency, _)| {
            let figures = sums.remove(&(cabinet, site, currency)).unwrap_or_default();
            let (name, site) = (names.get(&cabinet).cloned().unwrap_or_default(), sites.get(&site).cloned());
            ReportRow { name, site, ..row(id, currency, figures) }
        });
        Ok((rows.collect(), count))
    }
}

/// The sites where these cabinets stand or have stood, with 0 for none.
fn sites_of(tx: &mut Tx, cabinets: Vec<i64>) -> Result<Vec<i64>> {
    let sql = "SELECT DISTINCT COALESCE(y.site, 0) FROM cabinets c LEFT JOIN stays y ON y.cabinet = c.number
               WHERE c.number IN LIST($1)";
    tx.all(sql, params![cabinets])
}

fn by_site(tx: &mut Tx, source: &Source) -> Result<Vec<ReportRow>> {
    let names: HashMap<i64, String> = tx.all("SELECT number, name FROM sites", params![])?.into_iter().collect();
    let named = |((site, currency), figures)| row(names.get(&site).cloned().unwrap_or_default(), currency, figures);
    Ok(source.sums(tx, "site, currency")?.into_iter().map(named).collect())
}

fn row(key: String, currency: Currency, figures: Figures) -> ReportRow {
    ReportRow { key, name: String::new(), site: None, currency, figures }
}

fn total(rows: impl IntoIterator<Item = (Currency, Figures)>) -> Vec<Total> {
    let mut totals = BTreeMap::new();
    for (currency, figures) in rows {
        totals.entry(currency.code()).or_insert(Total { currency, figures: Figures::default() }).figures.add(&figures);
    }
    totals.into_values().collect()
}
