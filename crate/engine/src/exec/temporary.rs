//! Rows that do not fit in memory, in a file that goes when nothing reads it any more.

use std::ops::Range;
use std::rc::Rc;

use futures::stream::{self, StreamExt, TryStreamExt};
use quern_store::{Batch, Field, Result, Type};

use super::keys::PARTITIONS;
use super::pipeline::{Context, Stream, ready};
use crate::Table;
use crate::catalog::ChunkWriter;
use crate::plan::{Plan, Scan};

pub struct Temporary {
    chunks: ChunkWriter,
    rows: u64,
    _narrow_cache: Rc<()>,
}

impl Temporary {
    pub fn new(types: &[Type], context: &Context) -> Temporary {
        let mut chunks = ChunkWriter::create(&context.database, &context.call, 0);
        // Its readers hold a chunk of each of many such files.
        chunks.chunk_bytes = context.database.memory().limit() / 256;
        types.iter().enumerate().for_each(|(column, ty)| chunks.file.add_column(Field::new(column.to_string(), *ty)));
        Temporary { chunks, rows: 0, _narrow_cache: context.database.narrow_cache() }
    }

    /// All of `rows`, as a table.
    pub async fn of(mut rows: Stream<Batch>, types: &[Type], context: &Context) -> Result<Rc<Table>> {
        let mut file = Temporary::new(types, context);
        while let Some(batch) = rows.try_next().await? {
            file.push(batch).await?;
        }
        file.finish().await
    }

    pub async fn push(&mut self, batch: Batch) -> Result<()> {
        self.rows += batch.rows as u64;
        self.chunks.push(batch).await
    }

    pub async fn finish(self) -> Result<Rc<Table>> {
        let call = self.chunks.call.clone();
        let (table, spilled) = (self.chunks.finish_temporary("in a temporary file").await?, &call.bytes_spilled);
        spilled.set(spilled.get() + table.bytes());
        Ok(table)
    }
}

/// Rows that are written in rounds, each of which gives the rows of one partition after another.
pub struct Partitioner {
    file: Temporary,
    /// For each round, the first row of each partition and then its end.
    rounds: Vec<Vec<u64>>,
    bytes: Vec<u64>,
}

pub struct Partitioned {
    table: Rc<Table>,
    rounds: Vec<Vec<u64>>,
    /// What each partition takes in memory.
    pub bytes: Vec<u64>,
}

impl Partitioner {
    pub fn new(types: &[Type], context: &Context) -> Partitioner {
        Partitioner { file: Temporary::new(types, context), rounds: Vec::new(), bytes: vec![0; PARTITIONS] }
    }

    /// `partitions` has one batch for each, in order.
    pub async fn add_round(&mut self, mut partitions: Stream<Batch>) -> Result<()> {
        let mut starts = vec![self.file.rows];
        while let Some(batch) = partitions.try_next().await? {
            self.bytes[starts.len() - 1] += batch.bytes() as u64;
            self.file.push(batch).await?;
            starts.push(self.file.rows);
        }
        self.rounds.push(starts);
        self.file.chunks.flush().await
    }

    pub async fn finish(self) -> Result<Partitioned> {
        Ok(Partitioned { table: self.file.finish().await?, rounds: self.rounds, bytes: self.bytes })
    }
}

impl Partitioned {
    /// The rows of some neighbouring partitions.
    pub fn read(&self, partitions: Range<usize>) -> Plan {
        let scan = |rows| Plan::Scan(Scan { rows, ..Scan::all(self.table.clone()) });
        let stretches = self.rounds.iter().map(|starts| starts[partitions.start]..starts[partitions.end]);
        Plan::Union {
            inputs: stretches.filter(|rows| !rows.is_empty()).chain(std::iter::once(0..0)).map(scan).collect(),
        }
    }

    /// All the partitions, with neighbours together for as long as they come to no more than `bytes`.
    pub fn bundles(&self, bytes: usize) -> Vec<Range<usize>> {
        let (mut bundles, mut held): (Vec<Range<usize>>, u64) = (Vec::new(), 0);
        for (partition, &own) in self.bytes.iter().enumerate() {
            match bundles.last_mut() {
                Some(last) if held + own <= bytes as u64 => (last.end, held) = (partition + 1, held + own),
                _ => {
                    bundles.push(partition..partition + 1);
                    held = own;
                }
            }
        }
        bundles
    }
}

/// Reads all of `rows` now, and gives a plan that can read them any number of times.
pub async fn keep(mut rows: Stream<Batch>, types: Vec<Type>, context: &Context) -> Result<Plan> {
    let memory = context.database.memory();
    let (mut batches, mut reservation, share) = (Vec::new(), memory.reservation("a subquery"), memory.share() / 2);
    while let Some(batch) = rows.try_next().await? {
        reservation.insist(reservation.bytes() + batch.bytes());
        batches.push(batch);
        if reservation.bytes() > share {
            let all = stream::iter(batches).map(Ok).chain(rows).boxed_local();
            drop(reservation);
            return Ok(Plan::scan(Temporary::of(all, &types, context).await?));
        }
    }
    let rows = batches.iter().map(|batch| batch.rows as f64).sum();
    let produce = move || {
        let _ = &reservation;
        stream::iter(batches.clone()).map(|batch| Ok(ready(batch))).boxed_local()
    };
    Ok(Plan::Produced { types, rows, produce: Rc::new(produce) })
}
