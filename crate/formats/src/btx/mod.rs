//! esProc's bin files (`.btx`): a header, field names, and rows of tagged values. They have no checksums and no column
//! types, so every length is checked and each column takes the type of its values.

mod header;
mod read;
mod write;

pub use header::{Header, Kind};
pub use read::Rows;
pub use write::{Encoded, encode};

pub const MAGIC: &[u8] = b"rqtbx";
