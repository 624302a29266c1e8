//! `round`, `floor`, `ceil` and `trunc`.

use arrow_array::ArrayRef;
use quern_store::{Result, Type};

use super::arithmetic::{Bounded, fits};
use super::{Args, OVERFLOW};
use crate::expr::coerce::{power_of_ten, scale};

/// What to add to a value before a division that rounds towards zero: if it is not negative, and if it is.
fn nudges(name: &str, divisor: i128) -> (i128, i128) {
    match name {
        "floor" => (0, 1 - divisor),
        "ceil" => (divisor - 1, 0),
        "trunc" => (0, 0),
        _ => (divisor / 2, -(divisor / 2)),
    }
}

/// Drops an exact number's last digits, halves away from zero unless the function says otherwise, and then appends
/// zeros to reach the scale of the result.
pub fn drop_digits(args: &Args, digits: i64) -> Result<ArrayRef> {
    let Some(digits) = u8::try_from(digits).ok().filter(|&digits| digits <= Type::MAX_PRECISION) else {
        return args.integers(vec![0; args.rows].into());
    };
    let divisor = power_of_ten(digits);
    let factor = power_of_ten(digits + scale(args.result_type()) - scale(args.ty(0)));
    let (up, down) = nudges(args.name(), divisor);
    if let (Some(operand), Ok(divisor)) = (Bounded::of(&args.values[0], 1), i64::try_from(divisor))
        && let Some(reach) = operand.bound.checked_add(divisor as u64).filter(|&reach| reach < 1 << 63)
        && fits(Some(reach / divisor as u64 * factor as u64), args.result_type())
    {
        let (up, down, factor) = (up as i64, down as i64, factor as i64);
        let round = |&value: &i64| (value + if value < 0 { down } else { up }) / divisor * factor;
        return args.integers(operand.values.iter().map(round).collect());
    }
    let values = args.values[0].exact();
    args.each_exact(&mut |row| {
        let value = values.at(row);
        let carry = (value % divisor)
            .checked_add(if value < 0 { down } else { up })
            .map_or(value.signum(), |sum| sum / divisor);
        (value / divisor + carry).checked_mul(factor).ok_or(OVERFLOW)
    })
}

/// The second operand, if any, is a constant number of places.
pub fn exact(args: &Args) -> Result<ArrayRef> {
    let places = args.values.get(1).map_or(0, |places| places.numbers::<i64>().at(0));
    drop_digits(args, i64::from(scale(args.ty(0))).saturating_sub(places))
}

/// Halves go away from zero. Wasm has no such instruction, and adding the double just below a half is exact.
#[inline]
pub fn round_half_away(value: f64) -> f64 {
    (value + 0.499_999_999_999_999_94_f64.copysign(value)).trunc()
}

pub fn double(args: &Args) -> Result<ArrayRef> {
    let Some(places) = args.values.get(1) else {
        return match args.name() {
            "floor" => args.map(f64::floor),
            "ceil" => args.map(f64::ceil),
            "trunc" => args.map(f64::trunc),
            _ => args.map(round_half_away),
        };
    };
    let truncate = args.name() == "trunc";
    let whole = |value: f64| if truncate { value.trunc() } else { round_half_away(value) };
    let power = |places: i64| 10f64.powf(places.unsigned_abs() as f64);
    let round = |value: f64, places: i64, power: f64| match places {
        0.. => Some(whole(value * power) / power).filter(|rounded| rounded.is_finite()).unwrap_or(value),
        _ if !value.is_finite() => value,
        _ => Some(whole(value / power) * power).filter(|rounded| rounded.is_finite()).unwrap_or(0.0),
    };
    let (values, counts) = (args.values[0].numbers(), places.numbers());
    if places.constant {
        let (count, power) = (counts.at(0), power(counts.at(0)));
        return args.map(|value| round(value, count, power));
    }
    args.each(|row| Ok(round(values.at(row), counts.at(row), power(counts.at(row)))))
}
