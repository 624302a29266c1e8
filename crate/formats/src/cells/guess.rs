//! The general path for one cell: which types hold it, and its value in each.
//!
//! Values travel as `i128`: a boolean as 0 or 1, a double as its bits.

use quern_store::Type;

use super::dates::{self, DateFormat, Moment};
use super::evidence::*;
use super::spelling::{BOOLEANS, MARKERS};
use crate::text::{self, MICROS_PER_DAY, Number, POWERS_OF_TEN};

/// The greatest magnitude up to which doubles hold every integer.
pub(super) const SAFE_INTEGER: u64 = 1 << 53;

/// How a file writes its numbers, dates and missing values.
#[derive(Clone, Debug)]
pub struct Locale {
    /// The decimal mark, `.` or `,`.
    pub mark: u8,
    /// Whether digits may be in groups, as in `1,234`. That is safe only where the mark is known.
    pub grouping: bool,
    pub date_format: Option<DateFormat>,
    pub markers: Markers,
}

/// The cells that are null in any column but one of text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Markers {
    None,
    /// The empty text, which is how a file that quotes every field writes a null.
    Empty,
    /// Also `NA`, `NULL` and the like.
    Usual,
}

impl Default for Locale {
    fn default() -> Locale {
        Locale { mark: b'.', grouping: false, date_format: None, markers: Markers::Usual }
    }
}

pub(super) struct Guess<'a> {
    pub evidence: Evidence,
    /// The cell without spaces around it; for a number, with a point and no groups.
    text: &'a [u8],
    double: f64,
    micros: [Option<i64>; 2],
}

impl Locale {
    /// Which of the [`MARKERS`] the cell is.
    pub(super) fn marker(&self, cell: &[u8]) -> Option<usize> {
        let markers = match self.markers {
            Markers::Usual if cell.len() <= 4 => &MARKERS[..],
            Markers::Empty => &MARKERS[..1],
            _ => &[],
        };
        markers.iter().position(|marker| marker.len() == cell.len() && marker.bytes().eq(cell.iter().copied()))
    }

    /// What the cell alone shows. Readings outside `wanted` may be left out.
    pub(super) fn guess<'a>(&self, cell: &'a [u8], wanted: u16, scratch: &'a mut Vec<u8>) -> Guess<'a> {
        let text = cell.trim_ascii();
        let mut guess = Guess { evidence: Evidence::value(0), text, double: 0.0, micros: [None; 2] };
        if self.marker(text).is_some() {
            guess.evidence = Evidence::marker();
            return guess;
        }
        if wanted & NUMBERS != 0 {
            match pointed(text, self.mark, self.grouping, scratch) {
                Some(number) => guess.as_number(number, wanted),
                None if is_foreign_number(text, self) => {
                    guess.evidence = Evidence::value(NUMERIC).with_doubt(Doubt::Mark)
                }
                None => guess.as_not_finite(),
            }
        }
        if wanted & BOOLEAN != 0 && BOOLEANS.as_flattened().iter().any(|word| word.as_bytes() == text) {
            guess.evidence = Evidence::value(BOOLEAN);
        }
        if wanted & TIME != 0
            && let Some(micros) = dates::time(text).filter(|_| dates::is_whole_micros(text))
        {
            (guess.evidence, guess.micros) = (Evidence::value(TIME), [Some(micros); 2]);
        }
        if wanted & CALENDAR != 0
            && let Some(moment) = self.moment(text).filter(|_| dates::is_whole_micros(text))
        {
            guess.as_moment(&moment);
        }
        guess
    }

    fn moment(&self, text: &[u8]) -> Option<Moment> {
        let formatted = self.date_format.as_ref().and_then(|format| format.parse(text));
        formatted.or_else(|| dates::moment(text, self.date_format.is_some()))
    }

    /// The cell as a type that was not inferred. If `exact`, nothing of it may be lost: no digit and no leading zero.
    pub(super) fn declared(&self, cell: &[u8], ty: Type, exact: bool, scratch: &mut Vec<u8>) -> Option<i128> {
        let text = cell.trim_ascii();
        match ty {
            Type::Boolean => text::parse_boolean(text).filter(|_| !exact || text.len() > 3).map(i128::from),
            Type::Time | Type::Date | Type::Timestamp if exact && !dates::is_whole_micros(text) => None,
            Type::Time => dates::time(text).or_else(|| text::parse_time(text)).map(i128::from),
            Type::Date | Type::Timestamp => {
                let year_digits = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
                let micros = match self.moment(text) {
                    Some(Moment { has_century: false, .. }) => return None,
                    Some(Moment { micros: [Some(one), Some(other)], .. }) if one != other => return None,
                    Some(Moment { micros: [one, other], .. }) => i128::from(one.or(other)?),
                    None if matches!(year_digits, 1..=3) => return None,
                    None => {
                        let midnight = text::parse_date(text).map(|days| i128::from(days) * i128::from(MICROS_PER_DAY));
                        midnight.or_else(|| text::parse_timestamp(text).map(i128::from))?
                    }
                };
                let unit = i128::from(if ty == Type::Date { MICROS_PER_DAY } else { 1 });
                (micros % unit == 0).then_some(micros / unit).filter(|&value| i64::try_from(value).is_ok())
            }
            _ => {
                let Some((text, number)) = pointed(text, self.mark, self.grouping, scratch) else {
                    let word = text::parse_double(text).filter(|double| ty == Type::Double && !double.is_finite());
                    return word.map(|double| double.to_bits().into());
                };
                if exact && is_code(text, &number) {
                    return None;
                }
                let whole = |scale| number.scaled(scale).and_then(|(value, exact)| exact.then_some(value));
                match ty {
                    Type::Integer => whole(0).filter(|&value| i64::try_from(value).is_ok()),
                    Type::Decimal { precision, scale } => {
                        whole(scale).filter(|value| value.abs() < POWERS_OF_TEN[usize::from(precision)])
                    }
                    _ => {
                        let double = text::parse_double(text).filter(|double| double.is_finite())?;
                        let held = !exact || double_holds(text, &number, double) || whole(0) == Some(double as i128);
                        held.then_some(double.to_bits().into())
                    }
                }
            }
        }
    }
}

impl<'a> Guess<'a> {
    fn as_number(&mut self, (text, number): (&'a [u8], Number), wanted: u16) {
        if is_code(text, &number) {
            return;
        }
        self.text = text;
        let mut fits = DECIMAL | NUMERIC | if text::parse_integer(text).is_some() { INTEGER } else { 0 };
        if wanted & DOUBLE != 0 {
            self.double = text::parse_double(text).unwrap_or(f64::NAN);
            fits |= if double_holds(text, &number, self.double) { DOUBLE } else { 0 };
        }
        let scale = number.fraction.len() as i64 - i64::from(number.exponent);
        self.evidence = Evidence::value(fits).with_digits(number.significant().1, scale);
    }

    fn as_not_finite(&mut self) {
        let word = self.text.strip_prefix(b"-").unwrap_or(self.text);
        if matches!(word, b"nan" | b"NaN" | b"inf" | b"Inf" | b"Infinity") {
            self.double = text::parse_double(self.text).unwrap_or(f64::NAN);
            self.evidence = Evidence::value(DOUBLE | NUMERIC);
        }
    }

    /// Keeps what was found before, because a date in a format of digits alone is also a number.
    fn as_moment(&mut self, moment: &Moment) {
        let [month_first, day_first] = moment.micros;
        self.micros = moment.micros;
        self.evidence.fits |= CALENDAR | month_first.map_or(0, |_| MONTH_FIRST) | day_first.map_or(0, |_| DAY_FIRST);
        if !moment.has_century {
            self.evidence = self.evidence.with_doubt(Doubt::Century);
            return;
        }
        self.evidence.fits |= TIMESTAMP | if moment.has_time { 0 } else { DATE };
        if month_first.is_some() && day_first.is_some() && month_first != day_first {
            self.evidence = self.evidence.with_doubt(Doubt::Order);
        }
    }

    /// The value in a reading that the evidence allows. A marker has none.
    pub fn value(&self, reading: Reading) -> Option<i128> {
        let micros = self.micros[usize::from(reading.day_first)];
        match reading.ty {
            _ if self.evidence == Evidence::marker() => None,
            Type::Boolean => text::parse_boolean(self.text).map(i128::from),
            Type::Integer => text::parse_integer(self.text).map(i128::from),
            Type::Double => Some(self.double.to_bits().into()),
            Type::Decimal { precision, scale } => text::parse_decimal(self.text, precision, scale),
            Type::Date => micros.map(|micros| (micros / MICROS_PER_DAY).into()),
            _ => micros.map(i128::from),
        }
    }
}

/// Whether reading the text as a number would lose part of it: the zeros of `007`, or the plus of a phone number.
fn is_code(text: &[u8], number: &Number) -> bool {
    matches!(number.whole, [b'0', _, ..]) || text[0] == b'+'
}

/// Whether the double gives the digits back, printed as short as can be or to as many places as were written.
pub(crate) fn double_holds(text: &[u8], number: &Number, double: f64) -> bool {
    if number.whole.len() + usize::from(!text[0].is_ascii_digit()) == text.len() {
        return text::parse_integer(text).is_some_and(|integer| integer.unsigned_abs() <= SAFE_INTEGER);
    }
    let prints_as = |printed: &str| {
        let (digits, place) = number.significant();
        Number::parse(printed.as_bytes())
            .is_some_and(|other| other.significant().1 == place && other.significant().0.eq(digits))
    };
    match number.significant().0.len() {
        0 => true,
        ..=15 if double.is_normal() => true,
        count @ ..=64 if double.is_finite() => {
            prints_as(zmij::Buffer::new().format_finite(double)) || prints_as(&format!("{double:.*e}", count - 1))
        }
        _ => false,
    }
}

/// The number, respelled if need be with an ASCII minus, a point for its mark and nothing between groups of digits.
fn pointed<'a>(text: &'a [u8], mark: u8, grouping: bool, scratch: &'a mut Vec<u8>) -> Option<(&'a [u8], Number<'a>)> {
    if mark == b'.'
        && let Some(number) = Number::parse(text)
    {
        return Some((text, number));
    }
    let (sign, text) = match text {
        [sign @ (b'-' | b'+'), rest @ ..] => (Some(*sign), rest),
        _ => text.strip_prefix("\u{2212}".as_bytes()).map_or((None, text), |rest| (Some(b'-'), rest)),
    };
    let run = |text: &[u8]| text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let leading = run(text);
    let (head, mut rest) = text.split_at(leading);
    scratch.clear();
    scratch.extend(sign);
    scratch.extend_from_slice(head);
    let separators = [if mark == b'.' { "," } else { "." }, " ", "'", "\u{a0}", "\u{202f}", "’"];
    if grouping
        && matches!(leading, 1..=3)
        && text[0] != b'0'
        && let Some(separator) = separators.iter().find(|separator| rest.starts_with(separator.as_bytes()))
    {
        while let Some(group) = rest.strip_prefix(separator.as_bytes()).filter(|group| run(group) == 3) {
            scratch.extend_from_slice(&group[..3]);
            rest = &group[3..];
        }
    }
    match rest {
        [first, fraction @ ..] if *first == mark => {
            scratch.push(b'.');
            scratch.extend_from_slice(fraction);
        }
        [] | [b'e' | b'E', ..] => scratch.extend_from_slice(rest),
        _ => return None,
    }
    Number::parse(scratch).map(|number| (&scratch[..], number))
}

/// Whether the text has a comma or a point, and would be a number if the user named a mark.
fn is_foreign_number(text: &[u8], locale: &Locale) -> bool {
    !locale.grouping && text.iter().any(|byte| b",.".contains(byte)) && b",.".iter().any(|&mark| is_grouped(text, mark))
}

/// Whether the text is a number with that mark, if its digits may be in groups.
fn is_grouped(text: &[u8], mark: u8) -> bool {
    pointed(text, mark, true, &mut Vec::new()).is_some_and(|(text, number)| !is_code(text, &number))
}

/// The decimal mark that a cell has beyond doubt, because there are groups of digits in front of it: `1.234,5`.
pub(crate) fn number_mark(text: &[u8]) -> Option<u8> {
    let has_groups = |mark| is_grouped(text, mark) && pointed(text, mark, false, &mut Vec::new()).is_none();
    [b'.', b','].into_iter().find(|&mark| text.contains(&mark) && has_groups(mark))
}
