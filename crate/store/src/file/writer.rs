//! Adds chunks to a table file and commits them.

use std::rc::Rc;

use arrow_array::ArrayRef;

use super::commit::Failure;
use super::directory::{Chunk, Root, SECTION_CHUNKS, Section, StoredColumn, Zone};
use super::snapshot::Source;
use super::{Cache, Commit, Extent, MAGIC, Meter, Snapshot, read_extents};
use crate::column::{Column, EncodedColumn};
use crate::selection::{Mask, STRIPE_ROWS, Selection};
use crate::storage::File;
use crate::{Field, Result, Type, Writer};

pub struct FileWriter {
    file: Rc<dyn File>,
    source: Rc<Source>,
    base: Commit,
    root: Root,
    /// How many of the root's chunks were committed before.
    old_chunks: usize,
    end: u64,
}

impl FileWriter {
    /// Starts a table in an empty file.
    pub fn create(file: Rc<dyn File>, cache: Rc<Cache>) -> FileWriter {
        FileWriter::new(file.clone(), Source::new(file, cache), Commit::blank(MAGIC), Root::default())
    }

    /// Adds to `file`, of which `snapshot` is the last commit.
    pub async fn append(file: Rc<dyn File>, snapshot: &Snapshot) -> Result<FileWriter> {
        if snapshot.source.in_doubt.get() {
            snapshot.commit.restore(&*file).await?;
            snapshot.source.in_doubt.set(false);
        }
        Ok(FileWriter::new(file, snapshot.source.clone(), snapshot.commit, snapshot.root.clone()))
    }

    fn new(file: Rc<dyn File>, source: Rc<Source>, base: Commit, root: Root) -> FileWriter {
        FileWriter { file, source, end: base.length, base, old_chunks: root.chunks.len(), root }
    }

    pub fn fields(&self) -> &[Field] {
        &self.root.schema.fields
    }

    pub fn add_column(&mut self, field: Field) {
        let schema = &mut self.root.schema;
        schema.fields.push(field);
        schema.ids.push(schema.next_id);
        schema.next_id += 1;
    }

    /// Every chunk that stores the column must hold it in this type by the commit.
    pub fn set_type(&mut self, column: usize, ty: Type) {
        self.root.schema.fields[column].ty = ty;
    }

    /// How many chunks this writer has added.
    pub fn new_chunks(&self) -> usize {
        self.root.chunks.len() - self.old_chunks
    }

    async fn put(&mut self, bytes: &[u8]) -> Result<u64> {
        let offset = self.end.next_multiple_of(8);
        self.file.write(offset, bytes).await?;
        self.end = offset + bytes.len() as u64;
        Ok(offset)
    }

    /// Writes columns of a chunk: the headers together, so that one request brings them all, then the pages.
    async fn put_columns(&mut self, chunk: &mut Chunk, columns: Vec<(usize, Option<EncodedColumn>)>) -> Result<()> {
        chunk.columns.resize(self.fields().len(), None);
        chunk.zone.summaries.resize(self.fields().len(), None);
        let headers: Vec<&[u8]> =
            columns.iter().filter_map(|(_, encoded)| Some(&encoded.as_ref()?.header[..])).collect();
        let mut header_offset = self.put(&headers.concat()).await?;
        for (column, encoded) in columns {
            (chunk.columns[column], chunk.zone.summaries[column]) = (None, None);
            if let Some(EncodedColumn { header, pages, summary }) = encoded {
                let (header, start) = (Extent::of(header_offset, &header), self.put(&pages).await?);
                header_offset = header.end();
                chunk.columns[column] = Some(StoredColumn { header, pages: start..self.end });
                chunk.zone.summaries[column] = Some(summary);
            }
        }
        Ok(())
    }

    /// Adds a chunk. Columns that are `None`, or past the end of the list, are null.
    pub async fn add_chunk(&mut self, rows: usize, columns: Vec<Option<EncodedColumn>>) -> Result<()> {
        let zone = Zone { first_row: self.root.rows(), rows: rows as u64, summaries: Vec::new() };
        let mut chunk = Chunk { zone, columns: Vec::new() };
        self.put_columns(&mut chunk, columns.into_iter().enumerate().collect()).await?;
        self.root.chunks.push(Rc::new(chunk));
        Ok(())
    }

    /// A column of one of the new chunks, a stripe in each array, in the type that it had when written.
    pub async fn read_back(&self, chunk: usize, column: usize, ty: Type) -> Result<Vec<ArrayRef>> {
        let (chunk, meter) = (&self.root.chunks[self.old_chunks + chunk], &Meter::default());
        let stored = match chunk.column(column) {
            None => Column::of_nulls(ty.physical(), chunk.rows()),
            Some(stored) => {
                let header = read_extents(&*self.file, &[stored.header], meter).await?;
                Column::parse(&header[0], ty.physical(), chunk.rows(), stored.pages.clone())?
            }
        };
        let mut arrays = Vec::new();
        for (stripe, first) in (0..chunk.rows()).step_by(STRIPE_ROWS).enumerate() {
            let pages: Vec<usize> = stored.pages_of(stripe).filter(|&page| !stored.is_loaded(page)).collect();
            let extents: Vec<_> = pages.iter().map(|&page| stored.extent(page)).collect();
            let read = read_extents(&*self.file, &extents, meter).await?;
            pages.into_iter().zip(read).for_each(|(page, bytes)| stored.set_page(page, bytes));
            arrays.push(
                stored.read(&[Selection::new(stripe, Mask::of_range(0..STRIPE_ROWS.min(chunk.rows() - first)))])?,
            );
        }
        Ok(arrays)
    }

    /// Puts other values in place of a column of one of the new chunks.
    pub async fn rewrite(&mut self, chunk: usize, column: usize, encoded: Option<EncodedColumn>) -> Result<()> {
        let mut changed = Chunk::clone(&self.root.chunks[self.old_chunks + chunk]);
        self.put_columns(&mut changed, vec![(column, encoded)]).await?;
        self.root.chunks[self.old_chunks + chunk] = Rc::new(changed);
        Ok(())
    }

    async fn seal_sections(&mut self) -> Result<()> {
        while self.root.chunks.len() > SECTION_CHUNKS {
            let chunks: Vec<_> = self.root.chunks.drain(..SECTION_CHUNKS).collect();
            let mut out = Writer::default();
            Chunk::write_all(&chunks, &self.root.schema, &mut out);
            let extent = Extent::of(self.put(&out.0).await?, &out.0);
            self.root.sections.push(Section { zone: Zone::covering(&chunks, self.fields().len()), extent });
        }
        Ok(())
    }

    /// After an error the file is as it was, or else, if the storage would not say, perhaps at the new commit.
    pub async fn commit(mut self) -> Result<Snapshot> {
        let committed = async {
            self.seal_sections().await.map_err(|error| Failure { error, undone: true })?;
            let mut out = Writer::default();
            self.root.write(&mut out);
            self.base.advance(&*self.file, self.end, &out.0).await
        };
        match committed.await {
            Ok(commit) => Ok(Snapshot::new(self.source, commit, self.root)),
            Err(Failure { error, undone }) => {
                self.source.in_doubt.set(!undone);
                if undone {
                    self.abandon().await;
                }
                Err(error)
            }
        }
    }

    /// Gives back the space of what was written. If that fails, the next writer overwrites it.
    pub async fn abandon(self) {
        let _ = self.file.truncate(if self.base.is_blank() { 0 } else { self.base.length }).await;
    }
}
