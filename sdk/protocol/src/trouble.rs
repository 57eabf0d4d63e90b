//! Every fault and alert: its number for the display, its name, its likely causes, and how it clears.

use std::fmt;
use std::str::FromStr;

use clawfleet_plugin::text::excerpt;
use serde::{Deserialize, Serialize};

/// What a trouble does to play.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// A fault that stops everything at once, and voids the game under way.
    Halt,
    /// A fault that lets the game under way finish.
    Close,
    /// Play goes on.
    Alert,
}

/// How a trouble ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clearing {
    /// Somebody clears it. It outlives a power cut.
    ByHand,
    /// It lasts until what is described here happens. Nobody can clear it sooner.
    WhileLive(&'static str),
    /// It lasts, through power cuts too, until what is described here happens or somebody clears it.
    Until(&'static str),
}

macro_rules! troubles {
    ($($number:literal $variant:ident $name:literal $severity:ident $clearing:expr, $causes:literal;)*) => {
        /// A fault or an alert. Numbers and names never change.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum Trouble {
            $(#[serde(rename = $name)] $variant,)*
        }

        impl Trouble {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub const fn number(self) -> u8 {
                match self { $(Self::$variant => $number,)* }
            }

            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            pub const fn severity(self) -> Severity {
                match self { $(Self::$variant => Severity::$severity,)* }
            }

            pub const fn clearing(self) -> Clearing {
                use Clearing::*;
                match self { $(Self::$variant => $clearing,)* }
            }

            /// What to look at, likeliest first.
            pub const fn causes(self) -> &'static str {
                match self { $(Self::$variant => $causes,)* }
            }
        }
    };
}

troubles! {
    1 Coin1Stuck "coin1_stuck" Close WhileLive("the line is released"), "check for a jammed coin, then the acceptor's NO/NC switch, the line's polarity and its wire";
    2 Coin2Stuck "coin2_stuck" Close WhileLive("the line is released"), "check for a jammed coin, then the acceptor's NO/NC switch, the line's polarity and its wire";
    3 BillStuck "bill_stuck" Close WhileLive("the line is released"), "check for a jammed note, then the line's polarity and its wire";
    4 CashlessStuck "cashless_stuck" Close WhileLive("the line is released"), "check the reader's power, then the line's polarity and its wire";
    5 Coin1Noisy "coin1_noisy" Close WhileLive("the line has had no noise for 10 s"), "check for a loose or broken wire, then the ground and the line's pull-up; if the acceptor is this fast, lower money.coin1.gap_ms";
    6 Coin2Noisy "coin2_noisy" Close WhileLive("the line has had no noise for 10 s"), "check for a loose or broken wire, then the ground and the line's pull-up; if the acceptor is this fast, lower money.coin2.gap_ms";
    7 BillNoisy "bill_noisy" Close WhileLive("the line has had no noise for 10 s"), "check for a loose or broken wire, then the ground and the line's pull-up; if the acceptor is this fast, lower money.bill.gap_ms";
    8 CashlessNoisy "cashless_noisy" Close WhileLive("the line has had no noise for 10 s"), "check for a loose or broken wire, then the ground and the line's pull-up; if the acceptor is this fast, lower money.cashless.gap_ms";
    12 MotorXTimeout "motor_x_timeout" Halt ByHand, "check for a skewed gantry, then the switch and its wire, the motor's fuse and the power gate";
    13 MotorYTimeout "motor_y_timeout" Halt ByHand, "check for a skewed gantry, then the switch and its wire, the motor's fuse and the power gate";
    14 MotorZTimeout "motor_z_timeout" Halt ByHand, "check for a tangled or broken cord, then the switch and its wire, the motor's fuse and the power gate";
    15 MotorXReversed "motor_x_reversed" Halt ByHand, "the motor's wiring is reversed, or the gantry is jammed or blocked: first check that it moves freely left and right; if so, on a new cabinet press the play button to reverse the motor, or else change motion.x_reversed";
    16 MotorYReversed "motor_y_reversed" Halt ByHand, "the motor's wiring is reversed, or the gantry is jammed or blocked: first check that it moves freely forward and back; if so, on a new cabinet press the play button to reverse the motor, or else change motion.y_reversed";
    17 MotorZReversed "motor_z_reversed" Halt ByHand, "the motor's wiring is reversed, or the hoist is jammed or blocked: first check that the cord and the claw move freely; if so, on a new cabinet press the play button to reverse the motor, or else change motion.z_reversed";
    21 LimitXConflict "limit_x_conflict" Halt ByHand, "check both switches for a stuck lever, then their polarity and their common wire";
    22 LimitYConflict "limit_y_conflict" Halt ByHand, "check both switches for a stuck lever, then their polarity and their common wire";
    23 LimitZConflict "limit_z_conflict" Halt ByHand, "check that the cord runs over the slack lever, then both switches' polarity and their common wire";
    24 LimitLeftStuck "limit_left_stuck" Halt ByHand, "check that the motor turns, and the right way (motion.x_reversed), then the switch's lever and polarity";
    25 LimitFrontStuck "limit_front_stuck" Halt ByHand, "check that the motor turns, and the right way (motion.y_reversed), then the switch's lever and polarity";
    26 LimitTopStuck "limit_top_stuck" Halt ByHand, "check that the motor turns, and the right way (motion.z_reversed), then the switch's lever and polarity";
    31 DriverFault "driver_fault" Halt ByHand, "check the motors' wires for a short circuit, then for a stalled motor or an overheated driver";
    32 CoilTimeout "coil_timeout" Halt ByHand, "check for a slow hoist or gantry, then that grip.max_on_ms is longer than a lift and a carry";
    33 HardwareFailed "hardware_failed" Halt ByHand, "check the I2C wires and the power of the PWM chip and the expander; the log has the kernel's error";
    41 LedgerUnwritable "ledger_unwritable" Close WhileLive("writing works"), "check for a full, read-only or worn-out SD card";
    51 Tilt "tilt" Close Until("tilt.lockout_s has passed"), "the cabinet was shaken; if nobody did, check the pendulum's gap";
    52 CallAttendant "call_attendant" Close ByHand, "check that there are prizes, and that the prize sensor sees them; book the prize if one did drop";
    53 PrizeLimit "prize_limit" Close ByHand, "check for fishing through the chute, then the grip and the odds";
    54 OutOfService "out_of_service" Close Until("the office puts the cabinet back in service"), "the office has closed this cabinet; ask there before you clear it";
    55 DoorBlocksHoming "door_blocks_homing" Close WhileLive("the door is shut, or somebody presses the play button"), "shut the door; if it is shut, its switch has failed: press the play button to go on, and repair the switch";
    56 BoardInhibit "board_inhibit" Close WhileLive("the original board takes coins again"), "read the error on the original board's display; if it shows none, check the board_inhibit line's polarity and its wire";
    61 PolicyFailed "policy_failed" Alert Until("the policy settles a game"), "the plugin crashed, was late or gave a bad answer; run `cabinetd plugin test` on it";
    62 PolicyUnconfined "policy_unconfined" Alert WhileLive("the policy runs confined"), "this kernel cannot confine the policy's process; run only plugins that you trust";
    63 PayoutDrift "payout_drift" Alert Until("payout is back near its target"), "check the grip against the prizes' size and weight, the stock, and the prize sensor";
    64 TargetUnreachable "target_unreachable" Alert Until("the policy can reach its target"), "strong games win too seldom, or weak ones too often: change the grip or the target";
    65 SettingsRefused "settings_refused" Alert Until("settings are changed"), "settings from the fleet or the menu no longer fit the config file or the rule profile, and were dropped";
    66 PolicyFileRefused "policy_file_refused" Alert Until("the policy's file loads"), "the last good plugin plays on; copy the file again, and run `cabinetd check`";
    71 PrizeEyeBlocked "prize_eye_blocked" Alert WhileLive("the prize sensor is clear"), "check for a prize lodged in the chute, tape or dirt on the prize sensor, then its polarity";
    72 PrizeEyeSilent "prize_eye_silent" Alert Until("a prize is seen"), "check that there are prizes, that the strong grip holds them, and that the prize sensor sees them";
    73 StrayPrize "stray_prize" Alert Until("50 more games have been played"), "check for a hand in the chute, a pile that spills over, or a game.watch_ms that is too short";
    74 PowerCutCharged "power_cut_charged" Alert Until("50 more games have been played"), "check the supply and the plug, and whether a player can reach the switch";
    75 Coin1Timing "coin1_timing" Alert Until("3 pulses in a row count, or the line's settings change"), "players are losing money: change the setting, or the acceptor's pulse speed";
    76 Coin2Timing "coin2_timing" Alert Until("3 pulses in a row count, or the line's settings change"), "players are losing money: change the setting, or the acceptor's pulse speed";
    77 BillTiming "bill_timing" Alert Until("3 pulses in a row count, or the line's settings change"), "players are losing money: change the setting, or the acceptor's pulse speed";
    78 CashlessTiming "cashless_timing" Alert Until("3 pulses in a row count, or the line's settings change"), "players are losing money: change the setting, or the acceptor's pulse speed";
    79 PrizeTooSlow "prize_too_slow" Alert Until("a game's prize is counted"), "if that was a prize, raise prize.max_ms and book the prize; or else check for a hand in the chute";
    81 DoorOpen "door_open" Alert WhileLive("the door is shut"), "shut the door, or check its switch";
    82 ServiceLeftOn "service_left_on" Alert WhileLive("the switch is off"), "turn the service switch off; money counts as usual meanwhile";
    83 OutputFailed "output_failed" Alert WhileLive("the output works"), "check the wires and the power of the meter, lamp or display";
    84 EdgesLost "edges_lost" Alert ByHand, "an input changed faster than it could be read: check for noise on its wire";
    85 WrongPin "wrong_pin" Alert WhileLive("a right PIN is given"), "somebody gave five wrong PINs in a row";
    86 CreditInDoubt "credit_in_doubt" Alert ByHand, "the original board may have missed these games, and they are not sent again: ask the player, and give them again or refund them";
    87 SoundFailed "sound_failed" Alert Until("sounds play again"), "check the speaker's plug, then the device and the files that [sound] names; `cabinetd sound` tries them";
    91 LedgerRepaired "ledger_repaired" Alert ByHand, "a damaged file was set aside and rebuilt; replace the SD card if it happens again";
    92 LedgerGap "ledger_gap" Alert ByHand, "entries were lost from both copies, so totals may be short; compare with the fleet and the meters, and replace the SD card";
}

impl Trouble {
    /// Whether it takes the cabinet out of service.
    pub const fn is_fault(self) -> bool {
        !matches!(self.severity(), Severity::Alert)
    }

    /// The whole description on one line, as `fault 12, motor_x_timeout: ran 8 s without …; check for …`.
    pub fn explain(self, detail: &str) -> String {
        let kind = if self.is_fault() { "fault" } else { "alert" };
        let separator = if detail.is_empty() { "" } else { "; " };
        format!("{kind} {}, {self}: {detail}{separator}{}", self.number(), self.causes())
    }
}

impl fmt::Display for Trouble {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Trouble {
    type Err = String;

    /// Takes a name or a number.
    fn from_str(text: &str) -> Result<Self, String> {
        let found = Self::ALL.iter().find(|trouble| trouble.name() == text || text.parse() == Ok(trouble.number()));
        found.copied().ok_or_else(|| format!("there is no fault or alert {:?}", excerpt(text)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_unique_and_fit_two_digits() {
        assert!(Trouble::ALL.windows(2).all(|pair| pair[0].number() < pair[1].number() && pair[1].number() < 100));
    }
}
