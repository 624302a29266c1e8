//! A run of rows as one array for each column.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, BooleanArray, PrimitiveArray, UInt32Array};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder, NullBuffer, NullBufferBuilder};

use crate::strings::Strings;
use crate::{Physical, Result};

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
        let keep = true_bits(keep);
        if keep.count_set_bits() == self.rows {
            return Ok(self.clone());
        }
        self.pick(&keep.set_indices_u32().collect::<Vec<_>>())
    }

    /// Like [`Batch::pick`], with indices that are not null.
    pub fn take(&self, rows: &UInt32Array) -> Result<Batch> {
        self.pick(rows.values())
    }

    pub fn pick(&self, rows: &[u32]) -> Result<Batch> {
        let columns = self.columns.iter().map(|column| take(column, rows, None));
        Ok(Batch::new(columns.collect::<Result<_>>()?, rows.len()))
    }

    /// The rows of all the batches, which have the same columns, in one.
    pub fn concat(batches: &[Batch]) -> Result<Batch> {
        let width = batches.first().map_or(0, |batch| batch.columns.len());
        let columns =
            (0..width).map(|column| concat(&batches.iter().map(|batch| &batch.columns[column]).collect::<Vec<_>>()));
        Ok(Batch::new(columns.collect::<Result<_>>()?, batches.iter().map(|batch| batch.rows).sum()))
    }

    /// The bytes that the rows take, not counting spare capacity or the rest of a sliced array.
    pub fn bytes(&self) -> usize {
        self.columns.iter().map(|column| array_bytes(column)).sum()
    }
}

/// The rows that are true, and not null.
pub fn true_bits(array: &BooleanArray) -> BooleanBuffer {
    array.nulls().map_or_else(|| array.values().clone(), |nulls| array.values() & nulls.inner())
}

/// The bytes that an array's values take.
pub fn array_bytes(array: &dyn Array) -> usize {
    match Physical::of(array) {
        Physical::Bool => array.len().div_ceil(8),
        Physical::Int | Physical::Float => 8 * array.len(),
        Physical::Wide => 16 * array.len(),
        Physical::Text | Physical::Bytes => Strings::of(array).bytes().len() + 4 * array.len(),
    }
}

/// The values at `rows`, also null wherever `nulls` says so. Unlike Arrow's, it copies short strings without a call.
pub fn take(array: &dyn Array, rows: &[u32], nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    fn numbers<T: ArrowPrimitiveType>(array: &dyn Array, rows: &[u32], nulls: Option<NullBuffer>) -> ArrayRef {
        let values = &array.as_primitive::<T>().values()[..];
        Arc::new(PrimitiveArray::<T>::new(rows.iter().map(|&row| values[row as usize]).collect(), nulls))
    }
    let bits = |bits: &BooleanBuffer| BooleanBuffer::collect_bool(rows.len(), |i| bits.value(rows[i] as usize));
    let own = array.nulls().filter(|own| own.null_count() > 0).map(|own| NullBuffer::new(bits(own.inner())));
    let nulls = NullBuffer::union(own.as_ref(), nulls.as_ref());
    Ok(match Physical::of(array) {
        Physical::Bool => Arc::new(BooleanArray::new(bits(array.as_boolean().values()), nulls)),
        Physical::Int => numbers::<Int64Type>(array, rows, nulls),
        Physical::Float => numbers::<Float64Type>(array, rows, nulls),
        Physical::Wide => numbers::<Decimal128Type>(array, rows, nulls),
        Physical::Text | Physical::Bytes => crate::strings::take(array, rows, nulls)?,
    })
}

/// Arrow's would add a sixth to the download, for kinds of array that never occur.
fn concat(parts: &[&ArrayRef]) -> Result<ArrayRef> {
    fn numbers<T: ArrowPrimitiveType>(parts: &[&ArrayRef], rows: usize, nulls: Option<NullBuffer>) -> ArrayRef {
        let mut values = Vec::with_capacity(rows);
        parts.iter().for_each(|part| values.extend_from_slice(part.as_primitive::<T>().values()));
        Arc::new(PrimitiveArray::<T>::new(values.into(), nulls))
    }
    if let [only] = parts {
        return Ok(Arc::clone(only));
    }
    let rows = parts.iter().map(|part| part.len()).sum();
    let mut nulls = NullBufferBuilder::new(rows);
    for part in parts {
        match part.nulls() {
            Some(own) => nulls.append_buffer(own),
            None => nulls.append_n_non_nulls(part.len()),
        }
    }
    let nulls = nulls.finish();
    Ok(match Physical::of(parts[0]) {
        Physical::Bool => {
            let mut bits = BooleanBufferBuilder::new(rows);
            parts.iter().for_each(|part| bits.append_buffer(part.as_boolean().values()));
            Arc::new(BooleanArray::new(bits.finish(), nulls))
        }
        Physical::Int => numbers::<Int64Type>(parts, rows, nulls),
        Physical::Float => numbers::<Float64Type>(parts, rows, nulls),
        Physical::Wide => numbers::<Decimal128Type>(parts, rows, nulls),
        Physical::Text | Physical::Bytes => crate::strings::concat(parts, rows, nulls)?,
    })
}
