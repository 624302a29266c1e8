//! Joins the probe with one block of the build: narrows it by the block's keys, and adds the block's columns.

use std::rc::Rc;
use std::sync::Arc;

use arrow_array::ArrayRef;
use futures::future::ready;
use futures::stream::{self, StreamExt, TryStreamExt};
use quern_store::{Batch, Result, Type, Value};

use super::block::Block;
use super::index::{self, Index, Indexed};
use super::pairs::Pairing;
use super::{Alone, Shape};
use crate::exec::pieces::pieces;
use crate::exec::pipeline::{Context, Stream};
use crate::exec::{access, sort};
use crate::expr::{Comparison, Expr, Mapping};
use crate::plan::rewrite::inline;
use crate::plan::{Plan, SortKey};
use crate::runtime::Reservation;

/// So few keys are always listed for the probe's scan, which can then use its order and indexes to find them.
const FEW_KEYS: usize = 256;
/// More are listed up to this many, if the probe has that many times more rows.
const MOST_KEYS: usize = 1 << 16;
const ROWS_PER_KEY: f64 = 256.0;

/// Keeps a block counted against the memory limit for as long as an expression can look rows up in it.
struct Held(Arc<Index>, #[expect(dead_code)] Arc<Reservation>);

impl Mapping for Held {
    fn name(&self) -> &'static str {
        self.0.name()
    }

    fn apply(&self, keys: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
        self.0.apply(keys, rows)
    }
}

pub async fn join(block: Block, shape: Rc<Shape>, probe: Plan, context: Context) -> Result<Stream<Plan>> {
    let rows = sort::concat(block.batches, &shape.build_types, &context).await?;
    let drops_misses = shape.probe_alone != Alone::Unmatched;
    if rows.rows == 0 && drops_misses {
        return Ok(stream::empty().boxed_local());
    }
    let (reservation, probe_width) = (Arc::new(block.reservation), shape.probe_types.len());
    let keys: Vec<Expr> = (0..shape.key_count()).map(|key| Expr::column(key, shape.probe_types[key])).collect();
    // A key of several columns is looked up row by row, and as a filter and a projection would be looked up twice.
    let looks_up_once = keys.len() > 1 && shape.gives_pairs && drops_misses && shape.build_types.len() > keys.len();
    let (mut first_match, mut firsts, mut filter) = (None, None, Vec::new());
    if !keys.is_empty() {
        let (own, probe_rows) = (Batch::new(rows.columns[..keys.len()].to_vec(), rows.rows), probe.estimated_rows());
        let indexed = index::index(own.clone(), &shape.nulls_match, probe_rows, &context).await?;
        let lookup = Expr::map(Arc::new(Held(indexed.index.clone(), reservation.clone())), keys.clone(), Type::Integer);
        if drops_misses {
            let is_exact = narrow(&keys, &own, &indexed, &shape, probe_rows, &mut filter)?;
            filter.extend(
                (!is_exact && !shape.is_total && !looks_up_once)
                    .then(|| lookup.clone().is_null().negate())
                    .transpose()?,
            );
        }
        (first_match, firsts) = (Some(lookup), indexed.firsts);
    }
    // The columns of a pair, given an expression for its build row.
    let pair = |row: Expr| -> Result<Vec<Expr>> {
        let own = shape.probe_types.iter().enumerate().map(|(column, &ty)| Ok(Expr::column(column, ty)));
        let other = rows.columns.iter().zip(&shape.build_types).zip(&shape.coded).map(|((values, &ty), coded)| {
            let value = Expr::pick(values.clone(), row.clone(), ty);
            coded.as_ref().map_or(Ok(value.clone()), |coded| coded.decode(value))
        });
        own.chain(other).collect()
    };
    let over = |exprs: &[Expr], columns: &[Expr]| {
        let mut exprs = exprs.to_vec();
        exprs.iter_mut().for_each(|expr| inline(expr, columns));
        exprs
    };
    let is_plain = !looks_up_once
        && shape.build_alone == Alone::None
        && (shape.probe_alone == Alone::None || shape.conditions.is_empty());
    if let Some(row) = first_match.clone().filter(|_| is_plain && (firsts.is_none() || shape.needs_only_keys())) {
        filter.extend((!shape.gives_pairs && !drops_misses).then(|| row.clone().is_null()));
        let columns = pair(row)?;
        let (conditions, outputs) = (over(&shape.conditions, &columns), over(&shape.outputs, &columns));
        // The conditions wait until the probe's own joins have been resolved, as they may fail on rows that those drop.
        let finish = move |piece: Plan| ready(piece.filter_all(conditions.clone()).project(outputs.clone()).simplify());
        return Ok(probe_pieces(probe.filter_all(filter), &context).await?.and_then(finish).boxed_local());
    }
    let columns = pair(Expr::column(probe_width, Type::Integer))?;
    let (conditions, outputs) = (over(&shape.conditions, &columns), over(&shape.outputs, &columns));
    let pairing = Pairing::new(&shape, rows.rows, first_match, firsts, conditions, reservation, &context).await?;
    let pairs = pairing.plan(&shape, probe_pieces(probe.filter_all(filter), &context).await?, &context);
    Ok(stream::once(ready(Ok(pairs.project(outputs)))).boxed_local())
}

async fn probe_pieces(probe: Plan, context: &Context) -> Result<Stream<Plan>> {
    let mut probe = probe.simplify()?;
    access::choose(&mut probe, context).await?;
    Ok(pieces(probe, context))
}

/// Adds conditions that the scan of the probe can hold against its bounds, and says whether every row that passes them
/// has a match.
fn narrow(
    keys: &[Expr],
    own: &Batch,
    indexed: &Indexed,
    shape: &Shape,
    probe_rows: f64,
    filter: &mut Vec<Expr>,
) -> Result<bool> {
    let is_counting = matches!(*indexed.index, Index::Counting { .. });
    let is_few = own.rows <= FEW_KEYS || (own.rows <= MOST_KEYS && own.rows as f64 * ROWS_PER_KEY <= probe_rows);
    let mut is_exact = keys.len() == 1;
    for (place, key) in keys.iter().enumerate() {
        let values = Batch::new(vec![own.columns[place].clone()], own.rows);
        let bounds = match indexed.bounds[place] {
            _ if shape.nulls_match[place] || matches!(key.ty, Type::Any | Type::Null) => None,
            _ if is_few && !is_counting && shape.build_types[place] == key.ty => {
                let present = values.filter(&Expr::column(0, key.ty).is_null().negate()?.select(&values)?.into())?;
                filter.push(match present.rows {
                    0 => Expr::boolean(false),
                    _ => Expr::in_batch(vec![key.clone()], &[key.ty], &present)?,
                });
                continue;
            }
            Some((least, most)) => Some([Value::Int(least), Value::Int(most)]),
            None if shape.ordered_key == Some(place) => {
                let end = |descending| sort::first_rows(&values, &[SortKey { descending, ..SortKey::ascending(0) }], 1);
                Some([Value::at(&end(false)?.columns[0], 0), Value::at(&end(true)?.columns[0], 0)])
            }
            None => None,
        };
        is_exact &= is_counting && bounds.is_some();
        for (comparison, value) in [Comparison::Ge, Comparison::Le].into_iter().zip(bounds.into_iter().flatten()) {
            filter.push(Expr::compare(comparison, key.clone(), Expr::literal(value, shape.build_types[place]))?);
        }
    }
    Ok(is_exact)
}
