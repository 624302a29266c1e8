//! The hashes that hash and text indexes store. They are part of the file format, and must never change.

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float64Type, Int64Type};
use quern_store::strings::Strings;
use quern_store::{Physical, double_key};
use xxhash_rust::xxh3::xxh3_64;

use crate::expr::lower;

pub const GRAM_BITS: u32 = 18;

#[inline(always)]
fn scramble(word: u64) -> u64 {
    (word ^ word >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// 32 bits for each row of the columns. What a null hashes to does not matter, as no `=` finds it.
pub fn hashes(columns: &[ArrayRef], rows: usize) -> Vec<i64> {
    fn add(hashes: &mut [u64], words: impl Iterator<Item = u64>) {
        hashes.iter_mut().zip(words).for_each(|(hash, word)| *hash = scramble(*hash ^ word));
    }
    let mut hashes = vec![0; rows];
    for column in columns {
        match Physical::of(column) {
            Physical::Bool => add(&mut hashes, column.as_boolean().values().iter().map(u64::from)),
            Physical::Int => {
                add(&mut hashes, column.as_primitive::<Int64Type>().values().iter().map(|&value| value as u64))
            }
            Physical::Float => add(
                &mut hashes,
                column.as_primitive::<Float64Type>().values().iter().map(|v| double_key(v + 0.0) as u64),
            ),
            Physical::Wide => add(
                &mut hashes,
                column.as_primitive::<Decimal128Type>().values().iter().map(|v| xxh3_64(&v.to_le_bytes())),
            ),
            Physical::Text | Physical::Bytes => {
                let strings = Strings::of(column);
                add(&mut hashes, strings.spans().map(|(start, length)| xxh3_64(&strings.data[start..start + length])))
            }
        }
    }
    hashes.into_iter().map(|hash| (scramble(hash) >> 32) as i64).collect()
}

/// Calls `visit` with the hash of every three characters in a row, in lower case. `place` is the column's in the index.
#[inline(always)]
pub fn for_each_gram(text: &str, place: usize, mut visit: impl FnMut(usize)) {
    let (mut window, salt) = (0u64, scramble(place as u64));
    for (count, character) in text.chars().enumerate() {
        let folded = if character.is_ascii() { character.to_ascii_lowercase() } else { lower(character) };
        window = (window << 21 | u64::from(folded)) & (u64::MAX >> 1);
        if count >= 2 {
            visit((scramble(window ^ salt) >> (64 - GRAM_BITS)) as usize);
        }
    }
}
