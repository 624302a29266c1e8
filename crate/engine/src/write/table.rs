//! Rows on their way into a table.

use std::rc::Rc;

use arrow_array::ArrayRef;
use quern_store::file::Layout;
use quern_store::{Batch, Field, Result, Type, Value, bail, same_name};

use super::{entries, order};
use crate::catalog::{ChunkWriter, Target, find_column};
use crate::plan::Plan;
use crate::{Call, Cursor, Database, Table, WriteMode};

/// How a new table is stored. On an append, whatever is given must be what the table has.
#[derive(Clone, Debug, Default)]
pub struct Arrangement {
    /// Columns that are unique together and never null. Rows are stored in their order.
    pub key: Vec<String>,
    /// Columns in whose order rows are stored.
    pub order_by: Vec<String>,
    pub layout: Option<Layout>,
}

/// Nothing shows until the commit.
pub struct TableWriter {
    pub(super) chunks: ChunkWriter,
    pub(super) target: Target,
    /// The names of the columns that the table is in order of.
    order: Vec<String>,
    is_key: bool,
    rows: u64,
}

impl Database {
    pub async fn writer(&self, name: &str, mode: WriteMode, call: Rc<Call>) -> Result<TableWriter> {
        let (target, file) = self.begin(name, mode, &call).await?;
        let mut writer = TableWriter {
            chunks: ChunkWriter::new(file, self.clone(), call),
            target,
            order: Vec::new(),
            is_key: false,
            rows: 0,
        };
        if let Some(base) = writer.target.base.clone() {
            writer.set_order(
                base.order().columns.iter().map(|&column| base.field(column).name).collect(),
                base.order().is_key,
            );
        }
        Ok(writer)
    }
}

impl TableWriter {
    fn set_order(&mut self, names: Vec<String>, is_key: bool) {
        let is_looked_up = is_key || self.chunks.file.layout() == Layout::Row;
        self.chunks.lookup_columns = if is_looked_up { names.clone() } else { Vec::new() };
        (self.order, self.is_key) = (names, is_key);
    }

    /// Comes before the first row.
    pub fn arrange(&mut self, Arrangement { key, order_by, layout }: &Arrangement) -> Result<()> {
        let (names, is_key) = if key.is_empty() { (order_by, false) } else { (key, true) };
        if is_key && !order_by.is_empty() {
            bail!(Argument, "a table is stored in the order of its key, so give key or orderBy but not both");
        }
        if let Some((_, name)) =
            names.iter().enumerate().find(|(at, name)| names[..*at].iter().any(|other| same_name(other, name)))
        {
            bail!(Argument, "column \"{name}\" is named twice in the table's order");
        }
        if self.target.base.is_none() {
            self.chunks.file.set_layout(layout.unwrap_or_default());
            self.set_order(names.clone(), is_key);
            return Ok(());
        }
        let is_same = is_key == self.is_key
            && names.len() == self.order.len()
            && names.iter().zip(&self.order).all(|(a, b)| same_name(a, b));
        if !(names.is_empty() || is_same) || layout.is_some_and(|layout| layout != self.chunks.file.layout()) {
            bail!(Argument, "an append cannot change the key, order or layout of table \"{}\"", self.target.name);
        }
        Ok(())
    }

    /// The table's columns; none at first, unless appending.
    pub fn fields(&self) -> &[Field] {
        self.chunks.file.fields()
    }

    /// Rows pushed so far.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// Adds a column, which is null in all earlier rows.
    pub fn add_column(&mut self, field: Field) -> Result<()> {
        self.chunks.add_column(field)
    }

    /// Gives a column another type. `convert` is called on all its rows pushed so far, in order, a run at a time with
    /// the number of the run's first row, and returns them in the new type. From `Type::Null` it is not called.
    pub async fn retype(
        &mut self,
        column: usize,
        ty: Type,
        convert: &mut dyn FnMut(u64, &ArrayRef) -> Result<ArrayRef>,
    ) -> Result<()> {
        let committed = self.target.base.as_ref().and_then(|table| table.fields().get(column));
        assert!(committed.is_none_or(|field| field.ty == Type::Null), "committed values keep their type");
        let (old, mut row) = (self.fields()[column].ty, 0);
        let mut convert = |array: &ArrayRef| {
            row += array.len() as u64;
            if old == Type::Null {
                Ok(Value::Null.repeat(ty.physical(), array.len()))
            } else {
                convert(row - array.len() as u64, array)
            }
        };
        self.chunks.retype(column, ty, &mut convert).await
    }

    /// Takes rows in the types of [`TableWriter::fields`]. They are encoded on the pool and written as chunks fill.
    pub async fn push(&mut self, batch: Batch) -> Result<()> {
        self.rows += batch.rows as u64;
        self.chunks.push(batch).await?;
        // A misspelt key should not wait for the end of a long import.
        if self.chunks.has_started() { self.order_columns().map(drop) } else { Ok(()) }
    }

    /// Pushes all the rows of a plan.
    pub async fn push_all(&mut self, plan: Plan) -> Result<()> {
        let mut cursor = Cursor::open(&self.chunks.database, plan, self.chunks.call.clone())?;
        while let Some(batch) = cursor.next().await? {
            self.push(batch).await?;
        }
        Ok(())
    }

    fn order_columns(&self) -> Result<Vec<usize>> {
        self.order.iter().map(|name| find_column(self.fields(), &self.target.name, name)).collect()
    }

    async fn write_rest(&mut self) -> Result<()> {
        if self.fields().is_empty() {
            bail!(Argument, "table \"{}\" would have no columns; give it a header, a row or `types`", self.target.name);
        }
        let (columns, base) = (self.order_columns()?, self.target.base.clone());
        if !columns.is_empty() {
            order::settle(&mut self.chunks, &self.target, columns, self.is_key).await?;
        }
        self.chunks.flush().await?;
        if let Some(base) = base.filter(|_| self.rows > 0) {
            let draft = self.chunks.draft(base.name());
            for (number, index) in base.indexes().iter().enumerate() {
                self.chunks.file.select(Some(number));
                entries::write(&mut self.chunks, &index.definition, &draft, base.rows()).await?;
            }
            self.chunks.file.select(None);
        }
        Ok(())
    }

    /// Commits if `outcome` is good. Otherwise, or if the commit fails, takes back all that was written.
    pub async fn finish(mut self, outcome: Result<()>) -> Result<Rc<Table>> {
        let outcome = if outcome.is_ok() { self.write_rest().await } else { outcome };
        match &self.target.base {
            Some(base) if outcome.is_ok() && self.rows == 0 && base.fields() == self.fields() => Ok(base.clone()),
            _ => self.commit(outcome).await,
        }
    }

    pub(super) async fn commit(self, outcome: Result<()>) -> Result<Rc<Table>> {
        let (database, outcome) = (self.chunks.database.clone(), outcome.and_then(|()| self.chunks.call.check_abort()));
        let (target, file) = (self.target, self.chunks.file);
        let committed = async {
            let (target, file) = (target, file);
            if let Err(error) = outcome {
                file.abandon().await;
                return Err(error);
            }
            database.publish(target, file.commit().await?).await
        };
        let table = committed.await;
        database.sweep().await;
        table
    }
}
