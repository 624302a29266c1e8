//! A run of rows as one array for each column.

use arrow_array::{Array, ArrayRef, BooleanArray, UInt32Array};
use arrow_select::filter::FilterBuilder;

use crate::Result;

#[derive(Clone, Debug, Default)]
pub struct Batch {
    pub columns: Vec<ArrayRef>,
    /// Kept apart because a batch may have rows and no columns, as for `count(*)`.
    pub rows: usize,
}

impl Batch {
    pub fn new(columns: Vec<ArrayRef>, rows: usize) -> Batch {
        debug_assert!(columns.iter().all(|column| column.len() == rows));
        Batch { columns, rows }
    }

    pub fn slice(&self, start: usize, rows: usize) -> Batch {
        Batch::new(self.columns.iter().map(|column| column.slice(start, rows)).collect(), rows)
    }

    /// The rows where `keep` is true, and not null.
    pub fn filter(&self, keep: &BooleanArray) -> Result<Batch> {
        let builder = FilterBuilder::new(keep);
        let predicate = if self.columns.len() > 1 { builder.optimize() } else { builder }.build();
        let columns = self.columns.iter().map(|column| predicate.filter(column)).collect::<Result<_, _>>()?;
        Ok(Batch::new(columns, predicate.count()))
    }

    pub fn take(&self, rows: &UInt32Array) -> Result<Batch> {
        let columns = self.columns.iter().map(|column| arrow_select::take::take(column, rows, None));
        Ok(Batch::new(columns.collect::<Result<_, _>>()?, rows.len()))
    }

    /// The rows of all the batches, which have the same columns, in one.
    pub fn concat(batches: &[Batch]) -> Result<Batch> {
        let width = batches.first().map_or(0, |batch| batch.columns.len());
        let columns = (0..width).map(|column| {
            let parts: Vec<&dyn Array> = batches.iter().map(|batch| batch.columns[column].as_ref()).collect();
            arrow_select::concat::concat(&parts)
        });
        Ok(Batch::new(columns.collect::<Result<_, _>>()?, batches.iter().map(|batch| batch.rows).sum()))
    }

    /// The bytes that the rows take, not counting spare capacity or the rest of a sliced array.
    pub fn bytes(&self) -> usize {
        self.columns.iter().map(|column| crate::array_bytes(column)).sum()
    }
}

/// The bytes that an array's values take.
pub fn array_bytes(array: &dyn Array) -> usize {
    use arrow_array::cast::AsArray;

    use crate::Physical;
    let span = |offsets: &[i32]| (offsets[offsets.len() - 1] - offsets[0]) as usize + 4 * array.len();
    match Physical::of(array) {
        Physical::Bool => array.len().div_ceil(8),
        Physical::Int | Physical::Float => 8 * array.len(),
        Physical::Wide => 16 * array.len(),
        Physical::Text => span(array.as_string::<i32>().value_offsets()),
        Physical::Bytes => span(array.as_binary::<i32>().value_offsets()),
    }
}
