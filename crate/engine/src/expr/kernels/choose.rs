//! Kernels that take each row's value from one of several operands.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use quern_store::{Physical, Result, bail};

use super::args::{append, slices_array};
use super::compare::holds;
use super::datum::nulls_of;
use super::{Args, Datum, Native};
use crate::expr::Comparison;

/// An operand, and the rows that take their value from it. No row is in two choices.
pub type Choice = (Datum, BooleanBuffer);

pub fn merge(choices: &[Choice], otherwise: Datum, rows: usize) -> Result<Datum> {
    if choices.is_empty() {
        return Ok(otherwise);
    }
    let blend = |bits: fn(&Datum, usize) -> BooleanBuffer| {
        let take = |blended, (value, taken): &Choice| &(&blended & &!taken) | &(&bits(value, rows) & taken);
        choices.iter().fold(bits(&otherwise, rows), take)
    };
    let nulls = nulls_of(blend(Datum::valid));
    Ok(Datum::varying(match otherwise.physical() {
        Physical::Bool => Arc::new(BooleanArray::new(blend(Datum::bits), nulls)),
        Physical::Int => merge_numbers::<i64>(choices, &otherwise, rows, nulls),
        Physical::Float => merge_numbers::<f64>(choices, &otherwise, rows, nulls),
        Physical::Wide => merge_numbers::<i128>(choices, &otherwise, rows, nulls),
        Physical::Text | Physical::Bytes => merge_slices(choices, &otherwise, rows, nulls)?,
    }))
}

fn merge_numbers<T: Native>(choices: &[Choice], otherwise: &Datum, rows: usize, nulls: Option<NullBuffer>) -> ArrayRef {
    let base = T::values(&otherwise.array);
    let mut merged = if otherwise.constant { vec![base[0]; rows] } else { base.to_vec() };
    for (value, taken) in choices {
        let values = value.numbers();
        taken.set_indices().for_each(|row| merged[row] = values.at(row));
    }
    T::array(merged.into(), nulls)
}

fn merge_slices(choices: &[Choice], otherwise: &Datum, rows: usize, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    let base = otherwise.slices();
    let mut chosen: Vec<&[u8]> = (0..rows).map(|row| base.at(row)).collect();
    for (value, taken) in choices {
        let slices = value.slices();
        taken.set_indices().for_each(|row| chosen[row] = slices.at(row));
    }
    let length: u64 = chosen.iter().map(|slice| slice.len() as u64).sum();
    let (mut bytes, mut offsets) = (Vec::new(), Vec::with_capacity(rows + 1));
    if length > i32::MAX as u64 || bytes.try_reserve_exact(length as usize).is_err() {
        bail!(Limit, "there is no room for {length} bytes of text from one batch of rows");
    }
    offsets.push(0);
    for slice in chosen {
        append(&mut bytes, slice);
        offsets.push(bytes.len() as i32);
    }
    slices_array(otherwise.physical(), offsets, bytes, nulls)
}

/// `greatest` and `least`, which pass over nulls.
pub fn extreme(args: &Args) -> Result<ArrayRef> {
    let beats = if args.name() == "greatest" { Comparison::Gt } else { Comparison::Lt };
    let mut best = args.values[0].clone();
    for next in &args.values[1..] {
        let taken = &holds(beats, next, &best, args.rows) | &!&best.valid(args.rows);
        best = merge(&[(next.clone(), taken)], best, args.rows)?;
    }
    Ok(best.array)
}

/// Null where the first two operands are equal, else the first.
pub fn null_if_equal(args: &Args) -> Result<ArrayRef> {
    let equal = holds(Comparison::Eq, &args.values[0], &args.values[1], args.rows);
    let null = Datum::constant(&quern_store::Value::Null, args.result_type());
    Ok(merge(&[(null, equal)], args.values[0].clone(), args.rows)?.array)
}
