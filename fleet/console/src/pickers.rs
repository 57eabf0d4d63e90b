//! Lists to choose a time zone, a currency, a month or some hours of the week from, in the user's language.

use std::collections::HashSet;

use clawfleet_hub::Result;
use clawfleet_hub::registry::calendar::Day;
use clawfleet_hub::registry::hours::Hours;
use clawfleet_language::{Language, Message, t};
use maud::{Markup, html};

use crate::fields::{Field, ticks};
use crate::format::{self, DAYS};
use crate::request::UserRequest;

const ALL_DAY: (&str, &str) = ("00:00", "24:00");

/// The value that is set and the language's usual ones, and then all the others.
fn ordered(present: &str, usual: &str, all: Vec<String>) -> Vec<String> {
    let mut values: Vec<String> = Vec::new();
    for value in [present].into_iter().chain(usual.split(' ')).map(str::to_owned).chain(all) {
        if !value.is_empty() && !values.contains(&value) {
            values.push(value);
        }
    }
    values
}

pub fn zones(v: &UserRequest, present: &str) -> Vec<(String, String)> {
    let names = jiff::tz::db().available().map(|name| name.as_str().to_owned());
    let mut all: Vec<_> = names.filter(|name| Message::named("zone", name).is_some()).collect();
    all.sort_by_cached_key(|name| (format::offset(v, name), name.clone()));
    let all = ordered(present, &t!(v, "language-usual-zones"), all);
    let mut options = Vec::from_iter(all.into_iter().map(|name| (name.clone(), format::zone(v, &name))));
    let mut shown = HashSet::new();
    options.retain(|(_, label)| shown.insert(label.clone()));
    options
}

pub fn currencies(language: Language, present: &str) -> Vec<(String, String)> {
    let all = Language::default().codes().filter_map(|code| code.strip_prefix("currency-")).map(str::to_owned);
    let named = |code: String| {
        let name = Message::named("currency", &code).map(|name| name.text(language)).unwrap_or_default();
        (code.clone(), format!("{code} {name}"))
    };
    let all = ordered(present, &t!(language, "language-usual-currencies"), all.collect());
    [(String::new(), "—".to_owned())].into_iter().chain(all.into_iter().map(named)).collect()
}

/// From `newest` back, with `present` at the end if it is older than those.
pub fn months(language: Language, newest: Day, count: usize, present: Option<Day>) -> Vec<(String, String)> {
    let earlier = |day: &Day| Some(day.plus(-1).first_of_month());
    let mut months: Vec<_> = std::iter::successors(Some(newest.first_of_month()), earlier).take(count).collect();
    months.extend(present.map(Day::first_of_month).filter(|present| !months.contains(present)));
    months.into_iter().map(|first| (first.month(), format::month(language, first.date()))).collect()
}

/// The days, and the times or "all day". `is_ticked` is asked about each day, where Monday is 0.
pub fn hours(v: &UserRequest, from: &str, until: &str, is_ticked: impl Fn(usize) -> bool) -> Markup {
    let days = DAYS
        .iter()
        .enumerate()
        .map(|(place, day)| (day.to_string(), format::weekday(v.language, place), is_ticked(place)));
    html! {
        (ticks(v, "days", t!(v, "page-days"), days))
        (ticks(v, "all_day", t!(v, "common-hours"), [("1".to_owned(), t!(v, "page-all-day"), false)]))
        div.fields.hours {
            (Field::new(v, "from", t!(v, "page-from")).value(from).hint(t!(v, "page-by-sites-clock")).typed("time"))
            (Field::new(v, "until", t!(v, "page-until")).value(until).typed("time"))
        }
    }
}

/// What was chosen in [`hours`].
pub fn chosen_hours(v: &UserRequest) -> Result<Hours> {
    let days = v.needed("days", Some(v.form.all("days").join(",")).filter(|days| !days.is_empty()))?;
    let [from, until] = match v.form.given("all_day") {
        Some(_) => [ALL_DAY.0, ALL_DAY.1].map(str::to_owned),
        None => ["from", "until"].map(|name| crate::form::narrow(&v.form.text(name))),
    };
    Ok(Hours { days, from, until })
}

/// Hours as they were given, such as `mon-fri,sunday`, in the user's language.
pub fn show_hours(v: &UserRequest, Hours { days, from, until }: &Hours) -> Markup {
    let day = |name: &str| {
        let place = DAYS.iter().position(|day| name.trim().to_lowercase().starts_with(day));
        place.map_or_else(|| name.to_owned(), |place| format::weekday(v.language, place))
    };
    html! {
        @if (from.as_str(), until.as_str()) == ALL_DAY { (t!(v, "page-all-day")) } @else { (from) "–" (until) } " "
        small { (v.language.list(days.split(',').map(|span| span.split('-').map(day).collect::<Vec<_>>().join("–")))) }
    }
}
