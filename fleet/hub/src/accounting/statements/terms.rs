//! A site's terms: a share of the takings, a rent, or both.

use clawfleet_language::message;
use clawfleet_protocol::money::{Amount, Currency};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::accounting::closed_months;
use crate::auth::site_access;
use crate::registry::calendar::{Day, Zones};
use crate::store::db::{FromRow, Row, Tx};
use crate::{Actor, Done, Error, Hub, Operation, Result, Role, Route, params};

pub(super) const WHOLE: u32 = 10_000;

/// A site's terms, from one month until the next terms.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Commission {
    /// As `2027-01`.
    pub since: String,
    /// The site's share of the takings, in hundredths of a percent.
    pub basis_points: u32,
    /// For each month, in minor units of `currency`.
    pub rent: u64,
    #[schemars(with = "Option<String>")]
    pub currency: Option<Currency>,
    /// Taken off the takings before the share, in hundredths of a percent.
    #[serde(default)]
    pub tax_basis_points: u32,
    /// Taken off the cashless takings before the share, in hundredths of a percent.
    #[serde(default)]
    pub card_fee_basis_points: u32,
    /// The least share for a month, in minor units of `currency`.
    #[serde(default)]
    pub minimum: u64,
    /// The rent and the minimum count only for the days on which the site had a cabinet.
    #[serde(default)]
    pub part_month: bool,
}

pub(super) const COLUMNS: &str =
    "basis_points, rent, currency, tax_basis_points, card_fee_basis_points, minimum, part_month";

impl FromRow for Commission {
    fn from_row(row: &mut Row) -> Result<Self> {
        Ok(Self {
            since: row.get::<Day>("from_day")?.month(),
            basis_points: row.get("basis_points")?,
            rent: row.get("rent")?,
            currency: row.get("currency")?,
            tax_basis_points: row.get("tax_basis_points")?,
            card_fee_basis_points: row.get("card_fee_basis_points")?,
            minimum: row.get("minimum")?,
            part_month: row.get("part_month")?,
        })
    }
}

/// Reads a percentage from 0 to 100 with up to two decimals, as `12.5`.
pub fn basis_points(percent: &str) -> Option<u32> {
    // Hundredths are read just as cents are.
    let hundredths = Currency::USD.parse_major(percent.trim_end_matches('%')).ok()?;
    u32::try_from(hundredths.0).ok().filter(|points| *points <= WHOLE)
}

/// A site's, newest first.
pub fn commissions(tx: &mut Tx, site: i64) -> Result<Vec<Commission>> {
    tx.all(
        &format!("SELECT from_day, {COLUMNS} FROM commissions WHERE site = $1 ORDER BY from_day DESC"),
        params![site],
    )
}

/// Those of a site's terms, newest first, that hold in a month such as `2027-01`.
pub fn terms_in<'a>(all: &'a [Commission], month: &str) -> Option<&'a Commission> {
    all.iter().find(|terms| terms.since.as_str() <= month)
}

/// Sets a site's terms from one month until its next terms. The statements of other months stay as they were. For a
/// closed month, the difference becomes an adjustment line in the next open month.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SetCommission {
    pub site: String,
    /// The site's share of the takings, in hundredths of a percent: 2,500 is 25%.
    #[serde(default)]
    pub basis_points: u32,
    /// For each month, in minor units of `currency`.
    #[serde(default)]
    pub rent: u64,
    /// Needed with a rent or a minimum.
    #[schemars(with = "Option<String>")]
    pub currency: Option<Currency>,
    /// As `2027-01`. Unless given, this month; or for a site's first terms, the month of its first takings that is
    /// after every closed month.
    pub since: Option<String>,
    /// Taken off the takings before the share, in hundredths of a percent. This and the next three stay as they are in
    /// that month, unless they are given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tax_basis_points: Option<u32>,
    /// Taken off the cashless takings before the share, in hundredths of a percent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub card_fee_basis_points: Option<u32>,
    /// The least share for a month, in minor units of `currency`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub minimum: Option<u64>,
    /// The rent and the minimum count only for the days on which the site has a cabinet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part_month: Option<bool>,
}

impl Operation for SetCommission {
    type Output = Done;
    const ROUTE: Route = Route::post("/sites/{site}/commission", Role::Manager);

    fn run(self, tx: &mut Tx, by: &Actor, _: &Hub) -> Result<Done> {
        let site = site_access::find_any(tx, by, &self.site)?;
        by.require_whole_fleet("changing what a site is owed")?;
        let all = commissions(tx, site)?;
        let today = Zones::of_sites(tx, vec![site])?.day(site, tx.now);
        let since = match &self.since {
            Some(month) => Day::parse_month("since", month)?,
            None if !all.is_empty() => today.first_of_month(),
            None => {
                let sql = "SELECT MIN(day) FROM cabinet_days
                           WHERE cabinet IN (SELECT cabinet FROM stays WHERE site = $1) AND site = $1";
                let first = tx.one::<Option<Day>>(sql, params![site])?.map_or(today, |first| first.min(today));
                let first_open = closed_months::all(tx)?.last().map_or(Day(0), |month| month.next_month());
                first.first_of_month().max(first_open)
            }
        };
        let Commission {
            basis_points,
            rent,
            currency,
            tax_basis_points,
            card_fee_basis_points,
            minimum,
            part_month,
            ..
        } = self.over(&terms_in(&all, &since.month()).cloned().unwrap_or_default())?;
        tx.queue("DELETE FROM commissions WHERE site = $1 AND from_day = $2", params![site, since])?;
        let row = params![
            site,
            since,
            basis_points,
            rent,
            currency,
            tax_basis_points,
            card_fee_basis_points,
            minimum,
            part_month
        ];
        tx.insert(&format!("commissions (site, from_day, {COLUMNS})"), vec![row], "")?;
        closed_months::note_since(tx, since).map(|()| Done {})
    }
}

impl SetCommission {
    /// The new terms. Optional values that were not given come from `old`.
    fn over(&self, old: &Commission) -> Result<Commission> {
        let (minimum, kept_currency) = match self.minimum {
            Some(minimum) => (minimum, None),
            None => (old.minimum, old.currency.filter(|_| old.minimum > 0)),
        };
        let terms = Commission {
            since: String::new(),
            basis_points: self.basis_points,
            rent: self.rent,
            currency: self.currency.or(kept_currency).filter(|_| self.rent > 0 || minimum > 0),
            tax_basis_points: self.tax_basis_points.unwrap_or(old.tax_basis_points),
            card_fee_basis_points: self.card_fee_basis_points.unwrap_or(old.card_fee_basis_points),
            minimum,
            part_month: self.part_month.unwrap_or(old.part_month),
        };
        let too_large = || format!("rent may be {} minor units at most", Amount::MAX_SETTING);
        let (field, why) = match terms {
            Commission { basis_points, .. } if basis_points > WHOLE => {
                ("basis_points", message!("hub-sites-share-runs-from"))
            }
            Commission { tax_basis_points: tax, card_fee_basis_points: fee, .. } if tax.saturating_add(fee) > WHOLE => {
                ("tax_basis_points", message!("terms-deductions-too-large"))
            }
            Commission { rent, .. } if rent > Amount::MAX_SETTING.0 => {
                ("rent", message!("hub-too-large-rent").for_programs(too_large()))
            }
            Commission { minimum, .. } if minimum > Amount::MAX_SETTING.0 => {
                ("minimum", message!("terms-minimum-too-large"))
            }
            Commission { rent: 1.., .. } if self.currency.is_none() => {
                ("currency", message!("hub-rent-needs-currency"))
            }
            Commission { minimum: 1.., currency: None, .. } => ("currency", message!("terms-minimum-needs-currency")),
            Commission { currency, .. } if kept_currency.is_some_and(|kept| Some(kept) != currency) => {
                ("minimum", message!("terms-minimum-in-other-currency"))
            }
            _ => return Ok(terms),
        };
        Err(Error::invalid(field, why))
    }
}

/// An archived site is coming back. Its terms hold again from this month, and the months between stay without rent.
pub(crate) fn waive_rent_while_archived(tx: &mut Tx, site: i64) -> Result<()> {
    let first: Day = tx.one("SELECT archived FROM sites WHERE number = $1", params![site])?;
    let this_month = Zones::of_sites(tx, vec![site])?.day(site, tx.now).first_of_month();
    for month in [this_month, first].into_iter().filter(|_| first < this_month) {
        tx.queue(
            &format!(
                "INSERT INTO commissions (site, from_day, {COLUMNS})
             SELECT site, $2, {COLUMNS} FROM commissions WHERE site = $1 AND from_day <= $2
             ORDER BY from_day DESC LIMIT 1 ON CONFLICT DO NOTHING"
            ),
            params![site, month],
        )?;
    }
    let sql = "UPDATE commissions SET rent = 0, minimum = 0, currency = NULL WHERE site = $1 AND from_day >= $2 AND from_day < $3";
    tx.queue(sql, params![site, first, this_month])
}
