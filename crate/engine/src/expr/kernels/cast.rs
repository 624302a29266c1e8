//! Conversions between types.

use arrow_array::ArrayRef;
use quern_formats::any::Any;
use quern_formats::text::{self, MICROS_PER_DAY, Number, Spelling};
use quern_store::{Code, Result, Type};

use super::arithmetic::{Bounded, fits};
use super::datum::Exact;
use super::rounding::{drop_digits, round_half_away};
use super::{Args, Fault, Kernel, Outcome};
use crate::expr::coerce::{is_exact, is_number, power_of_ten, range, scale};
use crate::expr::interval::Interval;

pub const OUT_OF_RANGE: Fault = Fault(Code::Conversion, "the value is out of range; TRY_CAST gives null instead");
const UNREADABLE: Fault = Fault(Code::Conversion, "the value does not read as that type; TRY_CAST gives null instead");
const MALFORMED: Fault = Fault(Code::Corrupt, "the value is malformed");

/// `None` if there is no such cast. The types differ, and neither is `Null`.
pub fn kernel(from: Type, to: Type) -> Option<Kernel> {
    Some(match (from, to) {
        (_, Type::Null) | (Type::Interval, Type::Any) | (Type::Any, Type::Interval) => return None,
        (_, Type::Text) => print,
        (_, Type::Any) => tag,
        (Type::Any, _) => untag,
        (Type::Text, _) => |args| {
            let texts = args.values[0].slices();
            parse(args, &mut |row, read| read(texts.at(row)))
        },
        (Type::Boolean, _) if is_number(to) => from_boolean,
        (Type::Double, Type::Boolean) => |args| {
            let values = args.values[0].numbers::<f64>();
            args.each_boolean(&mut |row| Ok(values.at(row) != 0.0))
        },
        (_, Type::Boolean) if is_exact(from) => |args| {
            let values = args.values[0].exact();
            args.each_boolean(&mut |row| Ok(values.at(row) != 0))
        },
        (Type::Double, _) if is_exact(to) => from_double,
        (_, Type::Double) if is_exact(from) => to_double,
        _ if is_exact(from) && is_exact(to) => match scale(to).checked_sub(scale(from)) {
            Some(_) => |args| multiply(args, power_of_ten(scale(args.result_type()) - scale(args.ty(0)))),
            None => |args| drop_digits(args, (scale(args.ty(0)) - scale(args.result_type())).into()),
        },
        (Type::Date, Type::Timestamp) => |args| multiply(args, MICROS_PER_DAY.into()),
        (Type::Timestamp, Type::Date) => |args| args.map(|micros: i64| micros.div_euclid(MICROS_PER_DAY)),
        (Type::Timestamp, Type::Time) => |args| args.map(|micros: i64| micros.rem_euclid(MICROS_PER_DAY)),
        _ => return None,
    })
}

pub fn can_fail(from: Type, to: Type) -> bool {
    match (from, to) {
        (_, Type::Text | Type::Any) | (Type::Timestamp, _) => false,
        (Type::Text | Type::Any | Type::Date, _) => true,
        (_, Type::Boolean | Type::Double) => false,
        (Type::Boolean, _) => !range(to).contains(&power_of_ten(scale(to))),
        (Type::Double, _) => true,
        _ => {
            let largest = -range(from).start();
            let converted = match scale(to).checked_sub(scale(from)) {
                Some(more) => largest.checked_mul(power_of_ten(more)),
                None => Some(largest / power_of_ten(scale(from) - scale(to)) + 1),
            };
            !converted.is_some_and(|largest| range(to).contains(&largest))
        }
    }
}

fn multiply(args: &Args, factor: i128) -> Result<ArrayRef> {
    match Bounded::of(&args.values[0], factor) {
        Some(scaled) if fits(Some(scaled.bound), args.result_type()) => args.integers(scaled.values),
        _ => {
            let values = args.values[0].exact();
            args.each_exact(&mut |row| values.at(row).checked_mul(factor).ok_or(OUT_OF_RANGE))
        }
    }
}

fn from_boolean(args: &Args) -> Result<ArrayRef> {
    let (bits, to) = (args.values[0].bits(args.rows), args.result_type());
    match to {
        Type::Double => args.numbers(bits.iter().map(f64::from).collect::<Vec<_>>()),
        Type::Integer => args.numbers(bits.iter().map(i64::from).collect::<Vec<_>>()),
        _ => args.each_exact(&mut |row| Ok(i128::from(bits.value(row)) * power_of_ten(scale(to)))),
    }
}

/// As in DuckDB, halves go to the even integer, but away from zero for a decimal.
fn double_to_exact(value: f64, to: Type) -> Outcome<i128> {
    let rounded = match to {
        Type::Integer => value.round_ties_even(),
        _ => round_half_away(value * power_of_ten(scale(to)) as f64),
    };
    if rounded.is_finite() { Ok(rounded as i128) } else { Err(OUT_OF_RANGE) }
}

fn from_double(args: &Args) -> Result<ArrayRef> {
    let (values, to) = (args.values[0].numbers::<f64>(), args.result_type());
    if to == Type::Integer && values.source.iter().fold(true, |fit, value| fit & (value.abs() < 9e18)) {
        return args.map(|value: f64| value.round_ties_even() as i64);
    }
    args.each_exact(&mut |row| double_to_exact(values.at(row), to))
}

fn to_double(args: &Args) -> Result<ArrayRef> {
    const EXACT: u64 = 1 << 53;
    let (values, divisor) = (args.values[0].exact(), power_of_ten(scale(args.ty(0))));
    let unit = divisor as f64;
    if divisor == 1 && matches!(values.source, Exact::Narrow(_)) {
        return args.map(|value: i64| value as f64);
    }
    if let Some(small) = Bounded::of(&args.values[0], 1).filter(|operand| operand.bound <= EXACT) {
        return args.numbers(small.values.iter().map(|&value| value as f64 / unit).collect::<Vec<_>>());
    }
    // Converting the two sides of the point apart keeps a long decimal's whole part exact.
    args.each(|row| match values.at(row) {
        small if small.unsigned_abs() <= EXACT.into() => Ok(small as f64 / unit),
        large => Ok((large / divisor) as f64 + (large % divisor) as f64 / unit),
    })
}

fn print(args: &Args) -> Result<ArrayRef> {
    let (operand, from) = (&args.values[0], args.ty(0));
    args.each_text(&mut |row, out| match from {
        Type::Interval => {
            Interval::unpack(operand.numbers().at(row)).write(out);
            Ok(())
        }
        _ => text::write_cell(out, &operand.array, row, from, Spelling::Sql).map_err(|_| MALFORMED),
    })
}

/// Hands a row's text to a reader.
type Source<'a> = dyn FnMut(usize, &mut dyn FnMut(&[u8]) -> Outcome) -> Outcome + 'a;

fn parse(args: &Args, source: &mut Source) -> Result<ArrayRef> {
    fn read<T>(source: &mut Source, row: usize, reader: impl Fn(&[u8]) -> Option<T>) -> Outcome<T> {
        let mut value = None;
        source(row, &mut |text| {
            value = reader(text);
            Ok(())
        })?;
        value.ok_or(UNREADABLE)
    }
    match args.result_type() {
        Type::Boolean => args.each_boolean(&mut |row| read(source, row, text::parse_boolean)),
        Type::Double => args.each(|row| read(source, row, |text| text::parse_double(text.trim_ascii()))),
        Type::Binary => {
            args.each_text(&mut |row, out| source(row, &mut |text| text::parse_binary(out, text).ok_or(UNREADABLE)))
        }
        Type::Interval => {
            args.each(|row| read(source, row, |text| Some(Interval::parse(str::from_utf8(text).ok()?)?.pack())))
        }
        to => args.each_exact(&mut |row| read(source, row, |text| parse_exact(text.trim_ascii(), to))),
    }
}

fn parse_exact(text: &[u8], to: Type) -> Option<i128> {
    // The date or the time of a timestamp is the one written, whatever its offset.
    let halves = || {
        text::parse_timestamp(text)?;
        let cut = text.iter().position(|byte| b" T".contains(byte))?;
        Some((&text[..cut], text[cut + 1..].split(|byte| b"+-Z ".contains(byte)).next()?))
    };
    match to {
        Type::Date => text::parse_date(text).or_else(|| text::parse_date(halves()?.0)).map(i128::from),
        Type::Time => text::parse_time(text).or_else(|| text::parse_time(halves()?.1)).map(i128::from),
        Type::Timestamp => text::parse_timestamp(text).map(i128::from),
        Type::Integer if let Some(value) = text::parse_integer(text) => Some(value.into()),
        _ => Some(Number::parse(text)?.scaled(scale(to))?.0),
    }
}

fn tag(args: &Args) -> Result<ArrayRef> {
    args.each_text(&mut |row, out| {
        Any::at(&args.values[0].array, row, args.ty(0)).map(|value| value.encode(out)).map_err(|_| MALFORMED)
    })
}

/// A tagged value converts as its text does.
fn untag(args: &Args) -> Result<ArrayRef> {
    let (values, numeric) = (args.values[0].slices(), is_number(args.result_type()));
    let mut printed = Vec::new();
    parse(args, &mut |row, read| {
        printed.clear();
        match Any::decode(values.at(row)).map_err(|_| MALFORMED)? {
            Any::Boolean(value) if numeric => text::write_integer(&mut printed, value.into()),
            value => value.write_text(&mut printed),
        }
        read(&printed)
    })
}
