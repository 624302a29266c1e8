//! Changes the tables and indexes of a file, and commits the changes together.

use std::ops::Range;
use std::rc::Rc;

use super::contents::{Contents, Member, StoredIndex, StoredTable};
use super::deletions::{self, Deleted, Deletion};
use super::directory::{Directory, SECTION_CHUNKS, Section, StoredColumn};
use super::snapshot::Source;
use super::{Cache, Chunk, Commit, Extent, Failure, Layout, MAGIC, Meter, Order, Snapshot, TAIL_ROWS, Zone};
use crate::column::{EncodedColumn, EncodedRecords, Summary};
use crate::selection::Mask;
use crate::storage::File;
use crate::{Field, Result, Type, Value, Writer};

/// A chunk with no more bytes of pages than this is copied together, which costs less than a write for each column.
const ONE_WRITE_BYTES: usize = 64 << 10;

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
    contents: Contents,
    /// What the calls concern.
    selected: Member,
    /// How many of the selected table's last chunks were there before.
    old_chunks: usize,
    end: u64,
}

impl FileWriter {
    /// Starts a table in an empty file. Its rows get the ids from `first_row` on.
    pub fn create(file: Rc<dyn File>, cache: Rc<Cache>, first_row: u64) -> FileWriter {
        let table = StoredTable { rows: Directory { first_row, ..Directory::default() }, ..StoredTable::default() };
        let contents = Contents { tables: vec![table], ..Contents::default() };
        FileWriter::new(file.clone(), Source::new(file, cache), Commit::blank(MAGIC), contents)
    }

    /// Adds to `file`, of which `snapshot` is the last commit. The snapshot's table is selected.
    pub async fn append(file: Rc<dyn File>, snapshot: &Snapshot) -> Result<FileWriter> {
        let Snapshot { source, commit, contents, member } = snapshot;
        if source.in_doubt.get() {
            commit.restore(&*file).await?;
            source.in_doubt.set(false);
        }
        let mut writer = FileWriter::new(file, source.clone(), *commit, Contents::clone(contents));
        writer.contents.garbage += u64::from(commit.root.bytes);
        writer.select_table(member.table);
        Ok(writer)
    }

    fn new(file: Rc<dyn File>, source: Rc<Source>, base: Commit, contents: Contents) -> FileWriter {
        FileWriter { file, source, end: base.length, base, contents, selected: Member::default(), old_chunks: 0 }
    }

    fn root(&self) -> &Directory {
        self.contents.directory(self.selected)
    }

    fn root_mut(&mut self) -> &mut Directory {
        self.contents.directory_mut(self.selected)
    }

    fn table_mut(&mut self) -> &mut StoredTable {
        &mut self.contents.tables[self.selected.table]
    }

    /// Attaches a table with no columns to the file's own, and selects it.
    pub fn add_table(&mut self, name: &str) {
        self.contents.tables.push(StoredTable { name: name.to_owned(), ..StoredTable::default() });
        self.select_table(self.contents.tables.len() - 1);
    }

    /// Removes the selected table, which is an attached one of that many bytes.
    pub fn remove_table(&mut self, bytes: u64) {
        self.contents.tables.remove(self.selected.table);
        self.discard(bytes, true);
        self.select_table(0);
    }

    pub fn rename_table(&mut self, name: &str) {
        name.clone_into(&mut self.table_mut().name);
    }

    /// Makes the calls that follow concern the table with that [`Snapshot::place`].
    pub fn select_table(&mut self, table: usize) {
        self.selected = Member { table, index: None };
        self.old_chunks = self.root().chunks.len();
    }

    /// Adds an index with no columns, and returns its number.
    pub fn add_index(&mut self, definition: Vec<u8>) -> usize {
        let table = self.table_mut();
        let entries = Directory { first_row: table.rows.first_row, ..Directory::default() };
        table.indexes.push(StoredIndex { definition, entries });
        table.indexes.len() - 1
    }

    pub fn redefine_index(&mut self, index: usize, definition: Vec<u8>) {
        self.table_mut().indexes[index].definition = definition;
    }

    pub fn remove_index(&mut self, index: usize, bytes: u64) {
        self.table_mut().indexes.remove(index);
        self.discard(bytes, false);
    }

    /// Makes the calls that follow concern an index of the table, or the table again.
    pub fn select(&mut self, index: Option<usize>) {
        self.selected.index = index;
    }

    fn discard(&mut self, bytes: u64, are_deleted_values: bool) {
        self.contents.garbage += bytes;
        self.contents.has_remnants |= are_deleted_values;
    }

    /// The ids of the rows written so far.
    pub fn ids(&self) -> Range<u64> {
        self.root().ids()
    }

    pub fn order(&self) -> &Order {
        &self.root().order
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

    pub fn rename_column(&mut self, column: usize, name: &str) {
        name.clone_into(&mut self.root_mut().schema.fields[column].name);
    }

    /// Later columns move up. `bytes` are those that its values take.
    pub fn remove_column(&mut self, column: usize, bytes: u64) {
        self.root_mut().remove_column(column);
        self.discard(bytes, true);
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
        &self.contents.tables[self.selected.table].rows.chunks[self.old_chunks..]
    }

    /// The table as written so far. It has a place of its own in the cache, as its bytes may yet be taken back.
    pub fn draft(&self) -> Snapshot {
        let source = Source::new(self.file.clone(), self.source.cache.clone());
        let mut commit = self.base;
        commit.length = self.end;
        Snapshot { source, commit, contents: Rc::new(self.contents.clone()), member: self.selected }
    }

    /// Takes back the table's new chunks. Nothing else may have been written, and no draft is read again.
    pub async fn rewind(&mut self) -> Result<()> {
        let old_chunks = self.old_chunks;
        self.root_mut().chunks.truncate(old_chunks);
        self.end = self.base.length;
        self.file.truncate(self.end).await
    }

    /// Records all the rows of a chunk that are deleted from now on.
    pub async fn delete(&mut self, chunk: &Chunk, masks: Deleted) -> Result<()> {
        let (bytes, count) = (deletions::encode(&masks), masks.iter().map(Mask::count).sum::<usize>() as u64);
        let extent = Extent::of(self.put(&bytes).await?, &bytes);
        let deletion = Rc::new(Deletion { first_row: chunk.zone.first_row, count, extent, masks: masks.into() });
        let root = self.root_mut();
        let replaced = match root.find_deletion(chunk) {
            Ok(at) => std::mem::replace(&mut root.deletions[at], deletion).extent.bytes,
            Err(at) => {
                root.deletions.insert(at, deletion);
                0
            }
        };
        self.discard(replaced.into(), true);
        Ok(())
    }

    /// Whether [`FileWriter::cut`] can end the table before one of its last chunks: no chunk of an index may have
    /// entries for rows on both sides.
    pub fn can_cut(&self, chunk: &Chunk) -> bool {
        let edge = chunk.zone.first_row;
        self.contents.tables[self.selected.table].indexes.iter().all(|StoredIndex { entries, .. }| {
            let kept = entries.sections.len() + chunks_before(entries, edge);
            entries.zones().take(kept).all(|zone| indexed_rows(entries, zone).is_some_and(|rows| rows.end <= edge))
        })
    }

    /// Takes the rows from `edge` on, and their entries, out of the table. `has_deleted` says that not all will be
    /// written again.
    pub fn cut(&mut self, edge: u64, has_deleted: bool) {
        let table = self.table_mut();
        let (rows, mut dropped) = (&mut table.rows, Vec::new());
        dropped.extend(rows.chunks.drain(rows.chunks.partition_point(|chunk| chunk.zone.first_row < edge)..));
        rows.deletions.retain(|deletion| deletion.first_row < edge);
        rows.order.restarts.retain(|&row| row < edge);
        for StoredIndex { entries, .. } in &mut table.indexes {
            dropped.extend(entries.chunks.drain(chunks_before(entries, edge)..));
        }
        self.old_chunks = self.root().chunks.len();
        self.discard(dropped.iter().map(|chunk| chunk.bytes()).sum(), has_deleted);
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
        let mut front = headers.concat();
        let is_small = parts.iter().map(|part| encoded(part).pages.len()).sum::<usize>() <= ONE_WRITE_BYTES;
        let headers_length = front.len() as u64;
        for part in parts.iter().filter(|_| is_small) {
            front.extend_from_slice(&encoded(part).pages);
        }
        let mut header_offset = self.put(&front).await?;
        let mut end = header_offset + headers_length;
        for part in parts {
            let EncodedColumn { header, pages, .. } = encoded(&part);
            let start = if is_small { end } else { self.put(pages).await? };
            let header = Extent::of(header_offset, header);
            end = start + pages.len() as u64;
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
                chunk.columns[column] = summary.is_some().then_some(StoredColumn { header, pages: start..end, field });
                chunk.zone.summaries[column] = summary;
            }
        }
        Ok(())
    }

    /// Adds a chunk. The columns that are in no part are null.
    pub async fn add_chunk(&mut self, rows: usize, parts: Vec<Part>) -> Result<()> {
        let zone = Zone { first_row: self.ids().end, rows: rows as u64, summaries: Vec::new() };
        let mut chunk = Chunk { zone, columns: Vec::new() };
        self.put_parts(&mut chunk, parts).await?;
        self.root_mut().chunks.push(Rc::new(chunk));
        Ok(())
    }

    /// Adds a chunk of another file's table that has the same columns, byte for byte.
    pub async fn copy_chunk(&mut self, from: &Snapshot, chunk: &Chunk, meter: &Meter) -> Result<()> {
        let mut copy = Chunk { zone: Zone { first_row: self.ids().end, ..chunk.zone.clone() }, columns: Vec::new() };
        for stored in &chunk.columns {
            // The fields of records are in the same bytes.
            let twin = chunk.columns.iter().zip(&copy.columns).find_map(|(other, moved)| {
                moved
                    .clone()
                    .filter(|_| other.as_ref().map(|other| other.header) == stored.as_ref().map(|stored| stored.header))
            });
            copy.columns.push(match (stored, twin) {
                (None, _) => None,
                (Some(stored), Some(twin)) => Some(StoredColumn { field: stored.field, ..twin }),
                (Some(StoredColumn { header, pages, field }), None) => {
                    let source = &*from.source.bytes;
                    let offset =
                        self.put(&meter.read_exact(source, header.offset, header.bytes as usize).await?).await?;
                    let start = self
                        .put(&meter.read_exact(source, pages.start, (pages.end - pages.start) as usize).await?)
                        .await?;
                    Some(StoredColumn { header: Extent { offset, ..*header }, pages: start..self.end, field: *field })
                }
            });
        }
        self.root_mut().chunks.push(Rc::new(copy));
        Ok(())
    }

    /// Puts other values in place of a column of one of [`FileWriter::new_chunks`]; nulls if there are none.
    pub async fn rewrite(&mut self, chunk: usize, column: usize, part: Option<Part>) -> Result<()> {
        let mut changed = Chunk::clone(&self.new_chunks()[chunk]);
        if column < changed.columns.len() {
            self.contents.garbage += changed.bytes_of([column]);
            (changed.columns[column], changed.zone.summaries[column]) = (None, None);
        }
        self.put_parts(&mut changed, part.into_iter().collect()).await?;
        let place = self.old_chunks + chunk;
        self.root_mut().chunks[place] = Rc::new(changed);
        Ok(())
    }

    async fn seal_sections(&mut self) -> Result<()> {
        for member in self.contents.members() {
            self.selected = member;
            let tail = self
                .root()
                .chunks
                .iter()
                .rev()
                .take_while(|chunk| chunk.zone.rows < TAIL_ROWS)
                .take(SECTION_CHUNKS)
                .count();
            while self.root().chunks.len() > SECTION_CHUNKS + tail {
                let chunks: Vec<_> = self.root_mut().chunks.drain(..SECTION_CHUNKS).collect();
                let mut out = Writer::default();
                Chunk::write_all(&chunks, &self.root().schema, &mut out);
                let (zone, extent) =
                    (Zone::covering(&chunks, self.fields().len()), Extent::of(self.put(&out.0).await?, &out.0));
                self.root_mut().sections.push(Section { zone, extent, chunks: Rc::new(chunks.into()) });
            }
        }
        Ok(())
    }

    /// Gives the file's own table. After an error the file is as it was, or else, if the storage would not say, perhaps at the new commit.
    pub async fn commit(mut self) -> Result<Snapshot> {
        let committed = async {
            self.seal_sections().await.map_err(|error| Failure { error, undone: true })?;
            let mut out = Writer::default();
            self.contents.write(&mut out);
            self.base.advance(&*self.file, self.end, &out.0).await
        };
        match committed.await {
            Ok(commit) => Ok(Snapshot {
                source: self.source,
                commit,
                contents: Rc::new(self.contents),
                member: Member::default(),
            }),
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

/// The ids that some entries point at lie in this range.
fn indexed_rows(entries: &Directory, zone: &Zone) -> Option<Range<u64>> {
    match zone.summary(entries.schema.fields.len() - 1)? {
        Summary { min: Value::Int(min), max: Value::Int(max), .. } => Some(*min as u64..*max as u64 + 1),
        _ => None,
    }
}

/// How many of an index's last chunks are left without those at the end that only point at rows from `edge` on.
fn chunks_before(entries: &Directory, edge: u64) -> usize {
    let is_after = |chunk: &&Rc<Chunk>| indexed_rows(entries, &chunk.zone).is_some_and(|rows| rows.start >= edge);
    entries.chunks.len() - entries.chunks.iter().rev().take_while(is_after).count()
}
