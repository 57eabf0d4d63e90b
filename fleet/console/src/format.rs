//! Numbers, money and time, for people.

use clawfleet_protocol::money::{Amount, Currency};
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use maud::{Markup, html};

use crate::request::UserRequest;
use crate::{Language, tr};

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

/// Millionths as a percentage, or a dash.
pub fn rate(ppm: Option<u64>) -> String {
    ppm.map_or_else(|| "–".to_owned(), |ppm| format!("{:.1}%", ppm as f64 / 10_000.0))
}

pub fn games(language: Language, number: u64) -> String {
    let (plural, number) = (if number == 1 { "" } else { "s" }, count(number));
    tr!(language, "{number} game{plural}", "{number} 局", "{number} 局")
}

pub fn cabinets(language: Language, number: u64) -> String {
    let (plural, number) = (if number == 1 { "" } else { "s" }, count(number));
    tr!(language, "{number} cabinet{plural}", "{number} 台", "{number} 台")
}

pub fn local(time_ms: i64, zone: &TimeZone) -> ZonedDateTime {
    Timestamp::from_millisecond(time_ms).unwrap_or_default().to_zoned_datetime(zone.clone())
}

/// As `25 Dec`.
pub fn day(language: Language, date: Date) -> String {
    date.strftime(language.pick(["%-d %b", "%-m月%-d日", "%-m月%-d日"])).to_string()
}

/// Monday is 0.
pub fn weekday(language: Language, number: usize) -> &'static str {
    let all = language.pick([
        "Mon Tue Wed Thu Fri Sat Sun",
        "周一 周二 周三 周四 周五 周六 周日",
        "週一 週二 週三 週四 週五 週六 週日",
    ]);
    all.split(' ').nth(number).unwrap_or_default()
}

/// As `Fri 25 Dec 2026`.
pub fn full_day(language: Language, date: Date) -> String {
    let (name, year) = (weekday(language, date.weekday().to_monday_zero_offset() as usize), date.year());
    let day = day(language, date);
    tr!(language, "{name} {day} {year}", "{year}年{day} {name}", "{year}年{day} {name}")
}

fn stamped(time: &ZonedDateTime, text: String) -> Markup {
    html! { time datetime=(time.timestamp()) title=(time.strftime("%Y-%m-%d %H:%M:%S %Z")) { (text) } }
}

/// A day and a time by the clock in `zone`, with the year unless it is this one.
pub fn moment_in(v: &UserRequest, time_ms: i64, zone: &TimeZone) -> Markup {
    let time = local(time_ms, zone);
    let date = if time.year() == local(v.now_ms, zone).year() {
        day(v.language, time.date())
    } else {
        time.date().to_string()
    };
    stamped(&time, format!("{date} {}", time.strftime("%H:%M")))
}

/// By the fleet's clock.
pub fn moment(v: &UserRequest, time_ms: i64) -> Markup {
    moment_in(v, time_ms, &v.zone)
}

/// A length of time, in the largest unit that suits it.
pub fn span(language: Language, seconds: u64) -> String {
    let (minutes, hours, days) = (seconds / 60, seconds / 3600, seconds / 86_400);
    match seconds {
        ..60 => tr!(language, "{seconds} s", "{seconds} 秒", "{seconds} 秒"),
        60..7200 => tr!(language, "{minutes} min", "{minutes} 分钟", "{minutes} 分鐘"),
        7200..172_800 => tr!(language, "{hours} h", "{hours} 小时", "{hours} 小時"),
        _ => tr!(language, "{days} days", "{days} 天", "{days} 天"),
    }
}

pub fn ago(v: &UserRequest, time_ms: i64) -> Markup {
    let seconds = u64::try_from(v.now_ms.saturating_sub(time_ms) / 1000).unwrap_or(0);
    let span = span(v.language, seconds);
    let text = if seconds < 60 {
        tr!(v, "just now", "刚刚", "剛剛")
    } else {
        tr!(v, "{span} ago", "{span}前", "{span}前")
    };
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
