//! The rules by which operands of different types meet.

use std::ops::RangeInclusive;

use quern_formats::text::{MICROS_PER_DAY, Number, POWERS_OF_TEN, parse_double, parse_integer};
use quern_store::{Physical, Result, Type, Value, bail};

use super::Expr;

/// The digits of the largest integer.
const INTEGER_DIGITS: u8 = 19;

pub fn is_exact(ty: Type) -> bool {
    matches!(ty, Type::Integer | Type::Decimal { .. })
}

pub fn is_number(ty: Type) -> bool {
    is_exact(ty) || ty == Type::Double
}

/// The digits after the point.
pub fn scale(ty: Type) -> u8 {
    if let Type::Decimal { scale, .. } = ty { scale } else { 0 }
}

pub fn power_of_ten(exponent: u8) -> i128 {
    POWERS_OF_TEN[usize::from(exponent)]
}

/// The decimal with so many digits before and after the point, or as many before it as there is room for.
pub fn decimal(whole: u8, scale: u8) -> Type {
    Type::Decimal { precision: (whole + scale).clamp(1, Type::MAX_PRECISION), scale }
}

/// The values of a type that is held as an integer.
pub fn range(ty: Type) -> RangeInclusive<i128> {
    match ty {
        Type::Decimal { precision, .. } => 1 - power_of_ten(precision)..=power_of_ten(precision) - 1,
        Type::Date => 1 - i128::from(i32::MAX)..=i128::from(i32::MAX) - 1,
        Type::Time => 0..=MICROS_PER_DAY.into(),
        _ => i64::MIN.into()..=i64::MAX.into(),
    }
}

/// The narrowest type that holds the values of both, as DuckDB chooses it.
fn common(a: Type, b: Type, whole_digits: u8) -> Option<Type> {
    Some(match (a, b) {
        _ if a == b => a,
        (Type::Null, other) | (other, Type::Null) => other,
        (Type::Any, _) | (_, Type::Any) => Type::Any,
        (Type::Boolean, other) | (other, Type::Boolean) if is_number(other) => other,
        (Type::Double, other) | (other, Type::Double) if is_number(other) => Type::Double,
        _ if is_exact(a) && is_exact(b) => decimal(whole_digits, scale(a).max(scale(b))),
        (Type::Date, Type::Timestamp) | (Type::Timestamp, Type::Date) => Type::Timestamp,
        _ => return None,
    })
}

impl Expr {
    /// The literal that a number is read as: an integer, a decimal if it has a point or is too large for that, and a
    /// double if it has an exponent or over 38 digits.
    pub fn number(text: &str) -> Option<Expr> {
        if let Some(value) = parse_integer(text.as_bytes()) {
            return Some(Expr::integer(value));
        }
        let number = Number::parse(text.as_bytes())?;
        let digits = number.whole.len() + number.fraction.len();
        if text.contains(['e', 'E']) || digits > Type::MAX_PRECISION.into() {
            return Some(Expr::literal(Value::Float(parse_double(text.as_bytes())?), Type::Double));
        }
        let scale = number.fraction.len() as u8;
        Some(Expr::exact(number.scaled(scale)?.0, Type::Decimal { precision: digits as u8, scale }))
    }

    /// A literal of a type that is held as an integer. The value is in the type's [`range`].
    pub(super) fn exact(value: i128, ty: Type) -> Expr {
        Expr::literal(if ty.physical() == Physical::Wide { Value::Wide(value) } else { Value::Int(value as i64) }, ty)
    }

    pub(super) fn as_exact(&self) -> Option<i128> {
        match self.as_literal()? {
            Value::Int(value) => Some((*value).into()),
            Value::Wide(value) => Some(*value),
            _ => None,
        }
    }

    /// The most digits that an exact number can have before its point. An integer literal counts its own.
    pub(super) fn whole_digits(&self) -> u8 {
        match (self.ty, self.as_literal()) {
            (Type::Decimal { precision, scale }, _) => precision - scale,
            (Type::Integer, Some(Value::Int(value))) => value.unsigned_abs().max(1).ilog10() as u8 + 1,
            (Type::Integer, _) => INTEGER_DIGITS,
            _ => 1,
        }
    }
}

/// The type that all the operands convert to. Text literals take the type of the others.
pub fn common_type(operands: &[&Expr], context: &str) -> Result<Type> {
    let whole_digits = operands.iter().map(|operand| operand.whole_digits()).max().unwrap_or(0);
    let mut ty = Type::Null;
    for operand in operands.iter().filter(|operand| operand.as_text().is_none()) {
        match common(ty, operand.ty, whole_digits) {
            Some(wider) => ty = wider,
            None => bail!(Type, "{context} cannot mix {ty} and {}; cast one of them", operand.ty),
        }
    }
    let only_text = ty == Type::Null && operands.iter().any(|operand| operand.ty == Type::Text);
    Ok(if only_text { Type::Text } else { ty })
}

/// The operands in their common type.
pub fn unify(operands: Vec<Expr>, context: &str) -> Result<(Vec<Expr>, Type)> {
    let ty = common_type(&operands.iter().collect::<Vec<_>>(), context)?;
    Ok((operands.into_iter().map(|operand| operand.adapt(ty)).collect::<Result<_>>()?, ty))
}
