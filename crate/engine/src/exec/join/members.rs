//! Which integers are among a build's keys, as a bit for each. It stays in the processor's cache where an index would not.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef, BooleanArray, Int64Array};
use arrow_buffer::BooleanBuffer;
use quern_store::Result;

use crate::expr::Mapping;

/// However few the keys, they may span this many values if the look-ups are enough to pay for clearing the bits.
const MOST_SPAN: u64 = 1 << 26;

pub struct Members {
    least: i64,
    /// The last word is empty, and stands for all values beyond the others.
    words: Vec<u64>,
}

impl Members {
    /// `None` if the keys are too far apart.
    pub fn of(keys: &Int64Array, (least, most): (i64, i64), probe_rows: f64) -> Option<Members> {
        let span = most.abs_diff(least);
        if span > (128 * keys.len() as u64).max(MOST_SPAN.min(8 * probe_rows.min(1e12) as u64)) {
            return None;
        }
        let mut words = vec![0u64; (span / 64) as usize + 2];
        let mut add = |key: i64| words[(key.abs_diff(least) / 64) as usize] |= 1 << (key.abs_diff(least) % 64);
        match keys.null_count() {
            0 => keys.values().iter().copied().for_each(&mut add),
            _ => keys.iter().flatten().for_each(&mut add),
        }
        Some(Members { least, words })
    }

    /// The place of a key's word, and its bits up to the key's own, which is the highest.
    #[inline(always)]
    pub fn up_to(&self, key: i64) -> (usize, u64) {
        let offset = key.wrapping_sub(self.least) as u64;
        let at = (offset / 64).min(self.words.len() as u64 - 1) as usize;
        (at, self.words[at] << (63 - offset % 64))
    }

    /// For each word, the members before it. The last is the count of all.
    pub fn counts(&self) -> Vec<u32> {
        let counts =
            self.words.iter().scan(0, |total, word| Some(std::mem::replace(total, *total + word.count_ones())));
        counts.collect()
    }
}

impl Mapping for Members {
    fn name(&self) -> &'static str {
        "is_key"
    }

    /// A null is no member.
    fn apply(&self, operands: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
        let keys = operands[0].as_primitive::<Int64Type>();
        let word = |keys: &[i64]| {
            keys.iter().fold(0, |word, &key| word >> 1 | self.up_to(key).1 & 1 << 63) >> (64 - keys.len())
        };
        let bits = BooleanBuffer::new(keys.values().chunks(64).map(word).collect(), 0, rows);
        Ok(Arc::new(BooleanArray::new(keys.nulls().map_or(bits.clone(), |nulls| &bits & nulls.inner()), None)))
    }
}
