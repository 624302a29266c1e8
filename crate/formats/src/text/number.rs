//! Integers, doubles and decimals as text.

pub const POWERS_OF_TEN: [i128; 39] = {
    let mut powers = [1; 39];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

#[inline]
fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] => (false, rest),
        _ => (false, text),
    }
}

/// An optional sign and digits.
#[inline]
pub fn parse_integer(text: &[u8]) -> Option<i64> {
    let (negative, digits) = split_sign(text);
    if digits.is_empty() {
        return None;
    }
    let mut magnitude = 0u64;
    for &byte in digits {
        let digit = byte.wrapping_sub(b'0');
        if digit > 9 || magnitude > u64::MAX / 10 - 1 {
            return None;
        }
        magnitude = magnitude * 10 + u64::from(digit);
    }
    if negative { 0i64.checked_sub_unsigned(magnitude) } else { magnitude.try_into().ok() }
}

/// The nearest double. Takes exponents, and `inf`, `infinity` and `nan` in any case.
#[inline]
pub fn parse_double(text: &[u8]) -> Option<f64> {
    str::from_utf8(text).ok()?.parse().ok()
}

/// The count of 10^-scale nearest to the number, halves away from zero, if it has at most `precision` digits.
pub fn parse_decimal(text: &[u8], precision: u8, scale: u8) -> Option<i128> {
    let (value, _) = Number::parse(text)?.scaled(scale)?;
    (value.abs() < POWERS_OF_TEN[usize::from(precision)]).then_some(value)
}

/// A finite number, split into the parts that it was written with.
#[derive(Clone, Copy, Debug)]
pub struct Number<'a> {
    pub negative: bool,
    /// The digits before the point, and those after it.
    pub whole: &'a [u8],
    pub fraction: &'a [u8],
    pub exponent: i32,
}

impl<'a> Number<'a> {
    pub fn parse(text: &'a [u8]) -> Option<Number<'a>> {
        let split_digits = |text: &'a [u8]| text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
        let (negative, rest) = split_sign(text);
        let (whole, rest) = split_digits(rest);
        let (fraction, rest) = rest.strip_prefix(b".").map_or((&[][..], rest), split_digits);
        let exponent = match rest {
            [] => 0,
            [b'e' | b'E', exponent @ ..] => parse_integer(exponent)?.clamp(-1 << 29, 1 << 29) as i32,
            _ => return None,
        };
        (whole.len() + fraction.len() > 0).then_some(Number { negative, whole, fraction, exponent })
    }

    /// The digits from the first that is not zero to the last, and the place of the point: the number is
    /// 0.digits × 10^place. Zero has no digits, and the place 0.
    pub fn significant(&self) -> (impl ExactSizeIterator<Item = u8> + use<'a>, i64) {
        let Number { whole, fraction, .. } = *self;
        let digit = move |at: usize| whole.get(at).unwrap_or_else(|| &fraction[at - whole.len()]) - b'0';
        let count = whole.len() + fraction.len();
        let first = (0..count).find(|&at| digit(at) != 0).unwrap_or(count);
        let end = (first..count).rfind(|&at| digit(at) != 0).map_or(count, |last| last + 1);
        let place = if first == end { 0 } else { whole.len() as i64 - first as i64 + i64::from(self.exponent) };
        ((first..end).map(digit), place)
    }

    /// The nearest count of 10^-scale, halves away from zero, and whether it is exact. `None` past 38 digits.
    pub fn scaled(&self, scale: u8) -> Option<(i128, bool)> {
        let (mut digits, place) = self.significant();
        let kept = place + i64::from(scale);
        if digits.len() == 0 || kept < 0 {
            return Some((0, digits.len() == 0));
        }
        if kept > 38 {
            return None;
        }
        let value = (0..kept).fold(0, |value, _| value * 10 + i128::from(digits.next().unwrap_or(0)));
        let dropped = digits.next();
        let value = value + i128::from(dropped >= Some(5));
        (value < POWERS_OF_TEN[38]).then_some((if self.negative { -value } else { value }, dropped.is_none()))
    }
}

#[inline]
pub fn write_integer(out: &mut Vec<u8>, value: i64) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

/// Always with `scale` digits after the point.
pub fn write_decimal(out: &mut Vec<u8>, value: i128, scale: u8) {
    let mut buffer = itoa::Buffer::new();
    let digits = match u64::try_from(value.unsigned_abs()) {
        Ok(narrow) => buffer.format(narrow),
        Err(_) => buffer.format(value.unsigned_abs()),
    };
    let (whole, fraction) = digits.as_bytes().split_at(digits.len().saturating_sub(scale.into()));
    if value < 0 {
        out.push(b'-');
    }
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    if scale > 0 {
        out.push(b'.');
        out.resize(out.len() + usize::from(scale) - fraction.len(), b'0');
        out.extend_from_slice(fraction);
    }
}

/// The shortest digits that read back as the same double: `1.0`, `0.0001`, `1e-05`, `1e+16`, `inf`, `nan`.
pub fn write_double(out: &mut Vec<u8>, value: f64) {
    if !value.is_finite() {
        let word = if value.is_nan() {
            "nan"
        } else if value > 0.0 {
            "inf"
        } else {
            "-inf"
        };
        return out.extend_from_slice(word.as_bytes());
    }
    let mut buffer = zmij::Buffer::new();
    let shortest = buffer.format_finite(value).as_bytes();
    if value == 0.0 || (1e-4..1e16).contains(&value.abs()) {
        return out.extend_from_slice(shortest);
    }
    let (mut digits, place) = Number::parse(shortest).expect("a finite double prints as a number").significant();
    if value < 0.0 {
        out.push(b'-');
    }
    out.extend(digits.next().map(|digit| b'0' + digit));
    if digits.len() > 0 {
        out.push(b'.');
        out.extend(digits.map(|digit| b'0' + digit));
    }
    out.extend_from_slice(if place > 0 { b"e+" } else { b"e-" });
    if (place - 1).abs() < 10 {
        out.push(b'0');
    }
    write_integer(out, (place - 1).abs());
}
