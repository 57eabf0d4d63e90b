//! Ids and names that a spreadsheet has changed by taking them for a number or a date.

use std::collections::{HashMap, HashSet};

const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

/// Stored names that a spreadsheet could change, by the value that it would see in them.
#[derive(Debug)]
pub struct Originals<'a>(HashMap<String, &'a str>);

impl<'a> Originals<'a> {
    /// A name that the file has too has not been changed, so it is left out.
    pub fn new(stored: impl Iterator<Item = &'a String>, in_file: &HashSet<String>) -> Self {
        let absent = stored.filter(|name| !in_file.contains(*name));
        Self(absent.filter_map(|name| Some((as_number(name).or_else(|| as_date(name))?, name.as_str()))).collect())
    }

    /// The stored name that a new one was probably made from.
    pub fn of(&self, new: &str) -> Option<&'a str> {
        let is_shown_date = new.contains(|letter: char| letter.is_ascii_alphabetic());
        self.0.get(&as_number(new).or_else(|| as_date(new).filter(|_| is_shown_date))?).copied()
    }
}

/// `007`, `7` and `7.0` give the same. A spreadsheet keeps 15 digits, and writes zeros for the rest.
fn as_number(name: &str) -> Option<String> {
    let (whole, fraction) = name.split_once('.').unwrap_or((name, ""));
    let is_number = !whole.is_empty() && whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit());
    let whole = whole.trim_start_matches('0');
    is_number.then(|| format!("{whole:0<width$.15}.{}", fraction.trim_end_matches('0'), width = whole.len()))
}

/// `3-7`, `07-Mar` and `Mar-07` give the same.
fn as_date(name: &str) -> Option<String> {
    let part = |part: &str| {
        let month = MONTHS.iter().position(|month| part.eq_ignore_ascii_case(month)).map(|place| place + 1);
        month.or_else(|| part.parse().ok())
    };
    let (one, other) = name.split_once('-').and_then(|(one, other)| part(one).zip(part(other)))?;
    (one.min(other) <= 12 && one.max(other) <= 99).then(|| format!("{}-{}", one.min(other), one.max(other)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lost_zero_and_a_date_are_traced_to_their_original() {
        let stored = ["007", "1.10", "3-7", "1234567890123456", "042", "a-1"].map(String::from);
        let originals = Originals::new(stored.iter(), &HashSet::from(["042".to_owned()]));
        for (new, original) in
            [("7", "007"), ("7.0", "007"), ("1.1", "1.10"), ("07-Mar", "3-7"), ("1234567890123450", "1234567890123456")]
        {
            assert_eq!(originals.of(new), Some(original), "{new}");
        }
        assert_eq!(["8", "70", "42", "7-3", "a-01"].map(|new| originals.of(new)), [None; 5]);
    }
}
