//! Gathers batches into chunks, has their columns encoded on the pool, and writes them in order.

use std::collections::VecDeque;
use std::rc::Rc;

use arrow_array::ArrayRef;
use quern_store::column::{ColumnEncoder, EncodedColumn};
use quern_store::file::{CHUNK_BYTES, CHUNK_ROWS, FileWriter};
use quern_store::selection::STRIPE_ROWS;
use quern_store::{Batch, Field, Result, Type, Value, array_bytes, bail, same_name};

use super::database::Target;
use super::{Database, Table};
use crate::Call;
use crate::runtime::{Reservation, Task};

/// Chunks being encoded while the next is gathered.
const CHUNKS_IN_FLIGHT: usize = 1;
/// Encoding takes about this many times a chunk's own bytes.
const ENCODING_FACTOR: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteMode {
    /// Fails if the table exists.
    Create,
    /// Creates the table, or takes its place.
    Replace,
    Append,
}

/// Rows on their way into a table. Nothing shows until the commit.
pub struct TableWriter {
    database: Database,
    call: Rc<Call>,
    target: Target,
    file: FileWriter,
    rows: u64,
    gathered: Vec<Batch>,
    gathered_rows: usize,
    gathered_bytes: usize,
    encoding: VecDeque<Encoding>,
    reservation: Reservation,
}

struct Encoding {
    rows: usize,
    bytes: usize,
    columns: Vec<Option<Task<EncodedColumn>>>,
}

impl TableWriter {
    pub(super) fn new(database: Database, target: Target, file: FileWriter, call: Rc<Call>) -> TableWriter {
        let reservation = database.memory().reservation("the import");
        let (gathered, encoding) = Default::default();
        TableWriter {
            database,
            call,
            target,
            file,
            rows: 0,
            gathered,
            gathered_rows: 0,
            gathered_bytes: 0,
            encoding,
            reservation,
        }
    }

    /// The table's columns; none at first, unless appending.
    pub fn fields(&self) -> &[Field] {
        self.file.fields()
    }

    /// Rows pushed so far.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// Adds a column, which is null in all earlier rows.
    pub fn add_column(&mut self, field: Field) -> Result<()> {
        if let Some(other) = self.fields().iter().find(|other| same_name(&other.name, &field.name)) {
            bail!(
                Exists,
                "columns \"{}\" and \"{}\" have the same name; letter case does not count",
                other.name,
                field.name
            );
        }
        for batch in &mut self.gathered {
            batch.columns.push(Value::Null.repeat(field.ty.physical(), batch.rows));
        }
        self.file.add_column(field);
        Ok(())
    }

    /// Gives a column another type. `convert` is called on all its rows pushed so far, in order, a run at a time with
    /// the number of the run's first row, and returns them in the new type. From `Type::Null` it is not called.
    pub async fn retype(
        &mut self,
        column: usize,
        ty: Type,
        convert: &mut dyn FnMut(u64, &ArrayRef) -> Result<ArrayRef>,
    ) -> Result<()> {
        let old = self.fields()[column].ty;
        let committed = self.target.base.as_ref().and_then(|table| table.fields().get(column));
        assert!(committed.is_none_or(|field| field.ty == Type::Null), "committed values keep their type");
        let mut row = 0;
        let mut convert = |array: &ArrayRef| {
            row += array.len() as u64;
            match old {
                Type::Null => Ok(Value::Null.repeat(ty.physical(), array.len())),
                _ => convert(row - array.len() as u64, array),
            }
        };
        if old != Type::Null {
            self.write_encoded(0).await?;
            for chunk in 0..self.file.new_chunks() {
                let mut pieces = self.file.read_back(chunk, column, old).await?;
                for piece in &mut pieces {
                    *piece = convert(piece)?;
                    self.call.breathe().await?;
                }
                let encoded = self.join(self.encode(pieces)).await?;
                self.file.rewrite(chunk, column, encoded).await?;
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

    /// Takes rows in the types of [`TableWriter::fields`]. They are encoded on the pool and written as chunks fill.
    pub async fn push(&mut self, mut batch: Batch) -> Result<()> {
        debug_assert_eq!(batch.columns.len(), self.fields().len());
        let chunk_bytes = CHUNK_BYTES.min(self.database.memory().limit() / 12);
        self.rows += batch.rows as u64;
        while batch.rows > 0 {
            let room = chunk_bytes.saturating_sub(self.gathered_bytes) as u64;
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
                self.start_chunk();
            }
            self.write_encoded(CHUNKS_IN_FLIGHT).await?;
        }
        Ok(())
    }

    fn encode(&self, pieces: Vec<ArrayRef>) -> Option<Task<EncodedColumn>> {
        ColumnEncoder::new(pieces).map(|mut encoder| self.call.spawn_steps(move || encoder.step()))
    }

    async fn join(&self, task: Option<Task<EncodedColumn>>) -> Result<Option<EncodedColumn>> {
        match task {
            Some(task) => self.call.join(task).await.map(Some),
            None => Ok(None),
        }
    }

    fn start_chunk(&mut self) {
        let mut pieces: Vec<(usize, Vec<ArrayRef>)> =
            (0..self.fields().len()).map(|column| (column, Vec::new())).collect();
        for batch in self.gathered.drain(..) {
            pieces.iter_mut().zip(batch.columns).for_each(|((_, pieces), array)| pieces.push(array));
        }
        // The largest go first, so that the threads finish together.
        pieces.sort_by_cached_key(|(_, pieces)| {
            usize::MAX - pieces.iter().map(|piece| array_bytes(piece)).sum::<usize>()
        });
        let mut columns: Vec<_> = pieces.iter().map(|_| None).collect();
        pieces.into_iter().for_each(|(column, pieces)| columns[column] = self.encode(pieces));
        let (rows, bytes) = (std::mem::take(&mut self.gathered_rows), std::mem::take(&mut self.gathered_bytes));
        self.encoding.push_back(Encoding { rows, bytes, columns });
    }

    /// Writes the chunks that are ready, and waits until at most `left` are not.
    async fn write_encoded(&mut self, left: usize) -> Result<()> {
        let in_flight: usize = self.encoding.iter().map(|chunk| chunk.bytes).sum();
        self.reservation.resize(self.gathered_bytes + ENCODING_FACTOR * in_flight)?;
        self.database.trim_cache();
        loop {
            let must_wait = self.encoding.len() > left;
            let is_due = |chunk: &mut Encoding| must_wait || chunk.columns.iter().flatten().all(Task::is_done);
            let Some(chunk) = self.encoding.pop_front_if(is_due) else { return Ok(()) };
            let mut columns = Vec::new();
            for task in chunk.columns {
                columns.push(self.join(task).await?);
            }
            self.file.add_chunk(chunk.rows, columns).await?;
        }
    }

    async fn write_rest(&mut self) -> Result<()> {
        if self.fields().is_empty() {
            bail!(Argument, "table \"{}\" would have no columns; give it a header, a row or `types`", self.target.name);
        }
        if self.gathered_rows > 0 {
            self.start_chunk();
        }
        self.write_encoded(0).await?;
        self.call.check_abort()
    }

    /// Commits if `outcome` is good. Otherwise, or if the commit fails, takes back all that was written.
    pub async fn finish(mut self, outcome: Result<()>) -> Result<Rc<Table>> {
        let outcome = if outcome.is_ok() { self.write_rest().await } else { outcome };
        let TableWriter { database, target, file, rows, .. } = self;
        let finished = async {
            let (target, file) = (target, file);
            match (outcome, &target.base) {
                (Err(error), _) => {
                    file.abandon().await;
                    Err(error)
                }
                (Ok(()), Some(base)) if rows == 0 && base.fields() == file.fields() => Ok(base.clone()),
                (Ok(()), _) => database.publish(target, file.commit().await?).await,
            }
        };
        let table = finished.await;
        database.sweep().await;
        table
    }
}
