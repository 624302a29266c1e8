//! A table, or the rows of a query, as the bytes of a `.qtx` file.

use std::rc::Rc;

use quern_store::{Field, Result};

use crate::catalog::ChunkWriter;
use crate::plan::Plan;
use crate::write::copy_table;
use crate::{Call, Cursor, Database, Table};

const PIECE_BYTES: usize = 4 << 20;

/// A table file begins with where its directory lies, so it is complete, if need be as a temporary file, before its first
/// byte is given.
pub struct TableExport {
    table: Rc<Table>,
    call: Rc<Call>,
    offset: u64,
}

impl TableExport {
    pub async fn of_table(database: &Database, mut table: Rc<Table>, call: Rc<Call>) -> Result<TableExport> {
        // Values that were deleted must not leave with the file.
        if table.snapshot.has_remnants() || table.is_foreign() || table.zone_by().is_some() || table.parent().is_some()
        {
            table = copy_table(database, &table, 0, &call).await?;
        }
        Ok(TableExport { table, call, offset: 0 })
    }

    pub async fn of_rows(database: &Database, plan: Plan, fields: Vec<Field>, call: Rc<Call>) -> Result<TableExport> {
        let (mut chunks, mut cursor) =
            (ChunkWriter::create(database, &call, 0), Cursor::open(database, plan, call.clone())?);
        fields.into_iter().try_for_each(|field| chunks.add_column(field))?;
        while let Some(batch) = cursor.next().await? {
            chunks.push(batch).await?;
        }
        let outcome = chunks.flush().await;
        Ok(TableExport { table: chunks.commit("result", outcome).await?, call, offset: 0 })
    }

    pub async fn next(&mut self) -> Result<Option<Vec<u8>>> {
        self.call.breathe().await?;
        let bytes = self.table.named(self.table.snapshot.copy(self.offset, PIECE_BYTES, &self.call.meter).await)?;
        self.offset += bytes.len() as u64;
        Ok(Some(bytes).filter(|bytes| !bytes.is_empty()))
    }
}
