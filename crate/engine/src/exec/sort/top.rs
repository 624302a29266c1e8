//! The first rows of an order. Each thread keeps its best, and the worst of those rules out later rows.

use std::sync::{Arc, Mutex};

use arrow_array::Int64Array;
use arrow_array::cast::AsArray;
use futures::stream::{self, StreamExt};
use quern_store::{Batch, Result, Type, Value};

use super::cutoff::comes_before;
use super::order::first_rows;
use crate::exec::pipeline::{Context, Stream, Work, later};
use crate::exec::scan::{self, Cutoff};
use crate::expr::Expr;
use crate::plan::rewrite::as_column;
use crate::plan::{Plan, SortKey};
use crate::runtime::{Reservation, lock};

/// A cutoff compares at most this many keys, and lets through the rows that tie on them.
const CUTOFF_KEYS: usize = 8;

struct Top {
    /// The last key tells any two rows apart.
    keys: Vec<SortKey>,
    limit: usize,
    /// The input's columns as the cutoff names them: in terms of the table if a scan applies it.
    columns: Vec<Expr>,
    scan_cutoff: Option<Arc<Cutoff>>,
    /// The keys of the best row yet known to be last among `limit`, and the condition for beating it.
    worst: Mutex<Option<(Vec<Value>, Arc<Expr>)>>,
}

struct Kept {
    batches: Vec<Batch>,
    rows: usize,
    reservation: Reservation,
}

pub fn top(input: &Plan, keys: &[SortKey], limit: usize, context: &Context) -> Stream<Batch> {
    if limit == 0 {
        return stream::empty().boxed_local();
    }
    let (mut keys, mut columns) = (keys.to_vec(), input.columns());
    let width = columns.len();
    let ends_in_row_id = |scan: &crate::plan::Scan, exprs: &[Expr]| {
        keys.last().and_then(|key| as_column(&exprs[key.column])) == Some(scan.table.row_id())
    };
    let (work, scan_cutoff) = match input.as_projected_scan() {
        Some((scan, exprs)) if ends_in_row_id(scan, &exprs) && !exprs.iter().any(Expr::is_volatile) => {
            let cutoff = Cutoff::new(as_column(&exprs[keys[0].column]).map(|column| SortKey { column, ..keys[0] }));
            columns = exprs;
            (scan::project(scan, &columns, Some(cutoff.clone()), context), Some(cutoff))
        }
        _ => {
            keys.push(SortKey::ascending(width));
            columns.push(Expr::column(width, Type::Integer));
            (crate::exec::work(input, context), None)
        }
    };
    let (top, context) =
        (Arc::new(Top { keys, limit, columns, scan_cutoff, worst: Mutex::new(None) }), context.clone());
    later(async move {
        let (shared, memory) = (top.clone(), context.database.memory().clone());
        let new_state = move || Kept { batches: Vec::new(), rows: 0, reservation: memory.reservation("the sort") };
        let kept =
            context.fold(work, new_state, move |kept, position, work| shared.take_in(kept, position, work)).await?;
        let batches: Vec<Batch> = kept.into_iter().flat_map(|kept| kept.batches).collect();
        let mut best = if batches.is_empty() { None } else { Some(top.best_of(&batches)?) };
        best.iter_mut().for_each(|best| best.columns.truncate(width));
        Ok(stream::iter(best.map(Ok)).boxed_local())
    })
}

impl Top {
    fn take_in(&self, kept: &mut Kept, position: usize, work: Work) -> Result<()> {
        let mut arrival = (position as i64) << 32;
        work(&mut |mut batch| {
            if self.scan_cutoff.is_none() {
                batch
                    .columns
                    .push(Arc::new(Int64Array::from_iter_values((0..batch.rows as i64).map(|row| arrival + row))));
                arrival += batch.rows as i64;
                let condition = lock(&self.worst).as_ref().map(|(_, condition)| condition.clone());
                if let Some(condition) = condition {
                    batch = batch.filter(condition.eval(&batch)?.as_boolean())?;
                }
            }
            if batch.rows == 0 {
                return Ok(());
            }
            kept.reservation.grow(batch.bytes())?;
            kept.rows += batch.rows;
            kept.batches.push(batch);
            if kept.rows >= 2 * self.limit {
                let best = self.best_of(&kept.batches)?;
                self.tighten(self.keys.iter().map(|key| Value::at(&best.columns[key.column], best.rows - 1)).collect());
                kept.reservation.resize(best.bytes())?;
                (kept.rows, kept.batches) = (best.rows, vec![best]);
            }
            Ok(())
        })
    }

    fn best_of(&self, batches: &[Batch]) -> Result<Batch> {
        first_rows(&Batch::concat(batches)?, &self.keys, self.limit)
    }

    fn tighten(&self, values: Vec<Value>) {
        let mut worst = lock(&self.worst);
        if worst.as_ref().is_some_and(|(known, _)| SortKey::compare_all(&self.keys, &values, known).is_ge()) {
            return;
        }
        let condition = comes_before(&self.columns, &self.keys[..self.keys.len().min(CUTOFF_KEYS)], &values, true);
        if let Some(cutoff) = &self.scan_cutoff {
            cutoff.tighten(condition.clone());
        }
        *worst = Some((values, Arc::new(condition)));
    }
}
