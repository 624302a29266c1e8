//! Decodes blocks and lists of changes into arrays.

use std::sync::Arc;

use arrow_array::ArrayRef;
use quern_store::file::Meter;
use quern_store::{Result, Type};

use super::values::{Shapes, Values};
use super::{Header, MAX_BLOCK_BYTES, damaged};
use crate::any::Any;
use crate::tagged::{Input, Stop, modified_utf8};
use crate::untyped::ColumnBuilder;

pub type Column = (ArrayRef, Type);

/// The frames of some neighbouring blocks, which any thread can decode.
pub(super) struct Frames {
    pub bytes: Vec<u8>,
    /// The rows of each.
    pub rows: Vec<usize>,
    pub is_packed: bool,
    pub is_typed: bool,
    pub shapes: Arc<Shapes>,
}

/// What has happened to a table since its blocks were written.
pub struct Changes {
    /// The stored rows that are deleted or replaced, from zero and in order.
    pub removed: Vec<u64>,
    /// The rows that are inserted or take their place.
    pub added: Vec<Column>,
}

/// A column, and the bytes that it has been given. Repeats could make any number of those from a few.
struct Builder(ColumnBuilder, usize);

impl Builder {
    fn new(rows: usize) -> Builder {
        Builder(ColumnBuilder::new(rows.min(8192)), 0)
    }

    fn push(&mut self, value: &Any, repeats: usize) -> Result<(), Stop> {
        let size = match value {
            Any::Text(text) => text.len(),
            Any::Binary(bytes) => bytes.len(),
            Any::List(_) | Any::Object(_) => {
                let mut bytes = Vec::new();
                value.encode(&mut bytes);
                bytes.len()
            }
            _ => 0,
        };
        self.1 = self.1.saturating_add(size.saturating_mul(repeats));
        let is_added = self.1 <= MAX_BLOCK_BYTES && (0..repeats).all(|_| self.0.push(value).is_ok());
        is_added.then_some(()).ok_or(Stop::Bad("a column takes over 256 MiB"))
    }
}

fn finish_all(columns: Vec<Builder>) -> Result<Vec<Column>> {
    columns.into_iter().map(|column| column.0.finish()).collect()
}

/// Adds one row, whose repeats run across its fields.
fn add_row(values: &mut Values, columns: &mut [Builder]) -> Result<(), Stop> {
    let mut rest = columns.iter_mut();
    values.run(rest.len(), |value, repeats| rest.by_ref().take(repeats).try_for_each(|column| column.push(value, 1)))
}

/// Values of one width, each as `decode` reads it, and then which of them are null.
fn add_fixed(
    values: &mut Values,
    rows: usize,
    width: usize,
    column: &mut Builder,
    decode: fn(&[u8]) -> Any,
) -> Result<(), Stop> {
    let cells = values.input.take(rows * width)?.chunks(width);
    let nulls = if values.flag()? { values.input.take(rows)? } else { &[] };
    let is_null = |row: usize| nulls.get(row).is_some_and(|&null| null != 0);
    cells.enumerate().try_for_each(|(row, cell)| column.push(&if is_null(row) { Any::Null } else { decode(cell) }, 1))
}

fn little_endian(cell: &[u8]) -> i64 {
    cell.iter().rev().fold(-i64::from(cell[cell.len() - 1] >> 7), |value, &byte| value << 8 | i64::from(byte))
}

/// A block of the newer files, whose first byte says how the rest is laid out.
fn add_typed(values: &mut Values, rows: usize, shared: &[u8], column: &mut Builder) -> Result<(), Stop> {
    match values.byte()? {
        0 => column.push(&Any::Null, rows),
        0x03 => {
            let (first, step) = (values.integer()?, values.integer()?);
            (0..rows as i64)
                .try_for_each(|row| column.push(&Any::Integer(first.wrapping_add(row.wrapping_mul(step))), 1))
        }
        0x10 | 0x20 | 0x30 | 0x40 | 0x50 | 0x7e => values.run(rows, |value, repeats| column.push(value, repeats)),
        layout @ (0x11 | 0x12 | 0x14 | 0x21 | 0x22 | 0x24 | 0x28 | 0x38) => {
            let width = usize::from(layout & 15);
            values.input.take(width - 1)?;
            match layout {
                0x38 => add_fixed(values, rows, width, column, |cell| {
                    Any::Double(f64::from_bits(little_endian(cell) as u64))
                }),
                _ => add_fixed(values, rows, width, column, |cell| Any::Integer(little_endian(cell))),
            }
        }
        0x46 => add_fixed(values, rows, 16, column, |cell| Any::Binary(cell)),
        0x51 => (values.input.take(rows)?.iter())
            .try_for_each(|&length| column.push(&Any::Text(&modified_utf8(values.input.take(length.into())?)?), 1)),
        0x7f => {
            let own = if values.flag()? { Some(values.value()?) } else { None };
            let Ok(Any::List(members)) = Any::decode(own.as_deref().unwrap_or(shared)) else {
                return Err(Stop::Bad("its dictionary is missing"));
            };
            let (_, is_constant) = (values.byte()?, values.flag()?);
            values.input.take(if is_constant { 1 } else { rows })?.iter().try_for_each(|&code| {
                let member = members
                    .get(usize::from(code).wrapping_sub(1))
                    .ok_or(Stop::Bad("a code is not in its dictionary"))?;
                column.push(member, if is_constant { rows } else { 1 })
            })
        }
        _ => Err(Stop::Bad("its layout is unknown")),
    }
}

impl Frames {
    fn each<T>(&self, mut decode: impl FnMut(&mut Values, usize) -> Result<T, Stop>) -> Result<Vec<T>> {
        let mut input = Input::new(&self.bytes);
        let block = |&rows: &usize| {
            let plain = input.number(4)? as usize;
            let packed = if self.is_packed { input.number(4)? as usize } else { 0 };
            if packed == 0 {
                return decode(&mut Values::new(input.take(plain)?, &self.shapes), rows);
            } else if plain > packed.saturating_mul(255).min(MAX_BLOCK_BYTES) {
                return Err(Stop::Bad("its length is impossible"));
            }
            let bytes = lz4_flex::block::decompress(input.take(packed)?, plain);
            decode(&mut Values::new(&bytes.map_err(|_| Stop::Bad("it does not decompress"))?, &self.shapes), rows)
        };
        self.rows.iter().map(block).collect::<Result<_, _>>().map_err(|stop| damaged("a block", stop))
    }

    /// Each block's values. `shared` is the column's dictionary.
    pub fn column(&self, shared: &[u8]) -> Result<Vec<Column>> {
        finish_all(self.each(|values, rows| {
            let mut column = Builder::new(rows);
            match self.is_typed && rows > 0 {
                true => add_typed(values, rows, shared, &mut column),
                false => values.run(rows, |value, repeats| column.push(value, repeats)),
            }
            .map(|()| column)
        })?)
    }

    /// For each block, the `width` values that each row has after its own number.
    pub fn rows(&self, width: usize) -> Result<Vec<Vec<Column>>> {
        let blocks = self.each(|values, rows| {
            let mut columns: Vec<_> = (0..width).map(|_| Builder::new(rows)).collect();
            (0..rows).try_for_each(|_| values.integer().and_then(|_| add_row(values, &mut columns))).map(|()| columns)
        });
        blocks?.into_iter().map(finish_all).collect()
    }
}

impl Header {
    pub async fn changes(&self, number: usize, meter: &Meter) -> Result<Changes> {
        let (bytes, width) = (self.pages.whole(self.tables[number].changes, meter).await?, self.names(number).len());
        let (values, mut removed) = (&mut Values::new(&bytes, &self.shapes), Vec::new());
        let mut added: Vec<Builder> = (0..width).map(|_| Builder::new(0)).collect();
        let count = if bytes.is_empty() { Ok(0) } else { values.input.count() };
        let mut change = || {
            let (row, kind) = (values.integer()?, values.byte()? as i8);
            removed.extend((kind <= 0).then_some((row as u64).wrapping_sub(1)));
            if kind >= 0 {
                add_row(values, &mut added)?;
            }
            values.integer().map(drop)
        };
        count
            .and_then(|count| (0..count).try_for_each(|_| change()))
            .map_err(|stop| damaged("its list of changes", stop))?;
        removed.sort_unstable();
        removed.dedup();
        Ok(Changes { removed, added: finish_all(added)? })
    }
}
