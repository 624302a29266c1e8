//! Runs plans.
//!
//! Each node is a stream of [`Work`]: pieces whose bytes are already in memory and that any thread can turn into
//! batches. The coordinator pulls the stream, which is where I/O happens, and queues the pieces. Filters and
//! projections wrap a piece, so a whole pipeline runs on one thread while its rows are in the processor's cache.

mod access;
pub(crate) mod adjacent;
mod fetch;
mod group;
mod pipeline;
mod scan;
mod sort;

use std::rc::Rc;
use std::sync::Arc;

use futures::stream::{self, StreamExt, TryStreamExt};
use quern_store::{Batch, Result};

pub(crate) use self::pipeline::{Context, Job, Stream};
use self::pipeline::{Work, later, ready};
pub(crate) use self::sort::sort;
use crate::expr::Expr;
use crate::plan::{Plan, Shared};
use crate::{Call, Database};

/// A running query. Dropping it stops the work.
pub struct Cursor {
    batches: Stream<Batch>,
    database: Database,
}

impl Cursor {
    /// Optimises the plan. Work begins at the first [`Cursor::next`].
    pub fn open(database: &Database, plan: Plan, call: Rc<Call>) -> Result<Cursor> {
        let (mut plan, context) = (plan.optimize()?, Context::new(database, &call));
        let start = async move { access::choose(&mut plan, &context).await.map(|()| batches(&plan, &context)) };
        Ok(Cursor { batches: later(start), database: database.clone() })
    }

    /// The next rows, never an empty batch.
    pub async fn next(&mut self) -> Result<Option<Batch>> {
        let next = self.batches.try_next().await;
        if !matches!(next, Ok(Some(_))) {
            // Temporary files go as soon as the query ends.
            self.batches = stream::empty().boxed_local();
            self.database.sweep().await;
        }
        next
    }
}

/// The plan that would run, as indented lines. Indexes are searched to make it.
pub async fn explain(database: &Database, plan: Plan, call: &Rc<Call>) -> Result<String> {
    let mut plan = plan.optimize()?;
    access::choose(&mut plan, &Context::new(database, call)).await?;
    Ok(plan.describe())
}

fn evaluate(exprs: &[Expr], batch: &Batch) -> Result<Batch> {
    Ok(Batch::new(exprs.iter().map(|expr| expr.eval(batch)).collect::<Result<_>>()?, batch.rows))
}

/// The plan's rows in order.
fn batches(plan: &Plan, context: &Context) -> Stream<Batch> {
    match plan {
        Plan::Values { batch, .. } => stream::iter((batch.rows > 0).then(|| Ok(batch.clone()))).boxed_local(),
        Plan::Limit { input, offset, limit } => cut(batches(input, context), *offset, limit.unwrap_or(u64::MAX)),
        Plan::Sort { input, keys, limit: Some(limit) } => sort::top(input, keys, *limit as usize, context),
        Plan::Fetch { input, table, columns } => fetch::fetch(batches(input, context), table, columns, context),
        Plan::Shared(shared) => replay(shared.clone(), context.clone()),
        _ => context.in_order(work(plan, context)),
    }
}

/// The plan's rows as pieces of work, in order.
pub(crate) fn work(plan: &Plan, context: &Context) -> Stream<Work> {
    if let Some((scan, exprs)) = plan.as_projected_scan() {
        return scan::project(scan, &exprs, None, context);
    }
    match plan {
        Plan::Filter { input, condition } => {
            let condition = condition.clone();
            then(work(input, context), move |batch| batch.filter(&condition.select(&batch)?.into()))
        }
        Plan::Project { input, exprs } => {
            let exprs = exprs.clone();
            then(work(input, context), move |batch| evaluate(&exprs, &batch))
        }
        Plan::Aggregate { input, keys, aggregates } => group::group(input, keys, aggregates, context),
        Plan::Sort { input, keys, limit: None } => sort(batches(input, context), input.types(), keys, context),
        Plan::Merge { inputs, keys } => {
            sort::merge(inputs.iter().map(|input| batches(input, &context.one_of_many())).collect(), keys)
        }
        Plan::Union { inputs } => {
            stream::iter(inputs.iter().map(|input| work(input, context)).collect::<Vec<_>>()).flatten().boxed_local()
        }
        _ => batches(plan, context).map_ok(ready).boxed_local(),
    }
}

/// Adds a step to each piece of work.
pub(crate) fn then(input: Stream<Work>, step: impl Fn(Batch) -> Result<Batch> + Send + Sync + 'static) -> Stream<Work> {
    let step = Arc::new(step);
    let extend = move |work: Work| -> Work {
        let step = step.clone();
        Box::new(move |emit| {
            work(&mut |batch| step(batch).and_then(|batch| if batch.rows > 0 { emit(batch) } else { Ok(()) }))
        })
    };
    input.map_ok(extend).boxed_local()
}

fn cut(input: Stream<Batch>, offset: u64, limit: u64) -> Stream<Batch> {
    let step = |(mut input, mut skip, left): (Stream<Batch>, u64, u64)| async move {
        while left > 0
            && let Some(batch) = input.try_next().await?
        {
            let skipped = skip.min(batch.rows as u64);
            let rows = left.min(batch.rows as u64 - skipped);
            skip -= skipped;
            if rows > 0 {
                return Ok(Some((batch.slice(skipped as usize, rows as usize), (input, 0, left - rows))));
            }
        }
        Ok(None)
    };
    stream::try_unfold((input, offset, limit), step).boxed_local()
}

/// Readers of a shared plan start one after another, so the first runs it and the rest find its result.
fn replay(shared: Rc<Shared>, context: Context) -> Stream<Batch> {
    later(async move {
        if shared.result.get().is_none() {
            let result = context.collect(batches(&shared.plan, &context), "a subquery's result").await?;
            shared.result.get_or_init(|| result);
        }
        let rows = shared.result.get().map(|(batches, _)| batches.clone()).unwrap_or_default();
        Ok(stream::iter(rows).map(Ok).boxed_local())
    })
}
