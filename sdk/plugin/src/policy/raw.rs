//! A policy as it crosses the C ABI. `include/clawfleet.h` says the same in C.
//!
//! No memory changes hands and no JSON is passed: the host checks the operator's parameters against the plugin's own
//! description of them, and hands them over as an array in the same order.

use super::{Cause, Context, Failure, MAX_STATE_BYTES, Outcome};
use crate::abi::{Code, Header, Message, PluginKind, PluginTable};
use crate::grip::Grip;

/// The most parameters that a policy may have.
pub const MAX_PARAMS: usize = 32;

/// How the host passes a struct: with zeros after it, so that the struct can grow.
///
/// A new field starts at or past the struct's present size (never in its padding), and its zero must mean "not known"
/// or "as before". An older plugin then ignores it, and a newer plugin under an older host reads zero and writes into
/// the room.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Roomy<T> {
    pub value: T,
    room: [u64; 32],
}

impl<T> Roomy<T> {
    pub const fn new(value: T) -> Self {
        Self { value, room: [0; 32] }
    }
}

/// One parameter's value.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub struct RawValue {
    /// An integer or an amount; a flag as 0 or 1; a choice as its place among the options.
    pub integer: u64,
    pub number: f64,
    /// 0 for a parameter that has no default and was left out.
    pub is_set: u8,
}

impl RawValue {
    pub const UNSET: Self = Self { integer: 0, number: 0.0, is_set: 0 };

    pub const fn integer(integer: u64) -> Self {
        Self { integer, number: 0.0, is_set: 1 }
    }

    pub const fn number(number: f64) -> Self {
        Self { integer: 0, number, is_set: 1 }
    }
}

/// The numbers of [`RawParam::kind`].
pub mod kind {
    pub const FLAG: u32 = 1;
    pub const INTEGER: u32 = 2;
    pub const AMOUNT: u32 = 3;
    pub const NUMBER: u32 = 4;
    pub const CHOICE: u32 = 5;
}

/// One parameter's description.
#[derive(Debug, Default)]
#[repr(C)]
pub struct RawParam {
    pub name: Message,
    pub help: Message,
    /// For a choice: the options, with `|` between them.
    pub options: Message,
    pub min: RawValue,
    pub max: RawValue,
    pub default: RawValue,
    pub step: f64,
    pub kind: u32,
}

/// [`Terms`](super::Terms).
#[derive(Debug, Default)]
#[repr(C)]
pub struct RawTerms {
    pub odds: Message,
    pub target_ppm: u32,
    pub has_target: u8,
    pub needs_prize_sensor: u8,
}

/// A policy's state. The bytes past `length` are zero.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct RawState {
    pub length: u32,
    pub bytes: [u8; MAX_STATE_BYTES],
}

impl RawState {
    pub fn new(state: &[u8]) -> Result<Self, Failure> {
        let mut bytes = [0; MAX_STATE_BYTES];
        bytes.get_mut(..state.len()).ok_or_else(too_large)?.copy_from_slice(state);
        Ok(Self { length: state.len() as u32, bytes })
    }

    pub fn get(&self) -> Result<&[u8], Failure> {
        self.bytes.get(..self.length as usize).ok_or_else(too_large)
    }
}

fn too_large() -> Failure {
    Cause::StateTooLarge.because(format!("its state has more than {MAX_STATE_BYTES} bytes"))
}

/// [`Settlement`](super::Settlement). It arrives holding the present state, and charged.
#[derive(Debug)]
#[repr(C)]
pub struct RawSettlement {
    pub state: RawState,
    pub charged: u8,
    pub target_unreachable: u8,
}

/// The values of the parameters, in the order of their descriptions. The rest are unset.
pub type RawValues = [RawValue; MAX_PARAMS];

/// [`Policy`](super::Policy), as it crosses the ABI.
///
/// These are the required slots. [`PluginTable`] shows how an optional slot is added.
#[derive(Debug)]
#[repr(C)]
pub struct PolicyTable {
    pub header: Header,
    /// Describes the parameter at an index and returns 1, or returns 0 past the last.
    pub param: unsafe extern "C" fn(u32, &mut Roomy<RawParam>) -> u8,
    pub terms: unsafe extern "C" fn(&RawValues, u64, &mut Roomy<RawTerms>, &mut Message) -> Code,
    pub decide: unsafe extern "C" fn(&RawValues, &RawState, &Roomy<Context>, &mut Roomy<Grip>, &mut Message) -> Code,
    pub settle: unsafe extern "C" fn(
        &RawValues,
        &Roomy<Context>,
        &Roomy<Outcome>,
        &mut Roomy<RawSettlement>,
        &mut Message,
    ) -> Code,
}

// SAFETY: it is a header and the required slots of a policy.
#[allow(unsafe_code)]
unsafe impl PluginTable for PolicyTable {
    const KIND: PluginKind = PluginKind::Policy;
}
