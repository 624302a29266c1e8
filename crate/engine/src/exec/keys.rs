//! The keys of groupings and joins as short runs of words, so that hashing, comparing and copying them never goes byte by byte.
//!
//! A key is its columns in turn: a number is one word (two if wide); a string is a four-byte length and its bytes,
//! padded with zeros to whole words. A null is zero or empty, and only a key with a null ends in a bitmap of them.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, BooleanArray, Decimal128Array, Float64Array, Int64Array};
use arrow_buffer::{NullBuffer, NullBufferBuilder};
use bytemuck::{cast_slice, cast_slice_mut};
use quern_store::encoding::mix;
use quern_store::strings::{Strings, StringsBuilder, copy_over, word_at};
use quern_store::{Physical, Result, double_from_key, double_key};

pub const PARTITIONS: usize = 128;

/// The keys of a batch. Reused from batch to batch.
#[derive(Default)]
pub struct Keys {
    words: Vec<u64>,
    /// Where each key starts, then the end. Not filled if `width` is set.
    starts: Vec<u32>,
    /// The words in every key, if they all have the same number.
    pub width: Option<usize>,
    pub hashes: Vec<u32>,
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
fn hash(key: &[u64]) -> u32 {
    (mix(key.iter().fold(0x243f_6a88_85a3_08d3, |hash, word| mix(hash ^ word))) >> 32) as u32
}

/// The rows in the order of their partitions, and where each partition starts. Each `level` of splitting uses other low
/// bits of the hash; the top bits place a key within its table.
pub fn partition_order(hashes: &[u32], level: u32) -> (Vec<u32>, [u32; PARTITIONS + 1]) {
    let partition = |hash: &u32| (hash >> (level * PARTITIONS.ilog2())) as usize % PARTITIONS;
    let mut starts = [0u32; PARTITIONS + 1];
    hashes.iter().for_each(|hash| starts[partition(hash) + 1] += 1);
    (1..=PARTITIONS).for_each(|index| starts[index] += starts[index - 1]);
    let (mut order, mut next) = (vec![0; hashes.len()], starts);
    for (row, hash) in hashes.iter().enumerate() {
        order[next[partition(hash)] as usize] = row as u32;
        next[partition(hash)] += 1;
    }
    (order, starts)
}

impl Keys {
    pub fn of(columns: &[ArrayRef], rows: usize) -> Keys {
        let mut keys = Keys::default();
        keys.fill(columns, rows);
        Keys { cursors: Vec::new(), ..keys }
    }

    #[inline(always)]
    fn span(&self, row: usize) -> (usize, usize) {
        match self.width {
            Some(width) => (row * width, width),
            None => (self.starts[row] as usize, (self.starts[row + 1] - self.starts[row]) as usize),
        }
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> &[u64] {
        let (start, length) = self.span(row);
        &self.words[start..start + length]
    }

    pub fn fixed<const WIDTH: usize>(&self) -> &[[u64; WIDTH]] {
        self.words.as_chunks().0
    }

    pub fn memory_bytes(&self) -> usize {
        8 * self.words.len() + 4 * (self.starts.len() + self.hashes.len())
    }

    /// Loads a word from each cache line of some keys.
    pub fn touch(&self, rows: Range<usize>) -> u64 {
        let start = |row: usize| self.width.map_or_else(|| self.starts[row] as usize, |width| row * width);
        let words = self.words[start(rows.start)..start(rows.end)].iter().step_by(8).fold(0, |all, word| all ^ word);
        self.hashes[rows].iter().step_by(16).fold(words, |all, &hash| all ^ u64::from(hash))
    }

    /// The same keys in another order.
    pub fn pick(&self, order: &[u32]) -> Keys {
        let rows = || order.iter().map(|&row| row as usize);
        let (mut words, mut starts) = (vec![0; self.words.len() + 4], Vec::new());
        if self.width == Some(1) {
            words.iter_mut().zip(rows()).for_each(|(word, row)| *word = self.words[row]);
        } else {
            let mut end = 0;
            starts.reserve_exact(order.len() + 1);
            starts.push(0);
            starts.extend(rows().map(|row| {
                let (start, length) = self.span(row);
                copy_over(cast_slice(&self.words), 8 * start, 8 * length, cast_slice_mut(&mut words), 8 * end);
                end += length;
                end as u32
            }));
        }
        let starts = if self.width.is_some() { Vec::new() } else { starts };
        Keys {
            words,
            starts,
            width: self.width,
            hashes: rows().map(|row| self.hashes[row]).collect(),
            cursors: Vec::new(),
        }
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
        let words = &self.words[..];
        self.hashes.extend(
            self.starts.iter().zip(&self.starts[1..]).map(|(&start, &end)| hash(&words[start as usize..end as usize])),
        );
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
    let bytes: &[u8] = cast_slice(words);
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
