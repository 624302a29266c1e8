//! Windows. The sorted rows are cut into pieces of whole partitions, and each piece is a job.

mod calls;
mod frames;
mod quantiles;
mod sliding;
mod stretches;
mod top;

use std::mem::take;
use std::sync::Arc;

use futures::stream::{self, StreamExt, TryStreamExt};
use quern_store::{Batch, Result, Value};

use self::frames::Rows;
use self::stretches::{Carried, can_stretch};
use crate::exec::pipeline::{Context, Stream, Work, ready};
use crate::exec::{adjacent, batches};
use crate::plan::{SortKey, Window, WindowCall, WindowFunction};
use crate::runtime::Reservation;

/// A piece ends at the first end of a partition after this many rows.
const PIECE_ROWS: usize = 1 << 13;
/// A partition of more rows than this is taken in stretches, if its calls allow.
const STRETCH_ROWS: usize = 1 << 16;
const OUTPUT_ROWS: usize = 1 << 14;
/// For each row, its frame and the state of the call at work.
const WORKING_BYTES: usize = 40;

struct Spec {
    keys: Vec<SortKey>,
    partitioning: usize,
    calls: Vec<WindowCall>,
}

impl Spec {
    fn keys(&self, batch: &Batch, keys: std::ops::Range<usize>) -> Batch {
        Batch::new(self.keys[keys].iter().map(|key| batch.columns[key.column].clone()).collect(), batch.rows)
    }

    /// Where the batch's last partition starts, unless it goes on from the batch before.
    fn last_start(&self, batch: &Batch, before: Option<&Batch>) -> Option<usize> {
        let keys = self.keys(batch, 0..self.partitioning);
        let last: Vec<Value> = keys.columns.iter().map(|key| Value::at(key, batch.rows - 1)).collect();
        let is_last = |keys: &Batch, row| {
            keys.columns.iter().zip(&last).all(|(key, last)| Value::at(key, row).compare(last).is_eq())
        };
        let (mut low, mut high) = (0, batch.rows - 1);
        while low < high {
            let middle = (low + high) / 2;
            (low, high) = if is_last(&keys, middle) { (low, middle) } else { (middle + 1, high) };
        }
        let goes_on = before.is_some_and(|before| is_last(&self.keys(before, 0..self.partitioning), before.rows - 1));
        (!goes_on).then_some(low)
    }

    /// The rows at which the keys change, after 0 and before the end.
    fn edges(&self, batch: &Batch, keys: usize) -> Vec<u32> {
        let steps = if keys == 0 { Vec::new() } else { adjacent::compare(&self.keys(batch, 0..keys)) };
        let changes = steps.iter().zip(1..).filter(|(step, _)| step.is_ne()).map(|(_, row)| row);
        [0].into_iter().chain(changes).chain([batch.rows as u32]).collect()
    }

    /// The finished rows. If the last partition `goes_on`, also the start of its next stretch.
    fn evaluate(
        &self,
        parts: Vec<Batch>,
        carried: Carried,
        goes_on: bool,
    ) -> Result<(Batch, Option<(Batch, Carried)>)> {
        let (batch, given) = (Batch::concat(&parts)?, carried.given);
        drop(parts);
        let peers = || self.edges(&batch, self.keys.len());
        let rows =
            Rows::new(&batch, self.edges(&batch, self.partitioning), &peers, self.keys.get(self.partitioning).copied());
        let first = rows.partitions().next().unwrap_or_default().end;
        let value = |(number, call)| carried.adjust(number, call, calls::evaluate(call, &rows)?, first);
        let values = self.calls.iter().enumerate().map(value).collect::<Result<Vec<_>>>()?;
        let (mut end, mut next) = (batch.rows, None);
        if goes_on {
            let (open, kept, carried) = carried.next(&self.calls, &rows, &values)?;
            (end, next) = (open, Some((batch.slice(kept, batch.rows - kept), carried)));
        }
        Ok((Batch::new([batch.columns.clone(), values].concat(), batch.rows).slice(given, end - given), next))
    }

    fn bytes(&self, batch: &Batch) -> usize {
        2 * batch.bytes() + (WORKING_BYTES + 8 * self.calls.len()) * batch.rows
    }
}

fn piece(reservation: Reservation, rows: impl FnOnce() -> Result<Batch> + Send + 'static) -> Work {
    Box::new(move |emit| {
        let (all, _reservation) = (rows()?, reservation);
        (0..all.rows)
            .step_by(OUTPUT_ROWS)
            .try_for_each(|start| emit(all.slice(start, OUTPUT_ROWS.min(all.rows - start))))
    })
}

struct Cutter {
    spec: Arc<Spec>,
    input: stream::Fuse<Stream<Batch>>,
    held: Vec<Batch>,
    carried: Carried,
    context: Context,
}

impl Cutter {
    async fn next(&mut self) -> Result<Option<Work>> {
        let (spec, mut held, carried) = (self.spec.clone(), take(&mut self.held), take(&mut self.carried));
        let mut reservation = self.context.database.memory().reservation("one partition of the window");
        let mut rows: usize = held.iter().map(|batch| batch.rows).sum();
        reservation.insist(held.iter().map(|batch| spec.bytes(batch)).sum());
        // The rows that a stretch has over again are never most of it.
        let most = if spec.calls.iter().all(can_stretch) { STRETCH_ROWS + 4 * rows } else { usize::MAX };
        while let Some(batch) = self.input.try_next().await? {
            if rows + batch.rows >= PIECE_ROWS
                && let Some(start) = spec.last_start(&batch, held.last()).filter(|start| rows + start > 0)
            {
                held.extend((start > 0).then(|| batch.slice(0, start)));
                self.held.push(batch.slice(start, batch.rows - start));
                break;
            }
            match rows < 2 * STRETCH_ROWS {
                true => reservation.insist(reservation.bytes() + spec.bytes(&batch)),
                false => reservation.grow(spec.bytes(&batch))?,
            }
            rows += batch.rows;
            held.push(batch);
            if rows > most {
                let call = &self.context.call;
                let (finished, next) = call.join(call.spawn(move || spec.evaluate(held, carried, true))).await?;
                (self.held, self.carried) = next.map(|(kept, carried)| (vec![kept], carried)).unwrap_or_default();
                return Ok(Some(piece(reservation, || Ok(finished))));
            }
        }
        Ok((!held.is_empty()).then(|| piece(reservation, move || Ok(spec.evaluate(held, carried, false)?.0))))
    }
}

/// `row_number() OVER ()` needs to hold nothing.
fn numbered(input: Stream<Batch>, calls: usize) -> Stream<Work> {
    let mut count = 0;
    let number = move |mut batch: Batch| {
        let numbers =
            Arc::new(arrow_array::Int64Array::from_iter_values((0..batch.rows).map(|row| count + 1 + row as i64)));
        count += batch.rows as i64;
        batch.columns.extend((0..calls).map(|_| numbers.clone() as _));
        ready(batch)
    };
    input.map_ok(number).boxed_local()
}

/// The input is in the order of the keys.
#[inline(never)]
pub fn window(window: &Window, context: &Context) -> Stream<Work> {
    let input =
        top::sorted(window, context).map_or_else(|| batches(&window.input, context), |rows| context.in_order(rows));
    if window.partitioning == 0 && window.calls.iter().all(|call| call.function == WindowFunction::RowNumber) {
        return numbered(input, window.calls.len());
    }
    let spec =
        Arc::new(Spec { keys: window.keys.clone(), partitioning: window.partitioning, calls: window.calls.clone() });
    let cutter =
        Cutter { spec, input: input.fuse(), held: Vec::new(), carried: Carried::default(), context: context.clone() };
    stream::try_unfold(cutter, async |mut cutter| Ok(cutter.next().await?.map(|work| (work, cutter)))).boxed_local()
}
