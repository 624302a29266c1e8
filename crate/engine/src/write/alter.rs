//! Changes to what a table is, and not to its rows.

use std::rc::Rc;

use quern_store::{Field, Result, bail, same_name};

use super::entries;
use crate::catalog::{ChunkWriter, Index, IndexDefinition, Path};
use crate::expr::Expr;
use crate::plan::rewrite::{columns_of, renumber};
use crate::{Call, Database, Table};

/// Columns go by their positions in the table as it is now.
pub enum Alteration {
    AddColumn(Field),
    DropColumn(usize),
    RenameColumn(usize, String),
    CreateIndex(IndexDefinition),
    DropIndex(usize),
    /// Makes the table's order its key. The caller has seen that those columns are unique and never null.
    OrderAsKey,
    /// Of an attached table.
    Rename(String),
    Drop,
}

fn after_drop(expr: &mut Expr, dropped: usize) {
    renumber(expr, &|column| column - usize::from(column > dropped));
}

/// The attached tables that have a column of their parent's key, each with its place there.
fn inheritors(table: &Rc<Table>, column: usize) -> Result<Vec<(Rc<Table>, usize)>> {
    let Some(place) = table.order().columns.iter().position(|&key| key == column) else { return Ok(Vec::new()) };
    Ok(table.children()?.into_iter().map(|child| (child.clone(), child.order().columns[place])).collect())
}

impl Alteration {
    fn check(&self, table: &Rc<Table>) -> Result<()> {
        let name = table.name();
        let check_free = |wanted: &str, own: Option<usize>| match table.column(wanted) {
            Ok(other) if Some(other) != own => bail!(Exists, "table \"{name}\" already has a column \"{wanted}\""),
            _ => Ok(()),
        };
        match self {
            Alteration::AddColumn(field) => check_free(&field.name, None),
            Alteration::RenameColumn(column, wanted) => {
                for (child, own) in inheritors(table, *column)? {
                    Alteration::RenameColumn(own, wanted.clone()).check(&child)?;
                }
                check_free(wanted, Some(*column))
            }
            Alteration::CreateIndex(definition) => definition.check(table),
            Alteration::DropColumn(column) => {
                let uses = |index: &&Rc<Index>| {
                    let IndexDefinition { on, include, condition, .. } = &index.definition;
                    on.contains(column) || include.contains(column) || columns_of(condition).contains(column)
                };
                let reason = match table.indexes().iter().find(uses) {
                    Some(index) => format!("index \"{}\" uses it; drop that first", index.definition.name),
                    None if table.order().columns.contains(column) => "the rows are stored in its order".to_owned(),
                    None if columns_of(table.zone_by()).contains(column) => "it decides the rows' zones".to_owned(),
                    None if table.fields().len() == 1 => "it is the only one".to_owned(),
                    None => return Ok(()),
                };
                bail!(
                    Argument,
                    "column \"{}\" of table \"{name}\" cannot be dropped: {reason}",
                    table.field(*column).name
                )
            }
            Alteration::Rename(wanted) => match table.parent().map(|parent| parent.child(wanted)) {
                Some(Ok(other)) if !same_name(other.name(), name) => {
                    bail!(Exists, "there is already a table \"{}\"", other.name())
                }
                _ if wanted.is_empty() || wanted.contains('.') => {
                    bail!(Argument, "an attached table's name cannot be empty or have a dot")
                }
                _ => Ok(()),
            },
            Alteration::DropIndex(_) | Alteration::OrderAsKey | Alteration::Drop => Ok(()),
        }
    }

    /// `table` is in one file, and is the selected one of `chunks`.
    async fn apply(&self, chunks: &mut ChunkWriter, table: &Rc<Table>) -> Result<()> {
        let call = chunks.call.clone();
        match self {
            Alteration::AddColumn(field) => chunks.file.add_column(field.clone()),
            Alteration::RenameColumn(column, name) => {
                chunks.file.rename_column(*column, name);
                for (child, own) in inheritors(table, *column)? {
                    chunks.file.select_table(child.snapshot.place());
                    chunks.file.rename_column(own, name);
                }
            }
            Alteration::DropColumn(dropped) => {
                let bytes = table.chunks(&|_| true, &call).await?.iter().map(|chunk| chunk.bytes_of([*dropped])).sum();
                chunks.file.remove_column(*dropped, bytes);
                for (number, index) in table.indexes().iter().enumerate() {
                    let mut definition = index.definition.clone();
                    definition
                        .on
                        .iter_mut()
                        .chain(&mut definition.include)
                        .for_each(|column| *column -= usize::from(*column > *dropped));
                    definition.condition.iter_mut().for_each(|condition| after_drop(condition, *dropped));
                    chunks.file.redefine_index(number, definition.to_bytes_as(index.unicode)?);
                }
            }
            Alteration::CreateIndex(definition) => {
                let number = chunks.add_index(definition)?;
                entries::write(chunks, Some(number), definition, table, table.ids().start).await?;
            }
            Alteration::DropIndex(number) => {
                chunks.file.remove_index(*number, table.indexes()[*number].entries.data_bytes(&call).await?)
            }
            Alteration::OrderAsKey => {
                chunks.file.set_order(quern_store::file::Order { is_key: true, ..table.order().clone() })
            }
            Alteration::Rename(name) => chunks.file.rename_table(name),
            Alteration::Drop => chunks.file.remove_table(table.all_bytes(&call).await?),
        }
        Ok(())
    }
}

impl Database {
    pub async fn alter(&self, name: &str, alteration: Alteration, call: &Rc<Call>) -> Result<()> {
        self.begin(name).await?;
        let table = self.table(name, call).await?;
        alteration.check(&table)?;
        let altered = async {
            let mut files = Vec::new();
            for part in table.files() {
                let mut chunks = ChunkWriter::append(self, call, &part).await?;
                let outcome = alteration.apply(&mut chunks, &part).await;
                files.push(chunks.commit(table.file_name(), outcome).await?);
            }
            let head = files.remove(0);
            let Some(mut by) = table.zone_by().cloned() else { return Ok(head) };
            if let Alteration::DropColumn(dropped) = alteration {
                after_drop(&mut by, dropped);
            }
            Ok(head.with_zones(by, table.zones().map(|(value, _)| value.clone()).zip(files).collect()))
        };
        let altered = self.publish_written(table.file_name(), Some(&table), altered.await, call).await?;
        self.watch_tidiness(&altered);
        match alteration {
            Alteration::CreateIndex(_) => {}
            Alteration::DropIndex(number) => {
                self.unpin(table.name(), |pinned| pinned == Some(&table.indexes()[number].definition.name))
            }
            Alteration::Drop | Alteration::Rename(_) => self.unpin(table.name(), |_| true),
            _ => {}
        }
        self.announce(table.name());
        Ok(())
    }

    pub async fn drop_table(&self, name: &str, call: &Rc<Call>) -> Result<()> {
        self.begin(name).await?;
        if self.split_name(name).is_some() {
            return self.alter(name, Alteration::Drop, call).await;
        }
        self.unpublish(name).await?;
        self.sweep().await;
        Ok(())
    }

    /// An attached table keeps its parent, and `wanted` is the last part of its name.
    pub async fn rename_table(&self, name: &str, wanted: &str, call: &Rc<Call>) -> Result<()> {
        self.begin(name).await?;
        let table = self.table(name, call).await?;
        if table.parent().is_some() {
            return self.alter(name, Alteration::Rename(wanted.to_owned()), call).await;
        }
        if !same_name(name, wanted) {
            self.check_new_name(wanted, "drop it first")?;
        }
        self.relabel(&table, wanted).await
    }

    /// It takes the place of any table that has the name, in one commit.
    async fn relabel(&self, table: &Table, wanted: &str) -> Result<()> {
        self.publish(table.name(), table.renamed(wanted)).await?;
        self.unpin(table.name(), |_| true);
        [table.name(), wanted].into_iter().for_each(|name| self.announce(name));
        Ok(())
    }

    /// Moves a table or a file, in place of whichever is at `to`. A table hides a file of its name, so the step that
    /// changes what `to` reads as comes last or is the only one, and nothing is removed before its successor is there.
    pub async fn move_over(&self, from: &Path, to: &Path, call: &Call) -> Result<()> {
        self.begin(to.as_str()).await?;
        if !self.is_stored(from.as_str()) {
            self.move_file(from, to).await?;
            return if self.is_stored(to.as_str()) { self.remove_file(to).await.map(drop) } else { Ok(()) };
        } else if !self.is_stored(to.as_str()) {
            self.check_new_name(to.as_str(), "choose another name")?;
        }
        self.relabel(&*self.table(from.as_str(), call).await?, to.as_str()).await?;
        self.sweep().await;
        self.remove_user_file(to).await.map(drop)
    }

    /// The definition names the columns of the table as it is now. On an attachment the index is kept in memory.
    pub async fn create_index(&self, name: &str, definition: IndexDefinition, call: &Rc<Call>) -> Result<()> {
        let table = self.table(name, call).await?;
        if !table.is_attached() {
            return self.alter(name, Alteration::CreateIndex(definition), call).await;
        }
        definition.check(&table)?;
        let mut chunks = ChunkWriter::in_memory(self, call, table.ids().start).await?;
        definition.fields(table.fields()).into_iter().for_each(|field| chunks.file.add_column(field));
        entries::write(&mut chunks, None, &definition, &table, table.ids().start).await?;
        let entries = chunks.draft(&format!("{}.{}", table.name(), definition.name));
        let mut reservation = self.memory().reservation("an index on an attached file");
        reservation.grow(entries.data_bytes(call).await?.try_into().unwrap_or(usize::MAX))?;
        let mut indexed = Table::clone(&table);
        indexed.indexes.push(Rc::new(Index {
            definition,
            entries,
            unicode: char::UNICODE_VERSION.0,
            reservation: Some(reservation),
        }));
        self.reattach(Rc::new(indexed));
        Ok(())
    }

    pub async fn drop_index(&self, table: &str, name: &str, call: &Rc<Call>) -> Result<()> {
        let table = self.table(table, call).await?;
        let index = table.index(name)?;
        let number = table.indexes().iter().take_while(|other| !Rc::ptr_eq(other, index)).count();
        if !table.is_attached() {
            return self.alter(table.name(), Alteration::DropIndex(number), call).await;
        }
        if !index.is_in_memory() {
            bail!(ReadOnly, "index \"{name}\" is part of an attached file, which cannot be changed");
        }
        let mut changed = Table::clone(&table);
        changed.indexes.remove(number);
        self.reattach(Rc::new(changed));
        self.unpin(table.name(), |pinned| pinned == Some(&index.definition.name));
        Ok(())
    }
}
