//! GROUP BY, in two levels: each thread combines rows in a [`Local`], and those feed one [`SharedGrouper`].

mod accumulator;
mod grouper;
mod keys;
mod layout;
mod local;
mod operands;
mod table;

use std::sync::{Arc, OnceLock};

use futures::stream::{self, StreamExt};
use quern_store::{Batch, Result};

use self::accumulator::{Groups, Input};
use self::grouper::{SharedGrouper, Spec};
use self::layout::Layout;
use self::local::Local;
use self::operands::Operands;
use super::pipeline::{Context, Stream, Work, later};
use super::scan::{self, BATCH_ROWS, Evaluator, Formulas, Morsel, Source};
use crate::expr::Expr;
use crate::plan::rewrite::{columns_of, renumber};
use crate::plan::{Aggregate, Plan, Scan};

/// Groups leave in batches of this many rows.
const OUTPUT_ROWS: usize = 1 << 14;

pub fn group(input: &Plan, keys: &[Expr], aggregates: &[Aggregate], context: &Context) -> Stream<Work> {
    let (mut keys, mut aggregates, input, context) =
        (keys.to_vec(), aggregates.to_vec(), input.clone(), context.clone());
    if let Plan::Scan(scan) = &input {
        let exprs = keys.iter_mut().chain(aggregates.iter_mut().flat_map(Aggregate::exprs_mut));
        exprs.for_each(|expr| renumber(expr, &|column| scan.columns[column]));
    }
    let kinds = keys.iter().map(|key| key.ty.physical()).collect();
    let shared = Arc::new(SharedGrouper::new(Spec { kinds, aggregates, memory: context.database.memory().clone() }));
    later(async move {
        let locals = match &input {
            Plan::Scan(scan) => from_scan(scan, keys.into(), &shared, &context).await?,
            _ => from_batches(super::work(&input, &context), keys.into(), &shared, &context).await?,
        };
        for mut local in locals {
            local.flush()?;
            context.call.breathe().await?;
        }
        let groupers = shared.take_groupers();
        let finish = move |grouper: grouper::Grouper| {
            let shared = shared.clone();
            Ok(Box::new(move |emit: &mut dyn FnMut(Batch) -> Result<()>| {
                let all = grouper.finish(&shared.spec)?;
                (0..all.rows)
                    .step_by(OUTPUT_ROWS)
                    .try_for_each(|start| emit(all.slice(start, OUTPUT_ROWS.min(all.rows - start))))
            }) as Work)
        };
        Ok(stream::iter(groupers).map(finish).boxed_local())
    })
}

fn new_local(shared: &Arc<SharedGrouper>, keys: &Arc<[Expr]>) -> impl Fn() -> Local + Send + Sync + 'static {
    let (shared, keys) = (shared.clone(), keys.clone());
    move || Local::new(shared.clone(), keys.clone())
}

fn with_groups(groups: Groups, inputs: Vec<Input>) -> Vec<(Groups, Input)> {
    inputs.into_iter().map(|input| (groups, input)).collect()
}

async fn from_batches(
    input: Stream<Work>,
    keys: Arc<[Expr]>,
    shared: &Arc<SharedGrouper>,
    context: &Context,
) -> Result<Vec<Local>> {
    let operands = Operands::new(keys.to_vec(), &shared.spec.aggregates, None, keys.is_empty());
    let add = move |local: &mut Local, _, work: Work| {
        work(&mut |batch| {
            let rows = operands.rows(&super::evaluate(&operands.exprs, &batch)?);
            let all = Groups::Single(rows.count);
            if rows.keys.is_empty() {
                local.add_direct(all, &with_groups(all, rows.inputs))
            } else {
                local.add_hashed(&rows)
            }
        })
    };
    context.fold(input, new_local(shared, &keys), add).await
}

/// One way to group the rows of a chunk.
struct Route {
    layout: Layout,
    operands: Operands,
    evaluator: Evaluator,
}

/// The route that uses codes, and the one taken by threads that pass their rows straight to the shared table.
struct Routes {
    by_codes: Route,
    plain: OnceLock<Route>,
}

impl Route {
    fn new(layout: Layout, keys: &[Expr], aggregates: &[Aggregate], source: &Source) -> Route {
        let early = keys.iter().zip(&layout.late).filter(|(_, late)| !**late).map(|(key, _)| key.clone());
        let operands = Operands::new(early.collect(), aggregates, Some(source), keys.is_empty());
        Route { evaluator: Evaluator::new(&Formulas::new(operands.exprs.clone()), source), layout, operands }
    }

    fn run(&self, morsel: Morsel, local: &mut Local) -> Result<()> {
        let Route { layout, operands, evaluator } = self;
        local.use_layout(layout)?;
        if local.is_saturated() {
            return Ok(());
        }
        let chunk = morsel.chunk.clone();
        // Where nothing is decoded, nothing has to fit in the cache.
        let batch_rows = if operands.exprs.is_empty() && !layout.has_codes() { usize::MAX } else { BATCH_ROWS };
        morsel.run(batch_rows, &mut |selections| {
            let mut rows = operands.rows(&evaluator.evaluate(&chunk.source, &selections)?);
            if layout.direct_slots.is_none() {
                rows.keys.splice(..0, layout.has_codes().then(|| layout.wide_slots(&selections)));
                return local.add_hashed(&rows);
            }
            let slots = layout.has_codes().then(|| layout.slots(&selections));
            let groups =
                slots.as_ref().map_or(Groups::Single(rows.count), |groups| Groups::Listed { groups, offset: 0 });
            let mut inputs = with_groups(groups, rows.inputs);
            operands.fill_from_pages(&mut inputs, &chunk.source, &selections)?;
            local.add_direct(groups, &inputs)
        })
    }
}

/// Groups a scan's rows before they are decoded. The expressions name the table's columns.
async fn from_scan(
    scan: &Scan,
    keys: Arc<[Expr]>,
    shared: &Arc<SharedGrouper>,
    context: &Context,
) -> Result<Vec<Local>> {
    let columns = columns_of(keys.iter().chain(shared.spec.aggregates.iter().flat_map(Aggregate::exprs)));
    let (for_routes, for_morsels) = ((keys.clone(), shared.clone()), (keys.clone(), shared.clone()));
    let routes = move |source: &Source| {
        let (keys, shared) = &for_routes;
        Routes {
            by_codes: Route::new(Layout::choose(keys, source), keys, &shared.spec.aggregates, source),
            plain: OnceLock::new(),
        }
    };
    let add = move |local: &mut Local, _, (morsel, routes): (Morsel, Arc<Routes>)| {
        let (keys, shared) = &for_morsels;
        if !local.passes_through || routes.by_codes.layout.direct_slots.is_some() {
            return routes.by_codes.run(morsel, local);
        }
        let plain = || Route::new(Layout::plain(keys.len()), keys, &shared.spec.aggregates, &morsel.chunk.source);
        routes.plain.get_or_init(plain).run(morsel, local)
    };
    let morsels = scan::prepared(scan::morsels(scan, columns, None, context), routes);
    context.fold(morsels, new_local(shared, &keys), add).await
}
