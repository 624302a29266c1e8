//! A named snapshot of a table file. Errors from it say which table they are about.

use std::rc::Rc;
use std::sync::Arc;

use quern_store::column::Column;
use quern_store::file::{Chunk, Snapshot, Zone};
use quern_store::storage::{Distance, File};
use quern_store::{Code, Error, Field, Result, Type};

use crate::Call;

/// A table as it stood at one commit.
pub struct Table {
    pub(super) name: String,
    /// The file's name or URL.
    pub(super) origin: String,
    pub(super) snapshot: Snapshot,
    /// Absent for an attachment.
    pub(super) file: Option<Rc<dyn File>>,
}

/// A table's `.qtx` bytes, in pieces.
pub struct TableExport {
    table: Rc<Table>,
    call: Rc<Call>,
    offset: u64,
}

pub(super) fn blame(error: Error, name: &str, origin: &str) -> Error {
    if error.code() == Code::Aborted { error } else { error.context(format!("table \"{name}\"")).in_file(origin) }
}

impl Table {
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn fields(&self) -> &[Field] {
        self.snapshot.fields()
    }

    /// The position of a hidden column that numbers the rows from zero.
    pub fn row_id(&self) -> usize {
        self.fields().len()
    }

    /// A column, which may be [`Table::row_id`].
    pub fn field(&self, column: usize) -> Field {
        self.fields().get(column).cloned().unwrap_or_else(|| Field::new("rowid", Type::Integer))
    }

    pub fn rows(&self) -> u64 {
        self.snapshot.rows()
    }

    /// The length of the table's file.
    pub fn bytes(&self) -> u64 {
        self.snapshot.bytes()
    }

    pub fn is_attached(&self) -> bool {
        self.file.is_none()
    }

    pub fn export(self: &Rc<Table>, call: Rc<Call>) -> TableExport {
        TableExport { table: self.clone(), call, offset: 0 }
    }

    fn named<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|error| blame(error, &self.name, &self.origin))
    }

    pub(crate) fn chunk_count(&self) -> usize {
        self.snapshot.chunk_count()
    }

    pub(crate) fn distance(&self) -> Distance {
        self.snapshot.distance()
    }

    pub(crate) async fn chunks(&self, wanted: &dyn Fn(&Zone) -> bool, call: &Call) -> Result<Vec<Rc<Chunk>>> {
        self.named(self.snapshot.chunks(wanted, &call.meter).await)
    }

    pub(crate) async fn columns(&self, chunk: &Chunk, columns: &[usize], call: &Call) -> Result<Vec<Arc<Column>>> {
        self.named(self.snapshot.columns(chunk, columns, &call.meter).await)
    }

    pub(crate) async fn load(&self, pages: &[(&Column, Vec<usize>)], call: &Call) -> Result<()> {
        self.named(self.snapshot.load(pages, &call.meter).await)
    }
}

impl TableExport {
    pub async fn next(&mut self) -> Result<Option<Vec<u8>>> {
        self.call.breathe().await?;
        let bytes = self.table.named(self.table.snapshot.copy(self.offset, 4 << 20, &self.call.meter).await)?;
        self.offset += bytes.len() as u64;
        Ok(Some(bytes).filter(|bytes| !bytes.is_empty()))
    }
}
