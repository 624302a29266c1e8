//! The binary operators that evaluate both their sides.

use quern_engine::expr::Comparison;
use quern_formats::text::MICROS_PER_DAY;
use quern_store::{Error, Result, bail, error};

use super::{dates, sets};
use crate::value::{Column, Decimal, Val, check_length, compare, constant, equal, print};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Quotient,
    Remainder,
    Concatenate,
    Union,
    Intersect,
    EachAdd,
    EachSubtract,
    EachMultiply,
    EachDivide,
    Compare(Comparison),
}

fn overflow(a: i64, symbol: &str, b: i64) -> Error {
    error!(Overflow, "{a} {symbol} {b} does not fit 64 bits; use decimal() or float()")
}

fn exact(value: &Val) -> Result<Decimal> {
    match value {
        Val::Decimal(decimal) => Ok(**decimal),
        Val::Float(float) => Decimal::of_float(*float),
        other => other.int().map(Decimal::of_int),
    }
}

/// A string that meets a number is the number that it spells.
pub(super) fn numeric(value: &Val) -> Result<Val> {
    match value {
        Val::Text(text) => constant::number(text.trim().as_bytes()).map(|number| Val::from_any(&number, false)),
        _ => value.is_number().then(|| value.clone()),
    }
    .ok_or_else(|| value.not("a number"))
}

pub fn negate(value: &Val) -> Result<Val> {
    Ok(match value {
        Val::Null => Val::Null,
        Val::Int(number) => Val::Int(number.checked_neg().ok_or_else(|| overflow(0, "-", *number))?),
        Val::Float(number) => Val::Float(-number),
        Val::Decimal(decimal) => Decimal { digits: -decimal.digits, ..**decimal }.into(),
        _ => bail!(Type, "- takes a number, not {}; only as a sort key does it reverse other values", value.shown()),
    })
}

impl Operator {
    /// Each with its symbol and precedence. A symbol comes before any that it begins with.
    pub const ALL: [(&str, Operator, u8); 19] = [
        ("**", Operator::EachMultiply, 7),
        ("//", Operator::EachDivide, 7),
        ("++", Operator::EachAdd, 6),
        ("--", Operator::EachSubtract, 6),
        ("<=", Operator::Compare(Comparison::Le), 5),
        (">=", Operator::Compare(Comparison::Ge), 5),
        ("==", Operator::Compare(Comparison::Eq), 4),
        ("!=", Operator::Compare(Comparison::Ne), 4),
        ("*", Operator::Multiply, 7),
        ("/", Operator::Divide, 7),
        ("%", Operator::Remainder, 7),
        ("\\", Operator::Quotient, 7),
        ("|", Operator::Concatenate, 7),
        ("&", Operator::Union, 7),
        ("^", Operator::Intersect, 7),
        ("+", Operator::Add, 6),
        ("-", Operator::Subtract, 6),
        ("<", Operator::Compare(Comparison::Lt), 5),
        (">", Operator::Compare(Comparison::Gt), 5),
    ];

    /// Its place in [`Operator::ALL`].
    pub fn number(self) -> usize {
        Operator::ALL.iter().position(|(_, operator, _)| *operator == self).expect("every operator is listed")
    }

    pub fn symbol(self) -> &'static str {
        Operator::ALL[self.number()].0
    }

    #[inline]
    pub fn apply(self, a: &Val, b: &Val) -> Result<Val> {
        match (self, a, b) {
            (Operator::Compare(comparison), ..) => Ok(Val::Bool(match comparison {
                Comparison::Eq => equal(a, b)?,
                Comparison::Ne => !equal(a, b)?,
                Comparison::Lt => compare(a, b)?.is_lt(),
                Comparison::Le => compare(a, b)?.is_le(),
                Comparison::Gt => compare(a, b)?.is_gt(),
                Comparison::Ge => compare(a, b)?.is_ge(),
            })),
            (Operator::Add, &Val::Int(a), &Val::Int(b)) => {
                a.checked_add(b).map(Val::Int).ok_or_else(|| overflow(a, "+", b))
            }
            (Operator::Add, Val::Float(a), Val::Float(b)) => Ok(Val::Float(a + b)),
            _ => self.on_any(a, b),
        }
    }

    fn on_any(self, a: &Val, b: &Val) -> Result<Val> {
        use Operator::*;
        Ok(match (self, a, b) {
            (Add | Subtract | Multiply | Divide | Quotient | Remainder, ..) if a.is_number() && b.is_number() => {
                self.on_numbers(a, b)?
            }
            (Concatenate, ..) => Column::concat(&[a.members(), b.members()])?.into(),
            (Union, ..) => sets::union(&a.members(), &b.members())?.into(),
            (Intersect, ..) => sets::paired(&a.members(), &b.members(), true)?.into(),
            (Quotient, Val::Seq(a), _) => sets::paired(&a.members(), &b.members(), false)?.into(),
            (EachAdd | EachSubtract | EachMultiply | EachDivide, Val::Seq(a), Val::Seq(b)) => {
                if a.len() != b.len() {
                    bail!(
                        Argument,
                        "{} takes sequences of one length, not of {} and {}",
                        self.symbol(),
                        a.len(),
                        b.len()
                    );
                }
                let each = [Add, Subtract, Multiply, Divide]
                    [[EachAdd, EachSubtract, EachMultiply].iter().position(|own| *own == self).unwrap_or(3)];
                a.members()
                    .iter()
                    .zip(b.members().iter())
                    .map(|(a, b)| each.apply(&a, &b))
                    .collect::<Result<Column>>()?
                    .into()
            }
            (Add, Val::Text(_), Val::Text(_)) | (Divide, Val::Text(_), _) | (Divide, _, Val::Text(_)) => {
                print::join([a, b].into_iter().cloned(), "", false)?
            }
            (Add | Subtract, other, Val::Null) | (Add, Val::Null, other) => other.clone(),
            (Subtract, Val::Null, _) => negate(b)?,
            (_, Val::Null, _) | (_, _, Val::Null) => Val::Null,
            (Add | Subtract, Val::Text(_), other) | (Add | Subtract, other, Val::Text(_)) if other.is_number() => {
                self.on_numbers(&numeric(a)?, &numeric(b)?)?
            }
            (Add, Val::Int(_), Val::Date(_) | Val::DateTime(_)) => self.on_any(b, a)?,
            (Add | Subtract, Val::Date(_) | Val::DateTime(_), Val::Int(days)) => {
                dates::shift(a, days.saturating_mul(if self == Add { MICROS_PER_DAY } else { -MICROS_PER_DAY }))?
            }
            (Subtract, Val::Date(_) | Val::DateTime(_), Val::Date(_) | Val::DateTime(_)) => {
                Val::Int(dates::day_of(a)? - dates::day_of(b)?)
            }
            (Multiply, Val::Seq(seq), &Val::Int(times)) | (Multiply, &Val::Int(times), Val::Seq(seq)) => {
                let (members, total) =
                    (seq.members(), check_length((seq.len() as u64).saturating_mul(times.max(0) as u64))?);
                members.take(&(0..total).map(|at| (at % members.len()) as u32).collect())?.into()
            }
            _ => bail!(Type, "{} does not take {} and {}", self.symbol(), a.shown(), b.shown()),
        })
    }

    fn on_numbers(self, a: &Val, b: &Val) -> Result<Val> {
        use Operator::*;
        let by_zero = || error!(Conversion, "{} is divided by zero", a.shown());
        match (a, b) {
            (&Val::Int(a), &Val::Int(b)) if self != Divide => match self {
                Add => a.checked_add(b),
                Subtract => a.checked_sub(b),
                Multiply => a.checked_mul(b),
                _ if b == 0 => return Err(by_zero()),
                Quotient => a.checked_div(b),
                _ => Some(a.wrapping_rem(b)),
            }
            .map(Val::Int)
            .ok_or_else(|| overflow(a, self.symbol(), b)),
            (Val::Decimal(_), _) | (_, Val::Decimal(_)) => {
                let (a, b) = (exact(a)?, exact(b)?);
                match self {
                    Add => a.aligned(b, i128::checked_add),
                    Subtract => a.aligned(b, i128::checked_sub),
                    Multiply => a.times(b),
                    _ if b.digits == 0 => Err(by_zero()),
                    Divide => a.over(b),
                    Quotient => a.aligned(b, i128::checked_div).map(|quotient| Decimal { scale: 0, ..quotient }),
                    _ => a.aligned(b, i128::checked_rem),
                }
                .map(Val::from)
            }
            _ => {
                let (a, b) = (a.float()?, b.float()?);
                Ok(Val::Float(match self {
                    Add => a + b,
                    Subtract => a - b,
                    Multiply => a * b,
                    Divide => a / b,
                    Quotient if b == 0.0 => return Err(by_zero()),
                    Quotient => return super::numbers::truncated(&Val::Float(a / b)),
                    _ => a % b,
                }))
            }
        }
    }
}
