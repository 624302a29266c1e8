//! A hash table with its accumulators, and the one that all threads of a grouping feed.

use std::sync::{Arc, Mutex, OnceLock, TryLockError};

use arrow_array::ArrayRef;
use quern_store::{Batch, Physical, Result};

use super::accumulator::{Accumulator, Groups, Input};
use super::keys::Keys;
use super::table::GroupTable;
use crate::plan::Aggregate;
use crate::runtime::{Memory, Reservation, lock};

const PARTITIONS: usize = 64;
/// The shared table is split into partitions once it would pass this many groups.
const UNSPLIT_GROUPS: usize = 1 << 15;
/// Rows sent to the partitions at once. More would push their keys out of cache.
const SCATTER_ROWS: usize = 1 << 14;

/// What a grouping computes.
pub struct Spec {
    pub kinds: Vec<Physical>,
    pub aggregates: Vec<Aggregate>,
    pub memory: Arc<Memory>,
}

/// Rows, or partial results, on their way to their groups.
pub struct Rows {
    pub keys: Vec<ArrayRef>,
    pub inputs: Vec<Input>,
    pub count: usize,
}

/// Buffers that a thread reuses.
#[derive(Default)]
pub struct Scratch {
    keys: Keys,
    groups: Vec<u32>,
}

pub struct Grouper {
    table: GroupTable,
    accumulators: Vec<Accumulator>,
    reservation: Reservation,
}

impl Spec {
    pub fn accumulators(&self, groups: usize) -> Vec<Accumulator> {
        let mut accumulators: Vec<_> = self.aggregates.iter().map(Accumulator::new).collect();
        accumulators.iter_mut().for_each(|accumulator| accumulator.resize(groups));
        accumulators
    }

    /// Some groups' keys, followed by their results.
    pub fn finished(&self, mut keys: Vec<ArrayRef>, accumulators: &[Accumulator], groups: &[u32]) -> Result<Batch> {
        for (accumulator, aggregate) in accumulators.iter().zip(&self.aggregates) {
            keys.push(accumulator.finish(groups, aggregate.ty)?);
        }
        Ok(Batch::new(keys, groups.len()))
    }

    /// Some groups' partial results, to be merged elsewhere.
    pub fn partials(&self, accumulators: &[Accumulator], groups: &[u32]) -> Result<Vec<Input>> {
        let partial = |(accumulator, aggregate): (&Accumulator, &Aggregate)| {
            accumulator.finish(groups, aggregate.partial_type()).map(Input::of)
        };
        accumulators.iter().zip(&self.aggregates).map(partial).collect()
    }
}

impl Grouper {
    pub fn new(spec: &Spec) -> Grouper {
        let reservation = spec.memory.reservation("the grouping");
        Grouper { table: GroupTable::default(), accumulators: spec.accumulators(0), reservation }
    }

    pub fn groups(&self) -> usize {
        self.table.groups()
    }

    pub fn memory_bytes(&self) -> usize {
        self.table.memory_bytes() + self.accumulators.iter().map(Accumulator::memory_bytes).sum::<usize>()
    }

    pub fn add(&mut self, rows: &Rows, scratch: &mut Scratch) -> Result<()> {
        scratch.keys.fill(&rows.keys, rows.count);
        self.table.number_all(&scratch.keys, &mut scratch.groups);
        self.accumulate(Groups::Listed { groups: &scratch.groups, offset: 0 }, &rows.inputs)
    }

    fn accumulate(&mut self, groups: Groups, inputs: &[Input]) -> Result<()> {
        for (accumulator, input) in self.accumulators.iter_mut().zip(inputs) {
            accumulator.resize(self.table.groups());
            accumulator.update(groups, input)?;
        }
        self.reservation.resize(self.memory_bytes())
    }

    /// The groups as partial results. `kinds` are those of the keys that were added.
    pub fn into_partials(self, spec: &Spec, kinds: &[Physical]) -> Result<Rows> {
        let count = self.groups();
        let inputs = spec.partials(&self.accumulators, &(0..count as u32).collect::<Vec<_>>())?;
        Ok(Rows { keys: self.table.into_keys(kinds)?, inputs, count })
    }

    pub fn finish(mut self, spec: &Spec) -> Result<Batch> {
        // Without keys there is one group, even of no rows.
        let rows = if spec.kinds.is_empty() { 1 } else { self.groups() };
        self.accumulators.iter_mut().for_each(|accumulator| accumulator.resize(rows));
        spec.finished(self.table.into_keys(&spec.kinds)?, &self.accumulators, &(0..rows as u32).collect::<Vec<_>>())
    }
}

/// Where every thread's groups end up. While they are few they share one table. Then they are split by hash among
/// partitions that lock apart, so threads add to them side by side, each group is held once, and nothing is left to
/// merge at the end.
pub struct SharedGrouper {
    pub spec: Spec,
    /// Taken when the partitions are made.
    whole: Mutex<Option<Grouper>>,
    partitions: OnceLock<Vec<Mutex<Grouper>>>,
}

impl SharedGrouper {
    pub fn new(spec: Spec) -> SharedGrouper {
        SharedGrouper { whole: Mutex::new(Some(Grouper::new(&spec))), partitions: OnceLock::new(), spec }
    }

    pub fn add(&self, rows: &Rows, scratch: &mut Scratch) -> Result<()> {
        if self.partitions.get().is_none() {
            let mut whole = lock(&self.whole);
            match &mut *whole {
                Some(grouper) if grouper.groups().max(rows.count) <= UNSPLIT_GROUPS => {
                    return grouper.add(rows, scratch);
                }
                _ => {
                    if let Some(grouper) = whole.take() {
                        self.scatter(&grouper.into_partials(&self.spec, &self.spec.kinds)?, scratch)?;
                    }
                }
            }
        }
        self.scatter(rows, scratch)
    }

    fn scatter(&self, rows: &Rows, Scratch { keys, groups }: &mut Scratch) -> Result<()> {
        let partitions =
            self.partitions.get_or_init(|| (0..PARTITIONS).map(|_| Mutex::new(Grouper::new(&self.spec))).collect());
        for first in (0..rows.count).step_by(SCATTER_ROWS) {
            let count = SCATTER_ROWS.min(rows.count - first);
            keys.fill(&rows.keys.iter().map(|column| column.slice(first, count)).collect::<Vec<_>>(), count);
            let (order, ends) = by_partition(&keys.hashes);
            let places: Vec<u32> = order.iter().map(|row| row + first as u32).collect();
            let inputs = rows.inputs.iter().map(|input| input.pick(&places)).collect::<Result<Vec<_>>>()?;
            let mut add = |grouper: &mut Grouper, partition: usize| {
                let offset = ends[partition] as usize;
                grouper.table.number_some(keys, &order[offset..ends[partition + 1] as usize], groups);
                grouper.accumulate(Groups::Listed { groups, offset }, &inputs)
            };
            // Partitions in use are left for last.
            let mut busy = Vec::new();
            for partition in (0..PARTITIONS).filter(|&partition| ends[partition] < ends[partition + 1]) {
                match partitions[partition].try_lock() {
                    Ok(mut grouper) => add(&mut grouper, partition)?,
                    Err(TryLockError::WouldBlock | TryLockError::Poisoned(_)) => busy.push(partition),
                }
            }
            busy.into_iter().try_for_each(|partition| add(&mut lock(&partitions[partition]), partition))?;
        }
        Ok(())
    }

    /// Takes the tables, once every thread has added its last rows.
    pub fn take_groupers(&self) -> Vec<Grouper> {
        let partitions = self.partitions.get().into_iter().flatten();
        let taken = partitions.map(|partition| std::mem::replace(&mut *lock(partition), Grouper::new(&self.spec)));
        lock(&self.whole).take().into_iter().chain(taken).collect()
    }
}

/// The rows ordered by partition, and where each partition starts among them.
fn by_partition(hashes: &[u64]) -> (Vec<u32>, [u32; PARTITIONS + 1]) {
    // The high half of a hash places a key within its table.
    let partition = |hash: &u64| (*hash as u32 >> (32 - PARTITIONS.ilog2())) as usize;
    let mut starts = [0u32; PARTITIONS + 1];
    hashes.iter().for_each(|hash| starts[partition(hash) + 1] += 1);
    (1..=PARTITIONS).for_each(|index| starts[index] += starts[index - 1]);
    let (mut order, mut next) = (vec![0; hashes.len()], starts);
    for (row, hash) in hashes.iter().enumerate() {
        order[next[partition(hash)] as usize] = row as u32;
        next[partition(hash)] += 1;
    }
    (order, starts)
}
