//! What goes into the core, and what comes out.

use std::collections::BTreeMap;

use clawfleet_plugin::grip::Grip;
use clawfleet_plugin::hardware::{Display, Edge, Input, Output, Signals, Wiring};
use clawfleet_plugin::policy::{Context, Outcome, Settlement};
use clawfleet_plugin::schema::Field;
use clawfleet_protocol::books::{Standing, Totals};
use clawfleet_protocol::bytes::{PolicyState, Sha256Sum};
use clawfleet_protocol::event::{Event, PolicyId, PolicyInForce};
use clawfleet_protocol::message::Command;
use clawfleet_protocol::mode::Mode;
use clawfleet_protocol::money::{Amount, Currency};
use clawfleet_protocol::refusal::Refusal;
use clawfleet_protocol::release::ReleaseId;
use clawfleet_protocol::rules::Rules;
use clawfleet_protocol::settings::{Hold, Layer, Payout};
use clawfleet_protocol::staff::PinTable;
use clawfleet_protocol::trouble::Trouble;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::cue::Cue;

/// What a cabinet boots with, apart from its books.
#[derive(Clone, Debug)]
pub struct Setup {
    pub mode: Mode,
    /// The config file's settings.
    pub file: Layer,
    pub rules: Rules,
    pub staff: Vec<Staff>,
    pub wiring: Wiring,
    /// The inputs that are active at power-up.
    pub levels: Signals<Input>,
    /// The policies that the service menu offers, each with the parameters that it starts from.
    pub policies: Vec<Payout>,
    /// The cabinet's id and the program's version, for the boot entry.
    pub id: String,
    pub software: String,
    /// It is `None` for the package's own program.
    pub release: Option<ReleaseId>,
}

/// Somebody who may change odds, collect cash and book prizes.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Staff {
    pub name: String,
    pub pin: String,
}

/// Pairs a question with its answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(pub u64);

#[derive(Debug)]
pub enum Stimulus<'a> {
    /// Every edge since the last time, in order; none if only a deadline has come. Give the edges up to a time before
    /// any other stimulus at that time, or a late reader could take a spike for a press.
    Edges(&'a [Edge]),
    /// This many more of the [`Effect::Record`]s are durable, oldest first.
    Committed(usize),
    /// A commit failed, and is being tried again.
    CommitFailed(String),
    /// The ledger wrote an entry of its own, about a repair or a gap.
    LedgerNote(Event),
    Answer(Ticket, Answer),
    /// Ends in one [`Effect::Reply`] with the same ticket, once what it changed is durable.
    Request(Ticket, Request),
    /// Setting an output began to fail, or works again.
    Output(Output, Result<(), String>),
    /// Writing a display began to fail, or works again.
    Display(Display, Result<(), String>),
    /// Playing sounds began to fail, or works again.
    Sound(Result<(), String>),
    /// The office's PINs, which replace those of the config file.
    Staff(PinTable),
    /// The inputs could not be read.
    ReadFailed(String),
    /// Refuse coins, and let what is under way end. [`Cabinet::is_drained`](crate::Cabinet::is_drained) says when it has.
    Drain,
    /// Void any game, set the safe state, and write the last entry.
    Stop,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    /// Only changes are given. [`Output::PowerGate`] is 1 for as long as its line should toggle.
    Set(Output, f32),
    Show(Display, String),
    /// Play this cue's sound, if the cabinet has a speaker.
    Cue(Cue),
    /// Append this to the ledger.
    Record(Event),
    /// Put this to the policy. The core does not wait long for the answer, and ignores a late one.
    Ask(Ticket, Ask),
    Reply(Ticket, Reply),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Ask {
    /// Load the policy that `payout` names, and check its parameters.
    Prepare {
        payout: Payout,
        price: Amount,
        /// The hash of the file that the fleet names for it, if it names one.
        file: Option<Sha256Sum>,
    },
    /// Fill in the context's time, and its seed unless `keep_seed`; then decide.
    Decide {
        call: PolicyCall,
        keep_seed: bool,
    },
    Settle {
        call: PolicyCall,
        outcome: Outcome,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct PolicyCall {
    pub policy: PolicyId,
    pub payout: Payout,
    pub state: PolicyState,
    pub context: Context,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Prepared(Prepared),
    Decided { seed: u64, unix_time: u64, grip: Grip },
    Settled(Settlement),
    Failed(String),
}

impl Answer {
    /// Why this is not the answer that was wanted.
    pub(crate) fn into_failure(self) -> String {
        match self {
            Self::Failed(reason) => reason,
            _ => "the policy answered another question".to_owned(),
        }
    }
}

/// A policy that has been loaded, and has accepted its parameters.
#[derive(Clone, Debug, PartialEq)]
pub struct Prepared {
    pub policy: PolicyInForce,
    /// Its parameters, for the service menu.
    pub fields: Vec<Field>,
    /// Why its process could not be confined, if it could not.
    pub unconfined: Option<String>,
}

/// A change to one layer of the settings.
#[derive(Clone, Debug, PartialEq)]
pub enum Edit {
    /// Replace the config file's layer.
    File(Layer),
    /// Replace the fleet's layer, and drop the menu's.
    Fleet {
        version: u64,
        layer: Layer,
        locked: Vec<String>,
        /// The file that each of these policies' names stands for.
        plugins: BTreeMap<String, Sha256Sum>,
    },
    /// Change the keys that a technician sets at the cabinet.
    Local { set: Vec<(String, Value)>, unset: Vec<String> },
    /// Change no key, but load the policy's file again.
    ReloadPolicy,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    /// No PIN is asked for. A technician's change comes as [`Service::Settings`] instead.
    Settings { author: String, edit: Edit },
    /// A command from the fleet. The caller has checked its epoch and its signature.
    Command(Box<Command>),
    /// Add to the credit and the guarantee, and set the policy's state.
    Restore { author: String, standing: Box<Standing> },
    /// Write an entry about the daemon itself, such as the end of an update.
    Record(Box<Event>),
    /// Drain for a restart, if the cabinet is at rest and nobody is inside.
    Restart,
    /// `user` is the author, unless the action takes a PIN, which names its owner.
    Service { user: String, pin: Option<String>, action: Service },
}

/// What a technician can do, at the four keys or over SSH.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Service {
    /// Set some keys, and return others (or groups of them) to what the file and the fleet say. All or none.
    Settings {
        set: Vec<(String, Value)>,
        unset: Vec<String>,
    },
    /// Drive one output briefly. A motor runs toward home if `reverse`; limits and the coil's bounds still hold.
    Jog {
        output: Output,
        reverse: bool,
        millis: u64,
    },
    TestGame(Hold),
    SelfTest,
    BookPrize,
    Collect,
    ResetGuarantee {
        reason: String,
    },
    /// Take away all the credit that the cabinet holds.
    WriteOff {
        reason: String,
    },
    /// One fault or alert, or all that can be cleared by hand.
    Clear(Option<Trouble>),
    /// Leave service mode.
    Exit,
}

/// After a refusal, nothing has changed.
pub type Reply = Result<Done, Refusal>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Done {
    Applied,
    /// The request had been carried out before, or there was nothing to do.
    Unchanged,
    Collected {
        currency: Currency,
        totals: Totals,
    },
    Cleared(Vec<Trouble>),
}
