//! The general case, in which a probe row may match many build rows: makes the pairs a bounded number at a time, tests
//! them, and keeps track of which rows have matched.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int64Array};
use futures::stream::{self, StreamExt, TryStreamExt};
use quern_store::{Batch, Result, Type, Value};

use super::band::{self, span};
use super::{Alone, Shape};
use crate::exec::pipeline::{Context, Stream, Work, later, ready};
use crate::exec::work;
use crate::expr::{Expr, Kind};
use crate::plan::Plan;
use crate::plan::rewrite::{columns_of, position, renumber, sorted_set};
use crate::runtime::Reservation;

/// Pairs are tested this many at a time, and a piece of work has up to this many batches of them.
const BATCH_PAIRS: u64 = 1 << 13;
const WORK_BATCHES: u64 = 4;

pub struct Pairing {
    /// For a probe row, the places in `order` of the rows that it may match, as [`span`] packs them.
    candidates: Expr,
    shared: Arc<Matcher>,
}

struct Matcher {
    /// The build's rows, with those that one probe row may match together.
    order: Vec<u32>,
    /// It names the probe's `tested` columns, and then the build row.
    condition: Option<Expr>,
    tested: Vec<usize>,
    gives_pairs: bool,
    probe_alone: Alone,
    /// Whether each build row has matched, if that matters.
    matched: Vec<AtomicBool>,
    /// Set if one pair tells all there is to know of a key: the first row that has each row's.
    firsts: Option<Vec<u32>>,
    _reservation: Arc<Reservation>,
}

/// A batch of the probe, whose pairs several pieces of work may share.
struct Probed {
    rows: Batch,
    spans: Int64Array,
    /// The pairs of all rows up to and including each.
    ends: Vec<u64>,
    matched: Vec<AtomicBool>,
    unfinished: AtomicUsize,
}

fn flags(count: usize) -> Vec<AtomicBool> {
    (0..count).map(|_| AtomicBool::new(false)).collect()
}

fn positions(rows: impl IntoIterator<Item = u32>) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(rows.into_iter().map(i64::from)))
}

/// The rows in order of their `firsts`, and for each first row the span of those that have it.
async fn grouped(firsts: &[u32], context: &Context) -> Result<(Vec<u32>, ArrayRef)> {
    let (mut ends, mut order, mut total) = (vec![0u32; firsts.len()], vec![0; firsts.len()], 0);
    firsts.iter().for_each(|&first| ends[first as usize] += 1);
    let spans = Int64Array::from_iter_values(ends.iter_mut().map(|count| {
        let (start, count) = (total, std::mem::replace(count, total));
        total += count;
        span(start, count)
    }));
    for (firsts, start) in firsts.chunks(1 << 18).zip((0u32..).step_by(1 << 18)) {
        for (&first, row) in firsts.iter().zip(start..) {
            order[ends[first as usize] as usize] = row;
            ends[first as usize] += 1;
        }
        context.call.breathe().await?;
    }
    Ok((order, Arc::new(spans)))
}

impl Pairing {
    /// `conditions` name the probe's columns and then the build row.
    pub async fn new(
        shape: &Shape,
        rows: usize,
        first_match: Option<Expr>,
        firsts: Option<Vec<u32>>,
        conditions: Vec<Expr>,
        reservation: Arc<Reservation>,
        context: &Context,
    ) -> Result<Pairing> {
        let probe_width = shape.probe_types.len();
        let firsts =
            firsts.unwrap_or_else(|| (0..rows as u32).map(|row| if first_match.is_some() { row } else { 0 }).collect());
        let (order, candidates) = match first_match {
            Some(row) => {
                let (order, spans) = grouped(&firsts, context).await?;
                (order, Expr::pick(spans, row, Type::Integer))
            }
            None => band::candidates(&conditions, probe_width, rows)?,
        };
        let tested = sorted_set([columns_of(&conditions), vec![probe_width]].concat());
        let mut condition = (!conditions.is_empty()).then_some(Expr { kind: Kind::And(conditions), ty: Type::Boolean });
        condition.iter_mut().for_each(|condition| renumber(condition, &|column| position(&tested, column)));
        let matcher = Matcher {
            order,
            firsts: (!shape.gives_pairs && condition.is_none()).then_some(firsts),
            condition,
            tested: tested[..tested.len() - 1].to_vec(),
            gives_pairs: shape.gives_pairs,
            probe_alone: shape.probe_alone,
            matched: flags(if shape.build_alone == Alone::None { 0 } else { rows }),
            _reservation: reservation,
        };
        Ok(Pairing { candidates, shared: Arc::new(matcher) })
    }

    /// Gives the probe's columns and then the build row; either is null in a row of the other that is given alone.
    pub fn plan(self, shape: &Shape, probe: Stream<Plan>, context: &Context) -> Plan {
        let (Pairing { candidates, shared }, reading) = (self, context.clone());
        let with_candidates = move |piece: Plan| {
            let columns = [piece.columns(), vec![candidates.clone()]].concat();
            std::future::ready(piece.project(columns).simplify().map(|piece| work(&piece, &reading)))
        };
        let probed = context.in_order(probe.and_then(with_candidates).try_flatten().boxed_local());
        let matcher = shared.clone();
        let mut all =
            probed.map_ok(move |batch| stream::iter(cut(batch, matcher.clone())).map(Ok)).try_flatten().boxed_local();
        if shape.build_alone != Alone::None {
            // Which build rows matched is known only when all that work is done, and not just handed out.
            let (wanted, types) = (shape.build_alone == Alone::Matched, shape.probe_types.clone());
            let alone = later(async move { Ok(stream::iter(shared.build_rows(wanted, types)).map(Ok).boxed_local()) });
            all = context.in_order(all).chain(alone).map_ok(ready).boxed_local();
        }
        let (all, types) = (RefCell::new(Some(all)), [&shape.probe_types[..], &[Type::Integer]].concat());
        Plan::Produced { types, rows: 1e6, produce: Rc::new(move || all.take().expect("a piece is read once")) }
    }
}

/// The work for a batch whose last column holds its candidates.
fn cut(mut rows: Batch, matcher: Arc<Matcher>) -> impl Iterator<Item = Work> {
    let spans = rows.columns.pop().expect("the candidates were added").as_primitive::<Int64Type>().clone();
    let (most, mut total) = (if matcher.firsts.is_some() { 1 } else { u64::MAX }, 0);
    let ends = spans.iter().map(|span| {
        total += span.map_or(0, |span| u64::from(span as u32).min(most));
        total
    });
    let (ends, each) = (ends.collect(), BATCH_PAIRS * WORK_BATCHES);
    let (count, matched) =
        (total.div_ceil(each).max(1), flags(if matcher.probe_alone == Alone::None { 0 } else { rows.rows }));
    let probed = Arc::new(Probed { rows, spans, ends, matched, unfinished: AtomicUsize::new(count as usize) });
    (0..count).map(move |number| -> Work {
        let (probed, matcher, end) = (probed.clone(), matcher.clone(), total.min((number + 1) * each));
        Box::new(move |emit| {
            let mut emit = |batch: Batch| if batch.rows > 0 { emit(batch) } else { Ok(()) };
            for start in (number * each..end).step_by(BATCH_PAIRS as usize) {
                emit(matcher.test(&probed, start..end.min(start + BATCH_PAIRS))?)?;
            }
            if probed.unfinished.fetch_sub(1, AcqRel) == 1 { emit(matcher.probe_rows(&probed)?) } else { Ok(()) }
        })
    })
}

impl Matcher {
    /// Tests some of a batch's pairs, and gives those that are to be given.
    fn test(&self, probed: &Probed, pairs: Range<u64>) -> Result<Batch> {
        let (mut own, mut other) = (Vec::with_capacity(BATCH_PAIRS as usize), Vec::with_capacity(BATCH_PAIRS as usize));
        let first = probed.ends.partition_point(|&end| end <= pairs.start);
        let mut start = first.checked_sub(1).map_or(0, |before| probed.ends[before]);
        let stops_at_one = !self.gives_pairs && self.matched.is_empty();
        for (row, &end) in probed.ends.iter().enumerate().skip(first) {
            if !(stops_at_one && probed.matched[row].load(Relaxed)) {
                let place = (probed.spans.values()[row] >> 32) as u64;
                for pair in start.max(pairs.start)..end.min(pairs.end) {
                    own.push(row as u32);
                    other.push(self.order[(place + pair - start) as usize]);
                }
            }
            start = end;
            if end >= pairs.end {
                break;
            }
        }
        if let Some(condition) = self.condition.as_ref().filter(|_| !own.is_empty()) {
            let columns = self.tested.iter().map(|&column| probed.rows.columns[column].clone());
            let mut candidates = Batch::new(columns.collect(), probed.rows.rows).pick(&own)?;
            candidates.columns.push(positions(other.iter().copied()));
            (own, other) = condition.select(&candidates)?.set_indices().map(|pair| (own[pair], other[pair])).unzip();
        }
        for (flags, rows) in
            [(&probed.matched, &own), (&self.matched, &other)].into_iter().filter(|(flags, _)| !flags.is_empty())
        {
            // A store to a flag that is set would still take its cache line from the other threads.
            rows.iter()
                .map(|&row| &flags[row as usize])
                .filter(|flag| !flag.load(Relaxed))
                .for_each(|flag| flag.store(true, Relaxed));
        }
        if !self.gives_pairs {
            return Ok(Batch::default());
        }
        let mut found = probed.rows.pick(&own)?;
        found.columns.push(positions(other));
        Ok(found)
    }

    fn probe_rows(&self, probed: &Probed) -> Result<Batch> {
        let is_wanted = |&row: &u32| probed.matched[row as usize].load(Relaxed) == (self.probe_alone == Alone::Matched);
        let mut alone = probed.rows.pick(&(0..probed.matched.len() as u32).filter(is_wanted).collect::<Vec<_>>())?;
        alone.columns.push(Arc::new(Int64Array::new_null(alone.rows)));
        Ok(alone)
    }

    fn build_rows(self: Arc<Matcher>, matched: bool, probe_types: Vec<Type>) -> impl Iterator<Item = Batch> {
        let count = self.matched.len();
        (0..count).step_by(BATCH_PAIRS as usize).map(move |start| {
            let telling = |row: usize| self.firsts.as_ref().map_or(row, |firsts| firsts[row] as usize);
            let wanted = (start..count.min(start + BATCH_PAIRS as usize))
                .filter(|&row| self.matched[telling(row)].load(Relaxed) == matched);
            let rows = positions(wanted.map(|row| row as u32));
            let nulls = probe_types.iter().map(|ty| Value::Null.repeat(ty.physical(), rows.len()));
            Batch::new(nulls.chain([rows.clone()]).collect(), rows.len())
        })
    }
}
