//! A column's parsed header, the pages loaded so far, and what a scan asks of them.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arrow_array::ArrayRef;
use arrow_buffer::{BooleanBufferBuilder, Buffer, NullBuffer};

use super::Summary;
use super::header::{self, PageEntry};
use crate::encoding::codes::{self, CodePage};
use crate::encoding::domain::{Codes, Line, Mapping};
use crate::encoding::text::{Symbols, TextPage};
use crate::encoding::{CodeSet, Domain, nulls};
use crate::file::Extent;
use crate::selection::{Mask, STRIPE_ROWS, Selection, total_rows};
use crate::strings::StringsBuilder;
use crate::{Physical, Reader, Result, Value, bail};

/// What a stripe's bounds say of a condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    NoRow,
    SomeRows,
    EveryRow,
}

enum Content {
    Codes(Domain),
    Strings { symbols: Option<Box<Symbols>>, prefix: Vec<u8> },
}

/// Reading a page that was not loaded is a fault of the caller.
pub struct Column {
    physical: Physical,
    rows: usize,
    /// A power of two. Pages of codes are whole stripes; a stripe of strings may take several.
    page_rows: usize,
    content: Content,
    entries: Vec<PageEntry>,
    offsets: Vec<u64>,
    pages: Vec<OnceLock<Buffer>>,
    loaded_bytes: AtomicUsize,
}

impl Column {
    /// `pages` is where the pages lie in the file.
    pub(crate) fn parse(bytes: &[u8], physical: Physical, rows: usize, pages: Range<u64>) -> Result<Column> {
        let input = &mut Reader(bytes);
        let (content, page_rows) = match (input.number()?, physical) {
            (header::CODES, _) => (Content::Codes(Domain::read(input, physical)?), STRIPE_ROWS),
            (
                tag @ (header::STRINGS | header::STRINGS_WITH_SYMBOLS),
                Physical::Text | Physical::Bytes | Physical::Wide,
            ) => {
                let symbols = (tag != header::STRINGS).then(|| Symbols::read(input).map(Box::new)).transpose()?;
                let page_rows = 1 << input.count(STRIPE_ROWS.ilog2() as usize)?;
                (Content::Strings { symbols, prefix: input.bytes()?.to_vec() }, page_rows)
            }
            _ => bail!(Corrupt, "a column's encoding does not fit its type"),
        };
        let entries = (0..rows.div_ceil(page_rows)).map(|_| PageEntry::read(input)).collect::<Result<Vec<_>>>()?;
        let column = Column::new(physical, rows, page_rows, content, entries, pages.start);
        let fits = |(page, entry): (usize, &PageEntry)| {
            let (rows, nulls) = (column.rows_of(page), entry.nulls.into());
            let in_domain =
                column.domain().is_none_or(|domain| entry.max <= domain.top && entry.layout <= codes::COUNTING);
            in_domain && nulls <= rows && nulls::stored_bytes(rows, nulls) <= entry.bytes as usize
        };
        if column.offsets.last() != Some(&pages.end) || !column.entries.iter().enumerate().all(fits) {
            bail!(Corrupt, "a column's list of pages does not hold together");
        }
        Ok(column)
    }

    /// A column that the chunk does not store.
    pub(crate) fn of_nulls(physical: Physical, rows: usize) -> Column {
        let entry = |first: usize| PageEntry { nulls: STRIPE_ROWS.min(rows - first) as u16, ..PageEntry::default() };
        let content =
            Content::Codes(Domain { identity: u64::MAX, ..Domain::of_dictionary(Value::Null.repeat(physical, 1)) });
        Column::new(physical, rows, STRIPE_ROWS, content, (0..rows).step_by(STRIPE_ROWS).map(entry).collect(), 0)
    }

    /// The numbers of a chunk's rows in their table.
    pub(crate) fn of_row_numbers(first_row: u64, rows: usize) -> Column {
        let entry = |first: usize| {
            let (min, max) = (first as u64, rows.min(first + STRIPE_ROWS) as u64 - 1);
            PageEntry { layout: codes::COUNTING, min, max, ..PageEntry::default() }
        };
        let line = Mapping::Linear(Line { base: first_row as i64, step: 1 });
        let content =
            Content::Codes(Domain { identity: first_row, ..Domain::new(Physical::Int, rows as u64 - 1, line) });
        Column::new(Physical::Int, rows, STRIPE_ROWS, content, (0..rows).step_by(STRIPE_ROWS).map(entry).collect(), 0)
    }

    fn new(
        physical: Physical,
        rows: usize,
        page_rows: usize,
        content: Content,
        entries: Vec<PageEntry>,
        start: u64,
    ) -> Column {
        let mut offsets = vec![start];
        entries.iter().for_each(|entry| offsets.push(offsets[offsets.len() - 1] + u64::from(entry.bytes)));
        let pages = entries.iter().map(|_| OnceLock::new()).collect();
        Column { physical, rows, page_rows, content, entries, offsets, pages, loaded_bytes: AtomicUsize::new(0) }
    }

    pub fn physical(&self) -> Physical {
        self.physical
    }

    pub fn domain(&self) -> Option<&Domain> {
        match &self.content {
            Content::Codes(domain) => Some(domain),
            Content::Strings { .. } => None,
        }
    }

    pub fn has_nulls(&self) -> bool {
        self.entries.iter().any(|entry| entry.nulls > 0)
    }

    fn rows_of(&self, page: usize) -> usize {
        self.page_rows.min(self.rows - page * self.page_rows)
    }

    pub fn pages_of(&self, stripe: usize) -> Range<usize> {
        let each = STRIPE_ROWS / self.page_rows;
        stripe * each..self.entries.len().min((stripe + 1) * each)
    }

    /// A page's rows, counted from the start of its stripe.
    fn rows_in_stripe(&self, page: usize) -> Range<usize> {
        let first = page * self.page_rows % STRIPE_ROWS;
        first..first + self.rows_of(page)
    }

    /// The pages that hold the selected rows.
    pub fn pages_for<'a>(&'a self, selection: &'a Selection) -> impl Iterator<Item = usize> + 'a {
        self.pages_of(selection.stripe).filter(|&page| {
            self.page_rows == STRIPE_ROWS || !selection.positions_in(self.rows_in_stripe(page)).is_empty()
        })
    }

    pub fn stored_bytes(&self, pages: Range<usize>) -> u64 {
        self.offsets[pages.end] - self.offsets[pages.start]
    }

    pub fn total_bytes(&self) -> u64 {
        self.stored_bytes(0..self.entries.len())
    }

    pub fn is_loaded(&self, page: usize) -> bool {
        self.entries[page].bytes == 0 || self.pages[page].get().is_some()
    }

    pub fn is_complete(&self) -> bool {
        self.loaded_bytes.load(Relaxed) as u64 == self.total_bytes()
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        self.loaded_bytes.load(Relaxed) + 64 * self.entries.len() + self.domain().map_or(2400, Domain::heap_bytes)
    }

    pub(crate) fn extent(&self, page: usize) -> Extent {
        Extent { offset: self.offsets[page], bytes: self.entries[page].bytes, hash: self.entries[page].hash }
    }

    pub(crate) fn set_page(&self, page: usize, bytes: Buffer) {
        let length = bytes.len();
        if self.pages[page].set(bytes).is_ok() {
            self.loaded_bytes.fetch_add(length, Relaxed);
        }
    }

    /// A page's nulls and its values.
    fn page(&self, page: usize) -> (&[u8], &[u8]) {
        let entry = &self.entries[page];
        let bytes: &[u8] = match entry.bytes {
            0 => bytemuck::cast_slice::<u64, u8>(&[]),
            _ => self.pages[page].get().expect("pages are loaded before they are read"),
        };
        bytes.split_at(nulls::stored_bytes(self.rows_of(page), entry.nulls.into()))
    }

    fn code_page(&self, page: usize) -> CodePage<'_> {
        let PageEntry { layout, min, max, .. } = self.entries[page];
        CodePage { bytes: self.page(page).1, layout, rows: self.rows_of(page), min, max }
    }

    /// The rows of a stripe that are not null, unless all are.
    pub fn valid(&self, stripe: usize) -> Option<Mask> {
        self.valid_among(stripe, self.pages_of(stripe))
    }

    fn valid_among(&self, stripe: usize, pages: impl Iterator<Item = usize>) -> Option<Mask> {
        if self.entries[self.pages_of(stripe)].iter().all(|entry| entry.nulls == 0) {
            return None;
        }
        let mut all = Mask::EMPTY;
        for page in pages {
            let rows = self.rows_in_stripe(page);
            let valid = nulls::decode(self.page(page).0, rows.len(), self.entries[page].nulls.into());
            // A page starts on a word, or else lies within one.
            let words = all.0[rows.start / 64..rows.end.div_ceil(64)].iter_mut().zip(&valid.0);
            words.for_each(|(word, valid)| *word |= valid << (rows.start % 64));
        }
        Some(all)
    }

    fn nulls(&self, selections: &[Selection]) -> Option<NullBuffer> {
        let has_nulls = |s: &Selection| self.entries[self.pages_of(s.stripe)].iter().any(|entry| entry.nulls > 0);
        if !selections.iter().any(has_nulls) {
            return None;
        }
        let mut bits = BooleanBufferBuilder::new(total_rows(selections));
        for selection in selections {
            match self.valid_among(selection.stripe, self.pages_for(selection)) {
                None => bits.append_n(selection.count, true),
                Some(valid) => {
                    let packed = valid.compress(selection.mask());
                    bits.append_packed_range(0..selection.count, bytemuck::cast_slice(&packed.0));
                }
            }
        }
        Some(NullBuffer::new(bits.finish())).filter(|nulls| nulls.null_count() > 0)
    }

    fn code_pages<'a>(&'a self, selections: &'a [Selection]) -> Vec<(CodePage<'a>, &'a Selection)> {
        selections.iter().map(|selection| (self.code_page(selection.stripe), selection)).collect()
    }

    /// The values of the selected rows.
    pub fn read(&self, selections: &[Selection]) -> Result<ArrayRef> {
        let symbols = match &self.content {
            Content::Codes(domain) => {
                return domain.decode(Codes::Selected(&self.code_pages(selections)), self.nulls(selections));
            }
            Content::Strings { symbols, .. } => symbols.as_deref(),
        };
        let mut out = StringsBuilder::with_capacity(total_rows(selections), 0);
        for selection in selections {
            let is_whole = selection.count == STRIPE_ROWS.min(self.rows - selection.stripe * STRIPE_ROWS);
            for page in self.pages_of(selection.stripe) {
                let (entry, rows) = (&self.entries[page], self.rows_in_stripe(page));
                let wanted = (!is_whole).then(|| selection.positions_in(rows.clone()));
                let text = || TextPage::new(self.page(page).1, entry.layout, rows.len(), symbols);
                match wanted {
                    Some([]) => {}
                    _ if entry.bytes == 0 => {
                        (0..wanted.map_or(rows.len(), <[_]>::len)).for_each(|_| out.push(&[], 0, 0))
                    }
                    Some(wanted) => text()?.decode(wanted, rows.start, &mut out)?,
                    None => text()?.decode_all(&mut out)?,
                }
            }
        }
        out.finish(self.physical, self.nulls(selections))
    }

    /// The codes of the selected rows, with `top + 1` for null. The domain must be smaller than 2^32.
    pub fn read_codes(&self, selections: &[Selection]) -> Vec<u32> {
        let mut codes = Codes::Selected(&self.code_pages(selections)).narrow();
        if let (Some(nulls), Some(domain)) = (self.nulls(selections), self.domain()) {
            (!nulls.inner()).set_indices().for_each(|row| codes[row] = domain.top as u32 + 1);
        }
        codes
    }

    /// How many of the selected rows of a column of codes are not null.
    pub fn count_valid(&self, selection: &Selection) -> usize {
        self.valid(selection.stripe).map_or(selection.count, |mut valid| {
            valid.combine(selection.mask(), |a, b| a & b);
            valid.count()
        })
    }

    /// How many of the selected rows are not null, and the sum of their codes.
    pub fn sum_codes(&self, selection: &Selection) -> (usize, u128) {
        let page = self.code_page(selection.stripe);
        let Some(mut valid) = self.valid(selection.stripe) else {
            return (selection.count, page.sum(selection.mask()));
        };
        valid.combine(selection.mask(), |a, b| a & b);
        (valid.count(), page.sum(&valid))
    }

    /// A stripe's bounds, or nothing if all of it is null.
    pub fn summary(&self, stripe: usize) -> Option<Summary> {
        let entries = &self.entries[self.pages_of(stripe)];
        let nulls: u64 = entries.iter().map(|entry| u64::from(entry.nulls)).sum();
        (nulls < STRIPE_ROWS.min(self.rows - stripe * STRIPE_ROWS) as u64).then(|| match &self.content {
            Content::Codes(domain) => {
                let (min, max) = domain.bounds(entries[0].min, entries[0].max);
                Summary { nulls, min, max }
            }
            Content::Strings { .. } if self.physical == Physical::Wide => {
                Summary { nulls, min: Value::Wide(i128::MIN), max: Value::Wide(i128::MAX) }
            }
            Content::Strings { prefix, .. } => header::summarise_text(prefix, entries),
        })
    }

    /// Judges a stripe of codes by its entry alone. A row passes if its code is in `set`, or it is null and
    /// `nulls_pass`.
    pub fn judge(&self, stripe: usize, set: &CodeSet, nulls_pass: bool) -> Verdict {
        let entry = &self.entries[stripe];
        let of_nulls = if nulls_pass { Verdict::EveryRow } else { Verdict::NoRow };
        let of_values = self.judge_values(stripe, set);
        match usize::from(entry.nulls) {
            0 => of_values,
            nulls if nulls == self.rows_of(stripe) || of_nulls == of_values => of_nulls,
            _ => Verdict::SomeRows,
        }
    }

    fn judge_values(&self, stripe: usize, set: &CodeSet) -> Verdict {
        let PageEntry { min, max, .. } = self.entries[stripe];
        match set.overlapping(min, max) {
            [] => Verdict::NoRow,
            [(low, high)] if *low <= min && max <= *high => Verdict::EveryRow,
            _ => Verdict::SomeRows,
        }
    }

    /// Clears the rows of `mask` that do not pass, in the sense of [`Column::judge`].
    pub fn retain(&self, stripe: usize, set: &CodeSet, nulls_pass: bool, mask: &mut Mask) {
        let valid = self.valid(stripe);
        let mut passing_nulls = None;
        if let Some(valid) = &valid {
            if nulls_pass {
                passing_nulls.insert(mask.clone()).combine(valid, |wanted, valid| wanted & !valid);
            }
            mask.combine(valid, |wanted, valid| wanted & valid);
        }
        match self.judge_values(stripe, set) {
            Verdict::NoRow => *mask = Mask::EMPTY,
            Verdict::EveryRow => {}
            Verdict::SomeRows => self.code_page(stripe).retain(set, self.domain().map_or(0, |domain| domain.top), mask),
        }
        if let Some(nulls) = passing_nulls {
            mask.combine(&nulls, |a, b| a | b);
        }
    }
}
