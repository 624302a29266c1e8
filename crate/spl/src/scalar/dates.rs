//! Functions of dates and times. A datetime is what a clock shows, so the zone matters only where an instant is read.

use quern_engine::runtime::clock;
use quern_formats::text::{
    self, MICROS_PER_DAY, MICROS_PER_SECOND, checked_days, civil_from_days, days_in_month, is_leap_year, iso_weekday,
};
use quern_store::{Error, Result, Type, bail, error};

use super::{INTEGER, Options, Scalar, Setting, VARIOUS, given, patterns, scalar};
use crate::value::{Val, check_length, constant};

/// How `days@o` packs a date.
const PACKED_YEAR: i64 = 384;
const PACKED_MONTH: i64 = 32;

pub const ALL: &[Scalar] = &[
    scalar(
        "date",
        "v,p|y,m,d",
        1,
        "From a string and a pattern, a datetime, milliseconds since 1970, or parts. `@o` unpacks `days@o`.",
        |_, _| Some(Type::Date),
        |setting, a| {
            let days = match a {
                [Val::Int(_)] if setting.options.has('o') => Some(day_of(&a[0])?),
                [_, _, _] => from_parts(a)?.map(|micros| micros / MICROS_PER_DAY),
                _ => moment(setting, a)?.map(|micros| micros.div_euclid(MICROS_PER_DAY)),
            };
            Ok(days.map_or(Val::Null, Val::Date))
        },
    )
    .options("o")
    .zoned(),
    scalar(
        "time",
        "v,p|h,m,s",
        1,
        "The same for a time of day.",
        |_, _| Some(Type::Time),
        |setting, a| {
            let micros = match a {
                [Val::Text(text)] if let Some(micros) = text::parse_time(text.trim().as_bytes()) => Some(micros),
                [_, _, _] => clock_of(a)?,
                _ => moment(setting, a)?,
            };
            Ok(micros.map_or(Val::Null, |micros| Val::Time(micros.rem_euclid(MICROS_PER_DAY))))
        },
    )
    .zoned(),
    scalar(
        "datetime",
        "v,p|d,t|y,m,d,h,m,s",
        1,
        "The same for a datetime, which can also be made of a date and a time.",
        |_, _| Some(Type::Timestamp),
        |setting, a| {
            let micros = match a {
                [day, Val::Time(time)] => Some(day_of(day)? * MICROS_PER_DAY + time),
                [_, _, _, _, _, _] => {
                    from_parts(a)?.zip(clock_of(&a[3..])?).map(|(day, time)| day.saturating_add(time))
                }
                _ => moment(setting, a)?,
            };
            Ok(micros.map_or(Val::Null, Val::DateTime))
        },
    )
    .zoned(),
    scalar(
        "now",
        "",
        0,
        "The current datetime.",
        |_, _| Some(Type::Timestamp),
        |setting, _| {
            Ok(clock::now().map_or(Val::Null, |micros| Val::DateTime(setting.zone.local(micros - micros % 1000))))
        },
    )
    .volatile()
    .zoned(),
    scalar("year", "d", 1, "The year.", INTEGER, |_, a| Ok(Val::Int(civil(&a[0])?.0))),
    scalar("month", "d", 1, "1 to 12, or with `@y` as in 202108.", INTEGER, |setting, a| {
        civil(&a[0]).map(|(year, month, _)| Val::Int(if setting.options.has('y') { 100 * year + month } else { month }))
    })
    .options("y"),
    scalar("day", "d", 1, "1 to 31, or with `@w` the weekday from Sunday as 1.", INTEGER, |setting, a| {
        Ok(Val::Int(if setting.options.has('w') {
            i64::from(iso_weekday(day_of(&a[0])?) % 7 + 1)
        } else {
            civil(&a[0])?.2
        }))
    })
    .options("w"),
    scalar("hour", "d", 1, "The hour.", INTEGER, |_, a| clock_part(&a[0], 3600 * MICROS_PER_SECOND, 24)),
    scalar("minute", "d", 1, "The minute.", INTEGER, |_, a| clock_part(&a[0], 60 * MICROS_PER_SECOND, 60)),
    scalar("second", "d", 1, "The second.", INTEGER, |_, a| clock_part(&a[0], MICROS_PER_SECOND, 60)),
    scalar("millisecond", "d", 1, "The millisecond.", INTEGER, |_, a| clock_part(&a[0], 1000, 1000)),
    scalar(
        "elapse",
        "d,n",
        2,
        "`n` days later, or with `@y @q @m @s @ms` other units. The end of a month stays one unless `@e`.",
        |_, types| matches!(types[0], Type::Date | Type::Time | Type::Timestamp).then_some(types[0]),
        elapse,
    )
    .options("yqmse"),
    scalar(
        "interval",
        "a,b",
        2,
        "`b` minus `a` in calendar days, or with `@y @q @m @s @ms` other units. `@r` gives days as a double.",
        |options, _| Some(if options.has('r') { Type::Double } else { Type::Integer }),
        interval,
    )
    .options("yqmsr")
    .zoned(),
    scalar(
        "days",
        "d",
        1,
        "The days in the month, or with `@q` or `@y` the quarter or year. `@o` packs a date as a small integer.",
        INTEGER,
        |Setting { options, .. }, a| {
            let (year, month, day) = civil(&a[0])?;
            let length = |month: i64| i64::from(days_in_month(year as i32, month as u32));
            Ok(Val::Int(match () {
                _ if options.has('o') => (year - 1970) * PACKED_YEAR + (month - 1) * PACKED_MONTH + day,
                _ if options.has('y') => 365 + i64::from(is_leap_year(year as i32)),
                _ if options.has('q') => (1..=3).map(|place| length((month - 1) / 3 * 3 + place)).sum(),
                _ => length(month),
            }))
        },
    )
    .options("qyo"),
    scalar(
        "range",
        "s,e,k:n",
        3,
        "The start and end of part `k` of `n` from `s` to `e`, or with `n` alone all the bounds.",
        VARIOUS,
        range,
    ),
];

fn out_of_range() -> Error {
    error!(Overflow, "the date is out of range")
}

/// A string in a constant format as the date or time that it spells.
fn temporal(value: &Val) -> Result<Val> {
    match value {
        Val::Date(_) | Val::Time(_) | Val::DateTime(_) => Some(value.clone()),
        Val::Text(text) => constant::temporal(text.trim().as_bytes()).map(|moment| Val::from_any(&moment, false)),
        _ => None,
    }
    .ok_or_else(|| value.not("a date or a time"))
}

pub(super) fn micros_of(value: &Val) -> Result<i64> {
    match *value {
        Val::Date(days) => days.checked_mul(MICROS_PER_DAY).ok_or_else(out_of_range),
        Val::Time(micros) | Val::DateTime(micros) => Ok(micros),
        _ => micros_of(&temporal(value)?),
    }
}

pub(super) fn day_of(value: &Val) -> Result<i64> {
    match *value {
        Val::Date(days) => Ok(days),
        Val::Int(packed) => {
            let (year, rest) = (1970 + packed.div_euclid(PACKED_YEAR), packed.rem_euclid(PACKED_YEAR));
            let days = i32::try_from(year)
                .ok()
                .and_then(|year| checked_days(year, (rest / PACKED_MONTH + 1) as u32, (rest % PACKED_MONTH) as u32));
            days.ok_or_else(|| error!(Conversion, "{packed} is no date that days@o has packed"))
        }
        _ => Ok(micros_of(value)?.div_euclid(MICROS_PER_DAY)),
    }
}

fn civil(value: &Val) -> Result<(i64, i64, i64)> {
    day_of(value).map(civil_from_days).map(|(year, month, day)| (year.into(), month.into(), day.into()))
}

fn clock_part(value: &Val, unit: i64, count: i64) -> Result<Val> {
    Ok(Val::Int(micros_of(value)?.div_euclid(unit).rem_euclid(count)))
}

/// The first day of a month that is counted from the start of the year 0.
fn month_start(months: i64) -> Result<i64> {
    i32::try_from(months.div_euclid(12))
        .ok()
        .and_then(|year| checked_days(year, months.rem_euclid(12) as u32 + 1, 1))
        .ok_or_else(out_of_range)
}

fn three(parts: &[Val]) -> Result<Option<[i64; 3]>> {
    if parts[..3].iter().any(Val::is_null) {
        Ok(None)
    } else {
        Ok(Some([parts[0].int()?, parts[1].int()?, parts[2].int()?]))
    }
}

fn from_parts(parts: &[Val]) -> Result<Option<i64>> {
    let Some([year, month, day]) = three(parts)? else { return Ok(None) };
    let start = month_start(year.saturating_mul(12).saturating_add(month).saturating_sub(1))?;
    micros_of(&Val::Date(start.saturating_add(day).saturating_sub(1))).map(Some)
}

fn clock_of(parts: &[Val]) -> Result<Option<i64>> {
    let Some([hour, minute, second]) = three(parts)?.map(|parts| parts.map(i128::from)) else { return Ok(None) };
    (((hour * 60 + minute) * 60 + second) * i128::from(MICROS_PER_SECOND))
        .try_into()
        .map(Some)
        .map_err(|_| out_of_range())
}

/// `None` for text that spells none.
fn moment(setting: Setting, a: &[Val]) -> Result<Option<i64>> {
    match a {
        [Val::Text(text)] => Ok(text::parse_timestamp(text.trim().as_bytes())),
        [Val::Text(text), pattern] => patterns::parse_moment(text.trim(), pattern.str()?),
        [number] if number.is_number() => {
            Ok(Some(setting.zone.local(number.int()?.checked_mul(1000).ok_or_else(out_of_range)?)))
        }
        [moment] => micros_of(moment).map(Some),
        [_, Val::Null] => Ok(None),
        [other, _] => Err(other.not("a string to read by the pattern")),
        _ => bail!(Argument, "{} arguments make no date or time", a.len()),
    }
}

/// Keeps the type.
pub(super) fn shift(value: &Val, micros: i64) -> Result<Val> {
    let moved = micros_of(value)?
        .checked_add(micros)
        .filter(|_| micros.unsigned_abs() < i64::MAX as u64)
        .ok_or_else(out_of_range)?;
    Ok(match value {
        Val::Date(_) => Val::Date(moved.div_euclid(MICROS_PER_DAY)),
        Val::Time(_) => Val::Time(moved.rem_euclid(MICROS_PER_DAY)),
        _ => Val::DateTime(moved),
    })
}

enum Unit {
    Months(i64),
    Micros(i64),
    Days,
}

fn unit(options: Options) -> Unit {
    match () {
        _ if options.has('s') => Unit::Micros(if options.has('m') { 1000 } else { MICROS_PER_SECOND }),
        _ if options.has('y') => Unit::Months(12),
        _ if options.has('q') => Unit::Months(3),
        _ if options.has('m') => Unit::Months(1),
        _ => Unit::Days,
    }
}

fn elapse(Setting { options, .. }: Setting, a: &[Val]) -> Result<Val> {
    let (value, Some(count)) = (temporal(&a[0])?, given(a, 1).map(Val::int).transpose()?) else { return Ok(Val::Null) };
    let days = match unit(options) {
        Unit::Micros(micros) => return shift(&value, count.saturating_mul(micros)),
        Unit::Days => count,
        Unit::Months(months) => {
            let (year, month, day) = civil(&value)?;
            let later = (12 * year + month - 1).saturating_add(count.saturating_mul(months));
            let (start, end) = (month_start(later)?, month_start(later + 1)?);
            let is_last = !options.has('e') && day == i64::from(days_in_month(year as i32, month as u32));
            (if is_last { end } else { end.min(start + day) }) - 1 - day_of(&value)?
        }
    };
    shift(&value, days.saturating_mul(MICROS_PER_DAY))
}

fn interval(Setting { options, zone }: Setting, a: &[Val]) -> Result<Val> {
    if a[1].is_null() {
        return Ok(Val::Null);
    }
    let (from, to) = (temporal(&a[0])?, temporal(&a[1])?);
    let elapsed =
        || zone.instant(micros_of(&to)?).checked_sub(zone.instant(micros_of(&from)?)).ok_or_else(out_of_range);
    Ok(Val::Int(match unit(options) {
        Unit::Days if options.has('r') => return Ok(Val::Float(elapsed()? as f64 / MICROS_PER_DAY as f64)),
        _ if options.has('r') => bail!(Argument, "@r gives days, and takes no other unit"),
        Unit::Days => day_of(&to)? - day_of(&from)?,
        Unit::Micros(micros) => elapsed()? / micros,
        Unit::Months(months) => {
            let period = |value| civil(value).map(|(year, month, _)| (12 * year + month - 1).div_euclid(months));
            period(&to)? - period(&from)?
        }
    }))
}

fn range(_: Setting, a: &[Val]) -> Result<Val> {
    let (start, end, step, make): (i64, i64, i64, fn(i64) -> Val) = match (&a[0], &a[1]) {
        (Val::Date(start), Val::Date(end)) => (*start, *end, 1, Val::Date),
        (start, end) if start.is_number() => (start.int()?, end.int()?, 1, Val::Int),
        (Val::Time(start), Val::Time(end)) => (*start, *end, MICROS_PER_SECOND, Val::Time),
        (start, end) => (micros_of(start)?, micros_of(end)?, MICROS_PER_SECOND, Val::DateTime),
    };
    let parts = given(a, 3).unwrap_or(&a[2]).int()?;
    let (first, last) = if given(a, 3).is_some() { (a[2].int()?.saturating_sub(1), a[2].int()?) } else { (0, parts) };
    if first < 0 || last > parts || parts < 1 {
        bail!(Argument, "there is no part {last} of {parts}; they are counted from 1");
    }
    check_length(16 * (last - first) as u64)?;
    let units = (i128::from(end) - i128::from(start)) / i128::from(step);
    let (each, longer) = (units / i128::from(parts), units % i128::from(parts));
    let bound = |part: i64| {
        let before = i128::from(part) * each + longer.signum() * longer.abs().min(part.into());
        make(if part == parts { end } else { (i128::from(start) + before * i128::from(step)) as i64 })
    };
    Ok(Val::list((first..=last).map(bound).collect()))
}
