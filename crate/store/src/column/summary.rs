//! Bounds on some rows of a column.

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef};

use crate::strings::{Strings, common_prefix, word_at};
use crate::{Physical, Reader, Result, Value, Writer, compare_doubles};

/// Bounds keep at most this many bytes of text.
const TEXT_BYTES: usize = 256;

/// What is known of some rows of a column without reading them.
#[derive(Clone, Debug)]
pub struct Summary {
    pub nulls: u64,
    /// No value is below this. For text it is bytes, and perhaps cut short.
    pub min: Value,
    /// No value is above this. It is null, which sorts last, if no short bound exists.
    pub max: Value,
}

impl Summary {
    /// Bounds that rule out no value.
    pub fn open(physical: Physical, nulls: u64) -> Summary {
        let min = match physical {
            Physical::Bool => Value::Bool(false),
            Physical::Int => Value::Int(i64::MIN),
            Physical::Float => Value::Float(f64::NEG_INFINITY),
            Physical::Wide => Value::Wide(i128::MIN),
            Physical::Text | Physical::Bytes => Value::Bytes(Vec::new()),
        };
        Summary { nulls, min, max: Value::Null }
    }

    /// Bounds on strings: what they all begin with, and the least and greatest of their next eight bytes.
    pub(crate) fn of_strings(data: &[u8], spans: impl Iterator<Item = (usize, usize)> + Clone) -> Option<Summary> {
        let (start, length) = spans.clone().next()?;
        let mut prefix = &data[start..start + length.min(TEXT_BYTES - 8)];
        for (start, length) in spans.clone() {
            prefix = &prefix[..common_prefix(prefix, &data[start..start + length])];
            if prefix.is_empty() {
                break;
            }
        }
        let keys = spans.map(|(start, length)| word_at(data, start + prefix.len(), length - prefix.len()).swap_bytes());
        let (min, max) = keys.fold((u64::MAX, 0), |(min, max), key| (min.min(key), max.max(key)));
        // Zeros at the end of the least key may be padding, and a bound without them is no greater.
        let min = [prefix, &min.to_be_bytes()[..8 - min.trailing_zeros() as usize / 8]].concat();
        Some(Summary {
            nulls: 0,
            min: Value::Bytes(min),
            max: Value::past_prefix(&[prefix, &max.to_be_bytes()].concat()),
        })
    }

    /// The bounds of an array's values, unless all are null. Its nulls are left uncounted.
    pub(crate) fn of(array: &ArrayRef) -> Option<Summary> {
        let (min, max) = match Physical::of(array) {
            Physical::Bool => {
                let values = || array.as_boolean().iter().flatten();
                (Value::Bool(values().min()?), Value::Bool(values().max()?))
            }
            Physical::Int => {
                let values = || array.as_primitive::<Int64Type>().iter().flatten();
                (Value::Int(values().min()?), Value::Int(values().max()?))
            }
            Physical::Wide => {
                let values = || array.as_primitive::<Decimal128Type>().iter().flatten();
                (Value::Wide(values().min()?), Value::Wide(values().max()?))
            }
            Physical::Float => {
                let (values, order) = (
                    || array.as_primitive::<Float64Type>().iter().flatten(),
                    |a: &f64, b: &f64| compare_doubles(*a, *b),
                );
                (Value::Float(values().min_by(order)?), Value::Float(values().max_by(order)?))
            }
            Physical::Text | Physical::Bytes => {
                let (strings, nulls) = (Strings::of(array), array.nulls());
                let valid = (0..array.len()).filter(|&row| nulls.is_none_or(|nulls| nulls.is_valid(row)));
                return Summary::of_strings(strings.data, valid.map(|row| strings.span(row)));
            }
        };
        Some(Summary { nulls: 0, min, max })
    }

    /// Bounds that cover all the given ones.
    pub fn covering<'a>(mut summaries: impl Iterator<Item = &'a Summary>, nulls: u64) -> Option<Summary> {
        let first = summaries.next()?;
        let (min, max) = summaries.fold((&first.min, &first.max), |(min, max), other| {
            (
                std::cmp::min_by(min, &other.min, |a, b| a.compare(b)),
                std::cmp::max_by(max, &other.max, |a, b| a.compare(b)),
            )
        });
        Some(Summary { nulls, min: min.clone(), max: max.clone() })
    }

    pub fn write(&self, out: &mut Writer) {
        out.number(self.nulls);
        out.value(&self.min);
        out.value(&self.max);
    }

    pub fn read(input: &mut Reader) -> Result<Summary> {
        Ok(Summary { nulls: input.number()?, min: input.value()?, max: input.value()? })
    }
}
