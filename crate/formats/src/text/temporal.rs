//! Dates, times and timestamps as text.

use super::{MICROS_PER_DAY, MICROS_PER_SECOND, checked_days, civil_from_days, write_integer};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spelling {
    /// `2019-01-10 03:04:05.25`, and `0044-03-15 (BC)`.
    Sql,
    /// `2019-01-10T03:04:05.25`, and a sign and six digits for a year outside 0 to 9999, as in JavaScript.
    Iso,
}

/// The part of a text that is still to be parsed.
pub(crate) struct Reader<'a>(pub &'a [u8]);

impl Reader<'_> {
    #[inline]
    pub fn eat(&mut self, prefix: &[u8]) -> bool {
        self.0.strip_prefix(prefix).map(|rest| self.0 = rest).is_some()
    }

    /// A number of `least` to `most` digits.
    #[inline]
    pub fn number(&mut self, least: usize, most: usize) -> Option<u32> {
        let (mut value, mut count) = (0, 0);
        while count < most
            && let Some(digit @ b'0'..=b'9') = self.0.get(count)
        {
            value = value * 10 + u32::from(digit - b'0');
            count += 1;
        }
        self.0 = &self.0[count..];
        (count >= least).then_some(value)
    }

    #[inline]
    fn date(&mut self) -> Option<i64> {
        let negative = self.eat(b"-");
        if !negative {
            self.eat(b"+");
        }
        let year = self.number(2, 7)? as i32;
        let separator = self.0.get(..1).filter(|separator| matches!(separator, [b'-' | b'/']))?;
        self.eat(separator);
        let month = self.number(1, 2)?;
        self.eat(separator).then_some(())?;
        let day = self.number(1, 2)?;
        let year = if negative {
            -year
        } else if year > 0 && self.eat(b" (BC)") {
            1 - year
        } else {
            year
        };
        checked_days(year, month, day)
    }

    /// The digits after a point, as microseconds. Further digits are dropped.
    #[inline]
    pub fn fraction(&mut self) -> Option<i64> {
        let before = self.0.len();
        let micros = self.number(1, 6)? * [1, 100_000, 10_000, 1000, 100, 10, 1][before - self.0.len()];
        while self.number(1, 6).is_some() {}
        Some(micros.into())
    }

    #[inline]
    pub fn time(&mut self) -> Option<i64> {
        let hour = self.number(1, 2)?;
        self.eat(b":").then_some(())?;
        let minute = self.number(1, 2)?;
        let (mut second, mut fraction) = (0, 0);
        if self.eat(b":") {
            second = self.number(1, 2)?;
            if self.eat(b".") {
                fraction = self.fraction()?;
            }
        }
        let micros = i64::from(hour * 3600 + minute * 60 + second) * MICROS_PER_SECOND + fraction;
        (minute < 60 && second < 60 && micros <= MICROS_PER_DAY).then_some(micros)
    }

    /// All that is left, as microseconds ahead of UTC: nothing, `Z`, `UTC`, `+02`, `+0200` or `+02:00`.
    #[inline]
    pub fn offset(&mut self) -> Option<i64> {
        if matches!(self.0, b"" | b"Z" | b"z" | b" UTC") {
            return Some(0);
        }
        self.eat(b" ");
        let sign = if self.eat(b"+") { 1 } else { self.eat(b"-").then_some(-1)? };
        let hours = self.number(2, 2)?;
        let minutes = if self.eat(b":") || !self.0.is_empty() { self.number(2, 2)? } else { 0 };
        let seconds = if self.eat(b":") { self.number(2, 2)? } else { 0 };
        let offset = sign * i64::from(hours * 3600 + minutes * 60 + seconds) * MICROS_PER_SECOND;
        (self.0.is_empty() && hours < 24 && minutes < 60 && seconds < 60).then_some(offset)
    }
}

/// Days, from a year, month and day joined by `-` or `/`, with no time after them.
#[inline]
pub fn parse_date(text: &[u8]) -> Option<i64> {
    let mut reader = Reader(text);
    reader.date().filter(|_| reader.0.is_empty())
}

/// Microseconds, from `3:04`, `03:04:05` or `03:04:05.25`, up to `24:00:00`. Digits past the sixth place are dropped.
#[inline]
pub fn parse_time(text: &[u8]) -> Option<i64> {
    let mut reader = Reader(text);
    reader.time().filter(|_| reader.0.is_empty())
}

/// Microseconds, from a date alone or followed by a space or `T` and a time. `Z` or an offset converts to UTC.
#[inline]
pub fn parse_timestamp(text: &[u8]) -> Option<i64> {
    let mut reader = Reader(text);
    let midnight = reader.date()?.checked_mul(MICROS_PER_DAY)?;
    if reader.0.is_empty() {
        return Some(midnight);
    }
    (reader.eat(b"T") || reader.eat(b" ")).then_some(())?;
    midnight.checked_add(reader.time()? - reader.offset()?)
}

#[inline]
fn pair(value: u32) -> [u8; 2] {
    [b'0' + (value / 10 % 10) as u8, b'0' + (value % 10) as u8]
}

pub fn write_date(out: &mut Vec<u8>, days: i64, spelling: Spelling) {
    let (year, month, day) = civil_from_days(days);
    let before_christ = spelling == Spelling::Sql && year < 1;
    let shown = year.unsigned_abs() + u32::from(before_christ);
    if spelling == Spelling::Iso && !(0..=9999).contains(&year) {
        out.push(if year < 0 { b'-' } else { b'+' });
        if shown < 100_000 {
            out.extend_from_slice(if shown < 10_000 { b"00" } else { b"0" });
        }
    }
    if shown > 9999 {
        write_integer(out, (shown / 10_000).into());
    }
    let ([c0, c1], [y0, y1], [m0, m1], [d0, d1]) = (pair(shown / 100), pair(shown), pair(month), pair(day));
    out.extend_from_slice(&[c0, c1, y0, y1, b'-', m0, m1, b'-', d0, d1]);
    if before_christ {
        out.extend_from_slice(b" (BC)");
    }
}

/// With a fraction only where there is one, and no zeros at its end.
pub fn write_time(out: &mut Vec<u8>, micros: i64) {
    let (seconds, fraction) = ((micros / MICROS_PER_SECOND) as u32, (micros % MICROS_PER_SECOND) as u32);
    let ([h0, h1], [m0, m1], [s0, s1]) = (pair(seconds / 3600), pair(seconds / 60 % 60), pair(seconds % 60));
    out.extend_from_slice(&[h0, h1, b':', m0, m1, b':', s0, s1]);
    if fraction > 0 {
        let digits = [pair(fraction / 10_000), pair(fraction / 100), pair(fraction)];
        let zeros = digits.as_flattened().iter().rev().take_while(|&&digit| digit == b'0').count();
        out.push(b'.');
        out.extend_from_slice(&digits.as_flattened()[..6 - zeros]);
    }
}

pub fn write_timestamp(out: &mut Vec<u8>, micros: i64, spelling: Spelling) {
    write_date(out, micros.div_euclid(MICROS_PER_DAY), spelling);
    out.push(if spelling == Spelling::Iso { b'T' } else { b' ' });
    write_time(out, micros.rem_euclid(MICROS_PER_DAY));
}
