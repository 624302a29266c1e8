//! What the codes of one column of one chunk stand for.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, BooleanArray, Decimal128Array, Float64Array, Int64Array};
use arrow_buffer::{BooleanBuffer, NullBuffer};

use super::codes::CodePage;
use super::{CodeSet, text};
use crate::selection::Selection;
use crate::strings::Strings;
use crate::{Physical, Reader, Result, Value, Writer, bail, double_from_key, double_key, take};

/// Every one is an exact double, so dividing by it rounds as parsing the decimal does.
pub(super) const POWERS_OF_TEN: [f64; 16] =
    [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];

/// Codes run from zero to `top`. A greater code means a value no smaller, the exceptions of `Decimals` apart.
pub struct Domain {
    pub top: u64,
    pub(crate) physical: Physical,
    pub(crate) mapping: Mapping,
    /// A hash of the mapping. Two domains with the same one give every code the same value.
    pub identity: u64,
}

/// The integer `base + code * step`.
#[derive(Clone, Copy)]
pub(crate) struct Line {
    pub base: i64,
    pub step: u64,
}

pub(crate) enum Mapping {
    /// The integer itself; for doubles, their [`double_key`].
    Linear(Line),
    /// The integer divided by `10^digits`. Doubles that have no such form take the last codes, in their own order.
    Decimals { line: Line, digits: usize, exceptions: Vec<f64> },
    /// The values in order.
    Dictionary(ArrayRef),
}

impl Line {
    #[inline(always)]
    fn at(self, code: u64) -> i64 {
        self.base.wrapping_add(code.wrapping_mul(self.step) as i64)
    }
}

/// Codes from anywhere, to be turned into values.
pub(crate) enum Codes<'a> {
    Listed(&'a [u64]),
    Selected(&'a [(CodePage<'a>, &'a Selection)]),
}

impl Codes<'_> {
    #[inline]
    pub(crate) fn map<T: Copy>(&self, map: impl Fn(u64) -> T + Copy) -> Vec<T> {
        match self {
            Codes::Listed(codes) => codes.iter().map(|&code| map(code)).collect(),
            Codes::Selected(pages) => {
                let mut values = Vec::with_capacity(pages.iter().map(|(_, selection)| selection.count).sum());
                pages.iter().for_each(|(page, selection)| page.extend(selection, &mut values, map));
                values
            }
        }
    }

    /// The codes of a domain of at most 2^32.
    #[inline(never)]
    pub(crate) fn narrow(&self) -> Vec<u32> {
        self.map(|code| code as u32)
    }

    #[inline(never)]
    fn along(&self, line: Line) -> Vec<i64> {
        match line.step {
            1 => self.map(|code| line.base.wrapping_add(code as i64)),
            _ => self.map(|code| line.at(code)),
        }
    }
}

impl Domain {
    pub(crate) fn new(physical: Physical, top: u64, mapping: Mapping) -> Domain {
        Domain { top, physical, mapping, identity: 0 }
    }

    pub(crate) fn of_dictionary(values: ArrayRef) -> Domain {
        Domain::new(Physical::of(&values), values.len() as u64 - 1, Mapping::Dictionary(values))
    }

    /// The least and greatest values of the codes `min..=max`.
    pub(crate) fn bounds(&self, min: u64, max: u64) -> (Value, Value) {
        let last = self.ordered_top();
        let ends =
            [min, last.clamp(min, max), last.saturating_add(1).clamp(min, max), max].map(|code| self.value(code));
        let pick = |wanted| ends.iter().reduce(|a, b| if b.compare(a) == wanted { b } else { a }).unwrap_or(&ends[0]);
        (pick(Ordering::Less).clone(), pick(Ordering::Greater).clone())
    }

    pub fn is_dictionary(&self) -> bool {
        matches!(self.mapping, Mapping::Dictionary(_))
    }

    /// The value of code zero and the step between codes, if values are plain integers.
    pub fn line(&self) -> Option<(i64, u64)> {
        match self.mapping {
            Mapping::Linear(line) if self.physical == Physical::Int => Some((line.base, line.step)),
            _ => None,
        }
    }

    /// The last code of the ordered part.
    fn ordered_top(&self) -> u64 {
        match &self.mapping {
            Mapping::Decimals { exceptions, .. } => self.top - exceptions.len() as u64,
            _ => self.top,
        }
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        match &self.mapping {
            Mapping::Linear(_) => 0,
            Mapping::Decimals { exceptions, .. } => 8 * exceptions.len(),
            Mapping::Dictionary(values) => crate::array_bytes(values),
        }
    }

    pub fn value(&self, code: u64) -> Value {
        match (&self.mapping, self.physical) {
            (Mapping::Linear(line), Physical::Bool) => Value::Bool(line.at(code) != 0),
            (Mapping::Linear(line), Physical::Float) => Value::Float(double_from_key(line.at(code))),
            (Mapping::Linear(line), Physical::Wide) => Value::Wide(line.at(code).into()),
            (Mapping::Linear(line), _) => Value::Int(line.at(code)),
            (Mapping::Decimals { line, digits, exceptions }, _) => match code.checked_sub(self.ordered_top() + 1) {
                Some(exception) => Value::Float(exceptions[exception as usize]),
                None => Value::Float(line.at(code) as f64 / POWERS_OF_TEN[*digits]),
            },
            (Mapping::Dictionary(values), _) => Value::at(values, code as usize),
        }
    }

    /// The values of some codes.
    pub fn values(&self, codes: &[u64], nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        self.decode(Codes::Listed(codes), nulls)
    }

    /// The value of every code in turn, and then a null.
    pub fn every_value(&self) -> Result<ArrayRef> {
        let codes: Vec<u64> = (0..=self.top).chain([0]).collect();
        let valid = BooleanBuffer::collect_bool(codes.len(), |code| code + 1 < codes.len());
        self.values(&codes, Some(valid.into()))
    }

    pub(crate) fn decode(&self, codes: Codes, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        Ok(match (&self.mapping, self.physical) {
            (Mapping::Dictionary(values), _) => take(values, &codes.narrow(), nulls)?,
            (Mapping::Linear(line), Physical::Bool) => {
                let codes = codes.narrow();
                let bits = BooleanBuffer::collect_bool(codes.len(), |row| codes[row] + line.base as u32 != 0);
                Arc::new(BooleanArray::new(bits, nulls))
            }
            (Mapping::Linear(line), Physical::Float) => {
                Arc::new(Float64Array::new(codes.along(*line).into_iter().map(double_from_key).collect(), nulls))
            }
            (Mapping::Linear(line), Physical::Wide) => {
                Arc::new(Decimal128Array::new(codes.along(*line).into_iter().map(i128::from).collect(), nulls))
            }
            (Mapping::Linear(line), _) => Arc::new(Int64Array::new(codes.along(*line).into(), nulls)),
            (Mapping::Decimals { line, digits, exceptions }, _) => {
                let (integers, scale) = (codes.along(*line), POWERS_OF_TEN[*digits]);
                let mut values: Vec<f64> = integers.iter().map(|&integer| exact_double(integer) / scale).collect();
                if !exceptions.is_empty() {
                    let first = line.at(self.ordered_top() + 1);
                    for (value, integer) in values.iter_mut().zip(integers).filter(|(_, integer)| *integer >= first) {
                        *value = exceptions[((integer - first) as u64 / line.step) as usize];
                    }
                }
                Arc::new(Float64Array::new(values.into(), nulls))
            }
        })
    }

    fn compare(&self, code: u64, value: &Value) -> Ordering {
        match (&self.mapping, value.as_bytes()) {
            (Mapping::Dictionary(values), Some(bytes)) => Strings::of(values).get(code as usize).cmp(bytes),
            _ => self.value(code).compare(value),
        }
    }

    /// The codes whose values lie in any of the ranges. Each end is a value and whether it is included.
    pub fn codes_in<'a>(&self, ranges: impl Iterator<Item = [Option<(&'a Value, bool)>; 2]>) -> CodeSet {
        let ordered = u128::from(self.ordered_top()) + 1;
        let mut codes = Vec::new();
        for [from, to] in ranges {
            for (start, end) in [(0, ordered), (ordered, u128::from(self.top) + 1)] {
                let low = from.map_or(start, |(value, included)| self.first_past(start, end, value, !included));
                let high = to.map_or(end, |(value, included)| self.first_past(low, end, value, included));
                if low < high {
                    codes.push((low as u64, (high - 1) as u64));
                }
            }
        }
        CodeSet::new(codes)
    }

    /// The first code of `low..high` whose value is above `value`, or equal to it unless `strictly`.
    fn first_past(&self, mut low: u128, mut high: u128, value: &Value, strictly: bool) -> u128 {
        if let (Some((base, step)), Value::Int(value)) = (self.line(), value) {
            let first = match value.abs_diff(base) {
                _ if *value < base => 0,
                above if strictly => u128::from(above / step) + 1,
                above => above.div_ceil(step).into(),
            };
            return first.clamp(low, high);
        }
        while low < high {
            let middle = (low + high) / 2;
            let order = self.compare(middle as u64, value);
            if order.is_lt() || (strictly && order.is_eq()) { low = middle + 1 } else { high = middle }
        }
        low
    }

    pub(crate) fn write(&self, out: &mut Writer) {
        let write_line = |tag, line: &Line, out: &mut Writer| {
            out.number(tag);
            out.signed(line.base);
            out.number(line.step);
        };
        out.number(self.top);
        match &self.mapping {
            Mapping::Linear(line) => write_line(0, line, out),
            Mapping::Decimals { line, digits, exceptions } => {
                write_line(1, line, out);
                out.count(*digits);
                out.list(exceptions, |value, out| out.word(value.to_bits()));
            }
            Mapping::Dictionary(values) => {
                out.number(2);
                match self.physical {
                    Physical::Int => write_rising(values.as_primitive::<Int64Type>().values().iter().copied(), out),
                    Physical::Float => {
                        write_rising(values.as_primitive::<Float64Type>().values().iter().map(|&v| double_key(v)), out)
                    }
                    _ => text::write_dictionary(Strings::of(values), out),
                }
            }
        }
    }

    pub(crate) fn read(input: &mut Reader, physical: Physical) -> Result<Domain> {
        let top = input.number()?;
        let start = input.0;
        let read_line =
            |input: &mut Reader| Result::<_>::Ok(Line { base: input.signed()?, step: input.number()?.max(1) });
        let mapping = match (input.number()?, physical) {
            (0, Physical::Bool | Physical::Int | Physical::Float | Physical::Wide) => {
                Mapping::Linear(read_line(input)?)
            }
            (1, Physical::Float) => Mapping::Decimals {
                line: read_line(input)?,
                digits: input.count(POWERS_OF_TEN.len() - 1)?,
                exceptions: input.list(|input| input.word().map(f64::from_bits))?,
            },
            (2, Physical::Int) => Mapping::Dictionary(Arc::new(Int64Array::from(read_rising(input, top)?))),
            (2, Physical::Float) => {
                let values = read_rising(input, top)?.into_iter().map(double_from_key);
                Mapping::Dictionary(Arc::new(Float64Array::from_iter_values(values)))
            }
            (2, Physical::Text | Physical::Bytes) => Mapping::Dictionary(text::read_dictionary(input, physical)?),
            _ => bail!(Corrupt, "a column's encoding does not fit its type"),
        };
        match &mapping {
            Mapping::Decimals { exceptions, .. } if exceptions.len() as u64 > top || top == u64::MAX => {}
            Mapping::Dictionary(values) if (values.len() as u64).checked_sub(1) != Some(top) => {}
            _ => {
                // Exceptions are counted back from `top`, so it is part of what their codes mean.
                let seed = if matches!(&mapping, Mapping::Decimals { exceptions, .. } if !exceptions.is_empty()) {
                    top
                } else {
                    0
                };
                let identity = xxhash_rust::xxh3::xxh3_64_with_seed(&start[..start.len() - input.0.len()], seed);
                return Ok(Domain { top, physical, mapping, identity });
            }
        }
        bail!(Corrupt, "a column's codes do not fit its values")
    }
}

/// `integer as f64` for magnitudes below 2^51, in a form that wasm can vectorise.
#[inline(always)]
fn exact_double(integer: i64) -> f64 {
    const SHIFT: f64 = (3u64 << 51) as f64;
    f64::from_bits(SHIFT.to_bits().wrapping_add_signed(integer)) - SHIFT
}

fn write_rising(values: impl Iterator<Item = i64>, out: &mut Writer) {
    let mut last = 0;
    values.for_each(|value| out.number(value.wrapping_sub(std::mem::replace(&mut last, value)) as u64));
}

fn read_rising(input: &mut Reader, top: u64) -> Result<Vec<i64>> {
    let mut last = 0i64;
    let next = |_| {
        last = last.wrapping_add_unsigned(input.number()?);
        Ok(last)
    };
    (0..=top).map(next).collect()
}
