//! Takes the build's rows as many at a time as may be held.

use futures::stream::{self, Fuse, StreamExt, TryStreamExt};
use quern_store::{Batch, Result, Value};

use super::{Alone, Shape};
use crate::exec::pipeline::{Context, Stream};
use crate::expr::{Comparison, Expr};
use crate::runtime::Reservation;

/// A merge takes this many rows at a time, whose index then stays in the processor's cache.
const MERGED_ROWS: usize = 1 << 18;
/// What the index takes for each row, beside a copy of its keys.
const INDEX_BYTES: usize = 32;
/// More would not fit in one array.
const MOST_BYTES: usize = 1 << 30;

pub struct Block {
    pub batches: Vec<Batch>,
    pub reservation: Reservation,
    pub is_last: bool,
}

pub struct Blocks {
    rest: Fuse<Stream<Batch>>,
    held: Block,
    rows: usize,
    is_over: bool,
    most_rows: usize,
    most_bytes: usize,
    /// The column whose equal values must stay in one block.
    unbroken: Option<usize>,
    context: Context,
}

/// The batches, and either the copy that joins them or the index.
fn held_bytes(batch: &Batch) -> usize {
    2 * batch.bytes() + INDEX_BYTES * batch.rows
}

fn last_value(batch: &Batch, column: usize) -> Value {
    Value::at(&batch.columns[column], batch.rows - 1)
}

impl Block {
    fn empty(context: &Context) -> Block {
        Block { batches: Vec::new(), reservation: context.database.memory().reservation("the join"), is_last: false }
    }

    /// For a merge in which every probe row must meet exactly one block: the conditions that pick this one's, given the
    /// key at which the block before ended, and the key at which this one does.
    pub fn stretch(&self, shape: &Shape, after: Option<Value>) -> Result<(Vec<Expr>, Option<Value>)> {
        let Some(key) = shape.ordered_key.filter(|_| shape.probe_alone != Alone::None) else {
            return Ok((Vec::new(), None));
        };
        let column = Expr::column(key, shape.probe_types[key]);
        let compared = |comparison, value: &Value| {
            Expr::compare(comparison, column.clone(), Expr::literal(value.clone(), column.ty))
        };
        let end = self.batches.last().filter(|_| !self.is_last).map(|batch| last_value(batch, key));
        let mut conditions = Vec::from_iter(end.as_ref().map(|end| compared(Comparison::Le, end)).transpose()?);
        if let Some(after) = after {
            // Nulls come last.
            let nulls = self.is_last.then(|| column.clone().is_null());
            conditions.push(Expr::or(nulls.into_iter().chain([compared(Comparison::Gt, &after)?]).collect())?);
        }
        Ok((conditions, end))
    }
}

impl Blocks {
    pub fn new(rows: Stream<Batch>, shape: &Shape, context: &Context) -> Blocks {
        Blocks {
            rest: rows.fuse(),
            held: Block::empty(context),
            rows: 0,
            is_over: false,
            most_rows: if shape.ordered_key.is_some() { MERGED_ROWS } else { usize::MAX },
            // In a merge, the block before may still be in use.
            most_bytes: (context.database.memory().share() >> usize::from(shape.ordered_key.is_some())).min(MOST_BYTES),
            unbroken: shape.ordered_key.filter(|_| shape.probe_alone != Alone::None),
            context: context.clone(),
        }
    }

    fn hold(&mut self, batch: Batch) {
        self.held.reservation.insist(self.held.reservation.bytes() + held_bytes(&batch));
        self.rows += batch.rows;
        self.held.batches.push(batch);
    }

    /// Reads until a block is full, and says whether more may follow.
    pub async fn fill(&mut self) -> Result<bool> {
        while !self.held.is_last && self.rows <= self.most_rows && self.held.reservation.bytes() <= self.most_bytes {
            match self.rest.try_next().await? {
                Some(batch) => self.hold(batch),
                None => self.held.is_last = true,
            }
        }
        Ok(!self.held.is_last)
    }

    /// Holds one more batch than a block should, which fails if the memory limit is reached.
    async fn overfill(&mut self) -> Result<()> {
        let Some(batch) = self.rest.try_next().await? else {
            self.held.is_last = true;
            return Ok(());
        };
        self.held.reservation.grow(held_bytes(&batch))?;
        self.rows += batch.rows;
        self.held.batches.push(batch);
        Ok(())
    }

    pub async fn fill_whole(&mut self) -> Result<()> {
        while !self.held.is_last {
            self.overfill().await?;
        }
        Ok(())
    }

    /// All the rows that no block has taken.
    pub fn into_rows(self) -> Stream<Batch> {
        let Block { batches, mut reservation, .. } = self.held;
        let released = move |batch: Batch| {
            reservation.insist(reservation.bytes() - held_bytes(&batch));
            Ok(batch)
        };
        stream::iter(batches).map(released).chain(self.rest).boxed_local()
    }

    /// There is at least one, though it may have no rows.
    pub async fn next(&mut self) -> Result<Option<Block>> {
        if self.is_over {
            return Ok(None);
        }
        let mut carried = None;
        while self.fill().await?
            && let (Some(key), Some(batch)) = (self.unbroken, self.held.batches.last())
        {
            // A block ends where the key changes within its last batch, and never on a null.
            let (last, value) = (last_value(batch, key), |row| Value::at(&batch.columns[key], row));
            if let Some(end) = (1..batch.rows).rfind(|&row| value(row - 1).compare(&last).is_lt()) {
                let (head, tail) = (batch.slice(0, end), batch.slice(end, batch.rows - end));
                self.held.batches.pop();
                self.held.batches.push(head);
                carried = Some(tail);
                break;
            }
            if self
                .held
                .batches
                .iter()
                .rev()
                .nth(1)
                .is_some_and(|before| last_value(before, key).compare(&last).is_lt())
            {
                carried = self.held.batches.pop();
                break;
            }
            self.overfill().await?;
        }
        let block = std::mem::replace(&mut self.held, Block::empty(&self.context));
        (self.rows, self.is_over) = (0, block.is_last);
        carried.into_iter().for_each(|batch| self.hold(batch));
        Ok(Some(block))
    }
}
