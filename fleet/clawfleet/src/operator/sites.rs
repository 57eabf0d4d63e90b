//! `site`: where cabinets stand.

use anyhow::Result;
use clawfleet_hub::accounting::reports::SetCommission;
use clawfleet_hub::accounting::reports::history::BackdateMove;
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
    /// Rename one, or change its time zone or the end of its day
    Edit {
        site: String,
        /// Its new name
        #[arg(long, required_unless_present_any = ["time_zone", "day_ends"])]
        name: Option<String>,
        /// Such as Asia/Taipei
        #[arg(long, value_name = "ZONE")]
        time_zone: Option<String>,
        /// Such as 04:00: what is earned before this time belongs to the day before
        #[arg(long, value_name = "TIME")]
        day_ends: Option<String>,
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
        /// Of the rent
        #[arg(long, value_name = "CODE")]
        currency: Option<Currency>,
        /// As 2027-01 [default: this month; first terms also hold for the past]
        #[arg(long, value_name = "MONTH")]
        since: Option<String>,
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
    clawfleet_hub::accounting::reports::basis_points(text).ok_or("write a percentage from 0 to 100, as 25 or 12.5")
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
        Action::Edit { site, name, time_zone, day_ends } => {
            let new = [("name", &name), ("time zone", &time_zone), ("day end", &day_ends)].into_iter();
            let new: Vec<_> = new.filter_map(|(what, value)| Some(format!("the {what} {}", value.as_ref()?))).collect();
            session.act(
                &EditSite { site: site.clone(), name, time_zone, day_ends },
                format!("changed {site} to have {}", new.join(" and ")),
            )
        }
        Action::Show { site } => session.show(&session.get(&GetSite { site })?, |it| {
            let mut table = Table::default();
            if it.site.archived {
                table.row(&[&"removed", &"only its history is left; `clawfleet site add` brings it back"]);
            }
            table.row(&[&"time zone", &it.site.time_zone]);
            table.row(&[&"day ends", &it.site.day_ends]);
            let hours: Vec<_> = it.hours.iter().map(|it| format!("{} {}-{}", it.days, it.from, it.until)).collect();
            table.rows(&[&"open"], &if hours.is_empty() { vec!["always".to_owned()] } else { hours });
            let terms = it.commissions.iter().map(|it| {
                let rent = it.currency.map(|currency| format!(" and {} a month", money(currency, it.rent)));
                format!("from {}: {}{}", it.since, percent(it.basis_points.into()), rent.unwrap_or_default())
            });
            table.rows(&[&"commission"], &terms.collect::<Vec<_>>());
            table.print()
        }),
        Action::Hours { site, hours, .. } => {
            session.act(&SetOpeningHours { site: site.clone(), hours }, format!("set the opening hours of {site}"))
        }
        Action::Commission { site, percent: basis_points, rent, currency, since } => {
            let (rent, done) =
                (rent.map_or(Ok(0), |rent| minor_units(currency, &rent))?, format!("set the terms of {site}"));
            session.act(&SetCommission { site, basis_points, rent, currency, since }, done)
        }
        Action::Backdate { cabinet, since } => {
            let done = format!("counted {cabinet} at its present site from {since}");
            session.act(&BackdateMove { cabinet, since }, done)
        }
        Action::Remove { site } => session.act(&RemoveSite { site: site.clone() }, format!("removed the site {site}")),
    }
}
