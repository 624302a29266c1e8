//! Keeps an index, or a table's key, in memory.

use std::sync::Arc;

use futures::future::try_join_all;
use quern_store::column::Column;
use quern_store::{Result, same_name};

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
    table: String,
    file_name: String,
    index: Option<String>,
    level: Preload,
    _columns: Vec<Arc<Column>>,
    _reservation: Reservation,
}

impl Database {
    /// Ends those preloads of a table, and of the tables attached to it, for whose index `which` holds.
    pub(crate) fn unpin(&self, table: &str, which: impl Fn(Option<&str>) -> bool) {
        let ends = |pinned: &Pinned| {
            (same_name(&pinned.table, table) || same_name(&pinned.file_name, table)) && which(pinned.index.as_deref())
        };
        self.0.pinned.borrow_mut().retain(|pinned| !ends(pinned));
    }

    /// The arguments of the preloads that hold something of a table's file.
    pub(crate) fn preloads(&self, table: &str) -> Vec<(String, Option<String>, Preload)> {
        let pinned = self.0.pinned.borrow();
        let own = pinned.iter().filter(|pinned| same_name(&pinned.file_name, table));
        own.map(|pinned| (pinned.table.clone(), pinned.index.clone(), pinned.level)).collect()
    }

    /// Preloads an index or, without one, the table itself. Returns the bytes held. It covers the rows that are there
    /// now, and lasts until the index or table goes or the database closes.
    pub async fn preload(&self, table: &str, index: Option<&str>, level: Preload, call: &Call) -> Result<usize> {
        let table = self.table(table, call).await?;
        let index = index.map(|name| table.index(name)).transpose()?;
        let name = index.map(|index| index.definition.name.clone());
        self.0.pinned.borrow_mut().retain(|pinned| !same_name(&pinned.table, table.name()) || pinned.index != name);
        let target = index.map_or(&table, |index| &index.entries);
        let all: Vec<usize> = (0..target.fields().len()).collect();
        let (mut columns, mut reservation, mut held) = (Vec::new(), self.memory().reservation("the preload"), 0);
        let chunks = if level == Preload::Nothing { Vec::new() } else { target.chunks(&|_| true, call).await? };
        for chunks in chunks.chunks(target.chunks_at_once(self.memory().limit())) {
            let mut wave = try_join_all(chunks.iter().map(|chunk| target.columns(chunk, &all, call))).await?;
            for columns in &mut wave {
                // The fields of records share their pages.
                columns.sort_by_key(|column| std::ptr::from_ref(column.pages()) as usize);
                columns.dedup_by(|a, b| std::ptr::eq(a.pages(), b.pages()));
            }
            let pages = |column: &Column| if level == Preload::All { column.pages().total_bytes() as usize } else { 0 };
            held += wave.iter().flatten().map(|column| column.header_bytes() + pages(column)).sum::<usize>();
            reservation.resize(held)?;
            self.trim_cache();
            if level == Preload::All {
                try_join_all(
                    chunks.iter().zip(&wave).map(|(chunk, columns)| target.load_all_pages(chunk, columns, call)),
                )
                .await?;
            }
            columns.extend(wave.into_iter().flatten());
            call.breathe().await?;
        }
        if level != Preload::Nothing {
            let (file_name, table) = (table.file_name().to_owned(), table.name().to_owned());
            let pinned = Pinned { table, file_name, index: name, level, _columns: columns, _reservation: reservation };
            self.0.pinned.borrow_mut().push(pinned);
        }
        Ok(held)
    }
}
