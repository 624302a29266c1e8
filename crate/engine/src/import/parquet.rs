//! Imports Parquet. The pool decodes the next row groups while this one is written.

use std::collections::VecDeque;
use std::rc::Rc;

use quern_store::column::Values;
use quern_store::storage::ReadAt;
use quern_store::{Batch, Result, Value};

use super::batches::Columns;
use super::target::Target;
use crate::catalog::Decoder;
use crate::foreign::parquet::Parquet;

/// Row groups are decoded ahead until they have this much in the file, or this many rows.
const AHEAD_BYTES: u64 = 16 << 20;
const AHEAD_ROWS: u64 = 1 << 19;
/// A dictionary's strings are spelled out about so many bytes at a time.
const STEP_BYTES: u64 = 8 << 20;

pub(super) async fn import(target: &mut Target<'_>, file: Rc<dyn ReadAt>) -> Result<()> {
    let (call, mut columns) = (target.call.clone(), Columns::new(target)?);
    let file = Parquet::open(target.database, file, &target.options.types, &call).await?;
    let (fields, most_bytes) = (file.fields(), AHEAD_BYTES.min(target.database.memory().limit() as u64 / 32));
    let none = fields.iter().map(|field| Value::Null.repeat(field.ty.physical(), 0));
    columns.push(target, fields, Batch::new(none.collect(), 0), 0).await?;
    let (all, mut unread, mut decoding) = (Vec::from_iter(0..fields.len()), file.chunks.iter(), VecDeque::new());
    let (mut ahead_bytes, mut ahead_rows) = (0, 0);
    while !target.has_sample() {
        while (decoding.is_empty() || !target.options.is_sample && ahead_bytes < most_bytes && ahead_rows < AHEAD_ROWS)
            && let Some(chunk) = unread.next()
        {
            let jobs = call.waiting(file.read(0, chunk.first_row, &all, &call)).await?;
            decoding.push_back((chunk, jobs.into_iter().map(|job| call.spawn(job)).collect::<Vec<_>>()));
            (ahead_bytes, ahead_rows) = (ahead_bytes + chunk.bytes, ahead_rows + chunk.rows.end - chunk.rows.start);
        }
        let Some((chunk, tasks)) = decoding.pop_front() else { break };
        let (rows, mut decoded) = ((chunk.rows.end - chunk.rows.start) as usize, Vec::<(usize, Values)>::new());
        (ahead_bytes, ahead_rows) = (ahead_bytes - chunk.bytes, ahead_rows - rows as u64);
        for task in tasks {
            decoded.append(&mut call.join(task).await?);
        }
        decoded.sort_by_key(|(column, _)| *column);
        let steps = 1 + decoded.iter().map(|(_, values)| values.bytes()).sum::<u64>() / STEP_BYTES;
        let step = rows.div_ceil(steps as usize);
        for part in (0..rows).step_by(step).map(|start| start..rows.min(start + step)) {
            let arrays = decoded.iter().map(|(_, values)| values.slice(part.clone())).collect::<Result<_>>()?;
            columns.push(target, fields, Batch::new(arrays, part.len()), (chunk.bytes / steps) as usize).await?;
        }
    }
    target.check_types()
}
