//! Arithmetic operators and functions of numbers.

use std::f64::consts::PI;
use std::mem::take;

use quern_store::Type::{Boolean, Date, Double, Integer, Interval, Time, Timestamp};
use quern_store::{Result, Type, Value, bail};

use super::{Definition, Form, Function, fallible, form, plain, ruled};
use crate::expr::Expr;
use crate::expr::coerce::{decimal, is_exact, is_number, scale};
use crate::expr::kernels::{Args, Kernel, Native, arithmetic, rounding, time};

/// The form of a function from a double to a double.
macro_rules! real {
    ($function:expr) => {
        form(&[Double], Double, |args| args.map::<f64, f64>($function))
    };
}

/// The form of a function of two values of one type.
macro_rules! pair {
    ($ty:ident as $native:ty, $function:expr) => {
        form(&[$ty, $ty], $ty, |args| args.zip::<$native>($function))
    };
}

const fn swapped(takes: &'static [Type], gives: Type, kernel: Kernel) -> Form {
    Form { swapped: true, ..fallible(takes, gives, kernel) }
}

const EXACT_PAIR: &str = "(integer or decimal, integer or decimal) → the same, exactly";
const EXACT: &str = "(integer or decimal) → the same";
const ROUNDED: &str = "(integer or decimal[, constant places]) → the same";
const ROUNDED_DOUBLE: &[Form] =
    &[form(&[Double], Double, rounding::double), form(&[Double, Integer], Double, rounding::double)];

pub const DEFINITIONS: &[Definition] = &[
    ruled("+", "Adds. An integer added to a date is days.", EXACT_PAIR, exact).with_forms(&[
        real!(|value| value),
        pair!(Double as f64, |a, b| a + b),
        fallible(&[Date, Integer], Date, arithmetic::add),
        fallible(&[Integer, Date], Date, arithmetic::add),
        fallible(&[Timestamp, Interval], Timestamp, time::shift),
        swapped(&[Interval, Timestamp], Timestamp, time::shift),
        fallible(&[Timestamp, Time], Timestamp, arithmetic::add),
        fallible(&[Time, Interval], Time, time::shift),
        fallible(&[Interval, Interval], Interval, time::shift),
    ]),
    ruled("-", "Subtracts or negates. Two dates differ by days.", EXACT_PAIR, exact).with_forms(&[
        real!(|value| -value),
        pair!(Double as f64, |a, b| a - b),
        form(&[Date, Date], Integer, arithmetic::subtract),
        fallible(&[Date, Integer], Date, arithmetic::subtract),
        fallible(&[Timestamp, Interval], Timestamp, time::shift),
        fallible(&[Timestamp, Timestamp], Interval, time::elapsed),
        fallible(&[Time, Interval], Time, time::shift),
        fallible(&[Interval, Interval], Interval, time::shift),
        fallible(&[Interval], Interval, time::stretch),
    ]),
    ruled("*", "Multiplies.", EXACT_PAIR, exact).with_forms(&[
        pair!(Double as f64, |a, b| a * b),
        fallible(&[Interval, Integer], Interval, time::stretch),
        swapped(&[Integer, Interval], Interval, time::stretch),
    ]),
    plain("/", "Divides as doubles, so by zero it gives an infinity or NaN.", &[pair!(Double as f64, |a, b| a / b)]),
    ruled("//", "Divides integers, rounding towards zero.", "(integer, integer) → integer", exact)
        .with_forms(&[pair!(Double as f64, |a, b| a / b)]),
    ruled("% mod", "The remainder, with the sign of the dividend.", EXACT_PAIR, exact)
        .with_forms(&[pair!(Double as f64, |a, b| a % b)]),
    plain("pow power ^ **", "Raises to a power.", &[pair!(Double as f64, f64::powf)]),
    plain("&", "Bitwise and.", &[pair!(Integer as i64, |a, b| a & b)]),
    plain("|", "Bitwise or.", &[pair!(Integer as i64, |a, b| a | b)]),
    plain("xor", "Bitwise exclusive or.", &[pair!(Integer as i64, |a, b| a ^ b)]),
    plain("~", "Bitwise not.", &[form(&[Integer], Integer, |args| args.map(|value: i64| !value))]),
    plain("<<", "Shifts left.", &[fallible(&[Integer, Integer], Integer, arithmetic::shift_left)]),
    plain(">>", "Shifts right.", &[pair!(Integer as i64, |a, b| if (0..64).contains(&b) { a >> b } else { 0 })]),
    ruled("abs", "The absolute value.", EXACT, exact).with_forms(&[real!(f64::abs)]),
    ruled("sign", "-1, 0 or 1.", "(integer or decimal) → integer", exact).with_forms(&[form(
        &[Double],
        Integer,
        |args| args.map(|value: f64| i64::from(value > 0.0) - i64::from(value < 0.0)),
    )]),
    ruled("round", "Rounds, halves away from zero. Places may be negative.", ROUNDED, round).with_forms(ROUNDED_DOUBLE),
    ruled("trunc", "Rounds towards zero.", ROUNDED, round).with_forms(ROUNDED_DOUBLE),
    ruled("floor", "Rounds down.", "(decimal) → decimal", round).with_forms(ROUNDED_DOUBLE.split_at(1).0),
    ruled("ceil ceiling", "Rounds up.", "(decimal) → decimal", round).with_forms(ROUNDED_DOUBLE.split_at(1).0),
    plain("sqrt", "The square root.", &[real!(f64::sqrt)]),
    plain("cbrt", "The cube root.", &[real!(f64::cbrt)]),
    plain("exp", "e to a power.", &[real!(f64::exp)]),
    plain("ln", "The natural logarithm.", &[real!(f64::ln)]),
    plain("log2", "The logarithm to base 2.", &[real!(f64::log2)]),
    plain("log10", "The logarithm to base 10.", &[real!(f64::log10)]),
    plain(
        "log",
        "The logarithm to base 10, or to the base given first.",
        &[real!(f64::log10), pair!(Double as f64, |base, value| value.log10() / base.log10())],
    ),
    plain("pi", "π.", &[form(&[], Double, |args| args.numbers(vec![PI]))]),
    plain("sin", "The sine of an angle in radians.", &[real!(f64::sin)]),
    plain("cos", "The cosine.", &[real!(f64::cos)]),
    plain("tan", "The tangent.", &[real!(f64::tan)]),
    plain("asin", "The inverse sine.", &[real!(f64::asin)]),
    plain("acos", "The inverse cosine.", &[real!(f64::acos)]),
    plain("atan", "The inverse tangent.", &[real!(f64::atan)]),
    plain("atan2", "The angle of the point whose y and x are given.", &[pair!(Double as f64, f64::atan2)]),
    plain("degrees", "Radians as degrees.", &[real!(|radians| radians * (180.0 / PI))]),
    plain("radians", "Degrees as radians.", &[real!(|degrees| degrees * (PI / 180.0))]),
    plain("isnan", "Whether the value is NaN.", &[form(&[Double], Boolean, |args| Ok(classify(args, f64::is_nan)))]),
    plain("isinf", "Whether it is infinite.", &[form(&[Double], Boolean, |args| Ok(classify(args, f64::is_infinite)))]),
    plain("isfinite", "Whether it is neither.", &[form(&[Double], Boolean, |args| Ok(classify(args, f64::is_finite)))]),
];

#[inline]
fn classify(args: &Args, test: impl Fn(f64) -> bool) -> arrow_array::ArrayRef {
    args.booleans(f64::values(&args.values[0].array).iter().map(|&value| test(value)).collect())
}

/// If all the arguments can be exact numbers, makes them so. A text literal is read as the number that it spells.
fn make_exact(arguments: &mut [Expr]) -> bool {
    let spelled = |argument: &Expr| Expr::number(argument.as_text()?.trim());
    let possible = |argument: &Expr| is_number(argument.ty) || argument.ty == Type::Null || spelled(argument).is_some();
    if !arguments.iter().all(possible) {
        return false;
    }
    for argument in arguments.iter_mut() {
        if let Some(number) = spelled(argument).or_else(|| (argument.ty == Type::Null).then(|| Expr::null(Integer))) {
            *argument = number;
        }
    }
    arguments.iter().all(|argument| is_exact(argument.ty))
}

/// A decimal result has room for every value, up to 38 digits. Only past that can it overflow.
fn exact(name: &'static str, arguments: &mut Vec<Expr>) -> Result<Option<Expr>> {
    if !make_exact(arguments) {
        return Ok(None);
    }
    let integers = arguments.iter().all(|argument| argument.ty == Integer);
    let (kernel, ty, fails): (Kernel, _, _) = match (name, &arguments[..]) {
        ("+", [_]) => return Ok(arguments.pop()),
        ("-", [only]) => (arithmetic::negate, only.ty, integers),
        ("abs", [only]) => (arithmetic::abs, only.ty, integers),
        ("sign", [_]) => (arithmetic::sign, Integer, false),
        ("+" | "-" | "*" | "%" | "//", [a, b]) if integers || name != "//" => {
            let (larger, finer) = (a.whole_digits().max(b.whole_digits()), scale(a.ty).max(scale(b.ty)));
            let (kernel, whole, places): (Kernel, _, _) = match name {
                "+" => (arithmetic::add, larger + 1, finer),
                "-" => (arithmetic::subtract, larger + 1, finer),
                "*" => (arithmetic::multiply, a.whole_digits() + b.whole_digits(), scale(a.ty) + scale(b.ty)),
                _ => (arithmetic::divide, larger, finer),
            };
            if places > Type::MAX_PRECISION {
                bail!(Overflow, "the product would have {places} decimal places, over 38; cast a factor to double");
            }
            let too_long = whole + places > Type::MAX_PRECISION;
            let fails = match name {
                "%" | "//" => too_long || b.as_exact().is_none_or(|divisor| matches!(divisor, -1 | 0)),
                _ => too_long || integers,
            };
            (kernel, if integers { Integer } else { decimal(whole, places) }, fails)
        }
        _ => return Ok(None),
    };
    Ok(Some(Function::new(name, kernel).failing_if(fails).on(take(arguments), ty)))
}

fn round(name: &'static str, arguments: &mut Vec<Expr>) -> Result<Option<Expr>> {
    let takes_places = matches!(name, "round" | "trunc");
    if !make_exact(arguments) {
        return Ok(None);
    }
    let (value, places) = match &arguments[..] {
        [value] if takes_places || value.ty != Integer => (value, 0),
        [value, places] if takes_places && places.ty == Integer => match places.as_literal() {
            Some(Value::Int(places)) => (value, *places),
            Some(_) => return Ok(Some(Expr::null(value.ty))),
            None => bail!(Unsupported, "{name} of {} takes a constant number of places; cast it to double", value.ty),
        },
        _ => return Ok(None),
    };
    if places >= i64::from(scale(value.ty)) {
        return Ok(Some(arguments.swap_remove(0)));
    }
    let ty = match value.ty {
        Type::Decimal { precision, scale } => decimal(precision - scale + 1, places.max(0) as u8),
        other => other,
    };
    let fails = name == "round" && (ty == Integer || value.whole_digits() == Type::MAX_PRECISION);
    Ok(Some(Function::new(name, rounding::exact).failing_if(fails).on(take(arguments), ty)))
}
