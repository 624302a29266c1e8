//! Sorts any number of rows: as many as fit at a time, into temporary files that are then merged.

use std::rc::Rc;

use futures::stream::{self, StreamExt, TryStreamExt};
use quern_store::{Batch, Result, Type};

use super::{full, merge, passes};
use crate::Table;
use crate::exec::batches;
use crate::exec::pipeline::{Context, Stream, Work, later};
use crate::exec::temporary::Temporary;
use crate::plan::{Plan, SortKey};
use crate::runtime::Reservation;

/// More would not sort faster, and wasm never gives memory back.
const RUN_BYTES: usize = 336 << 20;
/// Runs that are merged at once. Each holds a file open and a few batches.
const FAN_IN: usize = 24;

/// As many rows as may be sorted at once.
struct Run {
    batches: Vec<Batch>,
    reservation: Reservation,
    is_last: bool,
}

impl Run {
    async fn read(input: &mut Stream<Batch>, context: &Context) -> Result<Run> {
        let memory = context.database.memory();
        // The holes that the batches leave are too small for the columns that they are joined into.
        let (budget, mut needed) = (RUN_BYTES.min(memory.share() / 3 * 2), 0);
        let mut run = Run { batches: Vec::new(), reservation: memory.reservation("the sort"), is_last: false };
        while needed <= budget {
            let Some(batch) = input.try_next().await? else { return Ok(Run { is_last: true, ..run }) };
            run.reservation.insist(run.reservation.bytes() + batch.bytes());
            needed += batch.bytes() + full::working_bytes(&batch);
            run.batches.push(batch);
        }
        Ok(run)
    }
}

pub fn sort_plan(input: &Plan, keys: &[SortKey], context: &Context) -> Stream<Work> {
    let (input, keys, context) = (input.clone(), keys.to_vec(), context.clone());
    later(async move {
        let mut rows = batches(&input, &context);
        let first = Run::read(&mut rows, &context).await?;
        // Smaller ranges leave room for the sample's error, and for the end of one pass beside the start of the next.
        let rows_each = first.batches.iter().map(|batch| batch.rows).sum::<usize>() / 2;
        if !first.is_last
            && let Some(ranges) = passes::ranges(&input, &keys, rows_each, &context).await?
        {
            let pass = move |range: Plan| sort(batches(&range, &context), range.types(), &keys, &context);
            return Ok(stream::iter(ranges).flat_map(pass).boxed_local());
        }
        sort_from(first, rows, &input.types(), &keys, &context).await
    })
}

/// `types` are those of the input's columns.
pub fn sort(mut input: Stream<Batch>, types: Vec<Type>, keys: &[SortKey], context: &Context) -> Stream<Work> {
    let (keys, context) = (keys.to_vec(), context.clone());
    later(async move { sort_from(Run::read(&mut input, &context).await?, input, &types, &keys, &context).await })
}

async fn sort_from(
    mut run: Run,
    mut rest: Stream<Batch>,
    types: &[Type],
    keys: &[SortKey],
    context: &Context,
) -> Result<Stream<Work>> {
    let spill = |rows| Temporary::of(context.in_order(rows), types, context);
    let read = |runs: &[(Rc<Table>, usize)]| -> Vec<_> {
        runs.iter().map(|(run, _)| batches(&Plan::scan(run.clone()), &context.one_of_many())).collect()
    };
    // Each with how many merges it has been through, which never rises along the list.
    let mut runs: Vec<(Rc<Table>, usize)> = Vec::new();
    // Pages that were cached between two runs would lie where the next run's columns need room.
    let narrow_cache = (!run.is_last).then(|| context.database.narrow_cache());
    loop {
        let sorted = full::sort(run.batches, run.reservation, types, keys, context).await?;
        match (run.is_last, runs.is_empty()) {
            (true, true) => return Ok(sorted),
            (true, false) if runs.len() < FAN_IN / 4 => {
                return Ok(merge::merge(read(&runs).into_iter().chain([context.in_order(sorted)]).collect(), keys));
            }
            _ => runs.push((spill(sorted).await?, 0)),
        }
        if run.is_last {
            return Ok(merge::merge(read(&runs), keys).inspect(move |_| _ = &narrow_cache).boxed_local());
        }
        while let Some(first) = runs.len().checked_sub(FAN_IN).filter(|&first| runs[first].1 == runs[runs.len() - 1].1)
        {
            let merged = runs.split_off(first);
            runs.push((spill(merge::merge(read(&merged), keys)).await?, merged[0].1 + 1));
            drop(merged);
            context.database.sweep().await;
        }
        run = Run::read(&mut rest, context).await?;
    }
}
