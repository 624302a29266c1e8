//! One column of one chunk: a header that lists its pages, and the pages.

mod encoder;
mod header;
mod reader;

pub use encoder::{ColumnEncoder, EncodedColumn};
pub use reader::{Column, Verdict};

use crate::{Reader, Result, Value, Writer};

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
    /// Bounds keep this many bytes of text.
    const TEXT_BYTES: usize = 48;

    /// The bounds of strings of which the least begins with `min` and the greatest with `max`.
    pub(crate) fn of_prefixes(nulls: u64, min: &[u8], max: &[u8]) -> Summary {
        let min = Value::Bytes(min[..min.len().min(Summary::TEXT_BYTES)].to_vec());
        Summary { nulls, min, max: Value::past_prefix(&max[..max.len().min(Summary::TEXT_BYTES)]) }
    }

    pub(crate) fn merge(&mut self, other: &Summary) {
        self.nulls += other.nulls;
        if other.min.compare(&self.min).is_lt() {
            self.min = other.min.clone();
        }
        if other.max.compare(&self.max).is_gt() {
            self.max = other.max.clone();
        }
    }

    pub(crate) fn write(&self, out: &mut Writer) {
        out.number(self.nulls);
        out.value(&self.min);
        out.value(&self.max);
    }

    pub(crate) fn read(input: &mut Reader) -> Result<Summary> {
        Ok(Summary { nulls: input.number()?, min: input.value()?, max: input.value()? })
    }
}
