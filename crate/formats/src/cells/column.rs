//! Reads a run of cells into an array.

use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray, BooleanArray, Decimal128Array, Float64Array, Int64Array};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder, Buffer, NullBuffer};
use quern_store::{Field, Physical, Result, Type, Value, bail};

use super::evidence::{DOUBLE, EITHER_ORDER, NUMBERS};
use super::fast::{self, Window};
use super::guess::SAFE_INTEGER;
use super::spelling::{KEPT, MARKER, Recorder, double_style};
use super::{Cells, Doubt, Evidence, Locale, Reading, Span, quoted};
use crate::any::Any;
use crate::text::{self, MICROS_PER_DAY};

/// What decides a column's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// Its cells, of which earlier ones gave this evidence.
    Inferred(Evidence),
    /// The user, who thereby accepts that `007` is 7 and that a double is rounded.
    Named(Type),
    /// The table appended to, which takes only what it holds exactly.
    Existing(Type),
}

impl Rule {
    pub fn ty(&self) -> Type {
        self.reading().ty
    }

    pub fn reading(&self) -> Reading {
        match *self {
            Rule::Inferred(evidence) => evidence.reading(),
            Rule::Named(ty) | Rule::Existing(ty) => Reading { ty, day_first: false },
        }
    }
}

pub struct Column {
    pub array: ArrayRef,
    /// The rule given, with the evidence of these cells added.
    pub rule: Rule,
    /// What [`super::restore`] needs, for an inferred type.
    pub spelling: Vec<u8>,
    /// The rows that a type which was not inferred cannot hold. They are null in the array.
    pub refused: Vec<usize>,
}

impl Cells {
    pub fn read(&self, mut rule: Rule, locale: &Locale) -> Result<Column> {
        // A pass ends early where the evidence changes the reading, which it can do only a few times.
        loop {
            let mut pass = Pass::new(self, rule, locale);
            let array = pass.run()?;
            rule = pass.rule;
            if let Some(array) = array {
                let spelling = if matches!(rule, Rule::Inferred(_)) { pass.recorder.finish() } else { Vec::new() };
                return Ok(Column { array, rule, spelling, refused: pass.refused });
            }
        }
    }

    /// What the cells show, added to `evidence`.
    pub fn observe(&self, mut evidence: Evidence, locale: &Locale) -> Evidence {
        let mut scratch = Vec::new();
        for &span in self.spans.iter().filter(|&&span| span != Span::NULL) {
            if evidence.is_text() {
                break;
            }
            evidence.merge(locale.guess(self.text(span), evidence.fits, &mut scratch).evidence);
        }
        evidence
    }

    /// The first row that raises the doubt.
    pub fn find(&self, doubt: Doubt, locale: &Locale) -> Option<usize> {
        let mut scratch = Vec::new();
        (0..self.spans.len()).find(|&row| locale.guess(self.get(row), u16::MAX, &mut scratch).evidence.raises(doubt))
    }
}

/// Why the column does not take the cell, and the way out.
pub fn refusal(cell: &[u8], field: &Field, locale: &Locale) -> String {
    let Field { name, ty } = field;
    let hint = match ty {
        Type::Date | Type::Timestamp => "; if dates are written another way, pass dateFormat",
        _ if locale.guess(cell, NUMBERS, &mut Vec::new()).evidence.raises(Doubt::Mark) => {
            "; name the decimal mark with decimal"
        }
        _ => "; correct the value, or give the column a type that holds it",
    };
    format!("column \"{name}\" is {ty} and cannot hold {} exactly{hint}", quoted(cell))
}

/// One attempt to read the cells in one reading.
struct Pass<'a> {
    cells: &'a Cells,
    locale: &'a Locale,
    rule: Rule,
    reading: Reading,
    valid: Option<BooleanBufferBuilder>,
    recorder: Recorder,
    refused: Vec<usize>,
    scratch: Vec<u8>,
}

impl<'a> Pass<'a> {
    fn new(cells: &'a Cells, rule: Rule, locale: &'a Locale) -> Pass<'a> {
        let reading = rule.reading();
        let recorder = Recorder::new(if reading.ty == Type::Text { 0 } else { cells.spans.len() });
        Pass { cells, locale, rule, reading, valid: None, recorder, refused: Vec::new(), scratch: Vec::new() }
    }

    /// `None` if the reading has changed.
    fn run(&mut self) -> Result<Option<ArrayRef>> {
        let (cells, ty) = (self.cells, self.reading.ty);
        if let Rule::Inferred(evidence) = &mut self.rule {
            match ty {
                // One value is enough to choose a fast parser.
                Type::Null | Type::Text => {
                    for &span in cells.spans.iter().filter(|&&span| span != Span::NULL) {
                        if evidence.is_text() || evidence.reading() != self.reading {
                            break;
                        }
                        evidence.merge(self.locale.guess(cells.text(span), evidence.fits, &mut self.scratch).evidence);
                    }
                }
                // Otherwise each further place of scale would begin the pass again.
                Type::Decimal { .. } => *evidence = cells.observe(*evidence, self.locale),
                _ => {}
            }
            if evidence.reading() != self.reading {
                return Ok(None);
            }
        }
        Ok(match ty {
            Type::Null => Some(Value::Null.repeat(Physical::Bool, cells.spans.len())),
            Type::Text => Some(cells.to_text_array()?),
            Type::Binary | Type::Any => Some(self.bytes()),
            Type::Interval => bail!(Unsupported, "a column of type interval cannot be imported; import it as text"),
            _ if ty.physical() == Physical::Wide => {
                let values: Option<Vec<i128>> = (0..cells.spans.len()).map(|row| self.general(row)).collect();
                values.map(|values| Arc::new(Decimal128Array::new(values.into(), self.nulls())) as ArrayRef)
            }
            _ => self.narrow().map(|values| -> ArrayRef {
                match ty.physical() {
                    Physical::Bool => {
                        let values = BooleanBuffer::collect_bool(values.len(), |row| values[row] != 0);
                        Arc::new(BooleanArray::new(values, self.nulls()))
                    }
                    Physical::Float => Arc::new(Float64Array::new(Buffer::from_vec(values).into(), self.nulls())),
                    _ => Arc::new(Int64Array::new(values.into(), self.nulls())),
                }
            }),
        })
    }

    /// The values of a type that fits 64 bits.
    fn narrow(&mut self) -> Option<Vec<i64>> {
        let mark = self.locale.mark;
        let usual_dates = self.locale.date_format.is_none();
        // Until the order of day and month is known, each such date is evidence and takes the general path.
        let ordered = matches!(self.rule, Rule::Inferred(evidence) if evidence.fits & EITHER_ORDER != EITHER_ORDER);
        let day_first = self.reading.day_first;
        let local =
            |window: &Window, length| if ordered { fast::local_moment(window, length, day_first) } else { None };
        match self.reading.ty {
            Type::Boolean => self.fill(fast::boolean),
            Type::Integer => {
                let values = self.fill(|window, length| Some((fast::integer(window, length)?, 0)))?;
                let greatest = values.iter().fold(0, |greatest, value| value.unsigned_abs().max(greatest));
                let fits = if greatest > SAFE_INTEGER { NUMBERS & !DOUBLE } else { NUMBERS };
                self.add(Evidence::value(fits).with_digits(i64::from(greatest.max(1).ilog10()) + 1, 0));
                Some(values)
            }
            Type::Double => {
                let (mut whole, mut scale) = (0, 0);
                let values = self.fill(|window, length| {
                    let (double, before, after, style) = match fast::plain(window, length, mark) {
                        Some(plain) => {
                            (plain.double()?, plain.whole as i64, plain.scale as i64, double_style(plain.scale, mark))
                        }
                        None => fast::scientific(window, length, mark)
                            .map(|(double, before, after)| (double, before, after, KEPT))?,
                    };
                    (whole, scale) = (before.max(whole), after.max(scale));
                    Some((double.to_bits() as i64, style))
                })?;
                self.add(Evidence::value(NUMBERS).with_digits(whole, scale));
                Some(values)
            }
            Type::Decimal { precision, scale } if !matches!(self.rule, Rule::Inferred(_)) => {
                self.fill(|window, length| Some((fast::plain(window, length, mark)?.scaled(precision, scale)?, 0)))
            }
            Type::Time => self.fill(fast::time),
            Type::Date if usual_dates => self.fill(|window, length| {
                let local = || local(window, length).filter(|(_, has_time)| !has_time);
                fast::date(window, length).map(|days| (days, 0)).or_else(|| Some((local()?.0 / MICROS_PER_DAY, KEPT)))
            }),
            Type::Timestamp if usual_dates => self.fill(|window, length| {
                fast::timestamp(window, length).or_else(|| Some((local(window, length)?.0, KEPT)))
            }),
            _ => self.fill(|_, _| None),
        }
    }

    /// Adds what the fast parsers saw, which bears only on wider types than the one being read.
    fn add(&mut self, seen: Evidence) {
        if let Rule::Inferred(evidence) = &mut self.rule {
            evidence.merge(seen);
        }
    }

    #[inline(never)]
    fn fill(&mut self, mut fast: impl FnMut(&Window, usize) -> Option<(i64, u8)>) -> Option<Vec<i64>> {
        let cells = self.cells;
        let mut values = vec![0; cells.spans.len()];
        let mut row = 0;
        loop {
            let slots = values[row..].iter_mut().zip(&mut self.recorder.styles[row..]);
            for (&span, (value, style)) in cells.spans[row..].iter().zip(slots) {
                let Some(parsed) = fast(cells.window(span), span.length as usize) else { break };
                (*value, *style) = parsed;
                if parsed.1 == KEPT {
                    self.recorder.kept.push(cells.text(span));
                }
                row += 1;
            }
            if row == values.len() {
                return Some(values);
            }
            values[row] = self.general(row)? as i64;
            row += 1;
        }
    }

    /// The value of a cell in any spelling, and 0 for a null.
    fn general(&mut self, row: usize) -> Option<i128> {
        let span = self.cells.spans[row];
        let cell = self.cells.text(span);
        let value = if span == Span::NULL {
            None
        } else if let Some(marker) = self.locale.marker(cell) {
            self.recorder.styles[row] = MARKER + marker as u8;
            self.add(Evidence::marker());
            None
        } else if let Rule::Inferred(evidence) = &mut self.rule {
            let guess = self.locale.guess(cell, evidence.fits, &mut self.scratch);
            evidence.merge(guess.evidence);
            if evidence.reading() != self.reading {
                return None;
            }
            self.recorder.styles[row] = KEPT;
            self.recorder.kept.push(cell);
            guess.value(self.reading)
        } else {
            let exact = matches!(self.rule, Rule::Existing(_));
            let value = self.locale.declared(cell, self.reading.ty, exact, &mut self.scratch);
            if value.is_none() && self.locale.marker(cell.trim_ascii()).is_none() {
                self.refused.push(row);
            }
            value
        };
        if value.is_none() {
            self.set_null(row);
        }
        Some(value.unwrap_or(0))
    }

    fn set_null(&mut self, row: usize) {
        let rows = self.cells.spans.len();
        let valid = self.valid.get_or_insert_with(|| {
            let mut valid = BooleanBufferBuilder::new(rows);
            valid.append_n(rows, true);
            valid
        });
        valid.set_bit(row, false);
    }

    fn nulls(&mut self) -> Option<NullBuffer> {
        self.valid.take().map(|mut valid| NullBuffer::new(valid.finish()))
    }

    /// Binary as it is exported, or text as values of `any`.
    fn bytes(&mut self) -> ArrayRef {
        let (mut bytes, mut offsets) = (Vec::new(), vec![0]);
        for (row, &span) in self.cells.spans.iter().enumerate() {
            let cell = self.cells.text(span);
            if span == Span::NULL {
                self.set_null(row);
            } else if self.reading.ty == Type::Any {
                Any::Text(&String::from_utf8_lossy(cell)).encode(&mut bytes);
            } else if text::parse_binary(&mut bytes, cell).is_none() {
                self.set_null(row);
                self.refused.push(row);
            }
            offsets.push(bytes.len() as i32);
        }
        Arc::new(BinaryArray::new(arrow_buffer::OffsetBuffer::new(offsets.into()), bytes.into(), self.nulls()))
    }
}
