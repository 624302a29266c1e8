//! Reads a stream and cuts it into blocks of whole records.

use std::rc::Rc;

use quern_formats::csv::BLOCK_SLACK;
use quern_store::storage::{ByteStream, ReadAt};
use quern_store::{Error, Result, error};

use crate::{Call, Database};

/// A block with its field positions stays in a core's cache, and takes some milliseconds to parse.
pub(super) const BLOCK_BYTES: usize = 512 << 10;
pub(super) const MAX_RECORD_BYTES: usize = 32 << 20;
/// Read past a block's least length, in the hope of holding the end of its last record.
const LOOKAHEAD: usize = 4 << 10;

/// Where the first record that reaches a length ends, if that can be told from the bytes.
type BlockEnd = dyn Fn(&[u8], usize) -> Option<usize>;

pub(super) enum Cut {
    Block(Vec<u8>),
    /// The next record has no end within the limit.
    Endless,
    End,
}

pub(super) struct Blocks<'a> {
    source: &'a mut dyn ByteStream,
    buffer: Vec<u8>,
    /// What is before this has been handed out.
    start: usize,
    ended: bool,
}

impl<'a> Blocks<'a> {
    pub fn new(source: &'a mut dyn ByteStream) -> Blocks<'a> {
        Blocks { source, buffer: Vec::new(), start: 0, ended: false }
    }

    /// The next `wanted` bytes and `false`, or the fewer that are left and `true`, however the source cuts them.
    pub async fn peek(&mut self, wanted: usize, call: &Call) -> Result<(&[u8], bool)> {
        while !self.ended && self.buffer.len() - self.start < wanted {
            self.buffer.drain(..std::mem::take(&mut self.start));
            let missing = wanted - self.buffer.len();
            self.buffer.reserve(missing + BLOCK_SLACK);
            self.ended = self.source.read(&mut self.buffer, missing).await? == 0;
            call.breathe().await?;
        }
        let rest = &self.buffer[self.start..];
        Ok((&rest[..wanted.min(rest.len())], rest.len() < wanted))
    }

    pub fn skip(&mut self, bytes: usize) {
        self.start += bytes;
    }

    /// The whole source, of which nothing has been skipped, as a file. It is copied to one unless it is one.
    pub async fn into_file(mut self, database: &Database, call: &Call) -> Result<Rc<dyn ReadAt>> {
        if let Some(file) = self.source.seekable().await? {
            return Ok(file);
        }
        let (file, mut length) = (database.scratch_file(), 0);
        while let piece @ [_, ..] = self.peek(BLOCK_BYTES, call).await?.0 {
            let count = file.write(length, piece).await.map(|()| piece.len())?;
            length += count as u64;
            self.skip(count);
        }
        Ok(file)
    }

    pub async fn next(&mut self, block_end: &BlockEnd, mut at_least: usize, call: &Call) -> Result<Cut> {
        let mut wanted = at_least + LOOKAHEAD;
        let length = loop {
            let (bytes, last) = self.peek(wanted, call).await?;
            match block_end(bytes, at_least) {
                Some(end) => break end,
                None if bytes.is_empty() => return Ok(Cut::End),
                None if last => break bytes.len(),
                None if wanted <= MAX_RECORD_BYTES => wanted = (2 * wanted).min(MAX_RECORD_BYTES + 1),
                None if at_least == 0 => return Ok(Cut::Endless),
                // The records in front of the long one go first, so that its line is known.
                None => {
                    let ends = std::iter::successors(Some(0), |&at| Some(at + block_end(&bytes[at..], 0)?));
                    match ends.last() {
                        Some(end @ 1..) => break end,
                        _ => at_least = 0,
                    }
                }
            }
        };
        let end = self.start + length;
        if self.start == 0 && self.buffer.len() - end < length {
            let rest = self.buffer.split_off(end);
            return Ok(Cut::Block(std::mem::replace(&mut self.buffer, rest)));
        }
        let mut block = Vec::with_capacity(length + BLOCK_SLACK);
        block.extend_from_slice(&self.buffer[self.start..end]);
        self.start = end;
        Ok(Cut::Block(block))
    }
}

pub(super) fn endless(line: u64) -> Error {
    let megabytes = MAX_RECORD_BYTES >> 20;
    error!(Limit, "a record is longer than the limit of {megabytes} MiB; look for a quote that is never closed")
        .at(line, None)
}
