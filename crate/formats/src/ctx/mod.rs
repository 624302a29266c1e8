//! esProc's composite tables (`.ctx`): chains of pages, which hold a header, blocks of rows or of columns, and lists of
//! later changes. They have no checksums and no column types, so every length is checked and each block's column takes
//! the type of its values.

mod blocks;
mod chain;
mod file;
mod header;
mod index;
mod values;

pub use blocks::{Changes, Column};
pub use chain::{Link, Pages};
pub use file::{Composite, Decode};
pub use header::{Header, Table};
use quern_store::{Error, error};

use crate::tagged::Stop;

/// Blocks have 8,192 rows unless many share a key.
const MAX_BLOCK_ROWS: usize = 1 << 22;
const MAX_BLOCK_BYTES: usize = 1 << 28;

fn damaged(part: &str, stop: Stop) -> Error {
    let cause = if let Stop::Bad(cause) = stop { cause } else { "it ends too soon" };
    error!(Format, "the composite table is damaged in {part}: {cause}")
}
