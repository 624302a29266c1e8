//! Compares each row with the next, to check an order or to find where groups end.

use std::cmp::Ordering;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float64Type, Int64Type};
use quern_store::strings::{self, Strings};
use quern_store::{Batch, Physical, compare_doubles};

/// For each row but the last, how it compares with the next: by all the columns, ascending, with nulls last.
pub fn compare(batch: &Batch) -> Vec<Ordering> {
    fn pairs<T: Copy>(values: &[T], compare: impl Fn(T, T) -> Ordering) -> Vec<Ordering> {
        values.iter().zip(&values[1..]).map(|(a, b)| compare(*a, *b)).collect()
    }
    let mut all = vec![Ordering::Equal; batch.rows - 1];
    for column in &batch.columns {
        let mut steps = match Physical::of(column) {
            Physical::Bool => pairs(&column.as_boolean().values().iter().collect::<Vec<_>>(), |a, b| a.cmp(&b)),
            Physical::Int => pairs(column.as_primitive::<Int64Type>().values(), |a, b| a.cmp(&b)),
            Physical::Float => pairs(column.as_primitive::<Float64Type>().values(), compare_doubles),
            Physical::Wide => pairs(column.as_primitive::<Decimal128Type>().values(), |a, b| a.cmp(&b)),
            Physical::Text | Physical::Bytes => {
                let texts = Strings::of(column);
                (1..batch.rows).map(|row| strings::compare(texts.get(row - 1), texts.get(row))).collect()
            }
        };
        if let Some(nulls) = column.nulls().filter(|nulls| nulls.null_count() > 0) {
            for (row, step) in
                steps.iter_mut().enumerate().filter(|(row, _)| nulls.is_null(*row) || nulls.is_null(row + 1))
            {
                *step = nulls.is_null(row).cmp(&nulls.is_null(row + 1));
            }
        }
        all.iter_mut().zip(steps).for_each(|(all, step)| *all = all.then(step));
    }
    all
}
