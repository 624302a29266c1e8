//! Arithmetic on timestamps and intervals, and making them from numbers.

use arrow_array::ArrayRef;
use quern_formats::text::{MICROS_PER_DAY, MICROS_PER_SECOND, checked_days};
use quern_store::{Code, Result, Type};

use super::arithmetic::Bounded;
use super::calendar::{Part, month_number, month_start};
use super::{Args, Fault, OVERFLOW, Outcome};
use crate::expr::interval::Interval;

const NO_SUCH_DATE: Fault = Fault(Code::Conversion, "there is no such date");
const NO_SUCH_TIME: Fault = Fault(Code::Conversion, "there is no such time");

/// Adds or subtracts the interval on the right to or from a timestamp, a time or an interval.
pub fn shift(args: &Args) -> Result<ArrayRef> {
    let (intervals, subtract) = (args.values[1].numbers(), args.name() == "-");
    let interval = |row| match Interval::unpack(intervals.at(row)) {
        interval if subtract => interval.negated().ok_or(OVERFLOW),
        interval => Ok(interval),
    };
    if args.ty(0) == Type::Interval {
        let bases = args.values[0].numbers();
        return args.each(|row| Ok(Interval::unpack(bases.at(row)).plus(interval(row)?).ok_or(OVERFLOW)?.pack()));
    }
    let moments = args.values[0].numbers::<i64>();
    if args.ty(0) == Type::Time {
        return args
            .each(|row| Ok((moments.at(row) + interval(row)?.micros % MICROS_PER_DAY).rem_euclid(MICROS_PER_DAY)));
    }
    if let (true, Ok(fixed @ Interval { months: 0, .. })) = (args.values[1].constant, interval(0))
        && Bounded::of(&args.values[0], 1)
            .is_some_and(|moments| i128::from(moments.bound) + fixed.span().abs() < 1 << 63)
    {
        let micros = fixed.span() as i64;
        return args.map(|moment: i64| moment + micros);
    }
    args.each(|row| interval(row)?.shift(moments.at(row)).ok_or(OVERFLOW))
}

/// The days and microseconds from the second timestamp to the first.
pub fn elapsed(args: &Args) -> Result<ArrayRef> {
    let (to, from) = (args.values[0].numbers::<i64>(), args.values[1].numbers());
    args.each(|row| {
        let micros = to.at(row).checked_sub(from.at(row)).ok_or(OVERFLOW)?;
        Ok(Interval { months: 0, days: (micros / MICROS_PER_DAY) as i32, micros: micros % MICROS_PER_DAY }.pack())
    })
}

/// An interval times the second operand, or negated if there is none.
pub fn stretch(args: &Args) -> Result<ArrayRef> {
    let (intervals, factors) = (args.values[0].numbers(), args.values.get(1).map(|factors| factors.numbers()));
    args.each(|row| {
        let factor = factors.map_or(-1, |factors| factors.at(row));
        Ok(Interval::unpack(intervals.at(row)).times(factor).ok_or(OVERFLOW)?.pack())
    })
}

/// `to_days` and its kin. Only seconds and milliseconds may have a fraction.
pub fn units(args: &Args) -> Result<ArrayRef> {
    let unit = Part::parse(&args.name()["to_".len()..]).and_then(Part::length).expect("only units use this kernel");
    if args.ty(0) == Type::Double {
        let counts = args.values[0].numbers::<f64>();
        return args.each(|row| Ok(Interval { micros: whole(counts.at(row) * unit.micros as f64)?, ..unit }.pack()));
    }
    let counts = args.values[0].numbers();
    args.each(|row| Ok(unit.times(counts.at(row)).ok_or(OVERFLOW)?.pack()))
}

fn whole(micros: f64) -> Outcome<i64> {
    if micros.abs() < i64::MAX as f64 { Ok(micros.round_ties_even() as i64) } else { Err(OVERFLOW) }
}

/// A timestamp from the seconds, milliseconds or microseconds since 1970.
pub fn from_epoch(args: &Args) -> Result<ArrayRef> {
    if args.ty(0) == Type::Double {
        let seconds = args.values[0].numbers::<f64>();
        return args.each(|row| whole(seconds.at(row) * 1e6));
    }
    let (counts, unit) = (args.values[0].numbers::<i64>(), if args.name() == "epoch_ms" { 1000 } else { 1 });
    args.each(|row| counts.at(row).checked_mul(unit).ok_or(OVERFLOW))
}

/// `make_date`, `make_time` and `make_timestamp`, whose operands are those of the first two in a row.
pub fn make(args: &Args) -> Result<ArrayRef> {
    let (ty, last) = (args.result_type(), args.values.len() - 1);
    let integers: Vec<_> =
        args.values[..last + usize::from(ty == Type::Date)].iter().map(|field| field.numbers::<i64>()).collect();
    let seconds = (ty != Type::Date).then(|| args.values[last].numbers::<f64>());
    let date = |row| {
        let [year, month, day] = [0, 1, 2].map(|field| integers[field].at(row));
        let (month, day) = (month.try_into().ok().filter(|month| (1..=12).contains(month))?, day.try_into().ok()?);
        checked_days(year.try_into().ok()?, month, day).map(i128::from)
    };
    let time = |row| {
        let (hour, minute, second) = (integers[last - 2].at(row), integers[last - 1].at(row), seconds?.at(row));
        let exists = (0..=24).contains(&hour) && (0..60).contains(&minute) && (0.0..=60.0).contains(&second);
        let micros = exists.then(|| (hour * 60 + minute) * 60 * MICROS_PER_SECOND + (second * 1e6).round() as i64)?;
        (micros <= MICROS_PER_DAY).then_some(i128::from(micros))
    };
    args.each_exact(&mut |row| match ty {
        Type::Date => date(row).ok_or(NO_SUCH_DATE),
        Type::Time => time(row).ok_or(NO_SUCH_TIME),
        _ => Ok(date(row).ok_or(NO_SUCH_DATE)? * i128::from(MICROS_PER_DAY) + time(row).ok_or(NO_SUCH_TIME)?),
    })
}

/// Rounds a timestamp down to a multiple of an interval. Months count from January 2000, the rest from its first Monday.
pub fn bucket(args: &Args) -> Result<ArrayRef> {
    const FIRST_MONTH: i64 = 2000 * 12;
    const FIRST_MONDAY: i64 = 10_959 * MICROS_PER_DAY;
    let (widths, moments) = (args.values[0].numbers(), args.values[1].numbers::<i64>());
    args.each(|row| {
        let (width, moment) = (Interval::unpack(widths.at(row)), moments.at(row));
        let start = match (width, i64::try_from(width.span())) {
            (Interval { months: 0, .. }, Ok(micros @ 1..)) => {
                moment.checked_sub(FIRST_MONDAY).and_then(|since| moment.checked_sub(since.rem_euclid(micros)))
            }
            (Interval { months: months @ 1.., days: 0, micros: 0 }, _) => {
                let month = month_number(moment.div_euclid(MICROS_PER_DAY));
                month_start(month - (month - FIRST_MONTH).rem_euclid(months.into())).checked_mul(MICROS_PER_DAY)
            }
            _ => return Err(Fault(Code::Argument, "the width must be positive, and either all months or none")),
        };
        start.ok_or(OVERFLOW)
    })
}
