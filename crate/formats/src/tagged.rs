//! esProc's tagged values, as its bin files and composite tables have them in common.

use quern_store::{Result, Type};

use crate::any::{Any, MAX_DEPTH};
use crate::text::{MICROS_PER_DAY, MICROS_PER_SECOND, POWERS_OF_TEN};
use crate::zone::Zone;

/// 2000-01-01, from which dates are counted.
pub const FIRST_DAY: i64 = 10_957;
pub const SECONDS_PER_DAY: i64 = 86_400;

/// The bytes of a value with each tag, the tag included; 0 where the tag does not tell.
pub const SIZES: [u8; 256] = {
    let (mut sizes, mut tag) = ([0; 256], 0);
    while tag < 256 {
        let low = tag as u8 & 15;
        sizes[tag] = match tag {
            0..=5 | 0x80..=0x8f | 0xa0..=0xaf => 1,
            0x90..=0x9f => 2,
            0x10 | 0x12 | 0x15 | 0x30 | 0x32 | 0x33 => 3,
            0x38 => 4,
            0x11 | 0x13 | 0x16 | 0x31 | 0x34 | 0x35 | 0x37 => 5,
            0x14 | 0x17 | 0x36 | 0x39 => 9,
            0x40 => 17,
            0x41..=0x4f | 0xb1..=0xbf => 1 + low,
            0xc0..=0xdf => 1 + (tag as u8 & 31),
            _ => 0,
        };
        tag += 1;
    }
    sizes
};

pub enum Stop {
    /// The bytes end inside a value.
    Short,
    Bad(&'static str),
}

pub struct Input<'a> {
    pub bytes: &'a [u8],
    pub at: usize,
}

#[inline]
fn unsigned(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

/// Java spells U+0000 in two bytes, and a character past U+FFFF as two surrogates. A lone one becomes U+FFFD.
pub fn modified_utf8(mut bytes: &[u8]) -> Result<String, Stop> {
    if let Ok(text) = str::from_utf8(bytes) {
        return Ok(text.to_owned());
    }
    let (mut units, low) = (Vec::new(), |byte: u8| u16::from(byte & 63));
    while !bytes.is_empty() {
        let (unit, length) = match *bytes {
            [a @ ..0x80, ..] => (a.into(), 1),
            [a @ 0xc0..0xe0, b @ 0x80..0xc0, ..] => (u16::from(a & 31) << 6 | low(b), 2),
            [a @ 0xe0..0xf0, b @ 0x80..0xc0, c @ 0x80..0xc0, ..] => (u16::from(a) << 12 | low(b) << 6 | low(c), 3),
            _ => return Err(Stop::Bad("its text is not UTF-8")),
        };
        units.push(unit);
        bytes = &bytes[length..];
    }
    Ok(String::from_utf16_lossy(&units))
}

/// A value that is no text and holds no other, given the 8 bytes after its tag.
#[inline(always)]
pub fn scalar(tag: u8, next: u64, zone: &Zone) -> Option<Any<'static>> {
    let [two, three, four] = [48, 40, 32].map(|shift| (next >> shift) as i64);
    let scaled = |scale: i64, digits: i64| match (scale, digits as f64) {
        (0, digits) => digits,
        (1, digits) => digits / 100.0,
        (2, digits) => digits / 10_000.0,
        (_, digits) => digits * 100.0,
    };
    let instant = |micros: i64| Any::Timestamp(zone.local(micros));
    Some(match tag {
        0x80..=0x8f => Any::Integer((tag & 15).into()),
        0x90..=0x9f => Any::Integer(i64::from(tag & 15) << 8 | (next >> 56) as i64),
        0x10 | 0x12 => Any::Integer(two),
        0x11 | 0x13 => Any::Integer((four as i32).into()),
        0x14 => Any::Integer(next as i64),
        0 => Any::Null,
        1 | 2 => Any::Boolean(tag == 1),
        3 => Any::Integer(0),
        4 => Any::Double(0.0),
        5 => Any::Decimal { value: 0, scale: 0 },
        0x15 => Any::Double(scaled(two >> 14, two & 0x3fff)),
        0x16 => Any::Double(scaled(four >> 30, four & 0x3fff_ffff)),
        0x17 => Any::Double(f64::from_bits(next)),
        0x30 => Any::Date(FIRST_DAY + two),
        0x38 => Any::Date(FIRST_DAY + three),
        // These two were measured from a local midnight, so the nearest day is the one meant.
        0x31 => Any::Date(FIRST_DAY - (four + SECONDS_PER_DAY / 2) / SECONDS_PER_DAY),
        0x39 => Any::Date((next as i64).checked_mul(1000)?.checked_add(MICROS_PER_DAY / 2)?.div_euclid(MICROS_PER_DAY)),
        0x32 => Any::Time(two * MICROS_PER_SECOND),
        0x33 if two + 65_536 <= SECONDS_PER_DAY => Any::Time((two + 65_536) * MICROS_PER_SECOND),
        0x37 if four <= 1000 * SECONDS_PER_DAY => Any::Time(four * 1000),
        0x34 => instant(four * MICROS_PER_SECOND),
        0x35 => instant(-four * MICROS_PER_SECOND),
        0x36 => instant((next as i64).checked_mul(1000)?),
        _ => return None,
    })
}

/// One of over 38 digits, as esProc makes of a double, is kept whole as its text.
fn write_decimal(out: &mut Vec<u8>, scale: u8, bytes: &[u8]) {
    let sign = bytes.first().map_or(0, |&first| -i128::from(first >> 7));
    let value = bytes.iter().try_fold(sign, |value, &byte| Some(value.checked_mul(256)? | i128::from(byte)));
    if let Some(value) =
        value.filter(|value| value.unsigned_abs() < POWERS_OF_TEN[38] as u128 && scale <= Type::MAX_PRECISION)
    {
        return Any::Decimal { value, scale }.encode(out);
    }
    // The magnitude's digits, from the last. That of a negative number is its complement plus one.
    let mut digits = vec![0u8; 3 * bytes.len() + usize::from(scale) + 1];
    for (at, byte) in bytes.iter().enumerate() {
        let mut carry = u32::from(byte ^ sign as u8) + u32::from(sign < 0 && at + 1 == bytes.len());
        for digit in &mut digits {
            carry += 256 * u32::from(*digit);
            (*digit, carry) = ((carry % 10) as u8, carry / 10);
        }
    }
    let first = digits.iter().rposition(|&digit| digit > 0).unwrap_or(0).max(scale.into());
    let mut text: String = digits[..=first].iter().rev().map(|digit| char::from(b'0' + digit)).collect();
    if scale > 0 {
        text.insert(text.len() - usize::from(scale), '.');
    }
    Any::Text(&[if sign < 0 { "-" } else { "" }, &text].concat()).encode(out)
}

impl<'a> Input<'a> {
    pub fn new(bytes: &'a [u8]) -> Input<'a> {
        Input { bytes, at: 0 }
    }

    pub fn position(&self) -> usize {
        self.at
    }

    pub fn peek(&self) -> Result<u8, Stop> {
        self.bytes.get(self.at).copied().ok_or(Stop::Short)
    }

    pub fn take(&mut self, count: usize) -> Result<&'a [u8], Stop> {
        let bytes = self.bytes.get(self.at..).and_then(|rest| rest.get(..count)).ok_or(Stop::Short)?;
        self.at += count;
        Ok(bytes)
    }

    pub fn number(&mut self, width: usize) -> Result<u64, Stop> {
        self.take(width).map(unsigned)
    }

    /// A tag, and the bytes that it alone says are the value's.
    fn tagged(&mut self) -> Result<(u8, &'a [u8]), Stop> {
        let tag = self.take(1)?[0];
        Ok((tag, self.take(SIZES[usize::from(tag)].saturating_sub(1).into())?))
    }

    fn scalar(tag: u8, payload: &[u8], zone: &Zone) -> Option<Any<'static>> {
        let mut next = [0; 8];
        next.get_mut(..payload.len())?.copy_from_slice(payload);
        scalar(tag, u64::from_be_bytes(next), zone)
    }

    pub fn count(&mut self) -> Result<usize, Stop> {
        let (tag, payload) = self.tagged()?;
        match Input::scalar(tag, payload, &Zone::default()) {
            Some(Any::Integer(count @ 0..=0x7fff_ffff)) => Ok(count as usize),
            _ => Err(Stop::Bad("a length is damaged")),
        }
    }

    fn text(&mut self, tag: u8, payload: &[u8]) -> Result<String, Stop> {
        let digit = |nibble: u8| char::from(b"0123456789ABCDEF"[usize::from(nibble)]);
        match tag {
            0xa0..=0xaf => Ok(digit(tag & 15).into()),
            0xb1..=0xbf => Ok(payload
                .iter()
                .flat_map(|byte| [byte >> 4, byte & 15])
                .filter(|&nibble| nibble != 15)
                .map(digit)
                .collect()),
            0xc0..=0xdf => modified_utf8(payload),
            0x21 => self.count().and_then(|length| self.take(length)).and_then(modified_utf8),
            _ => Err(Stop::Bad("its tag is unknown, or it is out of range")),
        }
    }

    pub fn name(&mut self) -> Result<String, Stop> {
        let (tag, payload) = self.tagged()?;
        self.text(tag, payload)
    }

    fn names(&mut self) -> Result<Vec<String>, Stop> {
        match self.count()? {
            0 => Err(Stop::Bad("a nested record has no fields")),
            count => (0..count).map(|_| self.name()).collect(),
        }
    }

    pub fn skip(&mut self, depth: usize) -> Result<(), Stop> {
        let members = match self.tagged()?.0 {
            0x20 => self.take(2).and_then(|head| self.take(head[1].into())).map(|_| 0)?,
            0x21 | 0x24 => self.count().and_then(|length| self.take(length)).map(|_| 0)?,
            // A table is two levels: a list, of objects.
            0x22 | 0x23 | 0x27 if depth >= MAX_DEPTH / 2 => return Err(Stop::Bad("it nests over 64 levels deep")),
            0x22 => self.count()?,
            0x23 => self.names()?.len().saturating_mul(self.count()?),
            0x27 => self.names()?.len(),
            tag if SIZES[usize::from(tag)] > 0 => 0,
            _ => return Err(Stop::Bad("its tag is unknown")),
        };
        (0..members).try_for_each(|_| self.skip(depth + 1))
    }

    /// Appends a value that [`Input::skip`] has passed, in the bytes of the type `any`.
    pub fn transcode(&mut self, out: &mut Vec<u8>, zone: &Zone) -> Result<(), Stop> {
        let (tag, payload) = self.tagged()?;
        match tag {
            0x20 => {
                let head = self.take(2)?;
                write_decimal(out, head[0], self.take(head[1].into())?)
            }
            0x24 => Any::Binary(self.count().and_then(|length| self.take(length))?).encode(out),
            0x40..=0x4f => Any::Binary(payload).encode(out),
            0x22 => {
                let count = self.count()?;
                Any::begin_list(out, count);
                (0..count).try_for_each(|_| self.transcode(out, zone))?;
            }
            0x23 | 0x27 => {
                let names = self.names()?;
                let rows = if tag == 0x23 { self.count().inspect(|&rows| Any::begin_list(out, rows))? } else { 1 };
                for _ in 0..rows {
                    Any::begin_object(out, names.len());
                    for name in &names {
                        Any::begin_member(out, name);
                        self.transcode(out, zone)?;
                    }
                    if out.len() > 1 << 28 {
                        return Err(Stop::Bad("a nested table takes over 256 MB"));
                    }
                }
            }
            _ => match Input::scalar(tag, payload, zone) {
                Some(value) => value.encode(out),
                None => Any::Text(&self.text(tag, payload)?).encode(out),
            },
        }
        Ok(())
    }
}
