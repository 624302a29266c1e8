//! Keeps an index, or a table's key, in memory.

use std::sync::Arc;

use quern_store::Result;
use quern_store::column::Column;

use super::Database;
use crate::Call;
use crate::runtime::Reservation;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Preload {
    /// Lets go of what was preloaded.
    Nothing,
    /// The directory and the bounds of every page, so that a look-up reads only the pages that it needs.
    Upper,
    All,
}

/// Columns that the cache may not drop.
pub(super) struct Pinned {
    pub table: String,
    pub index: Option<String>,
    _columns: Vec<Arc<Column>>,
    _reservation: Reservation,
}

impl Database {
    /// Preloads an index or, without one, the table itself. Returns the bytes held. It covers the rows that are there
    /// now, and lasts until the index or table goes or the database closes.
    pub async fn preload(&self, table: &str, index: Option<&str>, level: Preload, call: &Call) -> Result<usize> {
        let table = self.table(table, call).await?;
        let index = index.map(|name| table.index(name)).transpose()?;
        let name = index.map(|index| index.definition.name.clone());
        self.unpin(table.name(), |pinned| pinned == name.as_deref());
        let target = index.map_or(&table, |index| &index.entries);
        let all: Vec<usize> = (0..target.fields().len()).collect();
        let (mut columns, mut reservation, mut held) = (Vec::new(), self.memory().reservation("the preload"), 0);
        let chunks = if level == Preload::Nothing { Vec::new() } else { target.chunks(&|_| true, call).await? };
        for chunks in chunks.chunks(target.chunks_at_once(self.memory().limit())) {
            let mut wave = futures::future::try_join_all(chunks.iter().map(|chunk| target.columns(chunk, &all, call)))
                .await?
                .concat();
            // The fields of records share their pages.
            wave.sort_by_key(|column| std::ptr::from_ref(column.pages()) as usize);
            wave.dedup_by(|a, b| std::ptr::eq(a.pages(), b.pages()));
            let pages = |column: &Column| if level == Preload::All { column.pages().total_bytes() as usize } else { 0 };
            held += wave.iter().map(|column| column.header_bytes() + pages(column)).sum::<usize>();
            reservation.resize(held)?;
            self.trim_cache();
            if level == Preload::All {
                target.load_all_pages(&wave, call).await?;
            }
            columns.append(&mut wave);
            call.breathe().await?;
        }
        self.pin(Pinned { table: table.name().to_owned(), index: name, _columns: columns, _reservation: reservation });
        Ok(held)
    }
}
