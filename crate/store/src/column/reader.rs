//! A column's parsed header, and what a scan asks of its pages.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_buffer::Buffer;

use super::pages::{PageEntry, Pages};
use super::{CODES, ColumnEncoder, STRINGS, STRINGS_WITH_SYMBOLS, Summary, Values, records};
use crate::encoding::codes::{self, CodePage};
use crate::encoding::domain::{Codes, Line, Mapping};
use crate::encoding::text::{Symbols, TextPage};
use crate::encoding::{CodeSet, Domain};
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
    /// A page of nulls alone has no bounds.
    Strings {
        symbols: Option<Box<Symbols>>,
        bounds: Vec<Option<Summary>>,
    },
    /// One field of a chunk's records, in the row layout. Only the whole chunk's bounds are known.
    Field {
        records: Arc<Column>,
        field: usize,
        summary: Summary,
    },
}

pub struct Column {
    physical: Physical,
    content: Content,
    pages: Arc<Pages>,
}

/// The records of some rows, kept while their fields are read one after another.
#[derive(Default)]
pub struct Decoded(Option<records::Fields>);

impl Column {
    /// `place` is where the pages lie in the file.
    pub(crate) fn parse(bytes: &[u8], physical: Physical, rows: usize, place: Range<u64>) -> Result<Column> {
        let input = &mut Reader(bytes);
        let (content, pages) = match (input.number()?, physical) {
            (CODES, _) => {
                let (domain, pages) = (Domain::read(input, physical)?, Pages::read(input, rows, STRIPE_ROWS, place)?);
                if pages.entries.iter().any(|entry| entry.max > domain.top || entry.layout > codes::COUNTING) {
                    bail!(Corrupt, "a page's codes do not fit its column");
                }
                (Content::Codes(domain), pages)
            }
            (tag @ (STRINGS | STRINGS_WITH_SYMBOLS), Physical::Text | Physical::Bytes | Physical::Wide) => {
                let symbols = (tag != STRINGS).then(|| Symbols::read(input).map(Box::new)).transpose()?;
                let page_rows = 1 << input.count(STRIPE_ROWS.ilog2() as usize)?;
                let pages = Pages::read(input, rows, page_rows, place)?;
                let bounds =
                    pages.entries.iter().map(|entry| (entry.bytes > 0).then(|| Summary::read(input)).transpose());
                (Content::Strings { symbols, bounds: bounds.collect::<Result<_>>()? }, pages)
            }
            _ => bail!(Corrupt, "a column's encoding does not fit its type"),
        };
        Ok(Column { physical, content, pages: Arc::new(pages) })
    }

    /// Encodes the values of another format, with all pages loaded. There is at least one.
    pub fn of_values(values: Values, physical: Physical) -> Result<Column> {
        let rows = values.rows();
        let Some(mut encoder) = ColumnEncoder::passing(values)? else { return Ok(Column::of_nulls(physical, rows)) };
        let encoded = loop {
            if let Some(encoded) = encoder.step()? {
                break encoded;
            }
        };
        let column = Column::parse(&Buffer::from(&encoded.header[..]), physical, rows, 0..encoded.pages.len() as u64)?;
        let bytes = Buffer::from(&encoded.pages[..]);
        for (page, extent) in (0..column.pages.count()).map(|page| (page, column.pages.extent(page))) {
            column.pages.set(page, bytes.slice_with_length(extent.offset as usize, extent.bytes as usize));
        }
        Ok(column)
    }

    /// A column that the chunk does not store.
    pub(crate) fn of_nulls(physical: Physical, rows: usize) -> Column {
        let pages = Pages::implied(rows, |rows| PageEntry { nulls: rows.len() as u16, ..PageEntry::default() });
        let domain = Domain { identity: u64::MAX, ..Domain::of_dictionary(Value::Null.repeat(physical, 1)) };
        Column { physical, content: Content::Codes(domain), pages: Arc::new(pages) }
    }

    /// The numbers of a chunk's rows in their table.
    pub(crate) fn of_row_numbers(first_row: u64, rows: usize) -> Column {
        let pages = Pages::implied(rows, |rows| PageEntry {
            layout: codes::COUNTING,
            min: rows.start as u64,
            max: rows.end as u64 - 1,
            ..PageEntry::default()
        });
        let line = Mapping::Linear(Line { base: first_row as i64, step: 1 });
        let domain = Domain { identity: first_row, ..Domain::new(Physical::Int, rows as u64 - 1, line) };
        Column { physical: Physical::Int, content: Content::Codes(domain), pages: Arc::new(pages) }
    }

    pub(crate) fn of_field(records: Arc<Column>, field: usize, physical: Physical, summary: Summary) -> Column {
        Column { physical, pages: records.pages.clone(), content: Content::Field { records, field, summary } }
    }

    pub fn physical(&self) -> Physical {
        self.physical
    }

    /// The fields of one chunk's records all have the same pages.
    pub fn pages(&self) -> &Pages {
        &self.pages
    }

    pub fn domain(&self) -> Option<&Domain> {
        if let Content::Codes(domain) = &self.content { Some(domain) } else { None }
    }

    pub fn has_nulls(&self) -> bool {
        match &self.content {
            Content::Field { summary, .. } => summary.nulls > 0,
            _ => self.pages.nulls_in(0..self.pages.count()) > 0,
        }
    }

    /// The memory that the parsed header takes.
    pub fn header_bytes(&self) -> usize {
        64 * self.pages.count() + self.domain().map_or(2400 + 128 * self.pages.count(), Domain::heap_bytes)
    }

    /// About what a row's value takes once decoded.
    pub fn row_bytes(&self) -> usize {
        match (&self.content, self.physical) {
            (Content::Codes(domain), Physical::Text | Physical::Bytes) => {
                domain.heap_bytes() / (domain.top as usize + 1)
            }
            (Content::Strings { .. }, _) => 4 + (3 * self.pages.total_bytes() / self.pages.rows() as u64) as usize,
            _ => 8,
        }
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        self.header_bytes() + self.pages.loaded_bytes()
    }

    fn code_page(&self, page: usize) -> CodePage<'_> {
        let PageEntry { layout, min, max, .. } = self.pages.entries[page];
        CodePage { bytes: self.pages.parts(page).1, layout, rows: self.pages.rows_of(page).len(), min, max }
    }

    fn code_pages<'a>(&'a self, selections: &'a [Selection]) -> Vec<(CodePage<'a>, &'a Selection)> {
        selections.iter().map(|selection| (self.code_page(selection.stripe), selection)).collect()
    }

    fn text_page(&self, page: usize) -> Result<TextPage<'_>> {
        let symbols = if let Content::Strings { symbols, .. } = &self.content { symbols.as_deref() } else { None };
        TextPage::new(
            self.pages.parts(page).1,
            self.pages.entries[page].layout,
            self.pages.rows_of(page).len(),
            symbols,
        )
    }

    /// The values of the selected rows.
    pub fn read(&self, selections: &[Selection]) -> Result<ArrayRef> {
        self.read_along(selections, &mut Decoded::default())
    }

    /// Like [`Column::read`], for one of several columns of a chunk that are read for the same rows.
    pub fn read_along(&self, selections: &[Selection], decoded: &mut Decoded) -> Result<ArrayRef> {
        match &self.content {
            Content::Codes(domain) => {
                domain.decode(Codes::Selected(&self.code_pages(selections)), self.pages.nulls(selections))
            }
            Content::Strings { .. } => self.read_strings(selections),
            Content::Field { records, field, .. } => match &mut decoded.0 {
                Some(fields) => fields.read(*field, self.physical),
                none => none.insert(records::Fields::new(records.read(selections)?)).read(*field, self.physical),
            },
        }
    }

    fn read_strings(&self, selections: &[Selection]) -> Result<ArrayRef> {
        // Growing is dear, so the first guess is generous: strings seldom shrink to less than a third.
        let rows = total_rows(selections);
        let guess = 3 * self.pages.total_bytes() * rows as u64 / self.pages.rows() as u64;
        let mut out = StringsBuilder::with_capacity(rows, 0);
        out.data.reserve(guess.min(16 << 20) as usize);
        for selection in selections {
            for page in self.pages.holding(selection) {
                let rows = self.pages.rows_of(page);
                let wanted = (!self.pages.is_whole(selection)).then(|| selection.positions_in(rows.clone()));
                match wanted {
                    _ if self.pages.entries[page].bytes == 0 => {
                        (0..wanted.map_or(rows.len(), <[_]>::len)).for_each(|_| out.push(&[], 0, 0))
                    }
                    Some(wanted) => self.text_page(page)?.decode(wanted, rows.start, &mut out)?,
                    None => self.text_page(page)?.decode_all(&mut out)?,
                }
            }
        }
        out.finish(self.physical, self.pages.nulls(selections))
    }

    /// The codes of the selected rows, with `top + 1` for null. The domain must be smaller than 2^32.
    pub fn read_codes(&self, selections: &[Selection]) -> Vec<u32> {
        let mut codes = Codes::Selected(&self.code_pages(selections)).narrow();
        if let (Some(nulls), Some(domain)) = (self.pages.nulls(selections), self.domain()) {
            (!nulls.inner()).set_indices().for_each(|row| codes[row] = domain.top as u32 + 1);
        }
        codes
    }

    /// The selected rows of a column of codes that are not null, unless all are.
    fn valid(&self, stripe: usize, selected: &Mask) -> Option<Mask> {
        let mut valid = self.pages.valid(stripe, stripe..stripe + 1)?;
        valid.combine(selected, |a, b| a & b);
        Some(valid)
    }

    /// How many of the selected rows of a column of codes are not null.
    pub fn count_valid(&self, selection: &Selection) -> usize {
        self.valid(selection.stripe, selection.mask()).map_or(selection.count, |valid| valid.count())
    }

    /// How many of the selected rows are not null, and the sum of their codes.
    pub fn sum_codes(&self, selection: &Selection) -> (usize, u128) {
        let valid = self.valid(selection.stripe, selection.mask());
        let valid = valid.as_ref().unwrap_or(selection.mask());
        (valid.count(), self.code_page(selection.stripe).sum(valid))
    }

    /// A stripe's bounds, or nothing if all of it is null.
    pub fn summary(&self, stripe: usize) -> Option<Summary> {
        let pages = self.pages.of_stripe(stripe);
        let nulls = self.pages.nulls_in(pages.clone());
        match &self.content {
            Content::Codes(domain) => (nulls < self.pages.rows_of(stripe).len() as u64).then(|| {
                let (min, max) = domain.bounds(self.pages.entries[stripe].min, self.pages.entries[stripe].max);
                Summary { nulls, min, max }
            }),
            Content::Strings { bounds, .. } => Summary::covering(bounds[pages].iter().flatten(), nulls),
            Content::Field { summary, .. } => Some(summary.clone()),
        }
    }

    /// The bounds of each page, if this is a column of strings.
    pub fn page_bounds(&self) -> Option<&[Option<Summary>]> {
        if let Content::Strings { bounds, .. } = &self.content { Some(bounds) } else { None }
    }

    /// Whether a page of strings is in order and has no nulls.
    pub fn is_in_order(&self, page: usize) -> bool {
        self.page_bounds().is_some() && self.pages.entries[page].min == 1
    }

    /// For a page that is in order: how many of its strings are below each value, or not above it if its flag is set.
    pub fn ranks(&self, page: usize, values: &[(&[u8], bool)]) -> Result<Vec<usize>> {
        self.text_page(page)?.ranks(values)
    }

    /// Judges a stripe of codes by its entry alone. A row passes if its code is in `set`, or it is null and
    /// `nulls_pass`.
    pub fn judge(&self, stripe: usize, set: &CodeSet, nulls_pass: bool) -> Verdict {
        let of_nulls = if nulls_pass { Verdict::EveryRow } else { Verdict::NoRow };
        let of_values = self.judge_values(stripe, set);
        match usize::from(self.pages.entries[stripe].nulls) {
            0 => of_values,
            nulls if nulls == self.pages.rows_of(stripe).len() || of_nulls == of_values => of_nulls,
            _ => Verdict::SomeRows,
        }
    }

    fn judge_values(&self, stripe: usize, set: &CodeSet) -> Verdict {
        let PageEntry { min, max, .. } = self.pages.entries[stripe];
        match set.overlapping(min, max) {
            [] => Verdict::NoRow,
            [(low, high)] if *low <= min && max <= *high => Verdict::EveryRow,
            _ => Verdict::SomeRows,
        }
    }

    /// Clears the rows of `mask` that do not pass, in the sense of [`Column::judge`].
    pub fn retain(&self, stripe: usize, set: &CodeSet, nulls_pass: bool, mask: &mut Mask) {
        let mut passing_nulls = None;
        if let Some(valid) = self.valid(stripe, mask) {
            if nulls_pass {
                passing_nulls.insert(mask.clone()).combine(&valid, |wanted, valid| wanted & !valid);
            }
            *mask = valid;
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
