//! The config file's `[hardware]` table.

use std::collections::BTreeMap;
use std::fmt;

use clawfleet_plugin::hardware::{Display, Input, Output, Wiring};
use clawfleet_plugin::text::excerpt;
use serde::Deserialize;
use serde::de::{self, DeserializeOwned, Deserializer, IntoDeserializer};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub chips: BTreeMap<String, ChipNames>,
    #[serde(default, deserialize_with = "by_name")]
    pub inputs: BTreeMap<Input, Wire>,
    #[serde(default, deserialize_with = "by_name")]
    pub motors: BTreeMap<Axis, Bridge<Wire>>,
    #[serde(default, deserialize_with = "by_name")]
    outputs: BTreeMap<Single, Wire>,
    #[serde(default, deserialize_with = "by_name")]
    pub displays: BTreeMap<Display, DisplayWires>,
}

/// Reads a table's keys as text first, since an error's path shows only keys that are text.
fn by_name<'de, D: Deserializer<'de>, K: DeserializeOwned + Ord, V: Deserialize<'de>>(
    deserializer: D,
) -> Result<BTreeMap<K, V>, D::Error> {
    let entries = BTreeMap::<String, V>::deserialize(deserializer)?.into_iter();
    entries.map(|(name, value)| Ok((K::deserialize(name.into_deserializer())?, value))).collect()
}

/// How to find one chip. Only a Pi has both a `gpio` and a `pwm` side.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as { gpio = \"pinctrl-bcm2711\" }")]
pub struct ChipNames {
    pub gpio: Option<String>,
    pub pwm: Option<String>,
    hz: Option<u32>,
}

impl ChipNames {
    pub fn hz(&self) -> u32 {
        self.hz.unwrap_or(1000)
    }

    pub fn has_idle_hz(&self) -> bool {
        self.hz.is_some() && self.pwm.is_none()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Axis {
    X,
    Y,
    Z,
}

impl Axis {
    pub fn name(self) -> &'static str {
        ["x", "y", "z"][self as usize]
    }

    pub fn output(self) -> Output {
        [Output::MotorX, Output::MotorY, Output::MotorZ][self as usize]
    }
}

/// The outputs that are one wire each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Single {
    PowerGate,
    Coil,
    CoinInhibit,
    MeterCoin,
    MeterPrize,
    Lamp,
    CreditOut,
}

/// The wires of a motor's H-bridge.
#[derive(Debug, Deserialize)]
#[serde(tag = "bridge", rename_all = "kebab-case", deny_unknown_fields)]
#[serde(expecting = "a table such as { bridge = \"pwm-dir\", pwm = \"pca:0\", dir = \"pca:1\" }")]
pub enum Bridge<W> {
    PwmDir { pwm: W, dir: W },
    EnableInputs { enable: W, in1: W, in2: W },
    TwoPwm { in1: W, in2: W },
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as { clk = \"pi:5\", dio = \"pi:6\" }")]
pub struct DisplayWires {
    pub clk: Pin,
    pub dio: Pin,
    digits: Option<u8>,
    brightness: Option<u8>,
    order: Option<Vec<u8>>,
}

impl DisplayWires {
    pub fn brightness(&self) -> u8 {
        self.brightness.unwrap_or(5)
    }

    /// The chip's address of each digit, from left to right.
    pub fn order(&self) -> Vec<u8> {
        self.order.clone().unwrap_or_else(|| (0..self.digits.unwrap_or(4)).collect())
    }

    pub fn validate(&self) -> Result<(), String> {
        let mut order = self.order();
        order.sort_unstable();
        if !(1..=8).contains(&self.brightness()) {
            Err(format!("brightness is {}; use 1 to 8", self.brightness()))
        } else if !(1..=6).contains(&order.len()) {
            Err(format!("a TM1637 has 1 to 6 digits, not {}", order.len()))
        } else if self.digits.is_some_and(|digits| usize::from(digits) != order.len())
            || !order.iter().copied().eq((0..).take(order.len()))
        {
            Err("order must name each digit once, from 0, as in [2, 1, 0, 5, 4, 3]".to_owned())
        } else {
            Ok(())
        }
    }
}

impl Config {
    /// The outputs other than motors.
    pub fn single_outputs(&self) -> impl Iterator<Item = (Output, &Wire)> {
        self.outputs.iter().map(|(single, wire)| {
            let output = match single {
                Single::PowerGate => Output::PowerGate,
                Single::Coil => Output::Coil,
                Single::CoinInhibit => Output::CoinInhibit,
                Single::MeterCoin => Output::MeterCoin,
                Single::MeterPrize => Output::MeterPrize,
                Single::Lamp => Output::Lamp,
                Single::CreditOut => Output::CreditOut,
            };
            (output, wire)
        })
    }

    pub fn wiring(&self) -> Wiring {
        let motors = self.motors.keys().map(|axis| axis.output());
        Wiring {
            inputs: self.inputs.keys().copied().collect(),
            outputs: motors.chain(self.single_outputs().map(|(output, _)| output)).collect(),
            displays: self.displays.keys().copied().collect(),
        }
    }
}

/// A line or channel of one of the config's chips, written `chip:number`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Pin {
    pub chip: String,
    pub number: u32,
}

impl TryFrom<String> for Pin {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let parts = text.split_once(':').and_then(|(chip, number)| Some((chip.trim(), number.trim().parse().ok()?)));
        let (chip, number) = parts
            .ok_or_else(|| format!("{:?} is not a pin; write a chip and a number, as in \"pi:17\"", excerpt(&text)))?;
        Ok(Self { chip: chip.to_owned(), number })
    }
}

impl fmt::Display for Pin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", excerpt(&self.chip), self.number)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Bias {
    PullUp,
    PullDown,
    None,
}

/// One wire: a bare pin, or a table that adds polarity and bias.
#[derive(Debug, Deserialize)]
#[serde(remote = "Self", deny_unknown_fields)]
pub struct Wire {
    pub pin: Pin,
    pub active_low: Option<bool>,
    pub bias: Option<Bias>,
}

// An untagged enum would do, but would answer every mistake with "did not match any variant".
impl<'de> Deserialize<'de> for Wire {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct PinOrTable;

        impl<'de> de::Visitor<'de> for PinOrTable {
            type Value = Wire;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a pin such as \"pi:17\", or a table such as { pin = \"pi:17\", active_low = true }")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Wire, E> {
                Ok(Wire { pin: text.to_owned().try_into().map_err(E::custom)?, active_low: None, bias: None })
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Wire, A::Error> {
                Wire::deserialize(de::value::MapAccessDeserializer::new(map))
            }
        }

        deserializer.deserialize_any(PinOrTable)
    }
}
