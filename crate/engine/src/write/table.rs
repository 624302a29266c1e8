//! Rows on their way into a table, and out of it.

use std::rc::Rc;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use quern_store::{Batch, Field, Result, Type, Value, bail, same_name};

use super::design::{Arrangement, Design, ZoneBy};
use super::order::{self, Repeats};
use super::removed::Removed;
use super::zones::{self, Router};
use super::{constraints, file};
use crate::catalog::{ChunkWriter, find_column};
use crate::expr::Expr;
use crate::plan::Plan;
use crate::{Call, Cursor, Database, Table};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteMode {
    /// Fails if the table exists.
    Create,
    /// Creates the table, or takes its place.
    Replace,
    /// Creates a table `parent.child` in the file of its parent.
    Attach { replace: bool },
    /// Makes a table that is not listed, and goes with its last reader.
    Temporary,
    /// Changes the rows of a table that exists.
    Append,
}

/// Nothing shows until the commit.
pub struct TableWriter {
    /// For a table with zones this only stages the new rows.
    chunks: ChunkWriter,
    name: String,
    /// The table being changed.
    base: Option<Rc<Table>>,
    parent: Option<Rc<Table>>,
    /// The names of the columns that the table is in order of.
    order: Vec<String>,
    is_key: bool,
    is_temporary: bool,
    zone_by: Option<ZoneBy>,
    replaced_zone: Option<Value>,
    repeats: Repeats,
    removed: Removed,
    rows: u64,
}

pub struct Written {
    pub table: Rc<Table>,
    pub added: u64,
    pub removed: u64,
}

fn order_names(table: &Table) -> Vec<String> {
    table.order().columns.iter().map(|&column| table.field(column).name).collect()
}

impl Database {
    pub async fn writer(&self, name: &str, mode: WriteMode, call: Rc<Call>) -> Result<TableWriter> {
        if mode != WriteMode::Temporary {
            self.begin(name).await?;
        }
        let (mut base, mut parent) = (None, None);
        let is_child = !matches!(mode, WriteMode::Append | WriteMode::Temporary)
            && self.split_name(name).is_some()
            && self.table(name, &call).await.is_ok();
        let chunks = match mode {
            WriteMode::Temporary => ChunkWriter::create(self, &call, 0),
            WriteMode::Append => {
                let table = base.insert(self.table(name, &call).await?);
                parent = table.parent().cloned();
                if table.zone_by().is_none() {
                    ChunkWriter::append(self, &call, table).await?
                } else {
                    let mut staging = ChunkWriter::create(self, &call, 0);
                    table.fields().iter().for_each(|field| staging.file.add_column(field.clone()));
                    staging
                }
            }
            WriteMode::Create | WriteMode::Attach { replace: false } if is_child => {
                bail!(
                    Exists,
                    "there is already a table \"{name}\"; pass {{ replace: true }} to replace it, or append to it"
                )
            }
            _ if is_child || matches!(mode, WriteMode::Attach { .. }) => {
                self.start_child(name, parent.insert(self.parent_of(name, &call).await?), &call).await?
            }
            _ => {
                if mode == WriteMode::Create || !self.is_stored(name) {
                    self.check_new_name(name, "pass { replace: true } to replace it, or append to it")?;
                }
                ChunkWriter::create(self, &call, 0)
            }
        };
        let mut writer = TableWriter {
            chunks,
            name: base.as_ref().map_or(name, |base| base.name()).to_owned(),
            order: Vec::new(),
            is_key: false,
            is_temporary: mode == WriteMode::Temporary,
            zone_by: None,
            replaced_zone: None,
            repeats: Repeats::Refuse,
            removed: Removed::default(),
            rows: 0,
            base,
            parent,
        };
        if let Some(model) = writer.base.clone().or(writer.parent.clone()) {
            writer.set_order(order_names(&model), writer.base.is_some() && model.order().is_key);
        }
        Ok(writer)
    }

    /// Returns the number of rows that the zone had.
    pub async fn drop_zone(&self, name: &str, zone: Expr, if_exists: bool, call: &Rc<Call>) -> Result<u64> {
        let mut writer = self.writer(name, WriteMode::Append, call.clone()).await?;
        if !writer.replace_zone(zone.clone())? && !if_exists {
            bail!(NotFound, "table \"{name}\" has no zone {}", zone.display(&[]));
        }
        Ok(writer.finish(Ok(())).await?.removed)
    }

    async fn parent_of(&self, name: &str, call: &Call) -> Result<Rc<Table>> {
        let (parent, child) = name.rsplit_once('.').unwrap_or((name, ""));
        let parent = self.table(parent, call).await?;
        self.check_new_name(name, "choose another name")?;
        if child.is_empty() {
            bail!(Argument, "an attached table needs a name");
        }
        if !parent.order().is_key || parent.zone_by().is_some() || parent.parent().is_some() {
            bail!(
                Argument,
                "nothing can be attached to table \"{}\": a parent has a key, no zones and no parent of its own",
                parent.name()
            );
        }
        Ok(parent)
    }

    async fn start_child(&self, name: &str, parent: &Rc<Table>, call: &Rc<Call>) -> Result<ChunkWriter> {
        let (own_name, mut chunks) = (&name[parent.name().len() + 1..], ChunkWriter::append(self, call, parent).await?);
        if let Ok(old) = parent.child(own_name) {
            chunks.file.select_table(old.snapshot.place());
            chunks.file.remove_table(old.all_bytes(call).await?);
        }
        chunks.file.add_table(own_name);
        Ok(chunks)
    }
}

impl TableWriter {
    fn set_order(&mut self, names: Vec<String>, is_key: bool) {
        self.chunks.look_up_by(names.clone(), is_key);
        (self.order, self.is_key) = (names, is_key);
    }

    /// Comes before the first row. An attached table's key or order follows its parent's key.
    pub fn arrange(&mut self, Arrangement { key, order_by, layout, zone_by }: &Arrangement) -> Result<()> {
        let (names, is_key) = if key.is_empty() { (order_by, false) } else { (key, true) };
        if is_key && !order_by.is_empty() {
            bail!(Argument, "a table is stored in the order of its key, so give key or orderBy but not both");
        }
        let is_among = |name: &String, others: &[String]| others.iter().any(|other| same_name(other, name));
        if let Some((_, name)) = names.iter().enumerate().find(|(at, name)| is_among(name, &names[..*at])) {
            bail!(Argument, "column \"{name}\" is named twice in the table's order");
        }
        if zone_by.is_some() && (self.base.is_some() || self.parent.is_some()) {
            bail!(Argument, "only a new table that is attached to no other can be given zones");
        }
        let Some(base) = &self.base else {
            self.chunks.file.set_layout(layout.unwrap_or_default());
            let own = names.iter().filter(|name| !is_among(name, &self.order));
            self.set_order(self.order.iter().chain(own).cloned().collect(), is_key);
            self.zone_by.clone_from(zone_by);
            return Ok(());
        };
        let is_same = is_key == self.is_key
            && names.len() == self.order.len()
            && names.iter().zip(&self.order).all(|(a, b)| same_name(a, b));
        if !(names.is_empty() || is_same) || layout.is_some_and(|layout| layout != base.layout()) {
            bail!(Argument, "an append cannot change the key, order or layout of table \"{}\"", self.name);
        }
        Ok(())
    }

    pub fn on_repeats(&mut self, repeats: Repeats) -> Result<()> {
        if repeats != Repeats::Refuse && !self.is_key {
            bail!(Argument, "table \"{}\" has no key to tell which rows are the same; create it with one", self.name);
        }
        self.repeats = repeats;
        Ok(())
    }

    /// Makes the new rows, which may be none, take the place of a zone. Says whether the table has that zone.
    pub fn replace_zone(&mut self, zone: Expr) -> Result<bool> {
        let base = self.base.as_ref().expect("only a table that exists has zones");
        let value = zones::value_of(base, zone)?;
        let old = base.zones().find(|(known, _)| known.compare(&value).is_eq()).map(|(_, zone)| zone);
        (self.removed.zone, self.removed.count) = old.map_or((0..0, 0), |zone| (zone.ids(), zone.rows()));
        self.replaced_zone = Some(value);
        Ok(old.is_some())
    }

    /// The table's columns; none at first, unless appending.
    pub fn fields(&self) -> &[Field] {
        self.chunks.file.fields()
    }

    /// The type that a column must have because it is part of the parent's key.
    pub fn inherited_type(&self, name: &str) -> Option<Type> {
        let parent = self.parent.as_ref()?;
        parent
            .order()
            .columns
            .iter()
            .map(|&column| &parent.fields()[column])
            .find(|field| same_name(&field.name, name))
            .map(|field| field.ty)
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
        let committed = self.base.as_ref().and_then(|table| table.fields().get(column));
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

    /// Pushes all the rows of a plan. If it `has_ids`, its last column holds the id of the row that each takes the place
    /// of, or null; a row is replaced once only. If it has that column alone, those rows are deleted.
    pub async fn push_all(&mut self, plan: Plan, has_ids: bool) -> Result<()> {
        let (call, base) = (self.chunks.call.clone(), self.base.clone());
        let mut cursor = Cursor::open(&self.chunks.database, plan, call.clone())?;
        while let Some(mut batch) = cursor.next().await? {
            if let Some((base, ids)) = base.as_ref().zip(batch.columns.pop_if(|_| has_ids)) {
                let mut kept = Vec::with_capacity(batch.rows);
                for (id, row) in ids.as_primitive::<Int64Type>().iter().zip(0..) {
                    if id.is_none() || self.removed.add(base, id.unwrap_or(0) as u64, &call).await? {
                        kept.push(row);
                    }
                }
                batch = if kept.len() < batch.rows { batch.pick(&kept)? } else { batch };
            }
            if !batch.columns.is_empty() {
                self.push(batch).await?;
            }
        }
        Ok(())
    }

    /// Gives up the write, and returns the rows that were pushed.
    pub async fn withdraw(mut self) -> Result<Plan> {
        let rows = async {
            self.chunks.flush_if_started().await?;
            if self.chunks.has_started() {
                order::set_aside(&mut self.chunks, &self.name).await
            } else {
                Ok(order::new_rows(&self.chunks, &self.name))
            }
        };
        let rows = rows.await;
        self.chunks.file.abandon().await;
        rows
    }

    fn order_columns(&self) -> Result<Vec<usize>> {
        self.order.iter().map(|name| find_column(self.fields(), &self.name, name)).collect()
    }

    /// Checks and orders the new rows.
    async fn settle(&mut self) -> Result<Design> {
        if self.fields().is_empty() {
            bail!(Argument, "table \"{}\" would have no columns; give it a header, a row or `types`", self.name);
        }
        let (fields, order) = (self.fields().to_vec(), self.order_columns()?);
        let design = match &self.base {
            Some(base) => Design { fields, ..Design::of(base) },
            None => {
                Design { fields, layout: self.chunks.file.layout(), order, is_key: self.is_key, indexes: Vec::new() }
            }
        };
        self.chunks.flush_if_started().await?;
        if !design.order.is_empty() {
            let seen = order::arrange(&mut self.chunks, &self.name, &design, self.repeats).await?;
            if let Some(base) = self.base.as_ref().filter(|_| design.is_key) {
                constraints::keep_unique(&self.chunks, base, &design, &seen, self.repeats, &mut self.removed).await?;
            }
        }
        if let Some(parent) = &self.parent {
            constraints::check_parents(&self.chunks, &self.name, &design, parent).await?;
        }
        Ok(design)
    }

    /// Writes what is left to the one file, and returns the names of the attached tables that lost rows.
    async fn write_file(&mut self, design: &Design) -> Result<Vec<String>> {
        let mut orphans = Vec::new();
        if let Some(base) = self.base.as_ref().filter(|_| self.removed.count > 0 && self.repeats != Repeats::Replace) {
            for child in base.children()? {
                orphans.push((constraints::orphans(&self.chunks, &child, &self.removed, self.rows > 0).await?, child));
            }
        }
        file::finish(&mut self.chunks, &self.name, design, self.base.as_ref(), &self.removed).await?;
        orphans.retain(|(removed, _)| removed.count > 0);
        for (removed, child) in &orphans {
            self.chunks.file.select_table(child.snapshot.place());
            removed.write(&mut self.chunks, child.ids()).await?;
        }
        Ok(orphans.iter().map(|(_, child)| child.name().to_owned()).collect())
    }

    async fn commit(mut self, outcome: Result<()>) -> Result<Written> {
        let (database, name) = (self.chunks.database.clone(), self.name.clone());
        let file_name = self.parent.as_ref().map_or(&name[..], |parent| parent.name()).to_owned();
        let design = match outcome {
            Ok(()) => self.settle().await,
            Err(error) => Err(error),
        };
        let by = match (&design, &self.zone_by) {
            (Ok(design), Some(zone_by)) => Some(zones::compile(zone_by, design)?),
            _ => self.base.as_ref().and_then(|base| base.zone_by().cloned()),
        };
        let added = self.chunks.new_row_count();
        let (removed, mut changed) = (self.removed.count, vec![name.clone()]);
        if self.is_temporary {
            return Ok(Written { table: design.map(|_| self.chunks.finish_temporary(&name))?.await?, added, removed });
        }
        let table = if let Some(by) = by {
            let (base, replaced) = (self.base.as_ref(), self.replaced_zone.as_ref());
            let router = Router { name: &name, design: &design?, by, base, removed: &self.removed, replaced };
            database.publish_written(&name, base, router.write(&self.chunks).await, &self.chunks.call).await?
        } else {
            let outcome = async { self.write_file(&design?).await.map(|children| changed.extend(children)) }.await;
            database.publish(&file_name, self.chunks.commit(&file_name, outcome).await?).await?
        };
        changed.iter().for_each(|name| database.announce(name));
        database.watch_tidiness(&table);
        let table = if self.parent.is_some() { table.child(&name[file_name.len() + 1..])? } else { table };
        Ok(Written { table, added, removed })
    }

    /// Commits if `outcome` is good. Otherwise, or if the commit fails, takes back all that was written.
    pub async fn finish(self, outcome: Result<()>) -> Result<Written> {
        if let Some(base) = self.base.as_ref().filter(|base| base.fields() == self.fields())
            && outcome.is_ok()
            && self.rows + self.removed.count == 0
        {
            return Ok(Written { table: base.clone(), added: 0, removed: 0 });
        }
        let database = self.chunks.database.clone();
        let table = Box::pin(self.commit(outcome)).await;
        database.sweep().await;
        table
    }
}
