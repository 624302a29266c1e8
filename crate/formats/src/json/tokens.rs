//! Reads the strings, numbers and nested values of JSON.

use quern_store::strings::word_at;
use quern_store::{Error, Result, Type, bail, error};

use crate::any::{Any, MAX_DEPTH};
use crate::cells::{double_holds, quoted};
use crate::text::{self, Number, POWERS_OF_TEN};

/// Every one is an exact double, so dividing by it rounds as parsing does.
const SCALES: [f64; 16] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];

/// The bytes are UTF-8.
pub struct Tokens<'a> {
    pub data: &'a [u8],
    pub at: usize,
    /// Whether a line break ends a record, and so is no white space.
    pub is_by_line: bool,
    /// A string that had escapes.
    unescaped: Vec<u8>,
}

/// The first quote, backslash or control character from `at` on, or the end.
#[inline(always)]
pub fn plain_end(data: &[u8], mut at: usize) -> usize {
    const ONES: u64 = u64::MAX / 255;
    let below = |word: u64, byte: u64| word.wrapping_sub(ONES * byte) & !word;
    loop {
        // Past the end it has zeros, which are control characters.
        let word = word_at(data, at, 8);
        let found = (below(word ^ (ONES * 0x22), 1) | below(word ^ (ONES * 0x5c), 1) | below(word, 0x20)) & (ONES << 7);
        if found != 0 {
            return at + found.trailing_zeros() as usize / 8;
        }
        at += 8;
    }
}

/// A number in the first type that loses none of its digits.
#[cold]
fn exact_number(written: &[u8]) -> Option<Any<'_>> {
    let number = Number::parse(written)?;
    if let Some(integer) = text::parse_integer(written) {
        return Some(Any::Integer(integer));
    } else if let Some(double) = text::parse_double(written).filter(|&double| double_holds(written, &number, double)) {
        return Some(Any::Double(double));
    }
    let scale = (number.fraction.len() as i64 - i64::from(number.exponent)).clamp(0, Type::MAX_PRECISION.into()) as u8;
    Some(match number.scaled(scale) {
        Some((value, true)) if value.abs() < POWERS_OF_TEN[usize::from(Type::MAX_PRECISION)] => {
            Any::Decimal { value, scale }
        }
        _ => Any::Text(str::from_utf8(written).ok()?),
    })
}

impl<'a> Tokens<'a> {
    pub fn new(data: &'a [u8], is_by_line: bool) -> Tokens<'a> {
        Tokens { data, at: 0, is_by_line, unescaped: Vec::new() }
    }

    #[inline(always)]
    fn byte(&self) -> u8 {
        self.data.get(self.at).copied().unwrap_or(0)
    }

    /// The next byte that is no white space, which is not taken. It is zero at the end.
    #[inline(always)]
    pub fn peek(&mut self) -> u8 {
        loop {
            match self.byte() {
                byte @ b'!'.. => return byte,
                b' ' | b'\t' => self.at += 1,
                b'\n' | b'\r' if !self.is_by_line => self.at += 1,
                byte => return byte,
            }
        }
    }

    #[inline(always)]
    pub fn takes(&mut self, byte: u8) -> bool {
        let is_next = self.peek() == byte;
        self.at += usize::from(is_next);
        is_next
    }

    #[cold]
    pub fn expected(&self, what: &str) -> Error {
        let rest = &self.data[self.at.min(self.data.len())..];
        match &rest[..memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len())] {
            [] if rest.is_empty() && !self.is_by_line => error!(Format, "the JSON ends where {what} should follow"),
            [] => error!(Format, "the line ends where {what} should follow"),
            found => error!(Format, "the JSON should have {what} here, and has {}", quoted(found)),
        }
    }

    /// After an item or a member: whether another follows.
    #[inline(always)]
    pub fn goes_on(&mut self, end: u8) -> Result<bool> {
        if self.takes(b',') {
            Ok(true)
        } else if self.takes(end) {
            Ok(false)
        } else {
            Err(self.expected(if end == b'}' { "a comma or }" } else { "a comma or ]" }))
        }
    }

    /// A string whose quote is next: some bytes, and its start and length in them.
    #[inline(always)]
    pub fn string(&mut self) -> Result<(&[u8], usize, usize)> {
        let start = self.at + 1;
        self.at = plain_end(self.data, start);
        if self.byte() == b'"' {
            self.at += 1;
            return Ok((self.data, start, self.at - 1 - start));
        }
        self.unescape(start).map(|()| (&self.unescaped[..], 0, self.unescaped.len()))
    }

    fn unescape(&mut self, mut start: usize) -> Result<()> {
        self.unescaped.clear();
        loop {
            self.unescaped.extend_from_slice(&self.data[start..self.at]);
            let (character, length) = match self.data[self.at..] {
                [b'"', ..] => {
                    self.at += 1;
                    return Ok(());
                }
                [b'\\', b'u', ..] => self.code_point()?,
                [b'\\', letter, ..] if let Some(place) = b"\"\\/bfnrt".iter().position(|&known| known == letter) => {
                    (char::from(b"\"\\/\x08\x0c\n\r\t"[place]), 2)
                }
                [b'\\', ..] => return Err(self.expected("an escape such as \\n")),
                _ => return Err(self.expected("the closing quote of a string")),
            };
            self.unescaped.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
            start = self.at + length;
            self.at = plain_end(self.data, start);
        }
    }

    /// The character of one `\u` escape or of a pair, and their length.
    fn code_point(&self) -> Result<(char, usize)> {
        let unit = |at: usize| {
            let digits = self.data.get(at..at + 6)?.strip_prefix(b"\\u")?;
            digits.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16))
        };
        let first = unit(self.at).ok_or_else(|| self.expected("four hex digits after \\u"))?;
        match char::decode_utf16([first, unit(self.at + 6).unwrap_or(0)]).next() {
            Some(Ok(character)) => Ok((character, 6 * character.len_utf16())),
            _ => bail!(Format, "\\u{first:04x} is half of a surrogate pair, which is no character"),
        }
    }

    /// A member's name, and the colon after it.
    pub fn name(&mut self) -> Result<String> {
        if self.peek() != b'"' {
            return Err(self.expected("a name in quotes"));
        }
        let name =
            self.string().map(|(bytes, start, length)| String::from_utf8_lossy(&bytes[start..][..length]).into())?;
        if self.takes(b':') { Ok(name) } else { Err(self.expected("a colon")) }
    }

    /// Adds the next digits to `value`, and gives their count. Past 19 it wraps around.
    #[inline(always)]
    fn digits(&mut self, value: &mut u64) -> usize {
        let start = self.at;
        while let digit @ ..10 = self.byte().wrapping_sub(b'0') {
            *value = value.wrapping_mul(10).wrapping_add(digit.into());
            self.at += 1;
        }
        self.at - start
    }

    /// A number, a boolean or null, which is next. Python also writes `NaN` and `Infinity`.
    #[inline(always)]
    pub fn scalar(&mut self) -> Result<Any<'a>> {
        let (start, mut value) = (self.at, 0);
        let is_negative = self.byte() == b'-';
        self.at += usize::from(is_negative);
        let has_zero = self.byte() == b'0';
        let whole = self.digits(&mut value);
        if whole == 0 || (has_zero && whole > 1) {
            self.at = start;
            return self.word();
        }
        let has_point = self.byte() == b'.';
        self.at += usize::from(has_point);
        let places = self.digits(&mut value);
        match (self.byte() | 0x20 == b'e', has_point) {
            (false, false) if whole <= 18 => {
                return Ok(Any::Integer(if is_negative { -(value as i64) } else { value as i64 }));
            }
            (false, true) if places > 0 && whole + places <= 15 => {
                let double = value as f64 / SCALES[places];
                return Ok(Any::Double(if is_negative { -double } else { double }));
            }
            (true, _) => {
                self.at += 1;
                self.at += usize::from(matches!(self.byte(), b'+' | b'-'));
                self.digits(&mut value);
            }
            _ => {}
        }
        exact_number(&self.data[start..self.at]).filter(|_| places > 0 || !has_point).ok_or_else(|| {
            self.at = start;
            self.expected("a number")
        })
    }

    fn word(&mut self) -> Result<Any<'a>> {
        let (length, value) = match self.data[self.at..] {
            [b'n', b'u', b'l', b'l', ..] => (4, Any::Null),
            [b't', b'r', b'u', b'e', ..] => (4, Any::Boolean(true)),
            [b'f', b'a', b'l', b's', b'e', ..] => (5, Any::Boolean(false)),
            [b'N', b'a', b'N', ..] => (3, Any::Double(f64::NAN)),
            ref rest if rest.starts_with(b"Infinity") => (8, Any::Double(f64::INFINITY)),
            ref rest if rest.starts_with(b"-Infinity") => (9, Any::Double(f64::NEG_INFINITY)),
            _ => return Err(self.expected("a value")),
        };
        self.at += length;
        Ok(value)
    }

    /// Appends any value, in the bytes of the type `any`.
    pub fn tagged(&mut self, out: &mut Vec<u8>, depth: usize) -> Result<()> {
        let end = match self.peek() {
            b'"' => return self.string().map(|(bytes, start, length)| Any::put_text(out, &bytes[start..][..length])),
            b'[' | b'{' if depth == MAX_DEPTH => bail!(Limit, "a value nests more than {MAX_DEPTH} levels deep"),
            b'[' => b']',
            b'{' => b'}',
            _ => return self.scalar().map(|value| value.encode(out)),
        };
        self.at += 1;
        (if end == b']' { Any::begin_list } else { Any::begin_object })(out, 0);
        let (count_end, mut count, mut goes_on) = (out.len(), 0u32, !self.takes(end));
        while goes_on {
            if end == b'}' {
                Any::begin_member(out, &self.name()?);
            }
            self.tagged(out, depth + 1)?;
            (count, goes_on) = (count + 1, self.goes_on(end)?);
        }
        out[count_end - 4..count_end].copy_from_slice(&count.to_le_bytes());
        Ok(())
    }
}
