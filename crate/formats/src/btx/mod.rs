//! esProc's bin files (`.btx`): a header, field names, and rows of tagged values. They have no checksums and no column
//! types, so every length is checked and each column takes the type of its values.

mod header;
mod read;
mod write;

pub use header::{Header, Kind};
pub use read::Rows;
pub use write::{Encoded, encode};

pub const MAGIC: &[u8] = b"rqtbx";

/// 2000-01-01, from which dates are counted.
const FIRST_DAY: i64 = 10_957;
const SECONDS_PER_DAY: i64 = 86_400;
