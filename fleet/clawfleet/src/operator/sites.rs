//! `site`: where cabinets stand.

use anyhow::Result;
use clawfleet_hub::accounting::reports::history::BackdateMove;
use clawfleet_hub::accounting::statements::{self, Commission, SetCommission};
use clawfleet_hub::management::sites::{AddSite, EditSite, GetSite, RemoveSite};
use clawfleet_hub::registry::hours::Hours;
use clawfleet_hub::registry::opening::SetOpeningHours;
use clawfleet_hub::registry::sites::ListSites;
use clawfleet_protocol::money::Currency;

use super::output::Table;
use super::reports::{minor_units, money, percent};
use super::{Group, Session};

#[derive(Debug, clap::Subcommand)]
pub enum Action {
    /// List the sites (the default)
    List,
    /// Add one. `clawfleet edit ID --site NAME` then moves a cabinet to it
    Add {
        name: String,
        /// Such as Asia/Taipei [default: the fleet's]
        #[arg(long, value_name = "ZONE")]
        time_zone: Option<String>,
    },
    /// Rename one, or change its address, its contact, its time zone or the end of its day
    Edit {
        site: String,
        /// Its new name
        #[arg(long, required_unless_present_any = ["time_zone", "day_ends", "address", "contact"])]
        name: Option<String>,
        /// Such as Asia/Taipei
        #[arg(long, value_name = "ZONE")]
        time_zone: Option<String>,
        /// Such as 04:00: what is earned before this time belongs to the day before
        #[arg(long, value_name = "TIME")]
        day_ends: Option<String>,
        /// Where a collector drives to
        #[arg(long)]
        address: Option<String>,
        /// Whom to ask for there, such as a name and a phone number
        #[arg(long)]
        contact: Option<String>,
    },
    /// Show one's opening hours and commission
    Show { site: String },
    /// Say when one is open, by its own clock
    Hours {
        site: String,
        /// Such as "mon-fri 10:00-22:00" "sat,sun 09:00-01:00"
        #[arg(value_parser = hours, required_unless_present = "always")]
        hours: Vec<Hours>,
        /// It never closes
        #[arg(long, conflicts_with = "hours")]
        always: bool,
    },
    /// Say what one is owed. Earlier and later terms stay
    Commission {
        site: String,
        /// Its share of the takings, as 25 or 12.5
        #[arg(value_parser = basis_points)]
        percent: u32,
        /// For each month, in major units
        #[arg(long, requires = "currency", value_name = "AMOUNT")]
        rent: Option<String>,
        /// The currency of the rent and the minimum
        #[arg(long, value_name = "CODE")]
        currency: Option<Currency>,
        /// As 2027-01 [default: this month; first terms also hold for the past]
        #[arg(long, value_name = "MONTH")]
        since: Option<String>,
        /// The percentage of the takings to take off before the share. This and the next three stay unless given
        #[arg(long, value_parser = basis_points, value_name = "PERCENT")]
        tax: Option<u32>,
        /// The percentage of the phone and card payments to take off before the share
        #[arg(long, value_parser = basis_points, value_name = "PERCENT")]
        card_fee: Option<u32>,
        /// The least share for a month, in major units
        #[arg(long, requires = "currency", value_name = "AMOUNT")]
        minimum: Option<String>,
        /// Count the rent and the minimum only for the days with a cabinet; --part-month=false ends that
        #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
        part_month: Option<bool>,
    },
    /// Count a cabinet's takings at its present site from an earlier day, for a move that was entered late
    Backdate {
        cabinet: String,
        /// As 2027-01-31
        since: String,
    },
    /// Archive one that has no cabinets. Its settings and schedules go, and its statements stay
    Remove { site: String },
}

fn hours(text: &str) -> Result<Hours, &'static str> {
    let parts = text.trim().rsplit_once(' ').and_then(|(days, times)| Some((days, times.split_once('-')?)));
    let (days, (from, until)) = parts.ok_or("write hours as \"mon-fri 10:00-22:00\", in quotes")?;
    Ok(Hours { days: days.to_owned(), from: from.to_owned(), until: until.to_owned() })
}

fn basis_points(text: &str) -> Result<u32, &'static str> {
    statements::basis_points(text).ok_or("write a percentage from 0 to 100, as 25 or 12.5")
}

pub fn run(Group { action }: Group<Action>, session: &Session) -> Result<()> {
    match action.unwrap_or(Action::List) {
        Action::List => session.show(&session.get(&ListSites {})?, |sites| {
            let mut table = Table::new(&["site", "time zone", ">cabinets", ">online"]);
            sites.iter().for_each(|site| table.row(&[&site.name, &site.time_zone, &site.cabinets, &site.online]));
            table.print_or("There are no sites; `clawfleet site add` makes one.")
        }),
        Action::Add { name, time_zone } => session.show(&session.change(&AddSite { name, time_zone })?, |site| {
            session.say_done(format!("added the site {}, in the time zone {}", site.name, site.time_zone))
        }),
        Action::Edit { site, name, time_zone, day_ends, address, contact } => {
            let new = [
                ("name", &name),
                ("time zone", &time_zone),
                ("day end", &day_ends),
                ("address", &address),
                ("contact", &contact),
            ]
            .into_iter();
            let new: Vec<_> = new.filter_map(|(what, value)| Some(format!("the {what} {}", value.as_ref()?))).collect();
            session.act(
                &EditSite { site: site.clone(), name, time_zone, day_ends, address, contact },
                format!("changed {site} to have {}", new.join(" and ")),
            )
        }
        Action::Show { site } => session.show(&session.get(&GetSite { site })?, |it| {
            let mut table = Table::default();
            if it.site.archived {
                table.row(&[&"removed", &"only its history is left; `clawfleet site add` brings it back"]);
            }
            for (label, text) in [("address", &it.site.address), ("contact", &it.site.contact)] {
                if !text.is_empty() {
                    table.row(&[&label, text]);
                }
            }
            table.row(&[&"time zone", &it.site.time_zone]);
            table.row(&[&"day ends", &it.site.day_ends]);
            let hours: Vec<_> = it.hours.iter().map(|it| format!("{} {}-{}", it.days, it.from, it.until)).collect();
            table.rows(&[&"open"], &if hours.is_empty() { vec!["always".to_owned()] } else { hours });
            table.rows(&[&"commission"], &Vec::from_iter(it.commissions.iter().map(terms)));
            table.print()
        }),
        Action::Hours { site, hours, .. } => {
            session.act(&SetOpeningHours { site: site.clone(), hours }, format!("set the opening hours of {site}"))
        }
        Action::Commission {
            site,
            percent: basis_points,
            rent,
            currency,
            since,
            tax,
            card_fee,
            minimum,
            part_month,
        } => {
            let minimum = minimum.map(|minimum| minor_units(currency, &minimum)).transpose()?;
            let (rent, done) =
                (rent.map_or(Ok(0), |rent| minor_units(currency, &rent))?, format!("set the terms of {site}"));
            session.act(
                &SetCommission {
                    site,
                    basis_points,
                    rent,
                    currency,
                    since,
                    tax_basis_points: tax,
                    card_fee_basis_points: card_fee,
                    minimum,
                    part_month,
                },
                done,
            )
        }
        Action::Backdate { cabinet, since } => {
            let done = format!("counted {cabinet} at its present site from {since}");
            session.act(&BackdateMove { cabinet, since }, done)
        }
        Action::Remove { site } => session.act(&RemoveSite { site: site.clone() }, format!("removed the site {site}")),
    }
}

fn terms(it: &Commission) -> String {
    let amount = |amount| it.currency.filter(|_| amount > 0).map(|currency| money(currency, amount));
    let rate = |points: u32| (points > 0).then(|| percent(points.into()));
    let parts = [
        amount(it.rent).map(|rent| format!(" and {rent} a month")),
        rate(it.tax_basis_points).map(|tax| format!("; tax {tax}")),
        rate(it.card_fee_basis_points).map(|fee| format!("; card fees {fee}")),
        amount(it.minimum).map(|minimum| format!("; a share of at least {minimum}")),
        it.part_month.then(|| "; part months by days".to_owned()),
    ];
    format!("from {}: {}{}", it.since, percent(it.basis_points.into()), String::from_iter(parts.into_iter().flatten()))
}
