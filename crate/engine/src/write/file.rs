//! Completes a write to a table in one file: merges a short append with the table's tail, and records deletions, order
//! and index entries.

use std::rc::Rc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use quern_store::file::TAIL_ROWS;
use quern_store::{Batch, Result};

use super::design::Design;
use super::entries;
use super::removed::Removed;
use crate::catalog::ChunkWriter;
use crate::exec::{Context, adjacent, rows_by_id};
use crate::plan::{Plan, Scan};
use crate::{Cursor, Table};

/// The most stored bytes that an append writes again.
const TAIL_BYTES: u64 = 4 << 20;
const FAIR_ROWS: u64 = 8 << 10;

/// The selected table of `chunks` has been given its new rows, in order. `base` is that table before the write.
pub async fn finish(
    chunks: &mut ChunkWriter,
    name: &str,
    design: &Design,
    base: Option<&Rc<Table>>,
    removed: &Removed,
) -> Result<()> {
    let start = chunks.file.ids().start;
    let mut first_new = base.map_or(start, |base| base.ids().end);
    if let Some((base, edge)) = base.and_then(|base| Some((base, tail_edge(chunks, base, removed)?))) {
        merge_tail(chunks, design, base, edge, removed).await?;
        first_new = edge;
    }
    removed.write(chunks, start..first_new).await?;
    chunks.flush().await?;

    let mut restarts = chunks.file.order().restarts.clone();
    restarts.retain(|&row| start < row && row < first_new);
    let (draft, has_new) = (chunks.draft(name), first_new < chunks.file.ids().end);
    if has_new && first_new > start && !design.order.is_empty() {
        let seam = rows_by_id(
            &draft,
            &design.order,
            &[first_new - 1, first_new],
            &Context::new(&chunks.database, &chunks.call),
        )
        .await?;
        restarts.extend(adjacent::compare(&seam)[0].is_gt().then_some(first_new));
    }
    chunks.file.set_order(design.order_with(restarts));
    for (number, index) in design.indexes.iter().enumerate().filter(|_| has_new) {
        entries::write(chunks, Some(number), index, &draft, first_new).await?;
    }
    Ok(())
}

/// Where the chunks begin that the new rows are to be merged with. Each chunk of a tail is over twice as long as all
/// that follow it, so a tail has few, and a row is written again only a few times. Appends that make fair chunks by
/// themselves wait until there are enough for a long one, so that their rows are written just twice.
fn tail_edge(chunks: &ChunkWriter, base: &Table, removed: &Removed) -> Option<u64> {
    let (mut rows, mut bytes, mut edge) =
        (chunks.gathered().iter().map(|batch| batch.rows as u64).sum::<u64>(), 0, None);
    if rows == 0 || chunks.has_started() || base.fields() != chunks.file.fields() {
        return None;
    }
    let fair = Some(rows).filter(|&added| added >= FAIR_ROWS);
    for chunk in base.snapshot.last_chunks().iter().rev() {
        let left = removed.left_in(base, chunk);
        if left > 2 * fair.unwrap_or(rows) || chunk.zone.rows >= TAIL_ROWS || bytes + chunk.bytes() > TAIL_BYTES {
            break;
        }
        (rows, bytes) = (rows + left, bytes + chunk.bytes());
        edge = chunks.file.can_cut(chunk).then_some(chunk.zone.first_row).or(edge);
    }
    edge.filter(|_| fair.is_none() || rows >= TAIL_ROWS || 4 * bytes > 3 * TAIL_BYTES)
}

async fn merge_tail(
    chunks: &mut ChunkWriter,
    design: &Design,
    base: &Rc<Table>,
    edge: u64,
    removed: &Removed,
) -> Result<()> {
    let (database, call, end) = (chunks.database.clone(), chunks.call.clone(), base.ids().end);
    let tail = Scan { rows: edge..end, columns: (0..=base.row_id()).collect(), ..Scan::all(base.clone()) };
    let (mut cursor, mut batches) = (Cursor::open(&database, Plan::Scan(tail), call.clone())?, Vec::new());
    while let Some(mut batch) = cursor.next().await? {
        let ids = batch.columns.pop().expect("the row id is there");
        let ids = ids.as_primitive::<Int64Type>().values().iter().zip(0..);
        let kept: Vec<u32> = ids.filter(|(id, _)| !removed.has(**id as u64)).map(|(_, row)| row).collect();
        batches.push(if kept.len() == batch.rows { batch } else { batch.pick(&kept)? });
    }
    chunks.file.cut(edge, batches.iter().map(|batch: &Batch| batch.rows as u64).sum::<u64>() < end - edge);
    batches.append(&mut chunks.take_gathered());
    let merged =
        Plan::of_batches(design.fields.iter().map(|field| field.ty).collect(), batches).sorted(design.order.clone());
    push_all(chunks, merged).await
}

pub async fn push_all(chunks: &mut ChunkWriter, rows: Plan) -> Result<()> {
    let mut cursor = Cursor::open(&chunks.database, rows, chunks.call.clone())?;
    while let Some(batch) = cursor.next().await? {
        chunks.push(batch).await?;
    }
    Ok(())
}
