//! The description of a plugin.

use std::path::PathBuf;

use clawfleet_plugin::abi::Identity;
use clawfleet_plugin::schema::Field;
use clawfleet_protocol::bytes::Sha256Sum;

#[derive(Clone, Debug, PartialEq)]
pub struct Listing {
    /// The name that settings know it by. For a file, that is the file's.
    pub name: String,
    /// `None` if it is built in.
    pub path: Option<PathBuf>,
    /// `None` for built-in hardware, and for a file that is no plugin.
    pub hash: Option<Sha256Sum>,
    pub about: Result<About, String>,
}

/// What a plugin says about itself.
#[derive(Clone, Debug, PartialEq)]
pub struct About {
    pub identity: Identity,
    /// A policy's parameters.
    pub fields: Vec<Field>,
    /// What the kernel could not do to confine it, if anything.
    pub unconfined: Option<String>,
}
