//! Finds the values in some rows of a bin file, and decodes those of one field.

use arrow_array::ArrayRef;
use quern_store::{Error, Result, Type, error};

use crate::any::Any;
use crate::tagged::{Input, SIZES, Stop, scalar};
use crate::untyped::ColumnBuilder;
use crate::zone::Zone;

/// The whole rows at the start of some bytes.
pub struct Rows {
    bytes: Vec<u8>,
    /// The bytes' place in the file, for errors.
    offset: u64,
    width: usize,
    /// Where each value starts, row after row, and then where the last one ends.
    starts: Vec<u32>,
}

fn damaged(stop: Stop, offset: u64) -> Error {
    match stop {
        Stop::Short => error!(Format, "the bin file is cut short or damaged in the row at byte {offset}"),
        Stop::Bad(cause) => error!(Format, "the value at byte {offset} of the bin file cannot be read: {cause}"),
    }
}

impl Rows {
    /// Leaves out a last row that is not whole.
    pub fn prefix(bytes: Vec<u8>, offset: u64, width: usize) -> Result<Rows> {
        let (mut starts, mut at) = (Vec::with_capacity(bytes.len() / 4 + 1), 0);
        while let Some(&tag) = bytes.get(at).filter(|_| width > 0) {
            starts.push(at as u32);
            at += match SIZES[usize::from(tag)] {
                0 => {
                    let mut input = Input { bytes: &bytes, at };
                    match input.skip(0) {
                        Ok(()) => input.at - at,
                        Err(Stop::Short) => bytes.len() + 1 - at,
                        Err(bad) => return Err(damaged(bad, offset + at as u64)),
                    }
                }
                size => size.into(),
            };
        }
        if at <= bytes.len() {
            starts.push(at as u32);
        }
        starts.truncate(starts.len() - (starts.len() - 1) % width.max(1));
        Ok(Rows { bytes, offset, width: width.max(1), starts })
    }

    /// Fails unless the bytes end with a row.
    pub fn whole(bytes: Vec<u8>, offset: u64, width: usize) -> Result<Rows> {
        let rows = Rows::prefix(bytes, offset, width)?;
        if rows.rest().is_empty() {
            Ok(rows)
        } else {
            Err(damaged(Stop::Short, offset + rows.end_of(rows.count()) as u64))
        }
    }

    pub fn count(&self) -> usize {
        (self.starts.len() - 1) / self.width
    }

    /// The bytes that the first `rows` rows take.
    pub fn end_of(&self, rows: usize) -> usize {
        self.starts[rows * self.width] as usize
    }

    /// What follows the last whole row.
    pub fn rest(&self) -> &[u8] {
        &self.bytes[self.end_of(self.count())..]
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.end_of(self.count())]
    }

    /// One field of the given rows, or of all. Instants become what the clocks of `zone` show.
    pub fn column(&self, field: usize, rows: Option<&[u32]>, zone: &Zone) -> Result<(ArrayRef, Type)> {
        // Nearly all text is the same in Java's UTF-8 as in the standard one, so it is first taken to be.
        self.decode(field, rows, zone, true).or_else(|_| self.decode(field, rows, zone, false))
    }

    fn decode(&self, field: usize, rows: Option<&[u32]>, zone: &Zone, is_standard: bool) -> Result<(ArrayRef, Type)> {
        let (count, bytes) = (rows.map_or(self.count(), <[u32]>::len), &self.bytes[..]);
        let (mut column, mut scratch) = (ColumnBuilder::new(count), Vec::new());
        for place in 0..count {
            let at = self.starts[rows.map_or(place, |rows| rows[place] as usize) * self.width + field] as usize;
            let tag = bytes[at];
            if (0xc0..=0xdf).contains(&tag) && is_standard {
                column.push_text(bytes, at + 1, usize::from(tag & 31))?;
            } else if let Some(value) =
                bytes[at + 1..].first_chunk().and_then(|next| scalar(tag, u64::from_be_bytes(*next), zone))
            {
                column.push(&value)?;
            } else {
                let mut input = Input { bytes, at: at + 1 };
                if let (0x21, true, Ok(length)) = (tag, is_standard, if tag == 0x21 { input.count() } else { Ok(0) }) {
                    column.push_text(bytes, input.at, length)?;
                    continue;
                }
                scratch.clear();
                Input { bytes, at }
                    .transcode(&mut scratch, zone)
                    .map_err(|stop| damaged(stop, self.offset + at as u64))?;
                column.push(&Any::decode(&scratch)?)?;
            }
        }
        column.finish()
    }
}
