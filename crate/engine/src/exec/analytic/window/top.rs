//! Drops, before they are sorted, rows that cannot be among the first few of their partitions.

use std::sync::{Arc, Mutex};

use arrow_array::Array;
use arrow_buffer::BooleanBuffer;
use futures::stream::{StreamExt, TryStreamExt};
use quern_store::{Batch, Physical, Result};

use crate::exec::group::GroupTable;
use crate::exec::join::sort_keys;
use crate::exec::keys::Keys;
use crate::exec::pipeline::{Context, Stream, Work};
use crate::exec::{sort, work};
use crate::plan::{Plan, SortKey, Window};
use crate::runtime::{Reservation, lock};

const MOST_RANKS: u64 = 100;
/// With more partitions than this, or with more bytes, looking them up costs more than it saves.
const MOST_PARTITIONS: usize = 1 << 17;
const MOST_BYTES: usize = 16 << 20;

/// What one thread has seen. It may drop a row that so many others come strictly before.
struct Leaders {
    table: GroupTable,
    /// For each partition, the least words of the first key of its order, rising.
    best: Vec<i64>,
    reservation: Reservation,
}

struct Sieve {
    keys: Vec<SortKey>,
    ranks: usize,
    most_bytes: usize,
    idle: Mutex<Vec<Leaders>>,
}

impl Sieve {
    /// Gives each row's partition and word.
    fn note(&self, leaders: &mut Leaders, batch: &Batch) -> (Vec<u32>, Vec<i64>) {
        let (order, partition) = self.keys.split_last().expect("there is an order");
        let (values, mut groups) = (&batch.columns[order.column], Vec::new());
        let partition: Vec<_> = partition.iter().map(|key| batch.columns[key.column].clone()).collect();
        leaders.table.number(&Keys::of(&partition, batch.rows), 0..batch.rows, &mut groups);
        leaders.best.resize(leaders.table.groups() * self.ranks, i64::MAX);
        let mut words = sort_keys(values, -i64::from(order.descending));
        if let Some(nulls) = values.nulls().filter(|_| !order.nulls_first) {
            (!nulls.inner()).set_indices().for_each(|row| words[row] = i64::MAX);
        }
        for (&group, &word) in groups.iter().zip(&words) {
            let (best, mut at) = (&mut leaders.best[group as usize * self.ranks..][..self.ranks], self.ranks - 1);
            if word < best[at] {
                while at > 0 && word < best[at - 1] {
                    (best[at], at) = (best[at - 1], at - 1);
                }
                best[at] = word;
            }
        }
        leaders.reservation.insist(leaders.table.memory_bytes() + 8 * leaders.best.capacity());
        (groups, words)
    }

    /// All of a piece is seen before any of it is judged, since the best rows often come last.
    fn run(&self, leaders: &mut Leaders, work: Work, emit: &mut dyn FnMut(Batch) -> Result<()>) -> Result<()> {
        let mut held = Vec::new();
        work(&mut |batch| {
            let has_room = leaders.table.groups() < MOST_PARTITIONS && leaders.reservation.bytes() < self.most_bytes;
            held.push((has_room.then(|| self.note(leaders, &batch)), batch));
            Ok(())
        })?;
        for (noted, mut batch) in held {
            if let Some((groups, words)) = noted {
                let may_lead = |row: usize| words[row] <= leaders.best[(groups[row] as usize + 1) * self.ranks - 1];
                batch = batch.filter(&BooleanBuffer::collect_bool(batch.rows, may_lead).into())?;
            }
            if batch.rows > 0 {
                emit(batch)?;
            }
        }
        Ok(())
    }
}

/// The window's input in order, if rows can be left out of it.
pub fn sorted(window: &Window, context: &Context) -> Option<Stream<Work>> {
    let (Plan::Sort { input, keys, limit: None }, Some(ranks @ 1..=MOST_RANKS)) = (&window.input, window.most_rank)
    else {
        return None;
    };
    let (types, own) = (input.types(), keys.get(..=window.partitioning).filter(|own| own.len() > 1)?);
    matches!(types[own[window.partitioning].column].physical(), Physical::Int | Physical::Float).then_some(())?;
    let memory = context.database.memory().clone();
    let most_bytes = MOST_BYTES.min(memory.limit() / 64);
    let sieve = Arc::new(Sieve { keys: own.to_vec(), ranks: ranks as usize, most_bytes, idle: Mutex::default() });
    let sieved = move |work: Work| -> Work {
        let (sieve, reservation) = (sieve.clone(), memory.reservation("the window"));
        Box::new(move |emit| {
            let known = lock(&sieve.idle).pop();
            let mut leaders =
                known.unwrap_or_else(|| Leaders { table: GroupTable::with_capacity(0), best: Vec::new(), reservation });
            sieve.run(&mut leaders, work, emit).map(|()| lock(&sieve.idle).push(leaders))
        })
    };
    Some(sort(context.in_order(work(input, context).map_ok(sieved).boxed_local()), types, keys, context))
}
