//! Numbers, money and time, for people.

use clawfleet_hub::registry::calendar;
use clawfleet_language::{Language, Message, t, terms};
use clawfleet_protocol::money::{Amount, Currency};
use jiff::civil::Date;
use jiff::tz::{Offset, TimeZone};
use jiff::{Timestamp, ZonedDateTime};
use maud::{Markup, html};

use crate::request::UserRequest;

/// The days of the week, as the hub names them.
pub const DAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];

/// Commas between the thousands of a number's whole part.
fn grouped(number: &str) -> String {
    let whole = number.find('.').unwrap_or(number.len());
    let mut text = String::new();
    for (place, digit) in number.char_indices() {
        text.extend((place > 0 && place < whole && (whole - place).is_multiple_of(3)).then_some(','));
        text.push(digit);
    }
    text
}

pub fn count(number: u64) -> String {
    grouped(&number.to_string())
}

/// In major units, without its currency.
pub fn major(amount: Amount, currency: Currency) -> String {
    grouped(&currency.major(amount))
}

pub fn money_text(amount: Amount, currency: Currency) -> String {
    format!("{} {currency}", major(amount, currency))
}

pub fn money(amount: Amount, currency: Currency) -> Markup {
    html! { span.money { (major(amount, currency)) " " abbr { (currency) } } }
}

/// Minor units of a currency as the hub writes it.
pub fn money_in(amount: u64, code: &str) -> Markup {
    code.parse().map_or_else(|_| html! { (count(amount)) }, |currency| money(Amount(amount), currency))
}

pub fn money_of(minor_units: u64, currency: Currency) -> Markup {
    money(Amount(minor_units), currency)
}

/// An amount that may be below 0.
pub fn signed_money(minor_units: i64, currency: Currency) -> Markup {
    html! { span.money { @if minor_units < 0 { "−" } (major(Amount(minor_units.unsigned_abs()), currency)) " " abbr { (currency) } } }
}

/// Hundredths of a percent as a percentage, without its sign.
pub fn share(basis_points: u32) -> String {
    format!("{}.{:02}", basis_points / 100, basis_points % 100).trim_end_matches('0').trim_end_matches('.').to_owned()
}

/// Millionths as a percentage, or a dash.
pub fn rate(ppm: Option<u64>) -> String {
    ppm.map_or_else(|| "–".to_owned(), |ppm| format!("{:.1}%", ppm as f64 / 10_000.0))
}

pub fn games(language: Language, number: u64) -> String {
    t!(language, "common-games-counted", shown = count(number), number)
}

pub fn cabinets(language: Language, number: u64) -> String {
    t!(language, "common-cabinets-counted", shown = count(number), number)
}

pub fn local(time_ms: i64, zone: &TimeZone) -> ZonedDateTime {
    Timestamp::from_millisecond(time_ms).unwrap_or_default().to_zoned_datetime(zone.clone())
}

fn month_name(date: Date) -> Message {
    terms::name("month", &date.month().to_string())
}

/// As `25 Dec`.
pub fn day(language: Language, date: Date) -> String {
    t!(language, "page-day", day = date.day(), month = month_name(date))
}

/// As `Dec 2026`.
pub fn month(language: Language, date: Date) -> String {
    t!(language, "page-month", month = month_name(date), year = date.year())
}

/// A month that the hub writes as `2026-12`.
pub fn month_of(language: Language, text: &str) -> String {
    format!("{text}-01").parse().map_or_else(|_| text.to_owned(), |date| month(language, date))
}

/// Monday is 0.
pub fn weekday(language: Language, number: usize) -> String {
    terms::name("weekday", DAYS[number % DAYS.len()]).text(language)
}

/// As `Fri 25 Dec 2026`.
pub fn full_day(language: Language, date: Date) -> String {
    let (weekday, year) = (weekday(language, date.weekday().to_monday_zero_offset() as usize), date.year());
    t!(language, "page-full-day", weekday, day = day(language, date), year)
}

/// How far a time zone is from UTC now.
pub fn offset(v: &UserRequest, zone: &str) -> Offset {
    local(v.now_ms, &calendar::time_zone(zone).unwrap_or(TimeZone::UTC)).offset()
}

/// A time zone, as `Taipei (UTC+8)`.
pub fn zone(v: &UserRequest, name: &str) -> String {
    // A server's own zone is often called `Etc/UTC`.
    let (city, offset) =
        (terms::name("zone", name.trim_start_matches("Etc/")).text(v.language), calendar::offset_text(offset(v, name)));
    if city == offset { city } else { t!(v, "page-zone", city, offset) }
}

/// As `14:03:22 UTC+8`.
pub fn clock(time_ms: i64, zone: &TimeZone) -> String {
    let time = local(time_ms, zone);
    format!("{} {}", time.strftime("%H:%M:%S"), calendar::offset_text(time.offset()))
}

fn stamped(time: &ZonedDateTime, text: String) -> Markup {
    let exact = format!("{} {}", time.strftime("%Y-%m-%d %H:%M:%S"), calendar::offset_text(time.offset()));
    html! { time datetime=(time.timestamp()) title=(exact) { (text) } }
}

/// A day and a time by the clock in `zone`, with that zone, and with the year unless it is this one.
pub fn moment_in(v: &UserRequest, time_ms: i64, zone: &TimeZone) -> Markup {
    let time = local(time_ms, zone);
    let date = if time.year() == local(v.now_ms, zone).year() {
        day(v.language, time.date())
    } else {
        time.date().to_string()
    };
    stamped(&time, format!("{date} {} {}", time.strftime("%H:%M"), calendar::offset_text(time.offset())))
}

/// By the fleet's clock.
pub fn moment(v: &UserRequest, time_ms: i64) -> Markup {
    moment_in(v, time_ms, &v.zone)
}

/// A length of time, in the largest unit that suits it.
pub fn span(language: Language, seconds: u64) -> String {
    let (minutes, hours, days) = (seconds / 60, seconds / 3600, seconds / 86_400);
    match seconds {
        ..60 => t!(language, "page-seconds-s", seconds),
        60..7200 => t!(language, "page-minutes-min", minutes),
        7200..172_800 => t!(language, "page-hours-h", hours),
        _ => t!(language, "page-days-days", days),
    }
}

pub fn ago(v: &UserRequest, time_ms: i64) -> Markup {
    let seconds = u64::try_from(v.now_ms.saturating_sub(time_ms) / 1000).unwrap_or(0);
    let span = span(v.language, seconds);
    let text = if seconds < 60 { t!(v, "page-just-now") } else { t!(v, "page-span-ago", span) };
    stamped(&local(time_ms, &v.zone), text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn money_has_its_currencys_decimals_and_its_thousands_grouped() {
        for (minor, code, shown) in [
            (5, "USD", "0.05"),
            (123_456_789, "USD", "1,234,567.89"),
            (1000, "JPY", "1,000"),
            (999_999, "KWD", "999.999"),
        ] {
            assert_eq!(major(Amount(minor), code.parse().unwrap()), shown);
        }
    }
}
