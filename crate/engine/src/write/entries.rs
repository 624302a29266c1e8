//! Makes an index's entries for some rows of a table. Each call adds a run, in order within itself.

use std::rc::Rc;
use std::sync::Arc;

use arrow_array::Int64Array;
use futures::TryStreamExt;
use quern_store::{Batch, Field, Result};

use super::grams;
use crate::Table;
use crate::catalog::{ChunkWriter, IndexDefinition, IndexKind, index_keys};
use crate::exec::{self, Context};
use crate::plan::{Plan, Scan, SortKey};

/// Writes the entries for the rows from `first_row` on to the selected table's index of that `number`, or without one to
/// that table itself.
pub async fn write(
    chunks: &mut ChunkWriter,
    number: Option<usize>,
    index: &IndexDefinition,
    table: &Rc<Table>,
    first_row: u64,
) -> Result<()> {
    index.check_types(table.fields())?;
    chunks.file.select(number);
    // A column that held only nulls may have got a type.
    index.fields(table.fields()).iter().enumerate().for_each(|(column, field)| chunks.file.set_type(column, field.ty));
    let fields = chunks.file.fields().to_vec();
    let names = std::mem::replace(&mut chunks.lookup_columns, fields.iter().map(|field| field.name.clone()).collect());
    let outcome = write_selected(chunks, &fields, index, table, first_row).await;
    chunks.file.select(None);
    chunks.lookup_columns = names;
    outcome
}

async fn write_selected(
    chunks: &mut ChunkWriter,
    fields: &[Field],
    index: &IndexDefinition,
    table: &Rc<Table>,
    first_row: u64,
) -> Result<()> {
    let context = Context::new(&chunks.database, &chunks.call);
    let scan = Plan::Scan(Scan {
        columns: index.on.iter().chain(&index.include).copied().chain([table.row_id()]).collect(),
        filter: index.condition.iter().cloned().collect(),
        rows: first_row..table.ids().end,
        ..Scan::all(table.clone())
    });
    let (mut rows, mut key_count) = (exec::work(&scan, &context), index.on.len());
    match index.kind {
        IndexKind::Text => return grams::write(chunks, context.in_order(rows), &context).await,
        IndexKind::Sorted => {}
        IndexKind::Hash => {
            let (hashed, kept) = (std::mem::replace(&mut key_count, 1), fields.len() - 1);
            rows = exec::then(rows, move |Batch { mut columns, rows }| {
                let hashes = Int64Array::from(index_keys::hashes(&columns[..hashed], rows));
                columns.splice(..columns.len() - kept, [Arc::new(hashes) as _]);
                Ok(Batch::new(columns, rows))
            });
        }
    }
    let keys: Vec<SortKey> = (0..key_count).map(SortKey::ascending).collect();
    let mut entries = context.in_order(exec::sort(
        context.in_order(rows),
        fields.iter().map(|field| field.ty).collect(),
        &keys,
        &context,
    ));
    while let Some(batch) = entries.try_next().await? {
        chunks.push(batch).await?;
    }
    chunks.flush().await
}
