//! Reads columns of a table for given row ids, touching each page once.

use std::rc::Rc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use futures::stream::{self, StreamExt, TryStreamExt};
use quern_store::column::Decoded;
use quern_store::file::{Chunk, Zone};
use quern_store::selection::Selection;
use quern_store::{Batch, Result};

use super::pipeline::{Context, Job, Stream};
use crate::Table;

/// Up to this many rows are decoded by the coordinator, which is quicker than waking the pool.
const FEW_ROWS: usize = 32;

/// Adds `columns` to each batch, whose last column holds row ids.
pub fn fetch(input: Stream<Batch>, table: &Rc<Table>, columns: &[usize], context: &Context) -> Stream<Batch> {
    let shared = Rc::new((table.clone(), columns.to_vec(), context.clone()));
    let widen = move |mut batch: Batch| {
        let shared = shared.clone();
        async move {
            let ids = batch.columns[batch.columns.len() - 1].as_primitive::<Int64Type>().values().clone();
            batch
                .columns
                .extend(rows_by_id(&shared.0, &shared.1, bytemuck::cast_slice(&ids), &shared.2).await?.columns);
            Ok(batch)
        }
    };
    input.and_then(widen).boxed_local()
}

/// Gives rows that were deleted too.
pub async fn rows_by_id(table: &Rc<Table>, columns: &[usize], ids: &[u64], context: &Context) -> Result<Batch> {
    let mut sorted = ids.to_vec();
    sorted.sort_unstable();
    sorted.dedup();
    let within = |zone: &Zone| {
        let find = |row| sorted.partition_point(|&id| id < row);
        &sorted[find(zone.row_range().start)..find(zone.row_range().end)]
    };
    let chunks = table.chunks(&|zone| !within(zone).is_empty(), &context.call).await?;
    let loads = chunks.iter().map(|chunk| load(table, columns, chunk, within(&chunk.zone), context));
    let ahead = if table.is_far() { 16 } else { 1 };
    let jobs: Vec<Job<Batch>> = stream::iter(loads).buffered(ahead).try_collect().await?;
    let parts =
        if ids.len() <= FEW_ROWS { jobs.into_iter().map(|job| job()).collect() } else { context.call.map(jobs).await };
    let places: Vec<u32> = ids.iter().map(|id| sorted.partition_point(|other| other < id) as u32).collect();
    Batch::concat(&parts?)?.pick(&places)
}

/// Loads the pages that hold some rows of a chunk, and returns the job that decodes them.
async fn load(table: &Table, columns: &[usize], chunk: &Chunk, ids: &[u64], context: &Context) -> Result<Job<Batch>> {
    context.call.breathe().await?;
    context.database.trim_cache();
    let selections: Vec<_> =
        Selection::masks_of(ids, chunk.zone.first_row).map(|(stripe, mask)| Selection::new(stripe, mask)).collect();
    let columns = table.columns(chunk, columns, &context.call).await?;
    let incomplete = columns.iter().map(|column| column.pages()).filter(|pages| !pages.is_complete());
    let wanted =
        incomplete.map(|pages| (pages, selections.iter().flat_map(|selection| pages.holding(selection)).collect()));
    table.load(chunk, wanted.collect(), &context.call).await?;
    let rows = ids.len();
    Ok(Box::new(move || {
        let mut decoded = Decoded::default();
        Ok(Batch::new(
            columns.iter().map(|column| column.read_along(&selections, &mut decoded)).collect::<Result<_>>()?,
            rows,
        ))
    }))
}
