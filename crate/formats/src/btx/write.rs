//! Turns batches into rows of a bin file, with the tags that esProc would choose wherever those lose nothing.

use quern_store::{Batch, Result, Type, bail};

use crate::any::Any;
use crate::tagged::{FIRST_DAY, SECONDS_PER_DAY};
use crate::text::MICROS_PER_SECOND;
use crate::zone::Zone;

pub struct Encoded {
    pub bytes: Vec<u8>,
    /// Where each row ends.
    pub ends: Vec<u32>,
}

/// Datetimes are taken to be what the clocks of `zone` show.
pub fn encode(batch: &Batch, types: &[Type], zone: &Zone) -> Result<Encoded> {
    let (mut bytes, mut ends) = (Vec::with_capacity(batch.bytes()), Vec::with_capacity(batch.rows));
    for row in 0..batch.rows {
        for (column, &ty) in batch.columns.iter().zip(types) {
            value(&mut bytes, &Any::at(column, row, ty)?, zone)?;
        }
        ends.push(bytes.len() as u32);
    }
    Ok(Encoded { bytes, ends })
}

/// A tag and the last `width` bytes of a number.
#[inline]
fn tagged(out: &mut Vec<u8>, tag: u8, number: i64, width: usize) {
    let end = out.len() + 1 + width;
    out.push(tag);
    out.extend_from_slice(&(number << (64 - 8 * width)).to_be_bytes());
    out.truncate(end);
}

fn integer(out: &mut Vec<u8>, number: i64) {
    match number {
        0..16 => out.push(0x80 | number as u8),
        16..4096 => tagged(out, 0x90 | (number >> 8) as u8, number, 1),
        4096..65_536 => tagged(out, 0x10, number, 2),
        _ if i32::try_from(number).is_ok() => tagged(out, 0x11, number, 4),
        _ => tagged(out, 0x14, number, 8),
    }
}

fn double(out: &mut Vec<u8>, number: f64) {
    if number.to_bits() == 0 {
        return out.push(4);
    }
    for (scale, factor) in [(0, 1.0), (1, 100.0), (2, 10_000.0)] {
        let digits = (number * factor + 0.5) as i64;
        if (1..1 << 30).contains(&digits) && digits as f64 / factor == number {
            return match if scale == 0 && digits % 100 == 0 { (3, digits / 100) } else { (scale, digits) } {
                (scale, digits @ ..0x4000) => tagged(out, 0x15, scale << 14 | digits, 2),
                (scale, digits) => tagged(out, 0x16, scale << 30 | digits, 4),
            };
        }
    }
    tagged(out, 0x17, number.to_bits() as i64, 8);
}

fn text(out: &mut Vec<u8>, text: &str) {
    let mut modified = Vec::new();
    if text.bytes().any(|byte| byte == 0 || byte >= 0xf0) {
        let low = |unit: u16| 0x80 | (unit & 63) as u8;
        for unit in text.encode_utf16() {
            match unit {
                1..0x80 => modified.push(unit as u8),
                0 | 0x80..0x800 => modified.extend([0xc0 | (unit >> 6) as u8, low(unit)]),
                _ => modified.extend([0xe0 | (unit >> 12) as u8, low(unit >> 6), low(unit)]),
            }
        }
    }
    let bytes = if modified.is_empty() { text.as_bytes() } else { &modified };
    match *bytes {
        [digit @ b'0'..=b'9'] => return out.push(0xa0 | (digit - b'0')),
        [letter @ b'A'..=b'F'] => return out.push(0xa0 | (letter - b'A' + 10)),
        _ if (2..=30).contains(&bytes.len()) && bytes.iter().all(u8::is_ascii_digit) => {
            out.push(0xb0 | bytes.len().div_ceil(2) as u8);
            return out.extend(bytes.chunks(2).map(|pair| pair[0] << 4 | pair.get(1).map_or(15, |digit| digit & 15)));
        }
        _ if bytes.len() < 32 => out.push(0xc0 | bytes.len() as u8),
        _ => counted(out, 0x21, bytes.len()),
    }
    out.extend_from_slice(bytes);
}

fn counted(out: &mut Vec<u8>, tag: u8, count: usize) {
    out.push(tag);
    integer(out, count as i64);
}

pub(super) fn names<'a>(out: &mut Vec<u8>, names: impl ExactSizeIterator<Item = &'a str>) {
    integer(out, names.len() as i64);
    names.for_each(|name| text(out, name));
}

/// Fails on a time that the format would round.
fn milliseconds(micros: i64) -> Result<i64> {
    if micros % 1000 != 0 {
        bail!(Conversion, "a bin file holds times to the millisecond, and one is finer; truncate it first");
    }
    Ok(micros / 1000)
}

fn value(out: &mut Vec<u8>, any: &Any, zone: &Zone) -> Result<()> {
    match *any {
        Any::Null => out.push(0),
        Any::Boolean(truth) => out.push(2 - u8::from(truth)),
        Any::Integer(number) => integer(out, number),
        Any::Double(number) => double(out, number),
        Any::Decimal { value: 0, scale: 0 } => out.push(5),
        Any::Decimal { value, scale } => {
            let length = (128 - (value ^ (value >> 127)).leading_zeros() as usize) / 8 + 1;
            out.extend([0x20, scale, length as u8]);
            out.extend_from_slice(&value.to_be_bytes()[16 - length..]);
        }
        Any::Text(string) => text(out, string),
        Any::Binary(bytes) => {
            match bytes.len() {
                length @ 1..=16 => out.push(0x40 | (length as u8 & 15)),
                length => counted(out, 0x24, length),
            }
            out.extend_from_slice(bytes);
        }
        Any::Date(days) => match days - FIRST_DAY {
            after @ 0..65_536 => tagged(out, 0x30, after, 2),
            after @ 0..0x100_0000 => tagged(out, 0x38, after, 3),
            after if u32::try_from(-after * SECONDS_PER_DAY).is_ok() => tagged(out, 0x31, -after * SECONDS_PER_DAY, 4),
            _ => tagged(out, 0x39, days * SECONDS_PER_DAY * 1000, 8),
        },
        Any::Time(micros) => match (micros / MICROS_PER_SECOND, micros % MICROS_PER_SECOND) {
            (seconds, 0) => tagged(out, if seconds < 65_536 { 0x32 } else { 0x33 }, seconds, 2),
            _ => tagged(out, 0x37, milliseconds(micros)?, 4),
        },
        Any::Timestamp(local) => match milliseconds(zone.instant(local))? {
            ms if ms % 1000 == 0 && u32::try_from(ms.abs() / 1000).is_ok() => {
                tagged(out, if ms < 0 { 0x35 } else { 0x34 }, ms.abs() / 1000, 4)
            }
            ms => tagged(out, 0x36, ms, 8),
        },
        Any::List(ref items) => {
            fn members<'a>(item: &'a Any<'a>) -> &'a [(&'a str, Any<'a>)] {
                if let Any::Object(members) = item { members } else { &[] }
            }
            let fields = |item| members(item).iter().map(|(name, _)| *name);
            match items.first() {
                Some(first) if fields(first).len() > 0 && items.iter().all(|item| fields(item).eq(fields(first))) => {
                    out.push(0x23);
                    names(out, fields(first));
                    integer(out, items.len() as i64);
                    items.iter().flat_map(members).try_for_each(|(_, member)| value(out, member, zone))?;
                }
                _ => {
                    counted(out, 0x22, items.len());
                    items.iter().try_for_each(|item| value(out, item, zone))?;
                }
            }
        }
        Any::Object(ref members) if members.is_empty() => {
            bail!(Conversion, "a bin file cannot hold an object with no members")
        }
        Any::Object(ref members) => {
            out.push(0x27);
            names(out, members.iter().map(|(name, _)| *name));
            members.iter().try_for_each(|(_, member)| value(out, member, zone))?;
        }
    }
    Ok(())
}
