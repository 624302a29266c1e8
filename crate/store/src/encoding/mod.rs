//! How values become pages, and the kernels that work on pages without decoding them.
//!
//! Most columns are stored as *codes*: unsigned integers that a [`Domain`] maps to values in the same order. So one set
//! of kernels filters and groups integers, dates, doubles and repeated text. Other text is stored as strings.

mod code_set;
pub(crate) mod codes;
pub(crate) mod dictionary;
pub(crate) mod domain;
pub(crate) mod fit;
mod lanes;
mod matcher;
pub(crate) mod nulls;
mod symbols;
pub(crate) mod text;

pub use code_set::CodeSet;
pub use dictionary::Interner;
pub use domain::Domain;

/// The bits needed to hold `value`.
#[inline]
pub fn bit_width(value: u64) -> usize {
    64 - value.leading_zeros() as usize
}

/// Spreads a word's bits, so that the high ones of the result can index a hash table.
#[inline(always)]
pub fn mix(word: u64) -> u64 {
    (word ^ word >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// Up to `count` rows spread over `0..rows`, jittered so that a period in the data cannot hide values.
pub(crate) fn sample_rows(rows: usize, count: usize) -> impl Iterator<Item = usize> + Clone {
    let stride = rows.div_ceil(count).max(1);
    (0..rows / stride).map(move |index| index * stride + (mix(mix(index as u64)) >> 40) as usize % stride)
}

/// Pages and their parts start on 8-byte boundaries, so they can be read as words in place.
pub(crate) fn pad(bytes: &mut Vec<u8>) {
    bytes.resize(bytes.len().next_multiple_of(8), 0);
}
