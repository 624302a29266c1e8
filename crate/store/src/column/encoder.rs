//! Encodes one column of a chunk, in steps short enough for the coordinator to take one between messages.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, BooleanArray};
use arrow_buffer::BooleanBuffer;

use super::pieces::{PageWriter, Pieces};
use super::text_encoder::TextEncoder;
use super::{CODES, Summary, Values};
use crate::encoding::dictionary::Interner;
use crate::encoding::{Domain, bit_width, codes, fit, pad, sample_rows};
use crate::selection::STRIPE_ROWS;
use crate::strings::{Strings, StringsBuilder};
use crate::{Physical, Result, Writer};

/// The text that one step puts into a dictionary.
const STEP_BYTES: usize = 1 << 20;

/// How a column will mostly be read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Scans,
    /// A key or an index: the header stays small, and little is decoded for one value.
    Lookups,
    /// It stands for a column of another format, and is never stored. Nothing is done only to make it smaller.
    Passing,
    /// The records of the row layout, which are kept as they are in short pages.
    Records,
}

pub struct EncodedColumn {
    pub header: Vec<u8>,
    pub pages: Vec<u8>,
    pub summary: Summary,
}

pub struct ColumnEncoder {
    physical: Physical,
    purpose: Purpose,
    pieces: Pieces,
    stage: Stage,
}

enum Stage {
    Start,
    Interning { interner: Interner, ids: Vec<u64> },
    Packing { domain: Domain, codes: Vec<u64> },
    Compressing(TextEncoder),
}

impl EncodedColumn {
    pub(super) fn new(mut header: Writer, pages: PageWriter, summary: Summary) -> EncodedColumn {
        pad(&mut header.0);
        EncodedColumn { header: header.0, pages: pages.bytes, summary }
    }
}

impl ColumnEncoder {
    /// Returns nothing if every value is null: such a column is not stored.
    pub fn new(arrays: Vec<ArrayRef>, purpose: Purpose) -> Option<ColumnEncoder> {
        let physical = Physical::of(arrays.iter().find(|array| array.null_count() < array.len())?);
        Some(ColumnEncoder { physical, purpose, pieces: Pieces::new(arrays), stage: Stage::Start })
    }

    /// With [`Purpose::Passing`]. A dictionary is kept, so that no row's string is hashed.
    pub(super) fn passing(values: Values) -> Result<Option<ColumnEncoder>> {
        let (dictionary, codes, nulls) = match values {
            Values::Plain(arrays) => return Ok(ColumnEncoder::new(arrays, Purpose::Passing)),
            Values::Coded { dictionary, codes, nulls } => (dictionary, codes, nulls),
        };
        // Once there are codes, the pieces are asked only which rows are null.
        let rows = BooleanArray::new(BooleanBuffer::new_unset(codes.len()), nulls);
        let Some(encoder) = ColumnEncoder::new(vec![Arc::new(rows)], Purpose::Passing) else { return Ok(None) };
        let (mut interner, strings) = (Interner::default(), Strings::of(&dictionary));
        let ids: Vec<u32> = strings.spans().map(|(start, length)| interner.id(strings.data, start, length)).collect();
        let mut encoder = ColumnEncoder { physical: Physical::of(&dictionary), ..encoder };
        let (domain, ranks) = encoder.sorted(&interner)?;
        let ranks: Vec<u32> = ids.iter().map(|&id| ranks[id as usize]).collect();
        let mut codes: Vec<u64> = codes.iter().map(|&code| ranks[code as usize].into()).collect();
        encoder.pieces.fill_nulls(&mut codes);
        encoder.stage = Stage::Packing { domain, codes };
        Ok(Some(encoder))
    }

    /// Does some of the work, and returns the column after the last of it.
    pub fn step(&mut self) -> Result<Option<EncodedColumn>> {
        self.stage = match std::mem::replace(&mut self.stage, Stage::Start) {
            Stage::Start => self.start()?,
            Stage::Interning { interner, ids } if ids.len() < self.pieces.rows() => self.intern(interner, ids),
            Stage::Interning { interner, ids } => self.sort_dictionary(&interner, ids)?,
            Stage::Packing { domain, codes } => return Ok(Some(self.pack(&domain, &codes))),
            Stage::Compressing(encoder) if encoder.is_done(&self.pieces) => {
                return Ok(Some(encoder.finish(&self.pieces)));
            }
            Stage::Compressing(mut encoder) => {
                encoder.step(&self.pieces);
                Stage::Compressing(encoder)
            }
        };
        Ok(None)
    }

    fn as_strings(&self) -> Stage {
        Stage::Compressing(TextEncoder::new(&self.pieces, self.purpose, None))
    }

    fn start(&mut self) -> Result<Stage> {
        let rows = self.pieces.rows();
        if matches!(self.physical, Physical::Text | Physical::Bytes) {
            let interning = || Stage::Interning { interner: Interner::default(), ids: Vec::with_capacity(rows) };
            return Ok(if self.purpose != Purpose::Records && self.repeats_enough() {
                interning()
            } else {
                self.as_strings()
            });
        }
        let arrays = &self.pieces.arrays;
        let is_wide = |array: &ArrayRef| {
            array.as_primitive::<Decimal128Type>().iter().flatten().any(|v| i64::try_from(v).is_err())
        };
        if self.physical == Physical::Wide && arrays.iter().any(is_wide) {
            return self.spell_out_wide();
        }
        let mut words: Vec<u64> = Vec::with_capacity(rows);
        for array in arrays {
            match self.physical {
                Physical::Bool => words.extend(array.as_boolean().values().iter().map(u64::from)),
                Physical::Int => words.extend(array.as_primitive::<Int64Type>().values().iter().map(|&v| v as u64)),
                Physical::Float => {
                    words.extend(array.as_primitive::<Float64Type>().values().iter().map(|v| v.to_bits()))
                }
                _ => words.extend(array.as_primitive::<Decimal128Type>().values().iter().map(|&v| v as u64)),
            }
        }
        self.pieces.fill_nulls(&mut words);
        let domain = fit::numbers(self.physical, &mut words, self.purpose != Purpose::Passing);
        Ok(Stage::Packing { domain, codes: words })
    }

    fn spell_out_wide(&mut self) -> Result<Stage> {
        let summaries: Vec<Summary> = self.pieces.arrays.iter().filter_map(Summary::of).collect();
        for array in &mut self.pieces.arrays {
            let mut strings = StringsBuilder::with_capacity(array.len(), 16 * array.len());
            let values = array.as_primitive::<Decimal128Type>().values();
            values.iter().for_each(|value| strings.push(&value.to_le_bytes(), 0, 16));
            *array = strings.finish(Physical::Bytes, array.nulls().cloned())?;
        }
        Ok(Stage::Compressing(TextEncoder::new(&self.pieces, self.purpose, Summary::covering(summaries.iter(), 0))))
    }

    /// A dictionary with more values than this would not pay.
    fn most_distinct(&self) -> usize {
        (self.pieces.rows() - self.pieces.nulls()) * 2 / 5 + 1
    }

    /// Estimates from a sample whether a dictionary is worth trying.
    fn repeats_enough(&self) -> bool {
        let (mut interner, mut counts, mut sampled, mut as_before) = (Interner::default(), Vec::new(), 0, 0);
        let pieces = &self.pieces;
        for row in sample_rows(pieces.rows(), pieces.rows_in(STEP_BYTES).min(4096)).filter(|&row| pieces.is_valid(row))
        {
            let value = pieces.string(row);
            let id = interner.id(value, 0, value.len()) as usize;
            counts.resize(counts.len().max(id + 1), 0);
            counts[id] += 1;
            sampled += 1;
            as_before += usize::from(row > 0 && pieces.string(row - 1) == value);
        }
        let seen = |times| counts.iter().filter(|&&count| count == times).count();
        // Chao's estimate of the values that the sample missed.
        let distinct = counts.len() + seen(1) * seen(1) / (2 * seen(2) + 1);
        distinct <= self.most_distinct() || 2 * as_before > sampled
    }

    fn intern(&self, mut interner: Interner, mut ids: Vec<u64>) -> Stage {
        let pieces = &self.pieces;
        for (first, strings) in pieces.runs(ids.len()..pieces.rows().min(ids.len() + pieces.rows_in(STEP_BYTES))) {
            ids.extend(strings.spans().enumerate().map(|(row, (start, length))| {
                if pieces.is_valid(first + row) { interner.id(strings.data, start, length).into() } else { 0u64 }
            }));
        }
        let (distinct, most_bytes) =
            (interner.strings(), if self.purpose == Purpose::Lookups { 64 << 10 } else { 16 << 20 });
        if distinct.count() > self.most_distinct() || distinct.bytes().len() > most_bytes {
            return self.as_strings();
        }
        Stage::Interning { interner, ids }
    }

    /// The strings in order, and the place among those of each id.
    fn sorted(&self, interner: &Interner) -> Result<(Domain, Vec<u32>)> {
        let (order, strings) = (interner.sorted_ids(), interner.strings());
        let mut sorted = StringsBuilder::with_capacity(order.len(), strings.bytes().len());
        let mut ranks = vec![0; order.len()];
        for (rank, &id) in order.iter().enumerate() {
            let (start, length) = strings.span(id as usize);
            sorted.push(strings.data, start, length);
            ranks[id as usize] = rank as u32;
        }
        Ok((Domain::of_dictionary(sorted.finish(self.physical, None)?), ranks))
    }

    fn sort_dictionary(&self, interner: &Interner, mut ids: Vec<u64>) -> Result<Stage> {
        let (domain, ranks) = self.sorted(interner)?;
        self.pieces.fill_nulls(&mut ids);
        ids.iter_mut().for_each(|id| *id = ranks[*id as usize].into());
        Ok(Stage::Packing { domain, codes: ids })
    }

    fn pack(&self, domain: &Domain, codes: &[u64]) -> EncodedColumn {
        let (mut pages, mut header) = (PageWriter::default(), Writer::default());
        pages.bytes.reserve(codes.len() * bit_width(domain.top) / 8 + 8192);
        for page in codes.chunks(STRIPE_ROWS) {
            pages.add(&self.pieces, page.len(), |out| {
                let codes::Encoded { layout, min, max } = match self.purpose {
                    Purpose::Passing => codes::encode_quickly(page, domain.top, out),
                    _ => codes::encode(page, out),
                };
                (layout, min, max)
            });
        }
        header.number(CODES);
        domain.write(&mut header);
        pages.write_entries(&mut header);
        let (min, max) = domain.bounds(0, domain.top);
        let shortened = min.as_bytes().zip(max.as_bytes()).and_then(|(min, max)| {
            Summary::of_strings(&[min, max].concat(), [(0, min.len()), (min.len(), max.len())].into_iter())
        });
        let bounds = shortened.unwrap_or(Summary { nulls: 0, min, max });
        EncodedColumn::new(header, pages, Summary { nulls: self.pieces.nulls() as u64, ..bounds })
    }
}
