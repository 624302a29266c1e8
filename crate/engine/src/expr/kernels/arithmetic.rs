//! Exact arithmetic on integers, decimals and dates.
//!
//! Each operation bounds the size of its operands in one cheap pass. If no result can then overflow, it runs unchecked
//! in 64 bits, whatever the width of the type. Otherwise it checks each row in 128 bits.

use arrow_array::ArrayRef;
use arrow_buffer::ScalarBuffer;
use quern_store::{Code, Result, Type};

use super::args::zip;
use super::datum::Exact;
use super::{Args, Datum, Fault, OVERFLOW, Outcome};
use crate::expr::coerce::{power_of_ten, range, scale};

const BY_ZERO: Fault = Fault(Code::Argument, "division by zero; nullif(divisor, 0) gives null instead");

/// 64-bit values, none of which is further from zero than `bound`.
pub struct Bounded {
    pub values: ScalarBuffer<i64>,
    pub bound: u64,
}

impl Bounded {
    pub fn new(values: ScalarBuffer<i64>) -> Bounded {
        let bits = values.iter().fold(0, |bits, &value| bits | (value ^ (value >> 63)));
        Bounded { values, bound: bits as u64 + 1 }
    }

    /// The datum's values times `factor`, if all of them surely fit 64 bits.
    pub fn of(datum: &Datum, factor: i128) -> Option<Bounded> {
        let bounded = Bounded::new(match datum.exact().source {
            Exact::Narrow(_) => super::Native::values(&datum.array).clone(),
            Exact::Wide(values) => {
                let fit = values.iter().fold(true, |fit, &value| fit & (i128::from(value as i64) == value));
                fit.then(|| values.iter().map(|&value| value as i64).collect())?
            }
        });
        bounded.times(factor)
    }

    pub fn times(self, factor: i128) -> Option<Bounded> {
        if factor == 1 {
            return Some(self);
        }
        let factor = i64::try_from(factor).ok()?;
        let bound = i64::try_from(self.bound).ok()?.checked_mul(factor)? as u64;
        Some(Bounded { values: self.values.iter().map(|value| value.wrapping_mul(factor)).collect(), bound })
    }
}

/// Whether every value up to `bound` from zero fits both 64 bits and the type.
pub fn fits(bound: Option<u64>, ty: Type) -> bool {
    bound.is_some_and(|bound| i128::from(bound) <= (*range(ty).end()).min(i64::MAX.into()))
}

/// What brings each operand to the scale of the result.
fn alignment(args: &Args) -> [i128; 2] {
    [0, 1].map(|operand| power_of_ten(scale(args.result_type()) - scale(args.ty(operand))))
}

fn bounded(args: &Args, factors: [i128; 2]) -> Option<(Bounded, Bounded)> {
    Some((Bounded::of(&args.values[0], factors[0])?, Bounded::of(&args.values[1], factors[1])?))
}

fn checked(args: &Args, factors: [i128; 2], operation: fn(i128, i128) -> Outcome<i128>) -> Result<ArrayRef> {
    let sides = [args.values[0].exact(), args.values[1].exact()];
    let aligned = |side: usize, row| match factors[side] {
        1 => Ok(sides[side].at(row)),
        factor => sides[side].at(row).checked_mul(factor).ok_or(OVERFLOW),
    };
    args.each_exact(&mut |row| operation(aligned(0, row)?, aligned(1, row)?))
}

#[inline]
fn additive(args: &Args, fast: impl Fn(i64, i64) -> i64, slow: fn(i128, i128) -> Outcome<i128>) -> Result<ArrayRef> {
    let factors = alignment(args);
    match bounded(args, factors) {
        Some((a, b)) if fits(a.bound.checked_add(b.bound), args.result_type()) => {
            args.integers(zip(&a.values, &b.values, fast).into())
        }
        _ => checked(args, factors, slow),
    }
}

pub fn add(args: &Args) -> Result<ArrayRef> {
    additive(args, i64::wrapping_add, |a, b| a.checked_add(b).ok_or(OVERFLOW))
}

pub fn subtract(args: &Args) -> Result<ArrayRef> {
    additive(args, i64::wrapping_sub, |a, b| a.checked_sub(b).ok_or(OVERFLOW))
}

pub fn multiply(args: &Args) -> Result<ArrayRef> {
    match bounded(args, [1, 1]) {
        Some((a, b)) if fits(a.bound.checked_mul(b.bound), args.result_type()) => {
            args.integers(zip(&a.values, &b.values, i64::wrapping_mul).into())
        }
        _ => checked(args, [1, 1], |a, b| a.checked_mul(b).ok_or(OVERFLOW)),
    }
}

/// `//` and `%`, which round the quotient towards zero.
pub fn divide(args: &Args) -> Result<ArrayRef> {
    let (factors, remainder) = (alignment(args), args.name() == "%");
    if let Some((a, b)) = bounded(args, factors)
        && fits(Some(a.bound.min(b.bound)), args.result_type())
        && a.bound < 1 << 63
    {
        if let (&[divisor @ 1..=i64::MAX], true) = (&b.values[..], a.bound <= 1 << 50) {
            // A double holds these values exactly, and its division is several times faster than an integer's.
            let quotient = |value: i64| (value as f64 / divisor as f64) as i64;
            return args.integers(match remainder {
                true => a.values.iter().map(|&value| value - quotient(value) * divisor).collect(),
                false => a.values.iter().map(|&value| quotient(value)).collect(),
            });
        }
        if !b.values.contains(&0) {
            let operation = if remainder { i64::wrapping_rem } else { i64::wrapping_div };
            return args.integers(zip(&a.values, &b.values, operation).into());
        }
    }
    match remainder {
        true => checked(args, factors, |a, b| a.checked_rem(b).ok_or(BY_ZERO)),
        false => checked(args, factors, |a, b| a.checked_div(b).ok_or(BY_ZERO)),
    }
}

#[inline]
fn unary(args: &Args, fast: impl Fn(i64) -> i64, slow: fn(i128) -> i128) -> Result<ArrayRef> {
    match Bounded::of(&args.values[0], 1) {
        Some(a) if a.bound < 1 << 63 => args.integers(a.values.iter().map(|&value| fast(value)).collect()),
        _ => {
            let values = args.values[0].exact();
            args.each_exact(&mut |row| Ok(slow(values.at(row))))
        }
    }
}

pub fn negate(args: &Args) -> Result<ArrayRef> {
    unary(args, i64::wrapping_neg, i128::wrapping_neg)
}

pub fn abs(args: &Args) -> Result<ArrayRef> {
    unary(args, i64::wrapping_abs, i128::wrapping_abs)
}

pub fn sign(args: &Args) -> Result<ArrayRef> {
    unary(args, i64::signum, i128::signum)
}

pub fn shift_left(args: &Args) -> Result<ArrayRef> {
    checked(args, [1, 1], |value, bits| match (value, bits) {
        (..0, _) | (_, ..0) => Err(Fault(Code::Overflow, "a left shift takes no negative number")),
        _ => Ok(value << bits.min(63)),
    })
}
