//! Delimited text, as pure functions over blocks of whole records.
//!
//! [`sniff`] finds a file's layout, [`block_end`] cuts it into blocks, and [`Parser::parse`] turns each block into
//! arrays with no knowledge of the others.
//!
//! A quote opens a quoted field only at the field's start; elsewhere it is an ordinary character. Inside, two quotes
//! stand for one.

mod parse;
mod records;
mod scan;
mod sniff;
mod write;

pub(crate) use parse::invalid_text;
pub use parse::{BadLine, Block, Parser, REPORTED_LINES};
pub use scan::{block_end, count_lines, split_unquoted};
pub use sniff::{Hints, Layout, MAX_COLUMNS, SAMPLE_BYTES, distinct_names, sniff};
pub use write::Writer;

pub const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// The spare capacity that saves a block from being moved when it is parsed.
pub const BLOCK_SLACK: usize = 1 + crate::cells::PADDING;

/// The delimiters that are told from the content.
const DELIMITERS: [u8; 4] = [b',', b'\t', b';', b'|'];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dialect {
    pub delimiter: u8,
    /// A space follows each delimiter, and is no part of the field.
    pub padded: bool,
}

/// Checks the `delimiter` option.
pub fn parse_delimiter(option: &str) -> quern_store::Result<u8> {
    match *option.as_bytes() {
        [byte] if !matches!(byte, 0 | b'"' | b'\r' | b'\n') => Ok(byte),
        _ => quern_store::bail!(
            Argument,
            "delimiter must be one ASCII character, not a quote or a line break: got {option:?}"
        ),
    }
}
