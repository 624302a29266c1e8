//! The look-up of an ASOF join: of the build's rows with a key, the nearest on one side of a value.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef, Int64Array};
use quern_store::{Batch, Physical, Result, Type, bail};

use crate::exec::join::sort_keys;
use crate::expr::{Comparison, Expr, Kind, Mapping};
use crate::plan::rewrite::{columns_of, renumber};

/// The build's rows by key and then by value, which has had its bits flipped by `flip` so that the nearest is the greatest.
struct Nearest {
    values: Vec<i64>,
    rows: Vec<u32>,
    /// Where the rows lie that have the key of each row which is the first with it.
    starts: Vec<u32>,
    flip: i64,
    is_strict: bool,
}

impl Mapping for Nearest {
    fn name(&self) -> &'static str {
        "nearest_row"
    }

    fn apply(&self, operands: &[ArrayRef], _: usize) -> Result<ArrayRef> {
        let (firsts, wanted) = (operands[0].as_primitive::<Int64Type>(), sort_keys(&operands[1], self.flip));
        let find = |row: usize| {
            let first = (firsts.is_valid(row) && operands[1].is_valid(row)).then(|| firsts.value(row) as usize)?;
            let (start, end) = (*self.starts.get(first)? as usize, *self.starts.get(first + 1)? as usize);
            let most = wanted[row].checked_sub(self.is_strict.into())?;
            let place = self.values[start..end].partition_point(|&value| value <= most).checked_sub(1)?;
            Some(i64::from(self.rows[start + place]))
        };
        Ok(Arc::new((0..wanted.len()).map(find).collect::<Int64Array>()))
    }
}

/// The matching row. `first` gives the first with the probe's key, and `firsts` is as the index gave it. The condition names
/// the probe's columns and then the build's.
#[inline(never)]
pub fn row(build: &Batch, first: Expr, firsts: Option<&[u32]>, condition: &Expr, probe_width: usize) -> Result<Expr> {
    let Kind::Compare(op, left, right) = &condition.kind else { unreachable!("it was checked when the join was made") };
    let (op, probe, mut own) = match columns_of([&**left])[0] < probe_width {
        true => (*op, left, Expr::clone(right)),
        false => (op.swapped(), right, Expr::clone(left)),
    };
    if !matches!(own.ty.physical(), Physical::Int | Physical::Float) {
        bail!(Unsupported, "an ASOF join compares numbers of up to 18 digits, dates or times, and not {}", own.ty);
    }
    renumber(&mut own, &|column| column - probe_width);
    let (flip, values) = (-i64::from(matches!(op, Comparison::Le | Comparison::Lt)), own.eval(build)?);
    let is_keyed = first.as_literal().is_none();
    let first_of = |row: usize| firsts.map_or(if is_keyed { row } else { 0 }, |firsts| firsts[row] as usize);
    let (present, mut starts) = ((0..build.rows).filter(|&row| values.is_valid(row)), vec![0u32; build.rows + 2]);
    present.clone().for_each(|row| starts[first_of(row) + 2] += 1);
    (2..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
    let (keys, mut entries) = (sort_keys(&values, flip), vec![(0, 0); starts[build.rows + 1] as usize]);
    for row in present {
        let next = &mut starts[first_of(row) + 1];
        entries[*next as usize] = (keys[row], row as u32);
        *next += 1;
    }
    starts.windows(2).for_each(|span| entries[span[0] as usize..span[1] as usize].sort_unstable());
    let ((values, rows), is_strict) = (entries.into_iter().unzip(), matches!(op, Comparison::Lt | Comparison::Gt));
    let nearest = Nearest { values, rows, starts, flip, is_strict };
    Ok(Expr::map(Arc::new(nearest), vec![first, Expr::clone(probe)], Type::Integer))
}
