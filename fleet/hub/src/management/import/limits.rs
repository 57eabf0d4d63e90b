//! The bounds on an imported file.

pub const MAX_FILE_BYTES: usize = 4 << 20;
pub const MAX_ROWS: usize = 20_000;
pub const MAX_COLUMNS: usize = 256;
