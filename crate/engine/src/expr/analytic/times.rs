//! Timestamps from text in a given format, and between time zones.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use quern_formats::text::{MICROS_PER_DAY, MICROS_PER_SECOND, MONTH_NAMES, checked_days, is_leap_year};
use quern_formats::zone::Zone;
use quern_store::{Code, Result, Type, bail};

use crate::expr::kernels::strftime::WEEKDAYS;
use crate::expr::kernels::{Args, Fault, nulls_of};
use crate::expr::{Expr, Function, Mapping};
use crate::runtime::clock;

const MISMATCH: Fault = Fault(Code::Conversion, "the text does not have that format; try_strptime gives null instead");

struct Text<'a>(&'a [u8]);

impl Text<'_> {
    fn number(&mut self, most: usize) -> Option<i64> {
        let count = self.0.iter().take(most).take_while(|sign| sign.is_ascii_digit()).count();
        let digits = self.0.split_off(..count).filter(|_| count > 0)?;
        Some(digits.iter().fold(0, |value, digit| 10 * value + i64::from(digit - b'0')))
    }

    /// Digits after a point, as microseconds.
    fn fraction(&mut self, most: usize) -> Option<i64> {
        let (before, value) = (self.0.len(), self.number(most)?);
        Some(value * 1_000_000 / 10i64.pow((before - self.0.len()) as u32))
    }

    /// Which of the names comes next, cut to so many letters.
    fn name(&mut self, names: &[&str], letters: usize) -> Option<i64> {
        let cut = |name: &&str| name.len().min(letters);
        let at = names.iter().position(|name| {
            self.0.get(..cut(name)).is_some_and(|own| own.eq_ignore_ascii_case(&name.as_bytes()[..cut(name)]))
        })?;
        self.0 = &self.0[cut(&names[at])..];
        Some(at as i64)
    }

    fn offset(&mut self) -> Option<i64> {
        let (sign, hours) = (1 - 2 * self.name(&["+", "-"], 1)?, self.number(2)?);
        self.name(&[":"], 1);
        Some(sign * (hours * 60 + self.number(2).unwrap_or(0)) * 60 * MICROS_PER_SECOND)
    }
}

/// The format has been through [`plain_format`].
fn parse(text: &[u8], format: &[u8]) -> Option<i64> {
    let (mut text, mut format) = (Text(text.trim_ascii()), format.trim_ascii().iter());
    let [mut year, mut month, mut day, mut hour, mut minute, mut second, mut micros] = [1900, 1, 1, 0, 0, 0, 0];
    let (mut half, mut ordinal) = (None, None);
    while let Some(&sign) = format.next() {
        match (sign, (sign == b'%').then(|| format.next().copied()).flatten()) {
            (_, Some(b'Y')) => year = text.number(4)?,
            (_, Some(b'y')) => year = text.number(2).map(|year| year + if year < 69 { 2000 } else { 1900 })?,
            (_, Some(b'm')) => month = text.number(2)?,
            (_, Some(b'b' | b'h')) => month = 1 + text.name(&MONTH_NAMES, 3)?,
            (_, Some(b'B')) => month = 1 + text.name(&MONTH_NAMES, usize::MAX)?,
            (_, Some(b'd')) => day = text.number(2)?,
            (_, Some(b'j')) => ordinal = Some(text.number(3)?),
            (_, Some(b'a')) => _ = text.name(&WEEKDAYS, 3)?,
            (_, Some(b'A')) => _ = text.name(&WEEKDAYS, usize::MAX)?,
            (_, Some(b'H')) => hour = text.number(2)?,
            (_, Some(b'I')) => hour = text.number(2).filter(|hour| (1..=12).contains(hour))?,
            (_, Some(b'p')) => half = Some(text.name(&["AM", "PM"], 2)?),
            (_, Some(b'M')) => minute = text.number(2)?,
            (_, Some(b'S')) => second = text.number(2)?,
            (_, Some(b'g')) => micros += text.fraction(3)?,
            (_, Some(b'f')) => micros += text.fraction(6)?,
            (_, Some(b'z')) => micros -= text.offset()?,
            _ if sign.is_ascii_whitespace() => {
                text.0.first().filter(|own| own.is_ascii_whitespace())?;
                (text.0, format) = (text.0.trim_ascii_start(), format.as_slice().trim_ascii_start().iter());
            }
            _ => text.0 = text.0.strip_prefix(&[sign])?,
        }
    }
    if let Some(half) = half {
        hour = Some(hour).filter(|hour| (1..=12).contains(hour))? % 12 + 12 * half;
    }
    let days = match ordinal.map(|day| (day, 365 + i64::from(is_leap_year(year as i32)))) {
        Some((day, most)) => checked_days(year as i32, 1, 1).filter(|_| (1..=most).contains(&day))? + day - 1,
        None => checked_days(year as i32, month as u32, day as u32)?,
    };
    (text.0.is_empty() && hour < 24 && minute < 60 && second < 60)
        .then(|| days * MICROS_PER_DAY + (hour * 3600 + minute * 60 + second) * MICROS_PER_SECOND + micros)
}

/// The format with only the specifiers that [`parse`] knows.
fn plain_format(format: &str) -> Result<String> {
    let (mut out, mut rest) = (String::new(), format.chars());
    while let Some(sign) = rest.next() {
        match (sign == '%').then(|| rest.find(|&letter| letter != '-')) {
            None => out.push(sign),
            Some(Some('c')) => out.push_str("%Y-%m-%d %H:%M:%S"),
            Some(Some('x')) => out.push_str("%Y-%m-%d"),
            Some(Some('X' | 'T')) => out.push_str("%H:%M:%S"),
            Some(Some(letter)) if "YymbhBdjaAHIpMSgfz%".contains(letter) => out.extend(['%', letter]),
            Some(letter) => bail!(Unsupported, "strptime does not support %{}", String::from_iter(letter)),
        }
    }
    Ok(out)
}

pub fn call_strptime(name: &'static str, arguments: &mut Vec<Expr>) -> Result<Option<Expr>> {
    fn kernel(args: &Args) -> Result<ArrayRef> {
        let (texts, format) = (args.values[0].slices(), args.values[1].slices().at(0));
        if args.name() == "strptime" {
            return args.each(|row| parse(texts.at(row), format).ok_or(MISMATCH));
        }
        let values: Vec<Option<i64>> = (0..args.rows).map(|row| parse(texts.at(row), format)).collect();
        let nulls = nulls_of(values.iter().map(Option::is_some).collect());
        args.with_nulls(nulls).numbers(values.into_iter().map(Option::unwrap_or_default).collect::<Vec<_>>())
    }
    let [Expr { ty: Type::Text | Type::Null, .. }, format] = &arguments[..] else { return Ok(None) };
    let Some(format) = format.as_text() else { return Ok(None) };
    let format = Expr::text(plain_format(format)?);
    let operands = vec![arguments.swap_remove(0).cast(Type::Text)?, format];
    Ok(Some(Function { fails: name == "strptime", ..Function::new(name, kernel) }.on(operands, Type::Timestamp)))
}

struct Shift {
    name: &'static str,
    zone: Zone,
}

impl Mapping for Shift {
    fn name(&self) -> &'static str {
        self.name
    }

    fn apply(&self, operands: &[ArrayRef], _: usize) -> Result<ArrayRef> {
        let shift = if self.name == "from_utc" { Zone::local } else { Zone::instant };
        Ok(Arc::new(operands[0].as_primitive::<Int64Type>().unary::<_, Int64Type>(|time| shift(&self.zone, time))))
    }
}

pub fn call_zone(name: &'static str, arguments: &mut Vec<Expr>) -> Result<Option<Expr>> {
    let [time, zone] = &arguments[..] else { return Ok(None) };
    let is_moment = matches!(time.ty, Type::Null | Type::Date | Type::Timestamp) || time.as_text().is_some();
    let Some(zone) = zone.as_text().filter(|_| is_moment) else { return Ok(None) };
    let Some(zone) = clock::zone(zone) else {
        bail!(Argument, "there is no time zone '{zone}'; write one such as 'Europe/Paris'");
    };
    let time = arguments.swap_remove(0).adapt(Type::Timestamp)?;
    Ok(Some(if zone.is_utc() {
        time
    } else {
        Expr::mapped_or_folded(Arc::new(Shift { name, zone }), time, Type::Timestamp)
    }))
}
