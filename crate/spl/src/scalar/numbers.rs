//! Conversions, tests of type, and functions of numbers and serial bytes.

use quern_engine::expr::functions::random_bits;
use quern_store::{Result, Type, bail, error};

use super::operators::numeric;
use super::{BOOLEAN, DOUBLE, Gives, INTEGER, Operator, Scalar, Setting, VARIOUS, dates, given, int_or, scalar};
use crate::value::{Decimal, Val, compare, constant, same_kind};

const SAME_NUMBER: Gives = |_, types| matches!(types[0], Type::Integer | Type::Double).then_some(types[0]);
const DOUBLE_UNLESS_DECIMAL: Gives =
    |_, types| matches!(types[0], Type::Integer | Type::Double).then_some(Type::Double);
const COMMON: Gives = |_, types| types.iter().try_fold(Type::Null, |common, &ty| same_kind(common, ty));

macro_rules! test {
    ($name:literal, $summary:literal, $pattern:pat $(if $guard:expr)?) => {
        scalar($name, "v", 1, $summary, BOOLEAN, |_, a| Ok(Val::Bool(matches!(&a[0], $pattern $(if $guard)?)))).taking_null()
    };
}

macro_rules! real {
    ($name:literal, $summary:literal, $function:expr) => {
        scalar($name, "v", 1, $summary, DOUBLE, |_, a| Ok(Val::Float($function(a[0].float()?))))
    };
}

pub const ALL: &[Scalar] = &[
    scalar(
        "between",
        "v,a:b",
        1,
        "Whether `v` is from `a` to `b`. `@l` and `@r` exclude an end, and `@b` gives -1, 0 or 1.",
        |options, _| Some(if options.has('b') { Type::Integer } else { Type::Boolean }),
        between,
    )
    .options("lrb")
    .taking_null(),
    scalar("cmp", "a,b", 2, "-1, 0 or 1.", INTEGER, |_, a| Ok(Val::Int(compare(&a[0], &a[1])? as i64))).taking_null(),
    scalar("int", "v", 1, "The number cut towards zero, if that fits 32 bits.", INTEGER, |setting, a| {
        match long(setting, a)? {
            Val::Int(wide) if i32::try_from(wide).is_err() => {
                bail!(Overflow, "{wide} does not fit 32 bits; use long()")
            }
            narrow => Ok(narrow),
        }
    })
    .zoned(),
    scalar("long", "v", 1, "The number cut towards zero, or a datetime's milliseconds since 1970.", INTEGER, long)
        .zoned(),
    scalar("float", "v", 1, "As a double.", DOUBLE, |_, a| {
        spelled(&a[0])?.map_or(Ok(Val::Null), |number| number.float().map(Val::Float))
    }),
    scalar("decimal", "v", 1, "As a decimal.", VARIOUS, |_, a| match &a[0] {
        Val::Text(text) => Ok(Decimal::parse(text.trim().as_bytes()).transpose()?.map(Val::from).unwrap_or_default()),
        Val::Float(float) => Decimal::of_float(*float).map(Val::from),
        Val::Decimal(_) => Ok(a[0].clone()),
        other => Ok(Decimal::of_int(other.int()?).into()),
    }),
    scalar("number", "v", 1, "The number that a string spells, or null.", SAME_NUMBER, |_, a| {
        Ok(spelled(&a[0])?.unwrap_or_default())
    }),
    scalar("bool", "v", 1, "False for null, false and `\"false\"`.", BOOLEAN, |_, a| {
        Ok(Val::Bool(a[0].is_true() && !matches!(&a[0], Val::Text(text) if &**text == "false")))
    })
    .taking_null(),
    scalar("parse", "s", 1, "Reads a string as a constant cell is read.", VARIOUS, |_, a| {
        Ok(constant::parse(a[0].str()?))
    }),
    test!("ifnumber", "Whether it is a number.", number if number.is_number()),
    test!("ifstring", "Whether it is a string.", Val::Text(_)),
    test!("ifdate", "Whether it is a date or a datetime.", Val::Date(_) | Val::DateTime(_)),
    test!("iftime", "Whether it is a time.", Val::Time(_)),
    test!("ifa", "Whether it is a sequence.", Val::Seq(_)),
    test!("ifr", "Whether it is a record.", Val::Record(_)),
    test!("ift", "Whether it is a table sequence.", Val::Seq(seq) if seq.is_table()),
    scalar("round", "v,n", 1, "To `n` places. Halves go up, and for a decimal away from zero.", SAME_NUMBER, |_, a| {
        match a[0] {
            Val::Int(whole) => {
                let half_up = |digits: i128, unit: i128| (digits + unit / 2).div_euclid(unit);
                truncated(&Decimal::of_int(whole).rounded(int_or(a, 1, 0)?.min(0), half_up)?.into())
            }
            _ => {
                rounded(a, |value| (value + 0.5).floor(), |digits, unit| (digits + digits.signum() * (unit / 2)) / unit)
            }
        }
    }),
    scalar("floor", "v,n", 1, "Down to `n` places.", DOUBLE_UNLESS_DECIMAL, |_, a| {
        rounded(a, f64::floor, i128::div_euclid)
    }),
    scalar("ceil", "v,n", 1, "Up to `n` places.", DOUBLE_UNLESS_DECIMAL, |_, a| {
        rounded(a, f64::ceil, |digits, unit| -(-digits).div_euclid(unit))
    }),
    scalar(
        "abs",
        "v",
        1,
        "The absolute value.",
        |_, types| Some(types[0]),
        |_, a| {
            if a[0].float()?.is_sign_negative() { super::negate(&a[0]) } else { Ok(a[0].clone()) }
        },
    ),
    scalar("sign", "v", 1, "-1, 0 or 1.", INTEGER, |_, a| {
        a[0].float().map(|value| Val::Int(i64::from(value > 0.0) - i64::from(value < 0.0)))
    }),
    scalar("power", "a,b", 1, "`a` to the power `b`, which defaults to 2.", DOUBLE, |_, a| match a.get(1) {
        Some(Val::Null) => Ok(Val::Null),
        exponent => Ok(Val::Float(a[0].float()?.powf(exponent.map_or(Ok(2.0), Val::float)?))),
    }),
    scalar("sqrt", "a,n", 1, "The square root, or the `n`-th.", DOUBLE, |_, a| {
        let (value, degree) = (a[0].float()?, given(a, 1).map_or(Ok(2.0), Val::float)?);
        Ok(Val::Float(if degree == 2.0 {
            value.sqrt()
        } else if degree == 3.0 {
            value.cbrt()
        } else {
            value.powf(1.0 / degree)
        }))
    }),
    real!("exp", "e to a power.", f64::exp),
    real!("ln", "The natural logarithm.", f64::ln),
    real!("lg", "The logarithm to base 10.", f64::log10),
    scalar("max", "a,…", 1, "The greatest argument that is not null.", COMMON, |_, a| extreme(a, true)).taking_null(),
    scalar("min", "a,…", 1, "The least argument that is not null.", COMMON, |_, a| extreme(a, false)).taking_null(),
    scalar(
        "sum",
        "a,…",
        1,
        "The sum of the arguments that are not null.",
        |options, types| SAME_NUMBER(options, types).and(COMMON(options, types)),
        |_, a| sum(a),
    )
    .taking_null(),
    scalar("avg", "a,…", 1, "Their mean.", VARIOUS, |_, a| {
        Operator::Divide.apply(&sum(a)?, &Val::count(members(a).filter(|value| !value.is_null()).count()))
    })
    .taking_null(),
    scalar("count", "a,…", 1, "How many arguments are neither null nor false.", INTEGER, |_, a| {
        Ok(Val::count(members(a).filter(Val::is_true).count()))
    })
    .taking_null(),
    scalar(
        "rand",
        "n",
        0,
        "A double from 0 up to 1, or an integer from 0 to `n-1`. Not for secrets.",
        |_, types| Some(if types.is_empty() { Type::Double } else { Type::Integer }),
        |_, a| match a.first().map(Val::int).transpose()? {
            None => Ok(Val::Float((random_bits() >> 11) as f64 / (1u64 << 53) as f64)),
            Some(bound @ 1..) => Ok(Val::Int((random_bits() % bound as u64) as i64)),
            Some(bound) => bail!(Argument, "the bound must be at least 1: got {bound}"),
        },
    )
    .volatile(),
    scalar(
        "k",
        "a:n,…",
        1,
        "Serial bytes: each integer in `n` bytes, or in one. There are at most 16.",
        |_, _| Some(Type::Binary),
        serial_bytes,
    ),
    scalar("sbs", "i:j", 2, "The integer in the bytes `i` to `j` of serial bytes.", INTEGER, |_, a| {
        let Val::Bytes(bytes) = &a[0] else { return Err(a[0].not("serial bytes")) };
        let (first, last) = (a[1].size()?, given(a, 2).unwrap_or(&a[1]).size()?);
        let Some(part) = bytes.get(first.wrapping_sub(1)..last).filter(|part| !part.is_empty()) else {
            bail!(Argument, "there are no bytes {first} to {last} among {}", bytes.len());
        };
        let number = part.iter().try_fold(0i64, |number, &byte| Some(number.checked_mul(256)? | i64::from(byte)));
        number.map(Val::Int).ok_or_else(|| error!(Overflow, "the bytes {first} to {last} do not fit 64 bits"))
    })
    .method(),
];

/// An end that is left out, or null, is open.
fn between(Setting { options, .. }: Setting, a: &[Val]) -> Result<Val> {
    let beyond = |end: usize, side: i8, is_excluded: bool| -> Result<bool> {
        let Some(end) = given(a, end) else { return Ok(false) };
        compare(&a[0], end).map(|order| order as i8 == side || is_excluded && order.is_eq())
    };
    let place = if beyond(1, -1, options.has('l'))? { -1 } else { beyond(2, 1, options.has('r'))?.into() };
    Ok(if options.has('b') { Val::Int(place) } else { Val::Bool(place == 0) })
}

/// A number, or the one that a string spells.
fn spelled(value: &Val) -> Result<Option<Val>> {
    if let Val::Text(_) = value { Ok(numeric(value).ok()) } else { numeric(value).map(Some) }
}

pub(super) fn truncated(number: &Val) -> Result<Val> {
    match number {
        Val::Float(float) => Val::Float(float.trunc()).whole(),
        Val::Decimal(decimal) => decimal.rounded(0, |digits, unit| digits / unit)?.digits.try_into().ok(),
        other => other.whole(),
    }
    .map(Val::Int)
    .ok_or_else(|| error!(Overflow, "{} does not fit 64 bits", number.shown()))
}

fn long(setting: Setting, a: &[Val]) -> Result<Val> {
    match a[0] {
        Val::Date(_) | Val::DateTime(_) => {
            Ok(Val::Int(setting.zone.instant(dates::micros_of(&a[0])?).div_euclid(1000)))
        }
        Val::Time(micros) => Ok(Val::Int(micros / 1000)),
        Val::Bool(truth) => Ok(Val::Int(truth.into())),
        _ => spelled(&a[0])?.map_or(Ok(Val::Null), |number| truncated(&number)),
    }
}

fn rounded(a: &[Val], on_double: fn(f64) -> f64, divide: fn(i128, i128) -> i128) -> Result<Val> {
    let places = int_or(a, 1, 0)?;
    if let Val::Decimal(decimal) = &a[0] {
        return decimal.rounded(places, divide).map(Val::from);
    }
    let (value, unit) = (a[0].float()?, 10f64.powi(places.unsigned_abs().min(308) as i32));
    let scaled = if places < 0 { value / unit } else { value * unit };
    // A double this large has no fraction to round.
    Ok(Val::Float(match places {
        _ if scaled.abs() >= 2f64.powi(52) => value,
        ..0 => on_double(scaled) * unit,
        _ => on_double(scaled) / unit,
    }))
}

/// The arguments, or the members of the only one.
fn members(arguments: &[Val]) -> impl Iterator<Item = Val> {
    if let [Val::Seq(seq)] = arguments { seq.members().to_vec() } else { arguments.to_vec() }.into_iter()
}

fn extreme(arguments: &[Val], is_greatest: bool) -> Result<Val> {
    members(arguments).filter(|value| !value.is_null()).try_fold(Val::Null, |best, value| {
        Ok(if best.is_null() || compare(&value, &best)? as i8 == if is_greatest { 1 } else { -1 } {
            value
        } else {
            best
        })
    })
}

impl Val {
    /// Adds a value to a sum, which is null until it has one.
    #[inline]
    pub fn add_to_sum(&mut self, value: &Val) -> Result<()> {
        match value {
            Val::Null => {}
            Val::Int(_) | Val::Float(_) => *self = Operator::Add.apply(self, value)?,
            _ => *self = Operator::Add.apply(self, &numeric(value)?)?,
        }
        Ok(())
    }
}

fn sum(arguments: &[Val]) -> Result<Val> {
    members(arguments).try_fold(Val::Null, |mut sum, value| sum.add_to_sum(&value).map(|()| sum))
}

fn serial_bytes(_: Setting, a: &[Val]) -> Result<Val> {
    let mut bytes = Vec::new();
    for part in a.chunks(2) {
        let (number, width) = (part[0].int()?, int_or(part, 1, 1)?);
        if !(1..=16 - bytes.len() as i64).contains(&width) {
            bail!(Argument, "serial bytes have 1 to 16 bytes in all");
        } else if number < 0 || width < 8 && number >> (8 * width) != 0 {
            bail!(Overflow, "{number} does not fit {width} unsigned bytes");
        }
        bytes.extend_from_slice(&i128::from(number).to_be_bytes()[16 - width as usize..]);
    }
    Ok(Val::Bytes(bytes.into()))
}
