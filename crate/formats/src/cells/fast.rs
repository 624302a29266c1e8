//! Parsers for the usual spellings, which take eight digits at a time.
//!
//! Each gives a value, with the style that prints it back exactly, or declines, and then the cell takes the general
//! path. What one of them accepts, the general path reads as the same value.

use super::spelling::{BOOLEANS, DATE_ONLY, KEPT, WITH_T, ZONE_SHIFT, ZONES};
use crate::text::{MICROS_PER_DAY, MICROS_PER_SECOND, checked_days};

/// A cell's first bytes, and whatever follows them.
pub(super) type Window = [u8; 40];

const ZEROS: u64 = u64::from_le_bytes(*b"00000000");

const POWERS: [u64; 20] = {
    let mut powers = [1; 20];
    let mut exponent = 1;
    while exponent < 20 {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

/// The powers of ten that doubles hold exactly.
const EXACT_POWERS: [f64; 23] = {
    let mut powers = [1.0; 23];
    let mut exponent = 1;
    while exponent < 23 {
        powers[exponent] = powers[exponent - 1] * 10.0;
        exponent += 1;
    }
    powers
};

/// For 10^k: the bits `b` that it takes, and 2^(63 + b) / 10^k rounded down, whose top bit is set.
const RECIPROCALS: [(u32, u64); 20] = {
    let mut reciprocals = [(0, 0); 20];
    let mut k = 1;
    while k < 20 {
        let bits = POWERS[k].ilog2() + 1;
        reciprocals[k] = (bits, ((1u128 << (63 + bits)) / POWERS[k] as u128) as u64);
        k += 1;
    }
    reciprocals
};

#[inline(always)]
fn word(window: &Window, at: usize) -> u64 {
    u64::from_le_bytes(*window[at & 31..].first_chunk().expect("a window has 40 bytes"))
}

/// Sets the top bit of the lowest byte that is over 9, and of none below it.
#[inline(always)]
fn over_nine(bytes: u64) -> u64 {
    (bytes.wrapping_add(0x7676_7676_7676_7676) | bytes) & 0x8080_8080_8080_8080
}

/// Each byte becomes ten times itself plus the next.
#[inline(always)]
fn pairs(digits: u64) -> u64 {
    digits.wrapping_mul(10).wrapping_add(digits >> 8)
}

#[inline(always)]
fn up_to_eight(window: &Window, at: usize, count: usize) -> Option<u64> {
    eight_digits((word(window, at) ^ ZEROS) << (64 - 8 * count))
}

/// The number whose digits are the bytes, lowest byte first.
#[inline(always)]
fn eight_digits(digits: u64) -> Option<u64> {
    let fours = (pairs(digits) & 0x00ff_00ff_00ff_00ff).wrapping_mul((100 << 16) + 1) >> 16;
    (over_nine(digits) == 0).then_some((fours & 0x0000_ffff_0000_ffff).wrapping_mul((10_000 << 32) + 1) >> 32)
}

/// A run of 1 to 19 digits.
#[inline(always)]
fn digits(window: &Window, at: usize, count: usize) -> Option<u64> {
    let eight = |from_end: usize| up_to_eight(window, at + count - from_end, 8);
    match count {
        1..=8 => up_to_eight(window, at, count),
        9..=16 => Some(up_to_eight(window, at, count - 8)? * POWERS[8] + eight(8)?),
        17..=19 => Some(up_to_eight(window, at, count - 16)? * POWERS[16] + eight(16)? * POWERS[8] + eight(8)?),
        _ => None,
    }
}

/// How many digits start at `at`, up to 8.
#[inline(always)]
fn run_of_digits(window: &Window, at: usize) -> usize {
    over_nine(word(window, at) ^ ZEROS).trailing_zeros() as usize / 8
}

#[inline(always)]
pub(super) fn boolean(window: &Window, length: usize) -> Option<(i64, u8)> {
    let text = window.get(..length).filter(|text| matches!(text.len(), 4 | 5))?;
    let value = length == 4;
    let first = word(window, 0) & (u64::MAX >> (64 - 8 * text.len()));
    let packed = |word: &str| word.bytes().rev().fold(0, |packed, byte| packed << 8 | u64::from(byte));
    let style = BOOLEANS.iter().position(|[no, yes]| first == if value { packed(yes) } else { packed(no) })?;
    Some((value.into(), style as u8))
}

#[inline(always)]
pub(super) fn integer(window: &Window, length: usize) -> Option<i64> {
    let sign = usize::from(window[0] == b'-');
    let magnitude = digits(window, sign, length.wrapping_sub(sign))? as i64;
    let padded = (window[sign] == b'0') & (length > 1);
    (!padded & (magnitude >= 0)).then_some(if sign == 1 { magnitude.wrapping_neg() } else { magnitude })
}

/// A number with no exponent: `mantissa` / 10^`scale`.
#[derive(Clone, Copy)]
pub(super) struct Plain {
    negative: bool,
    mantissa: u64,
    pub whole: usize,
    pub scale: usize,
}

#[inline(always)]
pub(super) fn plain(window: &Window, length: usize, mark: u8) -> Option<Plain> {
    let sign = usize::from(window[0] == b'-');
    let mut whole = run_of_digits(window, sign);
    let (zero, unsigned) = (window[sign] == b'0', length.wrapping_sub(sign));
    if matches!(unsigned, 1..=8) {
        // The digits before the mark move up over it, and all are converted at once.
        let (bytes, whole) = (word(window, sign) ^ ZEROS, whole.min(unsigned));
        let marked = whole < unsigned;
        let before = if marked { (1 << (8 * whole)) - 1 } else { 0 };
        let after = if marked { !before << 8 } else { u64::MAX };
        let mantissa = eight_digits(((bytes & before) << 8 | bytes & after) << (64 - 8 * unsigned))?;
        let scale = unsigned - whole - usize::from(marked);
        let sound = (whole > 0) & !(zero & (whole > 1)) & (!marked | (window[sign + whole] == mark) & (scale > 0));
        return sound.then_some(Plain { negative: sign == 1, mantissa, whole, scale });
    }
    if whole == 8 {
        whole += run_of_digits(window, sign + 8);
    }
    let whole = whole.min(unsigned);
    let (mut mantissa, mut scale) = (digits(window, sign, whole)?, 0);
    if sign + whole != length {
        scale = length.wrapping_sub(sign + whole + 1);
        if (window[sign + whole] != mark) | (scale > 19 + usize::from(zero) - whole) {
            return None;
        }
        let fraction = digits(window, sign + whole + 1, scale)?;
        mantissa = mantissa.wrapping_mul(POWERS[scale]).wrapping_add(fraction);
    }
    (!(zero & (whole > 1))).then_some(Plain { negative: sign == 1, mantissa, whole, scale })
}

impl Plain {
    /// The nearest double, if printing it to `scale` places gives the same digits.
    #[inline(always)]
    pub fn double(self) -> Option<f64> {
        let magnitude = if self.mantissa < POWERS[15] {
            // Both operands are exact, so the quotient is correctly rounded.
            self.mantissa as i64 as f64 / EXACT_POWERS[self.scale]
        } else {
            self.long_double()?
        };
        Some(f64::from_bits(magnitude.to_bits() | u64::from(self.negative) << 63))
    }

    /// Multiplies by a reciprocal. The exact product lies in `product..product + 2`, and its bits below a double's 53
    /// tell both which way to round and how far the double is from the number written.
    #[inline(always)]
    fn long_double(self) -> Option<f64> {
        let (bits, reciprocal) = RECIPROCALS[self.scale];
        let zeros = self.mantissa.leading_zeros();
        let product = high_product(self.mantissa << zeros, reciprocal);
        let shift = 10 + (product >> 63) as u32;
        let (half, low) = (1 << (shift - 1), product & ((1 << shift) - 1));
        let up = low > half;
        let distance = if up { 2 * half - low } else { low + 2 };
        let last_place = reciprocal >> 1 >> (63 - zeros);
        let sure = (low.wrapping_sub(half - 2) > 2) & (2 * distance < last_place);
        let exponent = (shift + 1) as i32 - (bits + zeros) as i32;
        sure.then(|| ((product >> shift) + u64::from(up)) as i64 as f64 * two_to(exponent))
    }

    /// The count of 10^-`scale`, for a decimal of at most 18 digits that holds the number.
    #[inline(always)]
    pub fn scaled(self, precision: u8, scale: u8) -> Option<i64> {
        let missing = usize::from(scale).checked_sub(self.scale)?;
        let fits = self.whole + usize::from(scale) <= usize::from(precision);
        fits.then(|| (self.mantissa * POWERS[missing]) as i64 * if self.negative { -1 } else { 1 })
    }
}

/// `1.5e-07`, where digits and power are both exact doubles: its value, and its digits before and after the point when
/// written out.
#[inline(always)]
pub(super) fn scientific(window: &Window, length: usize, mark: u8) -> Option<(f64, i64, i64)> {
    let [.., b'e' | b'E', sign @ (b'+' | b'-'), tens @ b'0'..=b'9', ones @ b'0'..=b'9'] = *window.get(..length)? else {
        return None;
    };
    let plain = plain(window, length - 4, mark).filter(|plain| (1..POWERS[15]).contains(&plain.mantissa))?;
    let written = i64::from((tens - b'0') * 10 + (ones - b'0'));
    let exponent = if sign == b'-' { -written } else { written } - plain.scale as i64;
    let (digits, power) = (plain.mantissa as i64 as f64, *EXACT_POWERS.get(exponent.unsigned_abs() as usize)?);
    let magnitude = if exponent < 0 { digits / power } else { digits * power };
    let whole = i64::from(plain.mantissa.ilog10()) + 1 + exponent;
    Some((if plain.negative { -magnitude } else { magnitude }, whole, -exponent))
}

/// The top half of the 128-bit product, which in wasm would otherwise be a call.
#[inline(always)]
fn high_product(a: u64, b: u64) -> u64 {
    const LOW: u64 = u32::MAX as u64;
    let middle = (a >> 32) * (b & LOW) + (((a & LOW) * (b & LOW)) >> 32);
    let carried = (a & LOW) * (b >> 32) + (middle & LOW);
    (a >> 32) * (b >> 32) + (middle >> 32) + (carried >> 32)
}

#[inline(always)]
fn two_to(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

/// Matches eight bytes against a pattern in which `0` stands for any digit, and gives their [`pairs`].
#[inline(always)]
fn matching(bytes: u64, pattern: &[u8; 8]) -> Option<[u8; 8]> {
    let is_fixed = |at: usize| if pattern[at] == b'0' { 0 } else { 0xff << (8 * at) };
    let fixed = (0..8).fold(0u64, |fixed, at| fixed | is_fixed(at));
    let digits = bytes ^ u64::from_le_bytes(*pattern);
    (over_nine(digits) | digits & fixed == 0).then_some(pairs(digits).to_le_bytes())
}

#[inline(always)]
fn days(window: &Window) -> Option<i64> {
    let [century, _, year, ..] = matching(word(window, 0), b"0000-00-")?;
    let [_, _, _, month, _, _, day, _] = matching(word(window, 2), b"00-00-00")?;
    checked_days(i32::from(century) * 100 + i32::from(year), month.into(), day.into())
}

#[inline(always)]
pub(super) fn date(window: &Window, length: usize) -> Option<i64> {
    if length == 10 { days(window) } else { None }
}

/// `03:04:05` and up to six more places, as microseconds, the count of places and where they end.
#[inline(always)]
fn clock(window: &Window, at: usize, length: usize) -> Option<(i64, u8, usize)> {
    let [hour, _, _, minute, _, _, second, _] = matching(word(window, at), b"00:00:00")?;
    let (mut places, mut fraction, mut end) = (0, 0, at + 8);
    if end < length && window[end] == b'.' {
        places = run_of_digits(window, end + 1).min(length - end - 1).min(6);
        fraction = digits(window, end + 1, places)? * POWERS[6 - places];
        end += 1 + places;
    }
    let seconds = i64::from(hour) * 3600 + i64::from(minute) * 60 + i64::from(second);
    let micros = seconds * MICROS_PER_SECOND + fraction as i64;
    ((hour < 24) & (minute < 60) & (second < 60)).then_some((micros, places as u8, end))
}

#[inline(always)]
pub(super) fn time(window: &Window, length: usize) -> Option<(i64, u8)> {
    let (micros, places, end) = clock(window, 0, length)?;
    (end == length).then_some((micros, places))
}

#[inline(always)]
pub(super) fn timestamp(window: &Window, length: usize) -> Option<(i64, u8)> {
    let midnight = days(window)? * MICROS_PER_DAY;
    let separator = match window[10] {
        _ if length == 10 => return Some((midnight, DATE_ONLY)),
        b' ' => 0,
        b'T' => WITH_T,
        _ => return None,
    };
    let (micros, places, end) = clock(window, 11, length)?;
    let rest = window.get(end..length)?;
    if let Some(zone) = ZONES.iter().position(|zone| rest == zone.as_bytes()) {
        return Some((midnight + micros, places | separator | (zone as u8) << ZONE_SHIFT));
    }
    let [sign @ (b'+' | b'-'), _, _, b':', _, _] = *rest else { return None };
    let (hours, minutes) = (digits(window, end + 1, 2)? as i64, digits(window, end + 4, 2)? as i64);
    let offset = (hours * 60 + minutes) * 60 * MICROS_PER_SECOND;
    ((hours < 24) & (minutes < 60)).then_some((midnight + micros + if sign == b'-' { offset } else { -offset }, KEPT))
}

/// One or two digits, the byte after them, and where the next part starts.
#[inline(always)]
fn short_part(window: &Window, at: usize) -> Option<(u32, u8, usize)> {
    let [first, second, third, ..] = word(window, at).to_le_bytes();
    let (tens, ones) = (u32::from(first.wrapping_sub(b'0')), u32::from(second.wrapping_sub(b'0')));
    (tens < 10).then_some(if ones < 10 { (tens * 10 + ones, third, at + 3) } else { (tens, second, at + 2) })
}

/// `3/14/2024`, `14.03.2024 15:09` or `03/14/2024 03:09:26 PM`, as microseconds and whether there is a time.
#[inline(always)]
pub(super) fn local_moment(window: &Window, length: usize, day_first: bool) -> Option<(i64, bool)> {
    let (first, separator, at) = short_part(window, 0)?;
    let (second, again, at) = short_part(window, at)?;
    if (separator != again) | !matches!(separator, b'/' | b'.' | b'-') {
        return None;
    }
    let (month, day) = if day_first { (second, first) } else { (first, second) };
    let midnight = checked_days(digits(window, at, 4)? as i32, month, day)? * MICROS_PER_DAY;
    if at + 4 == length {
        return Some((midnight, false));
    }
    let (b' ', (hour, b':', at)) = (window[at + 4], short_part(window, at + 5)?) else { return None };
    let (minute, mut second, mut end) = (digits(window, at, 2)?, 0, at + 2);
    if end < length && window[end] == b':' {
        (second, end) = (digits(window, end + 1, 2)?, end + 3);
    }
    let hour = match *window.get(end..length)? {
        [] => hour,
        [b' ', half @ (b'A' | b'P'), b'M'] if matches!(hour, 1..=12) => hour % 12 + 12 * u32::from(half == b'P'),
        _ => return None,
    };
    let micros = (u64::from(hour) * 3600 + minute * 60 + second) as i64 * MICROS_PER_SECOND;
    ((hour < 24) & (minute < 60) & (second < 60)).then_some((midnight + micros, true))
}
