//! Functions of dates, times and intervals.

use std::mem::take;

use quern_store::Type::{Date, Double, Integer, Interval, Text, Time, Timestamp};
use quern_store::{Result, bail};

use super::{Definition, Form, fallible, form, overload, plain, ruled};
use crate::expr::Expr;
use crate::expr::kernels::calendar::{self, Part};
use crate::expr::kernels::{strftime, time};
use crate::suggest;

/// What a part can be read from: every part from the first two, and some from the others.
const READ: &[Form] = &[
    form(&[Date], Integer, calendar::read),
    form(&[Timestamp], Integer, calendar::read),
    form(&[Interval], Integer, calendar::read),
    form(&[Time], Integer, calendar::read),
];
const OF_DATE: &[Form] = READ.split_at(2).0;
const OF_DATE_OR_INTERVAL: &[Form] = READ.split_at(3).0;
const WHOLE_UNITS: &[Form] = &[fallible(&[Integer], Interval, time::units)];
const UNITS: &[Form] = &[fallible(&[Integer], Interval, time::units), fallible(&[Double], Interval, time::units)];
const FORMAT: &[Form] =
    &[form(&[Date, Text], Text, strftime::strftime), form(&[Timestamp, Text], Text, strftime::strftime)];

pub const DEFINITIONS: &[Definition] = &[
    plain("millennium", "The millennium.", OF_DATE_OR_INTERVAL),
    plain("century", "The century.", OF_DATE_OR_INTERVAL),
    plain("decade", "The year divided by ten.", OF_DATE_OR_INTERVAL),
    plain("year", "The year.", OF_DATE_OR_INTERVAL),
    plain("quarter", "1 to 4.", OF_DATE_OR_INTERVAL),
    plain("month", "1 to 12.", OF_DATE_OR_INTERVAL),
    plain("day dayofmonth", "1 to 31.", OF_DATE_OR_INTERVAL),
    plain("week weekofyear", "The ISO week, 1 to 53.", OF_DATE),
    plain("isoyear", "The year of the ISO week.", OF_DATE),
    plain("yearweek", "Both, as in 202405.", OF_DATE),
    plain("dayofyear", "1 to 366.", OF_DATE),
    plain("dayofweek weekday", "Sunday is 0 and Saturday 6.", OF_DATE),
    plain("isodow", "Monday is 1 and Sunday 7.", OF_DATE),
    plain("hour", "The hour.", READ),
    plain("minute", "The minute.", READ),
    plain("second", "The whole second.", READ),
    plain("millisecond", "Milliseconds into the minute.", READ),
    plain("microsecond", "Microseconds into the minute.", READ),
    ruled(
        "date_part datepart",
        "Calls the function that the first value names, as `EXTRACT` does.",
        "(part, T) → integer; ('epoch', T) → double",
        date_part,
    ),
    ruled(
        "date_trunc datetrunc",
        "The start of the unit that holds the moment.",
        "(unit, date or timestamp) → timestamp",
        truncate,
    ),
    ruled(
        "date_diff datediff",
        "The unit's boundaries from the first moment to the second; for weeks, whole runs of seven days.",
        "(unit, T, T) → integer, where T is date, timestamp or time",
        difference,
    ),
    ruled("date_add", "The same as `+`.", "(T, interval or integer) → T", |_, arguments| {
        (arguments.len() == 2).then(|| Expr::call("+", take(arguments))).transpose()
    }),
    ruled(
        "time_bucket",
        "The start of the period of that width that holds the moment.",
        "(interval, date or timestamp) → the same",
        bucket,
    ),
    plain(
        "last_day",
        "The last day of the month.",
        &[form(&[Date], Date, calendar::last_day), form(&[Timestamp], Date, calendar::last_day)],
    ),
    ruled("strftime", "As text in a constant format.", "(date or timestamp, format) → text", format),
    ruled("dayname", "The weekday's English name.", "(date or timestamp) → text", format),
    ruled("monthname", "The month's English name.", "(date or timestamp) → text", format),
    ruled("date", "The same as a cast to date.", "(T) → date", |_, arguments| {
        (arguments.len() == 1).then(|| arguments.remove(0).cast(Date)).transpose()
    }),
    plain("make_date", "From year, month and day.", &[fallible(&[Integer; 3], Date, time::make)]),
    plain("make_time", "From hour, minute and second.", &[fallible(&[Integer, Integer, Double], Time, time::make)]),
    plain(
        "make_timestamp",
        "From year to second, or from microseconds since 1970.",
        &[
            fallible(&[Integer, Integer, Integer, Integer, Integer, Double], Timestamp, time::make),
            form(&[Integer], Timestamp, time::from_epoch),
        ],
    ),
    plain("to_timestamp", "From seconds since 1970.", &[fallible(&[Double], Timestamp, time::from_epoch)]),
    plain(
        "epoch",
        "Seconds since 1970, since midnight, or in an interval.",
        &[
            form(&[Date], Double, calendar::epoch),
            form(&[Timestamp], Double, calendar::epoch),
            form(&[Time], Double, calendar::epoch),
            form(&[Interval], Double, calendar::epoch),
        ],
    ),
    plain(
        "epoch_ms",
        "To or from milliseconds since 1970.",
        &[
            form(&[Timestamp], Integer, |args| args.map(|micros: i64| micros / 1000 + micros % 1000 / 500)),
            fallible(&[Integer], Timestamp, time::from_epoch),
        ],
    ),
    plain(
        "epoch_us",
        "Microseconds since 1970.",
        &[form(&[Timestamp], Integer, |args| Ok(args.values[0].array.clone()))],
    ),
    plain("to_millennia", "An interval of millennia.", WHOLE_UNITS),
    plain("to_centuries", "An interval of centuries.", WHOLE_UNITS),
    plain("to_decades", "An interval of decades.", WHOLE_UNITS),
    plain("to_years", "An interval of years, as `INTERVAL (n) YEAR` is.", WHOLE_UNITS),
    plain("to_quarters", "An interval of quarters.", WHOLE_UNITS),
    plain("to_months", "An interval of months.", WHOLE_UNITS),
    plain("to_weeks", "An interval of weeks.", WHOLE_UNITS),
    plain("to_days", "An interval of days.", WHOLE_UNITS),
    plain("to_hours", "An interval of hours.", WHOLE_UNITS),
    plain("to_minutes", "An interval of minutes.", WHOLE_UNITS),
    plain("to_seconds", "An interval of seconds.", UNITS),
    plain("to_milliseconds", "An interval of milliseconds.", UNITS),
    plain("to_microseconds", "An interval of microseconds.", WHOLE_UNITS),
];

/// The part that the first argument names.
fn part(function: &str, arguments: &[Expr]) -> Result<Part> {
    let Some(name) = arguments[0].as_text() else {
        bail!(Unsupported, "the first argument of {function} must be constant text, such as 'month'");
    };
    match Part::parse(name) {
        Some(part) if function == "date_part" || part.length().is_some() => Ok(part),
        Some(_) => bail!(Unsupported, "{function} takes a unit of time, such as 'day', and '{name}' is not one"),
        None => bail!(Argument, "there is no part of a date called '{name}'{}", suggest::nearest(name, Part::names())),
    }
}

fn date_part(name: &'static str, arguments: &mut Vec<Expr>) -> Result<Option<Expr>> {
    if arguments.len() != 2 {
        return Ok(None);
    }
    let epoch = arguments[0].as_text().is_some_and(|part| part.eq_ignore_ascii_case("epoch"));
    let function = if epoch { "epoch" } else { part(name, arguments)?.name() };
    Expr::call(function, arguments.split_off(1)).map(Some)
}

fn truncate(name: &'static str, arguments: &mut Vec<Expr>) -> Result<Option<Expr>> {
    const FORMS: &[Form] = &[
        fallible(&[Text, Date], Timestamp, calendar::truncate),
        fallible(&[Text, Timestamp], Timestamp, calendar::truncate),
    ];
    if !arguments.is_empty() {
        part(name, arguments)?;
    }
    overload(name, arguments, FORMS)
}

fn difference(name: &'static str, arguments: &mut Vec<Expr>) -> Result<Option<Expr>> {
    const FORMS: &[Form] = &[
        form(&[Text, Date, Date], Integer, calendar::difference),
        form(&[Text, Timestamp, Timestamp], Integer, calendar::difference),
        form(&[Text, Time, Time], Integer, calendar::difference),
        fallible(&[Text, Timestamp, Timestamp], Integer, calendar::difference),
    ];
    if arguments.is_empty() {
        return Ok(None);
    }
    let forms = match part(name, arguments)? {
        Part::Microsecond => &FORMS[2..],
        part if part.is_of_clock() => &FORMS[1..3],
        _ => &FORMS[..2],
    };
    overload(name, arguments, forms)
}

fn bucket(name: &'static str, arguments: &mut Vec<Expr>) -> Result<Option<Expr>> {
    let of_date = arguments.get(1).is_some_and(|moment| moment.ty == Date);
    let start = overload(name, arguments, const { &[fallible(&[Interval, Timestamp], Timestamp, time::bucket)] })?;
    start.map(|start| start.cast(if of_date { Date } else { Timestamp })).transpose()
}

fn format(name: &'static str, arguments: &mut Vec<Expr>) -> Result<Option<Expr>> {
    match (name, &arguments[..]) {
        ("dayname", [_]) => arguments.push(Expr::text("%A")),
        ("monthname", [_]) => arguments.push(Expr::text("%B")),
        ("strftime", [first, second]) if first.ty == Text && matches!(second.ty, Date | Timestamp) => {
            arguments.reverse()
        }
        ("strftime", [_, _]) => {}
        _ => return Ok(None),
    }
    match arguments[1].as_text() {
        Some(format) => drop(strftime::compile(format)?),
        None if arguments[1].is_null_literal() => {}
        None => bail!(Unsupported, "the format of strftime must be constant text"),
    }
    overload("strftime", arguments, FORMAT)
}

impl Expr {
    /// SQL's `INTERVAL count unit`. A fraction is dropped, except of seconds and milliseconds.
    pub fn interval(count: Expr, unit: &str) -> Result<Expr> {
        let Some(part) = Part::parse(unit).filter(|part| part.length().is_some()) else {
            bail!(Unsupported, "an INTERVAL cannot count {unit}");
        };
        let count = match count.ty {
            Integer => count,
            _ if matches!(part, Part::Second | Part::Millisecond) => count.adapt(Double)?,
            _ => Expr::call("trunc", vec![count.adapt(Double)?])?.cast(Integer)?,
        };
        let function = match part {
            Part::Millennium => "to_millennia".to_owned(),
            Part::Century => "to_centuries".to_owned(),
            _ => format!("to_{}s", part.name()),
        };
        Expr::call(&function, vec![count])
    }
}
