//! The cabinet's wires, by name. The numbers are part of the ABI: new signals go at the end.

use std::fmt;
use std::str::FromStr;

use crate::text::excerpt;

macro_rules! signals {
    ($(#[$doc:meta])* $type:ident, $what:literal, {
        $($(#[doc = $item_doc:literal])* $(#[cfg($only:meta)])? $variant:ident = $name:literal,)*
    }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        #[cfg_attr(feature = "monitor", non_exhaustive)]
        #[repr(u32)]
        pub enum $type {
            $($(#[doc = $item_doc])* $(#[cfg($only)])? #[serde(rename = $name)] $variant,)*
        }

        impl $type {
            pub const COUNT: usize = [$($(#[cfg($only)])? $name),*].len();
            pub const ALL: [Self; Self::COUNT] = [$($(#[cfg($only)])? Self::$variant),*];

            pub const fn name(self) -> &'static str {
                match self {
                    $($(#[cfg($only)])? Self::$variant => $name,)*
                }
            }

            pub fn from_raw(raw: u32) -> Option<Self> {
                Self::ALL.get(raw as usize).copied()
            }
        }

        impl Signal for $type {
            const EVERY: &'static [Self] = &Self::ALL;

            fn index(self) -> usize {
                self as usize
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.name())
            }
        }

        impl FromStr for $type {
            type Err = String;

            fn from_str(name: &str) -> Result<Self, String> {
                Self::ALL.into_iter().find(|signal| signal.name() == name).ok_or_else(|| {
                    format!("there is no {} {:?}; use one of {}", $what, excerpt(name), Self::ALL.map(Self::name).join(", "))
                })
            }
        }
    };
}

/// An [`Input`], an [`Output`] or a [`Display`].
pub trait Signal: Copy + 'static {
    const EVERY: &'static [Self];

    fn index(self) -> usize;
}

signals! {
    /// A line that the cabinet reads. Home is left, front and top, above the chute.
    Input, "input", {
        Coin1 = "coin1",
        Coin2 = "coin2",
        Bill = "bill",
        Cashless = "cashless",
        Left = "left",
        Right = "right",
        /// Moves the claw toward `limit_front`, which is toward the player.
        Forward = "forward",
        /// Moves the claw toward `limit_back`.
        Back = "back",
        Grab = "grab",
        LimitLeft = "limit_left",
        LimitRight = "limit_right",
        LimitFront = "limit_front",
        LimitBack = "limit_back",
        LimitTop = "limit_top",
        /// Senses slack in the cord.
        LimitBottom = "limit_bottom",
        /// The prize sensor in the chute; active while it is blocked.
        Prize = "prize",
        Tilt = "tilt",
        /// Active while the door is open.
        Door = "door",
        Service = "service",
        KeyMenu = "key_menu",
        KeyMinus = "key_minus",
        KeyPlus = "key_plus",
        KeyTest = "key_test",
        /// The motor drivers' own fault line.
        DriverFault = "driver_fault",
        /// Active while the original board refuses coins, or reports a fault.
        #[cfg(feature = "monitor")]
        BoardInhibit = "board_inhibit",
        /// Goes active once for each game that the original board plays.
        #[cfg(feature = "monitor")]
        Game = "game",
        /// The line that drives the original board's prize meter.
        #[cfg(feature = "monitor")]
        PrizeMeter = "prize_meter",
    }
}

signals! {
    /// A line that the cabinet drives. Motors take -1 to 1, where negative is toward home; the coil takes a duty of
    /// 0 to 1; the others take 0 or 1.
    Output, "output", {
        MotorX = "motor_x",
        MotorY = "motor_y",
        MotorZ = "motor_z",
        Coil = "coil",
        CoinInhibit = "coin_inhibit",
        /// Toggled by the control loop while the motors and the coil may have power.
        PowerGate = "power_gate",
        MeterCoin = "meter_coin",
        MeterPrize = "meter_prize",
        Lamp = "lamp",
        /// Pulses into the original board's coin input.
        #[cfg(feature = "monitor")]
        CreditOut = "credit_out",
    }
}

signals! {
    /// A seven-segment display.
    Display, "display", {
        Player = "player",
        Service = "service",
    }
}

impl Output {
    /// The value in the safe state: nothing is powered, and coins are refused.
    pub const fn safe_value(self) -> f32 {
        if matches!(self, Self::CoinInhibit) { 1.0 } else { 0.0 }
    }

    /// Whether it switches the motors' or the coil's supply.
    pub const fn is_power(self) -> bool {
        matches!(self, Self::MotorX | Self::MotorY | Self::MotorZ | Self::Coil | Self::PowerGate)
    }
}

/// A set of signals of one type: a bit mask, by each signal's number.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Signals<S>(u64, std::marker::PhantomData<S>);

impl<S: Signal> Signals<S> {
    pub fn all() -> Self {
        S::EVERY.iter().copied().collect()
    }

    pub fn contains(self, signal: S) -> bool {
        self.0 & (1 << signal.index()) != 0
    }

    pub fn set(&mut self, signal: S, present: bool) {
        self.0 = self.0 & !(1 << signal.index()) | u64::from(present) << signal.index();
    }

    pub fn iter(self) -> impl Iterator<Item = S> {
        S::EVERY.iter().copied().filter(move |&signal| self.contains(signal))
    }
}

impl<S> Default for Signals<S> {
    fn default() -> Self {
        Self(0, std::marker::PhantomData)
    }
}

impl<S: Signal> FromIterator<S> for Signals<S> {
    fn from_iter<I: IntoIterator<Item = S>>(signals: I) -> Self {
        let mut set = Self::default();
        signals.into_iter().for_each(|signal| set.set(signal, true));
        set
    }
}

impl<S: Signal + fmt::Debug> fmt::Debug for Signals<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}

/// Which signals a cabinet has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Wiring {
    pub inputs: Signals<Input>,
    pub outputs: Signals<Output>,
    pub displays: Signals<Display>,
}

impl Wiring {
    /// Every signal of a cabinet that the daemon controls. Those of monitor mode are not among them.
    pub fn full() -> Self {
        Self {
            inputs: Input::ALL.into_iter().filter(|input| *input <= Input::DriverFault).collect(),
            outputs: Output::ALL.into_iter().filter(|output| *output <= Output::Lamp).collect(),
            displays: Signals::all(),
        }
    }

    /// The signals that no game can be played without, and that this wiring lacks.
    pub fn missing(&self) -> Vec<&'static str> {
        let inputs = [Input::Grab, Input::LimitLeft, Input::LimitFront, Input::LimitTop];
        let outputs = [Output::MotorX, Output::MotorY, Output::MotorZ, Output::Coil];
        let inputs = inputs.into_iter().filter(|&input| !self.inputs.contains(input)).map(Input::name);
        inputs.chain(outputs.into_iter().filter(|&output| !self.outputs.contains(output)).map(Output::name)).collect()
    }
}
