//! Reads a table file as it stood at one commit.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;
use std::sync::Arc;

use futures::future::try_join_all;

use super::directory::{Chunk, Root, SECTION_CHUNKS, Zone, ZoneReader};
use super::{Cache, Commit, DATA_START, MAGIC, Meter, read_extents};
use crate::column::Column;
use crate::storage::{Distance, ReadAt};
use crate::{Field, Reader, Result, bail};

/// A file's bytes and its place in the cache, shared by its snapshots.
pub(super) struct Source {
    pub bytes: Rc<dyn ReadAt>,
    cache: Rc<Cache>,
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
    sections: Vec<OnceCell<Vec<Rc<Chunk>>>>,
}

impl Snapshot {
    pub async fn open(bytes: Rc<dyn ReadAt>, cache: Rc<Cache>, meter: &Meter) -> Result<Snapshot> {
        let commit = Commit::read(&*bytes, MAGIC, meter).await?;
        let root = Root::read(&mut Reader(&read_extents(&*bytes, &[commit.root], meter).await?[0]), commit.length)?;
        Ok(Snapshot::new(Source::new(bytes, cache), commit, root))
    }

    pub(super) fn new(source: Rc<Source>, commit: Commit, root: Root) -> Snapshot {
        Snapshot { source, commit, sections: vec![OnceCell::new(); root.sections.len()], root }
    }

    pub fn fields(&self) -> &[Field] {
        &self.root.schema.fields
    }

    pub fn rows(&self) -> u64 {
        self.root.rows()
    }

    pub fn chunk_count(&self) -> usize {
        self.root.sections.len() * SECTION_CHUNKS + self.root.chunks.len()
    }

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
        let (mut found, mut missing) = (Vec::with_capacity(columns.len()), Vec::new());
        for &column in columns {
            found.push(match chunk.column(column) {
                Some(stored) => cache.get(&(*number, stored.header)).or_else(|| {
                    missing.push((found.len(), stored));
                    None
                }),
                None if column == self.fields().len() => {
                    Some(Arc::new(Column::of_row_numbers(chunk.zone.first_row, chunk.rows())))
                }
                None => Some(Arc::new(Column::of_nulls(physical(column), chunk.rows()))),
            });
        }
        if !missing.is_empty() {
            let extents: Vec<_> = missing.iter().map(|(_, stored)| stored.header).collect();
            for ((index, stored), header) in missing.into_iter().zip(read_extents(&**bytes, &extents, meter).await?) {
                let column = Column::parse(&header, physical(columns[index]), chunk.rows(), stored.pages.clone())?;
                found[index] = Some(cache.insert((*number, stored.header), column));
            }
        }
        Ok(found.into_iter().flatten().collect())
    }

    /// Loads the listed pages of each column. The lists rise.
    pub async fn load(&self, wanted: &[(&Column, Vec<usize>)], meter: &Meter) -> Result<()> {
        let gap = self.distance().cheap_gap();
        let mut lists: Vec<Vec<(&Column, usize)>> = Vec::new();
        for (column, pages) in wanted {
            let (mut list, mut next) = (Vec::new(), None);
            for &page in pages.iter().filter(|&&page| !column.is_loaded(page)) {
                // Pages in a gap that will be read through anyway are kept too.
                let first = next.filter(|&next| column.stored_bytes(next..page) <= gap).unwrap_or(page);
                list.extend((first..=page).filter(|&page| !column.is_loaded(page)).map(|page| (*column, page)));
                next = Some(page + 1);
            }
            lists.push(list);
        }
        // Near columns are read apart, so that each owns its memory. Far ones share requests.
        if self.distance() != Distance::Near {
            lists = vec![lists.concat()];
        }
        let loads = lists.iter().filter(|list| !list.is_empty()).map(|list| async move {
            let extents: Vec<_> = list.iter().map(|(column, page)| column.extent(*page)).collect();
            for ((column, page), bytes) in list.iter().zip(read_extents(&*self.source.bytes, &extents, meter).await?) {
                self.source.cache.grow(bytes.len());
                column.set_page(*page, bytes);
            }
            Result::<()>::Ok(())
        });
        try_join_all(loads).await.map(drop)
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
