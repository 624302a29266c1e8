//! One column of one chunk: a header that lists its pages, and the pages.

mod encoder;
mod pages;
mod pieces;
mod reader;
mod records;
mod summary;
mod text_encoder;
mod values;

pub use encoder::{ColumnEncoder, EncodedColumn, Purpose};
pub use pages::Pages;
pub use reader::{Column, Decoded, Verdict};
pub use records::{EncodedRecords, RecordEncoder};
pub use summary::Summary;
pub use values::Values;

/// The first number of a header.
const CODES: u64 = 0;
const STRINGS: u64 = 1;
const STRINGS_WITH_SYMBOLS: u64 = 2;
