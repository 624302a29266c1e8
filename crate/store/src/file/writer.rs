//! Adds chunks to a table file and its indexes, and commits them together.

use std::rc::Rc;

use super::commit::Failure;
use super::directory::{Chunk, Root, SECTION_CHUNKS, Section, StoredColumn, StoredIndex, Zone};
use super::snapshot::Source;
use super::{Cache, Commit, Extent, Layout, MAGIC, Order, Snapshot};
use crate::column::{EncodedColumn, EncodedRecords};
use crate::storage::File;
use crate::{Field, Result, Type, Writer};

/// Some of a chunk's columns, encoded.
pub enum Part {
    Column(usize, EncodedColumn),
    /// The columns that are the records' fields.
    Records(Vec<usize>, EncodedRecords),
}

pub struct FileWriter {
    file: Rc<dyn File>,
    source: Rc<Source>,
    base: Commit,
    table: Root,
    indexes: Vec<StoredIndex>,
    /// The index that chunks now go to, if not to the table.
    index: Option<usize>,
    /// How many of the table's chunks were committed before.
    old_chunks: usize,
    end: u64,
}

impl FileWriter {
    /// Starts a table in an empty file.
    pub fn create(file: Rc<dyn File>, cache: Rc<Cache>) -> FileWriter {
        FileWriter::new(file.clone(), Source::new(file, cache), Commit::blank(MAGIC), Root::default(), Vec::new())
    }

    /// Adds to `file`, of which `snapshot` is the last commit.
    pub async fn append(file: Rc<dyn File>, snapshot: &Snapshot) -> Result<FileWriter> {
        let Snapshot { source, commit, root, indexes, .. } = snapshot;
        if source.in_doubt.get() {
            commit.restore(&*file).await?;
            source.in_doubt.set(false);
        }
        Ok(FileWriter::new(file, source.clone(), *commit, root.clone(), indexes.clone()))
    }

    fn new(file: Rc<dyn File>, source: Rc<Source>, base: Commit, table: Root, indexes: Vec<StoredIndex>) -> FileWriter {
        FileWriter { file, source, end: base.length, base, old_chunks: table.chunks.len(), table, indexes, index: None }
    }

    fn root(&self) -> &Root {
        self.index.map_or(&self.table, |index| &self.indexes[index].root)
    }

    fn root_mut(&mut self) -> &mut Root {
        self.index.map_or(&mut self.table, |index| &mut self.indexes[index].root)
    }

    /// Adds an index with no columns, and returns its number.
    pub fn add_index(&mut self, definition: Vec<u8>) -> usize {
        self.indexes.push(StoredIndex { definition, root: Root::default() });
        self.indexes.len() - 1
    }

    pub fn remove_index(&mut self, index: usize) {
        self.indexes.remove(index);
    }

    /// Makes the calls that follow concern an index, or the table again.
    pub fn select(&mut self, index: Option<usize>) {
        self.index = index;
    }

    pub fn fields(&self) -> &[Field] {
        &self.root().schema.fields
    }

    pub fn layout(&self) -> Layout {
        self.root().layout
    }

    pub fn set_layout(&mut self, layout: Layout) {
        self.root_mut().layout = layout;
    }

    pub fn add_column(&mut self, field: Field) {
        let schema = &mut self.root_mut().schema;
        schema.fields.push(field);
        schema.ids.push(schema.next_id);
        schema.next_id += 1;
    }

    /// Every chunk that stores the column must hold it in this type by the commit.
    pub fn set_type(&mut self, column: usize, ty: Type) {
        self.root_mut().schema.fields[column].ty = ty;
    }

    /// The caller vouches for it.
    pub fn set_order(&mut self, order: Order) {
        self.root_mut().order = order;
    }

    /// The chunks that this writer has added to the table.
    pub fn new_chunks(&self) -> &[Rc<Chunk>] {
        &self.table.chunks[self.old_chunks..]
    }

    /// The table as written so far. It has a place of its own in the cache, as its bytes may yet be taken back.
    pub fn draft(&self) -> Snapshot {
        let source = Source::new(self.file.clone(), self.source.cache.clone());
        Snapshot::new(source, self.base, self.table.clone(), Vec::new())
    }

    /// Takes back the table's new chunks. Nothing may have been written to an index, and no draft is read again.
    pub async fn rewind(&mut self) -> Result<()> {
        self.table.chunks.truncate(self.old_chunks);
        self.end = self.base.length;
        self.file.truncate(self.end).await
    }

    async fn put(&mut self, bytes: &[u8]) -> Result<u64> {
        let offset = self.end.next_multiple_of(8);
        self.file.write(offset, bytes).await?;
        self.end = offset + bytes.len() as u64;
        Ok(offset)
    }

    /// Writes parts of a chunk: the headers together, so that one request brings them all, then the pages.
    async fn put_parts(&mut self, chunk: &mut Chunk, parts: Vec<Part>) -> Result<()> {
        fn encoded(part: &Part) -> &EncodedColumn {
            let (Part::Column(_, encoded) | Part::Records(_, EncodedRecords { records: encoded, .. })) = part;
            encoded
        }
        chunk.columns.resize(self.fields().len(), None);
        chunk.zone.summaries.resize(self.fields().len(), None);
        let headers: Vec<&[u8]> = parts.iter().map(|part| &encoded(part).header[..]).collect();
        let mut header_offset = self.put(&headers.concat()).await?;
        for part in parts {
            let (header, start) =
                (Extent::of(header_offset, &encoded(&part).header), self.put(&encoded(&part).pages).await?);
            header_offset = header.end();
            let columns = match part {
                Part::Column(column, encoded) => vec![(column, None, Some(encoded.summary))],
                Part::Records(columns, encoded) => columns
                    .into_iter()
                    .zip(encoded.summaries)
                    .enumerate()
                    .map(|(field, (c, summary))| (c, Some(field), summary))
                    .collect(),
            };
            for (column, field, summary) in columns {
                chunk.columns[column] =
                    summary.is_some().then_some(StoredColumn { header, pages: start..self.end, field });
                chunk.zone.summaries[column] = summary;
            }
        }
        Ok(())
    }

    /// Adds a chunk. The columns that are in no part are null.
    pub async fn add_chunk(&mut self, rows: usize, parts: Vec<Part>) -> Result<()> {
        let zone = Zone { first_row: self.root().rows(), rows: rows as u64, summaries: Vec::new() };
        let mut chunk = Chunk { zone, columns: Vec::new() };
        self.put_parts(&mut chunk, parts).await?;
        self.root_mut().chunks.push(Rc::new(chunk));
        Ok(())
    }

    /// Puts other values in place of a column of one of [`FileWriter::new_chunks`]; nulls if there are none.
    pub async fn rewrite(&mut self, chunk: usize, column: usize, part: Option<Part>) -> Result<()> {
        let mut changed = Chunk::clone(&self.new_chunks()[chunk]);
        if column < changed.columns.len() {
            (changed.columns[column], changed.zone.summaries[column]) = (None, None);
        }
        self.put_parts(&mut changed, part.into_iter().collect()).await?;
        self.table.chunks[self.old_chunks + chunk] = Rc::new(changed);
        Ok(())
    }

    async fn seal_sections(&mut self) -> Result<()> {
        for index in (0..self.indexes.len()).map(Some).chain([None]) {
            self.select(index);
            while self.root().chunks.len() > SECTION_CHUNKS {
                let chunks: Vec<_> = self.root_mut().chunks.drain(..SECTION_CHUNKS).collect();
                let mut out = Writer::default();
                Chunk::write_all(&chunks, &self.root().schema, &mut out);
                let (zone, extent) =
                    (Zone::covering(&chunks, self.fields().len()), Extent::of(self.put(&out.0).await?, &out.0));
                self.root_mut().sections.push(Section { zone, extent });
            }
        }
        Ok(())
    }

    /// After an error the file is as it was, or else, if the storage would not say, perhaps at the new commit.
    pub async fn commit(mut self) -> Result<Snapshot> {
        let committed = async {
            self.seal_sections().await.map_err(|error| Failure { error, undone: true })?;
            let mut out = Writer::default();
            self.table.write_with(&self.indexes, &mut out);
            self.base.advance(&*self.file, self.end, &out.0).await
        };
        match committed.await {
            Ok(commit) => Ok(Snapshot::new(self.source, commit, self.table, self.indexes)),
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
