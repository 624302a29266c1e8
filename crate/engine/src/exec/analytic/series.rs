//! `range` and `generate_series`.

use std::rc::Rc;
use std::sync::Arc;

use arrow_array::Int64Array;
use futures::stream::{self, StreamExt};
use quern_store::{Batch, Result, Type, Value, bail};

use crate::exec::pipeline::{Work, ready};
use crate::expr::{Expr, Interval};
use crate::plan::Plan;

const BATCH_ROWS: usize = 1 << 13;
const WORK_ROWS: usize = 1 << 17;

fn batch(values: impl IntoIterator<Item = i64>) -> Batch {
    let values = Int64Array::from_iter_values(values);
    let rows = values.len();
    Batch::new(vec![Arc::new(values)], rows)
}

fn evenly(ty: Type, [start, stop, step]: [i128; 3], has_stop: bool) -> Plan {
    let span = (stop - start) * step.signum() + i128::from(has_stop);
    let count = (span.max(0) as u128).div_ceil(step.unsigned_abs()).min(u64::MAX.into()) as u64;
    let work = move |first: u64| -> Result<Work> {
        let (end, value) = (count.min(first.saturating_add(WORK_ROWS as u64)), move |at: u64| {
            (start as i64).wrapping_add((at as i64).wrapping_mul(step as i64))
        });
        let of_rows = move |first: u64| {
            batch((0..(end - first).min(BATCH_ROWS as u64) as usize).map(|at| value(first + at as u64)))
        };
        Ok(Box::new(move |emit| (first..end).step_by(BATCH_ROWS).try_for_each(|first| emit(of_rows(first)))))
    };
    let produce = move || stream::iter((0..count).step_by(WORK_ROWS).map(work)).boxed_local();
    Plan::Produced { types: vec![ty], rows: count as f64, produce: Rc::new(produce) }
}

/// Months differ in length, so each value follows from the one before.
fn by_months([start, stop]: [i64; 2], step: Interval, has_stop: bool) -> Plan {
    let produce = move || {
        let is_within =
            move |&value: &i64| (value == stop && has_stop) || (value != stop && (value < stop) == (step.months > 0));
        let mut values = std::iter::successors(Some(start), move |&value| step.shift(value)).take_while(is_within);
        let batches = std::iter::from_fn(move || {
            Some(batch(values.by_ref().take(BATCH_ROWS).collect::<Vec<_>>())).filter(|batch| batch.rows > 0)
        });
        stream::iter(batches.map(|batch| Ok(ready(batch)))).boxed_local()
    };
    Plan::Produced { types: vec![Type::Timestamp], rows: 100.0, produce: Rc::new(produce) }
}

/// The arguments are constants: a stop, perhaps after a start, and then perhaps a step.
#[inline(never)]
pub fn series(name: &str, mut arguments: Vec<Expr>) -> Result<Plan> {
    let has_stop = name == "generate_series";
    match arguments.len() {
        1 => arguments = vec![Expr::integer(0), arguments.remove(0), Expr::integer(1)],
        2 => arguments.push(Expr::integer(1)),
        _ => {}
    }
    let is_integer =
        |argument: &Expr| matches!(argument.ty, Type::Integer | Type::Null | Type::Decimal { scale: 0, .. });
    let types = match &arguments[..] {
        all @ [_, _, _] if all.iter().all(is_integer) => [Type::Integer; 3],
        [_, _, Expr { ty: Type::Interval | Type::Text, .. }] => [Type::Timestamp, Type::Timestamp, Type::Interval],
        _ => bail!(Type, "{name} takes (stop), (start, stop[, step]) in integers, or two timestamps and an interval"),
    };
    let values = arguments.into_iter().zip(types).map(|(argument, ty)| argument.cast(ty)?.value());
    let (bounds, step) = match values.collect::<Result<Vec<_>>>()?[..] {
        [Value::Int(start), Value::Int(stop), Value::Int(step)] => ([start, stop], step.into()),
        [Value::Int(start), Value::Int(stop), Value::Wide(step)] => {
            let step = Interval::unpack(step);
            let parts = [step.months.into(), step.days.into(), step.micros];
            if parts.iter().any(|&part| part > 0) && parts.iter().any(|&part| part < 0) {
                bail!(Argument, "the parts of the step of {name} must all have one sign");
            } else if step.months != 0 {
                return Ok(by_months([start, stop], step, has_stop));
            }
            ([start, stop], step.span())
        }
        _ => return Ok(Plan::of_batches(vec![types[0]], [])),
    };
    if step == 0 {
        bail!(Argument, "the step of {name} cannot be zero");
    }
    Ok(evenly(types[0], [bounds[0].into(), bounds[1].into(), step], has_stop))
}
