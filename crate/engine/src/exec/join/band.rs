//! For a join with no keys: narrows the build rows that a probe row is tried against, by its comparisons of numbers.
//!
//! The build is sorted by the first comparison's operand. For any comparison, the rows at either end among which no
//! operand is large enough, or small enough, can then be passed over by halving. That is exact for a band around one
//! value, and for intervals that do not nest.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{ArrayRef, Int64Array};
use quern_store::{Batch, Physical, Result, Type, double_key};

use crate::expr::{Comparison, Expr, Kind, Mapping};
use crate::plan::rewrite::{columns_of, is_order_bound, renumber};

/// Some neighbouring places, as one integer.
pub fn span(start: u32, count: u32) -> i64 {
    i64::from(start) << 32 | i64::from(count)
}

/// That the build's operand is at least the probe's, after both have had their bits flipped by `flip`.
struct Bound {
    flip: i64,
    /// The greatest operand up to each place, and from each place on.
    rising: Vec<i64>,
    falling: Vec<i64>,
}

struct Band {
    bounds: Vec<Bound>,
    rows: usize,
}

/// Integers that sort as the values do. Null, which passes no comparison, is the least.
pub fn sort_keys(array: &ArrayRef, flip: i64) -> Vec<i64> {
    let mut keys: Vec<i64> = match array.as_primitive_opt::<Float64Type>() {
        Some(doubles) => doubles.values().iter().map(|value| double_key(value + 0.0) ^ flip).collect(),
        None => array.as_primitive::<Int64Type>().values().iter().map(|value| value ^ flip).collect(),
    };
    array.nulls().iter().for_each(|nulls| (!nulls.inner()).set_indices().for_each(|row| keys[row] = i64::MIN));
    keys
}

impl Mapping for Band {
    fn name(&self) -> &'static str {
        "rows_near"
    }

    fn apply(&self, operands: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
        let mut spans = vec![(0, self.rows); rows];
        for (Bound { flip, rising, falling }, operand) in self.bounds.iter().zip(operands) {
            for ((start, end), least) in spans.iter_mut().zip(sort_keys(operand, *flip)) {
                *start = rising.partition_point(|&most| most < least).max(*start);
                *end = falling.partition_point(|&most| most >= least).min(*end);
            }
        }
        let spans = spans.into_iter().map(|(start, end)| span(start as u32, end.saturating_sub(start) as u32));
        let valid =
            operands.iter().fold(None, |all, operand| arrow_buffer::NullBuffer::union(all.as_ref(), operand.nulls()));
        Ok(Arc::new(Int64Array::new(spans.collect(), valid)))
    }
}

/// An order of the build's rows, and the expression that gives a probe row's span in it. In the conditions, the column
/// `row_column` is the build row.
pub fn candidates(conditions: &[Expr], row_column: usize, rows: usize) -> Result<(Vec<u32>, Expr)> {
    let all = Batch::new(vec![Arc::new(Int64Array::from_iter_values(0..rows as i64))], rows);
    let (mut order, mut bounds, mut operands): (Vec<u32>, _, _) = ((0..rows as u32).collect(), Vec::new(), Vec::new());
    for (place, condition) in conditions.iter().enumerate() {
        let Kind::Compare(comparison, left, right) = &condition.kind else { continue };
        let (comparison, own, other) = match columns_of([&**left]) == [row_column] {
            true => (*comparison, left, right),
            false => (comparison.swapped(), right, left),
        };
        // What can fail may only be tried on the pairs that the conditions before it have passed, unless they could too.
        let is_guarded = is_order_bound(condition) && place > operands.len();
        if columns_of([&**own]) != [row_column]
            || columns_of([&**other]).contains(&row_column)
            || is_guarded
            || condition.is_volatile()
        {
            continue;
        }
        let flip = match (comparison, own.ty.physical()) {
            (Comparison::Ge | Comparison::Gt, Physical::Int | Physical::Float) => 0,
            (Comparison::Le | Comparison::Lt, Physical::Int | Physical::Float) => -1,
            _ => continue,
        };
        let mut own = (**own).clone();
        renumber(&mut own, &|_| 0);
        let Ok(values) = own.eval(&all).map(|values| sort_keys(&values, flip)) else { continue };
        if bounds.is_empty() {
            let mut keyed: Vec<(i64, u32)> = values.iter().copied().zip(0..).collect();
            keyed.sort_unstable();
            order = keyed.into_iter().map(|(_, row)| row).collect();
        }
        let greatest = |most: &mut i64, &row: &u32| {
            *most = values[row as usize].max(*most);
            Some(*most)
        };
        let mut falling: Vec<i64> = order.iter().rev().scan(i64::MIN, greatest).collect();
        falling.reverse();
        bounds.push(Bound { flip, rising: order.iter().scan(i64::MIN, greatest).collect(), falling });
        operands.push((**other).clone());
    }
    Ok((order, Expr::map(Arc::new(Band { bounds, rows }), operands, Type::Integer)))
}
