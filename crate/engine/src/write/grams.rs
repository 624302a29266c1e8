//! The entries of a text index. There are twenty for a short string, too many for the general sort, so a counting sort
//! orders those of a few megabytes of text at a time.

use std::iter::repeat_n;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, Int64Array};
use futures::stream::{self, StreamExt, TryStreamExt};
use quern_store::{Batch, Result};

use crate::catalog::ChunkWriter;
use crate::catalog::index_keys::{GRAM_BITS, for_each_gram};
use crate::exec::{Context, Job, Stream};

/// The text of one run, which takes a job some tens of milliseconds.
const RUN_BYTES: usize = 6 << 20;
const BATCH_ROWS: usize = 1 << 16;

/// The rows of each gram in turn.
struct Run {
    ends: Vec<u32>,
    /// Positions in `row_ids`.
    rows: Vec<u32>,
    row_ids: Vec<i64>,
}

/// `rows` has the text columns and then the row id.
pub async fn write(chunks: &mut ChunkWriter, rows: Stream<Batch>, context: &Context) -> Result<()> {
    let (memory, window) = (context.database.memory(), context.call.threads() + 1);
    let run_bytes = RUN_BYTES.min(memory.limit() / 32 / window);
    let mut reservation = memory.reservation("building the index");
    reservation.grow(10 * run_bytes * window)?;
    let gather = move |mut rows: stream::Fuse<Stream<Batch>>| async move {
        let (mut batches, mut bytes) = (Vec::new(), 0);
        while bytes < run_bytes
            && let Some(batch) = rows.try_next().await?
        {
            bytes += batch.bytes() - 12 * batch.rows + batch.rows;
            batches.push(batch);
        }
        Ok((bytes > 0).then(|| (Box::new(move || Ok(sort(&batches, bytes))) as Job<Run>, rows)))
    };
    let mut runs = Context { window, ..context.clone() }.run(stream::try_unfold(rows.fuse(), gather).boxed_local());
    while let Some(Run { ends, rows, row_ids }) = runs.try_next().await? {
        let mut gram = 0;
        for (first, rows) in (0..).step_by(BATCH_ROWS).zip(rows.chunks(BATCH_ROWS)) {
            let mut grams = Vec::with_capacity(rows.len());
            while grams.len() < rows.len() {
                let end = rows.len().min(ends[gram] as usize - first);
                grams.extend(repeat_n(gram as i64, end - grams.len()));
                gram += usize::from(end < rows.len());
            }
            let row_ids = Int64Array::from_iter_values(rows.iter().map(|&row| row_ids[row as usize]));
            chunks.push(Batch::new(vec![Arc::new(Int64Array::from(grams)), Arc::new(row_ids)], rows.len())).await?;
            context.call.breathe().await?;
        }
        // A chunk that held the end of one run and the start of the next would have bounds that rule out nothing.
        chunks.end_chunk();
    }
    chunks.flush().await
}

fn sort(batches: &[Batch], bytes: usize) -> Run {
    // For each gram, its count and the last row that had it, counted from one.
    let mut seen = vec![(0u32, 0u32); 1 << GRAM_BITS];
    let (mut grams, mut row_ends, mut row_ids) = (Vec::<u32>::with_capacity(bytes), Vec::new(), Vec::new());
    for batch in batches {
        let (ids, texts) = batch.columns.split_last().expect("the row id is there");
        row_ids.extend_from_slice(ids.as_primitive::<Int64Type>().values());
        let texts: Vec<_> = texts.iter().map(|text| text.as_string::<i32>()).collect();
        for row in 0..batch.rows {
            let mark = row_ends.len() as u32 + 1;
            for (place, text) in texts.iter().enumerate().filter(|(_, text)| text.is_valid(row)) {
                for_each_gram(text.value(row), place, |gram| {
                    let (count, last) = &mut seen[gram];
                    if std::mem::replace(last, mark) != mark {
                        *count += 1;
                        grams.push(gram as u32);
                    }
                });
            }
            row_ends.push(grams.len());
        }
    }
    let mut total = 0;
    let mut ends: Vec<u32> = seen.iter().map(|(count, _)| *count).collect();
    // Each starts as its gram's first place, and has become its end once the gram's rows are in.
    ends.iter_mut().for_each(|place| total += std::mem::replace(place, total));
    let (mut rows, mut start) = (vec![0; grams.len()], 0);
    for (row, end) in row_ends.into_iter().enumerate() {
        for &gram in &grams[std::mem::replace(&mut start, end)..end] {
            rows[ends[gram as usize] as usize] = row as u32;
            ends[gram as usize] += 1;
        }
    }
    Run { ends, rows, row_ids }
}
