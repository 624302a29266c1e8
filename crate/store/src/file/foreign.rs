//! A file of another format as a snapshot, so that the one scan, its pruning and its indexes serve that too.
//!
//! Its columns have no pages in the file. Whoever reads one decodes it first, and puts it in the cache.

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;

use super::contents::{Contents, Member, StoredTable};
use super::deletions::Deletion;
use super::directory::{Directory, Schema, StoredColumn};
use super::snapshot::Source;
use super::{Cache, Chunk, Commit, Extent, Layout, MAGIC, Order, Snapshot, Zone};
use crate::Field;
use crate::column::{Column, Summary};
use crate::selection::{Mask, STRIPE_ROWS};
use crate::storage::ReadAt;

#[derive(Default)]
pub struct ForeignTable {
    pub name: String,
    pub fields: Vec<Field>,
    pub layout: Layout,
    pub order: Order,
    pub chunks: Vec<ForeignChunk>,
}

pub struct ForeignChunk {
    /// From one to [`super::CHUNK_ROWS`].
    pub rows: usize,
    /// Each column's bounds, and its bytes in the file. Its count of nulls may be a guess, but is zero only if true.
    pub columns: Vec<(Option<Summary>, u64)>,
    /// Distinct rows.
    pub deleted: Vec<usize>,
}

fn directory(place: usize, ForeignTable { fields, layout, order, chunks, .. }: ForeignTable) -> Directory {
    let width = fields.len() as u64;
    let schema = Schema { fields, ids: (0..width).collect(), next_id: width };
    let (mut directory, mut first_row) = (Directory { schema, layout, order, ..Directory::default() }, 0);
    for ForeignChunk { rows, columns, deleted } in chunks {
        let stored = |(column, (summary, bytes)): (usize, &(Option<Summary>, u64))| {
            // It only has to differ from that of any other column, as a key of the cache.
            let header = Extent { offset: first_row, bytes: 0, hash: (place as u64) << 32 | column as u64 };
            summary.as_ref().map(|_| StoredColumn { header, pages: 0..*bytes, field: None })
        };
        let stored = columns.iter().enumerate().map(stored).collect();
        let zone =
            Zone { first_row, rows: rows as u64, summaries: columns.into_iter().map(|(summary, _)| summary).collect() };
        directory.chunks.push(Rc::new(Chunk { zone, columns: stored }));
        if !deleted.is_empty() {
            let mut masks = vec![Mask::EMPTY; rows.div_ceil(STRIPE_ROWS)];
            deleted.iter().for_each(|row| masks[row / STRIPE_ROWS].set(row % STRIPE_ROWS));
            let (count, masks) = (deleted.len() as u64, OnceCell::from(Arc::from(masks)));
            directory.deletions.push(Rc::new(Deletion { first_row, count, extent: Extent::default(), masks }));
        }
        first_row += rows as u64;
    }
    directory
}

impl Snapshot {
    /// The first of the tables, to which the others are attached.
    pub fn of_foreign(tables: Vec<ForeignTable>, bytes: Rc<dyn ReadAt>, length: u64, cache: Rc<Cache>) -> Snapshot {
        let stored = |(place, table): (usize, ForeignTable)| StoredTable {
            name: table.name.clone(),
            rows: directory(place, table),
            indexes: Vec::new(),
        };
        let contents = Contents { tables: tables.into_iter().enumerate().map(stored).collect(), ..Contents::default() };
        let mut commit = Commit::blank(MAGIC);
        commit.length = length;
        Snapshot { source: Source::new(bytes, cache), commit, contents: Rc::new(contents), member: Member::default() }
    }

    /// Puts a column that was decoded in the cache.
    pub fn keep(&self, chunk: &Chunk, column: usize, decoded: Column) {
        if let Some(stored) = chunk.column(column) {
            self.source.cache.insert((self.source.number, stored.header), decoded);
        }
    }
}
