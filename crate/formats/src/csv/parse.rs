//! Turns one block of records into arrays.

use std::sync::Arc;

use quern_store::{Code, Error, Field, Result, error};

use super::records::Records;
use super::{Dialect, count_lines};
use crate::cells::{Column, Doubt, Locale, Rule, Span, refusal};

/// How many bad lines are described. The rest are only counted.
pub const REPORTED_LINES: usize = 100;

/// What is the same for every block of a file.
pub struct Parser {
    pub dialect: Dialect,
    pub names: Vec<String>,
    /// For each column.
    pub locales: Vec<Arc<Locale>>,
    /// Whether a record of delimiters alone is a row of nulls, and not left out.
    pub keeps_empty: bool,
    /// Cells that are null in every column, besides the empty one.
    pub nulls: Vec<String>,
}

/// A fault in a block. Lines count from 0 at the block's start, and columns are fields counted from 1.
#[derive(Clone, Debug)]
pub struct BadLine {
    pub line: u64,
    pub column: Option<u64>,
    pub error: Error,
}

#[derive(Default)]
pub struct Block {
    /// The good records.
    pub columns: Vec<Column>,
    pub rows: usize,
    pub lines: u64,
    pub bad_count: u64,
    /// The first [`REPORTED_LINES`] records that were left out, in order.
    pub bad: Vec<BadLine>,
    /// The records of delimiters alone that were left out: how many, and the lines of the first.
    pub empty_count: u64,
    pub empty: Vec<u64>,
    /// A fault that skipping a line does not mend.
    pub fatal: Option<BadLine>,
    /// For each column that cannot be read without an option if the file ends here, the first cell to blame.
    pub doubts: Vec<(usize, Doubt, BadLine)>,
}

/// A bad record, not yet put into words.
struct Fault {
    record: usize,
    column: usize,
    kind: FaultKind,
}

enum FaultKind {
    Ragged { fields: usize },
    Runaway,
    Refused,
}

impl Parser {
    /// `data` is whole records, and `rules` has one for each name.
    pub fn parse(&self, data: Vec<u8>, rules: &[Rule]) -> Result<Block> {
        if let Some(fatal) = invalid_text(&data) {
            return Ok(Block { fatal: Some(fatal), ..Block::default() });
        }
        let mut records = Records::new(data, self.dialect);
        let mut block = Block { lines: records.tokens.lines, fatal: unclosed(&records), ..Block::default() };
        let mut empty = Vec::new();
        let (mut rows, mut faults) = self.rows(&records, &mut empty);
        block.empty_count = empty.len() as u64;
        block.empty = empty.iter().take(REPORTED_LINES).map(|&record| records.lines_between(0..record)).collect();
        let ragged = faults.len();
        self.read(&mut records, &rows, rules, &mut block, &mut faults)?;
        if faults.len() > ragged {
            // The other cells of a bad record must not bear on their columns' types, so all is read again.
            faults.sort_by_key(|fault| fault.record);
            faults.dedup_by_key(|fault| fault.record);
            rows.retain(|&row| faults.binary_search_by_key(&(row as usize), |fault| fault.record).is_err());
            self.read(&mut records, &rows, rules, &mut block, &mut faults)?;
        }
        block.bad_count = faults.len() as u64;
        let (mut line, mut counted) = (0, 0);
        for fault in faults.iter().take(REPORTED_LINES) {
            line += records.lines_between(counted..fault.record);
            counted = fault.record;
            let error = self.describe(&mut records, fault, rules);
            block.bad.push(BadLine { line, column: Some(fault.column as u64 + 1), error });
        }
        Ok(block)
    }

    /// The records that are rows, and the faulty ones. With one column, a blank line is a null.
    fn rows(&self, records: &Records, empty: &mut Vec<usize>) -> (Vec<u32>, Vec<Fault>) {
        let width = self.names.len();
        let mut is_row = |first: usize| {
            let is_empty = !self.keeps_empty && width > 1 && records.is_empty(first..first + width);
            empty.extend(is_empty.then_some(first));
            !is_empty
        };
        if records.all_have(width) {
            let all = (0..records.tokens.records).map(|record| record * width);
            return (all.filter(|&first| is_row(first)).map(|first| first as u32).collect(), Vec::new());
        }
        let (mut rows, mut faults) = (Vec::new(), Vec::new());
        for record in records.iter() {
            let fields = record.len();
            // Delimiters at the end of a line add nothing to it.
            if fields == width || (fields > width && width > 1 && records.is_empty(record.start + width..record.end)) {
                rows.extend(is_row(record.start).then_some(record.start as u32));
            } else if !records.is_empty(record.clone()) {
                faults.push(Fault {
                    record: record.start,
                    column: fields.min(width),
                    kind: FaultKind::Ragged { fields },
                });
            }
        }
        (rows, faults)
    }

    fn read(
        &self,
        records: &mut Records,
        rows: &[u32],
        rules: &[Rule],
        block: &mut Block,
        faults: &mut Vec<Fault>,
    ) -> Result<()> {
        block.rows = rows.len();
        block.columns.clear();
        block.doubts.clear();
        for (index, &rule) in rules.iter().enumerate() {
            let runaways = self.gather(records, rows, index);
            let column = records.cells.read(rule, &self.locales[index])?;
            let fault = |row: usize, kind| Fault { record: rows[row] as usize, column: index, kind };
            faults.extend(runaways.into_iter().map(|row| fault(row, FaultKind::Runaway)));
            faults.extend(column.refused.iter().map(|&row| fault(row, FaultKind::Refused)));
            if let Rule::Inferred(evidence) = column.rule
                && let Some(doubt) = evidence.doubt()
                && let Some(row) = records.cells.find(doubt, &self.locales[index])
            {
                let error = Error::new(Code::Format, doubt.explain(records.cells.get(row), &self.names[index]));
                let line = records.lines_between(0..rows[row] as usize);
                block.doubts.push((index, doubt, BadLine { line, column: Some(index as u64 + 1), error }));
            }
            block.columns.push(column);
        }
        Ok(())
    }

    fn gather(&self, records: &mut Records, rows: &[u32], column: usize) -> Vec<usize> {
        let runaways = records.gather(rows, column, column + 1 == self.names.len());
        let cells = &mut records.cells;
        for null in self.nulls.iter().filter(|null| !null.is_empty()) {
            for row in 0..rows.len() {
                if cells.get(row) == null.as_bytes() {
                    cells.spans[row] = Span::NULL;
                }
            }
        }
        runaways
    }

    fn describe(&self, records: &mut Records, &Fault { record, column, ref kind }: &Fault, rules: &[Rule]) -> Error {
        match *kind {
            FaultKind::Ragged { fields } => {
                let (width, delimiter) = (self.names.len(), char::from(self.dialect.delimiter));
                let found = match records.lines_between(record..record + fields) {
                    ..=1 => "the line has".to_owned(),
                    lines => format!("a quote joins {lines} lines, which have"),
                };
                let plural = if fields == 1 { "" } else { "s" };
                error!(
                    Format,
                    "{found} {fields} field{plural} where {width} are expected, with the delimiter {delimiter:?}"
                )
            }
            FaultKind::Runaway => {
                let lines = records.lines_between(record + column..record + column + 1);
                error!(Format, "a quote opens here and the next, {lines} lines on, is in the middle of a field")
            }
            FaultKind::Refused => {
                self.gather(records, &[record as u32], column);
                let field = Field::new(&self.names[column], rules[column].ty());
                Error::new(Code::Conversion, refusal(records.cells.get(0), &field, &self.locales[column]))
            }
        }
    }
}

pub(crate) fn invalid_text(data: &[u8]) -> Option<BadLine> {
    simdutf8::basic::from_utf8(data).err()?;
    let at = str::from_utf8(data).err()?.valid_up_to();
    let error = error!(
        Format,
        "the byte 0x{:02X} is not UTF-8; pass the file's encoding, as in encoding: 'windows-1252'", data[at]
    );
    Some(BadLine { line: count_lines(&data[..at]), column: None, error })
}

fn unclosed(records: &Records) -> Option<BadLine> {
    records.tokens.unclosed.then(|| {
        let field = records.tokens.starts.len() - 1;
        let first = records.iter().last().map_or(0, |record| record.end);
        let error = error!(Format, "a quote opens here and is never closed; close it, or check that the file is whole");
        BadLine { line: records.lines_between(0..field), column: Some((field - first) as u64 + 1), error }
    })
}
