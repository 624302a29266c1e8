//! The row layout: a row's values together in one record, and the records as a column of strings.
//!
//! A field is a number, zero for null and else one more than its length, and then its bytes. An integer takes as few
//! little-endian bytes as its zigzag form needs, a double eight, and a wide integer sixteen.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, BooleanArray, Float64Array, Int64Array};
use arrow_buffer::NullBufferBuilder;

use super::{ColumnEncoder, EncodedColumn, Purpose, Summary};
use crate::encoding::bit_width;
use crate::strings::{Strings, StringsBuilder, copy_over, word_at};
use crate::{Batch, Physical, Reader, Result};

/// The rows that one step turns into records.
const STEP_ROWS: usize = 8192;

pub struct EncodedRecords {
    pub records: EncodedColumn,
    /// Of each field; `None` if it is null throughout.
    pub summaries: Vec<Option<Summary>>,
}

pub struct RecordEncoder {
    /// Those left, last first.
    batches: Vec<Batch>,
    records: Vec<ArrayRef>,
    summaries: Vec<(Vec<Summary>, u64)>,
    encoder: Option<ColumnEncoder>,
}

/// The bytes of each value of an array.
fn spell(array: &ArrayRef) -> StringsBuilder {
    let mut out = StringsBuilder::with_capacity(array.len(), 0);
    let mut put = |word: u64, length: usize| out.push(bytemuck::cast_slice(&[word, 0, 0, 0]), 0, length);
    match Physical::of(array) {
        Physical::Bool => array.as_boolean().values().iter().for_each(|value| put(1, value.into())),
        Physical::Int => {
            let words =
                array.as_primitive::<Int64Type>().values().iter().map(|value| ((value << 1) ^ (value >> 63)) as u64);
            words.for_each(|word| put(word, bit_width(word).div_ceil(8)));
        }
        Physical::Float => {
            array.as_primitive::<Float64Type>().values().iter().for_each(|value| put(value.to_bits(), 8))
        }
        Physical::Wide => {
            array.as_primitive::<Decimal128Type>().values().iter().for_each(|v| out.push(&v.to_le_bytes(), 0, 16))
        }
        Physical::Text | Physical::Bytes => out.extend(Strings::of(array)),
    }
    out
}

fn join(batch: &Batch) -> Result<ArrayRef> {
    let spelled: Vec<StringsBuilder> = batch.columns.iter().map(spell).collect();
    let fields: Vec<_> =
        spelled.iter().zip(&batch.columns).map(|(bytes, array)| (bytes.strings(), array.nulls())).collect();
    let most = spelled.iter().map(|bytes| bytes.length + bytes.length / 64 + batch.rows).sum();
    let mut out = StringsBuilder::with_capacity(batch.rows, most);
    for row in 0..batch.rows {
        for (strings, nulls) in &fields {
            let is_null = nulls.is_some_and(|nulls| nulls.is_null(row));
            let (start, length) = if is_null { (0, 0) } else { strings.span(row) };
            let mut head = length + usize::from(!is_null);
            while head >= 0x80 {
                out.data[out.length] = head as u8 | 0x80;
                (head, out.length) = (head >> 7, out.length + 1);
            }
            out.data[out.length] = head as u8;
            copy_over(strings.data, start, length, &mut out.data, out.length + 1);
            out.length += 1 + length;
        }
        out.offsets.push(out.length as i32);
    }
    out.finish(Physical::Bytes, None)
}

impl RecordEncoder {
    /// The batches have rows, and at least one column.
    pub fn new(batches: &[Batch]) -> RecordEncoder {
        let cut = |batch: &'_ Batch| {
            (0..batch.rows)
                .step_by(STEP_ROWS)
                .map(|first| batch.slice(first, STEP_ROWS.min(batch.rows - first)))
                .collect::<Vec<_>>()
        };
        let summaries = vec![(Vec::new(), 0); batches[0].columns.len()];
        RecordEncoder {
            batches: batches.iter().flat_map(cut).rev().collect(),
            records: Vec::new(),
            summaries,
            encoder: None,
        }
    }

    /// Does some of the work, and returns the records after the last of it.
    pub fn step(&mut self) -> Result<Option<EncodedRecords>> {
        if let Some(batch) = self.batches.pop() {
            for ((summaries, nulls), array) in self.summaries.iter_mut().zip(&batch.columns) {
                summaries.extend(Summary::of(array));
                *nulls += array.null_count() as u64;
            }
            self.records.push(join(&batch)?);
            return Ok(None);
        }
        let start =
            || ColumnEncoder::new(std::mem::take(&mut self.records), Purpose::Records).expect("no record is null");
        Ok(self.encoder.get_or_insert_with(start).step()?.map(|records| {
            let summaries = self.summaries.iter().map(|(all, nulls)| Summary::covering(all.iter(), *nulls)).collect();
            EncodedRecords { records, summaries }
        }))
    }
}

/// Some records, and how far each has been read. Fields are quickest to read in order.
pub(super) struct Fields {
    records: ArrayRef,
    next_field: usize,
    cursors: Vec<i32>,
}

impl Fields {
    pub fn new(records: ArrayRef) -> Fields {
        Fields { records, next_field: usize::MAX, cursors: Vec::new() }
    }

    pub fn read(&mut self, field: usize, physical: Physical) -> Result<ArrayRef> {
        let records = Strings::of(&self.records);
        if field < self.next_field {
            (self.next_field, self.cursors) = (0, records.offsets[..records.count()].to_vec());
        }
        let (mut spans, mut nulls) = (Vec::with_capacity(records.count()), NullBufferBuilder::new(records.count()));
        for (cursor, &end) in self.cursors.iter_mut().zip(&records.offsets[1..]) {
            let (mut record, mut head) = (Reader(&records.data[*cursor as usize..end as usize]), 0);
            for _ in self.next_field..=field {
                head = record.count(record.0.len())?;
                record.take(head.saturating_sub(1))?;
            }
            *cursor = end - record.0.len() as i32;
            spans.push((*cursor as usize - head.saturating_sub(1), head.saturating_sub(1)));
            nulls.append(head > 0);
        }
        self.next_field = field + 1;
        let (nulls, words) =
            (nulls.finish(), spans.iter().map(|&(start, length)| word_at(records.data, start, length)));
        Ok(match physical {
            Physical::Bool => Arc::new(BooleanArray::new(words.map(|word| word != 0).collect(), nulls)),
            Physical::Int => {
                Arc::new(Int64Array::new(words.map(|word| (word >> 1) as i64 ^ -((word & 1) as i64)).collect(), nulls))
            }
            Physical::Float => Arc::new(Float64Array::new(words.map(f64::from_bits).collect(), nulls)),
            Physical::Wide | Physical::Text | Physical::Bytes => {
                let mut strings = StringsBuilder::with_capacity(spans.len(), spans.iter().map(|span| span.1).sum());
                spans.iter().for_each(|&(start, length)| strings.push(records.data, start, length));
                strings.finish(physical, nulls)?
            }
        })
    }
}
