//! Decimals of up to 38 digits that each keep their own scale.

use std::cmp::Ordering;

use quern_formats::text::{Number, POWERS_OF_TEN, parse_double, write_decimal, write_double};
use quern_store::{Error, Result, Type, bail, error};

/// The places of a quotient.
pub const QUOTIENT_SCALE: u8 = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Decimal {
    /// A count of 10^-scale.
    pub digits: i128,
    pub scale: u8,
}

fn overflow() -> Error {
    error!(Overflow, "the decimal would have over 38 digits")
}

fn power(exponent: u8) -> i128 {
    POWERS_OF_TEN[usize::from(exponent)]
}

impl Decimal {
    pub const QUOTIENT: Type = Type::Decimal { precision: Type::MAX_PRECISION, scale: QUOTIENT_SCALE };

    fn checked(digits: Option<i128>, scale: u8) -> Result<Decimal> {
        let digits = digits.filter(|digits| digits.unsigned_abs() < power(38) as u128 && scale <= Type::MAX_PRECISION);
        digits.map(|digits| Decimal { digits, scale }).ok_or_else(overflow)
    }

    pub fn of_int(value: i64) -> Decimal {
        Decimal { digits: value.into(), scale: 0 }
    }

    /// With the places that it is written with. `None` if it is no number.
    pub fn parse(text: &[u8]) -> Option<Result<Decimal>> {
        let number = Number::parse(text)?;
        let scale = (number.fraction.len() as i64 - i64::from(number.exponent)).clamp(0, 38) as u8;
        Some(Decimal::checked(number.scaled(scale).filter(|(_, is_exact)| *is_exact).map(|(digits, _)| digits), scale))
    }

    /// Through the double's shortest text.
    pub fn of_float(value: f64) -> Result<Decimal> {
        let mut text = Vec::new();
        write_double(&mut text, value);
        Decimal::parse(&text).unwrap_or_else(|| bail!(Conversion, "a decimal cannot hold {value}"))
    }

    pub fn to_float(self) -> f64 {
        if self.digits.unsigned_abs() < 1 << 53 && self.scale <= 22 {
            return self.digits as i64 as f64 / power(self.scale) as f64;
        }
        let mut text = Vec::new();
        write_decimal(&mut text, self.digits, self.scale);
        parse_double(&text).expect("a decimal prints as a number")
    }

    /// Without zeros at the end of its fraction.
    pub fn trimmed(mut self) -> Decimal {
        while self.scale > 0 && self.digits % 10 == 0 {
            self = Decimal { digits: self.digits / 10, scale: self.scale - 1 };
        }
        self
    }

    /// `scale` is no less than its own.
    pub fn with_scale(self, scale: u8) -> Result<Decimal> {
        if scale == self.scale {
            Ok(self)
        } else {
            Decimal::checked(self.digits.checked_mul(power(scale - self.scale)), scale)
        }
    }

    /// Applies an operation to the digits of both at the finer scale.
    pub fn aligned(self, other: Decimal, operation: fn(i128, i128) -> Option<i128>) -> Result<Decimal> {
        let scale = self.scale.max(other.scale);
        Decimal::checked(operation(self.with_scale(scale)?.digits, other.with_scale(scale)?.digits), scale)
    }

    pub fn times(self, other: Decimal) -> Result<Decimal> {
        Decimal::checked(self.digits.checked_mul(other.digits), self.scale + other.scale)
    }

    /// Rounded half up. The divisor is not zero.
    pub fn over(self, other: Decimal) -> Result<Decimal> {
        let (dividend, divisor) = (self.digits.unsigned_abs(), other.digits.unsigned_abs());
        // One place more than is kept decides the rounding.
        let places = i32::from(QUOTIENT_SCALE + 1 + other.scale) - i32::from(self.scale);
        let step = |(quotient, rest): (u128, u128), _| {
            let rest = rest.checked_mul(10)?;
            Some((quotient.checked_mul(10)?.checked_add(rest / divisor)?, rest % divisor))
        };
        let (quotient, _) =
            (0..places).try_fold((dividend / divisor, dividend % divisor), step).ok_or_else(overflow)?;
        let rounded = (quotient / power((-places).max(0) as u8) as u128).saturating_add(5) / 10;
        Decimal::checked(Some(rounded as i128 * self.digits.signum() * other.digits.signum()), QUOTIENT_SCALE)
    }

    /// To a number of places, which may be negative. `divide` gives the rounded quotient.
    pub fn rounded(self, places: i64, divide: fn(i128, i128) -> i128) -> Result<Decimal> {
        let Ok(dropped @ 1..) = u8::try_from(i64::from(self.scale) - places.clamp(-38, 38)) else {
            return self.with_scale(places.min(38) as u8);
        };
        let kept = divide(self.digits / power(dropped.saturating_sub(38)), power(dropped.min(38)));
        Decimal::checked(kept.checked_mul(power((-places).clamp(0, 38) as u8)), places.max(0) as u8)
    }

    pub fn compare(self, other: Decimal) -> Ordering {
        let scale = self.scale.max(other.scale);
        match (self.with_scale(scale), other.with_scale(scale)) {
            (Ok(a), Ok(b)) => a.digits.cmp(&b.digits),
            (Err(_), _) => self.digits.cmp(&0),
            (_, Err(_)) => 0.cmp(&other.digits),
        }
    }
}
