//! A named snapshot of a table file. Errors from it say which table they are about.

use std::rc::Rc;
use std::sync::Arc;

use quern_store::column::{Column, Pages};
use quern_store::file::{Chunk, Layout, Order, Snapshot, Zone};
use quern_store::storage::{Distance, File};
use quern_store::{Code, Error, Field, Result, Type, error, same_name};

use super::Index;
use crate::{Call, suggest};

/// The most chunks of a far file that are read at once.
const CHUNKS_AT_ONCE: u64 = 12;

/// A table as it stood at one commit.
#[derive(Clone)]
pub struct Table {
    pub(super) name: String,
    /// The file's name or URL.
    origin: String,
    pub(super) snapshot: Rc<Snapshot>,
    /// Present for a table that is stored in the database.
    pub(super) file: Option<Rc<dyn File>>,
    pub(crate) indexes: Vec<Rc<Index>>,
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
    pub(super) fn new(name: &str, origin: &str, snapshot: Snapshot, file: Option<Rc<dyn File>>) -> Result<Rc<Table>> {
        let index = |(definition, entries)| {
            let entries = |index: &str| Rc::new(Table::plain(&format!("{name}.{index}"), origin, entries));
            Index::read(definition, snapshot.fields(), entries).map(Rc::new).map_err(|error| blame(error, name, origin))
        };
        let indexes = snapshot.indexes().map(index).collect::<Result<_>>()?;
        Ok(Rc::new(Table { file, indexes, ..Table::plain(name, origin, snapshot) }))
    }

    fn plain(name: &str, origin: &str, snapshot: Snapshot) -> Table {
        Table {
            name: name.to_owned(),
            origin: origin.to_owned(),
            snapshot: Rc::new(snapshot),
            file: None,
            indexes: Vec::new(),
        }
    }

    /// Rows that are in no catalogue: those of a draft, or of a temporary file.
    pub(crate) fn unlisted(name: &str, snapshot: Snapshot) -> Rc<Table> {
        Rc::new(Table::plain(name, "", snapshot))
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn fields(&self) -> &[Field] {
        self.snapshot.fields()
    }

    /// The position of the column of that name.
    pub fn column(&self, name: &str) -> Result<usize> {
        find_column(self.fields(), &self.name, name)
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

    pub fn layout(&self) -> Layout {
        self.snapshot.layout()
    }

    pub fn order(&self) -> &Order {
        self.snapshot.order()
    }

    pub fn indexes(&self) -> &[Rc<Index>] {
        &self.indexes
    }

    pub fn index(&self, name: &str) -> Result<&Rc<Index>> {
        self.indexes.iter().find(|index| same_name(&index.definition.name, name)).ok_or_else(|| {
            let hint = suggest::nearest(name, self.indexes.iter().map(|index| index.definition.name.as_str()));
            error!(NotFound, "table \"{}\" has no index \"{name}\"{hint}", self.name)
        })
    }

    /// The length of the table's file.
    pub fn bytes(&self) -> u64 {
        self.snapshot.bytes()
    }

    /// The bytes of its headers and pages alone. For an index's entries, this is the index's size.
    pub async fn data_bytes(&self, call: &Call) -> Result<u64> {
        Ok(self.chunks(&|_| true, call).await?.iter().map(|chunk| chunk.bytes_of(0..self.fields().len())).sum())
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

    pub(crate) fn has_nulls(&self, column: usize) -> bool {
        self.snapshot.has_nulls(column)
    }

    pub(crate) fn is_far(&self) -> bool {
        self.snapshot.distance() != Distance::Near
    }

    pub(crate) fn is_cached(&self, chunk: &Chunk, column: usize) -> bool {
        self.snapshot.is_cached(chunk, column)
    }

    /// How many chunks to read side by side.
    pub(crate) fn chunks_at_once(&self, memory_limit: usize) -> usize {
        let chunk_bytes = (self.bytes() / self.snapshot.chunk_count().max(1) as u64).max(1);
        if self.is_far() { (memory_limit as u64 / 4 / chunk_bytes).clamp(1, CHUNKS_AT_ONCE) as usize } else { 1 }
    }

    pub(crate) async fn chunks(&self, wanted: &dyn Fn(&Zone) -> bool, call: &Call) -> Result<Vec<Rc<Chunk>>> {
        self.named(self.snapshot.chunks(wanted, &call.meter).await)
    }

    pub(crate) async fn columns(&self, chunk: &Chunk, columns: &[usize], call: &Call) -> Result<Vec<Arc<Column>>> {
        self.named(self.snapshot.columns(chunk, columns, &call.meter).await)
    }

    pub(crate) async fn load(&self, pages: Vec<(&Pages, Vec<usize>)>, call: &Call) -> Result<()> {
        self.named(self.snapshot.load(pages, &call.meter).await)
    }

    pub(super) async fn load_all_pages(&self, columns: &[Arc<Column>], call: &Call) -> Result<()> {
        self.load(columns.iter().map(|column| (column.pages(), (0..column.pages().count()).collect())).collect(), call)
            .await
    }
}

pub fn find_column(fields: &[Field], table: &str, name: &str) -> Result<usize> {
    fields.iter().position(|field| same_name(&field.name, name)).ok_or_else(|| {
        let hint = suggest::nearest(name, fields.iter().map(|field| field.name.as_str()));
        error!(NotFound, "table \"{table}\" has no column \"{name}\"{hint}")
    })
}

impl TableExport {
    pub async fn next(&mut self) -> Result<Option<Vec<u8>>> {
        self.call.breathe().await?;
        let bytes = self.table.named(self.table.snapshot.copy(self.offset, 4 << 20, &self.call.meter).await)?;
        self.offset += bytes.len() as u64;
        Ok(Some(bytes).filter(|bytes| !bytes.is_empty()))
    }
}
