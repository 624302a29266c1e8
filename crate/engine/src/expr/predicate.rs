//! Constructors for comparisons, `BETWEEN` and `LIKE`.
//!
//! A literal is brought to the type of what it is compared with, never the other way round, so that the scan can test
//! a column's pages without decoding them.

use std::sync::Arc;

use quern_formats::any::Any;
use quern_formats::text::{self, MICROS_PER_DAY, Number};
use quern_store::{Result, Type, Value, bail};

use super::coerce::{self, is_exact, power_of_ten, range, scale};
use super::functions::{self, Function};
use super::lists::list_node;
use super::{Comparison, Expr, Kind, Pattern, kernels};

/// An operand of up to this many nodes is cheap enough to evaluate twice.
const SMALL: usize = 8;

/// Where a literal lies among the values of an integer-like type: on `floor` if `exact`, else just above it.
pub(super) struct Position {
    pub floor: i128,
    pub exact: bool,
}

impl Position {
    pub fn of(literal: &Expr, ty: Type) -> Option<Position> {
        let divided = |value: i128, by: i128| Position { floor: value.div_euclid(by), exact: value % by == 0 };
        let beyond = |negative| Position { floor: if negative { i128::MIN } else { i128::MAX }, exact: false };
        match (ty, literal.ty, literal.as_literal()?) {
            (Type::Date, Type::Timestamp, _) => Some(divided(literal.as_exact()?, MICROS_PER_DAY.into())),
            (_, from, _) if is_exact(ty) && is_exact(from) => {
                let value = literal.as_exact()?;
                Some(match scale(ty).checked_sub(scale(from)) {
                    Some(more) => value.checked_mul(power_of_ten(more)).map_or(beyond(value < 0), |v| divided(v, 1)),
                    None => divided(value, power_of_ten(scale(from) - scale(ty))),
                })
            }
            // Past 2^53 several integers equal one double, so there the integers are converted.
            (Type::Integer, _, &Value::Float(value)) if value.abs() < (1u64 << 53) as f64 => {
                Some(Position { floor: value.floor() as i128, exact: value.fract() == 0.0 })
            }
            // A double stands for the digits that it prints as, so 0.1 finds the decimal 0.10.
            (Type::Decimal { scale, .. }, _, &Value::Float(value)) if value.is_finite() => {
                let mut digits = Vec::new();
                text::write_double(&mut digits, value);
                let number = Number::parse(&digits)?;
                let Some((nearest, exact)) = number.scaled(scale) else { return Some(beyond(number.negative)) };
                let (mut significant, place) = number.significant();
                let first_dropped = usize::try_from(place + i64::from(scale)).ok().and_then(|at| significant.nth(at));
                let rounded_up = !exact && (first_dropped >= Some(5)) != number.negative;
                Some(Position { floor: nearest - i128::from(rounded_up), exact })
            }
            _ => None,
        }
    }
}

pub(super) fn node(op: Comparison, left: Expr, right: Expr) -> Expr {
    Expr::folded(Kind::Compare(op, Box::new(left), Box::new(right)), Type::Boolean)
}

/// A comparison that gives `answer` for every value of the operand, and null for null.
pub(super) fn always(operand: Expr, answer: bool) -> Expr {
    let least = Expr::exact(*range(operand.ty).start(), operand.ty);
    node(if answer { Comparison::Ge } else { Comparison::Lt }, operand, least)
}

fn compare_at(op: Comparison, operand: Expr, Position { floor, exact }: Position) -> Expr {
    let range = range(operand.ty);
    let less = matches!(op, Comparison::Lt | Comparison::Le);
    let op = match op {
        _ if exact && range.contains(&floor) => op,
        Comparison::Eq | Comparison::Ne => return always(operand, op == Comparison::Ne),
        _ if !range.contains(&floor) => return always(operand, less == (floor > 0)),
        _ if less => Comparison::Le,
        _ => Comparison::Gt,
    };
    let literal = Expr::exact(floor, operand.ty);
    node(op, operand, literal)
}

/// For `year(column)` and `timestamp_column::date`: the column, and its values that give `value`, from the first up to
/// but not including the second.
fn preimage(operand: &Expr, value: &Expr) -> Option<(Expr, [Expr; 2])> {
    let value = i32::try_from(value.as_exact().filter(|_| value.ty == operand.ty)?).ok()?;
    let (column, days) = match &operand.kind {
        Kind::Call(function, arguments) if function.name == "year" => {
            (&arguments[0], [text::checked_days(value, 1, 1)?, text::checked_days(value + 1, 1, 1)?])
        }
        Kind::Cast { operand: column, .. } if operand.ty == Type::Date => {
            (&**column, [value.into(), i64::from(value) + 1])
        }
        _ => return None,
    };
    let unit = match (&column.kind, column.ty) {
        (Kind::Column(_), Type::Date) => 1,
        (Kind::Column(_), Type::Timestamp) => MICROS_PER_DAY,
        _ => return None,
    };
    let bound = |days: i64| Some(Expr::literal(Value::Int(days.checked_mul(unit)?), column.ty));
    Some((column.clone(), [bound(days[0])?, bound(days[1])?]))
}

/// The encoded `any` values that equal a literal: a number in every numeric type that holds it, and text also as the
/// date or time that it spells, which is how results show those.
pub(super) fn any_spellings(literal: &Expr) -> Result<Vec<Value>> {
    let array = literal.value()?.repeat(literal.ty.physical(), 1);
    let mut values = vec![Any::at(&array, 0, literal.ty)?];
    if let Some(spelling) = literal.as_text().map(str::as_bytes) {
        values.extend(text::parse_date(spelling).map(Any::Date));
        values.extend(text::parse_time(spelling).map(Any::Time));
        values.extend(text::parse_timestamp(spelling).map(Any::Timestamp));
    } else if coerce::is_number(literal.ty) {
        let exactly = |ty| Position::of(literal, ty).filter(|position| position.exact).map(|position| position.floor);
        values.extend(exactly(Type::Integer).and_then(|value| value.try_into().ok()).map(Any::Integer));
        for scale in 0..=Type::MAX_PRECISION {
            values.extend(
                exactly(coerce::decimal(Type::MAX_PRECISION, scale)).map(|value| Any::Decimal { value, scale }),
            );
        }
        if let Value::Float(value) = literal.clone().cast(Type::Double)?.value()? {
            values.extend([value, if value == 0.0 { -value } else { value }].map(Any::Double));
        }
    }
    let encode = |value: &Any| {
        let mut bytes = Vec::new();
        value.encode(&mut bytes);
        Value::Bytes(bytes)
    };
    Ok(values.iter().map(encode).collect())
}

impl Expr {
    pub fn compare(op: Comparison, mut left: Expr, mut right: Expr) -> Result<Expr> {
        if left.as_literal().is_some() && right.as_literal().is_none()
            || left.as_text().is_some() && right.ty != left.ty
        {
            return Expr::compare(op.swapped(), right, left);
        }
        if [&left, &right].iter().any(|side| side.is_null_literal() || side.ty == Type::Null) {
            return Ok(Expr::null(Type::Boolean));
        }
        if left.ty == Type::Any || right.ty == Type::Any {
            return Expr::compare_any(op, left, right);
        }
        if right.as_text().is_some() || op.is_equality() && right.ty == Type::Text {
            right = right.adapt(left.ty)?;
        } else if op.is_equality() && left.ty == Type::Text {
            left = left.cast(right.ty)?;
        }
        if let Some((column, [from, to])) = preimage(&left, &right).filter(|_| op != Comparison::Ne) {
            return Ok(match op {
                Comparison::Lt | Comparison::Ge => node(op, column, from),
                Comparison::Le => node(Comparison::Lt, column, to),
                Comparison::Gt => node(Comparison::Ge, column, to),
                _ => Expr::and(vec![node(Comparison::Ge, column.clone(), from), node(Comparison::Lt, column, to)])?,
            });
        }
        if let Some(position) = Position::of(&right, left.ty) {
            return Ok(compare_at(op, left, position));
        }
        let ty = coerce::common_type(&[&left, &right], "a comparison")?;
        let alike = |side: &Expr| {
            is_exact(side.ty) && (side.ty.physical(), scale(side.ty)) == (right.ty.physical(), scale(right.ty))
        };
        if alike(&left) && alike(&right) {
            return Ok(node(op, left, right));
        }
        Ok(node(op, left.cast(ty)?.comparable(), right.cast(ty)?.comparable()))
    }

    fn compare_any(op: Comparison, left: Expr, right: Expr) -> Result<Expr> {
        if !op.is_equality() || left.ty != right.ty && (left.ty != Type::Any || right.as_literal().is_none()) {
            bail!(Type, "{} {} {} has no meaning; cast the any value first", left.ty, op.symbol(), right.ty);
        }
        if left.ty == right.ty {
            return Ok(node(op, left, right));
        }
        let found = list_node(left, any_spellings(&right)?);
        if op == Comparison::Eq { Ok(found) } else { found.negate() }
    }

    /// A value that sorts as this one does. Only intervals need another: one month is 30 days, and one day 24 hours.
    pub fn comparable(self) -> Expr {
        match self.ty {
            Type::Interval => {
                Function::new("microseconds_in", kernels::calendar::span).on(vec![self], coerce::decimal(38, 0))
            }
            _ => self,
        }
    }

    /// SQL's `IS NOT DISTINCT FROM`: equality, with null equal to null.
    pub fn same(left: Expr, right: Expr) -> Result<Expr> {
        match (left.as_literal(), right.as_literal()) {
            (_, Some(Value::Null)) => Ok(left.is_null()),
            (Some(_), None | Some(_)) if left.is_null_literal() || right.as_literal().is_none() => {
                Expr::same(right, left)
            }
            (_, Some(_)) => Expr::coalesce(vec![Expr::compare(Comparison::Eq, left, right)?, Expr::boolean(false)]),
            _ => {
                let (sides, _) = coerce::unify(vec![left, right], "IS DISTINCT FROM")?;
                let function = Function::new("IS NOT DISTINCT FROM", kernels::compare::same).taking_nulls();
                Ok(function.on(sides.into_iter().map(Expr::comparable).collect(), Type::Boolean))
            }
        }
    }

    pub fn between(self, low: Expr, high: Expr) -> Result<Expr> {
        if self.ty == Type::Any || self.size() <= SMALL && !self.is_volatile() {
            let low = Expr::compare(Comparison::Ge, self.clone(), low)?;
            return Expr::and(vec![low, Expr::compare(Comparison::Le, self, high)?]);
        }
        let (operands, _) = coerce::unify(vec![self, low, high], "BETWEEN")?;
        let function = Function::new("between", kernels::compare::between).taking_nulls();
        Ok(function.on(operands.into_iter().map(Expr::comparable).collect(), Type::Boolean))
    }

    /// SQL's `LIKE`, or `ILIKE` if `insensitive`.
    pub fn like(self, pattern: Expr, escape: Option<char>, insensitive: bool) -> Result<Expr> {
        if let Some(other) = [&self, &pattern].iter().find(|side| !matches!(side.ty, Type::Text | Type::Null)) {
            bail!(Type, "LIKE takes text, not {}; cast it to text first", other.ty);
        }
        let (operand, pattern) = (self.cast(Type::Text)?, pattern.cast(Type::Text)?);
        let Some(source) = pattern.as_text() else {
            return Ok(functions::like(operand, pattern, escape, insensitive));
        };
        match Pattern::new(source, escape, insensitive) {
            Some(pattern) => Ok(operand.matching(pattern)),
            None => bail!(Argument, "the LIKE pattern ends with its escape character; write that character twice"),
        }
    }

    pub(super) fn matching(self, pattern: Pattern) -> Expr {
        if pattern.is_plain() {
            return node(Comparison::Eq, self, Expr::text(pattern.prefix()));
        }
        Expr::folded(Kind::Like(Box::new(self), Arc::new(pattern)), Type::Boolean)
    }
}
