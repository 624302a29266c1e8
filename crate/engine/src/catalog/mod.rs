//! The database: its tables, attachments and writers.

use std::rc::Rc;
use std::sync::Arc;

use arrow_array::ArrayRef;
use quern_store::storage::{Directory, ReadAt};
use quern_store::{Batch, Field, Result, Type};

use crate::Call;
use crate::runtime::Memory;

#[derive(Clone, Copy, Debug)]
pub struct DatabaseOptions {
    pub read_only: bool,
    pub memory_limit: usize,
}

impl Default for DatabaseOptions {
    fn default() -> DatabaseOptions {
        DatabaseOptions { read_only: false, memory_limit: 1 << 30 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteMode {
    /// Fails if the table exists.
    Create,
    /// Creates the table, or takes its place.
    Replace,
    Append,
}

/// A cheap handle. The caller runs one write at a time, in the order they were called; reads may overlap anything.
#[derive(Clone)]
pub struct Database;

/// A table as it stood at one commit.
pub struct Table;

/// Rows on their way into a table. Nothing shows until the commit.
pub struct TableWriter;

/// A table's `.qtx` bytes, in pieces.
pub struct TableExport;

impl Database {
    pub async fn open(_directory: Rc<dyn Directory>, _options: DatabaseOptions) -> Result<Database> { todo!() }
    pub fn memory(&self) -> &Arc<Memory> { todo!() }
    /// Stored and attached tables.
    pub fn table_names(&self) -> Vec<String> { todo!() }
    pub async fn table(&self, _name: &str, _call: &Call) -> Result<Rc<Table>> { todo!() }
    pub async fn drop_table(&self, _name: &str) -> Result<()> { todo!() }
    /// `origin` names the file in errors.
    pub async fn attach(&self, _name: &str, _origin: &str, _source: Rc<dyn ReadAt>, _call: &Call) -> Result<Rc<Table>> { todo!() }
    pub fn detach(&self, _name: &str) -> Result<()> { todo!() }
    pub async fn writer(&self, _name: &str, _mode: WriteMode, _call: Rc<Call>) -> Result<TableWriter> { todo!() }
}

impl Table {
    pub fn name(&self) -> &str { todo!() }
    pub fn fields(&self) -> &[Field] { todo!() }
    pub fn rows(&self) -> u64 { todo!() }
    /// The length of the table's file.
    pub fn bytes(&self) -> u64 { todo!() }
    pub fn is_attached(&self) -> bool { todo!() }
    pub fn export(self: &Rc<Table>, _call: Rc<Call>) -> TableExport { todo!() }
}

impl TableExport {
    pub async fn next(&mut self) -> Result<Option<Vec<u8>>> { todo!() }
}

impl TableWriter {
    /// The table's columns; none at first, unless appending.
    pub fn fields(&self) -> &[Field] { todo!() }
    /// Rows pushed so far.
    pub fn rows(&self) -> u64 { todo!() }
    /// Adds a column, which is null in all earlier rows.
    pub fn add_column(&mut self, _field: Field) -> Result<()> { todo!() }
    /// Gives a column another type. `convert` is called on all its rows pushed so far, in order, a run at a time with
    /// the number of the run's first row, and returns them in the new type. From `Type::Null` it is not called.
    pub async fn retype(&mut self, _column: usize, _ty: Type, _convert: &mut dyn FnMut(u64, &ArrayRef) -> Result<ArrayRef>) -> Result<()> { todo!() }
    /// Takes rows in the types of [`TableWriter::fields`]. They are encoded on the pool and written as chunks fill.
    pub async fn push(&mut self, _batch: Batch) -> Result<()> { todo!() }
    /// Commits if `outcome` is good. Otherwise, or if the commit fails, takes back all that was written.
    pub async fn finish(self, _outcome: Result<()>) -> Result<Rc<Table>> { todo!() }
}
