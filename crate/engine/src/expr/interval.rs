//! Intervals: their packing, their text and their effect on a timestamp.

use quern_formats::text::{
    MICROS_PER_DAY, MICROS_PER_SECOND, Number, checked_days, civil_from_days, days_in_month, parse_integer, parse_time,
    write_integer, write_time,
};

use super::kernels::calendar::Part;

const MICROS_PER_HOUR: i64 = 3600 * MICROS_PER_SECOND;
pub const DAYS_PER_MONTH: i64 = 30;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Interval {
    pub months: i32,
    pub days: i32,
    pub micros: i64,
}

impl Interval {
    pub fn pack(self) -> i128 {
        quern_store::pack_interval(self.months, self.days, self.micros)
    }

    pub fn unpack(packed: i128) -> Interval {
        let micros = packed as i64;
        let rest = (packed.wrapping_sub(micros.into()) >> 64) as i64;
        let days = rest as i32;
        Interval { months: (rest.wrapping_sub(days.into()) >> 32) as i32, days, micros }
    }

    /// The length in microseconds, taking a month as 30 days.
    pub fn span(self) -> i128 {
        i128::from(i64::from(self.months) * DAYS_PER_MONTH + i64::from(self.days)) * i128::from(MICROS_PER_DAY)
            + i128::from(self.micros)
    }

    pub fn plus(self, other: Interval) -> Option<Interval> {
        let (months, days) = (self.months.checked_add(other.months)?, self.days.checked_add(other.days)?);
        Some(Interval { months, days, micros: self.micros.checked_add(other.micros)? })
    }

    pub fn negated(self) -> Option<Interval> {
        let (months, days) = (self.months.checked_neg()?, self.days.checked_neg()?);
        Some(Interval { months, days, micros: self.micros.checked_neg()? })
    }

    pub fn times(self, factor: i64) -> Option<Interval> {
        let scaled = |count: i32| i32::try_from(i64::from(count).checked_mul(factor)?).ok();
        Some(Interval {
            months: scaled(self.months)?,
            days: scaled(self.days)?,
            micros: self.micros.checked_mul(factor)?,
        })
    }

    /// The timestamp moved by the months (stopping at a month's last day), then by the rest.
    pub fn shift(self, timestamp: i64) -> Option<i64> {
        let mut days = i64::from(self.days);
        if self.months != 0 {
            let today = timestamp.div_euclid(MICROS_PER_DAY);
            let (year, month, day) = civil_from_days(today);
            let months = i64::from(year) * 12 + i64::from(month - 1) + i64::from(self.months);
            let (year, month) = (months.div_euclid(12) as i32, months.rem_euclid(12) as u32 + 1);
            days += checked_days(year, month, day.min(days_in_month(year, month)))? - today;
        }
        timestamp.checked_add(days.checked_mul(MICROS_PER_DAY)?)?.checked_add(self.micros)
    }

    /// Reads `1 year 2 months`, `1.5h`, `3 days 04:05:06` or `2 weeks ago`. A bare number is seconds.
    pub fn parse(text: &str) -> Option<Interval> {
        let text = text.trim().to_ascii_lowercase();
        let (mut rest, sign) = text.strip_suffix(" ago").map_or((&text[..], 1), |rest| (rest, -1));
        let mut total: Option<Interval> = None;
        while !rest.is_empty() {
            let (amount, after) = split_while(rest, |character| "0123456789+-.:".contains(character));
            let (unit, after) = split_while(after, |character| character.is_ascii_alphabetic());
            let term = match unit {
                "" if amount.contains(':') => Interval::parse_clock(amount)?,
                "" if total.is_none() && after.is_empty() => Interval::parse_amount(amount, Part::Second)?,
                _ => Interval::parse_amount(amount, Part::parse(unit)?)?,
            };
            (total, rest) = (Some(total.unwrap_or_default().plus(term)?), after);
        }
        total?.times(sign)
    }

    fn parse_clock(text: &str) -> Option<Interval> {
        let (text, sign) = text.strip_prefix('-').map_or((text, 1), |text| (text, -1));
        let (hours, rest) = text.split_once(':')?;
        let hours = parse_integer(hours.as_bytes()).filter(|&hours| hours >= 0)?.checked_mul(MICROS_PER_HOUR)?;
        let micros = hours.checked_add(parse_time(format!("0:{rest}").as_bytes())?)?;
        Some(Interval { micros: sign * micros, ..Interval::default() })
    }

    /// A fraction of a unit spills into the next smaller field.
    fn parse_amount(amount: &str, unit: Part) -> Option<Interval> {
        const MILLION: i128 = 1_000_000;
        let millionths = Number::parse(amount.as_bytes())?.scaled(6)?.0;
        let length = unit.length()?;
        let months = millionths.checked_mul(length.months.into())?;
        let spilled = if length.months < 12 { months % MILLION * i128::from(DAYS_PER_MONTH) } else { 0 };
        let days = millionths.checked_mul(length.days.into())? + spilled;
        let spilled = if length.months <= 1 { days % MILLION * i128::from(MICROS_PER_DAY) } else { 0 };
        let micros = millionths.checked_mul(length.micros.into())? + spilled;
        Some(Interval {
            months: (months / MILLION).try_into().ok()?,
            days: (days / MILLION).try_into().ok()?,
            micros: (micros / MILLION).try_into().ok()?,
        })
    }

    /// As DuckDB prints it: `1 year 2 months 3 days 04:05:06.5`.
    pub fn write(self, out: &mut Vec<u8>) {
        let start = out.len();
        for (count, unit) in [(self.months / 12, " year"), (self.months % 12, " month"), (self.days, " day")] {
            if count != 0 {
                write_integer(out, count.into());
                out.extend_from_slice(unit.as_bytes());
                out.extend_from_slice(if count.unsigned_abs() == 1 { b" " } else { b"s " });
            }
        }
        if self.micros == 0 && out.len() > start {
            out.pop();
            return;
        }
        let hours = (self.micros / MICROS_PER_HOUR).abs();
        out.extend_from_slice(if self.micros < 0 { b"-" } else { b"" });
        out.extend_from_slice(if hours < 10 { b"0" } else { b"" });
        write_integer(out, hours);
        let clock = out.len();
        write_time(out, (self.micros % MICROS_PER_HOUR).abs());
        out.drain(clock..clock + "00".len());
    }
}

/// The start of the text that passes the test, and what follows it and any spaces.
fn split_while(text: &str, test: fn(char) -> bool) -> (&str, &str) {
    let (head, rest) = text.split_at(text.find(|character| !test(character)).unwrap_or(text.len()));
    (head, rest.trim_start())
}
