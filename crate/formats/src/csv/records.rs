//! A block split into records and fields, from which one column's cells are gathered at a time.

use std::ops::Range;

use super::Dialect;
use super::scan::{ESCAPED, Tokens, count_lines, tokenize};
use crate::cells::{Cells, PADDING, Span};

/// Fields are numbered through the whole block, and a record is known by its first.
pub(super) struct Records {
    pub cells: Cells,
    dialect: Dialect,
    pub tokens: Tokens,
}

impl Records {
    /// No array may be made of the cells unless `data` is UTF-8.
    pub fn new(mut data: Vec<u8>, dialect: Dialect) -> Records {
        if data.last().is_some_and(|&last| last != b'\n') {
            data.push(b'\n');
        }
        let tokens = tokenize(&data, dialect);
        data.extend_from_slice(&[0; PADDING]);
        Records { cells: Cells { data, spans: Vec::new() }, dialect, tokens }
    }

    /// The field's first byte.
    pub fn start(&self, field: usize) -> usize {
        (self.tokens.starts[field] & !ESCAPED) as usize
    }

    /// The line breaks between the starts of two fields.
    pub fn lines_between(&self, fields: Range<usize>) -> u64 {
        count_lines(&self.cells.data[self.start(fields.start)..self.start(fields.end)])
    }

    fn follows_record(&self, field: usize) -> bool {
        self.cells.data[self.start(field) - 1] != self.dialect.delimiter
    }

    /// The fields of each complete record.
    pub fn iter(&self) -> impl Iterator<Item = Range<usize>> {
        let mut first = 0;
        let ends = (1..self.tokens.starts.len()).filter(|&field| self.follows_record(field));
        ends.map(move |end| std::mem::replace(&mut first, end)..end)
    }

    /// Whether every record has `width` fields.
    pub fn all_have(&self, width: usize) -> bool {
        let Tokens { starts, records, .. } = &self.tokens;
        records.checked_mul(width) == Some(starts.len() - 1)
            && (1..=*records).all(|record| self.follows_record(record * width))
    }

    /// The field as it was written, without the spaces around it.
    pub fn raw(&self, field: usize) -> &[u8] {
        self.cells.data[self.start(field)..self.start(field + 1) - 1].trim_ascii()
    }

    /// Whether the fields have nothing but spaces.
    #[inline]
    pub fn is_empty(&self, mut fields: Range<usize>) -> bool {
        fields.all(|field| self.raw(field).is_empty())
    }

    pub fn is_blank(&self, record: &Range<usize>) -> bool {
        record.len() == 1 && self.raw(record.start).is_empty()
    }

    /// Makes `cells` the fields at `column` of the records. Returns the rows where a quoted field spans lines and
    /// then carries on, which is how a quote that was never closed shows itself.
    pub fn gather(&mut self, records: &[u32], column: usize, last: bool) -> Vec<usize> {
        let Records { cells: Cells { data, spans }, tokens: Tokens { starts, .. }, dialect } = self;
        let (data, starts) = (&data[..], starts.get(column..).unwrap_or_default());
        let padded = dialect.padded && column > 0;
        let mut flags = 0;
        spans.clear();
        spans.extend(records.iter().map(|&record| {
            let (next, start) = (starts[record as usize + 1], starts[record as usize]);
            flags |= next;
            let (mut start, mut end) = (start & !ESCAPED, (next & !ESCAPED) - 1);
            if last {
                end -= u32::from((end > start) & (data[end.saturating_sub(1) as usize] == b'\r'));
            }
            if padded {
                start += u32::from(data[start as usize] == b' ');
            }
            let quote = u32::from(data[start as usize] == b'"');
            Span { start: if start == end { 0 } else { start + quote }, length: end - start - 2 * quote }
        }));
        let mut runaways = Vec::new();
        if flags & ESCAPED != 0 {
            for (row, &record) in records.iter().enumerate() {
                if self.tokens.starts[record as usize + column + 1] & ESCAPED != 0 && !self.unescape(row) {
                    runaways.push(row);
                }
            }
        }
        runaways
    }

    /// Mends the span of a cell whose first and last bytes were taken for its only quotes.
    fn unescape(&mut self, row: usize) -> bool {
        let Span { start, length } = self.cells.spans[row];
        let (start, end) = (start as usize, (start + length + 1) as usize);
        let mut closed = false;
        let unescaped = self.cells.append(|data| {
            let base = data.len();
            data.resize(base + end - start, 0);
            let (written, out) = data.split_at_mut(base);
            // The first quote of a pair is written over by the second, and one without a second ends the text.
            let (mut rest, mut count, mut after_quote) = (&written[start..end], 0, false);
            while let [byte, tail @ ..] = rest
                && (!after_quote | (*byte == b'"'))
            {
                out[count] = *byte;
                after_quote ^= *byte == b'"';
                count += usize::from(!after_quote);
                rest = tail;
            }
            closed = rest.trim_ascii().is_empty();
            data.truncate(base + count);
        });
        // A field that carries on after its closing quote is kept as it was written.
        self.cells.spans[row] = if closed { unescaped } else { Span { start: start as u32 - 1, length: length + 2 } };
        closed || count_lines(&self.cells.data[start..end]) == 0
    }
}
