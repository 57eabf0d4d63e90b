//! Money: a whole number of minor units, and the currency that they are units of.

use std::fmt;
use std::ops::{Add, AddAssign, Sub, SubAssign};
use std::str::FromStr;

use clawfleet_plugin::text::excerpt;
use serde::{Deserialize, Serialize};

/// Minor units, such as cents. Sums saturate, so that no entry from a wire or a file can cause a panic; no real
/// cabinet comes within nine orders of magnitude of the limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Amount(pub u64);

impl Amount {
    pub const ZERO: Self = Self(0);
    /// The most that a price, a pulse or a guarantee may be set to.
    pub const MAX_SETTING: Self = Self(1_000_000_000);

    pub const fn is_zero(self) -> bool {
        self.0 == 0
    }
}

impl Add for Amount {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sub for Amount {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Amount {
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// An ISO 4217 currency that has a minor unit (gold and the test code have none).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Currency(iso_currency::Currency);

impl Currency {
    pub const USD: Self = Self(iso_currency::Currency::USD);

    pub fn code(self) -> &'static str {
        self.0.code()
    }

    /// The three-digit code, as 840 for USD.
    pub fn numeric(self) -> u16 {
        self.0.numeric()
    }

    /// How many decimals an amount has in major units: 0 for JPY, 2 for USD, 3 for KWD.
    pub fn decimals(self) -> u32 {
        self.0.exponent().map_or(0, u32::from)
    }

    /// In major units, as `12.50`.
    pub fn major(self, amount: Amount) -> String {
        match self.decimals() {
            0 => amount.to_string(),
            decimals => {
                let unit = 10_u64.pow(decimals);
                format!("{}.{:0width$}", amount.0 / unit, amount.0 % unit, width = decimals as usize)
            }
        }
    }

    /// Reads major units, as `12.50` or `12`. Nothing is rounded: more decimals than the currency has are an error.
    pub fn parse_major(&self, text: &str) -> Result<Amount, String> {
        let decimals = self.decimals() as usize;
        let (whole, fraction) = text.trim().split_once('.').unwrap_or((text.trim(), "0"));
        let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
        // "1.000" is a thousand in much of the world, so even zeros may not run past the currency's decimals.
        if !is_digits(whole) || !is_digits(fraction) || (text.contains('.') && fraction.len() > decimals) {
            let example = self.major(Amount(1250));
            return Err(format!("{:?} is not an amount of {self}; write it as {example}", excerpt(text)));
        }
        let minor = format!("{whole}{fraction:0<decimals$.decimals$}").parse();
        minor.map(Amount).map_err(|_| format!("{:?} is too large an amount", excerpt(text)))
    }

    /// For people, as `12.50 USD`.
    pub fn format(self, amount: Amount) -> String {
        format!("{} {self}", self.major(amount))
    }
}

impl Default for Currency {
    fn default() -> Self {
        Self::USD
    }
}

impl fmt::Display for Currency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.code())
    }
}

impl FromStr for Currency {
    type Err = String;

    fn from_str(code: &str) -> Result<Self, String> {
        iso_currency::Currency::from_code(code)
            .filter(|currency| currency.exponent().is_some())
            .map(Self)
            .ok_or_else(|| format!("{:?} is not an ISO 4217 currency code, such as \"USD\" or \"TWD\"", excerpt(code)))
    }
}

impl TryFrom<String> for Currency {
    type Error = String;

    fn try_from(code: String) -> Result<Self, String> {
        code.parse()
    }
}

impl From<Currency> for String {
    fn from(currency: Currency) -> Self {
        currency.code().to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_show_with_their_currencys_decimals() {
        let shown = |code: &str, minor| code.parse::<Currency>().unwrap().format(Amount(minor));
        assert_eq!(shown("JPY", 1005), "1005 JPY");
        assert_eq!(shown("USD", 1005), "10.05 USD");
        assert_eq!(shown("KWD", 5), "0.005 KWD");
    }

    #[test]
    fn major_units_are_read_exactly_or_not_at_all() {
        let read = |code: &str, text| code.parse::<Currency>().unwrap().parse_major(text).ok().map(|amount| amount.0);
        assert_eq!(["12.5", "12.50", " 12 ", "0.07"].map(|text| read("USD", text)), [1250, 1250, 1200, 7].map(Some));
        assert_eq!((read("JPY", "100"), read("KWD", "1.005")), (Some(100), Some(1005)));
        for text in ["", ".", "1.", ".5", "-1", "+1", "1,50", "1.000", "1e3", "1.2.3", "99999999999999999999"] {
            assert_eq!(read("USD", text), None, "{text}");
        }
        assert_eq!(read("JPY", "1.0"), None);
    }

    #[test]
    fn what_is_not_money_is_not_a_currency() {
        for code in ["XAU", "usd", "", "DOLLAR"] {
            assert!(code.parse::<Currency>().is_err(), "{code}");
        }
    }
}
