//! Encodes one column of a chunk, in steps short enough for the coordinator to take one between messages.

use std::mem::take;
use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef};
use arrow_buffer::{BooleanBuffer, NullBufferBuilder};
use xxhash_rust::xxh3::xxh3_64;

use super::Summary;
use super::header::{self, PageEntry};
use crate::encoding::dictionary::Interner;
use crate::encoding::text::{Compression, Symbols};
use crate::encoding::{Domain, codes, fit, nulls, sample_rows};
use crate::selection::STRIPE_ROWS;
use crate::strings::{Strings, StringsBuilder, common_prefix, word_at};
use crate::{Physical, Result, Value, Writer};

/// What a page of strings aims to stay under.
const PAGE_BYTES: usize = 32 << 10;
/// The text that one step gets through.
const STEP_BYTES: usize = 2 << 20;
const DICTIONARY_BYTES: usize = 16 << 20;

pub struct EncodedColumn {
    pub header: Vec<u8>,
    pub pages: Vec<u8>,
    pub summary: Summary,
}

pub struct ColumnEncoder {
    physical: Physical,
    pieces: Vec<ArrayRef>,
    /// The first row of each piece, then the count of all rows.
    starts: Vec<usize>,
    valid: Option<BooleanBuffer>,
    stage: Stage,
    entries: Vec<PageEntry>,
    pages: Vec<u8>,
}

enum Stage {
    Start,
    Interning { interner: Interner, ids: Vec<u64> },
    Packing { domain: Domain, codes: Vec<u64> },
    Compressing(TextPlan),
}

struct TextPlan {
    compression: Compression,
    page_rows: usize,
    /// What every value begins with.
    prefix: Vec<u8>,
    /// The bounds of wide integers, whose bytes do not sort.
    bounds: Option<(Value, Value)>,
}

impl ColumnEncoder {
    /// Returns nothing if every value is null: such a column is not stored.
    pub fn new(mut pieces: Vec<ArrayRef>) -> Option<ColumnEncoder> {
        pieces.retain(|piece| !piece.is_empty());
        let physical = Physical::of(pieces.iter().find(|piece| piece.null_count() < piece.len())?);
        let (mut starts, mut valid) = (vec![0], NullBufferBuilder::new(0));
        for piece in &pieces {
            match piece.nulls().filter(|nulls| nulls.null_count() > 0) {
                Some(nulls) => valid.append_buffer(nulls),
                None => valid.append_n_non_nulls(piece.len()),
            }
            starts.push(valid.len());
        }
        let valid = valid.finish().map(|nulls| nulls.into_inner());
        Some(ColumnEncoder {
            physical,
            pieces,
            starts,
            valid,
            stage: Stage::Start,
            entries: Vec::new(),
            pages: Vec::new(),
        })
    }

    /// Does some of the work, and returns the column after the last of it.
    pub fn step(&mut self) -> Result<Option<EncodedColumn>> {
        self.stage = match std::mem::replace(&mut self.stage, Stage::Start) {
            Stage::Start => self.start()?,
            Stage::Interning { interner, ids } => self.intern(interner, ids)?,
            Stage::Packing { domain, codes } => return Ok(Some(self.pack(&domain, &codes))),
            Stage::Compressing(plan) if self.entries.len() * plan.page_rows >= self.rows() => {
                return Ok(Some(self.finish_text(plan)));
            }
            Stage::Compressing(plan) => {
                self.compress(&plan);
                Stage::Compressing(plan)
            }
        };
        Ok(None)
    }

    fn rows(&self) -> usize {
        self.starts[self.pieces.len()]
    }

    fn is_valid(&self, row: usize) -> bool {
        self.valid.as_ref().is_none_or(|valid| valid.value(row))
    }

    fn start(&mut self) -> Result<Stage> {
        let mut words: Vec<u64> = Vec::new();
        if matches!(self.physical, Physical::Text | Physical::Bytes) {
            if self.repeats_enough() {
                return Ok(Stage::Interning { interner: Interner::new(), ids: Vec::with_capacity(self.rows()) });
            }
            return Ok(Stage::Compressing(self.plan_text()));
        }
        if self.physical == Physical::Wide {
            let values = self.pieces.iter().flat_map(|piece| piece.as_primitive::<Decimal128Type>()).flatten();
            let (min, max) = values.fold((i128::MAX, i128::MIN), |(min, max), value| (min.min(value), max.max(value)));
            if i64::try_from(min).and(i64::try_from(max)).is_err() {
                return self.spell_out_wide(min, max);
            }
        }
        words.reserve_exact(self.rows());
        for piece in &self.pieces {
            match self.physical {
                Physical::Bool => words.extend(piece.as_boolean().values().iter().map(u64::from)),
                Physical::Int => words.extend(piece.as_primitive::<Int64Type>().values().iter().map(|&v| v as u64)),
                Physical::Float => {
                    words.extend(piece.as_primitive::<Float64Type>().values().iter().map(|v| v.to_bits()))
                }
                _ => words.extend(piece.as_primitive::<Decimal128Type>().values().iter().map(|&v| v as u64)),
            }
        }
        self.fill_nulls(&mut words);
        Ok(Stage::Packing { domain: fit::numbers(self.physical, &mut words), codes: words })
    }

    /// Gives each null a neighbour's value from its own page, so that it widens no block and no bound.
    fn fill_nulls(&self, words: &mut [u64]) {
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

    fn spell_out_wide(&mut self, min: i128, max: i128) -> Result<Stage> {
        for piece in &mut self.pieces {
            let mut strings = StringsBuilder::with_capacity(piece.len(), 16 * piece.len());
            let values = piece.as_primitive::<Decimal128Type>().values();
            values.iter().for_each(|value| strings.push(&value.to_le_bytes(), 0, 16));
            *piece = strings.finish(Physical::Bytes, piece.nulls().cloned())?;
        }
        Ok(Stage::Compressing(TextPlan { bounds: Some((Value::Wide(min), Value::Wide(max))), ..self.plan_text() }))
    }

    /// The strings of some rows, a run from each piece, with each run's first row.
    fn runs(&self, rows: Range<usize>) -> impl Iterator<Item = (usize, Strings<'_>)> {
        let first = self.starts.partition_point(|&start| start <= rows.start) - 1;
        (first..self.pieces.len()).map_while(move |piece| {
            let (start, end) = (rows.start.max(self.starts[piece]), rows.end.min(self.starts[piece + 1]));
            (start < end)
                .then(|| (start, Strings::of(&self.pieces[piece]).slice(start - self.starts[piece], end - start)))
        })
    }

    fn string(&self, row: usize) -> &[u8] {
        self.runs(row..row + 1).next().map_or(&[], |(_, strings)| strings.get(0))
    }

    fn text_bytes(&self) -> usize {
        self.pieces.iter().map(|piece| Strings::of(piece).bytes().len()).sum()
    }

    /// How many rows hold about `bytes` of text.
    fn rows_in(&self, bytes: usize) -> usize {
        (bytes as u64 * self.rows() as u64 / (self.text_bytes() + self.rows()) as u64).max(1) as usize
    }

    /// A dictionary with more values than this would not pay.
    fn most_distinct(&self) -> usize {
        self.valid.as_ref().map_or(self.rows(), BooleanBuffer::count_set_bits) * 2 / 5 + 1
    }

    /// Estimates from a sample whether a dictionary is worth trying.
    fn repeats_enough(&self) -> bool {
        let (mut interner, mut counts, mut sampled, mut as_before) = (Interner::new(), Vec::new(), 0, 0);
        for row in sample_rows(self.rows(), self.rows_in(STEP_BYTES / 2).min(4096)).filter(|&row| self.is_valid(row)) {
            let value = self.string(row);
            let id = interner.id(value, 0, value.len()) as usize;
            counts.resize(counts.len().max(id + 1), 0);
            counts[id] += 1;
            sampled += 1;
            as_before += usize::from(row > 0 && self.string(row - 1) == value);
        }
        let seen = |times| counts.iter().filter(|&&count| count == times).count();
        // Chao's estimate of the values that the sample missed.
        let distinct = counts.len() + seen(1) * seen(1) / (2 * seen(2) + 1);
        distinct <= self.most_distinct() || 2 * as_before > sampled
    }

    fn intern(&mut self, mut interner: Interner, mut ids: Vec<u64>) -> Result<Stage> {
        if ids.len() == self.rows() {
            let (order, strings) = (interner.sorted_ids(), interner.strings());
            let mut sorted = StringsBuilder::with_capacity(order.len(), strings.bytes().len());
            let mut ranks = vec![0; order.len()];
            for (rank, &id) in order.iter().enumerate() {
                let (start, length) = strings.span(id as usize);
                sorted.push(strings.data, start, length);
                ranks[id as usize] = rank as u32;
            }
            self.fill_nulls(&mut ids);
            ids.iter_mut().for_each(|id| *id = ranks[*id as usize].into());
            return Ok(Stage::Packing {
                domain: Domain::of_dictionary(sorted.finish(self.physical, None)?),
                codes: ids,
            });
        }
        for (first, strings) in self.runs(ids.len()..self.rows().min(ids.len() + self.rows_in(STEP_BYTES / 2))) {
            ids.extend(strings.spans().enumerate().map(|(row, (start, length))| {
                if self.is_valid(first + row) { interner.id(strings.data, start, length).into() } else { 0u64 }
            }));
        }
        let distinct = interner.strings();
        if distinct.count() > self.most_distinct() || distinct.bytes().len() > DICTIONARY_BYTES {
            return Ok(Stage::Compressing(self.plan_text()));
        }
        Ok(Stage::Interning { interner, ids })
    }

    fn pack(&mut self, domain: &Domain, codes: &[u64]) -> EncodedColumn {
        self.pages.reserve(codes.len() * crate::encoding::bit_width(domain.top) / 8 + 8192);
        for page in codes.chunks(STRIPE_ROWS) {
            self.add_page(STRIPE_ROWS, page.len(), |out| {
                let codes::Encoded { layout, min, max } = codes::encode(page, out);
                (layout, min, max)
            });
        }
        let mut header = Writer::default();
        header.number(header::CODES);
        domain.write(&mut header);
        let (min, max) = domain.bounds(0, domain.top);
        let summary = match (min.as_bytes(), max.as_bytes()) {
            (Some(min), Some(max)) => Summary::of_prefixes(0, min, max),
            _ => Summary { nulls: 0, min, max },
        };
        self.finish(header, summary)
    }

    /// Adds the next page. `write` appends its values and returns their layout and bounds.
    fn add_page(&mut self, page_rows: usize, rows: usize, write: impl FnOnce(&mut Vec<u8>) -> (u8, u64, u64)) {
        let (start, first) = (self.pages.len(), self.entries.len() * page_rows);
        let nulls = self.valid.as_ref().map_or(0, |valid| nulls::encode(&valid.slice(first, rows), &mut self.pages));
        let (layout, min, max) = if nulls == rows { (0, 0, 0) } else { write(&mut self.pages) };
        let page = &self.pages[start..];
        self.entries.push(PageEntry {
            bytes: page.len() as u32,
            nulls: nulls as u16,
            layout,
            min,
            max,
            hash: xxh3_64(page),
        });
    }

    fn finish(&mut self, mut header: Writer, summary: Summary) -> EncodedColumn {
        self.entries.iter().for_each(|entry| entry.write(&mut header));
        crate::encoding::pad(&mut header.0);
        let nulls = self.entries.iter().map(|entry| u64::from(entry.nulls)).sum();
        EncodedColumn { header: header.0, pages: take(&mut self.pages), summary: Summary { nulls, ..summary } }
    }

    fn plan_text(&mut self) -> TextPlan {
        let (mut sample, mut run) = (StringsBuilder::with_capacity(0, 0), StringsBuilder::with_capacity(0, 0));
        for value in sample_rows(self.rows(), self.rows_in(4 * PAGE_BYTES).max(64)).map(|row| self.string(row)) {
            sample.push(value, 0, value.len().min(PAGE_BYTES));
        }
        let run_rows = self.rows_in(PAGE_BYTES).div_ceil(2);
        for first in sample_rows(self.rows(), 4.min(self.rows().div_ceil(run_rows))) {
            let first = first.min(self.rows().saturating_sub(run_rows));
            for value in (first..self.rows().min(first + run_rows)).map(|row| self.string(row)) {
                run.push(value, 0, value.len().min(PAGE_BYTES));
            }
        }
        let has_zero_byte = self.pieces.iter().any(|piece| memchr::memchr(0, Strings::of(piece).bytes()).is_some());
        let (compression, ratio) = Compression::choose(sample.strings(), run.strings(), has_zero_byte);
        // An LZ4 page is inflated whole for one value, so its ratio counts only up to four.
        let page_rows = 1 << self.rows_in(PAGE_BYTES * 256 / ratio.max(64)).min(STRIPE_ROWS).ilog2();
        self.pages.reserve(self.text_bytes() / 256 * (ratio + 8) + self.rows());

        let mut values = self
            .runs(0..self.rows())
            .flat_map(|(first, strings)| (0..strings.count()).map(move |row| (first + row, strings.get(row))));
        let mut prefix = values.find(|(row, _)| self.is_valid(*row)).map_or(&[][..], |(_, value)| value);
        for (_, value) in values.filter(|(row, _)| self.is_valid(*row)) {
            prefix = &prefix[..common_prefix(prefix, value).min(Summary::TEXT_BYTES - 8)];
            if prefix.is_empty() {
                break;
            }
        }
        TextPlan {
            compression,
            page_rows,
            prefix: prefix[..prefix.len().min(Summary::TEXT_BYTES - 8)].to_vec(),
            bounds: None,
        }
    }

    fn compress(&mut self, plan: &TextPlan) {
        let (mut page, mut scratch) = (StringsBuilder::with_capacity(0, 0), StringsBuilder::with_capacity(0, 0));
        let (mut first, mut done) = (self.entries.len() * plan.page_rows, 0);
        while first < self.rows() && done < STEP_BYTES {
            let end = self.rows().min(first + plan.page_rows);
            page.clear();
            self.runs(first..end).for_each(|(_, strings)| page.extend(strings));
            let (strings, skip) = (page.strings(), plan.prefix.len());
            let present = strings.spans().enumerate().filter(|(row, _)| self.is_valid(first + row));
            let keys =
                present.map(|(_, (start, length))| word_at(strings.data, start + skip, length - skip).swap_bytes());
            let (min, max) = keys.fold((u64::MAX, 0), |(min, max), key| (min.min(key), max.max(key)));
            self.add_page(plan.page_rows, end - first, |out| {
                (plan.compression.encode(strings, &mut scratch, out), min, max)
            });
            done += strings.bytes().len() + end - first;
            first = end;
        }
    }

    fn finish_text(&mut self, plan: TextPlan) -> EncodedColumn {
        let mut header = Writer::default();
        if let Compression::Fsst(compressor) = &plan.compression {
            header.number(header::STRINGS_WITH_SYMBOLS);
            Symbols::write(compressor, &mut header);
        } else {
            header.number(header::STRINGS);
        }
        header.count(plan.page_rows.ilog2() as usize);
        header.bytes(&plan.prefix);
        let summary = match plan.bounds {
            Some((min, max)) => Summary { nulls: 0, min, max },
            None => header::summarise_text(&plan.prefix, &self.entries),
        };
        self.finish(header, summary)
    }
}
