//! The tagged values of composite tables, which add repeats, arrays and shared field names to those of bin files.

use super::MAX_BLOCK_BYTES;
use crate::any::{Any, MAX_DEPTH};
use crate::tagged::{Input, SIZES, Stop, modified_utf8, scalar};
use crate::zone::Zone;

/// The field names of nested records, by number.
pub type Shapes = [Vec<String>];

pub struct Values<'a> {
    pub input: Input<'a>,
    shapes: &'a Shapes,
}

impl<'a> Values<'a> {
    pub fn new(bytes: &'a [u8], shapes: &'a Shapes) -> Values<'a> {
        Values { input: Input::new(bytes), shapes }
    }

    pub fn byte(&mut self) -> Result<u8, Stop> {
        Ok(self.input.take(1)?[0])
    }

    pub fn flag(&mut self) -> Result<bool, Stop> {
        Ok(self.byte()? != 0)
    }

    /// The next value, in the bytes of the type `any`.
    pub fn value(&mut self) -> Result<Vec<u8>, Stop> {
        let mut bytes = Vec::new();
        self.append(&mut bytes, 0).map(|()| bytes)
    }

    pub fn integer(&mut self) -> Result<i64, Stop> {
        if let Ok(Any::Integer(value)) = Any::decode(&self.value()?) {
            Ok(value)
        } else {
            Err(Stop::Bad("a number is missing"))
        }
    }

    pub fn name(&mut self) -> Result<Option<String>, Stop> {
        match Any::decode(&self.value()?) {
            Ok(Any::Text(name)) => Ok(Some(name.to_owned())),
            Ok(Any::Null) => Ok(None),
            _ => Err(Stop::Bad("a name is missing")),
        }
    }

    pub fn names(&mut self) -> Result<Vec<String>, Stop> {
        (0..self.integer()?).map(|_| self.name().map(Option::unwrap_or_default)).collect()
    }

    /// Visits the next `count` values, each of which may stand for several.
    pub fn run(
        &mut self,
        mut count: usize,
        mut visit: impl FnMut(&Any, usize) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let (mut bytes, zone) = (Vec::new(), Zone::default());
        while count > 0 {
            let repeats = match self.input.peek()? {
                0x70..=0x77 => usize::from(self.byte()? & 7) + 2,
                0x78..=0x7f => (self.input.number(2)? as usize & 0x7ff) + 2,
                _ => 1,
            };
            count = count.checked_sub(repeats).ok_or(Stop::Bad("a value is repeated too often"))?;
            let Input { bytes: all, at } = self.input;
            if let Some(&[tag, ref next @ ..]) = all.get(at..).and_then(<[u8]>::first_chunk::<9>)
                && let Some(value) = scalar(tag, u64::from_be_bytes(*next), &zone)
            {
                self.input.at += usize::from(SIZES[usize::from(tag)]);
                visit(&value, repeats)?;
                continue;
            }
            bytes.clear();
            self.append(&mut bytes, 0)?;
            visit(&Any::decode(&bytes).map_err(|_| Stop::Bad("a value nests too deep"))?, repeats)?;
        }
        Ok(())
    }

    fn record(&mut self, out: &mut Vec<u8>, names: &[String], depth: usize) -> Result<(), Stop> {
        Any::begin_object(out, names.len());
        for name in names {
            Any::begin_member(out, name);
            self.append(out, depth + 1)?;
        }
        Ok(())
    }

    fn append(&mut self, out: &mut Vec<u8>, depth: usize) -> Result<(), Stop> {
        let tag = self.input.peek()?;
        if depth >= MAX_DEPTH / 2 || out.len() > MAX_BLOCK_BYTES {
            return Err(Stop::Bad("a value nests over 64 levels deep, or takes over 256 MiB"));
        } else if !matches!(tag, 0x18..=0x1b | 0x22 | 0x23 | 0x25 | 0x27 | 0xe0..) {
            return self.input.transcode(out, &Zone::default());
        }
        match self.byte()? {
            0xe0.. => Any::Text(&modified_utf8(self.input.take(usize::from(tag & 31))?)?).encode(out),
            0x18..=0x1b => {
                let (count, width) = (self.input.number(2)? as usize, [2, 4, 8, 8][usize::from(tag & 3)]);
                Any::begin_list(out, count);
                for _ in 0..count {
                    let (bits, shift) = (self.input.number(width)?, 64 - 8 * width);
                    if tag == 0x1b {
                        Any::Double(f64::from_bits(bits))
                    } else {
                        Any::Integer((bits << shift) as i64 >> shift)
                    }
                    .encode(out);
                }
            }
            0x22 => {
                let count = self.input.count().inspect(|&count| Any::begin_list(out, count))?;
                (0..count).try_for_each(|_| self.append(out, depth + 1))?;
            }
            0x23 | 0x25 => {
                let names = self.shapes.get(self.input.count()?).filter(|names| !names.is_empty());
                let names = names.ok_or(Stop::Bad("a nested record has no fields"))?;
                let rows =
                    if tag == 0x23 { self.input.count().inspect(|&rows| Any::begin_list(out, rows))? } else { 1 };
                (0..rows).try_for_each(|_| self.record(out, names, depth))?;
            }
            _ => return Err(Stop::Bad("a value's tag is unknown")),
        }
        Ok(())
    }
}
