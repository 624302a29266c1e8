//! Takes a long partition a stretch at a time, so that it need not fit in memory.
//!
//! Each stretch begins with the rows of the one before that its frames reach back to. What a call has gathered from the rows
//! before those is carried over as one value.

use arrow_array::ArrayRef;
use quern_store::{Batch, Result, Type, Value};

use super::frames::Rows;
use crate::expr::{Expr, Interval};
use crate::plan::{Edge, Function, WindowCall, WindowFunction};

/// What the first partition of a piece has from the stretch before.
#[derive(Default)]
pub struct Carried {
    /// Its rows before the piece, and those of the piece's that have been given already.
    passed: i64,
    pub given: usize,
    /// Each call's value for the last row before the piece.
    values: Vec<Value>,
}

pub fn can_stretch(call: &WindowCall) -> bool {
    use WindowFunction as F;
    // A month back from a later time can be earlier, and so beyond the rows that were kept.
    let has_months = |part: &Expr| matches!((part.as_literal(), part.ty), (Some(Value::Wide(packed)), Type::Interval) if Interval::unpack(*packed).months != 0);
    match (&call.function, &call.frame.edges) {
        (F::RowNumber | F::Rank | F::DenseRank | F::Shift { skips_nulls: false, .. }, _) => true,
        (F::PercentRank | F::CumeDist | F::Ntile(_) | F::Shift { .. }, _) | (_, [_, Edge::Unbounded]) => false,
        (_, [Edge::Value([_, bound]), _]) => !bound.any(&has_months),
        (_, [Edge::Offset(_), _]) => true,
        (F::Aggregate { function, distinct: false }, [_, Edge::Offset(0)]) => {
            *function != Function::Moments && !matches!(call.ty, Type::Any | Type::Interval)
        }
        (F::Nth { place: -1 | 0, .. }, [_, Edge::Offset(0)]) => true,
        _ => false,
    }
}

fn is_framed(call: &WindowCall) -> bool {
    use WindowFunction as F;
    !matches!(call.function, F::RowNumber | F::Rank | F::DenseRank | F::Shift { .. })
}

impl Carried {
    /// A call's values, given those that it has when the piece is taken by itself. The first partition has `rows` rows.
    pub fn adjust(&self, number: usize, call: &WindowCall, own: ArrayRef, rows: usize) -> Result<ArrayRef> {
        use WindowFunction as F;
        let Some(before) =
            self.values.get(number).filter(|_| !is_framed(call) || call.frame.edges[0] == Edge::Unbounded)
        else {
            return Ok(own);
        };
        let (local, before) = (Expr::column(0, call.ty), Expr::literal(before.clone(), call.ty));
        let sum = |before: Expr| {
            Expr::coalesce(vec![
                Expr::call("+", vec![local.clone(), before.clone()])?.cast(call.ty)?,
                local.clone(),
                before,
            ])
        };
        let whole = match call.function {
            F::RowNumber | F::Rank => sum(Expr::integer(self.passed))?,
            F::DenseRank | F::Aggregate { function: Function::Count | Function::Sum, .. } => sum(before)?,
            F::Aggregate { function, .. } => {
                Expr::call(if function == Function::Min { "least" } else { "greatest" }, vec![local, before])?
            }
            F::Nth { place: 0, skips_nulls: false } => before,
            F::Nth { place: 0, .. } => Expr::coalesce(vec![before, local])?,
            F::Nth { skips_nulls: true, .. } => Expr::coalesce(vec![local, before])?,
            _ => return Ok(own),
        };
        let all = Batch::new(vec![own.clone()], own.len());
        let first = Expr::eval_all(&[whole], &all.slice(0, rows))?;
        Ok(Batch::concat(&[first, all.slice(rows, all.rows - rows)])?.columns.remove(0))
    }

    /// For a piece whose last partition goes on: the first row whose values may change yet, the first row that the next
    /// stretch needs, and what that is to carry.
    pub fn next(self, calls: &[WindowCall], rows: &Rows, values: &[ArrayRef]) -> Result<(usize, usize, Carried)> {
        let last = rows.partitions().last().expect("a piece has rows");
        let within = |row: i64| row.clamp(last.start as i64, last.end as i64 - 1) as usize;
        let (mut open, mut starts) = (last.end - 1, Vec::new());
        for call in calls {
            if let WindowFunction::Shift { by, .. } = call.function {
                open = open.min(within((last.end as i64).saturating_sub(by)));
            } else if is_framed(call) {
                let frames = rows.frames(&call.frame)?;
                open = (last.start..open).find(|&row| frames.of(row).end == last.end).unwrap_or(open);
                starts.extend((call.frame.edges[0] != Edge::Unbounded).then_some(frames.starts));
            }
        }
        let open = open.max(self.given);
        let shifts = calls
            .iter()
            .filter_map(|call| if let WindowFunction::Shift { by, .. } = call.function { Some(by) } else { None });
        let reached = shifts
            .map(|by| within((open as i64).saturating_add(by)))
            .chain(starts.iter().map(|starts| starts[open] as usize));
        let mut kept = reached.fold(open, usize::min);
        let has_peers = |call: &WindowCall| {
            matches!(call.function, WindowFunction::Rank | WindowFunction::DenseRank)
                || is_framed(call) && call.frame.counts_peers
        };
        if calls.iter().any(has_peers) {
            let edges = rows.peers().last().expect("a piece has rows");
            kept = edges[edges.partition_point(|&edge| edge as usize <= kept) - 1] as usize;
        }
        let earlier = if last.start == 0 { self } else { Carried::default() };
        let values = if kept == last.start {
            earlier.values
        } else {
            values.iter().map(|own| Value::at(own, kept - 1)).collect()
        };
        Ok((open, kept, Carried { passed: earlier.passed + (kept - last.start) as i64, given: open - kept, values }))
    }
}
