//! Gathers batches into chunks, has their columns encoded on the pool, and writes them in order.

use std::collections::VecDeque;
use std::rc::Rc;

use arrow_array::ArrayRef;
use quern_store::column::{ColumnEncoder, Purpose, RecordEncoder};
use quern_store::file::{CHUNK_BYTES, CHUNK_ROWS, FileWriter, Layout, Part};
use quern_store::selection::{Mask, STRIPE_ROWS, Selection};
use quern_store::storage::{Directory, MemoryDirectory};
use quern_store::{Batch, Field, Result, Type, Value, array_bytes, bail, same_name};

use super::files::{DataFile, file_name};
use super::{Database, IndexDefinition, Table};
use crate::Call;
use crate::runtime::{Reservation, Task};

/// Encoding takes about this many times a chunk's own bytes.
const ENCODING_FACTOR: usize = 2;
const MOST_IN_FLIGHT: usize = 4;
/// An append of fewer rows is stored as records in any layout, as a column's pages would be mostly padding.
const FEW_ROWS: usize = 256;
/// Fewer are encoded without the pool.
const FEW_BYTES: usize = 4096;

pub struct ChunkWriter {
    pub file: FileWriter,
    data_file: Option<Rc<DataFile>>,
    pub database: Database,
    pub call: Rc<Call>,
    /// The columns that rows are looked up by. They are stored apart even in the row layout.
    pub lookup_columns: Vec<String>,
    pub chunk_bytes: usize,
    gathered: Vec<Batch>,
    gathered_rows: usize,
    gathered_bytes: usize,
    encoding: VecDeque<Encoding>,
    reservation: Reservation,
}

struct Encoding {
    rows: usize,
    bytes: usize,
    parts: Vec<Task<Part>>,
}

impl ChunkWriter {
    /// Starts a table in a new file, which is removed again unless it is published.
    pub fn create(database: &Database, call: &Rc<Call>, first_row: u64) -> ChunkWriter {
        let data_file = database.0.files.create();
        let file = FileWriter::create(data_file.clone(), database.0.cache.clone(), first_row);
        ChunkWriter::new(file, Some(data_file), database, call)
    }

    pub async fn in_memory(database: &Database, call: &Rc<Call>, first_row: u64) -> Result<ChunkWriter> {
        let file =
            FileWriter::create(MemoryDirectory::default().create("").await?, database.0.cache.clone(), first_row);
        Ok(ChunkWriter::new(file, None, database, call))
    }

    /// Changes a table that is stored in one file.
    pub async fn append(database: &Database, call: &Rc<Call>, table: &Table) -> Result<ChunkWriter> {
        let data_file = table.file.clone().expect("attachments are never changed");
        let file = FileWriter::append(data_file.clone(), &table.snapshot).await?;
        Ok(ChunkWriter::new(file, Some(data_file), database, call))
    }

    fn new(file: FileWriter, data_file: Option<Rc<DataFile>>, database: &Database, call: &Rc<Call>) -> ChunkWriter {
        ChunkWriter {
            file,
            data_file,
            database: database.clone(),
            call: call.clone(),
            lookup_columns: Vec::new(),
            chunk_bytes: CHUNK_BYTES.min(database.memory().limit() / 12),
            gathered: Vec::new(),
            gathered_rows: 0,
            gathered_bytes: 0,
            encoding: VecDeque::new(),
            reservation: database.memory().reservation("writing"),
        }
    }

    /// Commits if `outcome` is good, and gives the file's own table. Otherwise takes back all that was written.
    pub async fn commit(self, name: &str, outcome: Result<()>) -> Result<Rc<Table>> {
        if let Err(error) = outcome.and_then(|()| self.call.check_abort()) {
            self.file.abandon().await;
            return Err(error);
        }
        let origin = self.data_file.as_ref().map(|file| file_name(file.number)).unwrap_or_default();
        Table::new(name, &origin, self.file.commit().await?, self.data_file)
    }

    /// Gives the table that was written, which no commit names and which goes with its last reader.
    pub async fn finish_temporary(mut self, name: &str) -> Result<Rc<Table>> {
        self.flush().await?;
        Ok(self.draft(name))
    }

    /// Names the columns that the rows are in order of.
    pub fn look_up_by(&mut self, order: Vec<String>, is_key: bool) {
        self.lookup_columns = if is_key || self.file.layout() == Layout::Row { order } else { Vec::new() };
    }

    /// Gives the selected table an index with no entries, and returns its number.
    pub fn add_index(&mut self, definition: &IndexDefinition) -> Result<usize> {
        let (fields, number) = (
            definition.fields(self.file.fields()),
            self.file.add_index(definition.to_bytes_as(char::UNICODE_VERSION.0)?),
        );
        self.file.select(Some(number));
        fields.into_iter().for_each(|field| self.file.add_column(field));
        self.file.select(None);
        Ok(number)
    }

    /// Leaves the rows either all gathered or all written.
    pub async fn flush_if_started(&mut self) -> Result<()> {
        if self.has_started() { self.flush().await } else { Ok(()) }
    }

    /// The rows that have been gathered or written.
    pub fn new_row_count(&self) -> u64 {
        self.gathered_rows as u64 + self.file.new_chunks().iter().map(|chunk| chunk.zone.rows).sum::<u64>()
    }

    pub fn gathered(&self) -> &[Batch] {
        &self.gathered
    }

    pub fn add_column(&mut self, field: Field) -> Result<()> {
        if let Some(Field { name, .. }) = self.file.fields().iter().find(|other| same_name(&other.name, &field.name)) {
            bail!(Exists, "columns \"{name}\" and \"{}\" have the same name; letter case does not count", field.name);
        }
        for batch in &mut self.gathered {
            batch.columns.push(Value::Null.repeat(field.ty.physical(), batch.rows));
        }
        self.file.add_column(field);
        Ok(())
    }

    /// The table as written so far, not counting what [`ChunkWriter::flush`] has yet to write.
    pub fn draft(&self, name: &str) -> Rc<Table> {
        Table::unlisted(name, self.file.draft())
    }

    /// Whether any rows have left for the file.
    pub fn has_started(&self) -> bool {
        !self.encoding.is_empty() || !self.file.new_chunks().is_empty()
    }

    pub fn take_gathered(&mut self) -> Vec<Batch> {
        (self.gathered_rows, self.gathered_bytes) = (0, 0);
        std::mem::take(&mut self.gathered)
    }

    /// Gives a column another type, calling `convert` on its new rows in order.
    pub async fn retype(
        &mut self,
        column: usize,
        ty: Type,
        convert: &mut dyn FnMut(&ArrayRef) -> Result<ArrayRef>,
    ) -> Result<()> {
        if self.file.fields()[column].ty != Type::Null {
            self.write_encoded(true).await?;
            let call = self.call.clone();
            for (number, chunk) in self.file.new_chunks().to_vec().into_iter().enumerate() {
                // A draft's pages leave the cache with it.
                let draft = self.draft("being written");
                let stored = draft.columns(&chunk, &[column], &call).await?;
                draft.load_all_pages(&chunk, &stored, &call).await?;
                let mut pieces = Vec::new();
                for first in (0..chunk.rows()).step_by(STRIPE_ROWS) {
                    let all =
                        Selection::new(first / STRIPE_ROWS, Mask::of_range(0..STRIPE_ROWS.min(chunk.rows() - first)));
                    pieces.push(convert(&stored[0].read(&[all])?)?);
                    call.breathe().await?;
                }
                let part = match self.encode_column(column, pieces) {
                    Some(task) => Some(call.join(task).await?),
                    None => None,
                };
                self.file.rewrite(number, column, part).await?;
            }
        }
        for batch in &mut self.gathered {
            batch.columns[column] = convert(&batch.columns[column])?;
            self.call.breathe().await?;
        }
        self.gathered_bytes = self.gathered.iter().map(Batch::bytes).sum();
        self.file.set_type(column, ty);
        Ok(())
    }

    pub async fn push(&mut self, mut batch: Batch) -> Result<()> {
        debug_assert_eq!(batch.columns.len(), self.file.fields().len());
        while batch.rows > 0 {
            let room = self.chunk_bytes.saturating_sub(self.gathered_bytes) as u64;
            let fitting = (room * batch.rows as u64 / batch.bytes().max(1) as u64).min(CHUNK_ROWS as u64) as usize;
            // A full chunk is whole stripes, where it is that long.
            let full = match (self.gathered_rows + fitting.max(1)).min(CHUNK_ROWS) {
                full if full - full % STRIPE_ROWS > self.gathered_rows => full - full % STRIPE_ROWS,
                full => full,
            };
            let is_full = fitting <= batch.rows || self.gathered_rows + batch.rows >= CHUNK_ROWS;
            let rows = if is_full { batch.rows.min(full - self.gathered_rows) } else { batch.rows };
            let head = batch.slice(0, rows);
            batch = batch.slice(rows, batch.rows - rows);
            self.gathered_rows += rows;
            self.gathered_bytes += head.bytes();
            self.gathered.push(head);
            if is_full {
                self.end_chunk();
            }
            self.write_encoded(false).await?;
        }
        Ok(())
    }

    fn is_looked_up(&self, column: usize) -> bool {
        self.lookup_columns.iter().any(|name| same_name(name, &self.file.fields()[column].name))
    }

    fn encode_column(&self, column: usize, pieces: Vec<ArrayRef>) -> Option<Task<Part>> {
        let bytes = pieces.iter().map(|piece| array_bytes(piece)).sum();
        let mut encoder =
            ColumnEncoder::new(pieces, if self.is_looked_up(column) { Purpose::Lookups } else { Purpose::Scans })?;
        Some(self.encode(bytes, move || Ok(encoder.step()?.map(|encoded| Part::Column(column, encoded)))))
    }

    fn encode(&self, bytes: usize, step: impl FnMut() -> Result<Option<Part>> + Send + 'static) -> Task<Part> {
        if bytes < FEW_BYTES { self.call.defer_steps(step) } else { self.call.spawn_steps(step) }
    }

    /// Sends the gathered rows off to be encoded as a chunk.
    pub fn end_chunk(&mut self) {
        let (rows, bytes, batches) = (self.gathered_rows, self.gathered_bytes, self.take_gathered());
        if rows == 0 {
            return;
        }
        let is_small_append = rows < FEW_ROWS && !self.has_started() && !self.file.ids().is_empty();
        let is_apart =
            |&column: &usize| (self.file.layout() == Layout::Column && !is_small_append) || self.is_looked_up(column);
        let (mut apart, together): (Vec<usize>, Vec<usize>) = (0..self.file.fields().len()).partition(is_apart);
        let mut parts = Vec::new();
        if !together.is_empty() {
            let fields = |batch: &Batch| {
                Batch::new(together.iter().map(|&column| batch.columns[column].clone()).collect(), batch.rows)
            };
            let mut encoder = RecordEncoder::new(&batches.iter().map(fields).collect::<Vec<_>>());
            parts.push(
                self.encode(bytes, move || Ok(encoder.step()?.map(|encoded| Part::Records(together.clone(), encoded)))),
            );
        }
        let pieces = |column: usize| batches.iter().map(move |batch| batch.columns[column].clone());
        // The largest go first, so that the threads finish together.
        apart.sort_by_cached_key(|&column| usize::MAX - pieces(column).map(|piece| array_bytes(&piece)).sum::<usize>());
        parts.extend(apart.into_iter().filter_map(|column| self.encode_column(column, pieces(column).collect())));
        self.encoding.push_back(Encoding { rows, bytes, parts });
    }

    /// Writes the chunks that are ready. It waits for all of them, or else for enough to bound what is in flight.
    async fn write_encoded(&mut self, all: bool) -> Result<()> {
        loop {
            let in_flight: usize = self.encoding.iter().map(|chunk| chunk.bytes).sum();
            self.reservation.insist(self.gathered_bytes + ENCODING_FACTOR * in_flight);
            self.database.trim_cache();
            let count = self.encoding.len();
            let must_wait = all || count > MOST_IN_FLIGHT || (count > 1 && in_flight > self.chunk_bytes);
            let is_due = |chunk: &mut Encoding| must_wait || chunk.parts.iter().all(Task::is_done);
            let Some(chunk) = self.encoding.pop_front_if(is_due) else { return Ok(()) };
            let mut parts = Vec::new();
            for task in chunk.parts {
                parts.push(self.call.join(task).await?);
            }
            // In the table's order, columns that are read together are more often neighbours.
            parts.sort_by_key(|part| if let Part::Column(column, _) = part { *column } else { usize::MAX });
            self.file.add_chunk(chunk.rows, parts).await?;
        }
    }

    /// Writes every row pushed so far.
    pub async fn flush(&mut self) -> Result<()> {
        self.end_chunk();
        self.write_encoded(true).await
    }
}
