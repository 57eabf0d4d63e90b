//! Numbers as spreadsheets write them: with decimal commas, grouped thousands and currency signs.

use super::unit;
use crate::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NumberError {
    Malformed,
    /// As `1.234`.
    Ambiguous,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Number {
    /// Plain digits, with a point only if there is a fraction.
    pub plain: String,
    /// The currency's code or sign that was written with it.
    pub unit: Option<String>,
    /// It was written as `1.200`, which is 1,200 in much of the world.
    pub may_be_thousands: bool,
}

/// Where commas separate a file's cells, none is a decimal sign, so `commas_group` and `1,234` is certain.
pub fn read(cell: &str, commas_group: bool) -> Result<Number, NumberError> {
    let cell = text::narrow(cell);
    let is_decoration = |letter: char| letter.is_whitespace() || letter == '%';
    // The point of `kr.` or `Rs.` is no part of the number.
    let cell = ["kr", "Kr", "Rs", "Rp"].iter().fold(cell, |cell, sign| cell.replace(&format!("{sign}."), sign));
    let text =
        cell.trim_matches(|letter: char| letter.is_alphabetic() || unit::is_sign(letter) || is_decoration(letter));
    let (before, after) = cell.split_once(text).filter(|_| !text.is_empty()).ok_or(NumberError::Malformed)?;
    let around = Some(format!("{before}{after}").replace(is_decoration, "")).filter(|around| !around.is_empty());
    let unit = around.map(|around| unit::read(&around).ok_or(NumberError::Malformed)).transpose()?;
    let (plain, may_be_thousands) = match text.split_once(['E', 'e']) {
        // An accountant's zero is a dash beside the currency.
        None if unit.is_some() && text == "-" => ("0".to_owned(), false),
        // These currencies are written with commas between the thousands, whatever separates the cells.
        None => (
            digits(text, commas_group || unit.as_deref().and_then(unit::only).is_some_and(unit::groups_by_commas))?,
            is_doubtful(text, '.'),
        ),
        Some((mantissa, exponent)) => (scientific(mantissa, exponent).ok_or(NumberError::Malformed)?, false),
    };
    Ok(Number { plain, unit, may_be_thousands })
}

/// Whether `mark` could be either a decimal sign or the one separator of thousands.
fn is_doubtful(text: &str, mark: char) -> bool {
    let fits =
        |(whole, last): (&str, &str)| last.len() == 3 && (1..=3).contains(&whole.len()) && !whole.starts_with('0');
    text.matches(['.', ',']).count() == 1 && text.split_once(mark).is_some_and(fits)
}

/// Moves the decimal sign of a number such as `2.50E+00`.
fn scientific(mantissa: &str, exponent: &str) -> Option<String> {
    const PADDING: &str = "000000000";
    let (whole, fraction) = mantissa.split_once(['.', ',']).unwrap_or((mantissa, ""));
    let all =
        Some(format!("{PADDING}{whole}{fraction}{PADDING}")).filter(|all| all.bytes().all(|it| it.is_ascii_digit()))?;
    let exponent =
        exponent.parse::<isize>().ok().filter(|it| it.unsigned_abs() <= PADDING.len() && whole.len() == 1)?;
    let (whole, fraction) = all.split_at_checked((PADDING.len() + 1).checked_add_signed(exponent)?)?;
    Some(trimmed(whole, fraction))
}

fn trimmed(whole: &str, fraction: &str) -> String {
    let whole = Some(whole.trim_start_matches('0')).filter(|whole| !whole.is_empty()).unwrap_or("0");
    format!("{whole}.{}", fraction.trim_end_matches('0')).trim_end_matches('.').to_owned()
}

fn digits(text: &str, commas_group: bool) -> Result<String, NumberError> {
    let marks: Vec<_> = text.matches(['.', ',']).collect();
    let (whole, fraction) = match (marks.as_slice(), text.rsplit_once(['.', ','])) {
        ([mark], Some((whole, last))) if is_doubtful(text, '.') || is_doubtful(text, ',') => {
            if !commas_group {
                return Err(NumberError::Ambiguous);
            }
            if *mark == "," { (text, "") } else { (whole, last) }
        }
        ([.., before, last], _) if before == last => (text, ""),
        (_, Some(parts)) => parts,
        (_, None) => (text, ""),
    };
    let groups: Vec<_> = whole.split(['.', ',', '\'', '’', ' ']).collect();
    let digits = groups.concat();
    let is_grouped =
        groups.len() == 1 || ((1..=3).contains(&groups[0].len()) && groups[1..].iter().all(|group| group.len() == 3));
    if !is_grouped
        || digits.len() + fraction.len() == 0
        || !digits.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit())
    {
        return Err(NumberError::Malformed);
    }
    Ok(trimmed(&digits, fraction))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_read_where_it_is_certain_and_refused_where_it_is_not() {
        for (cell, plain) in [
            ("2,50", "2.5"),
            ("1.234,50 €", "1234.5"),
            ("NT$1,234.00", "1234"),
            ("1 200", "1200"),
            ("1'200.5", "1200.5"),
            ("1,234,567", "1234567"),
            ("12,5 %", "12.5"),
            ("0,125", "0.125"),
            ("３５元", "35"),
            (".5 USD", "0.5"),
            ("$ -  ", "0"),
            ("2.50E+00", "2.5"),
            ("1,2e3", "1200"),
            ("5.00E-02", "0.05"),
            ("NT$12,000", "12000"),
            ("12,50 zł", "12.5"),
            ("R$ 12,50", "12.5"),
            ("kr. 12,50", "12.5"),
            ("₱12,000", "12000"),
            ("35美元", "35"),
        ] {
            assert_eq!(read(cell, false).map(|it| it.plain).as_deref(), Ok(plain), "{cell}");
        }
        assert_eq!(
            [read("1,234", false), read("1.234", false)],
            [Err(NumberError::Ambiguous), Err(NumberError::Ambiguous)]
        );
        assert_eq!(read("12,000", true).unwrap().plain, "12000");
        let units = ["1.200 eur", "NT$ 5", "5€", "5%"].map(|cell| read(cell, true).unwrap());
        assert_eq!(units.each_ref().map(|it| it.unit.as_deref()), [Some("EUR"), Some("NT"), Some("€"), None]);
        assert_eq!(units.map(|it| it.may_be_thousands), [true, false, false, false]);
        for cell in ["-5", "(5)", "1,2,3", "5K", "5万", "1E+30", "E5", "two", "$", "12 50"] {
            assert_eq!(read(cell, true), Err(NumberError::Malformed), "{cell}");
        }
    }
}
