//! Reads a table file as it stood at one commit.

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use futures::future::try_join_all;

use super::contents::{Contents, Member};
use super::copy::Shifted;
use super::deletions::{self, Deleted, Deletion};
use super::directory::{Directory, SECTION_CHUNKS, StoredColumn, ZoneReader};
use super::{Cache, Chunk, Commit, DATA_START, Extent, Layout, MAGIC, Meter, Order, Zone, read_extents};
use crate::column::{Column, Pages};
use crate::storage::{Distance, ReadAt};
use crate::{Field, Physical, Reader, Result, bail};

/// A file's bytes and its place in the cache, shared by its snapshots.
pub(super) struct Source {
    pub bytes: Rc<dyn ReadAt>,
    pub cache: Rc<Cache>,
    pub number: u64,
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

/// One table of the file, or one index's entries.
#[derive(Clone)]
pub struct Snapshot {
    pub(super) source: Rc<Source>,
    pub(super) commit: Commit,
    pub(super) contents: Rc<Contents>,
    pub(super) member: Member,
}

impl Snapshot {
    /// The file's own table, at the commit that its slots name.
    pub async fn open(bytes: Rc<dyn ReadAt>, cache: Rc<Cache>, meter: &Meter) -> Result<Snapshot> {
        let front = Commit::read_front(&*bytes, meter).await?;
        Snapshot::open_front(&front, bytes, cache, meter).await
    }

    /// The same, given the file's first bytes: its slots and any more.
    pub async fn open_front(
        front: &[u8],
        mut bytes: Rc<dyn ReadAt>,
        cache: Rc<Cache>,
        meter: &Meter,
    ) -> Result<Snapshot> {
        let commit = Commit::newest(front, MAGIC)?;
        if commit.shift > 0 {
            bytes = Rc::new(Shifted(bytes, commit.shift));
        }
        let root = front.get(DATA_START as usize..).and_then(|rest| rest.get(..commit.root.bytes as usize));
        match root.filter(|root| Extent::of(commit.root.offset, root) == commit.root) {
            Some(root) => Snapshot::parse(Source::new(bytes, cache), commit, root),
            None => Snapshot::open_at(bytes, cache, commit, meter).await,
        }
    }

    /// The file's own table, at a commit that was recorded elsewhere.
    pub async fn open_at(bytes: Rc<dyn ReadAt>, cache: Rc<Cache>, commit: Commit, meter: &Meter) -> Result<Snapshot> {
        Snapshot::read(Source::new(bytes, cache), commit, meter).await
    }

    /// The commit that the slots name now, which another holder of the file may have made.
    pub async fn latest_commit(&self, meter: &Meter) -> Result<Commit> {
        Commit::read(&*self.source.bytes, MAGIC, meter).await
    }

    /// The file's own table at another commit. What the cache holds of the file still serves.
    pub async fn at(&self, commit: Commit, meter: &Meter) -> Result<Snapshot> {
        if commit.is_same(&self.commit) {
            return Ok(self.clone());
        }
        let snapshot = Snapshot::read(self.source.clone(), commit, meter).await?;
        self.source.in_doubt.set(false);
        Ok(snapshot)
    }

    async fn read(source: Rc<Source>, commit: Commit, meter: &Meter) -> Result<Snapshot> {
        let root = read_extents(&*source.bytes, &[commit.root], meter).await?;
        Snapshot::parse(source, commit, &root[0])
    }

    fn parse(source: Rc<Source>, commit: Commit, root: &[u8]) -> Result<Snapshot> {
        let contents = Rc::new(Contents::read(&mut Reader(root), commit.length)?);
        Ok(Snapshot { source, commit, contents, member: Member::default() })
    }

    fn directory(&self) -> &Directory {
        self.contents.directory(self.member)
    }

    pub fn commit(&self) -> Commit {
        self.commit
    }

    /// The name and rows of each table that is attached to the file's own.
    pub fn children(&self) -> impl Iterator<Item = (&str, Snapshot)> {
        let tables = self.contents.tables.iter().enumerate().skip(1);
        tables.map(|(table, stored)| {
            (&stored.name[..], Snapshot { member: Member { table, index: None }, ..self.clone() })
        })
    }

    /// The table's place in its file. The file's own has the place 0.
    pub fn place(&self) -> usize {
        self.member.table
    }

    /// Each index's definition, and its entries as a table.
    pub fn indexes(&self) -> impl Iterator<Item = (&[u8], Snapshot)> {
        let entries = |index| Snapshot { member: Member { index: Some(index), ..self.member }, ..self.clone() };
        let indexes = self.contents.tables[self.member.table].indexes.iter().enumerate();
        indexes
            .filter(|_| self.member.index.is_none())
            .map(move |(number, index)| (&index.definition[..], entries(number)))
    }

    pub fn fields(&self) -> &[Field] {
        &self.directory().schema.fields
    }

    pub fn layout(&self) -> Layout {
        self.directory().layout
    }

    pub fn order(&self) -> &Order {
        &self.directory().order
    }

    /// The ids of the rows, deleted ones included.
    pub fn ids(&self) -> Range<u64> {
        self.directory().ids()
    }

    /// The rows that are not deleted.
    pub fn rows(&self) -> u64 {
        let deleted = self.directory().deletions.iter().map(|deletion| deletion.count).sum();
        (self.ids().end - self.ids().start).saturating_sub(deleted)
    }

    /// Bounds that between them cover every row, and take no read to learn.
    pub fn zones(&self) -> impl Iterator<Item = &Zone> {
        self.directory().zones()
    }

    /// The chunks that are in no section.
    pub fn last_chunks(&self) -> &[Rc<Chunk>] {
        &self.directory().chunks
    }

    pub fn chunk_count(&self) -> usize {
        self.directory().sections.len() * SECTION_CHUNKS + self.last_chunks().len()
    }

    fn deletion(&self, chunk: &Chunk) -> Option<&Deletion> {
        Some(&self.directory().deletions[self.directory().find_deletion(chunk).ok()?])
    }

    pub fn deleted_count(&self, chunk: &Chunk) -> u64 {
        self.deletion(chunk).map_or(0, |deletion| deletion.count)
    }

    pub async fn deleted(&self, chunk: &Chunk, meter: &Meter) -> Result<Option<Deleted>> {
        let Some(Deletion { count, extent, masks, .. }) = self.deletion(chunk) else { return Ok(None) };
        if masks.get().is_none() {
            let read = deletions::decode(
                &read_extents(&*self.source.bytes, &[*extent], meter).await?[0],
                chunk.rows(),
                *count,
            )?;
            masks.get_or_init(|| read);
        }
        Ok(masks.get().cloned())
    }

    /// The bytes of the file that this commit does not point at.
    pub fn garbage(&self) -> u64 {
        self.contents.garbage
    }

    /// Whether the file holds values that were deleted.
    pub fn has_remnants(&self) -> bool {
        self.contents.has_remnants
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

    /// What the cache has of a chunk's column. There is nothing to have of one that the chunk does not store.
    pub fn cached(&self, chunk: &Chunk, column: usize) -> Option<Option<Arc<Column>>> {
        Some(self.source.cache.get(&(self.source.number, chunk.column(column)?.header)))
    }

    /// Whether all of a chunk's column is in the cache.
    pub fn is_cached(&self, chunk: &Chunk, column: usize) -> bool {
        self.cached(chunk, column).is_none_or(|cached| cached.is_some_and(|column| column.pages().is_complete()))
    }

    /// The chunks for which `wanted` holds, in order. Sections for which it does not are never read.
    pub async fn chunks(&self, wanted: &dyn Fn(&Zone) -> bool, meter: &Meter) -> Result<Vec<Rc<Chunk>>> {
        let directory = self.directory();
        let sections: Vec<_> = directory.sections.iter().filter(|section| wanted(&section.zone)).collect();
        let missing: Vec<_> = sections.iter().filter(|section| section.chunks.get().is_none()).collect();
        if !missing.is_empty() {
            let extents: Vec<_> = missing.iter().map(|section| section.extent).collect();
            for (section, bytes) in missing.iter().zip(read_extents(&*self.source.bytes, &extents, meter).await?) {
                let (schema, next_row) = (&directory.schema, section.zone.first_row);
                let mut zones = ZoneReader { schema, file_length: self.commit.length, next_row };
                let read = zones.chunks(&mut Reader(&bytes))?;
                if zones.next_row != section.zone.row_range().end {
                    bail!(Corrupt, "the rows of a section do not add up");
                }
                section.chunks.get_or_init(|| read);
            }
        }
        let sealed = sections.iter().filter_map(|section| section.chunks.get()).flatten();
        Ok(sealed.chain(&directory.chunks).filter(|chunk| wanted(&chunk.zone)).cloned().collect())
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
}
