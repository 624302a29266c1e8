//! Dates and times as people and spreadsheets write them, and the `dateFormat` option.

use quern_store::{Result, bail};

use crate::text::{MICROS_PER_DAY, MICROS_PER_SECOND, Reader, checked_days};

const MICROS_PER_HOUR: i64 = 3600 * MICROS_PER_SECOND;

/// A cell that is a date, perhaps with a time.
pub(super) struct Moment {
    /// Microseconds with the month read first, and with the day read first. They differ only for a cell like `3/4/2024`.
    pub micros: [Option<i64>; 2],
    pub has_time: bool,
    pub has_century: bool,
}

/// Whether digits past the sixth place, which a microsecond cannot hold, are all zeros.
pub(super) fn is_whole_micros(text: &[u8]) -> bool {
    let Some(point) = text.iter().rposition(|&byte| byte == b'.') else { return true };
    text[point + 1..].iter().take_while(|byte| byte.is_ascii_digit()).skip(6).all(|&digit| digit == b'0')
}

pub(super) fn time(text: &[u8]) -> Option<i64> {
    let mut reader = Reader(text);
    clock(&mut reader).filter(|_| reader.0.is_empty())
}

/// A time of day, of 24 hours or with `AM` or `PM`.
fn clock(reader: &mut Reader) -> Option<i64> {
    // `3:4` is a score or a ratio.
    let colon = reader.0.iter().take(3).position(|&byte| byte == b':')?;
    reader.0.get(colon + 2).filter(|byte| byte.is_ascii_digit())?;
    let micros = reader.time().filter(|&micros| micros < MICROS_PER_DAY)?;
    let mut ahead = Reader(reader.0);
    let _ = ahead.eat(b" ") || ahead.eat("\u{202f}".as_bytes());
    let Some(afternoon) = meridiem(&mut ahead) else { return Some(micros) };
    reader.0 = ahead.0;
    in_half_day(micros, afternoon)
}

fn meridiem(reader: &mut Reader) -> Option<bool> {
    let word = reader.0.split_off(..2)?;
    [b"am", b"pm"].iter().position(|half| word.eq_ignore_ascii_case(*half)).map(|half| half == 1)
}

fn in_half_day(micros: i64, afternoon: bool) -> Option<i64> {
    let half = MICROS_PER_DAY / 2;
    (MICROS_PER_HOUR..13 * MICROS_PER_HOUR).contains(&micros).then(|| micros % half + i64::from(afternoon) * half)
}

/// An English month's name, whole or cut to three letters.
fn month_name(reader: &mut Reader) -> Option<u32> {
    const NAMES: [&str; 12] = [
        "january",
        "february",
        "march",
        "april",
        "may",
        "june",
        "july",
        "august",
        "september",
        "october",
        "november",
        "december",
    ];
    let length = reader.0.iter().take(10).take_while(|byte| byte.is_ascii_alphabetic()).count();
    let word = reader.0.get(..length).filter(|word| word.len() >= 3)?;
    let cut = length == 3 || word.eq_ignore_ascii_case(b"sept");
    let named = |name: &&str| {
        word.eq_ignore_ascii_case(&name.as_bytes()[..if cut { length.min(name.len()) } else { name.len() }])
    };
    let month = NAMES.iter().position(named)?;
    reader.0 = &reader.0[length..];
    Some(month as u32 + 1)
}

/// What follows a date: nothing, or a time and its zone. Gives the microseconds to add, if there is a time.
fn time_after_date(reader: &mut Reader) -> Option<Option<i64>> {
    if reader.0.is_empty() {
        return Some(None);
    }
    (reader.eat(b"T") || reader.eat(b" ") || reader.eat(b", ")).then_some(())?;
    Some(Some(clock(reader)? - reader.offset()?))
}

/// A number of at most four digits, and how many it has.
fn counted(reader: &mut Reader) -> Option<(u32, usize)> {
    let before = reader.0.len();
    Some((reader.number(1, 4)?, before - reader.0.len()))
}

/// As POSIX has it, 69 is 1969 and 68 is 2068.
fn with_century(year: u32) -> u32 {
    year + if year < 69 { 2000 } else { 1900 }
}

/// `2024-03-14`, `2024/3/14`, `14.3.2024`, `3/14/24`, `14-Mar-2024`, `March 14, 2024` and the like.
/// With `year_first`, only the first two.
pub(super) fn moment(text: &[u8], year_first: bool) -> Option<Moment> {
    let mut reader = Reader(text);
    let (orders, (year, year_digits));
    if let Some(month) = month_name(&mut reader) {
        reader.eat(b" ").then_some(())?;
        orders = [(month, reader.number(1, 2)?); 2];
        (reader.eat(b", ") || reader.eat(b" ")).then_some(())?;
        (year, year_digits) = counted(&mut reader)?;
    } else {
        let (first, first_digits) = counted(&mut reader)?;
        let separator = reader.0.split_off(..1).filter(|separator| b"-/. ".contains(&separator[0]))?;
        let named = month_name(&mut reader);
        let (second, second_digits) = named.map(|month| (month, 2)).or_else(|| counted(&mut reader))?;
        reader.eat(separator).then_some(())?;
        let (third, third_digits) = counted(&mut reader)?;
        let padded = first_digits >= 2 && second_digits == 2 && third_digits >= 2;
        // `1.2.10` and `2024.1.2` are versions, and `1 2 2024` is a list.
        let plausible = match separator[0] {
            _ if named.is_some() => true,
            b'/' => true,
            b'-' => padded || first_digits == 4 || third_digits == 4,
            b'.' => padded || third_digits == 4,
            _ => false,
        };
        if !plausible || second_digits > 2 || first_digits.min(third_digits) > 2 || first_digits == 3 {
            return None;
        }
        (orders, (year, year_digits)) = match named {
            _ if first_digits == 4 => ([(second, third); 2], (first, 4)),
            Some(month) => ([(month, first); 2], (third, third_digits)),
            None if year_first => return None,
            None => ([(first, second), (second, first)], (third, third_digits)),
        };
    }
    let year = match year_digits {
        4 => year,
        2 if !year_first => with_century(year),
        _ => return None,
    };
    let time = time_after_date(&mut reader)?;
    let micros =
        orders.map(|(month, day)| Some(checked_days(year as i32, month, day)? * MICROS_PER_DAY + time.unwrap_or(0)));
    (micros != [None; 2]).then_some(Moment { micros, has_time: time.is_some(), has_century: year_digits == 4 })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Part {
    Year,
    ShortYear,
    Month,
    MonthName,
    Day,
    Hour,
    Minute,
    Second,
    Fraction,
    Meridiem,
    Zone,
    Byte(u8),
}

/// A pattern such as `%d/%m/%Y` or `DD/MM/YYYY HH:mm`. One that names no hour also takes a time after the date.
#[derive(Clone, Debug)]
pub struct DateFormat(Vec<Part>);

impl DateFormat {
    pub fn new(pattern: &str) -> Result<DateFormat> {
        use Part::*;
        let mut parts = Vec::new();
        let mut rest = pattern.as_bytes();
        while let Some(&first) = rest.first() {
            let (part, length) = if first == b'%' {
                let at = 1 + usize::from(rest.get(1) == Some(&b'-'));
                let part = match rest.get(at) {
                    Some(b'Y') => Year,
                    Some(b'y') => ShortYear,
                    Some(b'm') => Month,
                    Some(b'b' | b'B') => MonthName,
                    Some(b'd') => Day,
                    Some(b'H' | b'I') => Hour,
                    Some(b'M') => Minute,
                    Some(b'S') => Second,
                    Some(b'f' | b'g') => Fraction,
                    Some(b'p') => Meridiem,
                    Some(b'z') => Zone,
                    _ => bail!(
                        Argument,
                        "dateFormat '{pattern}' may use %Y %y %m %b %B %d %H %I %M %S %f %p and %z only"
                    ),
                };
                (part, at + 1)
            } else if first.is_ascii_alphabetic() && first != b'T' && !pattern.contains('%') {
                let length = rest.iter().take_while(|&&byte| byte == first).count();
                let part = match (first.to_ascii_uppercase(), length) {
                    (b'Y', 4) => Year,
                    (b'Y', 2) => ShortYear,
                    (b'M', 1 | 2) if parts.contains(&Hour) && !parts.contains(&Minute) => Minute,
                    (b'M', 1 | 2) => Month,
                    (b'M', 3 | 4) => MonthName,
                    (b'D', 1 | 2) => Day,
                    (b'H', 1 | 2) => Hour,
                    (b'S', _) if parts.contains(&Second) => Fraction,
                    (b'S', 1 | 2) => Second,
                    (b'A', 1) => Meridiem,
                    (b'Z', _) => Zone,
                    _ => bail!(Argument, "dateFormat '{pattern}' is not a pattern like '%d/%m/%Y' or 'DD/MM/YYYY'"),
                };
                (part, length)
            } else {
                (Byte(first), 1)
            };
            parts.push(part);
            rest = &rest[length..];
        }
        if ![[Year, ShortYear], [Month, MonthName]].iter().all(|either| either.iter().any(|part| parts.contains(part)))
        {
            bail!(Argument, "dateFormat '{pattern}' needs a year and a month, as in '%d/%m/%Y' or 'DD/MM/YYYY'");
        }
        Ok(DateFormat(parts))
    }

    pub(super) fn parse(&self, text: &[u8]) -> Option<Moment> {
        let mut reader = Reader(text);
        let (mut year, mut month, mut day, mut time, mut offset, mut afternoon) = (0, 1, 1, None, 0, None);
        // With nothing between the parts, only their widths tell them apart.
        let least = if self.0.iter().any(|part| matches!(part, Part::Byte(_) | Part::MonthName)) { 1 } else { 2 };
        for &part in &self.0 {
            let mut add = |micros: i64| *time.get_or_insert(0) += micros;
            let mut below = |limit: u32| reader.number(least, 2).filter(|&count| count < limit);
            match part {
                Part::Month => month = below(13)?,
                Part::Day => day = below(32)?,
                Part::Hour => add(i64::from(below(24)?) * MICROS_PER_HOUR),
                Part::Minute => add(i64::from(below(60)?) * 60 * MICROS_PER_SECOND),
                Part::Second => add(i64::from(below(60)?) * MICROS_PER_SECOND),
                Part::Fraction => add(reader.fraction()?),
                Part::Year => year = reader.number(4, 4)?,
                Part::ShortYear => year = with_century(reader.number(2, 2)?),
                Part::MonthName => month = month_name(&mut reader)?,
                Part::Meridiem => afternoon = Some(meridiem(&mut reader)?),
                Part::Zone => (offset, reader.0) = (reader.offset()?, b""),
                Part::Byte(byte) => reader.eat(&[byte]).then_some(())?,
            }
        }
        let time = match (time, afternoon) {
            (None, _) => time_after_date(&mut reader)?,
            _ if !reader.0.is_empty() => return None,
            (Some(time), Some(afternoon)) => Some(in_half_day(time, afternoon)?),
            (time, None) => time,
        };
        let micros = checked_days(year as i32, month, day)? * MICROS_PER_DAY + time.unwrap_or(0) - offset;
        Some(Moment { micros: [Some(micros); 2], has_time: time.is_some(), has_century: true })
    }
}
