//! The files in which a release of the daemon travels.
//!
//! - `bundle`: a signed release as one file.
//! - `packing`: a compressed program, and a delta from another program.

mod bundle;
mod packing;

pub use bundle::{Bundle, MAX_BUNDLE_BYTES};
pub use packing::{apply_delta, compress, decompress, make_delta};
