//! Encodes a column as pages of strings.

use super::pieces::{PageWriter, Pieces};
use super::{EncodedColumn, Purpose, STRINGS, STRINGS_WITH_SYMBOLS, Summary};
use crate::encoding::sample_rows;
use crate::encoding::text::Compression;
use crate::selection::STRIPE_ROWS;
use crate::strings::{Strings, StringsBuilder, compare};
use crate::{Value, Writer};

/// What a page aims to stay under.
const PAGE_BYTES: usize = 32 << 10;
const RECORD_PAGE_BYTES: usize = 16 << 10;
/// The text that one step gets through.
const STEP_BYTES: usize = 2 << 20;

pub struct TextEncoder {
    compression: Compression,
    page_rows: usize,
    /// The bounds of every page, for bytes that do not sort as their values do.
    fixed_bounds: Option<Summary>,
    bounds: Vec<Summary>,
    pages: PageWriter,
}

/// The best compression for the strings, and the size it comes to in 256ths.
fn choose(pieces: &Pieces) -> (Compression, usize) {
    let (mut sample, mut run) = (StringsBuilder::with_capacity(0, 0), StringsBuilder::with_capacity(0, 0));
    for value in sample_rows(pieces.rows(), pieces.rows_in(4 * PAGE_BYTES).max(64)).map(|row| pieces.string(row)) {
        sample.push(value, 0, value.len().min(PAGE_BYTES));
    }
    let (rows, run_rows) = (pieces.rows(), pieces.rows_in(PAGE_BYTES).div_ceil(2));
    for first in sample_rows(rows, 4.min(rows.div_ceil(run_rows))).map(|row| row.min(rows.saturating_sub(run_rows))) {
        for (_, strings) in pieces.runs(first..rows.min(first + run_rows)) {
            strings.spans().for_each(|(start, length)| run.push(strings.data, start, length.min(PAGE_BYTES)));
        }
    }
    let has_zero_byte = pieces.arrays.iter().any(|array| memchr::memchr(0, Strings::of(array).bytes()).is_some());
    Compression::choose(sample.strings(), run.strings(), has_zero_byte)
}

impl TextEncoder {
    pub fn new(pieces: &Pieces, purpose: Purpose, mut fixed_bounds: Option<Summary>) -> TextEncoder {
        let (compression, ratio) = match purpose {
            Purpose::Records | Purpose::Passing => (Compression::Plain, 256),
            _ => choose(pieces),
        };
        // An LZ4 page is inflated whole for one value, so its ratio counts only so far.
        let raw_bytes = match (purpose, &compression) {
            (Purpose::Records, _) => RECORD_PAGE_BYTES,
            (Purpose::Lookups, Compression::Lz4) => PAGE_BYTES,
            _ => PAGE_BYTES * 256 / ratio.max(64),
        };
        if purpose == Purpose::Records {
            fixed_bounds = Some(Summary { nulls: 0, min: Value::Null, max: Value::Null });
        }
        let mut pages = PageWriter::default();
        pages.bytes.reserve(pieces.text_bytes() / 256 * (ratio + 8) + pieces.rows());
        let page_rows = 1 << pieces.rows_in(raw_bytes).min(STRIPE_ROWS).ilog2();
        TextEncoder { compression, page_rows, fixed_bounds, bounds: Vec::new(), pages }
    }

    pub fn is_done(&self, pieces: &Pieces) -> bool {
        self.pages.rows == pieces.rows()
    }

    pub fn step(&mut self, pieces: &Pieces) {
        let (mut page, mut done) = (StringsBuilder::with_capacity(0, 0), 0);
        while !self.is_done(pieces) && done < STEP_BYTES {
            let (first, rows) = (self.pages.rows, self.page_rows.min(pieces.rows() - self.pages.rows));
            page.clear();
            pieces.runs(first..first + rows).for_each(|(_, strings)| page.extend(strings));
            let strings = page.strings();
            let present = (0..rows).filter(|row| pieces.is_valid(first + row));
            let nulls = if pieces.has_nulls() { (rows - present.clone().count()) as u64 } else { 0 };
            let rises = |row| compare(strings.get(row - 1), strings.get(row)).is_le();
            let is_in_order = u64::from(self.fixed_bounds.is_none() && nulls == 0 && (1..rows).all(rises));
            self.pages.add(pieces, rows, |out| {
                let bounds = self
                    .fixed_bounds
                    .clone()
                    .or_else(|| Summary::of_strings(strings.data, present.map(|row| strings.span(row))));
                self.bounds.extend(bounds.map(|bounds| Summary { nulls, ..bounds }));
                (self.compression.encode(strings, out), is_in_order, is_in_order)
            });
            done += strings.bytes().len() + rows;
        }
    }

    pub fn finish(self, pieces: &Pieces) -> EncodedColumn {
        let mut header = Writer::default();
        if let Compression::Fsst(symbols, _) = &self.compression {
            header.number(STRINGS_WITH_SYMBOLS);
            symbols.write(&mut header);
        } else {
            header.number(STRINGS);
        }
        header.count(self.page_rows.ilog2() as usize);
        self.pages.write_entries(&mut header);
        self.bounds.iter().for_each(|bounds| bounds.write(&mut header));
        let summary = Summary::covering(self.bounds.iter(), pieces.nulls() as u64).expect("some value is not null");
        EncodedColumn::new(header, self.pages, summary)
    }
}
