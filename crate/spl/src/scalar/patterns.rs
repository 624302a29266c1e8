//! The patterns by which numbers are written, and dates written and read.

use quern_formats::text::{MICROS_PER_DAY, MICROS_PER_SECOND, MONTH_NAMES, checked_days, civil_from_days, iso_weekday};
use quern_store::{Result, bail};

use crate::value::{Decimal, Val, print};

const WEEKDAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

pub fn format_number(number: &Val, pattern: &str) -> Result<String> {
    let is_digit = |character| matches!(character, '0' | '#');
    let (Some(first), Some(last)) = (pattern.find(|c| is_digit(c) || c == '.'), pattern.rfind(is_digit)) else {
        bail!(Argument, "the pattern \"{pattern}\" has no 0 or # for a digit");
    };
    let (prefix, body, suffix) = (&pattern[..first.min(last)], &pattern[first.min(last)..=last], &pattern[last + 1..]);
    if let Some(other) = body.chars().find(|character| !"0#,.".contains(*character)) {
        bail!(Unsupported, "a number's pattern is made of 0, #, a comma and a point, and \"{pattern}\" has {other:?}");
    }
    let (whole, fraction) = body.split_once('.').unwrap_or((body, ""));
    let shift = if suffix.contains('%') { 2 } else { 0 };
    let exact = match *number {
        Val::Float(float) if !float.is_finite() => return print::to_string(number),
        Val::Float(float) => Decimal::of_float(if float.abs() < 1e-20 { 0.0 } else { float })?,
        Val::Decimal(ref decimal) => **decimal,
        _ => Decimal::of_int(number.int()?),
    };
    let half_up = |digits: i128, unit: i128| (digits + digits.signum() * (unit / 2)) / unit;
    let rounded = exact.rounded((fraction.len() + shift) as i64, half_up)?.digits;
    let digits = format!("{:0>1$}", rounded.unsigned_abs(), fraction.len() + whole.matches('0').count());
    let (before, after) = digits.split_at(digits.len() - fraction.len());
    let after = &after[..after.trim_end_matches('0').len().max(fraction.matches('0').count())];
    let group = whole.rfind(',').map(|comma| whole.len() - comma - 1).filter(|&size| size > 0);
    let mut out = format!("{}{prefix}", if rounded < 0 { "-" } else { "" });
    for (at, digit) in before.chars().enumerate() {
        out.extend(group.filter(|size| at > 0 && (before.len() - at) % size == 0).map(|_| ','));
        out.push(digit);
    }
    // Where no digit is required, zero is still written as one.
    let before_point = if before.is_empty() && after.is_empty() { "0" } else { "" };
    Ok(format!("{out}{before_point}{}{after}{suffix}", if after.is_empty() { "" } else { "." }))
}

enum Piece<'a> {
    /// A letter, and how often it is repeated.
    Field(u8, usize),
    Literal(&'a str),
}

fn pieces(pattern: &str) -> Result<Vec<Piece<'_>>> {
    let (mut pieces, mut rest) = (Vec::new(), pattern);
    while let Some(first) = rest.chars().next() {
        let (piece, length) = match first {
            'y' | 'M' | 'd' | 'H' | 'h' | 'm' | 's' | 'S' | 'E' | 'a' => {
                let count = rest.len() - rest.trim_start_matches(first).len();
                (Piece::Field(first as u8, count), count)
            }
            'a'..='z' | 'A'..='Z' => {
                bail!(
                    Unsupported,
                    "the pattern \"{pattern}\" has the letter {first}; the letters are y M d H h m s S E a, and others go in single quotes"
                )
            }
            '\'' => match rest[1..].find('\'') {
                Some(0) => (Piece::Literal("'"), 2),
                Some(end) => (Piece::Literal(&rest[1..=end]), end + 2),
                None => bail!(Argument, "the pattern \"{pattern}\" has a quote that is never closed"),
            },
            _ => (Piece::Literal(&rest[..first.len_utf8()]), first.len_utf8()),
        };
        pieces.push(piece);
        rest = &rest[length..];
    }
    Ok(pieces)
}

pub fn format_moment(micros: i64, pattern: &str) -> Result<String> {
    let (days, time) = (micros.div_euclid(MICROS_PER_DAY), micros.rem_euclid(MICROS_PER_DAY));
    let ((year, month, day), seconds) = (civil_from_days(days), time / MICROS_PER_SECOND);
    let named = |name: &str, count: usize| if count > 3 { name } else { &name[..3] }.to_owned();
    let write = |piece: &Piece| {
        let (number, count) = match *piece {
            Piece::Literal(text) => return text.to_owned(),
            Piece::Field(b'M', count @ 3..) => return named(MONTH_NAMES[month as usize - 1], count),
            Piece::Field(b'E', count) => return named(WEEKDAYS[iso_weekday(days) as usize - 1], count),
            Piece::Field(b'a', _) => return if seconds < 43_200 { "AM" } else { "PM" }.to_owned(),
            Piece::Field(b'y', 2) => (year.rem_euclid(100).into(), 2),
            Piece::Field(b'y', count) => (year.into(), count),
            Piece::Field(b'M', count) => (month.into(), count),
            Piece::Field(b'd', count) => (day.into(), count),
            Piece::Field(b'H', count) => (seconds / 3600, count),
            Piece::Field(b'h', count) => ((seconds / 3600 + 11) % 12 + 1, count),
            Piece::Field(b'm', count) => (seconds / 60 % 60, count),
            Piece::Field(b's', count) => (seconds % 60, count),
            Piece::Field(_, count) => (time / 1000 % 1000, count),
        };
        format!("{number:00$}", count.min(64))
    };
    Ok(pieces(pattern)?.iter().map(write).collect())
}

/// `None` if the text does not follow the pattern, or names no real moment.
pub fn parse_moment(text: &str, pattern: &str) -> Result<Option<i64>> {
    Ok(read(text, &pieces(pattern)?))
}

/// Takes a name, or its first three letters, off the text and gives its place in the list.
fn take_name(text: &mut &str, names: &[&str]) -> Option<u32> {
    let starts = |name: &&str| text.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name));
    let (place, name) = names
        .iter()
        .zip(0..)
        .find_map(|(name, place)| Some((place, [*name, name.get(..3).unwrap_or(name)].into_iter().find(starts)?)))?;
    *text = &text[name.len()..];
    Some(place)
}

fn read(mut text: &str, pieces: &[Piece]) -> Option<i64> {
    let [mut year, mut month, mut day, mut hour, mut minute, mut second, mut milli] = [1970, 1, 1, 0, 0, 0, 0];
    let mut afternoon = None;
    for (at, piece) in pieces.iter().enumerate() {
        match *piece {
            Piece::Literal(literal) => text = text.strip_prefix(literal)?,
            Piece::Field(b'M', 3..) => month = take_name(&mut text, &MONTH_NAMES)? + 1,
            Piece::Field(b'E', _) => _ = take_name(&mut text, &WEEKDAYS)?,
            Piece::Field(b'a', _) => afternoon = Some(take_name(&mut text, &["AM", "PM"])?),
            Piece::Field(letter, count) => {
                // Only its width parts a number from one that follows directly.
                let most = if matches!(pieces.get(at + 1), Some(Piece::Field(..))) { count } else { 9 };
                let length = text.bytes().take(most).take_while(u8::is_ascii_digit).count();
                let number: u32 = text[..length].parse().ok()?;
                text = &text[length..];
                match letter {
                    b'y' if count == 2 && length == 2 => year = number + if number < 50 { 2000 } else { 1900 },
                    b'y' => year = number,
                    b'M' => month = number,
                    b'd' => day = number,
                    b'H' | b'h' => hour = number,
                    b'm' => minute = number,
                    b's' => second = number,
                    _ => milli = number,
                }
            }
        }
    }
    let hour = afternoon.filter(|_| hour <= 12).map_or(hour, |afternoon| hour % 12 + 12 * afternoon);
    (text.is_empty() && hour < 24 && minute < 60 && second < 60 && milli < 1000).then_some(())?;
    let time = i64::from(((hour * 60 + minute) * 60 + second) * 1000 + milli) * 1000;
    checked_days(year as i32, month, day)?.checked_mul(MICROS_PER_DAY)?.checked_add(time)
}
