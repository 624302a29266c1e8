//! The parts of dates and times: reading them, truncating to them and counting them.

use arrow_array::ArrayRef;
use quern_formats::text::{
    MICROS_PER_DAY, MICROS_PER_SECOND, civil_from_days, days_from_civil, days_in_month, iso_weekday,
};
use quern_store::{Result, Type};

use super::args::zip;
use super::arithmetic::Bounded;
use super::{Args, Native};
use crate::expr::interval::{DAYS_PER_MONTH, Interval};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd)]
pub enum Part {
    Millennium,
    Century,
    Decade,
    Year,
    Quarter,
    Month,
    Week,
    IsoYear,
    YearWeek,
    DayOfYear,
    DayOfWeek,
    IsoDayOfWeek,
    Day,
    Hour,
    Minute,
    Second,
    Millisecond,
    Microsecond,
}

/// Each part's spellings. The first is also the function that reads it.
const PARTS: [(Part, &str); 18] = [
    (Part::Millennium, "millennium millennia millenniums millenium mil mils"),
    (Part::Century, "century centuries cent c"),
    (Part::Decade, "decade decades dec decs"),
    (Part::Year, "year years yr yrs y"),
    (Part::Quarter, "quarter quarters"),
    (Part::Month, "month months mon mons"),
    (Part::Week, "week weeks w weekofyear"),
    (Part::IsoYear, "isoyear"),
    (Part::YearWeek, "yearweek"),
    (Part::DayOfYear, "dayofyear doy"),
    (Part::DayOfWeek, "dayofweek dow weekday"),
    (Part::IsoDayOfWeek, "isodow"),
    (Part::Day, "day days d dayofmonth"),
    (Part::Hour, "hour hours hr hrs h"),
    (Part::Minute, "minute minutes min mins m"),
    (Part::Second, "second seconds sec secs s"),
    (Part::Millisecond, "millisecond milliseconds ms msec msecs"),
    (Part::Microsecond, "microsecond microseconds us usec usecs"),
];

fn year(days: i64) -> i64 {
    civil_from_days(days).0.into()
}

/// Months since January of the year 0.
pub fn month_number(days: i64) -> i64 {
    let (year, month, _) = civil_from_days(days);
    i64::from(year) * 12 + i64::from(month) - 1
}

pub fn month_start(number: i64) -> i64 {
    days_from_civil(number.div_euclid(12) as i32, number.rem_euclid(12) as u32 + 1, 1)
}

fn day_of_year(days: i64) -> i64 {
    days - days_from_civil(civil_from_days(days).0, 1, 1) + 1
}

fn monday(days: i64) -> i64 {
    days + 1 - i64::from(iso_weekday(days))
}

/// An ISO week belongs to the year of its Thursday.
fn iso_week(days: i64) -> (i64, i64) {
    let thursday = monday(days) + 3;
    (year(thursday), (day_of_year(thursday) + 6) / 7)
}

/// Centuries and millennia count from 1 in both directions.
fn era(year: i64, length: i64) -> i64 {
    if year > 0 { (year - 1) / length + 1 } else { year / length - 1 }
}

#[inline]
fn update(values: &mut [i64], function: impl Fn(i64) -> i64) {
    values.iter_mut().for_each(|value| *value = function(*value));
}

impl Part {
    pub fn parse(name: &str) -> Option<Part> {
        let spelled = |spellings: &str| spellings.split(' ').any(|spelling| spelling.eq_ignore_ascii_case(name));
        PARTS.iter().find(|(_, spellings)| spelled(spellings)).map(|(part, _)| *part)
    }

    pub fn names() -> impl Iterator<Item = &'static str> {
        PARTS.iter().map(|(part, _)| part.name())
    }

    pub fn name(self) -> &'static str {
        PARTS[self as usize].1.split(' ').next().unwrap_or_default()
    }

    /// The part as a unit of time, if it is one.
    pub fn length(self) -> Option<Interval> {
        let (months, days, micros) = match self {
            Part::Millennium => (12_000, 0, 0),
            Part::Century => (1200, 0, 0),
            Part::Decade => (120, 0, 0),
            Part::Year => (12, 0, 0),
            Part::Quarter => (3, 0, 0),
            Part::Month => (1, 0, 0),
            Part::Week => (0, 7, 0),
            Part::Day => (0, 1, 0),
            Part::Hour => (0, 0, 3600 * MICROS_PER_SECOND),
            Part::Minute => (0, 0, 60 * MICROS_PER_SECOND),
            Part::Second => (0, 0, MICROS_PER_SECOND),
            Part::Millisecond => (0, 0, 1000),
            Part::Microsecond => (0, 0, 1),
            _ => return None,
        };
        Some(Interval { months, days, micros })
    }

    pub fn is_of_clock(self) -> bool {
        self >= Part::Hour
    }

    /// Replaces each day number, or for a part of the clock each time of day, by this part of it.
    pub fn read(self, values: &mut [i64]) {
        const MINUTE: i64 = 60 * MICROS_PER_SECOND;
        match self {
            Part::Millennium => update(values, |days| era(year(days), 1000)),
            Part::Century => update(values, |days| era(year(days), 100)),
            Part::Decade => update(values, |days| year(days) / 10),
            Part::Year => update(values, year),
            Part::Quarter => update(values, |days| civil_from_days(days).1.div_ceil(3).into()),
            Part::Month => update(values, |days| civil_from_days(days).1.into()),
            Part::Week => update(values, |days| iso_week(days).1),
            Part::IsoYear => update(values, |days| iso_week(days).0),
            Part::YearWeek => update(values, |days| {
                let (year, week) = iso_week(days);
                year * 100 + if year > 0 { week } else { -week }
            }),
            Part::DayOfYear => update(values, day_of_year),
            Part::DayOfWeek => update(values, |days| (iso_weekday(days) % 7).into()),
            Part::IsoDayOfWeek => update(values, |days| iso_weekday(days).into()),
            Part::Day => update(values, |days| civil_from_days(days).2.into()),
            Part::Hour => update(values, |micros| micros / (60 * MINUTE)),
            Part::Minute => update(values, |micros| micros / MINUTE % 60),
            Part::Second => update(values, |micros| micros / MICROS_PER_SECOND % 60),
            Part::Millisecond => update(values, |micros| micros % MINUTE / 1000),
            Part::Microsecond => update(values, |micros| micros % MINUTE),
        }
    }

    /// Replaces each day number by the first day of its unit.
    fn truncate(self, values: &mut [i64]) {
        match (self, self.length().map_or(0, |length| i64::from(length.months))) {
            (Part::Week, _) => update(values, monday),
            (Part::Month, _) => update(values, |days| days + 1 - i64::from(civil_from_days(days).2)),
            (Part::Quarter, _) => update(values, |days| month_start(month_number(days).div_euclid(3) * 3)),
            (_, 0) => {}
            (_, months) => update(values, |days| month_start(year(days) / (months / 12) * months)),
        }
    }

    /// Replaces each day number by the number of the unit that it lies in.
    fn number(self, values: &mut [i64]) {
        match self.length().map_or(0, |length| i64::from(length.months)) {
            0 => {}
            months @ ..12 => update(values, |days| month_number(days).div_euclid(months)),
            months => update(values, |days| year(days) / (months / 12)),
        }
    }
}

/// The day numbers of a date or timestamp operand. Dates fit 32 bits; what lies under a null is made to.
pub fn days(args: &Args, operand: usize) -> Vec<i64> {
    let values = i64::values(&args.values[operand].array).iter();
    match args.ty(operand) {
        Type::Date => values.map(|&days| (days as i32).into()).collect(),
        _ => values.map(|micros| micros.div_euclid(MICROS_PER_DAY)).collect(),
    }
}

/// The microseconds since midnight of a date, time or timestamp operand.
pub fn clock(args: &Args, operand: usize) -> Vec<i64> {
    let values = i64::values(&args.values[operand].array);
    match args.ty(operand) {
        Type::Date => vec![0; values.len()],
        Type::Time => values.to_vec(),
        _ => values.iter().map(|micros| micros.rem_euclid(MICROS_PER_DAY)).collect(),
    }
}

/// Applies a function of the day. Rows mostly lie within a few years, and then it runs once for each day.
fn by_day(mut days: Vec<i64>, function: &dyn Fn(&mut [i64])) -> Vec<i64> {
    let bounds = |(first, last): (i32, i32), &day: &i64| (first.min(day as i32), last.max(day as i32));
    let (first, last) = days.iter().fold((i32::MAX, i32::MIN), bounds);
    let (first, last) = (i64::from(first), i64::from(last));
    if last - first < days.len() as i64 / 2 {
        let mut table: Vec<i64> = (first..=last).collect();
        function(&mut table);
        update(&mut days, |day| table[(day - first) as usize]);
    } else {
        function(&mut days);
    }
    days
}

/// The part that the function's first operand names, which was checked when the call was made.
fn unit(args: &Args) -> (Part, Interval) {
    let part = Part::parse(args.values[0].texts().at(0)).unwrap_or(Part::Day);
    (part, part.length().unwrap_or_default())
}

/// The function's name is that of the part.
pub fn read(args: &Args) -> Result<ArrayRef> {
    let part = Part::parse(args.name()).expect("only parts use this kernel");
    if args.ty(0) == Type::Interval {
        let intervals = args.values[0].numbers();
        let months_in_unit = i64::from(part.length().map_or(1, |length| length.months));
        return args.each(|row| {
            let Interval { months, days, micros } = Interval::unpack(intervals.at(row));
            let mut value = [micros];
            match part {
                Part::Day => value[0] = days.into(),
                Part::Month => value[0] = (months % 12).into(),
                Part::Quarter => value[0] = (months % 12 / 3 + 1).into(),
                _ if part.is_of_clock() => part.read(&mut value),
                _ => value[0] = i64::from(months) / months_in_unit,
            }
            Ok(value[0])
        });
    }
    if !part.is_of_clock() {
        return args.numbers(by_day(days(args, 0), &|days| part.read(days)));
    }
    let mut values = clock(args, 0);
    part.read(&mut values);
    args.numbers(values)
}

pub fn truncate(args: &Args) -> Result<ArrayRef> {
    let (part, length) = unit(args);
    let (counts, factor) = if part.is_of_clock() && args.ty(1) == Type::Timestamp {
        (
            i64::values(&args.values[1].array).iter().map(|micros| micros.div_euclid(length.micros)).collect(),
            length.micros,
        )
    } else {
        (by_day(days(args, 1), &|days| part.truncate(days)), MICROS_PER_DAY)
    };
    let counts = Bounded::new(counts.into());
    let values = counts.values.clone();
    match counts.times(factor.into()) {
        Some(micros) => args.numbers(micros.values),
        None => args.each_exact(&mut |row| Ok(i128::from(values[row]) * i128::from(factor))),
    }
}

/// The boundaries of a unit between two moments; for weeks, as in DuckDB, whole runs of seven days.
pub fn difference(args: &Args) -> Result<ArrayRef> {
    let (part, length) = unit(args);
    if part == Part::Microsecond {
        let (from, to) = (args.values[1].exact(), args.values[2].exact());
        return args.each_exact(&mut |row| Ok(to.at(row) - from.at(row)));
    }
    let [from, to]: [Vec<i64>; 2] = [1, 2].map(|operand| match part.is_of_clock() {
        true => {
            i64::values(&args.values[operand].array).iter().map(|micros| micros.div_euclid(length.micros)).collect()
        }
        false => by_day(days(args, operand), &|days| part.number(days)),
    });
    let mut counts = zip(&from, &to, |from, to| to - from);
    if part == Part::Week {
        update(&mut counts, |days| days / 7);
    }
    args.numbers(counts)
}

pub fn last_day(args: &Args) -> Result<ArrayRef> {
    let last = |days: i64| {
        let (year, month, day) = civil_from_days(days);
        days + i64::from(days_in_month(year, month)) - i64::from(day)
    };
    args.numbers(by_day(days(args, 0), &|days| update(days, last)))
}

/// An interval's length in microseconds, by which intervals compare.
pub fn span(args: &Args) -> Result<ArrayRef> {
    args.map(|packed| Interval::unpack(packed).span())
}

/// Seconds since 1970 or since midnight, or in an interval, whose years have 365.25 days.
pub fn epoch(args: &Args) -> Result<ArrayRef> {
    const DAY: f64 = 86_400.0;
    match args.ty(0) {
        Type::Date => args.map(|days: i64| days as f64 * DAY),
        Type::Interval => args.map(|packed| {
            let Interval { months, days, micros } = Interval::unpack(packed);
            let days =
                f64::from(months / 12) * 365.25 + f64::from(months % 12) * DAYS_PER_MONTH as f64 + f64::from(days);
            days * DAY + micros as f64 / 1e6
        }),
        _ => args.map(|micros: i64| micros as f64 / 1e6),
    }
}
