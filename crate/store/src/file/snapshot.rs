//! Reads a table file as it stood at one commit.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;
use std::sync::Arc;

use futures::future::try_join_all;

use super::directory::{Chunk, Root, SECTION_CHUNKS, StoredColumn, StoredIndex, Zone, ZoneReader};
use super::{Cache, Commit, DATA_START, Layout, MAGIC, Meter, Order, read_extents};
use crate::column::{Column, Pages};
use crate::storage::{Distance, ReadAt};
use crate::{Field, Physical, Reader, Result, bail};

/// A file's bytes and its place in the cache, shared by its snapshots.
pub(super) struct Source {
    pub bytes: Rc<dyn ReadAt>,
    pub cache: Rc<Cache>,
    number: u64,
    /// Set while a slot may hold a commit that was reported as failed.
    pub in_doubt: Cell<bool>,
}

impl Source {
    pub fn new(bytes: Rc<dyn ReadAt>, cache: Rc<Cache>) -> Rc<Source> {
        Rc::new(Source { bytes, number: cache.tick(), cache, in_doubt: Cell::new(false) })
    }
}

impl Drop for Source {
    fn drop(&mut self) {
        self.cache.forget_file(self.number);
    }
}

pub struct Snapshot {
    pub(super) source: Rc<Source>,
    pub(super) commit: Commit,
    pub(super) root: Root,
    pub(super) indexes: Vec<StoredIndex>,
    sections: Vec<OnceCell<Vec<Rc<Chunk>>>>,
}

impl Snapshot {
    pub async fn open(bytes: Rc<dyn ReadAt>, cache: Rc<Cache>, meter: &Meter) -> Result<Snapshot> {
        let commit = Commit::read(&*bytes, MAGIC, meter).await?;
        let root = read_extents(&*bytes, &[commit.root], meter).await?;
        let (root, indexes) = Root::read_with_indexes(&mut Reader(&root[0]), commit.length)?;
        Ok(Snapshot::new(Source::new(bytes, cache), commit, root, indexes))
    }

    pub(super) fn new(source: Rc<Source>, commit: Commit, root: Root, indexes: Vec<StoredIndex>) -> Snapshot {
        Snapshot { source, commit, sections: vec![OnceCell::new(); root.sections.len()], root, indexes }
    }

    /// Each index's definition, and its entries as a table.
    pub fn indexes(&self) -> impl Iterator<Item = (&[u8], Snapshot)> {
        let entries =
            |index: &StoredIndex| Snapshot::new(self.source.clone(), self.commit, index.root.clone(), Vec::new());
        self.indexes.iter().map(move |index| (&index.definition[..], entries(index)))
    }

    pub fn fields(&self) -> &[Field] {
        &self.root.schema.fields
    }

    pub fn layout(&self) -> Layout {
        self.root.layout
    }

    pub fn order(&self) -> &Order {
        &self.root.order
    }

    pub fn rows(&self) -> u64 {
        self.root.rows()
    }

    pub fn has_nulls(&self, column: usize) -> bool {
        self.root.zones().any(|zone| zone.nulls(column) > 0)
    }

    pub fn chunk_count(&self) -> usize {
        self.root.sections.len() * SECTION_CHUNKS + self.root.chunks.len()
    }

    /// The length of the file.
    pub fn bytes(&self) -> u64 {
        self.commit.length
    }

    /// Whether reading the file afresh might find a commit that was reported as failed.
    pub fn is_in_doubt(&self) -> bool {
        self.source.in_doubt.get()
    }

    pub fn distance(&self) -> Distance {
        self.source.bytes.distance()
    }

    /// Whether all of a chunk's column is in the cache.
    pub fn is_cached(&self, chunk: &Chunk, column: usize) -> bool {
        let cached = |stored: &StoredColumn| self.source.cache.get(&(self.source.number, stored.header));
        chunk.column(column).is_none_or(|stored| cached(stored).is_some_and(|column| column.pages().is_complete()))
    }

    /// The chunks for which `wanted` holds, in order. Sections for which it does not are never read.
    pub async fn chunks(&self, wanted: &dyn Fn(&Zone) -> bool, meter: &Meter) -> Result<Vec<Rc<Chunk>>> {
        let sections: Vec<_> = self.root.sections.iter().zip(&self.sections).filter(|(s, _)| wanted(&s.zone)).collect();
        let missing: Vec<_> = sections.iter().filter(|(_, chunks)| chunks.get().is_none()).collect();
        let extents: Vec<_> = missing.iter().map(|(section, _)| section.extent).collect();
        for ((section, chunks), bytes) in missing.iter().zip(read_extents(&*self.source.bytes, &extents, meter).await?)
        {
            let (schema, next_row) = (&self.root.schema, section.zone.first_row);
            let mut zones = ZoneReader { schema, file_length: self.commit.length, next_row };
            let read = zones.chunks(&mut Reader(&bytes))?;
            if zones.next_row != section.zone.row_range().end {
                bail!(Corrupt, "the rows of a section do not add up");
            }
            chunks.get_or_init(|| read);
        }
        let all = sections.iter().filter_map(|(_, chunks)| chunks.get()).flatten().chain(&self.root.chunks);
        Ok(all.filter(|chunk| wanted(&chunk.zone)).cloned().collect())
    }

    /// Some columns of a chunk, with their headers but perhaps no pages. One past the last column are the rows'
    /// numbers in the table.
    pub async fn columns(&self, chunk: &Chunk, columns: &[usize], meter: &Meter) -> Result<Vec<Arc<Column>>> {
        let Source { bytes, cache, number, .. } = &*self.source;
        let physical = |column: usize| self.fields()[column].ty.physical();
        let cached = |&column: &usize| cache.get(&(*number, chunk.column(column)?.header));
        let mut found: Vec<Option<Arc<Column>>> = columns.iter().map(cached).collect();

        let is_missing =
            |(&column, found): (&usize, &Option<_>)| Some((column, chunk.column(column).filter(|_| found.is_none())?));
        let mut missing: Vec<(usize, &StoredColumn)> = columns.iter().zip(&found).filter_map(is_missing).collect();
        if !missing.is_empty() {
            missing.sort_by_key(|(_, stored)| stored.header.offset);
            missing.dedup_by_key(|(_, stored)| stored.header);
            let extents: Vec<_> = missing.iter().map(|(_, stored)| stored.header).collect();
            for ((column, stored), header) in missing.into_iter().zip(read_extents(&**bytes, &extents, meter).await?) {
                let physical = if stored.field.is_some() { Physical::Bytes } else { physical(column) };
                cache.insert(
                    (*number, stored.header),
                    Column::parse(&header, physical, chunk.rows(), stored.pages.clone())?,
                );
            }
            found.iter_mut().zip(columns).for_each(|(found, column)| *found = found.take().or_else(|| cached(column)));
        }

        let complete = |(&column, found): (&usize, Option<Arc<Column>>)| {
            let field = chunk.column(column).and_then(|stored| stored.field).zip(chunk.zone.summary(column));
            match (found, field) {
                (Some(found), None) => found,
                (Some(records), Some((field, summary))) => {
                    Arc::new(Column::of_field(records, field, physical(column), summary.clone()))
                }
                (None, _) if column == self.fields().len() => {
                    Arc::new(Column::of_row_numbers(chunk.zone.first_row, chunk.rows()))
                }
                (None, _) => Arc::new(Column::of_nulls(physical(column), chunk.rows())),
            }
        };
        Ok(columns.iter().zip(found).map(complete).collect())
    }

    /// Loads the listed pages of each column.
    pub async fn load(&self, mut wanted: Vec<(&Pages, Vec<usize>)>, meter: &Meter) -> Result<()> {
        // The fields of records all ask for the same pages.
        wanted.sort_by_key(|(pages, _)| std::ptr::from_ref(*pages));
        wanted.dedup_by(|next, kept| std::ptr::eq(next.0, kept.0).then(|| kept.1.append(&mut next.1)).is_some());
        let mut lists: Vec<_> = wanted.into_iter().map(|(pages, numbers)| self.missing(pages, numbers)).collect();
        // Near columns are read apart, so that each owns its memory. Far ones share requests.
        if self.distance() != Distance::Near {
            lists = vec![lists.concat()];
        }
        let loads = lists.iter().filter(|list| !list.is_empty()).map(|list| async move {
            let extents: Vec<_> = list.iter().map(|(pages, page)| pages.extent(*page)).collect();
            for ((pages, page), bytes) in list.iter().zip(read_extents(&*self.source.bytes, &extents, meter).await?) {
                self.source.cache.grow(bytes.len());
                pages.set(*page, bytes);
            }
            Result::<()>::Ok(())
        });
        try_join_all(loads).await.map(drop)
    }

    /// The wanted pages that are not loaded, and those in gaps that will be read through anyway.
    fn missing<'a>(&self, pages: &'a Pages, mut wanted: Vec<usize>) -> Vec<(&'a Pages, usize)> {
        wanted.retain(|&page| !pages.is_loaded(page));
        wanted.sort_unstable();
        wanted.dedup();
        let (mut list, mut next) = (Vec::new(), None);
        for page in wanted {
            let first =
                next.filter(|&next| pages.stored_bytes(next..page) <= self.distance().cheap_gap()).unwrap_or(page);
            list.extend((first..=page).filter(|&page| !pages.is_loaded(page)).map(|page| (pages, page)));
            next = Some(page + 1);
        }
        list
    }

    /// Up to `length` bytes at `offset` of a copy of the file that ends at this commit; none past its end.
    pub async fn copy(&self, offset: u64, length: usize, meter: &Meter) -> Result<Vec<u8>> {
        if offset < DATA_START {
            return Ok(self.commit.front().split_off(offset as usize));
        }
        match self.bytes().saturating_sub(offset).min(length as u64) {
            0 => Ok(Vec::new()),
            length => Ok(meter.read_exact(&*self.source.bytes, offset, length as usize).await?.to_vec()),
        }
    }
}
