//! Creates and drops indexes.

use std::rc::Rc;

use quern_store::storage::{Directory, MemoryDirectory};
use quern_store::{Result, bail};

use super::entries;
use crate::catalog::{ChunkWriter, Index, IndexDefinition};
use crate::{Call, Database, Table, WriteMode};

impl Database {
    /// The definition names the columns of the table as it is now. On an attachment the index is kept in memory.
    pub async fn create_index(&self, table: &str, definition: IndexDefinition, call: Rc<Call>) -> Result<Rc<Table>> {
        let table = self.table(table, &call).await?;
        definition.check(&table)?;
        if table.is_attached() {
            return self.index_in_memory(&table, definition, call).await;
        }
        let mut writer = self.writer(table.name(), WriteMode::Append, call).await?;
        let number = writer.chunks.file.add_index(definition.to_bytes()?);
        writer.chunks.file.select(Some(number));
        let outcome = entries::write(&mut writer.chunks, &definition, &table, 0).await;
        writer.commit(outcome).await
    }

    async fn index_in_memory(
        &self,
        table: &Rc<Table>,
        definition: IndexDefinition,
        call: Rc<Call>,
    ) -> Result<Rc<Table>> {
        let mut chunks = ChunkWriter::new(
            self.file_writer(MemoryDirectory::default().create("").await?),
            self.clone(),
            call.clone(),
        );
        entries::write(&mut chunks, &definition, table, 0).await?;
        let entries = chunks.draft(&format!("{}.{}", table.name(), definition.name));
        let mut reservation = self.memory().reservation("an index on an attached file");
        reservation.grow(entries.data_bytes(&call).await?.try_into().unwrap_or(usize::MAX))?;
        let mut indexed = Table::clone(table);
        indexed.indexes.push(Rc::new(Index { definition, entries, folds_alike: true, reservation: Some(reservation) }));
        Ok(self.reattach(indexed))
    }

    /// The index's bytes stay in the file until the table is replaced.
    pub async fn drop_index(&self, table: &str, name: &str, call: Rc<Call>) -> Result<Rc<Table>> {
        let table = self.table(table, &call).await?;
        let index = table.index(name)?;
        let number = table.indexes().iter().take_while(|other| !Rc::ptr_eq(other, index)).count();
        let changed = if index.is_in_memory() {
            let mut changed = Table::clone(&table);
            changed.indexes.remove(number);
            self.reattach(changed)
        } else if table.is_attached() {
            bail!(ReadOnly, "index \"{name}\" is part of an attached file, which cannot be changed");
        } else {
            let mut writer = self.writer(table.name(), WriteMode::Append, call).await?;
            writer.chunks.file.remove_index(number);
            writer.commit(Ok(())).await?
        };
        self.unpin(table.name(), |pinned| pinned == Some(&index.definition.name));
        Ok(changed)
    }
}
