//! Sorts any number of rows: as many as fit at a time, into temporary files that are then merged.

use std::rc::Rc;

use futures::TryStreamExt;
use quern_store::{Batch, Field, Result, Type};

use super::{full, merge};
use crate::Table;
use crate::catalog::ChunkWriter;
use crate::exec::pipeline::{Context, Stream, Work, later};
use crate::plan::{Plan, SortKey};

/// More would not sort faster, and wasm never gives memory back.
const RUN_BYTES: usize = 384 << 20;
/// Runs that are merged at once. Each holds a file open and a few batches.
const FAN_IN: usize = 16;

/// `types` are those of the input's columns.
pub fn sort(mut input: Stream<Batch>, types: Vec<Type>, keys: &[SortKey], context: &Context) -> Stream<Work> {
    let (keys, context) = (keys.to_vec(), context.clone());
    later(async move {
        // Each with how many merges it has been through, which never rises along the list.
        let mut runs: Vec<(Rc<Table>, usize)> = Vec::new();
        loop {
            let budget = RUN_BYTES.min(context.database.memory().available() / 2);
            let (mut batches, mut reservation, mut needed) =
                (Vec::new(), context.database.memory().reservation("the sort"), 0);
            while needed <= budget
                && let Some(batch) = input.try_next().await?
            {
                reservation.grow(batch.bytes())?;
                needed += batch.bytes() + full::working_bytes(&batch);
                batches.push(batch);
            }
            let sorted = full::sort(batches, reservation, &keys, &context).await?;
            if needed <= budget {
                let last = (!runs.is_empty()).then(|| read(&runs, &context));
                return Ok(match last {
                    None => sorted,
                    Some(spilled) => {
                        merge::merge(spilled.into_iter().chain([context.in_order(sorted)]).collect(), &keys)
                    }
                });
            }
            runs.push((spill(sorted, &types, &context).await?, 0));
            while let Some(first) =
                runs.len().checked_sub(FAN_IN).filter(|&first| runs[first].1 == runs[runs.len() - 1].1)
            {
                let merged = runs.split_off(first);
                runs.push((
                    spill(merge::merge(read(&merged, &context), &keys), &types, &context).await?,
                    merged[0].1 + 1,
                ));
                drop(merged);
                context.database.sweep().await;
            }
        }
    })
}

fn read(runs: &[(Rc<Table>, usize)], context: &Context) -> Vec<Stream<Batch>> {
    runs.iter().map(|(run, _)| crate::exec::batches(&Plan::scan(run.clone()), &context.one_of_many())).collect()
}

async fn spill(rows: Stream<Work>, types: &[Type], context: &Context) -> Result<Rc<Table>> {
    let database = &context.database;
    let mut chunks =
        ChunkWriter::new(database.file_writer(database.scratch_file().await?), database.clone(), context.call.clone());
    // A merge holds a chunk of every run.
    chunks.chunk_bytes = database.memory().limit() / (16 * FAN_IN);
    types.iter().enumerate().for_each(|(column, ty)| chunks.file.add_column(Field::new(column.to_string(), *ty)));
    let mut rows = context.in_order(rows);
    while let Some(batch) = rows.try_next().await? {
        chunks.push(batch).await?;
    }
    chunks.flush().await?;
    Ok(chunks.draft("of a sort's temporary file"))
}
