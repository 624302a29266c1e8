//! A column on its way into a chunk: the arrays that it arrived in, and the pages made of them so far.

use std::ops::Range;

use arrow_array::{Array, ArrayRef};
use arrow_buffer::{BooleanBuffer, NullBufferBuilder};
use xxhash_rust::xxh3::xxh3_64;

use super::pages::PageEntry;
use crate::Writer;
use crate::encoding::nulls;
use crate::selection::STRIPE_ROWS;
use crate::strings::Strings;

pub struct Pieces {
    pub arrays: Vec<ArrayRef>,
    /// The first row of each array, then the count of all rows.
    starts: Vec<usize>,
    valid: Option<BooleanBuffer>,
}

#[derive(Default)]
pub struct PageWriter {
    entries: Vec<PageEntry>,
    pub bytes: Vec<u8>,
    pub rows: usize,
}

impl Pieces {
    pub fn new(mut arrays: Vec<ArrayRef>) -> Pieces {
        arrays.retain(|array| !array.is_empty());
        let (mut starts, mut valid) = (vec![0], NullBufferBuilder::new(0));
        for array in &arrays {
            match array.nulls().filter(|nulls| nulls.null_count() > 0) {
                Some(nulls) => valid.append_buffer(nulls),
                None => valid.append_n_non_nulls(array.len()),
            }
            starts.push(valid.len());
        }
        Pieces { arrays, starts, valid: valid.finish().map(|nulls| nulls.into_inner()) }
    }

    pub fn rows(&self) -> usize {
        self.starts[self.arrays.len()]
    }

    pub fn nulls(&self) -> usize {
        self.arrays.iter().map(|array| array.null_count()).sum()
    }

    pub fn has_nulls(&self) -> bool {
        self.valid.is_some()
    }

    #[inline]
    pub fn is_valid(&self, row: usize) -> bool {
        self.valid.as_ref().is_none_or(|valid| valid.value(row))
    }

    /// Gives each null a neighbour's value from its own page, so that it widens no block and no bound.
    pub fn fill_nulls(&self, words: &mut [u64]) {
        let Some(valid) = &self.valid else { return };
        let mut last = valid.set_indices().next().map_or(0, |row| words[row]);
        for (page, words) in words.chunks_mut(STRIPE_ROWS).enumerate() {
            let valid = valid.slice(page * STRIPE_ROWS, words.len());
            last = valid.set_indices().next().map_or(last, |row| words[row]);
            for row in (!&valid).set_indices() {
                words[row] = row.checked_sub(1).map_or(last, |before| words[before]);
            }
        }
    }

    /// The strings of some rows, a run from each array, with each run's first row.
    pub fn runs(&self, rows: Range<usize>) -> impl Iterator<Item = (usize, Strings<'_>)> {
        let first = self.starts.partition_point(|&start| start <= rows.start) - 1;
        (first..self.arrays.len()).map_while(move |piece| {
            let (start, end) = (rows.start.max(self.starts[piece]), rows.end.min(self.starts[piece + 1]));
            (start < end)
                .then(|| (start, Strings::of(&self.arrays[piece]).slice(start - self.starts[piece], end - start)))
        })
    }

    pub fn string(&self, row: usize) -> &[u8] {
        self.runs(row..row + 1).next().map_or(&[], |(_, strings)| strings.get(0))
    }

    pub fn text_bytes(&self) -> usize {
        self.arrays.iter().map(|array| Strings::of(array).bytes().len()).sum()
    }

    /// How many rows hold about `bytes` of text.
    pub fn rows_in(&self, bytes: usize) -> usize {
        (bytes as u64 * self.rows() as u64 / (self.text_bytes() + self.rows()) as u64).max(1) as usize
    }
}

impl PageWriter {
    /// Adds a page of the next `rows`. `write` appends its values, and returns their layout and the entry's two keys.
    pub fn add(&mut self, pieces: &Pieces, rows: usize, write: impl FnOnce(&mut Vec<u8>) -> (u8, u64, u64)) {
        let start = self.bytes.len();
        let nulls =
            pieces.valid.as_ref().map_or(0, |valid| nulls::encode(&valid.slice(self.rows, rows), &mut self.bytes));
        let (layout, min, max) = if nulls == rows { (0, 0, 0) } else { write(&mut self.bytes) };
        let page = &self.bytes[start..];
        self.entries.push(PageEntry {
            bytes: page.len() as u32,
            nulls: nulls as u16,
            layout,
            min,
            max,
            hash: xxh3_64(page),
        });
        self.rows += rows;
    }

    pub fn write_entries(&self, header: &mut Writer) {
        self.entries.iter().for_each(|entry| entry.write(header));
    }
}
