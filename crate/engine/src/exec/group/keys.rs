//! Group keys as short runs of words, so that hashing, comparing and copying them never goes byte by byte.
//!
//! A key is its columns in turn: a number is one word (two if wide); a string is a four-byte length and its bytes,
//! padded with zeros to whole words. A null is zero or empty, and only a key with a null ends in a bitmap of them.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, BooleanArray, Decimal128Array, Float64Array, Int64Array};
use arrow_buffer::{NullBuffer, NullBufferBuilder};
use quern_store::encoding::mix;
use quern_store::strings::{Strings, StringsBuilder, word_at};
use quern_store::{Physical, Result, double_from_key, double_key};

/// The keys of a batch. Reused from batch to batch.
#[derive(Default)]
pub struct Keys {
    words: Vec<u64>,
    /// Where each key starts, then the end. Not filled if `width` is set.
    starts: Vec<u32>,
    /// The words in every key, if they all have the same number.
    pub width: Option<usize>,
    pub hashes: Vec<u64>,
    cursors: Vec<u32>,
}

#[inline(always)]
fn text_words(length: usize) -> usize {
    (length + 4).div_ceil(8)
}

fn fixed_words(physical: Physical) -> Option<usize> {
    match physical {
        Physical::Bool | Physical::Int | Physical::Float => Some(1),
        Physical::Wide => Some(2),
        Physical::Text | Physical::Bytes => None,
    }
}

#[inline(always)]
fn hash(key: &[u64]) -> u64 {
    mix(key.iter().fold(0x243f_6a88_85a3_08d3, |hash, word| mix(hash ^ word)))
}

impl Keys {
    #[inline(always)]
    pub fn get(&self, row: usize) -> &[u64] {
        match self.width {
            Some(width) => &self.words[row * width..][..width],
            None => &self.words[self.starts[row] as usize..self.starts[row + 1] as usize],
        }
    }

    pub fn fixed<const WIDTH: usize>(&self) -> &[[u64; WIDTH]] {
        self.words.as_chunks().0
    }

    pub fn fill(&mut self, columns: &[ArrayRef], rows: usize) {
        let complete = columns.iter().fold(None, |all, column| NullBuffer::union(all.as_ref(), column.nulls()));
        let complete = complete.filter(|complete| complete.null_count() > 0);
        let widths = columns.iter().map(|column| fixed_words(Physical::of(column)));
        let fixed: usize = widths.clone().flatten().sum();
        self.width = widths.sum::<Option<usize>>().filter(|_| complete.is_none());
        self.words.clear();
        self.hashes.clear();
        if self.width.is_some() {
            self.words.resize(rows * fixed, 0);
            let mut offset = 0;
            for column in columns {
                write_numbers(column, &mut self.words, (offset..).step_by(fixed));
                offset += fixed_words(Physical::of(column)).unwrap_or(0);
            }
            match fixed {
                0 => self.hashes.resize(rows, 0),
                1 => self.hashes.extend(self.words.as_chunks::<1>().0.iter().map(|key| hash(key))),
                2 => self.hashes.extend(self.words.as_chunks::<2>().0.iter().map(|key| hash(key))),
                _ => self.hashes.extend(self.words.chunks_exact(fixed).map(hash)),
            }
            return;
        }
        self.lay_out(columns, rows, fixed, complete.as_ref());
        for column in columns {
            self.write_column(column);
        }
        for (index, nulls) in columns.iter().enumerate().filter_map(|(index, column)| Some((index, column.nulls()?))) {
            for row in (!nulls.inner()).set_indices() {
                self.words[self.cursors[row] as usize + index / 64] |= 1 << (index % 64);
            }
        }
        self.hashes.extend(self.starts.windows(2).map(|ends| hash(&self.words[ends[0] as usize..ends[1] as usize])));
    }

    /// Works out where each key starts, and points the cursors there.
    fn lay_out(&mut self, columns: &[ArrayRef], rows: usize, fixed: usize, complete: Option<&NullBuffer>) {
        let sizes = &mut self.cursors;
        sizes.clear();
        sizes.resize(rows, fixed as u32);
        for column in columns.iter().filter(|column| fixed_words(Physical::of(column)).is_none()) {
            let strings = Strings::of(column);
            sizes.iter_mut().zip(strings.spans()).for_each(|(size, (_, length))| *size += text_words(length) as u32);
            for_each_null(column, |row| sizes[row] -= text_words(strings.span(row).1) as u32 - 1);
        }
        if let Some(complete) = complete {
            (!complete.inner()).set_indices().for_each(|row| sizes[row] += columns.len().div_ceil(64) as u32);
        }
        let mut end = 0;
        sizes.iter_mut().for_each(|size| end += std::mem::replace(size, end));
        self.starts.clear();
        self.starts.extend_from_slice(sizes);
        self.starts.push(end);
        // A short string is written as three words whatever its length.
        self.words.resize(end as usize + 2, 0);
    }

    fn write_column(&mut self, column: &ArrayRef) {
        let Keys { words, cursors, .. } = self;
        if let Some(width) = fixed_words(Physical::of(column)) {
            write_numbers(column, words, cursors.iter().map(|&cursor| cursor as usize));
            for_each_null(column, |row| words[cursors[row] as usize..][..width].fill(0));
            cursors.iter_mut().for_each(|cursor| *cursor += width as u32);
            return;
        }
        let (strings, nulls) = (Strings::of(column), column.nulls().filter(|nulls| nulls.null_count() > 0));
        for (row, (cursor, (start, length))) in cursors.iter_mut().zip(strings.spans()).enumerate() {
            let length = if nulls.is_some_and(|nulls| nulls.is_null(row)) { 0 } else { length };
            let part = |skip: usize| word_at(strings.data, start + skip, length.saturating_sub(skip));
            let (key, count) = (&mut words[*cursor as usize..], text_words(length));
            // The words past the string's end are zero, so adding them in leaves whatever follows as it is.
            for (word, part) in key[..3].iter_mut().zip([part(0) << 32 | length as u64, part(4), part(12)]) {
                *word |= part;
            }
            (3..count).for_each(|index| key[index] = part(8 * index - 4));
            *cursor += count as u32;
        }
    }
}

fn for_each_null(column: &dyn Array, visit: impl FnMut(usize)) {
    if let Some(nulls) = column.nulls().filter(|nulls| nulls.null_count() > 0) {
        (!nulls.inner()).set_indices().for_each(visit);
    }
}

#[inline]
fn write_numbers(column: &dyn Array, words: &mut [u64], places: impl Iterator<Item = usize>) {
    match Physical::of(column) {
        Physical::Bool => places.zip(column.as_boolean().values()).for_each(|(at, value)| words[at] = value.into()),
        Physical::Int => {
            places.zip(column.as_primitive::<Int64Type>().values()).for_each(|(at, &value)| words[at] = value as u64)
        }
        Physical::Float => {
            let values = column.as_primitive::<Float64Type>().values();
            places.zip(values).for_each(|(at, value)| words[at] = double_key(value + 0.0) as u64)
        }
        _ => {
            let values = column.as_primitive::<Decimal128Type>().values();
            places
                .zip(values)
                .for_each(|(at, &value)| (words[at], words[at + 1]) = (value as u64, (value >> 64) as u64))
        }
    }
}

/// Turns keys back into columns. Each is given as its range in `words`.
pub fn decode(words: &[u64], mut keys: Vec<(u32, u32)>, kinds: &[Physical]) -> Result<Vec<ArrayRef>> {
    let bytes: &[u8] = bytemuck::cast_slice(words);
    let mut firsts: Vec<Vec<u32>> = Vec::new();
    for &kind in kinds {
        firsts.push(keys.iter().map(|&(start, _)| start).collect());
        let size = |start: u32| fixed_words(kind).unwrap_or_else(|| text_words(words[start as usize] as u32 as usize));
        keys.iter_mut().for_each(|(start, _)| *start += size(*start) as u32);
    }
    let has_nulls = keys.iter().any(|(start, end)| start < end);
    let column = |(index, (kind, firsts)): (usize, (&Physical, Vec<u32>))| {
        let mut nulls = NullBufferBuilder::new(keys.len());
        for &(start, end) in keys.iter().filter(|_| has_nulls) {
            nulls.append(start == end || words[start as usize + index / 64] >> (index % 64) & 1 == 0);
        }
        let (nulls, firsts) = (nulls.finish(), firsts.iter().map(|&first| first as usize));
        Ok(match kind {
            Physical::Bool => Arc::new(BooleanArray::new(firsts.map(|at| words[at] != 0).collect(), nulls)) as ArrayRef,
            Physical::Int => Arc::new(Int64Array::new(firsts.map(|at| words[at] as i64).collect(), nulls)),
            Physical::Float => {
                Arc::new(Float64Array::new(firsts.map(|at| double_from_key(words[at] as i64)).collect(), nulls))
            }
            Physical::Wide => {
                let values = firsts.map(|at| i128::from(words[at]) | i128::from(words[at + 1] as i64) << 64);
                Arc::new(Decimal128Array::new(values.collect(), nulls))
            }
            Physical::Text | Physical::Bytes => {
                let length = |at: usize| words[at] as u32 as usize;
                let mut strings = StringsBuilder::with_capacity(keys.len(), firsts.clone().map(length).sum());
                firsts.for_each(|at| strings.push(bytes, 8 * at + 4, length(at)));
                strings.finish(*kind, nulls)?
            }
        })
    };
    kinds.iter().zip(firsts).enumerate().map(column).collect()
}
